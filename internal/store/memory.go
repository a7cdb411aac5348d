package store

import (
	"container/heap"
	"strings"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/store/format"
)

// Every catalog is visited again, so that lost data and other replicas' holds are
// noticed with nobody calling. With many catalogs, each waits longer.
const (
	revisitSoonest    = 2 * time.Second
	revisitPerCatalog = 10 * time.Millisecond
	// doubtPerCatalog spaces out the checks of all of them at once.
	doubtPerCatalog = time.Millisecond
)

// memory is what a replica remembers of the catalogs that exist: how far each has got, and when to visit it.
type memory struct {
	mu       sync.Mutex
	catalogs map[string]*remembered
	agenda   agenda // those that are not being visited
}

type remembered struct {
	witness
	name               string
	frozen, hasReaders bool
	waiters            int64
	// listed is set once the registry is known to have it.
	listed bool

	retention time.Duration
	// hasEvents is set while its ledger is not empty.
	hasEvents bool
	// pruneAt is when to apply its retention next, and reportAt when to report its readers' lag.
	pruneAt, reportAt time.Time
	// dueAt is when the script next has something to do unasked, or zero.
	dueAt   time.Time
	visitAt time.Time
	index   int // in the agenda, or -1
}

type agenda []*remembered

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].visitAt.Before(a[j].visitAt) }

func (a agenda) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].index, a[j].index = i, j
}

func (a *agenda) Push(c any) {
	c.(*remembered).index = len(*a)
	*a = append(*a, c.(*remembered))
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	(*a)[len(*a)-1], *a, last.index = nil, (*a)[:len(*a)-1], -1
	return last
}

func (m *memory) testify(name string, connections uint64) testimony {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.catalogs[name]; c != nil {
		return c.testify(connections)
	}
	return testimony{connections: connections}
}

// add remembers a catalog, to be visited at once. The caller holds the lock.
func (m *memory) add(name string) *remembered {
	if m.catalogs == nil {
		m.catalogs = map[string]*remembered{}
	}
	c := &remembered{name: strings.Clone(name)}
	m.catalogs[c.name] = c
	heap.Push(&m.agenda, c)
	return c
}

// meet takes in names from the registry.
func (m *memory) meet(names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		c := m.catalogs[name]
		if c == nil {
			c = m.add(name)
		}
		c.listed = true
	}
}

// doubtAll has every catalog visited at once, and returns the least time until it should be called again.
func (m *memory) doubtAll() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.catalogs {
		c.visitAt = time.Time{}
	}
	return time.Duration(len(m.catalogs)) * doubtPerCatalog
}

// served returns the catalogs whose sequence this replica has seen.
func (m *memory) served() (names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, c := range m.catalogs {
		if c.seen.Sequence > 0 {
			names = append(names, name)
		}
	}
	return names
}

// due takes the catalogs that are to be visited now off the agenda.
func (m *memory) due(now time.Time) (due []*remembered) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.agenda) > 0 && !m.agenda[0].visitAt.After(now) {
		due = append(due, heap.Pop(&m.agenda).(*remembered))
	}
	return due
}

// revisit returns the time between two visits of a catalog. The caller holds the lock.
func (m *memory) revisit() time.Duration {
	return max(revisitSoonest, time.Duration(len(m.catalogs))*revisitPerCatalog)
}

// schedule sets a catalog's next visit. The caller holds the lock.
func (m *memory) schedule(c *remembered, now time.Time) {
	c.visitAt = now.Add(m.revisit())
	if !c.dueAt.IsZero() && c.dueAt.Before(c.visitAt) {
		c.visitAt = c.dueAt
	}
	if c.retention > 0 && c.hasEvents && c.pruneAt.Before(c.visitAt) {
		c.visitAt = c.pruneAt
	}
	if c.hasReaders && c.reportAt.Before(c.visitAt) {
		c.visitAt = c.reportAt
	}
	if !c.listed {
		c.visitAt = now
	}
	if c.index >= 0 {
		heap.Fix(&m.agenda, c.index)
	}
}

// remember takes in a head. It must run before any answer of that call is given.
// A name that is unknown costs nothing, and a catalog that was deleted is forgotten.
func (s *Store) remember(name string, said testimony, h *format.Head, now time.Time) {
	m := &s.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	c, gone := m.catalogs[name], !h.Exists && !h.Frozen
	switch {
	case c == nil && gone:
		return
	case c == nil:
		c = m.add(name)
	case h.Before(c.seen) && !h.Frozen:
		return // another flight has brought later news
	case h.Frozen && !c.frozen:
		c.listed = false // its name may have been lost with it
	case c.seen.Sequence > 0 && h.Sequence > c.seen.Sequence:
		s.shardOf(name).pacer.saw(h.Sequence-c.seen.Sequence, now)
	}
	c.hear(said, h, s.db.Connections())
	s.report(c, h)
	if gone {
		if delete(m.catalogs, name); c.index >= 0 {
			heap.Remove(&m.agenda, c.index)
		}
		return
	}
	if h.Retention != c.retention {
		c.retention, c.pruneAt = h.Retention, now
	}
	c.hasEvents = h.Sequence > h.Pruned
	if c.dueAt = (time.Time{}); h.Due != 0 {
		c.dueAt = now.Add(time.Duration(max(0, min(h.Due, h.Now.Add(time.Hour))-h.Now)) * time.Millisecond)
	}
	m.schedule(c, now)
}

// report tells the operator what has changed.
func (s *Store) report(c *remembered, h *format.Head) {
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
	if c.frozen = h.Frozen; s.observer != nil {
		s.observer.Frozen(c.name, h.Frozen)
	}
	if h.Frozen {
		s.logger.Error("catalog is frozen: Redis lost acknowledged data, or the counts had to be recomputed; put the counts right, then call ThawCatalog",
			"catalog", c.name, "stored_sequence", h.Sequence, "acknowledged_sequence", c.seen.Sequence)
	} else {
		s.logger.Info("catalog thawed", "catalog", c.name)
	}
}
