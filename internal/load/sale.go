package load

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/batch"
)

// Run creates the stock, runs the sale, verifies it and cleans up. If ctx ends during the sale,
// the calls in flight finish and the result covers what was sent. If only the clean-up fails, Run
// returns both a result and an error.
func Run(ctx context.Context, c *client.Client, config Config) (*Result, error) {
	sale, err := Open(ctx, c, config)
	if err != nil {
		return nil, err
	}
	sale.Sell(ctx)
	result, err := sale.Verify(ctx)
	return result, errors.Join(err, sale.Close(ctx))
}

// ReduceGC trades some memory for fewer garbage collections in this process, unless GOGC is set.
// The generator's heap is small and short-lived, so by default it is collected very often.
func ReduceGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800)
	}
}

// Sale is Run in separate steps, for callers who time only the selling. Call Sell, Verify and
// Close once each, in that order.
type Sale struct {
	config   Config
	shop     *shop
	handles  []*client.Catalog
	schedule *schedule
	recorder *recorder
	timeline *timeline
	stock    []StockPoint
	follower *follower // nil unless buyers wait
}

// Open creates the stock. If it fails, it has deleted what it created.
func Open(ctx context.Context, c *client.Client, config Config) (*Sale, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	s := &Sale{config: config, schedule: newSchedule(config.Pace, config.Timeout)}
	s.shop = newShop(c.API(), &s.config)
	s.recorder = &recorder{schedule: s.schedule, retryFor: config.RetryFor, errors: map[string]*ErrorCount{}, recent: newHistogram()}
	s.timeline = &timeline{recorder: s.recorder, whole: newHistogram(), spare: newHistogram()}
	s.report(Stocking)
	if err := s.shop.open(ctx); err != nil {
		return nil, errors.Join(err, s.shop.remove(context.WithoutCancel(ctx)))
	}
	s.recorder.tallies = newTallies(s.shop)
	if config.Limit > 0 {
		s.recorder.accounts = make([]int64, config.Accounts)
	}
	for _, name := range s.shop.catalogs {
		s.handles = append(s.handles, c.Catalog(name))
	}
	if config.Wait > 0 {
		s.recorder.winners, s.follower = map[int64]bool{}, newFollower(s)
	}
	return s, nil
}

// Sell starts all workers at the same instant, and returns when the last has its answer. Waiters
// go on taking their offers until Verify is called or ctx ends.
func (s *Sale) Sell(ctx context.Context) {
	selling, stop := context.WithCancel(ctx)
	defer stop()
	start := make(chan struct{})
	var ready, buying, watching sync.WaitGroup
	workers, batchSize := s.config.callers()
	ready.Add(workers)
	for range workers {
		buying.Go(func() {
			w := s.newWorker(s.config.Mode, batchSize)
			ready.Done()
			<-start
			if !w.sell(selling) {
				stop()
			}
		})
	}
	ready.Wait()
	s.noteStock(0, s.shop.before)
	s.schedule.start = time.Now()
	close(start)
	if s.follower != nil {
		s.follower.start(ctx)
	}

	watching.Go(func() {
		for batch.Pause(selling, pointEvery(s.schedule.now())) == nil {
			s.timeline.addPoint()
		}
	})
	if s.config.Progress != nil {
		watching.Go(func() {
			for s.report(Selling); batch.Pause(selling, progressEvery) == nil; {
				s.report(Selling)
			}
		})
	}
	var tracking sync.WaitGroup
	if s.config.TrackStock {
		tracking.Go(func() { s.trackStock(selling) })
	}
	buying.Wait()
	stop()
	watching.Wait()
	s.timeline.addPoint() // This comes first, so that a slow poll does not lengthen the sale.
	tracking.Wait()
}

// Close deletes the catalogs that the sale created, unless it is to keep them. It
// works after ctx has ended.
func (s *Sale) Close(ctx context.Context) error {
	if s.config.Keep {
		return nil
	}
	return s.shop.remove(context.WithoutCancel(ctx))
}

func (s *Sale) report(stage Stage) {
	if s.config.Progress == nil {
		return
	}
	progress := Progress{Stage: stage, Catalog: s.shop.catalogs[0], Counts: s.recorder.snapshot()}
	if stage != Stocking {
		progress.Done = s.schedule.done(progress.Counts.Checkouts)
	}
	s.config.Progress(progress)
}
