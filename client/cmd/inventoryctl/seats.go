package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

type seatsCmd struct {
	skuArg
	Watch bool `short:"w" help:"Keep the map up to date until Ctrl-C. A pipe gets each row that changes."`
}

func (seatsCmd) Help() string {
	return `In a terminal the map shrinks to fit, and a shade then shows how full a block of seats is. A pipe gets every seat.

Examples:

	inventoryctl seats stalls --watch
	inventoryctl seats stalls | less -S
	inventoryctl seats stalls --json | jq -c 'select(.row == "C") | .free'`
}

func (c *seatsCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	stream := func(ctx context.Context) iter.Seq2[*client.SeatMap, error] { return catalog.WatchSeats(ctx, c.SKU) }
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
			err = printRows(s, changedRows(shown, seats.Rows))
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
		if i >= len(before) || !reflect.DeepEqual(before[i].Row, row.Row) || !bytes.Equal(before[i].Free, row.Free) {
			changed = append(changed, row)
		}
	}
	return changed
}

// printRows writes rows seat by seat.
func printRows(s *console, rows []client.RowMap) error {
	if !s.JSON {
		drawRows(s.out, rows, block{1, 1}, inventory.MaxTextBytes)
		return nil
	}
	for _, row := range rows {
		line := struct {
			Row   string  `json:"row"`
			Seats int32   `json:"seats"`
			Free  []int32 `json:"free"`
		}{row.Name, row.Seats, []int32{}}
		for number := int32(1); number <= row.Seats; number++ {
			if row.IsFree(number) {
				line.Free = append(line.Free, number)
			}
		}
		if err := s.printJSON(line); err != nil {
			return err
		}
	}
	return nil
}

// block is how many rows, and seats of each, one character of a map stands for.
type block struct{ rows, seats int }

// seatMapView is a seat map that shrinks to fit a screen.
type seatMapView struct{ *client.SeatMap }

func (v *seatMapView) update(seats *client.SeatMap) { v.SeatMap = seats }

func (v *seatMapView) draw(out *bufio.Writer, _ time.Time, width, height int) {
	if v.SeatMap == nil {
		return
	}
	b := block{rows: perCell(len(v.Rows), height-3)} // less the counts, the heading and the key
	nameWidth := len("ROW")
	for rows := range slices.Chunk(v.Rows, b.rows) {
		nameWidth = max(nameWidth, uniseg.StringWidth(rowsName(rows, width/4)))
	}
	b.seats = perCell(longestRow(v.Rows), width-nameWidth-len("  100000  "))
	key := "· free  █ taken"
	if b != (block{1, 1}) {
		key = fmt.Sprintf("· free  ░▒▓ partly taken  █ taken  (each is %s by %s)", plural(b.rows, "row"), plural(b.seats, "seat"))
	}
	fmt.Fprintln(out, display.Safe(v.Stock.GetSku()+"  "+countsText(v.Stock)))
	drawRows(out, v.Rows, b, width/4)
	fmt.Fprintln(out, key)
}

// perCell returns how many of n things must share each cell, so that they fit in a number of
// cells.
func perCell(n, places int) int { return max(1, (n+max(1, places)-1)/max(1, places)) }

func longestRow(rows []client.RowMap) (seats int) {
	for _, row := range rows {
		seats = max(seats, int(row.Seats))
	}
	return seats
}

func rowsName(rows []client.RowMap, width int) string {
	name := func(row client.RowMap, width int) string { return display.Shorten(display.Safe(row.Name), width) }
	if len(rows) == 1 {
		return name(rows[0], width)
	}
	return name(rows[0], width/2) + "–" + name(rows[len(rows)-1], width/2)
}

// drawRows draws seat 1 of each row on the left, so that a seat can be counted off.
func drawRows(out *bufio.Writer, all []client.RowMap, b block, nameWidth int) {
	table := display.NewTable(out, display.Column{Title: "ROW"}, display.Column{Title: "FREE", Number: true}, display.Column{Title: ruler(longestRow(all), b.seats)})
	for rows := range slices.Chunk(all, b.rows) {
		cells := perCell(longestRow(rows), b.seats)
		seats, free, allFree := make([]int, cells), make([]int, cells), 0
		for _, row := range rows {
			for i := range int(row.Seats) {
				seats[i/b.seats]++
				if row.IsFree(int32(i + 1)) {
					free[i/b.seats]++
					allFree++
				}
			}
		}
		var line strings.Builder
		for i := range cells {
			line.WriteRune(shade(free[i], seats[i]))
		}
		table.Row(rowsName(rows, nameWidth), number(int64(allFree)), line.String())
	}
	table.Flush()
}

// ruler returns the heading of a map. Above every tenth character it has the number of that
// character's first seat.
func ruler(seats, seatsInCell int) string {
	var text strings.Builder
	cells := perCell(seats, seatsInCell)
	for cell := 0; cell == 0 || cell+3 <= cells; cell += 10 {
		fmt.Fprintf(&text, "%-10d", cell*seatsInCell+1)
	}
	return strings.TrimSpace(text.String())
}

// shade returns the character for some seats. It is solid only when none is free, and a dot only
// when all are.
func shade(free, seats int) rune {
	switch free {
	case 0:
		return '█'
	case seats:
		return '·'
	default:
		return []rune("▓▒░")[3*free/seats]
	}
}
