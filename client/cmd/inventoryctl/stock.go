package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type skuArg struct {
	SKU string `arg:"" help:"The SKU."`
}

type requestFlag struct {
	RequestID string `placeholder:"ID" help:"A key that makes it safe to run the command again (default: a new one)."`
}

type initCmd struct {
	skuArg
	Quantity *int64     `arg:"" optional:"" help:"The units on offer. Leave it out with --row."`
	Pool     []cartLine `sep:"none" placeholder:"SKU[=UNITS]" help:"A SKU from which each unit also takes this many (default 1). May be repeated."`
	Row      []rowValue `sep:"none" placeholder:"NAME=SEATS" help:"A row of numbered seats. Repeat it for each, best first."`
	ruleFlags
}

func (initCmd) Help() string {
	return `It never resets a sale: running the same command again changes nothing.

Examples:

	inventoryctl init sneaker 100
	inventoryctl init sneaker-gold 10 --limit 1 --open 2030-06-01T10:00+02:00
	inventoryctl init early-bird 200 --pool hall
	inventoryctl init stalls --row=A=18 --row={B..T}=24`
}

func (c *initCmd) Validate() error {
	if c.Quantity == nil && len(c.Row) == 0 {
		return errors.New("give the quantity, or --row for seats")
	}
	return nil
}

func (c *initCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	wanted := client.NewStock{SKU: c.SKU, DrawsFrom: cart(c.Pool), Rules: c.rules()}
	if c.Quantity != nil {
		wanted.Quantity = *c.Quantity
	}
	for _, row := range c.Row {
		wanted.Rows = append(wanted.Rows, client.Row(row))
	}
	stock, created, err := catalog.InitStockWith(ctx, wanted)
	if err != nil {
		return err
	}
	if !created {
		notef("The SKU was already there; nothing changed.")
	}
	return stockLayout.print(s, &inventoryv1.InitStockResponse{Stock: stock, Created: created}, stock)
}

type soldCmd struct {
	SKUs []string `arg:"" name:"sku" help:"The SKUs."`
}

func (soldCmd) Help() string {
	return `It exits with 6 if a SKU is unknown, after showing the others.

Examples:

	inventoryctl sold sneaker
	inventoryctl sold sneaker socks laces
	inventoryctl sold sneaker --json | jq -r .available`
}

func (c *soldCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	if len(c.SKUs) > 1 {
		return stockLayout.list(s, c.listAll(ctx, catalog), "")
	}
	n, err := catalog.GetSold(ctx, c.SKUs[0])
	if err != nil {
		return err
	}
	return stockLayout.print(s, n, &client.Stock{
		Sku: c.SKUs[0], Total: n.GetTotal(), Available: n.GetAvailable(), Held: n.GetHeld(), Sold: n.GetSold(), Shortfall: n.GetShortfall(),
		Waiting: n.GetWaiting(), Shipped: n.GetShipped(), OnHand: n.GetOnHand(),
	})
}

// listAll yields the SKUs that exist, and then an error if any do not.
func (c *soldCmd) listAll(ctx context.Context, catalog *client.Catalog) iter.Seq2[*client.Stock, error] {
	return func(yield func(*client.Stock, error) bool) {
		unknown := map[string]bool{}
		for _, sku := range c.SKUs {
			unknown[sku] = true
		}
		for stock, err := range catalog.ListSKUs(ctx, c.SKUs...) {
			if !yield(stock, err) || err != nil {
				return
			}
			delete(unknown, stock.GetSku())
		}
		if names := slices.Sorted(maps.Keys(unknown)); len(names) > 0 {
			more := when(len(names) > 1, ", and lacks "+plural(len(names)-1, "other"))
			yield(nil, withExit(exitNotFound, fmt.Errorf("catalog %q has no SKU %q%s", catalog.Name(), names[0], more)))
		}
	}
}

type prefixFlag struct {
	Prefix string `placeholder:"TEXT" help:"The SKUs that start so."`
}

// refuseWith fails if there are named SKUs as well as a prefix.
func (f prefixFlag) refuseWith(skus []string) error {
	if len(skus) > 0 && f.Prefix != "" {
		return errors.New("give SKUs or --prefix, not both")
	}
	return nil
}

type listCmd struct {
	SKUs []string `arg:"" optional:"" name:"sku" help:"Only these SKUs. Unknown ones are left out."`
	prefixFlag
}

func (listCmd) Help() string {
	return `Examples:

	inventoryctl list --catalog spring-drop
	inventoryctl list --prefix sneaker-
	inventoryctl list sneaker socks --json`
}

func (c *listCmd) Validate() error { return c.refuseWith(c.SKUs) }

func (c *listCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	if len(c.SKUs) > 0 {
		return stockLayout.list(s, catalog.ListSKUs(ctx, c.SKUs...), "The catalog has none of these SKUs.")
	}
	return stockLayout.list(s, catalog.ListPrefix(ctx, c.Prefix), "The catalog has no SKUs"+when(c.Prefix != "", " that start so")+".")
}

type setTotalCmd struct {
	skuArg
	Total   int64 `arg:"" help:"Units on hand plus units shipped."`
	Version int64 `arg:"" help:"The count's version. It applies only if this is above the SKU's last."`
	reasonFlag
}

func (setTotalCmd) Help() string {
	return `Held and sold units stay as they are.

Examples:

	inventoryctl set-total sneaker 120 7 --reason "ERP sync"`
}

func (c *setTotalCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	stock, applied, err := catalog.SetTotalWith(ctx, client.NewTotal{SKU: c.SKU, Total: c.Total, Version: c.Version, Reason: c.Reason})
	if err != nil {
		return err
	}
	if !applied {
		notef("Version %d is not above the SKU's last; nothing changed.", c.Version)
	}
	return stockLayout.print(s, &inventoryv1.SetTotalResponse{Stock: stock, Applied: applied}, stock)
}

type setOnHandCmd struct {
	skuArg
	OnHand int64     `arg:"" help:"Units on the shelf, those held or sold but not shipped included."`
	At     timeValue `required:"" placeholder:"TIME" help:"When they were counted: a time with its zone, now, or a time ago such as --at=-15m."`
	reasonFlag
}

func (setOnHandCmd) Help() string {
	return `The count is corrected for what has left or reached the shelf since.

Examples:

	inventoryctl set-on-hand sneaker 70 --at 2026-06-01T07:30+02:00`
}

func (c *setOnHandCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	stock, applied, err := catalog.SetOnHand(ctx, client.ShelfCount{SKU: c.SKU, OnHand: c.OnHand, Time: c.At.at, Reason: c.Reason})
	if err != nil {
		return err
	}
	if !applied {
		notef("The SKU has a count from that time or later; nothing changed.")
	}
	return stockLayout.print(s, &inventoryv1.SetTotalResponse{Stock: stock, Applied: applied}, stock)
}

type setRulesCmd struct {
	SKUs []string `arg:"" optional:"" name:"sku" help:"Up to 1,000 SKUs, which change in one step."`
	prefixFlag
	All bool `help:"Every SKU of the catalog."`
	ruleFlags
}

func (setRulesCmd) Help() string {
	return `Rules that you do not name stay as they are.

Examples:

	inventoryctl set-rules sneaker --pause
	inventoryctl set-rules sneaker socks --resume --limit 2 --close none
	inventoryctl set-rules --prefix sneaker- --open +2d`
}

func (c *setRulesCmd) Validate() error {
	switch {
	case countTrue(len(c.SKUs) > 0, c.Prefix != "", c.All) != 1:
		return errors.New("give one of: SKUs, --prefix or --all")
	case len(c.rules()) == 0:
		return errors.New("give --limit, --open, --close, --pause or --resume")
	default:
		return nil
	}
}

func countTrue(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

func (c *setRulesCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) (err error) {
	response := &inventoryv1.SetRulesResponse{Matched: 1}
	switch len(c.SKUs) {
	case 0:
		response.Matched, err = catalog.SetRulesOnPrefix(ctx, c.Prefix, c.rules()...)
	case 1:
		response.Stock, err = catalog.SetRules(ctx, c.SKUs[0], c.rules()...)
	default:
		response.Matched, err = catalog.SetRulesOnSKUs(ctx, c.SKUs, c.rules()...)
	}
	switch {
	case err != nil:
		return err
	case response.GetMatched() == 0:
		return withExit(exitNotFound, fmt.Errorf("catalog %q has no SKU that starts with %q; nothing changed", catalog.Name(), c.Prefix))
	case response.GetStock() != nil:
		return stockLayout.print(s, response, response.GetStock())
	default:
		return s.say(response, "Set the rules of %s.", plural(response.GetMatched(), "SKU"))
	}
}

type deleteStockCmd struct {
	skuArg
	consent
}

func (deleteStockCmd) Help() string {
	return `Examples:

	inventoryctl delete-stock sneakr`
}

func (c *deleteStockCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	what := fmt.Sprintf("SKU %q from catalog %q", c.SKU, catalog.Name())
	return c.deleting(ctx, s, what, "", &inventoryv1.DeleteStockResponse{}, func() error { return catalog.DeleteStock(ctx, c.SKU) })
}
