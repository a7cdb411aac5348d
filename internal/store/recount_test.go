package store_test

import (
	"strings"
	"testing"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// edit replaces a part of a field behind the store's back.
func (r *rig) edit(hash, field, old, replacement string) {
	r.t.Helper()
	text := string(r.redis("HGET", key(hash), field).([]byte))
	if !strings.Contains(text, old) {
		r.t.Fatalf("%s of %s is %q, which lacks %q", field, hash, text, old)
	}
	r.redis("HSET", key(hash), field, strings.Replace(text, old, replacement, 1))
}

func TestImpossibleCountIsNeverCommittedAndIsRecomputed(t *testing.T) {
	release := func(id string) func(*rig) error {
		return func(r *rig) error { return errorOf(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: id})) }
	}
	for name, c := range map[string]struct {
		hash, field, old, wrong string
		call                    func(*rig) error
	}{
		"held is too low":       {"stock", "a", "2,1,3", "0,1,3", release("hold0")},
		"held is negative":      {"stock", "a", "2,1,3", "-1,1,3", release("hold0")},
		"waiting is too low":    {"stock", "a", "\x1f1,", "\x1f0,", release("waiter")},
		"a tally is too low":    {"buyers", "ann", "1\t1\ta", "0\t0\ta", release("hold0")},
		"holds are negative":    {"meta", "head", "\t2,0,2,1\t", "\t-1,0,2,1\t", release("hold0")},
		"the list has vanished": {"meta", "head", "\t1,1893459600000,,1,0,0,0,0,0,0,0\t", "\t\t", release("waiter")},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPuppet(t, unsyncedRedis.start(t), false)
			r.retain(time.Second)
			r.init("a", 3)
			r.batch(cart("", "hold0", "ann", time.Minute, "a"), order("hold1", "a", time.Minute), cart("", "pruned", "bob", 0, "a"))
			r.reserve(waiter("waiter", "cy", line("a", 1)), onTheList)
			r.pruneAt(time.Second)
			r.edit(c.hash, c.field, c.old, c.wrong)

			wantReason(t, c.call(r), frozen)
			r.wantCounts("a", 2, 1)
			r.wantConsistent()
			must(r.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{}))
			r.reserve(order("fourth", "a", 0), soldOut)
			r.setClock(epoch.Add(time.Minute))
			r.wantState("waiter", held)
			r.wantCounts("a", 1, 1)
			r.wantConsistent()
		})
	}
}
