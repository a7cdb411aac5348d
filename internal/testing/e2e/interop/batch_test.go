//go:build interop

package interop_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// slowly delays each call, so that the client's other calls gather meanwhile.
func slowly(delay time.Duration, then treatment) treatment {
	return func(c *call) error {
		time.Sleep(delay)
		return then(c)
	}
}

// checkouts returns n holds and their payments, in the catalogs in turn.
func checkouts(prefix string, n int, catalogs ...string) (holds, payments []protocol.Action) {
	for i := range n {
		catalog, id := catalogs[i%len(catalogs)], fmt.Sprint(prefix, i)
		holds, payments = append(holds, buy(catalog, id, onHold)), append(payments, pay(catalog, id))
	}
	return holds, payments
}

func concurrentCallsShareBatches(t *trial) {
	const buyers, units = 400, 300
	catalog, p := t.catalog(units), t.behind(slowly(50*time.Millisecond, pass))
	holds, payments := checkouts("order-", buyers, catalog)
	results := t.steps(holds, payments)
	wins := 0
	for i, hold := range results[0] {
		if id := holds[i].Reserve.ID; hold.Kind == protocol.OK {
			wins++
			t.expect(hold, protocol.Result{Kind: protocol.OK, ID: id, State: held.State})
			t.expect(results[1][i], protocol.Result{Kind: protocol.OK, ID: id, State: sold.State})
		} else {
			t.expect(hold, protocol.Result{Kind: protocol.Refused, ID: id})
			t.expect(results[1][i], protocol.Result{Kind: protocol.Failed})
		}
	}
	if t.expectSold(catalog, units); wins != units {
		t.Errorf("%d buyers won %d units", wins, units)
	}
	if calls := len(p.seen()); calls > 2*buyers/5 {
		t.Errorf("%d holds and as many payments took %d calls", buyers, calls)
	}
}

func batchesStayWithinTheLimits(t *trial) {
	line := protocol.Item{SKU: sku, Quantity: 1}
	choice := line
	for i := range 99 {
		choice.Alternatives = append(choice.Alternatives, fmt.Sprint(i))
	}
	items := func(item protocol.Item, n int) func(*protocol.Order) {
		return func(o *protocol.Order) { o.Items = slices.Repeat([]protocol.Item{item}, n) }
	}
	note := func(size int) func(*protocol.Order) {
		return func(o *protocol.Order) { o.Metadata = map[string]string{"note": strings.Repeat("x", size)} }
	}
	manyKeys := map[string]string{}
	for i := range 200_000 {
		manyKeys[fmt.Sprint(i)] = ""
	}
	for _, c := range []struct {
		name   string
		orders int
		change func(*protocol.Order)
		want   protocol.Result
	}{
		{"entries", 5500, items(line, 1), sold},
		{"lines", 20, items(line, 1000), sold},
		{"alternatives", 20, items(choice, 10), protocol.Result{Kind: protocol.Failed}}, // There are no such SKUs.
		{"bytes", 20, note(400_000), invalid},
		{"too large once decoded", 1, func(o *protocol.Order) { o.Metadata = manyKeys }, invalid},
		{"too many lines", 1, items(line, 10_001), invalid},
		{"too many bytes", 1, note(wire.MaxRequestBytes), invalid},
	} {
		t.sub(c.name, func(t *trial) {
			catalog, p := t.catalog(plenty), t.behind(slowly(100*time.Millisecond, pass))
			// Ordinary orders go before and after, and must not suffer.
			const neighbours = 20
			var orders []protocol.Action
			for i := range c.orders + neighbours {
				orders = append(orders, buy(catalog, fmt.Sprint(i)))
			}
			special := orders[neighbours/2:][:c.orders]
			for _, order := range special {
				c.change(order.Reserve)
			}
			for i, result := range t.steps(orders)[0] {
				if i >= neighbours/2 && i < neighbours/2+c.orders {
					t.expect(result, c.want)
				} else {
					t.expect(result, sold)
				}
			}
			for _, batch := range requests[*pb.BatchReserveRequest](p) {
				entries, lines, size := len(batch.GetRequests()), countLines(batch), proto.Size(batch)
				if entries > inventory.MaxBatchRequests || lines > inventory.MaxBatchLines || size > wire.MaxRequestBytes {
					t.Errorf("a batch had %d entries, %d lines and %d bytes", entries, lines, size)
				}
			}
		})
	}
}

func countLines(batch *pb.BatchReserveRequest) (lines int) {
	for _, order := range batch.GetRequests() {
		for _, item := range order.GetItems() {
			lines += 1 + len(item.GetAlternatives())
		}
	}
	return lines
}

func onlyCatalogsOfOneShardShareABatch(t *trial) {
	var catalogs []string
	for range 20 {
		catalogs = append(catalogs, t.catalog(plenty))
	}
	shard := func(order *pb.ReserveRequest) string {
		return fmt.Sprint("shard-", slices.Index(catalogs, order.GetCatalog())%2)
	}
	p := t.behind(slowly(50*time.Millisecond, edit(func(c *call, r *pb.BatchReserveResponse) {
		r.Shard = shard(c.request.(*pb.BatchReserveRequest).GetRequests()[0])
	})))
	first, _ := checkouts("first-", len(catalogs), catalogs...)
	later, _ := checkouts("later-", 400, catalogs...)
	t.expectAll(t.steps(first, later), held)
	shared := false
	for _, batch := range requests[*pb.BatchReserveRequest](p) {
		for _, order := range batch.GetRequests() {
			if shard(order) != shard(batch.GetRequests()[0]) {
				t.Fatal("a batch had catalogs of two shards")
			}
			shared = shared || order.GetCatalog() != batch.GetRequests()[0].GetCatalog()
		}
	}
	if !shared {
		t.Error("no two catalogs shared a batch")
	}
}

// The previous release does not know the field requests, and the orders' answers came from a newer replica.
func paymentsReachAnOlderReplica(t *trial) {
	catalogs := []string{t.catalog(100), t.catalog(100)}
	p := t.behind(slowly(50*time.Millisecond, func(c *call) error {
		if batch, isPayment := c.request.(*pb.BatchConfirmRequest); isPayment && len(batch.GetRequests()) > 0 {
			return empty(c)
		}
		return pass(c)
	}))
	holds, payments := checkouts("order-", 200, catalogs...)
	t.expectAll(t.steps(holds, payments)[1:], sold)
	if !slices.ContainsFunc(requests[*pb.BatchConfirmRequest](p), func(r *pb.BatchConfirmRequest) bool { return len(r.GetRequests()) > 0 }) {
		t.Error("the payments of two catalogs never shared a batch")
	}
}
