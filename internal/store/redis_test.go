package store_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	storeFull = pb.ErrorReason_ERROR_REASON_STORE_FULL
	frozen    = pb.ErrorReason_ERROR_REASON_CATALOG_FROZEN
)

func TestFullRedisRefusesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	r.init("none", 0)
	r.fill("hold", "a", 3, time.Hour)
	r.reserve(order("overdue", "a", time.Second), reserved)
	r.setClock(epoch.Add(time.Second))
	r.redis("CONFIG", "SET", "maxmemory", "1")

	// This one call expires a hold, which is a write, and must still refuse what is new.
	retry := order("retry", "a", 0)
	retry.IsRetry = true
	results := r.batch(order("new", "a", 0), order("hold0", "a", time.Hour), retry, order("loser", "none", 0))
	if e := results[0].GetError(); e.GetReason() != storeFull || codes.Code(e.GetCode()) != codes.ResourceExhausted {
		t.Errorf("a new order got %v", results[0])
	}
	if e := results[2].GetError(); e.GetReason() != storeFull || codes.Code(e.GetCode()) != codes.Unavailable {
		t.Errorf("a retry got %v", results[2])
	}
	if !results[1].GetResponse().GetReplayed() || results[3].GetResponse().GetOutcome() != soldOut {
		t.Errorf("a repeat got %v and a loser got %v", results[1], results[3])
	}
	for _, catalog := range []string{"default", "other"} {
		wantReason(t, errorOf(r.InitStock(r.ctx, &pb.InitStockRequest{Catalog: catalog, Sku: "b", Quantity: new(int64(1))})), storeFull)
	}
	must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "hold0"}))
	must(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: "hold1"}))
	r.wantCounts("a", 1, 1)

	// Nothing else that a caller can ask for without end may be stored either.
	stored := r.redis("HLEN", key("reservations")).(int64) + r.redis("HLEN", key("requests")).(int64)
	waiter := order("waiter", "none", time.Hour)
	waiter.BuyerId, waiter.Wait = "ann", durationpb.New(time.Hour)
	wantReason(t, errorOf(r.Reserve(r.ctx, waiter)), storeFull)
	wantReason(t, errorOf(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: "unknown"})), storeFull)
	wantReason(t, errorOf(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "hold2", RequestId: "refused"})), storeFull)
	if now := r.redis("HLEN", key("reservations")).(int64) + r.redis("HLEN", key("requests")).(int64); now != stored {
		t.Errorf("a full Redis went from %d records and requests to %d", stored, now)
	}
	r.wantConsistent()

	r.redis("CONFIG", "SET", "maxmemory", "0")
	r.reserve(order("new", "a", 0), reserved)
	r.redis("CONFIG", "SET", "maxmemory", "1")
	must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{Force: true}))
}

func (r *rig) keys() []string {
	keys := must(redis.Strings(r.redis("KEYS", "inventory:{*"), nil))
	slices.Sort(keys)
	return keys
}

// snapshot returns a function that puts the default catalog back as it is now.
func (r *rig) snapshot() func() {
	dumps := map[string]any{}
	for _, name := range r.keys() {
		dumps[name] = r.redis("DUMP", name)
	}
	return func() {
		// One transaction restores all the keys, so that a background reader never sees only some of them.
		conn := must(redis.DialURL(r.url))
		defer conn.Close()
		must(0, conn.Send("MULTI"))
		for name, dump := range dumps {
			must(0, conn.Send("RESTORE", name, 0, dump, "REPLACE"))
		}
		must(redis.Strings(conn.Do("EXEC")))
	}
}

func TestLostDataFreezesEveryReplicaUntilTheThaw(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	r.reserve(order("kept", "a", time.Hour), reserved)
	kept := must(r.events("", ""))[1].GetCursor()
	restore := r.snapshot()
	r.fill("lost", "a", 5, 0)
	lost := must(r.events("", ""))[2].GetCursor()
	ahead := newManualRig(t, redisConfig(r), usualCalls)
	ahead.wantCounts("a", 1, 5)

	for round := range 2 { // the second time, the thaw is lost too
		restore()
		r.setClock(epoch.Add(time.Duration(round+1) * time.Second))
		_, err := r.Reserve(r.ctx, order("more", "a", 0))
		if wantReason(t, err, frozen); status.Code(err) != codes.DataLoss {
			t.Fatalf("got %v, want DATA_LOSS", err)
		}
		wantReason(t, errorOf(ahead.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "kept"})), frozen)
		if !must(r.ListCatalogs(r.ctx, &pb.ListCatalogsRequest{})).GetCatalogs()[0].GetFrozen() {
			t.Error("ListCatalogs does not show the freeze")
		}
		must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "lost sales", Delta: -5}))
		if !must(r.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{})).GetThawed() {
			t.Error("ThawCatalog found no freeze")
		}
		ahead.reserve(order("more", "a", 0), reserved) // It has seen a higher sequence, but of an older epoch.
		r.wantConsistent()
	}

	// The lost event's sequence is in use again, but its cursor does not skip silently.
	wantReason(t, errorOf(r.events("", lost)), outOfRange)
	if events := must(r.events("", kept)); len(events) != 3 || events[1].GetKind() != pb.EventKind_EVENT_KIND_CATALOG_THAWED {
		t.Errorf("after the last kept event came %v", events)
	}
}

func TestALossIsNoticedAfterOthersHaveSoldPastIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lose      bool
		resold    []int // the sizes of the batches that others sell meanwhile
		retention time.Duration
	}{
		"the same sequences": {lose: true, resold: []int{2, 1}},
		"other sequences":    {lose: true, resold: []int{3}},
		"nothing lost":       {resold: []int{3}},
		"only pruned":        {resold: []int{3}, retention: time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			r := newManualRig(t, realRedis.start(t), usualCalls)
			r.init("a", 10)
			restore := r.snapshot()
			r.batch(order("one", "a", 0), order("two", "a", 0))
			if c.lose {
				restore()
			}
			r.redis("CLIENT", "KILL", "TYPE", "normal")
			other := newManualRig(t, redisConfig(r), usualCalls)
			other.setClock(epoch.Add(time.Second))
			for i, size := range c.resold {
				other.batch([]*pb.ReserveRequest{order(fmt.Sprint("x", i), "a", 0), order(fmt.Sprint("y", i), "a", 0), order(fmt.Sprint("z", i), "a", 0)}[:size]...)
			}
			if c.retention > 0 {
				other.retain(c.retention)
				other.pruneAt(time.Minute)
			}
			// The first call opens the new connection. Its own ledger entry must not replace the one that has yet to be checked.
			reconnect := func(id string) {
				proctest.Eventually(t, "an answer", func() bool { return status.Code(errorOf(r.Reserve(r.ctx, order(id, "a", 0)))) != codes.Unavailable })
			}
			if reconnect("first"); c.lose {
				wantReason(t, errorOf(r.Reserve(r.ctx, order("second", "a", 0))), frozen)
				must(other.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{}))
			}
			r.redis("CLIENT", "KILL", "TYPE", "normal")
			reconnect("second")
			r.reserve(order("third", "a", 0), reserved)
		})
	}
}

func TestFrozenLedgerIsReadPastAnEntryThatFillsAPage(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 3000)
	requests := make([]*pb.ReserveRequest, 2000)
	for i := range requests {
		requests[i] = order(long(i), "a", 0)
		requests[i].BuyerId = long(i)
	}
	r.batch(requests...)
	r.reserve(order("kept", "a", 0), reserved)
	restore := r.snapshot()
	r.reserve(order("lost", "a", 0), reserved)
	restore()

	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	r.ctx = ctx
	if events, err := r.events("", ""); err != nil || len(events) != 2002 {
		t.Errorf("read %d events, then %v; want all 2002", len(events), err)
	}
}

func TestVanishedCatalogFreezes(t *testing.T) {
	t.Parallel()
	r := newRig(t, realRedis.start(t))
	r.init("a", 1)
	r.reserve(order("first", "a", 0), reserved)
	r.redis("FLUSHALL")
	r.init("a", 1)
	wantReason(t, errorOf(r.Reserve(r.ctx, order("second", "a", 0))), frozen)
}

func TestSaleIsReturnedInParts(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newRig(t, config)
		r.init("a", 3)
		r.init("b", 3)
		r.reserve(&pb.ReserveRequest{ReservationId: "id", Items: []*pb.Item{{Sku: "a", Quantity: 2}, {Sku: "b", Quantity: 3}}}, reserved)
		for i, sku := range []string{"b", "a", "b"} {
			must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "id", RequestId: fmt.Sprint(i), Items: []*pb.Item{{Sku: sku, Quantity: 1}}}))
		}
		r.wantCounts("a", 0, 1)
		r.wantCounts("b", 0, 1)
		must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "id", RequestId: "rest"}))
		r.wantCounts("a", 0, 0)
		r.wantCounts("b", 0, 0)
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, realRedis.start(t))
	r.init("a", 1)
	r.redis("HSET", key("meta"), "format", "4")
	wantReason(t, errorOf(r.Reserve(r.ctx, order("id", "a", 0))), pb.ErrorReason_ERROR_REASON_FORMAT_TOO_NEW)
	wantReason(t, errorOf(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{})), pb.ErrorReason_ERROR_REASON_FORMAT_TOO_NEW)
}

func TestKeysAreFixedAndRefusalsWriteNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, realRedis.start(t))
	wantReason(t, errorOf(r.Reserve(r.ctx, order("id", "a", 0))), noCatalog)
	wantReason(t, errorOf(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: "id"})), noCatalog)
	if keys := r.keys(); len(keys) != 0 {
		t.Fatalf("calls for an unknown catalog left %v", keys)
	}
	r.init("a", 0)
	before := r.redis("INFO", "persistence")
	r.reserve(order("loser", "a", 0), soldOut)
	changes := func(info any) string {
		_, rest, _ := strings.Cut(must(redis.String(info, nil)), "rdb_changes_since_last_save:")
		return strings.Fields(rest)[0]
	}
	if after := r.redis("INFO", "persistence"); changes(after) != changes(before) {
		t.Error("a refusal wrote to Redis")
	}
	must(r.DeleteStock(r.ctx, &pb.DeleteStockRequest{Sku: "a"}))
	if keys := r.keys(); len(keys) != 14 {
		t.Errorf("an empty catalog has the keys %v, want all 14", keys)
	}

	last := must(r.events("", ""))[1]
	must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{}))
	if diff := cmp.Diff([]string{key("meta")}, r.keys()); diff != "" {
		t.Errorf("after DeleteCatalog: %s", diff)
	}
	wantReason(t, errorOf(r.events("", last.GetCursor())), outOfRange)
	r.init("a", 0)
	wantReason(t, errorOf(r.events("", last.GetCursor())), outOfRange)
	if events := must(r.events("", "")); len(events) != 1 || events[0].GetSequence() <= last.GetSequence() {
		t.Errorf("the new catalog's ledger is %v, want one event after %d", events, last.GetSequence())
	}
}
