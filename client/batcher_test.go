package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// overdueBatches is how many batches may go unanswered before they hold up later ones.
const overdueBatches = 16

// blockBatches leaves calls unanswered until a catalog can send no more, so that later calls must
// queue. It returns the function that answers them.
func blockBatches(f *fake, catalog *client.Catalog) (unblock func()) {
	var answers []func()
	for i := range client.CallsAtOnce + overdueBatches {
		done := reserveAsync(f.t.Context(), catalog, order(fmt.Sprint("blocker-", i)))
		call, requests := f.nextBatch()
		answers = append(answers, func() {
			call.sell(requests)
			if err := <-done; err != nil {
				f.t.Error(err)
			}
		})
	}
	return func() {
		for _, answer := range answers {
			answer()
		}
	}
}

func patient() client.Option { return client.WithAttemptTimeout(time.Hour) }

func TestCallersShareBatchesAndGetTheirOwnAnswers(t *testing.T) {
	const callers = 500
	f := startFake(t)
	c := connect(t, []string{f.addr}, patient())
	var crowd sync.WaitGroup
	for i := range callers {
		crowd.Go(func() {
			id := strconv.Itoa(i)
			if r, err := c.Catalog("shop").Reserve(t.Context(), order(id)); err != nil || r.GetReservationId() != id {
				t.Errorf("caller %s got %v, %v", id, r, err)
			}
		})
	}
	batches := 0
	for n := 0; n < callers; batches++ {
		n += len(f.sell())
	}
	crowd.Wait()
	if batches > callers/2 {
		t.Errorf("%d callers took %d calls", callers, batches)
	}
}

func TestCallerWhoLeavesTheQueueIsNeverSent(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	catalog := f.catalog(patient())
	unblock := blockBatches(f, catalog)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond) // By then every batch is overdue.
	defer cancel()
	_, err := catalog.Reserve(ctx, order("gone"))
	if wantNothingDone(t, err, codes.DeadlineExceeded); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v does not match the context's error", err)
	}
	stays := reserveAsync(t.Context(), catalog, order("stays"))
	unblock()
	if sent := f.sell(); len(sent) != 1 || sent[0].GetReservationId() != "stays" {
		t.Errorf("sent %v", sent)
	}
	if err := <-stays; err != nil {
		t.Error(err)
	}
}

func TestCallerWhoLeavesABatchHarmsNobody(t *testing.T) {
	const callers = 20
	f := startFake(t)
	catalog := f.catalog(patient())
	cancels, done := map[string]context.CancelFunc{}, map[string]<-chan error{}
	for i := range callers {
		o := order(strconv.Itoa(i))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		cancels[o.ID], done[o.ID] = cancel, async(func() error {
			_, err := catalog.Reserve(ctx, o)
			o.Items[0].SKU = "reused" // The race detector would catch a batch that read it.
			return err
		})
	}
	for n := 0; n < callers; {
		call, requests := f.nextBatch()
		n += len(requests)
		leaver := requests[0].GetReservationId()
		cancels[leaver]()
		err := <-done[leaver]
		if wantUnknown(t, err, leaver); !errors.Is(err, context.Canceled) {
			t.Errorf("%v does not match the context's error", err)
		}
		if len(requests) > 1 {
			call.sell(requests)
		} else {
			call.fail(codes.Unavailable, noReason)
		}
		for _, request := range requests[1:] {
			if err := <-done[request.GetReservationId()]; err != nil {
				t.Error(err)
			}
		}
	}
}

func TestStuckCatalogHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	c := connect(t, []string{f.addr}, patient())
	defer blockBatches(f, c.Catalog("dead-shard"))()
	done := reserveAsync(t.Context(), c.Catalog("other"), order("a"))
	if sent := f.sell(); sent[0].GetCatalog() != "other" {
		t.Errorf("sent %v", sent)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestCallsSpreadButAvoidAReplicaThatHangs(t *testing.T) {
	a, b := startFake(t), startFake(t)
	catalog := connect(t, []string{a.addr, b.addr}, patient()).Catalog("shop")
	send := func() (replica *fake, finish func()) {
		done := reserveAsync(t.Context(), catalog, order(""))
		var call *fakeCall
		select {
		case call = <-a.calls:
			replica = a
		case call = <-b.calls:
			replica = b
		}
		return replica, func() {
			call.fail(codes.NotFound, inventoryv1.ErrorReason_ERROR_REASON_SKU_NOT_FOUND)
			wantNothingDone(t, <-done, codes.NotFound)
		}
	}
	for used := map[*fake]bool{}; len(used) < 2; {
		replica, finish := send()
		used[replica] = true
		finish()
	}
	hung, finish := send()
	defer finish()
	calls := map[*fake]int{}
	const later = 10_000 // A choice among random picks would now and then find only the one that hangs.
	for range later {
		replica, finish := send()
		calls[replica]++
		finish()
	}
	if calls[hung] > 0 {
		t.Errorf("%d of %d calls went to the replica that hangs", calls[hung], later)
	}
}

func TestUnansweredBatchesHoldUpNoLaterCall(t *testing.T) {
	t.Parallel()
	a, b := startFake(t), startFake(t)
	catalog := connect(t, []string{a.addr, b.addr}, patient()).Catalog("shop")
	for stuck := range 2 * client.CallsAtOnce {
		reserveAsync(t.Context(), catalog, order(""))
		select {
		case <-a.calls:
		case <-b.calls:
		case <-time.After(10 * time.Second):
			t.Fatalf("a call waits behind the %d that have no answer", stuck)
		}
	}
}

// The replica that hangs may keep the first few callers. The others must not notice it.
func TestReplicaThatHangsDelaysFewCallers(t *testing.T) {
	const callers, orders = 20, 20_000
	hung, live := startFake(t), startFake(t)
	catalog := connect(t, []string{hung.addr, live.addr}, patient()).Catalog("shop")
	done := make(chan error, callers)
	buy := func() {
		_, err := catalog.Reserve(t.Context(), order(""))
		done <- err
	}
	for len(hung.calls) == 0 {
		go buy()
		proctest.Eventually(t, "the order", func() bool { return len(hung.calls)+len(live.calls) > 0 })
		if len(live.calls) > 0 {
			live.sell()
			if err := <-done; err != nil {
				t.Fatal(err)
			}
		}
	}
	for range callers - 1 {
		go buy()
	}
	for sold := 0; sold < orders; {
		select {
		case call := <-live.calls:
			call.sellUnlessCancelled()
		case err := <-done:
			if sold++; err != nil {
				t.Fatal(err)
			}
			go buy()
		case <-time.After(10 * time.Second):
			t.Fatalf("selling stopped after %d orders, with %d batches on the replica that hangs", sold, len(hung.calls))
		}
	}
	if len(hung.calls) > client.CallsAtOnce {
		t.Errorf("the replica that hangs got %d batches", len(hung.calls))
	}
}

func TestReplicaThatHangsFailsNoCall(t *testing.T) {
	t.Parallel()
	hung, live := startFake(t), startFake(t)
	catalog := connect(t, []string{hung.addr, live.addr}, client.WithAttemptTimeout(200*time.Millisecond)).Catalog("shop")
	for len(hung.calls) < client.CallsAtOnce {
		for done := reserveAsync(t.Context(), catalog, order("")); done != nil; {
			select {
			case call := <-live.calls:
				call.sellUnlessCancelled()
			case err := <-done:
				if done = nil; err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}

func TestOversizedOrderIsNeverSent(t *testing.T) {
	f := startFake(t)
	huge, line := strings.Repeat("x", 5<<20), order("").Items
	for _, o := range []client.Order{
		{},
		{Items: slices.Repeat(line, 1001)},
		{Items: []client.Item{{SKU: huge, Quantity: 1}}},
		{Items: []client.Item{{SKU: "\xff", Quantity: 1}}},
		{Items: line, ID: huge},
		{Items: line, Buyer: huge},
		{Items: line, Replaces: huge},
	} {
		_, err := f.catalog().Reserve(t.Context(), o)
		wantNothingDone(t, err, codes.InvalidArgument)
	}
	_, err := f.catalog().Confirm(t.Context(), huge)
	wantNothingDone(t, err, codes.InvalidArgument)
	f.wantNoMoreCalls()
}

func TestRefusalsAreToldApart(t *testing.T) {
	kinds := map[inventoryv1.Outcome]error{
		inventoryv1.Outcome_OUTCOME_SOLD_OUT:    client.ErrSoldOut,
		inventoryv1.Outcome_OUTCOME_BUYER_LIMIT: client.ErrBuyerLimit,
		inventoryv1.Outcome_OUTCOME_NOT_OPEN:    client.ErrNotOpen,
		inventoryv1.Outcome_OUTCOME_CLOSED:      client.ErrClosed,
		inventoryv1.Outcome_OUTCOME_PAUSED:      client.ErrPaused,
		inventoryv1.Outcome_OUTCOME_ENDED:       client.ErrEnded,
	}
	f := startFake(t)
	for outcome := range kinds {
		done := reserveAsync(t.Context(), f.catalog(), order("a"))
		call, _ := f.nextBatch()
		call.results(answered(&inventoryv1.ReserveResponse{Outcome: outcome}))
		err := <-done
		for other, kind := range kinds {
			if errors.Is(err, kind) != (other == outcome) || !errors.Is(err, client.ErrRefused) {
				t.Errorf("%v: errors.Is(%v, %v) is wrong", outcome, err, kind)
			}
		}
	}
}

func TestShortAnswerLeavesTheOutcomeUnknown(t *testing.T) {
	f := startFake(t)
	done := reserveAsync(t.Context(), f.catalog(), order("a"))
	call, _ := f.nextBatch()
	call.results()
	wantUnknown(t, <-done, "a")
}

// bigOrders returns orders of which five fill a call.
func bigOrders(n int) (orders []client.Order) {
	for i := range n {
		orders = append(orders, client.Order{ID: strconv.Itoa(i), Items: slices.Repeat(order("").Items, 1000)})
	}
	return orders
}

func TestBatchReserveSplitsAndResendsOnlyWhatFailed(t *testing.T) {
	f := startFake(t)
	orders := bigOrders(8)
	orders[2].Items = nil
	done := async(func() []client.Result { return f.catalog().BatchReserve(t.Context(), orders) })
	call, sent := f.nextBatch()
	call.results(sold(sent[0]), failed(codes.Unavailable, noReason), sold(sent[2]), sold(sent[3]), sold(sent[4]))
	var trace []string
	for _, request := range append(sent, f.sell()...) {
		trace = append(trace, fmt.Sprint(request.GetReservationId(), " ", request.GetIsRetry()))
	}
	if got, want := strings.Join(trace, ", "), "0 false, 1 false, 3 false, 4 false, 5 false, 1 true, 6 false, 7 false"; got != want {
		t.Errorf("sent %s, want %s", got, want)
	}
	for i, result := range <-done {
		if i == 2 {
			wantNothingDone(t, result.Err, codes.InvalidArgument)
		} else if result.Reservation.GetReservationId() != orders[i].ID {
			t.Errorf("result %d is for %q: %v", i, result.Reservation.GetReservationId(), result.Err)
		}
	}
}

func TestBatchReserveStopsAtAnOutage(t *testing.T) {
	f := startFake(t)
	done := async(func() []client.Result {
		return f.catalog(client.WithRetryFor(0)).BatchReserve(t.Context(), bigOrders(7))
	})
	call, sent := f.nextBatch()
	call.fail(codes.Unavailable, noReason)
	for i, result := range <-done {
		if i < len(sent) {
			wantUnknown(t, result.Err, strconv.Itoa(i))
		} else {
			wantNothingDone(t, result.Err, codes.Unavailable)
		}
	}
	f.wantNoMoreCalls()
}
