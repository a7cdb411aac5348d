package load

import (
	"iter"
	"math"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// tally is what the buyers were told about one counter, in units. For a pool it includes the units
// that were drawn through other SKUs.
type tally struct {
	bought    int64
	abandoned int64 // in holds that nobody ended
	taken     int64 // ever reserved, whatever became of it
	// leastRefused is the smallest quantity that was refused as sold out, or zero.
	leastRefused int64
}

type seatKey struct {
	hall   int // the counter
	row    string
	number int32
}

// seatState is the most that buyers were told about a seat.
type seatState uint8

const (
	seatUntouched seatState = iota
	seatTaken               // It was reserved at some time, whatever became of it.
	seatBought
)

// tallies records the units and seats that buyers were given.
type tallies struct {
	shop *shop
	all  []tally
	// serverChooses is set if the sale has alternatives or seats. Only the answer then shows what a
	// cart took.
	serverChooses bool
	wrongCarts    int64 // the reservations that do not match their carts

	seats                map[seatKey]seatState
	soldSeats, soldTwice int64
}

func newTallies(s *shop) *tallies {
	return &tallies{
		shop: s, all: make([]tally, len(s.before)),
		serverChooses: s.config.Alternatives > 0 || len(s.seatMaps) > 0,
		seats:         map[seatKey]seatState{},
	}
}

// items yields each item that a checkout took, with the index of its SKU.
func (t *tallies) items(c *checkout) iter.Seq2[int, *inventoryv1.Item] {
	return func(yield func(int, *inventoryv1.Item) bool) {
		if !t.serverChooses {
			for i, counter := range c.counters {
				if !yield(counter%len(t.shop.skus), c.request.Items[i]) {
					return
				}
			}
			return
		}
		for _, item := range c.given {
			if sku, found := t.shop.find(item.Sku); found && !yield(sku, item) {
				return
			}
		}
	}
}

func (t *tallies) keyOf(c *checkout, sku int, seat *inventoryv1.Seat) seatKey {
	hall, _ := t.shop.hall(c.catalog, sku)
	return seatKey{hall, seat.Row, seat.Number}
}

func (t *tallies) take(c *checkout) {
	for sku, item := range t.items(c) {
		for counter, n := range t.shop.debits(c.catalog, sku, item.Quantity) {
			t.all[counter].taken += n
		}
		for _, seat := range item.Seats {
			key := t.keyOf(c, sku, seat)
			t.seats[key] = max(t.seats[key], seatTaken)
		}
	}
}

func (t *tallies) abandon(c *checkout) {
	for sku, item := range t.items(c) {
		for counter, n := range t.shop.debits(c.catalog, sku, item.Quantity) {
			t.all[counter].abandoned += n
		}
	}
}

func (t *tallies) buy(c *checkout) {
	for sku, item := range t.items(c) {
		for counter, n := range t.shop.debits(c.catalog, sku, item.Quantity) {
			t.all[counter].bought += n
		}
		for _, seat := range item.Seats {
			key := t.keyOf(c, sku, seat)
			if t.seats[key] == seatBought {
				t.soldTwice++
			} else {
				t.soldSeats++
			}
			t.seats[key] = seatBought
		}
	}
}

// balance compares the tallies with the server's counts before and after the sale. If expired is
// set, every abandoned hold should have expired by now.
func (t *tallies) balance(counted []counts, expired bool) (skus Units, pools *Units) {
	if len(t.shop.pools) > 0 {
		pools = new(Units)
	}
	for i, told := range t.all {
		u := &skus
		if t.shop.pools[i%len(t.shop.skus)] {
			u = pools
		}
		before, after := t.shop.before[i], counted[i]
		stock, sold := before.available+before.held, after.sold-before.sold
		mayBeHeld := before.held
		if !expired {
			mayBeHeld += told.abandoned
		}
		add(&u.Stock, stock)
		add(&u.Bought, told.bought)
		add(&u.Sold, sold)
		add(&u.Held, after.held)
		add(&u.Available, after.available)
		add(&u.Oversold, max(told.bought, sold+after.held)-stock)
		add(&u.Lost, told.bought-sold)
		add(&u.Unclaimed, sold-told.bought)
		stranded := stock - sold - after.available - min(after.held, mayBeHeld)
		add(&u.Undersold, max(t.keptFromBuyers(i), stranded))
	}
	return skus, pools
}

// add adds n to sum if n is positive. The sum stops at math.MaxInt64.
func add(sum *int64, n int64) { *sum += max(0, min(n, math.MaxInt64-*sum)) }
