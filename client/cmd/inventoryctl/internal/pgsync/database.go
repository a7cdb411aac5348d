package pgsync

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 10 * time.Second
	// stepTimeout ends a transaction or a call whose other end has fallen silent.
	stepTimeout = time.Minute
	// migrationLock is the key of the advisory lock that an instance holds while it changes the
	// schema.
	migrationLock = 0x696e76656e746f72
)

// migrations apply in the order of their names. One that has been released is never changed.
//
//go:embed migrations/*.sql
var migrations embed.FS

// strayAt finds a password with an unescaped "@", "/" or "?". The rest of such a password would be
// parsed as a host or a database, and could be printed in an error.
var strayAt = regexp.MustCompile(`^\w+://[^/?@]*[/?@].*@`)

// ErrBadURL does not quote the URL or its parser, since either may show the password.
var ErrBadURL = errors.New("the PostgreSQL URL is not like postgres://USER@HOST:5432/DATABASE?sslmode=require, " +
	"or names a file that cannot be read; write @ / ? % in it as %40 %2F %3F %25, or give the password in PGPASSWORD")

// newPool parses the URL. It does not connect yet.
func newPool(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || strayAt.MatchString(url) {
		return nil, ErrBadURL
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "inventoryctl sync")
	conn.RuntimeParams["client_encoding"] = "UTF8"
	// A prepared statement would keep the plan that it got while its table was small.
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.MaxConns = 3 * workers // A pass may write events, changes of the backup and a new base at once.
	return pgxpool.NewWithConfig(ctx, config)
}

// begin starts a transaction that is on disk once it has committed, whatever the server's default,
// because the ledger may be pruned right afterwards. An instance that stalls in the transaction
// loses its locks, so that another can take over.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL idle_in_transaction_session_timeout = '1min';
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

func transact(ctx context.Context, pool *pgxpool.Pool, work func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: begin}, work)
}

func migrationFiles() []string {
	files, _ := fs.Glob(migrations, "migrations/*.sql") // The pattern is valid.
	return files
}

// migrate brings the schema up to date. No other instance can do so until the transaction ends.
func migrate(ctx context.Context, tx pgx.Tx) error {
	applied, err := lockSchema(ctx, tx)
	if err != nil {
		return err
	}
	for i, file := range migrationFiles()[applied:] {
		script, _ := migrations.ReadFile(file) // It is embedded.
		if _, err := tx.Exec(ctx, fmt.Sprintf("%s; INSERT INTO inventory.migrations VALUES (%d)", script, applied+i+1)); err != nil {
			return err
		}
	}
	return nil
}

// lockSchema returns how many migrations have been applied. It creates only what is
// missing, because IF NOT EXISTS would ask for the right to create all the same.
func lockSchema(ctx context.Context, tx pgx.Tx) (applied int, _ error) {
	var encoding string
	if err := tx.QueryRow(ctx, "SELECT current_setting('server_encoding') FROM pg_advisory_xact_lock($1)", int64(migrationLock)).Scan(&encoding); err != nil {
		return 0, err
	}
	if encoding != "UTF8" {
		return 0, stopf("the database's encoding is %s, which cannot hold every id: create one with ENCODING 'UTF8'", encoding)
	}
	if _, err := tx.Exec(ctx, `DO $$ BEGIN
		IF to_regnamespace('inventory') IS NULL THEN CREATE SCHEMA inventory; END IF;
		IF to_regclass('inventory.migrations') IS NULL THEN CREATE TABLE inventory.migrations (version integer PRIMARY KEY); END IF;
	END $$`); err != nil {
		return 0, err
	}
	return schemaVersion(ctx, tx)
}

// schemaVersion returns how many migrations have been applied, and fails if one is unknown.
func schemaVersion(ctx context.Context, tx pgx.Tx) (applied int, _ error) {
	err := tx.QueryRow(ctx, "SELECT count(*) FROM inventory.migrations").Scan(&applied)
	if known := len(migrationFiles()); applied > known {
		return 0, stopf("schema inventory is at version %d, and this inventoryctl knows only %d: upgrade it", applied, known)
	}
	return applied, err
}
