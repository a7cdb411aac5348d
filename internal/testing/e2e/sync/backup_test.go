package sync_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

const countGenerations = "SELECT count(*) FROM inventory.backups WHERE ready"

// restore restores the catalog shop from the database, or another if the arguments name one.
func (r *rig) restore(wantCode int, args ...string) (logs string) {
	r.Helper()
	p := r.start(nil, append([]string{"restore", r.url, "--yes", "-c", "shop"}, args...)...)
	r.wantExit(p, wantCode, "")
	return p.Logs()
}

// wantRestorable empties Redis, and checks that the restored shop equals the tables.
func (r *rig) wantRestorable() {
	r.Helper()
	r.redis.Do("FLUSHALL")
	r.restore(0)
	r.wantEqualState(r.shop)
	r.wantExit(r.start(nil, "audit", "-c", "shop"), 0, "")
	r.syncOnce("-c", "shop")
	r.wantEveryEvent(r.shop)
	r.want("SELECT count(*) FROM inventory.catalogs WHERE catalog LIKE '%@%'", "0")
}

func (r *rig) wantSold(catalog *client.Catalog, want int64) {
	r.Helper()
	if got := must(catalog.GetSold(r.Context(), "mug"))(r).GetSold(); got != want {
		r.Errorf("catalog %s has sold %d mugs, want %d", catalog.Name(), got, want)
	}
}

// wantSoldUntil restores the shop under a new name, as of a point.
func (r *rig) wantSoldUntil(until any, want int64) {
	r.Helper()
	past := r.client.Catalog("past-" + strings.ToLower(client.NewID()))
	p := r.start(nil, "restore", r.url, "--yes", "--from-catalog", "shop", "-c", past.Name(), "--until", fmt.Sprint(until))
	p.ExitCode()
	r.wantSold(past, want)
}

// awaitBackup waits until the backup has all that the catalog has.
func (r *rig) awaitBackup(p *proctest.Process, catalog *client.Catalog) {
	r.Helper()
	r.awaitWritten(p, catalog)
	p.WaitUntil("the backup to catch up", func() bool {
		return r.value(`SELECT count(*) FROM inventory.backups b JOIN inventory.catalogs c USING (catalog)
			WHERE catalog = $1 AND ready AND b.cursor IS NOT NULL AND position >= 0 AND b.sequence = c.sequence`, catalog.Name()) == "1"
	})
}

// sellLarge sells mugs with a kilobyte of metadata each.
func (r *rig) sellLarge(prefix string, n int) {
	metadata := map[string]string{"note": strings.Repeat("x", 1000)}
	r.check(parallel.Each(r.Context(), n, 256, func(ctx context.Context, i int) error {
		_, err := r.shop.Reserve(ctx, client.Order{ID: fmt.Sprint(prefix, i), Items: one("mug"), Metadata: metadata})
		return err
	}))
}

func now() string {
	// Redis counts in milliseconds, so the moment needs one to itself.
	time.Sleep(2 * time.Millisecond)
	defer time.Sleep(2 * time.Millisecond)
	return time.Now().Format(time.RFC3339Nano)
}

func TestGenerationsFollowTheSizeOfTheCatalog(t *testing.T) {
	t.Parallel()
	const large = 4500
	r := newRig(t, 1)
	r.sell(r.shop, "first-", 2)
	r.syncOnce("-c", "shop")
	var sequences []int64
	var times []string
	for i := range 3 {
		r.sell(r.shop, fmt.Sprint("then-", i, "-"), 1)
		sequences, times = append(sequences, r.latest(r.shop)), append(times, now())
	}
	r.syncOnce("-c", "shop")
	r.want(countGenerations, "1")

	r.sellLarge("large-", large)
	r.syncOnce("-c", "shop")
	r.want(countGenerations, "2")
	r.want("SELECT count(cursor) FROM inventory.backups", "1")
	r.want("SELECT (SELECT sum(length(data)) FROM inventory.backup_parts) < sum(bytes) / 4 FROM inventory.backups", "true")
	r.sell(r.shop, "last-", 1)
	r.syncOnce("-c", "shop")
	r.wantSoldUntil(sequences[0], 3)
	r.wantSoldUntil(times[1], 4)
	r.wantSoldUntil(r.latest(r.shop)-1, 5+large)

	r.syncOnce("-c", "shop", "--keep=0s")
	r.want(countGenerations, "1")
	r.wantRestorable()
}

func TestTheBackupShrinksWithTheCatalog(t *testing.T) {
	t.Parallel()
	const large = 4500
	r := newRig(t, 1)
	r.sell(r.shop, "first-", 1)
	r.sellLarge("large-", large)
	r.syncOnce()
	const isLarge = "SELECT bytes > 1e6 FROM inventory.backups WHERE ready ORDER BY generation DESC LIMIT 1"
	r.want(isLarge, "true")
	r.retain(r.shop, time.Millisecond)
	proctest.Eventually(t, "every order to be pruned", func() bool { return !r.hasReservations() })
	r.syncOnce()
	r.want(isLarge, "false")
	r.redis.Do("FLUSHALL")
	r.restore(0)
	r.wantSold(r.shop, 1+large)
}

func TestADamagedBackupIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.wantExit(r.start(nil, "restore", r.url, "--yes", "-c", "shop"), 6, "no backup")
	for i := range 3 {
		r.sell(r.shop, fmt.Sprint(i, "-"), 1)
		r.syncOnce()
	}
	r.check(r.shop.Delete(t.Context(), true))
	must(r.db.Exec(t.Context(), "CREATE TABLE intact AS SELECT * FROM inventory.backup_parts"))(t)
	for _, damage := range []string{
		"UPDATE inventory.backup_parts SET data = set_byte(data, 20, get_byte(data, 20) # 1) WHERE part = 0",
		"DELETE FROM inventory.backup_parts WHERE part = 1",
		"DELETE FROM inventory.backup_parts WHERE part = (SELECT max(part) FROM intact)",
	} {
		must(r.db.Exec(t.Context(), damage))(t)
		if logs := r.restore(3); !strings.Contains(logs, "is damaged") {
			t.Errorf("%s: %s", damage, logs)
		}
		if check := must(r.shop.CheckCursor(t.Context(), ""))(t); check.GetCatalog() != nil {
			t.Errorf("%s: the restore has left %v", damage, check)
		}
		must(r.db.Exec(t.Context(), "TRUNCATE inventory.backup_parts; INSERT INTO inventory.backup_parts SELECT * FROM intact"))(t)
	}
	r.restore(0)
	r.wantSold(r.shop, 3)
}

func TestTheTablesAreNeverAheadOfTheBackup(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "first-", 1)
	p := r.sync()
	r.awaitBackup(p, r.shop)
	must(r.db.Exec(t.Context(), `CREATE TABLE leads (events bigint);
		CREATE FUNCTION note_lead() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO leads SELECT NEW.sequence - max(sequence) FROM inventory.backups WHERE ready; RETURN NEW; END $$;
		CREATE TRIGGER note_lead AFTER UPDATE ON inventory.catalogs FOR EACH ROW EXECUTE FUNCTION note_lead()`))(t)
	r.sell(r.shop, "order-", 3000)
	r.awaitBackup(p, r.shop)
	r.want("SELECT max(events) FROM leads", "0")
}

func TestAnIdleCatalogCostsNoCalls(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	other := r.client.Catalog("other")
	r.sell(r.shop, "order-", 1)
	p := r.sync()
	r.awaitBackup(p, r.shop)
	// Each call of ReadCopy writes the generation's row. Each order of the other catalog takes a round.
	const version = "SELECT xmin FROM inventory.backups WHERE catalog = 'shop'"
	var before string
	for round := range 6 {
		r.sell(other, fmt.Sprint(round, "-"), 1)
		if r.awaitBackup(p, other); round == 2 {
			before = r.value(version)
		}
	}
	r.want(version, before)
}

func TestSyncFollowsACatalogThatMoves(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "before-", 3)
	p := r.sync()
	r.awaitBackup(p, r.shop)
	r.redis = redistest.Start(t)
	target := proctest.StartReplica(t, "--redis", r.redis.URL()).Addr()
	r.run("move", "--to", target, "--yes")
	// A catalog that has moved away is no failure.
	r.syncOnce()
	p.Terminate()

	r.connect(target)
	r.sell(r.shop, "after-", 2)
	r.syncOnce()
	r.want(ordersByCatalog, "shop=5")
	r.wantRestorable()
}
