package main

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
)

// countHistory is about the count, or the first total, that an import gave a SKU.
//
// An adjustment that is dated just after a count takes it back. The server ignores that adjustment
// if the SKU has been counted since, and takes off the units that have left meanwhile from a shelf
// that it thought to be empty.
type countHistory struct {
	sequence int64
	at       time.Time
	delta    int64
	// emptied says that the count left the shelf at zero. It may have gone below that, and delta
	// does not say how far.
	emptied bool
	// superseded says that the SKU has been counted or given a total since.
	superseded bool

	// late are the movements that arrived after the count and were taken to be in it.
	late []lateMovement
	// earlier is the time of the count before, if that has been searched for and found.
	earlier  time.Time
	searched bool
	// clamped is how far the server has corrected the total since, because of an empty shelf.
	clamped int64

	// undos counts the adjustments that have undone it. The first changed the total by undone, at undoneAt.
	undos    int
	undone   int64
	undoneAt time.Time
}

// lateMovement has the units by which the server corrected a total, so that the shelf stayed as it was counted.
type lateMovement struct {
	at         time.Time
	correction int64
}

func newCountHistory(event *client.Event) *countHistory {
	return &countHistory{
		sequence: event.GetSequence(), at: countTime(event), delta: event.GetDelta(),
		emptied: event.GetStock().GetOnHand() == 0 && event.GetDelta() < 0,
	}
}

// correct notes that a movement changed the total by some units more than it said.
func (c *countHistory) correct(units int64, effective *timestamppb.Timestamp) {
	switch {
	case units == 0 || c.undos > 0:
	case effective != nil && !effective.AsTime().Truncate(time.Microsecond).After(c.at):
		c.late = append(c.late, lateMovement{effective.AsTime(), units})
	default:
		c.clamped += units
	}
}

func (c *countHistory) seeUndo(event *client.Event) {
	if c.undos++; c.undos == 1 {
		c.undone, c.undoneAt = event.GetDelta(), lastMicrosecond(event)
	}
}

// difference is the count's effect on the total. A late movement adds to it, unless the count before had it too.
func (c *countHistory) difference() int64 {
	units := c.delta
	for _, movement := range c.late {
		if movement.at.After(c.earlier) {
			units += movement.correction
		}
	}
	return units
}

// excess is how far the total is above what it would be without the count.
func (c *countHistory) excess() int64 { return c.difference() + c.clamped + c.undone }

// requestID is that of the next adjustment. It is the same in every run, so that none applies twice.
func (c *countHistory) requestID(id importID) string {
	return fmt.Sprintf("undo-%s-%d-%d", id.tag, c.sequence, c.undos)
}

// undoing returns the next adjustment's units, or zero, and its effective time.
//
// A second one is needed where units had been shipped between the count and its import, from a
// shelf that it called empty. The first then makes those up, although delta had left them out.
func (c *countHistory) undoing() (units int64, at time.Time) {
	switch {
	case c == nil || c.superseded:
	case c.undos == 0:
		return -c.difference(), c.at.Add(time.Microsecond)
	case c.undos == 1 && c.emptied:
		return max(0, -c.excess()), c.undoneAt.Add(time.Microsecond)
	}
	return 0, at
}
