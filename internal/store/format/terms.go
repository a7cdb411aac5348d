package format

import (
	"strconv"
	"strings"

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

// Layout is the rows of a hall.
type Layout []inventory.Row

func (rows Layout) values() Values {
	v := Values{}.Open()
	for _, row := range rows {
		v = v.Text(row.Name).Number(int64(row.Seats))
	}
	return v.Close()
}

// MarshalJSON encodes the rows as a flat list of names and sizes.
func (rows Layout) MarshalJSON() ([]byte, error) { return rows.values().JSON(), nil }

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
