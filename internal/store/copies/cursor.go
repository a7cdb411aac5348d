package copies

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// cursor is all that a replica needs to go on with a copy.
type cursor struct {
	// ID names the copy in the journal's state.
	ID string
	// Read is how far the copy has followed the journal, and Page where the journal was when the last page was read.
	Read, Page format.Mark
	// Key is the index in format.CopiedKeys of the key that is being read, and Scan the cursor of its next page.
	Key  int
	Scan string
	// Count of about Total members and events have been read.
	Count, Total int64

	// Once the copy is Whole, it is the catalog as of Sequence and Time. EventTime is the time of the event with that sequence.
	Whole           bool
	Sequence        int64
	Time, EventTime inventory.Time
}

func newCursor(total int64) cursor {
	const idLength = 12
	return cursor{ID: rand.Text()[:idLength], Scan: format.ScanStart, Total: total}
}

func (c *cursor) String() string {
	text, _ := json.Marshal(c) // It has nothing that JSON cannot hold.
	return base64.RawURLEncoding.EncodeToString(text)
}

func decodeCursor(text string) (c cursor, _ error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		err = json.Unmarshal(raw, &c)
	}
	if err == nil {
		_, err = strconv.ParseUint(c.Scan, 10, 64)
	}
	if err != nil || c.Key < 0 || c.Key > len(format.CopiedKeys) || c.Read.Offset < 0 || c.Read.Offset >= format.Unbounded {
		return c, inventory.Invalidf("cursor must come from the last response of ReadCopy")
	}
	return c, nil
}

func (c *cursor) progress() float64 {
	const almost = 0.99
	if c.Whole {
		return 1
	}
	return min(almost, float64(c.Count)/float64(max(1, c.Total)))
}
