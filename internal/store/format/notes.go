package format

import (
	"fmt"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// These fields of the meta hash say why a catalog is frozen.
const (
	// fieldFreeze is "time TAB actor TAB reason TAB moved to".
	fieldFreeze = "freeze"
	// fieldLoss is "acknowledged,kept,time of kept,time noticed".
	fieldLoss = "loss"
)

// Notes is a head with what script/lua/freeze.lua keeps beside it.
type Notes struct {
	*Head
	// Freeze is zero unless the catalog is frozen. LossText is its stored loss.
	Freeze   inventory.Freeze
	LossText string
	// Deletion is the last deletion of a catalog of this name.
	Deletion inventory.Act
	// Restore is the last state of the restore that put this catalog in place.
	Restore string
	// CopyPosition is the journal's offset, or zero while no copy is being read.
	CopyPosition int64
}

func (s *scanner) act() inventory.Act {
	return inventory.Act{Time: inventory.Time(s.number('\t')), Note: inventory.Note{Actor: s.until('\t'), Reason: s.until('\t')}}
}

// DecodeNotes decodes the answer of freeze.notes.
func DecodeNotes(reply Reply) (*Notes, error) {
	s := scanner{rest: reply.Text}
	freeze, loss, deletion := scanner{rest: s.until(listMark)}, scanner{rest: s.until(listMark)}, scanner{rest: s.until(listMark)}
	n := &Notes{Head: reply.Head, LossText: loss.rest, Deletion: deletion.act(), Restore: s.until(listMark), CopyPosition: s.number(listMark)}
	if n.Frozen {
		n.Freeze = inventory.Freeze{Act: freeze.act(), MovedTo: freeze.until('\t')}
		n.Freeze.Loss = inventory.Loss{Acknowledged: loss.number(','), Kept: loss.number(','), Since: inventory.Time(loss.number(','))}
		if n.Freeze.Time == 0 {
			n.Freeze.Time = inventory.Time(loss.number(','))
		}
	}
	s.bad = s.bad || freeze.bad || loss.bad || deletion.bad
	return n, s.check("note of a freeze", reply.Text)
}

// FreezeNote returns the text that says who froze a catalog, and where it has moved.
func FreezeNote(act inventory.Act, movedTo string) Texts {
	return Text(KeyMeta, fieldFreeze, fmt.Sprintf("%d\t%s\t%s\t%s", act.Time, act.Actor, act.Reason, movedTo))
}

// LossNote returns the text that says which events a catalog lacks.
func LossNote(loss inventory.Loss, now inventory.Time) Texts {
	if loss.Missing() == 0 {
		return Text(KeyMeta, fieldLoss, "")
	}
	return Text(KeyMeta, fieldLoss, fmt.Sprintf("%d,%d,%d,%d", loss.Acknowledged, loss.Kept, loss.Since, now))
}

// Deletion returns the text that says who deleted a catalog. The script adds the time.
func Deletion(note inventory.Note) string { return note.Actor + "\t" + note.Reason }

// Mode says what a script call may do to a catalog beyond the usual.
type Mode struct {
	// Repairing opens a catalog whose counts are impossible, and leaves undone what has fallen due.
	Repairing bool `json:"repairing,omitempty"`
	// Exempt sells in a frozen catalog, unless it is sealed.
	Exempt bool `json:"exempt,omitempty"`
	// Restore is the state that the keys must have, if they are those of a loaded copy.
	Restore string `json:"restore,omitempty"`
}
