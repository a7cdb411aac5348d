package faults_test

import (
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/faults/sale"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

func startSingle(t *testing.T, d durability) *redistest.Server {
	redis := redistest.Start(t)
	for range d.fewestReplicas {
		redis.StartReplica()
	}
	return redis
}

var singleScenarios = []scenario{
	{"single/frozen", strict, func(t *testing.T, d durability) plan {
		redis := startSingle(t, d)
		return plan{config: on(redis.URL()), fault: func(s *sale.Sale) {
			// Two of a buyer's deadlines outlast the timeout of a round trip, so Redis wakes to calls that were given up on.
			s.Disturb(2*sale.Buyers, "", redis.Freeze)
			redis.Resume()
			s.Resumes(always)
		}}
	}},
	{"single/killed", both, func(t *testing.T, d durability) plan {
		redis := startSingle(t, d)
		return plan{config: on(redis.URL()), fault: func(s *sale.Sale) {
			s.Disturb(sale.Buyers, redis.Addr(), redis.Kill)
			redis.Restart()
			s.Resumes(func() bool { return redis.OnlineReplicas() >= d.fewestReplicas })
		}}
	}},
	{"single/scripts_flushed", strict, func(t *testing.T, d durability) plan {
		redis := startSingle(t, d)
		return plan{config: on(redis.URL()), fault: func(s *sale.Sale) {
			for range 10 {
				misses := redis.Info("errorstat_NOSCRIPT")
				redis.Do("SCRIPT", "FLUSH")
				proctest.Eventually(t, "a NOSCRIPT", func() bool { return redis.Info("errorstat_NOSCRIPT") != misses })
				s.Resumes(always)
			}
			if n := s.Unknown("NOSCRIPT"); n > 0 {
				t.Errorf("%d callers saw NOSCRIPT", n)
			}
		}}
	}},
	{"single/connections_cut", replicated, func(t *testing.T, d durability) plan {
		proxy := redistest.NewProxy(t, startSingle(t, d).Addr())
		return plan{config: on("redis://" + proxy.Addr()), fault: func(s *sale.Sale) {
			for _, cut := range []redistest.Cut{redistest.CutBefore, redistest.CutHalfway, redistest.CutDuring, redistest.CutAfter} {
				// Some cuts hit only the follower or the sweep, so go on until buyers have felt enough.
				goal := s.Unknown(proxy.Addr()) + 10
				proctest.Eventually(t, "cuts to reach buyers", func() bool {
					proxy.CutNext(cut)
					return s.Unknown(proxy.Addr()) >= goal
				})
				s.Resumes(func() bool { return !proxy.Armed() })
			}
		}}
	}},
	{"single/service_killed", strict, func(t *testing.T, d durability) plan {
		return plan{config: on(startSingle(t, d).URL()), fault: func(s *sale.Sale) {
			for _, replica := range s.Replicas {
				s.Disturb(sale.Buyers, "", replica.Kill)
				replica.Restart()
				s.Resumes(always)
			}
		}}
	}},
}
