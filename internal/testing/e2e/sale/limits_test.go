package sale_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// bound is one of the API's limits. prepare makes the stock for a call of size n, and returns that call.
type bound struct {
	most    int
	code    codes.Code // of the refusal, if it is not INVALID_ARGUMENT
	prepare func(s *shop, n int) (call func() error)
}

func oneOfEach(skus []string) (items []*pb.Item) {
	for _, sku := range skus {
		items = append(items, item(sku, 1))
	}
	return items
}

// holdBuyAndReturn holds a cart and releases it, then buys it and returns it.
func (s *shop) holdBuyAndReturn(items ...*pb.Item) func() error {
	return func() error {
		if err := errorOf(s.api().Reserve(s.ctx, s.hold("hold", "ann", time.Hour, items...))); err != nil {
			return err
		}
		s.ok(s.release("hold"))
		s.wantOutcome(s.hold("sale", "ann", time.Hour, items...), reserved)
		s.ok(s.confirm("sale"))
		return s.giveBack(&pb.ReturnItemsRequest{ReservationId: "sale"})
	}
}

// useHall makes a hall, and sells, maps, audits and deletes it.
func (s *shop) useHall(rows []*pb.Row) func() error {
	return func() error {
		if err := s.create(&pb.InitStockRequest{Sku: "hall", Rows: rows}); err != nil {
			return err
		}
		s.ok(s.holdBuyAndReturn(item("hall", int64(rows[0].GetSeats())))())
		s.wantSeatMap(nil)
		s.audit()
		return errorOf(s.api().DeleteStock(s.ctx, &pb.DeleteStockRequest{Catalog: s.catalog, Sku: "hall"}))
	}
}

// lastResort returns n SKUs, of which only the last has units.
func (s *shop) lastResort(n int) []string {
	s.init("last", 1e9)
	return append(s.initMany("sku", n-1, 0), "last")
}

// sendAll returns a call that fails with the first error of a batch. An answer that did not fit in the response is not an error.
func (s *shop) sendAll(requests []*pb.ReserveRequest) func() error {
	return func() error {
		response, err := s.api().BatchReserve(s.ctx, &pb.BatchReserveRequest{Requests: requests})
		for _, result := range response.GetResults() {
			if e := result.GetError(); e != nil && e.GetReason() != pb.ErrorReason_ERROR_REASON_RESPONSE_FULL {
				return status.Error(codes.Code(e.GetCode()), e.GetMessage())
			}
		}
		return err
	}
}

// waitAndServe lines up carts, and then lets all be served at once.
func (s *shop) waitAndServe(carts [][]*pb.Item) func() error {
	s.openIn("", time.Hour)
	var requests []*pb.ReserveRequest
	for i, cart := range carts {
		requests = append(requests, s.waiter(strconv.Itoa(i), cart...))
	}
	s.ok(s.sendAll(requests[1:])())
	return func() error {
		if err := s.sendAll(requests[:1])(); err != nil {
			return err
		}
		s.openIn("", 0)
		s.awaitWaiting("a", 0)
		return nil
	}
}

var stockBounds = map[string]bound{
	"pools of a SKU": {most: inventory.MaxPools, prepare: func(s *shop, n int) func() error {
		pools := oneOfEach(s.initMany("pool", n, 1))
		return func() error {
			return s.create(&pb.InitStockRequest{Sku: "a", Quantity: new(int64(1)), DrawsFrom: pools})
		}
	}},
	"seats of a row": {most: inventory.MaxRowSeats, prepare: func(s *shop, n int) func() error { return s.useHall(rowsOf(1, n)) }},
	"rows":           {most: inventory.MaxRows, prepare: func(s *shop, n int) func() error { return s.useHall(rowsOf(n, 1)) }},
	"seats": {most: inventory.MaxSeats, prepare: func(s *shop, n int) func() error {
		rows := rowsOf(inventory.MaxRows, inventory.MaxSeats/inventory.MaxRows)
		rows[0].Seats += int32(n - inventory.MaxSeats)
		return s.useHall(rows)
	}},
	"SKUs that get rules": {most: inventory.MaxRuledSKUs, prepare: func(s *shop, n int) func() error {
		skus := s.initMany("sku", n, 1)
		return func() error { return errorOf(s.pauseMany(&pb.SetRulesRequest{Skus: skus})) }
	}},
	"watched SKUs": {most: inventory.MaxWatchedSKUs, prepare: func(s *shop, n int) func() error {
		skus := s.initMany("sku", n, 1)
		return func() error {
			stream, err := s.api().WatchStock(s.ctx, &pb.WatchStockRequest{Catalog: s.catalog, Skus: skus})
			if err != nil {
				return err
			}
			return errorOf(stream.Recv())
		}
	}},
	"readers": {most: inventory.MaxReaders, prepare: func(s *shop, n int) func() error {
		s.init("a", 1)
		add := func(i int) error {
			return errorOf(s.api().CreateReader(s.ctx, &pb.CreateReaderRequest{Catalog: s.catalog, Name: strconv.Itoa(i)}))
		}
		share(n-1, 16, func(i int) { s.ok(add(i)) })
		return func() error { return add(n) }
	}},
}

var cartBounds = map[string]bound{
	"lines": {most: inventory.MaxCartLines, prepare: func(s *shop, n int) func() error {
		return s.holdBuyAndReturn(oneOfEach(s.initMany("sku", n, 1))...)
	}},
	"alternatives of a line": {most: inventory.MaxAlternatives, prepare: func(s *shop, n int) func() error {
		return s.holdBuyAndReturn(firstOf(1, s.lastResort(1+n)...))
	}},
	"SKUs of a cart": {most: inventory.MaxCartSKUs, prepare: func(s *shop, n int) func() error {
		var lines []*pb.Item
		for ; n > 0; n -= 100 {
			skus := s.initMany(fmt.Sprint(n, "/"), min(n, 100), 1e9)
			lines = append(lines, firstOf(int64(len(skus))*1e9, skus...))
			lines[len(lines)-1].Split = true
		}
		return s.holdBuyAndReturn(lines...)
	}},
	"SKUs and pools of a cart": {most: inventory.MaxCartCounters, prepare: func(s *shop, n int) func() error {
		skus := make([]string, inventory.MaxCartLines)
		pools, draws := s.initMany("pool", n-len(skus), 1), make([][]*pb.Item, len(skus))
		for i, pool := range pools {
			draws[i%len(skus)] = append(draws[i%len(skus)], item(pool, 1))
		}
		share(len(skus), 256, func(i int) {
			skus[i] = fmt.Sprint("sku", i)
			s.ok(s.create(&pb.InitStockRequest{Sku: skus[i], Quantity: new(int64(1)), DrawsFrom: draws[i]}))
		})
		return s.holdBuyAndReturn(oneOfEach(skus)...)
	}},
	"named seats all over the hall": {most: inventory.MaxCartSeats, prepare: func(s *shop, n int) func() error {
		s.ok(s.create(&pb.InitStockRequest{Sku: "hall", Rows: rowsOf(inventory.MaxRows, 10)}))
		line := &pb.Item{Sku: "hall"}
		for i := range n {
			line.Seats = append(line.Seats, block{9 * i, 4, 1}.seats()...)
		}
		return s.holdBuyAndReturn(line)
	}},
	"scattered seats": {most: inventory.MaxCartSeats, prepare: func(s *shop, n int) func() error {
		s.ok(s.create(&pb.InitStockRequest{Sku: "hall", Rows: rowsOf(inventory.MaxRows, 1)}))
		return s.holdBuyAndReturn(&pb.Item{Sku: "hall", Quantity: int64(n), Split: true})
	}},
	"keys of metadata": {most: inventory.MaxMetadataKeys, prepare: func(s *shop, n int) func() error {
		s.init("a", 1)
		request := s.order("id", item("a", 1))
		request.Metadata = map[string]string{}
		for i := range n {
			request.Metadata[strconv.Itoa(i)] = "x"
		}
		return s.sendAll([]*pb.ReserveRequest{request})
	}},
}

// orders returns n orders for a line.
func (s *shop) orders(n int, line func(i int) *pb.Item) (requests []*pb.ReserveRequest) {
	for i := range n {
		requests = append(requests, s.hold(strconv.Itoa(i), strconv.Itoa(i), time.Hour, line(i)))
	}
	return requests
}

var crowdBounds = map[string]bound{
	"metadata of a full batch": {most: inventory.MaxMetadataBytes, prepare: func(s *shop, n int) func() error {
		s.init("a", 1e9)
		const fitInARequest = 3500
		requests := s.orders(proctest.Sized(s.t, 10, fitInARequest), func(int) *pb.Item { return item("a", 1) })
		for _, request := range requests {
			request.Metadata = map[string]string{"k": strings.Repeat("x", n-1)}
		}
		return s.sendAll(requests)
	}},
	"parties in a batch": {most: inventory.MaxBatchRequests, prepare: func(s *shop, n int) func() error {
		s.ok(s.create(&pb.InitStockRequest{Sku: "hall", Rows: rowsOf(inventory.MaxRows, 10)}))
		return s.sendAll(s.orders(n, func(i int) *pb.Item { return item("hall", int64(1+i%10)) }))
	}},
	"alternatives in a batch": {most: inventory.MaxBatchLines, prepare: func(s *shop, n int) func() error {
		skus := s.lastResort(100)
		requests := s.orders(n/100, func(i int) *pb.Item { return firstOf(int64(1+i), skus...) })
		if n%100 > 0 {
			requests = append(requests, s.order("one more", item("last", 1)))
		}
		return s.sendAll(requests)
	}},
	"different carts that wait": {most: inventory.MaxQueues, code: codes.FailedPrecondition, prepare: func(s *shop, n int) func() error {
		s.init("a", 1e9)
		carts, none := make([][]*pb.Item, n), s.initMany("sku", 1, 0)[0]
		for i := range carts {
			carts[i] = []*pb.Item{firstOf(int64(1+i), none, "a")}
		}
		return s.waitAndServe(carts)
	}},
	"SKUs of the carts that wait": {most: inventory.MaxQueueNames, code: codes.FailedPrecondition, prepare: func(s *shop, n int) func() error {
		s.init("a", 1e9)
		var carts [][]*pb.Item
		for others := s.initMany("sku", 7, 0); n > 0; n -= 8 {
			line := firstOf(int64(n), append(others[:min(n, 8)-1:min(n, 8)-1], "a")...)
			line.Split = true // A plain wait for one SKU would not count.
			carts = append(carts, []*pb.Item{line})
		}
		return s.waitAndServe(carts)
	}},
}

func eachBound(t *testing.T, test func(*shop, bound)) {
	site := newSite(t, "--auto-aof-rewrite-percentage", "0")
	for _, bounds := range []map[string]bound{stockBounds, cartBounds, crowdBounds} {
		for name, b := range bounds {
			t.Run(name, func(t *testing.T) { test(site.newShop(t), b) })
		}
	}
}

func TestPastALimitTheRefusalNamesIt(t *testing.T) {
	eachBound(t, func(s *shop, b bound) {
		err := b.prepare(s, b.most+1)()
		s.wantCode(err, max(b.code, codes.InvalidArgument))
		if !strings.Contains(strings.ReplaceAll(status.Convert(err).Message(), ",", ""), strconv.Itoa(b.most)) {
			s.t.Errorf("the refusal does not name the limit of %d", b.most)
		}
	})
}

func TestSoakPastALimitTheRefusalIsQuick(t *testing.T) {
	proctest.OnlyInSoak(t)
	eachBound(t, func(s *shop, b bound) {
		call := b.prepare(s, b.most+1)
		start := time.Now()
		err := call()
		took := time.Since(start)
		if s.t.Logf("after %v: %v", took, err); took > 250*time.Millisecond {
			s.t.Error("the refusal took over 250 ms")
		}
	})
}

func TestSoakAtALimitNoScriptCallIsLong(t *testing.T) {
	proctest.OnlyInSoak(t)
	eachBound(t, func(s *shop, b bound) {
		call := b.prepare(s, b.most)
		report := s.watchSlowLog()
		s.ok(call())
		s.audit()
		report()
	})
}
