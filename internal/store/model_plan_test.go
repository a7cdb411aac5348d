package store_test

import (
	"cmp"
	"math"
	"slices"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	closed     = pb.Outcome_OUTCOME_CLOSED
	notOpen    = pb.Outcome_OUTCOME_NOT_OPEN
	paused     = pb.Outcome_OUTCOME_PAUSED
	buyerLimit = pb.Outcome_OUTCOME_BUYER_LIMIT
)

// refusalRanks lists the refusals from the lowest precedence to the highest.
var refusalRanks = []pb.Outcome{0, soldOut, buyerLimit, paused, notOpen, closed}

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
	// back is what a swap gives back, and ownBack the same if it was this buyer's.
	back, ownBack []*pb.Item
	taken         []*pb.Item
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

func (p *plan) limit(items []*pb.Item, sku string) obstacle {
	over := overLimit(p.skus[sku].rules.GetPerBuyerLimit(), p.units(p.owned(), sku), p.units(p.ownBack, sku), p.units(items, sku))
	return p.unless(over, buyerLimit, sku)
}

func (p *plan) givenBack(sku string, quantity int64) bool {
	return quantityOf(p.taken, sku)+quantity <= quantityOf(p.back, sku)
}

// against returns the obstacle to adding some units of a SKU to the cart.
func (p *plan) against(sku string, quantity int64) obstacle {
	with, gated := append(slices.Clip(p.taken), &pb.Item{Sku: sku, Quantity: quantity}), !p.givenBack(sku, quantity)
	var found []obstacle
	if gated {
		found = append(found, p.gate(p.rules, ""))
	}
	for _, name := range p.counters(sku) {
		if gated {
			found = append(found, p.gate(p.skus[name].rules, name))
		}
		found = append(found, p.limit(with, name), p.unless(p.units(with, name) > p.free(name)+p.units(p.back, name), soldOut, name))
	}
	return worst(found...)
}

// fill takes a line from the first SKU that has it, or with split from each in turn.
func (p *plan) fill(line *pb.Item) (mildest obstacle) {
	wanted := line.GetQuantity()
	for i, sku := range slices.Concat([]string{line.GetSku()}, line.GetAlternatives()) {
		refusal, item := p.against(sku, wanted), &pb.Item{Sku: sku, Quantity: wanted}
		for item.GetQuantity() > 0 && p.against(sku, item.GetQuantity()).outcome != 0 {
			if item.Quantity--; !line.GetSplit() {
				item.Quantity = 0
			}
		}
		if rows := p.skus[sku].first.GetRows(); len(rows) > 0 && item.GetQuantity() > 0 && !slices.Contains(p.ignored, soldOut) {
			if item.Seats = p.seats(sku, rows, item.GetQuantity(), line); item.Seats == nil {
				refusal, item.Quantity = obstacle{soldOut, sku}, 0
			}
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
	found := []obstacle{p.unless(overLimit(p.rules.GetPerBuyerLimit(), sum(p.owned()), sum(p.ownBack), sum(lines)), buyerLimit, "")}
	for _, line := range lines {
		found = append(found, p.fill(line))
	}
	return worst(found...)
}

func (p *plan) isFree(sku string) func(row string, number int32) bool {
	taken := slices.Concat(seatsOf(merged(p.itemsOf(held, sold), p.back...), sku), seatsOf(p.taken, sku))
	return func(row string, number int32) bool {
		at := slices.IndexFunc(p.skus[sku].first.GetRows(), func(r *pb.Row) bool { return r.GetName() == row })
		return number >= 1 && number <= p.skus[sku].first.GetRows()[at].GetSeats() && !slices.ContainsFunc(taken, sameSeat(&pb.Seat{Row: row, Number: number}))
	}
}

// seats looks at every place for a party.
func (p *plan) seats(sku string, rows []*pb.Row, party int64, line *pb.Item) []*pb.Seat {
	isFree := p.isFree(sku)
	allFree := func(seats []*pb.Seat) bool {
		return !slices.ContainsFunc(seats, func(s *pb.Seat) bool { return !isFree(s.GetRow(), s.GetNumber()) })
	}
	if named := line.GetSeats(); len(named) > 0 && allFree(named) {
		return named
	} else if len(named) > 0 {
		return nil
	}
	type block struct {
		seats    []*pb.Seat
		strands  int
		row      int
		distance float64
	}
	var blocks []block
	var singles []*pb.Seat
	for i, row := range rows {
		name, size := row.GetName(), int32(party)
		for first := int32(1); first <= row.GetSeats(); first++ {
			b := block{row: i, distance: math.Abs(float64(2*first+size-1) - float64(row.GetSeats()+1))}
			for n := range size {
				b.seats = append(b.seats, &pb.Seat{Row: name, Number: first + n})
			}
			if isFree(name, first-1) && !isFree(name, first-2) || isFree(name, first+size) && !isFree(name, first+size+1) {
				b.strands = 1
			}
			if allFree(b.seats) {
				blocks = append(blocks, b)
			}
			if isFree(name, first) {
				singles = append(singles, b.seats[0])
			}
		}
	}
	switch {
	case len(blocks) > 0:
		return slices.MinFunc(blocks, func(a, b block) int {
			return cmp.Or(a.strands-b.strands, a.row-b.row, cmp.Compare(a.distance, b.distance))
		}).seats
	case (line.GetSplit() || p.givenBack(sku, party)) && int64(len(singles)) >= party:
		return singles[:party]
	}
	return nil
}

// refusal returns the response for an obstacle.
func (p *plan) refusal(o obstacle) *pb.ReserveResponse {
	stock, _ := p.stock(o.sku)
	refusal := &pb.Refusal{Sku: o.sku, Available: stock.GetAvailable(), Held: stock.GetHeld()}
	switch {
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
func (m *model) fault(lines []*pb.Item, buyer string) pb.ErrorReason {
	for _, line := range lines {
		if m.skus[line.GetSku()] == nil || slices.ContainsFunc(line.GetAlternatives(), func(sku string) bool { return m.skus[sku] == nil }) {
			return noSKU
		}
	}
	for _, line := range lines {
		rows := m.skus[line.GetSku()].first.GetRows()
		for _, seat := range line.GetSeats() {
			if len(rows) == 0 {
				return invalid
			}
			if !slices.ContainsFunc(rows, func(r *pb.Row) bool { return r.GetName() == seat.GetRow() && seat.GetNumber() <= r.GetSeats() }) {
				return pb.ErrorReason_ERROR_REASON_SEAT_NOT_FOUND
			}
		}
	}
	if buyer == "" && m.isLimited(lines...) {
		return pb.ErrorReason_ERROR_REASON_BUYER_REQUIRED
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
