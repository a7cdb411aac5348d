package store_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/testing/copytest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func (r *rig) wantState(id string, want pb.State) *pb.Reservation {
	r.t.Helper()
	response, err := r.GetReservation(r.ctx, &pb.GetReservationRequest{ReservationId: id})
	if response.GetReservation().GetState() != want {
		r.t.Fatalf("%s is %v, %v; want %v", id, response, err, want)
	}
	return response.GetReservation()
}

func (r *rig) wantCursor(cursor string, want pb.CursorState) *pb.CheckCursorResponse {
	r.t.Helper()
	check := must(r.CheckCursor(r.ctx, &pb.CheckCursorRequest{Cursor: cursor}))
	if check.GetState() != want {
		r.t.Fatalf("CheckCursor = %v, want %v", check, want)
	}
	return check
}

func (r *rig) lastCursor() string {
	events := must(r.events("", ""))
	return events[len(events)-1].GetCursor()
}

func (r *rig) pay(id string) { must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: id})) }

func by(buyer string, request *pb.ReserveRequest) *pb.ReserveRequest {
	request.BuyerId = buyer
	return request
}

func byStaff(request *pb.ReserveRequest) *pb.ReserveRequest {
	request = proto.CloneOf(request)
	request.Override = true
	return request
}

func TestNothingExpiresInAFreezeAndARefusedPaymentCanBeMadeAfterIt(t *testing.T) {
	t.Parallel()
	for _, tiny := range []bool{usualCalls, tinyCalls} {
		r := newManualRig(t, realRedis.start(t), tiny)
		r.init("a", 3)
		r.fill("long", "a", 2, 10*time.Minute)
		r.fill("short", "a", 1, 5*time.Second)
		if !must(r.FreezeCatalog(r.ctx, &pb.FreezeCatalogRequest{Reason: "stocktaking"})).GetFrozen() ||
			must(r.FreezeCatalog(r.ctx, &pb.FreezeCatalogRequest{Reason: "again"})).GetFrozen() {
			t.Error("only the first call should report that it froze the catalog")
		}
		thawed := epoch.Add(time.Hour)
		r.setClock(thawed)
		wantReason(t, errorOf(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "long0"})), frozen)
		r.wantCounts("a", 3, 0)
		r.wantState("short0", held)
		if note := r.wantCursor("", 0).GetCatalog().GetFreeze().GetNote(); note.GetReason() != "stocktaking" || !note.GetTime().AsTime().Equal(epoch) {
			t.Errorf("the freeze's note is %v", note)
		}

		must(r.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{}))
		r.setClock(thawed.Add(4 * time.Second))
		r.wantCounts("a", 3, 0)
		r.setClock(thawed.Add(59 * time.Second))
		r.wantState("short0", expired)
		r.pay("long0")
		r.setClock(thawed.Add(time.Minute))
		r.wantCounts("a", 0, 1)
		r.wantConsistent()
	}
}

func TestCheckCursorTellsLossFromDeletionAndAReaderCanFreeze(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	kept, back := r.lastCursor(), r.snapshot()
	r.setClock(epoch.Add(time.Second))
	r.fill("lost", "a", 4, 0)
	lost := r.lastCursor()
	back()
	r = newManualRig(t, redisConfig(r), usualCalls) // No replica remembers.
	r.setClock(epoch.Add(time.Minute))
	report := func(cursor string) bool {
		return must(r.FreezeCatalog(r.ctx, &pb.FreezeCatalogRequest{LostCursor: cursor})).GetFrozen()
	}

	r.wantCursor(kept, pb.CursorState_CURSOR_STATE_CURRENT)
	if report(kept) || !report(lost) || report(lost) {
		t.Error("only the first report of a lost event should freeze")
	}
	freeze := r.wantCursor(lost, pb.CursorState_CURSOR_STATE_LOST).GetCatalog().GetFreeze()
	if freeze.GetMissingEvents() != 4 || freeze.GetMissingAfter() != 1 || !freeze.GetMissingSince().AsTime().Equal(epoch) {
		t.Errorf("got %v, want 4 events missing after the first", freeze)
	}
	must(r.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{}))
	r.fill("anew", "a", 5, 0)
	if r.wantCursor(lost, pb.CursorState_CURSOR_STATE_ABANDONED); report(lost) {
		t.Error("a loss that an operator has accepted froze the catalog again")
	}

	must(r.FreezeCatalog(r.ctx, &pb.FreezeCatalogRequest{}))
	must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{Force: true, Reason: "season over"}))
	for _, exists := range []bool{false, true} {
		check := r.wantCursor(kept, pb.CursorState_CURSOR_STATE_DELETED)
		if check.GetExists() != exists || check.GetDeletion().GetReason() != "season over" || check.GetDeletedAfter() != 8 || check.GetCatalog().GetFrozen() {
			t.Errorf("after the deletion, got %v", check)
		}
		r.init("a", 1)
	}
}

// Two histories part at a snapshot. The copy has the first, and Redis the second, which new replicas sold before anybody noticed.
func TestRestoreCarriesOverWhatOnlyRedisHasAndNamesTheRest(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 100)
	r.init("last", 1)
	r.init("queue", 1)
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "hall", Rows: []*pb.Row{{Name: "A", Seats: 4}}}))
	for _, id := range []string{"paid twice", "paid in copy", "paid in Redis", "released", "extended"} {
		r.reserve(order(id, "a", time.Hour), reserved)
	}
	r.reserve(order("expired", "a", time.Minute), reserved)
	r.fill("sale", "a", 3, 0)
	r.reserve(order("blocker", "queue", time.Hour), reserved)
	r.reserve(waiter("offered", "offered", line("queue", 1)), pb.Outcome_OUTCOME_WAITING)
	both := func(r *rig) {
		r.pay("paid twice")
		r.reserve(by("ann", order("retried", "a", 0)), reserved)
		must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "sale0", RequestId: "in both"}))
	}
	back := r.snapshot()

	r.setClock(epoch.Add(time.Second))
	both(r)
	r.pay("paid in copy")
	r.reserve(order("first", "last", 0), reserved)
	r.reserve(&pb.ReserveRequest{ReservationId: "seat", Items: line("hall", 1, &pb.Seat{Row: "A", Number: 1})}, reserved)
	r.fill("lost", "a", 10, 0)
	c, lost := r.backup(), r.lastCursor()
	back()

	r = newManualRig(t, redisConfig(r), usualCalls)
	r.setClock(epoch.Add(2 * time.Minute))
	both(r)
	r.pay("paid in Redis")
	for _, id := range []string{"released", "paid in copy", "blocker"} {
		must(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: id}))
	}
	r.pay("offered")
	later := timestamppb.New(epoch.Add(5 * time.Hour))
	must(r.Extend(r.ctx, &pb.ExtendRequest{ReservationId: "extended", ExpireTime: later}))
	r.reserve(order("second", "last", 0), reserved)
	r.reserve(&pb.ReserveRequest{ReservationId: "same seat", Items: line("hall", 1, &pb.Seat{Row: "A", Number: 1})}, reserved)
	party := &pb.ReserveRequest{ReservationId: "party", BuyerId: "bo", Items: line("hall", 3), Hold: durationpb.New(time.Hour), Metadata: map[string]string{"k": "v"}}
	seats := r.reserve(party, reserved).GetReservation().GetItems()[0]
	r.pay("party")
	shipment := &pb.ShipItemsRequest{ReservationId: "party", RequestId: "parcel"}
	must(r.ShipItems(r.ctx, shipment))
	r.reserve(byStaff(&pb.ReserveRequest{ReservationId: "block", Items: line("a", 5), Hold: durationpb.New(time.Hour)}), reserved)
	r.reserve(&pb.ReserveRequest{ReservationId: "guest", Items: line("a", 2), FromHold: "block"}, reserved)
	r.reserve(&pb.ReserveRequest{ReservationId: "swap", Items: line("a", 2), Exchange: &pb.Exchange{ReservationId: "sale1"}}, reserved)
	r.reserve(waiter("waiting", "waiting", line("queue", 1)), pb.Outcome_OUTCOME_WAITING)
	must(r.CreateReader(r.ctx, &pb.CreateReaderRequest{Name: "new"}))

	restore := &copytest.Restore{API: r}
	if catalog := must(restore.Run(r.ctx, c)); catalog.GetFrozen() {
		t.Fatalf("got %v, want it thawed", catalog)
	}
	var named []string
	for _, left := range restore.Progress.GetLeftOut() {
		named = append(named, left.GetEvent().GetReservation().GetReservationId())
	}
	if want := []string{"paid in copy", "second", "same seat"}; !slices.Equal(named, want) {
		t.Errorf("left out %v, want %q", restore.Progress.GetLeftOut(), want)
	}
	for state, ids := range map[pb.State][]string{
		sold: {"paid twice", "paid in copy", "paid in Redis", "retried", "first", "seat", "lost9", "offered", "party", "guest", "swap", "sale2"},
		held: {"extended", "block"}, released: {"released", "blocker"}, expired: {"expired"},
		pb.State_STATE_RETURNED: {"sale0", "sale1"}, pb.State_STATE_WAITING: {"waiting"},
	} {
		for _, id := range ids {
			r.wantState(id, state)
		}
	}
	r.wantCounts("a", 1+3, 3+1+10+2+2+1)
	if got := r.wantState("extended", held).GetExpireTime(); !proto.Equal(got, later) {
		t.Errorf("the extended hold ends at %v", got)
	}
	again := r.reserve(party, reserved)
	if got := again.GetReservation(); !again.GetReplayed() || !proto.Equal(got.GetItems()[0], seats) || got.GetMetadata()["k"] != "v" || len(got.GetShipped()) != 1 {
		t.Errorf("the buyer's retry got %v, want a replay with %v", again, seats)
	}
	if !must(r.ShipItems(r.ctx, shipment)).GetReplayed() || !r.reserve(waiter("waiting", "waiting", line("queue", 1)), pb.Outcome_OUTCOME_WAITING).GetReplayed() {
		t.Error("a retry was no replay")
	}
	if readers := must(r.ListReaders(r.ctx, &pb.ListReadersRequest{})).GetReaders(); len(readers) != 1 {
		t.Errorf("the readers are %v", readers)
	}
	must(r.events("", lost))
	r.wantConsistent()
}

func TestMissingEventsKeepACatalogFrozenUntilStaffHaveSentThemAgain(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	r.init("b", 10)
	r.reserve(by("ann", order("held", "a", time.Minute)), reserved)
	c := r.backup()
	r.setClock(epoch.Add(time.Second))
	r.pay("held")
	own := &pb.ReserveRequest{ReservationId: "lost", BuyerId: "bo", Items: []*pb.Item{{Sku: "a", Quantity: 2, Alternatives: []string{"b"}}}, Hold: durationpb.New(time.Hour)}
	r.reserve(own, reserved)
	r.pay("lost")
	r.redis("FLUSHALL")
	r.setClock(epoch.Add(time.Hour))

	freeze := must((&copytest.Restore{API: r}).Run(r.ctx, c)).GetFreeze()
	if freeze.GetMissingEvents() != 3 || freeze.GetMissingAfter() != 3 || !freeze.GetMissingSince().AsTime().Equal(epoch) {
		t.Fatalf("got %v, want 3 events missing after the copy's last", freeze)
	}
	resent := byStaff(&pb.ReserveRequest{ReservationId: "lost", BuyerId: "bo", Items: line("a", 2)})
	results := r.batch(order("public", "a", 0), resent, byStaff(by("ann", order("held", "b", 0))), byStaff(by("ann", order("held", "a", 0))))
	for i, want := range []pb.ErrorReason{frozen, 0, pb.ErrorReason_ERROR_REASON_ID_REUSED, 0} {
		if got := results[i]; got.GetError().GetReason() != want || want == 0 && got.GetResponse().GetReservation().GetState() != sold {
			t.Errorf("order %d got %v, want %v", i, got, want)
		}
	}
	must(r.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{}))
	if !r.reserve(own, reserved).GetReplayed() {
		t.Error("the buyer's own retry was no replay")
	}
	own.Items[0].Quantity = 3
	wantReason(t, errorOf(r.Reserve(r.ctx, own)), pb.ErrorReason_ERROR_REASON_ID_REUSED)
	r.wantCounts("a", 0, 3)
	r.wantConsistent()
}

func TestDeletedCatalogIsRestoredAndKnowsWhatItsCopyLacks(t *testing.T) {
	t.Parallel()
	for _, missing := range []int{0, 2} {
		r := newManualRig(t, realRedis.start(t), usualCalls)
		r.init("a", 10)
		r.fill("kept", "a", 3, 0)
		c := r.backup()
		for i := range missing {
			r.reserve(order(fmt.Sprint("lost", i), "a", 0), reserved)
		}
		must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{Force: true}))
		catalog := must((&copytest.Restore{API: r}).Run(r.ctx, c))
		if catalog.GetFrozen() != (missing > 0) || catalog.GetFreeze().GetMissingEvents() != int64(missing) {
			t.Errorf("got %v, want %d events missing", catalog, missing)
		}
		r.wantCursor(c.Last.GetEventCursor(), pb.CursorState_CURSOR_STATE_CURRENT)
		r.wantCounts("a", 0, 3)
		r.wantConsistent()
	}
}

func TestChangeOfStockThatIsLeftOutKeepsTheCatalogFrozen(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	c := r.backup()
	must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "breakage", Delta: -9}))
	restore := &copytest.Restore{API: r}
	catalog := must(restore.Run(r.ctx, c))
	if left := restore.Progress.GetLeftOut(); !catalog.GetFrozen() || len(left) != 1 || left[0].GetEvent().GetRequestId() != "breakage" {
		t.Errorf("got %v, and left out %v", catalog, left)
	}
}

func TestRestoreStaysFrozenWhenAskedOrGivenAPoint(t *testing.T) {
	t.Parallel()
	for _, request := range []*pb.PrepareRestoreRequest{{StayFrozen: true}, {UntilSequence: new(int64(1))}} {
		r := newManualRig(t, realRedis.start(t), usualCalls)
		r.init("a", 10)
		if catalog := must((&copytest.Restore{API: r, Request: request}).Run(r.ctx, r.backup())); !catalog.GetFrozen() {
			t.Errorf("with %v got %v, want it frozen", request, catalog)
		}
	}
}
