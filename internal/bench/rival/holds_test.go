package rival

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	reserved     = inventoryv1.Outcome_OUTCOME_RESERVED
	noStock      = inventoryv1.Outcome_OUTCOME_SOLD_OUT
	limitReached = inventoryv1.Outcome_OUTCOME_BUYER_LIMIT
)

// holdFixture is a HoldServer with ten units each of two SKUs and a buyer limit of three.
type holdFixture struct {
	*HoldServer
	t     *testing.T
	redis *redistest.Server
}

func newHoldFixture(t *testing.T) holdFixture {
	t.Parallel()
	redis := redistest.Start(t, "--appendonly", "no")
	s := holdFixture{NewHoldServer(Config{RedisURL: redis.URL(), Pool: 8}), t, redis}
	t.Cleanup(func() { s.Close() })
	for _, name := range []string{sku, "other"} {
		if _, err := s.InitStock(t.Context(), &inventoryv1.InitStockRequest{Catalog: catalog, Sku: name, Quantity: new(int64(10))}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := s.UpdateCatalog(t.Context(), &inventoryv1.UpdateCatalogRequest{Catalog: catalog, Rules: &inventoryv1.Rules{PerBuyerLimit: 3}}); err != nil {
		t.Fatal(err)
	}
	return s
}

func hold(id, buyer string, quantity int64, d time.Duration, more ...*inventoryv1.Item) *inventoryv1.ReserveRequest {
	r := order(id, quantity)
	r.BuyerId, r.Hold, r.Items = buyer, durationpb.New(d), append(r.Items, more...)
	return r
}

func (s holdFixture) wantOutcome(r *inventoryv1.ReserveRequest, want inventoryv1.Outcome) {
	s.t.Helper()
	if response, err := s.Reserve(s.t.Context(), r); response.GetOutcome() != want {
		s.t.Errorf("%s: got %v, %v; want %v", r.ReservationId, response, err, want)
	}
}

func (s holdFixture) wantPayment(id string, want codes.Code) {
	s.t.Helper()
	if _, err := s.Confirm(s.t.Context(), &inventoryv1.ConfirmRequest{Catalog: catalog, ReservationId: id}); status.Code(err) != want {
		s.t.Errorf("paying %s: got %v, want %v", id, err, want)
	}
}

// storedCounts is what Redis has for the first SKU.
type storedCounts struct{ available, held, sold, events, indexed int64 }

func (s holdFixture) storedCounts() storedCounts {
	counts, err := s.GetSold(s.t.Context(), &inventoryv1.GetSoldRequest{Catalog: catalog, Sku: sku})
	if err != nil {
		s.t.Fatal(err)
	}
	return storedCounts{counts.Available, counts.Held, counts.Sold, s.redis.Do("XLEN", ledgerKey(catalog)).(int64), s.redis.Do("ZCARD", expiryKey(catalog)).(int64)}
}

func (s holdFixture) wantCounts(want storedCounts) {
	s.t.Helper()
	if got := s.storedCounts(); got != want {
		s.t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestHoldAndPaymentCountOnce(t *testing.T) {
	s := newHoldFixture(t)
	for range 2 {
		s.wantOutcome(hold("a", "ann", 2, time.Hour), reserved)
		s.wantCounts(storedCounts{available: 8, held: 2, events: 1, indexed: 1})
	}
	for range 2 {
		s.wantPayment("a", codes.OK)
		s.wantCounts(storedCounts{available: 8, sold: 2, events: 2})
	}
	s.wantPayment("never held", codes.NotFound)
	if _, err := s.Reserve(t.Context(), hold("a", "ann", 1, time.Hour)); status.Code(err) != codes.AlreadyExists {
		t.Errorf("another order under the same id: %v", err)
	}
}

func TestRefusedHoldTakesNothing(t *testing.T) {
	s := newHoldFixture(t)
	s.wantOutcome(hold("a", "ann", 1, time.Hour, &inventoryv1.Item{Sku: "other", Quantity: 11}), noStock)
	s.wantOutcome(hold("b", "ann", 1, time.Hour, &inventoryv1.Item{Sku: "other", Quantity: 1}), reserved)
	s.wantOutcome(hold("c", "ann", 2, time.Hour), limitReached)
	s.wantOutcome(hold("d", "ann", 1, time.Hour), reserved)
	s.wantCounts(storedCounts{available: 8, held: 2, events: 2, indexed: 2})
}

func TestExpiredHoldFreesUnitsAndAllowance(t *testing.T) {
	s := newHoldFixture(t)
	s.wantOutcome(hold("a", "ann", 3, time.Millisecond), reserved)
	time.Sleep(2 * time.Millisecond)
	s.wantPayment("a", codes.FailedPrecondition)
	proctest.Eventually(t, "the sweep", func() bool { return s.storedCounts() == storedCounts{available: 10, events: 2} })
	s.wantOutcome(hold("a", "ann", 3, time.Millisecond), inventoryv1.Outcome_OUTCOME_ENDED)
	s.wantOutcome(hold("b", "ann", 3, time.Hour), reserved)
}

func TestHoldsOfACrowdAreExactlyTheStock(t *testing.T) {
	s := newHoldFixture(t)
	var wins atomic.Int64
	var buyers sync.WaitGroup
	for i := range 50 {
		buyers.Go(func() {
			id := strconv.Itoa(i)
			if response, _ := s.Reserve(t.Context(), hold(id, id, 1, time.Hour)); response.GetOutcome() == reserved {
				wins.Add(1)
				s.wantPayment(id, codes.OK)
			}
		})
	}
	if buyers.Wait(); wins.Load() != 10 {
		t.Errorf("%d buyers won the 10 units", wins.Load())
	}
	s.wantCounts(storedCounts{sold: 10, events: 20})
}
