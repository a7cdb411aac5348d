package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// The checkpoint holds the state as of the last sequence that has been pruned: each SKU's counts, a digest
// of the buyers' tallies, and the record of each reservation that outlives its entries.

// errAudited means that pruning must wait, because an audit is reading the ledger.
var errAudited = errors.New("an audit is running")

// pruning builds the change that moves some entries into the checkpoint.
type pruning struct {
	*summary
	catalog script.Catalog
	change  format.Change
	// gone has the ids of the records that it removes.
	gone map[string]bool
}

// pruneChange returns the change that prunes the entries in f. It is guarded against any pruning or change of retention since h was
// read.
func pruneChange(ctx context.Context, c script.Catalog, h *format.Head, f *summary) (*format.Change, error) {
	p := &pruning{summary: f, catalog: c, gone: make(map[string]bool, len(f.ids)), change: format.Change{
		Head:     format.Selling(),
		Catalog:  &format.CatalogEdit{Settings: &format.Settings{Pruned: format.Digits(f.last)}},
		Commands: []format.Command{{Name: "XTRIM", Key: format.KeyLedger, Values: []string{"MINID", strconv.FormatInt(f.last+1, 10)}}},
	}}
	guard := &p.change.Head
	guard.Pruned, guard.Retention, guard.ReadUpTo = format.Digits(h.Pruned), format.Digits(h.Retention.Milliseconds()), format.Digits(f.last)
	for _, part := range []func(context.Context) error{p.addSums, p.removeRecords, p.removeTallies} {
		if err := part(ctx); err != nil {
			return nil, err
		}
	}
	marks := format.Texts{Key: format.KeyRequests}
	for sku, sequence := range f.deleted {
		marks.Add(format.DeletedPrefix+sku, strconv.FormatInt(sequence, 10))
	}
	p.change.Set, p.change.Drop = append(p.change.Set, format.Texts{Key: format.KeyRequests, Fields: f.requests}), append(p.change.Drop, marks)
	return &p.change, nil
}

// addSums adds the entries' sums to the checkpoint. It fails with errAudited while an audit holds a lease, and removes expired
// leases.
func (p *pruning) addSums(ctx context.Context) error {
	skus := slices.Collect(maps.Keys(p.sums))
	fields := []script.Field{{Key: format.KeyMeta, Name: format.FieldAudits}, {Key: format.KeyCheckpoint, Name: format.CheckpointTallies}}
	for _, sku := range skus {
		fields = append(fields, script.Field{Key: format.KeyCheckpoint, Name: format.CheckpointSKU + sku})
	}
	view, err := p.catalog.ReadView(ctx, script.ViewRequest{Fields: fields})
	if err != nil {
		return err
	}
	leases, tallies, set := view.Fields[0], view.Fields[1], format.Texts{Key: format.KeyCheckpoint}
	if format.AnyLease(leases, view.Now) {
		return errAudited
	}
	// Format 1 pruned without a digest of the tallies, and then it stays unknown.
	if tallies != "" {
		digest, err := format.DecodeDigest(tallies)
		if err != nil {
			return err
		}
		digest.Add(0, int64(p.tallies))
		set.Add(format.CheckpointTallies, digest.String())
	}
	for i, sku := range skus {
		stored, err := format.DecodeSums(view.Fields[2+i])
		if err != nil {
			return err
		}
		stored.Add(p.sums[sku])
		set.Add(format.CheckpointSKU+sku, stored.String())
	}
	p.change.Expect = append(p.change.Expect, format.Text(format.KeyMeta, format.FieldAudits, leases))
	p.change.Set = append(p.change.Set, set, format.Text(format.KeyMeta, format.FieldAudits, ""))
	return nil
}

// removeRecords deletes the reservations that are sold or ended and have not changed since these entries. The others are copied into
// the checkpoint.
func (p *pruning) removeRecords(ctx context.Context) error {
	final := slices.DeleteFunc(slices.Clone(p.ids), func(id string) bool {
		return p.outcomes[id].State == inventory.StateHeld || p.outcomes[id].State == inventory.StateWaiting
	})
	stored, err := p.catalog.AllFields(ctx, format.KeyReservations, final)
	if err != nil {
		return err
	}
	removed, kept := format.Texts{Key: format.KeyReservations}, format.Texts{Key: format.KeyCheckpoint}
	var outlived, indexed []string
	for i, id := range final {
		o := p.outcomes[id]
		if stored[i] != o.record {
			continue
		}
		p.gone[id] = true
		removed.Add(id, o.record)
		if o.older {
			outlived = append(outlived, format.CheckpointRecord+id)
		}
		if o.Buyer != "" {
			indexed = append(indexed, format.OrderMember(o.Buyer, id))
		}
		if o.State == inventory.StateExpired {
			p.requests = append(p.requests, format.GivenUpPrefix+id)
		}
		if o.State == inventory.StateSold {
			p.change.Catalog.PrunedSales++
		}
	}
	for _, id := range p.ids {
		if !p.gone[id] {
			kept.Add(format.CheckpointRecord+id, p.outcomes[id].record)
		}
	}
	p.change.Expect = append(p.change.Expect, removed)
	p.change.Set = append(p.change.Set, kept, format.Texts{Key: format.KeyCheckpoint, Fields: outlived})
	p.change.Commands = append(p.change.Commands,
		format.Command{Name: "HDEL", Key: format.KeyReservations, Values: removed.Fields}, format.RemoveMembers(format.KeyIndex, indexed...))
	return nil
}

// removeTallies deletes the buyers' fields that have fallen to zero. A buyer's own record is kept for as long as the first order
// that it names.
func (p *pruning) removeTallies(ctx context.Context) error {
	fields := slices.Collect(maps.Keys(p.lowered))
	stored, err := p.catalog.AllFields(ctx, format.KeyBuyers, fields)
	if err != nil {
		return err
	}
	empty := format.Texts{Key: format.KeyBuyers}
	var unsure []int
	var firstOrders []string
	for i, raw := range stored {
		switch first := format.FirstOrder(raw); {
		case !format.HasNothing(raw):
		case first == "" || p.gone[first]:
			empty.Add(fields[i], raw)
		default:
			unsure, firstOrders = append(unsure, i), append(firstOrders, first)
		}
	}
	records, err := p.catalog.AllFields(ctx, format.KeyReservations, firstOrders)
	for k, raw := range records {
		if i := unsure[k]; format.BuyerOf(raw) != fields[i] {
			empty.Add(fields[i], stored[i])
		}
	}
	p.change.Drop = append(p.change.Drop, empty)
	return err
}
