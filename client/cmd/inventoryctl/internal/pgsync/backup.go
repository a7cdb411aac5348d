package pgsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// errEnded means that a generation cannot go on.
var errEnded = errors.New("the backup needs a new base")

// backups is the generations of one catalog that are being read. Either may be nil.
type backups struct {
	// current is ready, and follows the changes.
	current *generation
	// next takes its place once it is whole.
	next *generation
}

// readBackups reads the generations that have not ended, by catalog.
func (s *Sync) readBackups(ctx context.Context) (map[string]backups, error) {
	open, err := readGenerations(ctx, s.pool, "WHERE cursor IS NOT NULL AND "+isSelected, s.Catalogs)
	byCatalog := make(map[string]backups, len(open))
	for _, g := range open {
		b := byCatalog[g.Catalog]
		if g.Ready {
			b.current = g
		} else {
			b.next = g
		}
		byCatalog[g.Catalog] = b
	}
	return byCatalog, err
}

func (b backups) needsBase() bool { return b.current == nil || b.next != nil || b.current.isOutgrown() }

// isBehind reports whether there is anything to read of a catalog.
func (b backups) isBehind(info *client.CatalogInfo) bool {
	return b.needsBase() || b.current.Position != info.GetCopyPosition() || b.current.Sequence < info.GetSequence()
}

// startGeneration returns the generation that is to follow another, or the first for zero. Another
// instance may have started it, or even finished it.
func (f *follower) startGeneration(ctx context.Context, after int64) (*generation, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if _, err := f.pool.Exec(ctx, `INSERT INTO inventory.backups (catalog) SELECT catalog FROM inventory.catalogs WHERE catalog = $1
		AND NOT EXISTS (SELECT FROM inventory.backups WHERE catalog = $1 AND cursor IS NOT NULL AND generation > $2)
		ON CONFLICT DO NOTHING`, f.name, after); err != nil {
		return nil, err
	}
	found, err := readGenerations(ctx, f.pool, "WHERE catalog = $1 AND NOT ready", f.name)
	if len(found) == 0 {
		return nil, cmp.Or(err, errMoved)
	}
	return found[0], nil
}

// readBase reads a generation until it is whole.
func (f *follower) readBase(ctx context.Context, g *generation) error {
	err := f.readUntil(ctx, g, (*generation).isWhole)
	if errors.Is(err, errEnded) {
		// Unlike the end of a whole generation, this is a failure: it may happen to every base.
		return errors.New(err.Error())
	}
	return err
}

// catchUp reads a generation until it has every change. It calls onPart between the parts.
func (f *follower) catchUp(ctx context.Context, g *generation, onPart func()) error {
	g.caughtUp = false
	err := f.readUntil(ctx, g, func(g *generation) bool {
		onPart()
		return g.caughtUp
	})
	if err == nil && f.Once && g.Position < 0 {
		return f.readPart(ctx, g) // No later round may come to let Redis free the last pieces.
	}
	return err
}

// readUntil reads a generation until a condition holds, for passTime at most.
func (f *follower) readUntil(ctx context.Context, g *generation, done func(*generation) bool) error {
	for began := time.Now(); !done(g) && time.Since(began) < passTime; {
		if err := f.readPart(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

// readPart stores the next part of a generation, and brings g up to date. It calls ReadCopy under
// the generation's lock, so the cursor that it sends is the latest that is on disk.
func (f *follower) readPart(ctx context.Context, g *generation) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var stored *generation
	var refusal error
	err := transact(ctx, f.pool, func(tx pgx.Tx) error {
		found, err := readGenerations(ctx, tx, "WHERE generation = $1 AND catalog = $2 AND cursor IS NOT NULL FOR NO KEY UPDATE", g.Generation, f.name)
		if err != nil {
			return err
		} else if len(found) == 0 {
			return errMoved
		}
		stored = found[0]
		response, err := f.client.API().ReadCopy(ctx, &inventoryv1.ReadCopyRequest{Catalog: f.name, Cursor: *stored.Cursor})
		switch {
		case errors.Is(err, client.ErrCursorGone):
			refusal = err
			return endGenerations(ctx, tx, "generation = $1", g.Generation)
		case err != nil:
			return err
		default:
			return stored.add(ctx, tx, response)
		}
	})
	switch {
	case err != nil:
		return err
	case refusal != nil:
		return fmt.Errorf("%w: %w", errEnded, refusal)
	default:
		*g = *stored
		return nil
	}
}

// promote makes a whole generation the one that a restore takes, once it has all that the last had.
func (f *follower) promote(ctx context.Context, next *generation) error {
	if err := f.catchUp(ctx, next, func() {}); err != nil {
		return err
	}
	// Had Redis lost data before this generation began, the last one would have events that this lacks.
	if err := f.examine(ctx); err != nil {
		return err
	}
	var replaced []*generation
	err := withPosition(ctx, f.pool, f.name, func(ctx context.Context, tx pgx.Tx, _ position) (err error) {
		if replaced, err = readGenerations(ctx, tx, "WHERE catalog = $1 AND ready AND cursor IS NOT NULL AND generation < $2 FOR NO KEY UPDATE",
			f.name, next.Generation); err != nil {
			return err
		}
		promoted, err := tx.Exec(ctx, `UPDATE inventory.backups SET ready = true WHERE generation = $2
			AND sequence >= ALL (SELECT sequence FROM inventory.backups WHERE catalog = $1 AND ready)`, f.name, next.Generation)
		if err != nil {
			return err
		} else if promoted.RowsAffected() == 0 {
			return errMoved
		}
		return endGenerations(ctx, tx, "catalog = $1 AND generation < $2", f.name, next.Generation)
	})
	if err != nil {
		return err
	}
	f.hasOldGenerations.Store(true)
	closing, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	for _, g := range replaced {
		// If this fails, Redis ends the copy once it has fallen far behind.
		_, _ = f.client.API().ReadCopy(closing, &inventoryv1.ReadCopyRequest{Catalog: f.name, Cursor: *g.Cursor, Close: true})
	}
	return nil
}
