package store

import (
	"context"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// ClockKey is the hash whose fields s and us are the time of a store made by NewPuppet.
const ClockKey = "test-clock"

// NewPuppet returns a store whose clock the test sets, with no background sweep.
// If cramped, its script does so little in one call that most steps wait for another.
func NewPuppet(t testing.TB, db *conn.DB, cramped bool) *Store {
	constants := script.Constants()
	if cramped {
		for _, bound := range []string{"MAX_WORK", "SWEEP_WORK", "GROUP_IDS", "ADOPT_STEP", "WAKE_STEP"} {
			constants.Number(bound, 1)
		}
	}
	const clock = "redis.call('TIME')"
	bundle := script.Main(constants)
	if strings.Count(bundle.Source, clock) != 1 {
		t.Fatalf("the script must have %q once", clock)
	}
	bundle.Source = strings.Replace(bundle.Source, clock, "redis.call('HMGET', '"+ClockKey+"', 's', 'us')", 1)
	return newStore(db, bundle, Config{})
}

// SetLots replaces the source of places in a draw.
func (s *Store) SetLots(lot func(id string) int64) { s.lot = lot }

// Visit does what the sweep does unasked, but for pruning.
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

// Remembered returns how many catalogs the store keeps in mind.
func (s *Store) Remembered() int {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	return len(s.memory.catalogs)
}

// Key returns one of a catalog's keys.
func Key(catalog, name string) string {
	return strings.TrimSuffix(format.KeyMeta.Of(catalog), "meta") + name
}

// AbandonAudit takes an audit's lease of 15 seconds, as a replica that then dies.
func (s *Store) AbandonAudit(ctx context.Context, catalog string) error {
	reply, err := s.catalog(catalog).Call(ctx, script.Head, nil, 1)
	if err == nil {
		_, err = s.catalog(catalog).Commit(ctx, &format.Change{Line: format.LeaseLine("abandoned", reply.Now+15_000)})
	}
	return err
}
