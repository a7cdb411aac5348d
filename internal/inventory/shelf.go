package inventory

import (
	"fmt"
	"strconv"
	"time"
)

// maxClockSkew is how far ahead a count may be. Clocks differ a little, but a count from further ahead would hide the shipments until then.
const maxClockSkew = 2 * time.Second

// Shelf is what a SKU remembers of its counts and of the units that came and went.
type Shelf struct {
	// Counted is when it was created or last counted, and Changed the time of the last movement.
	Counted, Changed time.Time
	// Moved is the sum of all movements.
	Moved int64
	// Version is the highest that a recount has had.
	Version int64
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

// Objection returns why an adjustment cannot be made to a SKU, or nil.
func (a *Adjustment) Objection(stock *Stock) *Objection {
	switch {
	case stock.Seated:
		return &Objection{CauseSeated, stock.SKU}
	case a.Expected != nil && *a.Expected != stock.Available:
		return &Objection{CauseStaleExpectation, digits(stock.Available)}
	case stock.Free()+a.Delta < 0:
		return &Objection{CauseInsufficient, digits(stock.Free())}
	case stock.Total+a.Delta > MaxQuantity:
		return &Objection{CauseTotalTooLarge, digits(stock.Total)}
	}
	return nil
}

// IsLate reports whether a recount has been made already, or one with a higher version has.
func (r *Recount) IsLate(shelf Shelf) bool {
	if r.Version != 0 {
		return r.Version <= shelf.Version
	}
	return !r.Counted.IsZero() && r.Counted.UnixMicro() == shelf.Counted.UnixMicro()
}

// Objection returns why a count of a shelf cannot be taken, or nil. movedSince is the
// sum of the movements after the time of the count, or nil if they are not known.
func (r *Recount) Objection(stock *Stock, shelf Shelf, movedSince *int64, now time.Time) *Objection {
	switch {
	case r.Counted.IsZero():
		return nil
	case r.Counted.After(now.Add(maxClockSkew)):
		return &Objection{Cause: CauseCountInFuture}
	case r.Counted.Before(shelf.Counted):
		return &Objection{CauseCountOvertaken, digits(shelf.Counted.UnixMicro())}
	case movedSince == nil || shelf.Changed.After(r.Counted) && max(now.Sub(r.Counted), shelf.Changed.Sub(r.Counted)) > MaxCountAge:
		return &Objection{Cause: CauseCountTooOld}
	case max(0, r.Units+*movedSince)+stock.Shipped > MaxQuantity:
		return &Objection{CauseTotalTooLarge, digits(stock.Total)}
	}
	return nil
}

// ObjectionToDeleting returns why a SKU cannot be deleted, given how many draw from it, or nil.
func (s *Stock) ObjectionToDeleting(drawers int64) *Objection {
	if s.Held+s.Sold+s.Waiting+drawers == 0 {
		return nil
	}
	return &Objection{CauseSKUInUse, fmt.Sprintf("%d,%d,%d,%d", s.Held, s.Sold, s.Waiting, drawers)}
}
