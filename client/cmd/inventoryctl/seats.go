package main

import (
	"context"
	"errors"
	"iter"
	"math"
	"reflect"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

type seatsCmd struct {
	skuArg
	Watch bool `short:"w" help:"Keep the map up to date until Ctrl-C. A pipe gets each row that changes."`
}

func (seatsCmd) Help() string {
	return `In a terminal the map shrinks to fit, and a shade then shows how full a block of seats is. A pipe gets every seat, with any labels and aisles. ` +
		`A SKU that draws from a seated pool shows the map of that pool.

Examples:

	inventoryctl seats stalls --watch
	inventoryctl seats stalls | less -S
	inventoryctl seats stalls --json | jq -c 'select(.row == "C") | .free'`
}

func (c *seatsCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	hall, err := hallOf(ctx, catalog, c.SKU)
	if err != nil {
		return err
	}
	stream := func(ctx context.Context) iter.Seq2[*client.SeatMap, error] { return catalog.WatchSeats(ctx, hall) }
	width, height, onScreen := screenSize()
	if onScreen = onScreen && !s.JSON; onScreen && c.Watch {
		return unlessInterrupted(ctx, showLive(ctx, s, stream, new(seatMapView)))
	}
	var shown []client.RowMap
	for seats, err := range stream(ctx) {
		switch {
		case err != nil && c.Watch:
			return unlessInterrupted(ctx, err)
		case err != nil:
			return err
		case onScreen:
			(&seatMapView{seats}).draw(s.out, time.Now(), width, height-2) // less the prompts
		default:
			err = printRows(s, seats.Rows, changedRows(shown, seats.Rows))
		}
		if err = errors.Join(err, s.out.Flush()); err != nil || !c.Watch {
			return err
		}
		shown = seats.Rows
	}
	return nil
}

func changedRows(before, now []client.RowMap) (changed []client.RowMap) {
	for i, row := range now {
		if i >= len(before) || !reflect.DeepEqual(before[i], row) {
			changed = append(changed, row)
		}
	}
	return changed
}

// printRows writes some rows of a hall, seat by seat.
func printRows(s *console, hall, rows []client.RowMap) error {
	if !s.JSON {
		styleFor(hall, 1, math.MaxInt32).drawRows(s.out, rows, inventory.MaxTextBytes)
		return nil
	}
	for _, row := range rows {
		line := struct {
			Row    string   `json:"row"`
			Seats  int32    `json:"seats"`
			Free   []int32  `json:"free"`
			Labels []string `json:"labels,omitempty"`
			Aisles []int32  `json:"aisles,omitempty"`
		}{row.Name, row.Seats, freeSeats(row), row.Labels, row.Aisles}
		if err := s.printJSON(line); err != nil {
			return err
		}
	}
	return nil
}
