package copies

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// cursor is all that a replica needs to go on with a copy.
type cursor struct {
	// ID names the copy in the journal's state.
	ID string
	// Read is how far the copy has followed the journal, and Page where the journal was when the last page was read.
	Read, Page format.Mark
	// Key is the index in format.CopiedKeys of the key that is being read, and Scan the cursor of its next page. That may be a member, which need not be UTF-8.
	Key  int
	Scan []byte
	// Count members and events have been read, in Pages. The catalog had Total of them at the start, and has about Size now.
	Count, Pages, Total, Size int64

	// Once the copy is Whole, it is the catalog as of Sequence and Time. EventTime is the time of the event with that sequence.
	Whole           bool
	Sequence        int64
	Time, EventTime inventory.Time
}

func newCursor(total int64) cursor {
	const idLength = 12
	return cursor{ID: rand.Text()[:idLength], Scan: []byte(format.ScanStart), Total: total}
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
	if err != nil || c.Key < 0 || c.Key > len(format.CopiedKeys) || c.Read.Offset < 0 || c.Read.Offset >= format.Unbounded ||
		c.Key < len(format.CopiedKeys) && !format.IsScanCursor(format.CopiedKeys[c.Key], string(c.Scan)) {
		return c, inventory.Invalidf("cursor must come from the last response of ReadCopy")
	}
	return c, nil
}

// yields reports whether the next page is paced, as scans are on a busy shard. The pages also read what a sale adds meanwhile, so a fast
// sale could outrun a paced copy for ever. So the share of paced pages halves each time the catalog has grown by five times its first size.
func (c *cursor) yields() bool {
	const leastTotal, growth, mostHalvings = 100_000, 5, 30
	halvings := min(max(0, c.Size)/growth/max(leastTotal, c.Total), mostHalvings)
	return c.Pages%(1<<halvings) == 0
}

func (c *cursor) progress() float64 {
	const almost = 0.99
	if c.Whole {
		return 1
	}
	return min(almost, float64(c.Count)/float64(max(1, c.Total, c.Size)))
}
