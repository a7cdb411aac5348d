package ledger

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// The checkpoint holds the state as of the last sequence that has been pruned: each SKU's counts, a digest of the buyers' tallies,
// and the reservations that outlive their entries. It has the record of each of those, except that it only counts the kept sales.

// moveToCheckpoint prunes the entries in f, which were read with the head h.
func moveToCheckpoint(ctx context.Context, c script.Catalog, h *format.Head, f *summary) error {
	p, err := startPruning(ctx, c, h)
	if err != nil {
		return err
	}
	p.change.Head.ReadUpTo, p.change.Catalog.Settings = format.Digits(f.last), &format.Settings{Pruned: format.Digits(f.last)}
	p.change.Commands = []format.Command{{Name: "XTRIM", Key: format.KeyLedger, Values: []string{"MINID", strconv.FormatInt(f.last+1, 10)}}}
	for _, part := range []func(context.Context, *summary) error{p.addSums, p.countChangedSales, p.sortRecords} {
		if err := part(ctx, f); err != nil {
			return err
		}
	}
	for _, e := range f.events {
		eachTally(e, p.addTally)
	}
	deletions := format.Texts{Key: format.KeyRequests}
	for sku, sequence := range f.deleted {
		deletions.Add(format.DeletedPrefix+sku, strconv.FormatInt(sequence, 10))
	}
	p.marks, p.change.Drop = append(p.marks, f.requests...), append(p.change.Drop, deletions)
	return p.commit(ctx)
}

func (p *pruning) addSums(ctx context.Context, f *summary) error {
	skus := slices.Collect(maps.Keys(f.sums))
	fields := make([]string, len(skus))
	for i, sku := range skus {
		fields[i] = format.CheckpointSKU + sku
	}
	stored, err := p.catalog.AllFields(ctx, format.KeyCheckpoint, fields)
	for i := 0; i < len(stored) && err == nil; i++ {
		var sums format.Sums
		sums, err = format.DecodeSums(stored[i])
		sums.Add(f.sums[skus[i]])
		if sums.Shipped > 0 {
			p.seeShipment()
		}
		p.checkpoint.Add(fields[i], sums.String())
	}
	return err
}

// countChangedSales takes off the count of kept sales those that the entries change. They are older than the entries, yet the
// checkpoint has no record of them.
func (p *pruning) countChangedSales(ctx context.Context, f *summary) error {
	var fields []string
	for _, id := range f.ids {
		if o := f.outcomes[id]; p.keptSales > 0 && o.older && o.IsSale() {
			fields = append(fields, format.CheckpointRecord+id)
		}
	}
	records, err := p.catalog.AllFields(ctx, format.KeyCheckpoint, fields)
	for _, record := range records {
		if record == "" {
			p.keptSales--
		}
	}
	return err
}

// sortRecords decides what becomes of each reservation that the entries changed. One that is live, has changed again or must stay is
// copied into the checkpoint. Of the others, a sale is kept for the sale retention, and the rest are removed.
func (p *pruning) sortRecords(ctx context.Context, f *summary) error {
	var final []string
	for _, id := range f.ids {
		if o := f.outcomes[id]; o.State == inventory.StateHeld || o.State == inventory.StateWaiting || p.mustStay(o.Reservation) {
			p.copyRecord(id, o.record)
		} else {
			final = append(final, id)
		}
	}
	stored, err := p.catalog.AllFields(ctx, format.KeyReservations, final)
	var kept []*outcome
	var outlived []string
	for i, record := range stored {
		o := f.outcomes[final[i]]
		switch {
		case record != o.record:
			p.copyRecord(o.ID, o.record)
			continue
		// While any sales are kept, all go that way. So none is removed while an earlier group still names it.
		case o.IsSale() && (p.firstGroup != "" || o.time.Add(p.head.SaleRetention) > p.head.Now):
			kept = append(kept, o)
		default:
			p.remove(o.Reservation, o.record)
		}
		if o.older {
			outlived = append(outlived, format.CheckpointRecord+o.ID)
		}
	}
	p.change.Set = append(p.change.Set, format.Texts{Key: format.KeyCheckpoint, Fields: outlived})
	p.keep(kept)
	return err
}
