package ledger

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// repair recomputes a catalog's counts from its reservations, which are taken as the truth.
//
// The held and waiting counts follow from the records alone. Pruned sales have no record, so sold counts and buyers' tallies are
// only ever raised to match the records.
type repair struct {
	catalog script.Catalog
	head    *format.Head

	stocks  map[string]*repairedStock
	missing map[string]bool // These SKUs have been deleted, but records still name them.
	tallies map[tallyKey]int64
	counts  format.HeadCounts
}

type repairedStock struct {
	format.StockRecord
	raw     string
	records inventory.Counts
}

// BeginRepair keeps every other call from using a catalog until FinishRepair.
func (l *Ledger) BeginRepair(ctx context.Context, catalog string) error {
	_, err := l.repairing(catalog).Commit(ctx, &format.Change{Head: format.Existing(), Catalog: format.SetFrozen(format.Repairing)})
	if errors.Is(err, format.ErrConflict) {
		return format.Explain(catalog, inventory.CauseNoCatalog, "")
	}
	return err
}

// FinishRepair recomputes the counts of a catalog whose repair has begun, and leaves it frozen. Several replicas may do this at
// once, and any can start over if one dies.
func (l *Ledger) FinishRepair(ctx context.Context, catalog string) error {
	c := l.repairing(catalog)
	for {
		head, err := c.Head(ctx)
		if err != nil || !head.Repairing {
			return err
		}
		r := &repair{catalog: c, head: head, stocks: map[string]*repairedStock{}, missing: map[string]bool{}, tallies: map[tallyKey]int64{}}
		if err := r.run(ctx); !errors.Is(err, format.ErrConflict) {
			return err
		}
	}
}

func (r *repair) run(ctx context.Context) error {
	for _, phase := range []func(context.Context) error{r.readStocks, r.readRecords, r.createMissing, r.writeStocks, r.writeTallies, r.writeCheckpoint} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return r.commit(ctx, &format.Change{Catalog: &format.CatalogEdit{Counts: &r.counts, Settings: &format.Settings{Frozen: new(format.Frozen)}}})
}

// commit makes a change, unless another replica has finished the repair, or a replica of format 2 has swept the catalog.
func (r *repair) commit(ctx context.Context, change *format.Change) error {
	change.Head = format.HeadGuard{Frozen: new(format.Repairing), Sequence: format.Digits(r.head.Sequence)}
	_, err := r.catalog.Commit(ctx, change)
	return err
}

// eachField calls visit with every field of a hash, and done after each page.
func (r *repair) eachField(ctx context.Context, hash format.Key, visit func(field, raw string) error, done func() error) error {
	return r.catalog.ScanAll(ctx, hash, func(page script.HashPage) error {
		if !page.Repairing {
			return format.ErrConflict
		}
		for field, raw := range page.All() {
			if err := visit(strings.Clone(field), strings.Clone(raw)); err != nil {
				return err
			}
		}
		return done()
	})
}

func noop() error { return nil }

func (r *repair) readStocks(ctx context.Context) error {
	return r.eachField(ctx, format.KeyStock, func(sku, raw string) error {
		stock, err := format.DecodeStockRecord(r.catalog.Name, sku, raw)
		r.stocks[sku] = &repairedStock{StockRecord: stock, raw: raw}
		return err
	}, noop)
}

// readRecords adds up the records. It also indexes every hold and wait again, because a count that was too low may have caused the
// sweep to drop them.
func (r *repair) readRecords(ctx context.Context) error {
	seen, expiries := map[uint64]bool{}, map[inventory.State][]string{} // A scan may return a field twice.
	return r.eachField(ctx, format.KeyReservations, func(id, raw string) error {
		record, err := format.DecodeRecord(id, raw)
		if hash := format.Hash(id, ""); err == nil && !record.State.Ended() && !seen[hash] {
			seen[hash], expiries[record.State] = true, append(expiries[record.State], strconv.FormatInt(int64(record.Expires), 10), id)
			r.add(&record.Reservation)
		}
		return err
	}, func() error {
		defer clear(expiries)
		return r.commit(ctx, &format.Change{Commands: []format.Command{
			{Name: "ZADD", Key: format.KeyExpiry, Values: expiries[inventory.StateHeld]},
			{Name: "ZADD", Key: format.KeyDeadlines, Values: expiries[inventory.StateWaiting]},
		}})
	})
}

func (r *repair) count(sku string, change inventory.Counts) {
	if stock := r.stocks[sku]; stock != nil {
		stock.records.Add(change)
	} else {
		r.missing[sku] = true
	}
}

// createMissing recreates, with no units, any SKU that was deleted because its count was wrong. It then returns a conflict, so that
// the repair starts over.
func (r *repair) createMissing(ctx context.Context) error {
	for sku := range r.missing {
		_, err := r.catalog.Commit(ctx, &format.Change{
			Head:     format.HeadGuard{Frozen: new(format.Repairing)},
			Bounds:   []format.Bound{{SKU: sku, Count: format.CountKind, Most: format.KindMissing}},
			Stocks:   []format.StockEdit{{SKU: sku, Create: format.Terms(&inventory.NewStock{}), Event: format.Event(inventory.EventStockCreated)}},
			Commands: []format.Command{format.AddMember(format.KeySKUs, sku)},
		})
		if err != nil {
			return err
		}
	}
	if len(r.missing) > 0 {
		return format.ErrConflict
	}
	return nil
}

func (r *repair) add(reservation *inventory.Reservation) {
	r.counts.Live++
	if reservation.State == inventory.StateWaiting {
		r.counts.Waiters++
		for sku := range r.awaited(reservation.Items) {
			r.count(sku, inventory.Counts{Waiting: 1})
		}
		return
	}
	held, sold := int64(0), int64(1)
	if reservation.State == inventory.StateHeld {
		held, sold, r.counts.Holds = 1, 0, r.counts.Holds+1
	}
	remaining := reservation.Remaining()
	inventory.EachCounter(remaining, func(sku string, units int64) { r.count(sku, inventory.Counts{Held: held * units, Sold: sold * units}) })
	eachTallyOf(reservation.Buyer, remaining, 1, func(buyer, sku string, units int64) { r.tallies[tallyKey{buyer, sku}] += units })
}

// awaited returns the SKUs that a cart names, and their pools.
func (r *repair) awaited(cart []inventory.Item) map[string]bool {
	skus := map[string]bool{}
	for _, item := range cart {
		for _, sku := range append([]string{item.SKU}, item.Alternatives...) {
			skus[sku] = true
			for i := 0; r.stocks[sku] != nil && i < len(r.stocks[sku].Pools); i++ {
				skus[r.stocks[sku].Pools[i].SKU] = true
			}
		}
	}
	return skus
}

func (r *repair) writeStocks(ctx context.Context) error {
	wrong := format.Texts{Key: format.KeyStock}
	for sku, stock := range r.stocks {
		stored := stock.Counts
		stock.Held, stock.Waiting = stock.records.Held, stock.records.Waiting
		stock.Sold = max(stock.Sold, stock.records.Sold)
		if stock.Counts != stored {
			wrong.Add(sku, format.WithCounts(stock.raw, stock.Counts))
		}
		// The head's sums leave out SKUs that have pools, and those of format 1 that have not been rewritten yet.
		if len(stock.Pools) == 0 && !stock.Shelf.Counted.IsZero() {
			r.counts.Available, r.counts.Held, r.counts.Sold = r.counts.Available+stock.Free(), r.counts.Held+stock.Held, r.counts.Sold+stock.Sold
		}
	}
	return setAll(ctx, r.commit, wrong)
}

func (r *repair) writeTallies(ctx context.Context) error {
	wrong := format.Texts{Key: format.KeyBuyers}
	err := r.eachField(ctx, format.KeyBuyers, func(field, raw string) error {
		raised, err := format.WithTallies(field, raw, func(buyer, sku string, units int64) int64 {
			defer delete(r.tallies, tallyKey{buyer, sku})
			return max(units, r.tallies[tallyKey{buyer, sku}])
		})
		if raised != raw && !slices.Contains(wrong.Fields, field) {
			wrong.Add(field, raised)
		}
		return err
	}, noop)
	if err != nil {
		return err
	}
	for key, units := range r.tallies { // These had fallen to zero, and been pruned.
		wrong.Add(strings.TrimSuffix(format.TallyField(key.buyer, key.sku), "\t"), strconv.FormatInt(units, 10))
	}
	return setAll(ctx, r.commit, wrong)
}

// writeCheckpoint sets the checkpoint to the new counts minus the effect of the remaining ledger, so that an audit agrees with them.
func (r *repair) writeCheckpoint(ctx context.Context) error {
	if r.head.Pruned == r.head.Origin {
		return nil
	}
	logged := sums{}
	for next := r.head.Pruned + 1; next <= r.head.Sequence; {
		p, err := readPage(ctx, r.catalog, next, pageEvents, false)
		if err != nil || len(p.entries) == 0 {
			return err
		}
		for _, entry := range p.entries {
			for i := range entry.Events {
				logged.add(&entry.Events[i])
			}
			next = max(next, entry.Last()) + 1
		}
	}
	checkpoint := format.Text(format.KeyCheckpoint, format.CheckpointTallies, "") // The pruned tallies are unknown from now on.
	for sku, stock := range r.stocks {
		before := format.Sums{Counts: stock.Counts}
		if stock.Seated {
			seats, _, err := r.catalog.Seats(ctx, sku)
			if err != nil {
				return err
			}
			before.Seats = takenSeats(seats)
		}
		before.Subtract(logged.of(sku))
		checkpoint.Add(format.CheckpointSKU+sku, before.String())
	}
	return setAll(ctx, r.commit, checkpoint)
}
