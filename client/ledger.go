package client

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// maxPageEvents limits the size of a page, and how many events are read ahead of the caller.
const maxPageEvents = 4096

// ReadEvents yields the catalog's events after cursor, up to the latest, each once
// and in order. An empty cursor starts at the oldest event kept. When the stream
// breaks it resumes on any replica; an error is the last thing that it yields.
func (c *Catalog) ReadEvents(ctx context.Context, cursor string) iter.Seq2[*Event, error] {
	return c.events(ctx, EventQuery{Cursor: cursor})
}

// FollowEvents is [Catalog.ReadEvents], but waits for new events until ctx ends.
func (c *Catalog) FollowEvents(ctx context.Context, cursor string) iter.Seq2[*Event, error] {
	return c.events(ctx, EventQuery{Cursor: cursor, Follow: true})
}

func (c *Catalog) events(ctx context.Context, q EventQuery) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		if err := c.readLedger(ctx, q, func(p position) bool { return yield(p.event, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

// position is a place in the ledger, with the event there unless the query leaves it out.
type position struct {
	event  *Event
	cursor string
}

// readLedger passes each new position to handle, until that returns false.
func (c *Catalog) readLedger(ctx context.Context, q EventQuery, handle func(position) bool) error {
	open := func(ctx context.Context) (grpc.ServerStreamingClient[inventoryv1.ReadEventsResponse], error) {
		return c.client.api.ReadEvents(ctx, &inventoryv1.ReadEventsRequest{Catalog: c.name, Cursor: q.Cursor, Follow: q.Follow, Kinds: q.Kinds})
	}
	return stream(ctx, c.client, q.Follow, open, func(response *inventoryv1.ReadEventsResponse) bool {
		for _, event := range response.GetEvents() {
			q.Cursor = event.GetCursor()
			if len(q.Kinds) > 0 && !slices.Contains(q.Kinds, event.GetKind()) {
				event = nil // A replica of the previous release sends every kind.
			}
			if !handle(position{event, q.Cursor}) {
				return false
			}
		}
		if end := response.GetCursor(); len(q.Kinds) > 0 && end != "" && end != q.Cursor {
			q.Cursor = end
			return handle(position{cursor: end})
		}
		return true
	})
}

// ReadPages is like [Catalog.ReadEvents], but yields pages of 1 to 4,096 events. A page has the
// events that arrived while the caller handled the previous one, so a slower caller gets larger
// pages.
func (c *Catalog) ReadPages(ctx context.Context, cursor string) iter.Seq2[[]*Event, error] {
	return eventsOf(c.ReadPagesWith(ctx, EventQuery{Cursor: cursor}))
}

// FollowPages is [Catalog.ReadPages], but waits for new events until ctx ends.
func (c *Catalog) FollowPages(ctx context.Context, cursor string) iter.Seq2[[]*Event, error] {
	return eventsOf(c.ReadPagesWith(ctx, EventQuery{Cursor: cursor, Follow: true}))
}

// FollowAsReader is [Catalog.FollowPages] with a named reader, so that retention prunes no event
// that the caller has yet to handle. It creates the reader if necessary, and advances it past each
// page when the loop asks for the next. If the loop breaks, the reader stays before the current
// page.
//
// The cursor is that of the last event that the caller has stored, or empty at the first start. A
// caller that does not store cursors passes the one that [Catalog.CreateReader] returns, and may
// see a page twice after a crash.
func (c *Catalog) FollowAsReader(ctx context.Context, name, cursor string) iter.Seq2[[]*Event, error] {
	return eventsOf(c.readerPages(ctx, EventQuery{Cursor: cursor, Follow: true, Reader: name}))
}

func eventsOf(pages iter.Seq2[EventPage, error]) iter.Seq2[[]*Event, error] {
	return func(yield func([]*Event, error) bool) {
		pages(func(page EventPage, err error) bool { return yield(page.Events, err) })
	}
}

// EventQuery says which events [Catalog.ReadPagesWith] reads.
type EventQuery struct {
	// Cursor is the position to start after. If it is empty, reading starts at the oldest event kept.
	Cursor string
	// Kinds are the kinds of event that are wanted. None means all.
	Kinds []EventKind
	// Follow waits for new events until the context ends.
	Follow bool
	// Reader names a reader to create and advance, as [Catalog.FollowAsReader] does.
	Reader string
}

// EventPage is some events, and the position after them.
type EventPage struct {
	// Events may be empty if the query has Kinds.
	Events []*Event
	// Cursor is where to resume. It is also past any events of other kinds, so save it even if the page
	// is empty. Otherwise retention may prune the events at your position.
	Cursor string
}

// ReadPagesWith is [Catalog.ReadPages] for a query, such as one for certain kinds of event.
func (c *Catalog) ReadPagesWith(ctx context.Context, q EventQuery) iter.Seq2[EventPage, error] {
	if q.Reader != "" {
		return c.readerPages(ctx, q)
	}
	return c.eventPages(ctx, q)
}

func (c *Catalog) eventPages(ctx context.Context, q EventQuery) iter.Seq2[EventPage, error] {
	return func(yield func(EventPage, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		arrived := make(chan position, maxPageEvents-1)
		var failure error
		go func() {
			defer close(arrived)
			failure = c.readLedger(ctx, q, func(p position) bool {
				arrived <- p
				return true
			})
		}()
		defer func() {
			stop()
			for range arrived { // This lets the goroutine finish.
			}
		}()
		for first := range arrived {
			more := len(arrived)
			page := EventPage{Events: make([]*Event, 0, 1+more)}
			page.add(first)
			for range more {
				page.add(<-arrived)
			}
			if !yield(page, nil) {
				return
			}
		}
		if failure != nil {
			yield(EventPage{}, failure)
		}
	}
}

func (page *EventPage) add(p position) {
	page.Cursor = p.cursor
	if p.event != nil {
		page.Events = append(page.Events, p.event)
	}
}

func (c *Catalog) readerPages(ctx context.Context, q EventQuery) iter.Seq2[EventPage, error] {
	return func(yield func(EventPage, error) bool) {
		if err := c.placeReader(ctx, q.Reader, q.Cursor); err != nil {
			yield(EventPage{}, err)
			return
		}
		for page, err := range c.eventPages(ctx, q) {
			if !yield(page, err) || err != nil {
				return
			}
			if _, err := c.AdvanceReader(ctx, q.Reader, page.Cursor); err != nil {
				yield(EventPage{}, err)
				return
			}
		}
	}
}

// placeReader creates the reader if necessary, and advances it to the caller's cursor.
func (c *Catalog) placeReader(ctx context.Context, name, cursor string) error {
	// A caller with a cursor needs no earlier event, and ReadEvents refuses one that is gone.
	reader, _, err := c.CreateReader(ctx, name, cursor != "")
	switch {
	case err != nil:
		return err
	case cursor != "":
		_, err := c.AdvanceReader(ctx, name, cursor)
		return err
	case reader.GetCursor() != "":
		// The events behind the reader may have been pruned, and an empty cursor would skip them unseen.
		return &Error{Code: codes.FailedPrecondition, Message: fmt.Sprintf(
			"reader %q has passed event %d, but the cursor is empty: give its cursor, or delete it to start again", name, reader.GetSequence())}
	}
	return nil
}

// CreateReader creates a named position in the ledger, at the oldest event kept. Retention never
// prunes an event that a reader has yet to pass. If the reader exists, it is returned unchanged.
// If the start of the ledger was pruned, the call fails unless acceptPruned is set.
func (c *Catalog) CreateReader(ctx context.Context, name string, acceptPruned bool) (_ *Reader, created bool, _ error) {
	request := &inventoryv1.CreateReaderRequest{Catalog: c.name, Name: name, AcceptPruned: acceptPruned}
	response, err := call(ctx, c.client, idempotent, "", c.client.api.CreateReader, request)
	return response.GetReader(), response.GetCreated(), err
}

// AdvanceReader moves a reader past the event that has this cursor, and never back.
func (c *Catalog) AdvanceReader(ctx context.Context, name, cursor string) (*Reader, error) {
	request := &inventoryv1.AdvanceReaderRequest{Catalog: c.name, Name: name, Cursor: cursor}
	response, err := call(ctx, c.client, idempotent, "", c.client.api.AdvanceReader, request)
	return response.GetReader(), err
}

// ListReaders returns the catalog's readers by name, with their lag.
func (c *Catalog) ListReaders(ctx context.Context) ([]*Reader, error) {
	response, err := call(ctx, c.client, readOnly, "", c.client.api.ListReaders, &inventoryv1.ListReadersRequest{Catalog: c.name})
	return response.GetReaders(), err
}

// DeleteReader removes a reader, so that retention may prune the events that it has yet to pass.
// It is never sent twice.
func (c *Catalog) DeleteReader(ctx context.Context, name string) error {
	_, err := call(ctx, c.client, notIdempotent, "", c.client.api.DeleteReader, &inventoryv1.DeleteReaderRequest{Catalog: c.name, Name: name})
	return err
}
