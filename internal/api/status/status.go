// Package status turns every error into a gRPC status with an ErrorInfo.
package status

import (
	"context"
	"errors"
	"strconv"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var reasonCodes = map[inventory.Reason]codes.Code{
	inventory.ReasonInvalidArgument:     codes.InvalidArgument,
	inventory.ReasonCatalogNotFound:     codes.NotFound,
	inventory.ReasonSKUNotFound:         codes.NotFound,
	inventory.ReasonReservationNotFound: codes.NotFound,
	inventory.ReasonSKUExists:           codes.AlreadyExists,
	inventory.ReasonIDReused:            codes.AlreadyExists,
	inventory.ReasonBuyerRequired:       codes.InvalidArgument,
	inventory.ReasonWrongState:          codes.FailedPrecondition,
	inventory.ReasonInsufficientStock:   codes.FailedPrecondition,
	inventory.ReasonStaleCount:          codes.FailedPrecondition,
	inventory.ReasonReturnExceedsSold:   codes.FailedPrecondition,
	inventory.ReasonInUse:               codes.FailedPrecondition,
	inventory.ReasonCursorOutOfRange:    codes.OutOfRange,
	inventory.ReasonOverloaded:          codes.ResourceExhausted,
	inventory.ReasonStoreFull:           codes.ResourceExhausted,
	inventory.ReasonStoreUnavailable:    codes.Unavailable,
	inventory.ReasonDraining:            codes.Unavailable,
	inventory.ReasonDeadlineExceeded:    codes.DeadlineExceeded,
	inventory.ReasonCanceled:            codes.Canceled,
	inventory.ReasonCatalogFrozen:       codes.DataLoss,
	inventory.ReasonFormatTooNew:        codes.FailedPrecondition,
	inventory.ReasonUnauthenticated:     codes.Unauthenticated,
	inventory.ReasonPermissionDenied:    codes.PermissionDenied,
	inventory.ReasonAuditInterrupted:    codes.Aborted,
	inventory.ReasonInternal:            codes.Internal,
	inventory.ReasonResponseFull:        codes.Unavailable,
	inventory.ReasonSeatNotFound:        codes.NotFound,
	inventory.ReasonReaderNotFound:      codes.NotFound,
	inventory.ReasonShipmentExceedsSold: codes.FailedPrecondition,
	inventory.ReasonWaitingListFull:     codes.FailedPrecondition,
	inventory.ReasonLedgerStartPruned:   codes.FailedPrecondition,
	inventory.ReasonRestoreRefused:      codes.FailedPrecondition,
}

// classify gives any error a reason and a code. A retry that is turned away gets
// UNAVAILABLE: RESOURCE_EXHAUSTED would promise that nothing was done, and its
// first attempt may have counted.
func classify(err error, retry bool) (*inventory.Error, codes.Code) {
	e, ok := errors.AsType[*inventory.Error](err)
	switch {
	case ok:
	case errors.Is(err, context.DeadlineExceeded):
		e = &inventory.Error{Reason: inventory.ReasonDeadlineExceeded, Message: "the deadline passed and the outcome is unknown: retry with the same id"}
	case errors.Is(err, context.Canceled):
		e = &inventory.Error{Reason: inventory.ReasonCanceled, Message: "the call was cancelled and the outcome is unknown: retry with the same id"}
	default:
		e = &inventory.Error{Reason: inventory.ReasonInternal, Message: err.Error()}
	}
	code := reasonCodes[e.Reason]
	if retry && code == codes.ResourceExhausted {
		code = codes.Unavailable
	}
	return e, code
}

// notApplied reports whether a call is known to have changed nothing, in any of its attempts.
func notApplied(reason inventory.Reason, retry bool) bool {
	switch reasonCodes[reason] {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal:
		return false
	default:
		return !retry || reason.Conclusive()
	}
}

// Of returns the gRPC status of an error. One that has a status keeps it.
func Of(err error) error { return OfAttempt(err, false) }

// Shed returns the status of a call that is refused for overload.
func Shed(ctx context.Context, isRetry bool) error {
	return OfAttempt(inventory.ErrOverloaded, isRetry || MarkedAsRetry(ctx))
}

// OfCall returns the status for the store's error, if any.
func OfCall(ctx context.Context, err error) error {
	return OfAttempt(err, err != nil && MarkedAsRetry(ctx))
}

// OfAttempt returns the status of an attempt that is known to be a retry, or not to be.
func OfAttempt(err error, retry bool) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	if errors.Is(err, inventory.ErrOverloaded) {
		return overloaded[retry]
	}
	return build(err, retry)
}

// overloaded is made once, since a replica that is behind refuses more than it serves.
var overloaded = map[bool]error{false: build(inventory.ErrOverloaded, false), true: build(inventory.ErrOverloaded, true)}

func build(err error, retry bool) error {
	e, code := classify(err, retry)
	facts := map[string]string{wire.OutcomeKey: wire.OutcomeUnknown}
	if notApplied(e.Reason, retry) {
		facts[wire.OutcomeKey] = wire.NotApplied
	}
	if e.State != 0 {
		facts[wire.StateKey] = pb.State(e.State).String()
	}
	info := &errdetails.ErrorInfo{Reason: pb.ErrorReason(e.Reason).String(), Domain: wire.ErrorDomain, Metadata: facts}
	detailed, err := status.New(code, e.Message).WithDetails(info)
	if err != nil {
		return status.Error(codes.Internal, err.Error())
	}
	return detailed.Err()
}

// OfEntry returns the failure of one entry of a batch.
func OfEntry(err error, retry bool) *pb.Error {
	e, code := classify(err, retry)
	return &pb.Error{
		Code: int32(code), Reason: pb.ErrorReason(e.Reason), Message: e.Message,
		State: pb.State(e.State), NotApplied: notApplied(e.Reason, retry),
	}
}

// MarkedAsRetry reports whether Envoy or gRPC says that it has sent this call before.
func MarkedAsRetry(ctx context.Context) bool {
	return headerAbove(ctx, "x-envoy-attempt-count", 1) || headerAbove(ctx, "grpc-previous-rpc-attempts", 0)
}

func headerAbove(ctx context.Context, key string, first int) bool {
	for _, value := range metadata.ValueFromIncomingContext(ctx, key) {
		if n, err := strconv.Atoi(value); err == nil && n > first {
			return true
		}
	}
	return false
}
