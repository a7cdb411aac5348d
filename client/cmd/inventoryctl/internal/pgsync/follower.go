package pgsync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
)

// passTime is how long a catalog with a backlog is written before the other catalogs get a turn.
const passTime = 5 * time.Second

// follower is this process's state for one catalog. What PostgreSQL has is authoritative.
type follower struct {
	*Sync
	name    string
	catalog *client.Catalog
	standing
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
		err := p.examine(ctx)
		if status.Code(err) == codes.PermissionDenied && p.info == nil && p.Catalogs == nil {
			err = errAbsent // Another instance writes it, with another token.
		}
		if err != nil {
			return err, errSkipped
		}
		if p.examined = true; p.info == nil {
			return errors.New("the service does not list it"), errSkipped // It may have been created since.
		}
	}
	var run *backupRun
	if p.backup {
		run = p.startBackup(ctx, p.backups)
	}
	if p.tables {
		tablesErr = p.copyTables(ctx, run)
	}
	backupErr = run.finish(ctx)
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
func (p *pass) copyTables(ctx context.Context, run *backupRun) error {
	if latest := p.info.GetSequence(); p.ledgerIsDue(p.at, latest) {
		if err := p.copyLedger(ctx, p.at, latest, func(sequence int64) error { return run.await(ctx, sequence) }); err != nil {
			return err
		}
	}
	if p.stockIsDue() {
		return p.copyStock(ctx, p.passed)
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
