package client_test

import (
	"errors"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestStubRetriesReadCopyAndTakesALargeAnswer(t *testing.T) {
	const size = 2 * wire.MaxResponseBytes
	f := startFake(t)
	api := connect(t, []string{f.addr}).API()
	got := async(func() []*inventoryv1.CopyPiece {
		response, err := api.ReadCopy(t.Context(), &inventoryv1.ReadCopyRequest{Cursor: "here"})
		if err != nil {
			t.Error(err)
		}
		return response.GetPieces()
	})
	var request inventoryv1.ReadCopyRequest
	f.next(&request).fail(codes.Unavailable, noReason)
	f.next(&request).answer(&inventoryv1.ReadCopyResponse{Pieces: []*inventoryv1.CopyPiece{{Data: make([]byte, size)}}})
	if pieces := <-got; len(pieces) != 1 || len(pieces[0].GetData()) != size {
		t.Errorf("got %d pieces", len(pieces))
	}
}

func TestStubErrorsKeepTheirReason(t *testing.T) {
	const refused = inventoryv1.ErrorReason_ERROR_REASON_RESTORE_REFUSED
	f := startFake(t)
	api := connect(t, []string{f.addr}).API()
	done := async(func() error {
		_, err := api.WriteCopy(t.Context(), &inventoryv1.WriteCopyRequest{})
		return err
	})
	f.next(new(inventoryv1.WriteCopyRequest)).fail(codes.ResourceExhausted, overloaded)
	f.next(new(inventoryv1.WriteCopyRequest)).fail(codes.FailedPrecondition, refused)
	if err := <-done; !errors.Is(err, client.ErrRestoreRefused) || wire.Reason(err) != refused || err.Error() != "it failed" {
		t.Errorf("got %v, with the reason %v", err, wire.Reason(err))
	}
	f.wantNoMoreCalls()
}
