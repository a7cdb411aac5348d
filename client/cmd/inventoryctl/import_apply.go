package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// importCallers is enough calls at once for the server to batch them well.
const importCallers = 256

// apply sets the catalog's rules first, so that no SKU is ever on sale without them,
// and makes the pools before the SKUs that draw from them.
func (p *importPlan) apply(ctx context.Context) error {
	if settings := settingsOf(p.catalogRules.changes()); len(settings) > 0 {
		if _, err := p.catalog.Update(ctx, settings...); err != nil {
			return err
		}
	}
	done := progress.Count("Importing", "rows", len(p.rows))
	defer done.Stop()
	for _, draws := range []bool{false, true} {
		err := parallel.Each(ctx, len(p.rows), importCallers, func(ctx context.Context, i int) error {
			if row := &p.rows[i]; draws == (row.Pools != nil) {
				if err := p.applyRow(ctx, row); err != nil {
					return fmt.Errorf("line %d: %w", row.Line, err)
				}
				done.Add()
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *importPlan) applyRow(ctx context.Context, row *importRow) error {
	switch {
	case row.conflict != "":
		return nil
	case p.update && row.existing != nil:
		return p.updateSKU(ctx, row)
	case row.action == actionNone:
		return nil
	default:
		// A row that seems to conflict is sent too. Only the server knows whether it matches the SKU as
		// that was first created, before any restock or change of rules.
		return p.createSKU(ctx, row)
	}
}

func (p *importPlan) createSKU(ctx context.Context, row *importRow) error {
	stock := client.NewStock{SKU: row.SKU, Quantity: row.Quantity, Rules: row.Rules.Changes(stockfile.Rules{})}
	for _, pool := range row.Pools {
		stock.DrawsFrom = append(stock.DrawsFrom, client.Item{SKU: pool.Name, Quantity: pool.Count})
	}
	for _, seats := range row.SeatRows {
		stock.Rows = append(stock.Rows, client.Row{Name: seats.Name, Seats: int32(seats.Count)})
	}
	switch _, created, err := p.catalog.InitStockWith(ctx, stock); {
	case errors.Is(err, client.ErrAlreadyExists):
		row.action = actionConflict
	case err != nil:
		return err
	case created || row.existing == nil: // The answer to a resent call is "not created".
		row.action = actionCreate
	default:
		row.action = actionNone
	}
	return nil
}

// updateSKU changes the rules first, so that new units are never offered under the old ones.
func (p *importPlan) updateSKU(ctx context.Context, row *importRow) error {
	if changes := p.rules(row).changes(); len(changes) > 0 {
		if _, err := p.catalog.SetRules(ctx, row.SKU, changes...); err != nil {
			return err
		}
	}
	differs := p.presentCount(row) != row.Quantity
	// A shelf count is sent even if it equals the current count, which may have been different at the
	// time of counting.
	if row.existing.GetSeated() || !differs && !p.isShelfCount(row) {
		return nil
	}
	stock, applied, err := p.recount(ctx, row)
	failure, _ := errors.AsType[*client.Error](err)
	switch stale := failure != nil && failure.Reason == inventoryv1.ErrorReason_ERROR_REASON_STALE_COUNT; {
	case stale && differs:
		row.action, row.conflict = actionConflict, failure.Message
	case stale:
	case err != nil:
		return err
	case stock.GetTotal() != row.existing.GetTotal():
		row.action = actionUpdate
	case !applied && !p.isShelfCount(row):
		row.action, row.conflict = actionConflict, "a later count has been applied"
	case len(p.rules(row).changes()) == 0:
		row.action = actionNone
	}
	return nil
}

// recount sets a SKU's total through SetOnHand, where the time decides which count is newer.
// SetTotal would need a version, and one invented here could outrank those of a system of record.
func (p *importPlan) recount(ctx context.Context, row *importRow) (_ *client.Stock, applied bool, _ error) {
	count := client.ShelfCount{SKU: row.SKU, OnHand: row.Quantity, Time: row.Counted}
	if !p.isShelfCount(row) {
		count.OnHand, count.Time = row.Quantity-row.existing.GetShipped(), p.listed
	}
	return p.catalog.SetOnHand(ctx, count)
}
