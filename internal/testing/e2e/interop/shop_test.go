//go:build interop

package interop_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	token = "a-token-for-the-drivers"
	// narrowToken may use only the catalog "mine".
	narrowToken = "a-token-for-one-catalog"
	sku         = "sneaker"
)

// shop is a Redis and replicas that want a token.
type shop struct {
	redis    *redistest.Server
	replicas []*proctest.Replica
	addrs    []string
	api      pb.InventoryServiceClient // goes to the last replica, which no test breaks
}

func openShop(t testing.TB, replicas int) *shop {
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(t, os.WriteFile(tokens, []byte(token+" admin\n"+narrowToken+" reserve mine\n"), 0o600))
	s := &shop{redis: redistest.Start(t)}
	s.replicas, s.addrs = proctest.StartReplicas(t, replicas, "--redis", s.redis.URL(), "--tokens-file", tokens)
	s.api = dialAsAdmin(t, s.addrs[replicas-1])
	return s
}

func dialAsAdmin(t testing.TB, addr string) pb.InventoryServiceClient {
	return pb.NewInventoryServiceClient(proctest.Dial(t, []string{addr}, grpc.WithPerRPCCredentials(bearer{})))
}

type bearer struct{}

func (bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + token}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

func (s *shop) stock(t testing.TB, catalog string, units int64) {
	t.Helper()
	_, err := s.api.InitStock(t.Context(), &pb.InitStockRequest{Catalog: catalog, Sku: sku, Quantity: &units})
	must(t, err)
}

// counts is nil while Redis is away.
func (s *shop) counts(t testing.TB, catalog string) *pb.GetSoldResponse {
	counts, _ := s.api.GetSold(t.Context(), &pb.GetSoldRequest{Catalog: catalog, Sku: sku})
	return counts
}

func (s *shop) adjust(t testing.TB, catalog string, delta int64, reason string) error {
	_, err := s.api.AdjustStock(t.Context(), &pb.AdjustStockRequest{Catalog: catalog, Sku: sku, RequestId: rand.Text(), Delta: delta, Reason: reason})
	return err
}

// events returns a catalog's whole ledger.
func (s *shop) events(t testing.TB, catalog string) (events []*pb.Event) {
	t.Helper()
	stream, err := s.api.ReadEvents(t.Context(), &pb.ReadEventsRequest{Catalog: catalog})
	must(t, err)
	for response, err := stream.Recv(); err == nil; response, err = stream.Recv() {
		events = append(events, response.GetEvents()...)
	}
	return events
}
