package store

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// catalogBatch is one catalog's jobs in a round trip.
type catalogBatch struct {
	catalog string
	check   lossCheck
	jobs    []*job
	// answers is how many answers the jobs expect, and ids how many of those are about a reservation.
	answers, ids int
	// weight includes catalogWeight.
	weight int
}

// catalogWeight is the fixed cost of reading and writing a catalog's keys, in cart lines.
const catalogWeight = 10

// sendRoundTrip sends the jobs that a shard's queue has gathered, and stores each job's answers or error in the job.
func (s *Store) sendRoundTrip(groups []batch.Group[*job]) {
	var registryJobs []*job
	batches := make([]catalogBatch, 0, len(groups))
	for _, group := range groups {
		if group.Key == format.RegistryKey {
			registryJobs = group.Items
		} else {
			batches = append(batches, s.newBatch(group))
		}
	}
	batchesByCall := s.groupIntoCalls(batches)
	calls := make([]conn.Call, 0, len(batchesByCall)+len(registryJobs))
	for _, shared := range batchesByCall {
		calls = append(calls, s.encodeCall(shared))
	}
	for _, j := range registryJobs {
		calls = append(calls, *j.registryCall)
	}

	start := time.Now()
	s.db.Run(calls)
	end := time.Now()
	if s.observer != nil && len(batches) > 0 {
		s.observer.RoundTrip(end.Sub(start))
	}

	for i, shared := range batchesByCall {
		s.deliverCall(&calls[i], shared, end)
	}
	for i, j := range registryJobs {
		*j.registryCall = calls[len(batchesByCall)+i]
	}
}

func (s *Store) newBatch(group batch.Group[*job]) catalogBatch {
	b := catalogBatch{catalog: group.Key, check: s.tracker.nextCheck(group.Key, s.db.Connections()), jobs: group.Items, weight: catalogWeight}
	for _, j := range b.jobs {
		b.answers += j.size
		b.weight += max(1, j.Weight)
		if j.Op.Kind == script.PerID {
			b.ids += j.size
		}
	}
	if s.observer != nil {
		s.observer.Batch(b.answers, time.Since(b.jobs[0].queued))
	}
	return b
}

// groupIntoCalls divides batches among script calls. Starting a call costs Redis as much as a small
// batch does, so small batches share one. They cannot on a Cluster, where a call's keys must be in one slot.
func (s *Store) groupIntoCalls(batches []catalogBatch) (calls [][]catalogBatch) {
	for len(batches) > 0 {
		n := 1
		if !s.db.Clustered() {
			for room := scriptWeight - batches[0].weight; n < len(batches) && batches[n].weight <= room; n++ {
				room -= batches[n].weight
			}
		}
		calls, batches = append(calls, batches[:n]), batches[n:]
	}
	return calls
}

func (s *Store) encodeCall(batches []catalogBatch) conn.Call {
	call := conn.Call{Script: s.script, Keys: make([]string, 0, len(batches)*format.KeysEach)}
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.Values = e.Values[:0].Open()
	for _, b := range batches {
		route := b.jobs[0].Route
		mode := format.Mode{Repairing: route == script.Repairing, Exempt: route == script.Exempt || s.restore != "", Restore: s.restore}
		if s.restore == "" {
			call.Keys = format.AppendKeys(call.Keys, b.catalog)
		} else {
			call.Keys = format.AppendCopyKeys(call.Keys, b.catalog)
		}
		e.request(b.check, mode, b.jobs)
	}
	call.Arg = slices.Clone(e.Close().JSON())
	return call
}

// deliverCall hands out the result of one script call to the jobs of its batches.
func (s *Store) deliverCall(call *conn.Call, batches []catalogBatch, now time.Time) {
	answers := format.SplitAnswers(call.Reply)
	for _, b := range batches {
		err := call.Err
		if err == nil {
			answers, err = s.deliverBatch(b, answers, now)
		}
		for _, j := range b.jobs {
			j.err = err
			// A query runs after the commit, so it reports an impossible count in its own answer.
			if err == nil && j.Op.Kind >= script.Query {
				j.err = format.Impossible(b.catalog, j.answers[0])
			}
		}
	}
}

// errNotRun means that the script skipped a catalog, because those before it used up the call's work.
var errNotRun = errors.New("left for the next call")

// deliverBatch gives a catalog's jobs their answers, and returns the answers that follow.
func (s *Store) deliverBatch(b catalogBatch, answers []string, now time.Time) (rest []string, _ error) {
	if len(answers) > 0 && answers[0] == format.Again {
		return answers[1:], errNotRun
	}
	if len(answers) == 0 || len(answers) <= b.answers && !format.IsFailure(answers[0]) {
		return nil, format.Corrupt("script result", strings.Join(answers, " "))
	}
	first, rest := answers[0], answers[1:]
	head, err := format.DecodeHead(b.catalog, first)
	if format.IsFailure(first) {
		return rest, err
	} else if err != nil {
		return rest[b.answers:], err
	}
	s.observeHead(b.catalog, b.check, head, now)
	// Refused orders keep a shard busy too, although they log no events.
	s.shardOf(b.catalog).budget.Observe(int64(b.ids), now)
	for _, j := range b.jobs {
		j.head, j.answers, rest = head, rest[:j.size], rest[j.size:]
	}
	return rest, nil
}
