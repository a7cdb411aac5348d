package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/seating"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type reserveCmd struct {
	Items []cartLine     `arg:"" name:"sku[=quantity]" help:"The cart's lines. A SKU with \"=\" in it needs its quantity."`
	ID    string         `placeholder:"ID" help:"The reservation's id, which makes it safe to run the command again (default: a new one)."`
	Buyer string         `placeholder:"ID" help:"The buyer. Needed where a limit applies."`
	Hold  *time.Duration `placeholder:"DURATION" help:"Hold the units this long for confirm, such as 10m (default: sell at once)."`
	Wait  *time.Duration `placeholder:"DURATION" help:"If it is sold out or not open, join the waiting list for this long. Needs --hold and --buyer."`
	Retry bool           `help:"Settle an earlier run with this --id whose outcome was unknown."`
	metadataFlag

	Override bool   `help:"Order as staff: ignore times, pauses, buyer limits and order sizes. With --hold, this makes a block."`
	FromHold string `placeholder:"ID" help:"Take the units or seats out of this hold, such as a block, which keeps the rest."`

	Or    []string `sep:"none" placeholder:"SKU" help:"An alternative for the last line. Repeat it for more, in order."`
	Split bool     `help:"Fill the last line from what its SKU and alternatives each have, or with scattered seats."`
	seatFlag

	Replaces     string          `group:"Changing an order" placeholder:"ID" help:"A hold to swap for this cart. If it has expired, it can no longer be paid late."`
	Exchange     string          `group:"Changing an order" placeholder:"ID" help:"A sale whose units go back for this cart. Its buyer stays, unless --buyer names another."`
	GiveBack     []cartLine      `group:"Changing an order" sep:"none" placeholder:"SKU[=QUANTITY]" help:"Only these units of that sale. May be repeated."`
	GiveBackSeat []seating.Seats `group:"Changing an order" sep:"none" placeholder:"ROW:SEATS" help:"The seats of the last --give-back. May be repeated."`
	Shipped      bool            `group:"Changing an order" help:"The sale's shipped units are back on the shelf, and are given back first."`
	At           timeValue       `group:"Changing an order" placeholder:"TIME" help:"When they came back: a time with its zone, or a time ago such as --at=-15m (default: now)."`
}

func (reserveCmd) Help() string {
	return `It takes every line or none, and exits with 3 on a refusal.

Examples:

	inventoryctl reserve sneaker
	inventoryctl reserve sneaker=2 socks=3 --id order-17 --buyer ada --hold 10m --meta price=129.00
	inventoryctl reserve berlin/sneaker=2 --or paris/sneaker --split
	inventoryctl reserve stalls --seat C:7-10
	inventoryctl reserve stalls --seat A:1-10 --override --hold 30d --id promoter
	inventoryctl reserve stalls=2 --from-hold promoter --buyer ada
	inventoryctl reserve sneaker --buyer ada --hold 1h --wait 7d
	inventoryctl reserve sneaker-43 --exchange order-17 --give-back sneaker-42 --shipped --at=-2h`
}

func (c *reserveCmd) Validate() error {
	switch {
	case c.Retry && c.ID == "":
		return errors.New("--retry needs the --id of the earlier run")
	case c.Hold != nil && *c.Hold <= 0:
		return errors.New("--hold must be positive; leave it out to sell at once")
	case c.Wait != nil && (*c.Wait <= 0 || c.Hold == nil || c.Buyer == ""):
		return errors.New("--wait must be positive, and needs --hold and --buyer")
	case (len(c.GiveBack) > 0 || c.Shipped) && c.Exchange == "":
		return errors.New("--give-back and --shipped need --exchange")
	case !c.At.at.IsZero() && !c.Shipped:
		return errors.New("--at needs --exchange and --shipped")
	default:
		return checkSeats("--give-back-seat", c.GiveBack, c.GiveBackSeat)
	}
}

func (c *reserveCmd) order(ctx context.Context, catalog *client.Catalog) (order client.Order, err error) {
	order = client.Order{ID: c.ID, Buyer: c.Buyer, Replaces: c.Replaces, IsRetry: c.Retry, Metadata: c.Meta, Override: c.Override, FromHold: c.FromHold}
	if order.Items, err = cartWithSeats(ctx, catalog, c.Items, c.Seat); err != nil {
		return order, err
	}
	last := &order.Items[len(order.Items)-1]
	last.Alternatives, last.Split = c.Or, c.Split
	if c.Hold != nil {
		order.Hold = *c.Hold
	}
	if c.Wait != nil {
		order.Wait = *c.Wait
	}
	if c.Exchange != "" {
		order.Exchange = &client.Exchange{ReservationID: c.Exchange, Shipped: c.Shipped, EffectiveTime: c.At.at}
		order.Exchange.Items, err = cartWithSeats(ctx, catalog, c.GiveBack, c.GiveBackSeat)
	}
	return order, err
}

func (c *reserveCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	order, err := c.order(ctx, catalog)
	if err != nil {
		return err
	}
	if c.Exchange != "" && c.Buyer == "" {
		sale, err := catalog.GetReservation(ctx, c.Exchange)
		if err != nil {
			return err
		}
		order.Buyer = sale.GetBuyerId()
	}
	// BatchReserve is used because only it reports whether the answer is a replay.
	result := catalog.BatchReserve(ctx, []client.Order{order})[0]
	if !c.Shipped {
		result.Err = advise(result.Err, inventoryv1.ErrorReason_ERROR_REASON_RETURN_EXCEEDS_SOLD, "see --give-back and --shipped")
	}
	if c.FromHold != "" && errors.Is(result.Err, client.ErrSoldOut) {
		result.Err = &advisedError{result.Err, "`inventoryctl reservation` shows what the hold has left"}
	}
	response := reserveResponse(result)
	switch {
	case response == nil && slices.ContainsFunc(c.Items[1:], isNumber):
		return settle(advise(result.Err, inventoryv1.ErrorReason_ERROR_REASON_SKU_NOT_FOUND, "a quantity is written SKU=QUANTITY"), "--retry --id")
	case response == nil:
		return settle(result.Err, "--retry --id")
	case s.JSON:
		return errors.Join(result.Err, s.printJSON(response))
	case result.Err != nil:
		return result.Err
	case result.Replayed:
		notef("This reservation had been made already; nothing more was taken.")
	}
	return reservationLayout.print(s, response, result.Reservation)
}

// reserveResponse returns the API's form of an answer, or nil for a failure.
func reserveResponse(result client.Result) *inventoryv1.ReserveResponse {
	refusal, refused := errors.AsType[*client.RefusalError](result.Err)
	switch {
	case result.Reservation.GetState() == client.StateWaiting:
		return &inventoryv1.ReserveResponse{Outcome: inventoryv1.Outcome_OUTCOME_WAITING, Reservation: result.Reservation, Replayed: result.Replayed}
	case result.Err == nil:
		return &inventoryv1.ReserveResponse{Outcome: inventoryv1.Outcome_OUTCOME_RESERVED, Reservation: result.Reservation, Replayed: result.Replayed}
	case !refused:
		return nil
	case refusal.Reservation != nil:
		return &inventoryv1.ReserveResponse{Outcome: refusal.Outcome, Reservation: refusal.Reservation, Replayed: true}
	default:
		return &inventoryv1.ReserveResponse{Outcome: refusal.Outcome, Refusal: refusalMessage(refusal)}
	}
}

func refusalMessage(e *client.RefusalError) *inventoryv1.Refusal {
	message := &inventoryv1.Refusal{
		Sku: e.SKU, Available: e.Available, Held: e.Held, Final: e.Final,
		Limit: e.Limit, BuyerHas: e.BuyerHas, AlreadyWaiting: e.AlreadyWaiting,
		MinPerOrder: e.MinPerOrder, MaxPerOrder: e.MaxPerOrder,
	}
	for _, seat := range e.Seats {
		message.Seats = append(message.Seats, &inventoryv1.Seat{Row: seat.Row, Number: seat.Number, Label: seat.Label})
	}
	return message
}
