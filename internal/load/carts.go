package load

import (
	"cmp"
	"slices"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// checkCart counts a reservation whose SKUs, amounts or seats are not what its cart asked for.
func (t *tallies) checkCart(c *checkout) {
	if !t.serverChooses {
		return
	}
	refused := func(item *inventoryv1.Item) bool { return !t.allows(c, item) }
	if units(c.given) != units(c.request.Items) || slices.ContainsFunc(c.given, refused) || !t.sitsTogether(c) {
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
	_, seats := t.shop.hall(c.catalog, sku)
	switch line := lines[0]; {
	case !line.Split && item.Quantity != line.Quantity:
		return false
	case seats == nil:
		return len(item.Seats) == 0
	case int64(len(item.Seats)) != item.Quantity, slices.ContainsFunc(item.Seats, seats.lacks):
		return false
	case len(line.Seats) > 0:
		return areBlock(item.Seats, line.Seats[0])
	default:
		return line.Split || len(item.Seats) > 0 && seats.areTogether(item.Seats)
	}
}

// sitsTogether reports whether the lines that share a hall and name no seats got one block. It
// decides nothing for a cart with a choice, whose items cannot be matched with its lines.
func (t *tallies) sitsTogether(c *checkout) bool {
	if len(c.request.Items) == 1 || slices.ContainsFunc(c.request.Items, hasChoice) {
		return true
	}
	parties := map[int][]*inventoryv1.Seat{}
	for sku, item := range t.items(c) {
		named := slices.ContainsFunc(c.request.Items, func(line *inventoryv1.Item) bool { return line.Sku == item.Sku && len(line.Seats) > 0 })
		if hall, seats := t.shop.hall(c.catalog, sku); seats != nil && !named {
			parties[hall] = append(parties[hall], item.Seats...)
		}
	}
	for hall, party := range parties {
		slices.SortFunc(party, func(a, b *inventoryv1.Seat) int { return cmp.Compare(a.Number, b.Number) })
		if !t.shop.seatMaps[hall].areTogether(party) {
			return false
		}
	}
	return true
}

func hasChoice(line *inventoryv1.Item) bool { return line.Split || len(line.Alternatives) > 0 }
