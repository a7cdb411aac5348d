package client_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestReserveIsResentWithItsID(t *testing.T) {
	for name, c := range map[string]struct {
		fail   func(*fakeCall)
		marked bool
	}{
		"call unavailable":   {func(c *fakeCall) { c.fail(codes.Unavailable, noReason) }, true},
		"stream broken":      {func(c *fakeCall) { c.fail(codes.Internal, noReason) }, true},
		"stream cancelled":   {func(c *fakeCall) { c.fail(codes.Canceled, noReason) }, true},
		"entry unavailable":  {func(c *fakeCall) { c.results(failed(codes.Unavailable, overloaded)) }, true},
		"shed, nothing done": {func(c *fakeCall) { c.fail(codes.ResourceExhausted, overloaded) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFake(t)
			done := reserveAsync(t.Context(), f.catalog(), order(""))
			call, first := f.nextBatch()
			c.fail(call)
			second := f.sell()
			if id := first[0].GetReservationId(); len(id) != 20 || second[0].GetReservationId() != id {
				t.Errorf("sent ids %q and %q", id, second[0].GetReservationId())
			}
			if first[0].GetIsRetry() || second[0].GetIsRetry() != c.marked {
				t.Errorf("is_retry was %v, then %v", first[0].GetIsRetry(), second[0].GetIsRetry())
			}
			if err := <-done; err != nil {
				t.Error(err)
			}
		})
	}
}

func TestSilentReplicaTimesOut(t *testing.T) {
	f := startFake(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := reserveAsync(ctx, f.catalog(client.WithAttemptTimeout(200*time.Millisecond)), order("a"))
	f.nextBatch()
	if _, second := f.nextBatch(); !second[0].GetIsRetry() {
		t.Error("the second attempt is not marked")
	}
	cancel()
	wantUnknown(t, <-done, "a")
}

func wantUnknown(t *testing.T, err error, id string) {
	t.Helper()
	unknown, ok := errors.AsType[*client.UnknownOutcomeError](err)
	if !ok || !errors.Is(err, client.ErrOutcomeUnknown) || unknown.ID != id || !strings.Contains(err.Error(), id) {
		t.Fatalf("got %v, want an unknown outcome for %q", err, id)
	}
	_, claimsNothing := errors.AsType[*client.Error](err)
	if code := status.Code(err); claimsNothing || code != codes.Unavailable && code != codes.DeadlineExceeded {
		t.Errorf("%v also claims that nothing was done (%v)", err, code)
	}
}

func wantNothingDone(t *testing.T, err error, code codes.Code) {
	t.Helper()
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != code || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("got %v (%v), want a plain %v", err, status.Code(err), code)
	}
}

func TestLaterErrorCannotHideAnUnknownOutcome(t *testing.T) {
	for _, c := range []struct {
		code    codes.Code
		reason  inventoryv1.ErrorReason
		settles bool
	}{
		{codes.ResourceExhausted, inventoryv1.ErrorReason_ERROR_REASON_STORE_FULL, false},
		{codes.Unauthenticated, inventoryv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED, false},
		{codes.DataLoss, inventoryv1.ErrorReason_ERROR_REASON_CATALOG_FROZEN, false},
		{codes.NotFound, inventoryv1.ErrorReason_ERROR_REASON_SKU_NOT_FOUND, false},
		{codes.AlreadyExists, inventoryv1.ErrorReason_ERROR_REASON_ID_REUSED, true},
	} {
		t.Run(c.reason.String(), func(t *testing.T) {
			f := startFake(t)
			catalog := f.catalog()
			done := reserveAsync(t.Context(), catalog, order("a"))
			call, _ := f.nextBatch()
			call.fail(c.code, c.reason)
			wantNothingDone(t, <-done, c.code)

			done = reserveAsync(t.Context(), catalog, order("b"))
			call, _ = f.nextBatch()
			call.fail(codes.Unavailable, noReason)
			call, _ = f.nextBatch()
			call.results(failed(c.code, c.reason))
			if c.settles {
				wantNothingDone(t, <-done, c.code)
			} else {
				wantUnknown(t, <-done, "b")
			}
		})
	}
}

func TestRefusedBatchDoesNotSettleAnEntryInDoubt(t *testing.T) {
	const invalid = inventoryv1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT
	f := startFake(t)
	catalog, inDoubt := f.catalog(), order("in doubt")
	inDoubt.IsRetry = true
	refuse := func(orders ...client.Order) []client.Result {
		done := async(func() []client.Result { return catalog.BatchReserve(t.Context(), orders) })
		call, _ := f.nextBatch()
		call.fail(codes.InvalidArgument, invalid)
		return <-done
	}
	results := refuse(inDoubt, order("new"))
	wantUnknown(t, results[0].Err, inDoubt.ID)
	wantNothingDone(t, results[1].Err, codes.InvalidArgument)
	// When the order is alone, the reason can only be its own.
	wantNothingDone(t, refuse(inDoubt)[0].Err, codes.InvalidArgument)
}

func TestOnlyTheServerCanSayThatNothingWasDone(t *testing.T) {
	const frozen = inventoryv1.ErrorReason_ERROR_REASON_CATALOG_FROZEN
	failures := map[string]func(*fakeCall){
		"a call that a proxy resent": func(c *fakeCall) { c.failWith(codes.DataLoss, frozen, false) },
		"an entry that a proxy resent": func(c *fakeCall) {
			result := failed(codes.DataLoss, frozen)
			result.GetError().NotApplied = false
			c.results(result)
		},
	}
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		failures["a proxy's "+code.String()] = func(c *fakeCall) { c.fail(code, noReason) }
	}
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) {
			f := startFake(t)
			done := reserveAsync(t.Context(), f.catalog(client.WithRetryFor(0)), order("a"))
			call, _ := f.nextBatch()
			fail(call)
			wantUnknown(t, <-done, "a")
		})
	}
}

func TestGivingUp(t *testing.T) {
	var calls atomic.Int32
	f := startFake(t, grpc.StreamInterceptor(func(any, grpc.ServerStream, *grpc.StreamServerInfo, grpc.StreamHandler) error {
		calls.Add(1)
		return status.Error(codes.Unavailable, "Redis is down")
	}))
	catalog := f.catalog(client.WithRetryFor(100 * time.Millisecond))
	_, err := catalog.Reserve(t.Context(), order("a"))
	wantUnknown(t, err, "a")
	if n := calls.Load(); n < 2 || n > 7 || !strings.Contains(err.Error(), "Redis is down") {
		t.Errorf("after %d attempts: %v", n, err)
	}
	_, err = catalog.Confirm(t.Context(), "b")
	wantUnknown(t, err, "b")
	_, _, err = catalog.AdjustStock(t.Context(), client.Adjustment{SKU: "s", Delta: 1, RequestID: "c"})
	wantUnknown(t, err, "c")
	_, err = catalog.GetSold(t.Context(), "s")
	wantNothingDone(t, err, codes.Unavailable)
}

func TestCallThatNeverLeftIsNotUnknown(t *testing.T) {
	c := connect(t, []string{proctest.FreeAddr(t)}, client.WithRetryFor(20*time.Millisecond))
	wantNothingDone(t, c.Ping(t.Context()), codes.Unavailable)
	_, err := c.Catalog("").Reserve(t.Context(), order("a"))
	wantNothingDone(t, err, codes.Unavailable)
	wantNothingDone(t, c.Catalog("").Delete(t.Context(), true), codes.Unavailable)

	retry := order("a")
	retry.IsRetry = true
	_, err = c.Catalog("").Reserve(t.Context(), retry)
	wantUnknown(t, err, "a")
}

var unrepeatable = map[string]func(context.Context, *client.Catalog) error{
	"SetRules": func(ctx context.Context, c *client.Catalog) error {
		_, err := c.SetRules(ctx, "s", client.Paused(true))
		return err
	},
	"Update": func(ctx context.Context, c *client.Catalog) error {
		_, err := c.Update(ctx, client.Paused(true))
		return err
	},
	"Thaw": func(ctx context.Context, c *client.Catalog) error {
		_, err := c.Thaw(ctx)
		return err
	},
	"DeleteStock": func(ctx context.Context, c *client.Catalog) error { return c.DeleteStock(ctx, "s") },
	"Delete":      func(ctx context.Context, c *client.Catalog) error { return c.Delete(ctx, true) },
}

func TestRuleChangesAndDeletesAreSentOnce(t *testing.T) {
	for name, change := range unrepeatable {
		t.Run(name, func(t *testing.T) {
			f := startFake(t)
			done := async(func() error { return change(t.Context(), f.catalog()) })
			f.next(&emptypb.Empty{}).fail(codes.Unavailable, noReason)
			wantUnknown(t, <-done, "")
			f.wantNoMoreCalls()
		})
		t.Run(name+" after REFUSED_STREAM", func(t *testing.T) {
			f := startFake(t)
			wantUnknown(t, change(t.Context(), f.catalog(refuseFirstStream())), "")
			if n := len(f.calls); n > 1 {
				t.Errorf("it arrived %d times", n)
			}
		})
	}
}

func TestResendByGRPCIsMarked(t *testing.T) {
	f := startFake(t)
	done := reserveAsync(t.Context(), f.catalog(refuseFirstStream(), client.WithRetryFor(0)), order("a"))
	for call := range f.calls {
		if len(metadata.ValueFromIncomingContext(call.stream.Context(), "grpc-previous-rpc-attempts")) > 0 {
			call.fail(codes.PermissionDenied, noReason)
			break
		}
	}
	wantUnknown(t, <-done, "a")
}

func TestCloseEndsCalls(t *testing.T) {
	f := startFake(t)
	c := connect(t, []string{f.addr})
	done := reserveAsync(t.Context(), c.Catalog(""), order("a"))
	f.nextBatch()
	c.Close()
	wantUnknown(t, <-done, "a")
	_, err := c.Catalog("").Reserve(t.Context(), order("b"))
	wantNothingDone(t, err, codes.FailedPrecondition)
}
