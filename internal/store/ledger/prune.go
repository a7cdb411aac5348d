package ledger

import (
	"context"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

const (
	// One step prunes twice what the sale added during the step before, within these bounds, so that it keeps up.
	pruneFewest = 2000
	pruneMost   = 30_000
	// pruneBytes bounds a step whose events are large.
	pruneBytes = 8 * script.PageBytes
	// pruneInterval is the least time between two rounds, so that each has something to fold.
	pruneInterval = 500 * time.Millisecond
	// pruneRound bounds one round, so that the catalog's other chores get their turn.
	pruneRound = 2 * time.Second
)

// Prune forgets the refused requests that are past the retention, and folds the entries
// that are past it and every reader into the checkpoint. It returns how long to wait before the
// next round. Replicas need no leader for it: the script takes only the first to fold a page.
func (l *Ledger) Prune(ctx context.Context, catalog string) (time.Duration, error) {
	c := l.catalog(catalog)
	allGone, err := pruneRefusals(ctx, c)
	if err != nil {
		return pruneInterval, err
	}
	wait, err := pruneEntries(ctx, c)
	if !allGone {
		wait = 0
	}
	return wait, err
}

func pruneRefusals(ctx context.Context, c script.Catalog) (allGone bool, _ error) {
	for start := time.Now(); time.Since(start) < pruneRound; {
		if reply, err := c.Call(ctx, script.PruneRefusals, nil, pageWeight); err != nil || reply.Replayed {
			return true, err
		}
	}
	return false, nil
}

// pruneEntries starts with one entry, which is all that it reads if nothing is due. Each step brings the next page.
func pruneEntries(ctx context.Context, c script.Catalog) (time.Duration, error) {
	start, events := time.Now(), int64(pruneFewest)
	p, err := readPage(ctx, c, 1, 1, true)
	for err == nil && p.Retention > 0 {
		due, wait := p.due()
		if len(due) == 0 {
			return wait, nil
		}
		step := script.Step{Op: script.Prune, Args: fold(p.Head, due, events), Weight: batch.Alone}
		step.Urgent = due[len(due)-1].Last()-p.Pruned >= pruneFewest
		var reply format.Reply
		switch reply, err = c.Caller.Call(ctx, c.Name, step); {
		case err != nil || reply.Replayed || ctx.Err() != nil:
			return pruneInterval, err
		case len(due) < len(p.entries):
			return wait, nil
		case time.Since(start) > pruneRound:
			return 0, nil
		}
		events = min(max(pruneFewest, 2*(reply.Sequence-p.Sequence)), pruneMost)
		p, err = decodePage(reply, true)
	}
	return pruneInterval, err
}

// due returns the first entries of a page that may be pruned, and how long until the next may.
func (p page) due() ([]format.Entry, time.Duration) {
	for i := range p.entries {
		e := &p.entries[i]
		young := time.Duration(e.Time.Add(p.Retention)-p.Now) * time.Millisecond
		if young > 0 || p.Slowest >= 0 && e.Last() > p.Slowest {
			return p.entries[:i], max(pruneInterval, young)
		}
	}
	return p.entries, max(pruneInterval, p.Retention)
}
