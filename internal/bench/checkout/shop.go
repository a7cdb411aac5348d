package checkout

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/inventoryd/inventoryd/client"
)

// shop is one catalog, and what its buyers were told.
type shop struct {
	catalog *client.Catalog
	calls   calls
	tallies sync.Map // SKU to *units
}

// units is what buyers were told about one SKU.
type units struct {
	taken, paid atomic.Int64
	soldOut     atomic.Bool
}

func (s *shop) tallyOf(sku string) *units {
	known, found := s.tallies.Load(sku)
	if !found {
		known, _ = s.tallies.LoadOrStore(sku, new(units))
	}
	return known.(*units)
}

// stockVariant creates a variant's SKUs, and notes what it has held and sold in doing so.
func (s *shop) stockVariant(ctx context.Context, config Config) error {
	if err := config.Create(ctx, s.catalog, config.Stock); err != nil {
		return err
	}
	for stock, err := range s.catalog.ListStock(ctx) {
		if err != nil {
			return err
		}
		if stock.Held+stock.Sold > 0 {
			s.tallyOf(stock.Sku).taken.Add(stock.Held + stock.Sold)
			s.tallyOf(stock.Sku).paid.Add(stock.Sold)
		}
	}
	return nil
}
