package load

// noteSoldOut records that a cart was refused as sold out. For each counter that the refusal says
// was short, it keeps the smallest number of units that would certainly have been enough.
func (s *shelves) noteSoldOut(c *checkout) {
	cart, short := c.request.Items, []string{c.refused}
	switch {
	case len(cart[0].Seats) > 0, len(cart) > 1 && len(s.shop.seatMaps) > 0:
		return // Free seats elsewhere might have been of no use to this cart.
	case len(cart) == 1 && c.refused == cart[0].Sku:
		short = append(short, cart[0].Alternatives...)
	}
	for _, name := range short {
		if sku, found := s.shop.find(name); found {
			counter := s.shop.counter(c.catalog, sku)
			if wanted, least := s.demand(c, counter), &s.all[counter].leastRefused; wanted > 0 && (*least == 0 || wanted < *least) {
				*least = wanted
			}
		}
	}
}

// demand returns the most units that a cart could need from a counter, whichever alternatives it got.
func (s *shelves) demand(c *checkout, from int) (sum int64) {
	for i, line := range c.request.Items {
		var most int64
		for step := range 1 + len(line.Alternatives) {
			sku := s.shop.alternative(c.shelves[i]%len(s.shop.skus), step)
			for counter, n := range s.shop.debits(c.catalog, sku, line.Quantity) {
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
func (s *shelves) keptFromBuyers(at int) int64 {
	wanted := s.all[at].leastRefused
	if wanted == 0 {
		return 0
	}
	for counter, n := range s.shop.debits(at/len(s.shop.skus), at%len(s.shop.skus), wanted) {
		if s.neverTaken(counter) < n {
			return 0
		}
	}
	taken := func(row string, number int32) bool { return s.seats[seatKey{at, row, number}] != seatUntouched }
	if seats := s.shop.seatMaps[at]; seats != nil && seats.longestBlock(taken) < wanted {
		return 0
	}
	return s.neverTaken(at)
}

func (s *shelves) neverTaken(counter int) int64 {
	return s.shop.before[counter].available - s.all[counter].taken
}
