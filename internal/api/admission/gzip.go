package admission

import (
	"bytes"
	"io"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/gzip"

	"github.com/inventoryd/inventoryd/internal/wire"
)

// gzipMagic starts every gzip stream. No protobuf message starts so, because that wire type does not exist.
var gzipMagic = []byte{0x1f, 0x8b}

// keepCompressed leaves decompression to admitCompressed. A few kilobytes of gzip can become 4 MiB,
// and a decompressor has no way to refuse a call: gRPC answers its errors with INTERNAL.
type keepCompressed struct{}

func (keepCompressed) Type() string { return gzip.Name }

func (keepCompressed) Do(compressed io.Reader) ([]byte, error) {
	data, err := io.ReadAll(compressed)
	if !bytes.HasPrefix(data, gzipMagic) {
		return gzipMagic, err // This is not valid gzip either, and cannot pass for a plain request.
	}
	return data, err
}

// admitCompressed decompresses a request and admits it.
func (c *call) admitCompressed() error {
	data, err := gunzip(c.encoded.ReadOnlyData(), smallExpansion)
	if len(data) > smallExpansion {
		leave, late := c.takeTurn()
		if late != nil {
			return late
		}
		defer leave()
		data, err = gunzip(c.encoded.ReadOnlyData(), wire.MaxRequestBytes)
	}
	if err != nil {
		return c.method.request.malformed(err)
	}
	return c.admitInstead(data)
}

// gunzip stops one byte past a limit.
func gunzip(compressed []byte, limit int64) ([]byte, error) {
	r, err := encoding.GetCompressor(gzip.Name).Decompress(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	if pooled, ok := r.(io.Closer); ok {
		defer pooled.Close()
	}
	return io.ReadAll(io.LimitReader(r, limit+1))
}
