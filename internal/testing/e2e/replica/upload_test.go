package replica_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // for the answers
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// fullSize pads a request to the limit, with a field that the API does not have.
func fullSize(request []byte) []byte {
	return append(request, nested(1000, make([]byte, wire.MaxRequestBytes-len(request)-6))...)
}

func encodedBatch(t *testing.T, catalog string, orders int) []byte {
	var batch pb.BatchReserveRequest
	for range orders {
		batch.Requests = append(batch.Requests, crowd.Order(catalog, rand.Text()))
	}
	data, err := batch.MarshalVT()
	must(t, err)
	return data
}

// trickleStalledCalls starts 400 calls a second that announce a request and never send it, until the test ends.
func trickleStalledCalls(t *testing.T, addr, method string) (started *atomic.Int64) {
	raw, started := dialRaw(t, addr, 4096), new(atomic.Int64)
	go func() {
		for n, tick := 0, time.Tick(time.Second/400); raw.out.Flush() == nil; n++ {
			<-tick
			raw.begin(n, raw.headerBlock(method), announce(wire.MaxRequestBytes), false)
			started.Add(1)
		}
	}()
	return started
}

func TestStalledUploadsAreInNobodysWay(t *testing.T) {
	t.Parallel()
	replica := proctest.StartReplica(t, "--redis", redistest.Start(t).URL())
	conn := dial(t, replica)
	api, health := pb.NewInventoryServiceClient(conn), healthv1.NewHealthClient(conn)
	crowd.Stock(t, api, "", 1e9)
	for method, call := range map[string]func() error{
		pb.InventoryService_BatchReserve_FullMethodName: func() error {
			_, err := api.Reserve(t.Context(), crowd.Order("", rand.Text()))
			return err
		},
		healthv1.Health_Check_FullMethodName: func() error {
			_, err := health.Check(t.Context(), &healthv1.HealthCheckRequest{})
			return err
		},
	} {
		stalled := trickleStalledCalls(t, replica.Addr(), method)
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				for ; stalled.Load() < 800; time.Sleep(20 * time.Millisecond) {
					if err := call(); err != nil {
						t.Errorf("beside stalled calls of %s: %v", method, err)
						return
					}
				}
			})
		}
		callers.Wait()
	}
	for range 12 {
		_, err := callRaw(t.Context(), conn, "BatchReserve", fullSize(encodedBatch(t, "", 100)))
		must(t, err)
	}
}

func TestSlowUploadsAreAllServed(t *testing.T) {
	t.Parallel()
	const callers, orders = 100, 10
	replica := proctest.StartReplica(t, "--redis", redistest.Start(t).URL())
	conn := dial(t, replica)
	api := pb.NewInventoryServiceClient(conn)
	crowd.Stock(t, api, "", callers*orders)
	var calls sync.WaitGroup
	for range callers {
		request := append(encodedBatch(t, "", orders), nested(1000, make([]byte, 75_000))...)
		stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{}, pb.InventoryService_BatchReserve_FullMethodName, proctest.Raw())
		must(t, err)
		calls.Go(func() {
			time.Sleep(time.Second)
			if err := errors.Join(stream.SendMsg(&request), stream.RecvMsg(new([]byte))); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if counts, err := api.GetSold(t.Context(), &pb.GetSoldRequest{Sku: crowd.SKU}); counts.GetSold() != callers*orders {
		t.Errorf("got %v (%v)", counts, err)
	}
}

// packedOnce is a compressor for callers who all send the same request.
type packedOnce []byte

func (p packedOnce) Type() string { return "gzip" }

func (p packedOnce) Do(w io.Writer, _ []byte) error {
	_, err := w.Write(p)
	return err
}

func sendingPacked(t *testing.T, request []byte) grpc.DialOption {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(request)
	must(t, err)
	must(t, w.Close())
	return grpc.WithCompressor(packedOnce(packed.Bytes())) //nolint:staticcheck // its successor is for the whole process
}

func peakMiB(t *testing.T, r *proctest.Replica) uint64 {
	process, err := procfs.NewProc(r.Pid())
	if err != nil {
		t.Skip("peak memory is read from /proc")
	}
	state, err := process.NewStatus()
	must(t, err)
	return state.VmHWM >> 20
}

func TestSoakTwoThousandFullSizeUploadsAtOnce(t *testing.T) {
	proctest.OnlyInSoak(t)
	const uploads, batchReserve = 2000, pb.InventoryService_BatchReserve_FullMethodName
	batch := fullSize(encodedBatch(t, "", 5000))
	for _, c := range []struct {
		name, method string
		connections  int
		request      []byte
		options      []grpc.DialOption
	}{
		{"on one connection", batchReserve, 1, batch, nil},
		{"on a connection each", batchReserve, uploads, batch, nil},
		{"compressed", batchReserve, 20, batch, []grpc.DialOption{sendingPacked(t, batch)}},
		{"compressed to 4 KiB", batchReserve, 20, fullSize(nil), []grpc.DialOption{sendingPacked(t, fullSize(nil))}},
		{"of nearly twice the limit", batchReserve, 20, make([]byte, 2*wire.MaxRequestBytes-1), nil},
		{"to health", healthv1.Health_Check_FullMethodName, 20, fullSize(nil), nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			replica := proctest.StartReplica(t, "--redis", redistest.Start(t).URL())
			var conns []*grpc.ClientConn
			for range c.connections {
				conn := dial(t, replica, c.options...)
				conn.Connect()
				conns = append(conns, conn)
			}
			crowd.Stock(t, proctest.API(t, replica.Addr()), "", 1e9)
			var calls sync.WaitGroup
			var served atomic.Int64
			for i := range uploads {
				calls.Go(func() {
					err := conns[i%len(conns)].Invoke(t.Context(), c.method, &c.request, new([]byte), proctest.Raw())
					if err == nil {
						served.Add(1)
					} else if wire.Reason(err) != pb.ErrorReason_ERROR_REASON_OVERLOADED && status.Code(err) != codes.InvalidArgument {
						t.Error(err)
					}
				})
			}
			calls.Wait()
			peak := peakMiB(t, replica)
			if t.Logf("%d were served, in %d MiB at the peak", served.Load(), peak); peak >= 1024 {
				t.Error("that is more than admission should let in")
			}
		})
	}
}
