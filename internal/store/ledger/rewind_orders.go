package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// This file has the part of a rewind that puts back reservations, buyers, waiters and requests.

func (r *rewind) removeRecords(ctx context.Context) error {
	if err := editEach(ctx, r, "remove_record", r.created, func(id, _ string) format.Values { return format.Values{}.Text(id) }); err != nil {
		return err
	}
	return editEach(ctx, r, "remove_record", r.changed, func(id string, _ *earlierRecord) format.Values { return format.Values{}.Text(id) })
}

func (r *rewind) writeRecords(ctx context.Context) error {
	return editEach(ctx, r, "put_record", r.changed, func(id string, record *earlierRecord) format.Values {
		return format.Values{}.Text(id).Text(record.raw).Text(r.notes[format.UndoPlace][id])
	})
}

// listKeptSales lists again each kept sale whose group fell due and passed it over, because it had changed.
func (r *rewind) listKeptSales(ctx context.Context) error {
	unlisted := map[string]string{}
	for id, record := range r.changed {
		if record.kept {
			unlisted[id] = format.Checksum(id, record.raw)
		}
	}
	if len(unlisted) == 0 {
		return nil
	}
	err := r.eachMember(ctx, format.KeptPrefix, func(member string) error {
		group, err := format.DecodeKeptSales(member)
		for i, id := range group.IDs {
			if unlisted[id] == group.Checksums[i] {
				delete(unlisted, id)
			}
		}
		return err
	})
	var groups []string
	for id, checksum := range unlisted {
		sale, malformed := format.DecodeRecord(id, r.changed[id].raw)
		group := format.KeptSales{Sequence: sale.Changed, Time: sale.Created, IDs: []string{id}, Checksums: []string{checksum}}
		groups, err = append(groups, group.String()), cmp.Or(err, malformed)
	}
	if err != nil {
		return err
	}
	return r.reindex(ctx, nil, groups)
}

// writeBuyers takes the entries' units and orders away from their buyers.
func (r *rewind) writeBuyers(ctx context.Context) error {
	var orders []string
	for id, buyer := range r.created {
		if buyer != "" {
			orders = append(orders, format.OrderMember(buyer, id))
			r.tallies[tallyKey{buyer, ""}] += 0 // A waiter has no units, but may be the buyer's first order.
		}
	}
	if err := r.reindex(ctx, orders, nil); err != nil {
		return err
	}
	keys := slices.AppendSeq(make([]tallyKey, 0, len(r.tallies)), maps.Keys(r.tallies))
	slices.SortFunc(keys, func(a, b tallyKey) int { return strings.Compare(a.buyer, b.buyer) })
	changes := map[string][]inventory.Item{}
	for i, key := range keys {
		buyer := key.buyer
		if units := r.tallies[key]; units != 0 || key.sku == "" {
			changes[buyer] = append(changes[buyer], inventory.Item{SKU: key.sku, Quantity: -units})
		}
		if i+1 == len(keys) || len(changes) == inventory.MaxPageSize && keys[i+1].buyer != buyer {
			if err := r.changeBuyers(ctx, changes); err != nil {
				return err
			}
			clear(changes)
		}
	}
	return nil
}

func (r *rewind) changeBuyers(ctx context.Context, changes map[string][]inventory.Item) error {
	ids := slices.Collect(maps.Keys(changes))
	stored, err := r.catalog.AllFields(ctx, format.KeyBuyers, ids)
	if err != nil {
		return err
	}
	next := format.Texts{Key: format.KeyBuyers}
	var ownFields []string
	var ownUnits []int64
	for i, id := range ids {
		buyer, err := format.DecodeBuyer(id, stored[i])
		if err != nil {
			return err
		}
		for _, change := range changes[id] {
			switch {
			case change.SKU == "" || slices.ContainsFunc(buyer.Counters, func(counter inventory.Item) bool { return counter.SKU == change.SKU }):
				buyer.Add(change.SKU, change.Quantity)
			case len(buyer.Counters) == 0: // The script looks for no other fields of a buyer whose record has no counter.
				buyer.Counters = []inventory.Item{change}
			default:
				ownFields, ownUnits = append(ownFields, format.TallyField(id, change.SKU)), append(ownUnits, change.Quantity)
			}
		}
		buyer.DropZeros()
		if r.isNew(buyer.First) {
			buyer.First = ""
		}
		if buyer.Units == 0 && buyer.First == "" {
			next.Add(id, "")
		} else {
			next.Add(id, buyer.String())
		}
	}
	if stored, err = r.catalog.AllFields(ctx, format.KeyBuyers, ownFields); err != nil {
		return err
	}
	for i, field := range ownFields {
		if err := format.DecodeTallies(field, stored[i], func(_, _ string, units int64) { ownUnits[i] += units }); err != nil {
			return err
		}
		next.Add(field, strings.TrimPrefix(strconv.FormatInt(ownUnits[i], 10), "0")) // Zero leaves no field.
	}
	return setAll(ctx, r.commit, next)
}

// writeRequests puts back the marks, and forgets the entries' request ids and those that were refused after the first entry.
func (r *rewind) writeRequests(ctx context.Context) error {
	next := format.Texts{Key: format.KeyRequests}
	for field, text := range r.notes[format.UndoMark] {
		next.Add(field, text)
	}
	// A hold that has been given up never changes again, so these had no mark.
	for id := range r.created {
		next.Add(format.GivenUpPrefix+id, "")
	}
	for id := range r.changed {
		next.Add(format.GivenUpPrefix+id, "")
	}
	for _, field := range r.requests {
		next.Add(field, "")
	}
	var refusals []string
	err := r.eachMember(ctx, format.RefusalsPrefix, func(member string) error {
		if at, field := format.DecodeRefused(strings.TrimPrefix(member, format.RefusalsPrefix)); at > r.since {
			refusals = append(refusals, member)
			next.Add(field, "")
		}
		return nil
	})
	if err == nil {
		err = setAll(ctx, r.commit, next)
	}
	if err != nil {
		return err
	}
	return r.reindex(ctx, refusals, nil)
}

// wakeQueues has every queue tried again, since each was parked for the later counts and rules.
func (r *rewind) wakeQueues(ctx context.Context) error {
	queues := map[string]bool{}
	err := r.catalog.ScanAll(ctx, format.KeyMeta, func(page script.HashPage) error {
		for field := range page.All() {
			if name, isQueue := strings.CutPrefix(field, format.QueuePrefix); isQueue {
				queues[strings.Clone(name)] = true
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return editEach(ctx, r, "wake_queue", queues, func(name string, _ bool) format.Values { return format.Values{}.Text(name) })
}
