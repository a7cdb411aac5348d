package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/copies"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// ReadCopy returns the next pieces of a copy of a catalog.
func (s *Store) ReadCopy(ctx context.Context, catalog, cursor string) (*copies.Response, error) {
	return copies.Read(ctx, s.waitingCatalog(catalog), cursor, s.copyBytes)
}

// CloseCopy ends a copy, so that Redis keeps no more changes for it.
func (s *Store) CloseCopy(ctx context.Context, catalog, cursor string) error {
	return copies.Close(ctx, s.catalog(catalog), cursor)
}

// restoreState is stored with a loaded copy, so that any replica can take the next step of its restore.
type restoreState struct {
	ID    string
	Phase restorePhase
	Move  bool
	Note  inventory.Note
	// Part is the next part to load, of which Step script calls have been made.
	Part int64
	Step int

	// The preparation sets the rest. Replaced is the sequence of the catalog that the copy was prepared against.
	Replaced int64
	Loss     inventory.Loss
	// Freeze is set if the catalog must stay frozen even if no event is missing.
	Freeze *inventory.Freeze
}

type restorePhase int

const (
	loading restorePhase = iota + 1
	preparing
	prepared
)

func (r *restoreState) String() string {
	text, _ := json.Marshal(r) // It has nothing that JSON cannot hold.
	return string(text)
}

// decodeRestoreState returns the zero state for a text that is missing or damaged. No restore has its id.
func decodeRestoreState(text string) (state restoreState) {
	if json.Unmarshal([]byte(text), &state) != nil {
		return restoreState{}
	}
	return state
}

// loader calls script/lua/load.lua for one catalog.
type loader struct {
	store   *Store
	catalog string
	// state is the copy's as it was last read or written, and rest the start of a command whose end has yet to come.
	state restoreState
	rest  string
	// found is the text of the state that was last read, even if that is damaged.
	found string
}

func (s *Store) loader(catalog string) *loader { return &loader{store: s, catalog: catalog} }

func (l *loader) call(args format.Values) (format.Reply, error) {
	calls := []conn.Call{{Script: l.store.loadScript, Keys: format.AppendCopyKeys(format.AppendKeys(nil, l.catalog), l.catalog), Arg: args.Close().JSON()}}
	l.store.db.Run(calls)
	if errors.Is(calls[0].Err, conn.ErrScript) {
		return format.Reply{}, refuseRestore("Redis cannot load this copy of catalog %q, so its data must be damaged or out of order: %.200v", l.catalog, calls[0].Err)
	} else if calls[0].Err != nil {
		return format.Reply{}, unavailable(calls[0].Err)
	}
	return format.DecodeReply(l.catalog, nil, string(calls[0].Reply))
}

func (l *loader) read() error {
	reply, err := l.call(format.Values{}.Open().Text("read").Flag(false))
	state, rest, _ := strings.Cut(reply.Text, "\n")
	l.state, l.rest, l.found = decodeRestoreState(state), rest, state
	return err
}

// readOwn is read for a copy that must belong to a restore.
func (l *loader) readOwn(id string) error {
	err := l.read()
	if err == nil && l.state.ID != id {
		err = l.errOther()
	}
	return err
}

func (l *loader) errOther() error { return format.Explain(l.catalog, inventory.CauseOtherRestore, "") }

func (l *loader) discard() error {
	_, err := l.call(format.Values{}.Open().Text("discard").Flag(false))
	return err
}

// advance takes an action and stores the next state, or returns format.ErrConflict if the stored one is no longer l.state.
func (l *loader) advance(action string, next restoreState, args format.Values) error {
	_, err := l.call(append(format.Values{}.Open().Text(action).Text(l.state.String()).Text(next.String()), args...))
	if err == nil {
		l.state = next
	}
	return err
}

// setState is advance with nothing else to do.
func (l *loader) setState(next restoreState) error {
	err := l.advance("write", next, format.Values{}.Flag(false))
	if errors.Is(err, format.ErrConflict) {
		return l.errOther()
	}
	return err
}

const (
	// loadBytes of commands take Redis a few milliseconds.
	loadBytes = 256 << 10
	// maxCommandBytes is far more than one script call can write.
	maxCommandBytes = 64 << 20
)

// WriteCopy loads one part of a copy beside a catalog. A repeat of a part loads only what is left of it.
func (s *Store) WriteCopy(ctx context.Context, catalog string, part *inventory.CopyPart) error {
	l := s.loader(catalog)
	for ctx.Err() == nil {
		err := l.read()
		if err == nil && l.state.ID != part.RestoreID && part.Number == 0 {
			err = l.begin(ctx, part)
		}
		switch {
		case errors.Is(err, format.ErrConflict): // Another attempt has begun meanwhile.
			continue
		case err != nil:
			return err
		case l.state.ID != part.RestoreID:
			return l.errOther()
		case l.state.Part > part.Number:
			return nil
		case l.state.Part < part.Number || l.state.Phase != loading:
			return refuseRestore("part %d of this restore is out of turn; run the restore again", part.Number)
		}
		// A conflict means that an earlier attempt is still running.
		if err := l.write(ctx, part.Data); !errors.Is(err, format.ErrConflict) {
			return err
		}
	}
	return ctx.Err()
}

// begin seals the catalog, so that nothing changes in it that the restore would not see, and starts an empty copy.
func (l *loader) begin(ctx context.Context, part *inventory.CopyPart) error {
	if ours := format.CopyFormat(); part.Format > ours {
		return inventory.Errorf(inventory.ReasonFormatTooNew, "the copy is in format %d, which is newer than this inventoryd reads; upgrade it", part.Format)
	} else if part.Format != ours {
		return inventory.Invalidf("format must be the one that ReadCopy gave, not %d", part.Format)
	}
	c := l.store.catalog(l.catalog)
	notes, err := c.Notes(ctx)
	if err == nil {
		err = l.checkTarget(notes, part)
	}
	if err == nil {
		err = l.makeRoom(ctx)
	}
	if err != nil {
		return err
	}
	_, err = decideFreeze(ctx, c, func(notes *format.Notes) (*format.Change, error) {
		if err := l.checkTarget(notes, part); err != nil {
			return nil, err
		}
		change := &format.Change{Catalog: format.SetFrozen(format.Sealed)}
		if !notes.Frozen {
			change.Set = []format.Texts{format.FreezeNote(inventory.Act{Note: part.Note, Time: notes.Now}, "")}
		}
		return change, nil
	})
	if err != nil {
		return err
	}
	l.state, l.rest = restoreState{ID: part.RestoreID, Phase: loading, Move: part.Move, Note: part.Note}, ""
	_, err = l.call(format.Values{}.Open().Text("begin").Text("").Text(l.state.String()))
	return err
}

// checkTarget returns an error if a copy must not take the catalog's place.
func (l *loader) checkTarget(notes *format.Notes, part *inventory.CopyPart) error {
	switch moved := notes.Freeze.MovedTo != ""; {
	case decodeRestoreState(notes.Restore).ID == part.RestoreID: // A first part that was delayed must not seal the catalog again.
		return refuseRestore("this restore of catalog %q has finished; a new one needs a new restore_id", l.catalog)
	case moved && !part.Move:
		return errMoved(l.catalog, notes)
	case !moved && part.Move && notes.Exists:
		return refuseRestore("there is a catalog %q here already; delete it first, or use restore, which keeps its orders", l.catalog)
	case !moved && part.Move && notes.Freeze.Loss.Missing() > 0:
		return refuseRestore("a catalog %q was here and has lost events, which a move would not bring back; use restore", l.catalog)
	}
	return nil
}

// makeRoom removes the copy that was last read, which may be what fills Redis. It fails if Redis stays full, so that a restore which cannot
// even start does not stop a sale.
func (l *loader) makeRoom(ctx context.Context) error {
	// Redis frees the memory in the background.
	const freeing, interval = 5 * time.Second, 20 * time.Millisecond
	removed, err := l.call(format.Values{}.Open().Text("discard").Text(l.found))
	if err != nil {
		return err
	}
	for start := time.Now(); ; time.Sleep(interval) {
		_, err := l.call(format.Values{}.Open().Text("check_room").Flag(false))
		if inventory.ReasonOf(err) != inventory.ReasonStoreFull || removed.Text == "0" || time.Since(start) > freeing || ctx.Err() != nil {
			return err
		}
	}
}

// write loads a part's data in as many script calls as it takes, except for those that have been made.
func (l *loader) write(ctx context.Context, data string) error {
	commands, rest := format.CutCommands(l.rest + data)
	if len(rest) > maxCommandBytes {
		return inventory.Invalidf("data must be the pieces of a copy, in order; it has a command of over %d MiB", maxCommandBytes>>20)
	}
	var encoded format.Values
	for step, part := 0, l.state.Part; l.state.Part == part; step++ {
		var err error
		if encoded, commands, err = format.AppendCommands(encoded[:0], commands, loadBytes); err != nil {
			return err
		}
		next, args := l.state, format.Values{}.Flag(false)
		next.Step++
		if commands == "" {
			next.Part, next.Step, args = part+1, 0, format.Values{}.Text(rest)
		} else if step < l.state.Step {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.advance("write", next, append(args, encoded...)); err != nil {
			return err
		}
	}
	return nil
}

// DiscardCopy removes the copy of a restore that will not go on. The catalog stays frozen, but takes changes of stock again.
func (s *Store) DiscardCopy(ctx context.Context, catalog, restoreID string) error {
	l := s.loader(catalog)
	if err := l.read(); err != nil || l.state.ID != restoreID && l.state.ID != "" {
		return err
	}
	_, err := decideFreeze(ctx, s.catalog(catalog), func(notes *format.Notes) (*format.Change, error) {
		if !notes.Sealed || notes.Freeze.MovedTo != "" {
			return nil, nil
		}
		return &format.Change{Catalog: format.SetFrozen(format.Frozen)}, nil
	})
	if err != nil {
		return err
	}
	return l.discard()
}
