package admission_test

import (
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/api/admission"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// stuck is a service whose calls stay in flight until their callers leave.
type stuck struct {
	pb.UnimplementedInventoryServiceServer
	entered chan struct{}
}

func (s *stuck) wait(ctx context.Context) error {
	s.entered <- struct{}{}
	<-ctx.Done()
	return ctx.Err()
}

func (s *stuck) BatchReserve(ctx context.Context, _ *pb.BatchReserveRequest) (*pb.BatchReserveResponse, error) {
	return nil, s.wait(ctx)
}

func (s *stuck) Confirm(ctx context.Context, _ *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	return nil, s.wait(ctx)
}

func (s *stuck) WatchStock(_ *pb.WatchStockRequest, stream grpc.ServerStreamingServer[pb.WatchStockResponse]) error {
	return s.wait(stream.Context())
}

type fixture struct {
	t       *testing.T
	addr    string
	conn    *grpc.ClientConn
	service *stuck
}

func start(t *testing.T, config admission.Config) *fixture {
	server, service := admission.NewServer(), &stuck{entered: make(chan struct{})}
	pb.RegisterInventoryServiceServer(admission.NewRegistrar(server, config), service)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go server.Serve(listener) //nolint:errcheck // it ends at Stop
	t.Cleanup(server.Stop)
	return &fixture{t: t, addr: listener.Addr().String(), conn: proctest.Dial(t, []string{listener.Addr().String()}), service: service}
}

// send returns nil if the call reaches its handler, where it stays until ctx ends.
func (f *fixture) send(ctx context.Context, method string, request any, options ...grpc.CallOption) error {
	refused := make(chan error, 1)
	go func() {
		refused <- f.conn.Invoke(ctx, "/inventory.v1.InventoryService/"+method, request, &pb.ConfirmResponse{}, options...)
	}()
	select {
	case <-f.service.entered:
		return nil
	case err := <-refused:
		return err
	}
}

func (f *fixture) expect(ctx context.Context, want codes.Code, what, method string, request any) {
	f.t.Helper()
	if err := f.send(ctx, method, request); status.Code(err) != want {
		f.t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func batch(catalog string, orders int, lastIsRetry bool) *pb.BatchReserveRequest {
	return &pb.BatchReserveRequest{Requests: append(
		slices.Repeat([]*pb.ReserveRequest{{Catalog: catalog}}, orders-1), &pb.ReserveRequest{Catalog: catalog, IsRetry: lastIsRetry})}
}

func TestCallsAreBoundedAndACatalogGetsHalf(t *testing.T) {
	f := start(t, admission.Config{Calls: admission.Limits{Count: 4}, Streams: admission.Limits{Count: 2}})
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	f.expect(ctx, codes.OK, "the first call", "Confirm", &pb.ConfirmRequest{})
	f.expect(ctx, codes.OK, "the second call", "BatchReserve", batch("default", 1, false))
	f.expect(ctx, codes.ResourceExhausted, "past the catalog's half", "BatchReserve", batch("", 2, false))
	f.expect(ctx, codes.Unavailable, "a retry", "BatchReserve", batch("", 2, true))
	marked := metadata.AppendToOutgoingContext(ctx, "x-envoy-attempt-count", "2")
	f.expect(marked, codes.Unavailable, "a proxy's retry", "Confirm", &pb.ConfirmRequest{})

	f.admitOthers(ctx, 2, func(catalog string) *pb.BatchReserveRequest { return batch(catalog, 1, false) })
	f.expect(ctx, codes.ResourceExhausted, "past the whole", "Confirm", &pb.ConfirmRequest{Catalog: "late"})
	f.expect(ctx, codes.ResourceExhausted, "a batch past the whole", "BatchReserve", batch("late", 1, false))

	f.expect(ctx, codes.OK, "a stream, which has its own limit", "WatchStock", &pb.WatchStockRequest{})
	f.expect(ctx, codes.ResourceExhausted, "a second stream", "WatchStock", &pb.WatchStockRequest{})

	leave()
	proctest.Eventually(t, "room once callers have left", func() bool { return f.send(t.Context(), "Confirm", &pb.ConfirmRequest{}) == nil })
}

// admitOthers gets n batches in for other catalogs. Any one name may share a counter with the hot catalog.
func (f *fixture) admitOthers(ctx context.Context, n int, request func(catalog string) *pb.BatchReserveRequest) {
	f.t.Helper()
	for _, catalog := range []string{"a", "b", "c", "d", "e"} {
		if f.send(ctx, "BatchReserve", request(catalog)) == nil {
			if n--; n == 0 {
				return
			}
		}
	}
	f.t.Fatal("a hot catalog shut out the others")
}

func TestMemoryIsBoundedAndSmallCallsGoOn(t *testing.T) {
	f := start(t, admission.Config{Calls: admission.Limits{Count: 100, Bytes: 600_000}})
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	f.expect(ctx, codes.OK, "a large batch", "BatchReserve", large("hot"))
	f.expect(ctx, codes.ResourceExhausted, "past the catalog's half", "BatchReserve", large("hot"))
	f.admitOthers(ctx, 1, large)
	f.expect(ctx, codes.ResourceExhausted, "past the whole", "BatchReserve", large("late"))
	f.expect(ctx, codes.ResourceExhausted, "short, but large once decoded", "BatchReserve", batch("late", 1000, false))
	f.expect(ctx, codes.OK, "a small call", "BatchReserve", batch("hot", 10, false))

	leave()
	proctest.Eventually(t, "room once callers have left", func() bool { return f.send(t.Context(), "BatchReserve", large("hot")) == nil })
}

// large takes a quarter of a megabyte.
func large(catalog string) *pb.BatchReserveRequest {
	return &pb.BatchReserveRequest{Requests: []*pb.ReserveRequest{{Catalog: catalog, BuyerId: strings.Repeat("x", 125_000)}}}
}

func TestInterceptorsRefuseInOrderAndBeforeTheRequestIsSent(t *testing.T) {
	note := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		_, err := handler(ctx, request)
		return nil, status.Error(status.Code(err), info.FullMethod)
	}
	refuse := func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
		return nil, status.Error(codes.Unauthenticated, "")
	}
	f := start(t, admission.Config{Unary: []grpc.UnaryServerInterceptor{note, refuse}})
	stream, err := f.conn.NewStream(t.Context(), &grpc.StreamDesc{}, pb.InventoryService_Confirm_FullMethodName)
	if err == nil {
		err = stream.RecvMsg(&pb.ConfirmResponse{})
	}
	if got := status.Convert(err); got.Code() != codes.Unauthenticated || got.Message() != pb.InventoryService_Confirm_FullMethodName {
		t.Errorf("got %v", err)
	}
}

func TestACallCarriesOneRequest(t *testing.T) {
	f := start(t, admission.Config{Calls: admission.Limits{Count: 100}})
	for _, requests := range []int{0, 2} {
		stream, err := f.conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, pb.InventoryService_Confirm_FullMethodName)
		if err != nil {
			t.Fatal(err)
		}
		for range requests {
			_ = stream.SendMsg(&pb.ConfirmRequest{}) // RecvMsg has the status
		}
		_ = stream.CloseSend()
		if err := stream.RecvMsg(&pb.ConfirmResponse{}); status.Code(err) != codes.InvalidArgument {
			t.Errorf("with %d requests: got %v", requests, err)
		}
	}
}

func TestTheLimitIsOnTheUnpackedSize(t *testing.T) {
	f := start(t, admission.Config{Calls: admission.Limits{Count: 100, Bytes: 64 << 20}})
	for size, want := range map[int]codes.Code{
		1: codes.OK, wire.MaxRequestBytes - 5: codes.OK, wire.MaxRequestBytes - 4: codes.InvalidArgument,
	} {
		request := &pb.ConfirmRequest{ReservationId: strings.Repeat("x", size)} // and five bytes of tag and length
		for _, options := range [][]grpc.CallOption{nil, {grpc.UseCompressor(gzip.Name)}} {
			if err := f.send(t.Context(), "Confirm", request, options...); status.Code(err) != want {
				t.Errorf("%d bytes with the options %v: got %v, want %v", request.SizeVT(), options, err, want)
			}
		}
	}
}

// notGzip claims to compress.
type notGzip struct{}

func (notGzip) Type() string { return gzip.Name }

func (notGzip) Do(w io.Writer, request []byte) error {
	_, err := w.Write(request)
	return err
}

func TestBadGzipIsAnInvalidArgument(t *testing.T) {
	f := start(t, admission.Config{Calls: admission.Limits{Count: 100}})
	f.conn = proctest.Dial(t, []string{f.addr}, grpc.WithCompressor(notGzip{})) //nolint:staticcheck // Its successor is for the whole process.
	f.expect(t.Context(), codes.InvalidArgument, "a request that is not gzip", "Confirm", &pb.ConfirmRequest{ReservationId: "id"})
}
