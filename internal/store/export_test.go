package store

import (
	"context"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// ClockKey is the hash whose fields s and us set the time of a store made by NewManual.
const ClockKey = "test-clock"

// NewManual returns a store that has no background sweep, and whose clock the test sets. With tiny, its script does so little in one
// call that most steps must be sent again.
func NewManual(t testing.TB, db *conn.DB, tiny bool) *Store {
	constants := script.Constants()
	if tiny {
		for _, bound := range []string{"MAX_WORK", "SWEEP_WORK", "GROUP_IDS", "BACKFILL_PAGE", "WAKE_PAGE", "COPY_PAGE"} {
			constants.Number(bound, 1)
		}
	}
	const clock = "redis.call('TIME')"
	bundle := script.Main(constants)
	if strings.Count(bundle.Source, clock) != 1 {
		t.Fatalf("the script must have %q once", clock)
	}
	bundle.Source = strings.Replace(bundle.Source, clock, "redis.call('HMGET', '"+ClockKey+"', 's', 'us')", 1)
	s := newStore(db, bundle, Config{})
	if tiny {
		s.copyBytes = 1
	}
	return s
}

// SetDrawPlaces replaces the source of places in a draw.
func (s *Store) SetDrawPlaces(drawPlace func(id string) int64) { s.drawPlace = drawPlace }

// Visit does what the sweep would do for a catalog, except pruning.
func (s *Store) Visit(ctx context.Context, catalog string) error {
	_, err := s.catalog(catalog).Call(ctx, script.SettledHead, nil, 1)
	return err
}

// PruneAll prunes what is past a catalog's retention.
func (s *Store) PruneAll(ctx context.Context, catalog string) error {
	for {
		if wait, err := s.Ledger.Prune(ctx, catalog); err != nil || wait > 0 {
			return err
		}
	}
}

// Tracked returns how many catalogs the store is tracking.
func (s *Store) Tracked() int {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	return len(s.tracker.catalogs)
}

// Key returns one of a catalog's keys.
func Key(catalog, name string) string {
	return strings.TrimSuffix(format.KeyMeta.Of(catalog), "meta") + name
}

// AbandonAudit takes an audit's lease for 15 seconds and never ends it, like a replica that dies.
func (s *Store) AbandonAudit(ctx context.Context, catalog string) error {
	head, err := s.catalog(catalog).Head(ctx)
	if err == nil {
		_, err = s.catalog(catalog).Commit(ctx, &format.Change{Subfield: format.LeaseSubfield("abandoned", head.Now+15_000)})
	}
	return err
}
