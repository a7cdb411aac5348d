package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// cutLast splits text at the last separator, so that a name may contain it too.
func cutLast(text, separator string) (name, rest string, found bool) {
	at := strings.LastIndex(text, separator)
	if at < 0 {
		return text, "", false
	}
	return text[:at], text[at+len(separator):], true
}

// cartLine is SKU or SKU=QUANTITY. What follows the last "=" is always the
// quantity, so that any SKU can be written in exactly one way.
type cartLine struct {
	sku      string
	quantity int64
	// noQuantity says that no quantity was written.
	noQuantity bool
}

var numberLike = regexp.MustCompile(`^[+-]?[\d.,/]+([eE][+-]?\d+)?$`)

func (l *cartLine) UnmarshalText(text []byte) error {
	line := string(text)
	sku, amount, found := cutLast(line, "=")
	quantity, err := strconv.ParseInt(amount, 10, 64)
	switch {
	case !found:
		*l = cartLine{sku: sku, quantity: 1, noQuantity: true}
	case err == nil:
		*l = cartLine{sku: sku, quantity: quantity}
	case numberLike.MatchString(amount):
		return fmt.Errorf("%q: quantities are whole numbers from 1 to %d, in digits alone", line, int64(inventory.MaxQuantity))
	default:
		return fmt.Errorf("%q is not SKU=QUANTITY; for a SKU with \"=\" in it, write %q", line, line+"=1")
	}
	return nil
}

// isNumber says whether a line may have been meant as the quantity of the one before.
func isNumber(l cartLine) bool { return numberLike.MatchString(l.sku) }

// cart returns the lines as items, with any seats on the last.
func cart(lines []cartLine, seats ...seatRun) []client.Item {
	items := make([]client.Item, len(lines))
	for i, line := range lines {
		items[i] = client.Item{SKU: line.sku, Quantity: line.quantity}
	}
	last := len(lines) - 1
	for _, run := range seats {
		for number := run.first; number <= run.last; number++ {
			items[last].Seats = append(items[last].Seats, client.Seat{Row: run.row, Number: number})
		}
		if lines[last].noQuantity {
			items[last].Quantity = int64(len(items[last].Seats))
		}
	}
	return items
}

type seatFlag struct {
	Seat []seatRun `sep:"none" placeholder:"ROW:N[-M]" help:"Exactly these seats of the last line's SKU, such as C:7 or C:7-10. May be repeated."`
}

func checkSeats(flag string, lines []cartLine, seats []seatRun) error {
	if len(seats) > 0 && len(lines) == 0 {
		return errors.New(flag + " needs the SKU whose seats they are")
	}
	return nil
}

// seatRun is ROW:N, or ROW:N-M for seats side by side.
type seatRun struct {
	row         string
	first, last int32
}

func (r *seatRun) UnmarshalText(text []byte) error {
	row, numbers, _ := cutLast(string(text), ":")
	first, last, isRun := strings.Cut(numbers, "-")
	if !isRun {
		last = first
	}
	if *r = (seatRun{row, seatNumber(first), seatNumber(last)}); r.first == 0 || r.last < r.first {
		return fmt.Errorf("%q is not ROW:N or ROW:N-M, with seats from 1 to %d", text, inventory.MaxRowSeats)
	}
	return nil
}

// rowValue is NAME=SEATS.
type rowValue client.Row

func (r *rowValue) UnmarshalText(text []byte) error {
	name, seats, _ := cutLast(string(text), "=")
	if *r = (rowValue{Name: name, Seats: seatNumber(seats)}); r.Seats == 0 {
		return fmt.Errorf("%q is not NAME=SEATS, with 1 to %d seats", text, inventory.MaxRowSeats)
	}
	return nil
}

// seatNumber parses a seat's number. It returns zero for text that is not a valid one.
func seatNumber(text string) int32 {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || n > inventory.MaxRowSeats {
		return 0
	}
	return int32(n)
}
