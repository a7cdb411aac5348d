package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// A restore has three steps, which any replica may take. WriteCopy (load.go) seals the catalog, and loads a copy into keys beside it.
// PrepareRestore brings the copy up to date with what only the catalog has (carry.go). FinishRestore swaps the two in one script call.
// Until then the catalog is untouched, so a restore that is cut off anywhere can simply start again.

// openCopy returns a Store on the keys of a loaded copy. Its calls fail once the copy's state is no longer the loader's. The caller
// must close it.
func (l *loader) openCopy() *Store {
	staged := newStore(l.store.db, l.store.bundle, Config{})
	staged.restore, staged.drawPlace = l.state.String(), l.store.drawPlace
	return staged
}

// freezeCopy freezes a loaded copy before anything in it can expire, and returns its notes from before.
func freezeCopy(ctx context.Context, staged *Store, catalog string) (*format.Notes, error) {
	c := script.Catalog{Caller: staged, Name: catalog, Route: script.Repairing}
	notes, err := c.Notes(ctx)
	switch {
	case err != nil:
		return nil, err
	case notes.Repairing:
		return nil, refuseRestore("this copy of catalog %q was made while it was being recounted; use an earlier or a later one", catalog)
	}
	_, err = c.Commit(ctx, &format.Change{IfSealed: true, Catalog: format.SetFrozen(format.Frozen)})
	return notes, err
}

// copiedAt returns the time up to which a loaded copy has every change. It fails if the copy is not whole.
func (l *loader) copiedAt(ctx context.Context, staged *Store) (inventory.Time, error) {
	c := script.Catalog{Caller: staged, Name: l.catalog, Route: script.Repairing}
	view, err := c.ReadView(ctx, script.ViewRequest{Fields: []script.Field{{Key: format.KeyMeta, Name: format.FieldCopied}}})
	if err != nil && inventory.ReasonOf(err) != inventory.ReasonCatalogNotFound {
		return 0, err
	}
	if err == nil && l.rest == "" {
		if millis, err := strconv.ParseInt(view.Fields[0], 10, 64); err == nil {
			return inventory.Time(millis), nil
		}
	}
	return 0, refuseRestore("the loaded copy of catalog %q does not end with a whole piece", l.catalog)
}

// Preparation says how to prepare a loaded copy.
type Preparation struct {
	RestoreID string
	Until     inventory.Until
	// Acknowledged is the latest event that the caller knows of.
	Acknowledged int64
	// StayFrozen keeps the catalog frozen even if nothing is known to be missing.
	StayFrozen bool
	Report     func(*inventory.RestoreProgress) error
}

// PrepareRestore makes a loaded copy ready to take its catalog's place.
func (s *Store) PrepareRestore(ctx context.Context, catalog string, p *Preparation) error {
	l := s.loader(catalog)
	if err := l.readOwn(p.RestoreID); err != nil {
		return err
	}
	state := l.state
	if state.Phase != loading || state.Step != 0 {
		return refuseRestore("this copy of catalog %q is not ready to be prepared, or has been prepared before; run the restore again", catalog)
	}
	state.Phase = preparing
	if err := l.setState(state); err != nil {
		return err
	}
	staged := l.openCopy()
	defer staged.Close()
	c := &carrier{from: s, to: staged, catalog: catalog, note: state.Note, undoing: p.Until != (inventory.Until{}), report: p.Report}
	if err := c.open(ctx, l, p.Until); err != nil {
		return err
	}
	state.Phase, state.Replaced = prepared, c.live.Sequence
	if state.Move {
		if err := cmp.Or(c.checkMove(ctx), c.flush()); err != nil {
			return err
		}
		return l.setState(state)
	}
	if err := c.carry(ctx); err != nil {
		return err
	}
	var err error
	if state.Loss, err = c.loss(ctx, p.Acknowledged); err != nil {
		return err
	}
	state.Freeze = c.freeze(p.StayFrozen)
	return l.setState(state)
}

// loss returns the acknowledged events that the restored catalog will lack, as far as the caller and a deletion tell.
func (c *carrier) loss(ctx context.Context, acknowledged int64) (inventory.Loss, error) {
	loss, has := inventory.Loss{Acknowledged: acknowledged, Kept: c.copy.Sequence}, c.to
	if earlier := c.loaded.Freeze.Loss; earlier.Missing() > 0 && (!c.undoing || earlier.Kept <= loss.Kept) {
		// The copy was made after a loss. Its later events only reuse the sequences of the missing ones.
		if acknowledged = max(acknowledged, c.live.DeletedAfter()); acknowledged > c.copy.Sequence {
			earlier.Acknowledged = max(earlier.Acknowledged, acknowledged)
		}
		return earlier, nil
	}
	if deleted := c.live.DeletedAfter(); deleted > c.copy.Origin {
		loss.Acknowledged = max(acknowledged, deleted)
	} else if c.firstOwn > c.copy.Sequence && c.live.Exists && !c.undoing {
		// The catalog has all of the copy, so it too had the events up to its own loss, and those have been carried over.
		if kept := cmp.Or(c.live.Freeze.Loss.Kept, c.live.Sequence); kept > loss.Kept {
			loss.Kept, has = kept, c.from
		}
	}
	stamp, err := has.catalog(c.catalog).Stamp(ctx, loss.Kept)
	loss.Since = stamp.Time
	return loss, err
}

// freeze returns why the restored catalog must stay frozen even if no event is missing, or nil.
func (c *carrier) freeze(asked bool) *inventory.Freeze {
	because := func(reason string, args ...any) *inventory.Freeze {
		return &inventory.Freeze{Act: inventory.Act{Time: c.live.Now, Note: inventory.Note{Actor: c.note.Actor, Reason: fmt.Sprintf(reason, args...)}}}
	}
	switch {
	case c.mayHavePrunedOwn() && c.loaded.Freeze.MovedTo == "":
		return because("restored over a catalog that had pruned its events up to %d; if it sold anything after it lost data, "+
			"the copy may lack those orders", c.live.Pruned)
	case c.loaded.Frozen && c.loaded.Freeze != (inventory.Freeze{}):
		return &c.loaded.Freeze
	case c.loaded.Frozen:
		return because("restored from a copy that was frozen")
	case c.undoing:
		return because("restored until event %d", c.copy.Sequence)
	case c.stockLeftOut > 0:
		return because("restored without later changes of stock or rules (%d)", c.stockLeftOut)
	case asked:
		return because("restored up to event %d, and kept frozen", c.copy.Sequence)
	}
	return nil
}

// FinishRestore puts a prepared copy in its catalog's place, and returns the catalog.
func (s *Store) FinishRestore(ctx context.Context, catalog, restoreID string) (inventory.Catalog, error) {
	l := s.loader(catalog)
	for {
		// The copy is read first. If it is gone because another attempt has just finished, the catalog then shows that.
		failure := l.readOwn(restoreID)
		live, err := s.catalog(catalog).Notes(ctx)
		switch {
		case err != nil:
			return inventory.Catalog{}, err
		case decodeRestoreState(live.Restore).ID == restoreID:
			_ = s.register(ctx, catalog) // If this fails, the sweep adds the name.
			return describe(catalog, live), nil
		case failure != nil:
			return inventory.Catalog{}, failure
		case l.state.Phase != prepared:
			return inventory.Catalog{}, refuseRestore("this copy of catalog %q has not been prepared; run the restore again", catalog)
		case !live.Sealed || live.Sequence != l.state.Replaced:
			return inventory.Catalog{}, refuseRestore("catalog %q has changed during its restore; run the restore again", catalog)
		}
		settled, err := l.settle(ctx, live)
		if err == nil {
			err = l.advance("swap", l.state, format.Values{}.Number(live.Sequence).Text(live.LossText).Text(settled))
		} else if inventory.ReasonOf(err) == inventory.ReasonRestoreRefused && l.readOwn(restoreID) != nil {
			continue // Another attempt may have finished.
		}
		if err != nil && !errors.Is(err, format.ErrConflict) {
			return inventory.Catalog{}, err
		}
	}
}

// settle gives a prepared copy its epoch, and either thaws it or notes why it stays frozen. It returns its frozen setting.
func (l *loader) settle(ctx context.Context, live *format.Notes) (frozen string, _ error) {
	staged := l.openCopy()
	defer staged.Close()
	notes, err := freezeCopy(ctx, staged, l.catalog) // An earlier attempt may have thawed it.
	if err != nil {
		return "", err
	}
	state, epoch := &l.state, max(l.store.nextEpoch(l.catalog, live.Head), notes.Epoch+1)
	loss, freeze := state.Loss, cmp.Or(state.Freeze, &inventory.Freeze{Act: inventory.Act{Note: state.Note, Time: live.Now}})
	if live.Freeze.MovedTo == "" {
		loss.Acknowledged = max(loss.Acknowledged, live.Freeze.Loss.Acknowledged)
	}
	if loss.Missing() == 0 {
		loss = freeze.Loss
	}
	change := thaw(epoch, state.Note)
	if state.Freeze != nil || loss.Missing() > 0 {
		change.Set = []format.Texts{format.FreezeNote(freeze.Act, freeze.MovedTo), format.LossNote(loss, live.Now)}
		change.Catalog.Event, change.Catalog.Settings.Frozen = "", new(format.Frozen)
	}
	if freeze.MovedTo != "" {
		change.Catalog.Settings.Frozen = new(format.Sealed)
	}
	_, err = staged.catalog(l.catalog).Commit(ctx, change)
	return *change.Catalog.Settings.Frozen, err
}
