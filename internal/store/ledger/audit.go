package ledger

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/budget"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// An audit needs memory for its pages, for each SKU, and for each field of the buyers hash.
const (
	auditBytes    = 8 << 20
	bytesPerSKU   = 200
	bytesPerBuyer = 64
)

// audit compares a catalog with its ledger while the sale goes on.
//
// It reads the counters, the seat maps and the buyers' tallies in pages, each at a known
// sequence, and sums the ledger for each of them up to there. It keeps nothing for a
// reservation: each record is compared with the event that it names as its last
// change, unless that is newer than the audit.
type audit struct {
	catalog script.Catalog
	result  inventory.Audit

	name    string       // This identifies the audit's lease.
	first   *format.Head // This is the head at the start of the lease.
	renewed time.Time
	// lapsed is set if the lease ran out before it was renewed, so that kept sales may have been pruned.
	lapsed bool
	until  inventory.Time

	counters counters
	tallies  tallies

	// records is how many reservations existed at the audit's sequence. Each should either match an event or be newer than the
	// audit.
	records, matched, newer int64

	// endedTwice is set if the ledger shows that stored format 2 ended a hold or a wait twice, and miscounted if a count is still wrong.
	endedTwice, miscounted bool
}

// Audit recomputes a catalog's state from its ledger and compares it with what is stored. If counts are wrong because a hold ended
// twice, the catalog could oversell, so Audit repairs and freezes it.
func (l *Ledger) Audit(ctx context.Context, catalog string) (inventory.Audit, error) {
	a := &audit{catalog: l.catalog(catalog), name: rand.Text()}
	err := a.run(ctx)
	if inventory.ReasonOf(err) == inventory.ReasonInternal {
		// Other calls answer unreadable data with "run Audit", so Audit itself must report it as a finding.
		a.differ(inventory.Difference{Field: "data", Ledger: "readable", Stored: err.Error()})
		return a.result, nil
	}
	if err == nil && a.endedTwice && a.miscounted {
		if err = l.BeginRepair(ctx, catalog); err == nil {
			err = l.FinishRepair(ctx, catalog)
		}
	}
	return a.result, err
}

func (a *audit) run(ctx context.Context) error {
	size, err := a.catalog.Sizes(ctx)
	if err != nil {
		return err
	}
	memory, err := budget.Process.Audit(ctx, auditBytes+size.Listed*bytesPerSKU+size.Buyers*bytesPerBuyer)
	if err != nil {
		return err
	}
	defer memory.Release()
	a.counters.all = make([]counter, 0, max(0, size.Listed))
	a.tallies.all = make([]tally, 0, 2*max(0, size.Buyers))

	for _, phase := range []func(context.Context) error{a.begin, a.readCounters, a.readTallies, a.readCheckpoint, a.compareKeptSales, a.replay, a.compareTallies} {
		if err = phase(ctx); err != nil {
			break
		}
	}
	if err == nil {
		a.compareSums()
	}
	return a.endLease(ctx, err)
}

func (a *audit) compareSums() {
	a.counters.each(a.compareCounter)
	a.compare("", "reservations", a.result.Reservations, a.records)
	if a.result.DifferenceCount == 0 && a.matched+a.newer < a.records {
		a.compare("", "records that match an event", a.records, a.matched+a.newer)
	}
}

func (a *audit) differ(d inventory.Difference) {
	a.result.DifferenceCount++
	if len(a.result.Differences) < inventory.MaxDifferences {
		for _, text := range []*string{&d.SKU, &d.ReservationID, &d.Buyer, &d.Ledger, &d.Stored} {
			*text = strings.ToValidUTF8(strings.Clone(*text), "?")
		}
		a.result.Differences = append(a.result.Differences, d)
	}
}

func (a *audit) compare(sku, field string, ledger, stored int64) {
	if ledger != stored {
		a.differ(inventory.Difference{SKU: sku, Field: field, Ledger: strconv.FormatInt(ledger, 10), Stored: strconv.FormatInt(stored, 10)})
	}
}

// scan calls visit with each page of a hash, and renews the lease as it goes.
func (a *audit) scan(ctx context.Context, hash format.Key, visit func(script.HashPage) error) error {
	return a.catalog.ScanAll(ctx, hash, func(page script.HashPage) error {
		if err := visit(page); err != nil {
			return err
		}
		return a.renew(ctx)
	})
}

// readCheckpoint fixes the audit's sequence, and loads the checkpoint as the state to replay from.
func (a *audit) readCheckpoint(ctx context.Context) error {
	size, err := a.catalog.Sizes(ctx)
	if err != nil {
		return err
	}
	a.compare("", "skus", size.Listed, size.Counters)
	a.compare("", "waiters", size.Totals.Waiting, size.Waiters)
	a.result.Sequence, a.records = size.Sequence, size.Records

	others, holds := map[string]bool{}, prunedHolds{seen: map[uint64]bool{}, held: map[string]int64{}} // A scan may return a field twice.
	err = a.scan(ctx, format.KeyCheckpoint, func(page script.HashPage) (err error) {
		var ids, records []string
		for field, raw := range page.All() {
			if id, ok := strings.CutPrefix(field, format.CheckpointRecord); ok {
				ids, records = append(ids, id), append(records, raw)
				holds.add(id, raw)
			} else if !others[field] && err == nil {
				others[strings.Clone(field)] = true
				err = a.takeCheckpoint(field, raw)
			}
		}
		if err != nil {
			return err
		}
		return a.compareRecords(ctx, ids, records)
	})
	a.checkPrunedHolds(holds)
	a.result.Reservations += size.Checkpoint - int64(len(others))
	return err
}

func (a *audit) takeCheckpoint(field, raw string) (err error) {
	switch sku, isSKU := strings.CutPrefix(field, format.CheckpointSKU); {
	case isSKU:
		a.counters.of(sku).replayed, err = format.DecodeSums(raw)
	case field == format.CheckpointKept:
		a.result.Reservations, err = format.DecodeKeptCount(raw)
	default:
		a.tallies.pruned, err = format.DecodeDigest(raw)
		a.tallies.prunedKnown = true
	}
	return err
}

func (a *audit) replay(ctx context.Context) error {
	for next := a.first.Pruned + 1; next <= a.result.Sequence; {
		p, err := readPage(ctx, a.catalog, next, pageEvents, true)
		if err != nil {
			return err
		}
		if len(p.entries) == 0 || p.entries[0].First > a.result.Sequence || p.entries[0].Last() < next {
			a.compare("", "ledger end", next-1, a.result.Sequence)
			return nil
		}
		var ids, records []string
		for i := 0; i < len(p.entries) && p.entries[i].First <= a.result.Sequence; i++ {
			e := &p.entries[i]
			a.compare("", "next sequence", e.First, next)
			a.sum(e)
			eachLastChange(e, func(k int) { ids, records = append(ids, e.Events[k].Reservation.ID), append(records, e.Records[k]) })
			next = max(next, e.Last()+1)
		}
		if err := a.compareRecords(ctx, ids, records); err != nil {
			return err
		}
	}
	return nil
}

func (a *audit) sum(e *format.Entry) {
	for i := range e.Events {
		event := &e.Events[i]
		a.counters.add(event)
		a.tallies.add(event)
		a.endedTwice = a.endedTwice || event.Repeated
		if event.Creates() {
			a.result.Reservations++
		}
	}
	a.result.Events += int64(len(e.Events))
}

// compareRecords checks stored records against logged ones. A stored record may differ only if it names a later change.
func (a *audit) compareRecords(ctx context.Context, ids, logged []string) error {
	for len(ids) > 0 {
		raws, h, err := a.catalog.Fields(ctx, format.KeyReservations, ids)
		if err != nil {
			return err
		}
		var records format.Records
		for i, raw := range raws {
			if raw == logged[i] {
				a.matched++
				continue
			}
			was, _ := records.Decode(ids[i], logged[i])
			switch is, err := records.Decode(ids[i], raw); {
			case err != nil:
				a.differ(inventory.Difference{ReservationID: ids[i], Field: "record", Ledger: was.String(), Stored: describeMalformed(raw)})
			case is.Changed <= was.Changed || is.Changed > h.Sequence:
				a.differ(inventory.Difference{ReservationID: ids[i], Field: "record", Ledger: was.String(), Stored: is.String()})
			case is.Changed > a.result.Sequence:
				a.newer++
			}
		}
		ids, logged = ids[len(raws):], logged[len(raws):]
	}
	return a.renew(ctx)
}

func describeMalformed(raw string) string {
	if raw == "" {
		return "missing"
	}
	const shown = 80
	return "malformed: " + strconv.Quote(raw[:min(len(raw), shown)])
}
