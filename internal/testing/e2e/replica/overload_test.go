package replica_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// heavyBatch has few orders with many lines, which weigh on the replica and not on Redis.
func heavyBatch(name string, isRetry bool) *pb.BatchReserveRequest {
	var batch pb.BatchReserveRequest
	for i := range 10 {
		order := crowd.Order("hot", fmt.Sprintf("%s-%d", name, i))
		order.IsRetry = isRetry
		for range 999 {
			order.Items = append(order.Items, order.Items[0])
		}
		batch.Requests = append(batch.Requests, order)
	}
	return &batch
}

func TestAFloodIsRefusedEarlyAndAQuietCatalogIsNot(t *testing.T) {
	t.Parallel()
	const batches, unitsPerBatch = 30, 10_000
	redis, web := redistest.Start(t), proctest.FreeAddr(t)
	api := proctest.API(t, proctest.StartReplica(t, "--redis", redis.URL(), "--metrics-listen", web).Addr())
	crowd.Stock(t, api, "hot", batches*unitsPerBatch)
	crowd.Stock(t, api, "quiet", 1)

	redis.Freeze()
	var shed [batches]atomic.Bool
	var calls sync.WaitGroup
	for i := range batches {
		calls.Go(func() {
			_, err := api.BatchReserve(t.Context(), heavyBatch(fmt.Sprint(i), false))
			shed[i].Store(status.Code(err) == codes.ResourceExhausted && wire.Reason(err) == pb.ErrorReason_ERROR_REASON_OVERLOADED)
		})
	}
	proctest.Eventually(t, "a refusal while Redis is still silent", func() bool {
		return metric(t, web, "grpc_server_handled_total", "ResourceExhausted") > 0
	})
	calls.Go(func() {
		if _, err := api.Reserve(t.Context(), crowd.Order("quiet", "order")); wire.Reason(err) == pb.ErrorReason_ERROR_REASON_OVERLOADED {
			t.Errorf("the quiet catalog: %v", err)
		}
	})
	proctest.Eventually(t, "the quiet call", func() bool { return metric(t, web, "grpc_server_started_total", `"Reserve"`) > 0 })
	redis.Resume()
	calls.Wait()

	for i := range batches {
		response, err := api.BatchReserve(t.Context(), heavyBatch(fmt.Sprint(i), true))
		must(t, err)
		for _, result := range response.GetResults() {
			if answer := result.GetResponse(); answer.GetOutcome() != pb.Outcome_OUTCOME_RESERVED || shed[i].Load() && answer.GetReplayed() {
				t.Fatalf("batch %d, of which shed is %t, then got %v", i, shed[i].Load(), result)
			}
		}
	}
	if counts, err := api.GetSold(t.Context(), &pb.GetSoldRequest{Catalog: "hot", Sku: crowd.SKU}); counts.GetSold() != batches*unitsPerBatch {
		t.Errorf("got %v (%v)", counts, err)
	}
}

func TestTheCallsOfCallersWhoHaveGoneAreNotSent(t *testing.T) {
	t.Parallel()
	const calls = 12
	redis, web := redistest.Start(t), proctest.FreeAddr(t)
	api := proctest.API(t, proctest.StartReplica(t, "--redis", redis.URL(), "--metrics-listen", web).Addr())
	crowd.Stock(t, api, "", calls)
	await := func(counter string, n int) {
		proctest.Eventually(t, counter, func() bool { return metric(t, web, counter, `"Reserve"`) >= float64(n) })
	}

	redis.Freeze()
	for i := range calls {
		ctx, leave := context.WithCancel(t.Context())
		go api.Reserve(ctx, crowd.Order("", fmt.Sprint(i))) //nolint:errcheck // nobody waits for it
		await("grpc_server_started_total", i+1)
		leave()
		await("grpc_server_handled_total", i+1)
	}
	redis.Resume()
	var counts *pb.GetSoldResponse
	proctest.Eventually(t, "Redis to answer", func() bool {
		counts, _ = api.GetSold(t.Context(), &pb.GetSoldRequest{Sku: crowd.SKU})
		return counts != nil
	})
	// The first calls were sent at once, since nothing else was in flight.
	if counts.GetSold() > calls/2 {
		t.Errorf("%d of %d abandoned calls were sent", counts.GetSold(), calls)
	}
}

// idle opens HTTP/2 connections that make no call.
func idle(t *testing.T, addr string, connections int) {
	for range connections {
		dialRaw(t, addr, 64)
	}
}

func TestIdleConnectionsDoNotDisturbASale(t *testing.T) {
	t.Parallel()
	const connections = 10_000
	web := proctest.FreeAddr(t)
	replica := proctest.StartReplica(t, "--redis", redistest.Start(t).URL(), "--metrics-listen", web)
	api := proctest.API(t, replica.Addr())
	idle(t, replica.Addr(), connections)
	crowd.Start(t, api, crowd.Plain(api)).Finish()
	if open := metric(t, web, "process_open_fds"); open < connections {
		t.Errorf("the replica kept only %.0f files open", open)
	}
}
