package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// InitStock creates a SKU, or recognises the repeat of its creation.
func (s *Store) InitStock(ctx context.Context, catalog string, stock *inventory.NewStock, note inventory.Note) (
	_ inventory.Stock, replayed bool, _ error,
) {
	c, change := s.catalog(catalog), creation(stock, note)
	reply, err := s.creating(ctx, c, change, func() (script.Decision, error) {
		view, found, err := lookAtStock(ctx, c, script.Look{SKU: stock.SKU})
		switch reason := inventory.ReasonOf(err); {
		case err == nil:
			return script.Decision{Text: view.Stock}, format.ErrorOf(catalog, found.ObjectionToRepeat(stock))
		case reason == inventory.ReasonCatalogNotFound && len(stock.Pools) > 0:
			return script.Decision{}, format.Explain(catalog, inventory.CauseNoSKU, stock.Pools[0].SKU)
		case reason != inventory.ReasonSKUNotFound:
			return script.Decision{}, err
		}
		return script.Decision{Change: change}, s.checkPools(ctx, catalog, stock.Pools)
	})
	return stockOf(catalog, stock.SKU, reply, err)
}

func creation(stock *inventory.NewStock, note inventory.Note) *format.Change {
	c := &format.Change{
		Head: format.Existing(), IfFull: format.Refused, Bounds: []format.Bound{{SKU: stock.SKU, Count: format.CountKind, Most: format.KindMissing}},
		Commands: []format.Command{format.AddMember(format.KeySKUs, stock.SKU)},
	}
	for _, pool := range stock.Pools {
		c.After = format.AfterUnits
		c.Bounds = append(c.Bounds, format.Bound{SKU: pool.SKU, Count: format.CountKind, Least: format.KindPlain, Most: format.KindPlain})
		c.Stocks = append(c.Stocks, format.StockEdit{SKU: pool.SKU, Drawers: 1})
		c.Commands = append(c.Commands, format.AddMember(format.KeyIndex, format.DrawersPrefix(pool.SKU)+stock.SKU))
	}
	c.Stocks = append(c.Stocks, format.StockEdit{
		SKU: stock.SKU, Create: format.Terms(stock), Rows: stock.Rows, Event: format.Event(inventory.EventStockCreated), Note: format.Note(note),
	})
	return c
}

func (s *Store) checkPools(ctx context.Context, catalog string, pools []inventory.Item) error {
	for _, pool := range pools {
		stock, err := s.GetStock(ctx, catalog, pool.SKU)
		if err != nil {
			return err
		}
		if stock.Seated || len(stock.Pools) > 0 {
			return format.Explain(catalog, inventory.CauseNotAPool, pool.SKU)
		}
	}
	return nil
}

// DeleteStock removes a SKU that nothing needs.
func (s *Store) DeleteStock(ctx context.Context, catalog, sku string, note inventory.Note) error {
	c, waitersEnded := s.catalog(catalog), false
	look := script.Look{SKU: sku, Fields: []script.Field{deletionOf(sku)}, Prefix: format.ShelfPrefix(sku), Count: inventory.MaxPageSize}
	var view script.View
	_, err := c.Decide(ctx, nil, func() (_ script.Decision, err error) {
		var stock format.StockRecord
		if view, stock, err = lookAtStock(ctx, c, look); err == nil && stock.Waiting > 0 && !waitersEnded {
			if _, err = c.Call(ctx, script.SettledHead, nil, 1); err == nil {
				waitersEnded = true
				view, stock, err = lookAtStock(ctx, c, look)
			}
		}
		return script.Decision{Change: deletion(&stock.Stock, view, note)}, cmp.Or(err, format.ErrorOf(catalog, stock.ObjectionToDeleting(stock.Drawers)))
	})
	if err == nil && len(view.Members) == look.Count {
		forgetMovements(ctx, c, sku, view.Time)
	}
	return err
}

// deletion also removes the movements of the shelf that are in the view.
func deletion(stock *inventory.Stock, view script.View, note inventory.Note) *format.Change {
	c := &format.Change{
		After: format.AfterUnits, Expect: sameSKU(stock.SKU, view), Bounds: []format.Bound{{SKU: stock.SKU, Count: format.CountUses}},
		Stocks: []format.StockEdit{{SKU: stock.SKU, Delete: true, Event: format.Event(inventory.EventStockDeleted), Note: format.Note(note)}},
	}
	members := view.Members
	for _, pool := range stock.Pools {
		c.Stocks, members = append(c.Stocks, format.StockEdit{SKU: pool.SKU, Drawers: -1}), append(members, format.DrawersPrefix(pool.SKU)+stock.SKU)
	}
	c.Commands = []format.Command{format.RemoveMembers(format.KeySKUs, stock.SKU), format.RemoveMembers(format.KeyIndex, members...)}
	return c
}

// forgetMovements removes a deleted SKU's movements up to a time, a page at a time. Any that it leaves are older than a new SKU of that name.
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

func deletionOf(sku string) script.Field {
	return script.Field{Key: format.KeyRequests, Name: format.DeletedPrefix + sku}
}

// sameSKU is the guard that a SKU has not been deleted and made again since a view, whose first field is its deletionOf.
func sameSKU(sku string, view script.View) []format.Texts {
	if len(view.Fields) == 0 {
		return nil
	}
	return []format.Texts{format.Text(format.KeyRequests, deletionOf(sku).Name, view.Fields[0])}
}

// lookAtStock reads a view and decodes its SKU.
func lookAtStock(ctx context.Context, c script.Catalog, look script.Look) (script.View, format.StockRecord, error) {
	view, err := c.Look(ctx, look)
	if err != nil {
		return view, format.StockRecord{}, err
	}
	stock, err := format.DecodeStockRecord(c.Name, look.SKU, view.Stock)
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

// readStocks returns the SKUs of up to a page of items.
func (s *Store) readStocks(ctx context.Context, catalog string, items []inventory.Item) ([]inventory.Stock, error) {
	skus := make([]string, len(items))
	for i := range items {
		skus[i] = items[i].SKU
	}
	page, err := s.catalog(catalog).Stock(ctx, skus)
	if err != nil {
		return nil, err
	}
	return page.Decode(catalog)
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
