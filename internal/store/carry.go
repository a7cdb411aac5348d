package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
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

// carry carries over the catalog's own events, a page at a time, and then its readers.
func (c *carrier) carry(ctx context.Context) error {
	if err := c.findFirstOwn(ctx); err != nil {
		return err
	}
	c.progress.OwnEvents = c.live.Sequence + 1 - c.firstOwn
	for next := c.firstOwn; next <= c.live.Sequence; next = c.firstOwn + c.progress.CheckedEvents {
		if err := c.flush(); err != nil {
			return err
		}
		events, err := c.from.Ledger.Events(ctx, c.catalog, next)
		if err == nil {
			err = c.carryPage(ctx, events)
		}
		if c.progress.CheckedEvents += int64(len(events)); err != nil {
			return err
		}
	}
	return cmp.Or(c.flush(), c.carryReaders(ctx))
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
