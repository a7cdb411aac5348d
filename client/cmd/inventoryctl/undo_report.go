package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
)

// undoReport is what an undo would do, or what one run of it has done.
type undoReport struct {
	DryRun   bool `json:"dry_run"`
	Restored int  `json:"restored"`
	Deleted  int  `json:"deleted"`
	// Withdrawn counts the SKUs whose count made no difference, and was only taken back.
	Withdrawn int `json:"withdrawn"`
	// LeftAlone counts the SKUs that keep some change of the import's, or one that has replaced it.
	LeftAlone int `json:"left_alone"`
	// Short counts the SKUs with more units held and sold than their total.
	Short        int        `json:"short"`
	CatalogRules string     `json:"catalog_rules,omitempty"`
	Rows         []undoNote `json:"rows"` // the SKUs that need a look and, in a dry run, the changes

	changesCatalog bool
	// stillOnSale says that the import created seats that can be neither taken back nor deleted.
	stillOnSale bool
	// rowsStay says that it added rows to a SKU that was there before.
	rowsStay bool
}

type undoNote struct {
	SKU       string     `json:"sku"`
	Action    undoAction `json:"action"`
	Shortfall int64      `json:"shortfall"`
	Detail    string     `json:"detail"`
}

type undoAction string

const (
	undoRestore  undoAction = "restore"
	undoWithdraw undoAction = "withdraw"
	undoDelete   undoAction = "delete"
	undoLeave    undoAction = "leave"
)

func (r *undoReport) changesAnything() bool {
	return r.Restored+r.Withdrawn+r.Deleted > 0 || r.changesCatalog
}

// plan describes what is left to undo.
func (u *undo) plan() *undoReport {
	change := u.catalogRules.undoing()
	report := &undoReport{DryRun: true, CatalogRules: phrases(change.String(), u.catalogRules.leftAlone()), changesCatalog: change.differs()}
	u.fill(report, (*skuHistory).plan)
	return report
}

// result describes what this run has undone.
func (u *undo) result() *undoReport {
	report := &undoReport{CatalogRules: phrases(when(u.changedCatalog, "restored"), u.catalogRules.leftAlone()), changesCatalog: u.changedCatalog}
	u.fill(report, (*skuHistory).result)
	return report
}

func (u *undo) fill(report *undoReport, describe func(*skuHistory) undoNote) {
	report.Rows = []undoNote{}
	for _, sku := range slices.Sorted(maps.Keys(u.skus)) {
		s := u.skus[sku]
		note, left := describe(s), s.leftAlone()
		switch {
		case note.Action == undoRestore:
			report.Restored++
		case note.Action == undoWithdraw:
			report.Withdrawn++
		case note.Action == undoDelete:
			report.Deleted++
		case left != "":
			note.Action = undoLeave
		default:
			continue
		}
		if left != "" {
			report.LeftAlone++
		}
		if note.Shortfall > 0 {
			report.Short++
		}
		report.stillOnSale = report.stillOnSale || s.hasSeatsInUse()
		report.rowsStay = report.rowsStay || s.keepsAddedRows()
		note.SKU, note.Detail = sku, phrases(note.Detail, left, when(note.Shortfall > 0, "SHORT BY "+number(note.Shortfall)))
		if note.Detail != "" || report.DryRun && note.Action == undoDelete {
			report.Rows = append(report.Rows, note)
		}
	}
}

func (s *skuHistory) plan() undoNote {
	stock, total := s.stock, s.stock.GetTotal()
	if s.needsAdjusting() {
		total = max(stock.GetShipped(), total-s.count.excess())
	}
	switch {
	case s.unwanted() && !s.inUse() && (total == 0 || stock.GetSeated()):
		return undoNote{Action: undoDelete}
	case !s.needsAdjusting() && !s.hasRulesToRestore():
		return undoNote{}
	case total == stock.GetTotal() && !s.hasRulesToRestore():
		return undoNote{Action: undoWithdraw}
	}
	return undoNote{
		Action: undoRestore, Shortfall: max(0, stock.GetHeld()+stock.GetSold()-total),
		Detail: phrases(when(total != stock.GetTotal(), fmt.Sprintf("total %d -> %d", stock.GetTotal(), total)), s.rules.undoing().String()),
	}
}

func (s *skuHistory) result() undoNote {
	switch {
	case s.changed && s.deleted && s.created:
		return undoNote{Action: undoDelete}
	case s.changed && !s.deleted && (s.rules.restored || s.count != nil && s.count.undone != 0):
		return undoNote{Action: undoRestore, Shortfall: s.stock.GetShortfall(), Detail: when(s.created, "created by the import, and kept as it is in use")}
	case s.changed && !s.deleted && s.count != nil && s.count.undos > 0:
		return undoNote{Action: undoWithdraw}
	default:
		return undoNote{}
	}
}

func (s *skuHistory) inUse() bool {
	return s.stock.GetHeld()+s.stock.GetSold()+s.stock.GetWaiting() > 0
}

func (s *skuHistory) hasSeatsInUse() bool {
	return s.unwanted() && s.stock.GetSeated() && (s.inUse() || s.deletionRefused)
}

func (s *skuHistory) keepsAddedRows() bool { return s.added && !s.created && !s.deleted }

// leftAlone says why some of the import's change is not undone, or returns "".
func (s *skuHistory) leftAlone() string {
	if s.deleted {
		return when(!s.created && (s.count != nil || s.rules.applied), "it has been deleted since")
	}
	recounted := s.count != nil && s.count.superseded() && s.count.undos == 0 && (s.created || s.count.delta != 0)
	return phrases(
		when(recounted, "it has been counted or set since"),
		when(s.adopted && !s.count.superseded(), "its rules have been set since"),
		s.rules.leftAlone(),
		when(s.added && s.created, "it has got more rows since"),
		when(s.keepsAddedRows(), "it KEEPS the "+s.toAdd.String()),
		when(s.hasSeatsInUse() && s.inUse(), "it has orders, so its seats are STILL ON SALE"),
		when(s.hasSeatsInUse() && !s.inUse(), "another SKU draws from it, so its seats are STILL ON SALE"),
	)
}

func (r *ruleHistory) leftAlone() string {
	return when(r.changedSince, "a rule has been changed again since")
}

func printUndoNotes(out *bufio.Writer, notes []undoNote) {
	table := display.NewTable(out, []display.Column{{Title: "ACTION"}, {Title: "SKU"}, {}}...)
	for _, note := range notes {
		table.Row(string(note.Action), note.SKU, note.Detail)
	}
	table.Flush()
}

func (c *undoImportCmd) confirm(ctx context.Context, s *console, plan *undoReport) error {
	out := bufio.NewWriter(os.Stderr)
	printUndoNotes(out, plan.Rows[:min(len(plan.Rows), shownChanges)])
	if err := out.Flush(); err != nil {
		return err
	}
	noteRestOfPreview(len(plan.Rows), plan.CatalogRules)
	return c.ask(ctx, phrases(fmt.Sprintf("restore %s and delete %d in catalog %q", plural(plan.Restored, "SKU"), plan.Deleted, s.catalogName()),
		when(plan.Withdrawn > 0, "withdraw "+plural(plan.Withdrawn, "count")+" that changed nothing"),
		when(plan.changesCatalog, "restore its rules"),
		when(plan.Short > 0, "and leave "+plural(plan.Short, "SKU")+" short")))
}

func (r *undoReport) print(s *console) error {
	var verdict error
	if r.stillOnSale {
		verdict = errors.New("seats that have orders cannot be taken back, nor can a hall that is drawn from; " +
			"pause their SKU, or cancel the orders or delete the ticket types and undo again")
	}
	if r.rowsStay {
		verdict = errors.Join(verdict, errors.New("rows cannot be removed; to keep their seats off sale, hold them with `inventoryctl reserve --override --hold`"))
	}
	if verdict != nil {
		verdict = withExit(exitRefused, verdict)
	}
	if s.JSON {
		return errors.Join(verdict, s.printJSON(r))
	}
	printUndoNotes(s.out, r.Rows)
	if r.CatalogRules != "" {
		verdict = errors.Join(verdict, s.printf("The catalog's rules: %s.", r.CatalogRules))
	}
	if !r.DryRun && !r.changesAnything() {
		return verdict
	}
	restore, remove := "Restored", "deleted"
	if r.DryRun {
		restore, remove = "Would restore", "delete"
	}
	return errors.Join(verdict, s.printf("%s %s and %s %d in catalog %q; %d left alone, %d short%s.",
		restore, plural(r.Restored, "SKU"), remove, r.Deleted, s.catalogName(), r.LeftAlone, r.Short,
		when(r.Withdrawn > 0, fmt.Sprintf(", %d unchanged", r.Withdrawn))))
}
