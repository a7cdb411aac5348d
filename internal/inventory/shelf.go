package inventory

import (
	"fmt"
	"strconv"
	"time"
)

// maxClockSkew is how far in the future a count's time may be. Clocks differ a little, but a later time would hide the shipments
// made until then.
const maxClockSkew = 2 * time.Second

// Shelf is a SKU's history of counts and of units that arrived or left.
type Shelf struct {
	// Counted is when it was created or last counted, and Changed the time of the last movement.
	Counted, Changed time.Time
	// Moved is the sum of all movements.
	Moved int64
	// Version is the highest that a recount has had.
	Version int64
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

// Rejection returns why an adjustment cannot be made to a SKU, or nil.
func (a *Adjustment) Rejection(stock *Stock) *Rejection {
	switch {
	case stock.Seated:
		return &Rejection{CauseSeated, stock.SKU}
	case a.Expected != nil && *a.Expected != stock.Available:
		return &Rejection{CauseStaleExpectation, digits(stock.Available)}
	case stock.Free()+a.Delta < 0:
		return &Rejection{CauseInsufficient, digits(stock.Free())}
	case stock.Total+a.Delta > MaxQuantity:
		return &Rejection{CauseTotalTooLarge, digits(stock.Total)}
	}
	return nil
}

// IsLate reports whether this recount has already been applied, or one with a higher version has.
func (r *Recount) IsLate(shelf Shelf) bool {
	if r.Version != 0 {
		return r.Version <= shelf.Version
	}
	return !r.Counted.IsZero() && r.Counted.UnixMicro() == shelf.Counted.UnixMicro()
}

// Rejection returns why a count of a shelf cannot be taken, or nil. movedSince is the
// sum of the movements after the time of the count, or nil if they are not known.
func (r *Recount) Rejection(stock *Stock, shelf Shelf, movedSince *int64, now time.Time) *Rejection {
	switch {
	case r.Counted.IsZero():
		return nil
	case r.Counted.After(now.Add(maxClockSkew)):
		return &Rejection{Cause: CauseCountInFuture}
	case r.Counted.Before(shelf.Counted):
		return &Rejection{CauseCountOvertaken, digits(shelf.Counted.UnixMicro())}
	case movedSince == nil || shelf.Changed.After(r.Counted) && max(now.Sub(r.Counted), shelf.Changed.Sub(r.Counted)) > MaxCountAge:
		return &Rejection{Cause: CauseCountTooOld}
	case max(0, r.Units+*movedSince)+stock.Shipped > MaxQuantity:
		return &Rejection{CauseTotalTooLarge, digits(stock.Total)}
	}
	return nil
}

// CheckDeletable returns why a SKU cannot be deleted, or nil. dependents is how many SKUs draw from it.
func (s *Stock) CheckDeletable(dependents int64) *Rejection {
	if s.Held+s.Sold+s.Waiting+dependents == 0 {
		return nil
	}
	return &Rejection{CauseSKUInUse, fmt.Sprintf("%d,%d,%d,%d", s.Held, s.Sold, s.Waiting, dependents)}
}
