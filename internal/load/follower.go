package load

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const ledgerPause = 10 * time.Millisecond

// numberedID puts a checkout's number in its id, so that its cart can be rebuilt from an event.
func numberedID(id string, number int64) string { return id + "." + strconv.FormatInt(number, 10) }

func numberOf(id string) int64 {
	_, digits, _ := strings.Cut(id, ".")
	number, _ := strconv.ParseInt(digits, 10, 64) // the catalog is the sale's own
	return number
}

// follower reads the ledger, as a shop with a waiting list does. It hands each offer to a worker,
// and each event to the waitlistCheck.
type follower struct {
	*Sale
	waitlist *waitlistCheck
	cursor   string
	offers   chan *inventoryv1.Reservation
	running  sync.WaitGroup

	finishing atomic.Bool // Every Reserve has had its answer.
	// latest is the server's time of the latest event, and readAt is when that event was read.
	latest, readAt time.Time
	// idleReads counts the reads in a row, since the sale opened, that found no event.
	idleReads int

	interrupted bool
	err         error
}

func newFollower(s *Sale) *follower {
	return &follower{Sale: s, waitlist: newWaitlistCheck(s.shop), offers: make(chan *inventoryv1.Reservation)}
}

func (f *follower) start(ctx context.Context) {
	for range min(f.config.Concurrency, setupCalls) {
		f.running.Go(func() {
			w := f.newWorker(f.config.Mode, 1)
			defer func() { w.cancelCalls() }()
			for offer := range f.offers {
				w.takeOffer(ctx, offer)
			}
		})
	}
	f.running.Go(func() {
		defer close(f.offers)
		f.err = f.follow(ctx)
		f.interrupted = ctx.Err() != nil
	})
}

// finish returns once no waiter can get an offer any more, and all offers are answered.
func (f *follower) finish() {
	f.finishing.Store(true)
	f.running.Wait()
}

// follow polls the ledger. Unlike a stream that stays open, a poll shows when nothing is left to
// read.
func (f *follower) follow(ctx context.Context) error {
	for {
		finishing := f.finishing.Load()
		if err := f.read(ctx); err != nil || finishing && f.isOver() {
			return err
		}
		if err := batch.Pause(ctx, ledgerPause); err != nil {
			return err
		}
	}
}

func (f *follower) read(ctx context.Context) error {
	if time.Now().After(f.shop.openTime) {
		f.idleReads++
	}
	for event, err := range f.handles[0].ReadEvents(ctx, f.cursor) {
		if err != nil {
			return err
		}
		f.waitlist.apply(event)
		if event.Kind == inventoryv1.EventKind_EVENT_KIND_OFFERED {
			f.offers <- event.Reservation
		}
		f.cursor, f.latest, f.readAt, f.idleReads = event.Cursor, event.Time.AsTime(), time.Now(), 0
	}
	return nil
}

// isOver reports whether no more offers will come.
func (f *follower) isOver() bool {
	list, silence := f.waitlist, time.Since(f.readAt)
	switch owed := list.firstOwed(placeOfNewcomer, nil, f.latest); {
	case owed != nil:
		if min(silence, time.Since(f.shop.openTime)) <= f.config.RetryFor {
			return false
		}
		list.passOver(owed) // The server has had all the time that it gets to make this offer.
		return true
	case len(list.waiters) == 0:
		return true
	case len(list.holds) > 0:
		return silence > min(f.config.Hold, f.config.Wait)+f.config.RetryFor
	default:
		// The units that are left may suit some waiter. This counts reads and not time, so that a
		// slow or unreachable server gets longer.
		return list.isSoldOut() || f.idleReads > int(offerGrace/ledgerPause)
	}
}

func (w *worker) takeOffer(ctx context.Context, offer *inventoryv1.Reservation) {
	c := w.batch[0]
	w.planner.plan(c, numberOf(offer.ReservationId), offer.ReservationId)
	c.given, c.failure = offer.Items, failure{}
	if !w.recorder.offered(c, w.schedule.now()) || !c.endsItsHold() {
		return
	}
	// The next waiter gets these units only when this hold ends, so an unknown outcome is retried now
	// and not after the sale.
	ctx, cancel := context.WithTimeout(ctx, w.config.RetryFor)
	defer cancel()
	if !w.endWithRetries(ctx) {
		c.failure.unknown = true
	}
	w.recorder.ended(w.batch, w.schedule.now())
}

func (f *follower) check(n Counts) Check {
	const name = "none passed over"
	if f.err != nil {
		return Check{Name: name, Detail: "the ledger could not be read: " + failureOf(f.err).message}
	}
	passedOver, lost := f.waitlist.passedOver, max(0, n.Waiters-f.waitlist.joined)
	return Check{
		Name: name, Passed: passedOver == 0 && lost == 0,
		Detail: english.Sprintf("%d of %d waiters were passed over, and %d had no place", passedOver, n.Waiters, lost),
	}
}
