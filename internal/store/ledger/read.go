package ledger

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/budget"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Stream is one reading of a ledger.
type Stream struct {
	Catalog string
	// Cursor is where to resume. Without it, the stream starts at the oldest event that is kept and comes after After.
	Cursor string
	After  int64
	// Until is the sequence of the last event to send, unless it is zero.
	Until int64
	// If FromEnd is set, the stream starts after the latest event. FromEnd is first called with the cursor of that position.
	FromEnd func(cursor string) error
	Follow  bool
	// If Kinds is set, only those events are sent, and AppendCursor adds the stream's position to each message.
	Kinds        map[inventory.EventKind]bool
	AppendCursor func(message []byte, cursor string) []byte
	// Encode must be the same for all streams, which share what it returns.
	Encode Encoder
	// Send must not change the message.
	Send func(message []byte) error
}

// position is a cursor, and the epoch in which its event was last seen in the ledger.
type position struct {
	catalog script.Catalog
	format.Cursor
	epoch int64
	// oldest is set until the first event is sent, if the stream asked for the oldest event that is kept.
	oldest bool
	// latest is the catalog's last sequence, as far as the stream knows.
	latest int64
	// sent is when a stream with kinds last sent a message.
	sent time.Time
}

// quietFor is how long a stream with kinds may pass over events before it sends its position, unless it reaches the end.
const quietFor = time.Second

// unchecked is the epoch of a position that must be checked against the ledger before it is used.
const unchecked = -1

// streamBytes is the memory that gRPC holds for a stalled stream: its write quota and three messages. One is half sent, one has
// passed the quota, and one is waiting.
func streamBytes(message int) int { return 64<<10 + 3*max(chunkBytes, message) }

// Read sends a ledger's events. It stops at the last event that existed when it was called, unless the stream follows.
func (l *Ledger) Read(ctx context.Context, s *Stream) error {
	at := &position{catalog: l.catalog(s.Catalog), Cursor: format.NewCursor(s.Catalog), epoch: unchecked}
	var err error
	if s.Cursor != "" {
		if at.Cursor, err = format.DecodeCursor(s.Catalog, s.Cursor); err != nil {
			return err
		}
	}
	memory := budget.Process.Stream()
	defer memory.Release()
	if err := memory.Grow(streamBytes(0)); err != nil {
		return err
	}
	f := l.cache.join(s.Catalog)
	defer l.cache.leave(f)
	if err := at.start(ctx, s); err != nil {
		return err
	}

	until := cmp.Or(s.Until, math.MaxInt64)
	for end, pause := at.latest, time.Duration(0); at.Sequence < until && (s.Follow || at.Sequence < min(end, at.latest)); {
		if at.Sequence >= at.latest {
			pause = min(max(followSoonest, 2*pause), followLatest)
		}
		ch, err := l.next(ctx, f, at, pause, s.Encode)
		if ch != nil {
			err, pause = at.send(s, ch.upTo(until), memory), 0
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// start sets the position of a new stream.
func (p *position) start(ctx context.Context, s *Stream) error {
	head, err := p.catalog.Head(ctx)
	switch {
	case s.Cursor != "":
		return p.check(ctx, head, err)
	case err != nil:
		return err
	case s.FromEnd == nil:
		p.Sequence, p.oldest = max(head.Pruned, s.After), true
		return p.check(ctx, head, nil)
	}
	if p.Sequence = head.Sequence; p.Sequence > head.Pruned {
		if p.Time, err = p.timeOfEvent(ctx); err != nil {
			return err
		}
	}
	return s.FromEnd(p.String())
}

// next returns the chunk with the event after a position, or nil if there is none yet.
func (l *Ledger) next(ctx context.Context, f *feed, at *position, pause time.Duration, encode Encoder) (*chunk, error) {
	if ch := l.cache.find(f, at.epoch, at.Sequence+1); ch != nil {
		at.latest = max(at.latest, ch.latest)
		return ch, nil
	}
	shared, err := l.load(ctx, f, at.Sequence+1, pause, encode)
	if err != nil {
		return nil, err
	}
	h := shared.head
	switch {
	case shared.err != nil:
	case at.oldest && at.Sequence < h.Pruned:
		at.Sequence = h.Pruned
		return nil, nil
	case h.Epoch == at.epoch && !h.Frozen && h.Sequence < at.Sequence:
		return nil, nil // The shared load read the head before this stream did.
	}
	if err := at.check(ctx, h, shared.err); err != nil {
		return nil, err
	}
	if shared.first == nil && at.Sequence < h.Sequence {
		return nil, inventory.Errorf(inventory.ReasonInternal, "the ledger of catalog %q lacks event %d; run Audit", f.catalog, at.Sequence+1)
	}
	return shared.first, nil
}

// send sends the events of a chunk that come after the position, and advances the position past them.
func (p *position) send(s *Stream, ch *chunk, memory *budget.Allocation) error {
	if err := memory.Grow(streamBytes(len(ch.encoded))); err != nil {
		return err
	}
	from := int(p.Sequence + 1 - ch.first)
	p.Sequence, p.Time, p.oldest = ch.last(), ch.times[len(ch.times)-1], false
	switch {
	case s.Kinds != nil:
		message := ch.only(s.Kinds, from)
		if len(message) == 0 && p.Sequence < p.latest && p.Sequence != s.Until && time.Since(p.sent) < quietFor {
			return nil
		}
		p.sent = time.Now()
		return s.Send(s.AppendCursor(message, p.String()))
	case from > 0: // Without the copy, gRPC would keep the whole chunk in memory for a small part of it.
		return s.Send(slices.Clone(ch.encoded[ch.starts[from]:]))
	}
	return s.Send(ch.encoded)
}

// check fails if the events up to the position have been pruned, deleted or lost. It takes a head and the error that came with it.
func (p *position) check(ctx context.Context, h *format.Head, err error) error {
	switch {
	case h != nil && p.Sequence < h.Pruned:
		return p.outOfRange("pruned or deleted")
	case err != nil:
		return err
	case p.Sequence > h.Sequence:
		return p.outOfRange("lost")
	case p.Time != 0 && p.Sequence > h.Pruned && (h.Frozen || h.Epoch != p.epoch):
		if time, err := p.timeOfEvent(ctx); err != nil {
			return err
		} else if time != 0 && time != p.Time {
			return p.outOfRange("lost")
		}
	}
	if h.Epoch != p.epoch || h.Frozen || h.Sequence > p.latest { // Only lost data moves the end back.
		p.latest = h.Sequence
	}
	p.epoch = h.Epoch
	if h.Frozen {
		p.epoch = unchecked
	}
	return nil
}

// timeOfEvent returns the time of the event at a position, or zero if it is the last that was pruned.
func (p *position) timeOfEvent(ctx context.Context) (inventory.Time, error) {
	found, err := readPage(ctx, p.catalog, p.Sequence, 1, false)
	switch {
	case found.Head != nil && p.Sequence < found.Pruned:
		return 0, p.outOfRange("pruned or deleted")
	case err != nil || p.Sequence == found.Pruned:
		return 0, err
	case len(found.entries) == 0:
		return 0, p.outOfRange("lost")
	}
	return found.entries[0].Time, nil
}

func (p *position) outOfRange(why string) error {
	return inventory.Errorf(inventory.ReasonCursorOutOfRange,
		"the ledger of catalog %q at sequence %d was %s; reconcile with ListReservations, then read on with an empty cursor",
		p.catalog.Name, p.Sequence, why)
}
