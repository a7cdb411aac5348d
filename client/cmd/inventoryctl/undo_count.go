package main

import (
	"fmt"
	"time"

	"github.com/inventoryd/inventoryd/client"
)

// stockCount is a count of a SKU's shelf, a total or a creation.
type stockCount struct {
	// at is the time up to which movements are in it.
	at      time.Time
	ofShelf bool
}

func stockCountOf(event *client.Event) stockCount {
	if at := event.GetEffectiveTime(); at != nil {
		return stockCount{at.AsTime(), event.GetShelfCount()}
	}
	return stockCount{lastMicrosecond(event), event.GetShelfCount()}
}

// lastMicrosecond returns the latest time at which an event may have happened. The ledger keeps
// milliseconds, and shelves keep microseconds.
func lastMicrosecond(event *client.Event) time.Time {
	return event.GetTime().AsTime().Add(time.Millisecond - time.Microsecond)
}

func (c stockCount) has(m movement) bool { return m.at != nil && !m.at.AsTime().After(c.at) }

// effect is how far a movement changes the total while this is the last count, unless the shelf runs empty.
func (c stockCount) effect(m movement) int64 {
	switch {
	case !c.has(m):
		return m.shelf + m.shipped
	case c.ofShelf:
		return m.shipped
	default:
		return 0
	}
}

// countHistory is about the count, or the first total, that an import gave a SKU.
//
// An adjustment that is dated just after the count takes back its difference and withdraws it, so
// that the server judges later messages by the count before. The server ignores that adjustment if
// the SKU has been counted since. Messages that arrive just before it take one more adjustment.
type countHistory struct {
	stockCount
	sequence int64
	delta    int64
	// later has the reason of each count or total since that has not been undone.
	later []string

	// late are the movements that arrived after the count and were taken to be in it.
	late []movement
	// earlier is the count before, if that has been searched for and found.
	earlier  stockCount
	searched bool
	// drift is how far the total has changed beyond what the movements explain. Later counts and their
	// undoing do that, and so does the server if the count left too few on the shelf.
	drift int64

	// undos counts the adjustments that have undone it, and undone sums the units that they asked for.
	undos  int
	undone int64
}

func newCountHistory(event *client.Event) *countHistory {
	return &countHistory{stockCount: stockCountOf(event), sequence: event.GetSequence(), delta: event.GetDelta()}
}

// see takes a movement, and how far its event changed the total.
func (c *countHistory) see(m movement, change int64) {
	if c.undos > 0 {
		return // The count has been withdrawn, so the server gets this one right.
	}
	if c.has(m) {
		c.late = append(c.late, m)
	}
	c.drift += change - c.effect(m)
}

func (c *countHistory) superseded() bool { return len(c.later) > 0 }

func (c *countHistory) seeLaterCount(event *client.Event) {
	c.later = append(c.later, event.GetReason())
	c.see(movement{}, event.GetDelta())
}

// seeOtherUndo takes an adjustment by the undo of another import.
func (c *countHistory) seeOtherUndo(event *client.Event) {
	if last := len(c.later) - 1; last >= 0 && undoneBy(event) == c.later[last] {
		c.later = c.later[:last]
	}
	c.see(movement{}, event.GetDelta())
}

func (c *countHistory) seeUndo(event *client.Event) {
	c.undos++
	c.undone += event.GetRequestedDelta()
}

// excess is how far the total is above what it would be without the count.
func (c *countHistory) excess() int64 {
	units := c.delta + c.drift + c.undone
	for _, m := range c.late {
		units += c.effect(m) - c.earlier.effect(m)
	}
	return units
}

// requestID is that of the next adjustment. It is the same in every run, so that none applies twice.
func (c *countHistory) requestID(id importID) string {
	return fmt.Sprintf("%s%d-%d", undoRequestPrefix(id), c.sequence, c.undos)
}

// adjustment returns the next adjustment of a SKU.
func (c *countHistory) adjustment(sku string, id importID) client.Adjustment {
	a := client.Adjustment{
		SKU: sku, Delta: -c.excess(), EffectiveTime: c.at.Add(time.Microsecond), AllowShortfall: true,
		RequestID: c.requestID(id), Reason: undoPrefix + id.reason(),
	}
	if c.undos == 0 {
		a.RevertTo = &client.EarlierCount{Time: c.earlier.at, OfShelf: c.earlier.ofShelf}
	}
	return a
}
