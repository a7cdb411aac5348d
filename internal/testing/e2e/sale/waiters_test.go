package sale_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	onTheList = pb.Outcome_OUTCOME_WAITING
	offered   = pb.EventKind_EVENT_KIND_OFFERED
)

// waiter is an order that will wait for a day, by a buyer of the same name.
func (s *shop) waiter(id string, items ...*pb.Item) *pb.ReserveRequest {
	request := s.hold(id, id, time.Hour, items...)
	request.Wait = durationpb.New(24 * time.Hour)
	return request
}

func (s *shop) join(id string, items ...*pb.Item) {
	s.t.Helper()
	s.wantOutcome(s.waiter(id, items...), onTheList)
}

// lineUp puts n waiters on the list, one after another, and returns their ids.
// The ids count down, so that a list sorted by id would fail the test.
func (s *shop) lineUp(prefix string, n int, items ...*pb.Item) (ids []string) {
	s.t.Helper()
	for i := range n {
		ids = append(ids, fmt.Sprintf("%s%04d", prefix, n-i))
		s.join(ids[i], items...)
	}
	return ids
}

func (s *shop) lookUp(id string) *pb.Reservation {
	response, err := s.api().GetReservation(s.ctx, &pb.GetReservationRequest{Catalog: s.catalog, ReservationId: id})
	s.ok(err)
	return response.GetReservation()
}

func (s *shop) wantState(want pb.State, ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		if got := s.lookUp(id).GetState(); got != want {
			s.t.Errorf("%s is %v, want %v", id, got, want)
		}
	}
}

func (s *shop) wantAhead(id string, want int64) {
	s.t.Helper()
	if got := s.lookUp(id); got.Ahead == nil || got.GetAhead() != want {
		s.t.Errorf("got %v, want %d ahead", got, want)
	}
}

// eventsOf returns the ledger's events of one kind.
func (s *shop) eventsOf(kind pb.EventKind) (events []*pb.Event) {
	for event, err := range s.sdk().ReadEvents(s.ctx, "") {
		if s.ok(err); event.GetKind() == kind {
			events = append(events, event)
		}
	}
	return events
}

// offers returns who has had an offer, in the order of the ledger.
func (s *shop) offers() (ids []string) {
	for _, event := range s.eventsOf(offered) {
		ids = append(ids, event.GetReservation().GetReservationId())
	}
	return ids
}

func (s *shop) wantOffers(want ...string) {
	s.t.Helper()
	if got := s.offers(); !slices.Equal(got, want) {
		s.t.Errorf("offers went to %v, want %v", got, want)
	}
}

// wantCause checks why the ledger says that a waiter ended.
func (s *shop) wantCause(id string, want pb.Outcome) {
	s.t.Helper()
	s.wantState(pb.State_STATE_EXPIRED, id)
	if !slices.ContainsFunc(s.eventsOf(pb.EventKind_EVENT_KIND_EXPIRED), func(e *pb.Event) bool {
		return e.GetReservation().GetReservationId() == id && e.GetCause() == want
	}) {
		s.t.Errorf("no event says that %s ended for %v", id, want)
	}
}

func (s *shop) awaitWaiting(sku string, want int64) {
	s.t.Helper()
	proctest.Eventually(s.t, fmt.Sprint(want, " waiters"), func() bool { return s.counts(sku).GetWaiting() == want })
}

func (s *shop) addUnits(sku string, units int64) {
	id := fmt.Sprint("truck", s.calls.Add(2))
	s.ok(errorOf(s.api().AdjustStock(s.ctx, &pb.AdjustStockRequest{Catalog: s.catalog, Sku: sku, RequestId: id, Delta: units})))
}

// setRule sets one rule of a SKU, or of the catalog for the empty SKU.
func (s *shop) setRule(sku, name string, rules *pb.Rules) {
	mask := &fieldmaskpb.FieldMask{Paths: []string{"rules." + name}}
	if sku == "" {
		s.ok(errorOf(s.api().UpdateCatalog(s.ctx, &pb.UpdateCatalogRequest{Catalog: s.catalog, Rules: rules, UpdateMask: mask})))
	} else {
		s.ok(errorOf(s.api().SetRules(s.ctx, &pb.SetRulesRequest{Catalog: s.catalog, Sku: sku, Rules: rules, UpdateMask: mask})))
	}
}

func (s *shop) setPaused(sku string, paused bool) {
	s.setRule(sku, "paused", &pb.Rules{Paused: paused})
}

func (s *shop) limitTo(sku string, units int64) {
	s.setRule(sku, "per_buyer_limit", &pb.Rules{PerBuyerLimit: units})
}

func (s *shop) openIn(sku string, d time.Duration) {
	s.setRule(sku, "open_time", &pb.Rules{OpenTime: timestamppb.New(time.Now().Add(d))})
}

func (s *shop) closeIn(sku string, d time.Duration) {
	s.setRule(sku, "close_time", &pb.Rules{CloseTime: timestamppb.New(time.Now().Add(d))})
}

func (s *shop) initDrawing(sku string, quantity int64, pool string) {
	s.ok(errorOf(s.api().InitStock(s.ctx, &pb.InitStockRequest{
		Catalog: s.catalog, Sku: sku, Quantity: &quantity, DrawsFrom: []*pb.Item{item(pool, 1)},
	})))
}

func (s *shop) initRow(sku string, length int32) {
	s.ok(errorOf(s.api().InitStock(s.ctx, &pb.InitStockRequest{Catalog: s.catalog, Sku: sku, Rows: []*pb.Row{{Name: "A", Seats: length}}})))
}

// inRow names seats of a SKU that initRow has made.
func inRow(sku string, numbers ...int32) *pb.Item {
	line := &pb.Item{Sku: sku}
	for _, number := range numbers {
		line.Seats = append(line.Seats, &pb.Seat{Row: "A", Number: number})
	}
	return line
}

// runAudited is run with an audit after each test.
func (s *site) runAudited(t *testing.T, tests map[string]func(*shop)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			shop := s.newShop(t)
			test(shop)
			shop.audit()
		})
	}
}
