// Package pgsync copies catalogs' ledgers and stock into PostgreSQL, and keeps a backup of each
// catalog beside them.
//
// It works in rounds. Each round lists the catalogs, and runs a pass for each one that has changed.
// No stream stays open, so an idle catalog costs only its entry in the list. A catalog whose pass
// fails is tried again later, and holds up no other.
//
// Each transaction locks its catalog's position, writes events and moves the position. Every event
// is therefore written once, however many instances run and whenever they are killed. The same goes
// for the parts of a backup.
package pgsync

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/client"
)

const (
	// workers is how many catalogs are written at once.
	workers = 4
	// shortestRound lets events accumulate, because a transaction costs far more than an event.
	shortestRound = 100 * time.Millisecond
	// listingShare keeps the listing of many catalogs, or many SKUs, to a tenth of the time.
	listingShare = 10
	// upkeepInterval is how often old generations are dropped, if no new one gives cause.
	upkeepInterval = time.Minute
)

// Config says what to copy, and where.
type Config struct {
	URL string
	// Catalogs are the ones to copy, or nil for all.
	Catalogs []string
	// Once stops at the end of the ledgers, or after an outage has lasted for RetryFor.
	Once     bool
	RetryFor time.Duration
	// Archive needs Once. It marks the Catalogs as archived once they are copied.
	Archive      bool
	AcceptPruned bool
	// Backup keeps a backup of each catalog, which can restore any moment within Keep.
	Backup bool
	Keep   time.Duration
}

// Sync is one instance of the writer. Several may run at once.
type Sync struct {
	Config
	id        string
	pool      *pgxpool.Pool
	client    *client.Client
	note      func(string)
	identity  identity
	reader    string
	followers map[string]*follower
	troubles  troubles
	archived  archived
	upkeepDue time.Time

	written, behind atomic.Int64
	// unprotected is how many catalogs have no backup that follows their changes.
	unprotected atomic.Int64
	// working says that the last round reached both PostgreSQL and the service.
	working           atomic.Bool
	hasOldGenerations atomic.Bool
	// recent has the archives that the metrics must report.
	recent atomic.Pointer[[]recentArchive]
	// following has the catalogs whose backups this instance follows. It is nil until the schema is there.
	following atomic.Pointer[[]string]
}

// New checks the URL, and connects to nothing yet.
func New(ctx context.Context, config Config) (*Sync, error) {
	config.Catalogs = slices.Compact(slices.Sorted(slices.Values(config.Catalogs)))
	pool, err := newPool(ctx, config.URL)
	s := &Sync{Config: config, id: client.NewID(), pool: pool, followers: map[string]*follower{}}
	s.troubles = troubles{config: &s.Config, note: func(text string) { s.note(text) }, onOutage: s.reconnect, jobs: map[job]trouble{}}
	s.recent.Store(new([]recentArchive))
	return s, err
}

// Close ends the connections to PostgreSQL.
func (s *Sync) Close() { s.pool.Close() }

// Progress returns how many events this instance has written, and how many it knows to be left.
func (s *Sync) Progress() (written, behind int64) { return s.written.Load(), max(0, s.behind.Load()) }

func (s *Sync) selection() string {
	if s.Catalogs == nil {
		return "all catalogs"
	}
	return strings.Join(s.Catalogs, ", ")
}

// Run copies until ctx ends, or with Once until it is done. It retries during outages, and reports
// them through note.
func (s *Sync) Run(ctx context.Context, c *client.Client, note func(string)) error {
	s.client, s.note = c, note
	if !s.Once {
		announcing, stop := context.WithCancel(ctx)
		var announcer sync.WaitGroup
		announcer.Go(func() { s.announce(announcing) })
		defer announcer.Wait()
		defer stop()
	}
	for {
		pause, idle, err := s.round(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && !isOutage(err) {
			return oneLine(err)
		}
		s.working.Store(err == nil)
		s.troubles.report(job{}, err)
		if outage, ok := s.troubles.get(job{}); outage.final {
			return outage.err
		} else if ok {
			pause = outagePause
			s.doubtEveryCatalog()
		} else if failures, settled := s.troubles.verdict(); s.Once && idle && settled {
			return s.finish(ctx, failures)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// doubtEveryCatalog prepares for the end of an outage, when Redis may come back with less data.
func (s *Sync) doubtEveryCatalog() {
	for _, f := range s.followers {
		f.examined = false
	}
	if s.following.Load() != nil {
		s.following.Store(&[]string{})
	}
}

// reconnect drops the connections after PostgreSQL has refused a statement, because after a failover
// they may lead to a standby.
func (s *Sync) reconnect(err error) {
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		s.pool.Reset()
	}
}

// round runs a pass for each catalog that needs one, and returns how long to pause afterwards.
func (s *Sync) round(ctx context.Context) (pause time.Duration, idle bool, _ error) {
	if err := s.prepare(ctx); err != nil {
		return 0, false, err
	}
	began := time.Now()
	passes, err := s.plan(ctx)
	if err != nil {
		return 0, false, err
	}
	next := began.Add(max(shortestRound, listingShare*time.Since(began)))
	var group errgroup.Group
	group.SetLimit(workers)
	for _, p := range passes {
		group.Go(func() error {
			p.run(ctx)
			return nil
		})
	}
	_ = group.Wait() // A pass reports its own errors.
	if s.Once && len(passes) > 0 {
		next = began
	}
	return time.Until(next), len(passes) == 0, s.upkeep(ctx)
}

// upkeep drops old generations, and finds the archives that the metrics must report.
func (s *Sync) upkeep(ctx context.Context) error {
	promoted, deleted := s.hasOldGenerations.Swap(false), s.archived.changed.Swap(false)
	if !promoted && !deleted && time.Now().Before(s.upkeepDue) {
		return nil
	}
	s.upkeepDue = time.Time{}
	if s.Backup {
		if err := s.dropOldGenerations(ctx); err != nil {
			return err
		}
	}
	if err := s.readRecentArchives(ctx); err != nil {
		return err
	}
	s.upkeepDue = time.Now().Add(upkeepInterval)
	return nil
}

// finish ends a run with Once. Catalogs are marked as archived only if nothing has failed.
func (s *Sync) finish(ctx context.Context, failures []error) error {
	if !s.Archive {
		failures = append(failures, s.archived.losses()...)
	}
	if len(failures) > 0 || !s.Archive {
		return joinFailures(failures)
	}
	_, err := s.pool.Exec(ctx, "UPDATE inventory.catalogs SET archived = true WHERE catalog = ANY($1)",
		slices.DeleteFunc(slices.Clone(s.Catalogs), s.archived.has))
	return err
}
