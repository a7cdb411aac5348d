package store_test

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// drawPlaceOf replaces the random place in a draw, in both the model and the store.
func drawPlaceOf(id string) int64 { return int64(crc32.ChecksumIEEE([]byte(id)) % format.DrawPlaces) }

func (r *modelRecord) response(replayed bool) *pb.ReserveResponse {
	outcome := map[pb.State]pb.Outcome{held: reserved, sold: reserved, waiting: pb.Outcome_OUTCOME_WAITING}[r.GetState()]
	return &pb.ReserveResponse{Outcome: cmp.Or(outcome, pb.Outcome_OUTCOME_ENDED), Reservation: proto.CloneOf(r.Reservation), Replayed: replayed}
}

func (m *model) reserve(req *pb.ReserveRequest) (*pb.ReserveResponse, pb.ErrorReason) {
	defer m.serve()
	content := &pb.ReserveRequest{
		Items: inOrder(req.GetItems()), BuyerId: req.GetBuyerId(), Hold: req.GetHold(), Replaces: req.GetReplaces(), Wait: req.GetWait(),
		FromHold: req.GetFromHold(), Override: req.GetOverride(),
	}
	if exchange := req.GetExchange(); exchange != nil {
		content.Exchange = &pb.Exchange{ReservationId: exchange.GetReservationId(), Items: merged(exchange.GetItems())}
	}
	if r := m.records[req.GetReservationId()]; r != nil && r.content != nil && !proto.Equal(r.content, content) {
		return nil, idReused
	} else if r != nil {
		return r.response(true), 0
	}

	p := m.planFor(req.GetBuyerId(), req.GetOverride())
	block, noBlock := m.find(req.GetFromHold(), held)
	if req.GetFromHold() == "" {
		noBlock = 0
	} else if noBlock == 0 {
		p.takeFrom(block)
	}
	giveBack, reason := p.swap(req)
	if reason = cmp.Or(m.missing(0), reason); reason == 0 {
		if reason = m.fault(content.GetItems(), p.buyer, req.GetOverride()); reason == 0 || reason == noBuyer {
			reason = cmp.Or(noBlock, reason)
		}
	}
	if reason != 0 {
		return nil, reason
	}
	r := &modelRecord{content: content, changed: m.now, block: block, Reservation: &pb.Reservation{
		ReservationId: req.GetReservationId(), BuyerId: p.buyer, CreateTime: timestamppb.New(m.now), Metadata: maps.Clone(req.GetMetadata()),
		FromHold: req.GetFromHold(), Override: req.GetOverride(),
	}}
	o := p.cart(content.GetItems())
	refusal := p.refusal(o)
	switch {
	case o.outcome == 0:
		if reason := giveBack(r); reason != 0 {
			return nil, reason
		}
		m.move(holdReduced, block, p.taken)
		m.give(r, p.taken)
		refusal = nil
	case content.GetWait() != nil && (o.outcome == soldOut || o.outcome == notOpen):
		refusal = m.join(r)
	}
	if refusal == nil {
		m.records[req.GetReservationId()] = r
		return r.response(false), 0
	}
	if refusal.Refusal.Final = req.GetIsRetry(); req.GetIsRetry() {
		m.endID(req.GetReservationId())
	}
	return refusal, 0
}

// planFor starts a plan for a buyer. An override minds only the stock.
func (m *model) planFor(buyer string, override bool) *plan {
	p := &plan{model: m, buyer: buyer}
	if override {
		p.ignored = []pb.Outcome{closed, notOpen, paused, wrongSize, buyerLimit}
	}
	return p
}

// swap notes what an order gives back, and returns the function that does so once the new cart is planned.
func (p *plan) swap(order *pb.ReserveRequest) (giveBack func(next *modelRecord) pb.ErrorReason, _ pb.ErrorReason) {
	id, state := order.GetReplaces(), held
	if id == "" {
		id, state = order.GetExchange().GetReservationId(), sold
	}
	old, reason := p.find(id, state)
	switch {
	case id == "":
		return func(*modelRecord) pb.ErrorReason { return 0 }, 0
	case p.inFuture(order.GetExchange().GetEffectiveTime()):
		return nil, invalid
	case reason == wrongState && state == held && old.GetState() == expired:
		return func(*modelRecord) pb.ErrorReason { old.givenUp = true; return 0 }, 0
	case reason != 0:
		return nil, reason
	case state == held:
		p.giveBackHold(old)
		giveBack = func(*modelRecord) pb.ErrorReason { p.releaseNow(old); return 0 }
	default:
		p.back, reason = old.returning(order.GetExchange().GetItems(), false)
		p.absorbed = p.absorbedIn(order, old.shippedAmong(p.back, true))
		p.freed, giveBack = p.back, func(next *modelRecord) pb.ErrorReason {
			return p.exchange(old, next, p.back, p.taken, order.GetExchange())
		}
	}
	if old.GetBuyerId() == p.buyer {
		p.ownBack = p.freed
	}
	return giveBack, reason
}

func (m *model) give(r *modelRecord, taken []*pb.Item) {
	r.State, r.Items, r.lines, r.waited, r.changed = sold, merged(taken), choicesOf(taken...), false, m.now
	if hold := r.content.GetHold(); hold != nil {
		r.State, r.ExpireTime = held, timestamppb.New(m.now.Add(hold.AsDuration()))
	}
}

func (m *model) endID(id string) {
	m.records[id] = &modelRecord{Reservation: &pb.Reservation{ReservationId: id, State: released, CreateTime: timestamppb.New(m.now)}, changed: m.now}
}

// waiters returns those who wait, in order.
func (m *model) waiters() []*modelRecord {
	all := slices.DeleteFunc(slices.Collect(maps.Values(m.records)), func(r *modelRecord) bool { return r.GetState() != waiting })
	slices.SortFunc(all, func(a, b *modelRecord) int { return slices.Compare(a.place[:], b.place[:]) })
	return all
}

// planWaiter plans a waiter's cart, ignoring per-buyer limits.
func (m *model) planWaiter(r *modelRecord, ignored ...pb.Outcome) (pb.Outcome, []*pb.Item) {
	p := &plan{model: m, ignored: append(ignored, buyerLimit)}
	return p.cart(r.content.GetItems()).outcome, p.taken
}

// join makes a waiter, or returns the refusal.
func (m *model) join(r *modelRecord) *pb.ReserveResponse {
	lines, p := r.content.GetItems(), &plan{model: m, buyer: r.GetBuyerId(), ignored: []pb.Outcome{soldOut, notOpen}}
	if o := p.cart(lines); o.outcome != 0 {
		return p.refusal(o)
	}
	if outcome, taken := m.planWaiter(r); outcome == 0 { // The stock is there, so only the buyer's limit can be in the way.
		for _, sku := range m.touched(taken) {
			if o := p.limit(taken, sku); o.outcome != 0 {
				return p.refusal(o)
			}
		}
	}
	others := m.waiters()
	for _, sku := range m.touched(lines) {
		if slices.ContainsFunc(others, func(other *modelRecord) bool {
			return other.GetBuyerId() == p.buyer && slices.Contains(m.touched(other.GetItems()), sku)
		}) {
			refusal := p.refusal(obstacle{soldOut, sku})
			refusal.Outcome, refusal.Refusal.AlreadyWaiting, refusal.Refusal.Seats = buyerLimit, true, nil
			return refusal
		}
	}

	m.joins++
	r.State, r.Items, r.waited, r.joined, r.place = waiting, lines, true, m.joins, [2]int64{m.joins}
	r.ExpireTime = timestamppb.New(m.now.Add(r.content.GetWait().AsDuration()))
	if r.unopened = len(m.unopenedIn(lines...)); r.unopened == 0 {
		return nil
	}
	m.draw = cmp.Or(m.draw, m.joins)
	if r.place[1] = format.DrawPlaces; !slices.ContainsFunc(others, func(other *modelRecord) bool { return m.couldOvertake(lines, other) }) {
		r.place = [2]int64{m.draw, drawPlaceOf(r.GetReservationId())}
	}
	return nil
}

// couldOvertake reports whether some lines name an open SKU of a waiter who has joined since the draw began, and names only open ones.
func (m *model) couldOvertake(lines []*pb.Item, other *modelRecord) bool {
	wanted := func(counter string) bool { return slices.Contains(m.touched(other.GetItems()), counter) }
	return other.joined >= m.draw && !m.awaitsOpening(other) &&
		slices.ContainsFunc(choicesOf(lines...), func(sku string) bool { return !m.isUnopened(sku) && slices.ContainsFunc(m.counters(sku), wanted) })
}

// serve goes through the waiters in order.
func (m *model) serve() {
	for _, r := range m.waiters() {
		p := &plan{model: m, buyer: r.GetBuyerId()}
		switch outcome, _ := m.planWaiter(r); {
		case outcome == 0 && p.cart(r.content.GetItems()).outcome == 0:
			m.give(r, p.taken)
			m.offered = true
			m.serve() // an earlier waiter's greedy choice may now go another way
			return
		case outcome == 0 || outcome == closed:
			r.State, r.changed, m.waiterEnded = expired, m.now, true
		}
	}
	if !slices.ContainsFunc(m.waiters(), m.awaitsOpening) {
		m.draw = 0
	}
	for _, r := range m.waiters() {
		before := r.unopened
		if r.unopened = len(m.unopenedIn(r.GetItems()...)); r.unopened > before {
			m.draw = 0
		}
	}
}

func (m *model) find(id string, state pb.State) (*modelRecord, pb.ErrorReason) {
	r := m.records[id]
	switch {
	case r == nil:
		return nil, m.missing(noReservation)
	case r.GetState() != state:
		return r, wrongState
	}
	return r, 0
}

func (m *model) get(id string) (*pb.Reservation, pb.ErrorReason) {
	r := m.records[id]
	if r == nil {
		return nil, m.missing(noReservation)
	}
	return proto.CloneOf(r.Reservation), 0
}

func (m *model) lookUp(id string) (*pb.Reservation, pb.ErrorReason) {
	found, reason := m.get(id)
	if found.GetState() != waiting {
		return found, reason
	}
	if !m.awaitsOpening(m.records[id]) {
		same := slices.DeleteFunc(m.waiters(), func(other *modelRecord) bool {
			return !proto.Equal(&pb.Exchange{Items: other.GetItems()}, &pb.Exchange{Items: found.GetItems()})
		})
		found.Ahead = new(int64(slices.Index(same, m.records[id])))
	}
	return found, 0
}

// canReacquire reports whether an expired hold can have the same units again. It returns its block if they come from there.
func (m *model) canReacquire(r *modelRecord) (*modelRecord, bool) {
	if r.waited || r.givenUp || r.orphaned || m.fault(r.GetItems(), r.GetBuyerId(), r.GetOverride()) != 0 {
		return nil, false
	}
	gates := []pb.Outcome{closed, notOpen, paused}
	fits := func(block *modelRecord) bool {
		p := m.planFor(r.GetBuyerId(), r.GetOverride())
		if p.ignored = slices.Concat(p.ignored, gates, []pb.Outcome{wrongSize}); block != nil {
			p.takeFrom(block)
		}
		return p.cart(r.GetItems()).outcome == 0
	}
	if block := r.blockAt(m.now); block != nil && fits(block) {
		return block, true
	}
	if onSale := m.planFor(r.GetBuyerId(), false).cart(r.GetItems()).outcome == 0; onSale || r.GetFromHold() != "" && !r.GetOverride() {
		return nil, onSale
	}
	owed := slices.ContainsFunc(m.waiters(), func(w *modelRecord) bool {
		outcome, _ := m.planWaiter(w, gates...)
		return outcome == 0 && slices.ContainsFunc(m.touched(w.GetItems()), func(sku string) bool { return slices.Contains(m.touched(r.GetItems()), sku) })
	})
	return nil, !owed && fits(nil)
}

func (m *model) confirm(payment *pb.Confirmation) (*pb.Reservation, pb.ErrorReason) {
	defer m.serve()
	r, reason := m.find(payment.GetReservationId(), held)
	var block *modelRecord
	switch {
	case reason == wrongState && r.GetState() == sold:
		return m.get(payment.GetReservationId())
	case reason == wrongState && r.GetState() == expired && payment.GetReacquire():
		var ok bool
		if block, ok = m.canReacquire(r); !ok {
			return nil, reason
		}
	case reason != 0:
		return nil, reason
	}
	metadata := inventory.Metadata{}
	maps.Copy(metadata, r.GetMetadata())
	if maps.Copy(metadata, payment.GetMetadata()); metadata.Check() != nil {
		return nil, invalid
	}
	m.move(holdReduced, block, r.GetItems())
	r.State, r.ExpireTime, r.Metadata, r.changed = sold, nil, metadata, m.now
	return m.get(payment.GetReservationId())
}

func (m *model) release(id string) (*pb.Reservation, pb.ErrorReason) {
	if m.exists && m.records[id] == nil {
		m.endID(id)
	}
	switch r := m.records[id]; {
	case r == nil || r.GetState() == released:
	case r.GetState() == expired:
		r.givenUp = true
	case r.GetState() == held || r.GetState() == waiting:
		m.releaseNow(r)
	default:
		return nil, wrongState
	}
	return m.get(id)
}

func (m *model) extend(id string, to time.Time) (*pb.Reservation, pb.ErrorReason) {
	r, reason := m.find(id, held)
	if reason != 0 {
		return nil, reason
	}
	if to.After(r.GetExpireTime().AsTime()) {
		r.ExpireTime, r.changed = timestamppb.New(to), m.now
	}
	return m.get(id)
}
