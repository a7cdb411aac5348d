package proctest

import (
	"context"
	"flag"
	"runtime"
	"strconv"
	"testing"
	"time"
)

// RunInParallel is the TestMain of a package whose tests mostly wait. It runs at least
// n parallel tests at once, however few processors there are. The -parallel flag overrides it.
func RunInParallel(m *testing.M, n int) {
	if err := flag.Set("test.parallel", strconv.Itoa(max(n, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	m.Run()
}

// Context returns the test's context with a time limit, so that a call or a stream that
// hangs fails its own test. It sets no deadline, because a server would act on one.
func Context(t testing.TB) context.Context {
	t.Helper()
	limit := 3 * time.Minute
	if _, soaking := Soak(t); soaking {
		limit = 30 * time.Minute
	}
	ctx, cancel := context.WithCancel(t.Context())
	timer := time.AfterFunc(limit, cancel)
	t.Cleanup(func() { timer.Stop() })
	return ctx
}
