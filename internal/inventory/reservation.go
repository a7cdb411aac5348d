package inventory

import "slices"

// State is where a reservation is in its life. The numbers are the API's.
type State int32

// The states.
const (
	StateHeld State = iota + 1
	StateSold
	StateReleased
	StateExpired
	StateReturned
	StateWaiting
)

func (s State) String() string {
	return [...]string{"UNSPECIFIED", "HELD", "SOLD", "RELEASED", "EXPIRED", "RETURNED", "WAITING"}[s]
}

// Ended reports whether a reservation in this state neither has units nor waits for them.
func (s State) Ended() bool { return s != StateHeld && s != StateSold && s != StateWaiting }

// Outcome is the answer to an order. The numbers are the API's.
type Outcome int32

// The outcomes.
const (
	OutcomeReserved Outcome = iota + 1
	OutcomeSoldOut
	OutcomeBuyerLimit
	OutcomeNotOpen
	OutcomeClosed
	OutcomePaused
	OutcomeEnded
	OutcomeWaiting
)

// Reservation is an order that took stock or is waiting for it. An id that was released before it was used is also one.
type Reservation struct {
	ID    string
	State State
	// Items is what was taken. For a waiter who has had no offer, it is what was asked for.
	Items             []Item
	Returned, Shipped []Item
	Buyer             string
	Created           Time
	Expires           Time
	Metadata          Metadata
}

// Remaining returns the items that have not been returned, with their pools and without their seats.
func (r *Reservation) Remaining() []Item {
	returned := make(map[string]int64, len(r.Returned))
	for _, item := range r.Returned {
		returned[item.SKU] = item.Quantity
	}
	var remaining []Item
	for _, item := range r.Items {
		if left := item.Quantity - returned[item.SKU]; left > 0 {
			remaining = append(remaining, Item{SKU: item.SKU, Quantity: left, Pools: item.Pools})
		}
	}
	return remaining
}

// IsSale reports whether the reservation was sold, even if every unit has come back.
func (r *Reservation) IsSale() bool { return r.State == StateSold || r.State == StateReturned }

// AwaitsShipment reports whether the reservation has sold units that are neither shipped nor returned.
func (r *Reservation) AwaitsShipment() bool {
	units := func(items []Item) (sum int64) {
		for i := range items {
			sum += items[i].Quantity
		}
		return sum
	}
	return r.State == StateSold && units(r.Items) > units(r.Returned)+units(r.Shipped)
}

// Refusal says why an order was refused.
type Refusal struct {
	SKU             string
	Available, Held int64
	Limit, BuyerHas int64
	AlreadyWaiting  bool
	Final           bool
}

// Result is what became of an order: Err, or an Outcome with either a
// Reservation (reserved, waiting, ended) or a Refusal.
type Result struct {
	Outcome     Outcome
	Replayed    bool
	Reservation Reservation
	Refusal     *Refusal
	Err         error
}

// Filter picks reservations. A zero field matches all.
type Filter struct {
	State      State
	Buyer, SKU string
}

// Matches reports whether r passes every part of the filter.
func (f Filter) Matches(r *Reservation) bool {
	return (f.State == 0 || f.State == r.State) &&
		(f.Buyer == "" || f.Buyer == r.Buyer) &&
		(f.SKU == "" || slices.ContainsFunc(r.Items, func(item Item) bool { return item.SKU == f.SKU || slices.Contains(item.Alternatives, f.SKU) }))
}
