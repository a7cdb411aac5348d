package store_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// noteBytes returns the size of the notes in the ledger entries that some work adds.
func (r *rig) noteBytes(work func()) (bytes int) {
	from := r.sequence() + 1
	work()
	for _, entry := range must(redis.Values(r.redis("XRANGE", key("ledger"), from, "+"), nil)) {
		for pair := range slices.Chunk(must(redis.Strings(must(redis.Values(entry, nil))[1], nil)), 2) {
			if pair[0] == "u" {
				bytes += len(pair[1])
			}
		}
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
	names, work := r.heavyWork(cart, 6)
	work[0]()
	point := r.sequence()
	for i := 1; names[i] != "adjustments"; i++ {
		work[i]()
	}
	r.piledUp(cart, 20)()
	r.deleteStock("hall")
	r.wantShortRewind(point)
}

func (r *rig) wantShortRewind(point int64) {
	events, start := r.sequence()-point, time.Now()
	longest := r.longestCall(func() { must(0, r.rewind(inventory.Until{Sequence: &point})) })
	if r.t.Logf("undoing %d events took %v, and the longest call %v ms", events, time.Since(start), longest); longest > 50 {
		r.t.Error("a call took over 50 ms")
	}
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
		r.sellToNewBuyers(fmt.Sprint("after ", i, "/"), size)
	}
	r.wantCounts("a", 0, batches*size)
	r.setClock(epoch)
	r.wantShortRewind(point)
	r.wantCounts("a", batches*size, 0)
}
