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
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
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

// noteBytes returns the size of the notes in the ledger entries that some work adds.
func (r *rig) noteBytes(work func()) (bytes int) {
	from := r.sequence() + 1
	work()
	for _, entry := range must(redis.Values(r.redis("XRANGE", key("ledger"), from, "+"), nil)) {
		bytes += len(must(redis.StringMap(must(redis.Values(entry, nil))[1], nil))["u"])
	}
	return bytes
}

func TestOnlyChangesOfStockPayForNotes(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("sku-1234", 1000)
	r.initHall("hall", &pb.Row{Name: "A", Seats: 9})
	if bytes := r.noteBytes(func() {
		for _, sku := range []string{"sku-1234", "hall"} {
			r.batch(by("ann", order("paid "+sku, sku, time.Hour)), order("released "+sku, sku, time.Hour), order("expired "+sku, sku, time.Second))
			must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "paid " + sku}))
			r.release("released " + sku)
			r.sell("sold "+sku, sku, 1)
		}
		r.setClock(epoch.Add(time.Minute))
		r.wantCounts("hall", 0, 2)
	}); bytes != 0 {
		t.Errorf("checkouts wrote %d bytes of notes", bytes)
	}
	for _, c := range []struct {
		name string
		work func()
	}{
		{"a delivery", func() { r.deliver("sku-1234", "first", 50, nil) }},
		{"a shipment", func() { r.ship("sold sku-1234", nil) }},
		{"a count after those", func() { must(0, r.countShelf("sku-1234", 900, timestamppb.New(epoch.Add(time.Minute+time.Second)))) }},
		{"the next count", func() { must(0, r.countShelf("sku-1234", 800, timestamppb.New(epoch.Add(time.Minute+2*time.Second)))) }},
		{"new rules", func() {
			must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "sku-1234", Rules: &pb.Rules{PerBuyerLimit: 4}}))
		}},
		{"a new SKU", func() { r.init("sku-5678", 1000) }},
	} {
		bytes := r.noteBytes(c.work)
		if t.Logf("%s: %d bytes of notes", c.name, bytes); bytes == 0 {
			t.Errorf("%s has no notes", c.name)
		}
	}
}

// piledUp gives many SKUs some needless lists of movements each, and returns a function that adjusts them all.
func (r *rig) piledUp(skus []*pb.Item, lists int) (adjust func()) {
	batch, calls := &pb.BatchAdjustStockRequest{}, 0
	for _, item := range skus {
		batch.Adjustments = append(batch.Adjustments, &pb.Adjustment{Sku: item.GetSku(), Delta: 1})
	}
	adjust = func() {
		batch.RequestId, calls = fmt.Sprint(calls), calls+1
		must(r.BatchAdjustStock(r.ctx, batch))
	}
	for range lists {
		adjust()
	}
	r.setClock(epoch.Add(2 * day))
	return adjust
}

func TestManySKUsShareTheMovementsThatOneEntryNotes(t *testing.T) {
	t.Parallel()
	const lists = 6
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	skus := make([]*pb.Item, 100)
	for i := range skus {
		skus[i] = item(fmt.Sprint(i), 1)
		r.init(skus[i].GetSku(), 1)
	}
	adjust := r.piledUp(skus, lists)
	before, point := r.storedState("default"), r.sequence()
	for left := lists - 1; left >= lists/2; left-- { // Each SKU loses two lists, and gains one.
		adjust()
		if got := r.redis("ZLEXCOUNT", key("index"), "[s", "(t"); got != int64(left*len(skus)) {
			t.Fatalf("the index has %v lists, want %d for each SKU", got, left)
		}
	}
	r.rewindTo(point)
	r.wantStored(before)
}

func TestSoakRewindOfTheLargestChangesKeepsEachCallShort(t *testing.T) {
	proctest.OnlyInSoak(t)
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	cart := r.initLargestCart(2, inventory.MaxTextBytes)
	rows := make([]*pb.Row, inventory.MaxRows)
	for i := range rows {
		rows[i] = &pb.Row{Name: fmt.Sprint(i), Seats: inventory.MaxSeats / inventory.MaxRows}
	}
	r.initHall("hall", rows...)
	short := func(name string, work func()) {
		longest := r.longestCall(work)
		if t.Logf("%s: the longest call took %v ms", name, longest); longest > 50 {
			t.Errorf("%s: a call took over 50 ms", name)
		}
	}
	names, work := r.heavyWork(cart, 6)
	work[0]()
	point := r.sequence()
	for i := 1; names[i] != "adjustments"; i++ {
		short(names[i], work[i])
	}
	short("an adjustment that removes old movements", r.piledUp(cart, 20))
	short("deleting a hall", func() { r.deleteStock("hall") })
	short("the rewind", func() { must(0, r.rewind(inventory.Until{Sequence: &point})) })
}

func TestSoakRewindKeepsEachCallShort(t *testing.T) {
	proctest.OnlyInSoak(t)
	const batches, size = 100, 1000
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 2*batches*size)
	for i := range batches {
		r.fill(fmt.Sprint("before ", i, "/"), "a", size, time.Minute)
	}
	point := r.sequence()
	r.setClock(epoch.Add(time.Hour))
	for i := range batches {
		orders := make([]*pb.ReserveRequest, size)
		for k := range orders {
			orders[k] = by(fmt.Sprint("buyer ", i, "/", k), order(fmt.Sprint("after ", i, "/", k), "a", 0))
		}
		r.batch(orders...)
	}
	r.wantCounts("a", 0, batches*size)
	r.setClock(epoch)
	start := time.Now()
	longest := r.longestCall(func() { must(0, r.rewind(inventory.Until{Sequence: &point})) })
	t.Logf("undoing %d events took %v, and the longest call %v ms", 2*batches*size, time.Since(start), longest)
	if r.wantCounts("a", batches*size, 0); longest > 50 {
		t.Error("a call took over 50 ms")
	}
}
