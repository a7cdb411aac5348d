package load

import (
	"slices"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// checkCart counts a reservation whose SKUs, amounts or seats are not what its cart asked for.
func (t *tallies) checkCart(c *checkout) {
	if !t.serverChooses {
		return
	}
	refused := func(item *inventoryv1.Item) bool { return !t.allows(c, item) }
	if units(c.given) != units(c.request.Items) || slices.ContainsFunc(c.given, refused) {
		t.wrongCarts++
	}
}

func (t *tallies) allows(c *checkout, item *inventoryv1.Item) bool {
	var lines []*inventoryv1.Item
	for _, line := range c.request.Items {
		if line.Sku == item.Sku || slices.Contains(line.Alternatives, item.Sku) {
			lines = append(lines, line)
		}
	}
	if len(lines) != 1 {
		return len(lines) > 1 // The item may be the sum of several lines.
	}
	sku, _ := t.shop.find(item.Sku)
	line, seats := lines[0], t.shop.seatMaps[t.shop.counter(c.catalog, sku)]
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
