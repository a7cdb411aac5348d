package sync_test

import (
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// otherDeployment returns a rig with the same database, and a Redis and a replica of its own.
func (r *rig) otherDeployment() *rig {
	other := &rig{T: r.T, redis: redistest.Start(r), postgres: r.postgres}
	other.connect(proctest.StartReplica(r, "--redis", other.redis.URL()).Addr())
	return other
}

// awaitFollowing waits until a running sync has told its peers that it follows a catalog.
func (r *rig) awaitFollowing(p *proctest.Process, catalog *client.Catalog) {
	r.Helper()
	r.awaitBackup(p, catalog)
	p.WaitUntil("a heartbeat", func() bool {
		return r.value("SELECT EXISTS (SELECT FROM inventory.instances WHERE $1 = ANY(catalogs))", catalog.Name()) == "true"
	})
}

func TestAStagingDeploymentCannotWriteTheOriginalsBackup(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "real-", 2)
	p := r.sync()
	r.awaitFollowing(p, r.shop)
	staging := r.otherDeployment()
	staging.restore(0)
	staging.sell(staging.shop, "fake-", 3)
	mistaken := staging.sync()
	staging.wantExit(staging.sync("--once"), 3, "from another deployment")
	mistaken.WaitLog("from another deployment")
	// A peer on the same deployment is welcome.
	r.sell(r.shop, "later-", 1)
	r.syncOnce()

	// The mistaken one goes on with another catalog, and leaves the shop alone even with nobody to follow it.
	p.Terminate()
	for _, name := range []string{"first", "second"} {
		staging.sell(staging.client.Catalog(name), "order-", 1)
		staging.awaitFollowing(mistaken, staging.client.Catalog(name))
	}
	mistaken.Terminate()
	r.want(ordersByCatalog, "first=1 second=1 shop=3")
	r.wantRestorable()
}

func TestCatalogsMoveOneByOneWithASyncOnEachSide(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	stays := r.client.Catalog("stays")
	r.sell(r.shop, "before-", 2)
	r.sell(stays, "before-", 1)
	old := r.sync()
	r.awaitFollowing(old, r.shop)
	r.awaitFollowing(old, stays)
	target := r.otherDeployment()
	p := target.sync()
	p.WaitLog(`Setting aside catalog "shop"`)

	r.run("move", "--to", target.addrs[0], "--yes")
	target.sell(target.shop, "after-", 1)
	target.awaitBackup(p, target.shop)
	old.WaitLog(`Catalog "shop" has moved`)
	r.syncOnce()
	r.check(r.shop.Delete(t.Context(), true))
	r.syncOnce()
	for _, absent := range []*client.Catalog{r.shop, target.client.Catalog("stays")} {
		if check := must(absent.CheckCursor(t.Context(), ""))(t); check.GetCatalog() != nil {
			t.Errorf("sync has frozen %v", check)
		}
	}
	if strings.Contains(old.Logs(), "lost data") {
		t.Error(old.Logs())
	}
	p.Terminate()
	old.Terminate()
	r.want(ordersByCatalog, "shop=3 stays=1")
	target.wantRestorable()
}

func TestAKilledSyncHoldsUpNeitherAFreezeNorItsSuccessor(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "kept-", 1)
	goBack := r.snapshot()
	r.sell(r.shop, "lost-", 1)
	p := r.sync()
	r.awaitFollowing(p, r.shop)
	p.Kill()
	goBack()
	r.wantExit(r.sync("--once"), 3, `Froze catalog "shop"`)
	r.restore(0)
	r.syncOnce()
	r.wantEqualTables(r.shop)
}
