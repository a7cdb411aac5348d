package store

import (
	"context"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

func unseated(sku string) format.Bound {
	return format.Bound{SKU: sku, Count: format.CountKind, Least: format.KindPlain, Most: format.KindPooled}
}

// AdjustStock changes a SKU's total by a difference, once for each request id.
func (s *Store) AdjustStock(ctx context.Context, catalog string, a *inventory.Adjustment) (_ inventory.Stock, replayed bool, _ error) {
	c, request := s.catalog(catalog), format.AdjustmentRequest(a)
	reply, err := c.Decide(ctx, request.Once(adjustment(a)), func() (script.Decision, error) {
		view, err := c.ReadView(ctx, script.ViewRequest{SKU: a.SKU, Fields: []script.Field{{Key: format.KeyRequests, Name: request.Field}}})
		if err != nil {
			return script.Decision{}, err
		}
		return once(catalog, request, view, func() (*format.Change, *inventory.Rejection, error) {
			stock, err := format.DecodeStock(catalog, a.SKU, view.Stock)
			return adjustment(a), a.Rejection(&stock), err
		})
	})
	return stockOf(catalog, a.SKU, reply, err)
}

// adjustment returns the change for an adjustment. Its guards fail in exactly the cases that Adjustment.Rejection rejects.
func adjustment(a *inventory.Adjustment) *format.Change {
	c := &format.Change{
		After: format.AfterUnits, IfFull: format.Rationed,
		Bounds: []format.Bound{
			unseated(a.SKU),
			{SKU: a.SKU, Count: format.CountFree, Least: -a.Delta, Most: format.Unbounded},
			{SKU: a.SKU, Count: format.CountTotal, Most: inventory.MaxQuantity - a.Delta},
		},
		Stocks: []format.StockEdit{{SKU: a.SKU, Total: a.Delta, Moved: a.Delta, Event: format.AdjustmentEvent(a)}},
	}
	if a.Expected != nil {
		c.Bounds = append(c.Bounds, format.Bound{SKU: a.SKU, Count: format.CountAvailable, Least: *a.Expected, Most: *a.Expected})
	}
	return c
}

// SetTotal sets a SKU's total. If the count is a repeat or has been superseded, it changes nothing and reports it as late.
func (s *Store) SetTotal(ctx context.Context, catalog string, r *inventory.Recount, note inventory.Note) (_ inventory.Stock, late bool, _ error) {
	c, plain := s.catalog(catalog), recount(r, note, &format.Recount{Total: &r.Units})
	optimistic, request := plain, script.ViewRequest{SKU: r.SKU, Fields: []script.Field{deletionOf(r.SKU)}}
	if !r.Counted.IsZero() {
		r.Counted = r.Counted.Truncate(time.Microsecond)
		optimistic, request.Count, request.Prefix = nil, 1, format.ShelfPrefix(r.SKU)
		request.After = request.Prefix + format.MicrosHex(r.Counted.Add(time.Microsecond))
	}
	reply, err := c.Decide(ctx, optimistic, func() (script.Decision, error) {
		view, stock, err := readStockView(ctx, c, request)
		switch {
		case err != nil:
			return script.Decision{}, err
		case stock.Seated:
			return script.Decision{}, format.Explain(catalog, inventory.CauseSeated, r.SKU)
		case r.IsLate(stock.Shelf):
			return script.Decision{Text: view.Stock}, nil
		case r.Counted.IsZero():
			return script.Decision{Change: plain}, nil
		}
		change, err := shelfCount(catalog, r, note, view, &stock)
		return script.Decision{Change: change}, err
	})
	return stockOf(catalog, r.SKU, reply, err)
}

func recount(r *inventory.Recount, note inventory.Note, count *format.Recount) *format.Change {
	bound := unseated(r.SKU)
	bound.BelowVersion = r.Version
	return &format.Change{
		After: format.AfterUnits, IfFull: format.Rationed, Bounds: []format.Bound{bound},
		Stocks: []format.StockEdit{{SKU: r.SKU, Recount: count, Version: r.Version, Event: format.Event(inventory.EventTotalSet), Note: format.Note(note)}},
	}
}

// shelfCount returns the change for a count of a shelf. The view has the first movement after the count, if there is one.
func shelfCount(catalog string, r *inventory.Recount, note inventory.Note, view script.View, stock *format.StockRecord) (*format.Change, error) {
	shelf := stock.Shelf
	if shelf.Counted.IsZero() { // Format 1 kept no history.
		shelf.Counted = view.Time
	}
	var movedSince *int64
	if !shelf.Changed.After(r.Counted) {
		movedSince = new(int64(0))
	} else if len(view.Members) > 0 {
		before, err := format.MovedBefore(view.Members[0])
		if err != nil {
			return nil, err
		}
		movedSince = new(shelf.Moved - before)
	}
	if rejection := r.Rejection(&stock.Stock, shelf, movedSince, view.Time); rejection != nil {
		return nil, format.ErrorOf(catalog, rejection)
	}

	at := r.Counted.UnixMicro()
	c := recount(r, note, &format.Recount{OnHand: r.Units + *movedSince - shelf.Moved, Time: at})
	notOvertaken := format.Bound{SKU: r.SKU, Count: format.CountCounted, Most: at}
	if r.Version == 0 {
		notOvertaken.Most-- // A count at the same time would be this one's repeat.
	}
	c.Bounds, c.Expect = append(c.Bounds, notOvertaken), sameSKU(r.SKU, view)
	return c, nil
}
