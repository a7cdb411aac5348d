package store

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

func unseated(sku string) format.Bound {
	return format.Bound{SKU: sku, Count: format.CountKind, Least: format.KindPlain, Most: format.KindPooled}
}

// AdjustStock changes the totals of some SKUs by a difference each, once for each request id.
func (s *Store) AdjustStock(ctx context.Context, catalog string, a *inventory.Adjustment) (_ []inventory.Stock, replayed bool, _ error) {
	c, request, skus := s.catalog(catalog), format.AdjustmentRequest(a), a.SKUs()
	shelves := make([]inventory.Shelf, len(skus))
	reply, err := c.Decide(ctx, request.Once(adjustment(a, shelves)), func() (script.Decision, error) {
		view, err := c.ReadView(ctx, script.ViewRequest{SKUs: skus, Fields: []script.Field{{Key: format.KeyRequests, Name: request.Field}}})
		if err != nil {
			return script.Decision{}, err
		}
		return once(catalog, request, view, func() (*format.Change, *inventory.Rejection, error) {
			rejection := inventory.CheckEffective(a.Effective, view.Time)
			for i, delta := range a.Deltas {
				stock, err := format.DecodeStockRecord(catalog, delta.SKU, view.Stocks[i])
				if err != nil {
					return nil, nil, err
				}
				shelves[i], rejection = stock.Shelf, cmp.Or(rejection, a.Rejection(delta.Units, &stock.Stock, stock.Shelf))
			}
			return adjustment(a, shelves), rejection, nil
		})
	})
	if err != nil {
		return nil, false, err
	}
	records := strings.Split(reply.Text, "\n")
	if len(records) != len(skus) {
		return nil, false, format.Explain(catalog, inventory.CauseRequestReused, "") // Format 1 stored no amounts to compare.
	}
	stocks, err := script.StockPage{SKUs: skus, Records: records}.Decode(catalog)
	return stocks, reply.Replayed, err
}

// adjustment returns the change for an adjustment, given what is known of its shelves. Its guards fail in every case that
// Adjustment.Rejection rejects.
func adjustment(a *inventory.Adjustment, shelves []inventory.Shelf) *format.Change {
	c := format.Adjustment(a)
	for i, delta := range a.Deltas {
		c.Bounds = append(c.Bounds, unseated(delta.SKU))
		switch {
		case shelves[i].HasCounted(a.Effective):
			c.Bounds = append(c.Bounds, format.Bound{SKU: delta.SKU, Count: format.CountCounted, Least: a.Effective.UnixMicro(), Most: format.Unbounded})
		case delta.Units > 0:
			c.Bounds = append(c.Bounds, format.Bound{SKU: delta.SKU, Count: format.CountTotal, Most: inventory.MaxQuantity - delta.Units})
		case !a.AllowShortfall:
			c.Bounds = append(c.Bounds, format.Bound{SKU: delta.SKU, Count: format.CountFree, Least: -delta.Units, Most: format.Unbounded})
		}
		if a.Expected != nil {
			c.Bounds = append(c.Bounds, format.Bound{SKU: delta.SKU, Count: format.CountAvailable, Least: *a.Expected, Most: *a.Expected})
		}
	}
	return c
}

// SetTotal sets a SKU's total. If the count is a repeat or has been superseded, it changes nothing and reports it as late.
func (s *Store) SetTotal(ctx context.Context, catalog string, r *inventory.Recount, note inventory.Note) (_ inventory.Stock, late bool, _ error) {
	c, optimistic := s.catalog(catalog), recount(r, note, format.Seen{})
	if r.Counted = r.Counted.Truncate(time.Microsecond); !r.Counted.IsZero() {
		optimistic = nil
	}
	reply, err := c.Decide(ctx, optimistic, func() (script.Decision, error) {
		view, stock, err := readStockView(ctx, c, script.ViewRequest{SKUs: []string{r.SKU}, Fields: []script.Field{deletionOf(r.SKU)}})
		switch {
		case err != nil:
			return script.Decision{}, err
		case stock.Seated:
			return script.Decision{}, format.Explain(catalog, inventory.CauseSeated, r.SKU)
		case r.IsLate(&stock.Stock, stock.Shelf):
			return script.Decision{Text: view.Stocks[0]}, nil
		case r.Counted.IsZero():
			return script.Decision{Change: optimistic}, nil
		}
		change, err := shelfCount(ctx, c, r, note, view, &stock)
		return script.Decision{Change: change}, err
	})
	return stockOf(catalog, r.SKU, reply, err)
}

func recount(r *inventory.Recount, note inventory.Note, seen format.Seen) *format.Change {
	bounds := []format.Bound{unseated(r.SKU)}
	bounds[0].BelowVersion = r.Version
	if r.Expected != nil {
		bounds = append(bounds, format.Bound{SKU: r.SKU, Count: format.CountTotal, Least: *r.Expected, Most: *r.Expected})
	}
	return &format.Change{
		After: format.AfterUnits, IfFull: format.Rationed, Bounds: bounds,
		Stocks: []format.StockEdit{{
			SKU: r.SKU, Recount: &format.Recount{Units: r.Units, Time: format.Micros(r.Counted), Seen: seen}, Version: r.Version,
			Event: format.Event(inventory.EventTotalSet), Note: format.Note(note),
		}},
	}
}

// shelfCount returns the change for a count of a shelf.
func shelfCount(ctx context.Context, c script.Catalog, r *inventory.Recount, note inventory.Note, view script.View, stock *format.StockRecord) (
	*format.Change, error,
) {
	shelf := stock.Shelf
	if shelf.Counted.IsZero() { // Format 1 kept no history.
		shelf.Counted = view.Time
	}
	if rejection := r.Rejection(shelf, view.Time); rejection != nil {
		return nil, format.ErrorOf(c.Name, rejection)
	}
	seen, lastPage := &shelf.Moved, format.Seen{}
	if shelf.Changed.After(r.Counted) {
		var err error
		if seen, lastPage, err = c.Seen(ctx, r.SKU, r.Counted); err != nil {
			return nil, err
		}
	}
	switch {
	case seen == nil: // The movements have been removed since the view was read.
		return nil, format.Explain(c.Name, inventory.CauseCountTooOld, "")
	case r.Units+shelf.Moved-*seen+stock.Shipped > inventory.MaxQuantity:
		return nil, format.Explain(c.Name, inventory.CauseTotalTooLarge, strconv.FormatInt(stock.Total, 10))
	}

	change := recount(r, note, lastPage)
	notOvertaken := format.Bound{SKU: r.SKU, Count: format.CountLatest, Most: r.Counted.UnixMicro()}
	if r.Version == 0 {
		notOvertaken.Most-- // A count at the same time would be this one's repeat.
	}
	change.Bounds, change.Expect, change.Set = append(change.Bounds, notOvertaken), sameSKU(r.SKU, view), []format.Texts{format.Warehouse(true)}
	return change, nil
}
