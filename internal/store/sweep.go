package store

import (
	"container/heap"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// The sweep visits catalogs that have no traffic, so that holds expire, waiters get
// their offers, old entries are pruned and lost data is noticed. Every replica runs
// it; the script makes their work safe to overlap.
const (
	sweepTick = 50 * time.Millisecond
	// visitsAtOnce is how many catalogs of one shard are visited at once.
	visitsAtOnce = 64
	// A visit that failed is made again after this part of the usual time.
	retryShare     = 10
	revisitDamaged = time.Minute
	// lastCheckTime bounds the check of every catalog as a replica stops.
	lastCheckTime = time.Second

	// Discovery finds the catalogs that only other replicas have served, a page at a time.
	discoveryTick = time.Second
	discoveryPage = 500
	// The registry is filled again after a pause, which is so many times as long as the last scan took.
	refillSoonest = 5 * time.Second
	refillFactor  = 200
)

func (s *Store) sweep() {
	defer s.lastCheck()
	connections, doubtAt := s.db.Connections(), time.Time{}
	for batch.Pause(s.alive, sweepTick) == nil {
		now := time.Now()
		// After a new connection, Redis may have restarted or failed over.
		if count := s.db.Connections(); count != connections && now.After(doubtAt) {
			connections, doubtAt = count, now.Add(s.memory.doubtAll())
		}
		byShard := map[*shard][]*remembered{}
		for _, c := range s.memory.due(now) {
			shard := s.shardOf(c.name)
			byShard[shard] = append(byShard[shard], c)
		}
		for shard, catalogs := range byShard {
			s.background.Go(func() { s.visitAll(shard, catalogs) })
		}
	}
}

// lastCheck leaves the freeze in Redis for any loss that only this replica can know of.
func (s *Store) lastCheck() {
	ctx, cancel := context.WithTimeout(context.Background(), lastCheckTime)
	defer cancel()
	var checks errgroup.Group
	checks.SetLimit(headsAtOnce)
	for _, name := range s.memory.served() {
		if ctx.Err() != nil {
			break
		}
		checks.Go(func() error {
			for { // a connection from before Redis's restart fails once
				_, err := s.catalog(name).Call(ctx, script.Head, nil, 1)
				if inventory.ReasonOf(err) != inventory.ReasonStoreUnavailable || batch.Pause(ctx, sweepTick) != nil {
					return nil
				}
			}
		})
	}
	_ = checks.Wait()
}

func (s *Store) visitAll(shard *shard, catalogs []*remembered) {
	for _, c := range catalogs {
		leave, err := batch.Enter(s.alive, shard.visits)
		if err != nil {
			return
		}
		s.background.Go(func() {
			defer leave()
			s.endVisit(c, s.visit(c))
		})
	}
}

// visit does what is due in a catalog. The heads that come back schedule the next visit.
func (s *Store) visit(c *remembered) error {
	reply, err := s.catalog(c.name).Call(s.alive, script.SettledHead, nil, 1)
	switch {
	case reply.Head == nil:
		return err
	case !reply.Exists && !reply.Frozen:
		return s.unlist(s.alive, c.name)
	}

	s.memory.mu.Lock()
	now := time.Now()
	listed, prunes, reports := c.listed, c.retention > 0 && !c.pruneAt.After(now), c.hasReaders && !c.reportAt.After(now)
	if reports {
		c.reportAt = now.Add(s.memory.revisit())
	}
	s.memory.mu.Unlock()

	if reports && s.observer != nil {
		if readers, err := s.Ledger.ListReaders(s.alive, c.name); err == nil {
			s.observer.Readers(c.name, readers)
		}
	}
	if prunes {
		if err := s.prune(c, reply.Retention); err != nil {
			return err
		}
	}
	if listed {
		return nil
	}
	return s.enlist(s.alive, c.name)
}

func (s *Store) prune(c *remembered, retention time.Duration) error {
	wait, err := s.Ledger.Prune(s.alive, c.name)
	if inventory.ReasonOf(err) == inventory.ReasonInternal {
		wait = revisitDamaged
	}
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	if c.retention == retention { // or else the wait is not that of the new one
		c.pruneAt = time.Now().Add(wait)
	}
	return err
}

// endVisit puts a catalog back on the agenda, unless it has been forgotten.
func (s *Store) endVisit(c *remembered, err error) {
	m := &s.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.catalogs[c.name] != c {
		return
	}
	switch now := time.Now(); inventory.ReasonOf(err) {
	case 0:
		m.schedule(c, now)
	case inventory.ReasonInternal, inventory.ReasonFormatTooNew:
		s.logger.Error("the sweep cannot read a catalog", "catalog", c.name, "error", err)
		c.visitAt = now.Add(revisitDamaged)
	default: // health reports a Redis that is away
		c.visitAt = now.Add(m.revisit() / retryShare)
	}
	heap.Push(&m.agenda, c)
}

// discover walks the registry, round and round, and fills it again now and then.
func (s *Store) discover() {
	for after, refillAt := "", time.Now().Add(refillSoonest); ; {
		names, filled, err := s.registry.page(s.alive, after, discoveryPage)
		if start := time.Now(); err == nil && (!filled || after == "" && start.After(refillAt)) {
			if s.registry.fill(s.alive) == nil {
				refillAt = time.Now().Add(max(refillSoonest, refillFactor*time.Since(start)))
				continue
			}
			refillAt = time.Now().Add(refillSoonest)
		}
		if s.memory.meet(names); len(names) == discoveryPage {
			after = names[len(names)-1]
		} else if err == nil {
			after = ""
		}
		if batch.Pause(s.alive, discoveryTick) != nil {
			return
		}
	}
}
