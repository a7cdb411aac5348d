package store_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/testing/copytest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func (r *rig) sequence() int64 { return r.wantCursor("", 0).GetCatalog().GetSequence() }

func (r *rig) rewind(until inventory.Until) error {
	must(0, r.store.SetFrozen(r.ctx, "default", format.Frozen))
	defer func() { must(0, r.store.SetFrozen(r.ctx, "default", format.NotFrozen)) }()
	return r.store.Ledger.Rewind(r.ctx, "default", until)
}

func (r *rig) rewindTo(sequence int64) {
	r.t.Helper()
	if err := r.rewind(inventory.Until{Sequence: &sequence}); err != nil {
		r.t.Fatal(err)
	}
	r.wantConsistent()
}

func (r *rig) wantStored(want map[string]string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.storedState("default")); diff != "" {
		r.t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestRestoreUntilATime(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		r.init("a", 2)
		r.reserve(by("ann", order("paid", "a", 0)), reserved)
		r.reserve(order("released", "a", time.Hour), reserved)
		waiter := by("bob", order("waiter", "a", time.Hour))
		waiter.Wait = durationpb.New(time.Hour)
		r.reserve(waiter, pb.Outcome_OUTCOME_WAITING)
		must(r.CreateReader(r.ctx, &pb.CreateReaderRequest{Name: "sync"}))
		point, cursor := r.sequence(), r.lastCursor()

		r.setClock(epoch.Add(time.Minute))
		r.release("released")
		must(r.SetTotal(r.ctx, &pb.SetTotalRequest{Sku: "a", Total: new(int64(900)), Version: 1}))
		must(r.AdvanceReader(r.ctx, &pb.AdvanceReaderRequest{Name: "sync", Cursor: r.lastCursor()}))
		var backup copytest.Copy
		must(0, backup.CatchUp(r.ctx, r))
		must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{Force: true}))

		restore := copytest.Restore{API: r, Request: &pb.PrepareRestoreRequest{UntilTime: timestamppb.New(epoch.Add(time.Second))}}
		if catalog, err := restore.Run(r.ctx, &backup); err != nil || !catalog.GetFrozen() || restore.Progress.GetSequence() != point {
			t.Fatalf("the restore gave %v, %v and reported %v; want a catalog that is frozen at %d", catalog, err, restore.Progress, point)
		}
		r.wantConsistent()
		r.wantShelf("a", 2, 0, 0)
		r.wantState("released", held)
		r.wantState("waiter", waiting)
		if readers := must(r.ListReaders(r.ctx, &pb.ListReadersRequest{})).GetReaders(); len(readers) != 1 || readers[0].GetCursor() != cursor {
			t.Errorf("the readers are %v, want one at %s", readers, cursor)
		}

		must(r.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{}))
		r.release("released")
		r.wantState("waiter", held)
		if events := must(r.events("", cursor)); events[0].GetSequence() != point+1 {
			t.Errorf("the ledger goes on with %v, want event %d", events[0], point+1)
		}
		r.wantConsistent()
	})
}

func TestRewindRoundsDownToAnEntryAndMayHaveNothingToDo(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 9)
	before, point := r.storedState("default"), r.sequence()
	r.fill("batch", "a", 5, 0)
	after := r.storedState("default")
	r.rewindTo(point + 5)
	must(0, r.rewind(inventory.Until{Time: inventory.Time(epoch.UnixMilli())}))
	r.wantStored(after)
	r.rewindTo(point + 4)
	r.wantStored(before)
}

func TestRewindBringsBackAKeptSale(t *testing.T) {
	t.Parallel()
	for _, age := range []time.Duration{3 * day, 100 * day} { // At the second age, its group has been pruned.
		r := newManualRig(t, realRedis.start(t), usualCalls)
		r.retainSales(day, 90*day)
		r.init("a", 10)
		r.batch(by("ann", order("returned", "a", 0)), order("other", "a", 0))
		r.pruneAt(2 * day)
		point := r.sequence()
		must(r.CreateReader(r.ctx, &pb.CreateReaderRequest{Name: "slow", AcceptPruned: true}))
		must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "returned", RequestId: "mistake"}))
		r.pruneAt(age)

		r.rewindTo(point)
		r.wantState("returned", sold)
		r.wantCounts("a", 0, 2)
		r.pruneAt(101 * day)
		r.wantFields("reservations")
	}
}

func TestRewindPutsBackTalliesThatHaveTheirOwnFields(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	cart := make([]*pb.Item, 100)
	for i := range cart { // Names this long soon fill a buyer's record.
		cart[i] = item(fmt.Sprint(strings.Repeat("x", 40), i), 1)
		r.init(cart[i].GetSku(), 5)
	}
	r.reserve(by("ann", holdOf("first", time.Hour, cart[:70]...)), reserved)
	before, point := r.storedState("default"), r.sequence()
	r.release("first")
	r.reserve(by("ann", orderOf("second", cart[50:]...)), reserved)
	r.rewindTo(point)
	r.wantStored(before)
}

// sellToNewBuyers sells a unit of the SKU a to each of n buyers.
func (r *rig) sellToNewBuyers(prefix string, n int) {
	orders := make([]*pb.ReserveRequest, n)
	for i := range orders {
		orders[i] = by(fmt.Sprint("buyer ", prefix, i), order(fmt.Sprint(prefix, i), "a", 0))
	}
	r.batch(orders...)
}

func TestRewindUndoesMoreThanAPage(t *testing.T) {
	t.Parallel()
	const orders = 2*inventory.MaxPageSize + 1
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 2*orders)
	r.fill(strings.Repeat("x", 120), "a", orders, time.Minute)
	r.fill(strings.Repeat("y", 120), "a", orders, time.Minute) // The ledger up to here is several pages too.
	before, point := r.storedState("default"), r.sequence()
	r.setClock(epoch.Add(time.Hour))
	r.sellToNewBuyers("later", orders)
	r.wantCounts("a", 0, orders)
	r.setClock(epoch)
	r.rewindTo(point)
	r.wantStored(before)
}

func (r *rig) deleteStock(sku string) { must(r.DeleteStock(r.ctx, &pb.DeleteStockRequest{Sku: sku})) }

// longRows returns rows with the longest names.
func longRows(n int) []*pb.Row {
	rows := make([]*pb.Row, n)
	for i := range rows {
		rows[i] = &pb.Row{Name: long(i), Seats: 2}
	}
	return rows
}

func TestRewindBringsBackADeletedHall(t *testing.T) {
	t.Parallel()
	for name, later := range map[string]func(r *rig){
		"and nothing else": func(*rig) {},
		"that became plain": func(r *rig) {
			r.init("hall", 3)
			r.sell("plain", "hall", 1)
		},
		"that was made again": func(r *rig) {
			r.initHall("hall", longRows(format.MaxUndoHallBytes/inventory.MaxTextBytes)...)
			r.deleteStock("hall")
			r.initHall("hall", &pb.Row{Name: "A", Seats: 9}, &pb.Row{Name: "Z", Seats: 9})
			must(r.AddRows(r.ctx, &pb.AddRowsRequest{Sku: "hall", Rows: longRows(1)}))
			r.sell("other seats", "hall", 5)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEveryBackend(t, func(t *testing.T, config conn.Config) {
				r := newManualRig(t, config, usualCalls)
				r.initHall("hall", append([]*pb.Row{{Name: "A", Labels: []string{"a", "b", "c", "d"}, Aisles: []int32{2}}}, longRows(70)...)...)
				r.sell("sale", "hall", 2)
				r.reserve(order("hold", "hall", time.Hour), reserved)
				before, point := r.storedState("default"), r.sequence()
				r.release("hold")
				must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "sale", RequestId: "back"}))
				must(r.AddRows(r.ctx, &pb.AddRowsRequest{Sku: "hall", Rows: []*pb.Row{{Name: "B", Labels: []string{"x"}}}}))
				r.deleteStock("hall")
				later(r)
				r.rewindTo(point)
				r.wantStored(before)
			})
		})
	}
}

// The reader, or the length of the retention, keeps every event after the point. What is older goes.
func TestRewindRefusesToPassARetentionThatHasPrunedMore(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		from, to [2]time.Duration
		refused  bool
	}{
		"the first retention":               {to: [2]time.Duration{day, 0}, refused: true},
		"a shorter one":                     {from: [2]time.Duration{90 * day, 0}, to: [2]time.Duration{day, 90 * day}, refused: true},
		"a shorter one for sales":           {from: [2]time.Duration{day, 90 * day}, to: [2]time.Duration{day, 2 * day}, refused: true},
		"a shorter one that prunes none":    {to: [2]time.Duration{90 * day, 0}},
		"one for sales that prunes no sale": {from: [2]time.Duration{day, 90 * day}, to: [2]time.Duration{day, 60 * day}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
			r.retainSales(c.from[0], c.from[1])
			r.init("a", 9)
			r.sell("old", "a", 1)
			r.pruneAt(10 * day)
			r.sell("returned", "a", 1)
			point := r.sequence()
			r.reserve(order("paid late", "a", time.Second), reserved)
			r.reserve(order("released", "a", time.Hour), reserved)
			r.retainSales(c.to[0], c.to[1])
			shortened := r.sequence()
			r.pruneAt(10*day + time.Minute)
			r.release("released")
			r.release("unused")
			must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "paid late", Reacquire: true}))
			must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "returned", RequestId: "back"}))
			if c.refused {
				r.wantRefusal(inventory.Until{Sequence: &point}, "retention was shortened", shortened)
				r.rewindTo(shortened)
				return
			}
			r.rewindTo(point)
			r.wantState("old", sold)
		})
	}
}

func TestRewindRefusesWhatItCannotKnowAndNamesWhatItCan(t *testing.T) {
	t.Parallel()
	for why, play := range map[string]func(r *rig){
		"have been pruned": func(r *rig) {
			r.retain(time.Second)
			r.pruneAt(time.Minute)
		},
		`"hall" was deleted`: func(r *rig) {
			must(r.AddRows(r.ctx, &pb.AddRowsRequest{Sku: "hall", Rows: longRows(format.MaxUndoHallBytes / inventory.MaxTextBytes)}))
			r.deleteStock("hall")
		},
		`"a" was deleted`: func(r *rig) {
			for i := range 201 { // Until a catalog needs format 3, each movement has a list of its own.
				r.deliver("a", fmt.Sprint(i), 1, nil)
			}
			r.deleteStock("a")
		},
		"an earlier release": func(r *rig) {
			r.deliver("a", "truck", 1, nil)
			r.dropNotes()
		},
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			r := newManualRig(t, realRedis.start(t), usualCalls)
			r.init("a", 5)
			r.init("b", 5)
			r.initHall("hall", &pb.Row{Name: "A", Seats: 4})
			point := r.sequence()
			play(r)
			before, earliest := r.storedState("default"), r.sequence()
			r.setClock(epoch.Add(time.Hour))
			r.sell("later", "b", 1)
			r.wantRefusal(inventory.Until{Sequence: &point}, why, earliest)
			r.wantRefusal(inventory.Until{Time: 1}, "", earliest)
			r.rewindTo(earliest)
			r.wantStored(before)
		})
	}
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 5)
	r.wantRefusal(inventory.Until{Sequence: new(int64(0))}, "did not exist", r.sequence())
}

func (r *rig) wantRefusal(until inventory.Until, why string, earliest int64) {
	r.t.Helper()
	err := r.rewind(until)
	if inventory.ReasonOf(err) != inventory.ReasonRestoreRefused || !strings.Contains(err.Error(), why) || !strings.HasSuffix(err.Error(), fmt.Sprint(" ", earliest)) {
		r.t.Fatalf("got %v, want a refusal that says %q and names event %d", err, why, earliest)
	}
}

// dropNotes leaves the ledger as a release of format 2 would have written it.
func (r *rig) dropNotes() {
	entries := must(redis.Values(r.redis("XRANGE", key("ledger"), "-", "+"), nil))
	r.redis("DEL", key("ledger"))
	for _, entry := range entries {
		parts := must(redis.Values(entry, nil))
		r.redis("XADD", redis.Args{key("ledger"), parts[0]}.AddFlat(must(redis.Strings(parts[1], nil))[:4])...)
	}
}

func TestRewindRefusesAStateThatFailsItsAudit(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 50)
	point := r.sequence()
	r.sell("later", "a", 1)
	r.tamper("stock", "a", "50", "51")
	if err := r.rewind(inventory.Until{Sequence: &point}); inventory.ReasonOf(err) != inventory.ReasonRestoreRefused {
		t.Errorf("got %v, want a refusal", err)
	}
}
