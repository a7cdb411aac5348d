package wire

import "google.golang.org/grpc"

const (
	// MaxRequestBytes fits the largest call within the API's limits.
	MaxRequestBytes = 4 << 20
	// MaxResponseBytes fits the largest answer to such a call.
	MaxResponseBytes = 8 << 20

	// These are fixed flow-control windows. Fixing both turns off gRPC's
	// bandwidth pings, which cost a write for each burst of calls.
	StreamWindow = 1 << 20
	ConnWindow   = 16 << 20
)

const (
	// ErrorDomain is the domain of every google.rpc.ErrorInfo that the server sends.
	ErrorDomain = "inventory.v1"
	// StateKey, in an ErrorInfo's metadata, has the state that forbade a call.
	StateKey = "state"
	// OutcomeKey, there too, has NotApplied or OutcomeUnknown.
	OutcomeKey     = "outcome"
	NotApplied     = "not_applied"
	OutcomeUnknown = "unknown"

	// WantReplicaHeader, with any value, asks for ReplicaTrailer.
	WantReplicaHeader = "inventory-want-replica"
	// ReplicaTrailer names the replica that served a call. It is a trailer because
	// header metadata turns off retries in gRPC and Envoy.
	ReplicaTrailer = "inventory-replica"
)

// DialOptions returns the client's side of the transport settings.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(StreamWindow),
		grpc.WithStaticConnWindowSize(ConnWindow),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(Codec()), grpc.MaxCallRecvMsgSize(MaxResponseBytes)),
	}
}
