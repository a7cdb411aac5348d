package client

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	// maxInFlight is how many batches one batcher normally has in flight.
	maxInFlight = 2
	// Up to extraInFlight more are sent, each once extraWeight is queued. Under heavy load this keeps
	// the client, the replica and Redis busy at the same time.
	extraInFlight, extraWeight = 6, 256
	// Up to maxOverdue batches that have had no answer for overdueAfter do not count as in flight.
	// They may be on a replica that hangs, and later batches can go to the others.
	maxOverdue, overdueAfter = 16, 100 * time.Millisecond
	// maxBatchWeight keeps a batch within the API's limits. Each entry and line weighs at least one,
	// and one unit of weight is never more than 800 bytes.
	maxBatchWeight = inventory.MaxBatchRequests
	// maxQueuedWeight limits the jobs that wait to be sent.
	maxQueuedWeight = 500_000
)

// job is one entry of a batch. It has its own copy of the request, because its caller may return
// while the batch is in flight.
type job[Q, R any] struct {
	catalog *Catalog
	request Q
	id      string
	weight  int
	// isRetry says that an earlier attempt may have taken effect.
	isRetry bool
	// claimed is set by whichever comes first: the batch that sends the job, or a caller who cancels.
	// A caller who sets it knows that the job will never be sent.
	claimed  atomic.Bool
	response R
	failure  failure
}

func (j *job[Q, R]) history(c *Client) attempts {
	return attempts{client: c, idempotency: idempotent, id: j.id, maybeApplied: j.isRetry}
}

// reset prepares a failed job for another attempt. No batch can still be using the job, because a
// caller who returns before its batch is answered never retries.
func (j *job[Q, R]) reset(isRetry bool) {
	j.isRetry, j.failure = isRetry, failure{}
	j.claimed.Store(false)
}

// sender sends jobs as one call. It stores each job's result, unless the whole call fails.
type sender[Q, R any] func(context.Context, []*job[Q, R], *sendCounter) *Error

// batcher turns concurrent calls of one RPC into batches.
type batcher[Q, R any] struct {
	client  *Client
	send    sender[Q, R]
	queue   *batch.Batcher[*job[Q, R]]
	callers atomic.Int64
}

func newBatcher[Q, R any](c *Client, send sender[Q, R]) *batcher[Q, R] {
	b := &batcher[Q, R]{client: c, send: send}
	b.queue = batch.New(batch.Config[*job[Q, R]]{
		InFlight:      maxInFlight,
		ExtraInFlight: extraInFlight,
		ExtraWeight:   extraWeight,
		MaxOverdue:    maxOverdue,
		OverdueAfter:  overdueAfter,
		MaxGroup:      maxBatchWeight,
		MaxBatch:      maxBatchWeight,
		MaxQueued:     2 * maxQueuedWeight, // A single key may fill only half of the queue.
		Send: func(groups []batch.Group[*job[Q, R]]) {
			abandoned := func(j *job[Q, R]) bool { return !j.claimed.CompareAndSwap(false, true) }
			if jobs := slices.DeleteFunc(groups[0].Items, abandoned); len(jobs) > 0 {
				b.sendBatch(c.lifetime, jobs)
			}
		},
	})
	return b
}

// sendBatch makes one attempt at the jobs and stores a result in each.
func (b *batcher[Q, R]) sendBatch(ctx context.Context, jobs []*job[Q, R]) {
	ctx, cancel := context.WithTimeout(ctx, b.client.attemptTimeout)
	defer cancel()
	counter := &sendCounter{idempotency: idempotent}
	if err := b.send(ctx, jobs, counter); err != nil {
		failed := counter.failure(err)
		failed.shared = len(jobs) > 1
		for _, j := range jobs {
			j.failure = failed
		}
	}
}

// batchResponse is a BatchReserveResponse or a BatchConfirmResponse.
type batchResponse[B batchResult] interface {
	GetResults() []B
	GetShard() string
}

// batchResult is one element of a batch's answer.
type batchResult interface{ GetError() *inventoryv1.Error }

// storeResults gives each job its own result from the answer to a batch.
func storeResults[Q, R any, B batchResult](jobs []*job[Q, *R], counter *sendCounter, err error, answer batchResponse[B], response func(B) *R) *Error {
	if err != nil {
		return fromStatus(err)
	}
	noteShard(jobs[0].catalog.client, jobs, answer.GetShard())
	results := answer.GetResults()
	if len(results) != len(jobs) {
		return errMalformed
	}
	for i, result := range results {
		if jobs[i].response = response(result); jobs[i].response == nil {
			jobs[i].failure = counter.failure(fromEntry(result.GetError()))
		}
	}
	return nil
}

// do makes one attempt at a job, in a batch with any other jobs that are waiting.
func (b *batcher[Q, R]) do(ctx context.Context, j *job[Q, R]) (response R, _ failure) {
	defer b.callers.Add(-1)
	if b.callers.Add(1) == 1 && ctx.Err() == nil {
		// The only caller sends its job directly, which saves two handovers between goroutines. As with
		// any batch, the values in the caller's context are not sent.
		detached, cancel := context.WithCancel(b.client.lifetime)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		b.sendBatch(detached, []*job[Q, R]{j})
		return j.response, j.failure
	}
	switch err := b.queue.Do(ctx, "", j, j.weight); {
	case err == nil:
		return j.response, j.failure
	case errors.Is(err, batch.ErrFull):
		return response, failure{err: errQueueFull}
	default:
		return response, failure{err: fromContext(ctx, nil), maybeApplied: !j.claimed.CompareAndSwap(false, true)}
	}
}

// sendOne retries one job until it has an answer. Retries use the catalog's own batchers, in case
// another catalog in the shared batch caused the failure.
func sendOne[Q, R any](ctx context.Context, j *job[Q, R], pick func(*batchers) *batcher[Q, R]) (response R, _ error) {
	history := j.history(j.catalog.client)
	for current := j.catalog.batchers(); ; current = j.catalog.own() {
		response, failed := pick(current).do(ctx, j)
		if failed.err == nil {
			return response, nil
		}
		if err := history.failed(ctx, failed); err != nil {
			return response, err
		}
		j.reset(history.maybeApplied)
		history.pause(ctx)
	}
}

// sendAll sends one caller's entries in order, in as few calls as the limits allow, and returns a
// result for each. Only one of the calls is in flight at a time.
func sendAll[E, Q, R any](ctx context.Context, b *batcher[Q, R], entries []E, newJob func(*E) (*job[Q, R], error),
	result func(id string, response R) Result,
) []Result {
	type entry struct {
		*job[Q, R]
		attempts
		result *Result
	}
	results := make([]Result, len(entries))
	pending := make([]entry, 0, len(entries))
	for i := range entries {
		if j, err := newJob(&entries[i]); err != nil {
			results[i].Err = err
		} else {
			pending = append(pending, entry{j, j.history(b.client), &results[i]})
		}
	}
	var outage *Error
	for len(pending) > 0 && outage == nil {
		var jobs []*job[Q, R]
		for weight := 0; len(jobs) < len(pending); {
			j := pending[len(jobs)].job
			if weight += j.weight; weight > maxBatchWeight && len(jobs) > 0 {
				break
			}
			jobs = append(jobs, j)
		}
		b.sendBatch(ctx, jobs)
		var again []entry
		for _, e := range pending[:len(jobs)] {
			if e.failure.err == nil {
				*e.result = result(e.job.id, e.response)
			} else if err := e.failed(ctx, e.failure); err == nil {
				e.reset(e.maybeApplied)
				again = append(again, e)
			} else if e.result.Err = err; e.failure.err.retryable() {
				outage = e.failure.err
			}
		}
		if pending = pending[len(jobs)-len(again):]; copy(pending, again) > 0 {
			pending[0].pause(ctx)
		}
	}
	// The remaining entries fail now. Otherwise each batch would spend the whole retry time on the
	// same outage.
	if ctx.Err() != nil {
		outage = fromContext(ctx, nil)
	}
	for _, e := range pending {
		e.result.Err = e.giveUp(outage)
	}
	return results
}
