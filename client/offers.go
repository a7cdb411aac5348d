package client

import (
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/grpc"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// lookupsAtOnce limits the concurrent GetReservation calls, so that thousands of callers who start
// waiting together do not overload a replica.
const lookupsAtOnce = 32

// AwaitOffer waits until a reservation is off the waiting list, and returns it as held or already
// sold. If it has ended instead, the error is a [*RefusalError] that matches [ErrEnded]. If ctx
// ends first, the waiter keeps its place.
//
// Each call looks the reservation up once. After that, all callers who wait on a catalog share one
// stream of its ledger, and nothing is polled.
func (c *Catalog) AwaitOffer(ctx context.Context, id string) (*Reservation, error) {
	r, err := c.awaitTurn(ctx, id)
	for errors.Is(err, ErrCursorGone) { // The stream has missed events, so look again.
		r, err = c.awaitTurn(ctx, id)
	}
	if state := r.GetState(); err != nil || state == StateHeld || state == StateSold {
		return r, err
	}
	return nil, &RefusalError{ID: id, Outcome: inventoryv1.Outcome_OUTCOME_ENDED, Final: true, Reservation: r}
}

// awaitTurn waits until a reservation is no longer waiting. It looks the reservation up only after
// the stream has started, so that it cannot miss a change between the two.
func (c *Catalog) awaitTurn(ctx context.Context, id string) (*Reservation, error) {
	updates := make(chan *Reservation, 1)
	feed := c.offers.join(c, id, updates)
	defer c.offers.leave(feed, id, updates)
	for turn := feed.lookups; ; turn = nil {
		select {
		case <-turn:
			r, err := c.GetReservation(ctx, id)
			feed.lookups <- struct{}{}
			if err != nil || r.GetState() != StateWaiting {
				return r, err
			}
		case r := <-updates:
			return r, nil
		case <-feed.done:
			return nil, feed.err
		case <-ctx.Done():
			return nil, fromContext(ctx, nil)
		}
	}
}

// offerFeeds keeps one feed running while anybody waits on a catalog.
type offerFeeds struct {
	mu      sync.Mutex // also guards each feed's waiters
	current *offerFeed
}

// offerFeed follows a ledger from its end, and tells waiters of their turn.
type offerFeed struct {
	waiters map[string][]chan<- *Reservation
	// lookups is a semaphore with a token for each lookup that may start. It is empty until the stream
	// has started.
	lookups chan struct{}
	stop    context.CancelFunc
	done    chan struct{}
	err     error // set before done closes
}

func (f *offerFeeds) join(c *Catalog, id string, updates chan<- *Reservation) *offerFeed {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == nil {
		ctx, stop := context.WithCancel(context.Background())
		f.current = &offerFeed{
			waiters: map[string][]chan<- *Reservation{},
			lookups: make(chan struct{}, lookupsAtOnce),
			stop:    stop,
			done:    make(chan struct{}),
		}
		go f.run(ctx, c, f.current)
	}
	f.current.waiters[id] = append(f.current.waiters[id], updates)
	return f.current
}

func (f *offerFeeds) leave(feed *offerFeed, id string, updates chan<- *Reservation) {
	f.mu.Lock()
	defer f.mu.Unlock()
	feed.waiters[id] = slices.DeleteFunc(feed.waiters[id], func(other chan<- *Reservation) bool { return other == updates })
	if len(feed.waiters[id]) == 0 {
		delete(feed.waiters, id)
	}
	if len(feed.waiters) == 0 {
		f.retire(feed)
	}
}

// retire stops a feed, so that later callers start another. The lock must be held.
func (f *offerFeeds) retire(feed *offerFeed) {
	feed.stop()
	if f.current == feed {
		f.current = nil
	}
}

func (f *offerFeeds) run(ctx context.Context, c *Catalog, feed *offerFeed) {
	var cursor string
	started := false
	open := func(ctx context.Context) (grpc.ServerStreamingClient[inventoryv1.ReadEventsResponse], error) {
		return c.client.api.ReadEvents(ctx, &inventoryv1.ReadEventsRequest{Catalog: c.name, Follow: true, FromEnd: !started, Cursor: cursor})
	}
	feed.err = stream(ctx, c.client, true, open, func(page *inventoryv1.ReadEventsResponse) bool {
		if !started {
			cursor, started = page.GetCursor(), true
			for range lookupsAtOnce {
				feed.lookups <- struct{}{}
			}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, event := range page.GetEvents() {
			cursor = event.GetCursor()
			feed.notify(event.GetReservation())
		}
		return true
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retire(feed)
	close(feed.done)
}

func (feed *offerFeed) notify(r *Reservation) {
	if r == nil || r.GetState() == StateWaiting {
		return
	}
	for _, updates := range feed.waiters[r.GetReservationId()] {
		select {
		case updates <- r:
		default: // This waiter has been told already.
		}
	}
}
