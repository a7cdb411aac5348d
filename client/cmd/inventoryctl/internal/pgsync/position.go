package pgsync

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// position is a row of inventory.catalogs: how far the tables have got in one ledger.
type position struct {
	// Catalog is empty if there is no row.
	Catalog  string
	Sequence int64
	Cursor   string
	// Archived says that this ledger has ended or is expected to, and Deleted that it has.
	Archived, Deleted bool
}

const (
	selectPositions = "SELECT catalog, sequence, cursor, archived, delete_time IS NOT NULL FROM inventory.catalogs "
	// isSelected is the condition for the catalogs in $1 with their archives, or for all if it is NULL.
	isSelected = "coalesce(split_part(catalog, '@', 1) = ANY($1), true)"
)

// readPositions reads the positions of some catalogs, or for nil of all, but not those of archives.
func readPositions(ctx context.Context, pool *pgxpool.Pool, catalogs []string) (map[string]position, error) {
	rows, _ := pool.Query(ctx, selectPositions+"WHERE catalog NOT LIKE '%@%' AND "+isSelected, catalogs) // The rows report any error.
	list, err := pgx.CollectRows(rows, pgx.RowToStructByPos[position])
	positions := make(map[string]position, len(list))
	for _, p := range list {
		positions[p.Catalog] = p
	}
	return positions, err
}

// errMoved means that the tables are no longer where a pass began, and it must begin again.
var errMoved = errors.New("the position in PostgreSQL has moved")

// lockPosition keeps other instances from writing a catalog's rows until the transaction ends.
func lockPosition(ctx context.Context, tx pgx.Tx, catalog string) (position, error) {
	rows, _ := tx.Query(ctx, selectPositions+"WHERE catalog = $1 FOR NO KEY UPDATE", catalog) // The rows report any error.
	at, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[position])
	if errors.Is(err, pgx.ErrNoRows) {
		return at, errMoved
	}
	return at, err
}

// withPosition runs a short piece of work in a transaction that locks the catalog's position.
func withPosition(ctx context.Context, pool *pgxpool.Pool, catalog string, work func(context.Context, pgx.Tx, position) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return transact(ctx, pool, func(tx pgx.Tx) error {
		at, err := lockPosition(ctx, tx, catalog)
		if err != nil {
			return err
		}
		return work(ctx, tx, at)
	})
}

// whileAt runs work of any length in a transaction that locks a position, unless that has moved.
func whileAt(ctx context.Context, pool *pgxpool.Pool, at position, work func(pgx.Tx) error) error {
	return transact(ctx, pool, func(tx pgx.Tx) error {
		switch now, err := lockPosition(ctx, tx, at.Catalog); {
		case err != nil:
			return err
		case now != at:
			return errMoved
		default:
			return work(tx)
		}
	})
}
