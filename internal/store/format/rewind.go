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
	UndoPages   Undo = 'P' // how many pages a SKU's seat map had before rows were added
	UndoPlace   Undo = 'W' // the place of a waiter who left the list
	UndoSale    Undo = 'R' // the record of a sale whose earlier events had been pruned
	UndoRemoved Undo = 'I' // no text; the name is a member of the index with movements, which was removed
	UndoMoved   Undo = 'J' // for a SKU with new movements, what SplitMovements needs if they joined earlier ones
	UndoLost    Undo = 'X' // no text; the name is a deleted SKU whose seats or movements were too many to note
)

// undoMark comes before each note, and undoTextMark before its text.
const (
	undoMark     = '\x04'
	undoTextMark = '\x05'
)

func addUndoConstants(c Constants) {
	c.text("ENTRY_UNDO", "u")
	c.text("UNDO_TEXT", string(undoTextMark))
	for name, kind := range map[string]Undo{
		"HEAD": UndoHead, "STOCK": UndoStock, "MARK": UndoMark, "PAGES": UndoPages, "PLACE": UndoPlace, "SALE": UndoSale,
		"REMOVED": UndoRemoved, "MOVED": UndoMoved, "LOST": UndoLost,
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
