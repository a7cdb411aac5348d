// Package ledger is all that reads a catalog's ledger: streams of events, named
// readers, audits, recounts and pruning.
package ledger

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Ledger is one replica's access to the ledgers.
type Ledger struct {
	alive  context.Context // the lifetime of reads that several streams share
	caller script.Caller
	cache  cache
}

// New returns a Ledger.
func New(alive context.Context, caller script.Caller) *Ledger {
	return &Ledger{alive: alive, caller: caller, cache: cache{loading: make(chan struct{}, loadsAtOnce)}}
}

func (l *Ledger) catalog(name string) script.Catalog {
	return script.Catalog{Caller: l.caller, Name: name}
}

// A page of the ledger has about pageEvents events. Redis only copies them, so a page takes little of a script call's allowance.
const (
	pageEvents = 2000
	pageWeight = 100
)

// page is some consecutive entries, and the head as of which they were read.
type page struct {
	*format.Head
	entries []format.Entry
}

// readPage returns about count events, from the entry that has the given sequence or
// else the next that there is. A failure that the script decided comes with its head.
func readPage(ctx context.Context, c script.Catalog, from, count int64, keepRecords bool) (page, error) {
	return readBytes(ctx, c, from, count, script.PageBytes, keepRecords)
}

// readBytes is readPage for a page of about so many bytes at most.
func readBytes(ctx context.Context, c script.Catalog, from, count, bytes int64, keepRecords bool) (p page, _ error) {
	reply, err := c.Call(ctx, script.Entries, format.Values{}.Number(from).Number(count).Number(bytes), pageWeight)
	if err != nil {
		return page{Head: reply.Head}, err
	}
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
