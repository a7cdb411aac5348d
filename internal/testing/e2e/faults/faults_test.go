// Package faults_test breaks Redis under a running sale, in each way that the
// guarantees cover, and checks that no promise is broken.
//
// Each fault happens once, under the durabilities that its scenario names. With INVENTORY_SOAK
// set to a seed it is repeated at seeded moments under every durability, and the time that
// selling takes to resume is bounded.
package faults_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/faults/sale"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

const resumeLimit = 2 * time.Second

var (
	soakTime   = flag.Duration("soak-time", 30*time.Second, "how long the soak repeats each fault")
	soakRounds = flag.Int("soak-rounds", 3, "how often, at least, the soak repeats each fault")
	// Scenarios mostly wait for failure detectors, so more run at once than there are processors.
	atOnce = flag.Int("at-once", 4, "how many scenarios run at once")
)

// A scenario sets up a Redis deployment and returns how to sell on it and how to break it.
type scenario struct {
	name string
	// shortForm lists the durabilities that run outside the soak. It has both
	// where they take different paths through the fault.
	shortForm []durability
	setUp     func(t *testing.T, d durability) plan
}

// A durability is a value of --durability that promises to survive every scenario.
type durability struct {
	name           string
	fewestReplicas int // how many replicas a primary needs in order to sell
	login          func(url string) string
}

var (
	strict     = []durability{{name: "strict", login: func(url string) string { return url }}}
	replicated = []durability{{name: "replicated", fewestReplicas: 1, login: redistest.Managed}}
	both       = slices.Concat(strict, replicated)
)

// apply sets the durability and its login in a configuration that the function on returned.
func (d durability) apply(config sale.Config) sale.Config {
	config.Args = append([]string{"--durability", d.name, "--redis", d.login(config.Args[1])}, config.Args[2:]...)
	return config
}

type plan struct {
	config sale.Config
	fault  func(s *sale.Sale)
	// repair restores the deployment for the soak's next round, if fault does not.
	repair func()
}

func on(url string, args ...string) sale.Config {
	return sale.Config{Catalogs: []string{"shop"}, Args: append([]string{"--redis", url}, args...)}
}

func always() bool { return true }

func TestFaults(t *testing.T) {
	t.Parallel()
	surviveAll(t, slices.Concat(sentinelScenarios, clusterScenarios, singleScenarios))
}

func surviveAll(t *testing.T, scenarios []scenario) {
	var running errgroup.Group
	running.SetLimit(*atOnce)
	_, soaking := proctest.Soak(t)
	for _, sc := range scenarios {
		durabilities := sc.shortForm
		if soaking {
			durabilities = both
		}
		for _, d := range durabilities {
			running.Go(func() error {
				t.Run(d.name+"/"+sc.name, func(t *testing.T) {
					p := sc.setUp(t, d)
					p.config = d.apply(p.config)
					survive(t, p)
				})
				return nil
			})
		}
	}
	_ = running.Wait() // Failures go to t.
}

func survive(t *testing.T, p plan) {
	seed, soaking := proctest.Soak(t)
	moments := rand.New(rand.NewPCG(seed, seed))
	s := sale.Start(t, p.config)
	s.Traffic()
	rounds := 0
	for end := time.Now().Add(*soakTime); ; {
		p.fault(s)
		s.Traffic()
		if rounds++; !soaking || rounds >= *soakRounds && time.Now().After(end) {
			break
		}
		if p.repair != nil {
			p.repair()
		}
		time.Sleep(time.Duration(moments.Int64N(int64(time.Second))))
	}
	v := s.Finish()
	for breach, instances := range v.Breaches {
		t.Errorf("%s, %d times; the first: %s", breach, len(instances), instances[0])
	}
	if soaking && v.SlowestResume > resumeLimit {
		t.Errorf("selling took %v to resume, more than %v", v.SlowestResume, resumeLimit)
	}
	t.Logf("result: %s: %d rounds, %d calls, %d unknown outcomes, resumed within %v",
		t.Name(), rounds, v.Calls, v.Unknown, v.SlowestResume.Round(time.Millisecond))
}
