package store_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the model's shelves: adjustments, counts, and what shipments and returns do to the totals.

// clockSkew is how far in the future an effective time may be.
const clockSkew = 2 * time.Second

type modelShelf struct {
	// counted is when the SKU was created, counted or given a total, and byCount is set if that was a count of the shelf.
	counted time.Time
	byCount bool
	// withdrawn is the time of a later count that has been taken back.
	withdrawn time.Time
	// movements leaves out those that a count or a total had already.
	movements []movement
	// missing is how many units have left since the last count although the shelf was empty, and missingBy is when they had left.
	missing   int64
	missingBy time.Time
}

// movement is units that came onto the shelf, or left it.
type movement struct {
	at    time.Time
	units int64
}

// isAfter reports whether the last count or total came after something happened. It never did if no time is given.
func (s *modelShelf) isAfter(effective *timestamppb.Timestamp) bool {
	return effective != nil && !effective.AsTime().After(s.counted)
}

// revert puts an earlier count, if there is one, in the place of the last.
func (s *modelShelf) revert(earlier *pb.EarlierCount) {
	if earlier == nil {
		return
	}
	s.withdrawn, s.byCount, s.missing = cmp.Or(s.withdrawn, s.counted), earlier.GetShelfCount(), 0
	if at := earlier.GetTime().AsTime(); at.Before(s.counted) {
		s.counted = at
	}
}

// stop returns what a shelf has if it should have some units, which may be fewer than none.
func (s *modelShelf) stop(units int64) int64 {
	if units < 0 {
		s.missing, s.missingBy = s.missing-units, s.counted
		for _, m := range s.movements {
			if m.units < 0 && m.at.After(s.missingBy) {
				s.missingBy = m.at
			}
		}
	}
	return max(0, units)
}

func (m *model) inFuture(effective *timestamppb.Timestamp) bool {
	return effective.AsTime().After(m.now.Add(clockSkew))
}

func (m *model) onHand(sku string) int64 { return m.skus[sku].total - m.shipped(sku) }

// moved returns what a shelf has after a movement that no count has.
func (m *model) moved(s *modelSKU, onHand, units int64, effective *timestamppb.Timestamp) int64 {
	if units > 0 && effective != nil && !effective.AsTime().After(s.missingBy) {
		madeUp := min(units, s.missing)
		onHand, s.missing = onHand-madeUp, s.missing-madeUp
	}
	at := m.now
	if effective != nil {
		at = effective.AsTime()
	} else if !at.After(s.counted) {
		at = s.counted.Add(time.Microsecond)
	}
	s.movements = append(s.movements, movement{at, units})
	return s.stop(onHand + units)
}

// shelfChange is what a shipment or a return does. The units in shipped leave the shelf, or with a sign of -1 come back to it.
type shelfChange struct {
	shipped, writtenOff []*pb.Item
	sign                int64
	effective           *timestamppb.Timestamp
}

// moveShelves changes the totals for a shipment or a return, before the sale changes. It returns how far the totals fell by a
// write-off, and the events of any other corrections.
func (m *model) moveShelves(c shelfChange) (writtenOff []*pb.Item, corrections []*pb.Event) {
	for _, sku := range slices.Sorted(maps.Keys(m.skus)) {
		s, onHand := m.skus[sku], m.onHand(sku)
		shipped, lost := c.sign*m.units(c.shipped, sku), m.units(c.writtenOff, sku)
		units := -shipped - lost
		if s.isAfter(c.effective) { // A count has all of this already. A total has the write-off, and does not say what had been shipped.
			if units = -shipped; s.byCount {
				units = 0
			}
		}
		if units != 0 {
			onHand = m.moved(s, onHand, units, c.effective)
		}
		delta := onHand + m.shipped(sku) + shipped - s.total
		switch s.total += delta; {
		case delta == 0:
		case lost > 0:
			writtenOff = append(writtenOff, &pb.Item{Sku: sku, Quantity: -delta})
		default:
			corrections = append(corrections, &pb.Event{Kind: adjusted, Stock: &pb.Stock{Sku: sku}, Delta: delta, EffectiveTime: c.effective})
		}
	}
	return writtenOff, corrections
}

// adjustment is an AdjustStock or a BatchAdjustStock, which share their request ids.
type adjustment struct {
	*pb.BatchAdjustStockRequest
	expected *int64
	revertTo *pb.EarlierCount
}

// summed returns a request that has only one line for each SKU, in the order in which they are first named.
func (a adjustment) summed() *pb.BatchAdjustStockRequest {
	sums := &pb.BatchAdjustStockRequest{}
	for _, line := range a.GetAdjustments() {
		if at := slices.IndexFunc(sums.GetAdjustments(), func(sum *pb.Adjustment) bool { return sum.GetSku() == line.GetSku() }); at >= 0 {
			sums.Adjustments[at].Delta += line.GetDelta()
		} else {
			sums.Adjustments = append(sums.Adjustments, proto.CloneOf(line))
		}
	}
	return sums
}

// obstacleTo returns why an adjustment cannot be made.
func (m *model) obstacleTo(a adjustment) pb.ErrorReason {
	lines := a.summed().GetAdjustments()
	if slices.ContainsFunc(lines, func(line *pb.Adjustment) bool { return m.skus[line.GetSku()] == nil }) {
		return m.missing(noSKU)
	}
	for _, line := range lines {
		switch stock, _ := m.stock(line.GetSku()); {
		case stock.GetSeated() || m.inFuture(a.GetEffectiveTime()):
			return invalid
		case a.expected != nil && *a.expected != stock.GetAvailable():
			return staleCount
		case m.free(line.GetSku())+line.GetDelta() < 0 && !a.GetAllowShortfall() && !m.skus[line.GetSku()].isAfter(a.GetEffectiveTime()):
			return pb.ErrorReason_ERROR_REASON_INSUFFICIENT_STOCK
		}
	}
	return 0
}

func (m *model) adjust(a adjustment) (*pb.BatchAdjustStockResponse, pb.ErrorReason) {
	sums := a.summed()
	compared := &pb.AdjustStockRequest{ExpectedAvailable: a.expected}
	if a.revertTo != nil {
		compared.RevertTo = &pb.EarlierCount{}
	}
	r, replayed := m.once("adjust "+a.GetRequestId(), []proto.Message{sums, compared}, func(r *modelRequest) {
		if r.reason = m.obstacleTo(a); r.reason != 0 {
			return
		}
		for _, line := range sums.GetAdjustments() {
			e := &pb.Event{
				Kind: adjusted, Stock: &pb.Stock{Sku: line.GetSku()}, RequestId: a.GetRequestId(), Reason: a.GetReason(),
				RequestedDelta: line.GetDelta(), EffectiveTime: a.GetEffectiveTime(),
			}
			if s, onHand := m.skus[line.GetSku()], m.onHand(line.GetSku()); !s.isAfter(a.GetEffectiveTime()) {
				s.revert(a.revertTo)
				e.Delta = m.moved(s, onHand, line.GetDelta(), a.GetEffectiveTime()) - onHand
				s.total += e.GetDelta()
			}
			m.log(e)
		}
		for _, line := range sums.GetAdjustments() {
			stock, _ := m.stock(line.GetSku())
			r.stocks = append(r.stocks, stock)
		}
	})
	return &pb.BatchAdjustStockResponse{Stocks: r.stocks, Replayed: replayed}, r.reason
}

func (m *model) setTotal(req *pb.SetTotalRequest) (*pb.SetTotalResponse, pb.ErrorReason) {
	stock, reason := m.stock(req.GetSku())
	s, onHand, counted := m.skus[req.GetSku()], req.GetTotal()-stock.GetShipped(), m.now
	if req.OnHand != nil {
		counted = req.GetCountTime().AsTime()
	}
	switch {
	case reason != 0 || stock.GetSeated():
		return nil, cmp.Or(reason, invalid)
	case req.ExpectedTotal != nil && req.GetExpectedTotal() != s.total,
		req.GetVersion() != 0 && req.GetVersion() <= s.version,
		req.GetVersion() == 0 && req.OnHand != nil && counted.Equal(cmp.Or(s.withdrawn, s.counted)):
		return &pb.SetTotalResponse{Stock: stock}, 0
	case counted.Before(cmp.Or(s.withdrawn, s.counted)):
		return nil, staleCount
	case req.OnHand != nil:
		onHand, m.hasWarehouse = req.GetOnHand(), true
		for _, moved := range s.movements {
			if moved.at.After(counted) {
				onHand += moved.units
			}
		}
	}
	s.counted, s.byCount, s.withdrawn, s.missing = counted, req.OnHand != nil, time.Time{}, 0
	s.total, s.version = s.stop(onHand)+stock.GetShipped(), max(s.version, req.GetVersion())
	m.log(&pb.Event{
		Kind: pb.EventKind_EVENT_KIND_TOTAL_SET, Stock: &pb.Stock{Sku: req.GetSku()}, Delta: s.total - stock.GetTotal(),
		Version: s.version, Reason: req.GetReason(), EffectiveTime: timestamppb.New(counted), ShelfCount: s.byCount,
	})
	stock, _ = m.stock(req.GetSku())
	return &pb.SetTotalResponse{Stock: stock, Applied: true}, 0
}

// log notes the events that the ledger must have next, of those that move a shelf. They name their SKU or reservation and no more.
func (m *model) log(events ...*pb.Event) {
	for _, e := range events {
		e.Time = timestamppb.New(m.now)
	}
	m.shelfEvents = append(m.shelfEvents, events...)
}
