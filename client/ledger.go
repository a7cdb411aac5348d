package client

import (
	"context"
	"fmt"
	"iter"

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
	return c.events(ctx, cursor, false)
}

// FollowEvents is [Catalog.ReadEvents], but waits for new events until ctx ends.
func (c *Catalog) FollowEvents(ctx context.Context, cursor string) iter.Seq2[*Event, error] {
	return c.events(ctx, cursor, true)
}

func (c *Catalog) events(ctx context.Context, start string, follow bool) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		cursor := start
		open := func(ctx context.Context) (grpc.ServerStreamingClient[inventoryv1.ReadEventsResponse], error) {
			return c.client.api.ReadEvents(ctx, &inventoryv1.ReadEventsRequest{Catalog: c.name, Cursor: cursor, Follow: follow})
		}
		err := stream(ctx, c.client, follow, open, func(response *inventoryv1.ReadEventsResponse) bool {
			for _, event := range response.GetEvents() {
				cursor = event.GetCursor()
				if !yield(event, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// ReadPages is like [Catalog.ReadEvents], but yields pages of 1 to 4,096 events. A page has the
// events that arrived while the caller handled the previous one, so a slower caller gets larger
// pages.
func (c *Catalog) ReadPages(ctx context.Context, cursor string) iter.Seq2[[]*Event, error] {
	return c.eventPages(ctx, cursor, false)
}

// FollowPages is [Catalog.ReadPages], but waits for new events until ctx ends.
func (c *Catalog) FollowPages(ctx context.Context, cursor string) iter.Seq2[[]*Event, error] {
	return c.eventPages(ctx, cursor, true)
}

func (c *Catalog) eventPages(ctx context.Context, cursor string, follow bool) iter.Seq2[[]*Event, error] {
	return func(yield func([]*Event, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		arrived := make(chan *Event, maxPageEvents-1)
		var failure error
		go func() {
			defer close(arrived)
			for event, err := range c.events(ctx, cursor, follow) {
				failure = err
				if err == nil {
					arrived <- event
				}
			}
		}()
		defer func() {
			stop()
			for range arrived { // This lets the goroutine finish.
			}
		}()
		for first := range arrived {
			page := make([]*Event, 1+len(arrived))
			page[0] = first
			for i := 1; i < len(page); i++ {
				page[i] = <-arrived
			}
			if !yield(page, nil) {
				return
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}

// FollowAsReader is [Catalog.FollowPages] with a named reader, so that retention prunes no event
// that the caller has yet to handle. It creates the reader if necessary, and advances it past each
// page when the loop asks for the next. If the loop breaks, the reader stays before the current
// page.
//
// The cursor is that of the last event that the caller has stored, or empty at the first start. A
// caller that does not store cursors passes the one that [Catalog.CreateReader] returns, and may
// see a page twice after a crash.
//
// The cursor is that of the last event that the caller has stored, or empty for
// none. A caller that stores none passes the cursor of [Catalog.CreateReader], and
// may see a page twice after a crash.
func (c *Catalog) FollowAsReader(ctx context.Context, name, cursor string) iter.Seq2[[]*Event, error] {
	return func(yield func([]*Event, error) bool) {
		if err := c.placeReader(ctx, name, cursor); err != nil {
			yield(nil, err)
			return
		}
		for page, err := range c.FollowPages(ctx, cursor) {
			if !yield(page, err) || err != nil {
				return
			}
			if _, err := c.AdvanceReader(ctx, name, page[len(page)-1].GetCursor()); err != nil {
				yield(nil, err)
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
