package stockfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Each error in this file is worded to follow the name of a field, as in "quantity is blank".

var errNotUTF8 = errors.New(`is not UTF-8; name the file's encoding, as in --encoding windows-1252 or --encoding gbk, or save it as "CSV UTF-8"`)

var (
	// roundedNumber is what a spreadsheet leaves of a long barcode.
	roundedNumber = regexp.MustCompile(`^\d([.,]\d+)?E\+\d\d$`)
	sumLabel      = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|итого|[合总總小][计計]|합계)[:：]?$`)
	// failedFormula is what a spreadsheet shows for a formula that has no value.
	failedFormula = regexp.MustCompile(`^#(N/A|(REF|VALUE|NUM|NULL|DIV/0|SPILL)!|NAME\?)$`)
	// textFormula is how many exporters keep a spreadsheet from dropping leading zeros.
	textFormula = regexp.MustCompile(`^="([^"]*)"$`)
)

// suspicion says why a cell is more likely a spreadsheet's mistake than a name, or returns "".
func suspicion(cell string) string {
	switch {
	case roundedNumber.MatchString(cell):
		return "looks like a number that a spreadsheet rounded; format the column as text"
	case sumLabel.MatchString(cell):
		return "looks like a row of sums; remove the row"
	case failedFormula.MatchString(cell):
		return "looks like a formula that failed; mend it"
	case strings.ContainsRune(cell, utf8.RuneError):
		return "has lost a letter to a wrong encoding; check --encoding"
	default:
		return ""
	}
}

// parseName reads a SKU or a location.
func parseName(cell string) (string, error) {
	if !utf8.ValidString(cell) {
		return "", fmt.Errorf("%.40q %w", cell, errNotUTF8)
	}
	if why := suspicion(cell); why != "" {
		return "", fmt.Errorf("%.40q %s, or put an apostrophe before it if it is right", cell, why)
	}
	name := unescape(cell)
	if match := textFormula.FindStringSubmatch(cell); match != nil {
		name = match[1]
	}
	return name, checkName(name)
}

func checkName(name string) error {
	if err := inventory.CheckText("", name); err != nil {
		return fmt.Errorf("%.40q%w", name, err)
	}
	return nil
}

// partSeparator stands between the parts of a list. A part that has one is quoted, as in CSV.
const partSeparator = ';'

// parseParts reads a list such as "A=20;B=22". What follows a part's last "=" is its count.
func parseParts(cell string) (parts []Part, _ error) {
	reader := csv.NewReader(strings.NewReader(unescape(cell)))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = partSeparator, true, true
	lines, _ := reader.ReadAll() // With LazyQuotes, only lines of unequal length are an error, and give no parts.
	seen := map[string]bool{}
	for _, text := range slices.Concat(lines...) {
		at := strings.LastIndexByte(text, '=')
		count, err := numberFormat{}.parseCount(strings.TrimSpace(text[at+1:]))
		if at < 0 || err != nil || count < 1 {
			return nil, fmt.Errorf("%.40q is not NAME=COUNT with a count of 1 or more", text)
		}
		name := strings.TrimSpace(text[:at])
		if err := checkName(name); err != nil {
			return nil, err
		}
		if seen[name] {
			return nil, fmt.Errorf("names %q twice", name)
		}
		seen[name], parts = true, append(parts, Part{name, count})
	}
	if parts == nil {
		return nil, fmt.Errorf("%.40q is not a list like a=1;b=2", cell)
	}
	return parts, nil
}

func sortedParts(parts []Part) []Part {
	slices.SortFunc(parts, func(a, b Part) int { return strings.Compare(a.Name, b.Name) })
	return parts
}

func parsePools(cell string) ([]Part, error) {
	pools, err := parseParts(cell)
	if len(pools) > inventory.MaxPools {
		return nil, fmt.Errorf("has %d pools; the most is %d", len(pools), inventory.MaxPools)
	}
	return sortedParts(pools), err
}

func parseSeatRows(cell string) ([]Part, error) {
	rows, err := parseParts(cell)
	if len(rows) > inventory.MaxRows || seatsIn(rows) > inventory.MaxSeats ||
		slices.ContainsFunc(rows, func(row Part) bool { return row.Count > inventory.MaxRowSeats }) {
		return nil, fmt.Errorf("may have at most %d rows, %d seats in a row and %d seats in all", inventory.MaxRows, inventory.MaxRowSeats, inventory.MaxSeats)
	}
	return rows, err
}

func seatsIn(rows []Part) (seats int64) {
	for _, row := range rows {
		seats += row.Count
	}
	return seats
}

func parseBool(cell string) (bool, error) {
	switch strings.ToLower(cell) {
	case "true", "yes", "y", "1":
		return true, nil
	case "false", "no", "n", "0":
		return false, nil
	default:
		return false, fmt.Errorf("%.40q is not true or false", cell)
	}
}
