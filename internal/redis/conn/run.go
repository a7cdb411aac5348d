package conn

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gomodule/redigo/redis"
)

// maxResends bounds the chain of NOSCRIPT, MOVED and ASK replies that one call follows.
const maxResends = 8

// A Script is Lua source that Redis is sent only when it does not have it.
type Script struct {
	source string
	hash   any // a string, boxed once rather than on every call
}

// NewScript prepares source for Run.
func NewScript(source string) *Script {
	sum := sha1.Sum([]byte(source))
	return &Script{source: source, hash: hex.EncodeToString(sum[:])}
}

// A Call is one run of a script, which must return one bulk string.
//
// ARGV[1] is "1" if the script must write something even when it only reads,
// because WAIT covers only what its own connection wrote, and otherwise "0".
// ARGV[2] is Arg.
type Call struct {
	Script *Script
	Keys   []string // at least one; all in one hash slot if the DB is Clustered
	Arg    []byte

	// Reply is set only when it may be acknowledged.
	Reply []byte
	// Err is ErrTryAgain, ErrScript, or a failure after which the outcome is unknown.
	Err error
}

// An attempt is a call together with the node that it is sent to.
type attempt struct {
	*Call
	node   *node
	asking bool // The previous reply was ASK.
	upload bool // The previous reply was NOSCRIPT.
}

// A redirection is a MOVED or ASK reply.
type redirection struct {
	slot      int
	addr      string
	permanent bool
}

// Run sends the calls in one round trip, with one replication wait for all, and
// fills in each one's Reply or Err. It resends only what provably did not run.
// It takes no context, because its calls serve many callers; it has timeouts of its own.
func (db *DB) Run(calls []Call) {
	pending := make([]attempt, 0, len(calls))
	for i := range calls {
		a := attempt{Call: &calls[i]}
		a.Reply = nil
		if a.node, a.Err = db.topology.owner(a.Keys[0]); a.Err == nil {
			pending = append(pending, a)
		}
	}
	for resends := 0; len(pending) > 0 && resends <= maxResends; resends++ {
		dispatch(pending)
		pending = db.reroute(pending)
	}
	for _, a := range pending {
		a.Err = ErrTryAgain
	}
}

// dispatch makes one round trip to each node of the attempts. There are several nodes only just
// after a slot has moved.
func dispatch(attempts []attempt) {
	first := attempts[0].node
	if !slices.ContainsFunc(attempts, func(a attempt) bool { return a.node != first }) {
		first.roundTrip(attempts)
		return
	}
	byNode := map[*node][]attempt{}
	for _, a := range attempts {
		byNode[a.node] = append(byNode[a.node], a)
	}
	var roundTrips sync.WaitGroup
	for n, group := range byNode {
		roundTrips.Go(func() { n.roundTrip(group) })
	}
	roundTrips.Wait()
}

// reroute returns the attempts to send again, and gives the rest their final error.
func (db *DB) reroute(attempts []attempt) []attempt {
	again := attempts[:0]
	for _, a := range attempts {
		if a.Err == nil {
			continue
		}
		reply, refused := a.Err.(redis.Error) //nolint:errorlint // Only a script's own reply is unwrapped.
		if !refused {
			continue
		}
		switch code := errorCode(reply); code {
		case "NOSCRIPT":
			a.upload, a.Err = true, nil
		case "MOVED", "ASK":
			to := redirection{permanent: code == "MOVED"}
			if _, a.Err = fmt.Sscanf(string(reply), code+" %d %s", &to.slot, &to.addr); a.Err == nil {
				a.node, a.Err = db.topology.redirect(a.node, to)
				a.asking = !to.permanent
			}
		default:
			a.Err = a.node.classify(reply)
		}
		if a.Err == nil {
			again = append(again, a)
		}
	}
	return again
}

// classify separates a Redis that cannot run scripts just now from a script that failed.
func (n *node) classify(reply redis.Error) error {
	// A proxy may put ERR before the code.
	if strings.HasPrefix(strings.TrimPrefix(string(reply), "ERR "), "CROSSSLOT ") {
		n.db.crossSlot.Store(true)
		return ErrTryAgain
	}
	switch errorCode(reply) {
	case "TRYAGAIN":
		return ErrTryAgain
	case "READONLY", "MASTERDOWN", "NOAUTH":
		n.dropConnections()
		return n.explain(reply)
	case "LOADING", "BUSY", "CLUSTERDOWN", "MISCONF", "NOREPLICAS", "NOPERM", "OOM", "UNBLOCKED":
		return n.explain(reply)
	}
	// Redis reports an ACL refusal inside a script as a plain ERR, worded by version.
	if text := string(reply); strings.Contains(text, "ACL failure") || strings.Contains(text, "The user executing the script") {
		return n.explain(reply)
	}
	return fmt.Errorf("%w: %w", ErrScript, reply)
}

// roundTrip sends the attempts to n and stores their results. It leaves a script's error reply in
// Err unchanged, for reroute.
func (n *node) roundTrip(attempts []attempt) {
	conn := n.pool.Get()
	err := n.exchange(conn, attempts)
	if err != nil && conn.Err() != nil {
		n.dropConnections()
	}
	closeQuietly(conn)
	if err == nil {
		return
	}
	err = n.explain(err)
	for _, a := range attempts {
		if a.Err == nil {
			a.Reply, a.Err = nil, err
		}
	}
}

// exchange sends the scripts and reads their replies. If it returns an error, none of the replies
// may be acknowledged.
func (n *node) exchange(conn redis.Conn, attempts []attempt) error {
	if err := conn.Err(); err != nil {
		return err
	}
	wait, err := n.planWait(conn)
	if err != nil {
		return err
	}
	if err := uploadScripts(conn, attempts); err != nil {
		return err
	}
	sendScripts(conn, attempts, wait.replicas > 0)
	wait.send(conn)
	if err := conn.Flush(); err != nil {
		return err
	}
	answered := false
	for _, a := range attempts {
		if err := a.receive(conn); err != nil {
			return err
		}
		answered = answered || a.Err == nil
	}
	if !answered {
		return nil // The pool reads and discards what is left.
	}
	if err := wait.finish(conn); err != nil {
		return err
	}
	return n.dropOnError(n.db.guard())
}

func uploadScripts(conn redis.Conn, attempts []attempt) error {
	var uploaded []*Script
	for _, a := range attempts {
		if a.upload && !slices.Contains(uploaded, a.Script) {
			if _, err := conn.Do("SCRIPT", "LOAD", a.Script.source); err != nil {
				if strings.Contains(err.Error(), "Error compiling script") {
					return fmt.Errorf("%w: %w", ErrScript, err)
				}
				return err
			}
			uploaded = append(uploaded, a.Script)
		}
	}
	return nil
}

func sendScripts(conn redis.Conn, attempts []attempt, mustWrite bool) {
	args := make(redis.Args, 0, len(attempts[0].Keys)+4)
	for _, a := range attempts {
		if a.asking {
			send(conn, "ASKING")
		}
		args = append(args[:0], a.Script.hash, len(a.Keys))
		for _, key := range a.Keys {
			args = append(args, key)
		}
		send(conn, "EVALSHA", append(args, mustWrite, a.Arg)...)
	}
}

// receive reads the attempt's reply. It returns only failures of the connection.
func (a attempt) receive(conn redis.Conn) error {
	if a.asking {
		// If ASKING is refused, the script's own reply says what follows from that.
		if _, err := conn.Receive(); err != nil && errorCode(err) == "" {
			return err
		}
	}
	reply, err := conn.Receive()
	if err != nil {
		if _, refused := errors.AsType[redis.Error](err); !refused {
			return err
		}
		a.Err = err
		return nil
	}
	switch reply := reply.(type) {
	case []byte:
		a.Reply = reply
	case []any: // A long text comes in parts.
		parts, err := redis.ByteSlices(reply, nil)
		if err != nil {
			a.Err = fmt.Errorf("%w: %w", ErrScript, err)
		} else {
			a.Reply = bytes.Join(parts, nil)
		}
	default:
		a.Err = fmt.Errorf("%w: it returned %T, not a string", ErrScript, reply)
	}
	return nil
}
