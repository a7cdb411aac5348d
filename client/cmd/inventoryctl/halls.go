package main

import (
	"context"
	"errors"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/seating"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const rowSyntax = `A row is a number of seats, or the labels that are printed on them from left to right. A slash is an aisle.

	A=18                      18 seats
	A=4/10/4                  18 seats with two aisles
	A=101..112,114,W1         labels, with ranges such as 1..9, W1..W4 or A..F
	A=19..1:odd/2..20:even    odd numbers left of the aisle, and even ones right of it`

// rowValue is NAME=SEATS.
type rowValue client.Row

func (r *rowValue) UnmarshalText(text []byte) error {
	row, err := seating.ParseRow(string(text))
	*r = rowValue(row)
	return err
}

type rowFlag struct {
	Row []rowValue `sep:"none" placeholder:"NAME=SEATS" help:"A row of seats, such as A=18 or A=9..1:odd/2..10:even. Repeat it for each, best first."`
}

func (f rowFlag) rows() (rows []client.Row) {
	for _, row := range f.Row {
		rows = append(rows, client.Row(row))
	}
	return rows
}

type addRowsCmd struct {
	skuArg
	rowFlag
}

func (addRowsCmd) Help() string {
	return `The rows rank after those that the SKU has, and are on sale at once. Running the same command again changes nothing.

` + rowSyntax + `

Examples:

	inventoryctl add-rows stalls --row={U..W}=4/16/4
	inventoryctl add-rows stalls --row pit=11..1:odd/2..12:even`
}

func (c *addRowsCmd) Validate() error {
	if len(c.Row) == 0 {
		return errors.New("give at least one --row")
	}
	return nil
}

func (c *addRowsCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	stock, added, err := catalog.AddRows(ctx, c.SKU, c.rows()...)
	if err != nil {
		return advise(err, inventoryv1.ErrorReason_ERROR_REASON_SKU_EXISTS, "see `inventoryctl seats`")
	}
	if !added {
		notef("The rows were already there; nothing changed.")
	}
	return stockLayout.print(s, &inventoryv1.AddRowsResponse{Stock: stock, Added: added}, stock)
}

// hallOf returns the SKU that has a SKU's seats: its seated pool if it has one, and otherwise itself.
func hallOf(ctx context.Context, catalog *client.Catalog, sku string) (string, error) {
	var pools []string
	for stock, err := range catalog.ListSKUs(ctx, sku) {
		if err != nil {
			return "", err
		}
		for _, pool := range stock.GetDrawsFrom() {
			pools = append(pools, pool.GetSku())
		}
	}
	for pool, err := range catalog.ListSKUs(ctx, pools...) {
		if err != nil || pool.GetSeated() {
			return pool.GetSku(), err
		}
	}
	return sku, nil
}

// labelledRows returns the names of the rows with labels, among those in which a SKU has its seats.
func labelledRows(ctx context.Context, catalog *client.Catalog, sku string) (map[string]bool, error) {
	hall, err := hallOf(ctx, catalog, sku)
	if err != nil {
		return nil, err
	}
	labelled := map[string]bool{}
	for seats, err := range catalog.WatchSeats(ctx, hall) {
		if err != nil {
			return nil, err
		}
		for _, row := range seats.Rows {
			labelled[row.Name] = len(row.Labels) > 0
		}
		break
	}
	return labelled, nil
}
