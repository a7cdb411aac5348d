package sale_test

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// watch follows stock on one replica, and sends the shop's other calls to the other.
// The function that it returns waits until the watcher has exactly these available units.
func (s *shop) watch(request *pb.WatchStockRequest) (await func(map[string]int64)) {
	ctx, cancel := context.WithTimeout(s.ctx, time.Duration(proctest.Sized(s.t, 1, 10))*time.Minute)
	s.t.Cleanup(cancel)
	request.Catalog, s.only = s.catalog, s.each[1]
	stream, err := s.each[0].WatchStock(ctx, request)
	if err != nil {
		s.t.Fatal(err)
	}
	seen := map[string]int64{}
	return func(want map[string]int64) {
		s.t.Helper()
		for more := false; more || !maps.Equal(seen, want); {
			changes, err := stream.Recv()
			if err != nil {
				s.t.Fatalf("%v, with %d SKUs seen of %d: %.300s", err, len(seen), len(want), fmt.Sprint(seen))
			}
			if more = changes.GetMore(); changes.GetRestart() {
				clear(seen)
			}
			for _, stock := range changes.GetStocks() {
				seen[stock.GetSku()] = stock.GetAvailable()
			}
			for _, sku := range changes.GetDeleted() {
				delete(seen, sku)
			}
		}
	}
}

// initMany makes SKUs that are numbered after a prefix, and returns their names.
func (s *shop) initMany(prefix string, n int, quantity int64) []string {
	skus := make([]string, n)
	share(n, 256, func(i int) {
		skus[i] = fmt.Sprint(prefix, i)
		s.init(skus[i], quantity)
	})
	return skus
}

func TestWatching(t *testing.T) {
	many := proctest.Sized(t, 1200, 100_000)
	newSite(t).runAudited(t, map[string]func(*shop){
		"a sibling's sale, by name":   func(s *shop) { s.watchSibling(&pb.WatchStockRequest{Skus: []string{"early"}}) },
		"a sibling's sale, by prefix": func(s *shop) { s.watchSibling(&pb.WatchStockRequest{Prefix: new("ea")}) },
		"a prefix, as SKUs come and go": func(s *shop) {
			s.init("shoe/1", 5)
			s.init("sock", 5)
			await := s.watch(&pb.WatchStockRequest{Prefix: new("shoe/")})
			await(map[string]int64{"shoe/1": 5})
			s.init("shoe/2", 7)
			s.init("shoes", 7)
			s.wantOutcome(s.order("id", item("shoe/2", 1), item("sock", 1)), reserved)
			await(map[string]int64{"shoe/1": 5, "shoe/2": 6})
			s.ok(errorOf(s.api().DeleteStock(s.ctx, &pb.DeleteStockRequest{Catalog: s.catalog, Sku: "shoe/1"})))
			await(map[string]int64{"shoe/2": 6})
		},
		"a whole catalog in a rush": func(s *shop) {
			skus, want := s.initMany("sku", many, 9), map[string]int64{}
			for _, sku := range skus {
				want[sku] = 9
			}
			await := s.watch(&pb.WatchStockRequest{Prefix: new("")})
			await(want)
			share(many, 256, func(i int) { s.wantOutcome(s.order(skus[i], item(skus[i], int64(1+i%9))), reserved) })
			for i, sku := range skus {
				want[sku] -= int64(1 + i%9)
			}
			await(want)
		},
	})
}

func (s *shop) watchSibling(request *pb.WatchStockRequest) {
	s.initTiers(10)
	await := s.watch(request)
	await(map[string]int64{"early": 5})
	s.wantOutcome(s.hold("id", "", time.Hour, item("regular", 8)), reserved)
	await(map[string]int64{"early": 2})
	s.ok(s.release("id"))
	await(map[string]int64{"early": 5})
}

func (s *shop) pauseMany(request *pb.SetRulesRequest) (*pb.SetRulesResponse, error) {
	request.Catalog, request.Rules = s.catalog, &pb.Rules{Paused: true}
	request.UpdateMask = &fieldmaskpb.FieldMask{Paths: []string{"paused"}}
	return s.api().SetRules(s.ctx, request)
}

func (s *shop) wantPaused(want int64) {
	s.t.Helper()
	var paused int64
	for stock, err := range s.sdk().ListStock(s.ctx) {
		if s.ok(err); stock.GetRules().GetPaused() {
			paused++
		}
	}
	s.want("paused SKUs", paused, want)
}

func TestRulesOnManySKUs(t *testing.T) {
	many := proctest.Sized(t, 1200, 100_000)
	newSite(t).runAudited(t, map[string]func(*shop){
		"a list changes whole or not at all": func(s *shop) {
			skus := s.initMany("sku", 5, 1)
			s.wantCode(errorOf(s.pauseMany(&pb.SetRulesRequest{Skus: []string{skus[0], "unknown"}})), codes.NotFound)
			s.wantPaused(0)
			s.ok(errorOf(s.pauseMany(&pb.SetRulesRequest{Skus: skus[:3]})))
			s.wantPaused(3)
		},
		"a prefix leaves other SKUs and other rules": func(s *shop) {
			skus := s.initMany("shoe/", many, 1)
			s.init("shoes", 1)
			s.limitTo(skus[0], 2)
			response, err := s.pauseMany(&pb.SetRulesRequest{Prefix: new("shoe/")})
			s.ok(err)
			s.want("matched", response.GetMatched(), int64(many))
			s.wantPaused(int64(many))
			s.wantOutcome(s.order("id", item(skus[many-1], 1)), pb.Outcome_OUTCOME_PAUSED)
			s.wantOutcome(s.order("id", item("shoes", 1)), reserved)
			s.setPaused(skus[0], false)
			s.wantOutcome(s.hold("three", "ann", time.Hour, item(skus[0], 3)), limited)
		},
	})
}
