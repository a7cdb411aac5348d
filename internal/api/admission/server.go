// Package admission bounds the calls and the request memory that a replica holds, and refuses what is past
// those limits. It runs interceptors before a request is read, so a caller with no token costs no decoding.
package admission

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"

	"github.com/inventoryd/inventoryd/internal/wire"
)

const (
	// maxReadBytes is the longest request that gRPC reads. Up to here one that is
	// too long gets the API's own error, and after its last byte, which HAProxy needs
	// in order to pass the error on.
	maxReadBytes = 2 * wire.MaxRequestBytes
	// UnreadBytes is how much of a request may arrive before its handler starts to read it. It is HTTP/2's smallest usual window.
	UnreadBytes = 64 << 10
	// readBufferBytes is small because every connection keeps its own.
	readBufferBytes = 4 << 10
)

// Server is a gRPC server whose services must all be registered through a Registrar.
type Server struct {
	*grpc.Server
	uploads *uploads
}

// NewServer returns a Server. The options must leave the codec, the buffers, the stream window and the size of requests to it.
func NewServer(options ...grpc.ServerOption) *Server {
	uploads := newUploads()
	return &Server{uploads: uploads, Server: grpc.NewServer(append(options,
		grpc.StaticStreamWindowSize(UnreadBytes),
		grpc.StaticConnWindowSize(wire.ConnWindow),
		grpc.ReadBufferSize(readBufferBytes),
		grpc.MaxRecvMsgSize(maxReadBytes),
		experimental.BufferPool(uploads),
		grpc.ForceServerCodecV2(codec{wire.Codec()}),
		grpc.RPCDecompressor(keepCompressed{}), //nolint:staticcheck // Its successor is for a whole process, which may not be ours.
	)...)}
}
