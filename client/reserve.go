package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Order is one checkout attempt.
type Order struct {
	// ID names the reservation, and makes retries safe. If it is empty, the SDK generates one, which
	// is lost if your process crashes.
	ID    string
	Items []Item
	// Buyer is required where a per-buyer limit applies.
	Buyer string
	// Hold is how long the units are held for Confirm. Zero sells them at once.
	Hold time.Duration
	// Replaces names a live hold to swap for this cart. If the cart is refused, that hold stays. If
	// the hold has expired, this is an ordinary order that also rules out a late payment for it.
	Replaces string
	// IsRetry says that an earlier call with this ID had an unknown outcome. A refusal is then final,
	// so the earlier call cannot take units if it arrives later.
	IsRetry bool
	// Wait is how long the cart may stay on the waiting list if it is sold out or the sale is not yet
	// open. It needs Hold and Buyer.
	Wait time.Duration
	// Metadata is your own data to store with the reservation, such as a price. It may have at most 16
	// keys and 1 KiB.
	Metadata map[string]string
	// Exchange returns sold units and takes this cart in one atomic step.
	Exchange *Exchange
	// Override marks an order by staff, which ignores times, pauses, buyer limits and order sizes, but
	// never exceeds the stock. With tokens it needs the role staff.
	Override bool
	// FromHold names a live hold to take the units or seats from, such as a promoter's block. That
	// hold keeps the rest, and gets them back if this order is released or expires.
	//
	// Upgrade every replica before you use it. One that does not know it sells from the free stock.
	FromHold string
}

// Exchange names sold units to give back for a new cart.
type Exchange struct {
	ReservationID string
	// Items are the units. None means all that remain sold.
	Items []Item
	// Shipped says that shipped units are back on the shelf, and gives those back first. Without it,
	// a shipped unit can only pass to the new sale, where it stays shipped.
	Shipped bool
	// EffectiveTime is when the shipped units came back, and needs Shipped. The zero time means now.
	EffectiveTime time.Time
}

// Result is the answer to one entry of a batch.
type Result struct {
	// Reservation and Err are what Reserve or Confirm would have returned for this entry.
	Reservation *Reservation
	Err         error
	// Replayed says that an earlier attempt with the order's id made the reservation.
	Replayed bool
}

// Reserve takes every line of a cart or none. Sending the same order again
// returns the same reservation. A refusal is a [*RefusalError].
//
// An order with Wait may instead be put on the waiting list. That is no error: the
// reservation is then in [StateWaiting] and has no units yet. See [Catalog.AwaitOffer].
func (c *Catalog) Reserve(ctx context.Context, order Order) (*Reservation, error) {
	j, err := c.reserveJob(&order)
	if err != nil {
		return nil, err
	}
	response, err := sendOne(ctx, j, func(b *batchers) *batcher[reserveEntry, *inventoryv1.ReserveResponse] { return b.reserves })
	if err != nil {
		return nil, err
	}
	result := reserveResult(j.id, response)
	return result.Reservation, result.Err
}

// BatchReserve makes any number of independent reservations and returns a result for each. They
// apply in order, except that one which is retried may apply after later ones. Concurrent calls of
// [Catalog.Reserve] are batched without it.
func (c *Catalog) BatchReserve(ctx context.Context, orders []Order) []Result {
	return sendAll(ctx, c.batchers().reserves, orders, c.reserveJob, reserveResult)
}

func reserveResult(id string, response *inventoryv1.ReserveResponse) Result {
	outcome, refusal := response.GetOutcome(), response.GetRefusal()
	if outcome == inventoryv1.Outcome_OUTCOME_RESERVED || outcome == inventoryv1.Outcome_OUTCOME_WAITING {
		return Result{Reservation: response.GetReservation(), Replayed: response.GetReplayed()}
	}
	return Result{Err: &RefusalError{
		ID:             id,
		Outcome:        outcome,
		SKU:            refusal.GetSku(),
		Available:      refusal.GetAvailable(),
		Held:           refusal.GetHeld(),
		Seats:          seatsOf(refusal.GetSeats()),
		MinPerOrder:    refusal.GetMinPerOrder(),
		MaxPerOrder:    refusal.GetMaxPerOrder(),
		Limit:          refusal.GetLimit(),
		BuyerHas:       refusal.GetBuyerHas(),
		AlreadyWaiting: refusal.GetAlreadyWaiting(),
		Final:          refusal.GetFinal() || outcome == inventoryv1.Outcome_OUTCOME_ENDED,
		Reservation:    response.GetReservation(),
	}}
}

// reserveEntry is a request with storage for its parts, so that the usual cart of one line needs
// no further allocation.
type reserveEntry struct {
	message inventoryv1.ReserveRequest
	line    inventoryv1.Item
	lines   [1]*inventoryv1.Item
	hold    durationpb.Duration
}

type reserveJob = job[reserveEntry, *inventoryv1.ReserveResponse]

// weigh returns the order's weight in a batch. It rejects only what could make a whole batch fail,
// such as an oversized cart. The server checks everything else.
func (o *Order) weigh() (int, error) {
	if len(o.Items) == 0 {
		return 0, fmt.Errorf("items must have 1 to %d lines, not 0", inventory.MaxCartLines)
	}
	items, itemsErr := weighItems("items", o.Items)
	metadata, metadataErr := weighMetadata(o.Metadata)
	exchange, exchangeErr := o.Exchange.weigh()
	weight := items + metadata + exchange
	if o.FromHold != "" {
		weight++ // The weight of the first line leaves no room for one more id.
	}
	return weight, cmp.Or(
		itemsErr, metadataErr, exchangeErr,
		inventory.CheckOptionalText("reservation_id", o.ID),
		inventory.CheckOptionalText("buyer_id", o.Buyer),
		inventory.CheckOptionalText("replaces", o.Replaces),
		inventory.CheckOptionalText("from_hold", o.FromHold),
	)
}

func (e *Exchange) weigh() (int, error) {
	if e == nil {
		return 0, nil
	}
	items, err := weighItems("exchange.items", e.Items)
	return 1 + items, cmp.Or(inventory.CheckText("exchange.reservation_id", e.ReservationID), err)
}

func (c *Catalog) reserveJob(o *Order) (*reserveJob, error) {
	weight, err := o.weigh()
	if o.IsRetry && o.ID == "" {
		err = inventory.Invalidf("a retry needs the ID of the order that it repeats")
	}
	if err != nil {
		return nil, invalid(err)
	}
	j := new(reserveJob)
	j.catalog, j.id, j.weight, j.isRetry = c, orNewID(o.ID), weight, o.IsRetry
	e, m := &j.request, &j.request.message
	m.ReservationId, m.BuyerId, m.Replaces, m.Metadata = j.id, o.Buyer, o.Replaces, maps.Clone(o.Metadata)
	m.Override, m.FromHold = o.Override, o.FromHold
	if len(o.Items) == 1 {
		o.Items[0].fill(&e.line)
		e.lines[0] = &e.line
		m.Items = e.lines[:]
	} else {
		m.Items = itemMessages(o.Items)
	}
	if o.Hold != 0 {
		e.hold.Seconds, e.hold.Nanos = int64(o.Hold/time.Second), int32(o.Hold%time.Second)
		m.Hold = &e.hold
	}
	if o.Wait != 0 {
		m.Wait = durationpb.New(o.Wait)
	}
	if o.Exchange != nil {
		m.Exchange = &inventoryv1.Exchange{
			ReservationId: o.Exchange.ReservationID, Items: itemMessages(o.Exchange.Items),
			Shipped: o.Exchange.Shipped, EffectiveTime: timestampOrNil(o.Exchange.EffectiveTime),
		}
	}
	return j, nil
}

func (c *Client) sendReserves(ctx context.Context, jobs []*reserveJob, counter *sendCounter) *Error {
	requests := make([]*inventoryv1.ReserveRequest, len(jobs))
	for i, j := range jobs {
		requests[i] = &j.request.message
		requests[i].Catalog, requests[i].IsRetry = j.catalog.name, j.isRetry
	}
	response, err := c.api.BatchReserve(ctx, &inventoryv1.BatchReserveRequest{Requests: requests}, counter.option())
	return storeResults(jobs, counter, err, response, (*inventoryv1.BatchReserveResult).GetResponse)
}
