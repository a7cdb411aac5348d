// Package store keeps catalogs in Redis. Calls that wait at the same time share
// one script call, and so one round trip, one fsync and one replication wait. A
// replica holds no counts and no locks.
//
// A call becomes a job (job.go), and jobs become a flight (flight.go). The Lua in package script
// decides what a crowd contends for: orders, payments, releases and offers. All else is decided
// here, from what the replica has read, and sent as a format.Change. The methods expect input that the domain has checked.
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
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/ledger"
	"github.com/inventoryd/inventoryd/internal/store/script"
	"github.com/inventoryd/inventoryd/internal/store/watch"
)

// Bounds, in weight: a cart line, a record read or a simple call weighs one.
const (
	// scriptWeight keeps one script call to a few milliseconds.
	scriptWeight = 2000
	flightWeight = 2 * scriptWeight
	// flightCatalogs keeps a crowd over many catalogs from bunching into one flight, which leaves Redis idle in turn.
	flightCatalogs = 96
	// queueWeight is a fraction of a second of work. A longer queue would only add latency.
	queueWeight = 128_000
	// With two flights, Redis has the next batch while the replica handles the last.
	flights = 2
	// Fewer callers than this wait for the flight that is out, and share the next fsync.
	crowdWeight = 128
)

// Observer is told how the store is doing.
type Observer interface {
	// Flight reports one round trip to Redis.
	Flight(redisTime time.Duration)
	// Batch reports one catalog's part of a flight, with the wait of its oldest request.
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

	db       *conn.DB
	bundle   *script.Bundle
	script   *conn.Script
	observer Observer
	logger   *slog.Logger
	// lot returns an order's random place in a draw.
	lot func(id string) int64

	memory   memory
	registry *registry
	news     news
	recounts singleflight.Group
	shards   sync.Map // name to *shard

	// alive ends at Close, which waits for background.
	alive      context.Context // the lifetime of work that belongs to no call
	stop       context.CancelFunc
	background sync.WaitGroup
}

// shard is the queue of one Redis primary, so a dead one stops only its own catalogs.
type shard struct {
	name    string // tells it from the others, and tells callers nothing of its address
	queue   *batch.Batcher[*job]
	pacer   *pacer
	visits  chan struct{} // has a value for each visit of the sweep that is under way
	polling atomic.Bool   // is set while the shard is being asked for news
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
		lot: randomLot, registry: newRegistry(db), news: news{script: conn.NewScript(script.News().Source), waiting: map[*listener]struct{}{}},
	}
	if s.logger == nil {
		s.logger = slog.New(slog.DiscardHandler)
	}
	s.alive, s.stop = context.WithCancel(context.Background())
	s.background.Go(s.pollNews)
	s.Ledger, s.Watches = ledger.New(s.alive, patient{s}), watch.New(s.alive, patient{s})
	return s
}

// Close stops the background work and waits for the flights that are out.
func (s *Store) Close() {
	s.stop()
	s.Watches.Wait()
	s.background.Wait()
	s.registry.queue.Close()
	for _, each := range s.shards.Range {
		each.(*shard).queue.Close()
	}
}

// Memory returns how many bytes Redis uses, and may use.
func (s *Store) Memory(ctx context.Context) (used, limit int64, err error) {
	if used, limit, err = s.db.Memory(ctx); err != nil {
		return 0, 0, flightError(err)
	}
	return used, limit, nil
}

func (s *Store) shardOf(catalog string) *shard {
	var name string
	if s.db.Clustered() {
		name = s.db.Shard(format.KeyMeta.Of(catalog))
	}
	found, ok := s.shards.Load(name)
	if !ok {
		found, _ = s.shards.LoadOrStore(name, &shard{
			name: strconv.FormatUint(format.Hash(name, ""), 36),
			queue: batch.New(batch.Config[*job]{
				InFlight: flights, MinWeight: crowdWeight, MaxGroup: scriptWeight, MaxBatch: flightWeight, MaxKeys: flightCatalogs,
				MaxQueued: queueWeight, Shed: true, Send: s.fly,
			}),
			pacer: newPacer(), visits: make(chan struct{}, visitsAtOnce),
		})
	}
	return found.(*shard)
}

func (s *Store) catalog(name string) script.Catalog { return script.Catalog{Caller: s, Name: name} }
