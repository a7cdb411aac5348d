package stockfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Condition is TITLE=VALUE or TITLE!=VALUE. Case does not count.
type Condition struct {
	Title, Value string
	Not          bool
}

func (c *Condition) UnmarshalText(text []byte) error {
	title, value, found := strings.Cut(string(text), "=")
	title, c.Not = strings.CutSuffix(title, "!")
	if c.Title, c.Value = strings.TrimSpace(title), strings.TrimSpace(value); !found || c.Title == "" {
		return fmt.Errorf("%q is not TITLE=VALUE or TITLE!=VALUE", text)
	}
	return nil
}

// filter has the conditions on each column. A row passes if every such column has one
// of the wanted values, where any are given, and none of the unwanted.
type filter map[int]*choice

type choice struct{ wanted, unwanted []string }

func newFilter(h *header, conditions []Condition) (filter, error) {
	f := filter{}
	for _, c := range conditions {
		columns := h.named(c.Title)
		switch {
		case len(columns) == 0:
			return nil, h.unknownTitle("--where", c.Title)
		case len(columns) > 1:
			return nil, fmt.Errorf("the header has %d columns %q, which --where names; rename one", len(columns), c.Title)
		case f[columns[0]] == nil:
			f[columns[0]] = new(choice)
		}
		if values := f[columns[0]]; c.Not {
			values.unwanted = append(values.unwanted, c.Value)
		} else {
			values.wanted = append(values.wanted, c.Value)
		}
	}
	return f, nil
}

func (f filter) passes(rec record) (bool, error) {
	passes := true
	for column, values := range f {
		cell := rec.cell(column)
		if !utf8.ValidString(cell) {
			return false, fmt.Errorf("%.40q %w", cell, errNotUTF8)
		}
		matches := func(value string) bool {
			return strings.EqualFold(value, unescape(cell)) || rec.shown != nil && strings.EqualFold(value, cellAt(rec.shown, column))
		}
		if len(values.wanted) > 0 && !slices.ContainsFunc(values.wanted, matches) || slices.ContainsFunc(values.unwanted, matches) {
			passes = false
		}
	}
	return passes, nil
}
