package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// ownEvent is an event about a reservation that only the catalog has, with that reservation as the catalog has it now.
type ownEvent struct {
	*inventory.Event
	final  inventory.Reservation
	record string
}

// carryPage makes the changes of some events again in the copy. A hold is carried over only if it still lives, because its sale or its
// end has an event of its own. So no order depends on a later end, and all the ends can come first.
func (c *carrier) carryPage(ctx context.Context, events []inventory.Event) error {
	own, err := c.withRecords(ctx, events)
	if err != nil {
		return err
	}
	if err := c.carryEnds(ctx, own); err != nil {
		return err
	}
	var orders []ownEvent
	pending := map[string]bool{}
	for _, e := range own {
		switch state := e.final.State; {
		case e.Kind == inventory.EventSold || e.Kind == inventory.EventConfirmed,
			(e.Kind == inventory.EventHeld || e.Kind == inventory.EventOffered) && state == inventory.StateHeld,
			e.Kind == inventory.EventWaiting && state == inventory.StateWaiting:
			orders, pending[e.final.ID] = append(orders, e), true
		case e.Kind == inventory.EventReturned || e.Kind == inventory.EventShipped:
			if pending[e.final.ID] {
				err, orders, pending = c.carryOrders(ctx, orders), nil, map[string]bool{}
			}
			if err == nil {
				err = c.leaveOut(e.Event, c.carryMovement(ctx, e))
			}
		}
		if err != nil {
			return err
		}
	}
	return c.carryOrders(ctx, orders)
}

// withRecords returns the events that are about reservations, and leaves out the changes of stock and rules.
func (c *carrier) withRecords(ctx context.Context, events []inventory.Event) (own []ownEvent, _ error) {
	var ids []string
	for i := range events {
		switch e := &events[i]; {
		case e.Reservation != nil:
			own, ids = append(own, ownEvent{Event: e, final: *e.Reservation}), append(ids, e.Reservation.ID)
		case e.Kind == inventory.EventStockAdjusted && e.RequestID == "": // This corrects a shelf for a shipment or a return.
		case e.Stock != nil || e.Catalog != nil:
			c.stockLeftOut++
			c.progress.LeftOut = append(c.progress.LeftOut, inventory.LeftOut{Event: e, Cause: "only orders are carried over; make this change again if it is still wanted"})
		}
	}
	raws, err := script.Catalog{Caller: waitingCaller{c.from}, Name: c.catalog}.AllFields(ctx, format.KeyReservations, ids)
	var records format.Records
	for i := 0; i < len(raws) && err == nil; i++ {
		if raws[i] != "" {
			var record format.Record
			record, err = records.Decode(ids[i], raws[i])
			own[i].final, own[i].record = record.Reservation, raws[i]
		}
	}
	return own, err
}

// errUndone is why a restore to an earlier point leaves out a release or a return.
var errUndone = inventory.Errorf(inventory.ReasonWrongState, "it came after the point that the catalog is restored to")

// leaveOut names an event if the copy has refused its change. It returns any other error, which ends the restore.
func (c *carrier) leaveOut(e *inventory.Event, err error) error {
	switch reason := inventory.ReasonOf(err); {
	case reason.Conclusive(), reason == inventory.ReasonSKUNotFound, reason == inventory.ReasonSeatNotFound,
		reason == inventory.ReasonReservationNotFound, reason == inventory.ReasonBuyerRequired, reason == inventory.ReasonWaitingListFull:
		c.progress.LeftOut = append(c.progress.LeftOut, inventory.LeftOut{Event: e, Cause: err.Error()})
		return nil
	default:
		return err
	}
}

// carryEnds carries over releases, expiries and extensions. They run together, so that they share script calls.
func (c *carrier) carryEnds(ctx context.Context, own []ownEvent) error {
	const atOnce = 500
	var calls errgroup.Group
	calls.SetLimit(atOnce)
	failures := make([]error, len(own))
	for i, e := range own {
		if e.Kind == inventory.EventExtended || e.final.State.Ended() {
			calls.Go(func() error {
				failures[i] = c.carryEnd(ctx, e)
				return nil
			})
		}
	}
	_ = calls.Wait()
	for i, e := range own {
		if err := c.leaveOut(e.Event, failures[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c *carrier) carryEnd(ctx context.Context, e ownEvent) (err error) {
	switch r := &e.final; {
	case e.Kind == inventory.EventExtended && r.State == inventory.StateHeld:
		_, err = c.to.Extend(ctx, c.catalog, r.ID, r.Expires)
		if reason := inventory.ReasonOf(err); reason == inventory.ReasonReservationNotFound || reason == inventory.ReasonWrongState {
			return nil // It will be made with its last expiry, or the copy has its end.
		}
	case e.Kind == inventory.EventExpired && !r.IsSale():
		_, err = c.to.callForID(ctx, c.catalog, r.ID, script.Expire, "")
	case e.Kind == inventory.EventReleased && c.undoing && e.ReplacedBy == "":
		// Only what the copy still holds is a loss to name. Any other id stays ended.
		if kept, _, _ := c.to.GetReservation(ctx, c.catalog, r.ID); kept.State != 0 && !kept.State.Ended() {
			return errUndone
		}
		fallthrough
	case e.Kind == inventory.EventReleased || e.Kind == inventory.EventIDEnded:
		_, err = c.to.Release(ctx, c.catalog, r.ID, e.Note)
	}
	return err
}

// exactly returns the lines of a cart that takes just some items, and their seats.
func exactly(items []inventory.Item) []inventory.Item {
	lines := make([]inventory.Item, len(items))
	for i, item := range items {
		lines[i] = inventory.Item{SKU: item.SKU, Quantity: item.Quantity, Seats: slices.Clone(item.Seats)}
		for k := range lines[i].Seats {
			lines[i].Seats[k].Label = ""
		}
	}
	return lines
}

// orderOf returns the order that takes again what an event took. Its rules were checked then, so it overrides them now.
func (c *carrier) orderOf(e ownEvent) (order inventory.Order, err error) {
	r := e.Reservation
	if e.Kind == inventory.EventWaiting {
		order, err = format.DecodeWaiter(e.record)
	} else {
		order = inventory.Order{Items: exactly(r.Items), Buyer: r.Buyer, FromHold: r.FromHold, Override: true, Actor: c.note.Actor}
	}
	if r.State == inventory.StateHeld {
		order.Hold = max(inventory.ThawGrace, time.Duration(e.final.Expires-c.live.Now)*time.Millisecond)
	}
	order.ID, order.Metadata = r.ID, r.Metadata
	return order, cmp.Or(err, order.Normalize())
}

func (c *carrier) carryOrders(ctx context.Context, events []ownEvent) error {
	orders := make([]inventory.Order, 0, len(events))
	var sent []*inventory.Event
	for _, e := range events {
		order, err := c.orderOf(e)
		if err == nil {
			orders, sent = append(orders, order), append(sent, e.Event)
		} else if err := c.leaveOut(e.Event, err); err != nil {
			return err
		}
	}
	for len(orders) > 0 {
		batch := []Orders{{Catalog: c.catalog, Orders: orders, Results: make([]inventory.Result, len(orders))}}
		c.to.Reserve(ctx, batch)
		var again []inventory.Order
		var againFor []*inventory.Event
		for i, result := range batch[0].Results {
			err := refusalOf(&orders[i], &result)
			if err != nil && orders[i].FromHold != "" { // The copy may have those units free instead.
				orders[i].FromHold = ""
				again, againFor = append(again, orders[i]), append(againFor, sent[i])
			} else if err == nil && !result.Replayed {
				c.progress.CarriedOrders++
			} else if err := c.leaveOut(sent[i], err); err != nil {
				return err
			}
		}
		orders, sent = again, againFor
	}
	return nil
}

// refusalOf says why an order has not been carried over, or returns nil if it has.
func refusalOf(order *inventory.Order, result *inventory.Result) error {
	refuse := func(message string, args ...any) error {
		return inventory.Errorf(inventory.ReasonWrongState, message, args...)
	}
	switch r := &result.Reservation; {
	case inventory.ReasonOf(result.Err) == inventory.ReasonIDReused:
		return refuse("the copy has another order with this id, or gave it other units or seats")
	case result.Err != nil:
		return result.Err
	case result.Refusal != nil && result.Outcome == inventory.OutcomeSoldOut:
		return refuse("it no longer fits: the copy has given those units or seats of SKU %q to other orders", result.Refusal.SKU)
	case result.Refusal != nil:
		return refuse("the rules in the copy do not let it wait")
	case order.Wait == 0 && !r.IsSale() && (order.Hold == 0 || r.State != inventory.StateHeld):
		return refuse("it no longer fits: the copy has it as %s", r.State)
	}
	return nil
}

// carryMovement makes a return or a shipment again, under its own request id, so that it is not made twice if the copy has it too.
func (c *carrier) carryMovement(ctx context.Context, e ownEvent) error {
	m := &inventory.Movement{ID: e.final.ID, RequestID: e.RequestID, Items: exactly(e.Shipped), Note: e.Note, Effective: e.Effective}
	move := c.to.ShipItems
	if e.Kind == inventory.EventReturned {
		if c.undoing && e.ReplacedBy == "" {
			return errUndone
		}
		m.Items, m.WriteOff, m.Unshipped, move = exactly(e.Returned), len(e.WrittenOff) > 0, len(e.Shipped) == 0, c.to.ReturnItems
		m.Shipped = slices.EqualFunc(e.Returned, e.Shipped, func(a, b inventory.Item) bool { return a.Quantity == b.Quantity })
	}
	if e.RequestID == "" {
		return c.carryExchange(ctx, e, m, move)
	}
	_, replayed, err := move(ctx, c.catalog, m)
	if replayed || inventory.ReasonOf(err) == inventory.ReasonIDReused {
		return nil
	} else if err != nil {
		return err
	}
	// The first answer comes along, because the caller's retry may name its amounts in another way.
	field := format.RequestField(e.Kind, e.RequestID)
	first, _, err := c.from.catalog(c.catalog).Fields(ctx, format.KeyRequests, []string{field})
	if err == nil && first[0] != "" {
		_, err = c.to.catalog(c.catalog).Commit(ctx, &format.Change{Set: []format.Texts{format.Text(format.KeyRequests, field, first[0])}})
	}
	return err
}

// carryExchange makes a movement that was part of an exchange, and so has no request id, unless the copy has that exchange too.
func (c *carrier) carryExchange(ctx context.Context, e ownEvent, m *inventory.Movement,
	move func(context.Context, string, *inventory.Movement) (inventory.Reservation, bool, error),
) error {
	newID := cmp.Or(e.ReplacedBy, m.ID)
	raws, _, err := c.to.catalog(c.catalog).Records(ctx, []string{newID})
	if err != nil {
		return err
	}
	if raws[0] != "" {
		if made, err := format.DecodeRecord(newID, raws[0]); err != nil || made.IsSale() && !made.Resent {
			return err
		}
	}
	m.RequestID = "exchange " + newID
	_, _, err = move(ctx, c.catalog, m)
	return err
}
