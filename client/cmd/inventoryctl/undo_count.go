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
// An adjustment that is dated just after a count takes it back. The server ignores that adjustment
// if the SKU has been counted since, and takes off the units that have left meanwhile from a shelf
// that it thought to be empty. It goes on judging movements by the count, so each that arrives late
// may need one more adjustment.
type countHistory struct {
	stockCount
	sequence int64
	delta    int64
	// emptied says that the count left the shelf at zero. It may have gone below that, and delta
	// does not say how far.
	emptied bool
	// superseded says that the SKU has been counted or given a total since.
	superseded bool

	// late are the movements that arrived after the count and were taken to be in it.
	late []movement
	// earlier is the count before, if that has been searched for and found.
	earlier  stockCount
	searched bool
	// clamped is how far the server had corrected the total by the first undo, because of an empty shelf.
	clamped int64
	// left says that units have left the shelf after the count's time.
	left bool
	// stranded says that the clamped units had all left by the count's time, so no adjustment makes them up.
	stranded bool

	// undos counts the adjustments that have undone it, and undone sums the units that they asked for.
	undos  int
	undone int64
	// hidden is the units that the first of them lost, at undoneAt. They had been shipped between
	// the count and its import, from a shelf that it called empty, and delta had left them out.
	hidden   int64
	undoneAt time.Time
}

func newCountHistory(event *client.Event) *countHistory {
	return &countHistory{
		stockCount: stockCountOf(event), sequence: event.GetSequence(), delta: event.GetDelta(),
		emptied: event.GetStock().GetOnHand() == 0 && event.GetDelta() < 0,
	}
}

// see takes a movement, and how far its event changed the total.
func (c *countHistory) see(m movement, change int64) {
	if c.has(m) {
		c.late = append(c.late, m)
	} else if m.shelf < 0 && !m.passedOn {
		c.left = true
	}
	switch missing := change - c.effect(m); {
	case c.undos == 0:
		if c.clamped += missing; missing > 0 {
			c.stranded = !c.ofShelf && !c.left
		}
	case c.stranded && missing < 0: // The server still misses those units, and has made them up from a late return.
		c.clamped = max(0, c.clamped+missing)
	}
}

func (c *countHistory) seeUndo(event *client.Event) {
	c.undone += event.GetRequestedDelta()
	if c.undos++; c.undos == 1 && c.emptied {
		c.hidden, c.undoneAt = max(0, event.GetRequestedDelta()-event.GetDelta()-c.clamped), lastMicrosecond(event)
	}
}

// difference is the count's effect on the total, with that of judging the late movements by it and
// not by the count before.
func (c *countHistory) difference() int64 {
	units := c.delta
	for _, m := range c.late {
		units += c.effect(m) - c.earlier.effect(m)
	}
	return units
}

// excess is how far the total is above what it would be without the count.
func (c *countHistory) excess() int64 {
	if c.undos == 0 {
		return c.difference() + c.clamped
	}
	units, _ := c.undoing()
	return -units
}

// requestID is that of the next adjustment. It is the same in every run, so that none applies twice.
func (c *countHistory) requestID(id importID) string {
	return fmt.Sprintf("undo-%s-%d-%d", id.tag, c.sequence, c.undos)
}

// undoing returns the next adjustment's units, or zero, and its effective time.
func (c *countHistory) undoing() (units int64, at time.Time) {
	if c == nil || c.superseded {
		return 0, at
	}
	if units, at = -c.difference(), c.at; c.stranded && units > 0 {
		units = max(0, units-c.clamped)
	}
	if c.hidden > 0 { // With an earlier time, these units would be lost again.
		at = c.undoneAt
	}
	return units + c.hidden - c.undone, at.Add(time.Microsecond)
}
