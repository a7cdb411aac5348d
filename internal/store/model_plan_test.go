package store_test

import (
	"cmp"
	"slices"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	closed     = pb.Outcome_OUTCOME_CLOSED
	notOpen    = pb.Outcome_OUTCOME_NOT_OPEN
	paused     = pb.Outcome_OUTCOME_PAUSED
	buyerLimit = pb.Outcome_OUTCOME_BUYER_LIMIT
	wrongSize  = pb.Outcome_OUTCOME_ORDER_SIZE
)

// refusalRanks lists the refusals from the lowest precedence to the highest.
var refusalRanks = []pb.Outcome{0, soldOut, buyerLimit, wrongSize, paused, notOpen, closed}

// obstacle is a refusal and the SKU that it is about, which is empty for the catalog.
type obstacle struct {
	outcome pb.Outcome
	sku     string
}

func (o obstacle) worseThan(other obstacle) bool {
	return slices.Index(refusalRanks, o.outcome) > slices.Index(refusalRanks, other.outcome)
}

// worst returns the first of the obstacles that no other outranks.
func worst(obstacles ...obstacle) (found obstacle) {
	for _, o := range obstacles {
		if o.worseThan(found) {
			found = o
		}
	}
	return found
}

// plan is one try at a cart.
type plan struct {
	*model
	buyer   string
	ignored []pb.Outcome
	// freed is what a swap gives up, and refill what of that goes to a block. ownBack is what of freed was this buyer's, and
	// ownRefill what of that stays so in another block. back is what the new cart may take again even if it is not on sale.
	freed, refill, ownBack, ownRefill, back []*pb.Item
	// absorbed is how many of the freed units of each SKU and pool will not add to its shelf.
	absorbed map[string]int64
	// block is the hold to take from, and inBlock is what it has.
	block        *modelRecord
	inBlock      []*pb.Item
	lines, taken []*pb.Item
	// parties has those of the taken items that sit together, by the source of their seats.
	parties map[string][]*pb.Item
}

func (p *plan) unless(applies bool, outcome pb.Outcome, sku string) obstacle {
	if !applies || slices.Contains(p.ignored, outcome) {
		return obstacle{}
	}
	return obstacle{outcome, sku}
}

func (p *plan) gate(rules *pb.Rules, sku string) obstacle {
	return worst(
		p.unless(rules.GetCloseTime() != nil && !rules.GetCloseTime().AsTime().After(p.now), closed, sku),
		p.unless(rules.GetOpenTime().AsTime().After(p.now), notOpen, sku),
		p.unless(rules.GetPaused(), paused, sku),
	)
}

func (p *plan) owned() []*pb.Item {
	if p.buyer == "" {
		return nil
	}
	return p.tally(p.buyer)
}

// overLimit holds if a cart would leave the buyer with more than a limit, and with more than before.
func overLimit(limit, owned, back, asked int64) bool {
	return limit > 0 && asked > back && owned-back+asked > limit
}

func (p *plan) ownsBlock() bool { return p.block != nil && p.block.GetBuyerId() == p.buyer }

func (p *plan) limit(items []*pb.Item, sku string) obstacle {
	back := p.units(p.ownBack, sku) - p.units(p.ownRefill, sku)
	if p.ownsBlock() { // Only the own units of a SKU that the block has no line for are new to the buyer.
		if back += p.units(items, sku); !slices.Contains(p.block.lines, sku) {
			back -= quantityOf(items, sku)
		}
	}
	return p.unless(overLimit(p.skus[sku].rules.GetPerBuyerLimit(), p.units(p.owned(), sku), back, p.units(items, sku)), buyerLimit, sku)
}

// size returns the obstacle to a cart that takes some units, and may come to take more.
func (p *plan) size(rules *pb.Rules, units, more int64, sku string) obstacle {
	return p.unless(units+more < rules.GetMinPerOrder() || rules.GetMaxPerOrder() > 0 && units > rules.GetMaxPerOrder(), wrongSize, sku)
}

// mayTake returns the most that some lines can take of a SKU or a pool.
func (p *plan) mayTake(lines []*pb.Item, counter string) (units int64) {
	for _, line := range lines {
		var most int64
		for _, sku := range choicesOf(line) {
			most = max(most, p.units([]*pb.Item{{Sku: sku, Quantity: line.GetQuantity()}}, counter))
		}
		units += most
	}
	return units
}

func (p *plan) givenBack(sku string, quantity int64) bool {
	return quantityOf(p.taken, sku)+quantity <= quantityOf(p.back, sku)
}

// against returns the obstacle to adding some units of a SKU to the cart, before some later lines.
func (p *plan) against(sku string, quantity int64, later []*pb.Item) obstacle {
	with, gated := append(slices.Clip(p.taken), &pb.Item{Sku: sku, Quantity: quantity}), !p.givenBack(sku, quantity)
	found := []obstacle{p.blockLacks(with, sku)}
	if gated {
		found = append(found, p.gate(p.rules, ""))
	}
	for _, name := range p.counters(sku) {
		if gated {
			found = append(found, p.gate(p.skus[name].rules, name))
		}
		found = append(found, p.size(p.skus[name].rules, p.units(with, name), p.mayTake(later, name), name), p.limit(with, name), p.stockLacks(with, name))
	}
	return worst(found...)
}

// fill takes a line from the first SKU that has it, or with split from each in turn.
func (p *plan) fill(line *pb.Item, later []*pb.Item) (mildest obstacle) {
	wanted := line.GetQuantity()
	for i, sku := range slices.Concat([]string{line.GetSku()}, line.GetAlternatives()) {
		against := func(quantity int64) obstacle {
			rest := &pb.Item{Quantity: wanted - quantity, Alternatives: line.GetAlternatives()[i:]}
			if len(rest.GetAlternatives()) == 0 {
				return p.against(sku, quantity, later)
			}
			rest.Sku = rest.GetAlternatives()[0]
			return p.against(sku, quantity, append(slices.Clip(later), rest))
		}
		refusal, item := against(wanted), &pb.Item{Sku: sku, Quantity: wanted}
		for item.GetQuantity() > 0 && against(item.GetQuantity()).outcome != 0 {
			if item.Quantity--; !line.GetSplit() {
				item.Quantity = 0
			}
		}
		if p.hallOf(sku) != "" && item.GetQuantity() > 0 && !slices.Contains(p.ignored, soldOut) && !p.seat(item, line) {
			refusal, item.Quantity = obstacle{soldOut, p.seatSource(sku)}, 0
		}
		if item.GetQuantity() > 0 {
			p.taken = append(p.taken, item)
		}
		if wanted -= item.GetQuantity(); wanted == 0 {
			return obstacle{}
		}
		if i == 0 || mildest.worseThan(refusal) {
			mildest = refusal
		}
	}
	return mildest
}

// cart plans lines in order. It returns what stands in their way, and leaves what they take in taken.
func (p *plan) cart(lines []*pb.Item) obstacle {
	p.lines, p.parties = lines, map[string][]*pb.Item{}
	found := []obstacle{p.size(p.rules, sum(lines), 0, ""), {}}
	for i, line := range lines {
		found = append(found, p.fill(line, lines[i+1:]))
	}
	if sum(p.taken) == sum(lines) {
		for _, name := range p.touched(p.taken) {
			found = append(found, p.size(p.skus[name].rules, p.units(p.taken, name), 0, name))
		}
	}
	back := max(0, sum(p.ownBack)-sum(p.ownRefill))
	if p.ownsBlock() {
		back += sum(p.drawn(p.block, p.taken))
	}
	found[1] = p.unless(overLimit(p.rules.GetPerBuyerLimit(), sum(p.owned()), back, sum(lines)), buyerLimit, "")
	return worst(found...)
}

// refusal returns the response for an obstacle.
func (p *plan) refusal(o obstacle) *pb.ReserveResponse {
	stock, _ := p.stock(o.sku)
	refusal := &pb.Refusal{Sku: o.sku, Available: stock.GetAvailable(), Held: stock.GetHeld()}
	if o.outcome == soldOut && p.asksBlockFor(o.sku) {
		refusal.Available = quantityOf(p.block.GetItems(), o.sku)
	} else if o.outcome == soldOut && p.block != nil { // Its own quota is short.
		refusal.Available = p.free(o.sku)
		for _, pool := range p.pools(o.sku) {
			refusal.Available = min(refusal.GetAvailable(), quantityOf(p.block.GetItems(), pool.GetSku())/pool.GetQuantity())
		}
	}
	switch {
	case o.outcome == soldOut:
		refusal.Seats = p.takenSeats(o.sku)
	case o.outcome == wrongSize && o.sku == "":
		refusal.MinPerOrder, refusal.MaxPerOrder = p.rules.GetMinPerOrder(), p.rules.GetMaxPerOrder()
	case o.outcome == wrongSize:
		refusal.MinPerOrder, refusal.MaxPerOrder = stock.GetRules().GetMinPerOrder(), stock.GetRules().GetMaxPerOrder()
	case o.outcome == buyerLimit && o.sku == "":
		refusal.Limit, refusal.BuyerHas = p.rules.GetPerBuyerLimit(), sum(p.owned())
	case o.outcome == buyerLimit:
		refusal.Limit, refusal.BuyerHas = stock.GetRules().GetPerBuyerLimit(), p.units(p.owned(), o.sku)
	}
	return &pb.ReserveResponse{Outcome: o.outcome, Refusal: refusal}
}

// touched returns the SKUs that some lines name, each followed by its pools.
func (m *model) touched(lines []*pb.Item) (names []string) {
	for _, line := range lines {
		for _, sku := range slices.Concat([]string{line.GetSku()}, line.GetAlternatives()) {
			names = append(names, m.counters(sku)...)
		}
	}
	return names
}

// fault returns the error of a cart that no stock could fill.
func (m *model) fault(lines []*pb.Item, buyer string, override bool) pb.ErrorReason {
	for _, line := range lines {
		if m.skus[line.GetSku()] == nil || slices.ContainsFunc(line.GetAlternatives(), func(sku string) bool { return m.skus[sku] == nil }) {
			return noSKU
		}
	}
	if reason := m.seatFault(lines); reason != 0 {
		return reason
	}
	if buyer == "" && !override && m.isLimited(lines...) {
		return noBuyer
	}
	return 0
}

// isLimited reports whether the catalog, a SKU that some lines name or one of its pools has a limit for each buyer.
func (m *model) isLimited(lines ...*pb.Item) bool {
	return m.rules.GetPerBuyerLimit() > 0 || slices.ContainsFunc(m.touched(lines), func(sku string) bool { return m.skus[sku].rules.GetPerBuyerLimit() > 0 })
}

// inOrder returns a cart's lines as they are taken: those with no choice by SKU, named seats first, then the others.
func inOrder(items []*pb.Item) []*pb.Item {
	var named, plain, choosing []*pb.Item
	for _, item := range items {
		switch {
		case item.GetSplit() || len(item.GetAlternatives()) > 0:
			choosing = append(choosing, item)
		case len(item.GetSeats()) > 0:
			named = append(named, item)
		default:
			plain = append(plain, item)
		}
	}
	fixed := slices.Concat(merged(named), merged(plain))
	slices.SortStableFunc(fixed, func(a, b *pb.Item) int { return cmp.Compare(a.GetSku(), b.GetSku()) })
	return append(fixed, choosing...)
}

func choicesOf(lines ...*pb.Item) (skus []string) {
	for _, line := range lines {
		skus = append(append(skus, line.GetSku()), line.GetAlternatives()...)
	}
	return skus
}

func (m *model) isUnopened(sku string) bool {
	p := &plan{model: m}
	return p.gate(m.rules, "").outcome == notOpen ||
		slices.ContainsFunc(m.counters(sku), func(name string) bool { return p.gate(m.skus[name].rules, name).outcome == notOpen })
}

func (m *model) unopenedIn(lines ...*pb.Item) []string {
	return slices.DeleteFunc(choicesOf(lines...), func(sku string) bool { return !m.isUnopened(sku) })
}

func (m *model) awaitsOpening(r *modelRecord) bool {
	return len(m.unopenedIn(r.content.GetItems()...)) > 0
}
