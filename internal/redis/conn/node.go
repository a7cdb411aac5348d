package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	// The pool has no upper limit, because the store limits its concurrent round trips.
	maxIdleConnections = 16
	idleTimeout        = time.Minute
	// A connection that was used this recently is not checked for a hang-up.
	recentlyUsed = time.Millisecond
	probeTimeout = 2 * time.Second
	// validateInterval is how often an idle primary's settings are checked again.
	validateInterval = 2 * time.Second
)

var errStaleConnection = errors.New("stale connection")

// A node is one primary: its pool, its health and what is known of its replicas.
type node struct {
	db              *DB
	addr            string
	failoverManager failoverManager // nil for a single Redis
	pool            *redis.Pool
	replicas        replicaSet
	appendOnly      appendOnly

	lifetime context.Context
	// retire closes every connection, so that no round trip waits on a primary that was replaced.
	retire context.CancelFunc

	brokeAt  atomic.Pointer[time.Time] // Connections opened before it are not reused.
	failure  atomic.Pointer[error]     // the result of the last probe
	unlisted atomic.Bool               // WAIT shows a replica that INFO does not
	run      atomic.Pointer[string]    // the run_id at the last validation

	stalled bool // as last logged; only watch uses it

	probing     sync.Mutex
	probe       *connection
	validatedAt time.Time
}

func newNode(db *DB, addr string, o failoverManager) *node {
	n := &node{db: db, addr: addr, failoverManager: o}
	n.lifetime, n.retire = context.WithCancel(db.lifetime)
	n.brokeAt.Store(new(time.Time))
	n.failure.Store(new(error))
	// A replica that is absent when this process starts may have left just before.
	n.replicas.leftAt = db.opened
	n.appendOnly.scratchKey = n.scratchKey
	n.replicas.always = db.durability == Replicated
	n.pool = &redis.Pool{
		MaxIdle:      maxIdleConnections,
		IdleTimeout:  idleTimeout,
		Dial:         func() (redis.Conn, error) { return n.open(roundTripTimeout) },
		TestOnBorrow: n.testConnection,
	}
	db.workers.Go(func() {
		poll(n.lifetime, pollInterval, n.watch)
		closeQuietly(n.pool)
	})
	return n
}

// open validates every new connection, since another server may now be at the same address.
func (n *node) open(timeout time.Duration) (*connection, error) {
	if err := n.db.guard(); err != nil {
		return nil, err
	}
	conn, err := n.db.target.connect(n.lifetime, n.addr, timeout)
	if err != nil {
		return nil, err
	}
	if err := n.inspect(conn); err != nil {
		closeQuietly(conn)
		return nil, err
	}
	n.replicas.suspect()
	n.db.connections.Add(1)
	return conn, nil
}

// inspect checks the primary's settings, counts its replicas and checks that it can wait for them.
func (n *node) inspect(conn redis.Conn) error {
	if err := n.validate(conn); err != nil {
		return err
	}
	if err := n.countReplicas(conn); err != nil {
		return err
	}
	return n.checkWait(conn)
}

// noteRun counts a change of Redis's run_id as a new connection, because a managed service's proxy
// can keep our connection open through a failover.
func (n *node) noteRun(id string) {
	if last := n.run.Swap(&id); last != nil && *last != id {
		n.db.connections.Add(1)
	}
}

func (n *node) testConnection(conn redis.Conn, lastUsed time.Time) error {
	pooled := conn.(*connection)
	if pooled.opened.Before(*n.brokeAt.Load()) || time.Since(lastUsed) > recentlyUsed && pooled.socket.hungUp() {
		return errStaleConnection
	}
	return n.dropOnError(pooled.renewLogin())
}

// dropConnections stops the reuse of every connection that is now open. What broke one has
// probably broken the others, and each would cost a failed round trip to find out.
func (n *node) dropConnections() { n.brokeAt.Store(new(time.Now())) }

// dropOnError returns err, and drops the connections if it is not nil. Later round trips must then
// open a new one, and so are validated before they run any script.
func (n *node) dropOnError(err error) error {
	if err != nil {
		n.dropConnections()
	}
	return err
}

func (n *node) health() error { return *n.failure.Load() }

// watch checks the node and logs each change of its health.
func (n *node) watch() {
	before := n.health()
	switch err := n.check(); {
	case n.lifetime.Err() != nil:
	case err != nil && (before == nil || isMisconfigured(err) != isMisconfigured(before)):
		n.db.logger.Error("Redis is unavailable", "error", err)
	case err == nil && before != nil:
		n.db.logger.Info("Redis is available", "addr", n.addr)
	case err == nil && n.db.durability != Relaxed:
		n.logReplicas()
	}
}

// logReplicas logs when sales start and stop waiting for a replica, which the health check does
// not show.
func (n *node) logReplicas() {
	required, expected := n.replicas.count()
	stalled := expected && required == 0
	if stalled && !n.stalled {
		n.db.logger.Error("selling has stopped", "error", n.explain(n.noReplica()))
	} else if !stalled && n.stalled {
		n.db.logger.Info("selling has resumed", "addr", n.addr, "replicas", required)
	}
	n.stalled = stalled
}

// check probes the node on a dedicated connection and records its health.
func (n *node) check() error {
	n.probing.Lock()
	defer n.probing.Unlock()
	if n.probe != nil && !n.probe.usable() {
		n.closeProbe()
	}
	var err error
	switch {
	case n.probe == nil:
		n.probe, err = n.open(probeTimeout)
		n.validatedAt = time.Now()
	case time.Since(n.validatedAt) > validateInterval:
		err = n.inspect(n.probe)
		n.validatedAt = time.Now()
	case n.db.durability != Relaxed:
		err = n.countReplicas(n.probe)
	default:
		_, err = n.probe.Do("PING")
	}
	// The guard's error comes first, as the cause of any other.
	if err = cmp.Or(n.db.guard(), err); err != nil {
		err = n.explain(err)
		n.closeProbe()
		n.dropConnections()
	}
	n.failure.Store(&err)
	return err
}

func (n *node) closeProbe() {
	if n.probe != nil {
		closeQuietly(n.probe)
		n.probe = nil
	}
}

func (n *node) explain(err error) error { return fmt.Errorf("cannot use Redis at %s: %w", n.addr, err) }
