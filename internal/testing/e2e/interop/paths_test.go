//go:build interop

package interop_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// BenchmarkOtherPaths times what a crowd's checkouts do not use. The figures include each driver's
// JSON, so they show a client that is far behind the others, and nothing finer.
func BenchmarkOtherPaths(b *testing.B) {
	const calls, carts, events = 1000, 50, 100_000
	s := openShop(b, 1)
	s.stock(b, "shop", plenty)
	s.fillLedger(b, "ledger", events)
	read := rpc(&pb.GetSoldRequest{Catalog: "shop", Sku: sku})
	cart := buy("shop", "", func(o *protocol.Order) { o.Items = slices.Repeat(o.Items, 1000) })
	inSequence := func(action protocol.Action, n int) protocol.Command {
		return protocol.Command{Steps: slices.Repeat([][]protocol.Action{{action}}, n)}
	}
	for _, d := range findDrivers(b) {
		b.Run(d.name, func(b *testing.B) {
			r := d.start(b)
			b.ReportMetric(0, "ns/op")
			for _, path := range []struct {
				unit    string
				count   int
				command protocol.Command
			}{
				{"µs/small-cart", calls, inSequence(buy("shop", ""), calls)},
				{"µs/large-cart", carts, inSequence(cart, carts)},
				{"µs/lone-read", calls, inSequence(read, calls)},
				{"µs/crowd-read", 5 * calls, protocol.Command{Steps: [][]protocol.Action{slices.Repeat([]protocol.Action{read}, 5*calls)}}},
				{"µs/event", events, protocol.Command{Ledger: &protocol.Ledger{Catalog: "ledger"}}},
			} {
				path.command.Client = protocol.Settings{Addresses: s.addrs, Token: token}
				var times []float64
				for range *rounds + 1 {
					times = append(times, float64(r.timeCommand(b, path.command, path.count).Microseconds())/float64(path.count))
				}
				b.ReportMetric(proctest.Median(times[1:]), path.unit)
			}
		})
	}
}

// timeCommand runs a command that must bring so many events or good results.
func (r *running) timeCommand(b *testing.B, command protocol.Command, want int) time.Duration {
	start := time.Now()
	events, last := r.send(b, command).succeed()
	took := time.Since(start)
	good := slices.DeleteFunc(slices.Concat(last.Results...), func(r protocol.Result) bool { return r.Kind != protocol.OK })
	if got := len(events) + len(good); got != want {
		b.Fatalf("%d of %d succeeded", got, want)
	}
	return took
}

// fillLedger makes a catalog with so many events.
func (s *shop) fillLedger(t testing.TB, catalog string, events int) {
	s.stock(t, catalog, plenty)
	var orders []*pb.ReserveRequest
	for i := range events - 1 {
		orders = append(orders, &pb.ReserveRequest{Catalog: catalog, ReservationId: fmt.Sprint(i), Items: []*pb.Item{{Sku: sku, Quantity: 1}}})
	}
	for batch := range slices.Chunk(orders, inventory.MaxBatchRequests) {
		_, err := s.api.BatchReserve(t.Context(), &pb.BatchReserveRequest{Requests: batch})
		must(t, err)
	}
}
