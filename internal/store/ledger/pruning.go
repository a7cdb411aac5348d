package ledger

import (
	"context"
	"errors"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// errAudited means that pruning must wait, because an audit is reading the ledger.
var errAudited = errors.New("an audit is running")

// pruning builds one change that removes old reservations. Both ledger entries and kept sales are pruned through it.
type pruning struct {
	catalog script.Catalog
	head    *format.Head
	change  format.Change

	// warehouse is set if the catalog has had a shipment or a count of a shelf.
	warehouse bool
	// firstGroup is the first group of kept sales in the index, if there is one.
	firstGroup string
	// These are the checkpoint's next values. Format 1 pruned without a digest of the tallies, and then it stays unknown.
	tallies      format.Digest
	talliesKnown bool
	keptSales    int64
	checkpoint   format.Texts

	// removed has the records to remove, and sales those of them that still count in a buyer's tallies.
	removed format.Texts
	sales   []*inventory.Reservation
	indexed []string
	marks   []string
	// buyers has the buyers whose records may have nothing left, and ownFields the other tallies that may be zero.
	buyers, ownFields map[string]bool
}

// startPruning begins a change that is guarded against any other pruning, and any change of retention, since h was read. It fails
// with errAudited while an audit holds a lease, and removes expired leases.
func startPruning(ctx context.Context, c script.Catalog, h *format.Head) (*pruning, error) {
	fields := []script.Field{
		{Key: format.KeyMeta, Name: format.FieldAudits},
		{Key: format.KeyMeta, Name: format.FieldWarehouse},
		{Key: format.KeyCheckpoint, Name: format.CheckpointTallies},
		{Key: format.KeyCheckpoint, Name: format.CheckpointKept},
	}
	view, err := c.ReadView(ctx, script.ViewRequest{Fields: fields, Prefix: format.KeptPrefix, Count: 1})
	if err != nil {
		return nil, err
	}
	leases, warehouse, tallies, keptSales := view.Fields[0], view.Fields[1], view.Fields[2], view.Fields[3]
	if format.AnyLease(leases, view.Now) {
		return nil, errAudited
	}
	p := &pruning{
		catalog: c, head: h, firstGroup: strings.Join(view.Members, ""), talliesKnown: tallies != "",
		checkpoint: format.Texts{Key: format.KeyCheckpoint}, removed: format.Texts{Key: format.KeyReservations},
		buyers: map[string]bool{}, ownFields: map[string]bool{},
		change: format.Change{
			Head: format.Selling(), Alone: true, Catalog: &format.CatalogEdit{}, Set: []format.Texts{format.Text(format.KeyMeta, format.FieldAudits, "")},
		},
	}
	guard := &p.change.Head
	guard.Pruned, guard.Retention = format.Digits(h.Pruned), format.Digits(h.Retention.Milliseconds())
	guard.SaleRetention = format.SaleRetentionText(h.SaleRetention)
	for i, field := range fields {
		p.change.Expect = append(p.change.Expect, format.Text(field.Key, field.Name, view.Fields[i]))
	}
	if p.tallies, err = format.DecodeDigest(tallies); err != nil {
		return nil, err
	}
	if p.keptSales, err = format.DecodeKeptCount(keptSales); err != nil {
		return nil, err
	}
	return p, p.findWarehouse(ctx, warehouse)
}

// findWarehouse sets p.warehouse from its stored field. Format 2 did not store that, so the first pruning looks for shipped units.
func (p *pruning) findWarehouse(ctx context.Context, stored string) error {
	p.warehouse = stored == format.WithWarehouse
	if stored != "" {
		return nil
	}
	err := p.catalog.ScanAll(ctx, format.KeyStock, func(page script.HashPage) error {
		for sku, raw := range page.All() {
			stock, malformed := format.DecodeStock(p.catalog.Name, sku, raw)
			p.warehouse = p.warehouse || malformed == nil && stock.Shipped > 0
		}
		return nil
	})
	p.change.Set = append(p.change.Set, format.Warehouse(p.warehouse))
	return err
}

// mustStay reports whether a sale is needed however old it is. Without it, its units could be neither shipped nor returned.
func (p *pruning) mustStay(r *inventory.Reservation) bool { return p.warehouse && r.AwaitsShipment() }

// seeShipment notes a shipment that a replica of format 2 may have made, since that does not store the mark.
func (p *pruning) seeShipment() {
	if !p.warehouse {
		p.warehouse, p.change.Set = true, append(p.change.Set, format.Warehouse(true))
	}
}

// copyRecord puts a reservation that outlives its events in the checkpoint.
func (p *pruning) copyRecord(id, record string) { p.checkpoint.Add(format.CheckpointRecord+id, record) }

// remove removes a reservation, provided that it still has this record.
func (p *pruning) remove(r *inventory.Reservation, record string) {
	p.removed.Add(r.ID, record)
	if r.State == inventory.StateExpired {
		p.marks = append(p.marks, format.GivenUpPrefix+r.ID)
	}
	if r.State == inventory.StateSold {
		p.change.Catalog.PrunedSales++
	}
	if r.Buyer == "" {
		return
	}
	p.indexed = append(p.indexed, format.OrderMember(r.Buyer, r.ID))
	if r.State == inventory.StateSold {
		p.sales = append(p.sales, r)
	} else {
		p.buyers[r.Buyer] = true
	}
}

// commit adds what follows for the buyers, and makes the change.
func (p *pruning) commit(ctx context.Context) error {
	if err := p.pruneTallies(ctx); err != nil {
		return err
	}
	if p.talliesKnown {
		p.checkpoint.Add(format.CheckpointTallies, p.tallies.String())
	}
	p.checkpoint.Add(format.CheckpointKept, format.KeptCount(p.keptSales))
	c := &p.change
	c.Expect = append(c.Expect, p.removed)
	c.Set = append(c.Set, p.checkpoint, format.Texts{Key: format.KeyRequests, Fields: p.marks})
	c.Commands = append(c.Commands,
		format.Command{Name: "HDEL", Key: format.KeyReservations, Values: p.removed.Fields}, format.RemoveMembers(format.KeyIndex, p.indexed...))
	_, err := p.catalog.Commit(ctx, c)
	return err
}
