package ledger

import (
	"context"
	"maps"
	"slices"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// pruneTallies takes the removed sales off their buyers' tallies where no limit needs them, and then removes the tallies that are zero.
func (p *pruning) pruneTallies(ctx context.Context) error {
	forgotten, err := p.forgetSales(ctx)
	if err != nil {
		return err
	}
	zeros := format.Texts{Key: format.KeyBuyers}
	for field := range p.ownFields {
		zeros.Add(field, "0")
	}
	p.change.Drop = append(p.change.Drop, zeros)
	return p.trimBuyers(ctx, forgotten)
}

// forgetSales has the change forget each line of the removed sales to which no limit applies. It returns those lines by buyer.
func (p *pruning) forgetSales(ctx context.Context) (map[string][]inventory.Item, error) {
	if p.head.Rules.PerBuyerLimit != 0 {
		return nil, nil
	}
	limited, err := p.readLimits(ctx)
	if err != nil {
		return nil, err
	}
	hasLimit := func(item inventory.Item) bool { return limited[item.SKU] }
	forgotten, forget := map[string][]inventory.Item{}, &format.Forget{}
	for _, sale := range p.sales {
		lines := slices.DeleteFunc(sale.Remaining(), func(line inventory.Item) bool { return hasLimit(line) || slices.ContainsFunc(line.Pools, hasLimit) })
		if len(lines) == 0 {
			continue
		}
		forget.Add(sale.Buyer, lines)
		p.change.Forget, forgotten[sale.Buyer] = forget, append(forgotten[sale.Buyer], lines...)
		eachTallyOf(sale.Buyer, lines, -1, p.addTally)
	}
	return forgotten, nil
}

// addTally adds a change of a tally to the checkpoint's digest, and notes the tally if it may now be zero.
func (p *pruning) addTally(buyer, sku string, units int64) {
	p.tallies.Add(format.Hash(buyer, sku), units)
	switch {
	case units >= 0:
	case sku == "":
		p.buyers[buyer] = true
	default:
		p.ownFields[format.TallyField(buyer, sku)] = true
	}
}

// readLimits reports for each SKU and pool of the removed sales whether it has a limit.
func (p *pruning) readLimits(ctx context.Context) (map[string]bool, error) {
	limited := map[string]bool{}
	for _, sale := range p.sales {
		inventory.EachCounter(sale.Items, func(sku string, _ int64) { limited[sku] = false })
	}
	skus := slices.Collect(maps.Keys(limited))
	records, err := p.catalog.AllFields(ctx, format.KeyStock, skus)
	for i := 0; i < len(records) && err == nil; i++ {
		if records[i] != "" { // A SKU may be deleted once all its units have been returned.
			var stock inventory.Stock
			stock, err = format.DecodeStock(p.catalog.Name, skus[i], records[i])
			limited[skus[i]] = stock.Rules.PerBuyerLimit != 0
		}
	}
	return limited, err
}

// trimBuyers drops the zeros from the buyers' own records, and removes a record that has no units once its first order is gone. The
// script leaves alone a record that has changed meanwhile, and pruning comes back to it with that later order.
func (p *pruning) trimBuyers(ctx context.Context, forgotten map[string][]inventory.Item) error {
	ids := slices.Collect(maps.Keys(p.buyers))
	stored, err := p.catalog.AllFields(ctx, format.KeyBuyers, ids)
	if err != nil {
		return err
	}
	buyers := make([]format.Buyer, len(ids))
	for i, id := range ids {
		if buyers[i], err = format.DecodeBuyer(id, stored[i]); err != nil {
			return err
		}
		if lines := forgotten[id]; lines != nil {
			eachTallyOf(id, lines, -1, func(_, sku string, units int64) { buyers[i].Add(sku, units) })
			stored[i] = buyers[i].String()
		}
	}
	owners, err := p.ownersOfFirstOrders(ctx, buyers)
	trimmed := format.Texts{Key: format.KeyBuyers}
	for i, buyer := range buyers {
		buyer.DropZeros()
		next := buyer.String()
		if buyer.Units == 0 && owners[buyer.First] != ids[i] {
			next = ""
		}
		if next != stored[i] && !buyer.Waits {
			trimmed.Add(ids[i], stored[i])
			trimmed.New = append(trimmed.New, next)
		}
	}
	p.change.Drop = append(p.change.Drop, trimmed)
	return err
}

// ownersOfFirstOrders returns whose each first order will be after the change, for the buyers who have no units. An order may have
// been pruned, and its id used by another buyer.
func (p *pruning) ownersOfFirstOrders(ctx context.Context, buyers []format.Buyer) (map[string]string, error) {
	owners := make(map[string]string, len(p.removed.Fields))
	for _, id := range p.removed.Fields {
		owners[id] = ""
	}
	var ids []string
	for _, buyer := range buyers {
		if _, removed := owners[buyer.First]; buyer.Units == 0 && buyer.First != "" && !removed {
			ids = append(ids, buyer.First)
		}
	}
	records, err := p.catalog.AllFields(ctx, format.KeyReservations, ids)
	for i, record := range records {
		owners[ids[i]] = format.BuyerOf(record)
	}
	return owners, err
}
