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
	last int64
	sums sums
	// events has those that are about a buyer's reservation.
	events []*inventory.Event
	// ids lists the reservations that they changed, and outcomes has the final state of each.
	ids      []string
	outcomes map[string]*outcome
	// fields is about how many fields the reservations need.
	fields int
	// requests has the fields of the request ids that were logged. deleted maps each deleted SKU to the first sequence of the entry
	// that last deleted it.
	requests []string
	deleted  map[string]int64
}

type outcome struct {
	*inventory.Reservation
	record string
	// These are those of the entry that last changed it.
	sequence int64
	time     inventory.Time
	// older is set if it was made before the entries, and so is in the checkpoint.
	older bool
}

// cost is about how many fields the script must read and write to prune the entries.
func (f *summary) cost() int { return f.fields + len(f.requests) + 2*len(f.sums) }

// costOfRecord is about how many fields the script must read and write to prune a reservation and its tallies.
func costOfRecord(r *inventory.Reservation, record string) int {
	const bytesPerField = 250
	cost := 1 + len(record)/bytesPerField
	if r.Buyer != "" {
		inventory.EachCounter(r.Items, func(string, int64) { cost += 2 })
	}
	return cost
}

// summarize adds up entries until their cost reaches budget, and always takes at least one. It returns how many it took.
func summarize(entries []format.Entry, budget int) (f *summary, taken int) {
	f = &summary{sums: sums{}, outcomes: map[string]*outcome{}, deleted: map[string]int64{}}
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
	if r := e.Reservation; r != nil {
		o := f.outcomes[r.ID]
		if o == nil {
			o = &outcome{older: !e.Creates()}
			f.ids, f.outcomes[r.ID], f.fields = append(f.ids, r.ID), o, f.fields+costOfRecord(r, entry.Records[i])
		}
		o.Reservation, o.record, o.sequence, o.time = r, entry.Records[i], entry.First, entry.Time
		if r.Buyer != "" {
			f.events = append(f.events, e)
		}
	}
	if e.RequestID != "" {
		f.requests = append(f.requests, format.RequestField(e.Kind, e.RequestID))
	}
	if e.Kind == inventory.EventStockDeleted {
		f.deleted[e.Stock.SKU] = entry.First
	}
}
