package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// A follower that has caught up reads again after a pause, which doubles from followSoonest to followLatest while nothing happens.
// After that it joins the shared poll. The pause also grows with the number of followers, because each chunk costs a message to
// every one.
const (
	followSoonest   = 5 * time.Millisecond
	followLatest    = 100 * time.Millisecond
	followPerStream = 200 * time.Microsecond
)

// Encoder appends an event to a message. The encoding must allow a message to be cut between any two events.
type Encoder func(message []byte, event *inventory.Event) []byte

// load is one read of a page, shared by all the streams that need it.
type load struct {
	// streams counts the waiting streams. The load is cancelled when it reaches zero.
	streams int
	cancel  context.CancelFunc

	done chan struct{}
	head *format.Head
	// first is the chunk with the requested sequence. The other chunks are only in the cache, which may drop them.
	first *chunk
	err   error
}

// load pauses, and then reads the page that starts at from. If another stream is already doing so, it waits for that result.
func (l *Ledger) load(ctx context.Context, f *feed, from int64, pause time.Duration, encode Encoder) (*load, error) {
	l.cache.mu.Lock()
	shared := f.loads[from]
	if shared == nil {
		idle := pause >= followLatest
		if pause > 0 {
			pause = max(pause, time.Duration(f.streams)*followPerStream)
		}
		wanted, cancel := context.WithCancel(l.lifetime)
		shared = &load{done: make(chan struct{}), cancel: cancel}
		f.loads[from] = shared
		go func() {
			if idle {
				pause, shared.err = pause-followLatest, l.caller.WaitForEvents(wanted, f.catalog, from-1)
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

// fill reads a page, caches its chunks, and stores the result in the load.
func (l *Ledger) fill(ctx context.Context, shared *load, f *feed, from int64, encode Encoder) {
	step := script.Step{Op: script.Entries, Args: pageArgs(from, pageEvents, script.PageBytes), Weight: pageWeight}
	step.Decode = func(reply format.Reply) error {
		p, err := decodePage(reply, false)
		if err != nil {
			return err
		}
		chunks := encodeChunks(f.catalog, p, from, encode)
		if len(chunks) > 0 {
			shared.first = chunks[0]
		}
		if !p.Frozen { // A frozen catalog may lose data again within the same epoch.
			l.cache.keep(f, p.Epoch, chunks)
		}
		return nil
	}
	reply, err := l.caller.Call(ctx, f.catalog, step)
	shared.head, shared.err = reply.Head, err
}

// encodeChunks encodes a page's events, starting at from and stopping at the first gap.
func encodeChunks(catalog string, p page, from int64, encode Encoder) (chunks []*chunk) {
	cursor, buffer := format.NewCursor(catalog), make([]byte, 0, 2*chunkBytes)
	ch := &chunk{first: from, latest: p.Sequence}
	end := func(size int) {
		if len(ch.starts) > 0 {
			ch.encoded, chunks = slices.Clone(buffer[:size]), append(chunks, ch)
			ch, buffer = &chunk{first: ch.last() + 1, latest: p.Sequence}, append(buffer[:0], buffer[size:]...)
		}
	}
	for _, entry := range p.entries {
		for i := range entry.Events {
			event := &entry.Events[i]
			if event.Sequence != ch.last()+1 {
				continue
			}
			cursor.Sequence, cursor.Time = event.Sequence, event.Time
			event.Cursor = cursor.String()
			start := len(buffer)
			if buffer = encode(buffer, event); len(buffer) > chunkBytes {
				end(start)
				start = 0
			}
			ch.starts, ch.kinds, ch.times = append(ch.starts, int32(start)), append(ch.kinds, event.Kind), append(ch.times, event.Time)
		}
	}
	end(len(buffer))
	return chunks
}
