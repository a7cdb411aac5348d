package store_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func long(n int) string { return fmt.Sprintf("%0128d", n) }

// The rig's client has gRPC's default limit of 4 MiB for a response.
func TestLargestCallsFit(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newRig(t, config)
		cart := make([]*pb.Item, inventory.MaxCartLines)
		var workers sync.WaitGroup
		for i := range cart {
			cart[i] = &pb.Item{Sku: long(i), Quantity: 1e9}
			workers.Go(func() { r.init(long(i), inventory.MaxQuantity) })
		}
		workers.Wait()

		requests := make([]*pb.ReserveRequest, inventory.MaxBatchRequests)
		for i := range requests {
			requests[i] = &pb.ReserveRequest{ReservationId: long(i), BuyerId: long(i), Items: cart[:2]}
		}
		if config.Durability == conn.Relaxed {
			requests = requests[:1100] // miniredis is slow, and this is still more than one script call
		}
		big := &pb.ReserveRequest{ReservationId: "big", BuyerId: "ann", Items: cart}
		for _, result := range append(r.batch(requests...), r.batch(big, big)...) {
			if outcome := result.GetResponse().GetOutcome(); outcome != reserved && outcome != soldOut {
				t.Fatalf("got %v", result)
			}
		}
		r.wantCounts(long(1), 0, inventory.MaxQuantity) // The first thousand orders took it all.
		big.Items = cart[2:]
		r.reserve(big, reserved)
		returned := must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "big", RequestId: "all"})).GetReservation()
		if len(returned.GetReturned()) != len(cart)-2 {
			t.Errorf("%d lines came back", len(returned.GetReturned()))
		}
		if events := must(r.events("", "")); int64(len(events)) != r.wantConsistent().GetEvents() || len(events) != 2002 {
			t.Errorf("the ledger has %d events", len(events))
		}
	})
}

// initCart creates SKUs with long names, and returns a cart with one of each.
func (r *rig) initCart(lines int, quantity int64) []*pb.Item {
	var cart []*pb.Item
	var workers sync.WaitGroup
	for i := range lines {
		cart = append(cart, &pb.Item{Sku: long(i), Quantity: 1})
		workers.Go(func() { r.init(long(i), quantity) })
	}
	workers.Wait()
	return cart
}

func TestLargeCartsAreSplitOverResponses(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newRig(t, realRedis.start(t))
	const carts, lines = 120, 300
	cart := r.initCart(lines, carts)
	var ids []string
	for i := range carts {
		request := order(fmt.Sprint(i), "", time.Hour)
		request.Items, ids = cart, append(ids, request.GetReservationId())
		r.reserve(request, reserved)
	}
	results := must(r.BatchConfirm(r.ctx, &pb.BatchConfirmRequest{ReservationIds: ids})).GetResults()
	if results[0].GetReservation().GetState() != sold || results[carts-1].GetError().GetReason() != pb.ErrorReason_ERROR_REASON_RESPONSE_FULL {
		t.Errorf("the last result is %.200v", results[carts-1])
	}
	r.wantCounts(long(0), 0, carts)
	if got := len(r.listAll(&pb.ListReservationsRequest{PageSize: 1000})); got != carts {
		t.Errorf("listed %d of %d", got, carts)
	}
	if got := len(must(r.events("", ""))); got != lines+2*carts {
		t.Errorf("read %d events", got)
	}
}

// The calls are counted, because their time would depend on the machine.
func TestScriptCallsStayShortAmongLargeRecords(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	const carts = 200
	cart := r.initCart(300, carts)
	var ids []string
	for i := range carts {
		ids = append(ids, fmt.Sprint(i))
		r.reserve(&pb.ReserveRequest{ReservationId: ids[i], Items: cart}, reserved)
	}
	for name, call := range map[string]func(){
		"BatchConfirm":     func() { must(r.BatchConfirm(r.ctx, &pb.BatchConfirmRequest{ReservationIds: ids})) },
		"ListReservations": func() { must(r.ListReservations(r.ctx, &pb.ListReservationsRequest{Sku: "nothing"})) },
	} {
		if calls := r.countCalls("evalsha", call); calls < 4 {
			t.Errorf("%s read 8 MB of records in %d script calls, want at most 2 MB in each", name, calls)
		}
	}
}

// countCalls returns how often Redis ran a command during some work.
func (r *rig) countCalls(command string, work func()) int {
	r.redis("CONFIG", "RESETSTAT")
	work()
	return r.calls(command)
}

// calls is countCalls for another command during the same work.
func (r *rig) calls(command string) int {
	_, stats, _ := strings.Cut(must(redis.String(r.redis("INFO", "commandstats"), nil)), "cmdstat_"+command+":calls=")
	calls, _, _ := strings.Cut(stats, ",")
	return must(strconv.Atoi("0" + calls))
}

// listAll returns the ids of every page, and fails on a repeat or a page that is too long.
func (r *rig) listAll(request *pb.ListReservationsRequest) map[string]bool {
	ids := map[string]bool{}
	for more := true; more; more = request.GetPageToken() != "" {
		page := must(r.ListReservations(r.ctx, request))
		if len(page.GetReservations()) > int(request.GetPageSize()) {
			r.t.Fatalf("a page has %d, want at most %d", len(page.GetReservations()), request.GetPageSize())
		}
		for _, reservation := range page.GetReservations() {
			if ids[reservation.GetReservationId()] {
				r.t.Fatalf("%s is listed twice", reservation.GetReservationId())
			}
			ids[reservation.GetReservationId()] = true
		}
		request.PageToken = page.GetNextPageToken()
	}
	return ids
}

func TestListReservationsPagesThroughALargeHash(t *testing.T) {
	t.Parallel()
	r := newRig(t, realRedis.start(t))
	r.init("a", 1e6)
	r.init("ab", 1e6)
	r.fill("sale", "ab", 2000, 0)
	r.fill("hold", "a", 150, time.Hour)
	for _, size := range []int32{1, 7, 1000} {
		ids := r.listAll(&pb.ListReservationsRequest{PageSize: size, Sku: "a"})
		for id := range ids {
			if !strings.HasPrefix(id, "hold") {
				t.Fatalf("%s has no line of the SKU", id)
			}
		}
		if all := r.listAll(&pb.ListReservationsRequest{PageSize: max(size, 50)}); len(ids) != 150 || len(all) != 2150 {
			t.Errorf("pages of %d listed %d holds and %d in all", size, len(ids), len(all))
		}
	}
}

func TestBatchKeepsOrderAcrossScriptCalls(t *testing.T) {
	t.Parallel()
	r := newRig(t, realRedis.start(t))
	const stock = 4321
	r.init("a", stock)
	requests := make([]*pb.ReserveRequest, inventory.MaxBatchRequests)
	for i := range requests {
		requests[i] = order(fmt.Sprint(i), "a", 0)
	}
	for i, result := range r.batch(requests...) {
		if (result.GetResponse().GetOutcome() == reserved) != (i < stock) {
			t.Fatalf("request %d got %v", i, result)
		}
	}
}

func TestInvalidOrderDoesNotAffectTheNextInItsBatch(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 5)
	r.reserve(order("sale", "a", 0), reserved)
	bad := waiter("bad", "ann", line("a", 0))
	bad.Exchange, bad.Replaces, bad.Metadata = &pb.Exchange{ReservationId: "sale"}, "other", map[string]string{"k": "v"}
	results := r.batch(bad, order("plain", "a", 0))
	if got := results[1].GetResponse().GetReservation(); results[0].GetError() == nil || got.GetState() != pb.State_STATE_SOLD || len(got.GetMetadata()) > 0 {
		t.Errorf("got %v", results)
	}
	r.wantCounts("a", 0, 2)
}
