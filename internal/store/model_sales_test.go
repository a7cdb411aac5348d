package store_test

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the model's shipments, returns and exchanges.

const excess = pb.ErrorReason_ERROR_REASON_RETURN_EXCEEDS_SOLD

func (r *modelRecord) unshipped() []*pb.Item {
	return merged(withoutSeats(r.remaining()), r.GetShipped()...)
}

func withoutSeats(items []*pb.Item) (plain []*pb.Item) {
	for _, item := range items {
		plain = append(plain, &pb.Item{Sku: item.GetSku(), Quantity: item.GetQuantity()})
	}
	return plain
}

// common returns the units that two lists both have.
func common(a, b []*pb.Item) []*pb.Item {
	return merged(withoutSeats(a), merged(withoutSeats(a), b...)...)
}

// within returns the items asked for, or all there are if none were, and whether there are that many.
func within(asked, there []*pb.Item) ([]*pb.Item, bool) {
	if len(asked) == 0 {
		return there, len(there) > 0
	}
	return merged(asked), len(merged(asked, there...)) == 0
}

// returning returns the units that a return would take, with their seats.
func (r *modelRecord) returning(asked []*pb.Item, onlyShipped bool) ([]*pb.Item, pb.ErrorReason) {
	there := r.remaining()
	if onlyShipped {
		there = merged(r.GetShipped())
	}
	back, ok := within(asked, there)
	if !ok {
		return nil, excess
	}
	for _, item := range back {
		left := seatsOf(r.remaining(), item.GetSku())
		switch item.Seats, ok = resolved(item.GetSeats(), left); {
		case !ok:
			return nil, excess
		case len(item.GetSeats()) == 0 && len(left) > int(item.GetQuantity()):
			return nil, invalid
		case len(item.GetSeats()) == 0:
			item.Seats = left
		}
	}
	return back, 0
}

// shippedAmong returns those of the units coming back that had been shipped.
func (r *modelRecord) shippedAmong(back []*pb.Item, shippedFirst bool) []*pb.Item {
	if shippedFirst {
		return common(back, r.GetShipped())
	}
	return merged(withoutSeats(back), r.unshipped()...)
}

// takeBack changes a sale for a return, and returns the event.
func (m *model) takeBack(r *modelRecord, back, shipped []*pb.Item) *pb.Event {
	r.Shipped, r.Returned, r.changed = merged(r.GetShipped(), shipped...), merged(slices.Concat(r.GetReturned(), back)), m.now
	if len(r.remaining()) == 0 {
		r.State = returned
	}
	return &pb.Event{Kind: pb.EventKind_EVENT_KIND_RETURNED, Reservation: &pb.Reservation{ReservationId: r.GetReservationId()}, Returned: merged(back), Shipped: shipped}
}

// ship changes a sale for a shipment, and returns the event.
func (m *model) ship(r *modelRecord, items []*pb.Item) *pb.Event {
	r.Shipped, r.changed, m.hasWarehouse = merged(slices.Concat(r.GetShipped(), items)), m.now, true
	return &pb.Event{Kind: pb.EventKind_EVENT_KIND_SHIPPED, Reservation: &pb.Reservation{ReservationId: r.GetReservationId()}, Shipped: items}
}

// absorbedIn returns how many of the shipped units that an exchange brings back are in a count already, or make up missing ones.
// It leaves out those that are sure to pass to the new sale.
func (m *model) absorbedIn(order *pb.ReserveRequest, shipped []*pb.Item) map[string]int64 {
	absorbed, effective := map[string]int64{}, order.GetExchange().GetEffectiveTime()
	certain := slices.DeleteFunc(slices.Clone(order.GetItems()), func(line *pb.Item) bool { return len(line.GetAlternatives()) > 0 })
	for sku, s := range m.skus {
		switch units := m.units(merged(shipped, certain...), sku); {
		case s.byCount && s.isAfter(effective):
			absorbed[sku] = units
		case effective != nil && !effective.AsTime().After(s.missingBy):
			absorbed[sku] = min(units, s.missing)
		}
	}
	return absorbed
}

// exchange gives back units of an old sale, for a new one that takes some items. Shipped units that it takes stay shipped.
func (m *model) exchange(old, next *modelRecord, back, taken []*pb.Item, how *pb.Exchange) pb.ErrorReason {
	areBack := how.GetShipped()
	shipped := old.shippedAmong(back, areBack)
	passed := common(shipped, taken)
	onShelf := merged(shipped, passed...)
	if len(onShelf) > 0 && !areBack {
		return excess
	}
	_, corrections := m.moveShelves(shelfChange{shipped: onShelf, sign: -1, effective: how.GetEffectiveTime()})
	e := m.takeBack(old, back, shipped)
	e.EffectiveTime = how.GetEffectiveTime()
	if m.log(append([]*pb.Event{e}, corrections...)...); len(passed) > 0 {
		m.log(m.ship(next, passed))
	}
	return 0
}

func (m *model) returnItems(req *pb.ReturnItemsRequest) (*pb.ReturnItemsResponse, pb.ErrorReason) {
	if req.GetShipped() && req.GetUnshipped() {
		return nil, invalid
	}
	asked := proto.CloneOf(req)
	asked.Items, asked.EffectiveTime = merged(req.GetItems()), nil
	first, replayed := m.once("return "+req.GetRequestId(), []proto.Message{asked}, func(answer *modelRequest) {
		r, reason := m.find(req.GetReservationId(), sold)
		var back []*pb.Item
		if reason == 0 {
			back, reason = r.returning(req.GetItems(), req.GetShipped())
			_, enough := within(req.GetItems(), r.GetShipped())
			answer.tooEarly = !enough && req.GetShipped() && req.GetEffectiveTime() != nil
		}
		if req.GetWriteOff() && slices.ContainsFunc(back, func(item *pb.Item) bool { return len(item.GetSeats()) > 0 }) {
			reason = invalid
		}
		if reason == 0 && req.GetUnshipped() && len(r.shippedAmong(back, false)) > 0 {
			reason = excess
		}
		if m.exists && m.inFuture(req.GetEffectiveTime()) {
			reason = invalid
		}
		if answer.reason = reason; reason != 0 {
			return
		}
		change := shelfChange{shipped: r.shippedAmong(back, req.GetShipped()), sign: -1, effective: req.GetEffectiveTime()}
		if req.GetWriteOff() {
			change.writtenOff = back
		}
		writtenOff, corrections := m.moveShelves(change)
		e := m.takeBack(r, back, change.shipped)
		e.RequestId, e.EffectiveTime, e.WrittenOff = req.GetRequestId(), req.GetEffectiveTime(), writtenOff
		m.log(append([]*pb.Event{e}, corrections...)...)
		answer.reservation, _ = m.get(req.GetReservationId())
	})
	return &pb.ReturnItemsResponse{Reservation: first.reservation, Replayed: replayed}, first.reason
}

func (m *model) shipItems(req *pb.ShipItemsRequest) (*pb.ShipItemsResponse, pb.ErrorReason) {
	asked := proto.CloneOf(req)
	asked.Items, asked.EffectiveTime = merged(req.GetItems()), nil
	first, replayed := m.once("ship "+req.GetRequestId(), []proto.Message{asked}, func(answer *modelRequest) {
		r, reason := m.find(req.GetReservationId(), sold)
		if m.exists && m.inFuture(req.GetEffectiveTime()) {
			reason = invalid
		}
		if answer.reason = reason; reason != 0 {
			return
		}
		items, ok := within(req.GetItems(), r.unshipped())
		if !ok {
			answer.reason = pb.ErrorReason_ERROR_REASON_SHIPMENT_EXCEEDS_SOLD
			return
		}
		_, corrections := m.moveShelves(shelfChange{shipped: items, sign: 1, effective: req.GetEffectiveTime()})
		e := m.ship(r, items)
		e.RequestId, e.EffectiveTime = req.GetRequestId(), req.GetEffectiveTime()
		m.log(append([]*pb.Event{e}, corrections...)...)
		answer.reservation, _ = m.get(req.GetReservationId())
	})
	return &pb.ShipItemsResponse{Reservation: first.reservation, Replayed: replayed}, first.reason
}
