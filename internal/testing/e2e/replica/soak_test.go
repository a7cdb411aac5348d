package replica_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	floodBatch = 500
	phase      = 2 * time.Second
)

// flood sends batches that it neither encodes nor decodes. Only so can it offer five
// times what the replica can do while the two share their cores.
type flood struct {
	t    *testing.T
	conn *grpc.ClientConn
	api  pb.InventoryServiceClient
}

// rate runs a way of sending on a new catalog, and returns the units sold in a second.
func (f flood) rate(pace func(send func())) float64 {
	catalog := strings.ToLower(rand.Text()[:8])
	crowd.Stock(f.t, f.api, catalog, 1e12)
	const blank = "????????????????"
	var batch pb.BatchReserveRequest
	for i := range floodBatch {
		batch.Requests = append(batch.Requests, crowd.Order(catalog, fmt.Sprintf("%s%04d", blank, i)))
	}
	template, err := batch.MarshalVT()
	must(f.t, err)

	start := time.Now()
	pace(func() {
		request := bytes.ReplaceAll(template, []byte(blank), []byte(rand.Text()[:len(blank)]))
		err := f.conn.Invoke(f.t.Context(), pb.InventoryService_BatchReserve_FullMethodName, &request, new([]byte), proctest.Raw())
		if err != nil && wire.Reason(err) != pb.ErrorReason_ERROR_REASON_OVERLOADED {
			f.t.Error(err)
		}
	})
	elapsed := time.Since(start)
	counts, err := f.api.GetSold(f.t.Context(), &pb.GetSoldRequest{Catalog: catalog, Sku: crowd.SKU})
	must(f.t, err)
	return float64(counts.GetSold()) / elapsed.Seconds()
}

// peak keeps 8,000 orders in flight.
func (f flood) peak() float64 {
	return f.rate(func(send func()) {
		var callers sync.WaitGroup
		for range 8000 / floodBatch {
			callers.Go(func() {
				for start := time.Now(); time.Since(start) < phase; {
					send()
				}
			})
		}
		callers.Wait()
	})
}

// offer sends on a schedule, whatever the answers do. A sender that falls behind
// lengthens the run, which counts against the replica.
func (f flood) offer(ordersPerSecond float64) float64 {
	return f.rate(func(send func()) {
		var calls sync.WaitGroup
		gap := time.Duration(floodBatch / ordersPerSecond * float64(time.Second))
		for start, due := time.Now(), time.Duration(0); due < phase; due += gap {
			time.Sleep(due - time.Since(start))
			calls.Go(send)
		}
		calls.Wait()
	})
}

// latency returns the median time of a lone caller's Reserve.
func (f flood) latency() time.Duration {
	times := make([]time.Duration, 101)
	for i := range times {
		start := time.Now()
		_, err := f.api.Reserve(f.t.Context(), crowd.Order("", rand.Text()))
		must(f.t, err)
		times[i] = time.Since(start)
	}
	return proctest.Median(times)
}

func startFlood(t *testing.T) (_ flood, addr, web string) {
	proctest.OnlyInSoak(t)
	web = proctest.FreeAddr(t)
	// A rewrite of the append-only file would land in one phase and not in the other.
	redis := redistest.Start(t, "--auto-aof-rewrite-percentage", "0")
	replica := proctest.StartReplica(t, "--redis", redis.URL(), "--metrics-listen", web)
	conn := dial(t, replica)
	f := flood{t: t, conn: conn, api: pb.NewInventoryServiceClient(conn)}
	crowd.Stock(t, f.api, "", 1e12)
	return f, replica.Addr(), web
}

func TestSoakFiveTimesTheSustainableRate(t *testing.T) {
	f, _, web := startFlood(t)
	var kept, slowdown []float64
	for range 3 {
		before, peak := f.latency(), f.peak()
		flooded := f.offer(5 * peak)
		after, memory := f.latency(), metric(t, web, "process_resident_memory_bytes")/(1<<20)
		t.Logf("peak %.0f/s; offered %.0f/s and sold %.0f/s; %.0f MiB; latency %v before and %v after", peak, 5*peak, flooded, memory, before, after)
		kept, slowdown = append(kept, flooded/peak), append(slowdown, float64(after)/float64(before))
		if memory > 512 {
			t.Errorf("the replica grew to %.0f MiB", memory)
		}
	}
	if proctest.Median(kept) < 0.7 || proctest.Median(slowdown) > 2 {
		t.Errorf("it kept %.2f of its peak, and latency afterwards was %.1f times that before", proctest.Median(kept), proctest.Median(slowdown))
	}
}

func TestSoakIdleConnectionsCostLittle(t *testing.T) {
	f, addr, web := startFlood(t)
	var kept []float64
	for range 3 {
		alone := f.peak()
		t.Run("beside 10,000", func(t *testing.T) {
			idle(t, addr, 10_000)
			beside := f.peak()
			t.Logf("%.0f/s alone and %.0f/s beside them; %.0f MiB", alone, beside, metric(t, web, "process_resident_memory_bytes")/(1<<20))
			kept = append(kept, beside/alone)
		})
	}
	if proctest.Median(kept) < 0.8 {
		t.Errorf("the sale kept %.2f of its rate", proctest.Median(kept))
	}
}
