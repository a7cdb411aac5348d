package format

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// This file encodes the parts of requests as the script reads them.

// runSize is how many values a run of orders has: its length, and those of Order.
const runSize = 6

// DrawPlaces is how many places a draw has, and so the range of a lot.
const DrawPlaces = 1 << 30

// Order appends what a run of like orders has in common. lot is a waiter's random number.
func (v Values) Order(order *inventory.Order, lot int64) Values {
	var room [128]byte
	v = v.Text(order.Buyer).Text(string(appendCart(room[:0], order)))
	if len(order.Metadata) == 0 {
		v = v.Text("")
	} else {
		v = v.Text(string(appendMetadata(append(room[:0], extraMark, extraMetadata), order.Metadata)))
	}
	if v = v.Flag(order.Retry); order.Wait == 0 {
		return v.Flag(false)
	}
	return v.Number(lot)
}

// appendCart appends what an order asks for, which a repeat must match. After the
// lines come, each after a CR: hold and replaces if anything is set, then wait and exchange if either is.
func appendCart(b []byte, order *inventory.Order) []byte {
	b = appendItems(b, order.Items)
	more := order.Wait != 0 || order.Exchange != nil
	if more || order.Hold != 0 || order.Replaces != "" {
		b = append(append(appendDigits(append(b, '\r'), order.Hold.Milliseconds()), '\r'), order.Replaces...)
	}
	if more {
		b = appendDigits(append(b, '\r'), order.Wait.Milliseconds())
	}
	if order.Exchange != nil {
		b = appendItems(append(append(append(b, '\r'), order.Exchange.ID...), '\r'), order.Exchange.Items)
	}
	return b
}

func appendDigits(b []byte, n int64) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendInt(b, n, 10)
}

// Confirmation appends what a payment says besides its id.
func (v Values) Confirmation(c *inventory.Confirmation) Values {
	var note []byte
	if c.Reacquire {
		note = append(note, reacquire)
	}
	if len(c.Metadata) > 0 {
		note = appendMetadata(note, c.Metadata)
	}
	return v.Text(string(note))
}

// The tags of the optional parts of an event's kind.
const (
	tagActor      = 'A'
	tagReason     = 'Y'
	tagReplacedBy = 'X'
	tagSeats      = 'S'
	tagShipped    = 'P'
	tagWrittenOff = 'O'
	tagWaited     = 'W'
)

func tagged(tag byte, text string) string {
	if text == "" {
		return ""
	}
	return string([]byte{partMark, tag}) + text
}

// Note appends a note as the tagged parts of an event.
func (v Values) Note(note inventory.Note) Values {
	return v.Text(tagged(tagActor, note.Actor) + tagged(tagReason, note.Reason))
}

// RequestField returns the field of a request's first answer. kind is that of the event that it logs.
func RequestField(kind inventory.EventKind, requestID string) string {
	return string(letterOf(kind)) + requestID
}

// digest stands for some values where only their equality matters.
func digest(v Values) string {
	sum := sha256.Sum256(v)
	return hex.EncodeToString(sum[:8])
}

// Adjustment appends the arguments of an adjustment.
func (v Values) Adjustment(a *inventory.Adjustment) Values {
	amounts := Values{}.Number(a.Delta).Flag(false)
	if a.Expected != nil {
		amounts = Values{}.Number(a.Delta).Number(*a.Expected)
	}
	v = v.Text(a.SKU).Text(RequestField(inventory.EventStockAdjusted, a.RequestID)).Text(digest(amounts))
	return append(v, amounts...).Text(a.RequestID + "\t" + a.Note.Reason + tagged(tagActor, a.Note.Actor))
}

// Movement appends the arguments of a return or a shipment.
func (v Values) Movement(kind inventory.EventKind, m *inventory.Movement) Values {
	flags := Values{}.Flag(m.WriteOff).Flag(m.Shipped).Flag(m.Unshipped)
	v = v.Text(m.ID).Text(RequestField(kind, m.RequestID)).Text(digest(append(Values{}.Items(m.Items), flags...)))
	return append(v.Text(m.RequestID).Items(m.Items).Note(m.Note), flags...)
}

// Recount appends the arguments of a recount. The version and the time go as text, which Lua keeps exact.
func (v Values) Recount(r *inventory.Recount) Values {
	return v.Text(r.SKU).Number(r.Units).Text(digits(r.Version)).TextIf(!r.Counted.IsZero(), digits(r.Counted.UnixMicro()))
}

func ruleFields(r inventory.Rules) [4]string {
	fields := [4]string{digits(r.PerBuyerLimit), digits(int64(r.Open)), digits(int64(r.Close))}
	if r.Paused {
		fields[3] = "1"
	}
	return fields
}

// RuleUpdate appends a value for each rule: its new text, or false if it stays.
func (v Values) RuleUpdate(r inventory.Rules, set inventory.Fields) Values {
	for i, field := range ruleFields(r) {
		v = v.TextIf(set&(1<<i) != 0, field)
	}
	return v
}

// Layout appends the name and size of each row, in turn.
func (v Values) Layout(rows []inventory.Row) Values {
	v = v.Open()
	for _, row := range rows {
		v = v.Text(row.Name).Number(int64(row.Seats))
	}
	return v.Shut()
}

// Terms appends the terms of a new SKU.
func (v Values) Terms(stock *inventory.NewStock) Values {
	fields := ruleFields(stock.Rules)
	var terms strings.Builder
	terms.WriteString(strconv.FormatInt(stock.Total, 10) + "\t" + strings.Join(fields[:], ","))
	if len(stock.Rows)+len(stock.Pools) > 0 {
		terms.WriteString(string(partMark) + "0,0,0,")
	}
	if len(stock.Rows) > 0 {
		terms.WriteString(digest(Values{}.Layout(stock.Rows)))
	}
	for _, pool := range stock.Pools {
		terms.WriteString(string(nameMark) + pool.SKU + string(nameMark) + digits(pool.Quantity))
	}
	return v.Text(terms.String())
}
