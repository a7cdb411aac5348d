package conn_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

func TestKeysFindTsuccessorShardsAndADeadOneStopsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 0, 0, 0)
	db := open(t, config(t, "redis+cluster://"+cluster.Shards[0][0].Addr()))
	keys := []string{"", "{}", "a{}b{c}", "{{a}}", "}{", "库存:{鞋}:x"}
	for i := range 200 {
		keys = append(keys, fmt.Sprintf("inventory:{c%d}:meta", i))
	}
	calls := make([]conn.Call, len(keys))
	for i := range calls {
		calls[i] = conn.Call{Script: count, Keys: keys[i : i+1]}
	}
	db.Run(calls)
	for _, shard := range cluster.Shards {
		if moved := shard[0].Info("errorstat_MOVED"); moved != "" {
			t.Errorf("a call went to the wrong shard: MOVED %s", moved)
		}
	}
	if found, err := db.ScanKeys(t.Context(), "*"); err != nil || len(found) != len(keys) {
		t.Errorf("scanned %d of %d keys: %v", len(found), len(keys), err)
	}

	dead := cluster.Shards[0][0]
	dead.Kill()
	db.Run(calls)
	var alive []string
	for i, call := range calls {
		if db.Shard(keys[i]) == dead.Addr() {
			wantError(t, call.Err, dead.Addr())
		} else if alive = append(alive, keys[i]); string(call.Reply) != "2/0/" {
			t.Errorf("%q: got %q, %v", keys[i], call.Reply, call.Err)
		}
	}
	found, err := db.ScanKeys(t.Context(), "*")
	if slices.Sort(found); err == nil || !slices.Equal(found, slices.Sorted(slices.Values(alive))) {
		t.Errorf("scanned %d keys and %v; want %d and an error", len(found), err, len(alive))
	}
	if err := errors.Join(db.Health(), open(t, config(t, cluster.URL())).Health()); err != nil {
		t.Errorf("health with one dead shard: %v", err)
	}
	cluster.Shards[1][0].Kill()
	proctest.Eventually(t, "health to fail with the Cluster down", func() bool { return db.Health() != nil })
}

func TestEveryShardIsChecked(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 0, 0)
	weak := cluster.Shards[1][0]
	weak.Do("CONFIG", "SET", "appendfsync", "everysec")
	wantError(t, openError(t, cluster.URL()), weak.Addr(), "appendfsync is everysec")
}

func TestMigrationRunsEachCallOnce(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 0, 1)
	db := open(t, config(t, cluster.URL()))
	tag := cluster.TagOn(0, "c")
	keys := []string{"{" + tag + "}a", "{" + tag + "}b"}
	wantReply(t, db, keys[0], "1/0/")
	wantReply(t, db, keys[1], "1/0/")

	var got []string
	step := func(_, _ int) {
		calls := []conn.Call{{Script: count, Keys: keys}}
		if db.Run(calls); errors.Is(calls[0].Err, conn.ErrTryAgain) {
			got = append(got, "try again")
		} else if got = append(got, string(calls[0].Reply)); calls[0].Err != nil {
			t.Error(calls[0].Err)
		}
	}
	cluster.MigrateClassically(cluster.Slot(tag), 0, 1, step)
	step(2, 0)
	// The first call runs on the source, and the second finds its keys on both shards. The third
	// follows an ASK to the target, which has a replica, and the fourth runs there after the move.
	if want := []string{"2/0/", "try again", "3/1/", "4/1/"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if shard := db.Shard(keys[0]); shard != cluster.Shards[1][0].Addr() {
		t.Errorf("the key's shard is still %s", shard)
	}
}

func TestClusterFailovers(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 2, 0, 0)
	db := open(t, config(t, cluster.URL()))
	key, shard := cluster.TagOn(0, "c"), cluster.Shards[0]
	wantReply(t, db, key, "1/1/")

	// A frozen replica is waited for until the Cluster calls it dead.
	shard[2].Freeze()
	succeed(t, db, key)
	shard[2].Resume()
	cluster.AwaitWhole()

	// A frozen primary sends no redirect, so the new one must be found by asking the other nodes.
	shard[0].Freeze()
	proctest.Eventually(t, "a new primary", func() bool { return db.Shard(key) != shard[0].Addr() })
	shard[0].Kill()
	primary := cluster.Primary(0)
	primary.AwaitReplicas(1)
	wantStored(t, primary, key, succeed(t, db, key))

	proctest.Eventually(t, "the Cluster to know the new replica", func() bool {
		return len(primary.Do("CLUSTER", "REPLICAS", primary.ID()).([]any)) == 1
	})
	for _, s := range shard {
		if s != primary {
			s.Kill()
		}
	}
	fail(t, db, key, "no replica online")
	_, err := run(open(t, config(t, cluster.URL())), key)
	wantError(t, err, "no replica online")
}

func TestPrimaryThatHasNotHeardOfAPromotionAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 2)
	primary, successor := cluster.Shards[0][0], cluster.Shards[0][1]
	db := open(t, config(t, "redis+cluster://"+primary.Addr()))
	wantReply(t, db, "k", "1/1/")

	// A reset makes a primary of the replica, as a takeover does, but tells nobody until it is pinged.
	successor.Do("CLUSTER", "RESET", "SOFT")
	_, err := run(db, "k")
	if heard := len(primary.Do("CLUSTER", "REPLICAS", primary.ID()).([]any)) == 1; !heard {
		wantError(t, err, "failover is in progress")
	}
	succeed(t, db, "k")
}
