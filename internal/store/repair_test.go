package store_test

import (
	"strings"
	"testing"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// tamper replaces part of a stored field, without the store's knowledge.
func (r *rig) tamper(hash, field, old, replacement string) {
	r.t.Helper()
	text := string(r.redis("HGET", key(hash), field).([]byte))
	if !strings.Contains(text, old) {
		r.t.Fatalf("%s of %s is %q, which lacks %q", field, hash, text, old)
	}
	r.redis("HSET", key(hash), field, strings.Replace(text, old, replacement, 1))
}

func TestImpossibleCountIsNeverCommittedAndIsRepaired(t *testing.T) {
	t.Parallel()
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
			r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
			r.retain(time.Second)
			r.init("a", 3)
			r.batch(cart("", "hold0", "ann", time.Minute, "a"), order("hold1", "a", time.Minute), cart("", "pruned", "bob", 0, "a"))
			r.reserve(waiter("waiter", "cy", line("a", 1)), onTheList)
			r.pruneAt(time.Second)
			r.tamper(c.hash, c.field, c.old, c.wrong)

			wantReason(t, c.call(r), frozen)
			r.wantCounts("a", 2, 1)
			r.wantConsistent()
			must(r.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{}))
			r.reserve(order("fourth", "a", 0), soldOut)
			r.setClock(epoch.Add(time.Second + time.Minute)) // Holds get a minute from the thaw.
			r.wantState("waiter", held)
			r.wantCounts("a", 1, 1)
			r.wantConsistent()
		})
	}
}

// A held count that is too low lets the SKU be deleted under its hold.
func TestRepairBringsBackASKUThatWasDeletedInUse(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 3)
	r.init("b", 3)
	r.batch(order("short", "a", time.Minute), order("long", "a", time.Hour))
	r.tamper("stock", "a", "2,0,3", "0,0,3")
	must(r.DeleteStock(r.ctx, &pb.DeleteStockRequest{Sku: "a"}))
	r.setClock(epoch.Add(time.Minute))
	r.wantCounts("b", 0, 0)
	if got := must(r.GetSold(r.ctx, &pb.GetSoldRequest{Sku: "a"})); got.GetHeld() != 2 || got.GetShortfall() != 2 {
		t.Errorf("got %v, want both holds as a shortfall", got)
	}
	wantReason(t, errorOf(r.Reserve(r.ctx, order("new", "b", 0))), frozen)
}

func TestCatalogCanBeDeletedWhateverItsCounts(t *testing.T) {
	t.Parallel()
	for old, wrong := range map[string]string{"\t1,2,1,0\t": "\t-1,2,1,0\t", ",0,,0,0\t": ",0,2,0,0\t"} {
		r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
		r.init("a", 3)
		r.reserve(order("hold", "a", time.Minute), reserved)
		r.tamper("meta", "head", old, wrong)
		must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{Force: true}))
		r.init("a", 5)
		r.wantCounts("a", 0, 0)
	}
}

// This Redis user may not run HSCAN, which the repair needs. An order that waited for the repair would get that error.
func TestOrdersDoNotWaitForARepair(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 3)
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Catalog: "sound", Sku: "a", Quantity: new(int64(3))}))
	r.tamper("stock", "a", "0,0,3", "-1,0,3")
	r.redis("ACL", "SETUSER", "default", "-hscan")
	results := r.batch(order("x", "a", 0), cart("sound", "x", "", 0, "a"))
	if results[0].GetError().GetReason() != frozen || results[1].GetResponse().GetOutcome() != reserved {
		t.Errorf("got %v", results)
	}
}
