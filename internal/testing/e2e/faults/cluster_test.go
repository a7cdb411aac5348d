package faults_test

import (
	"slices"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/faults/sale"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// The last shard votes and has the list of catalogs, so it too needs the replicas that the durability asks for.
var clusterScenarios = []scenario{
	{"cluster/primary_killed", replicated, func(t *testing.T, d durability) plan {
		c := redistest.StartCluster(t, redistest.Binary(t), 2, d.fewestReplicas, d.fewestReplicas)
		var old *redistest.Server
		return plan{
			config: onShards(c, 0, 1),
			fault: func(s *sale.Sale) {
				old = c.Primary(0)
				s.Disturb(sale.Buyers, old.Addr(), old.Kill)
				s.Resumes(promoted(c.Shards[0], old))
			},
			repair: func() {
				old.Restart()
				c.AwaitWhole()
			},
		}
	}},
	{"cluster/forced_failover", strict, func(t *testing.T, d durability) plan {
		c := redistest.StartCluster(t, redistest.Binary(t), 2, 0, d.fewestReplicas)
		return plan{config: onShards(c, 0), repair: c.AwaitWhole, fault: func(s *sale.Sale) {
			// TAKEOVER asks nobody, so the old primary goes on taking writes until it learns of the takeover.
			old := c.Primary(0)
			successor := c.Shards[0][(slices.Index(c.Shards[0], old)+1)%len(c.Shards[0])]
			successor.Do("CLUSTER", "FAILOVER", "TAKEOVER")
			s.Resumes(promoted(c.Shards[0], old))
		}}
	}},
	{"cluster/shard_dead", strict, func(t *testing.T, d durability) plan {
		c := redistest.StartCluster(t, redistest.Binary(t), d.fewestReplicas, d.fewestReplicas, d.fewestReplicas)
		config, dead := onShards(c, 0, 1), c.Shards[0][0]
		for _, replica := range c.Shards[0][1:] {
			replica.Do("CONFIG", "SET", "cluster-replica-no-failover", "yes")
		}
		return plan{config: config, repair: c.AwaitWhole, fault: func(s *sale.Sale) {
			s.Disturb(sale.Buyers, "", dead.Freeze)
			s.Traffic(config.Catalogs[1])
			dead.Kill()
			s.Replicas[0].Restart()
			s.Replicas[1].WaitHealthy(s.Replicas[1].Addr())
			s.Traffic(config.Catalogs[1])
			dead.Restart()
			s.Resumes(func() bool { return dead.ClusterIsUp() && dead.OnlineReplicas() >= d.fewestReplicas })
		}}
	}},
	{"cluster/classic_migration", replicated, func(t *testing.T, d durability) plan {
		return movingSlot(t, d, redistest.Binary(t), func(s *sale.Sale, c *redistest.Cluster, slot, from, to int) {
			// Callers must meet each stage: all keys at the source, some at each end, all at the target.
			source := c.Primary(from)
			c.MigrateClassically(slot, from, to, func(moved, left int) {
				if moved == 0 || left == 0 {
					s.Traffic()
				} else if moved == 1 {
					before := source.Info("errorstat_TRYAGAIN")
					source.WaitUntil("a TRYAGAIN", func() bool { return source.Info("errorstat_TRYAGAIN") != before })
				}
			})
		})
	}},
	{"cluster/atomic_migration", strict, func(t *testing.T, d durability) plan {
		p := movingSlot(t, d, redistest.ModernBinary(t), func(_ *sale.Sale, c *redistest.Cluster, slot, from, to int) {
			c.MigrateAtomically(slot, from, to)
		})
		p.config.Preload = proctest.Sized(t, 10_000, 1_000_000)
		return p
	}},
}

// onShards sells one catalog on each of the shards.
func onShards(c *redistest.Cluster, shards ...int) sale.Config {
	config := on(c.URL())
	config.Catalogs = nil
	for _, shard := range shards {
		config.Catalogs = append(config.Catalogs, c.TagOn(shard, "shop"))
	}
	return config
}

func promoted(shard []*redistest.Server, old *redistest.Server) func() bool {
	return func() bool {
		return slices.ContainsFunc(shard, func(s *redistest.Server) bool { return s != old && s.OnlineReplicas() > 0 })
	}
}

// movingSlot moves the catalog to and fro between two shards that each have a replica.
func movingSlot(t *testing.T, d durability, binary string, move func(s *sale.Sale, c *redistest.Cluster, slot, from, to int)) plan {
	c := redistest.StartCluster(t, binary, 1, 1, d.fewestReplicas)
	config := onShards(c, 0)
	from, to := 0, 1
	return plan{config: config, fault: func(s *sale.Sale) {
		move(s, c, c.Slot(config.Catalogs[0]), from, to)
		s.Resumes(always)
		from, to = to, from
	}}
}

// A one-node Cluster whose user may not call INFO passes for one Redis, and refuses a script that spans slots.
func TestCatalogsSellWhereOneEndpointAnswersCrossSlot(t *testing.T) {
	t.Parallel()
	redis := redistest.StartCluster(t, redistest.Binary(t), 0).Shards[0][0]
	redis.Do("ACL", "SETUSER", "managed", "-info")
	config := on(redistest.Managed(redis.URL()), "--durability=relaxed")
	config.Catalogs = []string{"a", "b", "c", "d"}
	survive(t, plan{config: config, fault: func(s *sale.Sale) {
		redis.WaitUntil("a CROSSSLOT", func() bool { return redis.Info("errorstat_CROSSSLOT") != "" })
		s.Traffic()
		if n := s.Unknown(""); n > 0 {
			t.Errorf("%d calls failed", n)
		}
	}})
}
