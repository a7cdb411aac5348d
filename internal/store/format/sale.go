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
// time, which is zero in a frozen catalog.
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
func (s *StoredSale) change(u *inventory.SaleUpdate, m *inventory.Movement, event string, shipping int64) *Change {
	edit := s.edit
	edit.WriteOff = m.WriteOff
	edit.Correction = adjustedNote("", inventory.Note{Actor: m.Note.Actor, Reason: "corrected for reservation " + edit.ID}, m.Effective)
	edit.Event, edit.State, edit.Back, edit.Seats = event+Note(m.Note)+effectiveTag(m.Effective), letterOfState(inventory.StateSold), itemsText(u.Returned), itemsText(u.Seats)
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
	c.happenedAt(m.Effective)
	moves := map[string]*Move{}
	move := func(sku string, units, shipped int64) {
		if moves[sku] == nil {
			moves[sku] = &Move{Time: Micros(m.Effective)}
			c.Stocks = append(c.Stocks, StockEdit{SKU: sku, Move: moves[sku]})
		}
		moves[sku].Units, moves[sku].Shipped = moves[sku].Units+units, moves[sku].Shipped+shipped
	}
	if m.WriteOff {
		inventory.EachCounter(u.Returned, func(sku string, units int64) { move(sku, -units, 0) })
	}
	inventory.EachCounter(u.Shipped, func(sku string, units int64) { move(sku, -shipping*units, shipping*units) })
	return c
}

// Shipment returns the change of a shipment.
func (s *StoredSale) Shipment(u *inventory.SaleUpdate, m *inventory.Movement) *Change {
	c := s.change(u, m, Event(inventory.EventShipped)+m.RequestID+"\t"+itemsText(u.Shipped), 1)
	c.Set = []Texts{Warehouse(true)}
	if !u.After.AllShipped() {
		c.IfFull = Rationed
	}
	return c
}

func returnEvent(u *inventory.SaleUpdate, requestID string) string {
	return Event(inventory.EventReturned) + requestID + "\t" + itemsText(u.Returned) +
		tagged(tagSeats, itemsText(u.Seats)) + tagged(tagShipped, itemsText(u.Shipped))
}

// Return returns the change for a return.
func (s *StoredSale) Return(u *inventory.SaleUpdate, m *inventory.Movement) *Change {
	c := s.change(u, m, returnEvent(u, m.RequestID), -1)
	if !u.After.AllReturned() {
		c.IfFull = Rationed
	}
	return c
}

// Exchange returns the change that gives units back for an order.
func (s *StoredSale) Exchange(u *inventory.SaleUpdate, order *inventory.Order) *Change {
	c := s.change(u, &inventory.Movement{Effective: order.Exchange.Effective}, returnEvent(u, "")+tagged(tagReplacedBy, order.ID), -1)
	c.Head = HeadGuard{} // The script decides whether the order may be made in a frozen catalog.
	c.Sale.Shipped, c.Sale.ShippedBack = itemsText(u.Shipped), order.Exchange.Shipped
	return c
}
