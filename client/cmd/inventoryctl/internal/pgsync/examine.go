package pgsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	cursorCurrent   = inventoryv1.CursorState_CURSOR_STATE_CURRENT
	cursorPruned    = inventoryv1.CursorState_CURSOR_STATE_PRUNED
	cursorDeleted   = inventoryv1.CursorState_CURSOR_STATE_DELETED
	cursorLost      = inventoryv1.CursorState_CURSOR_STATE_LOST
	cursorAbandoned = inventoryv1.CursorState_CURSOR_STATE_ABANDONED
)

// errAbsent means that a catalog has no ledger to copy, and that nothing more is to be done about it.
var errAbsent = errors.New("the catalog has no ledger")

// event is the last event of the tables or of the backup, and what became of it.
type event struct {
	sequence int64
	cursor   string
	*inventoryv1.CheckCursorResponse
}

func (f *follower) checkCursor(ctx context.Context, sequence int64, cursor string) (event, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	response, err := f.client.API().CheckCursor(ctx, &inventoryv1.CheckCursorRequest{Catalog: f.name, Cursor: cursor})
	return event{sequence, cursor, response}, err
}

// examine asks what became of the last events that PostgreSQL has, and deals with any break in the
// ledger. It returns nil if the tables and the backup can go on as they are.
func (f *follower) examine(ctx context.Context) error {
	at, newest, err := f.readEnds(ctx)
	if err != nil {
		return err
	}
	tables, err := f.checkCursor(ctx, at.Sequence, at.Cursor)
	copied := tables
	if err == nil && newest.EventCursor != "" && newest.EventCursor != at.Cursor {
		copied, err = f.checkCursor(ctx, newest.Sequence, newest.EventCursor)
	}
	switch {
	case status.Code(err) == codes.Unimplemented:
		return f.register(ctx, at, tables) // An older server cannot say, but refuses to read from a cursor that is gone.
	case err != nil:
		return err
	case at.Catalog == "":
		return f.register(ctx, at, tables)
	}
	if tables.GetState() == cursorLost || copied.GetState() == cursorLost {
		if moved, err := f.hasMovedAway(ctx, tables); err != nil || moved {
			return cmp.Or(err, errAbsent)
		}
	}
	// A freeze changes nothing in PostgreSQL, and must not wait.
	if tables.GetState() != cursorLost || !tables.GetExists() {
		if err := f.checkPeers(ctx, tables); err != nil {
			return err
		}
	}
	return f.mend(ctx, at, tables, copied)
}

func (f *follower) readEnds(ctx context.Context) (position, *generation, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	positions, err := readPositions(ctx, f.pool, []string{f.name})
	if err != nil {
		return position{}, nil, err
	}
	newest, err := newestReady(ctx, f.pool, f.name)
	return positions[f.name], newest, err
}

// mend acts on what became of the last events of the tables and of the backup.
func (f *follower) mend(ctx context.Context, at position, tables, copied event) error {
	lost := tables
	if copied.GetState() == cursorLost && (tables.GetState() != cursorLost || copied.sequence > tables.sequence) {
		lost = copied
	}
	switch state := tables.GetState(); {
	case state == cursorDeleted, at.Cursor == "" && tables.GetDeletedAfter() > at.Sequence:
		return f.archiveDeleted(ctx, at, tables)
	case lost.GetState() == cursorLost:
		return f.handleLoss(ctx, at, lost)
	case state == cursorAbandoned:
		return f.rewind(ctx, at)
	case copied.GetState() == cursorAbandoned:
		return f.setAsideAfter(ctx, at, fork{at.Sequence, at.Cursor})
	case state == cursorPruned && f.Archive:
		return f.archive(ctx, at, false)
	case state == cursorPruned:
		// Another instance may have written the events, and so let them be pruned.
		return whileAt(ctx, f.pool, at, func(pgx.Tx) error {
			return stopf("retention has pruned the events after %d, where the tables end: the reader was deleted, or PostgreSQL was "+
				"restored from a backup. To keep its rows and start again from what is left, run this once with "+
				"`--catalog %s --archive --accept-pruned`", at.Sequence, f.name)
		})
	case !tables.GetExists():
		return errAbsent
	case at.Deleted:
		return f.revive(ctx, at)
	default:
		return nil
	}
}

// handleLoss freezes a catalog that lacks an event, and leaves PostgreSQL as it is for the restore.
func (f *follower) handleLoss(ctx context.Context, at position, lost event) error {
	// Redis may have forgotten that an archived catalog was deleted. One that has its name now, and
	// shares no event with it, has lost nothing.
	if at.Archived && !lost.GetExists() {
		return errAbsent
	} else if at.Deleted {
		if common, err := f.findFork(ctx, at); err != nil {
			return err
		} else if common.cursor == "" {
			return f.archive(ctx, at, false)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	response, err := f.client.API().FreezeCatalog(ctx, &inventoryv1.FreezeCatalogRequest{
		Catalog: f.name, LostCursor: lost.cursor, Reason: fmt.Sprintf("PostgreSQL has events up to %d, which Redis has lost", lost.sequence),
	})
	switch {
	case err != nil:
		return fmt.Errorf("it must be frozen, because Redis lost data: %w", err)
	case response.GetFrozen():
		f.note(fmt.Sprintf("Froze catalog %q.", f.name))
	case !lost.GetCatalog().GetFrozen():
		return errMoved // It has just been restored, or frozen by someone else.
	case backup.FollowsRestore(lost.GetCatalog().GetFreeze()):
		return stopf("it was restored without events that PostgreSQL has, up to %d. The catalog is frozen: thaw it to go on without them, "+
			"or bring them back with `inventoryctl restore -c %s` and this database's URL", lost.sequence, f.name)
	}
	return stopf("Redis lost data, and PostgreSQL has the events up to %d. The catalog is frozen: run `inventoryctl restore -c %s` "+
		"with this database's URL, or thaw it to go on without them", lost.sequence, f.name)
}

// hasMovedAway reports whether the catalog lacks an event only because that was made on the deployment
// to which it has moved. It may have been deleted here since.
func (f *follower) hasMovedAway(ctx context.Context, last event) (bool, error) {
	if to := last.GetCatalog().GetFreeze().GetMovedTo(); to != "" {
		f.note(fmt.Sprintf("Catalog %q has moved to %q, and is copied from there.", f.name, to))
		return true, nil
	}
	if last.GetExists() || last.GetDeletedAfter() == 0 {
		return false, nil
	}
	return f.isFreeze(ctx, last.GetDeletedAfter())
}

// register gives a catalog its position if it has none. A catalog that has been restored from an
// archive gets that archive's rows back.
func (f *follower) register(ctx context.Context, at position, now event) error {
	switch {
	case at.Catalog != "":
		return nil
	case now.CheckCursorResponse != nil && !now.GetExists():
		return errAbsent
	}
	archives, err := f.lastArchives(ctx)
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if last, err := f.checkCursor(ctx, archive.Sequence, archive.Cursor); err != nil {
			return err
		} else if last.GetState() == cursorCurrent {
			return f.revive(ctx, archive)
		}
	}
	_, err = f.pool.Exec(ctx, "INSERT INTO inventory.catalogs (catalog, sequence) VALUES ($1, $2) ON CONFLICT DO NOTHING", f.name, now.GetDeletedAfter())
	return cmp.Or(err, errMoved)
}
