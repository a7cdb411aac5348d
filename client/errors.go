package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// A [*RefusalError] matches ErrRefused and one of the others under [errors.Is].
var (
	ErrRefused    = errors.New("refused")
	ErrSoldOut    = errors.New("sold out")
	ErrBuyerLimit = errors.New("over the buyer's limit")
	ErrOrderSize  = errors.New("the order is too small or too large")
	ErrNotOpen    = errors.New("the sale has not opened")
	ErrClosed     = errors.New("the sale has closed")
	ErrPaused     = errors.New("the sale is paused")
	ErrEnded      = errors.New("the reservation has ended, so a new attempt needs a new id")
)

// ErrOutcomeUnknown matches an [*UnknownOutcomeError] under [errors.Is].
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// These match the commonest kinds of [*Error] under [errors.Is]. For other kinds, check its
// Reason.
var (
	ErrInvalid        = errors.New("invalid argument")
	ErrNotFound       = errors.New("not found")
	ErrAlreadyExists  = errors.New("already exists")
	ErrWrongState     = errors.New("the reservation's state forbids the call")
	ErrCursorGone     = errors.New("the cursor points into a past that is gone")
	ErrFrozen         = errors.New("the catalog is frozen, or has moved")
	ErrRestoreRefused = errors.New("the restore or the move cannot go on")
)

// RefusalError means that the sale refused a cart. No units were taken.
type RefusalError struct {
	ID      string
	Outcome inventoryv1.Outcome
	// SKU is the line or pool that was refused, with its counts. It is empty when the
	// catalog's rules refused the cart. While Held is positive, units may come back.
	SKU             string
	Available, Held int64
	// Seats are set for ErrSoldOut. They are the named seats that were taken, or that the hold in
	// FromHold does not have.
	Seats []Seat
	// MinPerOrder and MaxPerOrder are set for ErrOrderSize. Zero means no bound.
	MinPerOrder, MaxPerOrder int64
	// Limit and BuyerHas are set for ErrBuyerLimit. They are the limit, and the units that the buyer
	// already has which count towards it.
	Limit, BuyerHas int64
	// AlreadyWaiting is set for ErrBuyerLimit if the cause is not a limit, but that the buyer is
	// already on the waiting list for SKU.
	AlreadyWaiting bool
	// Final says that the id cannot be used again, so another attempt needs a new one.
	Final bool
	// Reservation is the ended reservation, for ErrEnded.
	Reservation *Reservation
}

func (e *RefusalError) Error() string {
	switch kind := e.kind(); {
	case e.AlreadyWaiting:
		return fmt.Sprintf("%v: the buyer already waits for SKU %q", kind, e.SKU)
	case e.Limit > 0 && e.SKU == "":
		return fmt.Sprintf("%v: the catalog has a limit of %d, and the buyer has %d", kind, e.Limit, e.BuyerHas)
	case e.Limit > 0:
		return fmt.Sprintf("%v: SKU %q has a limit of %d, and the buyer has %d", kind, e.SKU, e.Limit, e.BuyerHas)
	case e.Outcome == inventoryv1.Outcome_OUTCOME_ORDER_SIZE && e.SKU == "":
		return fmt.Sprintf("%v: the catalog sells %s in one order", kind, e.bounds())
	case e.Outcome == inventoryv1.Outcome_OUTCOME_ORDER_SIZE:
		return fmt.Sprintf("%v: SKU %q sells %s in one order", kind, e.SKU, e.bounds())
	case e.SKU == "":
		return kind.Error()
	case len(e.Seats) > 0:
		return fmt.Sprintf("%v: these seats of SKU %q cannot be had: %s", kind, e.SKU, e.seatList())
	case e.Outcome == inventoryv1.Outcome_OUTCOME_SOLD_OUT:
		return fmt.Sprintf("%v: SKU %q has %d available and %d held", kind, e.SKU, e.Available, e.Held)
	default:
		return fmt.Sprintf("%v: SKU %q", kind, e.SKU)
	}
}

func (e *RefusalError) bounds() string {
	switch {
	case e.MaxPerOrder == 0:
		return fmt.Sprintf("at least %d", e.MinPerOrder)
	case e.MinPerOrder == 0:
		return fmt.Sprintf("at most %d", e.MaxPerOrder)
	case e.MinPerOrder == e.MaxPerOrder:
		return fmt.Sprintf("exactly %d", e.MinPerOrder)
	default:
		return fmt.Sprintf("%d to %d", e.MinPerOrder, e.MaxPerOrder)
	}
}

func (e *RefusalError) seatList() string {
	names := make([]string, len(e.Seats))
	for i, seat := range e.Seats {
		names[i] = seat.Row + ":" + seat.Printed()
	}
	return strings.Join(names, " ")
}

// Is matches ErrRefused and the error for the outcome.
func (e *RefusalError) Is(target error) bool { return target == ErrRefused || target == e.kind() }

func (e *RefusalError) kind() error {
	switch e.Outcome {
	case inventoryv1.Outcome_OUTCOME_SOLD_OUT:
		return ErrSoldOut
	case inventoryv1.Outcome_OUTCOME_BUYER_LIMIT:
		return ErrBuyerLimit
	case inventoryv1.Outcome_OUTCOME_ORDER_SIZE:
		return ErrOrderSize
	case inventoryv1.Outcome_OUTCOME_NOT_OPEN:
		return ErrNotOpen
	case inventoryv1.Outcome_OUTCOME_CLOSED:
		return ErrClosed
	case inventoryv1.Outcome_OUTCOME_PAUSED:
		return ErrPaused
	case inventoryv1.Outcome_OUTCOME_ENDED:
		return ErrEnded
	default:
		return ErrRefused
	}
}

// UnknownOutcomeError means that the SDK gave up on a call that may have taken
// effect, or may still. To settle it, repeat the call with ID (and, for Reserve,
// with IsRetry).
type UnknownOutcomeError struct {
	// ID is the reservation id or request id. It is empty for a call that has neither.
	ID string
	// Last is the last attempt's failure. It is not in the chain of [errors.Is],
	// because it says nothing about the attempts before it.
	Last *Error
}

func (e *UnknownOutcomeError) Error() string {
	if e.ID == "" {
		return fmt.Sprintf("%v: %v", ErrOutcomeUnknown, e.Last)
	}
	return fmt.Sprintf("%v for id %q: %v", ErrOutcomeUnknown, e.ID, e.Last)
}

// Is matches ErrOutcomeUnknown.
func (e *UnknownOutcomeError) Is(target error) bool { return target == ErrOutcomeUnknown }

// Unwrap returns the context's error, if the SDK gave up because the context ended.
func (e *UnknownOutcomeError) Unwrap() error { return e.Last.cause }

// GRPCStatus returns DeadlineExceeded or Unavailable, the API's two codes for an unknown outcome.
func (e *UnknownOutcomeError) GRPCStatus() *status.Status {
	if e.Last.Code == codes.DeadlineExceeded {
		return status.New(codes.DeadlineExceeded, e.Error())
	}
	return status.New(codes.Unavailable, e.Error())
}

// Error is a failure of a call that changed nothing.
type Error struct {
	Code codes.Code
	// Reason is unspecified when the failure came from the network or a proxy.
	Reason  inventoryv1.ErrorReason
	Message string
	// State is set for ErrWrongState. It is the reservation's state, which did not allow the call.
	State State

	cause      error // the error of the caller's context
	notApplied bool  // the server said that no copy of the call took effect
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the context's error, if the call failed because the context ended.
func (e *Error) Unwrap() error { return e.cause }

// GRPCStatus lets [status.Code] read the error.
func (e *Error) GRPCStatus() *status.Status { return status.New(e.Code, e.Message) }

// Is matches ErrInvalid, ErrNotFound, ErrAlreadyExists, ErrWrongState, ErrCursorGone, ErrFrozen and
// ErrRestoreRefused.
func (e *Error) Is(target error) bool {
	switch e.Code {
	case codes.InvalidArgument:
		return target == ErrInvalid
	case codes.NotFound:
		return target == ErrNotFound
	case codes.AlreadyExists:
		return target == ErrAlreadyExists
	case codes.OutOfRange:
		return target == ErrCursorGone
	}
	switch e.Reason {
	case inventoryv1.ErrorReason_ERROR_REASON_WRONG_STATE:
		return target == ErrWrongState
	case inventoryv1.ErrorReason_ERROR_REASON_CATALOG_FROZEN:
		return target == ErrFrozen
	case inventoryv1.ErrorReason_ERROR_REASON_RESTORE_REFUSED:
		return target == ErrRestoreRefused
	default:
		return false
	}
}

var (
	errClientClosed = &Error{Code: codes.FailedPrecondition, Message: "the client is closed"}
	errQueueFull    = &Error{
		Code:    codes.ResourceExhausted,
		Reason:  inventoryv1.ErrorReason_ERROR_REASON_OVERLOADED,
		Message: "too many calls of this process are waiting to be sent",
	}
	errOlderReplica = &Error{
		Code: codes.Unavailable, Message: "the replica is too old to take the payments of several catalogs in one call", notApplied: true,
	}
	errMalformed = &Error{
		Code:    codes.Internal,
		Reason:  inventoryv1.ErrorReason_ERROR_REASON_INTERNAL,
		Message: "the server's answer does not match the batch",
	}
)

func invalid(err error) *Error {
	return &Error{Code: codes.InvalidArgument, Reason: inventoryv1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT, Message: err.Error()}
}

func fromStatus(err error) *Error {
	s, facts := status.Convert(err), wire.Info(err).GetMetadata()
	return &Error{
		Code: s.Code(), Reason: wire.Reason(err), Message: s.Message(),
		State: State(inventoryv1.State_value[facts[wire.StateKey]]), notApplied: facts[wire.OutcomeKey] == wire.NotApplied,
	}
}

func fromEntry(e *inventoryv1.Error) *Error {
	if e == nil {
		return errMalformed
	}
	return &Error{Code: codes.Code(e.GetCode()), Reason: e.GetReason(), Message: e.GetMessage(), State: e.GetState(), notApplied: e.GetNotApplied()}
}

// fromContext reports that ctx has ended. It adds the last failure, which is often the real cause.
func fromContext(ctx context.Context, last *Error) *Error {
	e := &Error{Code: status.FromContextError(ctx.Err()).Code(), Message: ctx.Err().Error(), cause: ctx.Err()}
	if last != nil {
		e.Message += "; the last failure was: " + last.Message
	}
	return e
}
