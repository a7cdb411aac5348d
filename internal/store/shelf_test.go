package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func minute(n int) *timestamppb.Timestamp {
	return timestamppb.New(epoch.Add(time.Duration(n) * time.Minute))
}

func (r *rig) wantShelf(sku string, onHand, shipped, available int64) {
	r.t.Helper()
	got := must(r.GetSold(r.ctx, &pb.GetSoldRequest{Sku: sku}))
	if got.GetOnHand() != onHand || got.GetShipped() != shipped || got.GetAvailable() != available || got.GetTotal() != onHand+shipped {
		r.t.Fatalf("%s has %v, want %d on hand, %d shipped and %d available", sku, got, onHand, shipped, available)
	}
}

func (r *rig) sell(id, sku string, units int64) {
	r.t.Helper()
	r.reserve(&pb.ReserveRequest{ReservationId: id, Items: line(sku, units)}, reserved)
}

func (r *rig) countShelf(sku string, units int64, at *timestamppb.Timestamp) error {
	return errorOf(r.SetTotal(r.ctx, &pb.SetTotalRequest{Sku: sku, OnHand: &units, CountTime: at}))
}

func (r *rig) deliver(sku, id string, units int64, at *timestamppb.Timestamp) {
	must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: sku, RequestId: id, Delta: units, EffectiveTime: at, AllowShortfall: units < 0}))
}

func (r *rig) ship(id string, at *timestamppb.Timestamp) {
	must(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: id, RequestId: id, EffectiveTime: at}))
}

// The shelf runs empty twice, so that in most orders more leaves it than it is known to have.
func TestSameMessagesInAnyOrderGiveTheSameShelf(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r, random := newManualRig(t, config, usualCalls), rand.New(rand.NewPCG(1, 1))
		for round := range 30 {
			sku := fmt.Sprint("sku", round)
			r.setClock(epoch)
			r.init(sku, 10)
			for id, units := range map[string]int64{"a": 3, "b": 4, "c": 2} {
				r.sell(sku+id, sku, units)
			}
			r.setClock(epoch.Add(time.Hour))
			stale := func(err error) {
				if reasonOf(err) != staleCount {
					must(0, err)
				}
			}
			messages := []func(){
				func() { stale(r.countShelf(sku, 5, minute(1))) },
				func() { r.ship(sku+"a", minute(2)) },
				func() { stale(r.countShelf(sku, 1, minute(3))) },
				func() { r.deliver(sku, sku+"truck", 3, minute(4)) },
				func() { r.ship(sku+"b", minute(5)) },
				func() { r.deliver(sku, sku+"van", 3, minute(6)) },
				func() { r.deliver(sku, sku+"broken", -1, minute(7)) },
				func() {
					must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: sku + "c", RequestId: sku + "c", WriteOff: true, EffectiveTime: minute(8)}))
				},
				func() { r.deliver(sku, sku+"last", 6, minute(9)) },
			}
			random.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
			for _, send := range messages {
				send()
			}
			r.wantShelf(sku, 6, 7, 6)
		}
		r.wantConsistent()
	})
}

func TestLateReturnThatACountHasSeenIsNotOfferedTwice(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	r.sell("sale", "a", 3)
	r.ship("sale", nil)
	r.setClock(epoch.Add(time.Hour))
	must(0, r.countShelf("a", 10, minute(2)))
	must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "sale", RequestId: "back", EffectiveTime: minute(1)}))
	r.wantShelf("a", 10, 0, 10)
	events := must(r.events("", ""))
	if last := events[len(events)-1]; last.GetKind() != pb.EventKind_EVENT_KIND_STOCK_ADJUSTED || last.GetDelta() != -3 || last.GetRequestId() != "" {
		t.Errorf("the last event is %v, want a correction of -3", last)
	}
	r.wantConsistent()
}

func TestReturnThatOvertakesItsParcelCanBeSentAgain(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	r.sell("sale", "a", 1)
	r.setClock(epoch.Add(time.Hour))
	back := &pb.ReturnItemsRequest{ReservationId: "sale", RequestId: "back", Shipped: true, EffectiveTime: minute(3)}
	wantReason(t, errorOf(r.ReturnItems(r.ctx, back)), pb.ErrorReason_ERROR_REASON_RETURN_EXCEEDS_SOLD)
	must(0, r.countShelf("a", 9, minute(2)))
	r.ship("sale", minute(1))
	must(r.ReturnItems(r.ctx, back))
	r.wantShelf("a", 10, 0, 10)
}

func TestExchangeOfAParcelThatACountHasSeen(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 1)
	r.init("b", 1)
	r.sell("sale", "a", 1)
	r.ship("sale", nil)
	r.setClock(epoch.Add(time.Hour))
	must(0, r.countShelf("a", 1, minute(2)))
	request := &pb.ReserveRequest{ReservationId: "new", Items: line("b", 1), Exchange: &pb.Exchange{ReservationId: "sale", Shipped: true, EffectiveTime: minute(61)}}
	wantReason(t, errorOf(r.Reserve(r.ctx, request)), invalid)
	request.Exchange.EffectiveTime = minute(1)
	r.reserve(request, reserved)
	r.wantShelf("a", 1, 0, 1)
	r.wantConsistent()
}

func TestLateShipmentLeavesATotalAlone(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	r.sell("sale", "a", 3)
	r.setClock(epoch.Add(time.Hour))
	must(r.SetTotal(r.ctx, &pb.SetTotalRequest{Sku: "a", Total: new(int64(12)), Version: 1}))
	r.ship("sale", minute(1))
	r.deliver("a", "truck", 2, minute(2))
	r.wantShelf("a", 9, 3, 9)
}

func TestTotalWithoutAVersionAppliesOnlyToTheExpectedOne(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	for _, want := range []bool{true, false} {
		if got := must(r.SetTotal(r.ctx, &pb.SetTotalRequest{Sku: "a", Total: new(int64(7)), ExpectedTotal: new(int64(10))})); got.GetApplied() != want {
			t.Errorf("got %v, want applied to be %v", got, want)
		}
		r.deliver("a", fmt.Sprint(want), 1, nil)
	}
	r.wantShelf("a", 9, 0, 9)
	wantReason(t, errorOf(r.SetTotal(r.ctx, &pb.SetTotalRequest{Sku: "a", Total: new(int64(7)), ExpectedTotal: new(int64(9)), Version: 1})), invalid)
}

func TestTotalNeverFallsBelowShipped(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	for sku, empty := range map[string]func(sku string){
		"write-off": func(sku string) {
			must(0, r.countShelf(sku, 0, minute(1)))
			must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: sku + " open", RequestId: sku, WriteOff: true}))
		},
		"loss": func(sku string) {
			r.deliver(sku, sku+" lost", -9, nil)
			must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: sku + " open", RequestId: sku}))
		},
		"total": func(sku string) {
			must(r.SetTotal(r.ctx, &pb.SetTotalRequest{Sku: sku, Total: new(int64(0)), Version: 1}))
			must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: sku + " open", RequestId: sku}))
		},
	} {
		r.setClock(epoch)
		r.init(sku, 2)
		r.sell(sku+" open", sku, 1)
		r.sell(sku, sku, 1)
		r.ship(sku, nil)
		r.setClock(epoch.Add(2 * time.Minute))
		empty(sku)
		r.wantShelf(sku, 0, 1, 0)
		r.setClock(epoch.Add(time.Hour))
		r.deliver(sku, sku+" next", 5, minute(3))
		r.wantShelf(sku, 5, 1, 5)
	}
	r.wantConsistent()
}

func TestEffectiveTimeInTheFutureIsRefusedAndTheIDStaysFree(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 5)
	r.sell("sale", "a", 1)
	wantReason(t, errorOf(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "truck", Delta: 1, EffectiveTime: minute(1)})), invalid)
	wantReason(t, errorOf(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: "sale", RequestId: "sale", EffectiveTime: minute(1)})), invalid)
	r.setClock(epoch.Add(time.Minute))
	r.deliver("a", "truck", 1, minute(1))
	r.ship("sale", minute(1))
	r.wantShelf("a", 5, 1, 5)
}

// The count must read several pages of movements, and more arrive while it does.
func TestLateCountIsExactOnABusyShelf(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 0)
	r.setClock(epoch.Add(time.Hour))
	const movements = 9000
	var all errgroup.Group
	all.SetLimit(50)
	for i := range movements {
		all.Go(func() error {
			r.deliver("a", fmt.Sprint(i), 1, minute(1+i%3))
			return nil
		})
		if i == movements*3/4 {
			all.Go(func() error { return r.countShelf("a", 100, minute(2)) })
		}
	}
	must(0, all.Wait())
	r.wantShelf("a", 100+movements/3, 0, 100+movements/3)
}

func TestMovementsLeaveTheIndex(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	listed := func() int {
		return len(slices.DeleteFunc(must(redis.Strings(r.redis("ZRANGE", key("index"), 0, -1), nil)), func(m string) bool { return !strings.HasPrefix(m, "sa\t") }))
	}
	r.init("a", 0)
	for i := 1; i <= 100; i++ {
		r.setClock(minute(i * 60).AsTime())
		r.deliver("a", fmt.Sprint(i), 1, minute(i*60))
	}
	if got := listed(); got == 0 || got > 3 {
		t.Errorf("the index has %d members for a day of 24 movements", got)
	}
	must(0, r.countShelf("a", 7, minute(6000)))
	if got := listed(); got != 0 {
		t.Errorf("the index has %d members from before the count", got)
	}
}

func TestBatchAdjustsAllOrNone(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		r.init("from", 5)
		r.init("to", 0)
		transfer := func(id string, units int64, more ...*pb.Adjustment) (*pb.BatchAdjustStockResponse, error) {
			return r.BatchAdjustStock(r.ctx, &pb.BatchAdjustStockRequest{
				RequestId: id, Adjustments: append([]*pb.Adjustment{{Sku: "to", Delta: units}, {Sku: "from", Delta: -units}}, more...),
			})
		}
		wantReason(t, errorOf(transfer("too many", 6)), pb.ErrorReason_ERROR_REASON_INSUFFICIENT_STOCK)
		wantReason(t, errorOf(transfer("move", 2, &pb.Adjustment{Sku: "unknown", Delta: 1})), noSKU)
		wantReason(t, errorOf(transfer("move", 2, slices.Repeat([]*pb.Adjustment{{Sku: "to", Delta: 1}}, inventory.MaxAdjustments)...)), invalid)
		r.wantShelf("to", 0, 0, 0)

		for _, replayed := range []bool{false, true} {
			got := must(transfer("move", 2, &pb.Adjustment{Sku: "to", Delta: 1}))
			if stocks := got.GetStocks(); got.GetReplayed() != replayed || len(stocks) != 2 || stocks[0].GetTotal() != 3 || stocks[1].GetSku() != "from" {
				t.Errorf("got %v, want 3 units of to and then from", got)
			}
		}
		wantReason(t, errorOf(transfer("move", 3)), idReused)
		wantReason(t, errorOf(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "to", RequestId: "move", Delta: 3})), idReused)
		r.wantShelf("from", 3, 0, 3)
		r.wantConsistent()
	})
}

func TestExchangeKeepsTrackOfShippedUnits(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		exchange := func(id, old string, back bool, cart ...*pb.Item) (*pb.ReserveResponse, error) {
			return r.Reserve(r.ctx, &pb.ReserveRequest{ReservationId: id, BuyerId: id, Items: cart, Exchange: &pb.Exchange{ReservationId: old, Shipped: back}})
		}
		r.init("pool", 20)
		r.init("none", 0)
		r.init("b", 10)
		must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "a", Quantity: new(int64(10)), DrawsFrom: line("pool", 2)}))
		r.sell("first", "a", 3)
		r.ship("first", nil)

		gift := must(exchange("gift", "first", false, &pb.Item{Sku: "none", Quantity: 3, Alternatives: []string{"a"}}, &pb.Item{Sku: "b", Quantity: 1}))
		if shipped := gift.GetReservation().GetShipped(); len(shipped) != 1 || shipped[0].GetSku() != "a" || shipped[0].GetQuantity() != 3 {
			t.Errorf("got %v, want the 3 units of a still shipped", gift)
		}
		r.wantShelf("a", 7, 3, 7)
		r.wantShelf("pool", 14, 6, 14)

		fewer := []*pb.Item{{Sku: "a", Quantity: 1}, {Sku: "b", Quantity: 2}}
		wantReason(t, errorOf(exchange("fewer", "gift", false, fewer...)), pb.ErrorReason_ERROR_REASON_RETURN_EXCEEDS_SOLD)
		r.wantShelf("b", 10, 0, 9)
		must(exchange("fewer", "gift", true, fewer...))
		r.wantShelf("a", 9, 1, 9)
		r.wantShelf("b", 10, 0, 8)
		r.wantConsistent()
	})
}

func TestReplacingAnExpiredHoldRulesOutItsLatePayment(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 3)
	r.fill("old", "a", 2, time.Second)
	r.setClock(epoch.Add(time.Second))
	r.reserve(&pb.ReserveRequest{ReservationId: "too many", Replaces: "old0", Items: line("a", 4)}, pb.Outcome_OUTCOME_SOLD_OUT)
	r.reserve(&pb.ReserveRequest{ReservationId: "new", Replaces: "old1", Items: line("a", 1)}, reserved)
	wantReason(t, errorOf(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "old1", Reacquire: true})), wrongState)
	must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "old0", Reacquire: true}))
	r.wantCounts("a", 0, 2)
	r.wantConsistent()
}

func TestListStockByName(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	for _, sku := range []string{"a", "b", "c"} {
		r.init(sku, 1)
	}
	got := must(r.ListStock(r.ctx, &pb.ListStockRequest{Skus: []string{"c", "unknown", "a", "c"}, PageSize: 1}))
	if stocks := got.GetStocks(); len(stocks) != 2 || stocks[0].GetSku() != "a" || stocks[1].GetSku() != "c" || got.GetNextPageToken() != "" {
		t.Errorf("got %v, want a and c in one page", got)
	}
	wantReason(t, errorOf(r.ListStock(r.ctx, &pb.ListStockRequest{Skus: []string{"a"}, Prefix: "a"})), invalid)
	wantReason(t, errorOf(r.ListStock(r.ctx, &pb.ListStockRequest{Skus: slices.Repeat([]string{"a"}, inventory.MaxPageSize+1)})), invalid)
}

func TestOnlyNewFeaturesNeedFormat3(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	wantFormat := func(want string) {
		t.Helper()
		if got := must(redis.String(r.redis("HGET", key("meta"), "format"), nil)); got != want {
			t.Fatalf("the format is %s, want %s", got, want)
		}
	}
	r.init("a", 5)
	r.sell("sale", "a", 2)
	r.setClock(epoch.Add(time.Hour))
	must(0, r.countShelf("a", 1, minute(1)))
	r.ship("sale", nil)
	must(r.BatchAdjustStock(r.ctx, &pb.BatchAdjustStockRequest{RequestId: "batch", Adjustments: []*pb.Adjustment{{Sku: "a", Delta: 4}}}))
	wantFormat("2")
	r.deliver("a", "late", 3, minute(2))
	wantFormat("3")
	r.wantShelf("a", 6, 2, 6) // One of the late units had been shipped.
	must(0, r.countShelf("a", 4, minute(3)))
	r.wantShelf("a", 6, 2, 6)
}
