// Package pgsync copies catalogs' ledgers and stock into PostgreSQL.
//
// It works in rounds. Each round lists the catalogs, and runs a pass for each one that has new
// events. No stream stays open, so an idle catalog costs only its entry in the list.
//
// Each transaction locks its catalog's position, writes events and moves the position. Every event
// is therefore written once, however many instances run and whenever they are killed.
package pgsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
)

const (
	// workers is how many catalogs are written at once.
	workers = 4
	// shortestRound lets events accumulate, because a transaction costs far more than an event.
	shortestRound = 100 * time.Millisecond
	// listingShare keeps the listing of many catalogs, or many SKUs, to a tenth of the time.
	listingShare = 10
	outagePause  = 500 * time.Millisecond
)

// Config says what to copy, and where.
type Config struct {
	URL string
	// Catalog is the one to copy, or "" for all.
	Catalog string
	// Once stops at the end of the ledgers, or after an outage has lasted for RetryFor.
	Once     bool
	RetryFor time.Duration
	// Archive first marks Catalog as one whose ledger is expected to end.
	Archive      bool
	AcceptPruned bool
}

// Sync is one instance of the writer. Several may run at once.
type Sync struct {
	Config
	pool      *pgxpool.Pool
	client    *client.Client
	note      func(string)
	reader    string // empty until the schema is ready
	followers map[string]*follower
	unseen    map[string]bool // catalogs in the tables that the token may not see

	written, behind atomic.Int64
}

// New checks the URL, and connects to nothing yet.
func New(ctx context.Context, config Config) (*Sync, error) {
	pool, err := newPool(ctx, config.URL)
	return &Sync{Config: config, pool: pool, followers: map[string]*follower{}, unseen: map[string]bool{}}, err
}

// Close ends the connections to PostgreSQL.
func (s *Sync) Close() { s.pool.Close() }

// Progress returns how many events this instance has written, and how many it knows to be left.
func (s *Sync) Progress() (written, behind int64) { return s.written.Load(), max(0, s.behind.Load()) }

// Run copies until ctx ends, or with Once until it is done. It retries during outages, and reports
// them through note.
func (s *Sync) Run(ctx context.Context, c *client.Client, note func(string)) error {
	s.client, s.note = c, note
	var outage outage
	for {
		pause, done, err := s.round(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			outage.end(s.note)
			if done {
				return nil
			}
		case !isOutage(err), s.Once && (status.Code(err) == codes.NotFound || outage.outlasts(s.RetryFor)):
			return oneLine(err)
		default:
			outage.see(err, s.note)
			if _, refused := errors.AsType[*pgconn.PgError](err); refused {
				s.pool.Reset() // After a failover the old connections may lead to a standby.
			}
			pause = outagePause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// outage reports a series of failures when it starts, when its cause changes, and when it ends.
type outage struct {
	since time.Time
	cause string
}

func (o *outage) see(err error, note func(string)) {
	if o.since.IsZero() {
		o.since = time.Now()
	}
	if cause := oneLine(err).Error(); cause != o.cause {
		o.cause = cause
		note("Waiting: " + cause)
	}
}

func (o *outage) outlasts(d time.Duration) bool { return !o.since.IsZero() && time.Since(o.since) > d }

func (o *outage) end(note func(string)) {
	if !o.since.IsZero() {
		note(fmt.Sprintf("Going on after %v.", time.Since(o.since).Round(time.Second/10)))
	}
	*o = outage{}
}

// round runs a pass for each catalog that needs one, and returns how long to pause afterwards.
func (s *Sync) round(ctx context.Context) (pause time.Duration, done bool, _ error) {
	if err := s.prepare(ctx); err != nil {
		return 0, false, err
	}
	began := time.Now()
	passes, err := s.plan(ctx)
	if err != nil {
		return 0, false, err
	}
	if s.Once {
		return 0, len(passes) == 0, runPasses(ctx, passes)
	}
	next := began.Add(max(shortestRound, listingShare*time.Since(began)))
	err = runPasses(ctx, passes)
	return time.Until(next), false, err
}

// runPasses runs every pass, even if some fail, and returns the most serious error.
func runPasses(ctx context.Context, passes []pass) (err error) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(workers)
	for _, pass := range passes {
		group.Go(func() error {
			failure := pass(ctx)
			mu.Lock()
			defer mu.Unlock()
			if failure != nil && !errors.Is(failure, errMoved) && (err == nil || isOutage(err)) {
				err = failure
			}
			return nil
		})
	}
	_ = group.Wait() // No pass returns its error to the group.
	return err
}

func (s *Sync) prepare(ctx context.Context) error {
	if s.reader != "" {
		return nil
	}
	reader, err := migrate(ctx, s.pool)
	if err == nil && s.Archive {
		err = markArchived(ctx, s.pool, s.Catalog)
	}
	if err == nil {
		s.reader = reader
		s.note(fmt.Sprintf("Copying %s as reader %q.", cmp.Or(s.Catalog, "all catalogs"), reader))
	}
	return err
}
