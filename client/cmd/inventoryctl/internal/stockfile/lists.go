package stockfile

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/seating"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// entrySeparator stands between the entries of a cell that holds a list. An entry that has one is
// quoted, as in CSV.
const entrySeparator = ';'

// parseList reads a list such as "A=20;B=22", in which no two entries may have the same name.
func parseList[T any](cell string, parse func(text string) (T, error), name func(T) string) (entries []T, _ error) {
	reader := csv.NewReader(strings.NewReader(unescape(cell)))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = entrySeparator, true, true
	lines, _ := reader.ReadAll() // With LazyQuotes, only lines of unequal length are an error, and give no entries.
	seen := map[string]bool{}
	for _, text := range slices.Concat(lines...) {
		entry, err := parse(text)
		if err != nil {
			return nil, err
		}
		if seen[name(entry)] {
			return nil, fmt.Errorf("names %q twice", name(entry))
		}
		seen[name(entry)], entries = true, append(entries, entry)
	}
	if entries == nil {
		return nil, fmt.Errorf("%.40q is not a list like a=1;b=2", cell)
	}
	return entries, nil
}

func listCell[T any](entries []T, text func(T) string) string {
	if len(entries) == 0 {
		return ""
	}
	texts := make([]string, len(entries))
	for i, entry := range entries {
		if texts[i] = text(entry); strings.ContainsAny(texts[i], `"`+string(entrySeparator)) {
			texts[i] = quoted(texts[i])
		}
	}
	return TextCell(strings.Join(texts, string(entrySeparator)))
}

// parsePart reads NAME=COUNT. What follows the last "=" is the count.
func parsePart(text string) (Part, error) {
	at := strings.LastIndexByte(text, '=')
	count, err := numberFormat{}.parseCount(strings.TrimSpace(text[at+1:]))
	if at < 0 || err != nil || count < 1 {
		return Part{}, fmt.Errorf("%.40q is not NAME=COUNT with a count of 1 or more", text)
	}
	name := strings.TrimSpace(text[:at])
	return Part{name, count}, checkName(name)
}

func (p Part) text() string { return fmt.Sprintf("%s=%d", p.Name, p.Count) }

func sortedParts(parts []Part) []Part {
	slices.SortFunc(parts, func(a, b Part) int { return strings.Compare(a.Name, b.Name) })
	return parts
}

func parsePools(cell string) ([]Part, error) {
	pools, err := parseList(cell, parsePart, func(p Part) string { return p.Name })
	if len(pools) > inventory.MaxPools {
		return nil, fmt.Errorf("has %d pools; the most is %d", len(pools), inventory.MaxPools)
	}
	return sortedParts(pools), err
}

var errTooManySeats = fmt.Errorf("may have at most %d rows, %d seats in a row and %d seats in all", inventory.MaxRows, inventory.MaxRowSeats, inventory.MaxSeats)

// parseRow reads a row of seats. A number is a count, however it is written, so 20,0 is not two labels.
func parseRow(text string) (client.Row, error) {
	switch part, err := parsePart(text); {
	case err != nil:
		return seating.ParseRow(text)
	case part.Count > inventory.MaxRowSeats:
		return client.Row{}, errTooManySeats
	default:
		return client.Row{Name: part.Name, Seats: int32(part.Count)}, nil
	}
}

// rowText writes a row so that parseRow reads it back.
func rowText(row client.Row) string {
	text := seating.FormatRow(row)
	if _, err := parsePart(text); err == nil && len(row.Labels) > 0 {
		// The labels look like a number, so the first is written as a range of one.
		seats := seating.FormatSeats(row)
		first, _, _ := strings.Cut(seats, ",")
		return row.Name + "=" + first + ".." + seats
	}
	return text
}

func parseSeatRows(cell string) ([]client.Row, error) {
	rows, err := parseList(cell, parseRow, func(row client.Row) string { return row.Name })
	if len(rows) > inventory.MaxRows || SeatsIn(rows) > inventory.MaxSeats {
		return nil, errTooManySeats
	}
	return rows, err
}

// SeatsIn returns the number of seats in some rows.
func SeatsIn(rows []client.Row) (seats int64) {
	for _, row := range rows {
		seats += int64(row.Seats)
	}
	return seats
}
