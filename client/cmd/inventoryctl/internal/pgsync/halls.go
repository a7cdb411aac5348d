package pgsync

import (
	"context"
	"maps"
	"slices"

	"github.com/inventoryd/inventoryd/client"
)

// hallsOf returns the hall of each SKU of which the orders have seats. That is the SKU itself, or
// its seated pool. Events do not say which, so it asks the service. A deleted SKU has no hall.
func hallsOf(ctx context.Context, catalog *client.Catalog, orders []*order) (map[string]string, error) {
	halls := map[string]string{}
	for _, o := range orders {
		for _, item := range o.GetItems() {
			if len(item.GetSeats()) > 0 {
				halls[item.GetSku()] = ""
			}
		}
	}
	drawnBy := map[string][]string{}
	for stock, err := range catalog.ListSKUs(ctx, slices.Collect(maps.Keys(halls))...) {
		if err != nil {
			return nil, err
		}
		if stock.GetSeated() {
			halls[stock.GetSku()] = stock.GetSku()
			continue
		}
		for _, pool := range stock.GetDrawsFrom() {
			drawnBy[pool.GetSku()] = append(drawnBy[pool.GetSku()], stock.GetSku())
		}
	}
	for pool, err := range catalog.ListSKUs(ctx, slices.Collect(maps.Keys(drawnBy))...) {
		if err != nil {
			return nil, err
		}
		if pool.GetSeated() {
			for _, sku := range drawnBy[pool.GetSku()] {
				halls[sku] = pool.GetSku()
			}
		}
	}
	return halls, nil
}
