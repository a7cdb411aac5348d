package checker

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the calls that move or count the units on a shelf, and what their answers claim.

func (s Step) effectiveTime() *timestamppb.Timestamp {
	if s.at.IsZero() {
		return nil
	}
	return timestamppb.New(s.at)
}

// deltas returns what an adjustment or AddRows asks for each SKU. It is empty for any other step.
func (s Step) deltas() map[string]int64 {
	switch s.Do {
	case doAdjust:
		return map[string]int64{s.SKU: s.N}
	case doAddRows:
		return map[string]int64{s.SKU: seatsIn(s.Rows)}
	case doBatchAdjust:
		return quantities(itemsOf(s.Lines))
	}
	return map[string]int64{}
}

// turnedAway returns the answer for an error. The warehouse's messages are true, so the service may refuse one only at a moment
// for which excused holds. A repeat must get its first answer, unless it is a count.
func (p *player) turnedAway(s Step, err error, excused func(*snapshot) bool) []answer {
	a := rejected(errorOf(err))
	if s.message == nil || a.frozen {
		return []answer{a}
	}
	isRepeat := s.Do != doCount && !s.message.arrived.IsZero()
	a.check = func(snap *snapshot) error {
		if isRepeat || !excused(snap) {
			return fmt.Errorf("the true message %v was refused: %w", s, err)
		}
		return nil
	}
	a.record = func() error {
		p.warehouse.refuse(s.message)
		return nil
	}
	return []answer{a}
}

func (p *player) adjust(s Step) []answer {
	response, err := p.api(s).AdjustStock(p.ctx, &pb.AdjustStockRequest{
		Catalog: p.catalog, Sku: s.SKU, RequestId: s.Request, Delta: s.N, EffectiveTime: s.effectiveTime(), AllowShortfall: s.AllowShortfall,
	})
	return p.adjusted(s, []*pb.Stock{response.GetStock()}, response.GetReplayed(), err)
}

func (p *player) batchAdjust(s Step) []answer {
	request := &pb.BatchAdjustStockRequest{Catalog: p.catalog, RequestId: s.Request, EffectiveTime: s.effectiveTime(), AllowShortfall: s.AllowShortfall}
	for _, line := range s.Lines {
		request.Adjustments = append(request.Adjustments, &pb.Adjustment{Sku: line.SKU, Delta: line.N})
	}
	response, err := p.api(s).BatchAdjustStock(p.ctx, request)
	return p.adjusted(s, response.GetStocks(), response.GetReplayed(), err)
}

// adjusted returns the answer to an adjustment. A batch is all or none: a success must have logged every SKU, a refusal explains
// no event, and all the counts in the answer must have been true at one moment.
func (p *player) adjusted(s Step, stocks []*pb.Stock, replayed bool, err error) []answer {
	deltas := s.deltas()
	switch {
	case err != nil:
		return p.turnedAway(s, err, func(snap *snapshot) bool {
			return slices.ContainsFunc(append(itemsOf(s.Lines), &pb.Item{Sku: s.SKU}), func(item *pb.Item) bool {
				return item.GetSku() != "" && snap.stocks[item.GetSku()].created == 0
			})
		})
	case len(stocks) != len(deltas):
		return []answer{{failed: fmt.Errorf("%v was answered with %v", s, stocks)}}
	case replayed:
		return wasReplayed()
	}
	a := showsStock(stocks...)
	a.step = s
	for sku, delta := range deltas {
		a.mustLog = append(a.mustLog, func(e *pb.Event) bool {
			atMostAsked := min(delta, 0) <= e.GetDelta() && e.GetDelta() <= max(delta, 0)
			return about(pb.EventKind_EVENT_KIND_STOCK_ADJUSTED, sku)(e) && e.GetRequestId() == s.Request && atMostAsked
		})
	}
	return []answer{a}
}

func wasReplayed() []answer { return []answer{{text: func() string { return "replayed" }}} }

func (p *player) count(s Step) []answer {
	response, err := p.api(s).SetTotal(p.ctx, &pb.SetTotalRequest{Catalog: p.catalog, Sku: s.SKU, OnHand: &s.N, CountTime: s.effectiveTime()})
	if err != nil {
		return p.turnedAway(s, err, func(snap *snapshot) bool {
			stock := snap.stocks[s.SKU]
			return stock.created == 0 || stock.seated() || stock.counted.After(s.at)
		})
	}
	if response.GetApplied() {
		return totalSet(s, response)
	}
	return []answer{showsStock(response.GetStock()), {
		check: func(snap *snapshot) error {
			if !snap.stocks[s.SKU].counted.Equal(s.at) {
				return fmt.Errorf("%v was ignored, and is no repeat", s)
			}
			return nil
		},
		record: func() error {
			p.warehouse.remove(s.message)
			return nil
		},
	}}
}

func (p *player) setTotal(s Step) []answer {
	version := int64(p.warehouse.now.Sub(start) / time.Microsecond)
	response, err := p.api(s).SetTotal(p.ctx, &pb.SetTotalRequest{Catalog: p.catalog, Sku: s.SKU, Total: &s.N, Version: version})
	if err != nil {
		return rejection(err)
	}
	s.at = p.warehouse.now
	return totalSet(s, response)
}

func totalSet(s Step, response *pb.SetTotalResponse) []answer {
	a := showsStock(response.GetStock())
	a.step, a.mustLog = s, []eventTest{func(e *pb.Event) bool {
		return about(pb.EventKind_EVENT_KIND_TOTAL_SET, s.SKU)(e) && e.GetEffectiveTime().AsTime().Equal(s.at)
	}}
	return []answer{a}
}

func (p *player) returnItems(s Step) []answer {
	response, err := p.api(s).ReturnItems(p.ctx, &pb.ReturnItemsRequest{
		Catalog: p.catalog, ReservationId: s.ID, RequestId: s.Request, Items: itemsOf(s.Lines),
		WriteOff: s.WriteOff, Shipped: s.Shipped, Unshipped: s.Unshipped, EffectiveTime: s.effectiveTime(),
	})
	return p.moved(s, response.GetReservation(), response.GetReplayed(), err)
}

func (p *player) ship(s Step) []answer {
	response, err := p.api(s).ShipItems(p.ctx, &pb.ShipItemsRequest{
		Catalog: p.catalog, ReservationId: s.ID, RequestId: s.Request, Items: itemsOf(s.Lines), EffectiveTime: s.effectiveTime(),
	})
	return p.moved(s, response.GetReservation(), response.GetReplayed(), err)
}

// moved returns the answer to a return or a shipment.
func (p *player) moved(s Step, r *pb.Reservation, replayed bool, err error) []answer {
	switch {
	case err != nil:
		return p.turnedAway(s, err, func(snap *snapshot) bool { return !covers(snap.orders[s.ID].movable(s), itemsOf(s.Lines)) })
	case replayed:
		return wasReplayed()
	}
	kind, units := pb.EventKind_EVENT_KIND_RETURNED, (*pb.Event).GetReturned
	if s.Do == doShip {
		kind, units = pb.EventKind_EVENT_KIND_SHIPPED, (*pb.Event).GetShipped
	}
	a := showsReservation(r)
	a.step, a.mustLog = s, []eventTest{func(e *pb.Event) bool {
		asAsked := len(s.Lines) == 0 || sameUnits(units(e), itemsOf(s.Lines))
		return about(kind, s.ID)(e) && e.GetRequestId() == s.Request && asAsked && proto.Equal(e.GetReservation(), r)
	}}
	return []answer{a}
}
