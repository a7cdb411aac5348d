package inventory

import (
	"slices"
	"time"
)

// ThawGrace is the most time that a hold gets after a thaw, for a payment that the freeze refused.
const ThawGrace = time.Minute

// Act is a Note with its time.
type Act struct {
	Note
	Time Time
}

// Freeze says why a catalog is frozen.
type Freeze struct {
	// Act has only a time if a replica noticed a loss, and nothing after a recount.
	Act
	MovedTo string
	Loss    Loss
}

// CheckMovedTo checks the address that a catalog has moved to.
func CheckMovedTo(address string) error {
	if address == "" || len(address) > MaxReasonBytes {
		return Invalidf("moved_to must be 1 to %d bytes, not %d", MaxReasonBytes, len(address))
	}
	return checkPrintable("moved_to", address)
}

// Loss describes acknowledged events that a catalog lacks.
type Loss struct {
	// Acknowledged is the latest of them. Kept is the last event before them, and Since is its time, unless it has been pruned.
	Acknowledged, Kept int64
	Since              Time
}

// Missing returns how many events are known to be missing.
func (l Loss) Missing() int64 { return max(0, l.Acknowledged-l.Kept) }

// CursorState says what became of the event that a cursor names. The numbers are the API's.
type CursorState int32

// The states.
const (
	CursorCurrent CursorState = iota + 1
	CursorPruned
	CursorDeleted
	CursorLost
	CursorAbandoned
)

// Until is the point at which a restore ends. The zero value is the end of the copy.
type Until struct {
	Sequence *int64
	Time     Time
}

// Excludes reports whether an event comes after the point.
func (u Until) Excludes(sequence int64, at Time) bool {
	return u.Sequence != nil && sequence > *u.Sequence || u.Time != 0 && at > u.Time
}

// CouldTake reports whether an order for a cart could have taken just these items, as far as its SKUs, quantities and seats tell.
func CouldTake(cart, taken []Item) bool {
	spare, fixed, seats := map[string]int64{}, map[string]int64{}, map[string][]Seat{}
	var units int64
	for _, item := range taken {
		units += item.Quantity
		spare[item.SKU] -= item.Quantity
		fixed[item.SKU] -= item.Quantity
		seats[item.SKU] = append(seats[item.SKU], item.Seats...)
	}
	for _, line := range cart {
		units -= line.Quantity
		for _, sku := range append([]string{line.SKU}, line.Alternatives...) {
			spare[sku] += line.Quantity
		}
		if len(line.Alternatives) == 0 {
			fixed[line.SKU] += line.Quantity
		}
		for _, named := range line.Seats {
			if !slices.ContainsFunc(seats[line.SKU], func(s Seat) bool {
				return s.Row == named.Row && (s.Number == named.Number || named.Number == 0 && s.Label == named.Label)
			}) {
				return false
			}
		}
	}
	for sku := range spare {
		if spare[sku] < 0 || fixed[sku] > 0 {
			return false
		}
	}
	return units == 0
}

// CopyPiece is some of a catalog's stored data, or one change to it.
type CopyPiece struct {
	Data string
	// Whole is set if the pieces up to this one are the catalog as of a Sequence and a Time.
	Whole    bool
	Sequence int64
	Time     Time
}

// CopyPart is one part of a copy that is being loaded.
type CopyPart struct {
	RestoreID string
	Number    int64
	Data      string
	// These belong to part 0.
	Format int32
	Note   Note
	Move   bool
}

// LeftOut is an event that a restore cannot carry over.
type LeftOut struct {
	Event *Event
	Cause string
}

// RestoreProgress says how far the preparation of a restore has got.
type RestoreProgress struct {
	// LeftOut has only what is new since the last report.
	LeftOut []LeftOut
	// Sequence is the copy's last. The catalog has OwnEvents that the copy lacks.
	Sequence, OwnEvents, CheckedEvents, CarriedOrders int64
}
