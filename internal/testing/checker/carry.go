package checker

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the promise about the events that a catalog has, and the copy that replaces it lacks.

const nothingDropped = "a restore drops nothing in silence"

// carry is what a restore had to carry over or name.
type carry struct {
	// live is the catalog before the restore, and copied the copy.
	live, copied *snapshot
	// own has the events that only the catalog had. parted is set if the copy has events of its own too.
	own    []*pb.Event
	parted bool
	named  []*pb.LeftOut
}

func newCarry(p *player, b *backup, named []*pb.LeftOut) *carry {
	shared := 0
	for shared < min(len(p.ledger), len(b.ledger)) && p.ledger[shared] == b.ledger[shared] {
		shared++
	}
	for _, left := range named {
		p.note(fmt.Sprintf("left out %s: %s", describeEvent(left.GetEvent()), left.GetCause()))
	}
	return &carry{live: p.state, copied: b.state, own: p.ledger[shared:], parted: shared < len(b.ledger), named: named}
}

// checkMissing checks the restore of a deleted catalog, which can only say how many events it lacks.
func (c *carry) checkMissing(catalog *pb.Catalog) error {
	if missing := c.live.sequence - c.copied.sequence; catalog.GetFreeze().GetMissingEvents() < missing {
		return fmt.Errorf("%d events are missing, and the catalog is {%v}", missing, catalog)
	}
	return nil
}

func (c *carry) isNamed(test eventTest) bool {
	return slices.ContainsFunc(c.named, func(left *pb.LeftOut) bool { return test(left.GetEvent()) })
}

// changesStock reports whether an event is a change of stock or rules that somebody asked for.
func changesStock(e *pb.Event) bool {
	return e.GetKind() == pb.EventKind_EVENT_KIND_CATALOG_UPDATED || e.GetStock() != nil && !isCorrection(e)
}

func (c *carry) check(restored *snapshot) error {
	for id, had := range c.live.orders {
		if has := restored.orders[id]; had.releasedAfterExpiry && has.in(expired) && has.firstSequence == had.firstSequence {
			// No event shows this, so only a late payment can. A copy of another history need not get it.
			has.releasedAfterExpiry, has.perhapsReleased = has.releasedAfterExpiry || !c.parted, true
			restored.orders[id] = has
		}
	}
	// With the same stock and rules, all that fitted the catalog fits an earlier state of it too.
	hasUnits := func(e *pb.Event) bool { return len(e.GetReservation().GetItems()) > 0 }
	if c.isNamed(hasUnits) && !c.parted && !c.live.everRetained && !slices.ContainsFunc(c.own, changesStock) {
		return fmt.Errorf("an order that fits was left out: %s", c.named[0].GetCause())
	}
	for _, e := range c.own {
		id := e.GetReservation().GetReservationId()
		switch {
		case id != "":
			named := c.isNamed(func(left *pb.Event) bool { return left.GetReservation().GetReservationId() == id })
			if !named && !c.isCarried(e, c.live.orders[id], restored.orders[id]) {
				return fmt.Errorf("after %s, the catalog had %s, and now has %s", describeEvent(e), describe(c.live.orders[id].Reservation), describe(restored.orders[id].Reservation))
			}
		case !changesStock(e):
		case !restored.frozen || !c.isNamed(func(left *pb.Event) bool { return left.GetSequence() == e.GetSequence() }):
			return fmt.Errorf("%s was left out, so it must be named, and the catalog must stay frozen", describeEvent(e))
		}
	}
	return nil
}

// isCarried reports whether an order is restored with what an event did to it. If the histories have parted, the copy may have taken it
// further.
func (c *carry) isCarried(e *pb.Event, had, has order) bool {
	copied := c.copied.orders[e.GetReservation().GetReservationId()]
	further := c.parted && copied.Reservation != nil
	same := has.GetBuyerId() == had.GetBuyerId() && proto.Equal(&pb.Exchange{Items: plus(had.GetItems())}, &pb.Exchange{Items: plus(has.GetItems())})
	switch {
	case had.Reservation == nil: // It has been pruned, and only a sale still counts.
		return e.GetReservation().GetState() != sold || has.in(sold, returned)
	case e.GetSequence() < had.firstSequence || isAboutBlock(e):
		return true
	case !c.parted && copied.Reservation != nil && copied.firstSequence != had.firstSequence: // The copy has an older order with this id.
		return had.in(released, expired) && !has.in(held, waiting)
	case had.in(sold, returned):
		_, back := minus(has.GetReturned(), had.GetReturned())
		return has.in(sold, returned) && same && (further || back && sameUnits(has.GetReturned(), had.GetReturned()) && sameUnits(has.GetShipped(), had.GetShipped()))
	case had.in(held):
		lasts := has.in(held) && !has.GetExpireTime().AsTime().Before(had.GetExpireTime().AsTime())
		isBlock := had.changed != e && isAboutBlock(had.changed) || !sameUnits(had.GetItems(), e.GetReservation().GetItems()) || isAboutBlock(has.changed)
		return lasts && (same || isBlock || further) || further && !has.in(held, waiting)
	case had.in(waiting):
		return has.in(waiting, held) || further
	}
	return has.in(released, expired) || further && had.in(expired) || further && has.in(returned)
}
