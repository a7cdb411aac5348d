package deploy_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// With every timeout of the file cut to a second, a long call outlasts a silence
// of three. The soak leaves the file alone, and is silent for longer than the five
// minutes of Envoy's idle timeout, which would show a default that the file missed.
func TestLongCallsOutlastEveryTimeout(t *testing.T) {
	eachBalancer(t, func(t *testing.T, b balancer) {
		silence := 310 * time.Second
		if _, soaking := proctest.Soak(t); !soaking {
			silence = 3 * time.Second
			for _, timeout := range b.timeouts {
				b = b.with(timeout, timeout[:strings.LastIndex(timeout, " ")]+" 1s")
			}
		}
		replicas := startStubs(t, func(ctx context.Context, _ *stubs) error {
			_ = grpc.SendHeader(ctx, nil) // the answer has begun, as a stream's has; a failure shows at the caller
			time.Sleep(silence)
			return nil
		})
		conn := b.dial(t, replicas.addrs)
		var calls sync.WaitGroup
		for _, m := range methods() {
			calls.Go(func() {
				err := invoke(t.Context(), conn, m.path)
				if m.long && err != nil {
					t.Errorf("%s was cut off (%v): run make generate for %s", m.name, err, b.file)
				}
				if m.path == reservePath && err == nil {
					t.Errorf("no timeout ended a Reserve, so this test shows nothing")
				}
			})
		}
		calls.Wait()
	})
}
