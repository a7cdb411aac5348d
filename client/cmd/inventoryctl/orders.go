package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// catalogsAtOnce is how many catalogs are searched at a time.
const catalogsAtOnce = 32

// buyerOrder is a reservation with its catalog, and what went wrong in cancelling it.
type buyerOrder struct {
	*client.Reservation
	catalog *client.Catalog
	err     error
}

// buyerSearch says where to look for a buyer's orders.
type buyerSearch struct {
	AllCatalogs bool `short:"A" help:"Look for the buyer in every catalog."`
}

// find returns the buyer's orders, oldest first. With an error it still returns
// those of the catalogs that could be searched.
func (b *buyerSearch) find(ctx context.Context, s *console, buyer string) ([]buyerOrder, error) {
	// As a filter, the empty buyer would match everybody's orders.
	if err := inventory.CheckText("the buyer", buyer); err != nil {
		return nil, withExit(exitUsage, err)
	}
	catalogs, err := b.catalogs(ctx, s)
	if err != nil {
		return nil, err
	}
	found := make([][]buyerOrder, len(catalogs))
	var searches errgroup.Group
	searches.SetLimit(catalogsAtOnce)
	for i, catalog := range catalogs {
		searches.Go(func() error {
			for r, err := range catalog.ListReservations(ctx, client.Filter{Buyer: buyer}) {
				if err == nil {
					found[i] = append(found[i], buyerOrder{Reservation: r, catalog: catalog})
				} else if !b.AllCatalogs || !errors.Is(err, client.ErrNotFound) { // One may be deleted meanwhile.
					return fmt.Errorf("searching catalog %q: %w", catalog.Name(), err)
				}
			}
			return nil
		})
	}
	err = searches.Wait()
	orders := slices.Concat(found...)
	slices.SortFunc(orders, func(a, b buyerOrder) int {
		return cmp.Or(a.GetCreateTime().AsTime().Compare(b.GetCreateTime().AsTime()), strings.Compare(a.GetReservationId(), b.GetReservationId()))
	})
	return orders, err
}

func (b *buyerSearch) catalogs(ctx context.Context, s *console) (catalogs []*client.Catalog, _ error) {
	if b.AllCatalogs && s.Catalog != nil {
		return nil, withExit(exitUsage, errors.New("give --catalog or --all-catalogs, not both"))
	}
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	if !b.AllCatalogs {
		return []*client.Catalog{c.Catalog(s.catalogName())}, nil
	}
	for info, err := range c.ListCatalogs(ctx) {
		if err != nil {
			return nil, err
		}
		catalogs = append(catalogs, c.Catalog(info.GetName()))
	}
	return catalogs, nil
}

func printOrders(s *console, orders []buyerOrder) error {
	if !s.JSON {
		tabulateOrders(s.out, orders)
		return nil
	}
	for _, order := range orders {
		line := struct {
			Catalog     string   `json:"catalog"`
			Reservation apiJSON  `json:"reservation"`
			Error       *apiJSON `json:"error,omitempty"`
		}{Catalog: order.catalog.Name(), Reservation: apiJSON{order.Reservation}}
		if order.err != nil {
			line.Error = &apiJSON{errorMessage(order.err)}
		}
		if err := s.printJSON(line); err != nil {
			return err
		}
	}
	return nil
}

func tabulateOrders(out *bufio.Writer, orders []buyerOrder) {
	table := display.NewTable(out, append([]display.Column{{Title: "MADE"}, {Title: "CATALOG"}}, reservationLayout.columns...)...)
	for _, order := range orders {
		cells := append([]string{timeText(order.GetCreateTime()), order.catalog.Name()}, reservationLayout.cells(order.Reservation)...)
		if order.err != nil {
			cells[len(cells)-1] = order.warning() + ": " + explain(order.err)
		}
		table.Row(cells...)
	}
	table.Flush()
}

type ordersCmd struct {
	Buyer string `arg:"" help:"The buyer's id."`
	buyerSearch
}

func (ordersCmd) Help() string {
	return `Examples:

	inventoryctl orders ada --all-catalogs`
}

func (c *ordersCmd) Run(ctx context.Context, s *console) error {
	orders, err := c.find(ctx, s, c.Buyer)
	if len(orders) == 0 && err == nil && !s.JSON {
		notef("The buyer has no orders.")
	}
	return errors.Join(err, printOrders(s, orders))
}
