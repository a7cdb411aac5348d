package ledger

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// CursorState says what became of the event that a cursor names, in a catalog with the given head.
func (l *Ledger) CursorState(ctx context.Context, catalog string, at format.Cursor, h *format.Head) (inventory.CursorState, error) {
	switch after := h.DeletedAfter(); {
	case after > 0 && at.Sequence <= after:
		return inventory.CursorDeleted, nil
	case at.Sequence < h.Pruned:
		return inventory.CursorPruned, nil
	case h.Exists && at.Sequence <= h.Sequence:
		stamp, err := l.catalog(catalog).Stamp(ctx, at.Sequence)
		if err != nil || at.Time == 0 || stamp.Time == 0 || stamp.Time == at.Time {
			return inventory.CursorCurrent, err
		}
	}
	if !h.Frozen && h.Epoch > int64(at.Time) { // An epoch is the time of a thaw.
		return inventory.CursorAbandoned, nil
	}
	return inventory.CursorLost, nil
}

// Events returns a page of the events from a sequence on, which must be the first of its entry.
func (l *Ledger) Events(ctx context.Context, catalog string, from int64) ([]inventory.Event, error) {
	p, err := readPage(ctx, l.catalog(catalog), from, pageEvents, false)
	if err == nil && (len(p.entries) == 0 || p.entries[0].First != from) {
		err = inventory.Errorf(inventory.ReasonInternal, "the ledger of catalog %q lacks event %d; run Audit", catalog, from)
	}
	var events []inventory.Event
	for _, entry := range p.entries {
		events = append(events, entry.Events...)
	}
	return events, err
}
