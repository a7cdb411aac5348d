package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

const (
	// pruneFields is how many fields one change may read and write. It keeps a script call to a few milliseconds.
	pruneFields = 5000
	// A page for pruning has at most pruneEvents events and pruneBytes bytes.
	pruneEvents = 2 * pruneFields
	pruneBytes  = 8 * script.PageBytes
	// pruneInterval is the least time between two rounds, so that each has enough to do.
	pruneInterval = 500 * time.Millisecond
	// pruneRound bounds one round, so that the sweep can do the catalog's other work.
	pruneRound = 2 * time.Second
)

// Prune removes what is older than its retention: refused requests, kept sales, and ledger entries that every reader has passed. The
// entries' effect is added to the checkpoint. It returns how long to wait before the next round. No leader is needed, because only
// the first replica to prune a page passes the guards.
func (l *Ledger) Prune(ctx context.Context, catalog string) (time.Duration, error) {
	c, more := l.catalog(catalog), true
	for start := time.Now(); more && time.Since(start) < pruneRound; {
		var err error
		if more, err = pruneRefusals(ctx, c); err != nil {
			return pruneInterval, err
		}
	}
	wait, err := pruneEntries(ctx, c)
	if err != nil {
		return wait, err
	}
	salesWait, err := pruneKeptSales(ctx, c)
	if more {
		wait = 0
	}
	return min(wait, salesWait), err
}

// pruneRefusals removes one page of old refused requests, and reports whether there may be more.
func pruneRefusals(ctx context.Context, c script.Catalog) (more bool, _ error) {
	request := script.ViewRequest{Prefix: format.RefusalsPrefix, Count: inventory.MaxPageSize}
	view, err := c.ReadView(ctx, request)
	if err != nil || view.Retention == 0 {
		return false, err
	}
	var old []string
	for _, member := range view.Members {
		at, field := format.DecodeRefused(strings.TrimPrefix(member, format.RefusalsPrefix))
		if at.Add(view.Retention) > view.Now {
			break
		}
		old = append(old, member)
		// Format 2 also indexed here the mark of a hold that was released after it expired. That mark must last as long as the
		// hold's record.
		if id, isMark := strings.CutPrefix(field, format.GivenUpPrefix); isMark {
			request.Fields = append(request.Fields, script.Field{Key: format.KeyReservations, Name: id})
		}
		request.Fields = append(request.Fields, script.Field{Key: format.KeyRequests, Name: field})
	}
	if len(old) == 0 {
		return false, nil
	}
	// The members are read again with the answers, because another replica may have pruned one and its id may have been reused.
	request.Count = len(old)
	if view, err = c.ReadView(ctx, request); err != nil || !slices.Equal(view.Members, old) {
		return false, err
	}
	answers := format.Texts{Key: format.KeyRequests}
	for i, field := range request.Fields {
		// In the fields that were read, a mark comes right after its record.
		marksARecord := i > 0 && request.Fields[i-1].Key == format.KeyReservations && view.Fields[i-1] != ""
		if field.Key == format.KeyRequests && !marksARecord {
			answers.Add(field.Name, view.Fields[i])
		}
	}
	_, err = c.Commit(ctx, &format.Change{Alone: true, Drop: []format.Texts{answers}, Commands: []format.Command{format.RemoveMembers(format.KeyIndex, old...)}})
	return len(old) == inventory.MaxPageSize, err
}

// pruneEntries first reads a single entry, which is enough if nothing is due. Once it finds a backlog it bypasses the queue, so that
// it can keep up with a sale.
func pruneEntries(ctx context.Context, c script.Catalog) (time.Duration, error) {
	start, budget := time.Now(), pruneFields
	p, err := readPage(ctx, c, 1, 1, true)
	for err == nil && p.Retention > 0 && !p.Frozen && ctx.Err() == nil {
		due, wait := p.due()
		if len(due) == 0 {
			return wait, nil
		}
		if time.Since(start) > pruneRound {
			return 0, nil
		}
		f, taken := summarize(due, budget)
		switch err = moveToCheckpoint(ctx, c, p.Head, f); {
		case errors.Is(err, errAudited), errors.Is(err, format.ErrConflict) && taken == 1:
			return pruneInterval, nil
		case errors.Is(err, format.ErrConflict): // A smaller change is less likely to conflict.
			budget = f.cost() / 2
		case err != nil:
			return pruneInterval, err
		case taken < len(p.entries):
			p.entries, p.Pruned = p.entries[taken:], f.last
			continue
		case f.cost() > pruneFields/4:
			c.Route = script.Direct
		}
		p, err = readBytes(ctx, c, 1, pruneEvents, pruneBytes, true)
	}
	return pruneInterval, err
}

// due returns the first entries of a page that may be pruned, and how long until the next may.
func (p page) due() ([]format.Entry, time.Duration) {
	for i := range p.entries {
		e := &p.entries[i]
		young := time.Duration(e.Time.Add(p.Retention)-p.Now) * time.Millisecond
		if young > 0 || p.Slowest >= 0 && e.Last() > p.Slowest {
			return p.entries[:i], nextRound(p.Head, young)
		}
	}
	return p.entries, nextRound(p.Head, p.Retention)
}

// nextRound returns how long to wait for something that is due after d. Each round starts new groups of kept sales, which take less
// memory when they are large, so rounds are rarer with a sale retention.
func nextRound(h *format.Head, d time.Duration) time.Duration {
	return max(d, pruneInterval, min(h.Retention, h.SaleRetention)/graceDivisor)
}
