package load

import (
	"context"
	"maps"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// ReplicaCounter counts the Reserve requests that each replica answers. Replicas name themselves
// in a trailer, so this also works behind a balancer. The zero value is ready to use.
type ReplicaCounter struct {
	mu       sync.Mutex
	requests map[string]int64
}

// DialOption makes a connection count its calls.
func (s *ReplicaCounter) DialOption() grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(s.intercept)
}

func (s *ReplicaCounter) intercept(
	ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	var n int
	switch request := request.(type) {
	case *inventoryv1.ReserveRequest:
		n = 1
	case *inventoryv1.BatchReserveRequest:
		n = len(request.Requests)
	default:
		return invoke(ctx, method, request, response, conn, options...)
	}
	var trailer metadata.MD
	ctx = metadata.AppendToOutgoingContext(ctx, wire.WantReplicaHeader, "1")
	err := invoke(ctx, method, request, response, conn, append(slices.Clip(options), grpc.Trailer(&trailer))...)
	if names := trailer[wire.ReplicaTrailer]; len(names) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.requests == nil {
			s.requests = map[string]int64{}
		}
		s.requests[names[0]] += int64(n)
	}
	return err
}

// Replicas returns the counts so far, by name.
func (s *ReplicaCounter) Replicas() []Replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	replicas := []Replica{}
	for _, name := range slices.Sorted(maps.Keys(s.requests)) {
		replicas = append(replicas, Replica{name, s.requests[name]})
	}
	return replicas
}
