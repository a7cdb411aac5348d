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

// A replicaState is what a replica reports about itself.
type replicaState struct {
	addr     string
	promoted bool
	// running is set if it is a replica that is neither syncing nor loading.
	running bool
	// linked is set if it calls its link to the primary up. That proves little, because it notices a
	// reset only when it next writes, which it does once a second.
	linked    bool
	cutOffFor time.Duration // a lower bound, because Redis counts whole seconds
	stream    string        // the id of the replication stream that it follows
	offset    int64         // how much of that stream it has applied
}

// askReplicas asks n's replicas at addrs, and returns those that answer.
func (n *node) askReplicas(addrs []string) []replicaState {
	// The primary is in the list only so that askAll has a peer that answers. It then does not wait
	// again for a replica that was silent last time.
	answers, _ := askAll(n.failoverManager.dataNodes(), append(slices.Clip(addrs), n.addr),
		func(conn *connection, addr string) (replicaState, error) {
			if addr == n.addr {
				return replicaState{addr: addr}, nil
			}
			self, _ := parseInfo(conn.Do("INFO")) // A refusal leaves it empty.
			running := self["role"] == "slave" && self["master_sync_in_progress"] != "1" && self["loading"] != "1"
			return replicaState{
				addr:      addr,
				promoted:  self["role"] == "master",
				running:   running,
				linked:    running && self["master_link_status"] == "up",
				cutOffFor: time.Duration(self.number("master_link_down_since_seconds")-1) * time.Second,
				stream:    self["master_replid"],
				offset:    self.number("slave_repl_offset"),
			}, conn.Err()
		})
	return slices.DeleteFunc(answers, func(r replicaState) bool { return r.addr == n.addr })
}

// checkAbsent returns an error if it is unsafe to acknowledge writes, given the states of the
// replicas that n does not list by name.
//
// One that is running and not online is cut off. If a partition is the cause, it may be on the side
// that will promote it. It counts only until the failover manager would have detected a partition.
// After that, one broken replication link must not stop sales for good.
func (n *node) checkAbsent(absent []replicaState, undetected bool, detection time.Duration) error {
	linked := 0
	for _, r := range absent {
		if r.promoted {
			return errPromoted
		}
		if r.linked {
			linked++
		}
	}
	if !undetected {
		return nil
	}
	renamed := n.replicas.mayAllBeOnline(linked)
	for _, r := range absent {
		if online := r.linked && renamed; r.running && !online && r.cutOffFor < detection {
			return fmt.Errorf("its replica %s has just been cut off from it, and may be promoted", r.addr)
		}
	}
	if linked > 0 && n.sawLeavingWithin(partitionSpread) {
		return n.justLeft() // The one that left may be among them, and not know it yet.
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
