package checker

import (
	"fmt"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the calls that freeze and thaw, and the promises about both.

const (
	frozenEvent = pb.EventKind_EVENT_KIND_CATALOG_FROZEN
	thawedEvent = pb.EventKind_EVENT_KIND_CATALOG_THAWED

	// grace is the most time that a hold gets after a thaw.
	grace = time.Minute
)

func (p *player) freeze(s Step) []answer {
	response, err := p.api(s).FreezeCatalog(p.ctx, &pb.FreezeCatalogRequest{Catalog: p.catalog})
	return switched(frozenEvent, response.GetFrozen(), err)
}

// tick moves the clock on before a thaw. The service tells thaws apart by their times, and a real clock never stands still.
func (p *player) tick(s Step) (_ Step, send bool) {
	p.now, p.warehouse.now = p.now.Add(time.Millisecond), p.warehouse.now.Add(time.Millisecond)
	return s, true
}

func (p *player) thaw(s Step) []answer {
	response, err := p.api(s).ThawCatalog(p.ctx, &pb.ThawCatalogRequest{Catalog: p.catalog})
	return switched(thawedEvent, response.GetThawed(), err)
}

// switched returns the answer to a freeze or a thaw, which either logs its event or had nothing to do.
func switched(kind pb.EventKind, changed bool, err error) []answer {
	a := answer{failed: err, text: func() string { return fmt.Sprint(changed) }, check: func(snap *snapshot) error {
		if snap.frozen != (kind == frozenEvent) {
			return fmt.Errorf("a call for %v left the catalog as it was", kind)
		}
		return nil
	}}
	if changed {
		a.mustLog = []eventTest{about(kind, "")}
	}
	return []answer{a}
}

func checkFrozen(snap *snapshot) error {
	if !snap.frozen {
		return fmt.Errorf("a caller was told at %v that the catalog is frozen", snap.now.Sub(start))
	}
	return nil
}

// finishes reports whether an event completes the hold or the wait that an order with override found under its id.
func finishes(s Step, e *pb.Event) bool {
	paid := s.Hold == 0 && about(pb.EventKind_EVENT_KIND_CONFIRMED, s.ID)(e)
	return s.Override && e.GetReservation().GetBuyerId() == s.Buyer && (paid || about(pb.EventKind_EVENT_KIND_OFFERED, s.ID)(e))
}

func stillWhileFrozen(c change) error {
	if c.last.frozen && c.GetReservation() != nil && !isAboutBlock(c.Event) && (!c.cause.Override || c.is().in(expired) && !c.was().in(expired)) {
		return fmt.Errorf("%s came during a freeze", describeEvent(c.Event))
	}
	return nil
}

// graceEnd returns the time before which a hold must not expire, because it is older than the last thaw.
func (snap *snapshot) graceEnd(o order) time.Time {
	if !o.in(held) || o.GetCreateTime().AsTime().After(snap.thawed) {
		return time.Time{}
	}
	return snap.thawed.Add(min(grace, o.length))
}

// isGrace reports whether an event gives an overdue hold its time after a thaw.
func (snap *snapshot) isGrace(e *pb.Event) bool {
	o := snap.orders[e.GetReservation().GetReservationId()]
	return e.GetKind() == pb.EventKind_EVENT_KIND_EXTENDED && snap.overdue(o) && snap.graceEnd(o).After(snap.now) &&
		e.GetReservation().GetExpireTime().AsTime().Equal(snap.graceEnd(o))
}

func timeToPay(c change) error {
	if end := c.last.graceEnd(c.was()); c.is().in(expired) && end.After(c.last.now) {
		return fmt.Errorf("%s expired before %v", describe(c.was().Reservation), end.Sub(start))
	}
	return nil
}
