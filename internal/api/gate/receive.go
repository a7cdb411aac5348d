package gate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/mem"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// copiesOfRequest is how often a request's bytes are in memory: as read and as decoded.
const copiesOfRequest = 2

// call is one call on its way through the gate.
type call struct {
	context.Context
	method *method
	stream grpc.ServerStream
	ticket ticket
	// many is set where the caller may send more than one request.
	many bool
	// encoded is the request between its reading and its decoding.
	encoded mem.BufferSlice
}

func (m *method) newCall(stream grpc.ServerStream) *call {
	return &call{Context: stream.Context(), method: m, stream: stream, ticket: ticket{pool: m.pool}}
}

// codec hands a call its request undecoded.
type codec struct{ encoding.CodecV2 }

func (codec) Unmarshal(data mem.BufferSlice, into any) error {
	data.Ref()
	into.(*call).encoded = data
	return nil
}

// receive admits, reads and decodes a request.
func (c *call) receive(ctx context.Context, request any) error {
	c.ticket.leave() // for the request before, if the call has many
	if !c.ticket.enter() {
		return c.shedUnread()
	}
	if err := c.await(); err != nil {
		return err
	}
	if err := c.decode(request); err != nil {
		return err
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

// await waits for the request within the intake's bounds.
func (c *call) await() (err error) {
	if c.many {
		err = c.method.intake.watch(c) // its next request may be long in coming
	} else {
		err = c.method.intake.run(c)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errCrowdedOut):
		return c.shedUnread()
	case errors.Is(err, errStalled):
		return status.Of(inventory.Errorf(inventory.ReasonDeadlineExceeded, "the request did not arrive within %v, and nothing was done", readTimeout))
	case c.Err() != nil:
		return status.Of(c.Err())
	}
	return err
}

func (c *call) read() error {
	err := c.stream.RecvMsg(c)
	switch {
	case c.many:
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

// gzipMagic starts no protobuf message, since its wire type does not exist.
var gzipMagic = []byte{0x1f, 0x8b}

func (c *call) decode(request any) error {
	frames := c.encoded
	c.encoded = nil
	defer frames.Free()
	switch size := frames.Len(); {
	case size > wire.MaxRequestBytes:
		return errTooLong
	case !c.ticket.grow(copiesOfRequest * size):
		return c.shedUnread()
	}
	whole := frames.MaterializeToBuffer(wire.Buffers)
	defer whole.Free()
	data := whole.ReadOnlyData()
	if bytes.HasPrefix(data, gzipMagic) {
		return c.unpackAndAdmit(data, request)
	}
	return c.admit(data, request)
}

var errTooLong = invalid("the request must be at most %d bytes, uncompressed; split it", wire.MaxRequestBytes)

func (c *call) unpackAndAdmit(packed []byte, request any) error {
	leave, err := batch.Enter(c, c.method.unpacking)
	if err != nil {
		return status.Of(err)
	}
	defer leave()
	data, err := unpack(packed)
	switch {
	case err != nil:
		return invalid("the request is not well-formed gzip: %v", err)
	case len(data) > wire.MaxRequestBytes:
		return errTooLong
	}
	return c.admit(data, request)
}

// unpack stops one byte past the limit.
func unpack(packed []byte) ([]byte, error) {
	r, err := encoding.GetCompressor(gzip.Name).Decompress(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	if pooled, ok := r.(io.Closer); ok {
		defer pooled.Close()
	}
	return io.ReadAll(io.LimitReader(r, wire.MaxRequestBytes+1))
}

// admit decodes a request if there is room for what it will become.
func (c *call) admit(data []byte, request any) error {
	s, err := c.method.request.survey(data)
	if err != nil {
		return err
	}
	if !c.ticket.join(s.catalog, s.bytes) {
		return status.Shed(c, s.isRetry)
	}
	if err := wire.Decode(data, request); err != nil {
		return c.method.request.malformed(err)
	}
	return nil
}

// shedUnread treats a request that has is_retry as a retry, since it may be one.
func (c *call) shedUnread() error { return status.Shed(c, c.method.request.hasRetryMark) }

func invalid(format string, args ...any) error {
	return status.Of(inventory.Invalidf(format, args...))
}
