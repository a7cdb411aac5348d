package ledger

import (
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// sums is what some events did to each SKU.
type sums map[string]*format.Sums

func (s sums) of(sku string) *format.Sums {
	if s[sku] == nil {
		s[sku] = &format.Sums{}
	}
	return s[sku]
}

func (s sums) add(e *inventory.Event) {
	e.Moves(func(sku string, change inventory.Counts) { s.of(sku).Counts.Add(change) })
	eachSeat(e, func(sku string, seat inventory.Seat, sign int64) { s.of(sku).Seats.AddSeat(seat, sign) })
}

// summary is the net effect of some consecutive ledger entries.
type summary struct {
	// last is their last sequence.
	last    int64
	sums    sums
	tallies format.Digest
	// ids lists the reservations that they changed, and outcomes has the final state of each.
	ids      []string
	outcomes map[string]*outcome
	bytes    int
	// lowered has the buyers' fields that may have fallen to zero. requests has the fields of the request ids that were logged.
	// deleted maps each deleted SKU to the first sequence of the entry that last deleted it.
	lowered  map[string]bool
	requests []string
	deleted  map[string]int64
}

type outcome struct {
	*inventory.Reservation
	record string
	// older is set if it was made before the entries, and so is in the checkpoint.
	older bool
}

// cost is about how many fields the script must read and write to prune the entries.
func (f *summary) cost() int {
	const bytesPerField = 250
	return len(f.ids) + len(f.requests) + 2*len(f.sums) + 2*len(f.lowered) + f.bytes/bytesPerField
}

// summarize adds up entries until their cost reaches budget, and always takes at least one. It returns how many it took.
func summarize(entries []format.Entry, budget int) (f *summary, taken int) {
	f = &summary{sums: sums{}, outcomes: map[string]*outcome{}, lowered: map[string]bool{}, deleted: map[string]int64{}}
	for ; taken < len(entries) && (taken == 0 || f.cost() < budget); taken++ {
		entry := &entries[taken]
		for i := range entry.Events {
			f.add(entry, i)
		}
		f.last = entry.Last()
	}
	return f, taken
}

func (f *summary) add(entry *format.Entry, i int) {
	e := &entry.Events[i]
	f.sums.add(e)
	eachTally(e, func(buyer, sku string, units int64) {
		f.tallies.Add(format.Hash(buyer, sku), units)
		if units < 0 && sku != "" {
			f.lowered[format.TallyField(buyer, sku)] = true
		}
	})
	if r := e.Reservation; r != nil {
		o := f.outcomes[r.ID]
		if o == nil {
			o = &outcome{older: !e.Creates()}
			f.ids, f.outcomes[r.ID], f.bytes = append(f.ids, r.ID), o, f.bytes+len(entry.Records[i])
		}
		if o.Reservation, o.record = r, entry.Records[i]; r.Buyer != "" && r.State.Ended() {
			f.lowered[r.Buyer] = true
		}
	}
	if e.RequestID != "" {
		f.requests = append(f.requests, format.RequestField(e.Kind, e.RequestID))
	}
	if e.Kind == inventory.EventStockDeleted {
		f.deleted[e.Stock.SKU] = entry.First
	}
}
