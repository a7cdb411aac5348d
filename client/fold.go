package client

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	// flights is how many batches of one kind a folder has out at once.
	flights = 2
	// More leave whenever surgeWeight has gathered, so that this process, the replica and
	// Redis all have work at once. That makes a checkout of 1,000 callers a quarter faster.
	extraFlights, surgeWeight = 6, 256
	// maxBatchWeight is within the API's limits on a batch: on entries and lines,
	// since each weighs at least one, and on bytes, since no unit of weight stands
	// for more than 800.
	maxBatchWeight = inventory.MaxBatchRequests
	// maxQueuedWeight bounds what waits for a flight.
	maxQueuedWeight = 500_000
)

// job is one entry of a batch. It owns its request, so that its caller may leave
// while it is in flight.
type job[Q, R any] struct {
	catalog *Catalog
	request Q
	id      string
	weight  int
	// isRetry says that an earlier attempt may have taken effect.
	isRetry bool
	// claimed goes to whoever is first: the flight that sends the job, or a caller
	// who leaves and then knows that it never will be sent.
	claimed  atomic.Bool
	response R
	failure  failure
}

func (j *job[Q, R]) history(c *Client) attempts {
	return attempts{client: c, effect: keyed, id: j.id, doubtful: j.isRetry}
}

// renew readies a job that failed for another attempt. No flight has it then: a
// caller who leaves one never tries again.
func (j *job[Q, R]) renew(isRetry bool) {
	j.isRetry, j.failure = isRetry, failure{}
	j.claimed.Store(false)
}

// sender sends jobs as one call. It stores each job's result, unless the whole call fails.
type sender[Q, R any] func(context.Context, []*job[Q, R], *sendCounter) *Error

// folder turns concurrent calls of one kind into batches.
type folder[Q, R any] struct {
	client  *Client
	send    sender[Q, R]
	batcher *batch.Batcher[*job[Q, R]]
	callers atomic.Int64
}

func newFolder[Q, R any](c *Client, send sender[Q, R]) *folder[Q, R] {
	f := &folder[Q, R]{client: c, send: send}
	f.batcher = batch.New(batch.Config[*job[Q, R]]{
		InFlight:      flights,
		ExtraInFlight: extraFlights,
		ExtraWeight:   surgeWeight,
		MaxGroup:      maxBatchWeight,
		MaxBatch:      maxBatchWeight,
		MaxQueued:     2 * maxQueuedWeight, // one key may fill half
		Send: func(groups []batch.Group[*job[Q, R]]) {
			abandoned := func(j *job[Q, R]) bool { return !j.claimed.CompareAndSwap(false, true) }
			if jobs := slices.DeleteFunc(groups[0].Items, abandoned); len(jobs) > 0 {
				f.fly(c.open, jobs)
			}
		},
	})
	return f
}

// fly makes one attempt at jobs and stores a result in each.
func (f *folder[Q, R]) fly(ctx context.Context, jobs []*job[Q, R]) {
	ctx, cancel := context.WithTimeout(ctx, f.client.attemptTimeout)
	defer cancel()
	counter := &sendCounter{effect: keyed}
	if err := f.send(ctx, jobs, counter); err != nil {
		failed := counter.failure(err)
		for _, j := range jobs {
			j.failure = failed
		}
	}
}

// batchResponse is the answer to a batch.
type batchResponse[B batchResult] interface {
	GetResults() []B
	GetShard() string
}

// batchResult is one element of a batch's answer.
type batchResult interface{ GetError() *inventoryv1.Error }

// deliver ends a sender: it gives each job its part of the call's answer.
func deliver[Q, R any, B batchResult](jobs []*job[Q, *R], counter *sendCounter, err error, answer batchResponse[B], response func(B) *R) *Error {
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

// do makes one attempt at a job, in the company of whatever else is waiting.
func (f *folder[Q, R]) do(ctx context.Context, j *job[Q, R]) (response R, _ failure) {
	defer f.callers.Add(-1)
	if f.callers.Add(1) == 1 && ctx.Err() == nil {
		// A lone caller flies by itself, which saves two handovers between goroutines.
		// Like any flight, it takes none of the values in the caller's context.
		flight, cancel := context.WithCancel(f.client.open)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		f.fly(flight, []*job[Q, R]{j})
		return j.response, j.failure
	}
	switch err := f.batcher.Do(ctx, "", j, j.weight); {
	case err == nil:
		return j.response, j.failure
	case errors.Is(err, batch.ErrFull):
		return response, failure{err: errQueueFull}
	default:
		return response, failure{err: fromContext(ctx, nil), doubtful: !j.claimed.CompareAndSwap(false, true)}
	}
}

// fold repeats one job until it has an answer. Only its first attempt goes with other catalogs, which may be why it failed.
func fold[Q, R any](ctx context.Context, j *job[Q, R], pick func(*folders) *folder[Q, R]) (response R, _ error) {
	history := j.history(j.catalog.client)
	for through := j.catalog.folders(); ; through = j.catalog.own() {
		response, failed := pick(through).do(ctx, j)
		if failed.err == nil {
			return response, nil
		}
		if err := history.failed(ctx, failed); err != nil {
			return response, err
		}
		j.renew(history.doubtful)
		history.pause(ctx)
	}
}

// sendAll sends one caller's entries in order, in as few calls as the limits
// allow, and returns each one's result. A call is settled before the next leaves.
func sendAll[E, Q, R any](ctx context.Context, f *folder[Q, R], entries []E, newJob func(*E) (*job[Q, R], error),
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
			pending = append(pending, entry{j, j.history(f.client), &results[i]})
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
		f.fly(ctx, jobs)
		var again []entry
		for _, e := range pending[:len(jobs)] {
			if e.failure.err == nil {
				*e.result = result(e.job.id, e.response)
			} else if err := e.failed(ctx, e.failure); err == nil {
				e.renew(e.doubtful)
				again = append(again, e)
			} else if e.result.Err = err; e.failure.err.transient() {
				outage = e.failure.err
			}
		}
		if pending = pending[len(jobs)-len(again):]; copy(pending, again) > 0 {
			pending[0].pause(ctx)
		}
	}
	// The rest would each spend the whole retry time on the same outage.
	if ctx.Err() != nil {
		outage = fromContext(ctx, nil)
	}
	for _, e := range pending {
		e.result.Err = e.giveUp(outage)
	}
	return results
}
