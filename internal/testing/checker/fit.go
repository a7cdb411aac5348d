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
func (snap *snapshot) touches(cart []*pb.Item, sku string) bool {
	return slices.ContainsFunc(cart, func(line *pb.Item) bool { return snap.maxUnits(line, sku) > 0 })
}

// maxUnits returns the most units that a line can take from a SKU or a pool.
func (snap *snapshot) maxUnits(line *pb.Item, counter string) (most int64) {
	for _, sku := range choices(line) {
		most = max(most, line.GetQuantity()*snap.counters(sku)[counter])
	}
	return most
}

// rulesOf returns the rules of the catalog, of a SKU and of its pools.
func (snap *snapshot) rulesOf(sku string) []*pb.Rules {
	all := []*pb.Rules{snap.rules}
	for counter := range snap.counters(sku) {
		all = append(all, snap.stocks[counter].rules)
	}
	return all
}

func (snap *snapshot) closed(r *pb.Rules) bool {
	return r.GetCloseTime() != nil && !r.GetCloseTime().AsTime().After(snap.now)
}

func (snap *snapshot) yetToOpen(r *pb.Rules) bool {
	return r.GetOpenTime().AsTime().After(snap.now) && !snap.closed(r)
}

func (snap *snapshot) selling(sku string) bool {
	return !slices.ContainsFunc(snap.rulesOf(sku), func(r *pb.Rules) bool { return r.GetPaused() || snap.closed(r) || snap.yetToOpen(r) })
}

// surelyFits reports whether every line of a cart can be served, even if the other lines make the worst choices for it.
func (snap *snapshot) surelyFits(cart []*pb.Item, buyer string) bool {
	if limit := snap.rules.GetPerBuyerLimit(); limit > 0 && snap.owned[holding{buyer: buyer}]+sum(cart) > limit {
		return false
	}
	for i, line := range cart {
		if !snap.lineFits(line, slices.Concat(cart[:i], cart[i+1:]), buyer) {
			return false
		}
	}
	return true
}

func (snap *snapshot) lineFits(line *pb.Item, others []*pb.Item, buyer string) bool {
	pooled := slices.ContainsFunc(choices(line), func(sku string) bool { return len(snap.stocks[sku].pools) > 0 })
	var shares int64
	for _, sku := range choices(line) {
		fits := snap.selling(sku) && snap.seatsFit(line, sku, others)
		if fits && line.GetSplit() && !pooled {
			shares += snap.room(sku, others, buyer)
		}
		for counter, each := range snap.counters(sku) {
			need := each * line.GetQuantity()
			if line.GetSplit() {
				need = snap.maxUnits(line, counter) // An earlier share of the line may have drawn from the same pool.
			}
			fits = fits && need <= snap.room(counter, others, buyer)
		}
		if fits {
			return true
		}
	}
	return shares >= line.GetQuantity()
}

// room returns how many units of a SKU or a pool are left for a buyer if the other lines take as many as they can.
func (snap *snapshot) room(counter string, others []*pb.Item, buyer string) int64 {
	room := snap.stocks[counter].free()
	if limit := snap.stocks[counter].rules.GetPerBuyerLimit(); limit > 0 {
		room = min(room, limit-snap.owned[holding{buyer, counter}])
	}
	for _, other := range others {
		room -= snap.maxUnits(other, counter)
	}
	return max(0, room)
}

func (snap *snapshot) seatsOf(sku string) (seats []seat) {
	for i, size := range snap.stocks[sku].rows {
		for number := range size {
			seats = append(seats, seat{sku, fmt.Sprint(i + 1), number + 1})
		}
	}
	return seats
}

// seatsFit reports whether the seats that a line names are free. For a line that names none, enough seats must be free side by side.
func (snap *snapshot) seatsFit(line *pb.Item, sku string, others []*pb.Item) bool {
	switch {
	case !snap.stocks[sku].seated():
		return true
	case snap.touches(others, sku):
		return false
	case line.GetSplit():
		return true
	case len(line.GetSeats()) > 0:
		return !slices.ContainsFunc(line.GetSeats(), func(s *pb.Seat) bool { return snap.seats[seat{sku, s.GetRow(), s.GetNumber()}] > 0 })
	}
	var run int64
	for _, at := range snap.seatsOf(sku) {
		if at.number == 1 {
			run = 0
		}
		if run++; snap.seats[at] > 0 {
			run = 0
		}
		if run == line.GetQuantity() {
			return true
		}
	}
	return false
}
