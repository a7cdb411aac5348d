package pgsync

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// identity tells a database from its copies, and one run of its server from the next.
type identity struct {
	// database differs in a restored dump, and in a database that was made from a template. It is the
	// same in a standby, and in a copy of the server's files.
	database    string
	serverStart time.Time
}

func readIdentity(ctx context.Context, from querier) (id identity, _ error) {
	// The rows report any error.
	rows, _ := from.Query(ctx, `SELECT concat_ws('/', system_identifier, oid, to_regclass('inventory.reader')::oid), pg_postmaster_start_time()
		FROM pg_control_system(), pg_database WHERE datname = current_database()`)
	_, err := pgx.ForEachRow(rows, []any{&id.database, &id.serverStart}, func() error { return nil })
	id.serverStart = id.serverStart.UTC()
	return id, err
}

// prepare migrates the schema and finds the reader's name, at the start and whenever the server
// has changed. A standby that takes over may lack the last transactions, so all that this process
// remembers of the tables is then dropped.
func (s *Sync) prepare(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	id, err := readIdentity(asking, s.pool)
	if err != nil || id == s.identity {
		return err
	}
	var reader, former string
	if err := transact(ctx, s.pool, func(tx pgx.Tx) (err error) {
		if err = migrate(ctx, tx); err != nil {
			return err
		}
		if id, err = readIdentity(ctx, tx); err != nil {
			return err
		}
		reader, former, err = s.claimReader(ctx, tx, id)
		return err
	}); err != nil {
		return err
	}
	if former != reader {
		s.note(fmt.Sprintf("This database is a copy of another, so it leaves reader %q to that one. If the other is gone for good, "+
			"remove its reader from each catalog with `inventoryctl delete-reader %s`, or Redis will prune nothing.", former, former))
	}
	if reader != s.reader {
		s.note(fmt.Sprintf("Copying %s as reader %q.", s.selection(), reader))
	}
	s.identity, s.reader = id, reader
	clear(s.followers)
	return nil
}

// claimReader returns the name of this database's reader, and the name that it had before. A copy
// takes a new name, because the faster of two databases would have events pruned from under the
// slower. A standby that has taken over differs from a copy of the files only in that it is found at
// the old address.
func (s *Sync) claimReader(ctx context.Context, tx pgx.Tx, id identity) (reader, former string, _ error) {
	config := s.pool.Config().ConnConfig
	address := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	var known identity
	var addresses []string
	if err := tx.QueryRow(ctx, "SELECT name, coalesce(database, $1), coalesce(server_start, $2), addresses FROM inventory.reader",
		id.database, id.serverStart).Scan(&former, &known.database, &known.serverStart, &addresses); err != nil {
		return "", "", err
	}
	isCopy := known.database != id.database || !known.serverStart.Equal(id.serverStart) && !slices.Contains(addresses, address)
	if isCopy {
		addresses = nil
		// The cursors of ReadCopy belong to the other database too.
		if err := endGenerations(ctx, tx, "true"); err != nil {
			return "", "", err
		}
	}
	if !slices.Contains(addresses, address) {
		addresses = append(addresses, address)
	}
	err := tx.QueryRow(ctx, `UPDATE inventory.reader SET database = $1, server_start = $2, addresses = $3,
		name = CASE WHEN $4 THEN 'sync-' || left(gen_random_uuid()::text, 8) ELSE name END RETURNING name`,
		id.database, id.serverStart, addresses, isCopy).Scan(&reader)
	return reader, former, err
}
