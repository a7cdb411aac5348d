package store_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func (r *rig) initHall(sku string, rows ...*pb.Row) {
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: sku, Rows: rows}))
}

func seatsText(seats []*pb.Seat) string {
	var texts []string
	for _, seat := range seats {
		texts = append(texts, strings.TrimSuffix(fmt.Sprintf("%s%d=%s", seat.GetRow(), seat.GetNumber(), seat.GetLabel()), "="))
	}
	return strings.Join(texts, " ")
}

// itemsText describes items as "sku=quantity seats", joined by commas.
func itemsText(items []*pb.Item) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, strings.TrimSpace(fmt.Sprintf("%s=%d %s", item.GetSku(), item.GetQuantity(), seatsText(item.GetSeats()))))
	}
	return strings.Join(texts, ", ")
}

func (r *rig) wantTaken(request *pb.ReserveRequest, want string) {
	r.t.Helper()
	if got := itemsText(r.reserve(request, reserved).GetReservation().GetItems()); got != want {
		r.t.Fatalf("%v took %q, want %q", request, got, want)
	}
}

func (r *rig) wantItems(id, want string) {
	r.t.Helper()
	if got := itemsText(must(r.GetReservation(r.ctx, &pb.GetReservationRequest{ReservationId: id})).GetReservation().GetItems()); got != want {
		r.t.Fatalf("%s has %q, want %q", id, got, want)
	}
	r.wantConsistent()
}

func seated(sku string, seats ...*pb.Seat) *pb.Item { return &pb.Item{Sku: sku, Seats: seats} }

func TestCouplesFillEvenRows(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	for _, size := range []int32{8, 10, 40} {
		sku := fmt.Sprint("hall", size)
		r.initHall(sku, &pb.Row{Name: "A", Seats: size})
		for party, left := int64(4), int64(size); left > 0; party, left = 2, left-party {
			r.reserve(orderOf(fmt.Sprint(sku, left), item(sku, party)), reserved)
		}
	}
}

func TestTicketTypesShareAHallAndSitTogether(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		r.initHall("hall", &pb.Row{Name: "A", Seats: 6}, &pb.Row{Name: "B", Seats: 4})
		for range 2 {
			r.initWith("adult", 10, nil, item("hall", 1))
		}
		r.initWith("child", 3, nil, item("hall", 1))
		family := func(id string) *pb.ReserveRequest { return orderOf(id, item("adult", 2), item("child", 1)) }
		r.wantTaken(orderOf("named", item("adult", 1), seated("child", &pb.Seat{Row: "A", Number: 1})), "adult=1 A4, child=1 A1")
		r.wantTaken(family("first"), "adult=2 B1 B2, child=1 B3")
		if got := r.reserve(family("second"), soldOut).GetRefusal(); got.GetSku() != "hall" {
			t.Errorf("got %v, want the hall to have no three seats together", got)
		}
		got := r.reserve(orderOf("taken", seated("adult", &pb.Seat{Row: "A", Number: 1}, &pb.Seat{Row: "A", Number: 2})), soldOut).GetRefusal()
		if seatsText(got.GetSeats()) != "A1" {
			t.Errorf("got %v, want A1 to be named as taken", got)
		}
		twice := &pb.Seat{Row: "A", Number: 2}
		wantReason(t, errorOf(r.Reserve(r.ctx, orderOf("twice", seated("adult", twice), seated("child", twice)))), invalid)

		must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "first", RequestId: "back"}))
		must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "child", RequestId: "quota", Delta: 1}))
		r.wantTaken(family("second"), "adult=2 B1 B2, child=1 B3")
		r.wantCounts("hall", 0, 5)
		r.retain(time.Second)
		r.pruneAt(time.Hour)
		r.wantConsistent()

		r.initHall("other", &pb.Row{Name: "A", Seats: 1})
		for _, pools := range [][]*pb.Item{{item("hall", 2)}, {item("hall", 1), item("other", 1)}} {
			wantReason(t, errorOf(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "bad", Quantity: new(int64(1)), DrawsFrom: pools})), invalid)
		}
	})
}

func TestLabelsAndAisles(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		r.initHall("hall", &pb.Row{Name: "Z", Seats: 1}, &pb.Row{Name: "A", Labels: strings.Fields("7 5 3 1 2 4 6 8"), Aisles: []int32{4}})
		r.reserve(orderOf("five", item("hall", 5)), soldOut)
		r.wantTaken(orderOf("pair", item("hall", 2)), "hall=2 A3=3 A4=1")
		r.wantTaken(orderOf("by label", seated("hall", &pb.Seat{Row: "A", Label: "8"}, &pb.Seat{Row: "A", Label: "7"})), "hall=2 A1=7 A8=8")
		for _, seat := range []*pb.Seat{{Row: "A", Label: "9"}, {Row: "A", Number: 2, Label: "2"}, {Row: "Z", Label: "1"}} {
			wantReason(t, errorOf(r.Reserve(r.ctx, orderOf("wrong", seated("hall", seat)))), pb.ErrorReason_ERROR_REASON_SEAT_NOT_FOUND)
		}
		if got := r.reserve(orderOf("taken", seated("hall", &pb.Seat{Row: "A", Label: "1"})), soldOut).GetRefusal(); seatsText(got.GetSeats()) != "A4=1" {
			t.Errorf("got %v, want the seat with its label", got)
		}
		back := must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "pair", RequestId: "one", Items: []*pb.Item{seated("hall", &pb.Seat{Row: "A", Label: "1"})}}))
		if got := itemsText(back.GetReservation().GetReturned()); got != "hall=1 A4=1" {
			t.Errorf("%q came back, want the seat labelled 1", got)
		}
		r.reserve(orderOf("across", item("hall", 4)), soldOut)
		r.wantTaken(orderOf("named across", seated("hall", &pb.Seat{Row: "A", Number: 4}, &pb.Seat{Row: "A", Number: 5})), "hall=2 A4=1 A5=2")
		r.wantConsistent()
	})
}

func TestRowsAreAddedInMidSale(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	first := &pb.Row{Name: "A", Seats: 2}
	r.initHall("hall", first)
	r.sell("full", "hall", 2)
	r.reserve(waitingOrder("waiter", item("hall", 2)), pb.Outcome_OUTCOME_WAITING)
	watch := must(r.WatchSeats(r.ctx, &pb.WatchSeatsRequest{Sku: "hall"}))
	must(watch.Recv())

	rows := []*pb.Row{{Name: "B", Labels: []string{"x", "y"}}, {Name: "C", Seats: 4, Aisles: []int32{2}}}
	for _, want := range []bool{true, false} {
		if got := must(r.AddRows(r.ctx, &pb.AddRowsRequest{Sku: "hall", Rows: rows})); got.GetAdded() != want || got.GetStock().GetTotal() != 8 {
			t.Errorf("got %v, want 8 seats and added to be %v", got, want)
		}
	}
	r.wantItems("waiter", "hall=2 B1=x B2=y")
	if got := must(watch.Recv()).GetRows(); len(got) != 2 || len(got[0].GetLabels()) != 2 || got[1].GetIndex() != 2 || len(got[1].GetAisles()) != 1 {
		t.Errorf("the watch got %v, want the two new rows", got)
	}
	wantReason(t, errorOf(r.AddRows(r.ctx, &pb.AddRowsRequest{Sku: "hall", Rows: []*pb.Row{{Name: "D", Seats: 1}, first}})), pb.ErrorReason_ERROR_REASON_SKU_EXISTS)
	r.initHall("hall", first) // This is still a repeat.
	r.init("plain", 1)
	wantReason(t, errorOf(r.AddRows(r.ctx, &pb.AddRowsRequest{Sku: "plain", Rows: rows})), invalid)
}

func TestOverrideIgnoresEveryRuleButNotTheStock(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	rules := &pb.Rules{PerBuyerLimit: 1, MaxPerOrder: 1, Paused: true, OpenTime: timestamppb.New(epoch.Add(time.Hour))}
	r.initWith("a", 10, rules)
	must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Rules: rules}))
	staff := func(id, buyer string, units int64) *pb.ReserveRequest {
		request := holdOf(id, time.Second, item("a", units))
		request.BuyerId, request.Override = buyer, true
		return request
	}
	results := r.batch(staff("block", "", 3), staff("same", "", 3), cart("", "public", "bob", time.Second, "a"), staff("named", "ann", 3), staff("too many", "", 3))
	for i, want := range []pb.Outcome{reserved, reserved, pb.Outcome_OUTCOME_NOT_OPEN, reserved, soldOut} {
		if got := results[i].GetResponse(); got.GetOutcome() != want || got.GetReservation().GetOverride() != (want == reserved) {
			t.Errorf("order %d got %v, want %v", i, results[i], want)
		}
	}
	wantReason(t, errorOf(r.Reserve(r.ctx, holdOf("block", time.Second, item("a", 3)))), idReused)
	r.setClock(epoch.Add(time.Second))
	must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "block", Reacquire: true}))
	r.wantCounts("a", 0, 3)
	r.wantConsistent()
}

func TestCatalogsByPrefix(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	for _, name := range []string{"org6.z", "org7", "org7.", "org7.a", "org7.b", "org70.a", "org8"} {
		must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Catalog: name}))
	}
	var got []string
	for request := (&pb.ListCatalogsRequest{Prefix: "org7.", PageSize: 2}); ; {
		page := must(r.ListCatalogs(r.ctx, request))
		for _, catalog := range page.GetCatalogs() {
			got = append(got, catalog.GetName())
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			break
		}
	}
	if strings.Join(got, " ") != "org7. org7.a org7.b" {
		t.Errorf("got %q", got)
	}
}

func TestEventsOfSomeKindsSayWhoPausedAndWhy(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 5000)
	r.fill("before", "a", 2000, 0)
	must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{PerBuyerLimit: 1}, Reason: "touts"}))
	must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Rules: &pb.Rules{Paused: true}, Reason: "fire alarm"}))
	r.init("b", 1)
	stream := must(r.ReadEvents(r.ctx, &pb.ReadEventsRequest{Kinds: []pb.EventKind{pb.EventKind_EVENT_KIND_RULES_SET, pb.EventKind_EVENT_KIND_CATALOG_UPDATED}}))
	var reasons []string
	var cursor string
	for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
		for _, event := range message.GetEvents() {
			reasons = append(reasons, event.GetReason())
		}
		cursor = message.GetCursor()
	}
	if rest := must(r.events("", cursor)); strings.Join(reasons, ", ") != "touts, fire alarm" || cursor == "" || len(rest) > 0 {
		t.Errorf("got the reasons %q, and %d events after the cursor %q", reasons, len(rest), cursor)
	}
}
