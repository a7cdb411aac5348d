package conn_test

import (
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// A partition that resets connections looks at first like a replica that has left,
// and that replica may be the next primary.
func TestStrandedReplicaPausesSalesUntilAPartitionWouldShow(t *testing.T) {
	t.Parallel()
	strand := func(t *testing.T, db *conn.DB, key string, replica *redistest.Server) {
		succeed(t, db, key)
		replica.Do("CONFIG", "SET", "masterauth", "wrong")
		replica.Do("CLIENT", "KILL", "TYPE", "master")
		_, err := run(db, key)
		wantError(t, err, "has just been cut off")
		succeed(t, db, key)
	}
	t.Run("sentinel", func(t *testing.T) {
		t.Parallel()
		group := redistest.StartGroup(t, redistest.Binary(t), 2)
		strand(t, open(t, config(t, group.URL())), "k", group.Members[2].Server)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		cluster := redistest.StartCluster(t, redistest.Binary(t), 2)
		strand(t, open(t, config(t, cluster.URL())), "k", cluster.Shards[0][2])
	})
}

// A partition may reach the replica a moment before it reaches the majority.
func TestReplicaThatVanishesPausesSales(t *testing.T) {
	t.Parallel()
	vanish := func(t *testing.T, db *conn.DB, replica *redistest.Server) {
		succeed(t, db, "k")
		replica.Kill()
		_, err := run(db, "k")
		wantError(t, err, "has just left")
		succeed(t, db, "k")
	}
	t.Run("sentinel", func(t *testing.T) {
		t.Parallel()
		group := redistest.StartGroup(t, redistest.Binary(t), 2)
		vanish(t, open(t, config(t, group.URL())), group.Members[2].Server)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		cluster := redistest.StartCluster(t, redistest.Binary(t), 2)
		vanish(t, open(t, config(t, cluster.URL())), cluster.Shards[0][2])
	})
}

func TestProcessThatStartsJustAfterAReplicaIsStrandedPausesToo(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 2)
	cluster.Shards[0][2].Do("CONFIG", "SET", "masterauth", "wrong")
	cluster.Shards[0][2].Do("CLIENT", "KILL", "TYPE", "master")
	db := open(t, config(t, cluster.URL()))
	_, err := run(db, "k")
	wantError(t, err, "has just been cut off")
	succeed(t, db, "k")
}

func TestSmallerSideOfAClusterAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 2, 0, 0)
	db, key := open(t, config(t, cluster.URL())), cluster.TagOn(0, "c")
	succeed(t, db, key)
	// From here, servers that refuse connections cannot be told from servers beyond a partition.
	for _, beyond := range []*redistest.Server{cluster.Shards[1][0], cluster.Shards[2][0], cluster.Shards[0][2]} {
		beyond.Kill()
	}
	// Calls must keep failing after the first pause, until the primary itself reports the Cluster down.
	proctest.Eventually(t, "the primary to call the Cluster down", func() bool {
		if reply, err := run(db, key); err == nil {
			t.Fatalf("%q was acknowledged", reply)
		}
		return !cluster.Shards[0][0].ClusterIsUp()
	})
}
