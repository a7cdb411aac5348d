package checker

import (
	"fmt"
	"slices"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// shelf is what really came and went in the simulated warehouse. A count is made from it, and never changes it to suit the service.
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

// moveShelves does in the warehouse what the step behind an event reported.
func (b *books) moveShelves(e *pb.Event, cause Step) {
	at := b.now.Add(-cause.Late.duration())
	move := func(sku string, units int64) {
		b.edit(sku, func(s *stock) { s.shelf = append(slices.Clip(s.shelf), movement{at, units}) })
	}
	switch cause.Do {
	case doInit:
		move(cause.SKU, e.GetDelta())
	case doAdjust:
		move(cause.SKU, cause.N)
	case doCount:
		at = b.now.Add(-cause.Ms.duration())
		move(cause.SKU, -cause.N)
	case doShip:
		for sku, n := range b.units(e.GetShipped()) {
			move(sku, -n)
		}
	case doReturn:
		for sku, n := range b.units(e.GetShipped()) {
			move(sku, n)
		}
		for sku, n := range b.units(e.GetReturned()) {
			if cause.WriteOff {
				move(sku, -min(n, b.stocks[sku].shelf.at(b.now)))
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

// unshipped returns what a sale has yet to take from the shelf of each SKU and pool.
func (b *books) unshipped(o order) map[string]int64 {
	units := b.units(o.GetItems())
	for sku, n := range b.units(slices.Concat(o.GetReturned(), o.GetShipped())) {
		units[sku] -= n
	}
	return units
}

// awaitsParcel reports whether the warehouse still needs a record.
func (p *player) awaitsParcel(o order) bool {
	return p.warehouse && o.in(sold) && sum(o.GetItems()) > sum(o.GetReturned())+sum(o.GetShipped())
}

// mayBeMissing reports whether a count has found that some unshipped units of a step's sale may not be there.
func (p *player) mayBeMissing(s Step) bool {
	needed := p.books.unshipped(p.books.orders[s.ID])
	for sku, stock := range p.books.stocks {
		if len(p.group) > 1 {
			needed[sku] = stock.used() - stock.shipped
		}
		if needed[sku] > stock.shelf.at(p.now) {
			return true
		}
	}
	return false
}
