package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func (r *rig) catalogNames() (names []string) {
	for token, more := "", true; more; more = token != "" {
		page := must(r.ListCatalogs(r.ctx, &pb.ListCatalogsRequest{PageSize: 7, PageToken: token}))
		for _, catalog := range page.GetCatalogs() {
			names = append(names, catalog.GetName())
		}
		token = page.GetNextPageToken()
	}
	return names
}

func TestUnreadableCatalogsAreListedWithTheirErrors(t *testing.T) {
	t.Parallel()
	const internal = pb.ErrorReason_ERROR_REASON_INTERNAL
	r := newRig(t, realRedis.start(t))
	cases := map[string]struct {
		field, value string
		want         pb.ErrorReason
	}{
		"sound": {"format", "2", 0}, "newer": {"format", "10", pb.ErrorReason_ERROR_REASON_FORMAT_TOO_NEW},
		"older": {"format", "0", internal}, "junk": {"format", "\xff3", internal}, "head": {"head", "junk", internal}, "type": {"", "", internal},
	}
	for name, c := range cases {
		must(r.InitStock(r.ctx, stockOf(name, "a", 1)))
		r.redis("HSET", store.Key(name, "meta"), c.field, c.value)
	}
	r.redis("SET", store.Key("type", "meta"), "not a hash")

	catalogs := must(r.ListCatalogs(r.ctx, &pb.ListCatalogsRequest{})).GetCatalogs()
	if len(catalogs) != len(cases) {
		t.Fatalf("ListCatalogs = %v", catalogs)
	}
	for _, c := range catalogs {
		calledNewer := strings.Contains(c.GetError().GetMessage(), "is newer")
		if c.GetError().GetReason() != cases[c.GetName()].want || calledNewer != (c.GetName() == "newer") {
			t.Errorf("got %v", c)
		}
	}
}

func TestEveryReplicaForgetsADeletedCatalog(t *testing.T) {
	t.Parallel()
	r := newRig(t, realRedis.start(t))
	r.init("a", 1)
	other := newRig(t, redisConfig(r))
	other.wantCounts("a", 0, 0)
	must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{}))
	proctest.Eventually(t, "both to forget it", func() bool {
		return r.store.Tracked()+other.store.Tracked() == 0 && r.redis("ZSCORE", format.RegistryKey, "default") == nil
	})
}

func TestListOfCatalogsOutlivesTheRegistry(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newRig(t, config)
		var want []string
		for i := range 20 {
			want = append(want, fmt.Sprintf("shop-%02d", i))
			must(r.InitStock(r.ctx, stockOf(want[i], "a", 1)))
		}
		r.redis("DEL", format.RegistryKey)
		if got := r.catalogNames(); !slices.Equal(got, want) {
			t.Fatalf("with no registry the catalogs are %v", got)
		}
		r.redis("ZREM", format.RegistryKey, want[3]) // as if a replica of format 1 had made it
		// A replica's first refill comes at a fixed time, and the later ones depend on how busy the machine is.
		newRig(t, redisConfig(r))
		proctest.Eventually(t, "the missing name", func() bool { return slices.Equal(r.catalogNames(), want) })
	})
}

func TestACatalogIsMadeWhileTheRegistrysShardIsAway(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 0, 0, 0)
	r := newRig(t, conn.Config{URL: cluster.URL()})
	registry, want := cluster.Shards[2][0], []string{cluster.TagOn(0, "silent"), cluster.TagOn(1, "dead")}
	registry.Do("EXISTS", format.RegistryKey) // on another shard this would be MOVED
	for i, away := range []func(){registry.Freeze, registry.Kill} {
		away()
		must(r.InitStock(r.ctx, stockOf(want[i], "a", 1)))
	}
	registry.Restart()
	slices.Sort(want)
	proctest.Eventually(t, "both to be listed", func() bool {
		page, _ := r.ListCatalogs(r.ctx, &pb.ListCatalogsRequest{})
		return slices.EqualFunc(page.GetCatalogs(), want, func(c *pb.Catalog, name string) bool { return c.GetName() == name })
	})
}

func TestBuyersOrdersArePagedFromTheIndex(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 100)
	for _, id := range []string{"m", "z", "a", "n", "b"} {
		r.batch(cart("", id, "ann", 0, "a"), cart("", "other "+id, "anna", 0, "a"))
	}
	r.redis("CONFIG", "RESETSTAT")
	var got string
	for token, more := "", true; more; more = token != "" {
		page := must(r.ListReservations(r.ctx, &pb.ListReservationsRequest{BuyerId: "ann", PageSize: 2, PageToken: token}))
		for _, reservation := range page.GetReservations() {
			got += reservation.GetReservationId()
		}
		token = page.GetNextPageToken()
	}
	if scanned := strings.Contains(string(r.redis("INFO", "commandstats").([]byte)), "hscan"); got != "abmnz" || scanned {
		t.Errorf("got the orders %q, by a scan: %v", got, scanned)
	}
}
