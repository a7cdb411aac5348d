package conn_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// A renamedShard is a primary with two replicas, which INFO replication names otherwise than the
// Cluster or the Sentinels do.
type renamedShard struct {
	url      string
	primary  *redistest.Server
	replicas []*redistest.Server
	key      string
}

func relink(primary *redistest.Server, replicas []*redistest.Server, name func(i int) string) {
	for i, replica := range replicas {
		replica.Do("CONFIG", "SET", "replica-announce-ip", name(i))
		replica.Do("CLIENT", "KILL", "TYPE", "master")
	}
	primary.WaitUntil("the replicas to have their new names", func() bool {
		return !strings.Contains(primary.Text("INFO", "replication"), "ip=127.0.0.1")
	})
	primary.AwaitReplicas(len(replicas))
}

func startShard(t *testing.T) renamedShard {
	cluster := redistest.StartCluster(t, redistest.Binary(t), 2, 0, 0)
	shard := cluster.Shards[0]
	return renamedShard{url: cluster.URL(), primary: shard[0], replicas: shard[1:], key: cluster.TagOn(0, "c")}
}

var renamedShards = map[string]func(t *testing.T) renamedShard{
	"cluster with host names": func(t *testing.T) renamedShard {
		s := startShard(t)
		for _, replica := range s.replicas {
			if _, err := replica.Try("CONFIG", "SET", "cluster-announce-ip", "localhost"); err != nil {
				t.Skipf("this server announces only IP addresses: %v", err)
			}
		}
		s.primary.WaitUntil("the names to spread", func() bool {
			return strings.Count(s.primary.Text("CLUSTER", "NODES"), " localhost:") == len(s.replicas)
		})
		return s
	},
	// No lookup could match these names, and nothing dials them.
	"cluster with private addresses": func(t *testing.T) renamedShard {
		s := startShard(t)
		relink(s.primary, s.replicas, func(i int) string { return fmt.Sprint("replica", i, ".invalid") })
		return s
	},
	"sentinel with host names": func(t *testing.T) renamedShard {
		group := redistest.StartGroup(t, redistest.Binary(t), 2)
		for _, sentinel := range group.Sentinels {
			sentinel.Do("SENTINEL", "CONFIG", "SET", "resolve-hostnames", "yes")
		}
		s := renamedShard{url: group.URL(), primary: group.Members[0].Server, key: "k"}
		s.replicas = []*redistest.Server{group.Members[1].Server, group.Members[2].Server}
		relink(s.primary, s.replicas, func(int) string { return "localhost" })
		return s
	},
}

func onRenamedShards(t *testing.T, test func(t *testing.T, s renamedShard)) {
	t.Parallel()
	for name, start := range renamedShards {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func TestReplicasWithTwoNames(t *testing.T) {
	onRenamedShards(t, func(t *testing.T, s renamedShard) {
		// The very first call sells.
		wantReply(t, open(t, replicated(t, s.url)), s.key, "1/1/")
		db := open(t, config(t, s.url))
		wantReply(t, db, s.key, "2/1/")

		// A silent replica is waited for until it is declared down, and not until Redis drops it.
		s.replicas[0].Freeze()
		runs := succeed(t, db, s.key)
		if s.primary.OnlineReplicas() != 2 {
			t.Error("selling resumed only when Redis dropped the replica")
		}
		live := s.replicas[1].Connect()
		if db.Clustered() {
			live.Do("READONLY")
		}
		if got := fmt.Sprintf("%s", live.Do("HGET", s.key, "n")); got != runs {
			t.Errorf("the live replica has %s of %s writes", got, runs)
		}

		// The one that is down is no excuse for the other.
		s.replicas[1].Freeze()
		if reply, err := run(db, s.key); err == nil {
			t.Errorf("%q was acknowledged with both replicas frozen", reply)
		}
	})
}

func TestStrandedReplicaWithTwoNamesStillPausesSales(t *testing.T) {
	onRenamedShards(t, func(t *testing.T, s renamedShard) {
		running := open(t, config(t, s.url))
		succeed(t, running, s.key)
		s.replicas[1].Do("CONFIG", "SET", "masterauth", "wrong")
		s.replicas[1].Do("CLIENT", "KILL", "TYPE", "master")
		for _, db := range []*conn.DB{running, open(t, config(t, s.url))} {
			_, err := run(db, s.key)
			wantError(t, err, "has just been cut off")
		}
		succeed(t, running, s.key)
	})
}

// A replica whose link is reset at the primary's end alone goes on calling it up.
func TestReplicaThatOnlyClaimsItsLinkIsNotBelieved(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, redistest.Binary(t), 2)
	primary := group.Members[0]
	// This replica of a tool's is unknown to the Sentinels, and must not pass for the one that leaves.
	stranger := primary.StartReplica("--replica-announced", "no")
	running := open(t, config(t, group.URL()))
	succeed(t, running, "k")

	relay := redistest.NewProxy(t, primary.Addr())
	host, port, _ := net.SplitHostPort(relay.Addr())
	replica := group.Members[2]
	replica.Do("REPLICAOF", host, port)
	replica.WaitUntil("the link to be up", func() bool { return replica.Info("master_link_status") == "up" })
	primary.AwaitReplicas(3)
	succeed(t, running, "k")

	relay.HangUpOnRedis()
	primary.WaitUntil("the replica to leave", func() bool { return primary.OnlineReplicas() == 2 })
	if reply, err := run(running, "k"); err == nil {
		t.Errorf("%q was acknowledged, with the tool's replica in place of the member", reply)
	}
	succeed(t, running, "k")

	stranger.Kill()
	primary.WaitUntil("the tool to leave", func() bool { return primary.OnlineReplicas() == 1 })
	_, err := run(open(t, config(t, group.URL())), "k")
	if wantError(t, err, "has just been cut off"); replica.Info("master_link_status") != "up" {
		t.Error("the replica noticed, so its claim was not tested")
	}
}

func TestHiddenReplicasAreNotTakenForCutOff(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, redistest.Binary(t), 2)
	group.Members[0].Proxy.HideReplicas()
	wantReply(t, open(t, replicated(t, group.URL())), "k", "1/1/")
}
