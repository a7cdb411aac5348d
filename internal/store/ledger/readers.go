package ledger

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// readerList is a catalog's readers, as read at one moment.
type readerList struct {
	head    *format.Head
	readers []inventory.Reader
	// sameOwners guards a change that relies on who owns them.
	sameOwners []format.Texts
}

func readReaders(ctx context.Context, c script.Catalog) (readerList, error) {
	view, err := c.ReadView(ctx, script.ViewRequest{Fields: []script.Field{
		{Key: format.KeyMeta, Name: format.FieldReaders}, {Key: format.KeyMeta, Name: format.FieldOwners},
	}})
	if err != nil {
		return readerList{}, err
	}
	readers, err := format.DecodeReaders(view.Fields[0])
	format.AddOwners(readers, view.Fields[1])
	return readerList{view.Head, readers, []format.Texts{format.Text(format.KeyMeta, format.FieldOwners, view.Fields[1])}}, err
}

func named(name string) func(inventory.Reader) bool {
	return func(r inventory.Reader) bool { return r.Name == name }
}

// readReader returns a reader that must exist.
func readReader(ctx context.Context, c script.Catalog, name string) (inventory.Reader, readerList, error) {
	list, err := readReaders(ctx, c)
	if at := slices.IndexFunc(list.readers, named(name)); at >= 0 {
		return list.readers[at], list, err
	} else if err == nil {
		err = format.Explain(c.Name, inventory.CauseNoReader, name)
	}
	return inventory.Reader{}, list, err
}

// addLags sets each reader's lag behind the head, and the age of the first event that it has not passed.
func addLags(ctx context.Context, c script.Catalog, h *format.Head, readers ...*inventory.Reader) error {
	behind := slices.DeleteFunc(readers, func(r *inventory.Reader) bool { return r.Sequence >= h.Sequence })
	for len(behind) > 0 {
		next := format.Values{}.Open()
		for _, r := range behind {
			next = next.Number(r.Sequence + 1)
		}
		reply, err := c.Call(ctx, script.Stamps, next.Close(), pageWeight)
		if err != nil {
			return err
		}
		for _, stamp := range reply.List() {
			behind[0].Lag, behind[0].LagTime, behind = h.Sequence-behind[0].Sequence, format.AgeOfEntry(stamp, reply.Now), behind[1:]
		}
	}
	return nil
}

// CreateReader creates a reader at the oldest event that is kept. If the reader exists, it is returned with replayed set,
// and keeps its owner, or takes this one if it has none. The owner is empty on a server that has no tokens.
func (l *Ledger) CreateReader(ctx context.Context, catalog, name, owner string, acceptPruned bool) (reader inventory.Reader, replayed bool, _ error) {
	c := l.catalog(catalog)
	var h *format.Head
	_, err := c.Decide(ctx, nil, func() (script.Decision, error) {
		list, err := readReaders(ctx, c)
		readers := list.readers
		at := slices.IndexFunc(readers, named(name))
		h, replayed = list.head, at >= 0
		switch {
		case err != nil:
			return script.Decision{}, err
		case replayed && readers[at].Owner == "" && owner != "":
			readers[at].Owner = owner
			reader = readers[at]
			return script.Decision{Change: &format.Change{Head: format.Existing(), Expect: list.sameOwners, Set: []format.Texts{format.Owners(readers)}}}, nil
		case replayed:
			reader = readers[at]
			return script.Decision{}, nil
		case h.Pruned != h.Origin && !acceptPruned:
			return script.Decision{}, format.Explain(catalog, inventory.CauseStartPruned, strconv.FormatInt(h.Pruned, 10))
		case len(readers) >= inventory.MaxReaders:
			return script.Decision{}, format.Explain(catalog, inventory.CauseTooManyReaders, "")
		}
		reader = inventory.Reader{Name: name, Owner: owner, Sequence: h.Pruned}
		change := &format.Change{Head: format.Existing(), Subfield: format.ReaderSubfield(reader, format.NoSubfield, format.NoSubfield)}
		change.Head.Pruned, change.Subfield.Limit = format.Digits(h.Pruned), inventory.MaxReaders
		change.Expect, change.Set = list.sameOwners, []format.Texts{format.Owners(append(readers, reader))}
		return script.Decision{Change: change}, nil
	})
	if err == nil {
		err = addLags(ctx, c, h, &reader)
	}
	return reader, replayed, err
}

// AdoptReader stores a reader from another ledger. If one of that name exists, it keeps its place and takes only the owner.
func (l *Ledger) AdoptReader(ctx context.Context, catalog string, reader inventory.Reader) error {
	c := l.catalog(catalog)
	_, err := c.Decide(ctx, nil, func() (script.Decision, error) {
		list, err := readReaders(ctx, c)
		others := slices.DeleteFunc(slices.Clone(list.readers), named(reader.Name))
		change := &format.Change{Expect: list.sameOwners, Set: []format.Texts{format.Owners(append(others, reader))}}
		if len(others) == len(list.readers) {
			change.Subfield = format.ReaderSubfield(reader, format.NoSubfield, format.NoSubfield)
		}
		return script.Decision{Change: change}, err
	})
	return err
}

// AdvanceReader moves a reader to a cursor, unless it is there or further. Whoever moves a reader lets its events be
// pruned, so the caller must be able to act as its owner, if it has one.
func (l *Ledger) AdvanceReader(ctx context.Context, catalog, name, cursor string, actsAs func(owner string) bool) (reader inventory.Reader, err error) {
	c := l.catalog(catalog)
	at := position{catalog: c, epoch: unchecked}
	if at.Cursor, err = format.DecodeCursor(catalog, cursor); err != nil {
		return reader, err
	}
	var h *format.Head
	_, err = c.Decide(ctx, nil, func() (_ script.Decision, err error) {
		var list readerList
		if reader, list, err = readReader(ctx, c, name); err != nil {
			return script.Decision{}, err
		}
		if reader.Owner != "" && !actsAs(reader.Owner) {
			return script.Decision{}, inventory.Errorf(inventory.ReasonPermissionDenied,
				"reader %s belongs to %q, and only that token name or an admin may advance it; use a reader of your own", name, reader.Owner)
		}
		// A cursor from before a loss of data would let pruning remove events that the reader has not seen.
		if h = list.head; at.Sequence > h.Pruned {
			err = at.check(ctx, h, nil)
		}
		if err != nil || at.Sequence <= reader.Sequence {
			return script.Decision{}, err
		}
		reader.Sequence, reader.Cursor = at.Sequence, cursor
		return script.Decision{Change: &format.Change{
			Head: format.HeadGuard{Epoch: format.Digits(h.Epoch)}, Expect: list.sameOwners, Subfield: format.ReaderSubfield(reader, 0, at.Sequence-1),
		}}, nil
	})
	if err == nil {
		err = addLags(ctx, c, h, &reader)
	}
	return reader, err
}

// ListReaders returns a catalog's readers by name.
func (l *Ledger) ListReaders(ctx context.Context, catalog string) ([]inventory.Reader, error) {
	list, err := readReaders(ctx, l.catalog(catalog))
	if err != nil {
		return nil, err
	}
	readers := list.readers
	slices.SortFunc(readers, func(a, b inventory.Reader) int { return strings.Compare(a.Name, b.Name) })
	each := make([]*inventory.Reader, len(readers))
	for i := range readers {
		each[i] = &readers[i]
	}
	return readers, addLags(ctx, l.catalog(catalog), list.head, each...)
}

// DeleteReader removes a reader.
func (l *Ledger) DeleteReader(ctx context.Context, catalog, name string) error {
	c, change := l.catalog(catalog), &format.Change{Subfield: format.ReaderSubfield(inventory.Reader{Name: name}, 0, format.Unbounded)}
	change.Subfield.Text = ""
	_, err := c.Decide(ctx, change, func() (script.Decision, error) {
		_, _, err := readReader(ctx, c, name)
		return script.Decision{Change: change}, err
	})
	return err
}
