package store_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/gomodule/redigo/redis"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/api/service"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestMain(m *testing.M) {
	// Several tests mostly wait for a timer, so more run at once than there are cores. A -parallel flag still overrides this.
	must(0, flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))))
	goleak.VerifyTestMain(m)
}

// With tinyCalls, the script does so little work in one call that most steps must be sent again.
const usualCalls, tinyCalls = false, true

// skipIfShort leaves a test that moves a lot of data or waits for seconds out of make test-quick.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
}

// epoch is where a manual clock starts.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// rig is a store behind the real gRPC handlers, with direct access to its Redis.
type rig struct {
	pb.InventoryServiceClient
	t      testing.TB
	ctx    context.Context
	store  *store.Store
	url    string
	config conn.Config
}

type backend struct {
	name  string
	start func(t testing.TB) conn.Config
}

var (
	realRedis = backend{"redis", func(t testing.TB) conn.Config {
		return conn.Config{URL: redistest.Start(t).URL()}
	}}
	inMemory = backend{"in-memory", func(t testing.TB) conn.Config {
		return conn.Config{URL: "redis://" + miniredis.RunT(t).Addr(), Durability: conn.Relaxed}
	}}
)

func onEveryBackend(t *testing.T, test func(t *testing.T, config conn.Config)) {
	for _, b := range []backend{realRedis, inMemory} {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			test(t, b.start(t))
		})
	}
}

// newRig starts a store as it ships.
func newRig(t *testing.T, config conn.Config) *rig {
	return serve(t, config, func(db *conn.DB) *store.Store { return store.New(db, store.Config{}) })
}

// newManualRig starts a store with no sweep, whose clock stays at epoch until setClock.
func newManualRig(t testing.TB, config conn.Config, tiny bool) *rig {
	r := serve(t, config, func(db *conn.DB) *store.Store { return store.NewManual(t, db, tiny) })
	r.setClock(epoch)
	return r
}

func serve(t testing.TB, config conn.Config, open func(*conn.DB) *store.Store) *rig {
	db := must(conn.Open(t.Context(), config))
	r := &rig{t: t, ctx: t.Context(), store: open(db), url: config.URL, config: config}
	server := grpc.NewServer(grpc.ForceServerCodecV2(wire.Codec()))
	pb.RegisterInventoryServiceServer(server, service.New(r.store, service.Config{}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		r.store.Close()
		_ = db.Close()
	})
	r.InventoryServiceClient = proctest.API(t, listener.Addr().String())
	return r
}

// must is for calls whose failure leaves a test nothing to check.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// redis runs a command directly on the store's Redis.
func (r *rig) redis(command string, args ...any) any {
	conn := must(redis.DialURL(r.url))
	defer conn.Close()
	return must(conn.Do(command, args...))
}

func (r *rig) setClock(now time.Time) {
	r.redis("HSET", store.ClockKey, "s", now.Unix(), "us", now.Nanosecond()/1000)
}

// The helpers below work on the default catalog.

func (r *rig) init(sku string, quantity int64) {
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: sku, Quantity: &quantity}))
}

func order(id, sku string, hold time.Duration) *pb.ReserveRequest {
	request := &pb.ReserveRequest{ReservationId: id, Items: []*pb.Item{{Sku: sku, Quantity: 1}}}
	if hold != 0 {
		request.Hold = durationpb.New(hold)
	}
	return request
}

func (r *rig) reserve(request *pb.ReserveRequest, want pb.Outcome) *pb.ReserveResponse {
	r.t.Helper()
	response, err := r.Reserve(r.ctx, request)
	if response.GetOutcome() != want {
		r.t.Fatalf("Reserve(%v) = %v, %v; want %v", request, response, err, want)
	}
	return response
}

func (r *rig) wantCounts(sku string, held, sold int64) {
	r.t.Helper()
	if got := must(r.GetSold(r.ctx, &pb.GetSoldRequest{Sku: sku})); got.GetHeld() != held || got.GetSold() != sold {
		r.t.Fatalf("%s has %v, want %d held and %d sold", sku, got, held, sold)
	}
}

func (r *rig) wantConsistent() *pb.AuditResponse {
	r.t.Helper()
	audit := must(r.Audit(r.ctx, &pb.AuditRequest{}))
	if !audit.GetConsistent() {
		r.t.Fatalf("Audit = %v", audit)
	}
	return audit
}

func (r *rig) events(catalog, cursor string) ([]*pb.Event, error) {
	stream := must(r.ReadEvents(r.ctx, &pb.ReadEventsRequest{Catalog: catalog, Cursor: cursor}))
	var events []*pb.Event
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return events, nil
		} else if err != nil {
			return events, err
		}
		events = append(events, response.GetEvents()...)
	}
}

// reasonOf returns the reason in a status, which is zero only for nil.
func reasonOf(err error) pb.ErrorReason {
	reason := wire.Reason(err)
	if err != nil && reason == 0 {
		return -1
	}
	return reason
}

func errorOf[T any](_ T, err error) error { return err }

func wantReason(t testing.TB, err error, want pb.ErrorReason) {
	t.Helper()
	if reasonOf(err) != want {
		t.Fatalf("got %v (%v), want %v", reasonOf(err), err, want)
	}
}

// fill reserves one unit of a SKU for each of n ids that start with prefix.
func (r *rig) fill(prefix, sku string, n int, hold time.Duration) {
	r.t.Helper()
	requests := make([]*pb.ReserveRequest, n)
	for i := range requests {
		requests[i] = order(fmt.Sprint(prefix, i), sku, hold)
	}
	for _, result := range r.batch(requests...) {
		if result.GetResponse().GetOutcome() != reserved {
			r.t.Fatalf("got %v, want a reservation", result)
		}
	}
}

func (r *rig) batch(requests ...*pb.ReserveRequest) []*pb.BatchReserveResult {
	return must(r.BatchReserve(r.ctx, &pb.BatchReserveRequest{Requests: requests})).GetResults()
}

func (r *rig) retain(retention time.Duration) {
	must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Retention: durationpb.New(retention)}))
}

// key returns a key of the default catalog.
func key(name string) string { return store.Key("default", name) }

// redisConfig returns the configuration with which another replica can share a rig's Redis.
func redisConfig(r *rig) conn.Config { return r.config }
