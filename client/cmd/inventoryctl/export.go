package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
)

type exportCmd struct{}

func (exportCmd) Help() string {
	return `The file is safe to open in a spreadsheet, and import makes the same sale from it: counts, pools, seats and rules, the catalog's included. It has no reservations: those are in a file that backup writes.

Examples:

	inventoryctl export > stock.csv`
}

func (exportCmd) Run(ctx context.Context, s *console) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	catalog := c.Catalog(s.catalogName())
	if s.JSON {
		return stockLayout.list(s, catalog.ListStock(ctx), "")
	}
	// Everything is read before anything is written, so that a failure leaves no file that looks
	// complete.
	sale := &stockfile.Sale{SeatRows: map[string][]client.Row{}}
	if sale.Rules, err = catalogRules(ctx, c, catalog.Name()); err != nil {
		return err
	}
	for stock, err := range catalog.ListStock(ctx) {
		if err == nil && stock.GetSeated() {
			// Rows may have been added since the listing, so the counts are taken from the seat map.
			sku := stock.GetSku()
			stock, sale.SeatRows[sku], err = seatRows(ctx, catalog, sku)
		}
		if err != nil {
			return err
		}
		sale.Stocks = append(sale.Stocks, stock)
	}
	return stockfile.Write(s.out, sale)
}

// catalogRules returns no rules for a catalog that does not exist.
func catalogRules(ctx context.Context, c *client.Client, name string) (stockfile.Rules, error) {
	for info, err := range c.ListCatalogs(ctx) {
		if info.GetName() == name && info.GetError() != nil {
			err = errors.New(info.GetError().GetMessage())
		}
		if err != nil || info.GetName() == name {
			return stockfile.RulesOf(info.GetRules()), err
		}
	}
	return stockfile.Rules{}, nil
}

// seatRows returns a seated SKU and its rows, as they are at one moment.
func seatRows(ctx context.Context, catalog *client.Catalog, sku string) (_ *client.Stock, rows []client.Row, _ error) {
	for seats, err := range catalog.WatchSeats(ctx, sku) {
		if err != nil {
			return nil, nil, err
		}
		for _, row := range seats.Rows {
			rows = append(rows, row.Row)
		}
		return seats.Stock, rows, nil
	}
	return nil, nil, fmt.Errorf("the server sent no seat map of %q", sku)
}
