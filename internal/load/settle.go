package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
)

// settle repeats each call whose outcome is unknown until it has an answer. It
// gives up once no call has had one for the config's Patience.
func (s *Sale) settle(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	impatient := time.AfterFunc(s.config.Patience, cancel)
	defer impatient.Stop()

	var unknowns []unknown
	s.books.with(func() { unknowns = s.books.unknown })
	var next atomic.Int64
	var settlers sync.WaitGroup
	for range min(len(unknowns), setupCalls) {
		settlers.Go(func() {
			w := s.newWorker(Unary, 1)
			defer func() { w.endLease() }()
			for i := next.Add(1) - 1; i < int64(len(unknowns)) && w.settleOne(ctx, unknowns[i]); i = next.Add(1) - 1 {
				impatient.Reset(s.config.Patience)
			}
		})
	}
	settlers.Wait()
}

func (w *worker) settleOne(ctx context.Context, u unknown) bool {
	c := w.batch[0]
	w.planner.plan(c, u.number, u.id)
	if u.held {
		c.given = u.given
	} else {
		// The mark makes a refusal final, so the first attempt cannot sell after it.
		c.request.IsRetry = true
		if !c.repeat(ctx, func() { w.caller.reserve(w.callContext(w.schedule.now()), w.batch) }) {
			return false
		}
		w.books.with(func() { w.books.answer(c, w.schedule.now()) })
	}
	if u.held || c.won() && c.endsItsHold() {
		if !w.insistOnEnd(ctx) {
			return false
		}
		w.books.ended(w.batch, w.schedule.now())
	}
	w.books.with(func() { w.books.counts.Unsettled-- })
	return true
}

// insistOnEnd confirms or releases the worker's one hold, which may be as old as the
// sale, and reports whether that got an answer before ctx ended.
func (w *worker) insistOnEnd(ctx context.Context) bool {
	return w.batch[0].repeat(ctx, func() { w.end(w.batch, 0) })
}

// repeat makes a call until it has an answer. An error is none, even one that says
// that this attempt did nothing, since the first attempt may have counted.
func (c *checkout) repeat(ctx context.Context, call func()) bool {
	for err := ctx.Err(); err == nil; err = batch.Pause(ctx, retryPause) {
		call()
		if c.failure.none() || c.failure.expired {
			return true
		}
	}
	return false
}
