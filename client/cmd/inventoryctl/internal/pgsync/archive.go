package pgsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// archived is what this process has archived.
type archived struct {
	// changed says that the metrics may be out of date.
	changed atomic.Bool

	mu sync.Mutex
	// names and failures are kept only with Once, which acts on them at its end.
	names    []string
	failures []error
}

func (a *archived) has(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.names, name)
}

func (a *archived) losses() []error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.failures)
}

// noteArchived reports what was done with a catalog's rows. If it is a loss, it fails a run with Once.
func (f *follower) noteArchived(isLoss bool, format string, args ...any) {
	f.note(fmt.Sprintf(format, args...) + ".")
	f.passed, f.stockSequence = -1, -1
	a := &f.archived
	a.changed.Store(true)
	if a.mu.Lock(); f.Once {
		if a.names = append(a.names, f.name); isLoss {
			a.failures = append(a.failures, stopf("catalog %q was deleted before all its events were copied", f.name))
		}
	}
	a.mu.Unlock()
}

// nameInRedis returns the name that an archive's catalog had.
func nameInRedis(catalog string) string {
	name, _, _ := strings.Cut(catalog, "@")
	return name
}

// archiveDeleted records a deletion. The rows keep their name until a new catalog needs it, so that a
// catalog that is restored goes on where it was.
func (f *follower) archiveDeleted(ctx context.Context, at position, last event) error {
	deletion, missed := last.GetDeletion(), max(0, last.GetDeletedAfter()-at.Sequence)
	var isNews bool
	if err := whileAt(ctx, f.pool, at, func(tx pgx.Tx) error {
		recorded, err := tx.Exec(ctx, `UPDATE inventory.catalogs
			SET archived = true, archive_time = now(), delete_time = coalesce($2, now()),
				deleted_by = nullif($3, ''), delete_reason = nullif($4, ''), missed_events = $5
			WHERE catalog = $1 AND (delete_time IS NULL OR missed_events < $5)`,
			f.name, timestamp(deletion.GetTime()), deletion.GetActor(), deletion.GetReason(), missed)
		if isNews = recorded.RowsAffected() > 0; err != nil {
			return err
		}
		return endGenerations(ctx, tx, "catalog = $1", f.name)
	}); err != nil {
		return err
	}
	who := ""
	if deletion.GetActor() != "" {
		who = fmt.Sprintf(" by %q", deletion.GetActor())
	}
	switch {
	case isNews && missed > 0:
		f.noteArchived(true, "Catalog %q was deleted%s, and the tables lack its last events: %d to %d. The rest is archived",
			f.name, who, at.Sequence+1, last.GetDeletedAfter())
	case isNews:
		f.noteArchived(false, "Catalog %q was deleted%s, and is archived", f.name, who)
	}
	if !last.GetExists() {
		return errAbsent
	}
	at.Archived, at.Deleted = true, true
	return f.archive(ctx, at, false)
}

// revive lets archived rows go on, for a catalog that has been restored.
func (f *follower) revive(ctx context.Context, at position) error {
	err := whileAt(ctx, f.pool, at, func(tx pgx.Tx) error {
		if at.Catalog != f.name {
			if err := rename(ctx, tx, at.Catalog, f.name); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, `UPDATE inventory.catalogs SET archived = false, archive_time = NULL, delete_time = NULL, deleted_by = NULL,
			delete_reason = NULL, missed_events = 0, lost_events = 0 WHERE catalog = $1`, f.name)
		return err
	})
	if err == nil {
		f.noteArchived(false, "Catalog %q is back, and its rows go on", f.name)
	}
	return cmp.Or(err, errMoved)
}

// archive renames the rows of a ledger that has ended, so that a new one can have the name. isLost says
// that the catalog has gone on without them.
func (f *follower) archive(ctx context.Context, at position, isLost bool) error {
	var name string
	err := whileAt(ctx, f.pool, at, func(tx pgx.Tx) (err error) {
		if name, err = f.nameForArchive(ctx, tx); err != nil {
			return err
		}
		if err := endGenerations(ctx, tx, "catalog = $1", f.name); err != nil {
			return err
		}
		if err := rename(ctx, tx, f.name, name); err != nil || !isLost {
			return err
		}
		return recordLoss(ctx, tx, name)
	})
	if err == nil {
		f.noteArchived(false, "Catalog %q starts anew; its archived rows are now under %q", f.name, name)
	}
	return cmp.Or(err, errMoved)
}

// nameForArchive returns an unused name that no catalog can have.
func (f *follower) nameForArchive(ctx context.Context, tx pgx.Tx) (name string, _ error) {
	err := tx.QueryRow(ctx, `SELECT $1 || '@' || coalesce(max(split_part(catalog, '@', 2)::integer), 0) + 1
		FROM inventory.catalogs WHERE starts_with(catalog, $1 || '@')`, f.name).Scan(&name)
	return name, err
}

// recordLoss counts the events of an archive that its catalog has gone on without. Whoever thawed or
// restored the catalog may not have known of them, so they raise an alert.
func recordLoss(ctx context.Context, tx pgx.Tx, archive string) error {
	_, err := tx.Exec(ctx, `UPDATE inventory.catalogs SET archive_time = now(), lost_events =
		greatest(sequence, (SELECT max(sequence) FROM inventory.backups WHERE catalog = $1))
		- coalesce((SELECT min(sequence) - 1 FROM inventory.events WHERE catalog = $1), sequence) WHERE catalog = $1`, archive)
	return err
}

// lastArchives returns the positions of the catalog's latest archives that have a whole ledger.
func (f *follower) lastArchives(ctx context.Context) ([]position, error) {
	// The rows report any error.
	rows, _ := f.pool.Query(ctx, selectPositions+`WHERE starts_with(catalog, $1 || '@') AND NOT abandoned AND cursor <> ''
		ORDER BY split_part(catalog, '@', 2)::integer DESC LIMIT 20`, f.name)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[position])
}

// rename gives all of a catalog's rows another name. Its backups follow through their foreign key.
func rename(ctx context.Context, tx pgx.Tx, from, to string) error {
	if _, err := tx.Exec(ctx, "UPDATE inventory.catalogs SET catalog = $2, archived = true WHERE catalog = $1", from, to); err != nil {
		return err
	}
	for _, table := range []string{"events", "reservations", "lines", "seats", "stock"} {
		if _, err := tx.Exec(ctx, "UPDATE inventory."+table+" SET catalog = $2 WHERE catalog = $1", from, to); err != nil {
			return err
		}
	}
	return nil
}
