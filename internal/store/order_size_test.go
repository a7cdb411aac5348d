package store_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const orderSize = pb.Outcome_OUTCOME_ORDER_SIZE

func (r *rig) initWith(sku string, quantity int64, rules *pb.Rules, pools ...*pb.Item) {
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: sku, Quantity: &quantity, Rules: rules, DrawsFrom: pools}))
}

func orderOf(id string, items ...*pb.Item) *pb.ReserveRequest {
	return &pb.ReserveRequest{ReservationId: id, Items: items}
}

func item(sku string, quantity int64, alternatives ...string) *pb.Item {
	return &pb.Item{Sku: sku, Quantity: quantity, Alternatives: alternatives}
}

func TestOrderSizeBoundsEachCartOfABatch(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		r.initWith("a", 100, &pb.Rules{MinPerOrder: 2, MaxPerOrder: 4})
		results := r.batch(orderOf("1", item("a", 2)), orderOf("2", item("a", 1)), orderOf("3", item("a", 1)), orderOf("4", item("a", 5)), orderOf("5", item("a", 4)))
		for i, want := range []pb.Outcome{reserved, orderSize, orderSize, orderSize, reserved} {
			if got := results[i].GetResponse(); got.GetOutcome() != want || want == orderSize && got.GetRefusal().GetMinPerOrder()+got.GetRefusal().GetMaxPerOrder() != 6 {
				t.Errorf("order %d got %v, want %v", i+1, got, want)
			}
		}
		must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "a", UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"min_per_order"}}}))
		r.reserve(orderOf("6", item("a", 1)), reserved)
		r.reserve(orderOf("7", item("a", 5)), orderSize)
		r.wantCounts("a", 0, 7)
		r.wantConsistent()
	})
}

func TestOrderSizeCountsAllLinesOfAPoolOrACatalog(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.initWith("pool", 100, &pb.Rules{MinPerOrder: 2})
	r.initWith("adult", 100, nil, item("pool", 1))
	r.initWith("child", 100, nil, item("pool", 1))
	r.init("other", 100)
	r.reserve(orderOf("family", item("adult", 1), item("child", 1)), reserved)
	if got := r.reserve(orderOf("alone", item("adult", 1), item("other", 1, "child")), orderSize); got.GetRefusal().GetSku() != "pool" {
		t.Errorf("got %v, want the pool to refuse", got)
	}
	if got := r.reserve(orderOf("falls back", item("adult", 1, "other")), reserved); got.GetReservation().GetItems()[0].GetSku() != "other" {
		t.Errorf("got %v, want the alternative", got)
	}
	must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Rules: &pb.Rules{MaxPerOrder: 3}}))
	r.reserve(orderOf("large", item("adult", 2), item("other", 2)), orderSize)
	r.reserve(orderOf("plain", item("other", 4)), orderSize)
	wantReason(t, errorOf(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "other", Rules: &pb.Rules{MinPerOrder: 3, MaxPerOrder: 2}})), invalid)
}

func TestSplitLineMeetsItsPoolsMinimumWithAllItsParts(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.initWith("pool", 100, &pb.Rules{MinPerOrder: 4})
	r.initWith("early", 2, nil, item("pool", 1))
	r.initWith("regular", 50, nil, item("pool", 1))
	r.wantTaken(orderOf("split", &pb.Item{Sku: "early", Quantity: 4, Alternatives: []string{"regular"}, Split: true}), "early=2, regular=2")
}

func TestWaiterOfTheWrongSizeWaitsUntilTheRuleIsLifted(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.initWith("a", 0, &pb.Rules{MaxPerOrder: 3})
	wait := func(id string, units int64, want pb.Outcome) {
		r.reserve(&pb.ReserveRequest{ReservationId: id, BuyerId: id, Items: line("a", units), Hold: durationpb.New(time.Hour), Wait: durationpb.New(time.Hour)}, want)
	}
	wait("too large", 4, orderSize)
	wait("three", 3, pb.Outcome_OUTCOME_WAITING)
	must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{MaxPerOrder: 2}}))
	r.deliver("a", "more", 5, nil)
	r.wantCounts("a", 0, 0)
	must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{MaxPerOrder: 3}}))
	r.wantCounts("a", 3, 0)
}
