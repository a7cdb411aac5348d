package sale_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const seatsPerFan = 4

func seat(n int) string { return fmt.Sprintf("row %d, seat %d", n/100, n%100) }

// drop is a ticket sale. It records which fan was told that they own each seat.
type drop struct {
	*shop
	event  *client.Catalog
	seats  int
	seed   uint64
	mu     sync.Mutex
	owners map[string]string
}

func TestTicketDrop(t *testing.T) {
	s := newSite(t).newShop(t)
	seed, _ := proctest.Soak(t)
	seats := proctest.Sized(t, 2500, 20_000)
	d := &drop{shop: s, event: s.sdk(), seats: seats, seed: seed, owners: map[string]string{}}
	s.ok(errorOf(d.event.Update(s.ctx, client.PerBuyerLimit(seatsPerFan))))
	share(seats, 256, func(i int) { s.init(seat(i), 1) })

	share(seats*2/5, 256, d.fan)
	// Latecomers take what is left, including what the others never paid for.
	for round := 0; len(d.owners) < seats && !t.Failed(); round++ {
		var free []string
		for stock, err := range d.event.ListStock(s.ctx) {
			if s.ok(err); stock.GetAvailable() > 0 {
				free = append(free, stock.GetSku())
			}
		}
		share(len(free), 256, func(i int) {
			order := client.Order{Buyer: fmt.Sprint("late ", round, " ", i/seatsPerFan), Items: []client.Item{{SKU: free[i], Quantity: 1}}}
			r, err := d.event.Reserve(s.ctx, order)
			s.ok(err)
			d.own(r)
		})
	}

	// The order service learns the same owners from the ledger alone.
	perFan, orders := map[string]int{}, 0
	for event, err := range d.event.ReadEvents(s.ctx, "") {
		s.ok(err)
		if kind := event.GetKind(); kind == pb.EventKind_EVENT_KIND_SOLD || kind == pb.EventKind_EVENT_KIND_CONFIRMED {
			for _, line := range event.GetReservation().GetItems() {
				fan := event.GetReservation().GetBuyerId()
				if perFan[fan]++; d.owners[line.GetSku()] != fan || perFan[fan] > seatsPerFan {
					t.Fatalf("the ledger gives %s to %s as seat number %d", line.GetSku(), fan, perFan[fan])
				}
				orders++
			}
		}
	}
	s.want("seats in the ledger's orders", int64(orders), int64(seats))
	s.audit()
}

func (d *drop) own(r *client.Reservation) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, line := range r.GetItems() {
		if first, taken := d.owners[line.GetSku()]; taken {
			d.t.Errorf("%s went to %s and to %s", line.GetSku(), first, r.GetBuyerId())
		}
		d.owners[line.GetSku()] = r.GetBuyerId()
	}
}

// fan holds some seats, perhaps swaps them, perhaps tries for more, and perhaps pays.
func (d *drop) fan(n int) {
	random := rand.New(rand.NewPCG(d.seed, uint64(n)))
	block := func(size int) (items []client.Item) {
		for first := random.IntN(d.seats - size); len(items) < size; {
			items = append(items, client.Item{SKU: seat(first + len(items)), Quantity: 1})
		}
		return items
	}
	pays := random.IntN(5) > 0
	order := client.Order{Buyer: fmt.Sprint("fan ", n), Items: block(1 + random.IntN(seatsPerFan)), Hold: time.Hour}
	if !pays {
		order.Hold = 200 * time.Millisecond
	}
	cart, err := d.event.Reserve(d.ctx, order)
	if errors.Is(err, client.ErrSoldOut) || !pays {
		return
	}
	d.ok(err)
	if random.IntN(3) == 0 {
		order.Items, order.Replaces = block(seatsPerFan), cart.GetReservationId()
		if swapped, err := d.event.Reserve(d.ctx, order); !errors.Is(err, client.ErrSoldOut) {
			d.ok(err)
			cart = swapped
		}
	}
	if random.IntN(4) == 0 {
		order.Items, order.Replaces = block(seatsPerFan+1-len(cart.GetItems())), ""
		if _, err := d.event.Reserve(d.ctx, order); !errors.Is(err, client.ErrBuyerLimit) {
			d.t.Errorf("a fifth seat got %v", err)
		}
	}
	paid, err := d.event.Confirm(d.ctx, cart.GetReservationId())
	d.ok(err)
	d.own(paid)
}

func TestWarehousePushesCountsInMidSale(t *testing.T) {
	s := newSite(t).newShop(t)
	s.init("shoe", 200)
	push := func(total, version int64, applies bool) *pb.Stock {
		t.Helper()
		response, err := s.api().SetTotal(s.ctx, &pb.SetTotalRequest{Catalog: s.catalog, Sku: "shoe", Total: &total, Version: version})
		if response.GetApplied() != applies {
			t.Errorf("version %d: got %v, %v", version, response, err)
		}
		return response.GetStock()
	}
	var winners atomic.Int64
	wave := func(name string, buyers int, during func()) {
		var shoppers sync.WaitGroup
		shoppers.Go(func() { winners.Add(s.rush(name, buyers, "shoe")) })
		during()
		shoppers.Wait()
	}

	wave("first", 150, func() {
		push(300, 20, true)
		push(9000, 10, false) // late
		push(300, 20, false)  // repeated
	})
	s.want("winners", winners.Load(), 150)

	recount := push(140, 30, true)
	s.want("shortfall", recount.GetShortfall(), 10)
	wave("second", 50, func() { push(300, 20, false) })
	s.wantCounts("shoe", 150, 0)

	wave("third", 200, func() { push(260, 40, true) })
	wave("fourth", 200, func() { push(260, 40, false) })
	s.want("winners", winners.Load(), 260)
	s.wantCounts("shoe", 260, 0)
	s.audit()
}
