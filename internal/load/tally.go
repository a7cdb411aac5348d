package load

import (
	"iter"
	"math"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// shelf is what the buyers of one SKU were told, in units. A pool's includes what was drawn.
type counter struct {
	bought    int64
	abandoned int64 // in holds that nobody ended
	taken     int64 // ever reserved, whatever became of it
	// leastRefused is the smallest quantity that was told "sold out", or zero.
	leastRefused int64
}

type seatKey struct {
	counter int
	row     string
	number  int32
}

// seatState is the most that buyers were told about a seat.
type seatState uint8

const (
	seatUntouched seatState = iota
	seatTaken               // It was reserved at some time, whatever became of it.
	seatBought
)

// shelves is the part of the books that is about units and seats.
type shelves struct {
	shop *shop
	all  []counter
	// serverChooses is set where only the answer tells what a cart took.
	serverChooses bool
	misfilled     int64 // reservations that their carts did not allow

	seats                map[seatKey]seatState
	soldSeats, soldTwice int64
}

func newShelves(s *shop) *shelves {
	return &shelves{
		shop: s, all: make([]counter, len(s.before)),
		serverChooses: s.config.Alternatives > 0 || len(s.seatMaps) > 0,
		seats:         map[seatKey]seatState{},
	}
}

// items yields what a checkout took, with the place of each SKU.
func (s *shelves) items(c *checkout) iter.Seq2[int, *inventoryv1.Item] {
	return func(yield func(int, *inventoryv1.Item) bool) {
		if !s.serverChooses {
			for i, counter := range c.shelves {
				if !yield(counter%len(s.shop.skus), c.request.Items[i]) {
					return
				}
			}
			return
		}
		for _, item := range c.given {
			if sku, found := s.shop.find(item.Sku); found && !yield(sku, item) {
				return
			}
		}
	}
}

func (s *shelves) take(c *checkout) {
	for sku, item := range s.items(c) {
		for counter, n := range s.shop.debits(c.catalog, sku, item.Quantity) {
			s.all[counter].taken += n
		}
		for _, seat := range item.Seats {
			key := seatKey{s.shop.counter(c.catalog, sku), seat.Row, seat.Number}
			s.seats[key] = max(s.seats[key], seatTaken)
		}
	}
}

func (s *shelves) abandon(c *checkout) {
	for sku, item := range s.items(c) {
		for counter, n := range s.shop.debits(c.catalog, sku, item.Quantity) {
			s.all[counter].abandoned += n
		}
	}
}

func (s *shelves) buy(c *checkout) {
	for sku, item := range s.items(c) {
		for counter, n := range s.shop.debits(c.catalog, sku, item.Quantity) {
			s.all[counter].bought += n
		}
		for _, seat := range item.Seats {
			key := seatKey{s.shop.counter(c.catalog, sku), seat.Row, seat.Number}
			if s.seats[key] == seatBought {
				s.soldTwice++
			} else {
				s.soldSeats++
			}
			s.seats[key] = seatBought
		}
	}
}

// balance compares the books with the server's counts before and after the sale.
// If expired is set, every abandoned hold is past its time.
func (s *shelves) balance(counted []counts, expired bool) (skus Units, pools *Units) {
	if len(s.shop.pools) > 0 {
		pools = new(Units)
	}
	for i, told := range s.all {
		u := &skus
		if s.shop.pools[i%len(s.shop.skus)] {
			u = pools
		}
		before, after := s.shop.before[i], counted[i]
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
		add(&u.Undersold, max(s.keptFromBuyers(i), stranded))
	}
	return skus, pools
}

// add adds a number if it is positive, and stops at the largest sum.
func add(sum *int64, n int64) { *sum += max(0, min(n, math.MaxInt64-*sum)) }
