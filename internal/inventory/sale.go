package inventory

import (
	"fmt"
	"slices"
)

// SaleLine is one line that was sold, with what has become of it.
type SaleLine struct {
	Item
	// Shipped counts the units that have left and are not back.
	Returned, Shipped int64
	ReturnedSeats     []Seat
}

func (l *SaleLine) remaining() int64 { return l.Quantity - l.Returned }

func (l *SaleLine) unshipped() int64 { return l.remaining() - l.Shipped }

func (l *SaleLine) part(quantity int64) Item {
	return Item{SKU: l.SKU, Quantity: quantity, Pools: l.Pools}
}

// Sale is the lines of a reservation that is sold. Each SKU stands once.
type Sale []SaleLine

// AllReturned reports whether every unit has come back.
func (s Sale) AllReturned() bool {
	return !slices.ContainsFunc(s, func(l SaleLine) bool { return l.remaining() > 0 })
}

// AllShipped reports whether no unit is left to ship.
func (s Sale) AllShipped() bool {
	return !slices.ContainsFunc(s, func(l SaleLine) bool { return l.unshipped() > 0 })
}

// pick returns what some items ask of each line, or all that the lines have if there are no items.
func (s Sale) pick(items []Item, has func(*SaleLine) int64, excess Cause) ([]Item, *Objection) {
	picked, positions, total := make([]Item, len(s)), make(map[string]int, len(s)), int64(0)
	for i := range s {
		if positions[s[i].SKU] = i; len(items) == 0 {
			picked[i].Quantity = has(&s[i])
			total += picked[i].Quantity
		}
	}
	for _, item := range items {
		var most int64
		at, sold := positions[item.SKU]
		if sold {
			most = has(&s[at])
		}
		if item.Quantity > most {
			return nil, &Objection{excess, fmt.Sprintf("%d,%s", most, item.SKU)}
		}
		picked[at], total = item, total+item.Quantity
	}
	if total == 0 {
		return nil, &Objection{Cause: excess}
	}
	return picked, nil
}

// Handover is a shipment or a return, as it was decided. Its items have their pools.
type Handover struct {
	// After is the sale as it is left.
	After Sale
	// Returned is what comes back, and Seats the same for the lines that have seats.
	Returned, Seats []Item
	// Shipped is what leaves in a shipment, or the part of a return that had left.
	Shipped []Item
}

// Ship decides the shipment of some items, or of all that are left if there are none.
func (s Sale) Ship(items []Item) (*Handover, *Objection) {
	picked, objection := s.pick(items, (*SaleLine).unshipped, CauseShipmentExceeds)
	if objection != nil {
		return nil, objection
	}
	h := &Handover{After: slices.Clone(s)}
	for i, item := range picked {
		if line := &h.After[i]; item.Quantity > 0 {
			line.Shipped += item.Quantity
			h.Shipped = append(h.Shipped, line.part(item.Quantity))
		}
	}
	return h, nil
}

// Return decides a return. Units that have not been shipped come back first, unless it says otherwise.
func (s Sale) Return(m *Movement) (*Handover, *Objection) {
	has, excess := (*SaleLine).remaining, CauseReturnExceeds
	if m.Shipped {
		has, excess = func(l *SaleLine) int64 { return l.Shipped }, CauseNotShipped
	}
	picked, objection := s.pick(m.Items, has, excess)
	h := &Handover{After: slices.Clone(s)}
	for i := 0; i < len(picked) && objection == nil; i++ {
		if picked[i].Quantity > 0 {
			objection = h.takeBack(&h.After[i], picked[i], m.Shipped)
		}
	}
	switch {
	case objection != nil:
		return nil, objection
	case m.WriteOff && len(h.Seats) > 0:
		return nil, &Objection{CauseSeated, h.Seats[0].SKU}
	case m.Unshipped && len(h.Shipped) > 0:
		return nil, &Objection{CauseAlreadyShipped, h.Shipped[0].SKU}
	}
	return h, nil
}

func (h *Handover) takeBack(line *SaleLine, item Item, onlyShipped bool) *Objection {
	if len(line.Seats)+len(item.Seats) > 0 {
		seats, objection := line.seatsBack(item)
		if objection != nil {
			return objection
		}
		h.Seats = append(h.Seats, Item{SKU: line.SKU, Quantity: item.Quantity, Seats: seats})
		line.ReturnedSeats = slices.Concat(line.ReturnedSeats, seats)
		SortSeats(line.ReturnedSeats)
	}
	shipped := item.Quantity
	if !onlyShipped {
		shipped = max(0, item.Quantity-line.unshipped())
	}
	if shipped > 0 {
		h.Shipped = append(h.Shipped, line.part(shipped))
	}
	h.Returned = append(h.Returned, line.part(item.Quantity))
	line.Returned, line.Shipped = line.Returned+item.Quantity, line.Shipped-shipped
	return nil
}

// seatsBack returns the seats that an item names, or all that remain if it names none. Every list of seats is sorted.
func (l *SaleLine) seatsBack(item Item) ([]Seat, *Objection) {
	has := func(seats []Seat, seat Seat) bool {
		_, found := slices.BinarySearchFunc(seats, seat, compareSeats)
		return found
	}
	seats := slices.DeleteFunc(slices.Clone(l.Seats), func(seat Seat) bool {
		return has(l.ReturnedSeats, seat) || len(item.Seats) > 0 && !has(item.Seats, seat)
	})
	switch {
	case int64(len(seats)) == item.Quantity:
		return seats, nil
	case len(item.Seats) > 0:
		return nil, &Objection{CauseSeatsNotSold, l.SKU}
	}
	return nil, &Objection{CauseNameTheSeats, l.SKU}
}

// Counters returns the units that some taken items have of each SKU and pool, each once.
func Counters(items []Item) (counters []Item) {
	positions := map[string]int{}
	EachCounter(items, func(sku string, units int64) {
		at, listed := positions[sku]
		if !listed {
			at, positions[sku], counters = len(counters), len(counters), append(counters, Item{SKU: sku})
		}
		counters[at].Quantity += units
	})
	return counters
}
