package load

import (
	"context"
	"time"

	rpccode "google.golang.org/genproto/googleapis/rpc/code"
)

// worker sends one batch of checkouts after another. Outside batch mode a batch
// has one checkout.
type worker struct {
	*Sale
	planner *planner
	ids     *idSource
	caller  caller
	batch   []*checkout
	ending  []*checkout

	callCtx     context.Context
	cancelCalls func()
	renewAt     time.Duration
}

func (s *Sale) newWorker(mode Mode, batchSize int) *worker {
	w := &worker{
		Sale:        s,
		planner:     newPlanner(s.shop, &s.config.Workload),
		ids:         newIDSource(batchSize * s.config.IDBytes),
		batch:       make([]*checkout, batchSize),
		cancelCalls: func() {},
	}
	checkouts := make([]checkout, batchSize)
	for i := range checkouts {
		w.batch[i] = &checkouts[i]
	}
	switch mode {
	case Unary:
		w.caller = unaryCaller{s.shop.api}
	case SDK:
		w.caller = &sdkCaller{catalogs: s.handles}
	case Batch:
		w.caller = &batchCaller{api: s.shop.api}
	}
	return w
}

// sell works until the schedule or ctx ends. It returns false if the sale must stop.
func (w *worker) sell(ctx context.Context) bool {
	defer func() { w.cancelCalls() }()
	for now := w.schedule.now(); ; {
		first, n := w.schedule.claim(ctx, now, len(w.batch))
		if n == 0 {
			return true
		}
		batch, ids, size := w.batch[:n], w.ids.next(), w.config.IDBytes
		for i, c := range batch {
			number, id := first+int64(i), ids[i*size:][:size]
			if w.follower != nil {
				id = numberedID(id, number)
			}
			w.planner.plan(c, number, id)
		}
		sent := w.schedule.now()
		w.caller.reserve(w.callContext(sent), batch)
		now = w.schedule.now()
		if !w.recorder.reserved(batch, sent, now) {
			return false
		}
		if w.config.Hold > 0 {
			w.endHolds(batch, pay, sent)
			w.endHolds(batch, release, sent)
			now = w.schedule.now()
		}
	}
}

// endHolds confirms or releases the holds in a batch whose buyers take that action.
func (w *worker) endHolds(batch []*checkout, how action, sent time.Duration) {
	w.ending = w.ending[:0]
	for _, c := range batch {
		if c.action == how && c.won() {
			w.ending = append(w.ending, c)
		}
	}
	if len(w.ending) > 0 {
		w.recorder.ended(w.ending, w.end(w.ending, sent))
	}
}

// end confirms or releases holds that all have the same action. It returns the time of the answer.
func (w *worker) end(holds []*checkout, sent time.Duration) time.Duration {
	ctx := w.callContext(w.schedule.now())
	if holds[0].action == release {
		releaseAll(ctx, w.shop.api, holds)
		return w.schedule.now()
	}
	w.caller.confirm(ctx, holds)
	now := w.schedule.now()
	// A refused Confirm is an error unless the hold's time was up. The server's clock counts whole
	// milliseconds.
	if now-sent >= w.config.Hold-time.Millisecond {
		for _, c := range holds {
			c.failure.expired = c.failure.code == rpccode.Code_FAILED_PRECONDITION.String()
		}
	}
	return now
}

// callContext returns a context that ends between 1 and 1.1 timeouts from now. Many calls share
// it, and it has no deadline, which saves a timer for each call here and another in the server. An
// interrupt does not end it, so calls in flight still get their answers.
func (w *worker) callContext(now time.Duration) context.Context {
	if w.callCtx == nil || now >= w.renewAt {
		w.cancelCalls()
		slack := w.config.Timeout / 10
		ctx, cancel := context.WithCancel(context.Background())
		timer := time.AfterFunc(w.config.Timeout+slack, cancel)
		w.callCtx, w.renewAt = ctx, now+slack
		w.cancelCalls = func() {
			timer.Stop()
			cancel()
		}
	}
	return w.callCtx
}
