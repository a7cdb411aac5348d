package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/bench/checkout"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// warehouses stocks each size in four warehouses, which share one pool with a buyer limit. The
// first two warehouses that a cart names are empty.
var warehouses = checkout.Variant{
	Create: func(ctx context.Context, catalog *client.Catalog, stock int64) error {
		_, _, err := catalog.InitStock(ctx, "shoe", 1000*stock, client.PerBuyerLimit(4))
		for _, size := range checkout.Sizes {
			for place, units := range map[string]int64{"@berlin": 0, "@paris": 0, "": stock, "@rome": stock} {
				_, _, failed := catalog.InitStockWith(ctx, client.NewStock{SKU: size + place, Quantity: units, DrawsFrom: []client.Item{{SKU: "shoe", Quantity: 1}}})
				err = errors.Join(err, failed)
			}
		}
		return err
	},
	Change: func(order *client.Order) {
		size := order.Items[0].SKU
		order.Items[0].SKU, order.Items[0].Alternatives = size+"@berlin", []string{size + "@paris", size, size + "@rome"}
	},
}

// priced gives each hold 100 bytes of metadata, which its payment and its events then carry too.
var priced = checkout.Variant{Change: func(order *client.Order) {
	order.Metadata = map[string]string{"price": "129.00", "currency": "EUR", "basket": strings.Repeat(order.ID, 4)[:72]}
}}

const rowSeats = 50

// largestHall returns the rows of the most seats that a SKU may have.
func largestHall() []client.Row {
	rows := make([]client.Row, inventory.MaxSeats/rowSeats)
	for i := range rows {
		rows[i] = client.Row{Name: fmt.Sprint(i + 1), Seats: rowSeats}
	}
	return rows
}

const largestParty = 3

func partySize() int64 { return 1 + rand.Int64N(largestParty) }

// halls gives each size the most seats that a SKU may have, and sells them to parties of one to
// three. If nearlyFull is set, the best four fifths of the rows are already sold, and so is every
// other block of five seats in the rest.
func halls(nearlyFull bool) checkout.Variant {
	rows := largestHall()
	// A sale that ran out of seats would be timing refusals.
	orders, sold := 200_000, []client.Seat(nil)
	if nearlyFull {
		orders = 12_000
		for i, row := range rows {
			for n := range int32(rowSeats) {
				if i < len(rows)*4/5 || n/5%2 == 0 {
					sold = append(sold, client.Seat{Row: row.Name, Number: n + 1})
				}
			}
		}
	}
	return checkout.Variant{
		Orders: orders,
		Change: func(order *client.Order) { order.Items[0].Quantity = partySize() },
		Create: func(ctx context.Context, catalog *client.Catalog, _ int64) (err error) {
			for _, hall := range checkout.Sizes {
				_, _, err = catalog.InitStockWith(ctx, client.NewStock{SKU: hall, Rows: rows})
				for from := 0; from < len(sold) && err == nil; from += inventory.MaxCartSeats {
					_, err = catalog.Reserve(ctx, client.Order{Items: []client.Item{{SKU: hall, Seats: sold[from:][:inventory.MaxCartSeats]}}})
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}
