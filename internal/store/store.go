// Package store keeps catalogs in Redis. Calls that wait at the same time share one script call, and
// so one round trip, one fsync and one replication wait. A replica holds no counts and no locks.
//
// A call becomes a job (job.go) in the queue of its catalog's shard, and the queued jobs are sent together
// (roundtrip.go). The Lua in package script decides what buyers contend for: orders, payments, releases and
// offers to waiters. Everything else is decided here, from what the replica has read, and sent as a format.Change.
//
// The methods expect input that package inventory has checked.
package store

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/budget"
	"github.com/inventoryd/inventoryd/internal/store/copies"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/ledger"
	"github.com/inventoryd/inventoryd/internal/store/script"
	"github.com/inventoryd/inventoryd/internal/store/watch"
)

// These bound the queue to a shard. A cart line, a record read or a simple call has a weight of one.
const (
	// scriptWeight keeps one script call to a few milliseconds.
	scriptWeight    = 2000
	roundTripWeight = 2 * scriptWeight
	// roundTripCatalogs stops callers on many catalogs from bunching into one round trip, after which Redis would sit idle.
	roundTripCatalogs = 96
	// queueWeight is a fraction of a second of work. A longer queue would only add latency.
	queueWeight = 128_000
	// With two round trips in flight, Redis works on one while the replica handles the answers of the other.
	roundTripsInFlight = 2
	// Less work than secondTripWeight waits for the round trip in flight, and then shares the next fsync.
	secondTripWeight = 128
)

// Observer is told how the store is doing.
type Observer interface {
	// RoundTrip reports one round trip to Redis.
	RoundTrip(redisTime time.Duration)
	// Batch reports one catalog's part of a round trip, with the wait of its oldest request.
	Batch(requests int, queueWait time.Duration)
	// Frozen reports that this replica saw a catalog freeze or thaw.
	Frozen(catalog string, frozen bool)
	// Waiting reports that the number of a catalog's waiters has changed.
	Waiting(catalog string, waiters int64)
	// Readers reports all of a catalog's readers, every few seconds while it has any.
	Readers(catalog string, readers []inventory.Reader)
}

// Config has a Store's optional parts.
type Config struct {
	Observer Observer
	Logger   *slog.Logger
}

// Store is one replica's access to the catalogs.
type Store struct {
	Ledger  *ledger.Ledger
	Watches *watch.Hub

	db                 *conn.DB
	bundle             *script.Bundle
	script, loadScript *conn.Script
	observer           Observer
	logger             *slog.Logger
	// drawPlace returns an order's random place in a draw.
	drawPlace func(id string) int64

	// copyBytes is the size of a response of ReadCopy.
	copyBytes int

	// restore is set if the store works on loaded copies instead of catalogs. It is the state that such a copy must have.
	restore string

	tracker  tracker
	registry *registry
	poll     ledgerPoll
	repairs  singleflight.Group
	shards   sync.Map // This maps the name of a primary to its *shard.

	// Work that belongs to no call runs in background until lifetime ends, at Close.
	lifetime   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// shard holds the limits for one Redis primary. Each has its own, so that a dead one stops only its own catalogs.
type shard struct {
	// name identifies the shard to clients without revealing its address.
	name   string
	queue  *batch.Batcher[*job]
	budget *budget.Shard
	// polling is set while the shard's idle ledgers are being polled.
	polling atomic.Bool
}

// New returns a Store and starts its sweep.
func New(db *conn.DB, config Config) *Store {
	s := newStore(db, script.Main(script.Constants()), config)
	s.background.Go(s.sweep)
	s.background.Go(s.discover)
	return s
}

func newStore(db *conn.DB, bundle *script.Bundle, config Config) *Store {
	s := &Store{
		db: db, bundle: bundle, script: conn.NewScript(bundle.Source), observer: config.Observer, logger: config.Logger,
		loadScript: conn.NewScript(script.Load().Source), copyBytes: copies.ResponseBytes,
		drawPlace: randomDrawPlace, poll: ledgerPoll{script: conn.NewScript(script.Poll().Source), waiting: map[*listener]struct{}{}},
	}
	s.registry = newRegistry(s)
	if s.logger == nil {
		s.logger = slog.New(slog.DiscardHandler)
	}
	s.lifetime, s.stop = context.WithCancel(context.Background())
	s.background.Go(s.pollLedgers)
	s.Ledger, s.Watches = ledger.New(s.lifetime, waitingCaller{s}), watch.New(s.lifetime, waitingCaller{s})
	return s
}

// Close stops the background work and waits for the round trips in flight.
func (s *Store) Close() {
	s.stop()
	s.Watches.Wait()
	s.background.Wait()
	for _, each := range s.shards.Range {
		each.(*shard).queue.Close()
	}
}

// Memory returns how many bytes Redis uses, and may use.
func (s *Store) Memory(ctx context.Context) (used, limit int64, err error) {
	if used, limit, err = s.db.Memory(ctx); err != nil {
		return 0, 0, unavailable(err)
	}
	return used, limit, nil
}

func (s *Store) shardOf(catalog string) *shard {
	if !s.db.Clustered() {
		return s.shardAt("") // This saves building a key for every call.
	}
	return s.shardOfKey(format.KeyMeta.Of(catalog))
}

func (s *Store) shardOfKey(key string) *shard {
	if !s.db.Clustered() {
		return s.shardAt("")
	}
	return s.shardAt(s.db.Shard(key))
}

func (s *Store) shardAt(primary string) *shard {
	found, ok := s.shards.Load(primary)
	if !ok {
		found, _ = s.shards.LoadOrStore(primary, &shard{
			name: strconv.FormatUint(format.Hash(primary, ""), 36),
			queue: batch.New(batch.Config[*job]{
				InFlight: roundTripsInFlight, MinWeight: secondTripWeight, MaxGroup: scriptWeight, MaxBatch: roundTripWeight,
				MaxKeys: roundTripCatalogs, MaxQueued: queueWeight, Shed: true, Send: s.sendRoundTrip,
			}),
			budget: budget.NewShard(),
		})
	}
	return found.(*shard)
}

func (s *Store) catalog(name string) script.Catalog { return script.Catalog{Caller: s, Name: name} }

// waitingCatalog is catalog for long work, whose calls wait for room in a full queue.
func (s *Store) waitingCatalog(name string) script.Catalog {
	return script.Catalog{Caller: waitingCaller{s}, Name: name}
}
