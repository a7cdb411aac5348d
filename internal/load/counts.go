package load

import (
	"context"
	"fmt"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// counts is what the server reports for one SKU, or the sum of several.
type counts struct{ available, held, sold int64 }

// count returns the server's counts, indexed by counter.
func (s *shop) count(ctx context.Context) ([]counts, error) {
	all := make([]counts, len(s.catalogs)*len(s.skus))
	return all, parallel.Each(ctx, len(s.catalogs), setupCalls, func(ctx context.Context, i int) error {
		if err := s.read(ctx, s.withRetries, s.catalogs[i], s.skus[:s.onSale], all[s.counter(i, 0):]); err != nil {
			return err
		}
		return s.read(ctx, s.withRetries, s.catalogs[i], s.skus[s.onSale:], all[s.counter(i, s.onSale):])
	})
}

// counted is a message with a SKU's counts.
type counted interface {
	GetTotal() int64
	GetAvailable() int64
	GetHeld() int64
	GetSold() int64
}

// countsOf ignores a SKU's pools when it works out the available units. The server's figure is
// capped by the pools, but those are checked separately.
func (s *shop) countsOf(name string, n counted) counts {
	if sku, _ := s.find(name); s.poolUses[sku] != nil {
		return counts{max(0, n.GetTotal()-n.GetHeld()-n.GetSold()), n.GetHeld(), n.GetSold()}
	}
	return counts{n.GetAvailable(), n.GetHeld(), n.GetSold()}
}

// read fills in the counts of some SKUs, which are in byte order.
func (s *shop) read(ctx context.Context, run callPolicy, catalog string, skus []string, into []counts) error {
	if len(skus) <= fewSKUs {
		return run(ctx, func(ctx context.Context) error {
			for i, sku := range skus {
				n, err := s.api.GetSold(ctx, &inventoryv1.GetSoldRequest{Catalog: catalog, Sku: sku})
				if err != nil {
					return err
				}
				into[i] = s.countsOf(sku, n)
			}
			return nil
		})
	}
	found := 0
	err := s.list(ctx, run, catalog, "", func(stock *inventoryv1.Stock) bool {
		if stock.Sku == skus[found] {
			into[found] = s.countsOf(stock.Sku, stock)
			found++
		}
		return found < len(skus)
	})
	if err == nil && found < len(skus) {
		return fmt.Errorf("SKU %q is gone from catalog %s", skus[found], catalog)
	}
	return err
}

// list visits the SKUs that start with a prefix until visit returns false.
func (s *shop) list(ctx context.Context, run callPolicy, catalog, prefix string, visit func(*inventoryv1.Stock) bool) error {
	request := &inventoryv1.ListStockRequest{Catalog: catalog, Prefix: prefix, PageSize: inventory.MaxPageSize}
	for {
		var page *inventoryv1.ListStockResponse
		if err := run(ctx, func(ctx context.Context) (err error) {
			page, err = s.api.ListStock(ctx, request)
			return err
		}); err != nil {
			return err
		}
		for _, stock := range page.Stocks {
			if !visit(stock) {
				return nil
			}
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return nil
		}
	}
}
