// Package upkeep_test checks what real replicas do beside selling: streams, audits,
// scans, retention, looking for lost data, and the upgrade of the stored format.
// Tests that bound a time or the memory of a process run only in the soak.
package upkeep_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/procfs"
	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/internal/load/parallel"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const plenty = 1e9

// The parallel tests mostly wait for holds to expire.
func TestMain(m *testing.M) { proctest.RunInParallel(m, 3) }

// shop is a replica and its Redis.
type shop struct {
	pb.InventoryServiceClient
	t       *testing.T
	redis   *redistest.Server
	replica *proctest.Replica
}

func openShop(t *testing.T, env ...string) *shop {
	return joinShop(t, redistest.Start(t), proctest.Binary(t, proctest.Inventoryd), env...)
}

func joinShop(t *testing.T, redis *redistest.Server, program string, env ...string) *shop {
	replica := proctest.StartServer(t, proctest.Server{Program: program, Args: []string{"--redis", redis.URL()}, Env: env})
	return &shop{InventoryServiceClient: proctest.API(t, replica.Addr()), t: t, redis: redis, replica: replica}
}

// must is for calls whose failure leaves a test nothing to check.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// atMost logs a figure, and fails the test if it is over its limit.
func atMost(t *testing.T, what string, got, limit float64) {
	t.Helper()
	if t.Logf("%s: %.4g, at most %.4g", what, got, limit); got > limit {
		t.Errorf("%s is over its limit", what)
	}
}

func (s *shop) process() procfs.Proc {
	process, err := procfs.NewProc(s.replica.Pid())
	if err != nil {
		s.t.Skip("a replica's memory and CPU are read from /proc")
	}
	return process
}

func (s *shop) peakMiB() float64 { return float64(must(s.process().NewStatus()).VmHWM >> 20) }

func (s *shop) redisFigure(name string) float64 {
	return must(strconv.ParseFloat(s.redis.Info(name), 64))
}

func (s *shop) redisSeconds() float64 {
	return s.redisFigure("used_cpu_user") + s.redisFigure("used_cpu_sys")
}

// smallWindowClient returns a client that buffers little of a stream that is not read, as gRPC does in most languages.
func (s *shop) smallWindowClient() pb.InventoryServiceClient {
	return pb.NewInventoryServiceClient(proctest.Dial(s.t, []string{s.replica.Addr()}, grpc.WithStaticStreamWindowSize(64<<10)))
}

func (s *shop) wantConsistent(catalog string) *pb.AuditResponse {
	s.t.Helper()
	audit := must(s.Audit(s.t.Context(), &pb.AuditRequest{Catalog: catalog}))
	if !audit.GetConsistent() {
		s.t.Fatalf("Audit of %q = %v", catalog, audit)
	}
	return audit
}

// each calls do with every number below n, atOnce at a time.
func each(n, atOnce int, do func(i int) error) {
	must(0, parallel.Each(context.Background(), n, atOnce, func(_ context.Context, i int) error { return do(i) }))
}

// repeat has some workers call do again and again. stop returns how many calls ended, and fails the test if any failed.
func repeat(t *testing.T, workers int, do func(ctx context.Context, i int) error) (stop func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	var started, ended atomic.Int64
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for ctx.Err() == nil {
				if err := do(ctx, int(started.Add(1))); err == nil {
					ended.Add(1)
				} else if ctx.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}
	t.Cleanup(running.Wait)
	return func() int {
		cancel()
		running.Wait()
		return int(ended.Load())
	}
}

const batchSize = 500

var batches atomic.Int64

// sellBatch sells a batch of the crowd's SKU, each to a different buyer if named is set.
func (s *shop) sellBatch(ctx context.Context, named bool) error {
	first, request := batches.Add(1)*batchSize, &pb.BatchReserveRequest{}
	for i := range int64(batchSize) {
		order := crowd.Order("", strconv.FormatInt(first+i, 10))
		if named {
			order.BuyerId = "buyer-" + order.GetReservationId()
		}
		request.Requests = append(request.Requests, order)
	}
	response, err := s.BatchReserve(ctx, request)
	for _, result := range response.GetResults() {
		if result.GetResponse().GetOutcome() != pb.Outcome_OUTCOME_RESERVED {
			return fmt.Errorf("an order got %v", result)
		}
	}
	return err
}

// sell stocks the crowd's SKU, and sells that many units to different buyers.
func (s *shop) sell(units int) {
	crowd.Stock(s.t, s, "", plenty)
	each(units/batchSize, 8, func(int) error { return s.sellBatch(s.t.Context(), true) })
}

// another starts one more replica, of this release, on the same Redis.
func (s *shop) another() *shop {
	return joinShop(s.t, s.redis, proctest.Binary(s.t, proctest.Inventoryd))
}
