package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for --time-zone where the system has no zones, as in the image

	"golang.org/x/text/encoding/htmlindex"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
)

// shownProblems keeps a file that is wrong on every line from flooding the screen.
const shownProblems = 20

type importCmd struct {
	File   string `arg:"" predictor:"file" help:"A CSV file or an .xlsx workbook; - for standard input."`
	DryRun bool   `short:"n" help:"Show what would change, and change nothing."`
	Update bool   `help:"Also bring the SKUs that exist up to the file, after showing the changes."`
	consent
	concurrency

	QuantityIs stockfile.Measure `group:"With --update" placeholder:"KIND" help:"What the quantities count: total, available or on-hand. Needed where units are held or sold."`
	CountedAt  *timeValue        `group:"With --update" placeholder:"TIME" help:"The quantities are units on the shelf at this time."`
	JournalDir string            `group:"With --update" placeholder:"FOLDER" help:"Where to keep the earlier rules and the new SKUs, for an undo (default: the current folder)."`

	SKUColumn      []string              `group:"Reading the file" sep:"none" placeholder:"TITLE" help:"The column with the SKUs, if its title does not say so. Repeat it to join columns, as in mug/Red."`
	QuantityColumn string                `group:"Reading the file" placeholder:"TITLE" help:"The column with the units to offer, if its title does not say so."`
	LocationColumn string                `group:"Reading the file" placeholder:"TITLE" help:"Make a SKU for each location in this column, as in mug@Berlin."`
	Where          []stockfile.Condition `group:"Reading the file" sep:"none" placeholder:"TITLE=VALUE" help:"Take only the rows with this value, or with TITLE!=VALUE those without. Repeat it for more."`
	NegativeAsZero bool                  `group:"Reading the file" help:"Read a negative quantity as 0."`
	SumDuplicates  bool                  `group:"Reading the file" help:"Add up the rows of a SKU, such as its lots or bins."`
	LiteralSKUs    bool                  `group:"Reading the file" name:"literal-skus" help:"Take a cell such as A,B for one SKU, and not for a list."`
	DecimalMark    stockfile.DecimalMark `group:"Reading the file" placeholder:"MARK" help:"point or comma, to tell whether 1.000 is one or a thousand."`
	Sheet          string                `group:"Reading the file" placeholder:"NAME" help:"The workbook's sheet, if several have stock."`
	Encoding       string                `group:"Reading the file" placeholder:"NAME" help:"The encoding of a CSV file that is not UTF-8, such as windows-1252, gbk or shift_jis."`
	TimeZone       string                `group:"Reading the file" placeholder:"ZONE" help:"The zone of the times that name none, such as Europe/Berlin."`
}

func (importCmd) Help() string {
	return `The file needs the columns sku and quantity. It may have per_buyer_limit, open_time, close_time, paused, min_per_order, max_per_order, draws_from, seat_rows, count_time and the catalog's rules. All of it is checked before anything is written. Without --update a SKU that exists is never changed. With it, import prints the command that undoes it, except for rows of seats that it adds. An import is safe to run again.

Examples:

	inventoryctl import stock.csv --dry-run
	inventoryctl import stock.xlsx --catalog spring-drop
	inventoryctl import shopify.csv --where Location=Berlin --quantity-column Available
	inventoryctl import shopify.csv --update --quantity-is available
	inventoryctl import shelves.csv --update --counted-at 2030-06-01T06:00+02:00`
}

// Validate is called by the parser.
func (c *importCmd) Validate() error {
	switch {
	case c.CountedAt != nil && (!c.Update || c.CountedAt.at.IsZero()):
		return errors.New("--counted-at needs a time, and --update")
	case c.CountedAt != nil && cmp.Or(c.QuantityIs, stockfile.OnHand) != stockfile.OnHand:
		return fmt.Errorf("--counted-at is for units on the shelf, so it rules out --quantity-is %s", c.QuantityIs)
	case slices.Contains(c.SKUColumn, ""):
		return errors.New("--sku-column is empty: give it a value or leave it out")
	default:
		return c.check()
	}
}

func (c *importCmd) Run(ctx context.Context, s *console) error {
	file, err := c.read(ctx)
	if err != nil {
		return err
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	plan := c.newPlan(file, conn.Catalog(s.catalogName()))
	// The id comes first, so that an undo knows of every change that the comparison has missed.
	if c.Update && !c.DryRun {
		plan.id.tag = client.NewID()[:importTagLength]
		if plan.id.cursor, err = s.ledgerEnd(ctx, conn); err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	if err := plan.compare(ctx, conn); err != nil {
		return err
	}
	if err := c.refuse(plan.problems()); err != nil {
		return err
	}
	if !c.DryRun {
		if err := c.confirm(ctx, s, plan); err != nil {
			return err
		}
		if err := c.prepareUndo(ctx, s, conn, plan); err != nil {
			return err
		}
		if err := errors.Join(plan.apply(ctx, c.callers(c.Update)), plan.journal.close()); err != nil {
			next := cmp.Or(when(errors.Is(err, errOldServer), "Upgrade every replica of the server, and then import again"), "Run it again to finish")
			notef("The import stopped part of the way. %s%s.", next, when(plan.undoCommand != "", ", or undo it with the command above"))
			return cmp.Or(ctx.Err(), err)
		}
	}
	return c.report(s, plan)
}

// prepareUndo prints the command that undoes an update. It comes before the first change, since the
// import may be killed.
func (c *importCmd) prepareUndo(ctx context.Context, s *console, conn *client.Client, p *importPlan) (err error) {
	needsJournal := p.needsJournal()
	if !c.Update || !needsJournal && !slices.ContainsFunc(p.rows, func(row importRow) bool { return p.recounts(&row) }) {
		return nil
	}
	if p.id.cursor == "" { // A catalog has no cursor until it exists.
		if _, err = p.catalog.Update(ctx); err == nil {
			p.id.cursor, err = s.ledgerEnd(ctx, conn)
		}
		if err != nil {
			return err
		}
	}
	if needsJournal {
		switch p.journal, err = createJournal(c.JournalDir, p.id); {
		case err != nil && c.JournalDir != "":
			return withExit(exitUsage, fmt.Errorf("%w; nothing was imported", err))
		case err != nil: // A scheduled job often has no folder to write in, and its counts must still arrive.
			notef("Only the counts can be undone, and not rules or new SKUs: %v. Give --journal-dir a folder that can be written.", err)
		}
	}
	p.undoCommand = s.undoCommand(p.id, p.journal)
	notef("To undo this import: %s", p.undoCommand)
	return nil
}

func (c *importCmd) options() (options stockfile.Options, err error) {
	options = stockfile.Options{
		SKUColumns: c.SKUColumn, QuantityColumn: c.QuantityColumn, LocationColumn: c.LocationColumn,
		Sheet: c.Sheet, Where: c.Where, NegativeAsZero: c.NegativeAsZero,
		SumDuplicates: c.SumDuplicates, LiteralSKUs: c.LiteralSKUs, DecimalMark: c.DecimalMark,
	}
	if c.Encoding != "" {
		if options.Encoding, err = htmlindex.Get(c.Encoding); err != nil {
			return options, fmt.Errorf("--encoding %q is unknown; it takes names such as windows-1252, gbk, big5, shift_jis and euc-kr", c.Encoding)
		}
	}
	if c.TimeZone != "" {
		if options.Zone, err = time.LoadLocation(c.TimeZone); err != nil {
			return options, fmt.Errorf("--time-zone %q is unknown; it takes names such as Europe/Berlin and UTC", c.TimeZone)
		}
	}
	return options, nil
}

func (c *importCmd) read(ctx context.Context) (*stockfile.File, error) {
	options, err := c.options()
	if err != nil {
		return nil, withExit(exitUsage, err)
	}
	data, err := readInput(c.File)
	if err != nil {
		return nil, err
	}
	rows := progress.Count("Reading", "rows", 0)
	options.Progress = rows.Add
	file, problems := stockfile.Read(ctx, data, options)
	rows.Stop()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err := c.refuse(problems); err != nil {
		return nil, err
	}
	noteReading(file)
	return file, nil
}

// refuse prints a file's problems, if it has any, and returns the error for them.
func (c *importCmd) refuse(problems []stockfile.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	shown := problems[:min(len(problems), shownProblems)]
	for _, problem := range shown {
		notef("%s:%d: %v", c.File, problem.Line, problem.Cause)
	}
	return withExit(exitUsage, fmt.Errorf("the file has %s%s; nothing was imported",
		plural(len(problems), "problem"), when(len(shown) < len(problems), fmt.Sprintf(" (%d shown)", len(shown)))))
}

// noteReading prints which columns were used, and how many rows were skipped or changed.
func noteReading(file *stockfile.File) {
	used := make([]string, len(file.Used))
	for i, column := range file.Used {
		used[i] = strconv.Quote(column.Title) + when(!strings.EqualFold(column.Title, column.Field), " as "+column.Field)
	}
	notef("Using the columns %s%s.", strings.Join(used, ", "), when(file.Sheet != "", fmt.Sprintf(" of sheet %q", file.Sheet)))
	if len(file.Ignored) > 0 {
		notef("Ignoring %s: %s.", plural(len(file.Ignored), "column"), strings.Join(file.Ignored, ", "))
	}
	rows := func(n int, which string) string { return when(n > 0, plural(n, "row")+" "+which) }
	if skipped := phrases(
		rows(file.Filtered, "left out by --where"), rows(file.Empty, "with neither SKU nor quantity"), rows(file.NotStocked, "not stocked"),
	); skipped != "" {
		notef("Skipping %s.", skipped)
	}
	if file.Summed > 0 {
		notef("Adding %s.", rows(file.Summed, "to an earlier row of the same SKU"))
	}
	if file.Negative > 0 {
		notef("Reading 0 in %s.", rows(file.Negative, "with a negative quantity"))
	}
}
