package checker

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the promises to waiters. They are served in the order of joining, but for the draw.

// entry is how things stood when a waiter joined during a draw, naming a SKU that had yet to open.
type entry struct {
	// draw is the sequence at which that draw began, and zero for any other waiter.
	draw int64
	// unopened has the waiter's SKUs that had yet to open.
	unopened []string
	// entrants has the first sequence of each other waiter who named such a SKU then.
	entrants []int64
}

// waiters returns those who wait, in the order of joining.
func (b *books) waiters() (all []order) {
	for _, o := range b.orders {
		if o.in(waiting) {
			all = append(all, o)
		}
	}
	slices.SortFunc(all, func(x, y order) int { return cmp.Compare(x.made, y.made) })
	return all
}

func (b *books) unopened(sku string) bool { return slices.ContainsFunc(b.rulesOf(sku), b.yetToOpen) }

func (b *books) unopenedIn(cart ...*pb.Item) (skus []string) {
	for _, line := range cart {
		skus = append(skus, slices.DeleteFunc(choices(line), func(sku string) bool { return !b.unopened(sku) })...)
	}
	return skus
}

// followDraw notes when a draw begins and ends. It lasts while anyone waits for an
// opening, and ends when a SKU that somebody waits for is put back before its opening.
func (b *books) followDraw(last *books, e *pb.Event) {
	var pending, putBack bool
	for _, w := range last.waiters() {
		before := len(last.unopenedIn(w.cart...))
		pending, putBack = pending || before > 0, putBack || len(b.unopenedIn(w.cart...)) > before
	}
	if !pending || putBack {
		b.draw = 0
	}
	o := b.orders[e.GetReservation().GetReservationId()]
	if e.GetKind() != pb.EventKind_EVENT_KIND_WAITING || len(b.unopenedIn(o.cart...)) == 0 {
		return
	}
	b.draw = cmp.Or(b.draw, e.GetSequence())
	o.entry = entry{draw: b.draw, unopened: b.unopenedIn(o.cart...)}
	for _, w := range last.waiters() {
		if len(b.unopenedIn(w.cart...)) > 0 {
			o.entry.entrants = append(o.entry.entrants, w.made)
		}
	}
	b.orders[o.GetReservationId()] = o
}

// mayPass reports whether an order may get a SKU ahead of a waiter. Besides an earlier waiter, only an entrant of a
// draw may, and only ahead of those who joined during that draw. As it joined, the SKU or the waiter must have awaited an opening.
func (o order) mayPass(w order, sku string) bool {
	if o.made < w.made && o.in(waiting) {
		return true
	}
	sameDraw := o.in(waiting) && o.entry.draw > 0 && w.made >= o.entry.draw
	return sameDraw && (slices.Contains(o.entry.unopened, sku) || slices.Contains(o.entry.entrants, w.made))
}

func noOvertaking(c change) error {
	if !c.takes() {
		return nil
	}
	b := c.before
	for _, w := range b.waiters() {
		if w.made == c.is().made || b.overdue(w) || !b.surelyFits(w.cart, w.GetBuyerId()) {
			continue
		}
		for _, item := range c.is().GetItems() {
			for counter := range b.counters(item.GetSku()) {
				if b.touches(w.cart, counter) && !c.was().mayPass(w, item.GetSku()) {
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
