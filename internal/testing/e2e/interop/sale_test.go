//go:build interop

package interop_test

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	plenty    = 1_000_000_000
	lastTotal = 2 * plenty // tells a watch that the sale is over
)

// seller is one client's part in the sale, in a catalog of its own.
type seller struct {
	catalog             string
	sale, ledger, watch job
}

// Envoy hides a killed replica, so Envoy and Redis are killed as well: one shows a client its
// library's own errors, and the other the server's.
func TestEachClientCountsItsWinsExactlyThroughFaults(t *testing.T) {
	t.Parallel()
	deploytest.NeedEnvoy(t)
	s, front := openShop(t, 3), proctest.FreeAddr(t)
	envoy := deploytest.StartEnvoy(t, front, s.addrs)
	envoy.WaitHealthy(front)
	network := startRelay(t, front)
	settings := protocol.Settings{Addresses: []string{network.addr}, Token: token}
	var sellers []seller
	for _, d := range findDrivers(t) {
		s.stock(t, d.name, plenty)
		r := d.start(t)
		sellers = append(sellers, seller{
			d.name,
			r.send(t, protocol.Command{Client: settings, Sale: &protocol.Sale{Catalog: d.name, SKU: sku, Buyers: 50, PauseMs: 100}}),
			r.send(t, protocol.Command{Client: settings, Ledger: &protocol.Ledger{Catalog: d.name, Follow: true}}),
			r.send(t, protocol.Command{Client: settings, Watch: &protocol.Watch{Catalog: d.name, SKU: sku, UntilTotal: lastTotal}}),
		})
	}
	for _, fault := range []struct {
		name   string
		strike func()
	}{
		{"the start", func() {}},
		{"a replica's death", func() {
			s.replicas[0].Signal(syscall.SIGSTOP)
			time.Sleep(200 * time.Millisecond) // Calls gather on it.
			s.replicas[0].Kill()
		}},
		{"Envoy's death", func() {
			s.redis.Freeze()
			time.Sleep(200 * time.Millisecond) // Orders gather in Redis's socket, and sell unheard.
			envoy.Kill()
			s.redis.Resume()
			deploytest.StartEnvoy(t, front, s.addrs).WaitHealthy(front)
		}},
		{"Redis's death", s.redis.Restart},
		{"an overload", func() { s.overload(t, sellers) }},
		{"silence", network.silence},
	} {
		fault.strike()
		s.awaitProgress(t, sellers, fault.name)
	}
	for _, seller := range sellers {
		proctest.Eventually(t, "the stock to shrink", func() bool {
			// This fails if buyers were quicker, and the next look makes up for it.
			counts := s.counts(t, seller.catalog)
			return counts != nil && s.adjust(t, seller.catalog, 100-counts.GetAvailable(), "") == nil
		})
	}
	for _, seller := range sellers {
		s.judge(t, seller)
	}
}

// awaitProgress waits until each client has sold some more, and its reader has heard of that.
func (s *shop) awaitProgress(t *testing.T, sellers []seller, after string) {
	t.Helper()
	first := map[string]*pb.GetSoldResponse{}
	proctest.Eventually(t, "the sales to go on after "+after, func() bool {
		behind := false
		for _, seller := range sellers {
			seller.sale.expectRunning()
			now := s.counts(t, seller.catalog)
			first[seller.catalog] = cmp.Or(first[seller.catalog], now)
			behind = behind || now.GetSold() < first[seller.catalog].GetSold()+100
		}
		time.Sleep(50 * time.Millisecond)
		return !behind
	})
	for _, seller := range sellers {
		events := 2 * first[seller.catalog].GetSold()
		seller.ledger.await("events after "+after, func(latest protocol.Reply) bool { return latest.Sequence > events+200 })
	}
}

// overload fills the living replicas' queues for the sellers' catalogs while Redis stands still.
func (s *shop) overload(t *testing.T, sellers []seller) {
	t.Helper()
	unknown := slices.Repeat([]*pb.Item{{Sku: "unknown", Quantity: 1}}, 1000)
	var shed atomic.Int32
	var calls sync.WaitGroup
	s.redis.Freeze()
	for _, addr := range s.addrs[1:] {
		api := dialAsAdmin(t, addr)
		for i := range 50 {
			order := &pb.ReserveRequest{Catalog: sellers[i%len(sellers)].catalog, ReservationId: fmt.Sprint("flood-", i), Items: unknown}
			calls.Go(func() {
				_, err := api.BatchReserve(t.Context(), &pb.BatchReserveRequest{Requests: slices.Repeat([]*pb.ReserveRequest{order}, 10)})
				if wire.Reason(err) == pb.ErrorReason_ERROR_REASON_OVERLOADED {
					shed.Add(1)
				}
			})
		}
	}
	proctest.Eventually(t, "the replicas to shed calls", func() bool { return shed.Load() > 0 })
	time.Sleep(500 * time.Millisecond) // The clients' calls meet the full queues.
	s.redis.Resume()
	calls.Wait()
}

func (s *shop) judge(t *testing.T, seller seller) {
	_, sale := seller.sale.succeed()
	counts := s.counts(t, seller.catalog)
	if counts.GetSold() != sale.Wins || counts.GetTotal() != sale.Wins {
		t.Errorf("%s won %d, and GetSold says %v", seller.catalog, sale.Wins, counts)
	}
	must(t, s.adjust(t, seller.catalog, lastTotal-counts.GetTotal(), "stop"))
	read, _ := seller.ledger.succeed()
	expectSequences(t, read, 1, int64(len(s.events(t, seller.catalog))))
	if totals, _ := seller.watch.succeed(); len(totals) == 0 || totals[len(totals)-1].Total != lastTotal {
		t.Errorf("the watch of %s ended before the last total", seller.catalog)
	}
	t.Logf("%s won %d and read %d events", seller.catalog, sale.Wins, len(read))
}
