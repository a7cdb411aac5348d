package sync_test

import (
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// Sequences are used again after a loss, so an archive has other events under the same numbers.
func TestARestoreTakesNoArchiveForTheCatalog(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "kept-", 1)
	r.syncOnce()
	shared, goBack := r.latest(r.shop), r.snapshot()
	r.sell(r.shop, "lost-", 10)
	r.syncOnce()
	goBack()
	r.wantExit(r.sync("--once"), 3, `Froze catalog "shop"`)
	must(r.shop.Thaw(t.Context()))(t)
	r.sell(r.shop, "new-", 1)
	sequence, moment := r.latest(r.shop), now()
	r.sell(r.shop, "last-", 1)

	r.syncOnce("--no-backup")
	if logs := r.restore(6); !strings.Contains(logs, "--from-catalog shop@1") {
		t.Error(logs)
	}
	r.syncOnce()
	r.wantSoldUntil(sequence, 2)
	r.wantSoldUntil(moment, 2)
	r.wantSoldUntil(shared, 1)
}

func TestADeletedCatalogComesBackOverItsSuccessor(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "old-", 3)
	r.syncOnce()
	r.check(r.shop.Delete(t.Context(), true))
	r.sell(r.shop, "new-", 2)
	r.syncOnce()
	// The successor's own stock is left out.
	r.restore(5, "--from-catalog", "shop@1")
	must(r.shop.Thaw(t.Context()))(t)
	r.wantSold(r.shop, 5)
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.want(ordersByCatalog, "shop=5 shop@2=2")
	if got := r.runManual("A day's sales as CSV"); strings.Count(got, ",mug,") != 5 {
		t.Errorf("the day's sales:\n%s", got)
	}
}

// Nothing was running that could have told the restore how old its file is.
func TestEventsThatARestoreFromAnOldFileLeftOutRaiseAnAlert(t *testing.T) {
	t.Parallel()
	r, metrics, file := newRig(t, 1), proctest.FreeAddr(t), t.TempDir()+"/shop.backup"
	goBack := r.snapshot()
	r.sell(r.shop, "kept-", 1)
	r.run("backup", file)
	r.sell(r.shop, "lost-", 4)
	r.syncOnce()
	goBack()
	r.run("restore", file, "--yes")
	r.sync("--metrics-listen", metrics).WaitUntil("the metric", func() bool {
		return strings.Contains(metricsAt(metrics), `inventory_sync_lost_events{catalog="shop@1"} 4`)
	})
}

func TestACatalogThatWasGivenUpGetsItsRowsBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	goBack := r.snapshot()
	r.sell(r.shop, "order-", 3)
	r.syncOnce()
	goBack()
	r.wantExit(r.sync("--once"), 3, `Froze catalog "shop"`)
	must(r.shop.Thaw(t.Context()))(t)
	r.syncOnce()
	const rows = "SELECT string_agg((catalog, archived, lost_events)::text, ' ') FROM inventory.catalogs"
	r.want(rows, "(shop@1,t,4)")
	r.restore(0)
	r.syncOnce()
	r.want(rows, "(shop,f,0)")
	r.wantEqualTables(r.shop)
}

func TestACatalogThatSellsAfterItsArchivingIsStillWatched(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	goBack := r.snapshot()
	r.sell(r.shop, "order-", 1)
	r.syncOnce("-c", "shop", "--archive")
	r.sell(r.shop, "later-", 1)
	r.syncOnce()
	goBack()
	r.wantExit(r.sync("--once"), 3, `Froze catalog "shop"`)
}
