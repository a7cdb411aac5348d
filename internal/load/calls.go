package load

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/batch"
)

// policy is how a call is made: shop.once or shop.persist.
type policy func(ctx context.Context, call func(context.Context) error) error

// once makes a call unless ctx has ended. A call that has left is not cancelled,
// or it could create a catalog again behind remove.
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

// persist repeats a call that is safe to repeat while the server is away or busy.
func (s *shop) persist(ctx context.Context, call func(context.Context) error) error {
	for start := time.Now(); ; {
		err := s.once(ctx, call)
		switch status.Code(err) {
		case codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted:
			if time.Since(start) < s.config.Patience && batch.Pause(ctx, retryPause) == nil {
				continue
			}
		}
		return err
	}
}
