// Package conn runs Lua scripts on a single Redis, a Sentinel group or a
// Cluster, and hands back only the replies that are safe to acknowledge.
//
// A topology says which primary owns a key. A node is one primary with its connection pool. Each
// round trip to a node sends some scripts and, if there are replicas, waits for them. In this
// package a replica is always a Redis replica, and never a copy of inventoryd.
package conn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// pollInterval bounds how long a failover or an outage goes unnoticed.
	pollInterval = 200 * time.Millisecond
	// startTimeout is how long Open keeps trying, so that Redis and inventoryd can be started
	// together.
	startTimeout = 3 * time.Second
)

// Config says where Redis is and what it must guarantee.
type Config struct {
	// URL is redis://, rediss://, redis[s]+sentinel://, redis[s]+cluster:// or unix://.
	URL string
	// Durability defaults to Strict.
	Durability Durability
	// Guard, if set, is called after every round trip and at every health check. While it returns an
	// error, nothing is acknowledged. Use it to detect damage to Redis's files that Redis cannot see.
	Guard func() error
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// A topology finds primaries and keeps that knowledge fresh.
type topology interface {
	// start finds and checks the primaries. It is repeated until it succeeds.
	start() error
	// owner returns the primary of key, without I/O.
	owner(key string) (*node, error)
	// redirect returns the primary that a MOVED or ASK reply points to.
	redirect(from *node, to redirection) (*node, error)
	shard(key string) string
	primaries() []*node
	health() error
}

// DB is a Redis deployment. It is safe for concurrent use.
type DB struct {
	target     *target
	durability Durability
	opened     time.Time
	guard      func() error
	logger     *slog.Logger
	topology   topology

	connections atomic.Uint64
	// crossSlot is set once an endpoint that looks like a single Redis has answered CROSSSLOT.
	crossSlot atomic.Bool

	lifetime context.Context // It is cancelled by Close, which closes every connection.
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Open connects to Redis. It fails if Redis does not meet c.Durability.
// It waits for a Redis that is loading its data or writing its first append-only
// file for as long as ctx allows.
func Open(ctx context.Context, c Config) (*DB, error) {
	target, err := parseURL(c.URL)
	if err != nil {
		return nil, fmt.Errorf("bad Redis URL: %w", err)
	}
	db := &DB{target: target, durability: c.Durability, guard: c.Guard, opened: time.Now(), logger: c.Logger}
	if db.guard == nil {
		db.guard = func() error { return nil }
	}
	if db.logger == nil {
		db.logger = slog.Default()
	}
	db.lifetime, db.stop = context.WithCancel(context.WithoutCancel(ctx))
	db.watchPasswords()
	switch target.mode {
	case modeSingle:
		db.topology = newSingle(db)
	case modeSentinel:
		db.topology = newSentinels(db)
	case modeCluster:
		db.topology = newCluster(db)
	}
	keep := context.AfterFunc(ctx, db.stop)
	err = db.start()
	if !keep() {
		err = errors.Join(err, ctx.Err())
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *DB) start() error {
	giveUp := time.Now().Add(startTimeout)
	var announce sync.Once
	for {
		err := db.topology.start()
		switch {
		case err == nil || isMisconfigured(err):
			return err
		case errorCode(err) == "LOADING" || errors.Is(err, errFirstRewrite):
			announce.Do(func() { db.logger.Info("waiting for Redis", "reason", err) })
			giveUp = time.Now().Add(startTimeout)
		case time.Now().After(giveUp):
			return err
		}
		select {
		case <-db.lifetime.Done():
			return err
		case <-time.After(pollInterval / 4):
		}
	}
}

// Close drops every connection. Calls in flight fail with an unknown outcome.
func (db *DB) Close() error {
	db.stop()
	db.workers.Wait()
	return nil
}

// Connections returns a count that rises with every new connection to a primary. Data may be
// missing after a restart or a failover, and either one always raises the count.
func (db *DB) Connections() uint64 { return db.connections.Load() }

// Health returns why no primary could be used at the last background check, or
// nil. A primary that is waiting for a replica is healthy: a balancer has nowhere
// better to send callers, and would hide the error that explains the wait.
func (db *DB) Health() error { return db.topology.health() }

// Shard names the primary that owns key, without I/O. Keys of different shards
// must not queue behind each other, or a dead shard would stop the live ones.
func (db *DB) Shard(key string) string { return db.topology.shard(key) }

// Clustered reports whether the keys of one call must share a hash slot. It turns
// true for good when a single endpoint first answers CROSSSLOT.
func (db *DB) Clustered() bool { return db.target.mode == modeCluster || db.crossSlot.Load() }

// poll calls step at every interval until ctx ends.
func poll(ctx context.Context, interval time.Duration, step func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			step()
		}
	}
}
