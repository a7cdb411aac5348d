package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestHoldIsDeadFromItsExpiryOn(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 2)
	r.fill("hold", "a", 2, time.Second)
	r.setClock(epoch.Add(time.Second - time.Microsecond))
	must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "hold0"}))
	r.setClock(epoch.Add(time.Second))
	wantReason(t, errorOf(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "hold1"})), wrongState)
	r.wantCounts("a", 0, 1)
}

func TestUnsweptHoldStaysDeadWhenTheClockStepsBack(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), tinyCalls) // Each call sweeps only one hold.
	r.init("a", 9)
	r.fill("hold", "a", 9, time.Second)
	r.setClock(epoch.Add(time.Hour))
	must(r.GetReservation(r.ctx, &pb.GetReservationRequest{ReservationId: "hold0"}))
	r.setClock(epoch)
	wantReason(t, errorOf(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "hold8"})), wrongState)
	r.wantCounts("a", 0, 0)

	// With nothing left to sweep, a clock that was wrong by an hour does not stop time for an hour.
	r.reserve(order("new", "a", time.Second), reserved)
	r.setClock(epoch.Add(time.Second))
	r.wantCounts("a", 0, 0)
}

func TestRefusalWaitsForOverdueHoldsAndKeepsOrder(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), tinyCalls)
	r.init("a", 20)
	r.fill("hold", "a", 20, time.Second)
	r.setClock(epoch.Add(time.Second))
	all := order("all", "a", 0)
	all.Items[0].Quantity = 20
	results := r.batch(all, order("late", "a", 0))
	if results[0].GetResponse().GetOutcome() != reserved || results[1].GetResponse().GetOutcome() != soldOut {
		t.Errorf("got %v, want the first order to get every unit", results)
	}
}

func TestSweepNeedsNoTrafficAndNoLeader(t *testing.T) {
	t.Parallel()
	gone := newManualRig(t, realRedis.start(t), usualCalls) // This replica never sweeps.
	gone.setClock(time.Now().Add(-time.Hour))
	gone.init("a", 3)
	gone.fill("hold", "a", 3, time.Second)
	gone.retain(time.Millisecond)

	r := newRig(t, redisConfig(gone))
	proctest.Eventually(t, "the holds to expire and be pruned", func() bool {
		return must(redis.Int(r.redis("HLEN", key("reservations")), nil)) == 1 // Only the blank member is left.
	})
	r.wantCounts("a", 0, 0)
	r.wantConsistent()
}

func TestCorruptHoldDoesNotStopItsCatalog(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 3)
	r.fill("hold", "a", 2, time.Second)
	r.redis("HSET", key("reservations"), "hold0", "junk")
	r.setClock(epoch.Add(time.Second))
	r.wantCounts("a", 1, 0)
	wantReason(t, errorOf(r.GetReservation(r.ctx, &pb.GetReservationRequest{ReservationId: "hold0"})), pb.ErrorReason_ERROR_REASON_INTERNAL)
}

func TestPaidHoldsDoNotDelayARefusalWhenTheyFallDue(t *testing.T) {
	t.Parallel()
	for name, others := range map[string]int{"no hold is live": 0, "another SKU has a live hold": 1} {
		t.Run(name, func(t *testing.T) {
			r := newManualRig(t, realRedis.start(t), tinyCalls) // Each call checks only one hold.
			const holds = 50
			r.init("a", holds)
			r.init("b", 1)
			r.fill("other", "b", others, time.Hour)
			r.fill("hold", "a", holds, time.Second)
			touchedIndex := 0
			for i := range holds {
				for _, command := range []string{"zadd", "zrem"} {
					touchedIndex += r.countCalls(command, func() { must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: fmt.Sprint("hold", i)})) })
				}
			}
			r.setClock(epoch.Add(time.Second))
			if calls := r.countCalls("evalsha", func() { r.reserve(order("late", "a", 0), soldOut) }); calls != 1 || touchedIndex != 0 {
				t.Errorf("the refusal took %d script calls, and the payments wrote the index %d times", calls, touchedIndex)
			}
		})
	}
}
