package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/seating"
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

func cart(lines []cartLine) []client.Item {
	items := make([]client.Item, len(lines))
	for i, line := range lines {
		items[i] = client.Item{SKU: line.sku, Quantity: line.quantity}
	}
	return items
}

// cartWithSeats returns the lines as items, with any seats on the last. It reads the seat map, because
// C:7 is the seat with that label if row C has labels, and otherwise the seventh.
func cartWithSeats(ctx context.Context, catalog *client.Catalog, lines []cartLine, seats []seating.Seats) ([]client.Item, error) {
	items := cart(lines)
	if len(seats) == 0 {
		return items, nil
	}
	last := &items[len(items)-1]
	labelled, err := labelledRows(ctx, catalog, last.SKU)
	if err != nil {
		return nil, err
	}
	for _, some := range seats {
		last.Seats = append(last.Seats, some.Resolve(labelled[some.Row])...)
	}
	if lines[len(lines)-1].noQuantity {
		last.Quantity = int64(len(last.Seats))
	}
	return items, nil
}

type seatFlag struct {
	Seat []seating.Seats `sep:"none" placeholder:"ROW:SEATS" help:"Exactly these seats of the last line's SKU, such as C:7, C:7-10 or C:1,3. A row with labels takes those. May be repeated."`
}

func checkSeats(flag string, lines []cartLine, seats []seating.Seats) error {
	if len(seats) > 0 && len(lines) == 0 {
		return errors.New(flag + " needs the SKU whose seats they are")
	}
	return nil
}
