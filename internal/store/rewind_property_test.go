package store_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/store/format"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// TestRewindUndoesAnyGame plays on from a point, rewinds to it and compares the keys. The model then plays on from that point.
func TestRewindUndoesAnyGame(t *testing.T) {
	t.Parallel()
	seed, games := gamesToPlay(t, 8)
	for i, tiny := range []bool{usualCalls, tinyCalls} {
		t.Run(fmt.Sprint("tiny=", tiny), func(t *testing.T) {
			t.Parallel()
			r := newManualRig(t, unsyncedRedis.start(t), tiny)
			r.store.SetDrawPlaces(drawPlaceOf)
			defer func() {
				if t.Skipped() {
					t.Error("a game ran out of random choices")
				}
			}()
			for n := range games {
				t.Logf("game %d of seed %d", n, seed)
				w := &rewinder{rig: r, t: t, catalog: fmt.Sprint("game-", n), random: rand.New(rand.NewPCG(seed, uint64(2*n+i)))}
				w.playAndRewind(n%4 == 3)
			}
		})
	}
}

// The games make one call at a time. Here steps of every kind share ledger entries.
func TestRewindUndoesCallsThatShareAnEntry(t *testing.T) {
	t.Parallel()
	seed, games := gamesToPlay(t, 2)
	for n := range uint64(games) {
		r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
		mix := func(from, to int) {
			var workers sync.WaitGroup
			for worker := range uint64(24) {
				m := &mixer{rig: r, random: rand.New(rand.NewPCG(seed+n, worker<<8|uint64(from))), told: &sync.Map{}}
				workers.Go(func() {
					for round := from; round < to; round++ {
						_ = m.call(round) // Many are refused.
					}
				})
			}
			workers.Wait()
		}
		w := &rewinder{rig: r, t: t, catalog: mixedCatalogs[0]}
		for _, catalog := range mixedCatalogs {
			must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Catalog: catalog}))
		}
		mix(1, 16)
		want, point := r.storedState(w.catalog), w.cursorAtEnd()
		must(r.Release(r.ctx, &pb.ReleaseRequest{Catalog: w.catalog, ReservationId: "after the point"}))
		r.setClock(epoch.Add(10 * time.Millisecond))
		mix(17, 32)
		must(0, r.store.SetFrozen(r.ctx, w.catalog, format.Frozen))
		must(0, r.store.Ledger.Rewind(r.ctx, w.catalog, inventory.Until{Sequence: &point.Sequence}))
		if diff := cmp.Diff(want, r.storedState(w.catalog)); diff != "" {
			t.Fatalf("game %d of seed %d, -before +rewound:\n%s", n, seed, diff)
		}
	}
}

type rewinder struct {
	*rig
	t       *testing.T
	catalog string
	random  *rand.Rand
}

// draws returns the random choices for one part of a game.
func (w *rewinder) draws() (data []byte) {
	for range 1 << 15 {
		data = binary.LittleEndian.AppendUint64(data, w.random.Uint64())
	}
	return data
}

// play takes some steps of a game, without the given actions. The same draws give the same steps.
func (w *rewinder) play(g *game, draws []byte, steps int, without ...string) {
	rapid.MakeFuzz(func(t *rapid.T) {
		if g.skus == nil {
			w.setClock(epoch)
			g.warehouse, g.theatre = !oneIn(t, 3), !oneIn(t, 3)
			g.stockUp(t)
		}
		g.serve(t)
		actions := g.actions()
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(actions)), func(name string) bool {
			return name == "" || name == "DeleteCatalog" || slices.Contains(without, name)
		})
		for range steps {
			actions[names[int(scrambled(t))%len(names)]](t)
			g.serve(t)
		}
		g.readAll(t)
	})(w.t, draws)
}

// releases notes which ids are released.
type releases struct {
	pb.InventoryServiceClient
	ids []string
}

func (c *releases) Release(ctx context.Context, request *pb.ReleaseRequest, options ...grpc.CallOption) (*pb.ReleaseResponse, error) {
	c.ids = append(c.ids, request.GetReservationId())
	return c.InventoryServiceClient.Release(ctx, request, options...)
}

func (w *rewinder) playAndRewind(pruned bool) {
	// The start is played twice, so that one model stays at the point.
	released, watched := &releases{InventoryServiceClient: w.InventoryServiceClient}, *w.rig
	start, steps := w.draws(), w.random.IntN(70)
	stays := &game{rig: w.rig, model: newModel(epoch), catalog: w.catalog, seen: map[string]bool{}}
	goesOn := &game{rig: &watched, model: newModel(epoch), catalog: w.catalog, seen: map[string]bool{}}
	w.play(stays, start, steps)
	must(w.DeleteCatalog(w.ctx, &pb.DeleteCatalogRequest{Catalog: w.catalog, Force: true}))
	w.play(goesOn, start, steps)
	without := []string{"prune"}
	if pruned { // A retention that is shortened after the point would be an obstacle.
		must(w.UpdateCatalog(w.ctx, &pb.UpdateCatalogRequest{Catalog: w.catalog, Retention: durationpb.New(time.Second), Reason: anyReason}))
		goesOn.model.retention, without = time.Second, append(without, "UpdateCatalog")
	}
	want, point := w.storedState(w.catalog), w.cursorAtEnd()

	// A refused request has only a time, so those that are to be forgotten must come after an event.
	must(w.Release(w.ctx, &pb.ReleaseRequest{Catalog: w.catalog, ReservationId: "after the point"}))
	goesOn.model.release("after the point")
	goesOn.model.advance(goesOn.model.now.Add(time.Millisecond))
	w.setClock(goesOn.model.now)
	watched.InventoryServiceClient = released
	w.play(goesOn, w.draws(), 0)
	w.play(goesOn, w.draws(), 1+w.random.IntN(70), without...)
	if pruned {
		w.pruneUpTo(point, goesOn.model.now.Add(time.Hour))
	}

	must(0, w.store.SetFrozen(w.ctx, w.catalog, format.Frozen))
	w.setClock(stays.model.now)
	if err := w.store.Ledger.Rewind(w.ctx, w.catalog, inventory.Until{Sequence: &point.Sequence}); err != nil {
		w.t.Fatal(err)
	}
	for _, id := range released.ids { // The release of an expired hold logs no event, so it stands.
		if mark := format.GivenUpPrefix + id; want["requests "+mark] == "" {
			w.redis("HDEL", store.Key(w.catalog, "requests"), mark)
		}
	}
	got := w.storedState(w.catalog)
	if pruned {
		maps.DeleteFunc(got, func(part, _ string) bool { return isRewrittenByPruning(part) })
		maps.DeleteFunc(want, func(part, text string) bool { return got[part] == "" && mayBePruned(part, text) })
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatalf("-before +rewound:\n%s", diff)
	}
	must(0, w.store.SetFrozen(w.ctx, w.catalog, format.NotFrozen))
	if !pruned {
		w.play(stays, w.draws(), 30)
	}
}

func (w *rewinder) cursorAtEnd() format.Cursor {
	end := format.NewCursor(w.catalog)
	end.Sequence = must(w.CheckCursor(w.ctx, &pb.CheckCursorRequest{Catalog: w.catalog})).GetCatalog().GetSequence()
	return end
}

// pruneUpTo prunes all that it can at a time, but no event after a point.
func (w *rewinder) pruneUpTo(point format.Cursor, now time.Time) {
	must(w.CreateReader(w.ctx, &pb.CreateReaderRequest{Catalog: w.catalog, Name: "slow", AcceptPruned: true}))
	must(w.AdvanceReader(w.ctx, &pb.AdvanceReaderRequest{Catalog: w.catalog, Name: "slow", Cursor: point.String()}))
	w.setClock(now)
	must(0, w.store.Visit(w.ctx, w.catalog))
	must(0, w.store.PruneAll(w.ctx, w.catalog))
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// isRewrittenByPruning is true of the parts of a stored state that pruning adds or changes. The rewind's own audit checks those.
func isRewrittenByPruning(part string) bool {
	return hasAnyPrefix(part, "checkpoint", "index k", "tally", "first order", "live", "meta "+format.FieldWarehouse)
}

// mayBePruned is true of the parts of a stored state that pruning changes or removes.
func mayBePruned(part, text string) bool {
	if strings.HasPrefix(part, "reservations ") {
		return text[0] != 'H' && text[0] != 'W'
	}
	return isRewrittenByPruning(part) || hasAnyPrefix(part, "ledger", "index b", "index r", "requests") && !strings.HasPrefix(part, "requests M")
}

// storedState returns what a catalog's keys hold, without the parts that only say when to look at something again.
func (r *rig) storedState(catalog string) map[string]string {
	conn := must(redis.DialURL(r.url))
	defer conn.Close()
	state := map[string]string{}
	hash := func(name string) map[string]string {
		return must(redis.StringMap(conn.Do("HGETALL", store.Key(catalog, name))))
	}
	for _, name := range []string{"stock", "seats", "reservations", "requests", "checkpoint"} {
		for field, text := range hash(name) {
			if field != "" {
				state[name+" "+field] = text
			}
		}
	}
	for _, name := range []string{"skus", "queue", "index"} {
		for _, member := range must(redis.Strings(conn.Do("ZRANGE", store.Key(catalog, name), 0, -1))) {
			if name != "index" || strings.IndexAny(member, "cnotuw") != 0 {
				state[name+" "+member] = "listed"
			}
		}
	}
	for _, entry := range must(redis.Values(conn.Do("XRANGE", store.Key(catalog, "ledger"), "-", "+"))) {
		parts := must(redis.Values(entry, nil))
		state[fmt.Sprintf("ledger %s", parts[0])] = fmt.Sprintf("%q", parts[1])
	}
	for tally, units := range r.tallies(catalog) {
		state["tally "+tally] = fmt.Sprint(units)
	}
	for id, text := range hash("buyers") {
		// A buyer may still name an order that has been pruned, which means nothing.
		if first := must(format.DecodeBuyer(id, text)).First; state["reservations "+first] != "" {
			state["first order "+id] = first
		}
	}
	meta := hash("meta")
	for field, text := range meta {
		if strings.HasPrefix(field, format.QueuePrefix) {
			state["meta "+field] = strings.Join(strings.Split(text, "\n")[:2], "\n")
		} else if strings.HasPrefix(field, "W") || field == format.FieldWarehouse || field == "loss" {
			state["meta "+field] = text
		}
	}
	head := strings.Split(meta["head"], "\t")
	front, list := strings.Split(head[0], ","), strings.Split(head[3], ",")
	state["head"], state["live"] = fmt.Sprint(front[0], " ", front[7], " ", head[1:3], strings.Split(head[4], ",")[4:]), front[1]
	if len(list) > 1 && list[0] != "0" {
		state["head's list"] = fmt.Sprint(list[0], list[3:6], list[7:])
	}
	return state
}
