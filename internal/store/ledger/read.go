package ledger

import (
	"context"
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
	// Cursor is where to go on. Without it the stream starts at the oldest event kept.
	Cursor string
	// FromEnd, if set, makes the stream start after the latest event, and is given that place's cursor first.
	FromEnd func(cursor string) error
	Follow  bool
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
	// oldest is set while it stands for whichever event is the oldest kept.
	oldest bool
	// latest is the catalog's last sequence, as far as the stream knows.
	latest int64
}

// unchecked is the epoch of a position that has yet to be seen in the ledger, or must be every time.
const unchecked = -1

// streamBytes is what gRPC holds for a stream that is not read: its write quota, and a message
// that is half sent, one that passed the quota and one that waits.
func streamBytes(message int) int { return 64<<10 + 3*max(runBytes, message) }

// Read sends runs of events: up to the latest as of the call, or without end for a follower.
func (l *Ledger) Read(ctx context.Context, s *Stream) error {
	at := &position{catalog: l.catalog(s.Catalog), Cursor: format.NewCursor(s.Catalog), epoch: unchecked}
	var err error
	if s.Cursor != "" {
		if at.Cursor, err = format.DecodeCursor(s.Catalog, s.Cursor); err != nil {
			return err
		}
	}
	claim := budget.Process.Stream()
	defer claim.Release()
	if err := claim.Raise(streamBytes(0)); err != nil {
		return err
	}
	f := l.cache.join(s.Catalog)
	defer l.cache.leave(f)
	if err := at.start(ctx, s); err != nil {
		return err
	}

	for end, pause := at.latest, time.Duration(0); s.Follow || at.Sequence < min(end, at.latest); {
		if at.Sequence >= at.latest {
			pause = min(max(followSoonest, 2*pause), followLatest)
		}
		r, err := l.next(ctx, f, at, pause, s.Encode)
		if r != nil {
			err, pause = at.send(s, r, claim), 0
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// start places a new stream.
func (p *position) start(ctx context.Context, s *Stream) error {
	reply, err := p.catalog.Call(ctx, script.Head, nil, 1)
	switch {
	case s.Cursor != "":
		return p.check(ctx, reply.Head, err)
	case err != nil:
		return err
	case s.FromEnd == nil:
		p.Sequence, p.oldest = reply.Pruned, true
		return p.check(ctx, reply.Head, nil)
	}
	if p.Sequence = reply.Sequence; p.Sequence > reply.Pruned {
		if p.Time, err = p.timeOfEvent(ctx); err != nil {
			return err
		}
	}
	return s.FromEnd(p.String())
}

// next returns the run that has the event after a position, if there is one yet.
func (l *Ledger) next(ctx context.Context, f *feed, at *position, pause time.Duration, encode Encoder) (*run, error) {
	if r := l.cache.find(f, at.epoch, at.Sequence+1); r != nil {
		at.latest = max(at.latest, r.latest)
		return r, nil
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
		return nil, nil // the load was under way, and read the head before this stream did
	}
	if err := at.check(ctx, h, shared.err); err != nil {
		return nil, err
	}
	if shared.first == nil && at.Sequence < h.Sequence {
		return nil, inventory.Errorf(inventory.ReasonInternal, "the ledger of catalog %q lacks event %d; run Audit", f.catalog, at.Sequence+1)
	}
	return shared.first, nil
}

// send sends the events of a run that follow the position, and moves it to their end.
func (p *position) send(s *Stream, r *run, claim *budget.Claim) error {
	if err := claim.Raise(streamBytes(len(r.encoded))); err != nil {
		return err
	}
	message := r.encoded
	if start := r.starts[p.Sequence+1-r.first]; start > 0 {
		message = slices.Clone(message[start:]) // or gRPC would hold a whole run for each small end of one
	}
	p.Sequence, p.Time, p.oldest = r.last(), r.time, false
	return s.Send(message)
}

// check fails if a head, or the failure that came with it, shows that a position's past is gone.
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
	if h.Epoch != p.epoch || h.Frozen || h.Sequence > p.latest { // only lost data moves the end back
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
