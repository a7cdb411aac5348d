package format

import (
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// kindLetters has the letter of each inventory.EventKind, starting with the value 1.
const kindLetters = "IATPDUHSCLXERNWJOGBFZ"

// reacquiredLetter marks a late confirmation, which took its units again.
const reacquiredLetter = 'Q'

func letterOf(kind inventory.EventKind) byte { return kindLetters[kind-1] }

// compactMark starts an entry in the compact layout. Entries of format 1 lack it.
const compactMark = "*"

// Entry is one decoded stream entry of the ledger: the events of one script call.
type Entry struct {
	Time   inventory.Time
	First  int64
	Events []inventory.Event
	// Records has the record of each event's reservation as it was stored, if that was asked for.
	Records []string
}

// Last returns the sequence of the entry's last event.
func (e *Entry) Last() int64 { return e.First + int64(len(e.Events)) - 1 }

// Stamp tells apart two entries that have had the same sequences, before and after a loss.
type Stamp struct {
	Time  inventory.Time
	First int64
}

// DecodeStamp decodes the first line of an entry. A missing one is zero.
func DecodeStamp(line string) (stamp Stamp, _ error) {
	s := scanner{rest: strings.TrimPrefix(line, compactMark)}
	if line != "" {
		stamp.Time, stamp.First = s.stamp()
	}
	return stamp, s.check("ledger entry", line)
}

// form is the shared part of events that have the same kind and content.
type form struct {
	event   inventory.Event
	text    string
	content *content
}

type entryDecoder struct {
	Entry
	scanner
	keepRecords bool
	// room is preallocated space for the events' reservations.
	room []inventory.Reservation
}

// DecodeEntry decodes an entry of either format.
func DecodeEntry(raw string, keepRecords bool) (Entry, error) {
	rest, compact := strings.CutPrefix(raw, compactMark)
	d := entryDecoder{scanner: scanner{rest: rest}, keepRecords: keepRecords}
	stamp := scanner{rest: d.until('\n')}
	d.Time, d.First = stamp.stamp()
	d.Events = make([]inventory.Event, 0, strings.Count(rest, "\n")/4+1)
	if compact {
		d.decodeCompact()
	} else {
		d.decodeFormat1()
	}
	d.markRepeats()
	d.bad = d.bad || stamp.bad || len(d.Events) == 0
	return d.Entry, d.check("ledger entry", raw)
}

// markRepeats flags each expiry of an id after its first in the entry. Format 2 could log one twice.
func (e *Entry) markRepeats() {
	expired := map[string]bool{}
	for i := range e.Events {
		if event := &e.Events[i]; event.Kind == inventory.EventExpired {
			event.Repeated, expired[event.Reservation.ID] = expired[event.Reservation.ID], true
		}
	}
}

// decodeCompact decodes what lua/ledger.lua writes.
func (d *entryDecoder) decodeCompact() {
	var forms []*form
	var status string
	for d.rest != "" && !d.bad {
		var f *form
		if line := d.until('\n'); line != "" && line[0] == kindMark {
			f = d.form(line[1:], d.until('\n'))
			forms = append(forms, f)
		} else if n := d.parse(line, 10); n >= 0 && n < int64(len(forms)) {
			f = forms[n]
		} else {
			d.bad = true
			return
		}
		if line := d.until('\n'); line != "" {
			status = line
		}
		own, extras := d.until('\n'), ""
		if d.rest != "" && d.rest[0] == extraMark {
			extras = d.until('\n')
		}
		d.add(f, status, own, extras, strings.Split(d.until('\n'), "\t"))
	}
}

// decodeFormat1 decodes an entry of format 1. Each run of events has a kind, a record, and then one subject on each line.
func (d *entryDecoder) decodeFormat1() {
	for lines := strings.Split(d.rest, "\n"); len(lines) > 0 && !d.bad; {
		kind, isKind := strings.CutPrefix(lines[0], string(kindMark))
		if !isKind || kind == "" || len(lines) < 3 {
			d.bad = true
			return
		}
		end := 3
		for end < len(lines) && !strings.HasPrefix(lines[end], string(kindMark)) {
			end++
		}
		if record := (scanner{rest: lines[1]}); hasReservation(kindOf(kind[0])) {
			status, buyer := record.until('\t'), record.until('\t')
			d.add(d.form(kind, record.rest), status, buyer, "", lines[2:end])
		} else {
			d.add(d.form(kind, ""), "", record.rest, "", lines[2:end])
		}
		lines = lines[end:]
	}
}

func kindOf(letter byte) inventory.EventKind {
	if letter == reacquiredLetter {
		return inventory.EventConfirmed
	}
	return inventory.EventKind(strings.IndexByte(kindLetters, letter) + 1)
}

func hasReservation(kind inventory.EventKind) bool {
	return kind > inventory.EventCatalogUpdated && kind != inventory.EventCatalogThawed && kind != inventory.EventCatalogFrozen
}

// form decodes a kind, which is a letter, a detail and tagged parts.
func (d *entryDecoder) form(kind, text string) *form {
	parts := scanner{rest: kind}
	detail := scanner{rest: parts.until(partMark)}
	letter := detail.take(1)[0]
	f := &form{text: text, content: decodeContent(text), event: inventory.Event{Kind: kindOf(letter), Reacquired: letter == reacquiredLetter}}
	switch e := &f.event; e.Kind {
	case 0:
		d.bad = true
	case inventory.EventStockAdjusted, inventory.EventTotalSet:
		e.Delta, e.RequestID, e.Note.Reason = detail.number('\t'), detail.until('\t'), detail.rest
		if e.RequestID != "" {
			e.Requested = e.Delta
		}
	case inventory.EventHeld, inventory.EventSold:
		e.Replaces = f.content.replaces
	case inventory.EventReleased:
		e.ReplacedBy = detail.rest
	case inventory.EventExpired:
		e.Cause = detail.outcome(causes, '\t')
	case inventory.EventReturned:
		e.RequestID = detail.until('\t')
		e.Returned = d.itemsIn(detail.rest)
	case inventory.EventHoldReduced, inventory.EventHoldRefilled:
		e.Moved = d.itemsIn(detail.rest)
	case inventory.EventShipped:
		e.RequestID = detail.until('\t')
		e.Shipped = d.itemsIn(detail.rest)
	}
	parts.parts(partMark, func(tag byte, text string) { d.part(&f.event, tag, text) })
	d.bad = d.bad || detail.bad
	return f
}

func (d *entryDecoder) part(e *inventory.Event, tag byte, text string) {
	switch tag {
	case tagActor:
		e.Note.Actor = text
	case tagReason:
		e.Note.Reason = text
	case tagReplacedBy:
		e.ReplacedBy = text
	case tagSeats:
		e.Returned, e.Moved = withSeats(e.Returned, d.itemsIn(text)), withSeats(e.Moved, d.itemsIn(text))
	case tagShipped:
		e.Shipped = d.itemsIn(text)
	case tagWrittenOff:
		e.WrittenOff = d.itemsIn(text)
	case tagEffective:
		e.Effective = time.UnixMicro(d.parse(text, 10))
	case tagRequested:
		e.Requested = d.parse(text, 10)
	case tagWaited:
		e.Waited = strings.Split(strings.Trim(text, "\t"), "\t")
	default:
		d.bad = true
	}
}

// add adds an event for each subject. own is the buyer of a reservation, or else the record of a SKU or a catalog.
func (d *entryDecoder) add(f *form, status, own, extras string, subjects []string) {
	var r Record
	var stored string
	reserved := hasReservation(f.event.Kind)
	if reserved {
		d.bad = !r.fill(status, own, f.content, extras) || d.bad
		if d.keepRecords {
			stored = status + "\t" + own + "\t" + f.text + extras
		}
	}
	for _, subject := range subjects {
		d.Events = append(d.Events, f.event)
		e := &d.Events[len(d.Events)-1]
		e.Sequence, e.Time = d.Last(), d.Time
		if reserved {
			if len(d.room) == 0 {
				d.room = make([]inventory.Reservation, max(len(subjects), cap(d.Events)-len(d.Events)+1))
			}
			d.room[0], d.room[0].ID = r.Reservation, subject
			e.Reservation, d.room = &d.room[0], d.room[1:]
		} else {
			d.subject(e, subject, own)
		}
		if d.keepRecords {
			d.Records = append(d.Records, stored)
		}
	}
}

func (d *entryDecoder) subject(e *inventory.Event, name, record string) {
	s := scanner{rest: record}
	switch e.Kind {
	case inventory.EventCatalogThawed, inventory.EventCatalogFrozen:
	case inventory.EventCatalogUpdated:
		e.Catalog = &inventory.Catalog{}
		s.settings(e.Catalog)
	default:
		stock := s.stock(name)
		e.Stock = new(stock.Stock)
		switch e.Kind {
		case inventory.EventStockCreated:
			e.Delta = stock.Total
		case inventory.EventTotalSet:
			e.Version, e.Effective, e.ShelfCount = stock.Shelf.Version, stock.Shelf.Counted, stock.Shelf.OfShelf
		}
	}
	d.bad = d.bad || s.bad
}

// PoolMark comes before the name of a pool in an entry's list of the SKUs that it changed.
const PoolMark = string(nameMark)
