package sdk_test

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// openShop starts a replica that can be restarted, with some units of the SKU sneaker.
func openShop(t *testing.T, units int64, options ...client.Option) (*client.Catalog, *proctest.Replica) {
	t.Parallel()
	replica := proctest.StartReplica(t, "--redis", redistest.Start(t).URL())
	shop := crowd.Catalog(t, []string{replica.Addr()}, options...)
	_, _, err := shop.InitStock(t.Context(), "sneaker", units)
	check(t, err)
	return shop, replica
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sneaker() []client.Item { return []client.Item{{SKU: "sneaker", Quantity: 1}} }

func reserve(t *testing.T, shop *client.Catalog, order client.Order) *client.Reservation {
	t.Helper()
	r, err := shop.Reserve(t.Context(), order)
	check(t, err)
	return r
}

func stateOf(err error) client.State {
	if e, ok := errors.AsType[*client.Error](err); ok && errors.Is(err, client.ErrWrongState) {
		return e.State
	}
	return 0
}

func TestWrongStateSaysWhich(t *testing.T) {
	shop, _ := openShop(t, 5)
	ctx := proctest.Context(t)
	reserve(t, shop, client.Order{ID: "expired", Items: sneaker(), Hold: time.Millisecond})
	reserve(t, shop, client.Order{ID: "released", Items: sneaker(), Hold: time.Hour})
	_, err := shop.Release(ctx, "released")
	check(t, err)
	proctest.Eventually(t, "the expiry", func() bool {
		r, _ := shop.GetReservation(ctx, "expired")
		return r.GetState() == client.StateExpired
	})
	for id, want := range map[string]client.State{"expired": client.StateExpired, "released": client.StateReleased} {
		_, ofEntry := shop.Confirm(ctx, id)
		_, ofCall := shop.Extend(ctx, id, time.Now().Add(time.Hour))
		if stateOf(ofEntry) != want || stateOf(ofCall) != want {
			t.Errorf("%s: Confirm says %v and Extend %v", id, stateOf(ofEntry), stateOf(ofCall))
		}
	}
	results := shop.BatchConfirmWith(ctx, []client.Confirmation{{ID: "expired"}, {ID: "released", Reacquire: true}, {ID: "expired", Reacquire: true}})
	if stateOf(results[0].Err) != client.StateExpired || stateOf(results[1].Err) != client.StateReleased || results[2].Reservation.GetState() != client.StateSold {
		t.Errorf("the late payments got %v", results)
	}
}

func TestBatchedCallersKeepTheirOwnMetadata(t *testing.T) {
	const callers = 300
	shop, _ := openShop(t, callers)
	var buyers errgroup.Group
	for i := range callers {
		buyers.Go(func() error {
			id := strconv.Itoa(i)
			want, payment := map[string]string{"order": id}, client.Confirmation{ID: id}
			if _, err := shop.Reserve(t.Context(), client.Order{ID: id, Items: sneaker(), Hold: time.Hour, Metadata: want}); err != nil {
				return err
			}
			if i%2 == 0 {
				payment.Metadata = map[string]string{"payment": id}
			}
			maps.Copy(want, payment.Metadata)
			sale, err := shop.ConfirmWith(t.Context(), payment)
			if err == nil && !maps.Equal(sale.GetMetadata(), want) {
				err = fmt.Errorf("sale %s has %v", id, sale.GetMetadata())
			}
			return err
		})
	}
	check(t, buyers.Wait())
}

// Many small keys are what takes a replica the most memory for its size.
func TestFullBatchesOfMetadataAreAccepted(t *testing.T) {
	const orders = 5001
	shop, _ := openShop(t, 2*orders, client.WithAttemptTimeout(time.Minute))
	for _, size := range []struct{ keys, valueBytes int }{{12, 0}, {16, 63}} {
		metadata := map[string]string{}
		for key := range size.keys {
			metadata[fmt.Sprintf("%x", key)] = strings.Repeat("v", size.valueBytes)
		}
		holds, payments := make([]client.Order, orders), make([]client.Confirmation, orders)
		for i := range orders {
			holds[i] = client.Order{ID: client.NewID(), Items: sneaker(), Hold: time.Hour, Metadata: metadata}
			payments[i] = client.Confirmation{ID: holds[i].ID, Metadata: metadata}
		}
		for _, result := range append(shop.BatchReserve(t.Context(), holds), shop.BatchConfirmWith(t.Context(), payments)...) {
			check(t, result.Err)
		}
	}
}

func TestSeatMapStaysWholeAcrossARestart(t *testing.T) {
	shop, replica := openShop(t, 0)
	_, _, err := shop.InitStockWith(t.Context(), client.NewStock{SKU: "hall", Rows: []client.Row{{Name: "A", Seats: 2}, {Name: "B", Seats: 10}}})
	check(t, err)
	next, stop := iter.Pull2(shop.WatchSeats(proctest.Context(t), "hall"))
	defer stop()
	await := func(sold int64) *client.SeatMap {
		for {
			seats, err, _ := next()
			if check(t, err); seats.Stock.GetSold() == sold {
				return seats
			}
		}
	}
	take := func(row string, number int32) {
		reserve(t, shop, client.Order{Items: []client.Item{{SKU: "hall", Seats: []client.Seat{{Row: row, Number: number}}}}})
	}
	empty := await(0)
	take("B", 9)
	first := await(1)
	replica.Restart()
	take("A", 1)
	for want, seats := range map[string]*client.SeatMap{"A.. B.......... ": empty, "A.. B........x. ": first, "Ax. B........x. ": await(2)} {
		var got strings.Builder
		for _, row := range seats.Rows {
			got.WriteString(row.Name)
			for i := range row.Seats {
				got.WriteString(map[bool]string{true: ".", false: "x"}[row.IsFree(i+1)])
			}
			got.WriteString(" ")
		}
		if got.String() != want {
			t.Errorf("got %q, want %q", got.String(), want)
		}
	}
}

func TestReaderMovesOnlyPastWhatWasHandled(t *testing.T) {
	shop, _ := openShop(t, 5)
	ctx := proctest.Context(t)
	var handled *client.Event
	for page, err := range shop.FollowAsReader(ctx, "orders", "") {
		if check(t, err); handled != nil {
			break // as after a failure to store this page
		}
		handled = page[len(page)-1]
		reserve(t, shop, client.Order{ID: "order-1", Items: sneaker()})
	}
	readers, err := shop.ListReaders(ctx)
	if check(t, err); len(readers) != 1 || readers[0].GetSequence() != handled.GetSequence() || readers[0].GetLag() != 1 {
		t.Fatalf("after event %d the readers are %v", handled.GetSequence(), readers)
	}
	for page, err := range shop.FollowAsReader(ctx, "orders", "") {
		if err == nil {
			t.Fatalf("a caller that has lost its cursor got %v", page)
		}
	}
	for page, err := range shop.FollowAsReader(ctx, "orders", readers[0].GetCursor()) {
		if check(t, err); page[0].GetReservation().GetReservationId() != "order-1" {
			t.Errorf("the reader went on at %v", page[0])
		}
		break
	}
}
