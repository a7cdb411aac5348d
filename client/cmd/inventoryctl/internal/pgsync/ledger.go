package pgsync

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// copyLedger writes the events after a position, for passTime at most. It calls prepare before it
// writes the events up to a sequence.
func (f *follower) copyLedger(ctx context.Context, at position, latest int64, prepare func(sequence int64) error) (err error) {
	if at.Cursor == "" {
		if err := f.start(ctx); err != nil {
			return err
		}
	}
	reading, stop := context.WithCancel(ctx)
	ahead := changesAhead(reading, f.catalog, f.catalog.ReadPages(reading, at.Cursor), prepare)
	defer func() {
		stop()
		for range ahead { // This waits for prepare to return.
		}
	}()
	began := time.Now()
	for next := range ahead {
		if next.err != nil {
			return next.err
		}
		if at, err = f.write(ctx, at, next); err != nil {
			return err
		}
		if time.Since(began) > passTime {
			latest = at.Sequence
			break
		}
	}
	// The reader is advanced even if there were no events, because a crash may have left it behind.
	if err = f.advance(ctx, at.Cursor); err == nil {
		f.passed, f.cursor = max(at.Sequence, latest), at.Cursor
	}
	return err
}

// start creates a reader at the start of the ledger, for tables that have no events yet.
func (f *follower) start(ctx context.Context) error {
	reader, _, err := f.catalog.CreateReader(ctx, f.reader, f.AcceptPruned)
	switch {
	case reasonOf(err) == inventoryv1.ErrorReason_ERROR_REASON_LEDGER_START_PRUNED:
		return stopf("retention has pruned its first events, so the tables would lack its early orders; " +
			"add --accept-pruned to start from what is left")
	case errors.Is(err, client.ErrInvalid): // It has too many readers.
		return StopError{err}
	case err != nil:
		return err
	}
	return withPosition(ctx, f.pool, f.name, func(ctx context.Context, tx pgx.Tx, at position) error {
		switch {
		case at.Cursor != "": // Another instance has started.
			return errMoved
		case reader.GetCursor() == "":
			_, err := tx.Exec(ctx, "UPDATE inventory.catalogs SET sequence = $2 WHERE catalog = $1", f.name, reader.GetSequence())
			return err
		}
		// The reader belongs to rows that were archived, and has already passed some events.
		switch err := f.catalog.DeleteReader(ctx, f.reader); {
		case err == nil, errors.Is(err, client.ErrNotFound):
			return errMoved
		case status.Code(err) == codes.PermissionDenied:
			return stopf("its reader is past events that the tables lack; run `inventoryctl delete-reader -c %s %s` as an admin", f.name, f.reader)
		default:
			return err
		}
	})
}

// write stores the events after from, unless another instance has already done so, and returns the
// position after the last.
func (f *follower) write(ctx context.Context, from position, c *changes) (position, error) {
	err := withPosition(ctx, f.pool, f.name, func(ctx context.Context, tx pgx.Tx, at position) error {
		if at.Cursor != from.Cursor {
			return errMoved
		}
		return c.write(ctx, tx)
	})
	if err != nil {
		return from, err
	}
	f.written.Add(c.count)
	f.behind.Add(-c.count)
	from.Sequence, from.Cursor = c.sequence, c.cursor
	return from, nil
}

// advance lets retention prune up to an event that PostgreSQL has on disk.
func (f *follower) advance(ctx context.Context, cursor string) error {
	if cursor == "" {
		return nil
	}
	_, err := f.catalog.AdvanceReader(ctx, f.reader, cursor)
	// A reader of the previous release has no owner until it is created again, so any token could move it.
	if isFirst := f.cursor == ""; isFirst && err == nil || reasonOf(err) == inventoryv1.ErrorReason_ERROR_REASON_READER_NOT_FOUND {
		// Any pruned events are before the cursor, or reading from it would have failed.
		if _, _, err = f.catalog.CreateReader(ctx, f.reader, true); err == nil {
			_, err = f.catalog.AdvanceReader(ctx, f.reader, cursor)
		}
	}
	if errors.Is(err, client.ErrFrozen) {
		return nil // It has moved or is being restored, so nothing is pruned.
	}
	return err
}
