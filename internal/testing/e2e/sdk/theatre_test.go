package sdk_test

import (
	"errors"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

func TestAWatchedHallGrows(t *testing.T) {
	shop, _ := openShop(t, 1)
	ctx := proctest.Context(t)
	_, _, err := shop.InitStockWith(ctx, client.NewStock{SKU: "hall", Rows: []client.Row{{Name: "A", Seats: 2}}})
	check(t, err)
	next, stop := iter.Pull2(shop.WatchSeats(ctx, "hall"))
	defer stop()
	before, err, _ := next()
	check(t, err)
	row := client.Row{Name: "B", Labels: []string{"3", "1", "2"}, Aisles: []int32{2}}
	_, _, err = shop.AddRows(ctx, "hall", row)
	check(t, err)
	after, err, _ := next()
	check(t, err)
	if len(before.Rows) != 1 || len(after.Rows) != 2 || !slices.Equal(after.Rows[1].Labels, row.Labels) || !slices.Equal(after.Rows[1].Aisles, row.Aisles) {
		t.Fatalf("the map was %v, and is %v", before.Rows, after.Rows)
	}

	order := client.Order{Items: []client.Item{{SKU: "hall", Seats: []client.Seat{{Row: "B", Label: "1"}}}}}
	sold := client.ItemOf(reserve(t, shop, order).GetItems()[0]).Seats
	_, err = shop.Reserve(ctx, order)
	refusal, refused := errors.AsType[*client.RefusalError](err)
	if want := []client.Seat{{Row: "B", Number: 2, Label: "1"}}; !refused || !slices.Equal(sold, want) || !slices.Equal(refusal.Seats, want) {
		t.Errorf("sold %v, and then got %v", sold, err)
	}
}

func TestAReaderOfSomeKindsGetsPastTheOthers(t *testing.T) {
	shop, _ := openShop(t, 10)
	ctx := proctest.Context(t)
	_, err := shop.SetRules(ctx, "sneaker", client.MaxPerOrder(1), client.Reason("bots"))
	check(t, err)
	query := client.EventQuery{Kinds: []client.EventKind{client.EventRulesSet}, Reader: "rules"}
	for _, want := range [][]string{{"bots"}, nil} {
		reserve(t, shop, client.Order{Items: sneaker(), Hold: time.Hour})
		var reasons []string
		for page, err := range shop.ReadPagesWith(ctx, query) {
			check(t, err)
			for _, event := range page.Events {
				reasons = append(reasons, event.GetReason())
			}
			query.Cursor = page.Cursor
		}
		readers, err := shop.ListReaders(ctx)
		check(t, err)
		if !slices.Equal(reasons, want) || readers[0].GetLag() != 0 {
			t.Errorf("read %q, want %q; the reader is %v", reasons, want, readers[0])
		}
	}
	if _, err := shop.Reserve(ctx, client.Order{Items: slices.Concat(sneaker(), sneaker())}); !errors.Is(err, client.ErrOrderSize) {
		t.Errorf("an order of two got %v", err)
	}
	if _, _, err := shop.InitStock(ctx, "boot", 1, client.Reason("lost")); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a reason that cannot be stored got %v", err)
	}
}
