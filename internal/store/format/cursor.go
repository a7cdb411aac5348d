package format

import (
	"hash/crc32"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Cursor names an event by its time as well as its sequence. After Redis has lost
// data a sequence is used again, and the time tells the two events apart.
type Cursor struct {
	catalog  int64 // This is a checksum of the name, to reject a cursor of another catalog.
	Sequence int64
	Time     inventory.Time // This is zero if the event was already pruned.
}

const cursorBase = 36

// NewCursor returns a cursor before a catalog's first event.
func NewCursor(catalog string) Cursor {
	return Cursor{catalog: int64(crc32.ChecksumIEEE([]byte(catalog)))}
}

// CursorAt returns the cursor of an event.
func CursorAt(catalog string, sequence int64, t inventory.Time) Cursor {
	c := NewCursor(catalog)
	c.Sequence, c.Time = sequence, t
	return c
}

func (c Cursor) String() string {
	text := make([]byte, 0, 32)
	text = append(strconv.AppendInt(text, c.Sequence, 10), '.')
	text = append(strconv.AppendInt(text, int64(c.Time), cursorBase), '.')
	return string(strconv.AppendInt(text, c.catalog, cursorBase))
}

// DecodeCursor decodes a cursor that a caller gave.
func DecodeCursor(catalog, text string) (Cursor, error) {
	const maxSequence = 1 << 52 // Lua can count exactly up to here.
	c, s := NewCursor(catalog), scanner{rest: text}
	c.Sequence, c.Time = s.number('.'), inventory.Time(s.parse(s.until('.'), cursorBase))
	if c.Sequence < 1 || c.Sequence > maxSequence || c.String() != text {
		return c, inventory.Invalidf("cursor must be that of an event of catalog %q", catalog)
	}
	return c, nil
}
