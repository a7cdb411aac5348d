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
	Buyer *string `arg:"" optional:"" help:"The buyer whose orders to cancel."`
	buyerSearch
	SKU    []string `sep:"none" placeholder:"SKU" help:"In place of a buyer: close this SKU and cancel all of its orders. May be repeated."`
	All    bool     `help:"In place of a buyer: close the catalog and cancel all of its orders."`
	Reason string   `required:"" placeholder:"TEXT" help:"Why, for the ledger."`
	consent
}

func (cancelOrdersCmd) Help() string {
	return `It ends waits, releases holds and returns sales. It refunds nothing.

A buyer's units go back on sale, and their expired holds can no longer be paid late. A sale of theirs with shipped units is left as it is, since those are not on the shelf.

With --all or --sku it first closes and pauses the sale, and rules out late payments. Shipped units stay sold. ` +
		`A SKU takes with it the SKUs that draw from it. Sales and blocks keep their other SKUs, but any other hold or wait ends whole. ` +
		`After an interruption, run it again.

Examples:

	inventoryctl cancel-orders bot-4711 --all-catalogs --reason "stolen card"
	inventoryctl cancel-orders --all --catalog open-air --reason "storm"
	inventoryctl cancel-orders --sku saturday --reason "the singer is ill"`
}

func (c *cancelOrdersCmd) Validate() error {
	switch {
	case countTrue(c.Buyer != nil, len(c.SKU) > 0, c.All) != 1:
		return errors.New("give one of: a buyer, --sku or --all")
	case c.AllCatalogs && c.Buyer == nil:
		return errors.New("--all-catalogs needs a buyer")
	default:
		return nil
	}
}

// cancelFirst lists the states that can be cancelled, in the order of cancelling. Waiters come
// first, or they could be offered the units that the buyer's other orders free. A late payment
// could take those too, so expired holds are next.
var cancelFirst = []client.State{client.StateWaiting, client.StateExpired, client.StateHeld, client.StateSold}

func (c *cancelOrdersCmd) Run(ctx context.Context, s *console) error {
	if c.Buyer == nil {
		return c.cancelSale(ctx, s)
	}
	orders, err := c.find(ctx, s, *c.Buyer)
	if err != nil {
		return err
	}
	turn := func(order buyerOrder) int { return slices.Index(cancelFirst, order.GetState()) }
	// A hold that was confirmed after others had emptied it is a sale with nothing to return.
	isDone := func(order buyerOrder) bool {
		return turn(order) < 0 || order.GetState() == client.StateSold && len(order.GetItems()) == 0
	}
	if orders = slices.DeleteFunc(orders, isDone); len(orders) == 0 {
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
	if err := c.ask(ctx, fmt.Sprintf("cancel %s of buyer %q", plural(len(orders), "order"), *c.Buyer)); err != nil {
		return err
	}
	errs, givenUp := make([]error, len(orders)), 0
	for i := range orders {
		orders[i].cancel(ctx, c.Reason)
		errs[i] = orders[i].err
		givenUp += countTrue(errs[i] == nil && orders[i].GetState() == client.StateExpired)
	}
	if givenUp > 0 {
		notef("%s", givenUpText(givenUp))
	}
	return errors.Join(worstOf(errs), printOrders(s, orders))
}

// givenUpText speaks for expired orders, whose state does not show that they were released.
func givenUpText(orders int) string {
	return fmt.Sprintf("Ruled out a late payment for %s.", plural(orders, "expired order"))
}

// cancel acts on the order's current state, because it may have been paid, shipped or returned
// while the user was deciding.
func (o *buyerOrder) cancel(ctx context.Context, reason string) {
	o.err = o.update(o.catalog.ReleaseWithReason(ctx, o.GetReservationId(), reason))
	if errors.Is(o.err, client.ErrWrongState) {
		o.err = o.returnSale(ctx, reason)
	}
}

// update stores the reservation that a call returned, and passes its error on.
func (o *buyerOrder) update(r *client.Reservation, err error) error {
	o.Reservation = cmp.Or(r, o.Reservation)
	return err
}

// returnSale returns a sale unless part of it has been shipped.
func (o *buyerOrder) returnSale(ctx context.Context, reason string) error {
	r, _, err := o.catalog.ReturnItems(ctx, client.Return{ReservationID: o.GetReservationId(), Unshipped: true, Reason: reason})
	if o.update(r, err) == nil {
		return nil
	}
	unseen := o.update(o.catalog.GetReservation(ctx, o.GetReservationId()))
	switch {
	case errors.Is(err, client.ErrWrongState): // Somebody else has returned it.
		return unseen
	case len(o.GetShipped()) > 0 && !errors.Is(err, client.ErrOutcomeUnknown):
		return errShipped(o.GetShipped())
	default:
		return err
	}
}

func errShipped(items []*inventoryv1.Item) error {
	return withExit(exitRefused, fmt.Errorf("%s has been shipped; see `inventoryctl return`", itemsText(items)))
}

// warning says what became of an order whose cancelling gave an error.
func (o *buyerOrder) warning() string {
	if errors.Is(o.err, client.ErrOutcomeUnknown) {
		return "OUTCOME UNKNOWN"
	}
	return "NOT CANCELLED"
}
