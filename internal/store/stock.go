package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// InitStock creates a SKU. Repeating an identical creation returns the SKU with replayed set.
func (s *Store) InitStock(ctx context.Context, catalog string, stock *inventory.NewStock, note inventory.Note) (
	_ inventory.Stock, replayed bool, _ error,
) {
	c := s.catalog(catalog)
	reply, err := s.decideOrCreate(ctx, c, creation(stock, note), func() (script.Decision, error) {
		view, found, err := readStockView(ctx, c, script.ViewRequest{SKUs: []string{stock.SKU}})
		switch reason := inventory.ReasonOf(err); {
		case err == nil:
			return script.Decision{Text: view.Stocks[0]}, format.ErrorOf(catalog, found.CheckRepeat(stock))
		case reason == inventory.ReasonCatalogNotFound && len(stock.Pools) > 0:
			return script.Decision{}, format.Explain(catalog, inventory.CauseNoSKU, stock.Pools[0].SKU)
		case reason != inventory.ReasonSKUNotFound:
			return script.Decision{}, err
		}
		err = s.checkPools(ctx, catalog, stock)
		return script.Decision{Change: creation(stock, note)}, err
	})
	return stockOf(catalog, stock.SKU, reply, err)
}

func creation(stock *inventory.NewStock, note inventory.Note) *format.Change {
	c := &format.Change{
		Head: format.Existing(), IfFull: format.Refused, Bounds: []format.Bound{{SKU: stock.SKU, Count: format.CountKind, Most: format.KindMissing}},
		Commands: []format.Command{format.AddMember(format.KeySKUs, stock.SKU)}, Format3: format.Layout(stock.Rows).NeedsFormat3(),
	}
	for _, pool := range stock.Pools {
		kind := int64(format.KindPlain)
		c.After = format.AfterUnits
		if pool.Seated {
			kind, c.Format3 = format.KindSeated, true
		}
		c.Bounds = append(c.Bounds, format.Bound{SKU: pool.SKU, Count: format.CountKind, Least: kind, Most: kind})
		c.Stocks = append(c.Stocks, format.StockEdit{SKU: pool.SKU, Dependents: 1})
		c.Commands = append(c.Commands, format.AddMember(format.KeyIndex, format.DependentsPrefix(pool.SKU)+stock.SKU))
	}
	c.Stocks = append(c.Stocks, format.StockEdit{
		SKU: stock.SKU, Create: format.Terms(stock), Rows: stock.Rows, Event: format.Event(inventory.EventStockCreated), Note: format.Note(note),
	})
	return c
}

// checkPools checks that a new SKU's pools can be pools, and marks the one that has seats.
func (s *Store) checkPools(ctx context.Context, catalog string, stock *inventory.NewStock) error {
	hasSeats := len(stock.Rows) > 0
	for i := range stock.Pools {
		pool := &stock.Pools[i]
		switch found, err := s.GetStock(ctx, catalog, pool.SKU); {
		case err != nil:
			return err
		case len(found.Pools) > 0:
			return format.Explain(catalog, inventory.CauseNotAPool, pool.SKU)
		case found.Seated && (hasSeats || pool.Quantity != 1):
			return format.Explain(catalog, inventory.CauseSecondHall, pool.SKU)
		default:
			pool.Seated, hasSeats = found.Seated, hasSeats || found.Seated
		}
	}
	return nil
}

// AddRows appends normalized rows, which have some seats in all, to a seated SKU. If it has them already, replayed is set.
func (s *Store) AddRows(ctx context.Context, catalog, sku string, rows []inventory.Row, seats int64, note inventory.Note) (
	_ inventory.Stock, replayed bool, _ error,
) {
	c := s.catalog(catalog)
	reply, err := c.Decide(ctx, nil, func() (script.Decision, error) {
		view, err := c.ReadView(ctx, script.ViewRequest{Fields: []script.Field{deletionOf(sku)}})
		if err != nil {
			return script.Decision{}, err
		}
		hall, _, err := c.Seats(ctx, sku)
		if err != nil {
			return script.Decision{}, err
		}
		total := hall.Stock.Total
		switch has, rejection := hall.Has(rows); {
		case has:
			page, err := c.Stock(ctx, []string{sku})
			return script.Decision{Text: strings.Join(page.Records, "")}, err
		case rejection != nil:
			return script.Decision{}, format.ErrorOf(catalog, rejection)
		case len(hall.Rows)+len(rows) > inventory.MaxRows || total+seats > inventory.MaxSeats:
			return script.Decision{}, inventory.Invalidf("a SKU has at most %d rows and %d seats, and this one has %d and %d already",
				inventory.MaxRows, inventory.MaxSeats, len(hall.Rows), total)
		}
		return script.Decision{Change: &format.Change{
			After: format.AfterUnits, IfFull: format.Refused, Format3: format.Layout(rows).NeedsFormat3(), Expect: sameSKU(sku, view),
			Bounds: []format.Bound{{SKU: sku, Count: format.CountTotal, Least: total, Most: total}},
			Stocks: []format.StockEdit{format.RowsAdded(sku, rows, seats, note)},
		}}, nil
	})
	return stockOf(catalog, sku, reply, err)
}

// DeleteStock removes a SKU that has no held or sold units, no waiters, and no SKUs that draw from it.
func (s *Store) DeleteStock(ctx context.Context, catalog, sku string, note inventory.Note) error {
	c, waitersEnded := s.catalog(catalog), false
	request := script.ViewRequest{SKUs: []string{sku}, Fields: []script.Field{deletionOf(sku)}, Prefix: format.ShelfPrefix(sku), Count: inventory.MaxPageSize}
	var view script.View
	_, err := c.Decide(ctx, nil, func() (_ script.Decision, err error) {
		var stock format.StockRecord
		if view, stock, err = readStockView(ctx, c, request); err == nil && stock.Waiting > 0 && !waitersEnded {
			if _, err = c.Call(ctx, script.SettledHead, nil, 1); err == nil {
				waitersEnded = true
				view, stock, err = readStockView(ctx, c, request)
			}
		}
		return script.Decision{Change: deletion(&stock.Stock, view, note)}, cmp.Or(err, format.ErrorOf(catalog, stock.CheckDeletable(stock.Dependents)))
	})
	if err == nil && len(view.Members) == request.Count {
		forgetMovements(ctx, c, sku, view.Time)
	}
	return err
}

// deletion returns the change that deletes a SKU, along with the shelf movements that are in the view.
func deletion(stock *inventory.Stock, view script.View, note inventory.Note) *format.Change {
	c := &format.Change{
		After: format.AfterUnits, Expect: sameSKU(stock.SKU, view), Bounds: []format.Bound{{SKU: stock.SKU, Count: format.CountUses}},
		Stocks: []format.StockEdit{{SKU: stock.SKU, Delete: true, Event: format.Event(inventory.EventStockDeleted), Note: format.Note(note)}},
	}
	members := view.Members
	for _, pool := range stock.Pools {
		c.Stocks, members = append(c.Stocks, format.StockEdit{SKU: pool.SKU, Dependents: -1}), append(members, format.DependentsPrefix(pool.SKU)+stock.SKU)
	}
	c.Commands = []format.Command{format.RemoveMembers(format.KeySKUs, stock.SKU), format.RemoveMembers(format.KeyIndex, members...)}
	return c
}

// forgetMovements removes a deleted SKU's remaining movements, a page at a time. Errors are ignored: a leftover movement is older
// than any new SKU of that name, so it is never used.
func forgetMovements(ctx context.Context, c script.Catalog, sku string, upTo time.Time) {
	prefix := format.ShelfPrefix(sku)
	for {
		members, err := c.Members(ctx, format.KeyIndex, prefix, "", inventory.MaxPageSize)
		members = slices.DeleteFunc(members, func(member string) bool { return member > prefix+format.MicrosHex(upTo.Add(time.Microsecond)) })
		if err != nil || len(members) == 0 {
			return
		}
		if _, err := c.Commit(ctx, &format.Change{Head: format.Existing(), Commands: []format.Command{format.RemoveMembers(format.KeyIndex, members...)}}); err != nil {
			return
		}
	}
}

// deletionOf names the field that records when a SKU was last deleted.
func deletionOf(sku string) script.Field {
	return script.Field{Key: format.KeyRequests, Name: format.DeletedPrefix + sku}
}

// sameSKU returns the guard that a SKU has not been deleted and recreated since a view was read. The view's first field must be
// deletionOf(sku).
func sameSKU(sku string, view script.View) []format.Texts {
	if len(view.Fields) == 0 {
		return nil
	}
	return []format.Texts{format.Text(format.KeyRequests, deletionOf(sku).Name, view.Fields[0])}
}

// readStockView reads a view of one SKU, and decodes it.
func readStockView(ctx context.Context, c script.Catalog, request script.ViewRequest) (script.View, format.StockRecord, error) {
	view, err := c.ReadView(ctx, request)
	if err != nil {
		return view, format.StockRecord{}, err
	}
	stock, err := format.DecodeStockRecord(c.Name, request.SKUs[0], view.Stocks[0])
	return view, stock, err
}

func stockOf(catalog, sku string, reply format.Reply, err error) (inventory.Stock, bool, error) {
	if err != nil {
		return inventory.Stock{}, false, err
	}
	stock, err := format.DecodeStock(catalog, sku, reply.Text)
	return stock, reply.Replayed, err
}

// GetStock returns a SKU as of the call.
func (s *Store) GetStock(ctx context.Context, catalog, sku string) (inventory.Stock, error) {
	page, err := s.catalog(catalog).Stock(ctx, []string{sku})
	if err != nil {
		return inventory.Stock{}, err
	}
	return format.DecodeStock(catalog, sku, page.Records[0])
}

// GetStocks returns those of up to a page of SKUs that exist, in byte order.
func (s *Store) GetStocks(ctx context.Context, catalog string, skus []string) ([]inventory.Stock, error) {
	page, err := s.catalog(catalog).Stock(ctx, slices.Sorted(slices.Values(skus)))
	if err != nil {
		return nil, err
	}
	var known script.StockPage
	for i, record := range page.Records {
		if record != "" {
			known.SKUs, known.Records = append(known.SKUs, page.SKUs[i]), append(known.Records, record)
		}
	}
	return known.Decode(catalog)
}

// ListStock returns a page of the SKUs that have a prefix, in byte order, and the next page's token.
func (s *Store) ListStock(ctx context.Context, catalog, prefix string, page inventory.Page) ([]inventory.Stock, string, error) {
	after, err := decodeName(tokenStock, page.Token)
	if err != nil {
		return nil, "", err
	}
	if after < prefix {
		after = ""
	}
	found, err := s.catalog(catalog).StockAfter(ctx, prefix, after, page.Size+1)
	if err != nil {
		return nil, "", err
	}
	next := ""
	if len(found.SKUs) > page.Size {
		found.SKUs = found.SKUs[:page.Size]
		next = encodeToken(tokenStock, found.SKUs[page.Size-1])
	}
	stocks, err := found.Decode(catalog)
	return stocks, next, err
}
