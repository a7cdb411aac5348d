package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// adjustmentFlags are the flags that adjust and transfer share.
type adjustmentFlags struct {
	effectiveFlag
	AllowShortfall bool `help:"Remove the units although fewer are free, which leaves a shortfall."`
	reasonFlag
	requestFlag
}

type adjustCmd struct {
	Args   []string `arg:"" name:"sku[=change]" help:"A SKU with --add or --remove. Or up to 1,000 changes such as socks=+5 and laces=-2, which apply in one step."`
	Add    *int64   `xor:"delta" placeholder:"UNITS" help:"Units to add."`
	Remove *int64   `xor:"delta" placeholder:"UNITS" help:"Units to remove."`
	Expect *int64   `placeholder:"UNITS" help:"Apply only while exactly this many are available. Needs --add or --remove."`
	adjustmentFlags
}

func (adjustCmd) Help() string {
	return `If a SKU was created, counted or given a total after --at, that has the units already, and its counts stay as they are.

Examples:

	inventoryctl adjust sneaker --add 50 --request-id delivery-1042 --at 2026-06-01T07:30+02:00
	inventoryctl adjust sneaker --remove 2 --allow-shortfall --reason "water damage"
	inventoryctl adjust sneaker=+50 socks=+200 laces=-3 --request-id delivery-1043`
}

// units returns the value of --add or --remove, or nil if the arguments have the changes.
func (c *adjustCmd) units() *int64 { return cmp.Or(c.Add, c.Remove) }

func (c *adjustCmd) Validate() error {
	switch units := c.units(); {
	case units == nil && c.Expect != nil:
		return errors.New("--expect needs --add or --remove")
	case units != nil && *units <= 0:
		return errors.New("--add and --remove take a positive number")
	case units != nil && len(c.Args) > 1:
		return errors.New("--add and --remove take one SKU; for several, write each as SKU=+UNITS or SKU=-UNITS")
	default:
		return nil
	}
}

func (c *adjustCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	if c.units() == nil {
		lines, err := parseChanges(c.Args)
		if err != nil {
			return withExit(exitUsage, err)
		}
		return c.applyLines(ctx, s, catalog, lines)
	}
	delta := *c.units()
	if c.Remove != nil {
		delta = -delta
	}
	stock, replayed, err := catalog.AdjustStock(ctx, client.Adjustment{
		SKU: c.Args[0], Delta: delta, ExpectedAvailable: c.Expect,
		RequestID: c.RequestID, Reason: c.Reason, EffectiveTime: c.At.at, AllowShortfall: c.AllowShortfall,
	})
	err = advise(err, inventoryv1.ErrorReason_ERROR_REASON_STALE_COUNT, "check --expect, and leave out --request-id or give a new one")
	return c.print(s, &inventoryv1.AdjustStockResponse{Stock: stock, Replayed: replayed}, err, stock)
}

// parseChanges reads arguments of the form SKU=+UNITS or SKU=-UNITS. The sign is required, because
// socks=5 reads as if it set the count.
func parseChanges(args []string) ([]client.AdjustmentLine, error) {
	lines := make([]client.AdjustmentLine, len(args))
	for i, arg := range args {
		sku, change, _ := cutLast(arg, "=")
		delta, err := strconv.ParseInt(change, 10, 64)
		if err != nil || delta == 0 || !strings.ContainsAny(change, "+-") {
			return nil, fmt.Errorf("%q is not SKU=+UNITS or SKU=-UNITS, and there is no --add or --remove", arg)
		}
		lines[i] = client.AdjustmentLine{SKU: sku, Delta: delta}
	}
	return lines, nil
}

func (f *adjustmentFlags) applyLines(ctx context.Context, s *console, catalog *client.Catalog, lines []client.AdjustmentLine) error {
	stocks, replayed, err := catalog.BatchAdjustStock(ctx, client.BatchAdjustment{
		Lines: lines, RequestID: f.RequestID, Reason: f.Reason, EffectiveTime: f.At.at, AllowShortfall: f.AllowShortfall,
	})
	return f.print(s, &inventoryv1.BatchAdjustStockResponse{Stocks: stocks, Replayed: replayed}, err, stocks...)
}

// adjustResponse is the answer to one adjustment or to a batch.
type adjustResponse interface {
	proto.Message
	GetReplayed() bool
}

func (f *adjustmentFlags) print(s *console, response adjustResponse, err error, stocks ...*client.Stock) error {
	if err != nil {
		err = advise(err, inventoryv1.ErrorReason_ERROR_REASON_INSUFFICIENT_STOCK, "see --allow-shortfall")
		return settle(err, "--request-id")
	}
	if response.GetReplayed() {
		notef("This request had been applied already; these are the counts from then.")
	}
	return stockLayout.print(s, response, stocks...)
}

type transferCmd struct {
	From  string `arg:"" help:"The SKU that loses the units."`
	To    string `arg:"" help:"The SKU that gets them."`
	Units int64  `arg:"" help:"How many."`
	adjustmentFlags
}

func (transferCmd) Help() string {
	return `Both SKUs change in one step, or neither does. It exits with 3 if too few units are free.

Examples:

	inventoryctl transfer berlin/sneaker paris/sneaker 20 --request-id transfer-88`
}

func (c *transferCmd) Validate() error {
	if c.Units <= 0 || c.From == c.To {
		return errors.New("give two different SKUs and a positive number of units")
	}
	return nil
}

func (c *transferCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	return c.applyLines(ctx, s, catalog, []client.AdjustmentLine{{SKU: c.From, Delta: -c.Units}, {SKU: c.To, Delta: c.Units}})
}
