package ledger

import (
	"maps"
	"slices"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// folded is what some entries come to.
type folded struct {
	sums    map[string]*format.Sums
	tallies format.Digest
	// older has the reservations that were made before the entries, and newer the rest.
	older, newer []*outcome
	byID         map[string]*outcome
	lowered      map[string]bool // the fields of buyers who may now have nothing
	requests     []string
}

// outcome is a reservation as the entries left it.
type outcome struct{ id, record, buyer string }

func (f *folded) outcomeOf(e *inventory.Event) *outcome {
	o := f.byID[e.Reservation.ID]
	if o == nil {
		o = &outcome{id: e.Reservation.ID, buyer: e.Reservation.Buyer}
		f.byID[o.id] = o
		if e.Creates() {
			f.newer = append(f.newer, o)
		} else {
			f.older = append(f.older, o)
		}
	}
	return o
}

func (f *folded) sumsOf(sku string) *format.Sums {
	if f.sums[sku] == nil {
		f.sums[sku] = &format.Sums{}
	}
	return f.sums[sku]
}

func (f *folded) add(e *inventory.Event, record string) {
	e.Moves(func(sku string, change inventory.Counts) { f.sumsOf(sku).Add(change) })
	eachSeat(e, func(sku string, seat inventory.Seat, sign int64) { f.sumsOf(sku).Seats.AddSeat(seat, sign) })
	eachTally(e, func(buyer, sku string, units int64) {
		f.tallies.Add(format.Hash(buyer, sku), units)
		if units < 0 && sku != "" {
			f.lowered[format.TallyField(buyer, sku)] = true
		}
	})
	if r := e.Reservation; r != nil {
		f.outcomeOf(e).record = record
		if r.Buyer != "" && r.State.Ended() {
			f.lowered[r.Buyer] = true
		}
	}
	if e.RequestID != "" {
		f.requests = append(f.requests, format.RequestField(e.Kind, e.RequestID))
	}
}

// fold builds the arguments of prune.entries, which is to answer with so many of the next events.
func fold(h *format.Head, entries []format.Entry, nextEvents int64) format.Values {
	to := entries[len(entries)-1].Last()
	f := folded{sums: map[string]*format.Sums{}, byID: make(map[string]*outcome, to-h.Pruned), lowered: map[string]bool{}}
	for i := range entries {
		for k := range entries[i].Events {
			f.add(&entries[i].Events[k], entries[i].Records[k])
		}
	}
	fields, changes := format.Values{}.Open().Text(format.CheckpointTallies), format.Values{}.Open().Digest(f.tallies)
	for sku, sums := range f.sums {
		fields, changes = fields.Text(format.CheckpointSKU+sku), changes.Sums(sums)
	}
	args := format.Values{}.Number(h.Pruned).Number(to).Number(h.Retention.Milliseconds())
	args = f.appendOutcomes(slices.Concat(args, fields.Shut(), changes.Shut()))
	args = args.Texts(slices.Collect(maps.Keys(f.lowered))).Texts(f.requests)
	return args.Open().Number(to + 1).Number(nextEvents).Number(pruneBytes).Shut()
}

func (f *folded) appendOutcomes(args format.Values) format.Values {
	all := slices.Concat(f.older, f.newer)
	ids, records, buyers := format.Values{}.Open(), format.Values{}.Open(), format.Values{}.Open()
	named := slices.ContainsFunc(all, func(o *outcome) bool { return o.buyer != "" })
	for i, o := range all {
		ids, records = ids.Text(o.id), records.TextIf(i == 0 || o.record != all[i-1].record, o.record)
		if named {
			buyers = buyers.Text(o.buyer)
		}
	}
	return slices.Concat(args, ids.Shut(), records.Shut().Number(int64(len(f.older))), buyers.Shut())
}
