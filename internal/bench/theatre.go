package bench

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/bench/checkout"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
)

// theatre compares a theatre's ways to sell seats with the checkout of plain seats. All of them
// have the same halls, parties and number of orders.
func theatre(scale float64) []scenario {
	viaSDK, _ := realCheckout(scale)
	timed := max(viaSDK.checkout.Callers, int(100_000*min(scale, 1)))
	// The unpaid holds are rounded up to the same number for each caller.
	orders := timed + viaSDK.checkout.Unpaid + viaSDK.checkout.Callers
	selling := func(label string, v checkout.Variant) side {
		v.Orders = timed
		return viaSDK.with(label, withVariant(v))
	}
	plain := selling("seats", halls(false))
	return []scenario{
		against("checkout-block", "Real checkout of seats from a block of 1,000", selling("a block", blocks(orders)), plain),
		against("checkout-seated-pool", "Real checkout of one ticket type on a seated pool", selling("a seated pool", adultTickets), plain),
		against("checkout-ticket-types", "Real checkout of adult and child tickets in one hall", selling("ticket types", ticketTypes), plain),
		against("checkout-codes", "Real checkout of codes, each a hold of its own", selling("codes", presaleCodes(orders)), plain),
	}
}

// ticketTypes sells each hall as adult and child tickets. A party of two or three has one child.
var ticketTypes = checkout.Variant{
	Create: func(ctx context.Context, catalog *client.Catalog, stock int64) error {
		err := halls(false).Create(ctx, catalog, stock)
		for _, hall := range checkout.Sizes {
			for _, sku := range []string{hall + "/adult", hall + "/child"} {
				ticket := client.NewStock{SKU: sku, Quantity: inventory.MaxSeats, DrawsFrom: []client.Item{{SKU: hall, Quantity: 1}}}
				err = errors.Join(err, errOf2(catalog.InitStockWith(ctx, ticket)))
			}
		}
		return err
	},
	Change: func(order *client.Order) {
		hall, size := order.Items[0].SKU, partySize()
		order.Items[0] = client.Item{SKU: hall + "/adult", Quantity: max(1, size-1)}
		if size > 1 {
			order.Items = append(order.Items, client.Item{SKU: hall + "/child", Quantity: 1})
		}
	},
}

// adultTickets is ticketTypes with no children, so that each cart has one line like those of plain seats.
var adultTickets = checkout.Variant{
	Create: ticketTypes.Create,
	Change: func(order *client.Order) {
		order.Items[0] = client.Item{SKU: order.Items[0].SKU + "/adult", Quantity: partySize()}
	},
}

// holdID and hallOf name the holds that staff make, which go to the halls in turn.
func holdID(n int) string { return "hold-" + strconv.Itoa(n) }
func hallOf(n int) string { return checkout.Sizes[n%len(checkout.Sizes)] }

// setAside creates the halls, and has staff make a number of holds in them.
func setAside(ctx context.Context, catalog *client.Catalog, holds, callers int, line func(n int) client.Item) error {
	if err := halls(false).Create(ctx, catalog, 0); err != nil {
		return err
	}
	return parallel.Each(ctx, holds, callers, func(ctx context.Context, n int) error {
		return errOf(catalog.Reserve(ctx, client.Order{ID: holdID(n), Items: []client.Item{line(n)}, Hold: time.Hour, Override: true}))
	})
}

// blocks has all buyers draw on one block of whole rows, and then on the next.
func blocks(orders int) checkout.Variant {
	const (
		blockRows = inventory.MaxCartSeats / rowSeats
		// drawn is how many seats of a block are sold. The rest are too scattered for every party to fit.
		drawn = inventory.MaxCartSeats * 9 / 10
		// One block's worth of each hall stays free, for the check of the buyer limit.
		blocksInAHall = inventory.MaxSeats/inventory.MaxCartSeats - 1
	)
	var seats atomic.Int64
	return checkout.Variant{
		Create: func(ctx context.Context, catalog *client.Catalog, _ int64) error {
			seats.Store(0)
			rows, needed := largestHall(), min(1+orders*largestParty/drawn, blocksInAHall*len(checkout.Sizes))
			return setAside(ctx, catalog, needed, 4, func(n int) client.Item {
				line := client.Item{SKU: hallOf(n)}
				for _, row := range rows[n/len(checkout.Sizes)*blockRows:][:blockRows] {
					for i := range row.Seats {
						line.Seats = append(line.Seats, row.Seat(i+1))
					}
				}
				return line
			})
		},
		Change: func(order *client.Order) {
			size := partySize()
			n := int((seats.Add(size) - 1) / drawn)
			order.FromHold, order.Items[0] = holdID(n), client.Item{SKU: hallOf(n), Quantity: size}
		},
	}
}

// presaleCodes gives each order a hold of its own, with the seats for its party.
func presaleCodes(orders int) checkout.Variant {
	var redeemed atomic.Int64
	line := func(n int) client.Item {
		return client.Item{SKU: hallOf(n), Quantity: int64(1 + n/len(checkout.Sizes)%largestParty)}
	}
	return checkout.Variant{
		Create: func(ctx context.Context, catalog *client.Catalog, _ int64) error {
			redeemed.Store(0)
			return setAside(ctx, catalog, orders, 1_000, line)
		},
		Change: func(order *client.Order) {
			n := int(redeemed.Add(1) - 1)
			order.FromHold, order.Items[0] = holdID(n), line(n)
		},
	}
}
