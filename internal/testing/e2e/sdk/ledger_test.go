// Package sdk_test runs the Go SDK against real replicas.
package sdk_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// cutter makes connections that break after a random number of bytes, in the
// middle of a message as a rule.
type cutter struct {
	mu     sync.Mutex
	random *rand.Rand
	cuts   map[string]int // by replica
	// sinceEvent counts the connections since the last event. Each may live longer
	// than the one before, so that even the longest message gets through.
	sinceEvent atomic.Int32
}

func (c *cutter) dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	longest := 2048 << min(c.sinceEvent.Add(1), 10)
	return &cutConn{Conn: conn, cutter: c, left: 100 + c.random.IntN(longest)}, nil
}

type cutConn struct {
	net.Conn
	cutter *cutter
	left   int
}

func (c *cutConn) Read(p []byte) (int, error) {
	if c.left == 0 {
		c.cutter.mu.Lock()
		defer c.cutter.mu.Unlock()
		c.cutter.cuts[c.RemoteAddr().String()]++
		return 0, io.ErrUnexpectedEOF
	}
	n, err := c.Conn.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

func TestLedgerReaderSeesEveryEventOnceInOrder(t *testing.T) {
	t.Parallel()
	const buyers = 8
	orders := 2000
	seed, soaking := proctest.Soak(t)
	if soaking {
		orders = 40_000
	}
	replicas, addrs := proctest.StartReplicas(t, 3, "--redis", redistest.Start(t).URL())
	shop := crowd.Catalog(t, addrs)
	if _, _, err := shop.InitStock(t.Context(), "sneaker", int64(orders)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(orders)*50*time.Millisecond)
	defer cancel()
	sale, saleCtx := errgroup.WithContext(ctx)
	for buyer := range buyers {
		sale.Go(func() (err error) {
			for n := buyer; n < orders && err == nil; n += buyers {
				_, err = shop.Reserve(saleCtx, client.Order{ID: strconv.Itoa(n), Items: []client.Item{{SKU: "sneaker", Quantity: 1}}})
			}
			return err
		})
	}

	cuts := &cutter{random: rand.New(rand.NewPCG(seed, 0)), cuts: map[string]int{}}
	reader := crowd.Catalog(t, addrs, client.WithDialOptions(grpc.WithContextDialer(cuts.dial)))
	stops := rand.New(rand.NewPCG(seed, 1))
	var last *client.Event
	seen := map[string]bool{}
	for len(seen) < orders {
		// Besides losing connections, the reader stops and starts again from its cursor.
		for event, err := range reader.FollowEvents(ctx, last.GetCursor()) {
			if err != nil {
				t.Fatalf("after %d sales: %v (the buyers: %v)", len(seen), err, context.Cause(saleCtx))
			}
			cuts.sinceEvent.Store(0)
			if last != nil && event.GetSequence() != last.GetSequence()+1 {
				t.Fatalf("event %d follows %d", event.GetSequence(), last.GetSequence())
			}
			if last = event; event.GetKind() != inventoryv1.EventKind_EVENT_KIND_SOLD {
				continue
			}
			id := event.GetReservation().GetReservationId()
			if seen[id] {
				t.Fatalf("order %s came twice", id)
			}
			if seen[id] = true; len(seen) == orders/2 {
				replicas[0].Restart()
			}
			if len(seen) == orders || stops.IntN(200) == 0 {
				break
			}
		}
	}
	if err := sale.Wait(); err != nil {
		t.Error(err)
	}
	cuts.mu.Lock()
	defer cuts.mu.Unlock()
	if t.Logf("cuts: %v", cuts.cuts); len(cuts.cuts) < 2 {
		t.Error("the reader was not cut off from several replicas")
	}
}
