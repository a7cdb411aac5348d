package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// The calls that are under way at once. Many let the server batch them well. But they wait in the
// same queue as buyers do, so a job that runs beside a sale makes fewer.
const (
	creatingCallers = 256
	updatingCallers = 32
	maxCallers      = 1000
)

// concurrency is the flag of the commands that make a call for each SKU.
type concurrency struct {
	Concurrency *int64 `placeholder:"CALLS" help:"How many calls to have under way. Fewer leave more to a sale (default 32, or 256 for an import without --update)."`
}

func (c concurrency) check() error {
	if c.Concurrency != nil && (*c.Concurrency < 1 || *c.Concurrency > maxCallers) {
		return fmt.Errorf("--concurrency must be from 1 to %d", maxCallers)
	}
	return nil
}

func (c concurrency) callers(updating bool) int {
	switch {
	case c.Concurrency != nil:
		return int(*c.Concurrency)
	case updating:
		return updatingCallers
	default:
		return creatingCallers
	}
}

// apply sets the catalog's rules first, so that no SKU is ever on sale without them,
// and makes the pools before the SKUs that draw from them.
func (p *importPlan) apply(ctx context.Context, callers int) error {
	if settings := settingsOf(p.catalogRules.changes()); len(settings) > 0 {
		if err := p.journal.add(journalEntry{From: p.catalogRules.from, To: p.catalogRules.to}); err != nil {
			return err
		}
		if _, err := p.catalog.Update(ctx, settings...); err != nil {
			return err
		}
	}
	done := progress.Count("Importing", "rows", len(p.rows))
	defer done.Stop()
	for _, draws := range []bool{false, true} {
		err := parallel.Each(ctx, len(p.rows), callers, func(ctx context.Context, i int) error {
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
	stock := client.NewStock{SKU: row.SKU, Quantity: row.Quantity, Rules: row.Rules.Changes(stockfile.Rules{}), Rows: row.SeatRows}
	for _, pool := range row.Pools {
		stock.DrawsFrom = append(stock.DrawsFrom, client.Item{SKU: pool.Name, Quantity: pool.Count})
	}
	if err := p.journal.add(journalEntry{SKU: row.SKU, Created: &row.Quantity}); err != nil {
		return err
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
	rules := p.rules(row)
	if p.changesMoreThanCount(row) {
		if err := p.journal.add(journalEntry{SKU: row.SKU, From: rules.from, To: rules.to, Added: addedRowsOf(row.newRows)}); err != nil {
			return err
		}
	}
	if rules.differs() {
		if _, err := p.catalog.SetRules(ctx, row.SKU, rules.changes()...); err != nil {
			return err
		}
	}
	if len(row.newRows) > 0 {
		return p.addRows(ctx, row)
	}
	if !p.recounts(row) {
		return nil
	}
	differs := p.presentCount(row) != row.Quantity
	stock, applied, err := p.recount(ctx, row)
	failure, _ := errors.AsType[*client.Error](err)
	switch stale := failure != nil && failure.Reason == inventoryv1.ErrorReason_ERROR_REASON_STALE_COUNT; {
	case stale && differs:
		row.action, row.conflict = actionConflict, failure.Message
	case stale:
	case err != nil:
		return err
	case applied && stock.GetTotal() != row.existing.GetTotal():
		row.action = actionUpdate
	case !applied && !p.isShelfCount(row) && stock.GetTotal() != p.newTotal(row):
		row.action, row.conflict = actionConflict, "its total changed during the import; check it and import again"
	case !applied && !p.isShelfCount(row): // The call was resent.
	default:
		if row.repeated = !applied; !rules.differs() {
			row.action = actionNone
		}
	}
	return nil
}

func (p *importPlan) addRows(ctx context.Context, row *importRow) error {
	_, _, err := p.catalog.AddRows(ctx, row.SKU, row.newRows...)
	if errors.Is(err, client.ErrAlreadyExists) {
		row.action, row.conflict = actionConflict, "its rows changed during the import; check them and import again"
		return nil
	}
	return err
}

// changesMoreThanCount says whether an update changes the rules of a SKU that exists, or adds rows to it.
func (p *importPlan) changesMoreThanCount(row *importRow) bool {
	return p.rules(row).differs() || len(row.newRows) > 0
}

// recounts says whether an update sends a row's quantity. A shelf count is sent even if it equals the
// current count, which may have been different at the time of counting.
func (p *importPlan) recounts(row *importRow) bool {
	return row.existing != nil && row.conflict == "" && !row.existing.GetSeated() && (p.isShelfCount(row) || p.presentCount(row) != row.Quantity)
}

// needsJournal says whether an update does anything but count.
func (p *importPlan) needsJournal() bool {
	return p.catalogRules.differs() || slices.ContainsFunc(p.rows, func(row importRow) bool {
		return row.action == actionCreate || row.action == actionUpdate && p.changesMoreThanCount(&row)
	})
}

var errOldServer = errors.New("the server is too old to update a total or the available units")

// recount sends a row's quantity. A total goes without a version, because one invented here could
// outrank those of a system of record.
func (p *importPlan) recount(ctx context.Context, row *importRow) (_ *client.Stock, applied bool, _ error) {
	if p.isShelfCount(row) {
		return p.catalog.SetOnHand(ctx, client.ShelfCount{SKU: row.SKU, OnHand: row.Quantity, Time: row.Counted, Reason: p.id.reason()})
	}
	total := client.NewTotal{SKU: row.SKU, Total: p.newTotal(row), Expected: new(row.existing.GetTotal()), Reason: p.id.reason()}
	stock, applied, err := p.catalog.SetTotalWith(ctx, total)
	// A replica that does not know the expected total asks for a version.
	if errors.Is(err, client.ErrInvalid) && strings.Contains(err.Error(), "version must be at least 1") {
		err = errOldServer
	}
	return stock, applied, err
}
