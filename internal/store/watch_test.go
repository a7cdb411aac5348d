package store_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/watch"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// view is what a watcher has been told. While it is locked, the watcher is stalled.
type view struct {
	sync.Mutex
	state    map[string]string
	messages int
}

func (v *view) take(apply func()) error {
	v.Lock()
	defer v.Unlock()
	v.messages++
	apply()
	return nil
}

func (v *view) await(t *testing.T, want map[string]string) {
	t.Helper()
	proctest.Eventually(t, "the watcher to have the latest state", func() bool {
		v.Lock()
		defer v.Unlock()
		return maps.Equal(v.state, want)
	})
}

func (r *rig) keepView(run func(ctx context.Context, v *view) error) *view {
	v, ended := &view{state: map[string]string{}}, make(chan error, 1)
	go func() { ended <- run(r.ctx, v) }()
	r.t.Cleanup(func() {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			r.t.Errorf("the watch ended with %v", err)
		}
	})
	return v
}

func (r *rig) viewPrefix(prefix string) *view {
	return r.keepView(func(ctx context.Context, v *view) error {
		return r.store.Watches.Prefix(ctx, "default", prefix, func(u *watch.Update) error {
			return v.take(func() {
				if u.Restart {
					clear(v.state)
				}
				for _, stock := range u.Stocks {
					v.state[stock.SKU] = fmt.Sprint(stock.Available)
				}
				for _, sku := range u.Deleted {
					delete(v.state, sku)
				}
			})
		})
	})
}

func (r *rig) availableOf(prefix string) map[string]string {
	state := map[string]string{}
	for _, stock := range must(r.ListStock(r.ctx, &pb.ListStockRequest{Prefix: prefix, PageSize: 1000})).GetStocks() {
		state[stock.GetSku()] = fmt.Sprint(stock.GetAvailable())
	}
	return state
}

func TestStalledWatcherOfAPrefixSkipsToTheLatestState(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("pool", 100)
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "s-dependent", Quantity: new(int64(1000)), DrawsFrom: []*pb.Item{{Sku: "pool", Quantity: 1}}}))
	const skus, rounds = 600, 8
	var workers sync.WaitGroup
	for i := range skus {
		workers.Go(func() { r.init(fmt.Sprint("s-", i), 100) })
	}
	workers.Wait()
	stalled, prompt := r.viewPrefix("s-"), r.viewPrefix("s-")
	stalled.await(t, r.availableOf("s-"))

	stalled.Lock()
	stalled.messages = 0
	must(r.DeleteStock(r.ctx, &pb.DeleteStockRequest{Sku: "s-0"}))
	r.init("s-new", 1)
	for round := range rounds {
		orders := []*pb.ReserveRequest{order(fmt.Sprint(round), "pool", 0)}
		for i := 1; i < skus; i++ {
			orders = append(orders, order(fmt.Sprint(round, "-", i), fmt.Sprint("s-", i), 0))
		}
		r.batch(orders...)
		prompt.await(t, r.availableOf("s-"))
	}
	stalled.Unlock()
	if stalled.await(t, r.availableOf("s-")); stalled.messages >= rounds {
		t.Errorf("the stalled watcher got %d messages, so it skipped no state", stalled.messages)
	}
}

func TestWatcherRestartsAfterPruningOrLostData(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	r.retain(time.Second)
	v := r.viewPrefix("")
	v.await(t, map[string]string{"a": "10"})

	r.reserve(order("pruned at once", "a", 0), reserved)
	r.pruneAt(time.Second)
	v.await(t, map[string]string{"a": "9"})

	restore := r.snapshot()
	r.init("lost", 1)
	r.reserve(order("lost", "a", 0), reserved)
	v.await(t, map[string]string{"a": "8", "lost": "1"})
	restore()
	v.await(t, map[string]string{"a": "9"})
}

func TestStalledWatcherOfSeatsSkipsToTheLatestMap(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "hall", Rows: []*pb.Row{{Name: "A", Seats: 8}, {Name: "B", Seats: 8}}}))
	viewSeats := func(ctx context.Context, v *view) error {
		return r.store.Watches.Seats(ctx, "default", "hall", func(seats *inventory.SeatMap) error {
			return v.take(func() {
				for _, row := range seats.Rows {
					v.state[row.Name] = fmt.Sprintf("%08b", row.Free[0])
				}
			})
		})
	}
	stalled, prompt := r.keepView(viewSeats), r.keepView(viewSeats)
	want := map[string]string{"A": "11111111", "B": "11111111"}
	stalled.await(t, want)

	stalled.Lock()
	for number := range int32(8) {
		row, request := []string{"A", "B"}[number/4], order(fmt.Sprint(number), "hall", time.Hour)
		request.Items[0].Seats = []*pb.Seat{{Row: row, Number: number%4 + 1}}
		r.reserve(request, reserved)
		want[row] = fmt.Sprintf("%08b", uint8(0xff)<<(number%4+1))
		prompt.await(t, want)
	}
	stalled.Unlock()
	if stalled.await(t, want); stalled.messages > 3 {
		t.Errorf("the stalled watcher got %d messages, want the first, the one that it stalled on and the latest", stalled.messages)
	}
}
