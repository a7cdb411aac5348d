package deploy_test

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// deploy starts Redis, three replicas and a balancer, and returns the balancer's address.
func deploy(t *testing.T, b balancer, args ...string) (string, []*proctest.Replica) {
	t.Helper()
	replicas, addrs := proctest.StartReplicas(t, 3, append(args, "--redis", redistest.Start(t).URL())...)
	return b.before(t, addrs), replicas
}

func TestRollingRestartFailsNoCall(t *testing.T) {
	eachBalancer(t, func(t *testing.T, b balancer) {
		addr, replicas := deploy(t, b, "--drain-delay", "2s")
		api := proctest.API(t, addr)
		sale := crowd.Start(t, api, crowd.Plain(api))
		sale.RestartInTurn(replicas, (*proctest.Replica).Terminate)
		sale.Finish()
	})
}

// checkingHealth are the balancers that can tell an unfit replica from a fit one.
var checkingHealth = []balancer{envoy, haproxy}

func awaitCallsElsewhere(t *testing.T, api pb.InventoryServiceClient, replica *proctest.Replica) {
	t.Helper()
	proctest.Eventually(t, "a run of calls that all go elsewhere", func() bool {
		for range 30 {
			if name := crowd.ServedBy(t, api); name == "" || name == replica.Addr() {
				return false
			}
		}
		return true
	})
}

func TestCallsAvoidADrainingReplica(t *testing.T) {
	each(t, checkingHealth, func(t *testing.T, b balancer) {
		addr, replicas := deploy(t, b, "--drain-delay", "1h")
		api := proctest.API(t, addr)
		crowd.AwaitReplica(t, api, replicas[0])
		replicas[0].Signal(syscall.SIGTERM)
		awaitCallsElsewhere(t, api, replicas[0])
	})
}

func TestCallsAvoidAReplicaThatLostRedis(t *testing.T) {
	each(t, checkingHealth, func(t *testing.T, b balancer) {
		redis := redistest.Start(t)
		admit := func() { redis.Do("ACL", "SETUSER", "unlucky", "on", ">password", "~*", "&*", "+@all") }
		admit()
		unlucky := proctest.StartReplica(t, "--redis", "redis://unlucky:password@"+redis.Addr())
		_, others := proctest.StartReplicas(t, 2, "--redis", redis.URL())
		addr := b.before(t, append(others, unlucky.Addr()))
		api := proctest.API(t, addr)
		sale := crowd.Start(t, api, crowd.SDK(t, addr))
		crowd.AwaitReplica(t, api, unlucky)

		redis.Do("ACL", "DELUSER", "unlucky") // which also closes its connections
		awaitCallsElsewhere(t, api, unlucky)
		admit()
		crowd.AwaitReplica(t, api, unlucky)
		sale.Finish()
	})
}

func TestEnvoyHidesAKilledReplicaFromACallerThatNeverRetries(t *testing.T) {
	t.Parallel()
	addr, replicas := deploy(t, envoy)
	api := proctest.API(t, addr)
	buy := crowd.Plain(api)
	sale := crowd.Start(t, api, func(ctx context.Context, id string) (bool, error) {
		won, err := buy(ctx, id)
		// Envoy cannot resend a call once it has passed on the start of the answer, and resets the stream.
		if status.Code(err) == codes.Internal && strings.Contains(err.Error(), "RST_STREAM") {
			return buy(ctx, id)
		}
		return won, err
	})
	sale.RestartInTurn(replicas, (*proctest.Replica).Kill)
	sale.Finish()
}

func TestAKilledReplicaFailsNoSDKCall(t *testing.T) {
	eachBalancer(t, func(t *testing.T, b balancer) {
		addr, replicas := deploy(t, b)
		api := proctest.API(t, addr)
		sale := crowd.Start(t, api, crowd.SDK(t, addr))
		followed := follow(t, addr)
		sale.RestartInTurn(replicas, (*proctest.Replica).Kill)
		sale.Finish()
		_, err := api.UpdateCatalog(t.Context(), &pb.UpdateCatalogRequest{Rules: &pb.Rules{Paused: true}})
		must(t, err)
		must(t, <-followed)
	})
}

// follow reads the ledger through the SDK, up to the event that pauses the catalog, and reports any gap.
func follow(t *testing.T, addr string) <-chan error {
	catalog := crowd.Catalog(t, []string{addr})
	done := make(chan error, 1)
	go func() {
		defer close(done)
		var last int64
		for event, err := range catalog.FollowEvents(t.Context(), "") {
			if last++; err != nil || event.GetSequence() != last {
				done <- fmt.Errorf("in place of event %d the follower got %v (error: %w)", last, event, err)
				return
			}
			if event.GetCatalog().GetRules().GetPaused() {
				return
			}
		}
	}()
	return done
}

func TestLargeCallsAndErrorsPassThrough(t *testing.T) {
	eachBalancer(t, func(t *testing.T, b balancer) {
		addr, _ := deploy(t, b)
		api := proctest.API(t, addr)
		wantDetailed := func(what string, err error, code codes.Code) {
			t.Helper()
			if got := status.Convert(err); got.Code() != code || len(got.Details()) != 1 {
				t.Errorf("%s: got %v with %d details, want %v with its ErrorInfo", what, err, len(got.Details()), code)
			}
		}
		_, err := api.Reserve(t.Context(), crowd.Order("", "order"))
		wantDetailed("Reserve", err, codes.NotFound)
		_, err = api.GetSold(t.Context(), &pb.GetSoldRequest{Sku: crowd.SKU})
		wantDetailed("GetSold", err, codes.NotFound)
		_, err = api.Reserve(t.Context(), crowd.Order("", strings.Repeat("x", wire.MaxRequestBytes)))
		wantDetailed("an oversized request", err, codes.InvalidArgument)

		crowd.Stock(t, api, "", inventory.MaxBatchRequests)
		response, err := api.BatchReserve(t.Context(), fullBatch())
		wantAllReserved(t, response, err)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		watch, err := api.WatchStock(ctx, &pb.WatchStockRequest{Skus: []string{crowd.SKU}})
		must(t, err)
		if first, err := watch.Recv(); err != nil || first.GetStocks()[0].GetSold() != inventory.MaxBatchRequests {
			t.Errorf("the stream gave %v (%v)", first, err)
		}
	})
}

// fullBatch has the most orders that a batch may, with the longest ids.
func fullBatch() *pb.BatchReserveRequest {
	var batch pb.BatchReserveRequest
	for i := range inventory.MaxBatchRequests {
		order := crowd.Order("", fmt.Sprintf("%0128d", i))
		order.BuyerId = order.ReservationId
		batch.Requests = append(batch.Requests, order)
	}
	return &batch
}

func wantAllReserved(t *testing.T, response *pb.BatchReserveResponse, err error) {
	t.Helper()
	must(t, err)
	for i := range inventory.MaxBatchRequests {
		if result := response.GetResults()[i]; result.GetResponse().GetOutcome() != pb.Outcome_OUTCOME_RESERVED {
			t.Fatalf("order %d of a full batch got %v", i, result)
		}
	}
}
