package format

import (
	"strconv"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Two fields of the meta hash are shared by several names, each of which has a Subfield.
const (
	// FieldReaders has "name,sequence,cursor" for each reader, joined by LF.
	FieldReaders = "readers"
	// FieldAudits has "name:time" for the end of each audit's lease, joined by commas.
	FieldAudits = "audits"
)

// FieldOwners, in the meta hash, has "name,owner" for each reader that a token created, joined by LF. It is apart from
// FieldReaders, where a program of format 2 would take an owner for a part of the cursor.
const FieldOwners = "owners"

// FieldWarehouse, in the meta hash, says whether the catalog has had a shipment or a count of a shelf. It is WithWarehouse or "0", or
// missing if that is not known yet.
const (
	FieldWarehouse = "warehouse"
	WithWarehouse  = "1"
)

// Warehouse returns the text that stores FieldWarehouse.
func Warehouse(has bool) Texts {
	if has {
		return Text(KeyMeta, FieldWarehouse, WithWarehouse)
	}
	return Text(KeyMeta, FieldWarehouse, "0")
}

// NoSubfield is the number of a Subfield that is absent.
const NoSubfield = -1

// ReaderSubfield returns the Subfield that stores a reader, provided that its stored sequence lies between least and most.
func ReaderSubfield(r inventory.Reader, least, most int64) *Subfield {
	text := r.Name + "," + strconv.FormatInt(r.Sequence, 10) + "," + r.Cursor
	return &Subfield{Field: FieldReaders, Separator: "\n", Name: r.Name, Least: least, Most: most, Text: text}
}

// DecodeReaders decodes FieldReaders.
func DecodeReaders(raw string) (readers []inventory.Reader, _ error) {
	s := scanner{rest: raw}
	for s.rest != "" {
		readers = append(readers, inventory.Reader{Name: s.until(','), Sequence: s.number(','), Cursor: s.until('\n')})
	}
	return readers, s.check("list of readers", raw)
}

// AddOwners gives readers their owners from FieldOwners. That may also name readers which have since been deleted.
func AddOwners(readers []inventory.Reader, raw string) {
	owners := map[string]string{}
	for line := range strings.SplitSeq(raw, "\n") {
		name, owner, _ := strings.Cut(line, ",")
		owners[name] = owner
	}
	for i := range readers {
		readers[i].Owner = owners[readers[i].Name]
	}
}

// Owners returns the text that stores FieldOwners for all of a catalog's readers.
func Owners(readers []inventory.Reader) Texts {
	var lines []string
	for _, r := range readers {
		if r.Owner != "" {
			lines = append(lines, r.Name+","+r.Owner)
		}
	}
	return Text(KeyMeta, FieldOwners, strings.Join(lines, "\n"))
}

// AgeOfEntry returns the age of a ledger entry, given its first line. It returns zero if the line is missing.
func AgeOfEntry(stamp string, now inventory.Time) time.Duration {
	s := scanner{rest: strings.TrimPrefix(stamp, compactMark)}
	if written := s.time(); !s.bad {
		return time.Duration(max(0, now-written)) * time.Millisecond
	}
	return 0
}

// LeaseSubfield returns the Subfield that extends an audit's lease until a time, or ends the lease if the time is zero.
func LeaseSubfield(name string, until inventory.Time) *Subfield {
	lease := &Subfield{Field: FieldAudits, Separator: ",", Name: name, Least: NoSubfield, Most: Unbounded}
	if until != 0 {
		lease.Text = name + ":" + digits(int64(until))
	}
	return lease
}

// AnyLease reports whether FieldAudits has a lease that lasts past a time.
func AnyLease(raw string, now inventory.Time) bool {
	for s := (scanner{rest: raw}); s.rest != ""; {
		s.until(':')
		if inventory.Time(s.number(',')) > now {
			return true
		}
	}
	return false
}
