package telemetry

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// logEvery is the least time between two log lines for one reason.
const logEvery = 10 * time.Second

// levels has the reasons that concern the operator. The others concern only the caller.
var levels = map[inventoryv1.ErrorReason]slog.Level{
	inventoryv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED:   slog.LevelWarn,
	inventoryv1.ErrorReason_ERROR_REASON_PERMISSION_DENIED: slog.LevelWarn,
	inventoryv1.ErrorReason_ERROR_REASON_OVERLOADED:        slog.LevelWarn,
	inventoryv1.ErrorReason_ERROR_REASON_STORE_UNAVAILABLE: slog.LevelWarn,
	inventoryv1.ErrorReason_ERROR_REASON_STORE_FULL:        slog.LevelError,
	inventoryv1.ErrorReason_ERROR_REASON_CATALOG_FROZEN:    slog.LevelError,
	inventoryv1.ErrorReason_ERROR_REASON_FORMAT_TOO_NEW:    slog.LevelError,
	inventoryv1.ErrorReason_ERROR_REASON_INTERNAL:          slog.LevelError,
}

// Failures counts and logs failed calls, and the failed entries of batches, which
// gRPC sees as successes. However many fail, the log gets one line for each
// reason in logEvery.
type Failures struct {
	logger  *slog.Logger
	metrics *Metrics
	logs    map[inventoryv1.ErrorReason]*reasonLog
}

type reasonLog struct {
	sometimes rate.Sometimes
	count     atomic.Int64
}

// NewFailures returns a Failures. The metrics may be nil.
func NewFailures(logger *slog.Logger, metrics *Metrics) *Failures {
	f := &Failures{logger: logger, metrics: metrics, logs: map[inventoryv1.ErrorReason]*reasonLog{}}
	for reason := range levels {
		f.logs[reason] = &reasonLog{sometimes: rate.Sometimes{Interval: logEvery}}
	}
	return f
}

// Unary is a grpc.UnaryServerInterceptor.
func (f *Failures) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	response, err := handler(ctx, request)
	if err != nil {
		f.call(ctx, info.FullMethod, err)
		return nil, err
	}
	switch batch := response.(type) {
	case *inventoryv1.BatchReserveResponse:
		entries(ctx, f, info.FullMethod, batch.GetResults())
	case *inventoryv1.BatchConfirmResponse:
		entries(ctx, f, info.FullMethod, batch.GetResults())
	}
	return response, nil
}

// Stream is a grpc.StreamServerInterceptor.
func (f *Failures) Stream(impl any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	err := handler(impl, stream)
	if err != nil {
		f.call(stream.Context(), info.FullMethod, err)
	}
	return err
}

func (f *Failures) call(ctx context.Context, method string, err error) {
	if reason := wire.Reason(err); reason != inventoryv1.ErrorReason_ERROR_REASON_UNSPECIFIED {
		f.record(ctx, method, reason, status.Convert(err).Message(), 1)
	}
}

// entries records each run of like failures once.
func entries[R interface{ GetError() *inventoryv1.Error }](ctx context.Context, f *Failures, method string, results []R) {
	for i := 0; i < len(results); {
		first, start := results[i].GetError(), i
		for i++; first != nil && i < len(results) && results[i].GetError().GetReason() == first.Reason; {
			i++
		}
		if first != nil {
			f.record(ctx, method, first.Reason, first.Message, i-start)
		}
	}
}

func (f *Failures) record(ctx context.Context, method string, reason inventoryv1.ErrorReason, message string, n int) {
	if f.metrics != nil {
		f.metrics.Errors(reason, n)
	}
	if log := f.logs[reason]; log != nil {
		log.count.Add(int64(n))
		log.sometimes.Do(func() {
			f.logger.Log(ctx, levels[reason], "requests are failing",
				"reason", reason.String(), "count", log.count.Swap(0), "method", method, "error", message)
		})
	}
}
