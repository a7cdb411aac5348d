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

// DecodeSale decodes the record of a sale. It returns a rejection if the record is missing, or is not in the sold state at the given
// time.
func DecodeSale(id, raw string, now inventory.Time) (*StoredSale, *inventory.Rejection, error) {
	if raw == "" {
		return nil, &inventory.Rejection{Cause: inventory.CauseNoReservation, Detail: id}, nil
	}
	s := scanner{rest: raw}
	status, buyer, text := s.until('\t'), s.until('\t'), s.until(extraMark)
	var r Record
	c := decodeContent(text)
	if !r.fill(status, buyer, c, s.rest) {
		return nil, nil, Corrupt("reservation record", raw)
	}
	if !r.State.Ended() && r.Expires != 0 && r.Expires <= now {
		r.State = inventory.StateExpired
	}
	if r.State != inventory.StateSold {
		return nil, &inventory.Rejection{Cause: inventory.CauseWrongState, Detail: letterOfState(r.State) + id}, nil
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

// change returns the change that stores an update of the sale. shipping is 1 if the update's shipped units leave the shelf, and -1
// if they come back.
func (s *StoredSale) change(u *inventory.SaleUpdate, event string, shipping int64) *Change {
	edit := s.edit
	edit.Event, edit.State, edit.Back, edit.Seats = event, letterOfState(inventory.StateSold), itemsText(u.Returned), itemsText(u.Seats)
	if u.After.AllReturned() {
		edit.State = letterOfState(inventory.StateReturned)
	}
	if counts := countsText(u.After, func(line inventory.SaleLine) int64 { return line.Returned }); counts != "" {
		edit.Returned = ",," + counts
	}
	var seats []inventory.Item
	for _, line := range u.After {
		if len(line.ReturnedSeats) > 0 {
			seats = append(seats, inventory.Item{SKU: line.SKU, Quantity: line.Returned, Seats: line.ReturnedSeats})
		}
	}
	edit.Extras += extra(extraShipped, countsText(u.After, func(line inventory.SaleLine) int64 { return line.Shipped })) +
		extra(extraReturnedSeats, itemsText(seats))

	c := &Change{Head: Selling(), Expect: []Texts{Text(KeyReservations, edit.ID, s.raw)}, Sale: &edit}
	for _, counter := range inventory.Counters(u.Shipped) {
		c.Stocks = append(c.Stocks, StockEdit{SKU: counter.SKU, Shipped: shipping * counter.Quantity, Moved: -shipping * counter.Quantity})
	}
	return c
}

// Shipment returns the change of a shipment.
func (s *StoredSale) Shipment(u *inventory.SaleUpdate, m *inventory.Movement) *Change {
	c := s.change(u, Event(inventory.EventShipped)+m.RequestID+"\t"+itemsText(u.Shipped)+Note(m.Note), 1)
	if !u.After.AllShipped() {
		c.IfFull = Rationed
	}
	return c
}

func returnEvent(u *inventory.SaleUpdate, requestID, note string) string {
	return Event(inventory.EventReturned) + requestID + "\t" + itemsText(u.Returned) + note +
		tagged(tagSeats, itemsText(u.Seats)) + tagged(tagShipped, itemsText(u.Shipped))
}

// Return returns the change for a return. A write-off must not take a total below zero, so totals gives the current totals of SKUs
// that may be too low. It may be nil.
func (s *StoredSale) Return(u *inventory.SaleUpdate, m *inventory.Movement, totals map[string]int64) *Change {
	c := s.change(u, returnEvent(u, m.RequestID, Note(m.Note)), -1)
	if !u.After.AllReturned() {
		c.IfFull = Rationed
	}
	if !m.WriteOff {
		return c
	}
	lost, shipped := inventory.Counters(u.Returned), make(map[string]int64, len(c.Stocks))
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
func (s *StoredSale) Exchange(u *inventory.SaleUpdate, orderID string) *Change {
	return s.change(u, returnEvent(u, "", tagged(tagReplacedBy, orderID)), -1)
}
