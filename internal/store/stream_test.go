package store_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/store/ledger"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestWatchSendsChangesOnlyAndEndsWithItsSKU(t *testing.T) {
	t.Parallel()
	r := newRig(t, realRedis.start(t))
	r.init("a", 5)
	r.init("b", 5)
	wantReason(t, errorOf(must(r.WatchStock(r.ctx, &pb.WatchStockRequest{Skus: []string{"a", "c"}})).Recv()), noSKU)

	watch := must(r.WatchStock(r.ctx, &pb.WatchStockRequest{Skus: []string{"b", "a", "b"}}))
	expect := func(want ...*pb.Stock) {
		t.Helper()
		if diff := cmp.Diff(want, must(watch.Recv()).GetStocks(), protocmp.Transform()); diff != "" {
			t.Fatal(diff)
		}
	}
	expect(&pb.Stock{Sku: "b", OnHand: 5, Total: 5, Available: 5}, &pb.Stock{Sku: "a", OnHand: 5, Total: 5, Available: 5})
	newRig(t, redisConfig(r)).reserve(order("elsewhere", "a", 0), reserved)
	expect(&pb.Stock{Sku: "a", OnHand: 5, Total: 5, Available: 4, Sold: 1})
	must(r.DeleteStock(r.ctx, &pb.DeleteStockRequest{Sku: "b"}))
	wantReason(t, errorOf(watch.Recv()), noSKU)
}

func TestFollowerSeesNewEventsAndTheDelete(t *testing.T) {
	t.Parallel()
	r := newRig(t, realRedis.start(t))
	wantReason(t, errorOf(must(r.ReadEvents(r.ctx, &pb.ReadEventsRequest{Follow: true})).Recv()), noCatalog)
	r.init("a", 5)
	follow := must(r.ReadEvents(r.ctx, &pb.ReadEventsRequest{Follow: true}))
	first := must(follow.Recv()).GetEvents()[0]
	r.reserve(order("id", "a", time.Millisecond), reserved)
	var kinds []pb.EventKind
	for len(kinds) < 2 {
		for _, event := range must(follow.Recv()).GetEvents() {
			kinds = append(kinds, event.GetKind())
		}
	}
	if diff := cmp.Diff([]pb.EventKind{pb.EventKind_EVENT_KIND_HELD, pb.EventKind_EVENT_KIND_EXPIRED}, kinds); diff != "" {
		t.Error(diff)
	}
	for _, cursor := range []string{"x", first.GetCursor() + "0", "0" + first.GetCursor()} {
		wantReason(t, errorOf(r.events("", cursor)), pb.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
	}
	wantReason(t, errorOf(r.events("other", first.GetCursor())), pb.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
	must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{}))
	wantReason(t, errorOf(follow.Recv()), outOfRange)
}

func TestStreamReadsPastTheChunksThatItShares(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 5)
	// A stalled stream keeps its chunks in the cache.
	stalled, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- r.store.Ledger.Read(r.ctx, &ledger.Stream{
			Catalog: "default",
			Encode:  func(message []byte, _ *inventory.Event) []byte { return append(message, "\x0a\x00"...) }, // an empty event
			Send: func([]byte) error {
				stalled <- struct{}{}
				<-stalled
				return nil
			},
		})
	}()
	<-stalled
	r.reserve(order("id", "a", 0), reserved)
	events, err := r.events("", "")
	close(stalled)
	if err := errors.Join(err, <-ended); err != nil || len(events) != 2 {
		t.Errorf("read %d events, then %v; want both", len(events), err)
	}
}

func TestStreamsWaitOutAFullQueue(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 0)
	r.redis("CLIENT", "PAUSE", time.Minute.Milliseconds(), "WRITE")
	var workers sync.WaitGroup
	defer workers.Wait()
	defer r.redis("CLIENT", "UNPAUSE")

	const callers, admitted = 40, 34 // Two round trips and one catalog's half of the queue admit this many.
	orders := slices.Repeat([]inventory.Order{{ID: "id", Items: []inventory.Item{{SKU: "a", Quantity: 1}}}}, 2000)
	finished := make(chan struct{}, callers)
	for range callers {
		workers.Go(func() {
			r.store.Reserve(r.ctx, []store.Orders{{Catalog: "default", Orders: orders, Results: make([]inventory.Result, len(orders))}})
			finished <- struct{}{}
		})
	}
	for range callers - admitted {
		<-finished
	}
	for name, stream := range map[string]func(ctx context.Context) error{
		"ReadEvents": func(ctx context.Context) error { return r.store.Ledger.Read(ctx, &ledger.Stream{Catalog: "default"}) },
		"WatchStock": func(ctx context.Context) error { return r.store.Watches.SKUs(ctx, "default", []string{"a"}, nil) },
	} {
		ctx, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
		if err := stream(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s ended with %v, want it to wait", name, err)
		}
		cancel()
	}
}

func TestEventsCarryTheirDetails(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 5)
	must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "truck", Delta: -2, Reason: "broken, 破损"}))
	must(r.SetTotal(r.ctx, &pb.SetTotalRequest{Sku: "a", Total: new(int64(9)), Version: 1 << 62}))
	must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{CloseTime: timestamppb.New(epoch.Add(time.Hour))}}))
	r.retain(time.Hour)
	r.reserve(order("old", "a", time.Minute), reserved)
	r.reserve(&pb.ReserveRequest{ReservationId: "new", Replaces: "old", BuyerId: "ann", Items: []*pb.Item{{Sku: "a", Quantity: 3}}}, reserved)
	must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "new", RequestId: "parcel", Items: []*pb.Item{{Sku: "a", Quantity: 2}}}))

	now, rules := timestamppb.New(epoch), &pb.Rules{CloseTime: timestamppb.New(epoch.Add(time.Hour))}
	a := func(quantity int64) []*pb.Item { return []*pb.Item{{Sku: "a", Quantity: quantity}} }
	want := []*pb.Event{
		{Kind: pb.EventKind_EVENT_KIND_STOCK_CREATED, Stock: &pb.Stock{Sku: "a", OnHand: 5, Total: 5, Available: 5}, Delta: 5},
		{Kind: pb.EventKind_EVENT_KIND_STOCK_ADJUSTED, Stock: &pb.Stock{Sku: "a", OnHand: 3, Total: 3, Available: 3}, Delta: -2, RequestedDelta: -2, RequestId: "truck", Reason: "broken, 破损"},
		{Kind: pb.EventKind_EVENT_KIND_TOTAL_SET, Stock: &pb.Stock{Sku: "a", OnHand: 9, Total: 9, Available: 9}, Delta: 6, Version: 1 << 62, EffectiveTime: now},
		{Kind: pb.EventKind_EVENT_KIND_RULES_SET, Stock: &pb.Stock{Sku: "a", OnHand: 9, Total: 9, Available: 9, Rules: rules}},
		{Kind: pb.EventKind_EVENT_KIND_CATALOG_UPDATED, Catalog: &pb.Catalog{Name: "default", Retention: durationpb.New(time.Hour), Sequence: 5}},
		{Kind: pb.EventKind_EVENT_KIND_HELD, Reservation: &pb.Reservation{
			ReservationId: "old", State: held, Items: a(1), CreateTime: now, ExpireTime: timestamppb.New(epoch.Add(time.Minute)),
		}},
		{Kind: pb.EventKind_EVENT_KIND_RELEASED, ReplacedBy: "new", Reservation: &pb.Reservation{ReservationId: "old", State: released, Items: a(1), CreateTime: now}},
		{Kind: pb.EventKind_EVENT_KIND_SOLD, Replaces: "old", Reservation: &pb.Reservation{
			ReservationId: "new", State: sold, Items: a(3), BuyerId: "ann", CreateTime: now,
		}},
		{Kind: pb.EventKind_EVENT_KIND_RETURNED, RequestId: "parcel", Returned: a(2), Reservation: &pb.Reservation{
			ReservationId: "new", State: sold, Items: a(3), BuyerId: "ann", CreateTime: now, Returned: a(2),
		}},
	}
	for i, event := range want {
		event.Sequence, event.Time = int64(i+1), now
	}
	if diff := cmp.Diff(want, must(r.events("", "")), protocmp.Transform(), protocmp.IgnoreFields(&pb.Event{}, "cursor")); diff != "" {
		t.Error(diff)
	}
}
