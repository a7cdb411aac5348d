package pgsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/client"
)

// passTime is how long a catalog with a backlog is written before the other catalogs get a turn.
const passTime = 5 * time.Second

// follower is this process's state for one catalog. What PostgreSQL has is authoritative.
type follower struct {
	*Sync
	name    string
	catalog *client.Catalog
	// examined says that Redis had all that PostgreSQL has, and that nothing has failed since.
	examined bool
	// absentAs is how the catalog was listed when it turned out to have no ledger.
	absentAs *listing
	// passed and cursor are the last event that the latest pass wrote and advanced the reader past.
	passed int64
	cursor string
	// stockSequence is the value of passed at which the stock was last listed.
	stockSequence int64
	stockDue      time.Time
	// goal is the end of the ledger when the catalog was first seen, where Once stops.
	goal int64
}

func (s *Sync) newFollower(name string, latest int64) *follower {
	return &follower{Sync: s, name: name, catalog: s.client.Catalog(name), passed: -1, stockSequence: -1, goal: latest}
}

// pass is one catalog's work in a round.
type pass struct {
	*follower
	// info is nil if the catalog is not listed.
	info    *client.CatalogInfo
	at      position
	backups backups
	// tables and backup say which of the two are due.
	tables, backup bool
	// caughtUp says that the current generation was read during this pass. If that failed, backupErr is why.
	caughtUp  bool
	backupErr error
}

// run does the work, and reports how it went for the tables and for the backup.
func (p *pass) run(ctx context.Context) {
	tablesErr, backupErr := p.work(ctx)
	if ctx.Err() != nil {
		return
	}
	if errors.Is(tablesErr, errAbsent) {
		p.absentAs, tablesErr = new(listingOf(p.info)), nil
		p.troubles.report(job{p.name, backupJob}, nil)
	} else if p.backup {
		p.troubles.report(job{p.name, backupJob}, backupErr)
	}
	if p.tables || tablesErr != nil {
		p.troubles.report(job{p.name, tablesJob}, tablesErr)
	}
}

func (p *pass) work(ctx context.Context) (tablesErr, backupErr error) {
	if !p.examined || p.info == nil {
		if err := p.examine(ctx); err != nil {
			return err, errSkipped
		}
		if p.examined = true; p.info == nil {
			return errors.New("the service does not list it"), errSkipped // It may have been created since.
		}
	}
	var base sync.WaitGroup
	var baseErr error
	next := p.backups
	if p.backup && next.needsBase() {
		base.Go(func() { baseErr = p.readBase(ctx, &next) })
	}
	if p.tables {
		tablesErr = p.copyTables(ctx)
	}
	base.Wait()
	if backupErr = cmp.Or(p.backupErr, baseErr); backupErr == nil && p.backup {
		backupErr = p.finishBackup(ctx, next.next)
	}
	if tablesErr == nil && backupErr == nil {
		return nil, nil
	}
	// Whatever failed, the cause may be a break in the ledger.
	if err := p.examine(ctx); err != nil {
		p.examined = false
		return err, errSkipped
	}
	if errors.Is(backupErr, errEnded) {
		p.note(fmt.Sprintf("Catalog %q: %v.", p.name, backupErr))
	}
	return p.unlessMoved(ctx, tablesErr), backupErr
}

// copyTables writes the events, and then the stock if that is due.
func (p *pass) copyTables(ctx context.Context) error {
	if latest := p.info.GetSequence(); p.ledgerIsDue(p.at, latest) {
		if err := p.copyLedger(ctx, p.at, latest, func(sequence int64) error { return p.backUp(ctx, sequence) }); err != nil {
			return err
		}
	}
	if p.stockIsDue() {
		return p.copyStock(ctx, p.passed)
	}
	return nil
}

// backUp brings the backup up to an event before the tables get it, so that what they show can be
// restored. They go on without a backup that fails, unless the cause may be lost data.
func (p *pass) backUp(ctx context.Context, sequence int64) error {
	if current := p.backups.current; p.backup && p.backupErr == nil && current != nil && current.Sequence < sequence {
		p.caughtUp, p.backupErr = true, p.catchUp(ctx, current)
	}
	if errors.Is(p.backupErr, errEnded) {
		return errMoved
	}
	return nil
}

// finishBackup reads the changes that came with no event, and promotes a generation that is whole.
func (p *pass) finishBackup(ctx context.Context, next *generation) error {
	if current := p.backups.current; current != nil && !p.caughtUp {
		if err := p.catchUp(ctx, current); err != nil {
			return err
		}
	}
	if next != nil && next.isWhole() {
		return p.promote(ctx, next)
	}
	return nil
}

// unlessMoved excuses a cursor that is gone because another instance has written the events after
// it, and so let them be pruned.
func (p *pass) unlessMoved(ctx context.Context, err error) error {
	if errors.Is(err, client.ErrCursorGone) {
		if now, _ := readPositions(ctx, p.pool, []string{p.name}); now[p.name] != p.at { // The next round meets any error again.
			return errMoved
		}
	}
	return err
}

func (f *follower) ledgerIsDue(at position, latest int64) bool {
	return f.passed != latest || f.cursor != at.Cursor
}

func (f *follower) stockIsDue() bool {
	if f.Once {
		return f.passed >= f.goal && f.stockSequence < 0
	}
	return f.stockSequence != f.passed && !time.Now().Before(f.stockDue)
}
