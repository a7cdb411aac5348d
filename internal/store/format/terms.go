package format

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// This file encodes the rules and the rows that a replica gives a SKU.

// unchanged stands for a rule that an update leaves as it is.
const unchanged = "="

// rulesInFormat2 is how many rules every text has. The later ones are left out unless they are set, and need format 3.
const rulesInFormat2 = 4

func ruleFields(r inventory.Rules) []string {
	paused := ""
	if r.Paused {
		paused = "1"
	}
	return []string{digits(r.PerBuyerLimit), digits(int64(r.Open)), digits(int64(r.Close)), paused, digits(r.MinPerOrder), digits(r.MaxPerOrder)}
}

func rulesText(r inventory.Rules) string {
	fields := ruleFields(r)
	for len(fields) > rulesInFormat2 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return strings.Join(fields, ",")
}

func (s *scanner) rules() inventory.Rules {
	fields := scanner{rest: s.until('\t')}
	r := inventory.Rules{
		PerBuyerLimit: fields.number(','), Open: inventory.Time(fields.number(',')), Close: inventory.Time(fields.number(',')),
		Paused: fields.until(',') != "", MinPerOrder: fields.number(','), MaxPerOrder: fields.number(','),
	}
	s.bad = s.bad || fields.bad
	return r
}

// RuleUpdate returns the new text of each rule that is set.
func RuleUpdate(r inventory.Rules, set inventory.Fields) []string {
	fields := ruleFields(r)
	for i := range fields {
		if set&(1<<i) == 0 {
			fields[i] = unchanged
		}
	}
	return fields
}

// Layout is some rows of a hall.
type Layout []inventory.Row

// NeedsFormat3 reports whether any row has labels or aisles.
func (rows Layout) NeedsFormat3() bool { return slices.ContainsFunc(rows, hasShape) }

func hasShape(row inventory.Row) bool { return len(row.Labels)+len(row.Aisles) > 0 }

func (rows Layout) values() Values {
	v := Values{}.Open()
	for _, row := range rows {
		v = v.Text(row.Name)
		if !hasShape(row) {
			v = v.Number(int64(row.Seats))
			continue
		}
		v = v.Open().Number(int64(row.Seats)).Text(strings.Join(slices.Concat([]string{""}, row.Labels), string(labelMark)))
		for _, seat := range row.Aisles {
			v = v.Number(int64(seat))
		}
		v = v.Close()
	}
	return v.Close()
}

// MarshalJSON encodes the rows as a flat list of names and sizes. A row with labels or aisles has a list in place of its size: the
// size, the text of its labels, and its aisles.
func (rows Layout) MarshalJSON() ([]byte, error) { return rows.values().JSON(), nil }

// RowsAdded returns the edit that appends some rows to a seated SKU.
func RowsAdded(sku string, rows Layout, seats int64, note inventory.Note) StockEdit {
	note.Reason = "rows added"
	return StockEdit{SKU: sku, Rows: rows, Move: &Move{Units: seats}, Event: Event(inventory.EventStockAdjusted), Note: adjustedNote("", note, time.Time{})}
}

// origin is all that a SKU was created with, which a repeat of its creation must match.
type origin struct {
	// first is its total and its rules, and layout the digest of its rows followed by its pools.
	first, layout string
}

func originOf(stock *inventory.NewStock) origin {
	o := origin{first: strconv.FormatInt(stock.Total, 10) + "\t" + rulesText(stock.Rules)}
	if len(stock.Rows) > 0 {
		o.layout = digest(Layout(stock.Rows).values())
	}
	o.layout += string(appendPools(nil, stock.Pools))
	return o
}

// Terms returns the terms of a new SKU.
func Terms(stock *inventory.NewStock) string {
	o := originOf(stock)
	if o.layout == "" {
		return o.first
	}
	return o.first + string(partMark) + "0,0,0," + o.layout
}
