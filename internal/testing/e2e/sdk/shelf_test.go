package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// applied returns the error of a call that also says whether it was a repeat.
func applied[T any](_ T, _ bool, err error) error { return err }

func wantShelf(t *testing.T, shop *client.Catalog, onHand, available int64) {
	t.Helper()
	counts, err := shop.GetSold(t.Context(), "sneaker")
	if check(t, err); counts.GetOnHand() != onHand || counts.GetAvailable() != available {
		t.Fatalf("got %v, want %d on hand and %d available", counts, onHand, available)
	}
}

func TestMovementsFromBeforeACountLeaveTheShelf(t *testing.T) {
	shop, _ := openShop(t, 10)
	ctx := proctest.Context(t)
	reserve(t, shop, client.Order{ID: "order-1", Items: []client.Item{{SKU: "sneaker", Quantity: 3}}})
	moved := time.Now()
	check(t, applied(shop.SetOnHand(ctx, client.ShelfCount{SKU: "sneaker", OnHand: 15, Time: time.Now(), Reason: "night count"})))

	check(t, applied(shop.AdjustStock(ctx, client.Adjustment{SKU: "sneaker", Delta: 5, EffectiveTime: moved})))
	wantShelf(t, shop, 15, 12)
	check(t, applied(shop.BatchAdjustStock(ctx, client.BatchAdjustment{Lines: []client.AdjustmentLine{{SKU: "sneaker", Delta: 2}}, EffectiveTime: moved})))
	wantShelf(t, shop, 15, 12)
	check(t, applied(shop.ShipItems(ctx, client.Shipment{ReservationID: "order-1", EffectiveTime: moved})))
	wantShelf(t, shop, 15, 15)
	check(t, applied(shop.ReturnItems(ctx, client.Return{ReservationID: "order-1", Items: sneaker(), EffectiveTime: moved})))
	wantShelf(t, shop, 15, 15)

	check(t, applied(shop.SetTotalWith(ctx, client.NewTotal{SKU: "sneaker", Total: 20, Version: 1, Reason: "from the ERP"})))
	var reasons []string
	var dated int
	for event, err := range shop.ReadEvents(ctx, "") {
		if check(t, err); event.GetKind() == inventoryv1.EventKind_EVENT_KIND_TOTAL_SET {
			reasons = append(reasons, event.GetReason())
		}
		if event.GetRequestId() != "" && event.GetEffectiveTime().AsTime().Sub(moved).Abs() < time.Millisecond {
			dated++
		}
	}
	if !slices.Equal(reasons, []string{"night count", "from the ERP"}) || dated != 4 {
		t.Errorf("the ledger has the reasons %q, and %d of 4 movements with their time", reasons, dated)
	}
}

func TestALossBeyondWhatIsFreeMustBeAllowed(t *testing.T) {
	shop, _ := openShop(t, 3)
	ctx := proctest.Context(t)
	reserve(t, shop, client.Order{Items: []client.Item{{SKU: "sneaker", Quantity: 3}}})
	for _, allow := range []bool{false, true} {
		alone := applied(shop.AdjustStock(ctx, client.Adjustment{SKU: "sneaker", Delta: -1, AllowShortfall: allow}))
		batch := applied(shop.BatchAdjustStock(ctx, client.BatchAdjustment{Lines: []client.AdjustmentLine{{SKU: "sneaker", Delta: -1}}, AllowShortfall: allow}))
		if (alone == nil) != allow || (batch == nil) != allow {
			t.Errorf("with AllowShortfall %v, got %v and %v", allow, alone, batch)
		}
	}
	wantShelf(t, shop, 1, 0)
}

func TestAnExchangeTakesShippedUnitsBackOnlyIfTold(t *testing.T) {
	shop, _ := openShop(t, 5)
	ctx := proctest.Context(t)
	check(t, applied(shop.InitStock(ctx, "boot", 1)))
	reserve(t, shop, client.Order{ID: "order-1", Items: sneaker()})
	check(t, applied(shop.ShipItems(ctx, client.Shipment{ReservationID: "order-1"})))
	swap := client.Order{Items: []client.Item{{SKU: "boot", Quantity: 1}}, Exchange: &client.Exchange{ReservationID: "order-1"}}
	if r, err := shop.Reserve(ctx, swap); err == nil {
		t.Fatalf("a unit that is not back was exchanged for %v", r)
	}
	wantShelf(t, shop, 4, 4)
	swap.Exchange.Shipped = true
	reserve(t, shop, swap)
	wantShelf(t, shop, 5, 5)
}

func TestManySKUsAreListedByNameAndAdjustedInOneStep(t *testing.T) {
	const skus = 10_000
	shop, _ := openShop(t, 0, client.WithAttemptTimeout(time.Minute))
	ctx := proctest.Context(t)
	var names, known []string
	var lines []client.AdjustmentLine
	for i := range skus {
		name := fmt.Sprintf("sku-%05d", i)
		if names = append(names, name, name); i%8 == 0 {
			known, lines = append(known, name), append(lines, client.AdjustmentLine{SKU: name, Delta: 2})
		}
	}
	check(t, parallel.Each(ctx, len(known), 64, func(ctx context.Context, i int) error { return applied(shop.InitStock(ctx, known[i], 1)) }))

	if err := applied(shop.BatchAdjustStock(ctx, client.BatchAdjustment{Lines: lines})); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a batch of %d got %v", len(lines), err)
	}
	for _, repeat := range []bool{false, true} {
		stocks, replayed, err := shop.BatchAdjustStock(ctx, client.BatchAdjustment{Lines: lines[:1000], RequestID: "delivery-1"})
		if check(t, err); len(stocks) != 1000 || replayed != repeat {
			t.Errorf("got %d SKUs, with replayed %v", len(stocks), replayed)
		}
	}

	slices.Reverse(names)
	var listed []string
	var units int64
	for stock, err := range shop.ListSKUs(ctx, names...) {
		check(t, err)
		listed, units = append(listed, stock.GetSku()), units+stock.GetTotal()
	}
	if want := int64(len(known) + 2*1000); !slices.Equal(listed, known) || units != want {
		t.Errorf("got %d SKUs with %d units, want %d in byte order with %d", len(listed), units, len(known), want)
	}
	for stock, err := range shop.ListSKUs(ctx) {
		t.Fatalf("no names gave %v, %v", stock, err)
	}
}

func TestEachRetentionLeavesTheOther(t *testing.T) {
	shop, _ := openShop(t, 0)
	var info *client.CatalogInfo
	for _, setting := range []client.Setting{client.Retention(time.Minute), client.SaleRetention(time.Hour), client.Retention(2 * time.Minute)} {
		var err error
		info, err = shop.Update(t.Context(), setting)
		check(t, err)
	}
	if info.GetRetention().AsDuration() != 2*time.Minute || info.GetSaleRetention().AsDuration() != time.Hour {
		t.Errorf("got %v", info)
	}
}
