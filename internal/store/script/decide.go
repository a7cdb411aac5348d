package script

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// StepWeight is the weight of a step that makes its own reads, not bulk ones.
const StepWeight = 4

// Field names one field of a hash.
type Field struct {
	Key  format.Key
	Name string
}

// Look is what a replica reads to decide a change. Each part may be left out.
type Look struct {
	SKU    string
	Fields []Field
	// Count is how many members of the index to read. They have Prefix, and come after After.
	Count         int
	Prefix, After string
}

// View is the answer to a Look, as of one moment. A text that is missing is empty.
type View struct {
	*format.Head
	Time            time.Time
	Stock           string
	Fields, Members []string
}

// Look reads a view. If there is no such catalog, it has only the head and comes with that error.
func (c Catalog) Look(ctx context.Context, l Look) (View, error) {
	args := format.Values{}.Text(l.SKU).Open()
	for _, field := range l.Fields {
		args = args.Number(int64(field.Key)).Text(field.Name)
	}
	if args = args.Shut(); l.Count > 0 {
		args = args.Text(l.Prefix).Text(l.After).Number(int64(l.Count))
	}
	reply, err := c.Call(ctx, look, args, StepWeight+len(l.Fields)+l.Count/4)
	if err != nil {
		return View{Head: reply.Head}, err
	}
	values := reply.List()
	micros, err := strconv.ParseInt(values[0], 10, 64)
	if err != nil || len(values) < 2+len(l.Fields) {
		return View{}, format.Corrupt("view", reply.Text)
	}
	return View{Head: reply.Head, Time: time.UnixMicro(micros), Stock: values[1], Fields: values[2:][:len(l.Fields)], Members: values[2+len(l.Fields):]}, nil
}

// Commit makes a change, or returns format.ErrConflict.
func (c Catalog) Commit(ctx context.Context, change *format.Change) (format.Reply, error) {
	weight := StepWeight * max(1, len(change.Stocks))
	for i := range change.Stocks {
		weight += len(change.Stocks[i].Rows)
	}
	if change.Catalog != nil && change.Catalog.Delete || len(change.Set)+len(change.Drop) > 0 {
		weight = batch.Alone
	}
	args := format.Values{}.Object(change)
	return c.Call(ctx, commit, args.Number(int64(len(args))), weight)
}

// Decision is a change to commit, or else the text of an answer that needs none.
type Decision struct {
	Change *format.Change
	Text   string
}

// Decide commits what decide returns, and has it read and decide again for as long as a guard fails. The reply is
// Replayed if there was no change to make. A guess, if there is one, is tried first and saves the reading when its guards hold.
func (c Catalog) Decide(ctx context.Context, guess *format.Change, decide func() (Decision, error)) (format.Reply, error) {
	for change := guess; ; change = nil {
		if change == nil {
			decision, err := decide()
			if change = decision.Change; err != nil || change == nil {
				return format.Reply{Replayed: true, Text: decision.Text}, err
			}
		}
		if reply, err := c.Commit(ctx, change); !errors.Is(err, format.ErrConflict) {
			return reply, err
		}
	}
}
