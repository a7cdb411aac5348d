package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// Followers that have caught up ask again after a pause, which grows between these while nothing happens, and
// then they wait for news. The pause also grows with their number, since each run costs a message to every one.
const (
	followSoonest   = 5 * time.Millisecond
	followLatest    = 100 * time.Millisecond
	followPerStream = 200 * time.Microsecond
)

// Encoder appends an event to a message, in such a way that any whole events of a message are a message too.
type Encoder func(message []byte, event *inventory.Event) []byte

// load is one reading of a page, for all the streams that need it.
type load struct {
	// It is cancelled when no stream waits for it any more.
	streams int
	cancel  context.CancelFunc

	done chan struct{}
	head *format.Head
	// first is the run with the sequence that was asked for. The rest are in the cache, which may drop them.
	first *run
	err   error
}

// load reads the page that starts at a sequence after a pause, or waits for the stream that is doing so.
func (l *Ledger) load(ctx context.Context, f *feed, from int64, pause time.Duration, encode Encoder) (*load, error) {
	l.cache.mu.Lock()
	shared := f.loads[from]
	if shared == nil {
		idle := pause >= followLatest
		if pause > 0 {
			pause = max(pause, time.Duration(f.streams)*followPerStream)
		}
		wanted, cancel := context.WithCancel(l.alive)
		shared = &load{done: make(chan struct{}), cancel: cancel}
		f.loads[from] = shared
		go func() {
			if idle {
				pause, shared.err = pause-followLatest, l.caller.AwaitNews(wanted, f.catalog, from-1)
			}
			if shared.err = cmp.Or(shared.err, batch.Pause(wanted, pause)); shared.err == nil {
				l.fill(wanted, shared, f, from, encode)
			}
			l.cache.mu.Lock()
			defer l.cache.mu.Unlock()
			f.endLoad(from, shared)
			close(shared.done)
		}()
	}
	shared.streams++
	l.cache.mu.Unlock()

	select {
	case <-shared.done:
		return shared, nil
	case <-ctx.Done():
		l.cache.mu.Lock()
		defer l.cache.mu.Unlock()
		if shared.streams--; shared.streams == 0 {
			f.endLoad(from, shared)
		}
		return nil, ctx.Err()
	}
}

// endLoad lets no more streams join a load. The caller holds the cache's lock.
func (f *feed) endLoad(from int64, shared *load) {
	shared.cancel()
	if f.loads[from] == shared {
		delete(f.loads, from)
	}
}

func (l *Ledger) fill(ctx context.Context, shared *load, f *feed, from int64, encode Encoder) {
	leave, err := batch.Enter(ctx, l.cache.loading)
	if err != nil {
		shared.err = err
		return
	}
	defer leave()
	p, err := readPage(ctx, l.catalog(f.catalog), from, pageEvents, false)
	shared.head, shared.err = p.Head, err
	if err != nil {
		return
	}
	runs := encodeRuns(f.catalog, p, from, encode)
	if len(runs) > 0 {
		shared.first = runs[0]
	}
	if !p.Frozen { // a frozen catalog may lose data again within the same epoch
		l.cache.keep(f, p.Epoch, runs)
	}
}

// encodeRuns encodes a page's events from a sequence on, up to the first gap.
func encodeRuns(catalog string, p page, from int64, encode Encoder) (runs []*run) {
	cursor, buffer := format.NewCursor(catalog), make([]byte, 0, 2*runBytes)
	r := &run{first: from, latest: p.Sequence}
	end := func(size int) {
		if len(r.starts) > 0 {
			r.encoded, runs = slices.Clone(buffer[:size]), append(runs, r)
			r, buffer = &run{first: r.last() + 1, latest: p.Sequence}, append(buffer[:0], buffer[size:]...)
		}
	}
	for _, entry := range p.entries {
		for i := range entry.Events {
			event := &entry.Events[i]
			if event.Sequence != r.last()+1 {
				continue
			}
			cursor.Sequence, cursor.Time = event.Sequence, event.Time
			event.Cursor = cursor.String()
			start := len(buffer)
			if buffer = encode(buffer, event); len(buffer) > runBytes {
				end(start)
				start = 0
			}
			r.starts, r.time = append(r.starts, int32(start)), event.Time
		}
	}
	end(len(buffer))
	return runs
}
