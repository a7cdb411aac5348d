package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// stockShop fills the default catalog with one of everything that an audit checks.
func (r *rig) stockShop() {
	r.retain(time.Minute)
	r.init("a", 10)
	r.fill("sale", "a", 3, 0)
	r.fill("hold", "a", 2, time.Hour)
	r.init("pool", 2)
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "hall", Rows: []*pb.Row{{Name: "A", Seats: 9}}, DrawsFrom: []*pb.Item{{Sku: "pool", Quantity: 1}}}))
	seated, waiter := cart("", "seated", "ann", 0, "hall"), cart("", "waiter", "bob", time.Hour, "pool")
	seated.Items[0].Seats, waiter.Wait = []*pb.Seat{{Row: "A", Number: 1}}, durationpb.New(time.Hour)
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "b", Quantity: new(int64(5)), Rules: &pb.Rules{PerBuyerLimit: 5}})) // The limit keeps its tallies.
	r.reserve(seated, reserved)
	r.reserve(cart("", "further", "ann", 0, "b"), reserved)
	r.reserve(cart("", "last", "cy", 0, "pool"), reserved)
	r.reserve(waiter, pb.Outcome_OUTCOME_WAITING)
	must(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: "further", RequestId: "van"}))
}

type tampering struct {
	tamper func(*rig)
	// The difference to be found, as sku/reservation/buyer/field: with the whole ledger, and once it is pruned.
	want, pruned string
}

func tamperings() map[string]tampering {
	edit := func(hash, field, old, replacement string) func(*rig) {
		return func(r *rig) { r.tamper(hash, field, old, replacement) }
	}
	command := func(name string, args ...any) func(*rig) {
		return func(r *rig) { r.redis(name, args...) }
	}
	always := func(tamper func(*rig), want string) tampering { return tampering{tamper, want, want} }
	stamp := fmt.Sprintf("%011x", epoch.UnixMilli())
	return map[string]tampering{
		"sold counter":         always(edit("stock", "a", "2,3,10", "2,2,10"), "a///sold"),
		"held counter":         always(edit("stock", "a", "2,3,10", "9,3,10"), "a///held"),
		"total":                always(edit("stock", "a", "2,3,10", "2,3,11"), "a///total"),
		"pool's counter":       always(edit("stock", "pool", "0,2,2", "0,3,2"), "pool///sold"),
		"shipped":              always(edit("stock", "b", "\x1f0,1,", "\x1f0,0,"), "b///shipped"),
		"waiting":              always(edit("stock", "pool", "\x1f1,", "\x1f2,"), "pool///waiting"),
		"waiter dropped":       always(command("ZREMRANGEBYRANK", key("queue"), -1, -1), "///waiters"),
		"seat freed":           always(edit("seats", "hall\t1", "9,2,9", "9,1,9"), "hall///seats"),
		"other seat taken":     always(edit("seats", "hall\t1", "9,2,9", "9,1,8"), "hall///seats"),
		"malformed counter":    always(edit("stock", "a", "2,3,10", "x"), "a///counters"),
		"SKU removed":          always(command("HDEL", key("stock"), "a"), "a///counters"),
		"SKU unlisted":         always(command("ZREM", key("skus"), "a"), "a///total"),
		"hold's quantity":      always(edit("reservations", "hold0", "a\t1", "a\t2"), "/hold0//record"),
		"hold removed":         always(command("HDEL", key("reservations"), "hold1"), "/hold1//record"),
		"record forged":        always(command("HSET", key("reservations"), "forged", "S"+stamp+"2\t\ta\t1"), "///reservations"),
		"malformed tally":      always(command("HSET", key("buyers"), "cy", "x"), "//cy/tally"),
		"key of another type":  always(command("SET", key("buyers"), "x"), "///data"),
		"malformed checkpoint": always(command("HSET", key("checkpoint"), "sa", "x"), "///data"),
		"buyer's total":        {edit("buyers", "ann", "2\t", "1\t"), "//ann/tally", "///tallies"},
		"pool's tally":         {edit("buyers", "ann", "1\tpool", "0\tpool"), "pool//ann/tally", "///tallies"},
		"further tally":        {edit("buyers", "ann", "1\tb", "2\tb"), "b//ann/tally", "///tallies"},
		"tally forged":         {command("HSET", key("buyers"), "ann\ta", "1"), "a//ann/tally", "///tallies"},
		"buyer removed":        {command("HDEL", key("buyers"), "cy"), "//cy/tally", "///tallies"},
		"buyer forged":         {command("HSET", key("buyers"), "eve", "1\t1\ta"), "a//eve/tally", "///tallies"},
		"record's state":       {tamper: edit("reservations", "sale1", "S", "L"), want: "/sale1//record"},
		"record from nowhere":  {tamper: edit("reservations", "sale1", stamp, stamp+"ff"), want: "/sale1//record"},
		"record postdated":     {tamper: edit("reservations", "sale1", stamp+"3", stamp+"6"), want: "///records that match an event"},
		"entry removed":        {tamper: command("XDEL", key("ledger"), "5-0"), want: "///next sequence"},
		"last entry removed":   {tamper: command("XDEL", key("ledger"), "15-0"), want: "///ledger end"},
		"checkpoint's count":   {tamper: edit("checkpoint", "sa", "2,3,10", "2,4,10"), pruned: "a///sold"},
	}
}

func TestAuditFindsTampering(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.stockShop()
	for _, pruned := range []bool{false, true} {
		if pruned {
			r.pruneAt(time.Minute)
		}
		restore := r.snapshot()
		r.wantConsistent()
		for name, c := range tamperings() {
			want := map[bool]string{false: c.want, true: c.pruned}[pruned]
			if want == "" {
				continue
			}
			c.tamper(r)
			audit := must(r.Audit(r.ctx, &pb.AuditRequest{}))
			if audit.GetConsistent() || !slices.ContainsFunc(audit.GetDifferences(), func(d *pb.Difference) bool {
				return strings.Join([]string{d.GetSku(), d.GetReservationId(), d.GetBuyerId(), d.GetField()}, "/") == want
			}) {
				t.Errorf("%s, pruned %v: Audit = %v, want a difference in %s", name, pruned, audit, want)
			}
			restore()
			r.wantConsistent()
		}
	}
}

// shop is one round of a worker's sale. A few buyers return often, so that their tallies are pruned and recreated.
func (r *rig) shop(worker, round, skus int) {
	id, buyer, extra := fmt.Sprint(worker, "-", round), fmt.Sprint(worker, "-", round%40), fmt.Sprint("500-", worker)
	waiter := cart("", id+"w", buyer, 20*time.Millisecond, "hall")
	waiter.Wait = durationpb.New(100 * time.Millisecond)
	r.batch(
		cart("", id, "payer "+id, time.Hour, fmt.Sprint(round*37%skus), "stall"), order(id+"s", "999", 0),
		cart("", id+"x", buyer, 5*time.Millisecond, fmt.Sprint(round%3)), waiter,
	)
	if round%3 > 0 {
		must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: id}))
		// The sale may have been pruned already.
		_, _ = r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: id, RequestId: id})
		_, _ = r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: id, RequestId: id, WriteOff: round%2 == 0, Items: []*pb.Item{{Sku: "stall", Quantity: 1}}})
	}
	if r.init(extra, 7); round%2 == 0 {
		must(r.DeleteStock(r.ctx, &pb.DeleteStockRequest{Sku: extra}))
	}
}

// The audit reads its pages at different moments, while sales, offers, expiry, deletes and pruning go on.
// Its sale takes all the CPU that it can get, so it does not run beside other tests.
func TestAuditIsRightDuringASale(t *testing.T) {
	skipIfShort(t)
	r := newRig(t, realRedis.start(t))
	const skus = 1200
	var workers sync.WaitGroup
	for i := range skus {
		workers.Go(func() { r.init(fmt.Sprint(i), 1e6) })
	}
	workers.Wait()
	pool := []*pb.Item{{Sku: "0", Quantity: 2}}
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "stall", Quantity: new(int64(1e6)), DrawsFrom: pool}))
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "hall", Rows: []*pb.Row{{Name: "A", Seats: 2}}, DrawsFrom: pool}))
	r.retain(50 * time.Millisecond)

	selling, stop := context.WithCancel(t.Context())
	for worker := range 4 {
		workers.Go(func() {
			for round := 0; selling.Err() == nil; round++ {
				r.shop(worker, round, skus)
			}
		})
	}
	defer workers.Wait()
	defer stop()
	rounds := proctest.Sized(t, 2, 20)
	// Each round of audits starts from a checkpoint that has moved.
	start := int64(0)
	for range rounds {
		proctest.Eventually(t, "pruning", func() bool {
			head := must(redis.String(r.redis("HGET", key("meta"), "head"), nil))
			pruned := must(strconv.ParseInt(strings.Split(head, ",")[6], 10, 64))
			moved := pruned > max(start, 2*skus)
			start = max(start, pruned)
			return moved
		})
		first := r.wantConsistent()
		for r.wantConsistent().GetSequence() < first.GetSequence()+200 {
			continue
		}
	}
}

func TestPruningKeepsCountsLimitsAndHolds(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "a", Quantity: new(int64(5000)), Rules: &pb.Rules{}}))
	r.fill("sale", "a", 4000, 0)
	r.reserve(order("hold", "a", time.Hour), reserved)
	ann := order("ann-1", "a", 0)
	ann.BuyerId = "ann"
	r.reserve(ann, reserved)
	must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{PerBuyerLimit: 1}}))
	cursor := must(r.events("", ""))[10].GetCursor()
	r.retain(time.Minute)

	r.setClock(epoch.Add(time.Minute))
	if err := r.store.PruneAll(r.ctx, "default"); err != nil {
		t.Fatal(err)
	}
	if audit := r.wantConsistent(); audit.GetEvents() != 0 || audit.GetReservations() != 1 {
		t.Errorf("Audit = %v, want no events and the hold", audit)
	}
	r.wantCounts("a", 1, 4001)
	wantReason(t, errorOf(r.events("", cursor)), outOfRange)
	ann.ReservationId = "ann-2"
	r.reserve(ann, pb.Outcome_OUTCOME_BUYER_LIMIT)

	r.redis("HSET", key("reservations"), "hold", "tampered")
	if must(r.Audit(r.ctx, &pb.AuditRequest{})).GetConsistent() {
		t.Error("Audit missed a change to a hold that had outlived its events")
	}
}

func (r *rig) wantEventsAfterPruning(want int64) {
	r.t.Helper()
	if err := r.store.PruneAll(r.ctx, "default"); err != nil {
		r.t.Fatal(err)
	}
	if got := r.wantConsistent().GetEvents(); got != want {
		r.t.Fatalf("pruning left %d events, want %d", got, want)
	}
}

func TestAbandonedLeaseExpiresWhileOtherAuditsRun(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.retain(time.Second)
	if err := r.store.AbandonAudit(r.ctx, "default"); err != nil {
		t.Fatal(err)
	}
	r.setClock(epoch.Add(10 * time.Second))
	r.wantEventsAfterPruning(1)
	r.setClock(epoch.Add(20 * time.Second))
	r.wantEventsAfterPruning(0)
}

// cancelledLater is a context that is cancelled the second time Done is called, which is after a call's first step.
type cancelledLater struct {
	context.Context
	cancel func()
	asked  atomic.Int32
}

func (c *cancelledLater) Done() <-chan struct{} {
	if c.asked.Add(1) > 1 {
		c.cancel()
	}
	return c.Context.Done()
}

func TestCancelledAuditDoesNotHoldOffPruning(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.retain(time.Second)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	if _, err := r.store.Ledger.Audit(&cancelledLater{Context: ctx, cancel: cancel}, "default"); !errors.Is(err, context.Canceled) {
		t.Fatalf("Audit = %v, want it cancelled", err)
	}
	r.setClock(epoch.Add(time.Second))
	r.wantEventsAfterPruning(0)
}
