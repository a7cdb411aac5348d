package cli_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

func TestNightlyFeed(t *testing.T) {
	t.Parallel()
	nightlyFeed(t, 1500, 100*time.Millisecond, nil)
}

func TestSoakNightlyFeed(t *testing.T) {
	proctest.OnlyInSoak(t)
	nightlyFeed(t, 240_000, 5*time.Second, nil, []string{"--concurrency=8"}, []string{"--concurrency=256"})
}

// nightlyFeed imports a count of every shelf beside a sale, once with each set of flags. It then
// imports a wrong feed and undoes it. It logs the time of each, and the sale's rate.
func nightlyFeed(t *testing.T, skus int, quiet time.Duration, flagSets ...[]string) {
	addr := proctest.StartReplica(t).Addr()
	output(t, addr, "import", numberedFile(t, skus, "quantity", always("1000000")))
	shop := openShop(t, addr, skus)
	beside := func(what string, job func()) {
		_, before := shop.rateDuring(func() { time.Sleep(quiet) })
		took, during := shop.rateDuring(job)
		t.Logf("%s, %d SKUs: %.1f s; the sale had %.0f orders a second before, and %.0f meanwhile", what, skus, took.Seconds(), before, during)
	}
	var count func(i int) int64
	var counted time.Time
	for night, flags := range flagSets {
		count = func(i int) int64 { return int64(500_000 + 1000*night + i%997) }
		file := numberedFile(t, skus, "quantity", func(i int) string { return strconv.FormatInt(count(i), 10) })
		counted = nextMillisecond()
		beside(fmt.Sprint("feed ", flags), func() {
			output(t, addr, append([]string{"import", file, "--update", "--yes", countedAt(counted)}, flags...)...)
		})
		shop.checkShelves(count, counted)
	}
	wrong := numberedFile(t, skus, "quantity", always("900000"))
	undo := undoOf(t, output(t, addr, "import", wrong, "--update", "--yes", countedAt(nextMillisecond())))
	beside("undo", func() { paste(t, addr, undo) })
	shop.checkShelves(count, counted)
	shop.open.Lock()
	defer shop.open.Unlock()
	output(t, addr, "audit")
}

// shop sells single units of every SKU without a pause, and ships some of them.
type shop struct {
	t       *testing.T
	catalog *client.Catalog
	skus    int
	orders  atomic.Int64
	// open is held for reading during each order.
	open sync.RWMutex

	mu        sync.Mutex
	sold      map[int]int64
	shipments map[int][]time.Time
}

func openShop(t *testing.T, addr string, skus int) *shop {
	const buyers = 32
	s := &shop{t: t, catalog: crowd.Catalog(t, []string{addr}), skus: skus, sold: map[int]int64{}, shipments: map[int][]time.Time{}}
	var buying sync.WaitGroup
	t.Cleanup(buying.Wait)
	for range buyers {
		buying.Go(func() {
			for t.Context().Err() == nil {
				if err := s.order(t.Context()); err != nil && t.Context().Err() == nil {
					t.Errorf("the sale failed: %v", err)
					return
				}
			}
		})
	}
	return s
}

func (s *shop) order(ctx context.Context) error {
	const shipEvery, stride = 23, 7919 // Both are primes, so that orders and shipments reach every SKU.
	s.open.RLock()
	defer s.open.RUnlock()
	n := s.orders.Add(1)
	id, i := strconv.FormatInt(n, 10), int(n*stride%int64(s.skus))
	_, err := s.catalog.Reserve(ctx, client.Order{ID: id, Items: []client.Item{{SKU: numberedSKU(i), Quantity: 1}}})
	var shipped []time.Time
	if err == nil && n%shipEvery == 0 {
		shipped = append(shipped, time.Now().Truncate(time.Microsecond))
		_, _, err = s.catalog.ShipItems(ctx, client.Shipment{ReservationID: id, EffectiveTime: shipped[0]})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sold[i]++
	s.shipments[i] = append(s.shipments[i], shipped...)
	return err
}

func (s *shop) rateDuring(job func()) (_ time.Duration, ordersPerSecond float64) {
	start, orders := time.Now(), s.orders.Load()
	job()
	took := time.Since(start)
	return took, float64(s.orders.Load()-orders) / took.Seconds()
}

// checkShelves pauses the sale, and expects each shelf to have its count less what has been shipped since.
func (s *shop) checkShelves(count func(i int) int64, counted time.Time) {
	s.t.Helper()
	s.open.Lock()
	defer s.open.Unlock()
	stocks := stocksOf(s.t, s.catalog)
	for i := range s.skus {
		onHand := count(i)
		for _, at := range s.shipments[i] {
			if at.After(counted) {
				onHand--
			}
		}
		if stock := stocks[numberedSKU(i)]; stock.GetOnHand() != onHand || stock.GetSold() != s.sold[i] {
			s.t.Fatalf("got %v, want %d on hand and %d sold", stock, onHand, s.sold[i])
		}
	}
}
