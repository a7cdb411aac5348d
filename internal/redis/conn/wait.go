package conn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	// waitStep is the timeout of one WAIT. Between steps the replicas are counted
	// again, so that one which has left or been reported down stops holding up sales.
	waitStep = 50 * time.Millisecond
	// waitLimit is the longest that a round trip waits for its replicas in total.
	waitLimit = 2 * time.Second
)

// A wait holds back a round trip's replies until neither a crash nor a failover can lose their
// writes. The zero wait, for Relaxed, does nothing.
//
// INFO follows the scripts in the same pipeline, and gives a replication offset at or past their
// writes. Under Strict, INFO and CONFIG GET also show that the writes were synced to disk. With
// replicas, WAIT and a second INFO follow. WAIT says how many replicas have the writes, but not
// which. The second INFO says which replicas are online, and each one's offset.
type wait struct {
	node     *node
	replicas int // how many to wait for; if there are any, the scripts must write
}

func (n *node) planWait(conn redis.Conn) (wait, error) {
	if n.db.durability == Relaxed {
		return wait{}, nil
	}
	// Run no script whose reply could not be acknowledged. It would take units for callers who then
	// get an error.
	if err := n.confirmPrimary(); err != nil {
		return wait{}, err
	}
	required, expected := n.replicas.count()
	if expected && required == 0 {
		if err := n.countReplicas(conn); err != nil {
			return wait{}, err
		}
		if required, expected = n.replicas.count(); expected && required == 0 {
			return wait{}, n.noReplica()
		}
	}
	return wait{node: n, replicas: required}, nil
}

func (w wait) send(conn redis.Conn) {
	if w.node == nil {
		return
	}
	if w.node.db.durability == Strict {
		send(conn, "INFO", "replication", "persistence")
		send(conn, "CONFIG", getSyncSettings...)
	} else {
		send(conn, "INFO", "replication")
	}
	if w.replicas > 0 {
		sendStep(conn, w.replicas)
	}
}

func sendStep(conn redis.Conn, replicas int) {
	send(conn, "WAIT", replicas, waitStep.Milliseconds())
	send(conn, "INFO", "replication")
}

// finish reads the replies to the commands of send, and keeps waiting for the replicas if
// necessary.
func (w wait) finish(conn redis.Conn) error {
	if w.node == nil {
		return nil
	}
	written, err := parseInfo(conn.Receive())
	if err != nil {
		return err
	}
	if w.node.db.durability != Strict {
		return w.awaitReplicas(conn, written)
	}
	settings, err := redis.StringMap(conn.Receive())
	if err != nil {
		return w.node.dropOnError(err)
	}
	if err := refuse(unsafeSync(settings), ""); err != nil {
		return w.node.dropOnError(err)
	}
	if w.replicas > 0 {
		err = w.awaitReplicas(conn, written)
	} else {
		err = w.checkNoReplica(written)
	}
	if err != nil {
		return err
	}
	return w.node.dropOnError(w.node.appendOnly.recheck(conn, written))
}

// checkNoReplica is for a round trip that waited for no replica. It fails if one has appeared
// meanwhile.
func (w wait) checkNoReplica(written info) error {
	online, err := w.node.onlineReplicas(written)
	if err != nil {
		return err
	}
	w.node.replicas.observe(online)
	if err := w.node.confirmPrimary(); err != nil {
		return err
	}
	if _, expected := w.node.replicas.count(); expected {
		return errors.New("its first replica joined in mid-call")
	}
	return nil
}

func (w wait) awaitReplicas(conn redis.Conn, written info) error {
	if _, err := w.node.onlineReplicas(written); err != nil {
		return err
	}
	offset := written.number("master_repl_offset")
	for deadline := time.Now().Add(waitLimit); ; {
		acks, online, err := w.receiveStep(conn)
		if err != nil {
			return err
		}
		required := w.node.replicas.observe(online)
		if len(required) == 0 {
			return w.node.noReplica()
		}
		// The scripts wrote something, so an offset of zero means that the service hides its offsets.
		behind := slices.DeleteFunc(slices.Clone(required), func(r replica) bool { return r.offset >= offset && offset != 0 })
		if len(behind) == 0 || acks >= len(online) || w.node.onlyDownAreBehind(behind, online, written) {
			return w.node.confirmPrimary()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("its replica %s has not confirmed the write within %v", behind[0].addr, waitLimit)
		}
		sendStep(conn, len(online))
		if err := conn.Flush(); err != nil {
			return err
		}
	}
}

func (w wait) receiveStep(conn redis.Conn) (acks int, online []replica, err error) {
	acks, err = parseWait(conn.Receive())
	if isMisconfigured(err) {
		w.node.dropConnections() // A new one is checked before it runs any script.
	}
	if err != nil {
		return 0, nil, err
	}
	replication, err := parseInfo(conn.Receive())
	if err != nil {
		return 0, nil, err
	}
	online, err = w.node.onlineReplicas(replication)
	return acks, online, err
}

// checkWait fails if writes will have to wait for a replica and Redis refuses WAIT.
func (n *node) checkWait(conn redis.Conn) error {
	if _, expected := n.replicas.count(); !expected || n.db.durability == Relaxed {
		return nil
	}
	_, err := parseWait(conn.Do("WAIT", 1, 1))
	return err
}

// parseWait returns how many replicas WAIT counted. If Redis lacks the command or denies it, the
// error says what to do.
func parseWait(reply any, err error) (int, error) {
	acks, err := redis.Int(reply, err)
	switch code := errorCode(err); {
	case code == "ERR" && strings.Contains(err.Error(), "replica instances"):
		return 0, errNotPrimary
	case code == "ERR" || code == "NOPERM":
		return 0, misconfiguration("it refuses WAIT (" + strings.TrimSpace(err.Error()) + "), so nothing can show that a replica has a sale. " +
			"Add +wait to this user's ACL, remove any rename-command of WAIT from redis.conf, " +
			"or choose a plan of your provider's that has WAIT.\n" + relaxedRemedy)
	}
	return acks, err
}
