package sync_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
)

// snapshot saves Redis's files. The function that it returns puts them back while every replica is
// replaced, so that no replica can notice the loss.
func (r *rig) snapshot() (goBack func()) {
	data, saved := filepath.Join(r.redis.Dir(), "appendonlydir"), r.TempDir()
	r.redis.Freeze()
	r.check(os.CopyFS(saved, os.DirFS(data)))
	r.redis.Resume()
	return func() {
		r.replicas[0].Kill()
		r.redis.Kill()
		r.check(os.RemoveAll(data))
		r.check(os.CopyFS(data, os.DirFS(saved)))
		r.redis.Restart()
		r.replicas[0].Restart()
	}
}

func TestALossIsFrozenUntilItIsRestored(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	other := r.client.Catalog("other")
	r.stock(r.shop, client.NewStock{SKU: "last", Quantity: 1})
	p := r.sync("--keep=0s")
	r.awaitBackup(p, r.shop)
	goBack := r.snapshot()
	r.reserve(client.Order{ID: "first", Items: one("last")})
	r.awaitWritten(p, r.shop)

	goBack()
	p.WaitLog(`Froze catalog "shop"`)
	if _, err := r.shop.Reserve(t.Context(), client.Order{ID: "second", Items: one("last")}); !errors.Is(err, client.ErrFrozen) {
		t.Fatalf("the last unit: %v", err)
	}
	// Neither later rounds nor a new process replace the generation that has the order.
	r.sell(other, "order-", 1)
	r.awaitBackup(p, other)
	r.wantExit(r.sync("--once", "--keep=0s"), 3, "inventoryctl restore -c shop")

	r.restore(0)
	must(r.shop.GetReservation(t.Context(), "first"))(t)
	r.sell(r.shop, "later-", 2)
	r.awaitBackup(p, r.shop)
	p.Terminate()
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.want(ordersByCatalog, "other=1 shop=3")
}

// The ledger grows past the tables' position, with other events under the same numbers.
func TestALossThatSalesHaveCoveredIsNoticed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "kept-", 3)
	r.syncOnce()
	goBack := r.snapshot()
	r.sell(r.shop, "lost-", 2)
	r.syncOnce()
	goBack()
	r.sell(r.shop, "new-", 4)
	r.wantExit(r.sync("--once"), 3, `Froze catalog "shop"`)
	r.restore(0)
	r.wantSold(r.shop, 9)
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.want(ordersByCatalog, "shop=9")
}

func TestALossThatOnlyTheBackupKnowsIsNoticed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "kept-", 1)
	r.syncOnce()
	goBack := r.snapshot()
	r.sell(r.shop, "lost-", 2)
	must(r.db.Exec(t.Context(), "ALTER TABLE inventory.events ADD CONSTRAINT stuck CHECK (false) NOT VALID"))(t)
	r.wantExit(r.sync("--once"), 1, "stuck")
	must(r.db.Exec(t.Context(), "ALTER TABLE inventory.events DROP CONSTRAINT stuck"))(t)
	goBack()
	r.wantExit(r.sync("--once"), 3, `Froze catalog "shop"`)
	r.restore(0)
	r.syncOnce()
	r.want(ordersByCatalog, "shop=3")
}

func TestEventsBeyondTheBackupAreReportedAsMissing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "kept-", 1)
	goBack := r.snapshot()
	r.sell(r.shop, "saved-", 1)
	r.syncOnce()
	r.sell(r.shop, "lost-", 7)
	r.syncOnce("--no-backup")
	goBack()
	r.restore(5)
	if freeze := must(r.shop.CheckCursor(t.Context(), ""))(t).GetCatalog().GetFreeze(); freeze.GetMissingEvents() != 7 {
		t.Errorf("got %v, want 7 missing events", freeze)
	}
}

func TestAThawWithoutTheLostEventsRewindsTheTables(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	ctx := t.Context()
	r.sell(r.shop, "kept-", 3)
	r.stock(r.shop, client.NewStock{SKU: "stalls", Rows: []client.Row{{Name: "A", Seats: 10}}})
	r.reserve(client.Order{ID: "held", Items: []client.Item{inRow("stalls", "A", 1, 2)}, Hold: time.Hour})
	r.syncOnce()
	goBack := r.snapshot()
	must(r.shop.Confirm(ctx, "held"))(t)
	r.reserve(client.Order{ID: "lost", Items: []client.Item{inRow("stalls", "A", 3)}})
	r.reserve(client.Order{ID: "sent-again", Items: one("mug")})
	r.run("return", "kept-0")
	r.syncOnce()

	goBack()
	p := r.sync("--keep=0s")
	p.WaitLog(`Setting aside catalog "shop"`)
	r.reserve(client.Order{ID: "sent-again", Items: one("mug"), Override: true})
	must(r.shop.Thaw(ctx))(t)
	p.WaitLog(`are now under "shop@1"`)
	r.awaitBackup(p, r.shop)
	p.Terminate()
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.want(ordersByCatalog, "shop=5 shop@1=4")
	r.want("SELECT string_agg(reservation_id, ' ') FROM inventory.reservations WHERE catalog = 'shop' AND sold_time IS NULL", "held")
	if got := r.runManual("A day's sales as CSV"); !regexp.MustCompile(`^sold_time.*\n(.*,shop,(kept-.|sent-again),,mug,1,0,\n){4}$`).MatchString(got) {
		t.Errorf("the day's sales:\n%s", got)
	}

	// The thaw was a mistake, and the archive's backup mends it.
	r.start(nil, "restore", r.url, "--yes", "-c", "shop", "--from-catalog", "shop@1").ExitCode()
	must(r.shop.Thaw(ctx))(t)
	must(r.shop.GetReservation(ctx, "lost"))(t)
	r.syncOnce()
	r.wantEqualTables(r.shop)
}

func TestTheTablesFollowARestoreToAnEarlierPoint(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "order-", 3)
	p := r.sync()
	r.awaitBackup(p, r.shop)
	point := now()
	r.run("return", "order-0")
	r.sell(r.shop, "later-", 1)
	r.awaitBackup(p, r.shop)

	r.restore(5, "--until", point)
	must(r.shop.Thaw(t.Context()))(t)
	p.WaitLog(`are now under "shop@1"`)
	p.Terminate()
	r.syncOnce()
	r.wantSold(r.shop, 4)
	r.wantEqualTables(r.shop)
}

func TestACatalogThatStartsAgainAfterAnEmptyRedisIsArchivedWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	goBack := r.snapshot()
	r.sell(r.shop, "old-", 3)
	r.syncOnce()
	goBack()
	r.wantExit(r.sync("--once"), 3, `Froze catalog "shop"`)
	must(r.shop.Thaw(t.Context()))(t)
	r.sell(r.shop, "new-", 5)
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.want(ordersByCatalog, "shop=5 shop@1=3")
}

// The previous release copied the whole ledger again after a loss, so its archives repeat orders.
func TestTheManualCountsAnOrderInAnArchiveOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "kept-", 1)
	r.run("ship", "kept-0")
	goBack := r.snapshot()
	r.stock(r.shop, client.NewStock{SKU: "lost"})
	r.wantExit(r.releasedSync("--once"), 0, "Wrote ")
	goBack()
	r.wantExit(r.releasedSync("-c", "shop", "--archive"), 0, "Wrote ")
	r.syncOnce()
	r.want(ordersByCatalog, "shop=1 shop@1=1")
	for heading, want := range map[string]string{
		"A day's sales as CSV": `^sold_time.*\n.*,shop,kept-0,,mug,1,0,\n$`,
		"A day's shipments":    `\n shop +\| mug +\| +1\n\(1 row\)`,
	} {
		if got := r.runManual(heading); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s:\n%s", heading, got)
		}
	}
}
