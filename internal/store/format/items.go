package format

import (
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// A list of items is "sku TAB quantity" for each item, joined by tabs. The quantity may be followed by the split mark, by names, and
// by runs of seats. A run is a row, a first number and a count, and then its labels if it has any. A seat that was asked for by its
// label alone has the number 0.

// seatedPool is the quantity of a pool that has the seats. Its sign is a mark that needs format 3.
const seatedPool = "+1"

func appendItems(b []byte, items []inventory.Item) []byte {
	for i := range items {
		item := &items[i]
		if i > 0 {
			b = append(b, '\t')
		}
		b = strconv.AppendInt(append(append(b, item.SKU...), '\t'), item.Quantity, 10)
		if item.Split {
			b = append(b, splitMark)
		}
		for _, sku := range item.Alternatives {
			b = append(append(b, nameMark), sku...)
		}
		b = appendPools(b, item.Pools)
		b = appendSeats(b, item.Seats)
	}
	return b
}

func appendSeats(b []byte, seats []inventory.Seat) []byte {
	for len(seats) > 0 {
		first, count := seats[0], 1
		for ; count < len(seats) && first.Number > 0; count++ {
			if next := seats[count]; next.Row != first.Row || next.Number != first.Number+int32(count) || (next.Label == "") != (first.Label == "") {
				break
			}
		}
		b = append(append(append(b, seatMark), first.Row...), seatMark)
		b = strconv.AppendInt(append(strconv.AppendInt(b, int64(first.Number), 10), seatMark), int64(count), 10)
		for i := 0; i < count && first.Label != ""; i++ {
			b = append(append(b, labelMark), seats[i].Label...)
		}
		seats = seats[count:]
	}
	return b
}

func appendPools(b []byte, pools []inventory.Item) []byte {
	for _, pool := range pools {
		b = append(append(append(b, nameMark), pool.SKU...), nameMark)
		if pool.Seated {
			b = append(b, seatedPool...)
		} else {
			b = strconv.AppendInt(b, pool.Quantity, 10)
		}
	}
	return b
}

func itemsText(items []inventory.Item) string { return string(appendItems(nil, items)) }

// items reads the rest of the text as a list of items. The names after a quantity are pools if the items were taken, and
// alternatives if they were asked for.
func (s *scanner) items(taken bool) []inventory.Item {
	if s.rest == "" {
		return nil
	}
	items := make([]inventory.Item, 0, (strings.Count(s.rest, "\t")+1)/2)
	for s.rest != "" {
		item, amount := inventory.Item{SKU: s.until('\t')}, s.until('\t')
		end := strings.IndexFunc(amount, func(r rune) bool { return r < ' ' })
		if end >= 0 {
			s.options(&item, amount[end:], taken)
			amount = amount[:end]
		}
		item.Quantity = s.parse(amount, 10)
		items = append(items, item)
	}
	return items
}

func (s *scanner) options(item *inventory.Item, text string, taken bool) {
	text, item.Split = strings.CutPrefix(text, string(splitMark))
	runs := scanner{rest: text}
	names := scanner{rest: runs.until(seatMark)}
	names.until(nameMark)
	if taken {
		item.Pools = names.pools()
	} else if names.rest != "" {
		item.Alternatives = strings.Split(names.rest, string(nameMark))
	}
	for runs.rest != "" && !runs.bad {
		row, first, labels := runs.until(seatMark), runs.number(seatMark), scanner{rest: runs.until(seatMark)}
		count := labels.number(labelMark)
		runs.bad = runs.bad || labels.bad || first < 0 || first == 0 && labels.rest == "" || max(first, count) > inventory.MaxRowSeats
		for n := int64(0); n < count && !runs.bad; n++ {
			item.Seats = append(item.Seats, inventory.Seat{Row: row, Number: int32(first + n), Label: labels.until(labelMark)})
		}
	}
	s.bad = s.bad || runs.bad || names.bad
}

func (s *scanner) pools() (pools []inventory.Item) {
	for s.rest != "" {
		sku, quantity := s.until(nameMark), s.until(nameMark)
		pools = append(pools, inventory.Item{SKU: sku, Quantity: s.parse(quantity, 10), Seated: quantity == seatedPool})
	}
	return pools
}

// itemsIn reads a list of taken items from a part of the text, in order of SKU.
func (s *scanner) itemsIn(text string) []inventory.Item {
	part := scanner{rest: text}
	items := part.items(true)
	s.bad = s.bad || part.bad
	return sorted(items)
}

func bySKU(a, b inventory.Item) int { return strings.Compare(a.SKU, b.SKU) }

// sorted returns items in order of SKU, and leaves the given ones as they are.
func sorted(items []inventory.Item) []inventory.Item {
	if slices.IsSortedFunc(items, bySKU) {
		return items
	}
	return slices.SortedFunc(slices.Values(items), bySKU)
}

// withSeats returns a copy of items with the seats that another list has for each SKU.
func withSeats(items, seated []inventory.Item) []inventory.Item {
	items = slices.Clone(items)
	for _, from := range seated {
		if i, ok := slices.BinarySearchFunc(items, from, bySKU); ok {
			inventory.SortSeats(from.Seats)
			items[i].Seats = from.Seats
		}
	}
	return items
}
