package watch

import (
	"context"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/budget"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Update is one message of a watch of a prefix.
type Update struct {
	Stocks  []inventory.Stock
	Deleted []string
	// Restart says that a full listing starts, and More that another message follows at once.
	Restart, More bool
}

// Prefix calls emit with every SKU that has a prefix, then with those that change.
func (h *Hub) Prefix(ctx context.Context, catalog, prefix string, emit func(*Update) error) error {
	w := &prefixWatcher{prefix: prefix, emit: emit, memory: budget.Process.Stream()}
	defer w.memory.Release()
	return h.watch(ctx, catalog, interest{prefixes: []string{prefix}}, w)
}

type prefixWatcher struct {
	prefix string
	// sequences has the sequence at which each page of the first listing was read. ends has the last SKU of every page but the final
	// one.
	ends      []string
	sequences []int64
	// promised is set if the last update said that more follows.
	promised bool
	memory   *budget.Allocation
	emit     func(*Update) error
}

func (w *prefixWatcher) show(update *Update) error {
	w.promised = update.More
	if err := w.memory.Grow((len(update.Stocks) + len(update.Deleted)) * bytesPerStock); err != nil {
		return err
	}
	return w.emit(update)
}

func (w *prefixWatcher) wants(sku string) bool { return strings.HasPrefix(sku, w.prefix) }

func (w *prefixWatcher) start(ctx context.Context, catalog script.Catalog) error {
	w.ends, w.sequences = nil, nil
	for after := ""; ; {
		page, err := catalog.StockAfter(ctx, w.prefix, after, pageSize)
		if err != nil {
			return err
		}
		update := &Update{Restart: after == "", More: len(page.SKUs) == pageSize}
		if update.Stocks, err = page.Decode(catalog.Name); err != nil {
			return err
		}
		w.sequences = append(w.sequences, page.Sequence)
		if err := w.show(update); err != nil || !update.More {
			return err
		}
		after = strings.Clone(page.SKUs[len(page.SKUs)-1])
		w.ends = append(w.ends, after)
	}
}

func (w *prefixWatcher) send(_ context.Context, catalog script.Catalog, changes []*change, more bool) error {
	update := &Update{More: more}
	for _, c := range changes {
		if page, _ := slices.BinarySearch(w.ends, c.sku); c.sequence <= w.sequences[page] {
			continue
		}
		if c.record == "" {
			update.Deleted = append(update.Deleted, c.sku)
			continue
		}
		stock, err := format.DecodeStock(catalog.Name, c.sku, c.record)
		if err != nil {
			return err
		}
		update.Stocks = append(update.Stocks, stock)
	}
	if len(update.Stocks)+len(update.Deleted) == 0 && !w.promised {
		return nil
	}
	return w.show(update)
}
