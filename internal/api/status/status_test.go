package status

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// The domain numbers its reasons apart from the proto, so each is named on both sides here.
func TestEveryReasonHasItsNameAndCode(t *testing.T) {
	reasons := []struct {
		reason inventory.Reason
		name   string
		code   codes.Code
	}{
		{inventory.ReasonInvalidArgument, "INVALID_ARGUMENT", codes.InvalidArgument},
		{inventory.ReasonCatalogNotFound, "CATALOG_NOT_FOUND", codes.NotFound},
		{inventory.ReasonSKUNotFound, "SKU_NOT_FOUND", codes.NotFound},
		{inventory.ReasonReservationNotFound, "RESERVATION_NOT_FOUND", codes.NotFound},
		{inventory.ReasonSKUExists, "SKU_EXISTS", codes.AlreadyExists},
		{inventory.ReasonIDReused, "ID_REUSED", codes.AlreadyExists},
		{inventory.ReasonBuyerRequired, "BUYER_REQUIRED", codes.InvalidArgument},
		{inventory.ReasonWrongState, "WRONG_STATE", codes.FailedPrecondition},
		{inventory.ReasonInsufficientStock, "INSUFFICIENT_STOCK", codes.FailedPrecondition},
		{inventory.ReasonStaleCount, "STALE_COUNT", codes.FailedPrecondition},
		{inventory.ReasonReturnExceedsSold, "RETURN_EXCEEDS_SOLD", codes.FailedPrecondition},
		{inventory.ReasonInUse, "IN_USE", codes.FailedPrecondition},
		{inventory.ReasonCursorOutOfRange, "CURSOR_OUT_OF_RANGE", codes.OutOfRange},
		{inventory.ReasonOverloaded, "OVERLOADED", codes.ResourceExhausted},
		{inventory.ReasonStoreFull, "STORE_FULL", codes.ResourceExhausted},
		{inventory.ReasonStoreUnavailable, "STORE_UNAVAILABLE", codes.Unavailable},
		{inventory.ReasonDraining, "DRAINING", codes.Unavailable},
		{inventory.ReasonDeadlineExceeded, "DEADLINE_EXCEEDED", codes.DeadlineExceeded},
		{inventory.ReasonCanceled, "CANCELED", codes.Canceled},
		{inventory.ReasonCatalogFrozen, "CATALOG_FROZEN", codes.DataLoss},
		{inventory.ReasonFormatTooNew, "FORMAT_TOO_NEW", codes.FailedPrecondition},
		{inventory.ReasonUnauthenticated, "UNAUTHENTICATED", codes.Unauthenticated},
		{inventory.ReasonPermissionDenied, "PERMISSION_DENIED", codes.PermissionDenied},
		{inventory.ReasonAuditInterrupted, "AUDIT_INTERRUPTED", codes.Aborted},
		{inventory.ReasonInternal, "INTERNAL", codes.Internal},
		{inventory.ReasonResponseFull, "RESPONSE_FULL", codes.Unavailable},
		{inventory.ReasonSeatNotFound, "SEAT_NOT_FOUND", codes.NotFound},
		{inventory.ReasonReaderNotFound, "READER_NOT_FOUND", codes.NotFound},
		{inventory.ReasonShipmentExceedsSold, "SHIPMENT_EXCEEDS_SOLD", codes.FailedPrecondition},
		{inventory.ReasonWaitingListFull, "WAITING_LIST_FULL", codes.FailedPrecondition},
		{inventory.ReasonLedgerStartPruned, "LEDGER_START_PRUNED", codes.FailedPrecondition},
		{inventory.ReasonRestoreRefused, "RESTORE_REFUSED", codes.FailedPrecondition},
	}
	if len(reasons) != len(pb.ErrorReason_name)-1 {
		t.Errorf("%d of the API's %d reasons are listed", len(reasons), len(pb.ErrorReason_name)-1)
	}
	for _, want := range reasons {
		err := Of(inventory.Errorf(want.reason, "message"))
		if got := wire.Info(err).GetReason(); got != "ERROR_REASON_"+want.name || status.Code(err) != want.code {
			t.Errorf("%s became %s with code %v, want %v", want.name, got, status.Code(err), want.code)
		}
	}
}

func TestOutcomeSpeaksForEveryAttempt(t *testing.T) {
	for _, c := range []struct {
		reason       inventory.Reason
		first, retry string
	}{
		{inventory.ReasonWrongState, wire.NotApplied, wire.NotApplied},
		{inventory.ReasonStoreFull, wire.NotApplied, wire.OutcomeUnknown},
		{inventory.ReasonCatalogFrozen, wire.NotApplied, wire.OutcomeUnknown},
		{inventory.ReasonStoreUnavailable, wire.OutcomeUnknown, wire.OutcomeUnknown},
		{inventory.ReasonInternal, wire.OutcomeUnknown, wire.OutcomeUnknown},
	} {
		err := inventory.Errorf(c.reason, "message")
		for retry, want := range map[bool]string{false: c.first, true: c.retry} {
			got := wire.Info(OfAttempt(err, retry)).GetMetadata()[wire.OutcomeKey]
			if entry := OfEntry(err, retry); got != want || entry.GetNotApplied() != (want == wire.NotApplied) {
				t.Errorf("%v, retry %t: got %q and the entry %v, want %q", pb.ErrorReason(c.reason), retry, got, entry, want)
			}
		}
	}
}

func TestRetryThatIsShedIsUnavailable(t *testing.T) {
	with := func(key, value string) context.Context {
		return metadata.NewIncomingContext(t.Context(), metadata.Pairs(key, value))
	}
	for i, c := range []struct {
		err  error
		want codes.Code
	}{
		{Shed(t.Context(), false), codes.ResourceExhausted},
		{Shed(with("x-envoy-attempt-count", "1"), false), codes.ResourceExhausted},
		{Shed(t.Context(), true), codes.Unavailable},
		{Shed(with("x-envoy-attempt-count", "2"), false), codes.Unavailable},
		{Shed(with("grpc-previous-rpc-attempts", "1"), false), codes.Unavailable},
	} {
		if status.Code(c.err) != c.want {
			t.Errorf("case %d: got %v, want %v", i, c.err, c.want)
		}
	}
}
