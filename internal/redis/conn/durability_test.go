package conn_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

func relaxed(t testing.TB, url string) conn.Config {
	c := config(t, url)
	c.Durability = conn.Relaxed
	return c
}

func replicated(t testing.TB, url string) conn.Config {
	c := config(t, redistest.Managed(url))
	c.Durability = conn.Replicated
	return c
}

// runRemedy runs the CONFIG SET that a refusal prints.
func runRemedy(server *redistest.Server, refusal error) {
	var remedy []any
	for word := range strings.FieldsSeq(regexp.MustCompile(`redis-cli CONFIG (.*)`).FindStringSubmatch(refusal.Error())[1]) {
		remedy = append(remedy, word)
	}
	server.Do("CONFIG", remedy...)
}

func TestRedisThatCanLoseWritesIsRefusedWithRemediesThatWork(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{
		"--appendonly no", "--appendfsync everysec", "--no-appendfsync-on-rewrite yes", "--appendonly no --appendfsync no",
	} {
		server := redistest.Start(t, strings.Fields(settings)...)
		err := openError(t, server.URL())
		wantError(t, err, "can forget", strings.TrimPrefix(strings.Fields(settings)[0], "--")+" is ", "\n  --durability=relaxed")
		wantReply(t, open(t, relaxed(t, server.URL())), "k", "1/0/")
		runRemedy(server, err)
		wantReply(t, open(t, config(t, server.URL())), "k", "2/0/")
	}
}

func TestEveryDurabilityRefusesEviction(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, c := range []conn.Config{config(t, server.URL()), replicated(t, server.URL()), relaxed(t, redistest.Managed(server.URL()))} {
		server.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
		_, err := conn.Open(t.Context(), c)
		if wantError(t, err, "maxmemory-policy is allkeys-lru"); strings.Contains(err.Error(), "--durability") {
			t.Errorf("it offers a durability, though none would do: %v", err)
		}
		runRemedy(server, err)
		open(t, c)
	}
}

func TestRefusalNamesTheDurabilityThatFits(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--appendonly", "no")
	managed := redistest.Managed(server.URL())
	wantError(t, openError(t, managed), "will not say", "\n  --durability=relaxed")
	server.StartReplica()
	wantError(t, openError(t, managed), "will not say", "\n  --durability=replicated")
	wantError(t, openError(t, server.URL()), "appendonly is no", "\n  --durability=replicated")
	wantReply(t, open(t, replicated(t, server.URL())), "k", "1/1/")

	server.Do("ACL", "SETUSER", "managed", "-info")
	_, err := conn.Open(t.Context(), replicated(t, server.URL()))
	wantError(t, err, "will not tell its version", "\n  --durability=relaxed")
	wantReply(t, open(t, relaxed(t, managed)), "k", "2/0/")
}

func TestWeakenedRedisFailsTheNextCallAndHealth(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory-policy", "volatile-lru")
	db := open(t, config(t, server.URL()))
	wantReply(t, db, "k", "1/0/")
	server.Do("CONFIG", "SET", "appendfsync", "no")
	_, err := run(db, "k")
	wantError(t, err, "appendfsync is no")
	proctest.Eventually(t, "health to fail", func() bool { return db.Health() != nil })
	_, err = run(db, "later")
	wantError(t, err, "appendfsync is no")
	server.Do("CONFIG", "SET", "appendfsync", "always")
	wantReply(t, db, "later", "1/0/")
}

func TestReplicatedAlwaysNeedsAReplica(t *testing.T) {
	t.Parallel()
	for name, front := range map[string]func(*redistest.Server) string{
		"listed": (*redistest.Server).URL,
		"hidden": func(s *redistest.Server) string {
			proxy := redistest.NewProxy(t, s.Addr())
			proxy.HideReplicas()
			return "redis://" + proxy.Addr()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary := redistest.Start(t, "--appendonly", "no")
			db := open(t, replicated(t, front(primary)))
			_, err := run(db, "refused")
			wantError(t, err, "no replica online", "--durability=replicated")
			if primary.Do("EXISTS", "refused") != int64(0) {
				t.Error("a call that could not be acknowledged was run")
			}
			replica := primary.StartReplica()
			for range 10 {
				wantStored(t, replica, "k", succeed(t, db, "k"))
			}
			replica.Freeze()
			if reply, err := run(db, "k"); err == nil {
				t.Errorf("%q was acknowledged with the replica frozen", reply)
			}
			replica.Resume()
			wantStored(t, replica, "k", succeed(t, db, "k"))
		})
	}
}

// A one-node Cluster whose user may not call INFO passes for one Redis, as Azure's Enterprise policy does.
func TestCrossSlotTurnsClusteredOn(t *testing.T) {
	t.Parallel()
	server := redistest.StartCluster(t, redistest.Binary(t), 0).Shards[0][0]
	server.Do("ACL", "SETUSER", "managed", "-info")
	db := open(t, relaxed(t, redistest.Managed(server.URL())))
	if db.Clustered() {
		t.Fatal("Clustered before any CROSSSLOT")
	}
	calls := []conn.Call{{Script: count, Keys: []string{"a", "b"}}}
	if db.Run(calls); !errors.Is(calls[0].Err, conn.ErrTryAgain) || !db.Clustered() {
		t.Fatalf("got %v and Clustered %t; want ErrTryAgain and true", calls[0].Err, db.Clustered())
	}
	wantReply(t, db, "a", "1/0/")
}

func TestMemoryIsSummedOverPrimaries(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 0, 0)
	for i, shard := range cluster.Shards {
		shard[0].Do("CONFIG", "SET", "maxmemory", fmt.Sprint(i+1, "gb"))
		shard[0].Do("SETRANGE", cluster.TagOn(i, "k"), 10<<20, "x")
	}
	if used, limit, err := open(t, config(t, cluster.URL())).Memory(t.Context()); used < 20<<20 || limit != 3<<30 || err != nil {
		t.Errorf("got %d of %d, %v", used, limit, err)
	}
	if used, limit, err := open(t, relaxed(t, "redis://"+miniredis.RunT(t).Addr())).Memory(t.Context()); used != 0 || limit != 0 || err != nil {
		t.Errorf("in memory: got %d of %d, %v", used, limit, err)
	}
}

func TestIdleProcessReconnectsAfterARestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	db := open(t, relaxed(t, server.URL()))
	before := db.Connections()
	server.Restart()
	proctest.Eventually(t, "a new connection", func() bool { return db.Connections() > before })
}
