package format

import (
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// The data of a copy is Redis commands. Each is its name, a key's name and its values, joined by listMark and ended by commandEnd.
// Backups store this, so it may only be added to.

// FieldCopied is in the meta hash of a copy that is whole. It has the time up to which the copy has every change.
const FieldCopied = "copied"

// Copied returns the command that sets FieldCopied.
func Copied(t inventory.Time) string {
	return strings.Join([]string{"HSET", keyNames[KeyMeta], FieldCopied, digits(int64(t))}, string(listMark)) + string(commandEnd)
}

// The hashes and the sorted sets, which with the ledger are all that a copy has.
var (
	hashes     = []Key{KeyMeta, KeyStock, KeyReservations, KeyBuyers, KeyRequests, KeyCheckpoint, KeySeats}
	sortedSets = []Key{KeyExpiry, KeySKUs, KeyQueue, KeyDeadlines, KeyIndex}
)

// CopiedKeys lists the keys in the order in which a copy reads them. The ledger comes last, because its entries can be added only in
// order: the journal takes over from its last page.
var CopiedKeys = slices.Concat(hashes, sortedSets, []Key{KeyLedger})

// MembersArgs returns the arguments of pages.members.
func MembersArgs(key Key, cursor string) Values {
	kind, command := "scored", "ZADD"
	switch {
	case key == KeyMeta:
		kind, command = "meta", "HSET"
	case slices.Contains(hashes, key):
		kind, command = "hash", "HSET"
	case isSorted(key):
		kind = "sorted"
	}
	return Values{}.Number(int64(key)).Text(kind).Text(command + string(listMark) + keyNames[key]).Text(cursor)
}

// isSorted reports whether a key is a sorted set whose scores are all zero.
func isSorted(key Key) bool { return key == KeySKUs || key == KeyIndex }

// IsScanCursor reports whether a text could be the cursor of a page of a key.
func IsScanCursor(key Key, cursor string) bool {
	if isSorted(key) {
		return cursor == ScanStart || strings.HasPrefix(cursor, "(")
	}
	_, err := strconv.ParseUint(cursor, 10, 64)
	return err == nil
}

// Mark is a position in a catalog's journal.
type Mark struct {
	Offset int64
	Time   inventory.Time
}

func (s *scanner) mark() Mark {
	return Mark{Offset: s.number(','), Time: inventory.Time(s.number(','))}
}

// JournalEntry has the writes of one script call, and the catalog's sequence after them.
type JournalEntry struct {
	Mark
	Sequence int64
	Commands string
}

// DecodeJournal decodes an answer of journal.open or journal.read: the journal's end, and some entries.
func DecodeJournal(raw string) (end Mark, entries []JournalEntry, _ error) {
	pieces := scanner{rest: raw}
	s := scanner{rest: pieces.until(pieceMark)}
	for end = s.mark(); pieces.rest != ""; {
		s.rest = pieces.until(commandEnd)
		entries = append(entries, JournalEntry{Mark: s.mark(), Sequence: s.number(','), Commands: pieces.until(pieceMark)})
	}
	return end, entries, s.check("journal", raw)
}

// CopyPage is a page of one key, as it was at a position in the journal.
type CopyPage struct {
	Mark
	// Next is the cursor of the next page, or ScanStart after the last. Count is how many members or events the page has.
	Next     string
	Count    int64
	Commands string
}

// ScanStart is the cursor of a key's first page.
const ScanStart = "0"

// DecodeCopyPage decodes an answer of script/lua/pages.lua.
func DecodeCopyPage(raw string) (CopyPage, error) {
	s := scanner{rest: raw}
	page := CopyPage{Mark: Mark{Offset: s.number(','), Time: inventory.Time(s.number(pieceMark))}, Next: s.until(pieceMark), Count: s.number(pieceMark)}
	page.Commands = s.rest
	return page, s.check("page of a copy", raw)
}

// copyCommands has the commands that a copy may contain, with their keys and how many values each member takes.
var copyCommands = map[string]struct {
	keys   []Key
	values int
}{
	"HSET": {hashes, 2}, "HDEL": {hashes, 1},
	"ZADD": {sortedSets, 2}, "ZREM": {sortedSets, 1}, "ZREMRANGEBYSCORE": {sortedSets, 2},
	"XADD": {[]Key{KeyLedger}, 1}, "XTRIM": {[]Key{KeyLedger}, 2},
}

// CutCommands splits a copy's data after its last whole command.
func CutCommands(data string) (commands, rest string) {
	end := strings.LastIndexByte(data, commandEnd) + 1
	return data[:end], data[end:]
}

// AppendCommands appends whole commands as script/lua/load.lua takes them, until it has taken about some bytes. It returns the rest.
func AppendCommands(v Values, commands string, bytes int) (_ Values, rest string, _ error) {
	all := scanner{rest: commands}
	for all.rest != "" && len(commands)-len(all.rest) < bytes {
		s := scanner{rest: all.until(commandEnd)}
		name, key := s.until(listMark), Key(slices.Index(keyNames[:], s.until(listMark)))
		known := copyCommands[name]
		if !slices.Contains(known.keys, key) || (strings.Count(s.rest, string(listMark))+1)%known.values != 0 {
			return nil, "", inventory.Invalidf("data must be the pieces of a copy, in order; %.40q is no command of one", name)
		}
		v = v.Open().Text(name).Number(int64(key))
		for value := range strings.SplitSeq(s.rest, string(listMark)) {
			v = v.Text(value)
		}
		v = v.Close()
	}
	return v, all.rest, nil
}

// CopyFormat is the number of the format that copies have.
func CopyFormat() int32 {
	n, _ := strconv.ParseInt(Version, 10, 32) // It is a constant.
	return int32(n)
}
