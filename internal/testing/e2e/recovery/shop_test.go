package recovery_test

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/inventoryd/inventoryd/client"
)

func items(sku string, quantity int64) []client.Item {
	return []client.Item{{SKU: sku, Quantity: quantity}}
}

// The shop's requests, which tests send again after a restore.
var (
	adasBoots = client.Order{ID: "ada-1", Buyer: "ada", Items: items("boot", 2), Metadata: map[string]string{"price": "4.50"}}
	delivery  = client.Adjustment{SKU: "boot", Delta: 5, RequestID: "delivery-1"}
)

func waiter(n int) client.Order {
	return client.Order{ID: fmt.Sprint("waiter-", n), Buyer: fmt.Sprint("fan-", n), Items: items("poster", 1), Hold: time.Hour, Wait: time.Hour}
}

func (r *rig) stock(stock client.NewStock) {
	r.Helper()
	_, _, err := r.shop.InitStockWith(r.Context(), stock)
	r.check(err)
}

func (r *rig) reserve(order client.Order) *client.Reservation {
	r.Helper()
	return must(r.shop.Reserve(r.Context(), order))(r)
}

// openShop makes the stock, and the first orders.
func (r *rig) openShop() {
	r.Helper()
	_, _, err := r.shop.InitStock(r.Context(), "boot", 100, client.PerBuyerLimit(2))
	r.check(err)
	r.stock(client.NewStock{SKU: "poster", Quantity: 1})
	r.stock(client.NewStock{SKU: "stalls", Rows: []client.Row{{Name: "A", Seats: 6}, {Name: "B", Seats: 6}}})
	_, _, err = r.shop.CreateReader(r.Context(), "mailer", false)
	r.check(err)
	r.reserve(client.Order{ID: "poster-1", Items: items("poster", 1)})
	r.reserve(client.Order{ID: "seats-1", Items: items("stalls", 3), Hold: time.Hour})
	r.reserve(waiter(1))
}

// trade adds what wantShopGoesOn relies on.
func (r *rig) trade() {
	r.Helper()
	r.reserve(adasBoots)
	must(r.shop.Confirm(r.Context(), "seats-1"))(r)
	r.reserve(client.Order{ID: "seats-2", Items: items("stalls", 2), Hold: time.Hour})
	r.reserve(waiter(2))
	_, _, err := r.shop.AdjustStock(r.Context(), delivery)
	r.check(err)
}

// contents is all that the API shows of a catalog.
type contents struct {
	Stock        []*client.Stock
	Reservations []*client.Reservation
	Events       []*client.Event
}

func collect[T any](r *rig, all iter.Seq2[T, error]) (values []T) {
	r.Helper()
	for value, err := range all {
		r.check(err)
		values = append(values, value)
	}
	return values
}

func (r *rig) contents() contents {
	r.Helper()
	c := contents{
		Stock:        collect(r, r.shop.ListStock(r.Context())),
		Reservations: collect(r, r.shop.ListReservations(r.Context(), client.Filter{})),
		Events:       collect(r, r.shop.ReadEvents(r.Context(), "")),
	}
	slices.SortFunc(c.Reservations, func(a, b *client.Reservation) int { return cmp.Compare(a.GetReservationId(), b.GetReservationId()) })
	return c
}

// wantContents allows further events only if they record a freeze or a thaw.
func (r *rig) wantContents(want contents) {
	r.Helper()
	got := r.contents()
	if n := len(want.Events); len(got.Events) > n {
		got.Events = append(got.Events[:n], slices.DeleteFunc(got.Events[n:], func(e *client.Event) bool {
			return e.GetKind() == client.EventCatalogFrozen || e.GetKind() == client.EventCatalogThawed
		})...)
	}
	if diff := gocmp.Diff(want, got, protocmp.Transform()); diff != "" {
		r.Fatalf("the catalog is not as it was (-want +got):\n%s", diff)
	}
	r.wantAuditPasses()
}

func (r *rig) wantAuditPasses() {
	r.Helper()
	if report := must(r.shop.Audit(r.Context()))(r); !report.GetConsistent() {
		r.Fatalf("audit: %v", report)
	}
}

func (r *rig) wantSold(sku string, want int64) {
	r.Helper()
	if got := must(r.shop.GetSold(r.Context(), sku))(r); got.GetSold() != want {
		r.Errorf("%s has %v, want %d sold", sku, got, want)
	}
}

func (r *rig) wantFrozen() {
	r.Helper()
	if _, err := r.shop.Reserve(r.Context(), client.Order{Items: items("stalls", 1)}); !errors.Is(err, client.ErrFrozen) {
		r.Fatalf("an order got %v, but the catalog should be frozen", err)
	}
}

// wantShopGoesOn checks that a shop that has traded is as it was, and acts on what it knew.
func (r *rig) wantShopGoesOn(before contents) {
	r.Helper()
	ctx := r.Context()
	r.wantContents(before)

	r.reserve(adasBoots)
	if _, replayed, err := r.shop.AdjustStock(ctx, delivery); !replayed {
		r.Errorf("the delivery was not a replay: %v", err)
	}
	if _, err := r.shop.Reserve(ctx, client.Order{Buyer: "ada", Items: items("boot", 1)}); !errors.Is(err, client.ErrBuyerLimit) {
		r.Errorf("an order over the limit got %v", err)
	}
	r.wantContents(before)

	must(r.shop.Confirm(ctx, "seats-2"))(r)
	_, _, err := r.shop.ReturnItems(ctx, client.Return{ReservationID: "poster-1"})
	r.check(err)
	must(r.shop.AwaitOffer(ctx, waiter(1).ID))(r)
	if second := must(r.shop.GetReservation(ctx, waiter(2).ID))(r); second.GetState() != client.StateWaiting || second.GetAhead() != 0 {
		r.Errorf("the second waiter is %v", second)
	}

	cursor := before.Events[len(before.Events)-1].GetCursor()
	if later := collect(r, r.shop.ReadEvents(ctx, cursor)); len(later) < 3 || later[len(later)-1].GetKind() != client.EventOffered {
		r.Errorf("a reader that goes on from its cursor gets %v", later)
	}
	must(r.shop.AdvanceReader(ctx, "mailer", cursor))(r)
	r.wantAuditPasses()
}
