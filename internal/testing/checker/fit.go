package checker

import (
	"slices"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file says when a cart must be served, whichever choices the service makes for it.

func choices(line *pb.Item) []string {
	return append([]string{line.GetSku()}, line.GetAlternatives()...)
}

func hasChoice(line *pb.Item) bool { return len(line.GetAlternatives()) > 0 }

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

// shopper is somebody who orders at one moment.
type shopper struct {
	*snapshot
	buyer    string
	override bool
	// block is the hold that the order takes from, if it names one.
	block order
}

func (b shopper) hasBlock() bool { return b.block.Reservation != nil }

func (b shopper) mayBuy(sku string) bool {
	return b.override || !slices.ContainsFunc(b.rulesOf(sku), func(r *pb.Rules) bool {
		return r.GetPaused() || !b.hasBlock() && (b.closed(r) || b.yetToOpen(r))
	})
}

// bound returns those of some rules that apply to the shopper.
func (b shopper) bound(rules *pb.Rules) *pb.Rules {
	if b.override {
		return nil
	}
	return rules
}

// ownsBlock reports whether the units from the block are in the buyer's tallies already.
func (b shopper) ownsBlock() bool { return b.hasBlock() && b.block.GetBuyerId() == b.buyer }

// surelyFits is surelyGets for an ordinary buyer.
func (snap *snapshot) surelyFits(cart []*pb.Item, buyer string) bool {
	return shopper{snapshot: snap, buyer: buyer}.surelyGets(cart)
}

// surelyGets reports whether every line of a cart can be served, even if the other lines make the worst choices for it.
func (b shopper) surelyGets(cart []*pb.Item) bool {
	rules := b.bound(b.rules)
	if limit := rules.GetPerBuyerLimit(); limit > 0 && !b.ownsBlock() && b.owned[holding{buyer: b.buyer}]+sum(cart) > limit {
		return false
	}
	if !rightSize(rules, sum(cart)) || b.mayMissMinimum(cart) {
		return false
	}
	for i, line := range cart {
		if !b.lineFits(line, slices.Concat(cart[:i], cart[i+1:])) {
			return false
		}
	}
	return true
}

// mayMissMinimum reports whether a cart of several parts names a SKU whose minimum it does not reach without making a choice.
func (b shopper) mayMissMinimum(cart []*pb.Item) bool {
	if len(cart) == 1 && !cart[0].GetSplit() {
		return false
	}
	certain := b.units(slices.DeleteFunc(slices.Clone(cart), hasChoice))
	for sku, s := range b.stocks {
		if b.touches(cart, sku) && b.bound(s.rules).GetMinPerOrder() > max(1, certain[sku]) {
			return true
		}
	}
	return false
}

func (b shopper) lineFits(line *pb.Item, others []*pb.Item) bool {
	pooled := slices.ContainsFunc(choices(line), func(sku string) bool { return len(b.stocks[sku].pools) > 0 })
	var shares int64
	for _, sku := range choices(line) {
		fits := b.mayBuy(sku) && b.seatsFit(line, sku, others)
		if fits && line.GetSplit() && !pooled {
			shares += b.room(sku, sku, others)
		}
		for counter, each := range b.counters(sku) {
			need := each * line.GetQuantity()
			if line.GetSplit() {
				need = b.maxUnits(line, counter) // An earlier share of the line may have drawn from the same pool.
			}
			tooFew := len(others) == 0 && need < b.bound(b.stocks[counter].rules).GetMinPerOrder()
			fits = fits && !tooFew && need <= b.room(sku, counter, others)
		}
		if fits {
			return true
		}
	}
	return shares >= line.GetQuantity()
}

// supply returns how many units of itself or of one of its pools there are for a SKU, and whether they are in the block.
func (b shopper) supply(sku, counter string) (units int64, inBlock bool) {
	sources, has := b.sources(b.block, sku), quantities(b.block.GetItems())
	switch {
	case b.hasBlock() && len(sources) == 0:
		return 0, false
	case sources[sku] > 0:
		return has[sku] * b.counters(sku)[counter], true
	case sources[counter] > 0:
		return has[counter], true
	}
	return b.stocks[counter].free(), false
}

// room returns how much of that supply is left for the shopper if the other lines take as many units as they can.
func (b shopper) room(sku, counter string, others []*pb.Item) int64 {
	room, inBlock := b.supply(sku, counter)
	rules := b.bound(b.stocks[counter].rules)
	if limit := rules.GetPerBuyerLimit(); limit > 0 && (!inBlock || !b.ownsBlock()) {
		room = min(room, limit-b.owned[holding{b.buyer, counter}])
	}
	if most := rules.GetMaxPerOrder(); most > 0 {
		room = min(room, most)
	}
	for _, other := range others {
		room -= b.maxUnits(other, counter)
	}
	return max(0, room)
}

// canHave reports whether a seat is there for a line of a SKU.
func (b shopper) canHave(sku string, at seat) bool {
	if !b.hasBlock() {
		return b.seats[at] == 0
	}
	return len(b.sources(b.block, sku)) > 0 && slices.ContainsFunc(b.block.GetItems(), func(item *pb.Item) bool {
		return item.GetSku() == b.seatSource(b.block, sku) && slices.Contains(b.seatsOf(item), at)
	})
}

// seatsFit reports whether the seats that a line names are free. For a line that names none, enough seats must be free side by side
// for it and for all other lines that may sit in the hall, apart from those that the cart names.
func (b shopper) seatsFit(line *pb.Item, sku string, others []*pb.Item) bool {
	hall := b.hallOf(sku)
	if hall == "" || len(line.GetSeats()) > 0 {
		return !slices.ContainsFunc(b.seatsOf(line), func(at seat) bool { return !b.canHave(sku, at) })
	}
	party, named := line.GetQuantity(), b.seatsOf(others...)
	for _, other := range others {
		if len(other.GetSeats()) == 0 {
			party += b.maxUnits(other, hall)
		}
	}
	takesAll := len(named) == 0 && party == quantities(b.block.GetItems())[b.seatSource(b.block, sku)]
	if party == line.GetQuantity() && (line.GetSplit() || takesAll) {
		return true
	}
	for _, section := range b.sections(hall) {
		var run int64
		for _, at := range section {
			if run++; !b.canHave(sku, at) || slices.Contains(named, at) {
				run = 0
			}
			if run == party {
				return true
			}
		}
	}
	return false
}
