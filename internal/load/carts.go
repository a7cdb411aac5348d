package load

import (
	"slices"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// inspect notes a reservation that its cart did not allow.
func (s *shelves) inspect(c *checkout) {
	if !s.serverChooses {
		return
	}
	refused := func(item *inventoryv1.Item) bool { return !s.allows(c, item) }
	if units(c.given) != units(c.request.Items) || slices.ContainsFunc(c.given, refused) {
		s.misfilled++
	}
}

func (s *shelves) allows(c *checkout, item *inventoryv1.Item) bool {
	var lines []*inventoryv1.Item
	for _, line := range c.request.Items {
		if line.Sku == item.Sku || slices.Contains(line.Alternatives, item.Sku) {
			lines = append(lines, line)
		}
	}
	if len(lines) != 1 {
		return len(lines) > 1 // the item may be the sum of several lines
	}
	sku, _ := s.shop.find(item.Sku)
	line, seats := lines[0], s.shop.seatMaps[s.shop.counter(c.catalog, sku)]
	switch {
	case !line.Split && item.Quantity != line.Quantity:
		return false
	case seats == nil:
		return len(item.Seats) == 0
	case int64(len(item.Seats)) != item.Quantity, slices.ContainsFunc(item.Seats, seats.lacks):
		return false
	case len(line.Seats) > 0:
		return areBlock(item.Seats, line.Seats[0])
	default:
		return line.Split || len(item.Seats) > 0 && areBlock(item.Seats, item.Seats[0])
	}
}
