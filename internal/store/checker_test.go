package store_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/testing/checker"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var (
	seedFlag  = flag.Uint64("seed", 0, "the first seed of the checker and of the model test")
	gamesFlag = flag.Int("games", 0, "how many games the checker and the model test play on each kind of store")
)

// gamesToPlay returns the first seed and the number of games, which -short, the soak and the flags can change.
func gamesToPlay(t *testing.T, usual int) (seed uint64, games int) {
	seed, soaking := proctest.Soak(t)
	if games = usual; soaking {
		games *= 20
	} else if testing.Short() {
		games /= 2
	}
	if *seedFlag != 0 {
		seed = *seedFlag
	}
	if *gamesFlag != 0 {
		games = *gamesFlag
	}
	return seed, games
}

// unsyncedRedis is a real Redis that keeps no files, since games never restart it.
var unsyncedRedis = backend{"redis", func(t testing.TB) conn.Config {
	return conn.Config{URL: redistest.Start(t, "--appendonly", "no").URL(), Durability: conn.Relaxed}
}}

// pagedRedis keeps only the smallest hashes and sorted sets compact, since a copy gets those in one page.
var pagedRedis = backend{"redis", func(t testing.TB) conn.Config {
	server := redistest.Start(t, "--appendonly", "no", "--hash-max-ziplist-entries", "4", "--zset-max-ziplist-entries", "4")
	return conn.Config{URL: server.URL(), Durability: conn.Relaxed}
}}

// replicaPair is two replicas that share a Redis. It implements the checker's World.
type replicaPair struct {
	stores []*store.Store
	clock  redis.Conn
}

func (p replicaPair) SetClock(now time.Time) error {
	_, err := p.clock.Do("HSET", store.ClockKey, "s", now.Unix(), "us", now.Nanosecond()/1000)
	return err
}

func (p replicaPair) Sweep(ctx context.Context, replica int, catalog string) error {
	return p.stores[replica].Visit(ctx, catalog)
}

func (p replicaPair) Prune(ctx context.Context, replica int, catalog string) error {
	return p.stores[replica].PruneAll(ctx, catalog)
}

// tableKind is a kind of store to play on. The in-memory one is slow, so its number of games is divided by share.
type tableKind struct {
	backend backend
	tiny    bool
	share   int
}

func onEveryTable(t *testing.T, test func(t *testing.T, table *checker.Table, share int)) {
	for _, kind := range []tableKind{{unsyncedRedis, usualCalls, 1}, {pagedRedis, tinyCalls, 1}, {inMemory, usualCalls, 20}} {
		t.Run(fmt.Sprintf("%s tiny=%t", kind.backend.name, kind.tiny), func(t *testing.T) {
			t.Parallel()
			config, table := kind.backend.start(t), &checker.Table{}
			world := replicaPair{clock: must(redis.DialURL(config.URL))}
			defer world.clock.Close()
			for range 2 {
				r := newManualRig(t, config, kind.tiny)
				r.store.SetDrawPlaces(drawPlaceOf)
				world.stores, table.Replicas = append(world.stores, r.store), append(table.Replicas, r.InventoryServiceClient)
			}
			table.World = world
			test(t, table, kind.share)
		})
	}
}

func TestChecker(t *testing.T) {
	t.Parallel()
	const usual = 100
	first, games := gamesToPlay(t, usual)
	onEveryTable(t, func(t *testing.T, table *checker.Table, share int) {
		games, began := max(1, games/share), time.Now()
		for i := range uint64(games) {
			game := checker.Generate(first + i)
			if failure := table.Play(t.Context(), game); failure != nil {
				small, failure := table.Shrink(t.Context(), game, failure)
				t.Fatalf("game %d, of seed %d, shrank from %d steps to %d:\n%v\n\nTo keep it, put this in testdata/games:\n%v", i+1, first+i, len(game), len(small), failure, small)
			}
		}
		t.Logf("%d games, %.0f a second, had these events: %v", games, float64(games)/time.Since(began).Seconds(), table.Seen)
		for number := range pb.EventKind_name {
			kind := pb.EventKind(number)
			if games >= usual && table.Seen[kind] == 0 && kind != pb.EventKind_EVENT_KIND_UNSPECIFIED {
				t.Errorf("no game had %v", kind)
			}
		}
	})
}

// TestCheckerOnKeptGames plays the games that once broke a promise.
func TestCheckerOnKeptGames(t *testing.T) {
	t.Parallel()
	onEveryTable(t, func(t *testing.T, table *checker.Table, _ int) {
		for _, file := range must(os.ReadDir("testdata/games")) {
			game := must(checker.Parse(string(must(os.ReadFile(filepath.Join("testdata/games", file.Name()))))))
			if failure := table.Play(t.Context(), game); failure != nil {
				t.Errorf("%s:\n%v", file.Name(), failure)
			}
		}
	})
}
