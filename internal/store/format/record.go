package format

import (
	"fmt"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// stateLetters has the letter of each inventory.State, starting with the value 1.
const stateLetters = "HSLXRW"

// stateOf returns the state that a letter stands for, or zero.
func stateOf(letter byte) inventory.State {
	return inventory.State(strings.IndexByte(stateLetters, letter) + 1)
}

func letterOfState(state inventory.State) string { return stateLetters[state-1 : state] }

// The tags of a record's extras.
const (
	extraSeats         = 'S'
	extraReturnedSeats = 'B'
	extraShipped       = 'P'
	extraMetadata      = 'M'
	// extraEmptied marks a hold that other orders have taken from, and has the lines of which they took all. Only the script reads it.
	extraEmptied = 'E'
	// extraResent marks an order that staff made in a frozen catalog, perhaps in place of a lost one.
	extraResent = 'R'
)

const timeDigits = 11

func (s *scanner) time() inventory.Time { return inventory.Time(s.parse(s.take(timeDigits), 16)) }

// stamp reads a time and a sequence.
func (s *scanner) stamp() (inventory.Time, int64) {
	return s.time(), s.parse(s.until(','), 16)
}

// Record is a decoded reservation record.
type Record struct {
	inventory.Reservation
	// Changed is the first sequence of the ledger entry that last changed it.
	Changed int64
	// Resent is set if staff made it in a frozen catalog.
	Resent bool
}

// String describes a record for an audit's report, with its first few lines.
func (r *Record) String() string {
	brief := func(items []inventory.Item) string {
		const shown = 5
		return fmt.Sprintf("%d lines %.200q", len(items), appendItems(nil, items[:min(len(items), shown)]))
	}
	return fmt.Sprintf("%s, buyer %q, %s, returned %s, shipped %s, metadata %.200q, created %d, expires %d, changed at %d",
		r.State, r.Buyer, brief(r.Items), brief(r.Returned), brief(r.Shipped), appendMetadata(nil, r.Metadata), r.Created, r.Expires, r.Changed)
}

// content is the part of a record that orders for the same thing share.
type content struct {
	stored []inventory.Item // These are in the record's own order, which its per-line counts follow.
	items  []inventory.Item
	// replaces is the hold that was replaced, or the sale that was exchanged.
	replaces, fromHold string
	override, bad      bool
}

func decodeContent(text string) *content {
	asked, taken, chosen := strings.Cut(text, string(partMark))
	options := scanner{rest: asked}
	lines := scanner{rest: options.until('\r')}
	if chosen {
		lines.rest = taken
	}
	c := &content{stored: lines.items(chosen)}
	c.items, c.bad = c.stored, lines.bad
	if chosen {
		c.items = sorted(c.stored)
	}
	options.until('\r') // hold
	c.replaces = options.until('\r')
	options.until('\r') // wait
	c.replaces += options.until('\r')
	options.until('\r') // the exchange's items
	c.fromHold, c.override = options.until('\r'), options.rest != ""
	return c
}

// counted reads one count for each line, and returns the lines whose count is not zero.
func (s *scanner) counted(text string, c *content) (items []inventory.Item) {
	counts := scanner{rest: text}
	for i := 0; i < len(c.stored) && counts.rest != ""; i++ {
		if quantity := counts.number(','); quantity > 0 {
			items = append(items, inventory.Item{SKU: c.stored[i].SKU, Quantity: quantity})
		}
	}
	s.bad = s.bad || counts.bad
	return sorted(items)
}

// fill decodes the parts of a record, and reports whether they are well formed.
func (r *Record) fill(status, buyer string, c *content, extras string) bool {
	s := scanner{rest: status}
	r.State, r.Buyer, r.Items = stateOf(s.take(1)[0]), buyer, c.items
	r.FromHold, r.Override = c.fromHold, c.override
	r.Created, r.Changed = s.stamp()
	r.Expires = inventory.Time(s.number(','))
	r.Returned, s.rest = s.counted(s.rest, c), extras
	s.parts(extraMark, func(tag byte, text string) {
		switch tag {
		case extraSeats:
			r.Items = withSeats(r.Items, s.itemsIn(text))
		case extraReturnedSeats:
			r.Returned = withSeats(r.Returned, s.itemsIn(text))
		case extraShipped:
			r.Shipped = s.counted(text, c)
		case extraResent:
			r.Resent = true
		case extraEmptied:
		case extraMetadata:
			r.Metadata = decodeMetadata(text)
		default:
			s.bad = true
		}
	})
	return !s.bad && !c.bad && r.State != 0
}

// Records decodes records. Those with the same content share its items, so callers must not change them.
type Records struct {
	// The first content is kept apart, so that a lone record needs no map.
	firstText string
	first     *content
	contents  map[string]*content
}

func (d *Records) content(text string) *content {
	switch {
	case d.first == nil:
		d.firstText, d.first = text, decodeContent(text)
		return d.first
	case text == d.firstText:
		return d.first
	case d.contents == nil:
		d.contents = map[string]*content{}
	}
	c := d.contents[text]
	if c == nil {
		c = decodeContent(text)
		d.contents[text] = c
	}
	return c
}

// Decode decodes one record.
func (d *Records) Decode(id, raw string) (Record, error) {
	s := scanner{rest: raw}
	status, buyer, text := s.until('\t'), s.until('\t'), s.until(extraMark)
	r := Record{Reservation: inventory.Reservation{ID: id}}
	s.bad = !r.fill(status, buyer, d.content(text), s.rest)
	return r, s.check("reservation record", raw)
}

// DecodeRecord decodes a record by itself.
func DecodeRecord(id, raw string) (Record, error) { return new(Records).Decode(id, raw) }

// DecodeWaiter returns the order that a waiter's record stands for, without its id and metadata.
func DecodeWaiter(raw string) (inventory.Order, error) {
	s := scanner{rest: raw}
	s.until('\t')
	order := inventory.Order{Buyer: s.until('\t')}
	lines := scanner{rest: s.until('\r')}
	order.Items, order.Hold = lines.items(false), s.millis('\r')
	s.until('\r') // replaces
	s.rest = s.until(extraMark)
	s.bad = s.bad || lines.bad
	order.Wait = s.millis('\r')
	return order, s.check("waiter's record", raw)
}

// BuyerOf returns the buyer in a record, which may be missing.
func BuyerOf(raw string) string {
	s := scanner{rest: raw}
	s.until('\t')
	return s.until('\t')
}
