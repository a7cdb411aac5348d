package checkout

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// caller serves one buyer after another.
type caller struct {
	*Sale
	random *rand.Rand
	// buyer rises in steps of the number of callers, so no two callers use the same buyer id.
	buyer uint32
	order client.Order

	unpaid    []placed
	lastPaid  *client.Reservation
	paidIn    *shop
	refusals  int64
	latencies []time.Duration
}

// placed is a hold together with its catalog.
type placed struct {
	shop *shop
	id   string
}

func newCaller(s *Sale, number int) *caller {
	return &caller{Sale: s, random: rand.New(rand.NewPCG(uint64(number), 0)), buyer: uint32(number)}
}

func (c *caller) prepare(ctx context.Context, holds int) error {
	for range holds {
		if err := c.hold(ctx); err != nil {
			return err
		}
	}
	c.refusals = 0
	return nil
}

func (c *caller) sell(ctx context.Context, end time.Time) error {
	for sent := time.Now(); ; {
		if err := c.hold(ctx); err != nil {
			return err
		}
		now := time.Now()
		c.latencies = append(c.latencies, now.Sub(sent))
		if len(c.unpaid) > 0 {
			if err := c.pay(ctx); err != nil {
				return err
			}
			now = time.Now()
		}
		if sent = now; now.After(end) || len(c.latencies) == c.config.Orders/c.config.Callers {
			return nil
		}
	}
}

func (c *caller) nextBuyer() string {
	const scatter = 2654435761 // odd, so that different numbers stay different
	if c.buyer += uint32(c.config.Callers); c.config.Buyers > 0 {
		c.buyer = uint32(c.random.IntN(c.config.Buyers))
	}
	return string(strconv.AppendUint(append(make([]byte, 0, 16), "buyer-"...), uint64(c.buyer*scatter), 16))
}

// nextCart has one unit of each of some SKUs, in the order of their names.
func (c *caller) nextCart() []client.Item {
	cart := c.order.Items[:0]
	for lines := 1 + c.random.IntN(max(1, c.config.MaxLines)); len(cart) < lines; {
		sku := c.skus[c.random.IntN(len(c.skus))]
		if at, has := slices.BinarySearchFunc(cart, sku, func(line client.Item, sku string) int { return strings.Compare(line.SKU, sku) }); !has {
			cart = slices.Insert(cart, at, client.Item{SKU: sku, Quantity: 1})
		}
	}
	return cart
}

func (c *caller) hold(ctx context.Context) error {
	own := c.shops[c.random.IntN(len(c.shops))]
	c.order = client.Order{ID: client.NewID(), Buyer: c.nextBuyer(), Hold: holdFor, Items: c.nextCart()}
	first := c.order.Items[0].SKU
	if c.config.Change != nil {
		c.config.Change(&c.order)
	}
	hold, err := own.calls.reserve(ctx, c.order)
	switch {
	case err != nil:
		return err
	case hold == nil:
		c.refusals++
		own.tallyOf(first).soldOut.Store(true)
		return nil
	case hold.State != client.StateHeld || hold.ReservationId != c.order.ID || hold.BuyerId != c.order.Buyer || len(hold.Items) == 0,
		hold.FromHold != c.order.FromHold:
		return fmt.Errorf("the order %+v was answered with %v", c.order, hold)
	}
	if hold.FromHold == "" { // Otherwise the units were counted with the hold that they came from.
		for _, line := range hold.Items {
			own.tallyOf(line.Sku).taken.Add(line.Quantity)
		}
	}
	c.unpaid = append(c.unpaid, placed{own, c.order.ID})
	return nil
}

func (c *caller) pay(ctx context.Context) error {
	i, last := c.random.IntN(len(c.unpaid)), len(c.unpaid)-1
	hold := c.unpaid[i]
	c.unpaid[i], c.unpaid = c.unpaid[last], c.unpaid[:last]
	sale, err := hold.shop.calls.confirm(ctx, hold.id)
	if err != nil {
		return err
	}
	if sale.GetState() != client.StateSold || sale.ReservationId != hold.id {
		return fmt.Errorf("the payment of %s was answered with %v", hold.id, sale)
	}
	for _, line := range sale.Items {
		hold.shop.tallyOf(line.Sku).paid.Add(line.Quantity)
	}
	c.lastPaid, c.paidIn = sale, hold.shop
	return nil
}

// calls is a way to reach the server.
type calls interface {
	// reserve returns nil for "sold out", and a *client.RefusalError for any other refusal.
	reserve(ctx context.Context, order client.Order) (*client.Reservation, error)
	confirm(ctx context.Context, id string) (*client.Reservation, error)
}

type sdkCalls struct{ catalog *client.Catalog }

func (s sdkCalls) reserve(ctx context.Context, order client.Order) (*client.Reservation, error) {
	hold, err := s.catalog.Reserve(ctx, order)
	if outcome(err) == inventoryv1.Outcome_OUTCOME_SOLD_OUT {
		err = nil
	}
	return hold, err
}

func (s sdkCalls) confirm(ctx context.Context, id string) (*client.Reservation, error) {
	return s.catalog.Confirm(ctx, id)
}

func outcome(err error) inventoryv1.Outcome {
	if refusal, ok := errors.AsType[*client.RefusalError](err); ok {
		return refusal.Outcome
	}
	return inventoryv1.Outcome_OUTCOME_UNSPECIFIED
}

type unaryCalls struct {
	api     inventoryv1.InventoryServiceClient
	catalog string
}

func (u unaryCalls) reserve(ctx context.Context, order client.Order) (*client.Reservation, error) {
	request := &inventoryv1.ReserveRequest{Catalog: u.catalog, ReservationId: order.ID, BuyerId: order.Buyer, Hold: durationpb.New(order.Hold)}
	for _, line := range order.Items {
		request.Items = append(request.Items, &inventoryv1.Item{Sku: line.SKU, Quantity: line.Quantity})
	}
	response, err := u.api.Reserve(ctx, request)
	switch {
	case err != nil || response.Outcome == inventoryv1.Outcome_OUTCOME_SOLD_OUT:
		return nil, err
	case response.Outcome != inventoryv1.Outcome_OUTCOME_RESERVED:
		return nil, &client.RefusalError{ID: order.ID, Outcome: response.Outcome}
	}
	return response.Reservation, nil
}

func (u unaryCalls) confirm(ctx context.Context, id string) (*client.Reservation, error) {
	response, err := u.api.Confirm(ctx, &inventoryv1.ConfirmRequest{Catalog: u.catalog, ReservationId: id})
	return response.GetReservation(), err
}
