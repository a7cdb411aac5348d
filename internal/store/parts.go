package store

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// part is one catalog's share of a Reserve or a Confirm: a list of orders or payments that apply in order.
type part interface {
	count() int
	// prepare fills a job with as many items as fit in one script call, starting at from.
	prepare(ctx context.Context, j *job, from int) error
	// answer decodes the script's answer for item i.
	answer(i int, answer string, h *format.Head)
	fail(i int, err error)
}

// progress tracks a part through its jobs. A large part needs several, which run one after another.
type progress struct {
	catalog string
	part    part
	// next is the first item that has no answer yet.
	next      int
	job       job
	submitErr error
}

// runParts runs the parts of a request concurrently, and returns when every item has an answer or an error.
// Most parts need only one job, so a goroutine is started only for those that need more.
func (s *Store) runParts(ctx context.Context, parts []progress) {
	for i := range parts {
		s.submitNext(ctx, &parts[i], 0)
	}
	var unfinished sync.WaitGroup
	for i := range parts {
		if p := &parts[i]; !s.advance(ctx, p) {
			unfinished.Go(func() {
				for finished := false; !finished; {
					finished = s.advance(ctx, p)
				}
			})
		}
	}
	unfinished.Wait()
}

// submitNext queues a job for the next items of a part.
func (s *Store) submitNext(ctx context.Context, p *progress, arrival inventory.Time) {
	p.job = job{arrival: arrival}
	p.submitErr = p.part.prepare(ctx, &p.job, p.next)
	if p.submitErr == nil {
		p.submitErr = s.submit(ctx, p.catalog, &p.job)
	}
}

// advance waits for a part's job, hands out its answers, and submits the next job if items are left.
// After an error the remaining items fail without being sent, so that none applies out of order.
func (s *Store) advance(ctx context.Context, p *progress) (finished bool) {
	j, err := &p.job, p.submitErr
	if err == nil {
		err = s.await(ctx, p.catalog, j)
	}
	if err != nil {
		for i := p.next; i < p.part.count(); i++ {
			p.part.fail(i, err)
		}
		return true
	}
	// Once the script leaves an item undecided, it does the same for all that follow. Those go in the next job.
	decided, arrival := j.answers, j.arrival
	if isUndecided(decided[len(decided)-1]) {
		decided = decided[:slices.IndexFunc(decided, isUndecided)]
		arrival = cmp.Or(arrival, j.head.Now)
	}
	for _, answer := range decided {
		p.part.answer(p.next, answer, j.head)
		p.next++
	}
	if p.next == p.part.count() {
		return true
	}
	s.submitNext(ctx, p, arrival)
	return false
}

func isUndecided(answer string) bool { return answer == format.Again || answer == format.Conflict }

// ShardName returns the name of the shard that holds all the given catalogs, so that clients can batch
// by shard. It is empty if they are on different shards, and "*" if Redis is not a Cluster.
func (s *Store) ShardName(catalogs iter.Seq[string]) (name string) {
	if !s.db.Clustered() {
		return "*"
	}
	for catalog := range catalogs {
		own := s.shardOf(catalog).name
		if name = cmp.Or(name, own); name != own {
			return ""
		}
	}
	return name
}
