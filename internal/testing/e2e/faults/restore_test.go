package faults_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// A shop makes calls about one SKU of the default catalog through one replica.
type shop struct {
	inventoryv1.InventoryServiceClient
	t       *testing.T
	metrics string
}

func openShop(t *testing.T, url string, args ...string) shop {
	metrics := proctest.FreeAddr(t)
	return shop{proctest.API(t, proctest.StartReplica(t, append(args, "--redis", url, "--metrics-listen", metrics)...).Addr()), t, metrics}
}

func check[T any](answer T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return answer
	}
}

func (s shop) stock(quantity int64) {
	s.t.Helper()
	check(s.InitStock(s.t.Context(), &inventoryv1.InitStockRequest{Sku: "sku", Quantity: new(quantity)}))(s.t)
}

func (s shop) reserve(id string, hold *durationpb.Duration) (*inventoryv1.ReserveResponse, error) {
	return s.Reserve(s.t.Context(), &inventoryv1.ReserveRequest{
		ReservationId: id, Hold: hold, Items: []*inventoryv1.Item{{Sku: "sku", Quantity: 1}},
	})
}

// sellOut buys until it is refused, and returns how many it got.
func (s shop) sellOut(prefix string) (wins int) {
	s.t.Helper()
	for check(s.reserve(fmt.Sprint(prefix, wins), nil))(s.t).GetOutcome() == inventoryv1.Outcome_OUTCOME_RESERVED {
		if wins++; wins > 100 {
			s.t.Fatal("the stock never sells out")
		}
	}
	return wins
}

func (s shop) wantFrozen() {
	s.t.Helper()
	ctx := s.t.Context()
	errs := map[string]error{}
	_, errs["Reserve"] = s.reserve("while-frozen", nil)
	_, errs["Confirm"] = s.Confirm(ctx, &inventoryv1.ConfirmRequest{ReservationId: "held"})
	_, errs["Release"] = s.Release(ctx, &inventoryv1.ReleaseRequest{ReservationId: "held"})
	_, errs["Extend"] = s.Extend(ctx, &inventoryv1.ExtendRequest{ReservationId: "held", ExpireTime: timestamppb.New(time.Now().Add(2 * time.Hour))})
	_, errs["ReturnItems"] = s.ReturnItems(ctx, &inventoryv1.ReturnItemsRequest{ReservationId: "sold", RequestId: "return"})
	for rpc, err := range errs {
		if status.Code(err) != codes.DataLoss {
			s.t.Errorf("%s: got %v, want DATA_LOSS", rpc, err)
		}
	}
	if !s.reportsFrozen() {
		s.t.Error("the metric does not show the freeze")
	}
}

func (s shop) reportsFrozen() bool {
	response, err := http.Get("http://" + s.metrics + "/metrics")
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return strings.Contains(string(check(io.ReadAll(response.Body))(s.t)), `catalog_frozen{catalog="default"} 1`)
}

func TestOlderSnapshotFreezesTheCatalogUntilItIsThawed(t *testing.T) {
	t.Parallel()
	ctx, redis := t.Context(), redistest.Start(t)
	first := openShop(t, redis.URL())
	first.stock(10)
	check(first.reserve("sold", nil))(t)
	check(first.reserve("held", durationpb.New(time.Hour)))(t)
	snapshot := redis.Snapshot()
	for i := range 3 {
		check(first.reserve(fmt.Sprint("lost", i), nil))(t)
	}

	redis.LoseData(snapshot)
	first.wantFrozen()
	// The freeze is in Redis: it outlasts a restart, and holds for a replica that saw nothing.
	redis.Restart()
	second := openShop(t, redis.URL())
	second.wantFrozen()

	// With no copy and no record of the orders, staff can still take out what was sold, and thaw.
	if counts := check(second.GetSold(ctx, &inventoryv1.GetSoldRequest{Sku: "sku"}))(t); counts.GetAvailable() != 8 {
		t.Errorf("the restored counts are %v", counts)
	}
	if audit := check(second.Audit(ctx, &inventoryv1.AuditRequest{}))(t); !audit.GetConsistent() {
		t.Errorf("audit: %v", audit)
	}
	check(second.AdjustStock(ctx, &inventoryv1.AdjustStockRequest{Sku: "sku", RequestId: "lost-sales", Delta: -3}))(t)
	first.wantFrozen()
	check(second.ThawCatalog(ctx, &inventoryv1.ThawCatalogRequest{}))(t)
	if wins := first.sellOut("after"); wins != 5 {
		t.Errorf("sold %d after the thaw, want the 5 that were left", wins)
	}
	if first.reportsFrozen() || second.reportsFrozen() {
		t.Error("the metric still shows the freeze")
	}

	// The same snapshot again is older than the thaw too.
	redis.LoseData(snapshot)
	second.wantFrozen()
}

// A deployment script that repeats InitStock must not start the sale again from full stock.
func TestEmptiedRedisFreezesTheCatalog(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	s := openShop(t, redis.URL())
	s.stock(3)
	s.sellOut("before")
	redis.LoseData(nil)
	s.stock(3)
	s.wantFrozen()
}

func TestEveryDurabilityFreezes(t *testing.T) {
	t.Parallel()
	for _, durability := range []string{"replicated", "relaxed"} {
		redis := redistest.Start(t)
		redis.StartReplica()
		s := openShop(t, redistest.Managed(redis.URL()), "--durability", durability)
		s.stock(3)
		s.sellOut("before")
		redis.Do("FLUSHALL")
		s.stock(3)
		s.wantFrozen()
	}
}
