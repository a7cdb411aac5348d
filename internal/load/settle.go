package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
)

// settle retries each call whose outcome is unknown until it has an answer. It gives up once no
// call has had an answer for Config.RetryFor.
func (s *Sale) settle(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.AfterFunc(s.config.RetryFor, cancel)
	defer giveUp.Stop()

	var unknowns []unknown
	s.recorder.with(func() { unknowns = s.recorder.unknown })
	var next atomic.Int64
	var settlers sync.WaitGroup
	for range min(len(unknowns), setupCalls) {
		settlers.Go(func() {
			w := s.newWorker(Unary, 1)
			defer func() { w.cancelCalls() }()
			for i := next.Add(1) - 1; i < int64(len(unknowns)) && w.settleOne(ctx, unknowns[i]); i = next.Add(1) - 1 {
				giveUp.Reset(s.config.RetryFor)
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
		// IsRetry makes a refusal final, so the first attempt cannot take units if it arrives later.
		c.request.IsRetry = true
		if !c.retry(ctx, func() { w.caller.reserve(w.callContext(w.schedule.now()), w.batch) }) {
			return false
		}
		w.recorder.with(func() { w.recorder.answer(c, w.schedule.now()) })
	}
	if u.held || c.won() && c.endsItsHold() {
		if !w.endWithRetries(ctx) {
			return false
		}
		w.recorder.ended(w.batch, w.schedule.now())
	}
	w.recorder.with(func() { w.recorder.counts.Unsettled-- })
	return true
}

// endWithRetries confirms or releases the worker's one hold, and reports whether it got an answer
// before ctx ended. The hold may be as old as the sale, so it may rightly have expired.
func (w *worker) endWithRetries(ctx context.Context) bool {
	return w.batch[0].retry(ctx, func() { w.end(w.batch, 0) })
}

// retry makes a call until it has an answer. No error counts as an answer, even one that says that
// this attempt did nothing, because the first attempt may have taken effect.
func (c *checkout) retry(ctx context.Context, call func()) bool {
	pause := time.Millisecond
	for err := ctx.Err(); err == nil; err = batch.Pause(ctx, pause) {
		pause = min(2*pause, retryPause)
		call()
		if c.failure.none() || c.failure.expired {
			return true
		}
	}
	return false
}
