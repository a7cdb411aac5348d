package main

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/client"
)

type watchCmd struct {
	SKUs []string `arg:"" optional:"" name:"sku" help:"Up to 1,000 SKUs (default: the whole catalog, later SKUs included)."`
	prefixFlag
}

func (watchCmd) Help() string {
	return `A terminal shows the counts, the sell rate and a bar for each SKU. A pipe gets a line for each change. Ctrl-C ends it.

Examples:

	inventoryctl watch
	inventoryctl watch --prefix sneaker-
	inventoryctl watch sneaker socks --json`
}

func (c *watchCmd) Validate() error { return c.refuseWith(c.SKUs) }

func (c *watchCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	stream := func(ctx context.Context) iter.Seq2[*client.StockChanges, error] {
		if len(c.SKUs) == 0 {
			return withAllDeletions(catalog.WatchPrefix(ctx, c.Prefix))
		}
		return func(yield func(*client.StockChanges, error) bool) {
			catalog.WatchStock(ctx, c.SKUs...)(func(stocks []*client.Stock, err error) bool {
				return yield(&client.StockChanges{Stocks: stocks}, err)
			})
		}
	}
	if _, _, ok := screenSize(); ok && !s.JSON {
		return unlessInterrupted(ctx, showLive(ctx, s, stream, newBoard()))
	}
	return unlessInterrupted(ctx, printChanges(s, stream(ctx)))
}

// withAllDeletions adds to a stream the deletions that happened while it was broken: the SKUs that
// are missing from a new full listing.
func withAllDeletions(stream iter.Seq2[*client.StockChanges, error]) iter.Seq2[*client.StockChanges, error] {
	return func(yield func(*client.StockChanges, error) bool) {
		known, missing := map[string]bool{}, map[string]bool{}
		for changes, err := range stream {
			if changes.GetRestart() {
				missing = maps.Clone(known)
			}
			for _, stock := range changes.GetStocks() {
				known[stock.GetSku()] = true
				delete(missing, stock.GetSku())
			}
			if err == nil && !changes.GetMore() {
				changes.Deleted, missing = slices.AppendSeq(changes.Deleted, maps.Keys(missing)), nil
			}
			for _, sku := range changes.GetDeleted() {
				delete(known, sku)
			}
			if !yield(changes, err) {
				return
			}
		}
	}
}

func printChanges(s *console, stream iter.Seq2[*client.StockChanges, error]) error {
	for changes, err := range stream {
		now := time.Now().Format(time.RFC3339)
		for _, stock := range changes.GetStocks() {
			err = errors.Join(err, s.say(stock, "%s  %s  %s", now, stock.GetSku(), countsText(stock)))
		}
		for _, sku := range changes.GetDeleted() {
			err = errors.Join(err, s.say(struct {
				SKU     string `json:"sku"`
				Deleted bool   `json:"deleted"`
			}{sku, true}, "%s  %s  deleted", now, sku))
		}
		if err = errors.Join(err, s.out.Flush()); err != nil {
			return err
		}
	}
	return nil
}
