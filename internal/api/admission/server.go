// Package admission bounds the calls and the request memory that a replica holds, and refuses what is past
// those limits. It runs interceptors before a request is read, so a caller with no token costs no decoding.
package admission

import (
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/gzip"

	"github.com/inventoryd/inventoryd/internal/wire"
)

const (
	// maxReadBytes is the longest request that gRPC reads. Up to here one that is
	// too long gets the API's own error, and after its last byte, which HAProxy needs
	// in order to pass the error on.
	maxReadBytes = 2 * wire.MaxRequestBytes
	// unreadBytes is how much of a request may arrive before its handler starts to read it. It is HTTP/2's smallest usual window.
	unreadBytes = 64 << 10
	// readBufferBytes is small because every connection keeps its own.
	readBufferBytes = 4 << 10
)

// NewServer returns a gRPC server whose services must all be registered through a Registrar.
// The options must leave the codec, the stream window and the size of requests to it.
func NewServer(options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.StaticStreamWindowSize(unreadBytes),
		grpc.StaticConnWindowSize(wire.ConnWindow),
		grpc.ReadBufferSize(readBufferBytes),
		grpc.MaxRecvMsgSize(maxReadBytes),
		grpc.ForceServerCodecV2(codec{wire.Codec()}),
		grpc.RPCDecompressor(gunzipper{}), //nolint:staticcheck // Its successor is for a whole process, which may not be ours.
	)...)
}

// gunzipper stops one byte past the limit on a request, so that the caller gets the API's own error.
type gunzipper struct{}

func (gunzipper) Type() string { return gzip.Name }

// Do turns bad gzip into a malformed request, because gRPC would answer an error with INTERNAL.
func (gunzipper) Do(compressed io.Reader) ([]byte, error) {
	r, err := encoding.GetCompressor(gzip.Name).Decompress(compressed)
	if err != nil {
		return notProtobuf, nil
	}
	if pooled, ok := r.(io.Closer); ok {
		defer pooled.Close()
	}
	data, err := io.ReadAll(io.LimitReader(r, wire.MaxRequestBytes+1))
	if err != nil {
		return notProtobuf, nil
	}
	return data, nil
}

// notProtobuf is the first byte of gzip, whose wire type does not exist.
var notProtobuf = []byte{0x1f}
