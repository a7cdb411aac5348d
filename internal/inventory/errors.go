package inventory

import (
	"errors"
	"fmt"
)

// Reason is the cause of an Error. The numbers are the API's.
type Reason int32

// The reasons.
const (
	ReasonInvalidArgument Reason = iota + 1
	ReasonCatalogNotFound
	ReasonSKUNotFound
	ReasonReservationNotFound
	ReasonSKUExists
	ReasonIDReused
	ReasonBuyerRequired
	ReasonWrongState
	ReasonInsufficientStock
	ReasonStaleCount
	ReasonReturnExceedsSold
	ReasonInUse
	ReasonCursorOutOfRange
	ReasonOverloaded
	ReasonStoreFull
	ReasonStoreUnavailable
	ReasonDraining
	ReasonDeadlineExceeded
	ReasonCanceled
	ReasonCatalogFrozen
	ReasonFormatTooNew
	ReasonUnauthenticated
	ReasonPermissionDenied
	ReasonAuditInterrupted
	ReasonInternal
	ReasonResponseFull
	ReasonSeatNotFound
	ReasonReaderNotFound
	ReasonShipmentExceedsSold
	ReasonWaitingListFull
	ReasonLedgerStartPruned
	ReasonRestoreRefused
)

// Conclusive reports whether every attempt at a call must fail for this reason if one does. Such a failure shows that the earlier
// attempts did nothing either.
func (r Reason) Conclusive() bool {
	switch r {
	case ReasonInvalidArgument, ReasonSKUExists, ReasonIDReused, ReasonWrongState,
		ReasonInsufficientStock, ReasonStaleCount, ReasonReturnExceedsSold, ReasonShipmentExceedsSold:
		return true
	default:
		return false
	}
}

// Error is a failure that a caller is told about. Its message says what to do.
type Error struct {
	Reason  Reason
	Message string
	State   State // This is set for ReasonWrongState.
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Invalidf returns an *Error for a field that is malformed or past a limit.
func Invalidf(format string, args ...any) error {
	return Errorf(ReasonInvalidArgument, format, args...)
}

// ReasonOf returns the reason of an *Error, and zero for anything else.
func ReasonOf(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return 0
}

// These errors are the same for every call.
var (
	ErrOverloaded = Errorf(ReasonOverloaded, "the replica is overloaded and this attempt did nothing; back off and retry with the same id")
	ErrDraining   = Errorf(ReasonDraining, "the replica is stopping; call again to reach another")
)
