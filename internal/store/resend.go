package store

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Staff send lost orders again with override, while the catalog is frozen. They know what each order took, but not how it was asked
// for. So their order and the buyer's own are the same if they have the same id and buyer, and the one could have taken what the other did.

// readAlike returns the result for an order whose id has a record that may stand for the same order.
func (o *Orders) readAlike(i int, record string, h *format.Head) inventory.Result {
	order := &o.Orders[i]
	stored, err := o.records.Decode(order.ID, record)
	switch r := &stored.Reservation; {
	case err != nil:
		return inventory.Result{Err: err}
	case !sameOrder(order, r):
		return inventory.Result{Err: format.Explain(o.Catalog, inventory.CauseIDReused, "")}
	case order.Override && h.Frozen && !r.IsSale():
		o.unfinished = append(o.unfinished, i)
	}
	return inventory.Result{Reservation: stored.Reservation, Replayed: true}
}

func sameOrder(order *inventory.Order, r *inventory.Reservation) bool {
	if r.State == inventory.StateWaiting {
		return inventory.CouldTake(r.Items, order.Items)
	}
	return inventory.CouldTake(order.Items, r.Items)
}

// finishResent handles the orders that staff have sent again and of which the catalog has kept the start. A waiter gets the offer that
// was lost, and a hold is paid if the order is a sale.
func (o *Orders) finishResent(ctx context.Context) {
	var unpaid []int
	payments := Payments{Catalog: o.Catalog, route: script.Exempt}
	for _, i := range o.unfinished {
		order, result := &o.Orders[i], &o.Results[i]
		if result.Reservation.State == inventory.StateWaiting {
			reply, err := o.store.call(ctx, o.Catalog, &job{Step: script.Step{Op: script.Grant, Route: script.Exempt}, targets: []target{{id: order.ID}}})
			r, _, err := reservationOf(order.ID, reply, err)
			if err == nil && !sameOrder(order, &r) {
				err = format.Explain(o.Catalog, inventory.CauseIDReused, "")
			}
			*result = inventory.Result{Outcome: outcomeOf(r.State), Reservation: r, Replayed: r.State == inventory.StateWaiting, Err: err}
		}
		if state := result.Reservation.State; result.Err == nil && order.Hold == 0 && (state == inventory.StateHeld || state == inventory.StateExpired) {
			unpaid = append(unpaid, i)
			payments.Payments = append(payments.Payments, inventory.Confirmation{ID: order.ID, Reacquire: true, Metadata: order.Metadata})
		}
	}
	if len(unpaid) == 0 {
		return
	}
	payments.Report = func(k int, r *inventory.Reservation, err error) {
		if result := &o.Results[unpaid[k]]; err == nil {
			*result = inventory.Result{Outcome: inventory.OutcomeReserved, Reservation: *r}
		} else if inventory.ReasonOf(err) != inventory.ReasonWrongState { // An expired hold whose units are gone stays as it is.
			*result = inventory.Result{Err: err}
		}
	}
	o.store.Confirm(ctx, []Payments{payments})
}
