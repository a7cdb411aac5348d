package conn

import (
	"slices"
	"time"
)

// A stranger is an online replica whose address, as its primary lists it, is not in the roster.
//
// It is usually a member under another name. The Cluster or the Sentinels may know a host name, or
// an address outside a NAT, where the primary lists the address that the replica connected from. No
// lookup can match all of those, so the members are asked about themselves instead. A stranger may
// also be a tool that follows the primary, and must then not pass for a member that has left.

// mayAllBeOnline reports whether there are enough strangers to be these many members, each of which
// says that it follows the primary.
func (s *replicaSet) mayAllBeOnline(members int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.gone, s.isAbsent) {
		return false // The primary did know this member by its name.
	}
	strangers := 0
	for _, r := range s.required {
		if !slices.Contains(s.roster.up, r.addr) {
			strangers++
		}
	}
	return strangers >= members || hasReplica(s.required, unlistedReplica.addr)
}

// sawLeavingWithin is leftWithin for a departure that this process saw, and did not just assume.
func (n *node) sawLeavingWithin(d time.Duration) bool {
	n.replicas.mu.Lock()
	defer n.replicas.mu.Unlock()
	return n.replicas.leftAt.After(n.db.opened) && time.Since(n.replicas.leftAt) < d
}

// mayAllBeDown reports whether the replicas that lack a write may be members that are reported down
// under another name. If so, it returns where to dial the members that are not down.
func (s *replicaSet) mayAllBeDown(behind, online []replica) (up []string, may bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unmatched := slices.DeleteFunc(slices.Clone(s.roster.down), func(name string) bool { return hasReplica(online, name) })
	known := slices.ContainsFunc(behind, func(r replica) bool { return slices.Contains(s.roster.up, r.addr) })
	if known || len(behind) > len(unmatched) || len(s.roster.up) == 0 {
		return nil, false
	}
	return s.roster.dialable(s.roster.up), true
}

// onlyDownAreBehind reports whether a write can be acknowledged although some strangers lack it.
// It can if every member that is not reported down says that it has the write.
func (n *node) onlyDownAreBehind(behind, online []replica, written info) bool {
	up, may := n.replicas.mayAllBeDown(behind, online)
	stream, offset := written["master_replid"], written.number("master_repl_offset")
	if !may || stream == "" || offset == 0 {
		return false
	}
	states := n.askReplicas(up)
	return len(states) == len(up) && !slices.ContainsFunc(states, func(r replicaState) bool {
		return r.stream != stream || r.offset < offset
	})
}
