package store_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// initLargestCart returns a cart that has the most lines and counters that the API allows.
func (r *rig) initLargestCart(poolsEach, nameBytes int) (cart []*pb.Item) {
	name := func(n int) string { return fmt.Sprintf("%0*d", nameBytes, n) }
	const pools, plenty = inventory.MaxCartCounters - inventory.MaxCartLines, int64(1e9)
	var poolMaking, lineMaking errgroup.Group
	poolMaking.SetLimit(200)
	lineMaking.SetLimit(200)
	for i := range pools {
		poolMaking.Go(func() error {
			return errorOf(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: name(1e6 + i), Quantity: new(plenty)}))
		})
	}
	must(0, poolMaking.Wait())
	for i := range inventory.MaxCartLines {
		request := &pb.InitStockRequest{Sku: name(i), Quantity: new(plenty)}
		for k := range poolsEach {
			request.DrawsFrom = append(request.DrawsFrom, &pb.Item{Sku: name(1e6 + (2*i+k)%pools), Quantity: 1})
		}
		cart = append(cart, &pb.Item{Sku: name(i), Quantity: 1})
		lineMaking.Go(func() error { return errorOf(r.InitStock(r.ctx, request)) })
	}
	must(0, lineMaking.Wait())
	return cart
}

// heavyWork returns the costliest things that callers can do with the largest holds. They must be run in order.
func (r *rig) heavyWork(cart []*pb.Item, holds int) (names []string, work []func()) {
	add := func(name string, do func()) { names, work = append(names, name), append(work, do) }
	ids := make([]string, holds)
	big := func(id string) *pb.ReserveRequest {
		request := order(id, "", time.Minute)
		request.Items, request.BuyerId = cart, "ann"
		return request
	}
	add("holds", func() {
		for i := range ids {
			ids[i] = fmt.Sprint("big", i)
			r.reserve(big(ids[i]), reserved)
		}
	})
	add("repeats", func() {
		repeats := make([]*pb.ReserveRequest, 2*holds)
		for i := range repeats {
			repeats[i] = order(ids[i%holds], cart[0].GetSku(), 0)
		}
		r.batch(repeats...)
	})
	add("payments", func() { must(r.BatchConfirm(r.ctx, &pb.BatchConfirmRequest{ReservationIds: ids[:holds/2]})) })
	add("returns", func() {
		for _, id := range ids[:holds/2] {
			must(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: id, RequestId: id}))
			must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: id, RequestId: id, WriteOff: true}))
		}
	})
	add("adjustments", func() {
		batch := &pb.BatchAdjustStockRequest{EffectiveTime: timestamppb.New(epoch.Add(time.Second))}
		for _, item := range cart {
			batch.Adjustments = append(batch.Adjustments, &pb.Adjustment{Sku: item.GetSku(), Delta: 1})
		}
		for _, batch.RequestId = range ids {
			must(r.BatchAdjustStock(r.ctx, batch))
		}
	})
	add("expiry", func() {
		r.setClock(epoch.Add(time.Minute))
		r.wantCounts(cart[0].GetSku(), 0, 0)
	})
	add("audit", func() { r.wantConsistent() })
	add("pruning", func() {
		r.retain(time.Second)
		r.pruneAt(time.Hour)
	})
	return names, work
}

// The calls are counted, because their time would depend on the machine. Each of these holds is as much as one call should do.
func TestLargestOrdersAreSpreadOverScriptCalls(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const holds = 6
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	names, work := r.heavyWork(r.initLargestCart(2, 128), holds)
	for i, name := range names {
		if calls := r.countCalls("evalsha", work[i]); calls < holds/2 {
			t.Errorf("%s of %d orders took %d script calls", name, holds, calls)
		}
	}
}

// BenchmarkLongestCall reports the longest script call of each kind of heavy work, from Redis's slow log.
func BenchmarkLongestCall(b *testing.B) {
	rows := make([]*pb.Row, inventory.MaxRows)
	for i := range rows {
		rows[i] = &pb.Row{Name: long(i), Seats: inventory.MaxSeats / inventory.MaxRows}
	}
	for _, size := range []struct{ pools, nameBytes int }{{0, 128}, {2, 16}, {inventory.MaxPools, 16}, {2, 128}, {inventory.MaxPools, 128}} {
		b.Run(fmt.Sprintf("pools=%d/name=%d", size.pools, size.nameBytes), func(b *testing.B) {
			for b.Loop() {
				r := newManualRig(b, unsyncedRedis.start(b), usualCalls)
				r.redis("CONFIG", "SET", "slowlog-log-slower-than", "1000", "slowlog-max-len", "100000")
				names, work := r.heavyWork(r.initLargestCart(size.pools, size.nameBytes), 20)
				for i, name := range names {
					b.ReportMetric(r.longestCall(work[i]), name+"-ms")
				}
				b.ReportMetric(r.longestCall(func() {
					must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "hall", Rows: rows}))
					must(r.DeleteStock(r.ctx, &pb.DeleteStockRequest{Sku: "hall"}))
				}), "hall-ms")
			}
		})
	}
}

// longestCall returns the milliseconds of the longest command that Redis ran during some work.
func (r *rig) longestCall(work func()) float64 {
	r.redis("SLOWLOG", "RESET")
	work()
	var longest int64
	for _, entry := range must(redis.Values(r.redis("SLOWLOG", "GET", -1), nil)) {
		longest = max(longest, must(redis.Int64(must(redis.Values(entry, nil))[2], nil)))
	}
	return float64(longest) / 1000
}

func TestFullRedisRationsRoutineChanges(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 1e6)
	r.reserve(order("hold", "a", time.Minute), reserved)
	r.reserve(&pb.ReserveRequest{ReservationId: "sale", Items: line("a", 1e5)}, reserved)
	r.redis("CONFIG", "SET", "maxmemory", "1")
	wantReason(t, errorOf(r.Extend(r.ctx, &pb.ExtendRequest{ReservationId: "hold", ExpireTime: timestamppb.New(epoch.Add(time.Hour))})), storeFull)

	for day, upkeep := range []func(n int64) error{
		func(n int64) error {
			return errorOf(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: fmt.Sprint(n), Delta: 1}))
		},
		func(n int64) error {
			return errorOf(r.SetTotal(r.ctx, &pb.SetTotalRequest{Sku: "a", Total: new(int64(1e6)), Version: n}))
		},
		func(n int64) error {
			return errorOf(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{PerBuyerLimit: n}}))
		},
		func(n int64) error {
			return errorOf(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: "sale", RequestId: fmt.Sprint(n), Items: line("a", 1)}))
		},
		func(n int64) error {
			return errorOf(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "sale", RequestId: fmt.Sprint(n), Items: line("a", 1)}))
		},
	} {
		r.redis("CONFIG", "SET", "maxmemory", "0")
		r.setClock(epoch.AddDate(0, 0, day))
		r.redis("CONFIG", "SET", "maxmemory", "1")
		done := int64(0)
		for done < 5000 && upkeep(done+1) == nil {
			done++
		}
		if wantReason(t, upkeep(done+1), storeFull); done < 100 {
			t.Errorf("on day %d, only %d calls were done", day, done)
		}
	}
	must(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: "sale", RequestId: "all"}))
	must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "sale", RequestId: "all"}))
	r.retain(time.Second)
	r.wantConsistent()
}

// Moves commute, so none of these calls meets a conflict, however they interleave with each other and with a sale.
func TestCallersOnOneSKUNeverConflict(t *testing.T) {
	t.Parallel()
	const callers = 64
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 1e6)
	r.fill("sale", "a", callers+1, 0)
	r.ship(fmt.Sprint("sale", callers), nil) // The first shipment marks the catalog, which changes what its script call reads.
	var workers errgroup.Group
	reads := r.countCalls("hget", func() {
		for i := range callers {
			id := fmt.Sprint("sale", i)
			workers.Go(func() error {
				return errorOf(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: id, Delta: -1}))
			})
			workers.Go(func() error {
				return errorOf(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: id, RequestId: id}))
			})
			workers.Go(func() error { return errorOf(r.Reserve(r.ctx, order("new"+id, "a", 0))) })
		}
		must(0, workers.Wait())
	})
	// Deciding a shipment reads two fields, and committing it reads the mark. An adjustment that passes its guards needs no reading.
	if reads != 3*callers {
		t.Errorf("%d fields were read to decide %d shipments and as many adjustments", reads, callers)
	}
	r.wantConsistent()
}

func TestIdleStreamsShareOnePoll(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const catalogs = 400
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	followers := make([]pb.InventoryService_ReadEventsClient, catalogs)
	for i := range followers {
		must(r.InitStock(r.ctx, &pb.InitStockRequest{Catalog: fmt.Sprint(i), Sku: "a", Quantity: new(int64(1))}))
		followers[i] = must(r.ReadEvents(ctx, &pb.ReadEventsRequest{Catalog: fmt.Sprint(i), Follow: true}))
		must(followers[i].Recv())
	}
	// Each poll is one XREAD. Streams that polled separately would each read their head that often.
	proctest.Eventually(t, "the streams to be idle", func() bool {
		polls := r.countCalls("xread", func() { time.Sleep(time.Second) })
		return polls > 0 && r.calls("hmget") < polls*catalogs/4
	})
	other := newManualRig(t, redisConfig(r), usualCalls)
	must(other.Reserve(r.ctx, cart("7", "id", "", 0, "a")))
	if events := must(followers[7].Recv()).GetEvents(); events[0].GetKind() != pb.EventKind_EVENT_KIND_SOLD {
		t.Errorf("got %v", events)
	}
}
