package conn

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"
)

// partitionSpread is how long a partition may take to reach every connection that it affects.
const partitionSpread = 1500 * time.Millisecond

var errMinority = errors.New("a replica has left, and most of the Cluster's primaries cannot be reached")

func (c *cluster) dataNodes() *peerSet { return &c.peers }

// confirm asks n for its replicas, and asks each absent one for its state. A primary learns of a
// promotion or a partition only after a delay, and accepts writes until then.
func (c *cluster) confirm(n *node, _ time.Time) error {
	views, err := askAll(&c.peers, []string{n.addr}, askClusterNode)
	if err != nil {
		return err
	}
	view := views[0]
	self := slices.IndexFunc(view.members, func(m member) bool { return m.is("myself") && m.is("master") })
	if self < 0 {
		return nil // It redirects every script, and its INFO fails every wait.
	}
	n.replicas.setRoster(view.roster(view.members[self]))
	var addrs []string
	for _, replica := range view.replicasOf(view.members[self]) {
		if !replica.is("fail") && !n.replicas.isOnline(replica.ipAddr) {
			addrs = append(addrs, replica.addr)
		}
	}
	if len(addrs) == 0 {
		return nil
	}
	detection := c.detectionTime(n)
	undetected := n.replicas.leftWithin(detection)
	absent := n.askReplicas(addrs)
	if err := n.checkAbsent(absent, undetected, detection); err != nil {
		return err
	}
	// A replica that does not answer is assumed dead after partitionSpread, unless this process is
	// itself cut off from the majority. Waiting for the Cluster to mark it as failed would stop the
	// shard for a long time at every restart of a replica.
	switch {
	case len(absent) == len(addrs):
	case n.replicas.leftWithin(partitionSpread):
		return n.justLeft()
	case undetected && !c.reachesMajority(view):
		return errMinority
	}
	return nil
}

// detectionTime returns how long n may go on accepting writes on the smaller side of a partition.
func (c *cluster) detectionTime(n *node) time.Duration {
	const name, fallback = "cluster-node-timeout", 15_000
	millis, _ := askAll(&c.peers, []string{n.addr}, func(conn *connection, _ string) (int64, error) {
		settings, _ := redis.Int64Map(conn.Do("CONFIG", "GET", name))
		return settings[name], conn.Err()
	})
	// A node pings after half the timeout, and then waits the whole timeout for the answer.
	return 2 * time.Millisecond * time.Duration(cmp.Or(append(millis, fallback)...))
}

func (c *cluster) reachesMajority(view *clusterMap) bool {
	var voters []string
	for _, m := range view.members {
		if len(m.slots) > 0 {
			voters = append(voters, m.addr)
		}
	}
	reached, _ := askAll(&c.peers, voters, func(conn *connection, _ string) (string, error) { return redis.String(conn.Do("PING")) })
	return len(reached) > len(voters)/2
}
