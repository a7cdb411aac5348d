package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func (r *rig) pruneAt(sinceEpoch time.Duration) {
	r.setClock(epoch.Add(sinceEpoch))
	must(0, r.store.PruneAll(r.ctx, "default"))
}

func (r *rig) advanceReader(name string, event *pb.Event) *pb.Reader {
	return must(r.AdvanceReader(r.ctx, &pb.AdvanceReaderRequest{Name: name, Cursor: event.GetCursor()})).GetReader()
}

func TestRetentionStopsAtTheSlowestReader(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		r.retain(time.Minute)
		r.init("a", 100)
		for _, name := range []string{"slow", "fast"} {
			must(r.CreateReader(r.ctx, &pb.CreateReaderRequest{Name: name}))
		}
		r.fill("first", "a", 4, 0)
		r.fill("second", "a", 4, 0)
		events := must(r.events("", ""))
		r.advanceReader("fast", events[9])
		r.wantEventsAfterPruning(10)

		r.setClock(epoch.Add(time.Hour))
		r.wantEventsAfterPruning(10)
		r.advanceReader("slow", events[7]) // This cursor is in the middle of an entry.
		r.wantEventsAfterPruning(4)
		if slow := r.advanceReader("slow", events[0]); slow.GetSequence() != 8 || slow.GetLag() != 2 || slow.GetLagTime().AsDuration() != time.Hour {
			t.Errorf("after a step back the reader is %v, want it at 8, an hour and 2 events behind", slow)
		}
		if got := must(r.events("", events[7].GetCursor())); len(got) != 2 {
			t.Errorf("the slow reader has %v left, want two events", got)
		}
		if got := must(r.ListCatalogs(r.ctx, &pb.ListCatalogsRequest{})).GetCatalogs()[0]; got.GetReaderLag() != 2 {
			t.Errorf("the catalog is %v, want a lag of 2", got)
		}

		must(r.DeleteReader(r.ctx, &pb.DeleteReaderRequest{Name: "slow"}))
		r.wantEventsAfterPruning(0)
		readers := must(r.ListReaders(r.ctx, &pb.ListReadersRequest{})).GetReaders()
		if len(readers) != 1 || readers[0].GetLag() != 0 || len(must(r.events("", readers[0].GetCursor()))) != 0 {
			t.Errorf("the readers are %v, want one that has passed everything", readers)
		}
	})
}

func TestReaderOnAPrunedLedgerNeedsAcceptPruned(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	create := func(name string, accept bool) error {
		return errorOf(r.CreateReader(r.ctx, &pb.CreateReaderRequest{Name: name, AcceptPruned: accept}))
	}
	wantReason(t, create("early", false), noCatalog)
	r.retain(time.Minute)
	r.pruneAt(time.Minute)
	wantReason(t, create("late", false), pb.ErrorReason_ERROR_REASON_LEDGER_START_PRUNED)
	wantReason(t, create("late", true), 0)
	wantReason(t, create("late", false), 0) // a repeat

	r.init("a", 1)
	wantReason(t, errorOf(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{})), pb.ErrorReason_ERROR_REASON_IN_USE)
	must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{Force: true}))
	r.init("a", 1)
	wantReason(t, errorOf(r.DeleteReader(r.ctx, &pb.DeleteReaderRequest{Name: "late"})), pb.ErrorReason_ERROR_REASON_READER_NOT_FOUND)
	wantReason(t, create("anew", false), 0) // this catalog has its whole ledger
}

func TestReaderRejectsTheCursorOfALostEvent(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 9)
	must(r.CreateReader(r.ctx, &pb.CreateReaderRequest{Name: "sync"}))
	restore := r.snapshot()
	r.reserve(order("lost", "a", 0), reserved)
	lost := must(r.events("", ""))[1].GetCursor()
	restore()

	unaware := newManualRig(t, redisConfig(r), usualCalls)
	unaware.setClock(epoch.Add(time.Second))
	unaware.reserve(order("other", "a", 0), reserved)
	wantReason(t, errorOf(unaware.AdvanceReader(r.ctx, &pb.AdvanceReaderRequest{Name: "sync", Cursor: lost})), outOfRange)
}

func TestPruningLeavesOnlyCountsAndLiveTallies(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		r.retain(time.Minute)
		must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "a", Quantity: new(int64(100)), Rules: &pb.Rules{PerBuyerLimit: 9}}))
		r.init("b", 100)
		for i, sku := range []string{"a", "b", "a"} {
			r.batch(cart("", fmt.Sprint("sale", i), "keeper", 0, "a"), cart("", fmt.Sprint("hold", i), "leaver", time.Second, sku))
		}
		refused := &pb.AdjustStockRequest{Sku: "a", RequestId: "refused", Delta: -101}
		wantReason(t, errorOf(r.AdjustStock(r.ctx, refused)), pb.ErrorReason_ERROR_REASON_INSUFFICIENT_STOCK)
		must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "done", Delta: 100}))
		r.pruneAt(time.Minute - time.Millisecond)
		wantReason(t, errorOf(r.AdjustStock(r.ctx, refused)), pb.ErrorReason_ERROR_REASON_INSUFFICIENT_STOCK)

		r.pruneAt(time.Hour)
		for name, want := range map[string][]string{"reservations": {""}, "requests": {""}, "buyers": {"", "keeper"}, "checkpoint": {"", "sa", "sb", "t"}} {
			if got := must(redis.Strings(r.redis("HKEYS", key(name)), nil)); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
				t.Errorf("%s has %q, want %q", name, got, want)
			}
		}
		index := must(redis.Strings(r.redis("ZRANGE", key("index"), 0, -1), nil))
		if slices.ContainsFunc(index, func(member string) bool {
			return strings.Contains(member, "er\t") || strings.Contains(member, "refused")
		}) {
			t.Errorf("the index has %q", index)
		}
		r.wantConsistent()
		must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{})) // pruned sales are not live
	})
}

func TestPartlyPrunedBuyerKeepsTheirLimit(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Retention: durationpb.New(time.Minute), Rules: &pb.Rules{PerBuyerLimit: 1}}))
	for i, sku := range []string{"a", "b"} {
		r.setClock(epoch.Add(time.Duration(i) * time.Second))
		r.init(sku, 1)
		r.reserve(cart("", sku, "ann", time.Hour, sku), reserved)
		must(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: sku}))
	}
	r.pruneAt(time.Minute)
	r.reserve(cart("", "again", "ann", 0, "b"), reserved)
	r.wantConsistent()
	r.pruneAt(time.Hour)
	r.wantConsistent()
	r.reserve(cart("", "too many", "ann", 0, "a"), pb.Outcome_OUTCOME_BUYER_LIMIT)
}

// An operator puts the counts right from the ledger.
func TestFrozenCatalogIsNotPruned(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.retain(time.Minute)
	restore := r.snapshot()
	r.init("lost", 1)
	restore()
	r.setClock(epoch.Add(time.Hour))
	r.wantEventsAfterPruning(1)
}
