// Package ledger holds everything that reads a catalog's ledger: streams of events, named readers, audits, repairs and pruning.
package ledger

import (
	"context"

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

// scanAll calls visit with each page of a hash.
func scanAll(ctx context.Context, c script.Catalog, hash format.Key, visit func(script.HashPage) error) error {
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		page, err := c.Scan(ctx, hash, cursor, 2*script.ScanCount)
		if err == nil {
			err = visit(page)
		}
		if cursor = page.Next; err != nil {
			return err
		}
	}
	return nil
}
