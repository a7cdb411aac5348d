package format

import (
	"strconv"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Two fields of the meta hash have a line for each of some names.
const (
	// FieldReaders has "name,sequence,cursor" for each reader, joined by LF.
	FieldReaders = "readers"
	// FieldAudits has "name:time" for the end of each audit's lease, joined by commas.
	FieldAudits = "audits"
)

// NoLine is the number of a Line that is missing.
const NoLine = -1

// ReaderLine returns the line that stores a reader if its sequence lies between least and most.
func ReaderLine(r inventory.Reader, least, most int64) *Line {
	text := r.Name + "," + strconv.FormatInt(r.Sequence, 10) + "," + r.Cursor
	return &Line{Field: FieldReaders, Separator: "\n", Name: r.Name, Least: least, Most: most, Text: text}
}

// DecodeReaders decodes FieldReaders.
func DecodeReaders(raw string) (readers []inventory.Reader, _ error) {
	s := scanner{rest: raw}
	for s.rest != "" {
		readers = append(readers, inventory.Reader{Name: s.until(','), Sequence: s.number(','), Cursor: s.until('\n')})
	}
	return readers, s.check("list of readers", raw)
}

// AgeOfEntry returns how long before a time an entry was written, given its first line, or zero if there is none.
func AgeOfEntry(stamp string, now inventory.Time) time.Duration {
	s := scanner{rest: strings.TrimPrefix(stamp, rowsMark)}
	if written := s.time(); !s.bad {
		return time.Duration(max(0, now-written)) * time.Millisecond
	}
	return 0
}

// LeaseLine returns the line that makes an audit's lease last until a time, or ends it if that is zero.
func LeaseLine(name string, until inventory.Time) *Line {
	line := &Line{Field: FieldAudits, Separator: ",", Name: name, Least: NoLine, Most: Unbounded}
	if until != 0 {
		line.Text = name + ":" + digits(int64(until))
	}
	return line
}

// AnyLease reports whether FieldAudits has a lease that lasts past a time.
func AnyLease(raw string, now inventory.Time) bool {
	for s := (scanner{rest: raw}); s.rest != ""; {
		if s.until(':'); inventory.Time(s.number(',')) > now {
			return true
		}
	}
	return false
}
