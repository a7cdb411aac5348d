package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
)

// shownChanges is how many changes a person is shown before being asked.
const shownChanges = 100

// importReport is the result as JSON.
type importReport struct {
	DryRun    bool `json:"dry_run"`
	Created   int  `json:"created"`
	Updated   int  `json:"updated,omitempty"`
	Unchanged int  `json:"unchanged"`
	Conflicts int  `json:"conflicts"`
	// Columns has the title of the column that gave each field.
	Columns map[string]string `json:"columns"`
	Skipped int               `json:"skipped"`
	// CatalogRules is the change of the catalog's rules, if there is one.
	CatalogRules string `json:"catalog_rules,omitempty"`
	// Undo is the command that undoes an update.
	Undo string       `json:"undo,omitempty"`
	Rows []importNote `json:"rows"` // the conflicts and, in a dry run, the changes
}

type importNote struct {
	Line     int          `json:"line"`
	SKU      string       `json:"sku"`
	Action   importAction `json:"action"`
	Quantity int64        `json:"quantity"`
	Detail   string       `json:"detail"`
}

// summarize counts the rows, and describes the first of those with the given actions.
func (p *importPlan) summarize(most int, described ...importAction) importReport {
	report := importReport{
		Columns: map[string]string{}, Skipped: p.file.Filtered + p.file.Empty + p.file.NotStocked,
		CatalogRules: p.catalogRules.String(), Undo: p.undoCommand, Rows: []importNote{},
	}
	for _, column := range p.file.Used {
		report.Columns[column.Field] = column.Title
	}
	counts := map[importAction]*int{
		actionCreate: &report.Created, actionUpdate: &report.Updated, actionNone: &report.Unchanged, actionConflict: &report.Conflicts,
	}
	for i := range p.rows {
		row := &p.rows[i]
		*counts[row.action]++
		if len(report.Rows) < most && slices.Contains(described, row.action) {
			report.Rows = append(report.Rows, importNote{row.Line, row.SKU, row.action, row.Quantity, p.detail(row)})
		}
	}
	return report
}

func (p *importPlan) detail(row *importRow) string {
	switch stock := row.existing; {
	case row.action == actionCreate:
		return phrases(rulesText(row.Rules.Message()), labelled("draws from", partsText(row.Pools)),
			when(row.SeatRows != nil, plural(len(row.SeatRows), "row")+" of seats"))
	case row.action == actionUpdate:
		return phrases(p.countChange(row), p.rules(row).String())
	case row.conflict != "":
		return row.conflict
	case stock == nil:
		return "it was created during this import"
	default:
		return phrases(fmt.Sprintf("it exists with total %d, held %d, sold %d", stock.GetTotal(), stock.GetHeld(), stock.GetSold()), rulesText(stock.GetRules()))
	}
}

func (p *importPlan) countChange(row *importRow) string {
	present := p.presentCount(row)
	if present == row.Quantity {
		return ""
	}
	short := row.existing.GetHeld() + row.existing.GetSold() - p.newTotal(row)
	change := fmt.Sprintf("%s %d -> %d", cmp.Or(p.measure(row), stockfile.Total), present, row.Quantity)
	if p.isShelfCount(row) {
		change = fmt.Sprintf("on hand %d -> %d as of %s", present, row.Quantity, row.Counted.Local().Format(time.RFC3339))
	}
	return phrases(change, when(short > 0, "SHORT BY "+number(short)))
}

func (c ruleChange) String() string {
	if !c.differs() {
		return ""
	}
	return rulesOrNone(c.from) + " -> " + rulesOrNone(c.to)
}

func rulesOrNone(r stockfile.Rules) string { return cmp.Or(rulesText(r.Message()), "no rules") }

func partsText(parts []stockfile.Part) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Name + "=" + number(part.Count)
	}
	return strings.Join(texts, " ")
}

func printImportNotes(out *bufio.Writer, notes []importNote) {
	table := display.NewTable(out, []display.Column{{Title: "LINE", Number: true}, {Title: "ACTION"}, {Title: "SKU"}, {Title: "QUANTITY", Number: true}, {}}...)
	for _, note := range notes {
		table.Row(number(int64(note.Line)), string(note.Action), note.SKU, number(note.Quantity), note.Detail)
	}
	table.Flush()
}

// confirm shows the changes to existing SKUs and rules, and asks for confirmation.
func (c *importCmd) confirm(ctx context.Context, s *console, p *importPlan) error {
	if !c.Update {
		return nil
	}
	report := p.summarize(shownChanges, actionUpdate)
	recounts := slices.ContainsFunc(p.rows, func(row importRow) bool { return row.action == actionNone && p.recounts(&row) })
	if report.Updated == 0 && report.CatalogRules == "" && !recounts {
		return nil
	}
	out := bufio.NewWriter(os.Stderr)
	printImportNotes(out, report.Rows)
	if err := out.Flush(); err != nil {
		return err
	}
	noteRestOfPreview(report.Updated, report.CatalogRules)
	return c.ask(ctx, phrases(fmt.Sprintf("update %s and create %d in catalog %q", plural(report.Updated, "SKU"), report.Created, s.catalogName()),
		when(report.CatalogRules != "", "change its rules"),
		when(recounts, "and correct any other SKU whose shelf has changed since its count")))
}

// noteRestOfPreview follows a table of the first changes.
func noteRestOfPreview(changes int, catalogRules string) {
	if changes > shownChanges {
		notef("And %d more; --dry-run lists them all.", changes-shownChanges)
	}
	if catalogRules != "" {
		notef("The catalog's rules: %s.", catalogRules)
	}
}

// noteRepeats tells of the counts that the server took for repeats, since they may be corrections.
func (p *importPlan) noteRepeats() {
	repeats := 0
	for i := range p.rows {
		if p.rows[i].repeated {
			repeats++
		}
	}
	if repeats > 0 {
		notef("Skipped %s whose SKU already has a count from the same time. To replace that count, make the time a second later.", plural(repeats, "row"))
	}
}

func (c *importCmd) report(s *console, p *importPlan) error {
	described, create, update := []importAction{actionConflict}, "Created", "updated"
	if c.DryRun {
		described, create, update = append(described, actionCreate, actionUpdate), "Would create", "update"
	}
	p.noteRepeats()
	report := p.summarize(len(p.rows), described...)
	report.DryRun = c.DryRun
	var verdict error
	if report.Conflicts > 0 {
		verdict = withExit(exitRefused, errors.New("import leaves a SKU with a conflict as it is"+
			when(!c.Update, "; --update changes its total and rules")))
	}
	if s.JSON {
		return errors.Join(verdict, s.printJSON(report))
	}
	printImportNotes(s.out, report.Rows)
	if report.CatalogRules != "" {
		verdict = errors.Join(verdict, s.printf("The catalog's rules: %s.", report.CatalogRules))
	}
	return errors.Join(verdict, s.printf("%s %s%s in catalog %q; %d unchanged, %s.", create, plural(report.Created, "SKU"),
		when(c.Update, fmt.Sprintf(" and %s %d", update, report.Updated)), s.catalogName(), report.Unchanged, plural(report.Conflicts, "conflict")))
}
