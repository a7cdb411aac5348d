package replica_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"io"
	"sync"
	"sync/atomic"
	"testing"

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

func TestStalledUploadsAreInNobodysWay(t *testing.T) {
	t.Parallel()
	const stalled, batches = 500, 12
	web := proctest.FreeAddr(t)
	replica := proctest.StartReplica(t, "--redis", redistest.Start(t).URL(), "--metrics-listen", web)
	conn, raw := dial(t, replica), dialRaw(t, replica.Addr(), 4096)
	api := pb.NewInventoryServiceClient(conn)
	crowd.Stock(t, api, "", batches*100)
	for n := range stalled {
		raw.begin(n, raw.headerBlock(pb.InventoryService_BatchReserve_FullMethodName), announce(wire.MaxRequestBytes), false)
	}
	must(t, raw.out.Flush())
	proctest.Eventually(t, "the uploads", func() bool { return metric(t, web, "grpc_server_started_total", `"BatchReserve"`) == stalled })

	for range batches {
		_, err := callRaw(t.Context(), conn, "BatchReserve", fullSize(encodedBatch(t, "", 100)))
		must(t, err)
	}
	if counts, err := api.GetSold(t.Context(), &pb.GetSoldRequest{Sku: crowd.SKU}); counts.GetSold() != batches*100 {
		t.Errorf("got %v (%v)", counts, err)
	}
	proctest.Eventually(t, "all but the stalled uploads that have a place to be ended", func() bool {
		return metric(t, web, "inventory_errors_total", "overloaded") >= stalled-32
	})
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
