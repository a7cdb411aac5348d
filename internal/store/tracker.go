package store

import (
	"container/heap"
	"strings"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/store/format"
)

// The sweep visits every catalog regularly, so that it notices lost data and other replicas' holds
// even when nobody calls. The interval grows with the number of catalogs.
const (
	revisitSoonest    = 2 * time.Second
	revisitPerCatalog = 10 * time.Millisecond
	// recheckPerCatalog is the least time between two calls of recheckAll, for each catalog.
	recheckPerCatalog = time.Millisecond
)

// tracker holds this replica's state for each catalog that exists: its high-water mark, and when to visit it next.
type tracker struct {
	mu       sync.Mutex
	catalogs map[string]*trackedCatalog
	visits   visitQueue // A catalog leaves this while it is being visited.
}

type trackedCatalog struct {
	highWaterMark
	name               string
	frozen, hasReaders bool
	waiters            int64
	// registered is set once the registry is known to have it.
	registered bool

	retention, saleRetention time.Duration
	// hasEvents is set while its ledger is not empty.
	hasEvents bool
	// pruneAt is when to apply its retention next, and reportAt when to report its readers' lag.
	pruneAt, reportAt time.Time
	// dueAt is when the script next has an expiry or an opening to handle, or zero.
	dueAt   time.Time
	visitAt time.Time
	index   int // This is its position in the visitQueue, or -1.
}

// visitQueue is a heap of catalogs, ordered by the time of their next visit.
type visitQueue []*trackedCatalog

func (q visitQueue) Len() int           { return len(q) }
func (q visitQueue) Less(i, j int) bool { return q[i].visitAt.Before(q[j].visitAt) }

func (q visitQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *visitQueue) Push(c any) {
	c.(*trackedCatalog).index = len(*q)
	*q = append(*q, c.(*trackedCatalog))
}

func (q *visitQueue) Pop() any {
	last := (*q)[len(*q)-1]
	(*q)[len(*q)-1], *q, last.index = nil, (*q)[:len(*q)-1], -1
	return last
}

func (t *tracker) nextCheck(name string, connections uint64) lossCheck {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.catalogs[name]; c != nil {
		return c.nextCheck(connections)
	}
	return lossCheck{connections: connections}
}

// add starts tracking a catalog, which is due for a visit at once. The caller holds the lock.
func (t *tracker) add(name string) *trackedCatalog {
	if t.catalogs == nil {
		t.catalogs = map[string]*trackedCatalog{}
	}
	c := &trackedCatalog{name: strings.Clone(name)}
	t.catalogs[c.name] = c
	heap.Push(&t.visits, c)
	return c
}

// addRegistered tracks names that are known to be in the registry.
func (t *tracker) addRegistered(names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range names {
		c := t.catalogs[name]
		if c == nil {
			c = t.add(name)
		}
		c.registered = true
	}
}

// recheckAll makes every catalog due for a visit now. It returns how long to wait before calling it again.
func (t *tracker) recheckAll() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.catalogs {
		c.visitAt = time.Time{}
	}
	return time.Duration(len(t.catalogs)) * recheckPerCatalog
}

// served returns the catalogs whose sequence this replica has seen.
func (t *tracker) served() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, c := range t.catalogs {
		if c.seen.Sequence > 0 {
			names = append(names, name)
		}
	}
	return names
}

// due removes and returns the catalogs that are due for a visit.
func (t *tracker) due(now time.Time) (due []*trackedCatalog) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.visits) > 0 && !t.visits[0].visitAt.After(now) {
		due = append(due, heap.Pop(&t.visits).(*trackedCatalog))
	}
	return due
}

// revisitInterval returns the time between two visits of a catalog. The caller holds the lock.
func (t *tracker) revisitInterval() time.Duration {
	return max(revisitSoonest, time.Duration(len(t.catalogs))*revisitPerCatalog)
}

// schedule sets a catalog's next visit. The caller holds the lock.
func (t *tracker) schedule(c *trackedCatalog, now time.Time) {
	c.visitAt = now.Add(t.revisitInterval())
	if !c.dueAt.IsZero() && c.dueAt.Before(c.visitAt) {
		c.visitAt = c.dueAt
	}
	if c.retention > 0 && c.hasEvents && c.pruneAt.Before(c.visitAt) {
		c.visitAt = c.pruneAt
	}
	if c.hasReaders && c.reportAt.Before(c.visitAt) {
		c.visitAt = c.reportAt
	}
	if !c.registered {
		c.visitAt = now
	}
	if c.index >= 0 {
		heap.Fix(&t.visits, c.index)
	}
}

// observeHead updates a catalog's state from the head that a call returned. It must run before the call's answers
// are handed out, so that the high-water mark covers everything acknowledged. Catalogs that do not exist are not tracked.
func (s *Store) observeHead(name string, check lossCheck, h *format.Head, now time.Time) {
	t := &s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	c, gone := t.catalogs[name], !h.Exists && !h.Frozen
	switch {
	case c == nil && gone:
		return
	case c == nil:
		c = t.add(name)
	case h.Before(c.seen) && !h.Frozen:
		return // Another round trip has already returned a later head.
	case h.Frozen && !c.frozen:
		c.registered = false // This has the sweep register it at once.
	case c.seen.Sequence > 0 && h.Sequence > c.seen.Sequence:
		s.shardOf(name).budget.Observe(h.Sequence-c.seen.Sequence, now)
	}
	c.observe(check, h, s.db.Connections())
	s.report(c, h)
	if gone {
		delete(t.catalogs, name)
		if c.index >= 0 {
			heap.Remove(&t.visits, c.index)
		}
		return
	}
	if h.Retention != c.retention || h.SaleRetention != c.saleRetention {
		c.retention, c.saleRetention, c.pruneAt = h.Retention, h.SaleRetention, now
	}
	c.hasEvents = h.Sequence > h.Pruned
	c.dueAt = time.Time{}
	if h.Due != 0 { // Due is on Redis's clock, so only its distance from Now is used.
		c.dueAt = now.Add(time.Duration(max(0, min(h.Due, h.Now.Add(time.Hour))-h.Now)) * time.Millisecond)
	}
	t.schedule(c, now)
}

// report updates the metrics and the log when the waiters, the readers or the freeze change.
func (s *Store) report(c *trackedCatalog, h *format.Head) {
	if s.observer != nil && h.Totals.Waiting != c.waiters {
		s.observer.Waiting(c.name, h.Totals.Waiting)
	}
	if s.observer != nil && h.Slowest < 0 && c.hasReaders {
		s.observer.Readers(c.name, nil)
	}
	c.waiters, c.hasReaders = h.Totals.Waiting, h.Slowest >= 0
	if h.Frozen == c.frozen {
		return
	}
	c.frozen = h.Frozen
	if s.observer != nil {
		s.observer.Frozen(c.name, h.Frozen)
	}
	if h.Frozen {
		s.logger.Error("catalog is frozen: Redis lost acknowledged data, the counts had to be recomputed, or somebody froze it; inventoryctl status says why",
			"catalog", c.name, "stored_sequence", h.Sequence, "acknowledged_sequence", c.seen.Sequence)
	} else {
		s.logger.Info("catalog thawed", "catalog", c.name)
	}
}
