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

// Sale is the lines of a sold reservation. Each SKU appears once.
type Sale []SaleLine

// AllReturned reports whether every unit has come back.
func (s Sale) AllReturned() bool {
	return !slices.ContainsFunc(s, func(l SaleLine) bool { return l.remaining() > 0 })
}

// AllShipped reports whether no unit is left to ship.
func (s Sale) AllShipped() bool {
	return !slices.ContainsFunc(s, func(l SaleLine) bool { return l.unshipped() > 0 })
}

// pick returns the quantity that items ask of each line. With no items, it returns everything that has reports for each line.
func (s Sale) pick(items []Item, has func(*SaleLine) int64, excess Cause) ([]Item, *Rejection) {
	picked, positions, total := make([]Item, len(s)), make(map[string]int, len(s)), int64(0)
	for i := range s {
		positions[s[i].SKU] = i
		if len(items) == 0 {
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
			return nil, &Rejection{excess, fmt.Sprintf("%d,%s", most, item.SKU)}
		}
		picked[at], total = item, total+item.Quantity
	}
	if total == 0 {
		return nil, &Rejection{Cause: excess}
	}
	return picked, nil
}

// SaleUpdate is the result of deciding a shipment or a return. Its items include their pools.
type SaleUpdate struct {
	// After is the sale after the update.
	After Sale
	// Returned is what comes back. Seats has the returned seats, for the lines that have any.
	Returned, Seats []Item
	// Shipped is what a shipment sends, or the part of a return that had been shipped.
	Shipped []Item
}

// Ship decides the shipment of some items, or of all that are left if there are none.
func (s Sale) Ship(items []Item) (*SaleUpdate, *Rejection) {
	picked, rejection := s.pick(items, (*SaleLine).unshipped, CauseShipmentExceeds)
	if rejection != nil {
		return nil, rejection
	}
	u := &SaleUpdate{After: slices.Clone(s)}
	for i, item := range picked {
		if line := &u.After[i]; item.Quantity > 0 {
			line.Shipped += item.Quantity
			u.Shipped = append(u.Shipped, line.part(item.Quantity))
		}
	}
	return u, nil
}

// Return decides a return. Unshipped units come back first, unless m.Shipped is set.
func (s Sale) Return(m *Movement) (*SaleUpdate, *Rejection) {
	has, excess := (*SaleLine).remaining, CauseReturnExceeds
	if m.Shipped {
		has, excess = func(l *SaleLine) int64 { return l.Shipped }, CauseNotShipped
	}
	if m.Shipped && !m.Effective.IsZero() { // A feed's return may overtake the message of its parcel.
		excess = CauseNotShippedYet
	}
	u, rejection := s.giveBack(m.Items, has, excess, m.Shipped)
	switch {
	case rejection != nil:
		return nil, rejection
	case m.WriteOff && len(u.Seats) > 0:
		return nil, &Rejection{CauseSeated, u.Seats[0].SKU}
	case m.Unshipped && len(u.Shipped) > 0:
		return nil, &Rejection{CauseAlreadyShipped, u.Shipped[0].SKU}
	}
	return u, nil
}

// Exchange decides what an exchange gives back. Unshipped units go first, unless e.Shipped is set.
func (s Sale) Exchange(e *Exchange) (*SaleUpdate, *Rejection) {
	return s.giveBack(e.Items, (*SaleLine).remaining, CauseReturnExceeds, e.Shipped)
}

func (s Sale) giveBack(items []Item, has func(*SaleLine) int64, excess Cause, shippedFirst bool) (*SaleUpdate, *Rejection) {
	picked, rejection := s.pick(items, has, excess)
	u := &SaleUpdate{After: slices.Clone(s)}
	for i := 0; i < len(picked) && rejection == nil; i++ {
		if picked[i].Quantity > 0 {
			rejection = u.takeBack(&u.After[i], picked[i], shippedFirst)
		}
	}
	return u, rejection
}

func (u *SaleUpdate) takeBack(line *SaleLine, item Item, shippedFirst bool) *Rejection {
	if len(line.Seats)+len(item.Seats) > 0 {
		seats, rejection := line.seatsBack(item)
		if rejection != nil {
			return rejection
		}
		u.Seats = append(u.Seats, Item{SKU: line.SKU, Quantity: item.Quantity, Seats: seats})
		line.ReturnedSeats = slices.Concat(line.ReturnedSeats, seats)
		SortSeats(line.ReturnedSeats)
	}
	shipped := max(0, item.Quantity-line.unshipped())
	if shippedFirst {
		shipped = min(item.Quantity, line.Shipped)
	}
	if shipped > 0 {
		u.Shipped = append(u.Shipped, line.part(shipped))
	}
	u.Returned = append(u.Returned, line.part(item.Quantity))
	line.Returned, line.Shipped = line.Returned+item.Quantity, line.Shipped-shipped
	return nil
}

// seatsBack returns the seats that an item names by number, label or both, or all that remain if it names none.
func (l *SaleLine) seatsBack(item Item) ([]Seat, *Rejection) {
	setOf := func(seats []Seat) map[Seat]bool {
		set := make(map[Seat]bool, len(seats))
		for _, seat := range seats {
			set[seat] = true
		}
		return set
	}
	returned, named := setOf(l.ReturnedSeats), setOf(item.Seats)
	seats := slices.DeleteFunc(slices.Clone(l.Seats), func(seat Seat) bool {
		isNamed := named[seat] || named[Seat{Row: seat.Row, Number: seat.Number}] || named[Seat{Row: seat.Row, Label: seat.Label}]
		return returned[seat] || len(named) > 0 && !isNamed
	})
	switch {
	case int64(len(seats)) == item.Quantity:
		return seats, nil
	case len(item.Seats) > 0:
		return nil, &Rejection{CauseSeatsNotSold, l.SKU}
	}
	return nil, &Rejection{CauseNameTheSeats, l.SKU}
}
