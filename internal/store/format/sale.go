package format

import (
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// StoredSale is the record of a reservation that is sold, for a shipment or a return.
type StoredSale struct {
	inventory.Sale
	raw  string
	edit SaleEdit
}

// DecodeSale decodes a record that may be missing. If it is no sale as of a time, it returns the objection.
func DecodeSale(id, raw string, now inventory.Time) (*StoredSale, *inventory.Objection, error) {
	if raw == "" {
		return nil, &inventory.Objection{Cause: inventory.CauseNoReservation, Detail: id}, nil
	}
	s := scanner{rest: raw}
	head, buyer, text := s.until('\t'), s.until('\t'), s.until(extraMark)
	var r Record
	c := decodeContent(text)
	if !r.fill(head, buyer, c, s.rest) {
		return nil, nil, Corrupt("reservation record", raw)
	}
	if !r.State.Ended() && r.Expires != 0 && r.Expires <= now {
		r.State = inventory.StateExpired
	}
	if r.State != inventory.StateSold {
		return nil, &inventory.Objection{Cause: inventory.CauseWrongState, Detail: letterOfState(r.State) + id}, nil
	}

	sale := &StoredSale{Sale: make(inventory.Sale, len(c.stored)), raw: raw, edit: SaleEdit{ID: id, Created: timeHex(r.Created), Buyer: buyer, Content: text}}
	s.parts(extraMark, func(tag byte, text string) {
		if tag != extraShipped && tag != extraReturnedSeats {
			sale.edit.Extras += extra(tag, text)
		}
	})
	for i, item := range c.stored {
		back := itemOf(r.Returned, item)
		sale.Sale[i] = inventory.SaleLine{
			Item: itemOf(r.Items, item), Returned: back.Quantity, Shipped: itemOf(r.Shipped, item).Quantity, ReturnedSeats: back.Seats,
		}
	}
	return sale, nil, nil
}

// itemOf returns the line of a sorted list that has the SKU of an item, or an empty one.
func itemOf(items []inventory.Item, item inventory.Item) inventory.Item {
	if at, found := slices.BinarySearchFunc(items, item, bySKU); found {
		return items[at]
	}
	return inventory.Item{}
}

func extra(tag byte, text string) string {
	if text == "" {
		return ""
	}
	return string([]byte{extraMark, tag}) + text
}

// countsText returns one count of every line, or nothing if all are zero.
func countsText(sale inventory.Sale, count func(inventory.SaleLine) int64) string {
	if !slices.ContainsFunc(sale, func(line inventory.SaleLine) bool { return count(line) > 0 }) {
		return ""
	}
	counts := make([]string, len(sale))
	for i, line := range sale {
		counts[i] = strconv.FormatInt(count(line), 10)
	}
	return strings.Join(counts, ",")
}

// change returns the change that leaves the sale as a handover does, and that moves its shipped units off the shelf so many times.
func (s *StoredSale) change(h *inventory.Handover, event string, shipping int64) *Change {
	edit := s.edit
	edit.Event, edit.State, edit.Back, edit.Seats = event, letterOfState(inventory.StateSold), itemsText(h.Returned), itemsText(h.Seats)
	if h.After.AllReturned() {
		edit.State = letterOfState(inventory.StateReturned)
	}
	if counts := countsText(h.After, func(line inventory.SaleLine) int64 { return line.Returned }); counts != "" {
		edit.Returned = ",," + counts
	}
	var seats []inventory.Item
	for _, line := range h.After {
		if len(line.ReturnedSeats) > 0 {
			seats = append(seats, inventory.Item{SKU: line.SKU, Quantity: line.Returned, Seats: line.ReturnedSeats})
		}
	}
	edit.Extras += extra(extraShipped, countsText(h.After, func(line inventory.SaleLine) int64 { return line.Shipped })) +
		extra(extraReturnedSeats, itemsText(seats))

	c := &Change{Head: Selling(), Expect: []Texts{Text(KeyReservations, edit.ID, s.raw)}, Sale: &edit}
	for _, counter := range inventory.Counters(h.Shipped) {
		c.Stocks = append(c.Stocks, StockEdit{SKU: counter.SKU, Shipped: shipping * counter.Quantity, Moved: -shipping * counter.Quantity})
	}
	return c
}

// Shipment returns the change of a shipment.
func (s *StoredSale) Shipment(h *inventory.Handover, m *inventory.Movement) *Change {
	c := s.change(h, Event(inventory.EventShipped)+m.RequestID+"\t"+itemsText(h.Shipped)+Note(m.Note), 1)
	if !h.After.AllShipped() {
		c.IfFull = Rationed
	}
	return c
}

func returnEvent(h *inventory.Handover, requestID, note string) string {
	return Event(inventory.EventReturned) + requestID + "\t" + itemsText(h.Returned) + note +
		tagged(tagSeats, itemsText(h.Seats)) + tagged(tagShipped, itemsText(h.Shipped))
}

// Return returns the change of a return. A write-off lowers no total below zero, so totals has those that may be too low for it.
func (s *StoredSale) Return(h *inventory.Handover, m *inventory.Movement, totals map[string]int64) *Change {
	c := s.change(h, returnEvent(h, m.RequestID, Note(m.Note)), -1)
	if !h.After.AllReturned() {
		c.IfFull = Rationed
	}
	if !m.WriteOff {
		return c
	}
	lost, shipped := inventory.Counters(h.Returned), make(map[string]int64, len(c.Stocks))
	for _, edit := range c.Stocks {
		shipped[edit.SKU] = edit.Moved
	}
	c.Stocks = c.Stocks[:0]
	for i, counter := range lost {
		bound := Bound{SKU: counter.SKU, Count: CountTotal, Least: counter.Quantity, Most: Unbounded}
		if total, known := totals[counter.SKU]; known && total < counter.Quantity {
			lost[i].Quantity, bound.Least, bound.Most = total, total, total
		}
		back := shipped[counter.SKU]
		c.Bounds = append(c.Bounds, bound)
		c.Stocks = append(c.Stocks, StockEdit{SKU: counter.SKU, Total: -lost[i].Quantity, Shipped: -back, Moved: back - counter.Quantity})
	}
	c.Sale.Event += tagged(tagWrittenOff, itemsText(lost))
	return c
}

// Exchange returns the change that gives units back for an order.
func (s *StoredSale) Exchange(h *inventory.Handover, orderID string) *Change {
	return s.change(h, returnEvent(h, "", tagged(tagReplacedBy, orderID)), -1)
}
