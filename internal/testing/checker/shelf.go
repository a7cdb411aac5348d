package checker

import (
	"fmt"
	"slices"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// shelf lists the units that really entered and left the simulated warehouse. Counts are computed from it, never from the service's totals.
type shelf []movement

type movement struct {
	at    time.Time
	units int64
}

func (s shelf) at(t time.Time) (units int64) {
	for _, m := range s {
		if !m.at.After(t) {
			units += m.units
		}
	}
	return units
}

// moveShelves records in the simulated warehouse the movement that the cause of an event reported.
func (snap *snapshot) moveShelves(e *pb.Event, cause Step) {
	at := snap.now.Add(-cause.Late.duration())
	move := func(sku string, units int64) {
		snap.edit(sku, func(s *stock) { s.shelf = append(slices.Clip(s.shelf), movement{at, units}) })
	}
	switch cause.Do {
	case doInit:
		move(cause.SKU, e.GetDelta())
	case doAdjust:
		move(cause.SKU, cause.N)
	case doCount:
		at = snap.now.Add(-cause.Ms.duration())
		move(cause.SKU, -cause.N)
	case doShip:
		for sku, n := range snap.units(e.GetShipped()) {
			move(sku, -n)
		}
	case doReturn:
		for sku, n := range snap.units(e.GetShipped()) {
			move(sku, n)
		}
		for sku, n := range snap.units(e.GetReturned()) {
			if cause.WriteOff {
				move(sku, -min(n, snap.stocks[sku].shelf.at(snap.now)))
			}
		}
	}
}

// matchesShelf and notOversold together promise that no unit is sold that is not on the shelf.
func matchesShelf(c change) error {
	for sku, s := range c.after.stocks {
		if there := s.shelf.at(c.after.now); s.total-s.shipped != there {
			return fmt.Errorf("%s has a total of %d with %d shipped, and %d are on the shelf", sku, s.total, s.shipped, there)
		}
	}
	return nil
}

// unshipped returns how many units of each SKU and pool a sale has neither shipped nor returned.
func (snap *snapshot) unshipped(o order) map[string]int64 {
	units := snap.units(o.GetItems())
	for sku, n := range snap.units(slices.Concat(o.GetReturned(), o.GetShipped())) {
		units[sku] -= n
	}
	return units
}

// awaitsShipment reports whether a sale has units left to ship, in a game that has a warehouse.
func (p *player) awaitsShipment(o order) bool {
	return p.warehouse && o.in(sold) && sum(o.GetItems()) > sum(o.GetReturned())+sum(o.GetShipped())
}

// mayBeMissing reports whether a count has found that some unshipped units of a step's sale may not be there.
func (p *player) mayBeMissing(s Step) bool {
	needed := p.state.unshipped(p.state.orders[s.ID])
	for sku, stock := range p.state.stocks {
		if len(p.group) > 1 {
			needed[sku] = stock.used() - stock.shipped
		}
		if needed[sku] > stock.shelf.at(p.now) {
			return true
		}
	}
	return false
}
