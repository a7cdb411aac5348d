package checker

import (
	"fmt"
	"slices"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file says when a cart must be served, whichever choices the service makes for it.

func choices(line *pb.Item) []string {
	return append([]string{line.GetSku()}, line.GetAlternatives()...)
}

// touches reports whether a cart names a SKU as a line, an alternative or a pool.
func (b *books) touches(cart []*pb.Item, sku string) bool {
	return slices.ContainsFunc(cart, func(line *pb.Item) bool { return b.mostOf(line, sku) > 0 })
}

// mostOf returns the most that a line can take of a SKU or a pool.
func (b *books) mostOf(line *pb.Item, counter string) (most int64) {
	for _, sku := range choices(line) {
		most = max(most, line.GetQuantity()*b.counters(sku)[counter])
	}
	return most
}

// rulesOf returns the rules of the catalog, of a SKU and of its pools.
func (b *books) rulesOf(sku string) []*pb.Rules {
	all := []*pb.Rules{b.rules}
	for counter := range b.counters(sku) {
		all = append(all, b.stocks[counter].rules)
	}
	return all
}

func (b *books) closed(r *pb.Rules) bool {
	return r.GetCloseTime() != nil && !r.GetCloseTime().AsTime().After(b.now)
}

func (b *books) yetToOpen(r *pb.Rules) bool {
	return r.GetOpenTime().AsTime().After(b.now) && !b.closed(r)
}

func (b *books) selling(sku string) bool {
	return !slices.ContainsFunc(b.rulesOf(sku), func(r *pb.Rules) bool { return r.GetPaused() || b.closed(r) || b.yetToOpen(r) })
}

// surelyFits reports whether each line of a cart can be had, even if the other lines make the worst choices for it.
func (b *books) surelyFits(cart []*pb.Item, buyer string) bool {
	if limit := b.rules.GetPerBuyerLimit(); limit > 0 && b.owned[holding{buyer: buyer}]+sum(cart) > limit {
		return false
	}
	for i, line := range cart {
		if !b.lineFits(line, slices.Concat(cart[:i], cart[i+1:]), buyer) {
			return false
		}
	}
	return true
}

func (b *books) lineFits(line *pb.Item, others []*pb.Item, buyer string) bool {
	pooled := slices.ContainsFunc(choices(line), func(sku string) bool { return len(b.stocks[sku].pools) > 0 })
	var shares int64
	for _, sku := range choices(line) {
		fits := b.selling(sku) && b.seatsFit(line, sku, others)
		if fits && line.GetSplit() && !pooled {
			shares += b.room(sku, others, buyer)
		}
		for counter, each := range b.counters(sku) {
			need := each * line.GetQuantity()
			if line.GetSplit() {
				need = b.mostOf(line, counter) // An earlier share of the line may have drawn from the same pool.
			}
			fits = fits && need <= b.room(counter, others, buyer)
		}
		if fits {
			return true
		}
	}
	return shares >= line.GetQuantity()
}

// room returns what a buyer can have of a SKU or a pool after some other lines have taken the most that they can.
func (b *books) room(counter string, others []*pb.Item, buyer string) int64 {
	room := b.stocks[counter].free()
	if limit := b.stocks[counter].rules.GetPerBuyerLimit(); limit > 0 {
		room = min(room, limit-b.owned[holding{buyer, counter}])
	}
	for _, other := range others {
		room -= b.mostOf(other, counter)
	}
	return max(0, room)
}

func (b *books) seatsOf(sku string) (seats []seat) {
	for i, size := range b.stocks[sku].rows {
		for number := range size {
			seats = append(seats, seat{sku, fmt.Sprint(i + 1), number + 1})
		}
	}
	return seats
}

// seatsFit reports whether the seats that a line names are free, or else enough side by side.
func (b *books) seatsFit(line *pb.Item, sku string, others []*pb.Item) bool {
	switch {
	case len(b.stocks[sku].rows) == 0:
		return true
	case b.touches(others, sku):
		return false
	case line.GetSplit():
		return true
	case len(line.GetSeats()) > 0:
		return !slices.ContainsFunc(line.GetSeats(), func(s *pb.Seat) bool { return b.seats[seat{sku, s.GetRow(), s.GetNumber()}] > 0 })
	}
	var run int64
	for _, at := range b.seatsOf(sku) {
		if at.number == 1 {
			run = 0
		}
		if run++; b.seats[at] > 0 {
			run = 0
		}
		if run == line.GetQuantity() {
			return true
		}
	}
	return false
}
