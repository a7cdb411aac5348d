package main

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// rateFrames is how many frames the sell rate is averaged over.
const rateFrames = 12

// board is the live table of the watch command. There may be a million SKUs, so each frame scans
// them once and sorts only those that it shows.
type board struct {
	stocks map[string]*client.Stock
	// complete says that the first listing has ended, so that the totals cover every SKU.
	complete bool
	// periods are the times between the latest frames, oldest first. The last is still running.
	periods []period
}

type period struct {
	start time.Time
	sold  map[string]int64
}

type boardRow struct {
	*client.Stock
	rate float64 // units a second
}

func newBoard() *board { return &board{stocks: map[string]*client.Stock{}} }

func (b *board) update(changes *client.StockChanges) {
	for _, stock := range changes.GetStocks() {
		if before := b.stocks[stock.GetSku()]; before != nil && before.GetSold() != stock.GetSold() && len(b.periods) > 0 {
			b.periods[len(b.periods)-1].sold[stock.GetSku()] += stock.GetSold() - before.GetSold()
		}
		b.stocks[stock.GetSku()] = stock
	}
	for _, sku := range changes.GetDeleted() {
		delete(b.stocks, sku)
	}
	b.complete = b.complete || !changes.GetMore()
}

// rates ends the running period, and returns the rate of each SKU that has moved.
func (b *board) rates(now time.Time) map[string]float64 {
	rates := map[string]float64{}
	for _, p := range b.periods {
		for sku, sold := range p.sold {
			rates[sku] += float64(sold) / now.Sub(b.periods[0].start).Seconds()
		}
	}
	b.periods = append(b.periods[max(0, len(b.periods)+1-rateFrames):], period{now, map[string]int64{}})
	return rates
}

// visible returns the rows that fit, sorted by name, and prefers those that sell fastest. If there
// are several, a last row has the totals, in which a unit from a pool counts once.
func (b *board) visible(rates map[string]float64, room int) []boardRow {
	byName := func(a, b boardRow) int { return strings.Compare(a.GetSku(), b.GetSku()) }
	byRate := func(a, b boardRow) int { return cmp.Or(cmp.Compare(b.rate, a.rate), byName(a, b)) }
	isWatched := func(pool *inventoryv1.Item) bool { return b.stocks[pool.GetSku()] != nil }
	room = max(1, room-1)
	var rows []boardRow
	sum := boardRow{Stock: &client.Stock{Sku: fmt.Sprintf("(all %d)", len(b.stocks))}}
	for sku, stock := range b.stocks {
		row := boardRow{stock, rates[sku]}
		if len(rows) < room || byRate(row, rows[room-1]) < 0 {
			at, _ := slices.BinarySearchFunc(rows, row, byRate)
			rows = slices.Insert(rows[:min(len(rows), room-1)], at, row)
		}
		if !slices.ContainsFunc(stock.GetDrawsFrom(), isWatched) {
			sum.Total += stock.GetTotal()
			sum.Available += stock.GetAvailable()
			sum.Held += stock.GetHeld()
			sum.Sold += stock.GetSold()
			sum.rate += row.rate
		}
	}
	slices.SortFunc(rows, byName)
	if len(b.stocks) < 2 {
		return rows
	}
	return append(rows, sum)
}

func (b *board) draw(out *bufio.Writer, now time.Time, width, height int) {
	if !b.complete || len(b.stocks) == 0 {
		fmt.Fprintf(out, "%s so far.\n", plural(len(b.stocks), "SKU"))
		return
	}
	table := display.NewTable(out, slices.Concat(countColumns, []display.Column{{Title: "SOLD/S", Number: true}, {Title: "█ SOLD ▒ HELD"}, {}})...)
	for _, row := range b.visible(b.rates(now), height-1) { // less the heading
		cells := countCells(row.Stock)
		cells[0] = display.Shorten(cells[0], max(12, width/3))
		alarms := phrases(shortfallText(row.Stock), when(row.GetRules().GetPaused(), "paused"), waitingText(row.Stock))
		table.Row(append(cells, fmt.Sprintf("%.1f", row.rate), bar(row.Stock, int64(min(width/5, 40))), alarms)...)
	}
	table.Flush()
}

// bar rounds down, so that it is full only when nothing is available.
func bar(s *client.Stock, width int64) string {
	units := max(1, s.GetSold()+s.GetHeld()+s.GetAvailable())
	sold, taken := s.GetSold()*width/units, (s.GetSold()+s.GetHeld())*width/units
	return strings.Repeat("█", int(sold)) + strings.Repeat("▒", int(taken-sold)) + strings.Repeat("·", int(width-taken))
}
