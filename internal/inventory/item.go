package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Item is one line of a cart, as it was asked for or as it was taken.
type Item struct {
	SKU      string
	Quantity int64
	Seats    []Seat

	// Alternatives and Split are set only on a line that was asked for.
	Alternatives []string
	Split        bool

	// Pools is set only on a line that was taken. Each quantity is what one unit of the line draws from that pool.
	Pools []Item
	// Seated is set on the pool that has the line's seats.
	Seated bool
}

// Chooses reports whether the server chooses the line's SKU.
func (i *Item) Chooses() bool { return i.Split || len(i.Alternatives) > 0 }

// Hall returns the SKU in whose seat map a taken line's seats are.
func (i *Item) Hall() string {
	if at := slices.IndexFunc(i.Pools, func(pool Item) bool { return pool.Seated }); at >= 0 {
		return i.Pools[at].SKU
	}
	return i.SKU
}

// Plain reports whether the line is only a SKU and a quantity.
func (i *Item) Plain() bool { return !i.Chooses() && len(i.Seats) == 0 }

// Size is what the line counts against the limit of a batch.
func (i *Item) Size() int { return 1 + len(i.Alternatives) + len(i.Seats) }

// SamePlainItems reports whether two carts are equal and have only plain lines.
func SamePlainItems(a, b []Item) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if a[i].SKU != b[i].SKU || a[i].Quantity != b[i].Quantity || !a[i].Plain() || !b[i].Plain() {
			return false
		}
	}
	return true
}

// check validates a line. If the line only names seats, check fills in its quantity.
func (i *Item) check() error {
	if i.Quantity == 0 {
		i.Quantity = int64(len(i.Seats))
	}
	if err := cmp.Or(CheckText("sku", i.SKU), CheckCount("quantity", i.Quantity, 1)); err != nil || i.Plain() {
		return err
	}
	switch {
	case len(i.Alternatives) > MaxAlternatives:
		return Invalidf("alternatives must have at most %d entries, not %d", MaxAlternatives, len(i.Alternatives))
	case len(i.Seats) > 0 && i.Chooses():
		return Invalidf("seats cannot go with alternatives or split: a line that names seats gets exactly those")
	case len(i.Seats) > 0 && i.Quantity != int64(len(i.Seats)):
		return Invalidf("quantity must be the number of seats named, %d, or be left out", len(i.Seats))
	}
	for n, sku := range i.Alternatives {
		if err := CheckText("alternatives", sku); err != nil {
			return err
		}
		if sku == i.SKU || slices.Contains(i.Alternatives[:n], sku) {
			return Invalidf("alternatives must not repeat a SKU of the line, as they do %q", sku)
		}
	}
	for _, seat := range i.Seats {
		if err := seat.check(); err != nil {
			return err
		}
	}
	return nil
}

// MergeItems checks a cart's lines and normalizes them in place, so that equal carts are identical. Lines without a choice come
// first, merged and sorted by SKU, with named seats before unnamed ones. The other lines follow in their given order. Stock is taken
// in this order.
func MergeItems(field string, items []Item) ([]Item, error) {
	if len(items) > MaxCartLines {
		return nil, Invalidf("%s must have at most %d lines, not %d", field, MaxCartLines, len(items))
	}
	skus, seats := 0, 0
	for i := range items {
		if err := items[i].check(); err != nil {
			return nil, Invalidf("%s[%d].%v", field, i, err)
		}
		skus, seats = skus+1+len(items[i].Alternatives), seats+len(items[i].Seats)
	}
	switch {
	case skus > MaxCartSKUs:
		return nil, Invalidf("%s must name at most %d SKUs and alternatives in all, not %d", field, MaxCartSKUs, skus)
	case seats > MaxCartSeats:
		return nil, Invalidf("%s must name at most %d seats, not %d", field, MaxCartSeats, seats)
	case len(items) < 2 && seats == 0:
		return items, nil
	}
	slices.SortStableFunc(items, takenOrder)
	merged := items[:1]
	for _, item := range items[1:] {
		last := &merged[len(merged)-1]
		if item.Chooses() || takenOrder(*last, item) != 0 {
			merged = append(merged, item)
			continue
		}
		last.Quantity, last.Seats = last.Quantity+item.Quantity, append(last.Seats, item.Seats...)
		if last.Quantity > MaxQuantity {
			return nil, CheckCount(fmt.Sprintf("the summed quantity of SKU %q", item.SKU), last.Quantity, 1)
		}
	}
	return merged, sortNamedSeats(field, merged)
}

func takenOrder(a, b Item) int {
	order := func(later bool) int {
		if later {
			return 1
		}
		return 0
	}
	if a.Chooses() || b.Chooses() {
		return order(a.Chooses()) - order(b.Chooses())
	}
	return cmp.Or(strings.Compare(a.SKU, b.SKU), order(len(a.Seats) == 0)-order(len(b.Seats) == 0))
}

func sortNamedSeats(field string, items []Item) error {
	for i := range items {
		seats := items[i].Seats
		SortSeats(seats)
		for n := 1; n < len(seats); n++ {
			if seats[n] == seats[n-1] {
				return Invalidf("%s must not name seat %s of row %q twice", field, cmp.Or(seats[n].Label, digits(int64(seats[n].Number))), seats[n].Row)
			}
		}
	}
	return nil
}

// MergeUnits is MergeItems for lists that are not carts, such as a return. They allow no choices, and only one line for each SKU.
func MergeUnits(field string, items []Item, seatsAllowed bool) ([]Item, error) {
	merged, err := MergeItems(field, items)
	for i := range merged {
		switch item := &merged[i]; {
		case item.Chooses():
			return nil, Invalidf("%s cannot have alternatives or split, which only the cart of a Reserve can", field)
		case len(item.Seats) > 0 && !seatsAllowed:
			return nil, Invalidf("%s cannot name seats: give a quantity", field)
		case i > 0 && merged[i-1].SKU == item.SKU:
			return nil, Invalidf("%s must name all the seats of SKU %q or none", field, item.SKU)
		}
	}
	return merged, err
}
