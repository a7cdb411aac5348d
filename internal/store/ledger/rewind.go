package ledger

import (
	"context"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// rewind undoes the last entries of a ledger. It first reads what they did, and then writes each part of the catalog once. Counts follow
// from the events, a record from its last earlier event, and the rest from the entries' notes (see format.Undo). Pruning is not undone.
type rewind struct {
	catalog script.Catalog
	head    *format.Head
	// last is the sequence at which the ledger will end. time is that of its entry, unless that has been pruned.
	last int64
	time inventory.Time
	undone
}

// Rewind takes a frozen catalog back to the last ledger entry before the first that until excludes, and leaves it frozen. Nobody else
// may use the catalog meanwhile, and after an error it must be thrown away.
func (l *Ledger) Rewind(ctx context.Context, catalog string, until inventory.Until) error {
	if until == (inventory.Until{}) {
		return nil
	}
	r := &rewind{catalog: l.repairing(catalog), undone: newUndone()}
	if err := r.readLedger(ctx, until); err != nil || r.last == r.head.Sequence && r.obstacle == "" {
		return err
	}
	// Waiters leave while their SKUs still exist, and come back once theirs do. Queues are woken under the earlier rules. That may end
	// the draw, so the head is put back once more.
	for _, phase := range []func(context.Context) error{
		r.readRecords, r.refuse, r.readStocks, r.removeRecords, r.writeSeats, r.writeStocks, r.writeMovements, r.writeRecords, r.listKeptSales,
		r.writeBuyers, r.writeRequests, r.writeWarehouse, r.writeHead, r.wakeQueues, r.writeHead, r.moveReaders, r.cutLedger, r.audit,
	} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *rewind) refuse(context.Context) error {
	if r.obstacle == "" {
		return nil
	}
	return inventory.Errorf(inventory.ReasonRestoreRefused, "catalog %q cannot be restored to that point, because %s; the earliest event that it can be restored to is %d",
		r.catalog.Name, r.obstacle, r.earliest)
}

func (r *rewind) writeWarehouse(ctx context.Context) error {
	earlier, changed := r.notes[format.UndoMeta][format.FieldWarehouse]
	if !changed {
		return nil
	}
	return setAll(ctx, r.commit, format.Text(format.KeyMeta, format.FieldWarehouse, earlier))
}

func (r *rewind) writeHead(ctx context.Context) error {
	return editEach(ctx, r, "put_head", r.notes[format.UndoHead], func(_, head string) format.Values { return format.Values{}.Text(head) })
}

// moveReaders moves back to the new end each reader that has passed it.
func (r *rewind) moveReaders(ctx context.Context) error {
	end := format.NewCursor(r.catalog.Name)
	end.Sequence, end.Time = r.last, r.time
	list, err := readReaders(ctx, r.catalog)
	for _, reader := range list.readers {
		if reader.Sequence > r.last && err == nil {
			reader.Sequence, reader.Cursor = r.last, end.String()
			err = r.commit(ctx, &format.Change{Subfield: format.ReaderSubfield(reader, 0, format.Unbounded)})
		}
	}
	return err
}

func (r *rewind) cutLedger(ctx context.Context) error {
	for from := int64(0); from <= r.last; {
		next, err := r.call(ctx, script.CutLedger, format.Values{}.Number(from).Number(r.last))
		if err != nil {
			return err
		}
		from = next // readLedger has found every entry, so this moves on.
	}
	return nil
}

func (r *rewind) audit(ctx context.Context) error {
	a := &audit{catalog: r.catalog, name: "rewind"}
	if err := a.run(ctx); err != nil || a.result.DifferenceCount == 0 {
		return err
	}
	return inventory.Errorf(inventory.ReasonRestoreRefused, "catalog %q would not pass an audit at event %d (%+v); restore all of the copy, and run Audit on it",
		r.catalog.Name, r.last, a.result.Differences[0])
}

// call runs an operation of rewind.lua, which answers with a number.
func (r *rewind) call(ctx context.Context, op *script.Operation, args format.Values) (int64, error) {
	reply, err := r.catalog.Call(ctx, op, args, 1)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(reply.Text, 10, 64)
}

// editEach makes the named edit of rewind.lua for the elements of a map, a page at a time. arguments returns nil for one that needs none.
func editEach[K comparable, V any](ctx context.Context, r *rewind, name string, all map[K]V, arguments func(K, V) format.Values) error {
	var page []format.Values
	bytes := 0
	send := func() error {
		for bytes = 0; len(page) > 0; {
			args := format.Values{}.Text(name).Open()
			for _, call := range page {
				args = append(args.Open(), call...).Close()
			}
			done, err := r.call(ctx, script.Rewind, args.Close())
			if err != nil {
				return err
			}
			page = page[done:]
		}
		return nil
	}
	for key, value := range all {
		if call := arguments(key, value); call != nil {
			page, bytes = append(page, call), bytes+len(call)
		}
		if len(page) == inventory.MaxPageSize || bytes >= script.PageBytes {
			if err := send(); err != nil {
				return err
			}
		}
	}
	return send()
}

func (r *rewind) commit(ctx context.Context, change *format.Change) error {
	_, err := r.catalog.Commit(ctx, change)
	return err
}

// reindex removes any number of members from the index, and then adds others.
func (r *rewind) reindex(ctx context.Context, removed, added []string) error {
	for len(removed)+len(added) > 0 {
		gone := min(len(removed), inventory.MaxPageSize)
		come := min(len(added), inventory.MaxPageSize-gone)
		commands := []format.Command{format.RemoveMembers(format.KeyIndex, removed[:gone]...)}
		for _, member := range added[:come] {
			commands = append(commands, format.AddMember(format.KeyIndex, member))
		}
		if err := r.commit(ctx, &format.Change{Commands: commands}); err != nil {
			return err
		}
		removed, added = removed[gone:], added[come:]
	}
	return nil
}

// eachMember calls visit with the members of the index that have a prefix.
func (r *rewind) eachMember(ctx context.Context, prefix string, visit func(member string) error) error {
	const count = 100 // A list of kept sales has several kilobytes.
	for after := ""; ; {
		members, err := r.catalog.Members(ctx, format.KeyIndex, prefix, after, count)
		for i := 0; i < len(members) && err == nil; i++ {
			after, err = members[i], visit(members[i])
		}
		if err != nil || len(members) < count {
			return err
		}
	}
}
