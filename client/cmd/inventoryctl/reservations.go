package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type reservationArg struct {
	ID string `arg:"" help:"The reservation's id."`
}

type awaitCmd struct{ reservationArg }

func (awaitCmd) Help() string {
	return `It prints the hold once there is one, and exits with 3 if the wait ends without. Ctrl-C keeps the place.

Examples:

	inventoryctl await order-17 && inventoryctl confirm order-17`
}

func (c *awaitCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	r, err := catalog.AwaitOffer(ctx, c.ID)
	if refusal, ok := errors.AsType[*client.RefusalError](err); ok {
		r = refusal.Reservation
		err = withExit(exitRefused, fmt.Errorf("reservation %q is %s, so no offer will come", c.ID, enumText(r.GetState(), "STATE_")))
	} else if err != nil {
		return err
	}
	return errors.Join(err, reservationLayout.print(s, &inventoryv1.GetReservationResponse{Reservation: r}, r))
}

type releaseCmd struct {
	reservationArg
	reasonFlag
}

func (releaseCmd) Help() string {
	return `It cannot undo a sale; that takes return. An id that is unknown is ended, so that it can take nothing later.

Examples:

	inventoryctl release order-17 --reason "payment failed"`
}

func (c *releaseCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	r, err := catalog.ReleaseWithReason(ctx, c.ID, c.Reason)
	if err != nil {
		return adviseOnState(err, client.StateSold, "see `inventoryctl return`")
	}
	// An id that made no order has none of these. An emptied hold may lack them too.
	if len(r.GetItems()) == 0 && reservationNotes(r) == "" {
		notef("Catalog %q has no order with this id that has units: it made none, or the order was pruned, or other orders emptied it. "+
			"Nothing was freed, and the id is ended.", catalog.Name())
	}
	return reservationLayout.print(s, &inventoryv1.ReleaseResponse{Reservation: r}, r)
}

type extendCmd struct {
	reservationArg
	Until timeValue `arg:"" help:"The new expiry: a time with its zone, or a time from now such as +10m."`
}

func (extendCmd) Help() string {
	return `The expiry never moves earlier.

Examples:

	inventoryctl extend order-17 +10m`
}

func (c *extendCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	r, err := catalog.Extend(ctx, c.ID, c.Until.at)
	if err != nil {
		return err
	}
	if r.GetExpireTime().AsTime().Sub(c.Until.at) >= time.Millisecond {
		notef("The hold already lasts longer than that; nothing changed.")
	}
	return reservationLayout.print(s, &inventoryv1.ExtendResponse{Reservation: r}, r)
}

type returnCmd struct {
	reservationArg
	Items []cartLine `arg:"" optional:"" name:"sku[=quantity]" help:"The units (default: all that remain sold)."`
	seatFlag
	WriteOff  bool `help:"Do not offer the units again: the total falls by as many."`
	Shipped   bool `xor:"shipped" help:"Take only units that were shipped (default: unshipped ones first)."`
	Unshipped bool `xor:"shipped" help:"Refuse if any of the units have been shipped."`
	effectiveFlag
	reasonFlag
	requestFlag
}

func (returnCmd) Help() string {
	return `Examples:

	inventoryctl return order-17 socks=1 --request-id rma-301
	inventoryctl return order-17 sneaker --shipped --write-off --reason "sole came off"
	inventoryctl return order-17 sneaker --shipped --at 2026-06-03T09:15+02:00
	inventoryctl return order-18 stalls --seat C:7
	inventoryctl return order-17`
}

func (c *returnCmd) Validate() error { return checkSeats("--seat", c.Items, c.Seat) }

func (c *returnCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	items, err := cartWithSeats(ctx, catalog, c.Items, c.Seat)
	if err != nil {
		return err
	}
	r, replayed, err := catalog.ReturnItems(ctx, client.Return{
		ReservationID: c.ID, RequestID: c.RequestID, Items: items,
		WriteOff: c.WriteOff, Shipped: c.Shipped, Unshipped: c.Unshipped, Reason: c.Reason, EffectiveTime: c.At.at,
	})
	if err != nil {
		return settle(adviseOnState(err, client.StateHeld, "see `inventoryctl release`"), "--request-id")
	}
	noteReplay(replayed)
	return reservationLayout.print(s, &inventoryv1.ReturnItemsResponse{Reservation: r, Replayed: replayed}, r)
}

func noteReplay(replayed bool) {
	if replayed {
		notef("This request had been applied already; this is the reservation as it was then.")
	}
}

type shipCmd struct {
	reservationArg
	Items []cartLine `arg:"" optional:"" name:"sku[=quantity]" help:"The units (default: all that remain to ship)."`
	effectiveFlag
	requestFlag
}

func (shipCmd) Help() string {
	return `The units on hand fall, and what is available stays. If the shelf was counted after --at, the units on hand stay.

Examples:

	inventoryctl ship order-17 sneaker=1 --request-id parcel-881
	inventoryctl ship order-17 --at=-2h
	inventoryctl ship order-17`
}

func (c *shipCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	r, replayed, err := catalog.ShipItems(ctx, client.Shipment{ReservationID: c.ID, RequestID: c.RequestID, Items: cart(c.Items), EffectiveTime: c.At.at})
	if err != nil {
		return settle(adviseOnState(err, client.StateHeld, "see `inventoryctl confirm`"), "--request-id")
	}
	noteReplay(replayed)
	return reservationLayout.print(s, &inventoryv1.ShipItemsResponse{Reservation: r, Replayed: replayed}, r)
}

type reservationCmd struct{ reservationArg }

func (reservationCmd) Help() string {
	return `Examples:

	inventoryctl reservation order-17`
}

func (c *reservationCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	r, err := catalog.GetReservation(ctx, c.ID)
	if err != nil {
		return err
	}
	return reservationLayout.print(s, &inventoryv1.GetReservationResponse{Reservation: r}, r)
}

type reservationsCmd struct {
	State string `enum:"any,waiting,held,sold,released,expired,returned" default:"any" help:"Only those in this state: ${enum}."`
	Buyer string `placeholder:"ID" help:"Only this buyer's."`
	SKU   string `placeholder:"SKU" help:"Only those with this SKU."`
}

func (reservationsCmd) Help() string {
	return `The order is no particular one. Without --buyer it scans the whole catalog.

Examples:

	inventoryctl reservations --buyer ada --state held`
}

func (c *reservationsCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	state := client.State(inventoryv1.State_value["STATE_"+strings.ToUpper(c.State)])
	matches := catalog.ListReservations(ctx, client.Filter{State: state, Buyer: c.Buyer, SKU: c.SKU})
	return reservationLayout.list(s, matches, "No reservation matches.")
}
