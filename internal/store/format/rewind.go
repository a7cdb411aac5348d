package format

import (
	"strconv"
	"strings"
)

// Undo is a kind of note in a ledger entry. A note has a name, and a text as it was before the entry. Only a rewind reads notes.
type Undo byte

// The kinds.
const (
	UndoHead    Undo = 'H' // the head, if the entry may have changed the settings or the waiting list
	UndoStock   Undo = 'S' // a SKU's record, or nothing if it is new; its held, sold and waiting counts are not to be trusted
	UndoMark    Undo = 'F' // a mark in the requests hash
	UndoMeta    Undo = 'M' // FieldWarehouse
	UndoPages   Undo = 'P' // how many pages a SKU's seat map had before rows were added
	UndoHall    Undo = 'L' // the seat map of a deleted SKU, for DecodeHall
	UndoPlace   Undo = 'W' // the place of a waiter who left the list
	UndoSale    Undo = 'R' // the record of a sale whose earlier events had been pruned
	UndoRemoved Undo = 'I' // no text; the name is a member of the index with movements, which was removed
	UndoMoved   Undo = 'J' // for a SKU with new movements, what SplitMovements needs if they joined earlier ones
	UndoLost    Undo = 'X' // no text; the name is a deleted SKU whose seats or movements were too many to note
)

const (
	undoMark      = '\x05' // before each note
	undoTextMark  = '\x07' // before its text
	undoPageMark  = '\t'   // before each page of a seat map
	undoLabelMark = '\r'   // before that page's labels
)

// MaxUndoHallBytes is the size of the largest seat map that a note keeps.
const MaxUndoHallBytes = 512 << 10

func addUndoConstants(c Constants) {
	c.text("ENTRY_UNDO", "u")
	c.text("FIELD_WAREHOUSE", FieldWarehouse)
	c.text("UNDO_TEXT", string(undoTextMark))
	c.text("UNDO_PAGE", string(undoPageMark))
	c.text("UNDO_LABELS", string(undoLabelMark))
	c.Number("UNDO_HALL_BYTES", MaxUndoHallBytes)
	for name, kind := range map[string]Undo{
		"HEAD": UndoHead, "STOCK": UndoStock, "MARK": UndoMark, "PAGES": UndoPages, "PLACE": UndoPlace, "SALE": UndoSale,
		"META": UndoMeta, "REMOVED": UndoRemoved, "MOVED": UndoMoved, "LOST": UndoLost, "HALL": UndoHall,
	} {
		c.text("UNDO_"+name, string([]byte{undoMark, byte(kind)}))
	}
}

// UndoNote is one note.
type UndoNote struct {
	Kind       Undo
	Name, Text string
}

// DecodeEntryWithNotes decodes an entry that is followed by its notes.
func DecodeEntryWithNotes(raw string) (Entry, []UndoNote, error) {
	s := scanner{rest: raw}
	entry, err := DecodeEntry(s.until(undoMark), false)
	var notes []UndoNote
	s.parts(undoMark, func(kind byte, note string) {
		name, text, _ := strings.Cut(note, string(undoTextMark))
		notes = append(notes, UndoNote{Undo(kind), name, text})
	})
	return entry, notes, err
}

// DecodeEarlierHead decodes the text of an UndoHead note.
func DecodeEarlierHead(catalog, note string) (*Head, error) {
	return DecodeHead(catalog, timeHex(0)+note)
}

// HallPage is a page of a seat map and its labels, as they are stored.
type HallPage struct{ Rows, Labels string }

// DecodeHall returns the stored grades and the pages in the text of an UndoHall note.
func DecodeHall(note string) (grades string, pages []HallPage) {
	parts := strings.Split(note, string(undoPageMark))
	for _, part := range parts[1:] {
		rows, labels, _ := strings.Cut(part, string(undoLabelMark))
		pages = append(pages, HallPage{rows, labels})
	}
	return parts[0], pages
}

// QueuePrefix starts the fields of the meta hash that hold queues of waiters.
const QueuePrefix = "Q"

// DecodeMovements returns the SKU of a member of the index that has movements, and the last sequence before it was written.
func DecodeMovements(member string) (sku string, sequence int64, _ error) {
	s := scanner{rest: strings.TrimPrefix(member, indexShelf)}
	sku = s.until('\t')
	s.take(microsDigits)
	sequence = s.parse(s.until('\t'), 16)
	return sku, sequence, s.check("list of movements", member)
}

// SplitMovements returns the member whose movements went to the start of a later one. The note has its time and sequence, and its length.
func SplitMovements(later, note string) (string, error) {
	s := scanner{rest: later}
	prefix := s.until('\t')
	s.until('\t')
	start, digits, _ := strings.Cut(note, ",")
	member := prefix + "\t" + start + "\t" + s.rest
	length, err := strconv.Atoi(digits)
	if err != nil || length < 0 || length > len(member) {
		return "", Corrupt("note of movements", note)
	}
	return member[:length], nil
}
