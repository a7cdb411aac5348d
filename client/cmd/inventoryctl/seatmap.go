package main

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/seating"
)

// block is how many rows, and seats of each, one character of a map stands for.
type block struct{ rows, seats int }

// mapStyle is one way to draw a hall.
type mapStyle struct {
	block
	heading, key string
	// line draws one row, or the several that share a line.
	line func([]client.RowMap) string
}

// styleFor returns the most detailed style in which a hall fits a number of columns, when each line
// must take a number of rows.
func styleFor(hall []client.RowMap, rowsInLine, columns int) mapStyle {
	hasLayout := slices.ContainsFunc(hall, func(row client.RowMap) bool { return len(row.Labels)+len(row.Aisles) > 0 })
	if hasLayout && rowsInLine == 1 {
		for _, style := range []mapStyle{printedStyle(hall), dottedStyle(columns)} {
			overflows := func(row client.RowMap) bool { return uniseg.StringWidth(style.line([]client.RowMap{row})) > columns }
			if !slices.ContainsFunc(hall, overflows) {
				return style
			}
		}
	}
	b := block{rowsInLine, perCell(longestRow(hall), columns)}
	style := mapStyle{block: b, heading: ruler(longestRow(hall), b.seats), key: "· free  █ taken", line: b.shades}
	if b != (block{1, 1}) {
		style.key = fmt.Sprintf("· free  ░▒▓ partly taken  █ taken  (each is %s by %s)", plural(b.rows, "row"), plural(b.seats, "seat"))
	}
	if slices.ContainsFunc(hall, func(row client.RowMap) bool { return len(row.Labels) > 0 }) {
		style.heading = "SEATS" // A ruler's numbers would be taken for labels.
	}
	return style
}

// printedStyle shows each free seat as its label or number.
func printedStyle(hall []client.RowMap) mapStyle {
	width := len(number(int64(longestRow(hall))))
	for _, row := range hall {
		for _, label := range row.Labels {
			width = max(width, uniseg.StringWidth(display.Safe(label)))
		}
	}
	return mapStyle{block{1, 1}, "SEATS", "█ taken  | aisle", func(rows []client.RowMap) string {
		return joinSeats(rows[0], " ", " | ", func(seat client.Seat, free bool) string {
			if !free {
				return strings.Repeat("█", width)
			}
			printed := display.Safe(seat.Printed())
			return strings.Repeat(" ", width-uniseg.StringWidth(printed)) + printed
		})
	}}
}

// dottedStyle has a character for each seat and aisle, and then the row's labels if there is room.
func dottedStyle(columns int) mapStyle {
	const leastRoom = 8
	return mapStyle{block{1, 1}, "SEATS", "· free  █ taken  (a gap is an aisle)", func(rows []client.RowMap) string {
		line := joinSeats(rows[0], "", " ", func(_ client.Seat, free bool) string { return string(shade(countTrue(free), 1)) })
		if room := columns - uniseg.StringWidth(line) - 2; len(rows[0].Labels) > 0 && room >= leastRoom {
			line += "  " + display.Shorten(display.Safe(seating.FormatSeats(rows[0].Row)), room)
		}
		return line
	}}
}

func joinSeats(row client.RowMap, between, aisle string, draw func(seat client.Seat, free bool) string) string {
	var line strings.Builder
	for n := int32(1); n <= row.Seats; n++ {
		line.WriteString(draw(row.Seat(n), row.IsFree(n)))
		if _, follows := slices.BinarySearch(row.Aisles, n); follows {
			line.WriteString(aisle)
		} else if n < row.Seats {
			line.WriteString(between)
		}
	}
	return line.String()
}

// shades draws a character for each block, with seat 1 on the left.
func (b block) shades(rows []client.RowMap) string {
	cells := perCell(longestRow(rows), b.seats)
	seats, free := make([]int, cells), make([]int, cells)
	for _, row := range rows {
		for i := range int(row.Seats) {
			seats[i/b.seats]++
			if row.IsFree(int32(i + 1)) {
				free[i/b.seats]++
			}
		}
	}
	var line strings.Builder
	for i := range cells {
		line.WriteRune(shade(free[i], seats[i]))
	}
	return line.String()
}

func (style mapStyle) drawRows(out *bufio.Writer, all []client.RowMap, nameWidth int) {
	table := display.NewTable(out, display.Column{Title: "ROW"}, display.Column{Title: "FREE", Number: true}, display.Column{Title: style.heading})
	for rows := range slices.Chunk(all, style.rows) {
		free := 0
		for _, row := range rows {
			free += len(freeSeats(row))
		}
		table.Row(rowsName(rows, nameWidth), number(int64(free)), style.line(rows))
	}
	table.Flush()
}

// freeSeats returns the numbers of a row's free seats. It is never nil, so that its JSON is a list.
func freeSeats(row client.RowMap) []int32 {
	free := []int32{}
	for n := int32(1); n <= row.Seats; n++ {
		if row.IsFree(n) {
			free = append(free, n)
		}
	}
	return free
}

// seatMapView is a seat map that shrinks to fit a screen.
type seatMapView struct{ *client.SeatMap }

func (v *seatMapView) update(seats *client.SeatMap) { v.SeatMap = seats }

func (v *seatMapView) draw(out *bufio.Writer, _ time.Time, width, height int) {
	if v.SeatMap == nil {
		return
	}
	rowsInLine := perCell(len(v.Rows), height-3) // less the counts, the heading and the key
	nameWidth := len("ROW")
	for rows := range slices.Chunk(v.Rows, rowsInLine) {
		nameWidth = max(nameWidth, uniseg.StringWidth(rowsName(rows, width/4)))
	}
	style := styleFor(v.Rows, rowsInLine, width-nameWidth-len("  100000  "))
	fmt.Fprintln(out, display.Safe(v.Stock.GetSku()+"  "+countsText(v.Stock)))
	style.drawRows(out, v.Rows, width/4)
	fmt.Fprintln(out, style.key)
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
