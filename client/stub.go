package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// maxCopyResponseBytes fits the largest answer to ReadCopy.
const maxCopyResponseBytes = 64 << 20

// stub is the generated stub, with retries for the calls that copy a catalog. Most have no method
// in the SDK, because only tools need them.
type stub struct {
	inventoryv1.InventoryServiceClient
	client *Client
}

// API returns the generated gRPC stub on the same connections. It does not batch, and retries only
// CheckCursor, ReadCopy, WriteCopy, FinishRestore and SealCatalog.
func (c *Client) API() inventoryv1.InventoryServiceClient { return stub{c.api, c} }

func (s stub) CheckCursor(ctx context.Context, request *inventoryv1.CheckCursorRequest, options ...grpc.CallOption) (*inventoryv1.CheckCursorResponse, error) {
	return callStub(ctx, s.client, readOnly, s.client.api.CheckCursor, request, options)
}

func (s stub) ReadCopy(ctx context.Context, request *inventoryv1.ReadCopyRequest, options ...grpc.CallOption) (*inventoryv1.ReadCopyResponse, error) {
	options = append([]grpc.CallOption{grpc.MaxCallRecvMsgSize(maxCopyResponseBytes)}, options...)
	return callStub(ctx, s.client, readOnly, s.client.api.ReadCopy, request, options)
}

func (s stub) WriteCopy(ctx context.Context, request *inventoryv1.WriteCopyRequest, options ...grpc.CallOption) (*inventoryv1.WriteCopyResponse, error) {
	return callStub(ctx, s.client, idempotent, s.client.api.WriteCopy, request, options)
}

func (s stub) PrepareRestore(ctx context.Context, request *inventoryv1.PrepareRestoreRequest, options ...grpc.CallOption) (inventoryv1.InventoryService_PrepareRestoreClient, error) {
	stream, err := s.client.api.PrepareRestore(ctx, request, options...)
	if err != nil {
		return nil, streamError(ctx, err)
	}
	return prepareStream{stream, ctx}, nil
}

// prepareStream gives its errors the SDK's type, as the other calls of a restore do.
type prepareStream struct {
	inventoryv1.InventoryService_PrepareRestoreClient
	// caller is kept because the stream's own context ends with any error.
	caller context.Context
}

func (s prepareStream) Recv() (*inventoryv1.PrepareRestoreResponse, error) {
	response, err := s.InventoryService_PrepareRestoreClient.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, streamError(s.caller, err)
	}
	return response, err
}

func streamError(ctx context.Context, err error) error {
	if hasEnded(ctx) {
		return &stubError{fromContext(ctx, nil), status.Convert(err)}
	}
	return &stubError{fromStatus(err), status.Convert(err)}
}

func (s stub) FinishRestore(ctx context.Context, request *inventoryv1.FinishRestoreRequest, options ...grpc.CallOption) (*inventoryv1.FinishRestoreResponse, error) {
	return callStub(ctx, s.client, idempotent, s.client.api.FinishRestore, request, options)
}

func (s stub) SealCatalog(ctx context.Context, request *inventoryv1.SealCatalogRequest, options ...grpc.CallOption) (*inventoryv1.SealCatalogResponse, error) {
	return callStub(ctx, s.client, idempotent, s.client.api.SealCatalog, request, options)
}

// callStub is callUntimed with the caller's own options.
func callStub[Q, R any](ctx context.Context, c *Client, e idempotency, method rpc[Q, R], request Q, options []grpc.CallOption) (R, error) {
	var last error
	response, err := callUntimed(ctx, c, e, "", func(ctx context.Context, request Q, own ...grpc.CallOption) (response R, _ error) {
		response, last = method(ctx, request, append(own, options...)...)
		return response, last
	}, request)
	if err != nil {
		return response, &stubError{err, status.Convert(last)}
	}
	return response, nil
}

// stubError is one of the SDK's errors that, like any error of the stub, has the last attempt's
// status with its details.
type stubError struct {
	error
	status *status.Status
}

func (e *stubError) Unwrap() error { return e.error }

func (e *stubError) GRPCStatus() *status.Status { return e.status }
