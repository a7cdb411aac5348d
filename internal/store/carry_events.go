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

// carryPage makes the changes of some events again in the copy, except that it only notes whether anybody waits.
//
// A hold is usually carried over only if it still lives, because its sale or its end has an event of its own. So no order depends on a
// later end, and the ends can come first. What a block has left when it is paid does depend on its holds, so those keep their turns.
func (c *carrier) carryPage(ctx context.Context, events []inventory.Event) error {
	c.leaveOutStock(events)
	own, err := c.withRecords(ctx, events)
	if err == nil {
		own, err = c.withoutReusedIDs(ctx, own)
	}
	if err == nil {
		err = c.carryEach(ctx, own, func(e ownEvent) bool { return isEnd(e) && e.final.FromHold == "" }, c.carryEnd)
	}
	var orders []ownEvent
	pending := map[string]bool{}
	for i := 0; i < len(own) && err == nil; i++ {
		e, call := own[i], c.carryMovement
		switch {
		case takesUnits(e):
			orders, pending[e.final.ID] = append(orders, e), true
			continue
		case isEnd(e) && e.final.FromHold != "":
			call = c.carryEnd
		case e.Kind != inventory.EventReturned && e.Kind != inventory.EventShipped:
			c.hasWaiters = c.hasWaiters || stillWaits(e)
			continue
		}
		if pending[e.final.ID] || pending[e.final.FromHold] {
			err, orders, pending = c.carryOrders(ctx, orders), nil, map[string]bool{}
		}
		if err == nil {
			err = c.leaveOut(e.Event, call(ctx, e))
		}
	}
	if err == nil {
		err = c.carryOrders(ctx, orders)
	}
	if err != nil {
		return err
	}
	return c.carryEach(ctx, own, setsExpiry, c.carryExpiry)
}

// takesUnits reports whether the copy must get an order for an event.
func takesUnits(e ownEvent) bool {
	if e.Kind != inventory.EventHeld && e.Kind != inventory.EventOffered {
		return e.Kind == inventory.EventSold || e.Kind == inventory.EventConfirmed
	}
	isPaidBlock := e.final.IsSale() && unitsOf(e.final.Items) != unitsOf(e.Reservation.Items)
	return e.final.State == inventory.StateHeld || isPaidBlock || e.final.FromHold != "" && !e.final.IsSale()
}

func stillWaits(e ownEvent) bool {
	return e.Kind == inventory.EventWaiting && e.final.State == inventory.StateWaiting
}

// carryWaiters puts the waiters of some events on the copy's list. They come after all other orders, whose units they would otherwise get.
func (c *carrier) carryWaiters(ctx context.Context, events []inventory.Event) error {
	own, err := c.withRecords(ctx, slices.DeleteFunc(events, func(e inventory.Event) bool { return e.Kind != inventory.EventWaiting }))
	if err != nil {
		return err
	}
	return c.carryOrders(ctx, slices.DeleteFunc(own, func(e ownEvent) bool { return !stillWaits(e) || c.reused[e.final.ID] }))
}

// errReused is why an order is left out whose id the catalog had pruned and given out again.
var errReused = inventory.Errorf(inventory.ReasonIDReused, "the copy has an earlier order with this id, which the catalog had pruned")

// withoutReusedIDs leaves out the events of such orders. The copy would take them for repeats of the earlier ones.
func (c *carrier) withoutReusedIDs(ctx context.Context, own []ownEvent) ([]ownEvent, error) {
	if c.live.Pruned == c.live.Origin || c.live.Origin != c.copy.Origin {
		return own, nil
	}
	var made []string
	for _, e := range own {
		if e.Kind == inventory.EventSold || e.Kind == inventory.EventHeld || e.Kind == inventory.EventWaiting || e.Kind == inventory.EventIDEnded {
			made = append(made, e.final.ID)
		}
	}
	records, err := readRecords(ctx, c.to, c.catalog, made)
	for _, record := range records {
		if record.ID != "" && record.Changed < min(c.firstOwn, c.copy.Sequence+1) {
			c.reused[record.ID] = true
		}
	}
	return slices.DeleteFunc(own, func(e ownEvent) bool { return c.reused[e.final.ID] && c.leaveOut(e.Event, errReused) == nil }), err
}

// storedRecord is a record with its text. It is zero for an unknown id.
type storedRecord struct {
	format.Record
	text string
}

func readRecords(ctx context.Context, s *Store, catalog string, ids []string) ([]storedRecord, error) {
	texts, err := s.waitingCatalog(catalog).AllFields(ctx, format.KeyReservations, ids)
	var decoder format.Records
	records := make([]storedRecord, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		records[i].text = texts[i]
		if texts[i] != "" {
			records[i].Record, err = decoder.Decode(ids[i], texts[i])
		}
	}
	return records, err
}

// leaveOutStock names the changes of stock and rules.
func (c *carrier) leaveOutStock(events []inventory.Event) {
	for i := range events {
		e := &events[i]
		// A shipment or a return corrects its shelves itself. A hall has no shelf, and such an event adds rows to it.
		isCorrection := e.Kind == inventory.EventStockAdjusted && e.RequestID == "" && !e.Stock.Seated
		if e.Reservation == nil && (e.Stock != nil || e.Catalog != nil) && !isCorrection {
			c.stockLeftOut++
			c.progress.LeftOut = append(c.progress.LeftOut, inventory.LeftOut{Event: e, Cause: "only orders are carried over; make this change again if it is still wanted"})
		}
	}
}

// withRecords returns the events that are about reservations.
func (c *carrier) withRecords(ctx context.Context, events []inventory.Event) (own []ownEvent, _ error) {
	var ids []string
	for i := range events {
		if e := &events[i]; e.Reservation != nil {
			own, ids = append(own, ownEvent{Event: e, final: *e.Reservation}), append(ids, e.Reservation.ID)
		}
	}
	records, err := readRecords(ctx, c.from, c.catalog, ids)
	for i, record := range records {
		if record.text != "" {
			own[i].final, own[i].record = record.Reservation, record.text
		}
	}
	return own, err
}

// errUndone is why a restore to an earlier point leaves out a release or a return.
var errUndone = inventory.Errorf(inventory.ReasonWrongState, "it came after the point that the catalog is restored to")

// leaveOut names an event if the copy has refused its change. It returns any other error, which ends the restore.
func (c *carrier) leaveOut(e *inventory.Event, err error) error {
	if !isRefusal(err) {
		return err
	}
	c.progress.LeftOut = append(c.progress.LeftOut, inventory.LeftOut{Event: e, Cause: err.Error()})
	return nil
}

func isRefusal(err error) bool {
	reason := inventory.ReasonOf(err)
	return reason.Conclusive() || reason == inventory.ReasonSKUNotFound || reason == inventory.ReasonSeatNotFound ||
		reason == inventory.ReasonReservationNotFound || reason == inventory.ReasonBuyerRequired || reason == inventory.ReasonWaitingListFull
}

// carryEach makes the calls that some events need, which may come in any order. They run together, so that they share script calls.
func (c *carrier) carryEach(ctx context.Context, own []ownEvent, needs func(ownEvent) bool, call func(context.Context, ownEvent) error) error {
	const atOnce = 500
	var calls errgroup.Group
	calls.SetLimit(atOnce)
	failures := make([]error, len(own))
	for i, e := range own {
		if needs(e) {
			calls.Go(func() error {
				failures[i] = call(ctx, e)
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
	id := e.final.ID
	switch {
	case e.Kind == inventory.EventExpired:
		// A wait may have ended before its time, at a closing or a limit. A hold that has just been carried over is not overdue either.
		r, err := c.to.callForID(ctx, c.catalog, id, script.Expire, "")
		if early := r.State == inventory.StateWaiting || r.State == inventory.StateHeld && r.Created >= c.live.Now; !early {
			return err
		}
	case e.Kind == inventory.EventReleased && c.undoing && e.ReplacedBy == "":
		// Only what the copy still holds is a loss to name. Any other id stays ended.
		if kept, _, _ := c.to.GetReservation(ctx, c.catalog, id); kept.State != 0 && !kept.State.Ended() {
			return errUndone
		}
	}
	_, err = c.to.Release(ctx, c.catalog, id, e.Note)
	return err
}

// isEnd reports whether an event ended a hold or a wait for good, or used up an id.
func isEnd(e ownEvent) bool {
	return e.Kind == inventory.EventReleased || e.Kind == inventory.EventIDEnded || e.Kind == inventory.EventExpired && !e.final.IsSale()
}

// setsExpiry reports whether an event gave a hold that still lives an expiry. The copy may have that hold with an earlier one.
func setsExpiry(e ownEvent) bool {
	return e.final.State == inventory.StateHeld && (e.Kind == inventory.EventHeld || e.Kind == inventory.EventExtended || e.Kind == inventory.EventOffered)
}

func (c *carrier) carryExpiry(ctx context.Context, e ownEvent) error {
	_, err := c.to.Extend(ctx, c.catalog, e.final.ID, e.final.Expires)
	if reason := inventory.ReasonOf(err); reason == inventory.ReasonReservationNotFound || reason == inventory.ReasonWrongState {
		return nil // The hold has been named, or the copy has its end.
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
	var sent []ownEvent
	for _, e := range events {
		order, err := c.orderOf(e)
		if err == nil {
			orders, sent = append(orders, order), append(sent, e)
		} else if err := c.leaveOut(e.Event, err); err != nil {
			return err
		}
	}
	for len(orders) > 0 {
		batch := []Orders{{Catalog: c.catalog, Orders: orders, Results: make([]inventory.Result, len(orders))}}
		c.to.Reserve(ctx, batch)
		var again []inventory.Order
		var againFor []ownEvent
		for i, result := range batch[0].Results {
			err := refusalOf(&orders[i], &result)
			if orders[i].Hold > 0 && sent[i].final.State.Ended() && !sent[i].final.IsSale() && (err == nil || isRefusal(err)) {
				continue // The hold is over, so it is no loss.
			}
			if err != nil && orders[i].FromHold != "" { // The copy may have those units free instead.
				orders[i].FromHold = ""
				again, againFor = append(again, orders[i]), append(againFor, sent[i])
			} else if err == nil && !result.Replayed {
				c.progress.CarriedOrders++
			} else if err := c.leaveOut(sent[i].Event, err); err != nil {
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
