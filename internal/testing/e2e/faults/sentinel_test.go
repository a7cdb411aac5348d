package faults_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/faults/sale"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const noReplica = "no replica online"

var sentinelScenarios = []scenario{
	{"sentinel/primary_killed", replicated, func(t *testing.T, _ durability) plan {
		return underSentinel(t, 2, func(s *sale.Sale, g *redistest.Group) func() {
			old := g.Primary()
			s.Disturb(sale.Buyers, "", old.Kill)
			s.Resumes(replaced(g, old))
			return old.Restart
		})
	}},
	{"sentinel/primary_frozen", strict, func(t *testing.T, _ durability) plan {
		return underSentinel(t, 2, func(s *sale.Sale, g *redistest.Group) func() {
			old := g.Primary()
			old.Freeze()
			s.Resumes(replaced(g, old))
			old.Resume() // It wakes as a primary, with calls waiting.
			return nil
		})
	}},
	{"sentinel/primary_cut_off", both, func(t *testing.T, _ durability) plan { return underSentinel(t, 2, cutOffPrimary) }},
	{"sentinel/replica_frozen", strict, func(t *testing.T, _ durability) plan {
		return underSentinel(t, 2, func(s *sale.Sale, g *redistest.Group) func() {
			replica := g.Others(g.Primary())[0]
			replica.Freeze()
			s.Resumes(func() bool { return g.CallsDown(replica) })
			s.Traffic()
			replica.Resume()
			return nil
		})
	}},
	{"sentinel/first_sentinel_down", strict, func(t *testing.T, _ durability) plan {
		return underSentinel(t, 2, func(s *sale.Sale, g *redistest.Group) func() {
			// Frozen is worse than dead: it takes connections and never answers.
			g.Sentinels[0].Freeze()
			s.Replicas[0].Restart()
			s.Traffic()
			old := g.Primary()
			s.Disturb(sale.Buyers, "", old.Kill)
			s.Resumes(replaced(g, old))
			return func() {
				g.Sentinels[0].Restart()
				old.Restart()
			}
		})
	}},
	{"sentinel/manual_failover", replicated, func(t *testing.T, _ durability) plan {
		return underSentinel(t, 2, func(s *sale.Sale, g *redistest.Group) func() {
			old := g.Primary()
			g.Failover()
			s.Resumes(replaced(g, old))
			return nil
		})
	}},
	{"sentinel/only_replica_lost", both, func(t *testing.T, _ durability) plan {
		return underSentinel(t, 1, func(s *sale.Sale, g *redistest.Group) func() {
			primary := g.Primary()
			replica := g.Others(primary)[0]
			s.Disturb(10*sale.Buyers, noReplica, replica.Kill)
			s.Replicas[1].WaitLog(noReplica)
			wins := s.Wins()
			// Neither a new service replica nor a restarted primary has ever seen the Redis replica.
			s.Replicas[0].Restart()
			s.Disturb(10*sale.Buyers, noReplica, primary.Restart)
			if more := s.Wins() - wins; more > 0 {
				t.Errorf("%d reservations were acknowledged with no replica", more)
			}
			replica.Restart()
			s.Resumes(func() bool { return primary.OnlineReplicas() > 0 || replica.OnlineReplicas() > 0 })
			return nil
		})
	}},
}

// underSentinel plans a fault that returns how to undo what it left broken, or nil.
func underSentinel(t *testing.T, replicas int, fault func(*sale.Sale, *redistest.Group) (undo func())) plan {
	g := redistest.StartGroup(t, redistest.Binary(t), replicas)
	var undo func()
	return plan{
		config: on(g.URL()),
		fault:  func(s *sale.Sale) { undo = fault(s, g) },
		repair: func() {
			if undo != nil {
				undo()
			}
			g.AwaitWhole()
		},
	}
}

// replaced reports whether another member is a primary with a replica online.
func replaced(g *redistest.Group, old redistest.Member) func() bool {
	return func() bool {
		return slices.ContainsFunc(g.Others(old), func(m redistest.Member) bool { return m.OnlineReplicas() > 0 })
	}
}

// cutOffPrimary hides the primary from its replicas and the Sentinels, but not from the service.
func cutOffPrimary(s *sale.Sale, g *redistest.Group) func() {
	old := g.Primary()
	heal := old.Proxy.Isolate()
	s.Resumes(replaced(g, old))
	s.Traffic()
	heal()
	return nil
}

// The same fault without the replication wait must freeze the catalog. After a careless
// thaw the checks must catch the loss, or the runs above prove nothing.
func TestRelaxedDurabilityIsCaughtLosingSales(t *testing.T) {
	t.Parallel()
	g := redistest.StartGroup(t, redistest.Binary(t), 2)
	old := g.Primary()
	s := sale.Start(t, on(g.URL(), "--durability=relaxed"))
	s.Traffic()
	heal := old.Proxy.Isolate()
	proctest.Eventually(t, "the loss to freeze the catalog", func() bool {
		return strings.Contains(s.Replicas[0].Logs()+s.Replicas[1].Logs(), "catalog is frozen")
	})
	heal()
	api := proctest.API(t, s.Replicas[0].Addr())
	proctest.Eventually(t, "both replicas to leave the old primary", func() bool {
		return !slices.ContainsFunc(s.Replicas, func(r *proctest.Replica) bool { return !strings.Contains(r.Logs(), "new primary") })
	})
	check(api.ThawCatalog(t.Context(), &inventoryv1.ThawCatalogRequest{Catalog: "shop"}))(t)
	s.Traffic()
	v := s.Finish()
	for _, breach := range []sale.Breach{sale.Lost, sale.Miscounted, sale.LedgerRewritten, sale.NotLinearizable} {
		if len(v.Breaches[breach]) == 0 {
			t.Errorf("not caught: %s", breach)
		}
	}
	t.Logf("result: relaxed: %d calls, %d acknowledged reservations lost or changed", v.Calls, len(v.Breaches[sale.Lost]))
}
