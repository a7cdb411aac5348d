package stockfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"
)

// Options control how a file is read. All are optional.
type Options struct {
	SKUColumn, QuantityColumn string
	// LocationColumn makes a separate SKU for each location, as in mug@Berlin.
	LocationColumn string
	Sheet          string
	// Encoding is that of a CSV file with no byte order mark, if it is not UTF-8.
	Encoding       encoding.Encoding
	Where          []Condition
	NegativeAsZero bool
	// Zone is the time zone for times that name none.
	Zone *time.Location
	// Progress is called for each row.
	Progress func()
}

// File is the content of a stock file.
type File struct {
	Rows []*Row
	// CatalogRules is nil unless the file gives some.
	CatalogRules *Rules
	Layout
	Tally
}

// Layout says how a file was read.
type Layout struct {
	Sheet string
	Used  []Column
	// Ignored are the titles of the columns that were not read.
	Ignored                         []string
	Measure                         Measure
	RuleColumns, CatalogRuleColumns RuleColumns
	HasPools, HasSeatRows           bool
}

// Column is the title under which a file has a field.
type Column struct{ Field, Title string }

// Tally counts the rows that were skipped or changed.
type Tally struct {
	Filtered, Empty, NotStocked, Negative int
}

// Problem is a reason not to use a file.
type Problem struct {
	Line  int
	Cause error
}

// Read parses a CSV file or an .xlsx workbook. It returns either the content or every problem.
// If ctx ends, that is the problem.
func Read(ctx context.Context, data []byte, options Options) (*File, []Problem) {
	if bytes.HasPrefix(data, []byte(zipMagic)) || bytes.HasPrefix(data, []byte(oleMagic)) {
		return readWorkbook(ctx, data, &options)
	}
	t, problem := openCSV(data, &options)
	if problem != nil {
		return nil, []Problem{*problem}
	}
	return readTable(ctx, t, &options)
}

func readTable(ctx context.Context, t *table, options *Options) (*File, []Problem) {
	if options.LocationColumn != "" && !t.has(locationField) {
		return nil, []Problem{*t.missing(locationField)}
	}
	filter, err := newFilter(t.header, options.Where)
	if err != nil {
		return nil, []Problem{{t.line, err}}
	}
	r := reader{table: t, options: options, filter: filter, lines: map[string]int{}}
	return r.read(ctx)
}

// reader is the state of one Read.
type reader struct {
	*table
	options  *Options
	filter   filter
	file     File
	problems []Problem

	lines       map[string]int // of each SKU
	catalogLine int            // the first that gives the catalog's rules
	disagreed   [fieldCount]bool
	splits      splitFinder
}

func (r *reader) read(ctx context.Context) (*File, []Problem) {
	for rec, err := range r.records {
		if ctx.Err() != nil {
			return nil, []Problem{{rec.line, ctx.Err()}}
		}
		if r.options.Progress != nil {
			r.options.Progress()
		}
		if err != nil {
			r.refuse(rec.line, err)
		} else if r.takes(rec) {
			r.add(rec)
		}
	}
	r.problems = append(r.problems, r.splits.problems(r.table)...)
	if len(r.problems) == 0 {
		r.refuse(r.line, r.checkWhole())
	}
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
		return nil, r.problems
	}
	r.file.Layout = r.layout()
	return &r.file, nil
}

func (r *reader) refuse(line int, causes ...error) {
	for _, cause := range causes {
		if cause != nil {
			r.problems = append(r.problems, Problem{line, cause})
		}
	}
}

// takes reports whether a record is a SKU to import, and counts those that are not.
func (r *reader) takes(rec record) bool {
	if isBlank(rec.cells) || slices.Equal(rec.cells, r.titles) {
		return false
	}
	passes, err := r.filter.passes(rec)
	quantity := r.cell(rec, quantityField)
	switch err = cmp.Or(r.checkShape(rec), err); {
	case err != nil:
		r.refuse(rec.line, err)
	case !passes:
		r.file.Filtered++
	case !r.agrees(rec):
	case quantity == "" && r.cell(rec, skuField) == "":
		r.file.Empty++
	case strings.EqualFold(quantity, "not stocked"):
		r.file.NotStocked++
	default:
		return true
	}
	return false
}

// agrees reports whether the columns that may mean the same field have the same value. Only the
// first disagreement is reported, because one flag fixes every row.
func (r *reader) agrees(rec record) bool {
	for f := range fieldCount {
		if err := r.disagreement(rec, f); err != nil {
			if !r.disagreed[f] {
				r.refuse(rec.line, err)
			}
			r.disagreed[f] = true
			return false
		}
	}
	return true
}

func (r *reader) add(rec record) {
	p := parser{header: r.header, options: r.options, rec: rec}
	row := p.row()
	if first, repeated := r.lines[row.SKU]; repeated {
		p.refuse("sku %q is also on line %d; %s", row.SKU, first, r.remedyForRepeats())
	} else if row.SKU != "" {
		r.lines[row.SKU] = row.Line
	}
	switch rules := p.rules(catalogLimitField); {
	case !r.givesCatalogRules(rec):
	case r.file.CatalogRules == nil:
		r.file.CatalogRules, r.catalogLine = new(rules), rec.line
	case rules != *r.file.CatalogRules:
		p.refuse("the catalog's rules differ from those on line %d; make them the same on every row, or blank", r.catalogLine)
	}
	if isNegative(r.cell(rec, quantityField)) {
		r.file.Negative++
	}
	r.splits.see(r.table, rec)
	r.refuse(rec.line, p.causes...)
	r.file.Rows = append(r.file.Rows, row)
}

func (r *reader) givesCatalogRules(rec record) bool {
	for f := catalogLimitField; f <= catalogPausedField; f++ {
		if r.cell(rec, f) != "" {
			return true
		}
	}
	return false
}

func (r *reader) remedyForRepeats() string {
	if likely := r.likely(locationField); len(likely) > 0 && !r.has(locationField) {
		return fmt.Sprintf("take one location with --where %s=NAME, or all of them with --location-column %[1]s", likely[0])
	}
	return "keep one of the rows"
}

// checkWhole finds the problems that show only in the file as a whole.
func (r *reader) checkWhole() error {
	switch {
	case len(r.file.Rows) == 0 && r.file.Filtered > 0:
		return errors.New("--where leaves no rows to import")
	case len(r.file.Rows) == 0:
		return errors.New("there are no rows below the header")
	case r.mayBeFlags() && !slices.ContainsFunc(r.file.Rows, func(row *Row) bool { return row.Quantity > 1 }):
		return fmt.Errorf("column %q has only 0 and 1, which may mean no and yes; if they are units, say so with --quantity-column",
			r.titles[r.columns[quantityField][0]])
	default:
		return nil
	}
}

func (r *reader) mayBeFlags() bool {
	return r.options.QuantityColumn == "" &&
		!slices.ContainsFunc(r.columns[quantityField], func(i int) bool { return !slices.Contains(flagTitles, r.keys[i]) })
}

func (r *reader) layout() Layout {
	l := Layout{
		Sheet:              r.sheet,
		Measure:            measureOf(r.keys[r.columns[quantityField][0]]),
		RuleColumns:        r.ruleColumns(limitField),
		CatalogRuleColumns: r.ruleColumns(catalogLimitField),
		HasPools:           r.has(poolsField),
		HasSeatRows:        r.has(seatRowsField),
	}
	l.Used, l.Ignored = r.describe()
	l.Ignored = slices.DeleteFunc(l.Ignored, func(title string) bool { return r.filter[slices.Index(r.titles, title)] != nil })
	return l
}
