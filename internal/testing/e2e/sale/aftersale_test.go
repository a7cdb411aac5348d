package sale_test

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// exchange is an order that gives back all of a sale.
func (s *shop) exchange(id, sale string, items ...*pb.Item) *pb.ReserveRequest {
	request := s.order(id, items...)
	request.Exchange = &pb.Exchange{ReservationId: sale}
	return request
}

func (s *shop) swapHold(id, old string, items ...*pb.Item) *pb.ReserveRequest {
	request := s.hold(id, "", time.Hour, items...)
	request.Replaces = old
	return request
}

// giveBack returns items. The request id defaults to the reservation's id, so a second return needs its own.
func (s *shop) giveBack(request *pb.ReturnItemsRequest) error {
	request.Catalog, request.RequestId = s.catalog, cmp.Or(request.GetRequestId(), request.GetReservationId())
	return errorOf(s.api().ReturnItems(s.ctx, request))
}

func (s *shop) ship(id string, items ...*pb.Item) error {
	return errorOf(s.api().ShipItems(s.ctx, &pb.ShipItemsRequest{Catalog: s.catalog, ReservationId: id, RequestId: id, Items: items}))
}

func (s *shop) payLate(id string) error {
	return errorOf(s.api().Confirm(s.ctx, &pb.ConfirmRequest{Catalog: s.catalog, ReservationId: id, Reacquire: true}))
}

func (s *shop) countShelf(sku string, onHand int64, at time.Time) (*pb.SetTotalResponse, error) {
	return s.api().SetTotal(s.ctx, &pb.SetTotalRequest{Catalog: s.catalog, Sku: sku, OnHand: &onHand, CountTime: timestamppb.New(at)})
}

// lapsed leaves a hold that has expired, by a buyer of the same name.
func (s *shop) lapsed(id string, items ...*pb.Item) {
	s.wantOutcome(s.hold(id, id, time.Millisecond, items...), reserved)
	proctest.Eventually(s.t, "the hold to expire", func() bool { return s.lookUp(id).GetState() != pb.State_STATE_HELD })
}

func TestGivingUpUnitsIsNeverRefused(t *testing.T) {
	newSite(t).runAudited(t, map[string]func(*shop){
		"after the closing": func(s *shop) {
			s.init("a", 5)
			s.init("b", 5)
			s.wantOutcome(s.hold("both", "", time.Hour, item("a", 2), item("b", 2)), reserved)
			s.closeIn("a", 0)
			s.wantOutcome(s.swapHold("more", "both", item("a", 3)), pb.Outcome_OUTCOME_CLOSED)
			s.wantOutcome(s.swapHold("less", "both", item("a", 2)), reserved)
			s.want("held of a", s.counts("a").GetHeld(), 2)
			s.wantCounts("b", 0, 5)
		},
		"in a shortfall": func(s *shop) {
			s.init("a", 10)
			s.wantOutcome(s.hold("one", "", time.Hour, item("a", 5)), reserved)
			s.wantOutcome(s.hold("two", "", time.Hour, item("a", 5)), reserved)
			s.ok(errorOf(s.api().SetTotal(s.ctx, &pb.SetTotalRequest{Catalog: s.catalog, Sku: "a", Total: new(int64(6)), Version: 1})))
			s.wantOutcome(s.swapHold("less", "one", item("a", 3)), reserved)
			s.want("shortfall", s.counts("a").GetShortfall(), 2)
		},
	})
}

func TestLatePayments(t *testing.T) {
	newSite(t).runAudited(t, map[string]func(*shop){
		"keep their id, also after the closing": func(s *shop) {
			s.init("a", 2)
			s.lapsed("ada", item("a", 1))
			s.lapsed("bob", item("a", 1))
			s.wantCode(s.confirm("ada"), codes.FailedPrecondition)
			s.ok(s.payLate("ada"))
			s.closeIn("a", 0)
			s.ok(s.payLate("bob"))
			s.ok(s.payLate("bob"))
			s.wantState(pb.State_STATE_SOLD, "ada", "bob")
			s.wantCounts("a", 2, 0)
		},
		"are ruled out by a release, so that the shop can refund": func(s *shop) {
			s.init("a", 1)
			s.lapsed("ada", item("a", 1))
			s.ok(s.release("ada"))
			s.wantCode(s.payLate("ada"), codes.FailedPrecondition)
			s.wantCounts("a", 0, 1)
		},
		"need the same seats": func(s *shop) {
			s.initRow("stalls", 9)
			s.lapsed("ada", inRow("stalls", 1, 2))
			s.lapsed("bob", inRow("stalls", 2, 3))
			s.ok(s.payLate("ada"))
			s.wantCode(s.payLate("bob"), codes.FailedPrecondition)
			s.wantOutcome(s.order("rival", inRow("stalls", 1)), soldOut)
			s.wantCounts("stalls", 2, 7)
		},
		"keep to the limit and the pool": func(s *shop) {
			s.init("hall", 2)
			s.initDrawing("a", 9, "hall")
			s.limitTo("hall", 1)
			s.lapsed("ada", item("a", 1))
			s.lapsed("bob", item("a", 1))
			s.wantOutcome(s.hold("ada again", "ada", time.Hour, item("hall", 1)), reserved)
			s.wantCode(s.payLate("ada"), codes.FailedPrecondition)
			s.wantOutcome(s.hold("cy", "cy", time.Hour, item("hall", 1)), reserved)
			s.wantCode(s.payLate("bob"), codes.FailedPrecondition)
		},
		"never jump the list, even behind a pause": func(s *shop) {
			s.init("a", 1)
			s.lapsed("late", item("a", 1))
			s.wantOutcome(s.hold("rival", "", time.Hour, item("a", 1)), reserved)
			s.join("waiter", item("a", 1))
			s.setPaused("a", true)
			s.ok(s.release("rival"))
			s.wantCode(s.payLate("late"), codes.FailedPrecondition)
			s.wantCode(s.payLate("waiter"), codes.FailedPrecondition)
			s.setPaused("a", false)
			s.wantOffers("waiter")
		},
		"are not for a released hold, or a waiter who had no offer": func(s *shop) {
			s.init("a", 1)
			s.wantOutcome(s.hold("released", "", time.Hour, item("a", 1)), reserved)
			s.join("waiter", item("a", 1))
			s.closeIn("a", 0)
			s.ok(s.release("released"))
			s.wantCode(s.payLate("released"), codes.FailedPrecondition)
			s.wantCode(s.payLate("waiter"), codes.FailedPrecondition)
			s.wantCounts("a", 0, 1)
		},
	})
}

func TestExchanges(t *testing.T) {
	newSite(t).runAudited(t, map[string]func(*shop){
		"change a size when the pool is sold out": func(s *shop) {
			s.init("boots", 1)
			s.initDrawing("42", 1, "boots")
			s.initDrawing("43", 1, "boots")
			s.wantOutcome(s.order("paid", item("42", 1)), reserved)
			stop := s.pollFor("43", 20)
			s.wantOutcome(s.exchange("changed", "paid", item("43", 1)), reserved)
			stop()
			s.wantState(pb.State_STATE_RETURNED, "paid")
			s.wantCounts("43", 1, 0)
		},
		"transfer a ticket past the waiting list": func(s *shop) {
			s.initRow("stalls", 1)
			s.limitTo("stalls", 1)
			s.wantOutcome(s.hold("paid", "ada", time.Hour, item("stalls", 1)), reserved)
			s.ok(s.confirm("paid"))
			s.join("waiter", item("stalls", 1))
			gift := s.exchange("gift", "paid", inRow("stalls", 1))
			gift.BuyerId = "bob"
			s.wantOutcome(gift, reserved)
			s.wantOffers()
			s.wantOutcome(s.hold("bob again", "bob", time.Hour, item("stalls", 1)), limited)
			s.wantOutcome(s.hold("ada again", "ada", time.Hour, item("stalls", 1)), soldOut)
		},
		"leave the rest to waiters": func(s *shop) {
			s.init("a", 3)
			s.wantOutcome(s.order("paid", item("a", 3)), reserved)
			waiters := s.lineUp("waiter", 3, item("a", 1))
			results := s.batch(s.exchange("fewer", "paid", item("a", 1)), s.order("next in the batch", item("a", 1)))
			if results[0].GetResponse().GetOutcome() != reserved || results[1].GetResponse().GetOutcome() != soldOut {
				s.t.Errorf("got %v", results)
			}
			s.wantOffers(waiters[:2]...)
		},
		"return nothing when refused": func(s *shop) {
			s.init("a", 1)
			s.init("b", 0)
			s.wantOutcome(s.order("paid", item("a", 1)), reserved)
			s.wantOutcome(s.exchange("changed", "paid", item("b", 1)), soldOut)
			s.wantState(pb.State_STATE_SOLD, "paid")
			s.wantCounts("a", 1, 0)
		},
	})
}

func TestTheShelf(t *testing.T) {
	newSite(t).runAudited(t, map[string]func(*shop){
		"a broken item is never offered": func(s *shop) {
			s.init("pool", 1)
			s.initDrawing("a", 1, "pool")
			s.wantOutcome(s.order("paid", item("a", 1)), reserved)
			s.join("waiter", item("a", 1))
			stop := s.pollFor("pool", 20)
			s.ok(s.giveBack(&pb.ReturnItemsRequest{ReservationId: "paid", WriteOff: true}))
			stop()
			s.wantOffers()
			s.want("totals", s.counts("a").GetTotal()+s.counts("pool").GetTotal(), 0)
		},
		"a count leaves out what was shipped": func(s *shop) {
			s.init("a", 100)
			s.wantOutcome(s.order("paid", item("a", 30)), reserved)
			s.ok(s.ship("paid"))
			s.ok(errorOf(s.countShelf("a", 70, time.Now())))
			s.wantCounts("a", 30, 70)
		},
		"a count from before a shipment is corrected": func(s *shop) {
			s.init("a", 100)
			s.wantOutcome(s.order("paid", item("a", 30)), reserved)
			counted := time.Now()
			s.ok(s.ship("paid"))
			s.ok(errorOf(s.countShelf("a", 90, counted)))
			s.wantCounts("a", 30, 60)
			s.wantCode(errorOf(s.countShelf("a", 100, counted.Add(-time.Microsecond))), codes.FailedPrecondition)
		},
		"a request id is for one amount": func(s *shop) {
			s.init("a", 100)
			s.wantOutcome(s.order("paid", item("a", 9)), reserved)
			s.ok(s.ship("paid", item("a", 1)))
			s.wantCode(s.ship("paid", item("a", 2)), codes.AlreadyExists)
			s.ok(s.giveBack(&pb.ReturnItemsRequest{ReservationId: "paid", Items: []*pb.Item{item("a", 1)}}))
			s.wantCode(s.giveBack(&pb.ReturnItemsRequest{ReservationId: "paid", Items: []*pb.Item{item("a", 2)}}), codes.AlreadyExists)
			s.wantCode(s.giveBack(&pb.ReturnItemsRequest{ReservationId: "paid", Items: []*pb.Item{item("a", 1)}, WriteOff: true}), codes.AlreadyExists)
			s.wantExit(0, "adjust", "a", "--add", "5", "--request-id", "truck")
			s.wantExit(3, "adjust", "a", "--remove", "50", "--request-id", "truck")
			s.wantCode(errorOf(s.api().AdjustStock(s.ctx, &pb.AdjustStockRequest{Catalog: s.catalog, Sku: "a", RequestId: "truck", Delta: -50})), codes.AlreadyExists)
			s.wantCounts("a", 8, 97)
		},
	})
}

// wantExit runs inventoryctl on the shop, and returns its standard output.
func (s *shop) wantExit(want int, args ...string) string {
	s.t.Helper()
	args = append([]string{"--addr", s.replicas[0].Addr(), "--addr", s.replicas[1].Addr(), "-c", s.catalog}, args...)
	cmd := exec.Command(proctest.Binary(s.t, proctest.Inventoryctl), args...)
	cmd.Env = append(cmd.Environ(), proctest.QuickExit)
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != want {
		s.t.Errorf("inventoryctl %v: %v, want exit code %d", args, err, want)
	}
	return string(out)
}

func TestMetadataReachesTheLedgerAsText(t *testing.T) {
	s := newSite(t).newShop(t)
	s.init("a", 0)
	const note = "=1+1\t\r\n\x1b[2J\x1f\u202e\"<b>"
	order := s.waiter("ada", item("a", 1))
	order.Metadata = map[string]string{"price": "19.90", "=note": note}
	s.wantOutcome(order, onTheList)
	order.Metadata = map[string]string{"price": "0"}
	s.wantOutcome(order, onTheList)
	s.addUnits("a", 1)
	s.ok(errorOf(s.api().Confirm(s.ctx, &pb.ConfirmRequest{Catalog: s.catalog, ReservationId: "ada", Metadata: map[string]string{"payment": "p-1"}})))

	want := map[string]string{"price": "19.90", "=note": note, "payment": "p-1"}
	if got := s.eventsOf(pb.EventKind_EVENT_KIND_CONFIRMED)[0].GetReservation().GetMetadata(); !maps.Equal(got, want) {
		t.Errorf("the ledger has %q, want %q", got, want)
	}
	for _, command := range []string{"reservation ada", "reservation ada --json", "reservations", "orders ada", "events", "events --json", "sales"} {
		out := s.wantExit(0, strings.Fields(command)...)
		if !strings.Contains(out, "ada") || strings.ContainsAny(out, "\x1b\x1f\u202e") {
			t.Errorf("%s printed %q", command, out)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(s.wantExit(0, "sales"))).ReadAll()
	s.ok(err)
	var exported map[string]string
	if s.ok(json.Unmarshal([]byte(rows[1][slices.Index(rows[0], "metadata")]), &exported)); !maps.Equal(exported, want) {
		t.Errorf("the export has %q, want %q", exported, want)
	}
	s.audit()
}
