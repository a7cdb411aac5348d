package load

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/batch"
)

// callPolicy is shop.once or shop.withRetries.
type callPolicy func(ctx context.Context, call func(context.Context) error) error

// once makes a call, unless ctx has ended. A call that was sent is never cancelled, because it
// could then arrive after remove and create the catalog again.
func (s *shop) once(ctx context.Context, call func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.config.Timeout)
	defer cancel()
	if err := call(ctx); err != nil {
		return callError{status.Convert(err)}
	}
	return nil
}

// callError reads as the server's message, without gRPC's prefix.
type callError struct{ status *status.Status }

func (e callError) Error() string              { return e.status.Message() }
func (e callError) GRPCStatus() *status.Status { return e.status }

// withRetries retries an idempotent call while the server is unreachable or overloaded.
func (s *shop) withRetries(ctx context.Context, call func(context.Context) error) error {
	for start := time.Now(); ; {
		err := s.once(ctx, call)
		switch status.Code(err) {
		case codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted:
			if time.Since(start) < s.config.RetryFor && batch.Pause(ctx, retryPause) == nil {
				continue
			}
		}
		return err
	}
}
