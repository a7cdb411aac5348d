package load

import (
	"fmt"
	"math"
	"strings"
	"time"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// offerGrace is how long the server may take to offer units that have come free. It offers a large
// number of units in several steps.
const offerGrace = time.Second

const (
	// placeInDraw is shared by all who joined before the opening, because their order is random.
	placeInDraw = 0
	// placeOfNewcomer is behind every waiter.
	placeOfNewcomer = math.MaxInt64
)

type waiter struct {
	place int64 // the sequence of the event in which it joined, or placeInDraw
	until time.Time
	queue *queue
	gone  bool
}

// queue holds the waiters for one cart, earliest first.
type queue struct {
	cart    []*inventoryv1.Item
	waiters []*waiter
}

// waitlistCheck reads one catalog's ledger and counts the waiters who were passed over.
//
// It does not work out which SKUs or seats the server could have chosen. It counts a waiter only if
// the cart could certainly be filled: a later buyer got the same cart, or the counts show enough units.
type waitlistCheck struct {
	shop    *shop
	planner *planner
	free    []int64   // by SKU
	freedAt time.Time // when units last came free
	holds   map[string]bool

	waiters map[string]*waiter // by reservation id
	queues  map[string]*queue  // by cartKey

	joined, passedOver int64
}

func newWaitlistCheck(s *shop) *waitlistCheck {
	l := &waitlistCheck{
		shop: s, planner: newPlanner(s, &s.config.Workload), freedAt: s.openTime,
		holds: map[string]bool{}, waiters: map[string]*waiter{}, queues: map[string]*queue{},
	}
	for _, n := range s.before {
		l.free = append(l.free, n.available)
	}
	return l
}

func (l *waitlistCheck) apply(event *inventoryv1.Event) {
	reservation, now := event.Reservation, event.Time.AsTime()
	id := reservation.GetReservationId()
	switch event.Kind {
	case inventoryv1.EventKind_EVENT_KIND_WAITING:
		l.join(event)
	case inventoryv1.EventKind_EVENT_KIND_HELD, inventoryv1.EventKind_EVENT_KIND_OFFERED:
		place := int64(placeOfNewcomer)
		if w := l.leave(id); w != nil {
			place = w.place
		}
		if w := l.firstOwed(place, l.queues[cartKey(l.cartOf(id))], now); w != nil {
			l.passOver(w)
		}
		l.holds[id] = true
		l.move(reservation.Items, -1)
	case inventoryv1.EventKind_EVENT_KIND_CONFIRMED:
		delete(l.holds, id)
	case inventoryv1.EventKind_EVENT_KIND_RELEASED, inventoryv1.EventKind_EVENT_KIND_EXPIRED:
		if l.holds[id] {
			delete(l.holds, id)
			l.move(reservation.Items, +1)
			l.freedAt = now
		} else if w := l.leave(id); w != nil && event.Cause == inventoryv1.Outcome_OUTCOME_SOLD_OUT &&
			w.until.Sub(l.freedAt) > offerGrace && l.hasUnitsFor(w.queue.cart) {
			l.passOver(w)
		}
	}
}

func (l *waitlistCheck) join(event *inventoryv1.Event) {
	id := event.Reservation.ReservationId
	cart := l.cartOf(id)
	key := cartKey(cart)
	if l.queues[key] == nil {
		l.queues[key] = &queue{cart: cart}
	}
	w := &waiter{place: event.Sequence, until: event.Reservation.ExpireTime.AsTime(), queue: l.queues[key]}
	if event.Time.AsTime().Before(l.shop.openTime) {
		w.place = placeInDraw
	}
	l.waiters[id], w.queue.waiters = w, append(w.queue.waiters, w)
	l.joined++
}

// leave takes a waiter off the list. It returns nil for an id that is not on it.
func (l *waitlistCheck) leave(id string) *waiter {
	w := l.waiters[id]
	delete(l.waiters, id)
	if w != nil {
		w.gone = true
	}
	return w
}

func (l *waitlistCheck) passOver(w *waiter) {
	w.gone = true // Each waiter is counted once.
	l.passedOver++
}

// cartOf returns the cart that the checkout with this id asked for.
func (l *waitlistCheck) cartOf(id string) []*inventoryv1.Item {
	var c checkout
	l.planner.plan(&c, numberOf(id), id)
	return c.request.Items
}

// cartKey is equal for equal carts. It can leave out the alternatives, which follow from the SKU.
func cartKey(cart []*inventoryv1.Item) string {
	var text strings.Builder
	for _, line := range cart {
		fmt.Fprintln(&text, line.Sku, line.Quantity, line.Seats)
	}
	return text.String()
}

func (l *waitlistCheck) move(items []*inventoryv1.Item, sign int64) {
	for _, item := range items {
		sku, _ := l.shop.find(item.Sku)
		for counter, n := range l.shop.debits(0, sku, item.Quantity) {
			l.free[counter] += sign * n
		}
	}
}

// firstOwed returns a waiter ahead of place whose cart could certainly be filled, or nil. If the
// server is filling some queue's cart just now, filled is that queue.
func (l *waitlistCheck) firstOwed(place int64, filled *queue, now time.Time) *waiter {
	for key, q := range l.queues {
		for len(q.waiters) > 0 && (q.waiters[0].gone || !q.waiters[0].until.After(now)) {
			q.waiters = q.waiters[1:]
		}
		if len(q.waiters) == 0 {
			delete(l.queues, key)
		} else if q.waiters[0].place < place && (q == filled || l.hasUnitsFor(q.cart)) {
			return q.waiters[0]
		}
	}
	return nil
}

// hasUnitsFor reports whether the counts alone prove that a cart can be filled without its
// alternatives. They prove nothing about named seats, or about seats side by side.
func (l *waitlistCheck) hasUnitsFor(cart []*inventoryv1.Item) bool {
	needed := map[int]int64{}
	for _, line := range cart {
		sku, _ := l.shop.find(line.Sku)
		if _, seats := l.shop.hall(0, sku); len(line.Seats) > 0 || seats != nil && line.Quantity > 1 && !line.Split {
			return false
		}
		for counter, n := range l.shop.debits(0, sku, line.Quantity) {
			if needed[counter] += n; needed[counter] > l.free[counter] {
				return false
			}
		}
	}
	return true
}

// isSoldOut reports whether not even one unit of any SKU is free.
func (l *waitlistCheck) isSoldOut() bool {
	for _, sku := range l.shop.skus[:l.shop.onSale] {
		if l.hasUnitsFor([]*inventoryv1.Item{{Sku: sku, Quantity: 1}}) {
			return false
		}
	}
	return true
}
