package ledger

import (
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// Pruning cannot be undone. That loses nothing while the retentions stay as they were, because the same would have been pruned anyway.
// This file finds the entries that shortened one, which cannot be undone either once something has been pruned.

// retentions is what the undone entries did that bears on pruning.
type retentions struct {
	// live is their net change in the number of live reservations.
	live        int64
	shortenings []shortening
}

// shortening is an entry that shortened the retention of events, of sales, or both.
type shortening struct {
	sequence      int64
	events, sales bool
	// pruned is the last sequence that had been pruned before it. live is the number of live reservations then, less the net change
	// of the undone entries before it.
	pruned, live int64
}

func (r *rewind) followRetentions(entry *format.Entry, notes []format.UndoNote) error {
	liveBefore, at := r.live, slices.IndexFunc(notes, func(note format.UndoNote) bool { return note.Kind == format.UndoHead })
	for i := range entry.Events {
		e := &entry.Events[i]
		r.live += liveChange(e)
		if e.Catalog == nil || at < 0 {
			continue
		}
		before, err := format.DecodeEarlierHead(r.catalog.Name, notes[at].Text)
		if err != nil {
			return err
		}
		s := shortening{
			sequence: entry.Last(), pruned: before.Pruned, live: before.Live - liveBefore, events: isShorter(e.Catalog.Retention, before.Retention),
			sales: isShorter(salesLast(e.Catalog.Retention, e.Catalog.SaleRetention), salesLast(before.Retention, before.SaleRetention)),
		}
		if s.events || s.sales {
			r.shortenings = append(r.shortenings, s)
		}
	}
	return nil
}

// checkRetentions runs after the last entry. Only the pruning of a sale lowers the number of live reservations without an event.
func (r *rewind) checkRetentions() {
	for _, s := range r.shortenings {
		if s.events && r.head.Pruned > s.pruned || s.sales && r.head.Live < s.live+r.live {
			r.block(s.sequence, "a retention was shortened at event %d, and what it has pruned since is gone", s.sequence)
		}
	}
}

// isShorter compares two retentions, of which zero is the longest.
func isShorter(a, b time.Duration) bool { return a != 0 && (b == 0 || a < b) }

// salesLast returns how long sales are kept, or zero if that is for ever.
func salesLast(retention, saleRetention time.Duration) time.Duration {
	if retention == 0 {
		return 0
	}
	return max(retention, saleRetention)
}

// liveChange returns what an event did to the number of reservations that are held, sold or waiting.
func liveChange(e *inventory.Event) int64 {
	switch {
	case e.Repeated:
	case e.Creates() && e.Kind != inventory.EventIDEnded, e.Reacquired:
		return 1
	case e.Kind == inventory.EventReleased, e.Kind == inventory.EventExpired, e.Kind == inventory.EventReturned && e.Reservation.State == inventory.StateReturned:
		return -1
	}
	return 0
}
