package load

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
	"github.com/inventoryd/inventoryd/server/servertest"
)

// interceptor injects a fault between the generator and a real server.
type interceptor func(request, response any, send func() error) error

func serve(t *testing.T) *servertest.Server {
	t.Parallel()
	return servertest.Start(t, servertest.WithRedis(redistest.Start(t, "--appendonly", "no").URL()))
}

func connect(t *testing.T, server *servertest.Server, intercept interceptor) *client.Client {
	c, err := client.New([]string{server.Addr()}, client.WithRetryFor(0), client.WithDialOptions(grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			return intercept(request, response, func() error { return invoke(ctx, method, request, response, conn, options...) })
		})))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func smallSale(mode Mode) Config {
	c := Default()
	c.Mode, c.Buyers, c.Stock, c.Concurrency, c.BatchSize, c.Timeout = mode, 150, 50, 20, 7, time.Minute
	return c
}

func smallCheckout(mode Mode) Config {
	c := smallSale(mode)
	c.Workload = Checkout().Workload
	c.SKUs, c.Stock, c.Accounts, c.Hold = 10, 15, 40, 300*time.Millisecond
	return c
}

func run(t *testing.T, c *client.Client, config Config) *Result {
	t.Helper()
	result, err := Run(t.Context(), c, config)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantFailed(t *testing.T, r *Result, want ...string) {
	t.Helper()
	var failed []string
	for _, check := range r.Checks {
		if !check.Passed {
			failed = append(failed, check.Name)
		}
	}
	if !slices.Equal(failed, want) || r.Passed != (len(want) == 0) {
		t.Errorf("passed: %t, with %q failed; want %q failed\n%+v\n%+v", r.Passed, failed, want, r.Checks, r.Errors)
	}
}

func wantCatalogs(t *testing.T, server *servertest.Server, want ...string) {
	t.Helper()
	var names []string
	for catalog, err := range server.Client().ListCatalogs(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, catalog.Name)
	}
	if !slices.Equal(names, want) {
		t.Errorf("the catalogs are %q, want %q", names, want)
	}
}

func eachMode(t *testing.T, test func(*testing.T, Mode, *servertest.Server)) {
	t.Parallel()
	modes := []Mode{Unary, SDK, Batch}
	if testing.Short() {
		modes = []Mode{SDK} // The tests of the checks use unary calls.
	}
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) { test(t, mode, serve(t)) })
	}
}

func TestSaleSellsItsStockAndLeavesNothing(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode, server *servertest.Server) {
		r := run(t, server.Client(), smallSale(mode))
		wantFailed(t, r)
		if want := (Counts{Checkouts: 150, Wins: 50, Paid: 50, Refusals: 100}); r.Counts != want || r.Refusals["sold_out"] != 100 {
			t.Errorf("got %+v and %v, want %+v", r.Counts, r.Refusals, want)
		}
		if want := (Units{Stock: 50, Bought: 50, Sold: 50}); r.Units != want {
			t.Errorf("got %+v, want %+v", r.Units, want)
		}
		wantCatalogs(t, server)
	})
}

func TestCheckoutAccountsForEveryHold(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode, server *servertest.Server) {
		config := smallCheckout(mode)
		config.TrackStock = true
		r := run(t, server.Client(), config)
		wantFailed(t, r)
		if n := r.Counts; n.Paid+n.Expired == 0 || n.Released == 0 || n.Abandoned == 0 || n.Paid+n.Released+n.Abandoned+n.Expired != n.Wins {
			t.Errorf("the holds do not add up: %+v", n)
		}
		if last := r.Stock[len(r.Stock)-1]; last.Held != 0 || last.Sold != r.Units.Bought || last.Available != 150-last.Sold {
			t.Errorf("the stock ends at %+v with %d bought", last, r.Units.Bought)
		}
	})
}

func isCheckoutCall(request any) bool {
	switch request.(type) {
	case *pb.ReserveRequest, *pb.BatchReserveRequest, *pb.ConfirmRequest, *pb.BatchConfirmRequest, *pb.ReleaseRequest:
		return true
	}
	return false
}

var errCut = status.Error(codes.Unavailable, "the connection was cut")

// cutSomeCheckouts drops the request of one call in five, and the answer of another.
func cutSomeCheckouts() interceptor {
	var calls atomic.Int64
	return func(request, _ any, send func() error) error {
		if !isCheckoutCall(request) {
			return send()
		}
		switch calls.Add(1) % 5 {
		case 1:
			return errCut
		case 3:
			_ = send()
			return errCut
		}
		return send()
	}
}

func TestUnknownOutcomesAreSettled(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode, server *servertest.Server) {
		c := connect(t, server, cutSomeCheckouts())
		for _, config := range []Config{smallSale(mode), smallCheckout(mode)} {
			config.MaxErrors = 1 // the SDK knows that a call it never sent did nothing
			r := run(t, c, config)
			wantFailed(t, r)
			if n := r.Counts; n.Unknown == 0 || n.Unsettled != 0 || n.Wins+n.Refusals+n.Errors < n.Checkouts {
				t.Errorf("got %+v", n)
			}
		}
	})
}

// onFirstReserve intercepts only the first unary Reserve.
func onFirstReserve(intercept func(*pb.ReserveRequest, *pb.ReserveResponse, func() error) error) interceptor {
	var done atomic.Bool
	return func(request, response any, send func() error) error {
		if reserve, ok := request.(*pb.ReserveRequest); ok && !done.Swap(true) {
			return intercept(reserve, response.(*pb.ReserveResponse), send)
		}
		return send()
	}
}

func soldOut(request *pb.ReserveRequest, response *pb.ReserveResponse) error {
	response.Outcome, response.Refusal = pb.Outcome_OUTCOME_SOLD_OUT, &pb.Refusal{Sku: request.Items[0].Sku}
	return nil
}

// skip answers one kind of call with success, and does not make it.
func skip[Request any](request, _ any, send func() error) error {
	if _, ok := request.(Request); ok {
		return nil
	}
	return send()
}

func cutCheckouts(request, _ any, send func() error) error {
	if isCheckoutCall(request) {
		return errCut
	}
	return send()
}

func TestVerdictCatchesEachFault(t *testing.T) {
	ample := func(c *Config) { c.Stock = 1000 }
	inventWin := func() interceptor {
		return onFirstReserve(func(_ *pb.ReserveRequest, response *pb.ReserveResponse, _ func() error) error {
			response.Outcome = pb.Outcome_OUTCOME_RESERVED
			return nil
		})
	}
	catches(t, map[string]fault{
		"a win beyond the stock": {func(*Config) {}, inventWin(), []string{"not oversold", "counts agree"}},
		"a win that is lost":     {ample, inventWin(), []string{"counts agree"}},
		"sold out with units left": {ample, onFirstReserve(func(request *pb.ReserveRequest, response *pb.ReserveResponse, _ func() error) error {
			return soldOut(request, response)
		}), []string{"not undersold"}},
		"a unit taken for nobody": {ample, onFirstReserve(func(request *pb.ReserveRequest, _ *pb.ReserveResponse, send func() error) error {
			err := send()
			request.ReservationId += "-again"
			return errors.Join(err, send())
		}), []string{"counts agree"}},
		"a release that frees nothing": {
			func(c *Config) { c.Hold, c.Pay, c.Release = time.Hour, 0, 1 }, skip[*pb.ReleaseRequest], []string{"not undersold"},
		},
		"a limit that is ignored": {
			func(c *Config) { c.Accounts, c.Limit = 2, 1 }, skip[*pb.UpdateCatalogRequest], []string{"buyer limit"},
		},
		"an audit that disagrees": {ample, skip[*pb.AuditRequest], []string{"audit"}},
		"a live hold that cannot be confirmed": {func(c *Config) { c.Hold = time.Hour }, func(request, _ any, send func() error) error {
			if _, ok := request.(*pb.ConfirmRequest); ok {
				return status.Error(codes.FailedPrecondition, "expired")
			}
			return send()
		}, []string{"errors"}},
		"an error": {ample, onFirstReserve(func(*pb.ReserveRequest, *pb.ReserveResponse, func() error) error {
			return status.Error(codes.ResourceExhausted, "overloaded")
		}), []string{"errors"}},
		"outcomes that stay unknown": {
			func(c *Config) { c.Buyers, c.RetryFor = 1, 50*time.Millisecond }, cutCheckouts, []string{"outcomes settled"},
		},
		"a server that stays away": {
			func(c *Config) { c.Buyers, c.Duration, c.RetryFor = 0, time.Hour, 10*time.Millisecond }, cutCheckouts,
			[]string{"ran to the end", "outcomes settled"},
		},
		"an unknown outcome where none is allowed": {func(c *Config) { c.MaxUnknown = 0 }, onFirstReserve(
			func(*pb.ReserveRequest, *pb.ReserveResponse, func() error) error { return errCut },
		), []string{"unknown"}},
		"missed thresholds": {
			func(c *Config) { c.MaxP99, c.MinRate = time.Microsecond, maxRate }, skip[bool], []string{"p99", "rate"},
		},
	})
}

// fault is a sale that goes wrong, with the checks that must notice.
type fault struct {
	change    func(*Config)
	intercept interceptor
	failed    []string
}

func catches(t *testing.T, faults map[string]fault) {
	for name, test := range faults {
		t.Run(name, func(t *testing.T) {
			server, config := serve(t), smallSale(Unary)
			test.change(&config)
			wantFailed(t, run(t, connect(t, server, test.intercept), config), test.failed...)
			wantCatalogs(t, server)
		})
	}
}

// One caller stalls on its first call while the others fall due. Timed from their
// actual sends, they would all look fast.
func TestOpenLoopCountsQueueing(t *testing.T) {
	const stall = 300 * time.Millisecond
	c := connect(t, serve(t), onFirstReserve(func(_ *pb.ReserveRequest, _ *pb.ReserveResponse, send func() error) error {
		time.Sleep(stall)
		return send()
	}))
	config := smallSale(Unary)
	config.Buyers, config.Duration, config.Rate, config.Concurrency = 0, stall/3, 200, 1
	r := run(t, c, config)
	wantFailed(t, r)
	if r.Counts.Checkouts != 20 || r.OfferedRate != 200 || r.Latency.P50 < 200 {
		t.Errorf("%d checkouts offered at %v a second with a median of %v ms, want 20 at 200 with 200 ms or more",
			r.Counts.Checkouts, r.OfferedRate, r.Latency.P50)
	}
}

func TestCallThatHangsTimesOut(t *testing.T) {
	w := &worker{Sale: &Sale{config: Config{Timeout: 10 * time.Millisecond}}, cancelCalls: func() {}}
	first := w.callContext(0)
	<-first.Done()
	w.config.Timeout = time.Hour
	if err := w.callContext(time.Second).Err(); err != nil {
		t.Errorf("the next call starts with %v", err)
	}
	w.cancelCalls()
}

func TestExistingCatalogIsSoldOnlyWhenTold(t *testing.T) {
	server := serve(t)
	config := smallSale(SDK)
	config.Catalog, config.Keep, config.SKUs, config.Stock, config.Buyers = "shop", true, 6, 1000, 30
	wantFailed(t, run(t, server.Client(), config))

	config.Keep = false
	if _, err := Run(t.Context(), server.Client(), config); err == nil || !strings.Contains(err.Error(), "--existing") {
		t.Errorf("a second sale in the catalog: %v", err)
	}
	config.Existing = true
	r := run(t, server.Client(), config)
	wantFailed(t, r)
	if want := (Units{Stock: 5970, Bought: 30, Sold: 30, Available: 5940}); r.Units != want {
		t.Errorf("got %+v, want %+v", r.Units, want)
	}
	wantCatalogs(t, server, "shop")
}

func TestInterruptLeavesNothing(t *testing.T) {
	interruptAt := func(t *testing.T, interrupts func(request any) bool) (*Result, error) {
		server := serve(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c := connect(t, server, func(request, _ any, send func() error) error {
			if interrupts(request) {
				cancel()
			}
			return send()
		})
		config := smallSale(Unary)
		config.SKUs, config.Buyers, config.Duration = 400, 0, time.Hour
		defer wantCatalogs(t, server)
		return Run(ctx, c, config)
	}
	t.Run("while stocking", func(t *testing.T) {
		if _, err := interruptAt(t, func(request any) bool { _, ok := request.(*pb.InitStockRequest); return ok }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("while selling", func(t *testing.T) {
		if r, err := interruptAt(t, isCheckoutCall); err != nil || !r.Interrupted || r.Passed || r.Units.Sold != r.Counts.Wins {
			t.Errorf("got %+v and %v", r, err)
		}
	})
}

func TestFailedDeleteNamesTheCatalog(t *testing.T) {
	var deletes atomic.Int64
	c := connect(t, serve(t), func(request, _ any, send func() error) error {
		if _, ok := request.(*pb.DeleteCatalogRequest); ok {
			deletes.Add(1)
			return errCut
		}
		return send()
	})
	r, err := Run(t.Context(), c, smallSale(Batch))
	if r == nil || !errors.Is(err, ErrLeftBehind) || !strings.Contains(err.Error(), r.Catalog) || deletes.Load() != 1 {
		t.Errorf("got %v after %d deletes", err, deletes.Load())
	}
}
