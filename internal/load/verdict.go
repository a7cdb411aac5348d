package load

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// longestWait is how long Verify waits for abandoned holds to expire. Longer holds are expected to
// be still held.
const longestWait = 15 * time.Second

// Verify settles the unknown outcomes, reads the server's counts and runs the checks. Once ctx has
// ended it waits for nothing and skips the audit.
func (s *Sale) Verify(ctx context.Context) (*Result, error) {
	if s.recorder.snapshot().Unsettled > 0 {
		s.report(Settling)
		s.settle(ctx)
	}
	if s.follower != nil {
		s.report(Offering)
		s.follower.finish()
	}
	expired := s.awaitExpiry(ctx)
	s.report(Counting)
	after, err := s.shop.count(ctx)
	if ctx.Err() != nil {
		s.config.RetryFor = 0
		after, err = s.shop.count(context.WithoutCancel(ctx))
	}
	if err != nil {
		return nil, fmt.Errorf("no verdict, since the counts could not be read after the sale: %w", err)
	}
	s.noteStock(s.schedule.now(), after)

	r := s.newResult(ctx.Err() != nil)
	r.Units, r.Pools = s.recorder.tallies.balance(after, expired)
	r.Checks = append(s.stockChecks(r), s.featureChecks(r)...)
	if s.config.Audit && ctx.Err() == nil {
		s.report(Auditing)
		if check := s.audit(ctx); ctx.Err() == nil {
			r.Checks = append(r.Checks, check)
		}
	}
	r.Checks = append(r.Checks, s.config.checks(r)...)
	r.Interrupted = ctx.Err() != nil
	r.Passed = !r.Interrupted && !slices.ContainsFunc(r.Checks, func(c Check) bool { return !c.Passed })
	return r, nil
}

// awaitExpiry waits for the abandoned holds to expire, and reports whether they all have.
func (s *Sale) awaitExpiry(ctx context.Context) bool {
	const clockSkew = 20 * time.Millisecond
	wait := s.recorder.lastAbandoned + s.config.Hold + clockSkew - s.schedule.now()
	if s.recorder.counts.Abandoned == 0 || wait <= 0 {
		return true
	}
	if wait > longestWait {
		return false
	}
	s.report(Expiring)
	if s.config.TrackStock {
		ctx, stop := context.WithCancel(ctx)
		var tracking sync.WaitGroup
		tracking.Go(func() { s.trackStock(ctx) })
		defer tracking.Wait()
		defer stop()
	}
	return batch.Pause(ctx, wait) == nil
}

func (s *Sale) newResult(interrupted bool) *Result {
	workers, batchSize := s.config.callers()
	sold := s.timeline.counts // without what was settled afterwards
	r := &Result{
		Catalog: s.shop.catalogs[0], Kept: s.config.Keep || s.config.Existing,
		SKU: s.shop.skus[0], SKUs: s.shop.onSale,
		Mode: s.config.Mode, Concurrency: workers * batchSize, Seed: s.config.Seed, Holds: s.config.Hold > 0,
		Seconds:      s.timeline.last.Seconds(),
		Rate:         float64(sold.Wins+sold.Refusals+sold.Waiters) / s.timeline.last.Seconds(),
		Latency:      summarize(s.timeline.whole),
		Counts:       s.recorder.counts,
		Refusals:     map[string]int64{},
		Errors:       []ErrorCount{},
		Replicas:     []Replica{},
		Timeline:     s.timeline.points,
		Distribution: distribution(s.timeline.whole),
		Stock:        s.stock,
	}
	if s.config.TrackStock {
		r.TrackedSKUs = len(s.tracked())
	}
	if s.schedule.openLoop() {
		if !interrupted {
			r.Counts.Unsent = s.schedule.unsent()
		}
		offered := max(1, r.Counts.Checkouts+r.Counts.Unsent)
		r.OfferedRate = float64(offered) / s.schedule.due(offered).Seconds()
	}
	for outcome, n := range s.recorder.refusals {
		if n > 0 {
			r.Refusals[strings.ToLower(strings.TrimPrefix(inventoryv1.Outcome(outcome).String(), "OUTCOME_"))] = n
		}
	}
	for _, e := range s.recorder.errors {
		r.Errors = append(r.Errors, *e)
	}
	slices.SortFunc(r.Errors, func(a, b ErrorCount) int { return cmp.Compare(b.Count, a.Count) })
	return r
}
