package ledger

import (
	"cmp"
	"container/list"
	"slices"
	"sync"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

const (
	// runBytes bounds a message of events, and so what a stream that is not read can hold.
	runBytes   = 16 << 10
	cacheBytes = 48 << 20
	// loadsAtOnce bounds the pages that are being decoded.
	loadsAtOnce = 4
)

// run is consecutive events, encoded once for every stream that sends them.
type run struct {
	first   int64
	encoded []byte
	starts  []int32        // of each event in encoded
	time    inventory.Time // of the last event
	// latest is the catalog's sequence when the run was read.
	latest int64

	feed *feed
	age  *list.Element
}

func (r *run) last() int64 { return r.first + int64(len(r.starts)) - 1 }

// feed is what the streams of one catalog share.
type feed struct {
	catalog string
	streams int
	// runs are in order, and all of one epoch: after lost data, a sequence means another event.
	runs  []*run
	epoch int64
	loads map[int64]*load // by the sequence that they start at
}

// cache has the feeds, and drops their oldest runs when they pass cacheBytes in all.
type cache struct {
	loading chan struct{}

	mu    sync.Mutex
	feeds map[string]*feed
	ages  list.List
	bytes int
}

func (c *cache) join(catalog string) *feed {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.feeds == nil {
		c.feeds = map[string]*feed{}
	}
	if c.feeds[catalog] == nil {
		c.feeds[catalog] = &feed{catalog: catalog, loads: map[int64]*load{}}
	}
	c.feeds[catalog].streams++
	return c.feeds[catalog]
}

func (c *cache) leave(f *feed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.streams--; f.streams == 0 {
		c.clear(f)
		delete(c.feeds, f.catalog)
	}
}

// search returns the position of the first run that ends at or after a sequence.
func (f *feed) search(sequence int64) int {
	at, _ := slices.BinarySearchFunc(f.runs, sequence, func(r *run, sequence int64) int { return cmp.Compare(r.last(), sequence) })
	return at
}

// find returns the run that has a sequence and the most events after it.
func (c *cache) find(f *feed, epoch, sequence int64) (found *run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for at := f.search(sequence); f.epoch == epoch && at < len(f.runs) && f.runs[at].first <= sequence; at++ {
		found = f.runs[at]
	}
	return found
}

func (c *cache) keep(f *feed, epoch int64, runs []*run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.epoch != epoch {
		c.clear(f)
		f.epoch = epoch
	}
	for _, r := range runs {
		at := f.search(r.first)
		if f.streams == 0 || at < len(f.runs) && f.runs[at].first <= r.first && f.runs[at].last() >= r.last() {
			continue
		}
		// Runs may overlap, but none lies within another, so both ends are in order.
		at = f.search(r.last() + 1)
		for at > 0 && f.runs[at-1].first >= r.first {
			at--
			c.drop(f.runs[at])
		}
		f.runs, r.feed, r.age = slices.Insert(f.runs, at, r), f, c.ages.PushBack(r)
		c.bytes += r.size()
	}
	for c.bytes > cacheBytes {
		c.drop(c.ages.Front().Value.(*run))
	}
}

func (r *run) size() int {
	const overhead = 1024 // keeps a cache of tiny runs from growing long
	return cap(r.encoded) + 4*cap(r.starts) + overhead
}

func (c *cache) drop(r *run) {
	at := slices.Index(r.feed.runs, r)
	r.feed.runs = slices.Delete(r.feed.runs, at, at+1)
	c.ages.Remove(r.age)
	c.bytes -= r.size()
}

func (c *cache) clear(f *feed) {
	for _, r := range f.runs {
		c.ages.Remove(r.age)
		c.bytes -= r.size()
	}
	f.runs = nil
}
