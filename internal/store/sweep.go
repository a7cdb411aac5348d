package store

import (
	"container/heap"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// The sweep visits catalogs that have no traffic, so that holds expire, waiters get their offers, old entries are pruned and lost
// data is noticed. Every replica runs it, and the script makes it safe for their visits to overlap.
const (
	sweepTick = 50 * time.Millisecond
	// A failed visit is retried after the usual interval divided by retryDivisor.
	retryDivisor   = 10
	revisitDamaged = time.Minute
	// lastCheckTime bounds the check of every catalog as a replica stops.
	lastCheckTime = time.Second

	// Discovery finds the catalogs that only other replicas have served, a page at a time.
	discoveryTick = time.Second
	discoveryPage = 500
	// The registry is refilled from a scan of the keys. The pause between refills is refillFactor times as long as the last scan
	// took.
	refillSoonest = 5 * time.Second
	refillFactor  = 200
)

func (s *Store) sweep() {
	defer s.lastCheck()
	connections, recheckAt := s.db.Connections(), time.Time{}
	for batch.Pause(s.lifetime, sweepTick) == nil {
		now := time.Now()
		// After a new connection, Redis may have restarted or failed over.
		if count := s.db.Connections(); count != connections && now.After(recheckAt) {
			connections, recheckAt = count, now.Add(s.tracker.recheckAll())
		}
		byShard := map[*shard][]*trackedCatalog{}
		for _, c := range s.tracker.due(now) {
			shard := s.shardOf(c.name)
			byShard[shard] = append(byShard[shard], c)
		}
		for shard, catalogs := range byShard {
			s.background.Go(func() { s.visitAll(shard, catalogs) })
		}
	}
}

// lastCheck reads the head of every catalog that this replica has served, as it stops. If only this replica knows that data was
// lost, that stores the freeze in Redis.
func (s *Store) lastCheck() {
	ctx, cancel := context.WithTimeout(context.Background(), lastCheckTime)
	defer cancel()
	var checks errgroup.Group
	checks.SetLimit(headsPerPage)
	for _, name := range s.tracker.served() {
		if ctx.Err() != nil {
			break
		}
		checks.Go(func() error {
			for { // A connection from before a restart of Redis fails once.
				_, err := s.catalog(name).Head(ctx)
				if inventory.ReasonOf(err) != inventory.ReasonStoreUnavailable || batch.Pause(ctx, sweepTick) != nil {
					return nil
				}
			}
		})
	}
	_ = checks.Wait()
}

func (s *Store) visitAll(shard *shard, catalogs []*trackedCatalog) {
	for _, c := range catalogs {
		done, err := shard.budget.Visit(s.lifetime)
		if err != nil {
			return
		}
		s.background.Go(func() {
			defer done()
			s.endVisit(c, s.visit(c))
		})
	}
}

// visit does what is due in a catalog. The heads in its answers schedule the next visit.
func (s *Store) visit(c *trackedCatalog) error {
	reply, err := s.catalog(c.name).Call(s.lifetime, script.SettledHead, nil, 1)
	switch {
	case reply.Head == nil:
		return err
	case !reply.Exists && !reply.Frozen:
		return s.unregister(s.lifetime, c.name)
	}

	s.tracker.mu.Lock()
	now := time.Now()
	registered, prunes, reports := c.registered, c.retention > 0 && !c.pruneAt.After(now), c.hasReaders && !c.reportAt.After(now)
	if reports {
		c.reportAt = now.Add(s.tracker.revisitInterval())
	}
	s.tracker.mu.Unlock()

	if reports && s.observer != nil {
		if readers, err := s.Ledger.ListReaders(s.lifetime, c.name); err == nil {
			s.observer.Readers(c.name, readers)
		}
	}
	if prunes {
		if err := s.prune(c, reply.Head); err != nil {
			return err
		}
	}
	if registered && !reply.Frozen { // A frozen catalog may have lost its name in the registry too, even more than once.
		return nil
	}
	return s.register(s.lifetime, c.name)
}

func (s *Store) prune(c *trackedCatalog, h *format.Head) error {
	wait, err := s.Ledger.Prune(s.lifetime, c.name)
	if inventory.ReasonOf(err) == inventory.ReasonInternal {
		wait = revisitDamaged
	}
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	if c.retention == h.Retention && c.saleRetention == h.SaleRetention { // If a retention has changed meanwhile, this wait does not apply.
		c.pruneAt = time.Now().Add(wait)
	}
	return err
}

// endVisit schedules a catalog's next visit, unless it is no longer tracked.
func (s *Store) endVisit(c *trackedCatalog, err error) {
	t := &s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.catalogs[c.name] != c {
		return
	}
	switch now := time.Now(); inventory.ReasonOf(err) {
	case 0:
		t.schedule(c, now)
	case inventory.ReasonInternal, inventory.ReasonFormatTooNew:
		s.logger.Error("the sweep cannot read a catalog", "catalog", c.name, "error", err)
		c.visitAt = now.Add(revisitDamaged)
	default: // An unavailable Redis is reported by the health check, so it is not logged here.
		c.visitAt = now.Add(t.revisitInterval() / retryDivisor)
	}
	heap.Push(&t.visits, c)
}

// discover pages through the registry repeatedly, and refills it from time to time.
func (s *Store) discover() {
	for after, refillAt := "", time.Now().Add(refillSoonest); ; {
		names, filled, err := s.registry.page(s.lifetime, after, discoveryPage)
		if start := time.Now(); err == nil && (!filled || after == "" && start.After(refillAt)) {
			if s.registry.fill(s.lifetime) == nil {
				refillAt = time.Now().Add(max(refillSoonest, refillFactor*time.Since(start)))
				continue
			}
			refillAt = time.Now().Add(refillSoonest)
		}
		s.tracker.addRegistered(names)
		if len(names) == discoveryPage {
			after = names[len(names)-1]
		} else if err == nil {
			after = ""
		}
		if batch.Pause(s.lifetime, discoveryTick) != nil {
			return
		}
	}
}
