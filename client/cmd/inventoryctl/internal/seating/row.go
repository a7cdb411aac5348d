// Package seating reads and writes rows and seats as people type them.
//
// A row is NAME=SEATS, where a slash is an aisle and SEATS has either counts or labels:
//
//	A=18                      18 seats
//	A=4/10/4                  18 seats in three blocks
//	A=101..112,114,W1..W2     a label for each seat
//	A=19..1:odd/2..20:even    odd numbers on one side of the aisle, and even ones on the other
//	12=A..C/D..F              letters
//
// SEATS has labels if it has a comma or "..". A label is percent-encoded where it would be taken
// for this syntax, as in 1%2F2 for "1/2".
package seating

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

const aisle = "/"

var errTooManySeats = fmt.Errorf("a row has at most %d seats", inventory.MaxRowSeats)

// ParseRow reads NAME=SEATS. The name ends at the last "=", and space around it is dropped. The
// result always has its number of Seats.
func ParseRow(text string) (client.Row, error) {
	row, err := parseRow(text)
	if err != nil {
		return client.Row{}, fmt.Errorf("%.60q is not NAME=SEATS: %w", text, err)
	}
	return row, nil
}

func parseRow(text string) (row client.Row, _ error) {
	at := strings.LastIndexByte(text, '=')
	if at < 0 {
		return row, errors.New("write a row like A=18, A=4/10/4 or A=19..1:odd/2..20:even")
	}
	row.Name, text = strings.TrimSpace(text[:at]), text[at+1:]
	if err := inventory.CheckText("the name", row.Name); err != nil {
		return row, err
	}
	addBlock := addCount
	if hasLabels(text) {
		addBlock = addLabels
	}
	for block := range strings.SplitSeq(text, aisle) {
		if row.Seats > 0 {
			row.Aisles = append(row.Aisles, row.Seats)
		}
		if err := addBlock(&row, strings.TrimSpace(block)); err != nil {
			return row, err
		}
		if row.Seats > inventory.MaxRowSeats {
			return row, errTooManySeats
		}
	}
	return row, nil
}

func hasLabels(seats string) bool {
	return strings.Contains(seats, ",") || strings.Contains(seats, "..")
}

func addCount(row *client.Row, block string) error {
	count, err := strconv.ParseUint(block, 10, 16)
	if err != nil || count == 0 {
		return fmt.Errorf("give a count of 1 to %d seats, or labels such as 1..20 or A,B", inventory.MaxRowSeats)
	}
	row.Seats += int32(count)
	return nil
}

func addLabels(row *client.Row, block string) error {
	for part := range strings.SplitSeq(block, ",") {
		labels, err := parseLabels(strings.TrimSpace(part))
		if err != nil {
			return err
		}
		for _, label := range labels {
			if slices.Contains(row.Labels, label) {
				return fmt.Errorf("two seats have the label %q", label)
			}
			row.Labels = append(row.Labels, label)
		}
		if row.Seats = int32(len(row.Labels)); row.Seats > inventory.MaxRowSeats {
			return errTooManySeats
		}
	}
	return nil
}

// FormatRow writes a row so that ParseRow reads it back. What follows the name has no semicolon or
// double quote.
func FormatRow(row client.Row) string { return row.Name + "=" + FormatSeats(row) }

// FormatSeats is FormatRow without the name.
func FormatSeats(row client.Row) string {
	var blocks []string
	start := int32(0)
	for _, end := range append(slices.Sorted(slices.Values(row.Aisles)), max(row.Seats, int32(len(row.Labels)))) {
		if len(row.Labels) == 0 {
			blocks = append(blocks, strconv.Itoa(int(end-start)))
		} else {
			blocks = append(blocks, formatLabels(row.Labels[start:end]))
		}
		start = end
	}
	text := strings.Join(blocks, aisle)
	if len(row.Labels) > 0 && !hasLabels(text) {
		return blocks[0] + ".." + text // A range of one marks these as labels.
	}
	return text
}
