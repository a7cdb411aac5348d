package pgsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// passTime is how long a catalog with a backlog is written before the other catalogs get a turn.
const passTime = 5 * time.Second

// follower is this process's state for one catalog. The position in PostgreSQL is authoritative.
type follower struct {
	*Sync
	name    string
	catalog *client.Catalog
	// passed and cursor are the last event that the latest pass wrote and advanced the reader past.
	passed int64
	cursor string
	// stockSequence is the value of passed at which the stock was last listed.
	stockSequence int64
	stockDue      time.Time
	// goal is the end of the ledger when the catalog was first seen, where Once stops.
	goal int64
}

func (s *Sync) newFollower(name string, latest int64) *follower {
	return &follower{Sync: s, name: name, catalog: s.client.Catalog(name), passed: -1, stockSequence: -1, goal: latest}
}

// pass writes the events after a position, for passTime at most, and then the stock if that is due.
func (f *follower) pass(ctx context.Context, at position, latest int64) (err error) {
	if f.ledgerIsDue(at, latest) {
		if err = f.copyLedger(ctx, at, latest); err != nil {
			return f.explain(ctx, at, err)
		}
	}
	if f.stockIsDue() {
		err = f.explain(ctx, at, f.copyStock(ctx, f.passed))
	}
	return err
}

func (f *follower) ledgerIsDue(at position, latest int64) bool {
	return f.passed != latest || f.cursor != at.Cursor
}

func (f *follower) stockIsDue() bool {
	if f.Once {
		return f.passed >= f.goal && f.stockSequence < 0
	}
	return f.stockSequence != f.passed && !time.Now().Before(f.stockDue)
}

func (f *follower) copyLedger(ctx context.Context, at position, latest int64) (err error) {
	if at.Cursor == "" {
		if err := f.start(ctx); err != nil {
			return err
		}
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	began := time.Now()
	for next := range changesAhead(reading, f.catalog, f.catalog.ReadPages(reading, at.Cursor)) {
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
	if err != nil {
		return err
	}
	var stored string
	if err := f.pool.QueryRow(ctx, `INSERT INTO inventory.catalogs (catalog) VALUES ($1)
		ON CONFLICT (catalog) DO UPDATE SET catalog = excluded.catalog RETURNING cursor`, f.name).Scan(&stored); err != nil {
		return err
	}
	switch {
	case stored != "": // Another instance has started.
		return errMoved
	case reader.GetCursor() != "":
		// The reader belongs to tables that were dropped or archived, and has already passed some events.
		if err := f.catalog.DeleteReader(ctx, f.reader); err != nil && !errors.Is(err, client.ErrNotFound) {
			return err
		}
		return errMoved
	default:
		return nil
	}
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
	if reasonOf(err) == inventoryv1.ErrorReason_ERROR_REASON_READER_NOT_FOUND {
		// Any pruned events are before the cursor, or reading from it would have failed.
		if _, _, err = f.catalog.CreateReader(ctx, f.reader, true); err == nil {
			_, err = f.catalog.AdvanceReader(ctx, f.reader, cursor)
		}
	}
	return err
}

// explain adds instructions to the errors that mean a break in the ledger.
func (f *follower) explain(ctx context.Context, at position, err error) error {
	gone := errors.Is(err, client.ErrCursorGone)
	if gone {
		// Another instance may have written the events, and so let them be pruned.
		if now, err := readPositions(ctx, f.pool, f.name); err != nil || now[f.name] != at {
			return cmp.Or(err, errMoved)
		}
	}
	switch {
	case gone && at.Archived:
		name, err := setAside(ctx, f.pool, at)
		if name != "" && err == nil {
			f.note(fmt.Sprintf("Catalog %q starts anew; its archived rows are now under %q.", f.name, name))
		}
		return cmp.Or(err, errMoved)
	case gone:
		return stopf("the ledger of catalog %q no longer has event %d, where the tables end: Redis lost data, the catalog was deleted "+
			"and made again, or PostgreSQL was restored to before a pruning. The tables may have orders that Redis lacks. %s",
			f.name, at.Sequence, archiveAdvice(f.name))
	case status.Code(err) == codes.NotFound && (at.Cursor == "" || at.Archived):
		return errMoved
	case status.Code(err) == codes.NotFound:
		return stopf("catalog %q was deleted, or Redis lost it, and events after %d may be missing. %s", f.name, at.Sequence, archiveAdvice(f.name))
	case reasonOf(err) == inventoryv1.ErrorReason_ERROR_REASON_LEDGER_START_PRUNED:
		return stopf("retention has pruned the first events of catalog %q, so the tables would lack its early orders; "+
			"add --accept-pruned to start from what is left", f.name)
	default:
		return err
	}
}

func archiveAdvice(catalog string) string {
	return fmt.Sprintf("To keep its rows and go on, run this once with `--catalog %s --archive`", catalog)
}
