package deploy_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	reservePath   = pb.InventoryService_Reserve_FullMethodName
	futurePath    = "/inventory.v1.InventoryService/MethodOfALaterVersion"
	serviceConfig = "deploy/grpc-service-config.json"
)

func failWith(code codes.Code) answer {
	return func(context.Context, *stubs) error { return status.Error(code, "on cue") }
}

func TestACallThatAReplicaReadIsNeverResentUnmarked(t *testing.T) {
	eachBalancer(t, func(t *testing.T, b balancer) {
		replicas := startStubs(t, crash)
		conn := b.dial(t, replicas.addrs)
		for _, m := range append(methods(), method{name: "an unknown method", path: futurePath}) {
			if m.repeatable && !m.needsMark {
				continue
			}
			if got := replicas.failedCall(t, conn, m.path); got.unmarked != 1 || got.all != 1 && !m.repeatable {
				t.Errorf("%s arrived %d times, %d of them unmarked: correct its route in %s", m.name, got.all, got.unmarked, b.file)
			}
		}
	})
}

// This is why haproxy.cfg has its hop. A release of HAProxy that fails this test can do without.
func TestHAProxyWithoutItsHopIsCaughtResending(t *testing.T) {
	t.Parallel()
	replicas := startStubs(t, crash)
	conn := haproxy.with("default_backend hop", "default_backend replicas").dial(t, replicas.addrs)
	if got := replicas.failedCall(t, conn, reservePath); got.unmarked < 2 {
		t.Errorf("Reserve arrived unmarked %d times", got.unmarked)
	}
}

func TestHAProxySparesRepeatableCallsTheHop(t *testing.T) {
	t.Parallel()
	replicas := startStubs(t, func(context.Context, *stubs) error { return nil })
	conn := haproxy.with("frontend hop\n", "frontend hop\n    http-request deny\n").dial(t, replicas.addrs)
	for _, m := range methods() {
		if direct := invoke(t.Context(), conn, m.path) == nil; direct != (m.repeatable && !m.needsMark) {
			t.Errorf("that %s avoids the hop is %t: run make generate for %s", m.name, direct, haproxy.file)
		}
	}
}

func TestEnvoyResendsEveryRepeatableCall(t *testing.T) {
	t.Parallel()
	replicas := startStubs(t, crash)
	conn := envoy.dial(t, replicas.addrs)
	for _, m := range methods() {
		if got := replicas.failedCall(t, conn, m.path); m.repeatable && got != (copies{all: 3, unmarked: 1}) {
			t.Errorf("%s arrived as %+v: it is idempotent, so run make generate for %s", m.name, got, envoy.file)
		}
	}
}

func TestACallerCannotMakeEnvoyResend(t *testing.T) {
	t.Parallel()
	replicas := startStubs(t, crash)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "x-envoy-retry-on", "reset", "x-envoy-max-retries", "5")
	const path = pb.InventoryService_SetRules_FullMethodName
	if err := invoke(ctx, envoy.dial(t, replicas.addrs), path); err == nil || replicas.seen(path).all != 1 {
		t.Errorf("SetRules arrived as %+v (%v)", replicas.seen(path), err)
	}
}

func TestTheRetryMarkSurvivesTwoEnvoys(t *testing.T) {
	t.Parallel()
	withoutRoute := envoy.with("{name: x-envoy-attempt-count,", "{name: never-sent,")
	for name, c := range map[string]struct {
		inner    balancer
		unmarked int
	}{
		"as shipped":                     {envoy, 1},
		"without the route that sees it": {withoutRoute, 3},
		"with no count of its own":       {withoutRoute.with("include_request_attempt_count: true", "include_request_attempt_count: false"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			replicas := startStubs(t, failWith(codes.Unavailable))
			// The outer Envoy is another team's, and retries as most do.
			outer := envoy.with("retry_on: connect-failure,refused-stream,reset\n", "retry_on: unavailable\n")
			conn := outer.dial(t, []string{c.inner.before(t, replicas.addrs)})
			if got, want := replicas.failedCall(t, conn, reservePath), (copies{all: 3, unmarked: c.unmarked}); got != want {
				t.Errorf("Reserve arrived as %+v, want %+v", got, want)
			}
		})
	}
}

func TestTheServiceConfigRetriesWhatIsRepeatableAndNothingElse(t *testing.T) {
	t.Parallel()
	config := grpc.WithDefaultServiceConfig(deploytest.Shipped(t, serviceConfig))
	var calls sync.WaitGroup
	// These are the codes that libraries and proxies give to a broken call, and overload.
	for _, code := range []codes.Code{codes.Unavailable, codes.Canceled, codes.Internal, codes.Unknown, codes.ResourceExhausted} {
		replicas := startStubs(t, failWith(code))
		conn := proctest.Dial(t, replicas.addrs, config)
		for _, m := range methods() {
			calls.Go(func() {
				want := copies{all: 1, unmarked: 1}
				if m.repeatable {
					want.all = 5
				}
				if got := replicas.failedCall(t, conn, m.path); got != want {
					t.Errorf("after %v, %s arrived as %+v, want %+v: correct %s", code, m.name, got, want, serviceConfig)
				}
			})
		}
	}
	calls.Wait()
}

func TestTheServiceConfigGivesADeadlineToAllButLongCalls(t *testing.T) {
	t.Parallel()
	replicas := startStubs(t, func(ctx context.Context, _ *stubs) error {
		_, limited := ctx.Deadline()
		return status.Error(codes.NotFound, fmt.Sprint(limited))
	})
	conn := proctest.Dial(t, replicas.addrs, grpc.WithDefaultServiceConfig(deploytest.Shipped(t, serviceConfig)))
	for _, m := range methods() {
		if got := status.Convert(invoke(t.Context(), conn, m.path)).Message(); got != fmt.Sprint(!m.long) {
			t.Errorf("that %s has a deadline is %s: correct %s", m.name, got, serviceConfig)
		}
	}
}
