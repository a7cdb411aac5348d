package conn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	// mapSources is how many nodes each refresh asks, since any one may be cut off or behind.
	mapSources = 3
	// retireGrace is how long a demoted primary's connections stay open, so that the calls in flight
	// get their MOVED replies and can follow them.
	retireGrace = 250 * time.Millisecond
)

var (
	errClusterDown = errors.New("the Redis Cluster reports that it is down")
	errNoSlots     = errors.New("the Redis Cluster has no slots assigned")
)

// cluster is a Redis Cluster. It learns of changes from MOVED and by polling,
// since a dead primary redirects nobody.
type cluster struct {
	db      *DB
	peers   peerSet
	owners  [slotCount]atomic.Pointer[node]
	latest  atomic.Pointer[clusterMap]
	polling sync.Once

	mu    sync.Mutex
	nodes map[string]*node
}

func newCluster(db *DB) *cluster {
	c := &cluster{db: db, peers: peerSet{db: db, connect: db.target.connect}, nodes: map[string]*node{}}
	c.latest.Store(&clusterMap{})
	return c
}

// start accepts shards that are down, but fails if a live shard's settings could lose writes.
func (c *cluster) start() error {
	if err := c.refresh(c.db.target.addrs); err != nil {
		return err
	}
	nodes := c.primaries()
	var checks sync.WaitGroup
	for _, n := range nodes {
		checks.Go(func() { _ = n.check() }) // It records its result.
	}
	checks.Wait()
	for _, n := range nodes {
		if err := n.health(); isMisconfigured(err) {
			return err
		}
	}
	if err := anyHealthy(nodes); err != nil {
		return err
	}
	c.polling.Do(func() {
		c.warnOfFullCoverage()
		c.db.workers.Go(func() {
			// If no node answers, each primary's own check says so.
			poll(c.db.lifetime, pollInterval, func() { _ = c.refresh(c.sample()) })
		})
	})
	return nil
}

func (c *cluster) warnOfFullCoverage() {
	const name = "cluster-require-full-coverage"
	// This is only a warning, so a Cluster that hides its settings is not an error.
	values, _ := askAll(&c.peers, c.sample(), func(conn *connection, _ string) (string, error) {
		settings, _ := redis.StringMap(conn.Do("CONFIG", "GET", name))
		return settings[name], conn.Err()
	})
	if slices.Contains(values, "yes") {
		c.db.logger.Warn("one dead shard will stop every catalog: set " + name + " to no on every node")
	}
}

func (c *cluster) owner(key string) (*node, error) {
	slot := slotOf(key)
	if n := c.owners[slot].Load(); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("no shard of the Redis Cluster serves slot %d", slot)
}

func (c *cluster) shard(key string) string {
	if n := c.owners[slotOf(key)].Load(); n != nil {
		return n.addr
	}
	return ""
}

func (c *cluster) redirect(from *node, to redirection) (*node, error) {
	if to.slot < 0 || to.slot >= slotCount {
		return nil, from.explain(fmt.Errorf("it redirects to slot %d", to.slot))
	}
	addr := completeAddr(to.addr, from.addr)
	for _, m := range c.latest.Load().members {
		if m.ipAddr == addr {
			addr = m.addr
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodeAt(addr)
	if to.permanent {
		c.owners[to.slot].Store(n)
	}
	return n, nil
}

// nodeAt returns the node at addr, and creates it if necessary. The caller must hold c.mu.
func (c *cluster) nodeAt(addr string) *node {
	if c.nodes[addr] == nil {
		c.nodes[addr] = newNode(c.db, addr, c)
	}
	return c.nodes[addr]
}

func (c *cluster) primaries() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.nodes))
}

func (c *cluster) health() error {
	if !c.latest.Load().serving {
		return errClusterDown
	}
	return anyHealthy(c.primaries())
}

func anyHealthy(nodes []*node) error {
	err := errNoSlots
	for _, n := range nodes {
		if err = n.health(); err == nil {
			break
		}
	}
	return err
}

// known returns the address of every member, and those in the URL, which may be DNS names that
// outlive the members.
func (c *cluster) known() []string {
	addrs := slices.Clone(c.db.target.addrs)
	for _, m := range c.latest.Load().members {
		if !m.is("noaddr") && !slices.Contains(addrs, m.addr) {
			addrs = append(addrs, m.addr)
		}
	}
	return addrs
}

func (c *cluster) sample() []string {
	addrs := c.known()
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	// Keep a few nodes that answered last time, and every silent one, since askAll does not wait for
	// those.
	answering := 0
	return slices.DeleteFunc(addrs, func(addr string) bool {
		if c.peers.get(addr).silent.Load() {
			return false
		}
		answering++
		return answering > mapSources
	})
}

// refresh adopts the newest map among those of the nodes at addrs.
func (c *cluster) refresh(addrs []string) error {
	views, err := askAll(&c.peers, addrs, askClusterNode)
	if len(views) == 0 {
		return fmt.Errorf("cannot use any Redis Cluster node: %w", err)
	}
	views = slices.DeleteFunc(views, func(m *clusterMap) bool {
		return !slices.ContainsFunc(m.members, func(m member) bool { return len(m.slots) > 0 })
	})
	if len(views) == 0 {
		return errNoSlots
	}
	newest := slices.MaxFunc(views, func(a, b *clusterMap) int { return cmp.Compare(a.epoch, b.epoch) })
	newest.serving = slices.ContainsFunc(views, func(m *clusterMap) bool { return m.serving })
	c.adopt(newest)
	c.peers.keep(c.known())
	return nil
}

func (c *cluster) adopt(m *clusterMap) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var owners [slotCount]*node
	kept := map[string]bool{}
	for _, member := range m.members {
		// A live primary with no slots may be importing its first one.
		importing := member.is("master") && !member.is("fail") && c.nodes[member.addr] != nil
		if member.is("noaddr") || len(member.slots) == 0 && !importing {
			continue
		}
		n := c.nodeAt(member.addr)
		n.replicas.setRoster(m.roster(member))
		kept[n.addr] = true
		for _, span := range member.slots {
			for slot := span[0]; slot <= span[1]; slot++ {
				owners[slot] = n
			}
		}
	}
	for slot, n := range &owners {
		if c.owners[slot].Load() != n {
			c.owners[slot].Store(n)
		}
	}
	for addr, n := range c.nodes {
		if !kept[addr] {
			c.db.logger.Warn("a Redis Cluster node is no longer a primary", "addr", addr)
			delete(c.nodes, addr)
			time.AfterFunc(retireGrace, n.retire)
		}
	}
	c.latest.Store(m)
}
