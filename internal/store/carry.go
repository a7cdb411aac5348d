package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// carrier finds the events that a catalog has and its loaded copy lacks, and makes their changes again in the copy. Such events were
// logged after a loss, before anybody noticed it, or after the copy was made.
type carrier struct {
	from, to *Store
	catalog  string
	note     inventory.Note
	// undoing is set if the restore goes back to an earlier point. Releases and returns are then not carried over.
	undoing bool
	report  func(*inventory.RestoreProgress) error

	// live has the catalog's notes, and loaded those of the copy as it was loaded. copy is its head once it has been rewound.
	live, loaded *format.Notes
	copy         *format.Head
	copiedAt     inventory.Time
	// firstOwn is the sequence of the first event that only the catalog has.
	firstOwn int64

	// reused has the ids that stand for one order in the copy and for a later one in the catalog.
	reused     map[string]bool
	hasWaiters bool

	progress inventory.RestoreProgress
	// stockLeftOut counts the changes of stock and rules that were left out.
	stockLeftOut int64
}

// open freezes the copy, takes it back to a point, and reads both heads.
func (c *carrier) open(ctx context.Context, l *loader, until inventory.Until) (err error) {
	if c.copiedAt, err = l.copiedAt(ctx, c.to); err != nil {
		return err
	}
	if c.loaded, err = freezeCopy(ctx, c.to, c.catalog); err != nil {
		return err
	}
	if c.undoing {
		if err := c.to.Ledger.Rewind(ctx, c.catalog, until); err != nil {
			return err
		}
	}
	rewound, err := c.to.catalog(c.catalog).Notes(ctx)
	if err != nil {
		return err
	}
	c.copy, c.progress.Sequence = rewound.Head, rewound.Sequence
	c.live, err = c.from.catalog(c.catalog).Notes(ctx)
	return err
}

// isOwn reports whether only the catalog has its event with a sequence. If so, that holds for all later ones too.
func (c *carrier) isOwn(ctx context.Context, sequence int64) (bool, error) {
	if sequence > c.copy.Sequence {
		return true, nil
	}
	live, err := c.from.catalog(c.catalog).Stamp(ctx, sequence)
	if err != nil || sequence <= c.copy.Pruned {
		return live.Time > c.copiedAt, err
	}
	copied, err := c.to.catalog(c.catalog).Stamp(ctx, sequence)
	return live != copied, err
}

func (c *carrier) findFirstOwn(ctx context.Context) error {
	if c.live.Pruned > max(c.live.Origin, c.copy.Sequence) && c.live.Exists {
		return refuseRestore("catalog %q has pruned events up to %d, and the copy ends at %d, so the orders in between cannot be carried over; "+
			"use a later copy, or delete the catalog first to do without them", c.catalog, c.live.Pruned, c.copy.Sequence)
	}
	c.firstOwn = c.live.Sequence + 1
	for low := c.live.Pruned + 1; low < c.firstOwn; {
		middle := (low + c.firstOwn) / 2
		switch own, err := c.isOwn(ctx, middle); {
		case err != nil:
			return err
		case own:
			c.firstOwn = middle
		default:
			low = middle + 1
		}
	}
	return nil
}

// carry carries over the catalog's own events, a page at a time, and then what has no events.
func (c *carrier) carry(ctx context.Context) error {
	if err := c.findFirstOwn(ctx); err != nil {
		return err
	}
	c.reused, c.progress.OwnEvents = map[string]bool{}, c.live.Sequence+1-c.firstOwn
	err := c.eachPage(ctx, func(ctx context.Context, events []inventory.Event) error {
		c.progress.CheckedEvents += int64(len(events))
		return c.carryPage(ctx, events)
	})
	if err == nil && c.hasWaiters {
		err = c.eachPage(ctx, c.carryWaiters)
	}
	if err != nil {
		return err
	}
	return cmp.Or(c.carryMarks(ctx), c.carryReaders(ctx))
}

// eachPage visits the catalog's own events, and reports the progress between the pages.
func (c *carrier) eachPage(ctx context.Context, visit func(context.Context, []inventory.Event) error) error {
	for next := c.firstOwn; ; {
		if err := c.flush(); err != nil || next > c.live.Sequence {
			return err
		}
		events, err := c.from.Ledger.Events(ctx, c.catalog, next)
		next += int64(len(events))
		if err == nil {
			err = visit(ctx, events)
		}
		if err != nil {
			return err
		}
	}
}

// mayHavePrunedOwn reports whether the catalog may have pruned events that the copy lacks. It cannot have if it still has an event of
// the copy, if the copy has pruned just as far, or if all that it has pruned is older than the copy.
func (c *carrier) mayHavePrunedOwn() bool {
	live, sameEpoch := c.live, c.live.Epoch == c.loaded.Epoch
	prunedEarlier := live.Retention > 0 && live.Now <= c.copiedAt.Add(live.Retention)
	return live.Exists && live.Pruned > live.Origin && c.firstOwn == live.Pruned+1 &&
		(!sameEpoch || live.Pruned != c.loaded.Pruned && !prunedEarlier)
}

// flush reports the progress, and what has been left out since the last report.
func (c *carrier) flush() error {
	const eachReport = 16 // An event may have a large cart.
	leftOut := c.progress.LeftOut
	slices.SortStableFunc(leftOut, func(a, b inventory.LeftOut) int { return cmp.Compare(a.Event.Sequence, b.Event.Sequence) })
	for first := true; first || len(leftOut) > 0; first = false {
		n := min(len(leftOut), eachReport)
		c.progress.LeftOut, leftOut = leftOut[:n], leftOut[n:]
		if err := c.report(&c.progress); err != nil {
			return err
		}
	}
	c.progress.LeftOut = nil
	return nil
}

// carryMarks releases the expired holds that the catalog has released, so that no late payment sells them. Such a release has no event.
func (c *carrier) carryMarks(ctx context.Context) error {
	if !c.live.Exists || c.undoing {
		return nil
	}
	return c.from.waitingCatalog(c.catalog).ScanAll(ctx, format.KeyRequests, func(page script.HashPage) error {
		var ids, created []string
		for field, text := range page.All() {
			if id, isMark := strings.CutPrefix(field, format.GivenUpPrefix); isMark {
				ids, created = append(ids, id), append(created, text)
			}
		}
		records, err := readRecords(ctx, c.to, c.catalog, ids)
		marks := format.Texts{Key: format.KeyRequests}
		for i, record := range records {
			// A mark has the time at which its hold was made, as the record does after its state.
			if record.State == inventory.StateExpired && strings.HasPrefix(record.text[1:], created[i]) {
				marks.Add(format.GivenUpPrefix+record.ID, created[i])
			}
		}
		if err == nil && len(marks.Fields) > 0 {
			_, err = c.to.catalog(c.catalog).Commit(ctx, &format.Change{Set: []format.Texts{marks}})
		}
		return err
	})
}

// checkMove refuses a move that would let two deployments sell the same units.
func (c *carrier) checkMove(ctx context.Context) error {
	if c.loaded.Freeze.MovedTo == "" {
		return refuseRestore("this copy of catalog %q ends before its seal, so the original may still sell; run the move again", c.catalog)
	}
	if err := c.findFirstOwn(ctx); err != nil || !c.live.Exists || c.firstOwn > c.live.Sequence {
		return err
	}
	return refuseRestore("catalog %q has moved from here to %q with events that this copy lacks; move it back from where it sells now, "+
		"or delete it here if it is another catalog", c.catalog, c.live.Freeze.MovedTo)
}

// carryReaders adds the readers that the copy lacks, at the start of its ledger, so that nothing is pruned before they have read it.
// Every reader keeps the owner that it has now.
func (c *carrier) carryReaders(ctx context.Context) error {
	if !c.live.Exists {
		return nil
	}
	readers, err := c.from.Ledger.ListReaders(ctx, c.catalog)
	for _, reader := range readers {
		reader.Sequence, reader.Cursor = c.copy.Pruned, ""
		err = cmp.Or(err, c.to.Ledger.AdoptReader(ctx, c.catalog, reader))
	}
	return err
}
