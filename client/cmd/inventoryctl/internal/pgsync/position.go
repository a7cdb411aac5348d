package pgsync

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// position is a row of inventory.catalogs: how far the tables have got in one ledger.
type position struct {
	Catalog  string
	Sequence int64
	Cursor   string
	// Archived says that the end of this ledger is expected.
	Archived bool
}

const selectPositions = "SELECT catalog, sequence, cursor, archived FROM inventory.catalogs "

// readPositions reads one catalog's position, or for "" all, by catalog.
func readPositions(ctx context.Context, pool *pgxpool.Pool, catalog string) (map[string]position, error) {
	rows, _ := pool.Query(ctx, selectPositions+"WHERE catalog = $1 OR $1 = ''", catalog) // The rows report any error.
	list, err := pgx.CollectRows(rows, pgx.RowToStructByPos[position])
	positions := make(map[string]position, len(list))
	for _, p := range list {
		positions[p.Catalog] = p
	}
	return positions, err
}

// errMoved means that the tables are no longer where a pass began, and it must begin again.
var errMoved = errors.New("the position in PostgreSQL has moved")

// withPosition runs work in a transaction that locks the catalog's position, so that no other
// instance writes its rows meanwhile.
func withPosition(ctx context.Context, pool *pgxpool.Pool, catalog string, work func(context.Context, pgx.Tx, position) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return transact(ctx, pool, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, selectPositions+"WHERE catalog = $1 FOR UPDATE", catalog)
		at, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[position])
		if errors.Is(err, pgx.ErrNoRows) {
			return errMoved
		} else if err != nil {
			return err
		}
		return work(ctx, tx, at)
	})
}

func markArchived(ctx context.Context, pool *pgxpool.Pool, catalog string) error {
	marked, err := pool.Exec(ctx, "UPDATE inventory.catalogs SET archived = true WHERE catalog = $1", catalog)
	if err == nil && marked.RowsAffected() == 0 {
		return stopf("the tables have nothing of catalog %q to archive; copy it first, without --archive", catalog)
	}
	return err
}

// setAside renames the rows of a ledger that has ended, so that a new catalog can have the name.
// It returns their new name, which no catalog can have, or "" if another instance was first.
func setAside(ctx context.Context, pool *pgxpool.Pool, ended position) (name string, _ error) {
	err := transact(ctx, pool, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `
			WITH renamed AS (
				UPDATE inventory.catalogs
				SET catalog = catalog || '@' || (SELECT coalesce(max(split_part(catalog, '@', 2)::integer), 0) + 1
				                                 FROM inventory.catalogs WHERE starts_with(catalog, $1 || '@'))
				WHERE catalog = $1 AND cursor = $2 RETURNING catalog)
			SELECT coalesce(max(catalog), '') FROM renamed`, ended.Catalog, ended.Cursor).Scan(&name)
		for _, table := range []string{"events", "reservations", "lines", "seats", "stock"} {
			if err == nil && name != "" {
				_, err = tx.Exec(ctx, fmt.Sprintf("UPDATE inventory.%s SET catalog = $2 WHERE catalog = $1", table), ended.Catalog, name)
			}
		}
		return err
	})
	return name, err
}
