package ledger

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// counters is the part of an audit that is about SKUs.
type counters struct {
	all   []counter // These are sorted by SKU.
	pages []counterPage
	// unlisted has the SKUs that appear only in the ledger. halls has the taken seats of each seat map.
	unlisted map[string]*counter
	halls    map[string]hall
}

type counter struct {
	sku        string
	stored     inventory.Counts
	replayed   format.Sums
	unreadable bool
}

// counterPage records the sequence at which the SKUs up to last were read. The final page also covers all later SKUs.
type counterPage struct {
	last     string
	sequence int64
}

type hall struct {
	taken    format.Digest
	sequence int64
}

func (a *audit) readCounters(ctx context.Context) error {
	c := &a.counters
	c.unlisted, c.halls = map[string]*counter{}, map[string]hall{}
	for after := ""; ; {
		page, err := a.catalog.StockAfter(ctx, "", after, inventory.MaxPageSize)
		if err != nil {
			return err
		}
		for i, sku := range page.SKUs {
			after = strings.Clone(sku) // Without the copy, the name would keep its whole page in memory.
			stock, malformed := format.DecodeStock(a.catalog.Name, sku, page.Records[i])
			c.all = append(c.all, counter{sku: after, stored: stock.Counts, unreadable: malformed != nil})
			if malformed != nil {
				a.differ(inventory.Difference{SKU: sku, Field: "counters", Ledger: "a record", Stored: describeMalformed(page.Records[i])})
			} else if stock.Seated {
				if err := a.readHall(ctx, after); err != nil {
					return err
				}
			}
		}
		a.result.SKUs += int64(len(page.SKUs))
		c.pages = append(c.pages, counterPage{last: after, sequence: page.Sequence})
		if err := a.renew(ctx); err != nil || len(page.SKUs) < inventory.MaxPageSize {
			return err
		}
	}
}

func (a *audit) readHall(ctx context.Context, sku string) error {
	seats, h, err := a.catalog.Seats(ctx, sku)
	switch inventory.ReasonOf(err) {
	case inventory.ReasonSKUNotFound, inventory.ReasonInvalidArgument:
		return nil // The SKU was deleted after it was listed.
	case inventory.ReasonInternal:
		a.differ(inventory.Difference{SKU: sku, Field: "seats", Ledger: "a seat map", Stored: err.Error()})
		return nil
	}
	if err != nil {
		return err
	}
	a.counters.halls[sku] = hall{taken: takenSeats(seats), sequence: h.Sequence}
	return a.renew(ctx)
}

func takenSeats(seats *inventory.SeatMap) (taken format.Digest) {
	for i := range seats.Rows {
		for row, number := &seats.Rows[i], int32(1); number <= row.Seats; number++ {
			if !row.IsFree(number) {
				taken.AddSeat(inventory.Seat{Row: row.Name, Number: number}, 1)
			}
		}
	}
	return taken
}

func (c *counters) of(sku string) *counter {
	if at, listed := slices.BinarySearchFunc(c.all, sku, func(each counter, sku string) int { return strings.Compare(each.sku, sku) }); listed {
		return &c.all[at]
	}
	if c.unlisted[sku] == nil {
		sku = strings.Clone(sku)
		c.unlisted[sku] = &counter{sku: sku}
	}
	return c.unlisted[sku]
}

// countedUpTo returns the sequence at which a SKU's counters were read, or found missing.
func (c *counters) countedUpTo(sku string) int64 {
	at, _ := slices.BinarySearchFunc(c.pages[:len(c.pages)-1], sku, func(p counterPage, sku string) int { return strings.Compare(p.last, sku) })
	return c.pages[at].sequence
}

func (c *counters) add(e *inventory.Event) {
	e.Moves(func(sku string, change inventory.Counts) {
		if e.Sequence <= c.pages[0].sequence || e.Sequence <= c.countedUpTo(sku) {
			c.of(sku).replayed.Counts.Add(change)
		}
	})
	eachSeat(e, func(sku string, seat inventory.Seat, sign int64) {
		if e.Sequence <= c.halls[sku].sequence {
			c.of(sku).replayed.Seats.AddSeat(seat, sign)
		}
	})
}

// prunedHolds sums the units of the holds in the checkpoint, which has every hold that was live when pruning reached it.
type prunedHolds struct {
	seen map[uint64]bool
	held map[string]int64
}

func (p prunedHolds) add(id, raw string) {
	if r, err := format.DecodeRecord(id, raw); err == nil && r.State == inventory.StateHeld && !p.seen[format.Hash(id, "")] {
		p.seen[format.Hash(id, "")] = true
		inventory.EachCounter(r.Items, func(sku string, units int64) { p.held[strings.Clone(sku)] += units })
	}
}

// checkPrunedHolds compares the checkpoint's held counts with the holds that it stores. The replay then starts from the holds' sums.
func (a *audit) checkPrunedHolds(p prunedHolds) {
	for sku := range p.held {
		a.counters.of(sku)
	}
	a.counters.each(func(c *counter) {
		a.compare(c.sku, "held when pruned", p.held[c.sku], c.replayed.Held)
		a.endedTwice, c.replayed.Held = a.endedTwice || c.replayed.Held < p.held[c.sku], p.held[c.sku]
	})
}

func (c *counters) each(visit func(*counter)) {
	for i := range c.all {
		visit(&c.all[i])
	}
	for _, sku := range slices.Sorted(maps.Keys(c.unlisted)) {
		visit(c.unlisted[sku])
	}
}

func (a *audit) compareCounter(c *counter) {
	if c.unreadable {
		return
	}
	a.miscounted = a.miscounted || c.stored.Held < c.replayed.Held || c.stored.Waiting < c.replayed.Waiting
	a.compare(c.sku, "total", c.replayed.Total, c.stored.Total)
	a.compare(c.sku, "held", c.replayed.Held, c.stored.Held)
	a.compare(c.sku, "sold", c.replayed.Sold, c.stored.Sold)
	a.compare(c.sku, "shipped", c.replayed.Shipped, c.stored.Shipped)
	a.compare(c.sku, "waiting", c.replayed.Waiting, c.stored.Waiting)
	if hall, seated := a.counters.halls[c.sku]; seated && hall.taken != c.replayed.Seats {
		a.differ(inventory.Difference{SKU: c.sku, Field: "seats", Ledger: "the seats of its reservations", Stored: "others, or more or fewer"})
	}
}
