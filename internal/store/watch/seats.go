package watch

import (
	"bytes"
	"context"
	"slices"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/budget"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// bytesPerLabel is the memory of a label apart from its text, which is held both decoded and in a message.
const bytesPerLabel = 20

// Seats calls emit with a SKU's seat map, then with the rows that change or are added.
func (h *Hub) Seats(ctx context.Context, catalog, sku string, emit func(*inventory.SeatMap) error) error {
	w := &seatWatcher{sku: sku, emit: emit, memory: budget.Process.Stream()}
	defer w.memory.Release()
	return h.watch(ctx, catalog, interest{skus: []string{sku}, halls: []string{sku}}, w)
}

type seatWatcher struct {
	sku      string
	sent     *inventory.SeatMap
	sequence int64
	memory   *budget.Allocation
	emit     func(*inventory.SeatMap) error
}

func (w *seatWatcher) wants(sku string) bool { return sku == w.sku }

func (w *seatWatcher) start(ctx context.Context, catalog script.Catalog) error {
	seats, h, err := catalog.Seats(ctx, w.sku)
	if err != nil {
		return err
	}
	return w.show(catalog.Name, seats, h.Sequence)
}

func (w *seatWatcher) send(ctx context.Context, catalog script.Catalog, changes []*change, _ bool) error {
	switch c := changes[0]; {
	case c.seats == nil: // Either the SKU is gone, or the feed read it before this watcher joined.
		return w.start(ctx, catalog)
	case c.seatsSequence > w.sequence:
		return w.show(catalog.Name, c.seats, c.seatsSequence)
	}
	return nil
}

func (w *seatWatcher) show(catalog string, seats *inventory.SeatMap, sequence int64) error {
	size := len(seats.Rows) * bytesPerRow
	for i := range seats.Rows {
		for _, label := range seats.Rows[i].Labels {
			size += bytesPerLabel + 2*len(label)
		}
	}
	if err := w.memory.Grow(size); err != nil {
		return err
	}
	before := w.sent
	w.sent, w.sequence = seats, sequence
	if before == nil {
		return w.emit(seats)
	}
	known := min(len(before.Rows), len(seats.Rows))
	if !slices.EqualFunc(before.Rows, seats.Rows[:known], func(a, b inventory.RowMap) bool { return a.Equal(&b.Row) }) {
		return inventory.Errorf(inventory.ReasonSKUNotFound, "SKU %q of catalog %q was deleted and made again with other rows; watch it anew", w.sku, catalog)
	}
	changed := &inventory.SeatMap{Stock: seats.Stock}
	for i, row := range seats.Rows {
		if i >= known || !bytes.Equal(row.Free, before.Rows[i].Free) {
			changed.Rows = append(changed.Rows, row)
		}
	}
	return w.emit(changed)
}
