package inventory

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

// MaxClockSkew is how far in the future the time of a count or a movement may be. Clocks differ a little, but a count at a later time
// would hide the shipments made until then.
const MaxClockSkew = 2 * time.Second

// Shelf is a SKU's history of counts and of units that arrived or left.
type Shelf struct {
	// Counted is when it was created or last counted. Changed is no earlier than any movement, or the arrival of its message.
	Counted, Changed time.Time
	// OfShelf is set if the last count was of the shelf, and not a total.
	OfShelf bool
	// Withdrawn is the time of a later count that has been taken back, if there was one.
	Withdrawn time.Time
	// Moved is the sum of all movements.
	Moved int64
	// Version is the highest that a recount has had.
	Version int64
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

// HasCounted reports whether the last count includes a movement with an effective time.
func (s Shelf) HasCounted(effective time.Time) bool {
	return !effective.IsZero() && !effective.After(s.Counted)
}

// latest is the time that a new count must be after. The movements before a withdrawn count are no longer known one by one.
func (s Shelf) latest() time.Time { return cmp.Or(s.Withdrawn, s.Counted) }

// CheckEffective returns a rejection if a movement's effective time is in the future.
func CheckEffective(effective, now time.Time) *Rejection {
	if effective.After(now.Add(MaxClockSkew)) {
		return &Rejection{Cause: CauseMovedInFuture}
	}
	return nil
}

// IsLate reports whether this count has already been applied, or has been overtaken by a higher version or another total.
func (r *Recount) IsLate(stock *Stock, shelf Shelf) bool {
	if r.Expected != nil {
		return *r.Expected != stock.Total
	}
	if r.Version != 0 {
		return r.Version <= shelf.Version
	}
	return !r.Counted.IsZero() && r.Counted.UnixMicro() == shelf.latest().UnixMicro()
}

// Rejection returns why a count of a shelf cannot be taken because of its time, or nil.
func (r *Recount) Rejection(shelf Shelf, now time.Time) *Rejection {
	switch {
	case r.Counted.After(now.Add(MaxClockSkew)):
		return &Rejection{Cause: CauseCountInFuture}
	case r.Counted.Before(shelf.latest()):
		return &Rejection{CauseCountOvertaken, digits(shelf.latest().UnixMicro())}
	case shelf.Changed.After(r.Counted) && max(now.Sub(r.Counted), shelf.Changed.Sub(r.Counted)) > MaxCountAge:
		return &Rejection{Cause: CauseCountTooOld}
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
