package checker

import (
	"fmt"
	"maps"
	"slices"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the simulated warehouse. A step that is marked Late happens on its shelves at once, and leaves a truthful
// message, which a later Send step passes on. Any other call moves the shelves when the ledger shows that it took effect.

// maxRefusals is how often a message is refused before the warehouse gives it up. A return is refused until its parcel has been
// reported, and a parcel for good if its order has been cancelled meanwhile.
const maxRefusals = 3

type warehouse struct {
	// now is the time of the present group. It is a microsecond later for each group, which only the shelves notice.
	now     time.Time
	shelves map[string]*shelf
	// outbox has the messages that have yet to arrive, and arrived has those that are safe to repeat.
	outbox, arrived []*message
	// requests counts the request ids so far.
	requests int
	// lostTrack is set once an older copy has been restored. The service's counts then need not match the shelves.
	lostTrack bool
}

// loseTrack forgets all messages, and puts on the shelves what a restored catalog has.
func (w *warehouse) loseTrack(snap *snapshot) {
	w.outbox, w.arrived, w.shelves, w.lostTrack = nil, nil, map[string]*shelf{}, true
	for sku, s := range snap.stocks {
		w.shelves[sku] = &shelf{}
		w.shelves[sku].add(movement{at: w.now, units: s.total - s.shipped})
	}
}

// message is a call that reports what happened in the warehouse.
type message struct {
	Step
	arrived  time.Time
	refusals int
}

func (w *warehouse) newRequest() string {
	w.requests++
	return fmt.Sprint("w", w.requests)
}

// post moves the shelves, and leaves the message about it. Nothing happens if a shelf lacks the units.
func (w *warehouse) post(s Step, movements map[string]movement) {
	for sku, m := range movements {
		if shelf := w.shelves[sku]; shelf == nil || shelf.at(w.now)+m.units < 0 {
			return
		}
	}
	m := &message{Step: s}
	m.Late, m.Request, m.at, m.message = false, w.newRequest(), w.now, m
	w.move(movements, m)
	w.outbox = append(w.outbox, m)
}

func (w *warehouse) move(movements map[string]movement, report *message) {
	for sku, m := range movements {
		m.at, m.report = w.now, report
		w.shelves[sku].add(m)
	}
}

func (w *warehouse) remove(m *message) {
	w.outbox = slices.DeleteFunc(w.outbox, func(other *message) bool { return other == m })
}

// refuse puts a message at the back of the outbox. It needs a new request id, because the old one would get the same refusal.
func (w *warehouse) refuse(m *message) {
	w.remove(m)
	if m.refusals++; m.refusals < maxRefusals && m.Do != doCount {
		m.Request, w.outbox = w.newRequest(), append(w.outbox, m)
	}
}

// pickMessage turns a Send step into the call of the Nth message. With Retry, it is one that has already arrived.
func (p *player) pickMessage(s Step) (_ Step, send bool) {
	from := p.warehouse.outbox
	if s.Retry {
		from = p.warehouse.arrived
	}
	if len(from) == 0 {
		return s, false
	}
	call := from[int(s.N)%len(from)].Step
	if call.Replica = s.Replica; p.canExchange(s, call) {
		call.Do, call.Exchange, call.Back = doReserve, call.ID, call.Lines
		call.ID, call.Lines, call.Buyer, call.Request = s.ID, s.Lines, s.Buyer, ""
	}
	return call, true
}

// canExchange reports whether a Send step that has a cart can report a parcel's return as an exchange for that cart. The units must
// be known to have been shipped, and the cart must not take them over.
func (p *player) canExchange(s, back Step) bool {
	if len(s.Lines) == 0 || s.Retry || len(p.group) > 1 || back.Do != doReturn || !back.Shipped || back.WriteOff {
		return false
	}
	items := itemsOf(back.Lines)
	return covers(p.state.orders[back.ID].movable(back), items) && !slices.ContainsFunc(s.Lines, func(line Line) bool { return quantities(items)[line.SKU] > 0 })
}

// moveStock makes a delivery, a loss or a transfer.
func (p *player) moveStock(s Step) (_ Step, send bool) {
	if !s.Late {
		return s, true
	}
	for sku := range s.deltas() {
		if p.state.stocks[sku].seated() {
			return s, false
		}
	}
	s.AllowShortfall = true
	p.warehouse.post(s, p.state.movementsOf(s))
	return s, false
}

// movable returns the units of a sale that a step could move. It goes by the warehouse's own view of the sale, which includes the
// messages that have yet to arrive.
func (w *warehouse) movable(o order, s Step) map[string]int64 {
	units := o.movable(s)
	for _, m := range w.outbox {
		for _, line := range m.Lines {
			switch {
			case m.ID != o.GetReservationId():
			case m.Shipped == s.Shipped:
				units[line.SKU] -= line.N
			case m.Do == doShip:
				units[line.SKU] += line.N
			}
		}
	}
	return units
}

// pickSale returns an id as it is, and for someSale the id of a sale with units that a step could move, if there is one.
func (p *player) pickSale(id string, s Step) string {
	suitable := slices.DeleteFunc(slices.Sorted(maps.Keys(p.state.orders)), func(id string) bool {
		return len(linesOf(p.warehouse.movable(p.state.orders[id], s))) == 0
	})
	if id != someSale || len(suitable) == 0 {
		return id
	}
	return suitable[int(s.N)%len(suitable)]
}

// pickExchange looks for a sale with shipped units, since an exchange of those has the most to get right.
func (p *player) pickExchange(s Step) (_ Step, send bool) {
	if s.Exchange != "" {
		s.Exchange = p.pickSale(s.Exchange, Step{Shipped: true})
	}
	return p.pickBlock(s), true
}

// moveSale packs a parcel, or takes back or writes off units of a sale.
func (p *player) moveSale(s Step) (_ Step, send bool) {
	s.ID, s.N = p.pickSale(s.ID, s), 0
	o := p.state.orders[s.ID]
	if !s.Late || !o.in(sold) {
		return s, !s.Late
	}
	s.Unshipped = s.Do == doReturn && !s.Shipped
	there := p.warehouse.movable(o, s)
	if len(s.Lines) == 0 {
		s.Lines = linesOf(there)
	}
	items := itemsOf(s.Lines)
	seats := s.Do == doReturn && slices.ContainsFunc(s.Lines, func(line Line) bool { return p.state.hallOf(line.SKU) != "" })
	if len(items) == 0 || !covers(there, items) || seats {
		return s, false
	}
	fact := &pb.Event{Kind: pb.EventKind_EVENT_KIND_RETURNED, Returned: items}
	if s.Do == doShip {
		fact.Kind = pb.EventKind_EVENT_KIND_SHIPPED
	}
	if !s.Unshipped {
		fact.Shipped = items
	}
	p.warehouse.post(s, p.state.movementsOf(s, fact))
	return s, false
}

// takeCount counts a shelf as the previous group left it. N units turn out to have gone without any message. That happens only to
// a count that is alone in its group, because two counts of one moment must agree.
func (p *player) takeCount(s Step) (_ Step, send bool) {
	w, stolen := p.warehouse, s.N
	m := &message{Step: s}
	m.Late, m.N, m.at, m.message = false, 0, w.now.Add(-time.Microsecond), m
	if shelf := w.shelves[s.SKU]; shelf != nil {
		if stock := p.state.stocks[s.SKU]; len(p.group) == 1 && m.at.After(stock.counted) && !stock.seated() {
			shelf.add(movement{at: m.at, units: -min(stolen, shelf.at(m.at)), report: &message{}})
		}
		m.N = shelf.at(m.at)
	}
	w.outbox = append(w.outbox, m)
	return m.Step, !s.Late
}

// takeTotal works out the total that a system of record has, which knows of the parcels and returns that the service does not.
func (p *player) takeTotal(s Step) (_ Step, send bool) {
	shelf := p.warehouse.shelves[s.SKU]
	if shelf == nil {
		return s, false
	}
	s.N = shelf.at(p.warehouse.now) + p.state.stocks[s.SKU].shipped
	for _, m := range shelf.movements {
		if m.unreported() {
			s.N += m.shipped
		}
	}
	return s, s.N >= 0
}

// follow notes what the events of one call mean for the warehouse. snap is the snapshot after them.
func (w *warehouse) follow(snap *snapshot, cause Step, events []*pb.Event) error {
	switch sku := events[0].GetStock().GetSku(); events[0].GetKind() {
	case pb.EventKind_EVENT_KIND_STOCK_CREATED:
		w.shelves[sku] = &shelf{}
		w.shelves[sku].add(movement{at: w.now, units: events[0].GetDelta()})
	case pb.EventKind_EVENT_KIND_STOCK_DELETED:
		// A parcel or a return must not be taken for one of a later sale that has the same id, of a later SKU that has the same name.
		w.outbox = slices.DeleteFunc(w.outbox, func(m *message) bool { return m.ID != "" })
		delete(w.shelves, sku)
	case pb.EventKind_EVENT_KIND_TOTAL_SET:
		w.shelves[sku].counted, w.shelves[sku].byTotal = snap.stocks[sku].counted, cause.Do == doSetTotal
	}
	m := cause.message
	if m == nil {
		w.move(snap.movementsOf(cause, events...), nil)
		return nil
	}
	if !m.arrived.IsZero() {
		return fmt.Errorf("%v took effect again", m.Step)
	}
	w.remove(m)
	if m.arrived = snap.now; cause.Do == m.Do { // A return that arrived as an exchange has not used its request id.
		w.arrived = append(w.arrived, m)
	}
	return nil
}
