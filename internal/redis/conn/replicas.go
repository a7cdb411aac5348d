package conn

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
)

// rosterLifetime is how long a report that a replica is down stays valid.
const rosterLifetime = 2 * time.Second

// A failoverManager is what can replace a primary: the Sentinels or the Cluster.
type failoverManager interface {
	// confirm returns nil if n is the primary and is not being replaced. It uses only answers to
	// queries that were sent at or after since.
	confirm(n *node, since time.Time) error
	// dataNodes returns the connections on which replicas are asked about themselves.
	dataNodes() *peerSet
}

// A roster lists a primary's known replicas, whether they are connected or not.
type roster struct {
	asOf     time.Time
	expected bool     // There is a replica, even if it is down.
	up, down []string // addresses, as the failover manager reports them
	// dial says where to reach a replica, if that is not its address.
	dial map[string]string
}

func (r *roster) dialable(addrs []string) []string {
	dialable := make([]string, len(addrs))
	for i, addr := range addrs {
		dialable[i] = cmp.Or(r.dial[addr], addr)
	}
	return dialable
}

func (r *roster) add(addr string, down bool) {
	r.expected = true
	if down {
		r.down = append(r.down, addr)
	} else {
		r.up = append(r.up, addr)
	}
}

// A replicaSet combines the replicas that a primary lists as online with its roster.
type replicaSet struct {
	always bool // A replica is required, whatever the roster says.

	mu       sync.Mutex
	roster   roster
	required []replica // online and not reported down, at the last count
	seenAt   time.Time // when any replica was last online
	leftAt   time.Time // when one last left
	gone     []string  // those that have left, and are in the roster and not reported down

	suspectedAt time.Time // the latest sign that the primary may have been replaced
	confirmedAt time.Time // the latest suspectedAt that the failover manager has cleared
}

func (s *replicaSet) setRoster(r roster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.asOf.After(s.roster.asOf) {
		s.roster = r
	}
}

// observe records which replicas are online, and returns those that must have a write before it is
// acknowledged.
func (s *replicaSet) observe(online []replica) []replica {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	var required []replica
	for _, replica := range online {
		if strings.HasSuffix(replica.addr, ":0") {
			continue // This is a tool that reads the replication stream. It cannot be promoted.
		}
		s.seenAt = now
		if !slices.Contains(s.roster.down, replica.addr) {
			required = append(required, replica)
		}
	}
	// A failover begins with a replica leaving its primary. So the primary is suspect if a replica has
	// just left, if one is absent but not reported down, or if the report that it is down is old.
	left := slices.ContainsFunc(s.required, func(old replica) bool { return !hasReplica(required, old.addr) })
	unexplained := len(required) < len(s.roster.up)
	outdated := len(s.roster.down) > 0 && now.Sub(s.roster.asOf) > rosterLifetime
	if left {
		s.leftAt = now
		for _, old := range s.required {
			s.gone = append(s.gone, old.addr)
		}
	}
	if left || unexplained || outdated {
		s.suspectedAt = now
	}
	s.required = required
	s.gone = slices.DeleteFunc(s.gone, func(addr string) bool { return !s.isAbsent(addr) })
	return required
}

// isAbsent reports whether a replica of the roster is neither listed as online nor reported down.
// The caller must hold s.mu.
func (s *replicaSet) isAbsent(addr string) bool {
	return slices.Contains(s.roster.up, addr) && !hasReplica(s.required, addr)
}

func hasReplica(replicas []replica, addr string) bool {
	return slices.ContainsFunc(replicas, func(r replica) bool { return r.addr == addr })
}

// count returns how many replicas to wait for, and whether there must be one.
func (s *replicaSet) count() (required int, expected bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// An empty roster proves nothing if a replica has been seen since it was taken.
	return len(s.required), s.always || s.roster.expected || s.seenAt.After(s.roster.asOf)
}

func (s *replicaSet) suspect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.suspectedAt = time.Now()
}

func (s *replicaSet) suspected() (since time.Time, isSuspect bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.suspectedAt, s.suspectedAt.After(s.confirmedAt)
}

func (s *replicaSet) leftWithin(d time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.leftAt) < d
}

// notDown returns the replicas that are not reported down, and those of them that are absent.
func (s *replicaSet) notDown() (all, absent []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.roster.up), slices.DeleteFunc(slices.Clone(s.roster.up), func(addr string) bool { return !s.isAbsent(addr) })
}

func (s *replicaSet) isOnline(addr string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return hasReplica(s.required, addr)
}

// confirmPrimary asks the failover manager whether n is still the primary, if that is suspect.
func (n *node) confirmPrimary() error {
	if n.failoverManager == nil {
		return nil
	}
	s := &n.replicas
	suspectedAt, isSuspect := s.suspected()
	if !isSuspect {
		return nil
	}
	if err := n.failoverManager.confirm(n, suspectedAt); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if suspectedAt.After(s.confirmedAt) {
		s.confirmedAt = suspectedAt
	}
	return nil
}
