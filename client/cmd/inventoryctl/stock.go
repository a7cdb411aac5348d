package main

import (
	"context"
	"errors"
	"fmt"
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

type soldCmd struct{ skuArg }

func (soldCmd) Help() string {
	return `Examples:

	inventoryctl sold sneaker
	inventoryctl sold sneaker --json | jq -r .available`
}

func (c *soldCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	n, err := catalog.GetSold(ctx, c.SKU)
	if err != nil {
		return err
	}
	return stockLayout.print(s, n, &client.Stock{
		Sku: c.SKU, Total: n.GetTotal(), Available: n.GetAvailable(), Held: n.GetHeld(), Sold: n.GetSold(), Shortfall: n.GetShortfall(),
		Waiting: n.GetWaiting(), Shipped: n.GetShipped(), OnHand: n.GetOnHand(),
	})
}

type prefixFlag struct {
	Prefix string `placeholder:"TEXT" help:"The SKUs that start so."`
}

type listCmd struct{ prefixFlag }

func (listCmd) Help() string {
	return `Examples:

	inventoryctl list --catalog spring-drop
	inventoryctl list --prefix sneaker-`
}

func (c listCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	return stockLayout.list(s, catalog.ListPrefix(ctx, c.Prefix), "The catalog has no SKUs"+when(c.Prefix != "", " that start so")+".")
}

type adjustCmd struct {
	skuArg
	Add    int64  `xor:"delta" required:"" placeholder:"UNITS" help:"Units to add."`
	Remove int64  `xor:"delta" required:"" placeholder:"UNITS" help:"Units to remove."`
	Expect *int64 `placeholder:"UNITS" help:"Apply only while exactly this many are available."`
	reasonFlag
	requestFlag
}

func (adjustCmd) Help() string {
	return `Examples:

	inventoryctl adjust sneaker --add 50 --request-id delivery-1042
	inventoryctl adjust sneaker --remove 2 --reason "water damage"`
}

func (c *adjustCmd) Validate() error {
	if c.Add < 0 || c.Remove < 0 {
		return errors.New("--add and --remove take a positive number")
	}
	return nil
}

func (c *adjustCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	stock, replayed, err := catalog.AdjustStock(ctx, client.Adjustment{
		SKU: c.SKU, Delta: c.Add - c.Remove, RequestID: c.RequestID, ExpectedAvailable: c.Expect, Reason: c.Reason,
	})
	if err != nil {
		return settle(advise(err, inventoryv1.ErrorReason_ERROR_REASON_STALE_COUNT, "check --expect, and leave out --request-id or give a new one"), "--request-id")
	}
	if replayed {
		notef("This request had been applied already; these are the counts from then.")
	}
	return stockLayout.print(s, &inventoryv1.AdjustStockResponse{Stock: stock, Replayed: replayed}, stock)
}

type setTotalCmd struct {
	skuArg
	Total   int64 `arg:"" help:"Units on hand plus units shipped."`
	Version int64 `arg:"" help:"The count's version. It applies only if this is above the SKU's last."`
}

func (setTotalCmd) Help() string {
	return `Held and sold units stay as they are.

Examples:

	inventoryctl set-total sneaker 120 7`
}

func (c *setTotalCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	stock, applied, err := catalog.SetTotal(ctx, c.SKU, c.Total, c.Version)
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
}

func (setOnHandCmd) Help() string {
	return `The count is corrected for what has left or reached the shelf since.

Examples:

	inventoryctl set-on-hand sneaker 70 --at 2026-06-01T07:30+02:00`
}

func (c *setOnHandCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	stock, applied, err := catalog.SetOnHand(ctx, client.ShelfCount{SKU: c.SKU, OnHand: c.OnHand, Time: c.At.at})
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
