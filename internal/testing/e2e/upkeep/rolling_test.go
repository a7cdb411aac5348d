package upkeep_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func openReleasedShop(t *testing.T) *shop {
	return joinShop(t, redistest.Start(t), releasedProgram(t, format2Release))
}

func (s *shop) stock(catalog, sku string, units int64) {
	must(s.InitStock(s.t.Context(), &pb.InitStockRequest{Catalog: catalog, Sku: sku, Quantity: &units}))
}

func (s *shop) retain(catalog string, retention time.Duration) {
	must(s.UpdateCatalog(s.t.Context(), &pb.UpdateCatalogRequest{Catalog: catalog, Retention: durationpb.New(retention)}))
}

func hold(catalog, id, buyer string, d time.Duration, skus ...string) *pb.ReserveRequest {
	request := &pb.ReserveRequest{Catalog: catalog, ReservationId: id, BuyerId: buyer, Hold: durationpb.New(d)}
	for _, sku := range skus {
		request.Items = append(request.Items, &pb.Item{Sku: sku, Quantity: 1})
	}
	return request
}

// Each step of an order goes to either release, while both sweep and prune.
func TestReleasesSellSideBySide(t *testing.T) {
	const skus, orders = 150, 1500
	old := openReleasedShop(t)
	both := []*shop{old, old.another()}
	for i := range skus {
		both[i%2].stock("", fmt.Sprint("sku-", i), plenty)
	}
	old.retain("", 2*time.Second)
	var kept atomic.Int64
	each(orders, 16, func(i int) error {
		ctx, id, step := t.Context(), fmt.Sprint(i), func(n int) *shop { return both[i>>n&1] }
		request := hold("", id, fmt.Sprint("buyer", i%3), time.Hour, "sku-0", fmt.Sprint("sku-", 1+i%(skus-1)))
		if i%7 == 0 {
			request.Hold = durationpb.New(time.Millisecond)
		}
		_, reserving := step(0).Reserve(ctx, request)
		if i%7 == 0 {
			return reserving
		}
		_, paying := step(1).Confirm(ctx, &pb.ConfirmRequest{ReservationId: id})
		_, shipping := step(2).ShipItems(ctx, &pb.ShipItemsRequest{ReservationId: id, RequestId: id})
		again, repeating := step(3).ShipItems(ctx, &pb.ShipItemsRequest{ReservationId: id, RequestId: id})
		_, returning := step(4).ReturnItems(ctx, &pb.ReturnItemsRequest{ReservationId: id, RequestId: id, Items: request.GetItems()[1:]})
		_, adjusting := step(5).AdjustStock(ctx, &pb.AdjustStockRequest{Sku: "sku-0", RequestId: id, Delta: 1})
		if kept.Add(1); repeating == nil && !again.GetReplayed() {
			return fmt.Errorf("%s was shipped twice", id)
		}
		return errors.Join(reserving, paying, shipping, repeating, returning, adjusting)
	})
	for _, s := range both {
		if got := must(s.GetSold(t.Context(), &pb.GetSoldRequest{Sku: "sku-0"})); got.GetSold() != kept.Load() || got.GetTotal() != plenty+kept.Load() {
			t.Errorf("after %d sales the counts are %v", kept.Load(), got)
		}
		s.wantConsistent("")
	}
}

// The SDK batches payments across catalogs, which the old replica cannot take.
func TestSDKPaysThroughBothReleases(t *testing.T) {
	const catalogs = 20
	old := openReleasedShop(t)
	c := must(client.New([]string{old.replica.Addr(), old.another().replica.Addr()}))
	defer c.Close()
	for i := range catalogs {
		old.stock(fmt.Sprint(i), "a", plenty)
	}
	each(4000, 100, func(i int) error {
		// Every catalog has the same ids, so a payment that went to the wrong one would show.
		catalog, id := c.Catalog(fmt.Sprint(i%catalogs)), fmt.Sprint(i/catalogs)
		_, err := catalog.Reserve(t.Context(), client.Order{ID: id, Hold: time.Hour, Items: []client.Item{{SKU: "a", Quantity: 1}}})
		if err == nil && i%2 == 0 {
			_, err = catalog.Confirm(t.Context(), id)
		}
		return err
	})
	for i := range int64(catalogs) {
		if got := must(c.Catalog(fmt.Sprint(i)).GetSold(t.Context(), "a")); got.GetSold() != (1-i%2)*4000/catalogs {
			t.Errorf("catalog %d has %v", i, got)
		}
	}
}

// endTwice has the release of format 2 end the hold x twice. The retention must be short, and is then set anew.
func (s *shop) endTwice(ctx context.Context, catalog string, retention time.Duration) {
	const first = 4 * time.Second
	ends := must(s.Reserve(ctx, hold(catalog, "x", "ann", first, "a"))).GetReservation().GetExpireTime().AsTime()
	must(s.Release(ctx, &pb.ReleaseRequest{Catalog: catalog, ReservationId: "x"}))
	proctest.Eventually(s.t, "x to be pruned", func() bool {
		_, err := s.GetReservation(ctx, &pb.GetReservationRequest{Catalog: catalog, ReservationId: "x"})
		return wire.Reason(err) == pb.ErrorReason_ERROR_REASON_RESERVATION_NOT_FOUND
	})
	s.retain(catalog, retention)
	second := time.Until(ends) + time.Second
	must(s.BatchReserve(ctx, &pb.BatchReserveRequest{Requests: []*pb.ReserveRequest{hold(catalog, "x", "ann", second, "a"), hold(catalog, "y", "", second, "a")}}))
	must(s.Extend(ctx, &pb.ExtendRequest{Catalog: catalog, ReservationId: "x", ExpireTime: timestamppb.New(ends.Add(1500 * time.Millisecond))}))
	// Redis is paused meanwhile, so that one sweep meets both of x's entries in the index.
	s.redis.Do("CLIENT", "PAUSE", time.Until(ends.Add(1100*time.Millisecond)).Milliseconds())
	time.Sleep(time.Until(ends.Add(2 * time.Second)))
}

func TestCatalogInWhichAHoldEndedTwiceIsMended(t *testing.T) {
	for name, c := range map[string]struct {
		live      int64 // holds that stay
		retention time.Duration
	}{
		"a count is negative":                  {0, time.Millisecond},
		"a count is too low":                   {1, time.Hour},
		"a count is too low, and it is pruned": {1, time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, old := t.Context(), openReleasedShop(t)
			old.stock("", "a", 3)
			old.retain("", time.Millisecond)
			for range c.live {
				must(old.Reserve(ctx, hold("", "live", "ann", time.Hour, "a")))
			}
			old.endTwice(ctx, "", c.retention)
			proctest.Eventually(t, "the release to miscount", func() bool {
				got, err := old.GetSold(ctx, &pb.GetSoldRequest{Sku: "a"})
				return err != nil || got.GetHeld() < c.live
			})
			if c.live > 0 && c.retention < time.Hour {
				proctest.Eventually(t, "an empty ledger", func() bool { return old.redis.Do("XLEN", "inventory:{default}:ledger") == int64(0) })
			}
			old.replica.Kill()

			s := old.another()
			if audit := must(s.Audit(ctx, &pb.AuditRequest{})); c.live > 0 && audit.GetConsistent() {
				t.Errorf("the audit missed the wrong count: %v", audit)
			}
			if got := must(s.GetSold(ctx, &pb.GetSoldRequest{Sku: "a"})); got.GetHeld() != c.live {
				t.Errorf("the counts are %v, want %d held", got, c.live)
			}
			s.wantConsistent("")
			if !must(s.ThawCatalog(ctx, &pb.ThawCatalogRequest{})).GetThawed() {
				t.Error("the catalog was not frozen")
			}
			for i := range int64(4) {
				if got := must(s.Reserve(ctx, hold("", fmt.Sprint(i), "ann", time.Hour, "a"))); (got.GetRefusal() == nil) != (i < 3-c.live) {
					t.Errorf("order %d got %v", i, got)
				}
			}
			s.wantConsistent("")
		})
	}
}
