package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// saleScope is the sale to cancel: that of a whole catalog, or of the named SKUs and those that draw
// from them.
type saleScope struct {
	catalog        *client.Catalog
	named, drawing []string // Both are sorted.
}

func findScope(ctx context.Context, catalog *client.Catalog, skus []string) (saleScope, error) {
	scope := saleScope{catalog: catalog, named: slices.Compact(slices.Sorted(slices.Values(skus)))}
	if len(skus) == 0 {
		return scope, nil
	}
	for stock, err := range catalog.ListStock(ctx) {
		if err != nil {
			return scope, err
		}
		if !scope.covers(stock.GetSku()) && len(scope.covered(stock.GetDrawsFrom())) > 0 {
			scope.drawing = append(scope.drawing, stock.GetSku())
		}
	}
	return scope, nil
}

func (s saleScope) covers(sku string) bool {
	_, isNamed := slices.BinarySearch(s.named, sku)
	_, isDrawing := slices.BinarySearch(s.drawing, sku)
	return isNamed || isDrawing || len(s.named) == 0
}

// covered returns the lines that are cancelled. A waiter's line is not, if it has an alternative left.
func (s saleScope) covered(lines []*inventoryv1.Item) []*inventoryv1.Item {
	survives := func(sku string) bool { return !s.covers(sku) }
	return slices.DeleteFunc(slices.Clone(lines), func(line *inventoryv1.Item) bool {
		return survives(line.GetSku()) || slices.ContainsFunc(line.GetAlternatives(), survives)
	})
}

// counts sums the SKUs, with a unit from a pool counted only there. It fails if a named SKU is unknown.
func (s saleScope) counts(ctx context.Context) (*client.Stock, error) {
	stocks := s.catalog.ListStock(ctx)
	if len(s.named) > 0 {
		stocks = listAll(ctx, s.catalog, s.named)
	}
	sum := new(client.Stock)
	for stock, err := range stocks {
		if err != nil {
			return nil, err
		}
		if len(s.covered(stock.GetDrawsFrom())) == 0 {
			sum.Held += stock.GetHeld()
			sum.Sold += stock.GetSold()
			sum.Shipped += stock.GetShipped()
			sum.Waiting += stock.GetWaiting()
		}
	}
	return sum, nil
}

func (s saleScope) String() string {
	catalog := fmt.Sprintf("catalog %q", s.catalog.Name())
	if len(s.named) == 0 {
		return "the whole " + catalog
	}
	return someSKUs(s.named) + " of " + catalog + when(len(s.drawing) > 0, ", and so also "+someSKUs(s.drawing)+",")
}

// someSKUs names the first few SKUs of a list.
func someSKUs(skus []string) string {
	const most = 10
	var names []string
	for _, sku := range skus[:min(len(skus), most)] {
		names = append(names, fmt.Sprintf("%q", sku))
	}
	return "SKU" + when(len(skus) > 1, "s") + " " + phrases(names...) + when(len(skus) > most, fmt.Sprintf(" and %d more", len(skus)-most))
}
