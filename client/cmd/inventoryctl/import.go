package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for --time-zone where the system has no zones, as in the image

	"golang.org/x/text/encoding/htmlindex"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
)

// shownProblems keeps a file that is wrong on every line from flooding the screen.
const shownProblems = 20

type importCmd struct {
	File      string     `arg:"" predictor:"file" help:"A CSV file or an .xlsx workbook; - for standard input."`
	DryRun    bool       `short:"n" help:"Show what would change, and change nothing."`
	Update    bool       `help:"Also bring the SKUs that exist up to the file, after showing the changes."`
	CountedAt *timeValue `placeholder:"TIME" help:"With --update: the quantities are units on the shelf at this time, not totals."`
	consent

	SKUColumn      string                `group:"Reading the file" placeholder:"TITLE" help:"The column with the SKUs, if its title does not say so."`
	QuantityColumn string                `group:"Reading the file" placeholder:"TITLE" help:"The column with the units to offer, likewise."`
	LocationColumn string                `group:"Reading the file" placeholder:"TITLE" help:"Make a SKU for each location in this column, as in mug@Berlin."`
	Where          []stockfile.Condition `group:"Reading the file" sep:"none" placeholder:"TITLE=VALUE" help:"Take only the rows with this value, or with TITLE!=VALUE those without. Repeat it for more."`
	NegativeAsZero bool                  `group:"Reading the file" help:"Read a negative quantity as 0."`
	Sheet          string                `group:"Reading the file" placeholder:"NAME" help:"The workbook's sheet, if several have stock."`
	Encoding       string                `group:"Reading the file" placeholder:"NAME" help:"The encoding of a CSV file that is not UTF-8, such as windows-1252, gbk or shift_jis."`
	TimeZone       string                `group:"Reading the file" placeholder:"ZONE" help:"The zone of the times that name none, such as Europe/Berlin."`
}

func (importCmd) Help() string {
	return `The file needs the columns sku and quantity. It may have per_buyer_limit, open_time, close_time, paused, draws_from, seat_rows, count_time and the catalog's rules. All of it is checked before anything is written. Without --update a SKU that exists is never changed. An import is safe to run again.

Examples:

	inventoryctl import stock.csv --dry-run
	inventoryctl import stock.xlsx --catalog spring-drop
	inventoryctl import shopify.csv --where Location=Berlin --quantity-column Available
	inventoryctl import shelves.csv --update --counted-at 2030-06-01T06:00+02:00`
}

// Validate is called by the parser.
func (c *importCmd) Validate() error {
	if c.CountedAt != nil && (!c.Update || c.CountedAt.at.IsZero()) {
		return errors.New("--counted-at needs a time, and --update")
	}
	return nil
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
		if err := plan.apply(ctx); err != nil {
			notef("The import stopped part of the way. Run it again to finish.")
			return cmp.Or(ctx.Err(), err)
		}
	}
	return c.report(s, plan)
}

func (c *importCmd) options() (options stockfile.Options, err error) {
	options = stockfile.Options{
		SKUColumn: c.SKUColumn, QuantityColumn: c.QuantityColumn, LocationColumn: c.LocationColumn,
		Sheet: c.Sheet, Where: c.Where, NegativeAsZero: c.NegativeAsZero,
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
	if file.Negative > 0 {
		notef("Reading 0 in %s.", rows(file.Negative, "with a negative quantity"))
	}
}
