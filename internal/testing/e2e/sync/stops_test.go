package sync_test

import (
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

const ordersByCatalog = "SELECT string_agg(catalog || '=' || n, ' ' ORDER BY catalog) FROM (SELECT catalog, count(*) n FROM inventory.reservations GROUP BY 1) c"

func TestWhatTheDatabaseMustBe(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "order-", 1)
	r.wantExit(r.start(nil, "sync", r.postgres.Create("latin", "ENCODING 'LATIN1' TEMPLATE template0")), 3, "ENCODING 'UTF8'")
	r.wantExit(r.start(nil, "sync", r.postgres.URL("missing")), 1, `"missing" does not exist`)

	// Owning the schema is enough.
	must(r.db.Exec(t.Context(), "CREATE ROLE clerk LOGIN PASSWORD 'clerk'; CREATE SCHEMA inventory AUTHORIZATION clerk"))(t)
	r.wantExit(r.start(nil, "sync", "--once", "postgres://clerk:clerk@"+r.postgres.Addr+"/postgres"), 0, "Wrote 2 events")
	must(r.db.Exec(t.Context(), "INSERT INTO inventory.migrations SELECT max(version) + 1 FROM inventory.migrations"))(t)
	r.wantExit(r.sync(), 3, "upgrade it")
}

func TestThePasswordIsNeverPrinted(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	addr := r.postgres.Addr
	r.wantExit(r.start([]string{"PGPASSWORD=" + r.postgres.Password}, "sync", "--once", "postgres://inventory@"+addr+"/postgres"), 0, "Wrote 0")
	r.wantExit(r.start([]string{"INVENTORY_POSTGRES=" + r.url}, "sync", "--once"), 0, "Wrote 0")
	r.wantExit(r.start([]string{"INVENTORY_POSTGRES=" + r.url}, "sync", "--help"), 0, "PGPASSWORD")
	for url, code := range map[string]int{
		"postgres://inventory:s3cret@" + addr + "/postgres":                 1,
		"postgres://inventory:s3cret@" + proctest.FreeAddr(t) + "/postgres": 1,
		"postgres://inventory@" + addr + "/postgres?password=s3cret":        1,
		"postgres://" + addr + "/s3cret@" + addr + "/postgres":              2,
		"postgres://inventory:%s3cret@" + addr + "/postgres":                2,
		"host=" + t.TempDir() + " password='s3cret":                         2,
	} {
		p := r.start(nil, "sync", "--once", "--timeout=100ms", url)
		if r.wantExit(p, code, "inventoryctl: "); strings.Contains(p.Logs(), "s3cret") {
			t.Errorf("%s: %s", url, p.Logs())
		}
	}
}

func TestAWriterStartedInAnOutageWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "order-", 2)
	r.replicas[0].Kill()
	r.postgres.Kill()
	p := r.sync()
	p.WaitLog("Waiting: no server")
	r.replicas[0].Restart()
	p.WaitLog("Waiting: failed to connect")
	r.postgres.Restart()
	r.db = r.postgres.Connect(r.url)
	r.awaitWritten(p, r.shop)
	p.WaitLog("Going on after")
}
