package load

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// maxUnknown limits the unknown outcomes that are kept for settling. The sale stops when it
// reaches that many.
const maxUnknown = 1_000_000

// unknown is enough to rebuild a checkout whose outcome is unknown.
type unknown struct {
	number int64
	id     string
	held   bool // Reserve was answered, but the Confirm or Release was not.
	given  []*inventoryv1.Item
}

// recorder keeps what the buyers were told. All workers share it under one lock, which each holds
// only briefly. One shared histogram stays in the CPU's cache, where one for each worker would
// not.
type recorder struct {
	schedule *schedule
	retryFor time.Duration

	mu       sync.Mutex
	counts   Counts
	refusals [inventoryv1.Outcome_OUTCOME_ORDER_SIZE + 1]int64
	errors   map[string]*ErrorCount
	tallies  *tallies
	accounts []int64 // the units bought by each buyer id; nil without a limit
	unknown  []unknown
	// winners holds the checkouts whose win is already recorded, and is nil unless buyers wait. A
	// waiter's win comes from the ledger, and may come again in the answer to a retried Reserve.
	winners map[int64]bool
	// failingSince is when the current run of failed Reserve calls began, or zero.
	failingSince time.Duration
	gaveUp       bool
	// lastAbandoned is when the latest abandoned hold was made.
	lastAbandoned time.Duration
	// recent holds the latencies since the last point of the timeline, in microseconds.
	recent *hdrhistogram.Histogram
}

const slowest = int64(24 * time.Hour / time.Microsecond)

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, slowest, 3) }

// reserved records the answers to Reserve calls made during the sale. It reports
// whether the sale can go on.
func (r *recorder) reserved(batch []*checkout, sent, answered time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts.Checkouts += int64(len(batch))
	failingSince := cmp.Or(r.failingSince, answered)
	for _, c := range batch {
		if r.schedule.openLoop() {
			sent = r.schedule.due(c.number)
		}
		// Failures are timed too, because a buyer waited for them.
		_ = r.recent.RecordValue(min(max((answered-sent).Microseconds(), 1), slowest))
		switch {
		case c.failure.none():
			r.answer(c, answered)
			failingSince = 0
		case c.failure.unknown:
			r.addUnknown(c, false)
		default:
			r.fail(c.failure)
		}
	}
	r.failingSince = failingSince
	r.gaveUp = r.gaveUp || len(r.unknown) >= maxUnknown || failingSince > 0 && answered-failingSince > r.retryFor
	return !r.gaveUp
}

// ended records the answers to Confirm and Release calls.
func (r *recorder) ended(batch []*checkout, answered time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range batch {
		if c.failure.unknown {
			r.addUnknown(c, true)
		} else {
			r.end(c, answered)
		}
	}
}

func (r *recorder) answer(c *checkout, now time.Duration) {
	if c.outcome == inventoryv1.Outcome_OUTCOME_RESERVED && r.winners[c.number] {
		c.outcome = inventoryv1.Outcome_OUTCOME_WAITING
	}
	switch c.outcome {
	case inventoryv1.Outcome_OUTCOME_RESERVED:
		r.counts.Wins++
		r.win(c, now)
	case inventoryv1.Outcome_OUTCOME_WAITING:
		r.counts.Waiters++
	default:
		r.refuse(c)
	}
}

// offered records a waiter's offer. It returns false if that win was already recorded.
func (r *recorder) offered(c *checkout, now time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.winners[c.number] {
		return false
	}
	r.counts.Offers++
	r.win(c, now)
	return true
}

func (r *recorder) win(c *checkout, now time.Duration) {
	if r.winners != nil {
		r.winners[c.number] = true
	}
	r.tallies.checkCart(c)
	r.tallies.take(c)
	if c.action == buyAtOnce || c.action == abandon {
		r.end(c, now)
	}
}

func (r *recorder) refuse(c *checkout) {
	if c.outcome <= 0 || int(c.outcome) >= len(r.refusals) {
		r.fail(failure{code: "NO_OUTCOME", message: "the answer had no outcome that this program knows"})
		return
	}
	r.counts.Refusals++
	r.refusals[c.outcome]++
	if c.outcome == inventoryv1.Outcome_OUTCOME_ENDED && c.action != buyAtOnce {
		r.tallies.take(c) // It may have been a hold that expired before it was settled.
	}
	if c.outcome == inventoryv1.Outcome_OUTCOME_SOLD_OUT {
		r.tallies.noteSoldOut(c)
	}
}

// end records what became of a reservation.
func (r *recorder) end(c *checkout, now time.Duration) {
	switch {
	case c.failure.expired:
		r.counts.Expired++
	case !c.failure.none():
		r.fail(c.failure)
		r.abandon(c, now)
	case c.action == abandon:
		r.abandon(c, now)
	case c.action == release:
		r.counts.Released++
	default:
		r.counts.Paid++
		r.tallies.buy(c)
		if r.accounts != nil {
			r.accounts[c.account] += units(c.request.Items)
		}
	}
}

func (r *recorder) abandon(c *checkout, now time.Duration) {
	r.counts.Abandoned++
	r.lastAbandoned = max(r.lastAbandoned, now)
	r.tallies.abandon(c)
}

func (r *recorder) addUnknown(c *checkout, held bool) {
	r.counts.Unknown++
	r.counts.Unsettled++
	// The id is a substring of its batch's ids, and the clone lets those be collected.
	r.unknown = append(r.unknown, unknown{c.number, strings.Clone(c.request.ReservationId), held, c.given})
}

func (r *recorder) fail(f failure) {
	r.counts.Errors++
	if r.errors[f.code] == nil {
		r.errors[f.code] = &ErrorCount{Code: f.code, Example: f.message}
	}
	r.errors[f.code].Count++
}

func (r *recorder) snapshot() Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts
}

// with runs a function under the lock.
func (r *recorder) with(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}
