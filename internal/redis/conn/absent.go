package conn

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

var (
	errPromoted = errors.New("a failover is in progress")
	errJustLeft = errors.New("a replica has just left it, and may be beyond a partition; selling resumes in a moment")
)

// An absentReplica is what a replica reports about itself while its primary does not list it.
type absentReplica struct {
	addr     string
	promoted bool
	// cutOff is set if the replica is running, and is neither syncing nor loading. If a partition is
	// the cause, it may be on the side that will promote it.
	cutOff    bool
	cutOffFor time.Duration // a lower bound, because Redis counts whole seconds
}

// askAbsent asks the replicas at addrs, and returns those that answer.
func askAbsent(peers *peerSet, n *node, addrs []string) []absentReplica {
	// The primary is in the list only so that askAll has a peer that answers. It then does not wait
	// again for a replica that was silent last time.
	answers, _ := askAll(peers, append(slices.Clip(addrs), n.addr), func(conn *connection, addr string) (absentReplica, error) {
		a := absentReplica{addr: addr}
		if addr == n.addr {
			return a, nil
		}
		self, _ := parseInfo(conn.Do("INFO")) // A refusal leaves it empty.
		a.promoted = self["role"] == "master"
		// The replica may still report its link as up, because it notices a reset only when it next
		// writes.
		a.cutOff = self["role"] == "slave" && self["master_sync_in_progress"] != "1" && self["loading"] != "1"
		a.cutOffFor = time.Duration(self.number("master_link_down_since_seconds")-1) * time.Second
		return a, conn.Err()
	})
	return slices.DeleteFunc(answers, func(a absentReplica) bool { return a.addr == n.addr })
}

// checkAbsent returns an error if an absent replica makes it unsafe to acknowledge writes. A
// replica that is cut off counts only until the failover manager would have detected a partition.
// After that, one broken replication link must not stop sales for good.
func checkAbsent(absent []absentReplica, undetected bool, detection time.Duration) error {
	for _, a := range absent {
		if a.promoted {
			return errPromoted
		}
		if a.cutOff && undetected && a.cutOffFor < detection {
			return fmt.Errorf("its replica %s has just been cut off from it, and may be promoted", a.addr)
		}
	}
	return nil
}

// justLeft returns the error for a replica that has just left and does not answer. It may be dead,
// or beyond a partition. If it was the last replica, the error says that instead, because that
// condition lasts longer.
func (n *node) justLeft() error {
	if required, _ := n.replicas.count(); required == 0 {
		return n.noReplica()
	}
	return errJustLeft
}
