// Package watch streams the counts and seat maps of SKUs as they change.
//
// Each catalog has one feed. It asks the ledger which SKUs have changed, reads those that any of this replica's watchers wants, and
// keeps the latest state of each. A watcher reads its SKUs once, and after that keeps only a position in the feed. A slow watcher
// therefore skips states, and holds only the message that it is sending.
package watch

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

const interval = 100 * time.Millisecond

// Hub has the feed of each catalog that is watched.
type Hub struct {
	lifetime context.Context
	caller   script.Caller
	running  sync.WaitGroup

	mu    sync.Mutex // This also guards the feeds' fields.
	feeds map[string]*feed
}

// New returns a Hub whose feeds stop when lifetime ends.
func New(lifetime context.Context, caller script.Caller) *Hub {
	return &Hub{lifetime: lifetime, caller: caller, feeds: map[string]*feed{}}
}

// Wait returns once the feeds have ended.
func (h *Hub) Wait() {
	h.mu.Lock()
	h.feeds = nil
	h.mu.Unlock()
	h.running.Wait()
}

// interest is what one watcher is watching.
type interest struct {
	skus     []string
	prefixes []string
	halls    []string // These SKUs are watched with their seat maps.
}

type feed struct {
	hub     *Hub
	catalog script.Catalog
	// These count the watchers: in all, and for each SKU, prefix and seat map.
	watchers              int
	skus, prefixes, halls map[string]int

	log changeLog
	// started is set once the feed knows its starting position in the ledger.
	started bool
	err     error
	// updated is closed and replaced whenever log, started or err changes.
	updated chan struct{}
}

func (f *feed) count(want interest, change int) {
	add := func(counts map[string]int, names []string) {
		for _, name := range names {
			if counts[name] += change; counts[name] == 0 {
				delete(counts, name)
			}
		}
	}
	f.watchers += change
	add(f.skus, want.skus)
	add(f.prefixes, want.prefixes)
	add(f.halls, want.halls)
}

// join adds a watcher to a catalog's feed, and starts the feed if there is none.
func (h *Hub) join(catalog string, want interest) (f *feed, leave func(), _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.feeds == nil {
		return nil, nil, inventory.ErrDraining
	}
	if f = h.feeds[catalog]; f == nil {
		f = &feed{
			hub: h, catalog: script.Catalog{Caller: h.caller, Name: catalog}, updated: make(chan struct{}),
			skus: map[string]int{}, prefixes: map[string]int{}, halls: map[string]int{},
		}
		h.feeds[catalog] = f
		h.running.Go(f.run)
	}
	f.count(want, 1)
	return f, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		f.count(want, -1)
	}, nil
}

// announce changes the feed and wakes its watchers.
func (f *feed) announce(change func()) {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	change()
	close(f.updated)
	f.updated = make(chan struct{})
}

// stopIfDone stops the feed if it has failed or has no watchers, and reports whether it did.
func (f *feed) stopIfDone(err error) bool {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	if err == nil && f.watchers > 0 {
		return false
	}
	f.err = err
	if f.hub.lifetime.Err() != nil {
		f.err = inventory.ErrDraining
	}
	delete(f.hub.feeds, f.catalog.Name)
	close(f.updated)
	return true
}

func (f *feed) run() {
	ctx := f.hub.lifetime
	head, err := f.catalog.Head(ctx)
	var at position
	if err == nil {
		at = positionAfter(head)
		f.announce(func() { f.started = true })
	}
	for idle := false; !f.stopIfDone(err); {
		if idle {
			err = f.hub.caller.WaitForEvents(ctx, f.catalog.Name, at.next-1)
		} else {
			err = batch.Pause(ctx, interval)
		}
		if before := at; err == nil {
			at, err = f.round(ctx, at)
			idle = at == before
		}
	}
}

// position is the next sequence to read. It is valid only while the epoch and the freeze stay the same.
type position struct {
	next   int64
	epoch  int64
	frozen bool
}

func positionAfter(h *format.Head) position {
	return position{next: h.Sequence + 1, epoch: h.Epoch, frozen: h.Frozen}
}

// round logs the changes since a position, and returns the next position.
func (f *feed) round(ctx context.Context, at position) (position, error) {
	touched := map[string]bool{}
	for end := at.next; at.next <= end; {
		reply, err := f.catalog.Call(ctx, script.Touched, format.Values{}.Number(at.next), 1)
		if err != nil {
			return at, err
		}
		lists, now := reply.List(), positionAfter(reply.Head)
		next, err := strconv.ParseInt(lists[0], 10, 64)
		lostData := now.epoch != at.epoch || now.frozen != at.frozen || now.next < at.next
		stuck := next == at.next && next < now.next
		if err != nil || lostData || stuck { // The ledger cannot say what changed, so every watcher starts over.
			f.announce(f.log.restart)
			return now, nil
		}
		for _, list := range lists[1:] {
			for sku := range strings.SplitSeq(list, "\t") {
				touched[sku] = true
			}
		}
		if end == at.next {
			end = reply.Sequence
		}
		at.next = next
	}
	delete(touched, "")
	changes, err := f.read(ctx, touched)
	if len(changes) > 0 {
		f.announce(func() { f.log.add(changes) })
	}
	return at, err
}

// wanted returns those of some SKUs that a watcher wants, in order.
func (f *feed) wanted(skus map[string]bool) (wanted []string) {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	for sku := range skus {
		wants := f.skus[sku] > 0
		for i := 0; i <= len(sku) && !wants && len(f.prefixes) > 0; i++ {
			wants = f.prefixes[sku[:i]] > 0
		}
		if wants {
			wanted = append(wanted, strings.Clone(sku))
		}
	}
	slices.Sort(wanted)
	return wanted
}

// read returns the current state of the watched SKUs that changed, or whose pools did.
func (f *feed) read(ctx context.Context, touched map[string]bool) (changes []*change, _ error) {
	if err := f.addDependents(ctx, touched); err != nil {
		return nil, err
	}
	for skus := range slices.Chunk(f.wanted(touched), inventory.MaxPageSize) {
		page, err := f.catalog.Stock(ctx, skus)
		if err != nil {
			return nil, err
		}
		for i, sku := range skus {
			c := &change{sku: sku, record: strings.Clone(page.Records[i]), sequence: page.Sequence}
			if err := f.readSeats(ctx, c); err != nil {
				return nil, err
			}
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// addDependents adds the SKUs that draw from a changed pool, because their available units may have changed too.
func (f *feed) addDependents(ctx context.Context, touched map[string]bool) error {
	var pools []string
	for name := range touched {
		if pool, ok := strings.CutPrefix(name, format.PoolMark); ok {
			pools = append(pools, pool)
			delete(touched, name)
		}
	}
	for _, pool := range pools {
		touched[pool] = true
		for after, more := "", true; more; {
			skus, err := f.catalog.Indexed(ctx, format.DependentsPrefix(pool), after, inventory.MaxPageSize)
			if err != nil {
				return err
			}
			for _, after = range skus {
				touched[after] = true
			}
			more = len(skus) == inventory.MaxPageSize
		}
	}
	return nil
}

func (f *feed) readSeats(ctx context.Context, c *change) error {
	f.hub.mu.Lock()
	wanted := f.halls[c.sku] > 0
	f.hub.mu.Unlock()
	if !wanted {
		return nil
	}
	seats, h, err := f.catalog.Seats(ctx, c.sku)
	if reason := inventory.ReasonOf(err); reason == inventory.ReasonSKUNotFound || reason == inventory.ReasonInvalidArgument {
		return nil // The watchers will get this error when they read the map themselves.
	}
	c.seats = seats
	if err == nil {
		c.seatsSequence = h.Sequence
	}
	return err
}
