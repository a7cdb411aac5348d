package checker

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the promises to waiters. They are served in the order of joining, except in a draw.

// entry describes a waiter who entered a draw, by asking for a SKU that had not opened yet.
type entry struct {
	// draw is the sequence at which that draw began, and zero for any other waiter.
	draw int64
	// unopened lists the waiter's SKUs that had not opened when it joined.
	unopened []string
	// entrants lists the other waiters who then waited for an opening, by the sequence of their first event.
	entrants []int64
}

// waiters returns those who wait, in the order of joining.
func (snap *snapshot) waiters() (all []order) {
	for _, o := range snap.orders {
		if o.in(waiting) {
			all = append(all, o)
		}
	}
	slices.SortFunc(all, byAge)
	return all
}

func byAge(x, y order) int { return cmp.Compare(x.firstSequence, y.firstSequence) }

func (snap *snapshot) unopened(sku string) bool {
	return slices.ContainsFunc(snap.rulesOf(sku), snap.yetToOpen)
}

func (snap *snapshot) unopenedIn(cart ...*pb.Item) (skus []string) {
	for _, line := range cart {
		skus = append(skus, slices.DeleteFunc(choices(line), func(sku string) bool { return !snap.unopened(sku) })...)
	}
	return skus
}

// followDraw records when a draw begins and ends. A draw lasts while anyone waits for an opening.
// It also ends when an open SKU that somebody waits for gets an opening time in the future.
func (snap *snapshot) followDraw(last *snapshot, e *pb.Event) {
	var pending, reclosed bool
	for _, w := range last.waiters() {
		before := len(last.unopenedIn(w.cart...))
		pending, reclosed = pending || before > 0, reclosed || len(snap.unopenedIn(w.cart...)) > before
	}
	if !pending || reclosed {
		snap.draw = 0
	}
	o := snap.orders[e.GetReservation().GetReservationId()]
	if e.GetKind() != pb.EventKind_EVENT_KIND_WAITING || len(snap.unopenedIn(o.cart...)) == 0 {
		return
	}
	snap.draw = cmp.Or(snap.draw, e.GetSequence())
	o.entry = entry{draw: snap.draw, unopened: snap.unopenedIn(o.cart...)}
	for _, w := range last.waiters() {
		if len(snap.unopenedIn(w.cart...)) > 0 {
			o.entry.entrants = append(o.entry.entrants, w.firstSequence)
		}
	}
	snap.orders[o.GetReservationId()] = o
}

// mayPass reports whether an order may get a SKU ahead of the waiter w. An earlier waiter always may.
// An entrant of a draw may pass a waiter who joined during that draw, if the SKU had not opened
// when the entrant joined, or if w was then waiting for an opening.
func (o order) mayPass(w order, sku string) bool {
	if o.firstSequence < w.firstSequence && o.in(waiting) {
		return true
	}
	sameDraw := o.in(waiting) && o.entry.draw > 0 && w.firstSequence >= o.entry.draw
	return sameDraw && (slices.Contains(o.entry.unopened, sku) || slices.Contains(o.entry.entrants, w.firstSequence))
}

func noOvertaking(c change) error {
	if _, _, fromBlock := c.last.takenFrom(c.is()); !c.takes() || fromBlock || c.last.frozen {
		return nil
	}
	snap := c.before
	for _, w := range snap.waiters() {
		if w.firstSequence == c.is().firstSequence || snap.overdue(w) || !snap.surelyFits(w.cart, w.GetBuyerId()) {
			continue
		}
		for _, item := range c.is().GetItems() {
			for counter := range snap.counters(item.GetSku()) {
				if snap.touches(w.cart, counter) && !c.was().mayPass(w, item.GetSku()) {
					return fmt.Errorf("%s got %s ahead of %s", c.is().GetReservationId(), item.GetSku(), describe(w.Reservation))
				}
			}
		}
	}
	return nil
}

func noNeedlessWait(c change) error {
	if o := c.is(); o.in(waiting) && c.last.surelyFits(o.cart, o.GetBuyerId()) {
		return fmt.Errorf("%s could have had its cart at once", describe(o.Reservation))
	}
	return nil
}
