package ledger

import (
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// eachLastChange calls visit with the position of the last event of every reservation in an entry.
func eachLastChange(e *format.Entry, visit func(i int)) {
	// Most entries only create, and then each id is there once.
	var last map[string]int
	for i := range e.Events {
		if event := &e.Events[i]; event.Reservation != nil && !event.Creates() {
			if last == nil {
				last = make(map[string]int, len(e.Events))
			}
			last[event.Reservation.ID] = i
		}
	}
	for i := range e.Events {
		if r := e.Events[i].Reservation; r != nil {
			if at, changed := last[r.ID]; !changed || at == i {
				visit(i)
			}
		}
	}
}

// eachSeat calls visit with the hall and every seat that an event took (sign 1) or freed (sign -1).
func eachSeat(e *inventory.Event, visit func(sku string, seat inventory.Seat, sign int64)) {
	items, held, sold := e.Units()
	for i := 0; i < len(items) && held+sold != 0; i++ {
		for _, seat := range items[i].Seats {
			visit(items[i].Hall(), seat, held+sold)
		}
	}
}

// tallyKey names one of a buyer's tallies. The SKU is empty for the total.
type tallyKey struct{ buyer, sku string }

// eachTally calls visit with every change that an event made to its buyer's tallies. The SKU is empty for the total.
func eachTally(e *inventory.Event, visit func(buyer, sku string, units int64)) {
	if items, held, sold := e.Units(); held+sold != 0 {
		eachTallyOf(e.Reservation.Buyer, items, held+sold, visit)
	}
}

// eachTallyOf is eachTally for items that a buyer takes (sign 1) or gives back (sign -1).
func eachTallyOf(buyer string, items []inventory.Item, sign int64, visit func(buyer, sku string, units int64)) {
	if buyer == "" {
		return
	}
	var total int64
	for i := range items {
		total += items[i].Quantity
	}
	visit(buyer, "", sign*total)
	inventory.EachCounter(items, func(sku string, units int64) { visit(buyer, sku, sign*units) })
}
