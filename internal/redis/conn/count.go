package conn

import (
	"errors"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	// replicatedKey records that a single Redis has had a replica. Without it, a process that starts
	// while the replicas are cut off would sell without them. Sentinel and Cluster remember the
	// replicas themselves.
	replicatedKey = "inventory:replicated"
	// unlistedTimeout is how far a replica that is hidden from INFO may lag and still count as online.
	unlistedTimeout = 250 * time.Millisecond
)

// unlistedReplica stands for the replicas of a managed service that hides them from INFO. Its
// offset is always behind, so only WAIT can confirm that it has a write.
var unlistedReplica = replica{addr: "(unlisted)", offset: -1}

// onlineReplicas reads a primary's replicas from INFO replication.
func (n *node) onlineReplicas(replication info) ([]replica, error) {
	if replication["role"] == "slave" {
		return nil, errNotPrimary
	}
	online := replication.onlineReplicas()
	if len(online) == 0 && n.unlisted.Load() {
		online = append(online, unlistedReplica)
	}
	return online, nil
}

// countReplicas updates n.replicas without running any script.
func (n *node) countReplicas(conn redis.Conn) error {
	if n.db.durability == Relaxed {
		return nil
	}
	asOf := time.Now()
	replication, err := parseInfo(conn.Do("INFO", "replication"))
	if err == nil && n.db.durability == Replicated {
		replication, err = n.findUnlisted(conn, replication)
	}
	if err != nil {
		return err
	}
	online, err := n.onlineReplicas(replication)
	if err != nil {
		return err
	}
	required := n.replicas.observe(online)
	if !n.usesKey() {
		return nil
	}
	return n.rememberReplicas(conn, asOf, len(required) > 0)
}

// findUnlisted asks WAIT for a replica where INFO lists none. It returns INFO as it is
// after that, since a replica that joins during the WAIT is not a hidden one.
func (n *node) findUnlisted(conn redis.Conn, replication info) (info, error) {
	if len(replication.onlineReplicas()) > 0 || replication["role"] == "slave" {
		n.unlisted.Store(false)
		return replication, nil
	}
	acks, err := parseWait(conn.Do("WAIT", 1, unlistedTimeout.Milliseconds()))
	if err == nil {
		replication, err = parseInfo(conn.Do("INFO", "replication"))
	}
	n.unlisted.Store(err == nil && acks > 0 && len(replication.onlineReplicas()) == 0)
	return replication, err
}

// usesKey reports whether the node relies on replicatedKey to know that a replica is expected.
func (n *node) usesKey() bool { return n.failoverManager == nil && n.db.durability == Strict }

func (n *node) rememberReplicas(conn redis.Conn, asOf time.Time, online bool) error {
	marked, err := redis.Bool(conn.Do("EXISTS", replicatedKey))
	if err != nil {
		return err
	}
	n.replicas.setRoster(roster{asOf: asOf, expected: marked || online})
	if online && !marked {
		// A full Redis must stay usable, and the next count tries again.
		if _, err := conn.Do("HSET", replicatedKey, "since", asOf.Unix()); errorCode(err) != "OOM" {
			return err
		}
	}
	return nil
}

var errNoReplica = errors.New("it has no replica online, so a failover could lose a sale; selling resumes when one is back")

func (n *node) noReplica() error {
	switch {
	case n.usesKey():
		return fmt.Errorf("%w (if its replicas were removed on purpose, run DEL %s)", errNoReplica, replicatedKey)
	case n.db.durability == Replicated:
		return fmt.Errorf("%w (--durability=replicated always needs one)", errNoReplica)
	}
	return errNoReplica
}
