package faults_test

import (
	"slices"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/faults/sale"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// twoPrimaries is how long a partition lasts after the far side has promoted a replica.
const twoPrimaries = 2 * time.Second

// A deployment is a primary with two replicas, and the servers that can replace it.
type deployment struct {
	config     sale.Config
	members    []*redistest.Server
	voters     []*redistest.Server
	awaitWhole func()
}

var deployments = map[string]func(*testing.T, *redistest.Network, durability) deployment{
	"sentinel": func(t *testing.T, n *redistest.Network, _ durability) deployment {
		g := n.StartGroup(redistest.Binary(t), 2)
		d := deployment{config: on(g.URL()), voters: g.Sentinels, awaitWhole: g.AwaitWhole}
		for _, m := range g.Members {
			d.members = append(d.members, m.Server)
		}
		return d
	},
	"cluster": func(t *testing.T, n *redistest.Network, d durability) deployment {
		c := n.StartCluster(redistest.Binary(t), 2, 0, d.fewestReplicas)
		return deployment{config: onShards(c, 0), members: c.Shards[0], voters: slices.Concat(c.Shards[1:]...), awaitWhole: c.AwaitWhole}
	},
}

// A split separates the primary from the voters.
type split struct {
	name string
	// nearReplicas is how many replicas stay with the primary, and go on confirming its writes.
	nearReplicas int
	// hidesFar leaves inventoryd with the primary. Otherwise it reaches both sides.
	hidesFar bool
}

var splits = []split{
	{name: "primary_alone"},
	{name: "primary_and_replica", nearReplicas: 1},
	{name: "primary_replica_and_service", nearReplicas: 1, hidesFar: true},
}

// TestPartitions gives every server a host of its own, and separates the hosts with nftables.
// The short form has only the partition that looks most like a replica that has merely left.
func TestPartitions(t *testing.T) {
	t.Parallel()
	_, soaking := proctest.Soak(t)
	var scenarios []scenario
	for kind, deploy := range deployments {
		for _, sp := range splits {
			for packets, resets := range map[string]bool{"dropped": false, "reset": true} {
				if hardest := resets && sp.nearReplicas > 0 && !sp.hidesFar; !hardest && !soaking {
					continue
				}
				scenarios = append(scenarios, scenario{kind + "/" + sp.name + "/" + packets, both, func(t *testing.T, mode durability) plan {
					network := redistest.NewNetwork(t)
					d := deploy(t, network, mode)
					return plan{config: d.config, repair: d.awaitWhole, fault: func(s *sale.Sale) { d.partition(t, s, network, sp, resets) }}
				}})
			}
		}
	}
	redistest.Isolated(t, func() { surviveAll(t, scenarios) })
}

func (d deployment) partition(t *testing.T, s *sale.Sale, network *redistest.Network, sp split, resets bool) {
	old := d.members[slices.IndexFunc(d.members, (*redistest.Server).IsPrimary)]
	replicas := slices.DeleteFunc(slices.Clone(d.members), func(m *redistest.Server) bool { return m == old })
	candidates := replicas[sp.nearReplicas:]
	heal := network.Split(redistest.Partition{
		Near: slices.Concat(replicas[:sp.nearReplicas], []*redistest.Server{old}), Far: slices.Concat(candidates, d.voters),
		HidesFar: sp.hidesFar, Resets: resets,
	})
	proctest.Eventually(t, "a failover on the far side", func() bool { return slices.ContainsFunc(candidates, (*redistest.Server).IsPrimary) })
	if len(candidates) > 1 {
		s.Resumes(promoted(candidates, old))
		s.Traffic()
		heal()
		return
	}
	time.Sleep(twoPrimaries)
	heal()
	s.Resumes(promoted(candidates, old))
}
