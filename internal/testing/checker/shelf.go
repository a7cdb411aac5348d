package checker

import (
	"fmt"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the true shelves of the simulated warehouse, and the promises about them.

// shelf lists the units that really came and went. Counts are computed from it, never from the service's totals.
type shelf struct {
	movements []movement
	// counted is the time of the latest count or total that the service has taken, and byTotal is set if that was a total.
	counted time.Time
	byTotal bool
}

type movement struct {
	at    time.Time
	units int64
	// mistaken is how many more units a caller said had left than were there.
	mistaken int64
	// shipped is how many of the SKU's units left in a parcel, or came back if it is negative.
	shipped int64
	// report is the late message about it, and nil if the service knew at once.
	report *message
}

func (m movement) unreported() bool { return m.report != nil && m.report.arrived.IsZero() }

func (s *shelf) at(t time.Time) (units int64) {
	for _, m := range s.movements {
		if !m.at.After(t) {
			units += m.units
		}
	}
	return units
}

// add puts units on the shelf or takes them off. It cannot take more than are there.
func (s *shelf) add(m movement) {
	if m.units != 0 || m.shipped != 0 {
		m.mistaken = max(0, -m.units-s.at(m.at))
		m.units += m.mistaken
		s.movements = append(s.movements, m)
	}
}

// known reports whether the service has been told all that it needs to know the shelf. A count stands in for every earlier
// message. A total does not stand in for parcels and returns, because it does not say how many of its units have been shipped.
func (s *shelf) known() bool {
	for _, m := range s.movements {
		if m.unreported() && (m.at.After(s.counted) || s.byTotal && m.shipped != 0) {
			return false
		}
	}
	return true
}

func (s *shelf) mistakenSinceCount() (units int64) {
	for _, m := range s.movements {
		if m.at.After(s.counted) {
			units += m.mistaken
		}
	}
	return units
}

// movementsOf returns what a call does to each shelf. A return or an exchange brings back only what its events say had been shipped.
func (snap *snapshot) movementsOf(cause Step, events ...*pb.Event) map[string]movement {
	all := map[string]movement{}
	add := func(each map[string]int64, units, shipped int64) {
		for sku, n := range each {
			all[sku] = movement{units: all[sku].units + n*units, shipped: all[sku].shipped + n*shipped}
		}
	}
	add(cause.deltas(), 1, 0)
	for _, e := range events {
		if e.GetKind() == pb.EventKind_EVENT_KIND_SHIPPED {
			add(snap.units(e.GetShipped()), -1, 1)
		} else if add(snap.units(e.GetShipped()), 1, -1); cause.WriteOff {
			add(snap.units(e.GetReturned()), -1, 0)
		}
	}
	return all
}

// matchesShelf and notOversold together promise that no unit is sold that is not on the shelf. After a mistaken loss the service
// may have fewer units than the shelf, since it cannot tell such a loss from one whose delivery has yet to be reported.
func matchesShelf(c change) error {
	for sku, s := range c.end.stocks {
		shelf, onHand := c.warehouse.shelves[sku], s.total-s.shipped
		if there := shelf.at(c.warehouse.now); shelf.known() && !c.warehouse.lostTrack && (onHand > there || onHand < there-shelf.mistakenSinceCount()) {
			return fmt.Errorf("%s has a total of %d with %d shipped, and %d are on the shelf", sku, s.total, s.shipped, there)
		}
	}
	return nil
}

func coversShipments(c change) error {
	for sku, s := range c.end.stocks {
		if s.total < s.shipped {
			return fmt.Errorf("%s has a total of %d with %d shipped", sku, s.total, s.shipped)
		}
	}
	return nil
}

// deliveredWhole holds even after a mistaken loss, and while other messages are on their way.
func deliveredWhole(c change) error {
	sku := c.GetStock().GetSku()
	delivered := c.cause.deltas()[sku]
	if delivered <= 0 || c.warehouse.lostTrack || c.GetDelta() == delivered {
		return nil
	}
	if at := c.cause.at; !at.IsZero() {
		if !at.After(c.before.stocks[sku].counted) {
			return nil
		}
		for _, m := range c.warehouse.shelves[sku].movements {
			if m.units-m.mistaken < 0 && !m.at.Before(at) {
				return nil
			}
		}
	}
	return fmt.Errorf("%d units of %s came after its last count and loss, and its total changed by %d", delivered, sku, c.GetDelta())
}

// keepsShipments checks which units of an exchange are shipped ones, in the old sale and in the new.
func keepsShipments(c change) error {
	if c.cause.Exchange == "" || c.GetKind() != pb.EventKind_EVENT_KIND_SOLD {
		return nil
	}
	was, back := c.before.orders[c.cause.Exchange], c.last.orders[c.cause.Exchange].changed
	is := c.end.orders[c.cause.ID]
	stay := map[string]int64{}
	for sku, n := range quantities(back.GetReturned()) {
		shipped := max(0, n-was.unshipped()[sku])
		if c.cause.Shipped {
			shipped = min(n, quantities(was.GetShipped())[sku])
		}
		stay[sku] = min(shipped, quantities(is.GetItems())[sku])
		if shipped != quantities(back.GetShipped())[sku] || shipped > stay[sku] && !c.cause.Shipped {
			return fmt.Errorf("%s gave back %v, of which %v had been shipped, for %v", describe(was.Reservation), back.GetReturned(), back.GetShipped(), is.GetItems())
		}
	}
	if !sameUnits(is.GetShipped(), itemsOf(linesOf(stay))) {
		return fmt.Errorf("%s should have kept %v as shipped", describe(is.Reservation), stay)
	}
	return nil
}
