package store_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// The first line takes both of a, which leaves the second none. Once one is sold, the first line takes b.
func TestWaiterIsServedWhenASaleChangesAGreedyChoice(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 2)
	r.init("b", 2)
	r.init("z", 0)
	hour := durationpb.New(time.Hour)
	r.reserve(&pb.ReserveRequest{ReservationId: "waiter", BuyerId: "ann", Hold: hour, Wait: hour, Items: []*pb.Item{
		{Sku: "a", Quantity: 2, Alternatives: []string{"b"}}, {Sku: "z", Quantity: 1, Alternatives: []string{"a"}},
	}}, pb.Outcome_OUTCOME_WAITING)

	results := r.batch(order("first", "a", 0), order("second", "b", 0))
	if results[0].GetResponse().GetOutcome() != reserved || results[1].GetResponse().GetOutcome() != soldOut {
		t.Errorf("got %v, want the second buyer to come after the waiter", results)
	}
	r.wantCounts("a", 1, 1)
	r.wantCounts("b", 2, 0)
	r.wantConsistent()
}

const onTheList = pb.Outcome_OUTCOME_WAITING

func waiter(id, buyer string, items []*pb.Item) *pb.ReserveRequest {
	hour := durationpb.New(time.Hour)
	return &pb.ReserveRequest{ReservationId: id, BuyerId: buyer, Hold: hour, Wait: hour, Items: items}
}

// initMany creates SKUs that are named by their numbers.
func (r *rig) initMany(count int, quantity int64) {
	var making errgroup.Group
	making.SetLimit(200)
	for i := range count {
		making.Go(func() error {
			return errorOf(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: fmt.Sprint(i), Quantity: &quantity}))
		})
	}
	must(0, making.Wait())
}

// join puts a waiter with each of some carts on the list.
func (r *rig) join(prefix string, count int, cart func(i int) []*pb.Item) {
	r.t.Helper()
	requests := make([]*pb.ReserveRequest, count)
	for i := range requests {
		requests[i] = waiter(fmt.Sprint(prefix, i), fmt.Sprint(prefix, i), cart(i))
	}
	for some := range slices.Chunk(requests, 2000) {
		for _, result := range r.batch(some...) {
			if result.GetResponse().GetOutcome() != onTheList {
				r.t.Fatalf("got %v, want a place on the list", result)
			}
		}
	}
}

// A queue is read with HGET, so those count the queues that a call has paid for.
func TestChangeTriesOnlyTheQueuesThatItCouldUnblock(t *testing.T) {
	t.Parallel()
	for name, cart := range map[string]func(i int) []*pb.Item{
		"with an alternative": func(i int) []*pb.Item {
			return append(line(fmt.Sprint(i), 1), &pb.Item{Sku: "addon", Quantity: 1, Alternatives: []string{"other"}})
		},
		"both required":         func(i int) []*pb.Item { return slices.Concat(line(fmt.Sprint(i), 1), line("addon", 1)) },
		"for larger quantities": func(i int) []*pb.Item { return line("addon", int64(10+i)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
			r.initMany(inventory.MaxQueues, 0)
			r.init("addon", 5)
			r.init("other", 5)
			r.join("w", inventory.MaxQueues, cart)
			reads := r.countCalls("hget", func() {
				r.fill("sale", "addon", 5, time.Hour)
				must(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: "sale0"}))
				r.reserve(order("again", "addon", 0), reserved)
			})
			if reads != 0 {
				t.Errorf("selling out, a release and a sale read %d queues", reads)
			}
		})
	}
}

func TestWaitForOneSKUAlwaysHasRoom(t *testing.T) {
	t.Parallel()
	skus := proctest.Sized(t, 3*inventory.MaxQueues, 50_000)
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.initMany(skus, 0)
	r.init("one", 1)
	r.join("lots", 1000, func(i int) []*pb.Item { return line("one", int64(2+i)) })
	r.join("pairs", inventory.MaxQueues, func(i int) []*pb.Item { return slices.Concat(line(fmt.Sprint(i), 9), line("one", 2)) })
	wantReason(t, errorOf(r.Reserve(r.ctx, waiter("x", "x", slices.Concat(line("0", 7), line("one", 3))))), pb.ErrorReason_ERROR_REASON_WAITING_LIST_FULL)
	r.join("w", skus, func(i int) []*pb.Item { return line(fmt.Sprint(i), 2) })

	// A pause and its end make every queue ready, which takes many calls and keeps the order.
	for _, pause := range []bool{true, false} {
		must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Rules: &pb.Rules{Paused: pause}, UpdateMask: maskOf("rules.paused")}))
		if pause {
			must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "one", RequestId: "one", Delta: 4}))
			must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "2999", RequestId: "last", Delta: 2}))
		}
	}
	r.reserve(order("latecomer", "2999", 0), soldOut)
	r.wantState("lots0", held)
	r.wantState("lots1", held)
	r.wantState("lots2", waiting)
	r.wantState("w2999", held)
	r.wantConsistent()
}

func TestDrawStaysRandomForCartsThatAlsoNameOpenSKUs(t *testing.T) {
	t.Parallel()
	const entrants, units = 100, 10
	for name, cart := range map[string][]*pb.Item{
		"a sold-out alternative": {{Sku: "gig", Quantity: 1, Alternatives: []string{"parking"}}},
		"an add-on":              slices.Concat(line("gig", 1), line("shirt", 1)),
	} {
		t.Run(name, func(t *testing.T) {
			r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
			r.store.SetDrawPlaces(drawPlaceOf)
			r.init("parking", 0)
			r.init("shirt", 1000)
			opening := &pb.Rules{OpenTime: timestamppb.New(epoch.Add(time.Minute))}
			must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "gig", Quantity: new(int64(units)), Rules: opening}))
			r.reserve(waiter("before", "ann", slices.Concat(line("parking", 1), line("shirt", 1))), onTheList)
			r.join("w", entrants, func(int) []*pb.Item { return cart })
			r.setClock(epoch.Add(time.Minute))

			ids := make([]string, entrants)
			for i := range ids {
				ids[i] = fmt.Sprint("w", i)
			}
			slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(drawPlaceOf(a), drawPlaceOf(b)) })
			for _, id := range ids[:units] {
				r.wantState(id, held)
			}
		})
	}
}

// A frozen catalog ends no waiter of a closed sale, so no call may wait for that.
func TestCatalogThatFreezesWhileASaleClosesStillAnswers(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	closing := &pb.Rules{CloseTime: timestamppb.New(epoch.Add(time.Minute))}
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "a", Quantity: new(int64(0)), Rules: closing}))
	r.join("w", 2000, func(int) []*pb.Item { return line("a", 1) })
	r.setClock(epoch.Add(time.Minute))
	r.wantCounts("a", 0, 0)
	restore := r.snapshot()
	r.init("lost", 1)
	restore()
	wantReason(t, errorOf(r.Reserve(r.ctx, order("x", "a", 0))), frozen)

	ctx, cancel := context.WithTimeout(r.ctx, 30*time.Second)
	defer cancel()
	must(r.Audit(ctx, &pb.AuditRequest{}))
	must(r.SetRules(ctx, &pb.SetRulesRequest{Sku: "a", UpdateMask: maskOf("rules.close_time")}))
	must(r.ThawCatalog(ctx, &pb.ThawCatalogRequest{}))
	r.wantConsistent()
	r.wantState("w1999", pb.State_STATE_EXPIRED)
}
