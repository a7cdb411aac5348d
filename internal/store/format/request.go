package format

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Request is a call that must take effect only once. Its field in the requests hash is the letter of its event followed by its id.
// The value is "subject TAB amounts LF answer", where amounts is a digest of what was asked. Format 1 has no amounts.
//
// The effective time is left out. A feed may stamp a message anew when it sends it again, and must then not be told to use a new id.
type Request struct {
	Field, subject, amounts string
}

// RequestField returns the field of a request's first answer.
func RequestField(kind inventory.EventKind, requestID string) string {
	return string(letterOf(kind)) + requestID
}

// digest returns a short hash, for values that are only ever compared.
func digest(v Values) string {
	sum := sha256.Sum256(v)
	return hex.EncodeToString(sum[:8])
}

// AdjustmentRequest returns the request of an adjustment. Its subject is the first SKU.
func AdjustmentRequest(a *inventory.Adjustment) Request {
	amounts := Values{}.Number(a.Deltas[0].Units).Flag(false)
	if a.Expected != nil {
		amounts = Values{}.Number(a.Deltas[0].Units).Number(*a.Expected)
	}
	for _, delta := range a.Deltas[1:] {
		amounts = amounts.Text(delta.SKU).Number(delta.Units)
	}
	if a.RevertTo != nil {
		amounts = amounts.Flag(true)
	}
	return Request{RequestField(inventory.EventStockAdjusted, a.RequestID), a.Deltas[0].SKU, digest(amounts)}
}

// MovementRequest returns the request of a return or a shipment.
func MovementRequest(kind inventory.EventKind, m *inventory.Movement) Request {
	amounts := Values{}.Text(itemsText(m.Items)).Flag(m.WriteOff).Flag(m.Shipped).Flag(m.Unshipped)
	return Request{RequestField(kind, m.RequestID), m.ID, digest(amounts)}
}

// Replay returns the first answer that is stored for a request. It fails if that answer was a failure, or if the id was used for a
// different request.
func (r Request) Replay(catalog, stored string) (string, error) {
	asked, answer, _ := strings.Cut(stored, "\n")
	switch subject, amounts, _ := strings.Cut(asked, "\t"); {
	case subject != r.subject:
		return "", Explain(catalog, inventory.CauseRequestReused, subject)
	case amounts != "" && amounts != r.amounts:
		return "", Explain(catalog, inventory.CauseRequestReused, "")
	}
	reply, err := DecodeReply(catalog, nil, answer)
	return reply.Text, err
}

// Once guards a change against a repeat of the request, and has it store its answer.
func (r Request) Once(c *Change) *Change {
	c.Expect, c.Keep = append(c.Expect, Text(KeyRequests, r.Field, "")), &Keep{Field: r.Field, Prefix: r.subject + "\t" + r.amounts + "\n"}
	return c
}

// Refuse returns the change that stores a rejection as the request's answer. That logs no event, so it is indexed by time for
// pruning.
func (r Request) Refuse(o *inventory.Rejection, now inventory.Time) *Change {
	return r.Once(&Change{
		Head: Existing(), IfFull: Refused, Refusal: Failure(o), Commands: []Command{AddMember(KeyIndex, RefusalsPrefix+timeHex(now)+r.Field)},
	})
}

// RefusalsPrefix starts the members of the index that list refused requests. The time and the request's field follow it.
const RefusalsPrefix = indexRefusal

// DecodeRefused decodes what follows RefusalsPrefix.
func DecodeRefused(member string) (at inventory.Time, field string) {
	s := scanner{rest: member}
	return s.time(), s.rest
}

func timeHex(t inventory.Time) string { return fmt.Sprintf("%0*x", timeDigits, int64(t)) }

// The requests hash also holds marks. The first two stop a late payment from selling.
const (
	// GivenUpPrefix plus an id marks a hold that was released or replaced after it expired. The value is the hold's creation time.
	GivenUpPrefix = string(reacquiredLetter)
	// DeletedPrefix plus a SKU marks a deletion. The value is the first sequence of the ledger entry that logged it.
	DeletedPrefix = "D"
	// missingPrefix plus a SKU has the units that left its shelf although they were not known to be there. See script/lua/shelf.lua.
	missingPrefix = "M"
)

// The tags of the optional parts of an event's kind.
const (
	tagActor      = 'A'
	tagReason     = 'Y'
	tagReplacedBy = 'X'
	tagSeats      = 'S'
	tagShipped    = 'P'
	tagWrittenOff = 'O'
	tagWaited     = 'W'
	// These two need format 3.
	tagEffective = 'T'
	tagRequested = 'U'
)

func tagged(tag byte, text string) string {
	if text == "" {
		return ""
	}
	return string([]byte{partMark, tag}) + text
}

// Note returns a note as the tagged parts of an event.
func Note(note inventory.Note) string {
	return tagged(tagActor, note.Actor) + tagged(tagReason, note.Reason)
}

func effectiveTag(t time.Time) string { return tagged(tagEffective, digits(Micros(t))) }

// adjustedNote returns what follows the difference in the event of an adjusted total.
func adjustedNote(requestID string, note inventory.Note, effective time.Time) string {
	return "\t" + requestID + "\t" + note.Reason + tagged(tagActor, note.Actor) + effectiveTag(effective)
}

// Adjustment returns the change for an adjustment, without its bounds.
func Adjustment(a *inventory.Adjustment) *Change {
	c := &Change{After: AfterUnits, IfFull: Rationed, ListStocks: true, Format3: a.AllowShortfall || a.RevertTo != nil}
	c.happenedAt(a.Effective)
	note := adjustedNote(a.RequestID, a.Note, a.Effective)
	for _, delta := range a.Deltas {
		edit := StockEdit{SKU: delta.SKU, Move: &Move{Units: delta.Units, Time: Micros(a.Effective)}, Event: Event(inventory.EventStockAdjusted), Note: note}
		if a.RevertTo != nil {
			edit.Move.RevertTo = &EarlierCount{Time: Micros(a.RevertTo.Time), OfShelf: a.RevertTo.OfShelf}
		}
		if c.Format3 { // Otherwise the total changes by just what was asked.
			edit.Note += tagged(tagRequested, strconv.FormatInt(delta.Units, 10))
		}
		c.Stocks = append(c.Stocks, edit)
	}
	return c
}
