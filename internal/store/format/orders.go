package format

import (
	"encoding/json"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// runSize is how many JSON values encode one run. A run is consecutive orders that differ only in their ids.
const runSize = 5

// DrawPlaces is how many places a draw has.
const DrawPlaces = 1 << 30

// OrderOptions holds the parts of an order that are rarely set.
type OrderOptions struct {
	Retry     bool   `json:"retry,omitempty"`
	Override  bool   `json:"override,omitempty"`
	Wait      int64  `json:"wait,omitempty"`
	DrawPlace int64  `json:"draw_place"`
	Replaces  string `json:"replaces,omitempty"`
	// Note ends the order's event.
	Note     string  `json:"note,omitempty"`
	Exchange *Change `json:"exchange,omitempty"`
}

// Orders encodes a batch of orders as the arguments of reserve.orders in script/lua/reserve.lua. It lists each SKU and each cart
// once, so the script reads each SKU once and never parses a plain cart. It can be reused after AppendTo.
type Orders struct {
	ids, skus, buyers, carts, runs Values
	// These give the position of each SKU and each cart in its list, counted from one.
	skuAt, cartAt map[string]int
	buyerCount    int

	// The current run is appended to runs when it ends. length counts its orders, and run holds its other values. lines and text are
	// scratch buffers.
	length     int
	run, lines Values
	last       *inventory.Order
	lastCart   int
	text       []byte
}

// Add adds an order, which must not change until AppendTo. options is nil if it has none.
func (b *Orders) Add(order *inventory.Order, options *OrderOptions) {
	b.ids = b.ids.Text(order.ID)
	plain := options == nil && b.last != nil && order.Hold == b.last.Hold && order.FromHold == b.last.FromHold &&
		inventory.SamePlainItems(order.Items, b.last.Items)
	if plain && order.Buyer == "" && b.last.Buyer == "" && len(order.Metadata)+len(b.last.Metadata) == 0 {
		b.length++
		return
	}
	if !plain {
		b.lastCart = b.cart(order)
	}
	b.endRun()
	b.length, b.run, b.last = 1, b.run.Number(int64(b.lastCart)), order
	if order.Buyer == "" {
		b.run = b.run.Number(0)
	} else {
		b.buyerCount++
		b.buyers, b.run = b.buyers.Text(order.Buyer), b.run.Number(int64(b.buyerCount))
	}
	b.text = b.text[:0]
	if len(order.Metadata) > 0 {
		b.text = appendMetadata(append(b.text, extraMark, extraMetadata), order.Metadata)
	}
	b.run = b.run.bytes(b.text)
	if options == nil {
		b.run = b.run.Flag(false)
	} else {
		b.run, b.last = b.run.Object(options), nil
	}
}

func (b *Orders) endRun() {
	if b.length > 0 {
		b.runs, b.run = append(b.runs.Number(int64(b.length)), b.run...), b.run[:0]
	}
}

// cart returns the position of an order's cart, which it adds to the list if it is new.
func (b *Orders) cart(order *inventory.Order) int {
	b.text = appendCart(b.text[:0], order)
	if at := b.cartAt[string(b.text)]; at > 0 {
		return at
	}
	if b.cartAt == nil {
		b.cartAt, b.skuAt = map[string]int{}, map[string]int{}
	}
	b.cartAt[string(b.text)] = len(b.cartAt) + 1
	b.carts = b.carts.bytes(b.text)
	if order.Hold == 0 {
		b.carts = b.carts.Flag(false)
	} else {
		b.carts = b.carts.Number(order.Hold.Milliseconds())
	}

	// A cart with a wait is never plain. Its record must list what was taken, to tell it apart from that of a waiter who had no
	// offer. Nor is one with from_hold or override, which the script reads from its content.
	plain := order.Wait == 0 && order.FromHold == "" && !order.Override
	b.lines = b.lines[:0]
	for i := range order.Items {
		item := &order.Items[i]
		b.lines, plain = b.lines.Number(int64(b.sku(item.SKU))).Number(item.Quantity), plain && item.Plain()
		for _, sku := range item.Alternatives {
			b.sku(sku)
		}
	}
	if plain {
		b.carts = append(b.carts.Number(int64(len(order.Items))), b.lines...)
	} else {
		b.carts = b.carts.Number(0)
	}
	return len(b.cartAt)
}

func (b *Orders) sku(name string) int {
	at := b.skuAt[name]
	if at == 0 {
		at, b.skus = len(b.skuAt)+1, b.skus.Text(name)
		b.skuAt[name] = at
	}
	return at
}

// AppendTo appends the ids and the arguments of the step, and empties the batch.
func (b *Orders) AppendTo(v Values) Values {
	b.endRun()
	for _, list := range []*Values{&b.ids, &b.skus, &b.buyers, &b.carts, &b.runs} {
		v, *list = append(v.Open(), *list...).Close(), (*list)[:0]
	}
	clear(b.skuAt)
	clear(b.cartAt)
	b.buyerCount, b.length, b.last = 0, 0, nil
	return v
}

// appendCart appends the text of what an order asks for, which a repeat of its id must match. The lines come first. Then come the
// hold and replaces, the wait, the exchange's id and items, and from_hold and override, each after a CR. Groups at the end that are
// not set are left out.
func appendCart(b []byte, order *inventory.Order) []byte {
	b = appendItems(b, order.Items)
	withOptions := order.FromHold != "" || order.Override
	withExchange := withOptions || order.Exchange != nil
	withWait := withExchange || order.Wait != 0
	if withWait || order.Hold != 0 || order.Replaces != "" {
		b = append(append(appendDigits(append(b, '\r'), order.Hold.Milliseconds()), '\r'), order.Replaces...)
	}
	if withWait {
		b = appendDigits(append(b, '\r'), order.Wait.Milliseconds())
	}
	if exchange := order.Exchange; exchange != nil {
		b = appendItems(append(append(append(b, '\r'), exchange.ID...), '\r'), exchange.Items)
	} else if withExchange {
		b = append(b, "\r\r"...)
	}
	if withOptions {
		b = append(append(append(b, '\r'), order.FromHold...), '\r')
		if order.Override {
			b = append(b, '1')
		}
	}
	return b
}

func appendDigits(b []byte, n int64) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendInt(b, n, 10)
}

// PaymentNote encodes a payment's reacquire flag and metadata.
func PaymentNote(c *inventory.Confirmation) string {
	var note []byte
	if c.Reacquire {
		note = append(note, reacquire)
	}
	if len(c.Metadata) > 0 {
		note = appendMetadata(note, c.Metadata)
	}
	return string(note)
}

// Object appends a change, an order's options or a mode.
func (v Values) Object(object interface{ isObject() }) Values {
	encoded, _ := json.Marshal(object) // None has anything that JSON cannot hold.
	return append(append(v, encoded...), ',')
}

func (*Change) isObject()       {}
func (*OrderOptions) isObject() {}
func (*Mode) isObject()         {}
