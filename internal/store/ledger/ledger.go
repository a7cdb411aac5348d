// Package ledger holds everything that reads a catalog's ledger: streams of events, named readers, audits, repairs and pruning.
package ledger

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Ledger is one replica's access to the ledgers.
type Ledger struct {
	lifetime context.Context // Reads that several streams share run until this ends.
	caller   script.Caller
	cache    cache
}

// New returns a Ledger.
func New(lifetime context.Context, caller script.Caller) *Ledger {
	return &Ledger{lifetime: lifetime, caller: caller}
}

func (l *Ledger) catalog(name string) script.Catalog {
	return script.Catalog{Caller: l.caller, Name: name}
}

// repairing is catalog for repairs and rewinds, which must also reach a catalog whose counts are impossible.
func (l *Ledger) repairing(name string) script.Catalog {
	return script.Catalog{Caller: l.caller, Name: name, Route: script.Repairing}
}

// setAll stores any number of fields, a page in each change. An empty text removes its field.
func setAll(ctx context.Context, commit func(context.Context, *format.Change) error, texts format.Texts) error {
	for from := 0; from < len(texts.Fields); from += inventory.MaxPageSize {
		to := min(from+inventory.MaxPageSize, len(texts.Fields))
		page := format.Texts{Key: texts.Key, Fields: texts.Fields[from:to], Texts: texts.Texts[from:to]}
		if err := commit(ctx, &format.Change{Set: []format.Texts{page}}); err != nil {
			return err
		}
	}
	return nil
}

// A page of the ledger has about pageEvents events. Redis only copies them, so a page takes little of a script call's allowance.
const (
	pageEvents = 2000
	pageWeight = 100
)

// page is some consecutive entries, with the head at the time that they were read.
type page struct {
	*format.Head
	entries []format.Entry
}

// readPage returns about count events, starting with the entry that contains from, or with the next one that exists. If the script
// reports a failure, the page still has its head.
func readPage(ctx context.Context, c script.Catalog, from, count int64, keepRecords bool) (page, error) {
	return readBytes(ctx, c, from, count, script.PageBytes, keepRecords)
}

// readBytes is readPage for a page that is also limited to about the given number of bytes.
func readBytes(ctx context.Context, c script.Catalog, from, count, bytes int64, keepRecords bool) (page, error) {
	reply, err := c.Call(ctx, script.Entries, pageArgs(from, count, bytes), pageWeight)
	if err != nil {
		return page{Head: reply.Head}, err
	}
	return decodePage(reply, keepRecords)
}

func pageArgs(from, count, bytes int64) format.Values {
	return format.Values{}.Number(from).Number(count).Number(bytes)
}

func decodePage(reply format.Reply, keepRecords bool) (p page, err error) {
	raws := reply.Items()
	p = page{Head: reply.Head, entries: make([]format.Entry, len(raws))}
	for i, raw := range raws {
		if p.entries[i], err = format.DecodeEntry(raw, keepRecords); err != nil {
			return page{Head: reply.Head}, err
		}
	}
	return p, nil
}
