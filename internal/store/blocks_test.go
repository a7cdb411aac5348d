package store_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func holdOf(id string, d time.Duration, items ...*pb.Item) *pb.ReserveRequest {
	request := orderOf(id, items...)
	request.Hold = durationpb.New(d)
	return request
}

func waitingOrder(id string, items ...*pb.Item) *pb.ReserveRequest {
	request := holdOf(id, day, items...)
	request.BuyerId, request.Wait = id, durationpb.New(day)
	return request
}

func from(block string, request *pb.ReserveRequest) *pb.ReserveRequest {
	request.FromHold = block
	return request
}

func (r *rig) block(id string, items ...*pb.Item) {
	r.t.Helper()
	request := holdOf(id, time.Hour, items...)
	request.Override = true
	r.reserve(request, reserved)
}

func (r *rig) release(id string) { must(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: id})) }

func TestBlockIsTakenFromAndRefilled(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		r.initHall("hall", &pb.Row{Name: "A", Labels: []string{"a", "b", "c", "d", "e", "f"}})
		r.initWith("child", 9, &pb.Rules{OpenTime: timestamppb.New(epoch.Add(day))}, item("hall", 1))
		r.block("block", item("hall", 6))
		r.reserve(waitingOrder("waiter", item("hall", 1)), pb.Outcome_OUTCOME_WAITING)

		results := r.batch(
			from("block", holdOf("expires", time.Minute, item("hall", 2))), from("block", holdOf("released", day, item("child", 2))),
			from("block", orderOf("too many", item("hall", 3))), from("block", orderOf("sold", item("hall", 2))), from("block", orderOf("empty", item("hall", 1))),
		)
		for i, want := range []string{"hall=2 A3=c A4=d", "child=2 A1=a A2=b", "", "hall=2 A5=e A6=f", ""} {
			if got := results[i].GetResponse(); itemsText(got.GetReservation().GetItems()) != want || want == "" && got.GetOutcome() != soldOut {
				t.Errorf("order %d got %v, want %q", i, results[i], want)
			}
		}
		r.wantItems("block", "")
		r.wantCounts("hall", 4, 2)

		r.release("released")
		r.setClock(epoch.Add(time.Minute))
		r.wantItems("block", "hall=4 A1=a A2=b A3=c A4=d")
		r.wantCounts("child", 0, 0)
		must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "expires", Reacquire: true}))
		r.wantItems("block", "hall=2 A1=a A2=b")
		r.wantItems("waiter", "hall=1")

		r.reserve(from("block", holdOf("outlives", day, item("hall", 1))), reserved)
		r.release("block")
		r.wantItems("waiter", "hall=1 A1=a")
		r.release("outlives")
		r.wantCounts("hall", 1, 4)
		wantReason(t, errorOf(r.Reserve(r.ctx, from("block", orderOf("late", item("hall", 1))))), wrongState)
		wantReason(t, errorOf(r.Reserve(r.ctx, from("unknown", orderOf("late", item("hall", 1))))), noReservation)
		r.retain(time.Second)
		r.pruneAt(2 * time.Hour)
		r.wantConsistent()
	})
}

func TestPausesAndLimitsApplyToABlock(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.initWith("a", 10, &pb.Rules{PerBuyerLimit: 2, CloseTime: timestamppb.New(epoch)})
	r.block("block", item("a", 5))
	code := holdOf("code", time.Hour, item("a", 2))
	code.BuyerId, code.Override = "ann", true
	r.reserve(code, reserved)
	take := func(id, block, buyer string, units int64, want pb.Outcome) {
		t.Helper()
		r.reserve(&pb.ReserveRequest{ReservationId: id, FromHold: block, BuyerId: buyer, Items: line("a", units)}, want)
	}
	take("1", "block", "ann", 1, pb.Outcome_OUTCOME_BUYER_LIMIT)
	take("2", "code", "ann", 2, reserved)
	take("3", "block", "bob", 2, reserved)
	take("4", "block", "bob", 2, pb.Outcome_OUTCOME_BUYER_LIMIT)
	must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{Paused: true}}))
	take("5", "block", "cy", 1, pb.Outcome_OUTCOME_PAUSED)
	r.wantItems("block", "a=3")
}

func TestReplacedHoldGoesBackToItsBlockFirst(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.initHall("hall", &pb.Row{Name: "A", Seats: 3})
	r.block("block", item("hall", 3))
	r.reserve(from("block", holdOf("first", time.Minute, item("hall", 2))), reserved)
	replace := func(id string, units int64) *pb.ReserveRequest {
		request := holdOf(id, time.Minute, item("hall", units))
		request.Replaces = "first"
		return request
	}
	r.reserve(replace("public", 2), soldOut)
	r.reserve(from("block", replace("too many", 4)), soldOut)
	r.wantItems("block", "hall=1 A3")
	r.wantTaken(from("block", replace("all", 3)), "hall=3 A1 A2 A3")
	r.wantItems("block", "")
}

func TestLatePaymentsGetNoMoreThanACodeHas(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.initWith("a", 10, &pb.Rules{OpenTime: timestamppb.New(epoch.Add(day))})
	r.block("code", item("a", 2))
	for i, id := range []string{"first", "second"} {
		r.reserve(from("code", holdOf(id, time.Second, item("a", 2))), reserved)
		r.setClock(epoch.Add(time.Duration(i+1) * time.Second))
	}
	must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "first", Reacquire: true}))
	second := &pb.ConfirmRequest{ReservationId: "second", Reacquire: true}
	wantReason(t, errorOf(r.Confirm(r.ctx, second)), wrongState)
	r.setClock(epoch.Add(day))
	must(r.Confirm(r.ctx, second)) // Now anybody may buy.
}

func TestFamilyTakesTheLastSeatsOfABlock(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.initHall("hall", &pb.Row{Name: "A", Seats: 5})
	r.initWith("adult", 9, nil, item("hall", 1))
	r.initWith("child", 9, nil, item("hall", 1))
	r.block("code", seated("hall", &pb.Seat{Row: "A", Number: 1}, &pb.Seat{Row: "A", Number: 3}, &pb.Seat{Row: "A", Number: 5}))
	r.reserve(from("code", orderOf("pair", item("adult", 2))), soldOut)
	r.wantTaken(from("code", orderOf("family", item("adult", 2), item("child", 1))), "adult=2 A1 A3, child=1 A5")
	r.wantItems("code", "")
}

func TestEditedCartsOnALargeBlockAreSpreadOverScriptCalls(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	lines := r.initCart(500, 9)
	r.block("block", lines...)
	var first, edited []*pb.ReserveRequest
	for i, line := range lines[:40] {
		first = append(first, from("block", holdOf(fmt.Sprint(i), time.Minute, item(line.GetSku(), 1))))
		edited = append(edited, from("block", holdOf(fmt.Sprint("edited", i), time.Minute, item(line.GetSku(), 1))))
		edited[i].Replaces = fmt.Sprint(i)
	}
	r.batch(first...)
	// Each of these stores the block's 500 lines twice, which is a third of a call's work or more.
	if calls := r.countCalls("evalsha", func() { r.batch(edited...) }); calls < len(edited)/4 {
		t.Errorf("%d edits took %d script calls", len(edited), calls)
	}
	r.wantConsistent()
}

func TestExchangeTakesFromABlock(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("monday", 2)
	r.init("friday", 2)
	r.sell("sale", "monday", 2)
	r.block("house", item("friday", 2))
	r.wantTaken(&pb.ReserveRequest{ReservationId: "moved", FromHold: "house", Items: line("friday", 2), Exchange: &pb.Exchange{ReservationId: "sale"}}, "friday=2")
	r.wantCounts("monday", 0, 0)
	r.wantItems("house", "")
}

func TestNestedHoldsThatExpireTogetherRefillTheFirst(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), tinyCalls)
	r.init("a", 5)
	r.block("block", item("a", 5))
	r.reserve(from("block", holdOf("group", 2*time.Minute, item("a", 4))), reserved)
	r.reserve(from("group", holdOf("member", time.Minute, item("a", 3))), reserved)
	r.setClock(epoch.Add(3 * time.Minute))
	r.wantCounts("a", 5, 0)
	r.wantItems("block", "a=5")
}

func TestBatchOnABlockStoresItOnce(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 100)
	r.block("block", item("a", 100))
	var requests []*pb.ReserveRequest
	for i := range 100 {
		requests = append(requests, from("block", holdOf(fmt.Sprint(i), time.Minute, item("a", 1))))
	}
	r.batch(requests...)
	r.setClock(epoch.Add(time.Minute))
	r.wantItems("block", "a=100")
	var moved []string
	for _, event := range must(r.events("", "")) {
		if len(event.GetMoved()) > 0 {
			moved = append(moved, fmt.Sprint(event.GetSequence(), " ", event.GetKind(), " ", itemsText(event.GetMoved())))
		}
	}
	if want := "[3 EVENT_KIND_HOLD_REDUCED a=100 204 EVENT_KIND_HOLD_REFILLED a=100]"; fmt.Sprint(moved) != want {
		t.Errorf("got %v, want %v", moved, want)
	}
}
