package sync_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/pgtest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

func metricsAt(addr string) string {
	response, err := http.Get("http://" + addr + "/metrics")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // Every caller waits for a text.
	return string(text)
}

func TestNoCatalogStopsTheOthers(t *testing.T) {
	t.Parallel()
	r, metrics := newRig(t, 1), proctest.FreeAddr(t)
	deleted, frozen, crowded := r.client.Catalog("deleted"), r.client.Catalog("frozen"), r.client.Catalog("crowded")
	for _, catalog := range []*client.Catalog{deleted, frozen, crowded} {
		r.sell(catalog, "order-", 1)
	}
	for i := range inventory.MaxReaders {
		_, _, err := crowded.CreateReader(t.Context(), fmt.Sprint("reader-", i), false)
		r.check(err)
	}
	must(frozen.Freeze(t.Context(), "a recall"))(t)
	r.wantExit(r.sync("--once"), 3, `catalog "crowded"`)
	r.want(ordersByCatalog, "deleted=1 frozen=1")

	p := r.sync("--metrics-listen", metrics)
	const aside = `inventory_sync_set_aside{catalog="crowded",part="tables"} 1`
	p.WaitUntil("the metric", func() bool { return strings.Contains(metricsAt(metrics), aside) })
	r.check(deleted.Delete(t.Context(), true))
	p.WaitLog(`Catalog "deleted" was deleted, and is archived`)
	r.sell(r.shop, "order-", 2)
	r.awaitWritten(p, r.shop)

	r.check(crowded.DeleteReader(t.Context(), "reader-0"))
	p.WaitLog(`Going on with catalog "crowded"`)
	if text := metricsAt(metrics); strings.Contains(text, "inventory_sync_set_aside{") || !strings.Contains(text, "inventory_sync_working 1") {
		t.Error(text)
	}
	r.want(ordersByCatalog, "crowded=1 deleted=1 frozen=1 shop=2")
}

func TestANameThatIsUsedAgainAndAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "first-", 3)
	r.syncOnce("-c", "shop", "--archive")
	for _, prefix := range []string{"second-", "third-"} {
		r.check(r.shop.Delete(t.Context(), true))
		r.sell(r.shop, prefix, 2)
	}
	r.wantExit(r.sync("--once"), 3, "the tables lack its last events")
	r.syncOnce()
	r.want(ordersByCatalog, "shop=2 shop@1=3")
	r.wantEqualTables(r.shop)
}

func TestARefusedArchiveMarksNothing(t *testing.T) {
	t.Parallel()
	r, metrics := newRig(t, 1), proctest.FreeAddr(t)
	r.sell(r.shop, "order-", 1)
	r.syncOnce()
	r.sell(r.shop, "unwritten-", 2)
	must(r.db.Exec(t.Context(), "ALTER TABLE inventory.events ADD CONSTRAINT stuck CHECK (false) NOT VALID"))(t)
	r.wantExit(r.sync("-c", "shop", "--archive"), 1, "stuck")
	r.want("SELECT archived FROM inventory.catalogs", "false")

	r.check(r.shop.Delete(t.Context(), true))
	r.wantExit(r.sync("--once"), 3, "the tables lack its last events: 3 to 4")
	// The alert outlasts the process that found the deletion.
	r.sync("--metrics-listen", metrics).WaitUntil("the metric", func() bool {
		return strings.Contains(metricsAt(metrics), `inventory_sync_missed_events{catalog="shop"} 2`)
	})
}

// newRigWithTokens takes lines of the tokens file. The rig's own token is that of the admin ada.
func newRigWithTokens(t *testing.T, lines ...string) *rig {
	tokens := filepath.Join(t.TempDir(), "tokens")
	r := &rig{T: t, redis: redistest.Start(t), postgres: pgtest.Start(t), token: "a-token-for-the-admin"}
	r.check(os.WriteFile(tokens, []byte(strings.Join(append(lines, r.token+" admin name=ada"), "\n")), 0o600))
	r.connect(proctest.StartReplica(t, "--redis", r.redis.URL(), "--tokens-file", tokens).Addr())
	return r
}

func TestTokensForSomeCatalogsOrTooFewCalls(t *testing.T) {
	t.Parallel()
	const forShop, forOther, forCounts = "a-token-for-the-shop", "a-token-for-the-other", "a-token-for-the-counts"
	r := newRigWithTokens(t, forShop+" reserve shop", forOther+" reserve other", forCounts+" counts")
	r.sell(r.shop, "order-", 1)
	r.sell(r.client.Catalog("other"), "order-", 2)
	r.wantExit(r.sync("--once", "--token", forCounts), 1, `catalog "shop"`)
	r.syncOnce("--token", forShop)
	r.syncOnce("--token", forOther)
	r.want(ordersByCatalog, "other=2 shop=1")
	r.want("SELECT bool_or(archived) FROM inventory.catalogs", "false")
}

func TestADeletedCatalogIsArchivedAndCanBeRestored(t *testing.T) {
	t.Parallel()
	const writer = "a-token-for-the-writer"
	r := newRigWithTokens(t, writer+" reserve name=sync")
	r.sell(r.shop, "order-", 3)
	p := r.sync("--token", writer)
	r.awaitBackup(p, r.shop)
	const deletion = "SELECT (archived, deleted_by, delete_reason, missed_events) FROM inventory.catalogs WHERE catalog = 'shop'"

	r.check(r.shop.DeleteWith(t.Context(), client.Deletion{Force: true, Reason: "mistake"}))
	p.WaitLog(`deleted by "ada"`)
	r.want(deletion, "(t,ada,mistake,0)")
	r.restore(0)
	r.sell(r.shop, "next-", 1)
	r.awaitBackup(p, r.shop)
	r.want(deletion, "(f,,,0)")
	r.want(ordersByCatalog, "shop=4")

	// This time the name is taken before anyone notices.
	r.check(r.shop.Delete(t.Context(), true))
	r.sell(r.shop, "usurper-", 1)
	p.WaitLog(`now under "shop@1"`)
	r.awaitBackup(p, r.shop)
	r.check(r.shop.Delete(t.Context(), true))
	r.start(nil, "restore", r.url, "--yes", "-c", "shop", "--from-catalog", "shop@1").ExitCode()
	must(r.shop.Thaw(t.Context()))(t)
	r.wantSold(r.shop, 4)
	p.WaitUntil("the archive to get its name back", func() bool { return r.value(ordersByCatalog) == "shop=4 shop@2=1" })
	r.awaitBackup(p, r.shop)
	r.wantEveryEvent(r.shop)
}

func TestEventsThatWerePrunedUnwritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "written-", 1)
	r.syncOnce()
	r.check(r.shop.DeleteReader(t.Context(), r.value("SELECT name FROM inventory.reader")))
	r.sell(r.shop, "pruned-", 1)
	r.retain(r.shop, 50*time.Millisecond)
	r.awaitPruned(r.shop, "pruned-0")
	r.retain(r.shop, 0)
	r.sell(r.shop, "kept-", 2)
	r.wantExit(r.sync("--once"), 3, "--archive --accept-pruned")
	r.syncOnce("-c", "shop", "--archive", "--accept-pruned")
	r.want(ordersByCatalog, "shop=2 shop@1=1")
	r.want("SELECT archived FROM inventory.catalogs WHERE catalog = 'shop'", "false")
}

func TestSeveralCatalogs(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	for _, name := range []string{"a", "b", "c", "d"} {
		r.sell(r.client.Catalog(name), "order-", 1)
	}
	r.wantExit(r.sync("--once", "-c", "Bad Name", "-c", "a"), 2, "catalog")
	r.syncOnce("-c", "d", "--catalog=a", "-cb")
	r.want(ordersByCatalog, "a=1 b=1 d=1")
}
