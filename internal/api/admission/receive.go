package admission

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// call is one call, from its start until its handler returns.
type call struct {
	context.Context
	method *method
	stream grpc.ServerStream
	permit permit
	// clientStreams is set if the caller may send more than one request.
	clientStreams bool
	// encoded is the request between its reading and its decoding.
	encoded mem.Buffer
	// toProtobuf is set if the request came as a Body.
	toProtobuf func([]byte) ([]byte, error)
}

func (m *method) newCall(stream grpc.ServerStream) *call {
	return &call{Context: stream.Context(), method: m, stream: stream}
}

// codec hands a call its request undecoded.
type codec struct{ encoding.CodecV2 }

func (codec) Unmarshal(data mem.BufferSlice, into any) error {
	into.(*call).encoded = data.MaterializeToBuffer(wire.Buffers)
	return nil
}

// receive reads, admits and decodes a request, and checks that the caller may use its catalog.
func (c *call) receive(ctx context.Context, request any) error {
	if err := c.await(); err != nil {
		return err
	}
	err := wire.Decode(c.encoded.ReadOnlyData(), request)
	c.encoded.Free()
	c.encoded = nil
	if err != nil {
		return c.method.request.malformed(err)
	}
	// The handler of a batch whose entries name their own catalogs checks each of them.
	if payments, ok := request.(*inventoryv1.BatchConfirmRequest); ok && len(payments.GetRequests()) > 0 {
		return nil
	}
	if check := c.method.config.CheckCatalog; check != nil {
		if named, ok := request.(interface{ GetCatalog() string }); ok {
			return check(ctx, cmp.Or(named.GetCatalog(), inventory.DefaultCatalog))
		}
	}
	return nil
}

// await waits until the request has been read and admitted.
func (c *call) await() (err error) {
	if c.clientStreams {
		c.permit.release()                        // It was for the request before.
		err = c.method.uploads.receiveOrGiveUp(c) // The next may be long in coming.
	} else {
		err = c.method.uploads.receive(c)
	}
	switch {
	case err == nil && c.toProtobuf != nil:
		return c.admitTranslated()
	case err == nil && bytes.HasPrefix(c.encoded.ReadOnlyData(), gzipMagic):
		return c.admitCompressed()
	case err == nil:
		return c.admit()
	case errors.Is(err, errTooManyUploads):
		return status.Shed(c, c.method.request.hasIsRetry) // It is unread, so it may be a retry.
	case errors.Is(err, errUploadTimeout):
		return status.Of(inventory.Errorf(inventory.ReasonDeadlineExceeded, "the request did not arrive within %v, and nothing was done", UploadTimeout))
	case c.Err() != nil:
		return status.Of(c.Err())
	}
	return err
}

func (c *call) read() error {
	err := c.stream.RecvMsg(c)
	switch {
	case c.clientStreams:
		return err
	case err == nil:
		if err = c.stream.RecvMsg(c); errors.Is(err, io.EOF) {
			return nil
		}
	}
	if err == nil || errors.Is(err, io.EOF) {
		return invalid("the call must carry exactly one request")
	}
	return err
}

var errTooLong = invalid("the request must be at most %d bytes, uncompressed; split it", wire.MaxRequestBytes)

// admit gets the call a permit, if there is room for what its request will become.
func (c *call) admit() error {
	if c.encoded.Len() > wire.MaxRequestBytes {
		return errTooLong
	}
	info, err := c.method.request.inspect(c.encoded.ReadOnlyData())
	if err != nil {
		return err
	}
	var ok bool
	if c.permit, ok = c.method.limiter.acquire(info.catalog, info.bytes); !ok {
		defer c.encoded.Free() // A flood reuses its buffers.
		return status.Shed(c, info.isRetry)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return status.Of(inventory.Invalidf(format, args...))
}
