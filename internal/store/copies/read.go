// Package copies reads an exact copy of a catalog while it goes on selling.
//
// A copy is the commands that would write the catalog again. It starts with pages of every key, each from a different moment. Between
// them come the entries of the journal, which has every write since the copy began. Each command sets or removes something outright,
// so once the journal has passed the last page, the copy is the catalog as of that moment. From then on it is the journal alone.
package copies

import (
	"context"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// One call of Read usually ends after about this many bytes or this much time.
const (
	ResponseBytes = 2 << 20
	responseTime  = 250 * time.Millisecond
)

// Response is the next pieces of a copy.
type Response struct {
	Pieces []inventory.CopyPiece
	Cursor string
	// If Whole is set, the copy has every change up to Time, and its latest event has Sequence and EventCursor.
	Whole       bool
	Sequence    int64
	EventCursor string
	Time        inventory.Time
	// CaughtUp is set if the journal has nothing after Position.
	CaughtUp bool
	Position int64
	Progress float64
	// Size is how many members and events the catalog has now.
	Size int64
}

// reading is one call of Read.
type reading struct {
	catalog script.Catalog
	at      cursor
	// kept is the offset up to which the caller has the journal.
	kept     int64
	bytes    int
	response Response
}

// Read returns about some bytes of what follows a cursor, or the start of a new copy if it is empty.
func Read(ctx context.Context, c script.Catalog, from string, bytes int) (*Response, error) {
	r := &reading{catalog: c}
	var err error
	if from == "" {
		r.at, err = open(ctx, c)
	} else {
		r.at, err = decodeCursor(from)
	}
	r.kept = r.at.Read.Offset
	for start := time.Now(); err == nil && r.bytes < bytes && time.Since(start) < responseTime; {
		err = r.readJournal(ctx)
		if r.response.CaughtUp {
			break
		}
		if err == nil && r.at.Read.Offset >= r.at.Page.Offset && r.at.Key < len(format.CopiedKeys) {
			err = r.readPage(ctx)
		}
	}
	if err == nil {
		r.at.Size, err = size(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	response, at := &r.response, &r.at
	response.Cursor, response.Whole, response.Position, response.Progress = at.String(), at.Whole, at.Read.Offset, at.progress()
	response.Size = at.Size
	if at.Whole {
		response.Sequence, response.EventCursor = at.Sequence, format.CursorAt(c.Name, at.Sequence, at.EventTime).String()
		response.Time = max(response.Time, at.Time)
	}
	return response, nil
}

// Close ends the copy that a cursor belongs to.
func Close(ctx context.Context, c script.Catalog, from string) error {
	at, err := decodeCursor(from)
	if err == nil {
		_, err = c.Call(ctx, script.CloseJournal, format.Values{}.Text(at.ID), script.StepWeight)
	}
	return err
}

func size(ctx context.Context, c script.Catalog) (int64, error) {
	sizes, err := c.Sizes(ctx)
	if err != nil {
		return 0, err
	}
	return sizes.Counters + sizes.Listed + sizes.Records + sizes.Checkpoint + sizes.Buyers + sizes.Sequence - sizes.Pruned, nil
}

func open(ctx context.Context, c script.Catalog) (cursor, error) {
	total, err := size(ctx, c)
	if err != nil {
		return cursor{}, err
	}
	at := newCursor(total)
	reply, err := c.Call(ctx, script.OpenJournal, format.Values{}.Text(at.ID), script.StepWeight)
	if err == nil {
		at.Read, _, err = format.DecodeJournal(reply.Text)
	}
	at.Page = at.Read
	return at, err
}

// pageWeight is the weight of a step that only copies a page.
const pageWeight = 250

func (r *reading) readJournal(ctx context.Context) error {
	at, ledgerFrom := &r.at, int64(format.Unbounded)
	if at.Key == len(format.CopiedKeys) {
		ledgerFrom = at.Page.Offset
	}
	args := format.Values{}.Text(at.ID).Number(r.kept).Number(at.Read.Offset).Number(int64(at.Read.Time)).Number(ledgerFrom)
	reply, err := r.catalog.Call(ctx, script.ReadJournal, args, pageWeight)
	if err != nil {
		return err
	}
	end, entries, err := format.DecodeJournal(reply.Text)
	if err != nil {
		return err
	}
	// The journal must pass through the position of the last page. Otherwise that page has writes which Redis has since lost.
	broken := end.Offset < at.Page.Offset
	r.markWhole()
	for _, entry := range entries {
		broken = broken || at.Read.Offset < at.Page.Offset && entry.Offset >= at.Page.Offset && entry.Mark != at.Page
		if at.Whole && entry.Sequence != at.Sequence {
			at.Sequence, at.EventTime = entry.Sequence, entry.Time
		}
		at.Read, at.Time = entry.Mark, max(at.Time, entry.Time)
		r.add(entry.Commands)
		r.markWhole()
	}
	if broken {
		return format.Explain(r.catalog.Name, inventory.CauseCopyEnded, "")
	}
	if r.response.CaughtUp = at.Whole && at.Read == end; r.response.CaughtUp {
		r.response.Time = reply.Now - 1 // Later calls may still write in this millisecond.
	}
	return nil
}

// markWhole adds the first whole piece, if every key has been read and the journal has just reached the last page.
func (r *reading) markWhole() {
	if at := &r.at; !at.Whole && at.Key == len(format.CopiedKeys) && at.Read == at.Page {
		at.Whole = true
		r.add("")
	}
}

func (r *reading) add(commands string) {
	piece := inventory.CopyPiece{Data: commands}
	if r.at.Whole {
		piece = inventory.CopyPiece{Data: commands + format.Copied(r.at.Time), Whole: true, Sequence: r.at.Sequence, Time: r.at.Time}
	}
	if piece.Data != "" {
		r.response.Pieces, r.bytes = append(r.response.Pieces, piece), r.bytes+len(piece.Data)
	}
}

func (r *reading) readPage(ctx context.Context) error {
	at, key := &r.at, format.CopiedKeys[r.at.Key]
	op, args := script.CopyMembers, format.MembersArgs(key, string(at.Scan))
	if key == format.KeyLedger {
		op, args = script.CopyLedger, format.Values{}.Text(string(at.Scan))
	}
	c := r.catalog
	at.Pages++
	if !at.yields() {
		c.Route = script.Direct
	}
	reply, err := c.Call(ctx, op, args, pageWeight)
	if err != nil {
		return err
	}
	page, err := format.DecodeCopyPage(reply.Text)
	if err != nil {
		return err
	}
	if page.Offset < at.Read.Offset || page.Offset == at.Read.Offset && page.Mark != at.Read {
		return format.Explain(r.catalog.Name, inventory.CauseCopyEnded, "")
	}
	r.add(page.Commands)
	at.Page, at.Scan, at.Count, at.Sequence, at.Time = page.Mark, []byte(page.Next), at.Count+page.Count, reply.Sequence, reply.Now
	if page.Next != format.ScanStart {
		return nil
	}
	at.Key++
	if key == format.KeyLedger {
		var stamp format.Stamp
		stamp, err = r.catalog.Stamp(ctx, at.Sequence)
		at.EventTime = stamp.Time
	}
	return err
}
