package admission

import (
	"errors"
	"io"
	"os"

	"google.golang.org/grpc/mem"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/wire"
)

// A body is read in pieces, so that a length which is only announced takes little memory.
const smallPiece, largePiece = 4 << 10, 32 << 10

// Body is a request that does not arrive by gRPC.
type Body struct {
	io.Reader
	// Length is -1 if it is not known.
	Length int64
	// ToProtobuf translates the whole body. It may take up to MaxRequestMemory, and its error is a status.
	ToProtobuf func(body []byte) ([]byte, error)
}

var errBodyTooLong = invalid("the request's body must be at most %d bytes; split it", maxReadBytes)

// Deliver is RecvMsg for a stream that is given to a Registrar's Handler. The body counts against the
// same limits as the requests that arrive by gRPC.
func Deliver(body Body, into any) error {
	if body.Length > maxReadBytes {
		return errBodyTooLong
	}
	c := into.(*call)
	var pieces mem.BufferSlice
	defer func() { pieces.Free() }()
	size := smallPiece
	if body.Length >= 0 {
		size = min(int(body.Length)+1, largePiece) // The extra byte lets the first piece meet the end.
	}
	for total := 0; total <= maxReadBytes; size = largePiece {
		piece := c.method.uploads.Get(size)
		n, err := fill(body, *piece)
		*piece, total = (*piece)[:n], total+n
		pieces = append(pieces, mem.NewBuffer(piece, c.method.uploads))
		switch {
		case errors.Is(err, io.EOF) && total <= maxReadBytes:
			c.encoded, c.toProtobuf = pieces.MaterializeToBuffer(wire.Buffers), body.ToProtobuf
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return errUploadTimeout
		case err != nil && !errors.Is(err, io.EOF):
			return status.Of(inventory.Invalidf("the request's body is incomplete: %v", err))
		}
	}
	return errBodyTooLong
}

// fill is io.ReadFull, except that it tells the end of a body from one that was cut short.
func fill(r io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = r.Read(buffer[n:])
		n += more
	}
	return n, err
}

// admitTranslated translates a Body and admits it.
func (c *call) admitTranslated() error {
	if c.encoded.Len() > smallExpansion {
		leave, err := c.takeTurn()
		if err != nil {
			return err
		}
		defer leave()
	}
	data, err := c.toProtobuf(c.encoded.ReadOnlyData())
	if err != nil {
		return err
	}
	return c.admitInstead(data)
}
