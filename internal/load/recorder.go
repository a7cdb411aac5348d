package load

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// maxUnknown bounds the outcomes that wait to be settled. The sale stops there,
// as it does when nothing but failures has come for its patience.
const maxUnknown = 1_000_000

// unknown is enough to rebuild a checkout whose outcome is unknown.
type unknown struct {
	number int64
	id     string
	held   bool // Reserve was answered, and the Confirm or Release was not
	given  []*inventoryv1.Item
}

// books is the generator's own record of the sale. One lock serves all workers:
// they hold it for tens of nanoseconds, and one histogram stays in the cache where
// a thousand would not.
type books struct {
	schedule *schedule
	patience time.Duration

	mu       sync.Mutex
	counts   Counts
	refusals [inventoryv1.Outcome_OUTCOME_ENDED + 1]int64
	errors   map[string]*ErrorCount
	shelves  *shelves
	accounts []int64 // units bought, kept where a limit applies
	unknown  []unknown
	// winners, kept where buyers wait, are the checkouts whose win is booked. A waiter's
	// win comes from the ledger, and may come again in the answer to a repeated Reserve.
	winners map[int64]bool
	// failingSince is when the first Reserve after the latest answer failed, or zero.
	failingSince time.Duration
	gaveUp       bool
	// lastAbandoned is when the latest hold that nobody ends was answered.
	lastAbandoned time.Duration
	// recent holds the latencies since the last point of the timeline, in microseconds.
	recent *hdrhistogram.Histogram
}

const slowest = int64(24 * time.Hour / time.Microsecond)

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, slowest, 3) }

// reserved records the answers to Reserve calls made during the sale. It reports
// whether the sale can go on.
func (b *books) reserved(batch []*checkout, sent, answered time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counts.Checkouts += int64(len(batch))
	failingSince := cmp.Or(b.failingSince, answered)
	for _, c := range batch {
		if b.schedule.openLoop() {
			sent = b.schedule.due(c.number)
		}
		// Failures are timed too: a buyer waited for them.
		_ = b.recent.RecordValue(min(max((answered-sent).Microseconds(), 1), slowest))
		switch {
		case c.failure.none():
			b.answer(c, answered)
			failingSince = 0
		case c.failure.unknown:
			b.postpone(c, false)
		default:
			b.fail(c.failure)
		}
	}
	b.failingSince = failingSince
	b.gaveUp = b.gaveUp || len(b.unknown) >= maxUnknown || failingSince > 0 && answered-failingSince > b.patience
	return !b.gaveUp
}

// ended records the answers to Confirm and Release calls.
func (b *books) ended(batch []*checkout, answered time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range batch {
		if c.failure.unknown {
			b.postpone(c, true)
		} else {
			b.end(c, answered)
		}
	}
}

func (b *books) answer(c *checkout, now time.Duration) {
	if c.outcome == inventoryv1.Outcome_OUTCOME_RESERVED && b.winners[c.number] {
		c.outcome = inventoryv1.Outcome_OUTCOME_WAITING
	}
	switch c.outcome {
	case inventoryv1.Outcome_OUTCOME_RESERVED:
		b.counts.Wins++
		b.win(c, now)
	case inventoryv1.Outcome_OUTCOME_WAITING:
		b.counts.Waiters++
	default:
		b.refuse(c)
	}
}

// offered records a waiter's offer, and reports whether it is news.
func (b *books) offered(c *checkout, now time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.winners[c.number] {
		return false
	}
	b.counts.Offers++
	b.win(c, now)
	return true
}

func (b *books) win(c *checkout, now time.Duration) {
	if b.winners != nil {
		b.winners[c.number] = true
	}
	b.shelves.inspect(c)
	b.shelves.take(c)
	if c.fate == buy || c.fate == abandon {
		b.end(c, now)
	}
}

func (b *books) refuse(c *checkout) {
	if c.outcome <= 0 || int(c.outcome) >= len(b.refusals) {
		b.fail(failure{code: "NO_OUTCOME", message: "the answer had no outcome that this program knows"})
		return
	}
	b.counts.Refusals++
	b.refusals[c.outcome]++
	if c.outcome == inventoryv1.Outcome_OUTCOME_ENDED && c.fate != buy {
		b.shelves.take(c) // perhaps a hold that expired before it was settled
	}
	if c.outcome == inventoryv1.Outcome_OUTCOME_SOLD_OUT {
		b.shelves.noteSoldOut(c)
	}
}

// end records what became of a reservation.
func (b *books) end(c *checkout, now time.Duration) {
	switch {
	case c.failure.expired:
		b.counts.Expired++
	case !c.failure.none():
		b.fail(c.failure)
		b.leave(c, now)
	case c.fate == abandon:
		b.leave(c, now)
	case c.fate == release:
		b.counts.Released++
	default:
		b.counts.Paid++
		b.shelves.buy(c)
		if b.accounts != nil {
			b.accounts[c.account] += units(c.request.Items)
		}
	}
}

func (b *books) leave(c *checkout, now time.Duration) {
	b.counts.Abandoned++
	b.lastAbandoned = max(b.lastAbandoned, now)
	b.shelves.abandon(c)
}

func (b *books) postpone(c *checkout, held bool) {
	b.counts.Unknown++
	b.counts.Unsettled++
	// The clone lets go of the other ids of the batch.
	b.unknown = append(b.unknown, unknown{c.number, strings.Clone(c.request.ReservationId), held, c.given})
}

func (b *books) fail(f failure) {
	b.counts.Errors++
	if b.errors[f.code] == nil {
		b.errors[f.code] = &ErrorCount{Code: f.code, Example: f.message}
	}
	b.errors[f.code].Count++
}

func (b *books) tally() Counts {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.counts
}

// with runs a function under the lock.
func (b *books) with(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}
