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

func TestTheManualGetsACatalogBackFromUnderItsSuccessor(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	drop := r.client.Catalog("spring-drop")
	r.sell(drop, "old-", 3)
	r.syncOnce()
	r.check(drop.Delete(t.Context(), true))
	r.sell(drop, "new-", 2)
	r.syncOnce()
	t.Log(r.start(nil, "restore", r.url, "--yes", "-c", "spring-drop", "--from-catalog", "spring-drop@1").ExitCode())
	_, _ = drop.Thaw(t.Context())
	r.wantSold(drop, 5)
	r.syncOnce()
	r.wantEqualTables(drop)
	r.want(ordersByCatalog, "spring-drop=5 spring-drop@2=2")
	t.Fail()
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
