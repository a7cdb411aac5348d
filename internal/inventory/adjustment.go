package inventory

import (
	"cmp"
	"fmt"
	"time"
)

// Delta is a difference in one SKU's total.
type Delta struct {
	SKU   string
	Units int64
}

// Adjustment changes the totals of some SKUs, all or none, and once.
type Adjustment struct {
	RequestID string
	Deltas    []Delta
	// If Expected is set, the only SKU's available count must equal it.
	Expected *int64
	// Effective is when the units reached or left the shelves. Zero means now.
	Effective      time.Time
	AllowShortfall bool
	// If RevertTo is set, it takes the place of the only SKU's last count.
	RevertTo *EarlierCount
	Note     Note
}

// EarlierCount is the count, total or creation of a SKU before its last one.
type EarlierCount struct {
	// Time is zero if it was before any movement.
	Time    time.Time
	OfShelf bool
}

// Check checks one line of an adjustment.
func (d Delta) Check() error {
	if d.Units == 0 {
		return Invalidf("delta must not be zero")
	}
	return d.CheckAllowingZero()
}

// CheckAllowingZero checks the line of an adjustment that withdraws a count, which may have made no difference.
func (d Delta) CheckAllowingZero() error {
	return cmp.Or(CheckText("sku", d.SKU), CheckCount("delta", d.Units, -MaxQuantity))
}

// MergeDeltas checks the lines of a batch, and adds up those of each SKU.
func MergeDeltas(deltas []Delta) (merged []Delta, _ error) {
	if len(deltas) == 0 || len(deltas) > MaxAdjustments {
		return nil, Invalidf("adjustments must have 1 to %d entries, not %d", MaxAdjustments, len(deltas))
	}
	positions := make(map[string]int, len(deltas))
	for i, delta := range deltas {
		if err := delta.Check(); err != nil {
			return nil, Invalidf("adjustments[%d].%v", i, err)
		}
		if at, listed := positions[delta.SKU]; listed {
			merged[at].Units += delta.Units
		} else {
			positions[delta.SKU], merged = len(merged), append(merged, delta)
		}
	}
	for _, delta := range merged {
		if max(delta.Units, -delta.Units) > MaxQuantity {
			return nil, CheckCount(fmt.Sprintf("the summed delta of SKU %q", delta.SKU), delta.Units, -MaxQuantity)
		}
	}
	return merged, nil
}

// Check checks all of an adjustment but its lines.
func (a *Adjustment) Check() error {
	if a.Expected != nil {
		if err := CheckCount("expected_available", *a.Expected, 0); err != nil {
			return err
		}
	}
	return cmp.Or(CheckText("request_id", a.RequestID), CheckReason(a.Note.Reason))
}

// SKUs returns the SKU of each line.
func (a *Adjustment) SKUs() []string {
	skus := make([]string, len(a.Deltas))
	for i, delta := range a.Deltas {
		skus[i] = delta.SKU
	}
	return skus
}

// Rejection returns why a SKU's total cannot change by some units, or nil. Units that the SKU's last count has already change nothing,
// so they need not be free.
func (a *Adjustment) Rejection(units int64, stock *Stock, shelf Shelf) *Rejection {
	switch {
	case stock.Seated:
		return &Rejection{CauseSeated, stock.SKU}
	case a.Expected != nil && *a.Expected != stock.Available:
		return &Rejection{CauseStaleExpectation, digits(stock.Available)}
	case shelf.HasCounted(a.Effective):
		return nil
	case stock.Free()+units < 0 && !a.AllowShortfall:
		return &Rejection{CauseInsufficient, digits(stock.Free()) + "," + stock.SKU}
	case units > 0 && stock.Total+units > MaxQuantity:
		return &Rejection{CauseTotalTooLarge, digits(stock.Total)}
	}
	return nil
}
