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

// rows is one catalog's part of a batch. It has an answer for each of its rows, which apply in order.
type rows interface {
	count() int
	// prepare fills a job with as many rows from the given one as fit a script call.
	prepare(ctx context.Context, j *job, from int) error
	answer(row int, answer string, h *format.Head)
	fail(row int, err error)
}

// progress is how far some rows have got. They take as many script calls as they need, one after another.
type progress struct {
	catalog string
	rows    rows
	next    int
	job     job
	// err is why the job could not be submitted.
	err error
}

// submitRows starts the next job of some rows that are not finished.
func (s *Store) submitRows(ctx context.Context, p *progress, arrival inventory.Time) {
	p.job = job{arrival: arrival}
	if p.err = p.rows.prepare(ctx, &p.job, p.next); p.err == nil {
		p.err = s.submit(ctx, p.catalog, &p.job)
	}
}

func isUndecided(answer string) bool { return answer == format.Again || answer == format.Conflict }

// awaitRows hands out the answers of the job, starts the next, and reports whether all is finished.
// After an error the rest fail unsent, since they must not overtake.
func (s *Store) awaitRows(ctx context.Context, p *progress) (finished bool) {
	j, err := &p.job, p.err
	if err == nil {
		err = s.await(ctx, p.catalog, j)
	}
	if err != nil {
		for row := p.next; row < p.rows.count(); row++ {
			p.rows.fail(row, err)
		}
		return true
	}
	decided, arrival := j.answers, j.arrival
	if isUndecided(decided[len(decided)-1]) {
		decided, arrival = decided[:slices.IndexFunc(decided, isUndecided)], cmp.Or(arrival, j.head.Now)
	}
	for _, answer := range decided {
		p.rows.answer(p.next, answer, j.head)
		p.next++
	}
	if p.next == p.rows.count() {
		return true
	}
	s.submitRows(ctx, p, arrival)
	return false
}

// runRows runs the parts of a batch side by side. Most need one script call, so only the others get a goroutine.
func (s *Store) runRows(ctx context.Context, parts []progress) {
	for i := range parts {
		s.submitRows(ctx, &parts[i], 0)
	}
	var unfinished sync.WaitGroup
	for i := range parts {
		if p := &parts[i]; !s.awaitRows(ctx, p) {
			unfinished.Go(func() {
				for finished := false; !finished; {
					finished = s.awaitRows(ctx, p)
				}
			})
		}
	}
	unfinished.Wait()
}

// ShardName returns what a batch's answer says of the shard of its catalogs.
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
