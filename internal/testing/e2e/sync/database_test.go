package sync_test

import (
	"testing"

	"github.com/inventoryd/inventoryd/client"
)

const readerName = "SELECT name FROM inventory.reader"

func TestACopyOfTheDatabaseHasItsOwnReader(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "order-", 1)
	original := r.postgres.Create("original", "")
	r.use(original)
	r.syncOnce()
	name, passed := r.value(readerName), r.latest(r.shop)
	r.check(r.db.Close(t.Context()))
	snapshot := r.postgres.Clone()
	snapshot.Restart()
	r.sell(r.shop, "later-", 2)

	for _, url := range []string{r.postgres.Create("staging", "TEMPLATE original"), snapshot.URL("original")} {
		r.use(url)
		r.wantExit(r.sync("--once"), 0, "is a copy of another")
		r.wantEqualTables(r.shop)
	}
	readers := must(r.shop.ListReaders(t.Context()))(t)
	for _, reader := range readers {
		if len(readers) != 3 || (reader.GetName() == name) != (reader.GetSequence() == passed) {
			t.Errorf("the original's reader is %s, and got %v", name, readers)
		}
	}
	r.use(original)
	r.syncOnce()
	r.want(readerName, name)
	r.want(countGenerations, "1")
}

func TestAStandbyThatIsBehindTakesOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "order-", 1)
	p := r.sync()
	r.awaitBackup(p, r.shop)
	name, standby := r.value(readerName), r.postgres.Clone()
	r.sell(r.shop, "later-", 2)
	r.awaitBackup(p, r.shop)
	hasStock := func() bool { return r.value("SELECT sold FROM inventory.stock") == "3" }
	p.WaitUntil("the stock", hasStock)

	r.postgres.Kill()
	standby.Addr, r.postgres = r.postgres.Addr, standby
	standby.Restart()
	r.use(r.url)
	p.WaitUntil("the stock on the standby", hasStock)
	r.awaitBackup(p, r.shop)
	p.Terminate()
	r.want(readerName, name)
	r.wantRestorable()
}

func TestAPublicationOfAllTables(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.stock(r.shop, client.NewStock{SKU: "stalls", Rows: []client.Row{{Name: "A", Seats: 10}}})
	r.reserve(client.Order{ID: "order", Items: one("stalls")})
	r.wantExit(r.releasedSync("--once"), 0, "Wrote ")
	must(r.db.Exec(t.Context(), "CREATE PUBLICATION everything FOR ALL TABLES"))(t)
	r.syncOnce()
	r.run("ship", "order")
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.want(`SELECT string_agg(relname, ' ') FROM pg_class WHERE relnamespace = 'inventory'::regnamespace AND relkind = 'r'
		AND relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)`, "NULL")
}

// Supavisor reports a lost connection as an internal error.
func TestAnInternalErrorIsWaitedOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "order-", 1)
	r.syncOnce()
	must(r.db.Exec(t.Context(), `CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE 'XX000'; END $$;
		CREATE TRIGGER fail BEFORE UPDATE ON inventory.reader EXECUTE FUNCTION fail()`))(t)
	r.sell(r.shop, "later-", 1)
	p := r.sync()
	p.WaitLog("Waiting: ERROR: XX000")
	must(r.db.Exec(t.Context(), "DROP FUNCTION fail CASCADE"))(t)
	r.awaitWritten(p, r.shop)
}

func TestABackupThatFailsLeavesTheTablesGoing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "order-", 1)
	r.syncOnce()
	must(r.db.Exec(t.Context(), "ALTER TABLE inventory.backup_parts ADD CONSTRAINT stuck CHECK (false) NOT VALID"))(t)
	r.sell(r.shop, "later-", 1)
	r.wantExit(r.sync("--once"), 1, `the backup of catalog "shop"`)
	p := r.sync()
	p.WaitLog(`Setting aside the backup of catalog "shop"`)
	r.sell(r.shop, "last-", 1)
	r.awaitWritten(p, r.shop)
	must(r.db.Exec(t.Context(), "ALTER TABLE inventory.backup_parts DROP CONSTRAINT stuck"))(t)
	r.awaitBackup(p, r.shop)
	r.want(countGenerations, "1")
}
