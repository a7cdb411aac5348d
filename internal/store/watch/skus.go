package watch

import (
	"context"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// SKUs calls emit with the current state of some distinct SKUs, and then with those that change. Each call keeps their order.
func (h *Hub) SKUs(ctx context.Context, catalog string, skus []string, emit func([]inventory.Stock) error) error {
	w := &skuWatcher{skus: skus, emit: emit, indexes: make(map[string]int, len(skus)), sent: make([]string, len(skus))}
	for i, sku := range skus {
		w.indexes[sku] = i
	}
	return h.watch(ctx, catalog, interest{skus: skus}, w)
}

type skuWatcher struct {
	skus     []string
	indexes  map[string]int
	sent     []string // This is the last record sent for each SKU.
	sequence int64
	emit     func([]inventory.Stock) error
}

func (w *skuWatcher) wants(sku string) bool {
	_, ok := w.indexes[sku]
	return ok
}

func (w *skuWatcher) start(ctx context.Context, catalog script.Catalog) error {
	page, err := catalog.Stock(ctx, w.skus)
	if err != nil {
		return err
	}
	changes := make([]*change, len(w.skus))
	for i, sku := range w.skus {
		changes[i] = &change{sku: sku, record: strings.Clone(page.Records[i]), sequence: page.Sequence}
	}
	w.sequence = page.Sequence
	return w.send(ctx, catalog, changes, false)
}

func (w *skuWatcher) send(_ context.Context, catalog script.Catalog, changes []*change, _ bool) error {
	slices.SortFunc(changes, func(a, b *change) int { return w.indexes[a.sku] - w.indexes[b.sku] })
	var stocks []inventory.Stock
	for _, c := range changes {
		if sent := &w.sent[w.indexes[c.sku]]; c.sequence >= w.sequence && (c.record != *sent || c.record == "") {
			stock, err := format.DecodeStock(catalog.Name, c.sku, c.record)
			if err != nil {
				return err
			}
			stocks, *sent = append(stocks, stock), c.record
		}
	}
	if len(stocks) == 0 {
		return nil
	}
	return w.emit(stocks)
}
