package store

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// decideFreeze commits the change that decide returns for a catalog's notes, unless the catalog has been frozen or thawed since they
// were read. It reports whether there was a change to make.
func decideFreeze(ctx context.Context, c script.Catalog, decide func(*format.Notes) (*format.Change, error)) (bool, error) {
	reply, err := c.Decide(ctx, nil, func() (script.Decision, error) {
		notes, err := c.Notes(ctx)
		if err != nil {
			return script.Decision{}, err
		}
		change, err := decide(notes)
		if change != nil {
			change.IfSealed, change.Head.Frozen, change.Head.Epoch = true, new(notes.FrozenText()), format.Digits(notes.Epoch)
		}
		return script.Decision{Change: change}, err
	})
	return err == nil && !reply.Replayed, err
}

// freezeOnPurpose returns the change that freezes a catalog, or seals it if it has moved.
func freezeOnPurpose(catalog string, notes *format.Notes, note inventory.Note, movedTo string) (*format.Change, error) {
	if !notes.Exists {
		return nil, format.Explain(catalog, inventory.CauseNoCatalog, "")
	}
	frozen := format.Frozen
	if movedTo != "" {
		frozen = format.Sealed
	}
	return &format.Change{
		Head: format.Existing(), Format3: true, Set: []format.Texts{format.FreezeNote(inventory.Act{Note: note, Time: notes.Now}, movedTo)},
		Catalog: &format.CatalogEdit{Settings: &format.Settings{Frozen: &frozen}, Event: format.Event(inventory.EventCatalogFrozen) + format.Note(note)},
	}, nil
}

// FreezeCatalog freezes a catalog, and reports whether it was not frozen before.
func (s *Store) FreezeCatalog(ctx context.Context, catalog string, note inventory.Note) (bool, error) {
	return decideFreeze(ctx, s.catalog(catalog), func(notes *format.Notes) (*format.Change, error) {
		if notes.Frozen {
			return nil, nil
		}
		return freezeOnPurpose(catalog, notes, note, "")
	})
}

// ReportLoss is FreezeCatalog for a reader that has an event which the catalog may lack. It does nothing unless that event is lost.
func (s *Store) ReportLoss(ctx context.Context, catalog, cursor string, note inventory.Note) (bool, error) {
	at, err := format.DecodeCursor(catalog, cursor)
	if err != nil {
		return false, err
	}
	var wasFrozen bool
	changed, err := decideFreeze(ctx, s.catalog(catalog), func(notes *format.Notes) (*format.Change, error) {
		state, err := s.Ledger.CursorState(ctx, catalog, at, notes.Head)
		if err != nil || state != inventory.CursorLost || notes.Freeze.Loss.Acknowledged >= at.Sequence {
			return nil, err
		}
		change := &format.Change{Catalog: &format.CatalogEdit{Lost: at.Sequence}}
		if wasFrozen = notes.Frozen; !wasFrozen {
			change.Set = []format.Texts{format.FreezeNote(inventory.Act{Note: note, Time: notes.Now}, "")}
		}
		return change, nil
	})
	return changed && !wasFrozen, err
}

// SealCatalog makes a catalog that has moved refuse every write.
func (s *Store) SealCatalog(ctx context.Context, catalog, movedTo string, note inventory.Note) error {
	_, err := decideFreeze(ctx, s.catalog(catalog), func(notes *format.Notes) (*format.Change, error) {
		switch {
		case notes.Freeze.MovedTo == movedTo:
			return nil, nil
		case notes.Freeze.MovedTo != "":
			return nil, errMoved(catalog, notes)
		case notes.Frozen:
			return nil, refuseRestore("catalog %q is frozen; restore or thaw it before you move it", catalog)
		}
		return freezeOnPurpose(catalog, notes, note, movedTo)
	})
	return err
}

func refuseRestore(message string, args ...any) error {
	return inventory.Errorf(inventory.ReasonRestoreRefused, message, args...)
}

func errMoved(catalog string, notes *format.Notes) error {
	return refuseRestore("catalog %q has moved to %q; to use it here again, move it back, or make sure that it does not sell there and thaw it with force",
		catalog, notes.Freeze.MovedTo)
}

// ThawCatalog lifts a freeze, and reports whether there was one. It ends any restore that is under way.
func (s *Store) ThawCatalog(ctx context.Context, catalog string, force bool, note inventory.Note) (bool, error) {
	return decideFreeze(ctx, s.catalog(catalog), func(notes *format.Notes) (*format.Change, error) {
		switch {
		case !notes.Frozen && !notes.Exists:
			return nil, format.Explain(catalog, inventory.CauseNoCatalog, "")
		case !notes.Frozen:
			return nil, nil
		case notes.Freeze.MovedTo != "" && !force:
			return nil, errMoved(catalog, notes)
		case notes.Sealed:
			if err := s.loader(catalog).discard(); err != nil {
				return nil, err
			}
		}
		return thaw(s.nextEpoch(catalog, notes.Head), note), nil
	})
}

// nextEpoch returns an epoch that outranks every position that replicas saw before a loss. Using the time also outranks epochs that
// were themselves lost.
func (s *Store) nextEpoch(catalog string, h *format.Head) int64 {
	return max(int64(h.Now), h.Epoch+1, s.tracker.nextCheck(catalog, 0).seen.Epoch+1)
}

func thaw(epoch int64, note inventory.Note) *format.Change {
	return &format.Change{Catalog: &format.CatalogEdit{
		Settings: &format.Settings{Frozen: new(format.NotFrozen), Epoch: format.Digits(epoch)},
		Event:    format.Event(inventory.EventCatalogThawed) + format.Note(note),
	}}
}

// CursorCheck says what became of an event and its catalog.
type CursorCheck struct {
	State inventory.CursorState
	// Catalog has no name if it neither exists nor is frozen.
	Catalog inventory.Catalog
	Exists  bool
	// Deletion is the last deletion of a catalog of this name, and DeletedAfter the last sequence before it.
	Deletion     inventory.Act
	DeletedAfter int64
}

// CheckCursor says what became of the event that a cursor names. The cursor may be empty.
func (s *Store) CheckCursor(ctx context.Context, catalog, cursor string) (check CursorCheck, _ error) {
	notes, err := s.catalog(catalog).Notes(ctx)
	if err != nil {
		return check, err
	}
	check = CursorCheck{Catalog: describe(catalog, notes), Exists: notes.Exists, Deletion: notes.Deletion, DeletedAfter: notes.DeletedAfter()}
	if cursor == "" {
		return check, nil
	}
	at, err := format.DecodeCursor(catalog, cursor)
	if err == nil {
		check.State, err = s.Ledger.CursorState(ctx, catalog, at, notes.Head)
	}
	return check, err
}
