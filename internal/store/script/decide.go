package script

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// StepWeight is the weight of a step that makes a few reads of its own.
const StepWeight = 4

// Field names one field of a hash.
type Field struct {
	Key  format.Key
	Name string
}

// ViewRequest says what a replica must read to decide a change. Every part is optional.
type ViewRequest struct {
	SKUs   []string // These are at most a page.
	Fields []Field
	// Count is how many members of the index to read. Only those that start with Prefix and sort after After are read.
	Count         int
	Prefix, After string
}

// View is the answer to a ViewRequest, read at one moment. A missing text is empty.
type View struct {
	*format.Head
	Time                    time.Time
	Stocks, Fields, Members []string
}

// ReadView reads a view. If the catalog does not exist, it returns that error and a view with only the head.
func (c Catalog) ReadView(ctx context.Context, l ViewRequest) (View, error) {
	args := format.Values{}.Texts(l.SKUs).Open()
	for _, field := range l.Fields {
		args = args.Number(int64(field.Key)).Text(field.Name)
	}
	args = args.Close()
	if l.Count > 0 {
		args = args.Text(l.Prefix).Text(l.After).Number(int64(l.Count))
	}
	reply, err := c.Call(ctx, view, args, StepWeight+len(l.SKUs)+len(l.Fields)+l.Count/4)
	if err != nil {
		return View{Head: reply.Head}, err
	}
	values := reply.List()
	micros, err := strconv.ParseInt(values[0], 10, 64)
	if err != nil || len(values) < 1+len(l.SKUs)+len(l.Fields) {
		return View{}, format.Corrupt("view", reply.Text)
	}
	stocks, rest := values[1:][:len(l.SKUs)], values[1+len(l.SKUs):]
	return View{Head: reply.Head, Time: time.UnixMicro(micros), Stocks: stocks, Fields: rest[:len(l.Fields)], Members: rest[len(l.Fields):]}, nil
}

// Seen sums the movements that a count of a SKU's shelf at a time has seen. The sum is nil if the index has none that are later. It
// also returns where the last page started, so that a commit can go on from there.
func (c Catalog) Seen(ctx context.Context, sku string, counted time.Time) (sum *int64, lastPage format.Seen, _ error) {
	for {
		args := format.Values{}.Text(sku).Number(counted.UnixMicro())
		if lastPage.Sum != nil {
			args = args.Number(*lastPage.Sum).Text(lastPage.After)
		}
		reply, err := c.Call(ctx, seen, args, StepWeight)
		values := reply.List()
		if err != nil || values[0] == "" {
			return nil, lastPage, err
		}
		n, err := strconv.ParseInt(values[0], 10, 64)
		if err != nil || len(values) != 2 {
			return nil, lastPage, format.Corrupt("sum of movements", reply.Text)
		}
		if values[1] == "" {
			return &n, lastPage, nil
		}
		lastPage = format.Seen{Sum: &n, After: values[1]}
	}
}

// Commit makes a change, or returns format.ErrConflict.
func (c Catalog) Commit(ctx context.Context, change *format.Change) (format.Reply, error) {
	weight := StepWeight * max(1, len(change.Stocks))
	for i := range change.Stocks {
		weight += len(change.Stocks[i].Rows)
	}
	if change.Alone {
		weight = batch.Alone
	}
	args := format.Values{}.Object(change)
	return c.Call(ctx, commit, args.Number(int64(len(args))), weight)
}

// Decision is either a change to commit, or the text of an answer that needs no change.
type Decision struct {
	Change *format.Change
	Text   string
}

// Decide calls decide and commits the change that it returns, and repeats that for as long as a guard fails. If there is no change
// to make, the reply is marked as Replayed. A non-nil optimistic change is tried first, which saves the read if its guards hold.
func (c Catalog) Decide(ctx context.Context, optimistic *format.Change, decide func() (Decision, error)) (format.Reply, error) {
	for change := optimistic; ; change = nil {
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
