package ledger

import (
	"cmp"
	"container/list"
	"slices"
	"sync"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

const (
	// chunkBytes bounds one message of events, and so the memory that a stalled stream can hold.
	chunkBytes = 16 << 10
	cacheBytes = 48 << 20
)

// chunk is some consecutive events, encoded once for all the streams that send them.
type chunk struct {
	first   int64
	encoded []byte
	starts  []int32 // These are the offsets of the events in encoded.
	kinds   []inventory.EventKind
	times   []inventory.Time
	// latest is the catalog's sequence when the chunk was read.
	latest int64

	feed *feed
	age  *list.Element
}

func (ch *chunk) last() int64 { return ch.first + int64(len(ch.starts)) - 1 }

// upTo returns the part of the chunk that ends with an event, which must not come before the first.
func (ch *chunk) upTo(sequence int64) *chunk {
	if sequence >= ch.last() {
		return ch
	}
	n := sequence + 1 - ch.first
	return &chunk{first: ch.first, encoded: ch.encoded[:ch.starts[n]], starts: ch.starts[:n], kinds: ch.kinds[:n], times: ch.times[:n]}
}

// only returns a message with the events of some kinds, from the one at an index on.
func (ch *chunk) only(kinds map[inventory.EventKind]bool, from int) (message []byte) {
	for i := from; i < len(ch.starts); i++ {
		end := int32(len(ch.encoded))
		if i+1 < len(ch.starts) {
			end = ch.starts[i+1]
		}
		if kinds[ch.kinds[i]] {
			message = append(message, ch.encoded[ch.starts[i]:end]...)
		}
	}
	return message
}

// feed is what the streams of one catalog share.
type feed struct {
	catalog string
	streams int
	// chunks are in order and all from one epoch, because after a loss of data the same sequence means a different event.
	chunks []*chunk
	epoch  int64
	loads  map[int64]*load // The key is the sequence that a load starts at.
}

// cache holds the feeds, and drops the oldest chunks when they exceed cacheBytes in total.
type cache struct {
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

// search returns the index of the first chunk that ends at or after a sequence.
func (f *feed) search(sequence int64) int {
	at, _ := slices.BinarySearchFunc(f.chunks, sequence, func(ch *chunk, sequence int64) int { return cmp.Compare(ch.last(), sequence) })
	return at
}

// find returns the cached chunk that contains a sequence. If several do, it returns the one that reaches furthest.
func (c *cache) find(f *feed, epoch, sequence int64) (found *chunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for at := f.search(sequence); f.epoch == epoch && at < len(f.chunks) && f.chunks[at].first <= sequence; at++ {
		found = f.chunks[at]
	}
	return found
}

func (c *cache) keep(f *feed, epoch int64, chunks []*chunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.epoch != epoch {
		c.clear(f)
		f.epoch = epoch
	}
	for _, ch := range chunks {
		at := f.search(ch.first)
		if f.streams == 0 || at < len(f.chunks) && f.chunks[at].first <= ch.first && f.chunks[at].last() >= ch.last() {
			continue
		}
		// Chunks may overlap, but none contains another, so both their starts and their ends are in order.
		at = f.search(ch.last() + 1)
		for at > 0 && f.chunks[at-1].first >= ch.first {
			at--
			c.drop(f.chunks[at])
		}
		f.chunks, ch.feed, ch.age = slices.Insert(f.chunks, at, ch), f, c.ages.PushBack(ch)
		c.bytes += ch.size()
	}
	for c.bytes > cacheBytes {
		c.drop(c.ages.Front().Value.(*chunk))
	}
}

func (ch *chunk) size() int {
	const overhead = 1024 // This stops tiny chunks from making the lists very long.
	return cap(ch.encoded) + 8*cap(ch.starts) + overhead
}

func (c *cache) drop(ch *chunk) {
	at := slices.Index(ch.feed.chunks, ch)
	ch.feed.chunks = slices.Delete(ch.feed.chunks, at, at+1)
	c.ages.Remove(ch.age)
	c.bytes -= ch.size()
}

func (c *cache) clear(f *feed) {
	for _, ch := range f.chunks {
		c.ages.Remove(ch.age)
		c.bytes -= ch.size()
	}
	f.chunks = nil
}
