package deploy_test

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// The stubs hold every call, so the calls that are let through fill the circuit breaker.
func TestEnvoyRefusesOnlyCallsWithAShortDeadlineWhenTooManyAreInProgress(t *testing.T) {
	t.Parallel()
	const room = 5
	replicas := startStubs(t, func(ctx context.Context, _ *stubs) error {
		<-ctx.Done()
		return nil
	})
	conn := envoy.with("max_requests: 3000\n", fmt.Sprintf("max_requests: %d\n", room)).dial(t, replicas.addrs)
	call := func(deadline time.Duration) error { return invokeWithin(t.Context(), deadline, conn, reservePath) }
	for i, deadline := range []time.Duration{time.Minute, 9 * time.Second} {
		for range room {
			go call(deadline) //nolint:errcheck // It ends with the test.
		}
		proctest.Eventually(t, "the calls to arrive", func() bool { return replicas.seen(reservePath).all == (i+1)*room })
	}
	if err := call(9 * time.Second); status.Code(err) != codes.Unavailable {
		t.Errorf("one more with a short deadline got %v", err)
	}
	for _, path := range []string{
		pb.InventoryService_Confirm_FullMethodName, pb.InventoryService_BatchConfirm_FullMethodName, pb.InventoryService_Release_FullMethodName,
	} {
		go invokeWithin(t.Context(), 9*time.Second, conn, path) //nolint:errcheck // It ends with the test.
		proctest.Eventually(t, path+" to arrive", func() bool { return replicas.seen(path).all == 1 })
	}
	go call(time.Minute) //nolint:errcheck // It ends with the test.
	proctest.Eventually(t, "one more with a long deadline to arrive", func() bool { return replicas.seen(reservePath).all == 2*room+1 })
	if _, err := healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{}); err != nil {
		t.Errorf("a health check got %v", err)
	}
}

func invokeWithin(ctx context.Context, deadline time.Duration, conn *grpc.ClientConn, path string) error {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	return invoke(ctx, conn, path)
}

func TestEnvoySaysThatNothingWasDoneOnlyWhenItIsSure(t *testing.T) {
	t.Parallel()
	const adjust, hold = pb.InventoryService_AdjustStock_FullMethodName, pb.InventoryService_GetSold_FullMethodName
	start := func(t *testing.T, edits ...string) (*stubs, *grpc.ClientConn) {
		replicas := startStubs(t, func(ctx context.Context, s *stubs) error {
			if path, _ := grpc.Method(ctx); path == adjust {
				return crash(ctx, s)
			}
			<-ctx.Done()
			return nil
		})
		return replicas, envoy.with("max_requests: 3000\n", "max_requests: 1\n").with(edits...).dial(t, replicas.addrs)
	}
	// fill takes the one place, as soon as that is free.
	fill := func(t *testing.T, replicas *stubs, conn *grpc.ClientConn) {
		go func() {
			for t.Context().Err() == nil {
				_ = invokeWithin(t.Context(), 9*time.Second, conn, hold)
			}
		}()
		proctest.Eventually(t, "the place to be taken", func() bool { return replicas.seen(hold).all > 0 })
	}
	want := func(t *testing.T, what string, err error, notApplied bool) {
		t.Helper()
		isMarked := wire.Info(err).GetMetadata()[wire.OutcomeKey] == wire.NotApplied && wire.Reason(err) == pb.ErrorReason_ERROR_REASON_OVERLOADED
		if status.Code(err) != codes.Unavailable || isMarked != notApplied {
			t.Errorf("%s: got %v with %v", what, err, wire.Info(err))
		}
	}

	t.Run("when it has no room", func(t *testing.T) {
		replicas, conn := start(t)
		fill(t, replicas, conn)
		want(t, "a first attempt", invokeWithin(t.Context(), 9*time.Second, conn, adjust), true)
		marked := metadata.AppendToOutgoingContext(t.Context(), "grpc-previous-rpc-attempts", "1")
		want(t, "a caller's retry", invokeWithin(marked, 9*time.Second, conn, adjust), false)
		for _, m := range methods() {
			if m.needsMark {
				want(t, m.name+", which may have is_retry", invokeWithin(t.Context(), 9*time.Second, conn, m.path), false)
			}
		}
	})
	t.Run("when it may not retry", func(t *testing.T) {
		_, conn := start(t, "max_retries: 3000\n", "max_retries: 0\n")
		want(t, "a call that arrived", invokeWithin(t.Context(), 9*time.Second, conn, adjust), false)
	})
	t.Run("when its own retry finds no room", func(t *testing.T) {
		// Envoy pauses for a random part of the interval, so a retry now and then comes before the place is taken.
		const retryOn = "retry_on: connect-failure,refused-stream,reset\n"
		replicas, conn := start(t, retryOn, retryOn+strings.Repeat(" ", 30)+"retry_back_off: {base_interval: 2s}\n")
		failed := make(chan error)
		go func() { failed <- invokeWithin(t.Context(), 9*time.Second, conn, adjust) }()
		proctest.Eventually(t, "the first attempt", func() bool { return replicas.seen(adjust).all > 0 })
		fill(t, replicas, conn)
		want(t, "a call that arrived", <-failed, false)
	})
}

// flood is unary callers with a deadline of a second, on eight connections.
type flood struct {
	callers int
	length  time.Duration
	// backOff makes a caller whose call has failed pause as the SDK does.
	backOff bool
}

// run returns how many units were sold, and how many of those their callers heard of in time.
func (f flood) run(t *testing.T, apis []pb.InventoryServiceClient) (heard, sold int64) {
	catalog := strings.ToLower(rand.Text()[:8])
	crowd.Stock(t, apis[0], catalog, 1e12)
	var wins atomic.Int64
	var callers sync.WaitGroup
	end := time.Now().Add(f.length)
	for i := range f.callers {
		callers.Go(func() {
			for pause := 10 * time.Millisecond; time.Now().Before(end); {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				_, err := apis[i%len(apis)].Reserve(ctx, crowd.Order(catalog, rand.Text()))
				if cancel(); err == nil {
					wins.Add(1)
				} else if f.backOff {
					time.Sleep(mathrand.N(pause))
					pause = min(2*pause, 500*time.Millisecond)
				}
			}
		})
	}
	callers.Wait()
	counts, err := apis[0].GetSold(t.Context(), &pb.GetSoldRequest{Catalog: catalog, Sku: crowd.SKU})
	must(t, err)
	return wins.Load(), counts.GetSold()
}

// How much such a flood sells late is only reported, since no replica can prevent it.
func TestSoakFloodThatExhaustsTheCPU(t *testing.T) {
	proctest.OnlyInSoak(t)
	usual := flood{callers: 500, length: 2 * time.Second}
	for _, way := range []string{"direct", "through Envoy"} {
		for _, f := range []flood{{30_000, 10 * time.Second, false}, {30_000, 10 * time.Second, true}} {
			t.Run(fmt.Sprintf("%s, backing off %t", way, f.backOff), func(t *testing.T) {
				replica := proctest.StartReplica(t, "--redis", redistest.Start(t, "--auto-aof-rewrite-percentage", "0").URL())
				addr := replica.Addr()
				if way != "direct" {
					addr = envoy.before(t, []string{addr})
				}
				var apis []pb.InventoryServiceClient
				for range 8 {
					apis = append(apis, proctest.API(t, addr))
				}
				before, _ := usual.run(t, apis)
				slowestCheck := checkHealth(t, replica)
				heard, sold := f.run(t, apis)
				slowest := slowestCheck()
				after, _ := usual.run(t, apis)

				process, err := procfs.NewProc(replica.Pid())
				must(t, err)
				state, err := process.NewStatus()
				must(t, err)
				t.Logf("peak %.0f/s; the flood bought %d and heard of %d in time; the slowest health check took %v; %d MiB; %.2f of the peak in the next 2 s",
					float64(before)/usual.length.Seconds(), sold, heard, slowest, state.VmHWM>>20, float64(after)/float64(before))
				if state.VmHWM >= 1<<30 || float64(after) < 0.7*float64(before) {
					t.Error("want under 1 GiB, and the rate back, within the noise of a machine")
				}
			})
		}
	}
}

// checkHealth checks a replica until the function that it returns is called, which returns the longest check. Like the
// shipped Envoy file, it allows a check two seconds. Each is a process of its own, since the flood starves this one.
func checkHealth(t *testing.T, replica *proctest.Replica) (stop func() time.Duration) {
	script := `while :; do s=$(date +%s%N); "$0" --check-health --listen "$1" || echo failed; echo $(($(date +%s%N) - s)); sleep 0.5; done`
	checks := proctest.Start(t, proctest.Command(t, "bash", "-c", script, proctest.Binary(t, proctest.Inventoryd), replica.Addr()))
	return func() (longest time.Duration) {
		checks.Kill()
		for line := range strings.FieldsSeq(checks.Logs()) {
			took, err := time.ParseDuration(line + "ns")
			if longest = max(longest, took); err != nil || took > 2*time.Second {
				t.Fatalf("a health check failed or was slow; these are their times in nanoseconds:\n%s", checks.Logs())
			}
		}
		return longest
	}
}
