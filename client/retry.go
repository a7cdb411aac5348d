package client

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	firstBackoff = 10 * time.Millisecond
	maxBackoff   = 500 * time.Millisecond
)

// idempotency says whether a call is safe to send twice.
type idempotency int

const (
	readOnly      idempotency = iota // It changes nothing.
	idempotent                       // An id or a version makes it apply only once.
	notIdempotent                    // A repeat could undo a change that someone made in between.
)

// failure is a failed attempt.
type failure struct {
	err  *Error
	sent bool
	// maybeApplied says that the attempt may have taken effect, or may still.
	maybeApplied bool
	// shared says that a whole batch of several entries failed, so the reason may be another entry's.
	shared bool
}

// retryable reports whether another attempt might succeed.
func (e *Error) retryable() bool {
	switch e.Code {
	case codes.Unavailable, codes.DeadlineExceeded:
		return true
	case codes.Internal, codes.Unknown, codes.Canceled:
		// Without a reason, this is how proxies report a stream that broke.
		return e.Reason == 0
	default:
		// FORMAT_TOO_NEW comes during a rolling upgrade, when another replica can read the format.
		return e.Reason == inventoryv1.ErrorReason_ERROR_REASON_OVERLOADED || e.Reason == inventoryv1.ErrorReason_ERROR_REASON_FORMAT_TOO_NEW
	}
}

// sendCounter counts how often gRPC puts one call on a connection. It poses as per-call
// credentials, because gRPC asks for those before each send.
//
// A count of zero proves that the call was never sent. A count above one reveals gRPC's
// transparent retry after REFUSED_STREAM, which some proxies also answer to requests that they did
// deliver.
type sendCounter struct {
	sends       atomic.Int32
	idempotency idempotency
}

func (s *sendCounter) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	switch {
	case s.sends.Add(1) == 1:
		return map[string]string(nil), nil
	case s.idempotency == notIdempotent:
		return nil, status.Error(codes.Unavailable, "the connection dropped the call, and it is not safe to send twice")
	default:
		return map[string]string{"grpc-previous-rpc-attempts": "1"}, nil
	}
}

func (*sendCounter) RequireTransportSecurity() bool { return false }

func (s *sendCounter) option() grpc.CallOption { return grpc.PerRPCCredentials(s) }

// failure assumes that a call that was sent may have taken effect, whatever the status code,
// unless the server says otherwise. Only the server can know whether a proxy sent it twice.
func (s *sendCounter) failure(e *Error) failure {
	sends := s.sends.Load()
	return failure{err: e, sent: sends > 0, maybeApplied: sends > 1 || sends == 1 && !e.notApplied}
}

// attempts is the history of one call. It decides whether to retry, and which error the caller
// gets.
type attempts struct {
	client       *Client
	idempotency  idempotency
	id           string
	maybeApplied bool // Some attempt may have taken effect.
	last         *Error
	since        time.Time // the first failure
	backoff      time.Duration
}

// failed records a failure. It returns the caller's error, or nil to try again.
func (a *attempts) failed(ctx context.Context, f failure) error {
	a.maybeApplied = a.maybeApplied || f.maybeApplied && a.idempotency != readOnly
	if a.since.IsZero() {
		a.since = time.Now()
	}
	switch {
	case inventory.Reason(f.err.Reason).Conclusive() && !f.shared:
		return f.err
	case !f.err.retryable():
		return a.giveUp(f.err)
	case hasEnded(ctx):
		return a.giveUp(fromContext(ctx, a.last))
	case a.client.lifetime.Err() != nil:
		return a.giveUp(errClientClosed)
	case f.sent && a.idempotency == notIdempotent, time.Since(a.since) >= a.client.retryFor:
		return a.giveUp(f.err)
	}
	a.last = f.err
	return nil
}

// hasEnded reports whether ctx has ended. It checks the deadline too, because gRPC notices that a
// moment before the context does.
func hasEnded(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}

func (a *attempts) giveUp(e *Error) error {
	if a.maybeApplied {
		return &UnknownOutcomeError{ID: a.id, Last: e}
	}
	return e
}

// pause waits before a retry, with jitter so that callers do not all retry at once. It returns
// early if ctx ends, and the next attempt then reports that.
func (a *attempts) pause(ctx context.Context) {
	a.backoff = min(max(2*a.backoff, firstBackoff), maxBackoff)
	select {
	case <-time.After(a.backoff/2 + rand.N(a.backoff/2)):
	case <-ctx.Done():
	case <-a.client.lifetime.Done():
	}
}

// rpc is a unary method of the stub.
type rpc[Q, R any] func(context.Context, Q, ...grpc.CallOption) (R, error)

// call sends a request until it has an answer, giving each attempt the client's timeout.
func call[Q, R any](ctx context.Context, c *Client, e idempotency, id string, method rpc[Q, R], request Q) (R, error) {
	timed := func(ctx context.Context, request Q, options ...grpc.CallOption) (R, error) {
		ctx, cancel := context.WithTimeout(ctx, c.attemptTimeout)
		defer cancel()
		return method(ctx, request, options...)
	}
	return callUntimed(ctx, c, e, id, timed, request)
}

// callUntimed is call without the attempt timeout, for RPCs whose duration grows with the catalog.
func callUntimed[Q, R any](ctx context.Context, c *Client, e idempotency, id string, method rpc[Q, R], request Q) (R, error) {
	history := attempts{client: c, idempotency: e, id: id}
	for {
		counter := &sendCounter{idempotency: e}
		response, err := method(ctx, request, counter.option())
		if err == nil {
			return response, nil
		}
		if err := history.failed(ctx, counter.failure(fromStatus(err))); err != nil {
			return response, err
		}
		history.pause(ctx)
	}
}
