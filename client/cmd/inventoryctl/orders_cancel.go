package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type cancelOrdersCmd struct {
	buyerArg
	Reason string `required:"" placeholder:"TEXT" help:"Why, for the ledger."`
	consent
}

func (cancelOrdersCmd) Help() string {
	return `It takes the buyer off waiting lists, releases holds and returns sales, whose units go back on sale. It refunds nothing. ` +
		`A sale with shipped units is left as it is, since those are not on the shelf.

Examples:

	inventoryctl cancel-orders bot-4711 --all-catalogs --reason "stolen card"`
}

// cancelFirst is the states that can be cancelled, in the order for it: units that
// came free earlier could be offered to the buyer's own waiters.
var cancelFirst = []client.State{client.StateWaiting, client.StateHeld, client.StateSold}

func (c *cancelOrdersCmd) Run(ctx context.Context, s *console) error {
	orders, err := c.find(ctx, s)
	if err != nil {
		return err
	}
	turn := func(order buyerOrder) int { return slices.Index(cancelFirst, order.GetState()) }
	if orders = slices.DeleteFunc(orders, func(order buyerOrder) bool { return turn(order) < 0 }); len(orders) == 0 {
		notef("The buyer has nothing waiting, held or sold.")
		return nil
	}
	slices.SortStableFunc(orders, func(a, b buyerOrder) int { return turn(a) - turn(b) })
	if !c.Yes {
		preview := bufio.NewWriter(os.Stderr)
		tabulateOrders(preview, orders)
		if err := preview.Flush(); err != nil {
			return err
		}
	}
	if err := c.ask(ctx, fmt.Sprintf("cancel %s of buyer %q", plural(len(orders), "order"), c.Buyer)); err != nil {
		return err
	}
	errs := make([]error, len(orders))
	for i := range orders {
		orders[i].cancel(ctx, c.Reason)
		errs[i] = orders[i].err
	}
	return errors.Join(worstOf(errs), printOrders(s, orders))
}

// cancel goes by the order's state now: it may have been paid, shipped or returned
// while the person was deciding.
func (o *buyerOrder) cancel(ctx context.Context, reason string) {
	o.err = o.update(o.catalog.ReleaseWithReason(ctx, o.GetReservationId(), reason))
	if errors.Is(o.err, client.ErrWrongState) {
		o.err = o.returnSale(ctx, reason)
	}
}

// update takes in a call's answer, and passes its error on.
func (o *buyerOrder) update(r *client.Reservation, err error) error {
	o.Reservation = cmp.Or(r, o.Reservation)
	return err
}

func (o *buyerOrder) lookUp(ctx context.Context) error {
	return o.update(o.catalog.GetReservation(ctx, o.GetReservationId()))
}

// returnSale returns a sale unless part of it has been shipped. The API cannot make that
// one step, so the ledger is asked afterwards whether a shipment came in between.
func (o *buyerOrder) returnSale(ctx context.Context, reason string) error {
	before, err := o.catalog.LatestCursor(ctx)
	if err != nil {
		return err
	}
	if err := o.lookUp(ctx); err != nil || o.GetState() != client.StateSold {
		return err
	}
	if len(o.GetShipped()) > 0 {
		return withExit(exitRefused, fmt.Errorf("%s has been shipped; see `inventoryctl return`", itemsText(o.GetShipped())))
	}
	r, _, err := o.catalog.ReturnItems(ctx, client.Return{ReservationID: o.GetReservationId(), Reason: reason})
	switch err := o.update(r, err); {
	case errors.Is(err, client.ErrWrongState): // Somebody else has returned it.
		return o.lookUp(ctx)
	case err != nil:
		return err
	}
	switch shipped, err := o.shippedAtReturn(ctx, before); {
	case err != nil:
		return withExit(exitFailed, fmt.Errorf("the ledger could not say whether it was shipped meanwhile: %w", err))
	case len(shipped) > 0:
		return fmt.Errorf("%s was shipped just before the return, and is on sale again; stop the parcel, or see `inventoryctl adjust`", itemsText(shipped))
	}
	return nil
}

// shippedAtReturn finds the event after a cursor that ended the sale, and returns its shipped units.
func (o *buyerOrder) shippedAtReturn(ctx context.Context, cursor string) ([]*inventoryv1.Item, error) {
	for event, err := range o.catalog.ReadEvents(ctx, cursor) {
		if r := event.GetReservation(); err != nil || r.GetReservationId() == o.GetReservationId() && r.GetState() == client.StateReturned {
			return event.GetShipped(), err
		}
	}
	return nil, errors.New("it lacks the return")
}

// warning says what became of an order whose cancelling gave an error.
func (o *buyerOrder) warning() string {
	switch {
	case o.GetState() == client.StateReturned:
		return "CHECK THE SHELF"
	case errors.Is(o.err, client.ErrOutcomeUnknown):
		return "OUTCOME UNKNOWN"
	default:
		return "NOT CANCELLED"
	}
}
