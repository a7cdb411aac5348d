package replica_test

import (
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// stall starts a connection's nth call, and sends all but the end of its request in frames of some size.
func (c *rawConn) stall(n, requestBytes, frameBytes int) error {
	c.begin(n, c.headerBlock(pb.InventoryService_BatchReserve_FullMethodName), announce(requestBytes), false)
	if requestBytes <= frameBytes {
		return c.out.Flush()
	}
	if err := c.out.Flush(); err != nil {
		return err
	}
	// The replica widens the call's window when it starts to read.
	for {
		frame, err := c.ReadFrame()
		if err != nil {
			return err
		}
		if update, ok := frame.(*http2.WindowUpdateFrame); ok && update.StreamID == streamOf(n) {
			break
		}
	}
	frame := make([]byte, frameBytes)
	for range (requestBytes - 1) / frameBytes {
		_ = c.WriteData(streamOf(n), false, frame) // The flush meets the error.
	}
	return c.out.Flush()
}

func TestSoakUploadsThatStallNearTheirEnd(t *testing.T) {
	proctest.OnlyInSoak(t)
	const connections = 20
	for _, c := range []struct {
		name                              string
		uploads, requestBytes, frameBytes int
	}{
		{"of 4 MiB", 2000, wire.MaxRequestBytes, 16 << 10},
		{"of 8 MiB", 2000, 2 * wire.MaxRequestBytes, 16 << 10},
		{"in frames of 1 KiB", 2000, wire.MaxRequestBytes, 1 << 10},
		{"of one byte", 200_000, 1, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			replica := proctest.StartReplica(t, "--redis", redistest.Start(t).URL())
			var senders sync.WaitGroup
			for range connections {
				raw := dialRaw(t, replica.Addr(), 64<<10)
				senders.Go(func() {
					if c.requestBytes <= c.frameBytes {
						go raw.discardFrames()
					}
					for n := range c.uploads / connections {
						if err := raw.stall(n, c.requestBytes, c.frameBytes); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			sent := make(chan struct{})
			go func() { senders.Wait(); close(sent) }()
			health := healthv1.NewHealthClient(dial(t, replica))
			for done := false; !done; {
				select {
				case <-sent:
					done = true
				case <-time.After(10 * time.Millisecond):
				}
				if _, err := health.Check(t.Context(), &healthv1.HealthCheckRequest{}); err != nil {
					t.Errorf("a health check got %v", err)
				}
			}
			time.Sleep(2 * time.Second) // The last of them are still in the sockets.
			peak := peakMiB(t, replica)
			if t.Logf("%d MiB at the peak", peak); peak >= 1024 {
				t.Error("want under 1 GiB")
			}
		})
	}
}

func (c *rawConn) discardFrames() {
	for err := error(nil); err == nil; {
		_, err = c.ReadFrame()
	}
}

// The client answers no ping, as if it were frozen. A replica pings after a minute, and waits 20 seconds.
func TestSoakFrozenClientLosesItsStream(t *testing.T) {
	proctest.OnlyInSoak(t)
	replica := proctest.StartReplica(t, "--redis", redistest.Start(t).URL())
	crowd.Stock(t, proctest.API(t, replica.Addr()), "", 1)
	request, err := (&pb.WatchStockRequest{Skus: []string{crowd.SKU}}).MarshalVT()
	must(t, err)
	raw := dialRaw(t, replica.Addr(), 4096)
	raw.begin(0, raw.headerBlock(pb.InventoryService_WatchStock_FullMethodName), append(announce(len(request)), request...), true)
	must(t, raw.out.Flush())
	closed := make(chan struct{})
	go func() { raw.discardFrames(); close(closed) }()
	select {
	case <-closed:
	case <-time.After(100 * time.Second):
		t.Error("the replica still keeps the connection")
	}
}
