package checker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has blocks, which are the holds that other orders take from. The snapshot moves their units itself, and the HOLD_REDUCED
// and HOLD_REFILLED events must add up to the same.

const (
	onlyFromBlock = "an order from a block takes only what the block had"
	backToBlock   = "released units go back to a block that lives"

	holdReduced  = pb.EventKind_EVENT_KIND_HOLD_REDUCED
	holdRefilled = pb.EventKind_EVENT_KIND_HOLD_REFILLED
)

// blockState is what an order needs in order to be a block.
type blockState struct {
	// lines has the SKUs that it first took.
	lines map[string]int64
	// announced is what HOLD_REDUCED events gave up for orders that have yet to be logged, and reduced is the hold in the last of them.
	announced []*pb.Item
	reduced   *pb.Reservation
	// owed is what has come back, and has yet to be logged in a HOLD_REFILLED.
	owed []*pb.Item
}

func isAboutBlock(e *pb.Event) bool { return e.GetKind() == holdReduced || e.GetKind() == holdRefilled }

// blockOf returns the hold that an order names in from_hold, if that is still HELD. A later order with the same id is another one.
func (snap *snapshot) blockOf(o order) (order, bool) {
	if block := snap.orders[o.GetFromHold()]; block.in(held) && block.firstSequence < o.firstSequence {
		return block, true
	}
	return order{}, false
}

// sources returns how many units one unit of a SKU takes from each line of a block. It is empty if the block cannot supply the SKU.
func (snap *snapshot) sources(block order, sku string) map[string]int64 {
	if block.lines[sku] > 0 {
		return map[string]int64{sku: 1}
	}
	pools := snap.stocks[sku].pools
	if snap.stocks[sku].seated() || slices.ContainsFunc(pools, func(pool *pb.Item) bool { return block.lines[pool.GetSku()] == 0 }) {
		return nil
	}
	return quantities(pools)
}

// seatSource returns the line of a block in which a SKU finds its seats. Without such a line it is the hall.
func (snap *snapshot) seatSource(block order, sku string) string {
	if block.lines[sku] > 0 && snap.hallOf(sku) != "" {
		return sku
	}
	return snap.hallOf(sku)
}

// drawn returns what some items take of a block's lines, and whether it has lines for them all.
func (snap *snapshot) drawn(block order, items []*pb.Item) (moved []*pb.Item, ok bool) {
	for _, item := range items {
		sources := snap.sources(block, item.GetSku())
		if len(sources) == 0 {
			return nil, false
		}
		for sku, each := range sources {
			part := &pb.Item{Sku: sku, Quantity: each * item.GetQuantity()}
			if sku == snap.seatSource(block, item.GetSku()) {
				part.Seats = item.GetSeats()
			}
			moved = plus(moved, part)
		}
	}
	return moved, true
}

// takenFrom returns the block that an order takes its items from and what they take of it, if it lives and has them.
func (snap *snapshot) takenFrom(o order) (block order, moved []*pb.Item, ok bool) {
	block, lives := snap.blockOf(o)
	moved, hasLines := snap.drawn(block, o.GetItems())
	_, hasUnits := minus(block.GetItems(), moved)
	return block, moved, lives && !snap.overdue(block) && hasLines && hasUnits
}

// returnsTo returns the block that a hold's units go back to if it ends now, or has expired.
func (snap *snapshot) returnsTo(o order) (order, bool) {
	ended := snap.now
	if snap.overdue(o) {
		ended = o.GetExpireTime().AsTime()
	}
	block, lives := snap.blockOf(o)
	return block, o.in(held) && lives && (snap.frozen || block.GetExpireTime().AsTime().After(ended))
}

// followBlock changes the block of an order that has just changed.
func (snap *snapshot) followBlock(was, is order) {
	if block, moved, ok := snap.takenFrom(is); ok && is.in(held, sold) && !was.in(held, sold) {
		left, _ := minus(block.GetItems(), moved)
		block.announced, _ = minus(block.announced, moved)
		snap.setItems(block, left)
	}
	if block, ok := snap.returnsTo(was); ok && is.in(released, expired) {
		moved, _ := snap.drawn(block, was.GetItems())
		block.owed = plus(block.owed, moved...)
		snap.setItems(block, plus(block.GetItems(), moved...))
	}
}

func (snap *snapshot) setItems(o order, items []*pb.Item) {
	snap.addToCounts(o.Reservation, -1)
	o.Reservation = proto.CloneOf(o.Reservation)
	o.Items = items
	snap.addToCounts(o.Reservation, 1)
	snap.orders[o.GetReservationId()] = o
}

func (snap *snapshot) applyBlockEvent(e *pb.Event) {
	block := snap.orders[e.GetReservation().GetReservationId()]
	if block.changed = e; e.GetKind() == holdReduced {
		block.announced, block.reduced = plus(block.announced, e.GetMoved()...), e.GetReservation()
	} else {
		block.owed, _ = minus(block.owed, e.GetMoved())
	}
	snap.orders[e.GetReservation().GetReservationId()] = block
}

// takesFromBlock lets only a late payment fall back on the free stock.
func takesFromBlock(c change) error {
	o := c.is()
	if !c.takes() || o.GetFromHold() == "" {
		return nil
	}
	block, moved, ok := c.last.takenFrom(o)
	_, announced := minus(block.announced, moved)
	switch left := c.after.orders[o.GetFromHold()]; {
	case (!ok || len(moved) == 0) && c.GetReacquired():
	case !ok:
		return fmt.Errorf("%s came from %s", describe(o.Reservation), describe(c.last.orders[o.GetFromHold()].Reservation))
	case !announced:
		return fmt.Errorf("%s took %v, and the block gave up %v", o.GetReservationId(), moved, block.announced)
	case len(left.announced) == 0 && !proto.Equal(left.Reservation, left.reduced):
		return fmt.Errorf("the ledger showed %s, and the orders left %s", describe(left.reduced), describe(left.Reservation))
	}
	return nil
}

// refillsBlock also checks that a block does not end without the units of a hold that expired before it. That makes no difference only if
// it is released into the free stock.
func refillsBlock(c change) error {
	was := c.was()
	if c.GetKind() == holdRefilled {
		if _, owed := minus(was.owed, c.GetMoved()); !owed || len(c.is().owed) == 0 && !proto.Equal(c.GetReservation(), was.Reservation) {
			return fmt.Errorf("%s got back %v, and should be %s with %v back", describe(c.GetReservation()), c.GetMoved(), describe(was.Reservation), was.owed)
		}
		return nil
	}
	if _, nested := c.last.returnsTo(was); !was.in(held) || c.is().in(held) || !nested && c.is().in(released) {
		return nil
	}
	for _, o := range c.last.orders {
		if _, ok := c.last.returnsTo(o); ok && c.last.overdue(o) && o.GetFromHold() == was.GetReservationId() && len(o.GetItems()) > 0 {
			return fmt.Errorf("%s ended without the units of %s", was.GetReservationId(), describe(o.Reservation))
		}
	}
	return nil
}

// checkRefusedPayment returns an error if a late payment could surely have had its units from its block again.
func (snap *snapshot) checkRefusedPayment(o order) error {
	block, _, inBlock := snap.takenFrom(o)
	mayPay := o.in(expired) && !o.releasedAfterExpiry && !o.perhapsReleased && !snap.hasRecreatedSKU(o) && (o.GetBuyerId() != "" || o.GetOverride())
	if inBlock && mayPay && (shopper{snap, o.GetBuyerId(), o.GetOverride(), block}).surelyGets(o.GetItems()) {
		return fmt.Errorf("the payment for %s was refused, with its units in %s", describe(o.Reservation), describe(block.Reservation))
	}
	return nil
}

// checkBlocks returns a failure if the events of a group have left a block's moves half logged.
func (snap *snapshot) checkBlocks() *Failure {
	for id, block := range snap.orders {
		if len(block.announced) > 0 {
			return broken(onlyFromBlock, fmt.Errorf("%s gave up %v, which no order took", id, block.announced))
		}
		if len(block.owed) > 0 {
			return broken(backToBlock, fmt.Errorf("%s did not get back %v", id, block.owed))
		}
	}
	return nil
}

// plus adds up items, in the order in which a reservation has them.
func plus(items []*pb.Item, more ...*pb.Item) (sums []*pb.Item) {
	all := slices.Concat(items, more)
	units := quantities(all)
	for _, sku := range slices.Sorted(maps.Keys(units)) {
		line := &pb.Item{Sku: sku, Quantity: units[sku]}
		for _, item := range all {
			if item.GetSku() == sku {
				line.Seats = append(line.Seats, item.GetSeats()...)
			}
		}
		slices.SortFunc(line.GetSeats(), func(a, b *pb.Seat) int {
			return cmp.Or(strings.Compare(a.GetRow(), b.GetRow()), cmp.Compare(a.GetNumber(), b.GetNumber()))
		})
		sums = append(sums, line)
	}
	return sums
}

// minus takes units and seats away from some items, and reports whether they had them all.
func minus(items, less []*pb.Item) (left []*pb.Item, had bool) {
	left, less = plus(items), plus(less)
	had = covers(quantities(left), less)
	for _, line := range left {
		for _, item := range less {
			if item.GetSku() != line.GetSku() {
				continue
			}
			seats := len(line.GetSeats())
			line.Quantity -= item.GetQuantity()
			line.Seats = slices.DeleteFunc(line.GetSeats(), func(a *pb.Seat) bool {
				return slices.ContainsFunc(item.GetSeats(), func(b *pb.Seat) bool { return proto.Equal(a, b) })
			})
			had = had && seats-len(line.GetSeats()) == len(item.GetSeats())
		}
	}
	return slices.DeleteFunc(left, func(line *pb.Item) bool { return line.GetQuantity() <= 0 }), had
}
