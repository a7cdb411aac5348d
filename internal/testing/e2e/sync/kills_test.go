package sync_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// openSale makes two sizes under one limit, and a hall of seats. There is so little that buyers wait.
func (r *rig) openSale() {
	r.stock(r.shop, client.NewStock{SKU: "shoes", Quantity: 12, Rules: []client.Rule{client.PerBuyerLimit(4)}})
	for _, size := range []string{"shoe-41", "shoe-42"} {
		r.stock(r.shop, client.NewStock{SKU: size, Quantity: 1e6, DrawsFrom: one("shoes")})
	}
	hall := client.NewStock{SKU: "hall"}
	for row := range 100 {
		hall.Rows = append(hall.Rows, client.Row{Name: fmt.Sprint("row ", row), Seats: 100})
	}
	r.stock(r.shop, hall)
}

// checkout is one buyer's visit. A payment may fail or come too late, and goods may come back.
func checkout(ctx context.Context, shop *client.Catalog, id string, random *rand.Rand) error {
	order := client.Order{
		ID: id, Buyer: "buyer-" + id, Hold: 300 * time.Millisecond, Wait: 300 * time.Millisecond, Metadata: map[string]string{"price": "99.00"},
		Items: []client.Item{{SKU: "shoe-41", Alternatives: []string{"shoe-42"}, Quantity: 1 + random.Int64N(2)}},
	}
	if random.IntN(4) == 0 {
		order.Items, order.Wait = []client.Item{{SKU: "hall", Quantity: 2}}, 0
	}
	reservation, err := shop.Reserve(ctx, order)
	for err == nil && reservation.GetState() == client.StateWaiting {
		time.Sleep(20 * time.Millisecond)
		reservation, err = shop.GetReservation(ctx, id)
	}
	switch fate := random.IntN(10); {
	case err != nil, fate == 0:
	case fate < 3:
		_, err = shop.Release(ctx, id)
	default:
		if _, err = shop.Confirm(ctx, id); err == nil {
			err = afterSale(ctx, shop, reservation, random)
		}
	}
	if errors.Is(err, client.ErrRefused) || errors.Is(err, client.ErrWrongState) {
		return nil
	}
	return err
}

func afterSale(ctx context.Context, shop *client.Catalog, sale *client.Reservation, random *rand.Rand) (err error) {
	id, line := sale.GetReservationId(), sale.GetItems()[0]
	back := one(line.GetSku())
	if seats := line.GetSeats(); len(seats) > 0 {
		back[0].Seats = []client.Seat{{Row: seats[0].GetRow(), Number: seats[0].GetNumber()}}
	}
	if random.IntN(3) == 0 {
		_, _, err = shop.ShipItems(ctx, client.Shipment{ReservationID: id})
	}
	kept := line.GetQuantity()
	if err == nil && random.IntN(3) == 0 {
		_, _, err = shop.ReturnItems(ctx, client.Return{ReservationID: id, Items: back})
		kept--
	}
	// Restocking what is kept leaves shoes as scarce as they were.
	if err == nil && kept > 0 && line.GetSku() != "hall" {
		_, _, err = shop.AdjustStock(ctx, client.Adjustment{SKU: "shoes", Delta: kept})
	}
	return err
}

// startBuyers keeps a sale going until the function that it returns is called.
func (r *rig) startBuyers(seed uint64) (stop func()) {
	var buyers errgroup.Group
	selling, cancel := context.WithCancel(r.Context())
	for buyer := range uint64(32) {
		buyers.Go(func() (err error) {
			random := rand.New(rand.NewPCG(seed, buyer))
			for visit := 0; err == nil && selling.Err() == nil; visit++ {
				err = checkout(r.Context(), r.shop, fmt.Sprint(buyer, "-", visit), random)
			}
			return err
		})
	}
	return func() {
		cancel()
		r.check(buyers.Wait())
	}
}

func TestTablesEqualTheServiceAfterKills(t *testing.T) {
	t.Parallel()
	seed, soaking := proctest.Soak(t)
	r := newRig(t, 2)
	r.openSale()
	copies := []*proctest.Process{r.sync(), r.sync()}
	stopBuyers := r.startBuyers(seed)
	random := rand.New(rand.NewPCG(seed, 0))
	kills := []func(){
		func() {
			i := random.IntN(len(copies))
			copies[i].Kill()
			copies[i] = r.sync()
		},
		func() {
			r.postgres.Kill()
			r.postgres.Restart()
			r.db = r.postgres.Connect(r.url)
		},
		func() { r.replicas[random.IntN(len(r.replicas))].Restart() },
	}
	rounds := 2
	if soaking {
		rounds = 20
	}
	for range rounds {
		for _, i := range random.Perm(len(kills)) {
			r.awaitWritten(copies[0], r.shop) // so that each kill hits a writer at work
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			kills[i]()
		}
	}
	stopBuyers()
	// One hold and one waiter outlast the test, and nothing else is left to expire.
	proctest.Eventually(t, "the last holds to end", func() bool {
		shoes, hall := must(r.shop.GetSold(t.Context(), "shoes"))(t), must(r.shop.GetSold(t.Context(), "hall"))(t)
		return shoes.GetHeld()+shoes.GetWaiting()+hall.GetHeld() == 0
	})
	r.stock(r.shop, client.NewStock{SKU: "sock", Quantity: 1})
	for _, buyer := range []string{"holder", "waiter"} {
		items := []client.Item{{SKU: "sock", Quantity: 1, Split: true}}
		must(r.shop.Reserve(t.Context(), client.Order{Buyer: buyer, Items: items, Hold: time.Hour, Wait: time.Hour}))(t)
	}
	r.awaitWritten(copies[0], r.shop)
	copies[0].WaitUntil("the stock", func() bool { return r.value("SELECT waiting FROM inventory.stock WHERE sku = 'sock'") == "1" })
	for _, p := range copies {
		p.Terminate()
	}
	r.wantEqualTables(r.shop)
	// The backup has come through the same kills.
	r.syncOnce()
	r.wantRestorable()
	r.want(`SELECT '{held,confirmed,released,expired,waiting,offered,returned,shipped}' <@ array_agg(DISTINCT kind) FROM inventory.events`, "true")
	t.Logf("seed %d: %d kills, %s events, %s reservations", seed, rounds*len(kills),
		r.value("SELECT count(*) FROM inventory.events"), r.value("SELECT count(*) FROM inventory.reservations"))
}
