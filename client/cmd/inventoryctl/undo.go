package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type undoImportCmd struct {
	ID      importID `arg:"" help:"The import, as import --update printed it."`
	Journal string   `predictor:"file" placeholder:"FILE" help:"The import's journal, if it wrote one. Without it, only the counts are undone."`
	DryRun  bool     `short:"n" help:"Show what would change, and change nothing."`
	consent
	concurrency
}

func (undoImportCmd) Help() string {
	return `Each import --update prints the command that undoes it. Sales, shipments and deliveries since the import stay counted. A SKU that has been counted again, and a rule that has been changed again, are left alone. Rows of seats that it added to a SKU cannot be removed. An undo is safe to run again.

Examples:

	inventoryctl undo-import 7kq2m9xd@48211.mfz3k1qa.1r4dzs8 --catalog shop --dry-run
	inventoryctl undo-import 7kq2m9xd@48211.mfz3k1qa.1r4dzs8 --catalog shop --journal import-7kq2m9xd.journal`
}

// Validate is called by the parser.
func (c *undoImportCmd) Validate() error { return c.check() }

func (c *undoImportCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) (err error) {
	var entries []journalEntry
	if c.Journal != "" {
		if entries, err = readJournal(c.Journal, c.ID); err != nil {
			return withExit(exitUsage, err)
		}
	}
	u := &undo{importHistory: newImportHistory(c.ID, catalog, entries), callers: c.callers(true)}
	if err := u.refresh(ctx); err != nil {
		return err
	}
	plan := u.plan()
	switch {
	case c.DryRun:
		return plan.print(s)
	case !plan.changesAnything():
		notef("Nothing of the import is left to undo.")
		return u.result().print(s)
	}
	if err := c.confirm(ctx, s, plan); err != nil {
		return err
	}
	if err := u.apply(ctx); err != nil {
		notef("The undo stopped part of the way. Run it again to finish.")
		return cmp.Or(ctx.Err(), err)
	}
	return u.result().print(s)
}

// undo takes back what an import's history says is left of it.
type undo struct {
	*importHistory
	callers int
	// changedCatalog says that this run has restored the catalog's rules.
	changedCatalog bool
}

// refresh brings the history up to date, and lists its SKUs.
func (u *undo) refresh(ctx context.Context) error {
	if err := u.catchUp(ctx); err != nil {
		return err
	}
	listed := progress.Count("Comparing", "SKUs", len(u.skus))
	defer listed.Stop()
	for stock, err := range u.catalog.ListSKUs(ctx, slices.Collect(maps.Keys(u.skus))...) {
		if err != nil {
			return err
		}
		u.skus[stock.GetSku()].stock = stock
		listed.Add()
	}
	return nil
}

// needsAdjusting says whether the import's count has yet to be taken back. One that made no difference
// must still be withdrawn. Seats cannot be adjusted.
func (s *skuHistory) needsAdjusting() bool {
	if s.count == nil || s.count.superseded() || s.deleted || s.stock.GetSeated() {
		return false
	}
	return s.count.excess() != 0 || s.count.undos == 0 && !s.created
}

// unwanted says whether the SKU is one that the import created and that nobody has taken up since.
func (s *skuHistory) unwanted() bool {
	return s.created && !s.adopted && !s.count.superseded() && !s.added && !s.deleted
}

func (s *skuHistory) hasRulesToRestore() bool { return !s.deleted && s.rules.undoing().differs() }

// apply removes units before it lifts any rule, and restores the rules before it adds units, so that
// no unit is offered that should not be. SKUs are deleted before their pools.
func (u *undo) apply(ctx context.Context) error {
	removes := func(s *skuHistory) bool { return s.needsAdjusting() && s.count.excess() > 0 }
	for _, step := range []func() error{
		func() error { return u.each(ctx, "Removing units", removes, u.adjust) },
		func() error { return u.restoreCatalogRules(ctx) },
		func() error { return u.each(ctx, "Restoring rules", (*skuHistory).hasRulesToRestore, u.restoreRules) },
		func() error { return u.each(ctx, "Adding units", (*skuHistory).needsAdjusting, u.adjust) },
		func() error { return u.each(ctx, "Taking in late messages", (*skuHistory).needsAdjusting, u.adjust) },
		func() error {
			return u.each(ctx, "Deleting", func(s *skuHistory) bool { return s.unwanted() && len(s.stock.GetDrawsFrom()) > 0 }, u.deleteIfUnused)
		},
		func() error { return u.each(ctx, "Deleting", (*skuHistory).unwanted, u.deleteIfUnused) },
	} {
		// Each step must know of the one before, and of what others have done meanwhile.
		if err := u.catchUp(ctx); err != nil {
			return err
		}
		if err := step(); err != nil {
			return err
		}
	}
	return u.refresh(ctx)
}

// each acts on the SKUs that need it.
func (u *undo) each(ctx context.Context, doing string, needs func(*skuHistory) bool, act func(context.Context, *skuHistory) error) error {
	skus := slices.DeleteFunc(slices.Collect(maps.Values(u.skus)), func(s *skuHistory) bool { return !needs(s) })
	done := progress.Count(doing, "SKUs", len(skus))
	defer done.Stop()
	return parallel.Each(ctx, len(skus), u.callers, func(ctx context.Context, i int) error {
		defer done.Add()
		err := act(ctx, skus[i])
		switch failure, _ := errors.AsType[*client.Error](err); {
		case err == nil, failure != nil && slices.Contains(overtaken, failure.Reason):
			return nil
		default:
			return fmt.Errorf("SKU %q: %w", skus[i].sku, err)
		}
	})
}

// overtaken are the errors that say that somebody else, or another run of the undo, has got to a SKU first.
var overtaken = []inventoryv1.ErrorReason{
	inventoryv1.ErrorReason_ERROR_REASON_SKU_NOT_FOUND, inventoryv1.ErrorReason_ERROR_REASON_ID_REUSED, inventoryv1.ErrorReason_ERROR_REASON_IN_USE,
}

func (u *undo) adjust(ctx context.Context, s *skuHistory) error {
	_, _, err := u.catalog.AdjustStock(ctx, s.count.adjustment(s.sku, u.id))
	s.changed = true
	return err
}

func (u *undo) restoreCatalogRules(ctx context.Context) (err error) {
	if settings := settingsOf(u.catalogRules.undoing().changes()); len(settings) > 0 {
		_, err = u.catalog.Update(ctx, append(settings, client.MustExist())...)
		u.changedCatalog = true
	}
	return err
}

func (u *undo) restoreRules(ctx context.Context, s *skuHistory) error {
	_, err := u.catalog.SetRules(ctx, s.sku, s.rules.undoing().changes()...)
	s.changed = true
	return err
}

// deleteIfUnused keeps a SKU that has had a delivery. The server keeps one with orders or waiters, and a pool.
func (u *undo) deleteIfUnused(ctx context.Context, s *skuHistory) error {
	counts, err := u.catalog.GetSold(ctx, s.sku)
	if err != nil || counts.GetTotal() > 0 && !s.stock.GetSeated() {
		return err
	}
	err = u.catalog.DeleteStock(ctx, s.sku)
	failure, _ := errors.AsType[*client.Error](err)
	s.deletionRefused = failure != nil && failure.Reason == inventoryv1.ErrorReason_ERROR_REASON_IN_USE
	s.changed = s.changed || err == nil
	return err
}
