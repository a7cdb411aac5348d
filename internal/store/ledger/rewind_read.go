package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// undone is what the entries that a rewind removes did.
type undone struct {
	// since is the time of the first of them.
	since inventory.Time
	// notes has the first text of each kind and name.
	notes map[format.Undo]map[string]string
	// These are their net changes, and for seats those up to the SKU's first deletion.
	sums    sums
	seats   map[hallSeat]int64
	tallies map[tallyKey]int64
	// created has the buyer of each reservation that they made, and changed the older ones that they changed.
	created  map[string]string
	changed  map[string]*earlierRecord
	requests []string
	// stocks has the SKUs that they changed, and deleted those that they deleted.
	stocks  map[string]earlierStock
	deleted map[string]bool
	retentions

	// obstacle says why they cannot be undone, if that is so. There is none after the sequence earliest.
	obstacle string
	earliest int64
}

type hallSeat struct {
	sku, row string
	number   int32
}

type earlierRecord struct {
	raw string
	// changed is the last sequence of the first entry that changed it.
	changed int64
	// kept is set for a kept sale.
	kept bool
}

type earlierStock struct {
	raw string // This is empty if the SKU did not exist.
	// was is that record, and is the one that it replaces.
	was, is inventory.Stock
}

func newUndone() undone {
	return undone{
		notes: map[format.Undo]map[string]string{}, sums: sums{}, seats: map[hallSeat]int64{}, tallies: map[tallyKey]int64{},
		created: map[string]string{}, changed: map[string]*earlierRecord{}, stocks: map[string]earlierStock{}, deleted: map[string]bool{},
	}
}

// block notes that the state before a sequence cannot be known.
func (u *undone) block(sequence int64, why string, args ...any) {
	u.obstacle, u.earliest = fmt.Sprintf(why, args...), max(u.earliest, sequence)
}

// readLedger finds where the ledger will end, and sums the entries after that.
func (r *rewind) readLedger(ctx context.Context, until inventory.Until) error {
	head, err := r.catalog.Head(ctx)
	if err != nil {
		return err
	}
	r.head, r.last = head, head.Pruned
	for next := r.last + 1; next <= r.head.Sequence; {
		reply, err := r.catalog.Call(ctx, script.Entries, pageArgs(next, pageEvents, script.PageBytes).Flag(true), pageWeight)
		if err != nil {
			return err
		}
		for _, raw := range reply.List() { // An empty page gives one empty text, which is no entry.
			e, notes, err := format.DecodeEntryWithNotes(raw)
			if err != nil || e.First != next {
				return inventory.Errorf(inventory.ReasonRestoreRefused, "the ledger of catalog %q is damaged at event %d", r.catalog.Name, next)
			}
			next = e.Last() + 1
			if e.First == r.last+1 && !until.Excludes(e.Last(), e.Time) {
				r.last, r.time = e.Last(), e.Time
				continue
			}
			if err := r.followRetentions(&e, notes); err != nil {
				return err
			}
			r.add(&e, notes)
			if e.First == r.head.Origin+1 {
				r.block(e.Last(), "it did not exist yet")
			}
		}
	}
	r.checkRetentions()
	// The time of a pruned event is unknown, but it is no later than the next one's.
	if r.time == 0 && r.last > r.head.Origin && until.Excludes(r.last, cmp.Or(r.since, r.head.Now)) {
		r.block(r.last, "its events up to %d have been pruned", r.last)
	}
	return nil
}

func (u *undone) add(entry *format.Entry, notes []format.UndoNote) {
	u.since = cmp.Or(u.since, entry.Time)
	for _, note := range notes {
		if u.notes[note.Kind] == nil {
			u.notes[note.Kind] = map[string]string{}
		}
		if _, noted := u.notes[note.Kind][note.Name]; !noted {
			u.notes[note.Kind][note.Name] = note.Text
		}
		if note.Kind != format.UndoLost {
			continue
		}
		// A SKU that is newer than the point need not be brought back.
		u.earliest = entry.Last()
		if u.notes[format.UndoStock][note.Name] != "" && !u.deleted[note.Name] {
			u.block(entry.Last(), "SKU %q was deleted later, along with a very large seat map or thousands of movements", note.Name)
		}
	}
	for i := range entry.Events {
		e := &entry.Events[i]
		if len(notes) == 0 && (e.Stock != nil || e.Catalog != nil || len(e.Waited)+len(e.Shipped)+len(e.WrittenOff) > 0) {
			u.block(entry.Last(), "an earlier release wrote event %d without what it replaced", e.Sequence)
		}
		e.Moves(func(sku string, change inventory.Counts) { u.sums.of(sku).Counts.Add(change) })
		eachSeat(e, func(sku string, seat inventory.Seat, sign int64) {
			if !u.deleted[sku] {
				u.seats[hallSeat{sku, seat.Row, seat.Number}] += sign
			}
		})
		if e.Kind == inventory.EventStockDeleted {
			u.deleted[e.Stock.SKU] = true
		}
		eachTally(e, func(buyer, sku string, units int64) { u.tallies[tallyKey{buyer, sku}] += units })
		if e.RequestID != "" {
			u.requests = append(u.requests, format.RequestField(e.Kind, e.RequestID))
		}
		if r := e.Reservation; e.Creates() {
			u.created[r.ID] = r.Buyer
		} else if r != nil && u.changed[r.ID] == nil && !u.isNew(r.ID) {
			u.changed[r.ID] = &earlierRecord{changed: entry.Last()}
		}
	}
}

func (u *undone) isNew(id string) bool {
	_, created := u.created[id]
	return created
}

// readRecords finds the earlier record of each changed reservation: in the ledger, the checkpoint or, for a kept sale, a note.
func (r *rewind) readRecords(ctx context.Context) error {
	for next := r.head.Pruned + 1; next <= r.last && len(r.changed) > 0; {
		p, err := readPage(ctx, r.catalog, next, min(pageEvents, r.last+1-next), true)
		if err != nil {
			return err
		}
		for _, entry := range p.entries {
			for i := range entry.Events {
				if e := entry.Events[i].Reservation; e != nil && r.changed[e.ID] != nil {
					r.changed[e.ID].raw = entry.Records[i]
				}
			}
			next = entry.Last() + 1
		}
	}
	var fields []string
	for id, record := range r.changed {
		if record.raw == "" {
			fields = append(fields, format.CheckpointRecord+id)
		}
	}
	stored, err := r.catalog.AllFields(ctx, format.KeyCheckpoint, fields)
	for i, raw := range stored {
		id := strings.TrimPrefix(fields[i], format.CheckpointRecord)
		record := r.changed[id]
		if record.raw, record.kept = cmp.Or(raw, r.notes[format.UndoSale][id]), raw == ""; record.raw == "" {
			r.block(record.changed, "the earlier events of reservation %q have been pruned", id)
		}
	}
	return err
}

// readStocks works out the earlier record of each changed SKU.
func (r *rewind) readStocks(ctx context.Context) error {
	for sku := range r.notes[format.UndoStock] {
		r.sums.of(sku)
	}
	skus := slices.Collect(maps.Keys(r.sums))
	stored, err := r.catalog.AllFields(ctx, format.KeyStock, skus)
	for i := 0; i < len(stored) && err == nil; i++ {
		var stock earlierStock
		if stored[i] != "" {
			stock.is, err = format.DecodeStock(r.catalog.Name, skus[i], stored[i])
		}
		raw, noted := r.notes[format.UndoStock][skus[i]]
		if !noted {
			raw = stored[i]
		}
		if raw != "" && err == nil {
			before := format.Sums{Counts: stock.is.Counts}
			before.Subtract(r.sums[skus[i]])
			stock.raw = format.WithCounts(raw, before.Counts)
			stock.was, err = format.DecodeStock(r.catalog.Name, skus[i], stock.raw)
		}
		r.stocks[skus[i]] = stock
	}
	return err
}
