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
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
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
	call := func(deadline time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), deadline)
		defer cancel()
		return invoke(ctx, conn, reservePath)
	}
	for i, deadline := range []time.Duration{time.Minute, 9 * time.Second} {
		for range room {
			go call(deadline) //nolint:errcheck // It ends with the test.
		}
		proctest.Eventually(t, "the calls to arrive", func() bool { return replicas.seen(reservePath).all == (i+1)*room })
	}
	if err := call(9 * time.Second); status.Code(err) != codes.Unavailable {
		t.Errorf("one more with a short deadline got %v", err)
	}
	go call(time.Minute) //nolint:errcheck // It ends with the test.
	proctest.Eventually(t, "one more with a long deadline to arrive", func() bool { return replicas.seen(reservePath).all == 2*room+1 })
	if _, err := healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{}); err != nil {
		t.Errorf("a health check got %v", err)
	}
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
