package load

import "slices"

// noteSoldOut records that a cart was refused as sold out. For each counter that the refusal says
// was short, it keeps the smallest number of units that would certainly have been enough.
func (t *tallies) noteSoldOut(c *checkout) {
	cart, short := c.request.Items, []string{c.refused}
	switch {
	case len(cart[0].Seats) > 0, len(cart) > 1 && len(t.shop.seatMaps) > 0:
		return // Free seats elsewhere might have been of no use to this cart.
	case len(cart) == 1 && c.refused == cart[0].Sku:
		short = append(short, cart[0].Alternatives...)
	}
	// A choice passes over a SKU whose rules forbid it, or takes only as much as they allow.
	chooses := slices.ContainsFunc(cart, hasChoice)
	for _, name := range short {
		if sku, found := t.shop.find(name); found && (!chooses || !t.shop.isRuled(sku)) {
			counter := t.shop.counter(c.catalog, sku)
			if wanted, least := t.demand(c, counter), &t.all[counter].leastRefused; wanted > 0 && (*least == 0 || wanted < *least) {
				*least = wanted
			}
		}
	}
}

// demand returns the most units that a cart could need from a counter, whichever alternatives it got.
func (t *tallies) demand(c *checkout, from int) (sum int64) {
	for i, line := range c.request.Items {
		var most int64
		for step := range 1 + len(line.Alternatives) {
			sku := t.shop.alternative(c.counters[i]%len(t.shop.skus), step)
			for counter, n := range t.shop.debits(c.catalog, sku, line.Quantity) {
				if counter == from {
					most = max(most, n)
				}
			}
		}
		sum += most
	}
	return sum
}

// keptFromBuyers returns the units of a counter that nobody ever reserved, if they were enough for
// a buyer who was refused. Those units were free for the whole sale, so the refusal was wrong.
func (t *tallies) keptFromBuyers(at int) int64 {
	wanted := t.all[at].leastRefused
	if wanted == 0 {
		return 0
	}
	catalog, sku := at/len(t.shop.skus), at%len(t.shop.skus)
	for counter, n := range t.shop.debits(catalog, sku, wanted) {
		if t.neverTaken(counter) < n {
			return 0
		}
	}
	hall, seats := t.shop.hall(catalog, sku)
	taken := func(row string, number int32) bool { return t.seats[seatKey{hall, row, number}] != seatUntouched }
	if seats != nil && seats.longestBlock(taken) < wanted {
		return 0
	}
	return t.neverTaken(at)
}

func (t *tallies) neverTaken(counter int) int64 {
	return t.shop.before[counter].available - t.all[counter].taken
}
