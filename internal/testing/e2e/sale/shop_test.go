// Package sale_test runs sales through gRPC, on replica processes and a real Redis.
package sale_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	reserved = pb.Outcome_OUTCOME_RESERVED
	soldOut  = pb.Outcome_OUTCOME_SOLD_OUT
	limited  = pb.Outcome_OUTCOME_BUYER_LIMIT
	ended    = pb.Outcome_OUTCOME_ENDED
)

// site is a Redis with two replicas.
type site struct {
	redis    *redistest.Server
	replicas []*proctest.Replica
	addrs    []string
	each     []pb.InventoryServiceClient
	catalogs atomic.Int32
	// client returns the SDK client that all shops share.
	client func() (*client.Client, error)
}

// emptySite returns a site that has no replicas yet.
func emptySite(t *testing.T, redisArgs ...string) *site {
	s := &site{redis: redistest.Start(t, redisArgs...)}
	s.client = sync.OnceValues(func() (*client.Client, error) {
		c, err := client.New(s.addrs)
		if err == nil {
			t.Cleanup(func() { _ = c.Close() })
		}
		return c, err
	})
	return s
}

func newSite(t *testing.T, redisArgs ...string) *site {
	s := emptySite(t, redisArgs...)
	for range 2 {
		replica := proctest.StartReplica(t, "--redis", s.redis.URL())
		s.replicas = append(s.replicas, replica)
		s.connect(t, replica.Addr())
	}
	return s
}

func (s *site) connect(t *testing.T, addr string) {
	s.addrs, s.each = append(s.addrs, addr), append(s.each, proctest.API(t, addr))
}

// shop is a catalog of its own, whose calls go to the site's replicas in turn.
type shop struct {
	*site
	t       *testing.T
	ctx     context.Context
	catalog string
	calls   atomic.Uint32
	only    pb.InventoryServiceClient // if set, the one replica to call
}

func (s *site) newShop(t *testing.T) *shop {
	return &shop{site: s, t: t, ctx: proctest.Context(t), catalog: fmt.Sprint("shop-", s.catalogs.Add(1))}
}

// run runs each test in a shop of its own.
func (s *site) run(t *testing.T, tests map[string]func(*shop)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(s.newShop(t)) })
	}
}

func (s *shop) api() pb.InventoryServiceClient {
	if s.only != nil {
		return s.only
	}
	return s.each[int(s.calls.Add(1))%len(s.each)]
}

// sdk returns the shop's catalog as the Go SDK reaches it.
func (s *shop) sdk() *client.Catalog {
	c, err := s.client()
	if err != nil {
		s.t.Fatal(err)
	}
	return c.Catalog(s.catalog)
}

// ok reports an error without ending the test, since it may be called from a crowd.
func (s *shop) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Error(err)
	}
}

func (s *shop) want(what string, got, want int64) {
	s.t.Helper()
	if got != want {
		s.t.Errorf("%s: got %d, want %d", what, got, want)
	}
}

func (s *shop) wantCode(err error, want codes.Code) {
	s.t.Helper()
	if status.Code(err) != want {
		s.t.Errorf("got %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (s *shop) init(sku string, quantity int64) *pb.InitStockResponse {
	response, err := s.api().InitStock(s.ctx, &pb.InitStockRequest{Catalog: s.catalog, Sku: sku, Quantity: &quantity})
	s.ok(err)
	return response
}

func item(sku string, quantity int64) *pb.Item { return &pb.Item{Sku: sku, Quantity: quantity} }

func (s *shop) order(id string, items ...*pb.Item) *pb.ReserveRequest {
	return &pb.ReserveRequest{Catalog: s.catalog, ReservationId: id, Items: items}
}

func (s *shop) hold(id, buyer string, hold time.Duration, items ...*pb.Item) *pb.ReserveRequest {
	request := s.order(id, items...)
	request.BuyerId, request.Hold = buyer, durationpb.New(hold)
	return request
}

func (s *shop) reserve(request *pb.ReserveRequest) *pb.ReserveResponse {
	response, err := s.api().Reserve(s.ctx, request)
	s.ok(err)
	return response
}

func (s *shop) wantOutcome(request *pb.ReserveRequest, want pb.Outcome) *pb.ReserveResponse {
	s.t.Helper()
	response := s.reserve(request)
	if response.GetOutcome() != want {
		s.t.Errorf("Reserve(%v) = %v, want %v", request, response, want)
	}
	return response
}

func (s *shop) batch(requests ...*pb.ReserveRequest) []*pb.BatchReserveResult {
	response, err := s.api().BatchReserve(s.ctx, &pb.BatchReserveRequest{Requests: requests})
	s.ok(err)
	return response.GetResults()
}

func (s *shop) confirm(id string) error {
	return errorOf(s.api().Confirm(s.ctx, &pb.ConfirmRequest{Catalog: s.catalog, ReservationId: id}))
}

func (s *shop) release(id string) error {
	return errorOf(s.api().Release(s.ctx, &pb.ReleaseRequest{Catalog: s.catalog, ReservationId: id}))
}

func (s *shop) counts(sku string) *pb.GetSoldResponse {
	counts, err := s.api().GetSold(s.ctx, &pb.GetSoldRequest{Catalog: s.catalog, Sku: sku})
	s.ok(err)
	return counts
}

func (s *shop) wantCounts(sku string, sold, available int64) {
	s.t.Helper()
	if got := s.counts(sku); got.GetSold() != sold || got.GetAvailable() != available || got.GetHeld() != 0 {
		s.t.Errorf("%s has %v, want %d sold, %d available and none held", sku, got, sold, available)
	}
}

func (s *shop) audit() *pb.AuditResponse {
	s.t.Helper()
	audit, err := s.api().Audit(s.ctx, &pb.AuditRequest{Catalog: s.catalog})
	if !audit.GetConsistent() {
		s.t.Errorf("Audit = %v, %v", audit, err)
	}
	return audit
}

// crowd releases n goroutines at one instant, and returns how many reported true.
func crowd(n int, each func(i int) bool) int64 {
	var count atomic.Int64
	var all sync.WaitGroup
	start := make(chan struct{})
	for i := range n {
		all.Go(func() {
			if <-start; each(i) {
				count.Add(1)
			}
		})
	}
	close(start)
	all.Wait()
	return count.Load()
}

// share runs jobs 0 to n-1 on a number of workers.
func share(n, workers int, job func(i int)) {
	var next atomic.Int64
	crowd(workers, func(int) bool {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			job(i)
		}
		return true
	})
}
