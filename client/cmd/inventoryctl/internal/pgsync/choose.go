package pgsync

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
)

// findGeneration returns the generation that a restore takes, and any advice for the user. An archive
// has another history than the catalog that now has its name, so it serves only for a point at which
// it had that name.
func findGeneration(ctx context.Context, tx pgx.Tx, catalog string, until backup.Until) (_ *generation, advice string, _ error) {
	all, err := readyGenerations(ctx, tx, catalog)
	if err != nil {
		return nil, "", err
	}
	if len(all) == 0 {
		return nil, "", errNoBackup(catalog, "`inventoryctl sync` makes one.")
	}
	archives := slices.DeleteFunc(slices.Clone(all), func(g *generation) bool { return g.Catalog == catalog })
	if len(archives) == 0 {
		return choose(all, until), "", nil
	}
	var isInUse bool
	var eventTime *time.Time
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM inventory.catalogs WHERE catalog = $1),
		(SELECT time FROM inventory.events WHERE catalog = $1 AND coalesce(sequence <= $2, true) AND ($3 OR time <= $4) ORDER BY sequence DESC LIMIT 1)`,
		catalog, until.Sequence, until.Time.IsZero(), until.Time).Scan(&isInUse, &eventTime); err != nil {
		return nil, "", err
	}
	// An archive will do only if it had the name at the catalog's last event up to the point.
	eligible := slices.DeleteFunc(all, func(g *generation) bool {
		return g.Catalog != catalog && isInUse && (until == backup.Until{} || eventTime != nil && eventTime.After(*g.Time))
	})
	last := archives[len(archives)-1]
	advice = fmt.Sprintf("PostgreSQL also has an archive of this name, up to sequence %d at %s. To restore that, add --from-catalog %s.",
		last.Sequence, last.Time.Local().Format(time.RFC3339), last.Catalog)
	if len(eligible) == 0 {
		return nil, "", errNoBackup(catalog, advice)
	}
	g := choose(eligible, until)
	if g.Catalog != catalog {
		advice = fmt.Sprintf("The copy is from the archive %s.", g.Catalog)
	}
	return g, advice, nil
}

func errNoBackup(catalog, advice string) error {
	return &client.Error{Code: codes.NotFound, Message: fmt.Sprintf("the database has no backup of catalog %q. %s", catalog, advice)}
}

// readyGenerations returns those of a catalog and its archives, with the oldest first.
func readyGenerations(ctx context.Context, tx pgx.Tx, catalog string) ([]*generation, error) {
	var exists bool
	if err := tx.QueryRow(ctx, "SELECT to_regclass('inventory.backups') IS NOT NULL").Scan(&exists); err != nil || !exists {
		return nil, err
	}
	if _, err := schemaVersion(ctx, tx); err != nil {
		return nil, err
	}
	return readGenerations(ctx, tx, "WHERE ready AND (catalog = $1 OR starts_with(catalog, $1 || '@')) ORDER BY generation", catalog)
}

// choose returns the last generation that starts at or before a point. If that one ends before the
// point, and events lie between it and the next, it returns the next.
func choose(generations []*generation, until backup.Until) *generation {
	for i, g := range slices.Backward(generations) {
		if until.Excludes(g.FirstSequence, *g.FirstTime) {
			continue
		}
		if i+1 < len(generations) && !until.Excludes(g.Sequence+1, g.Time.Add(time.Nanosecond)) {
			if next := generations[i+1]; next.Catalog == g.Catalog && next.FirstSequence > g.Sequence {
				return next
			}
		}
		return g
	}
	return generations[0]
}
