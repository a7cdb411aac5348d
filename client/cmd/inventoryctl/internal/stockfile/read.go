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

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Options control how a file is read. All are optional.
type Options struct {
	// SKUColumns are joined, if there are several, as in mug/Red.
	SKUColumns     []string
	QuantityColumn string
	// LocationColumn makes a separate SKU for each location, as in mug@Berlin.
	LocationColumn string
	Sheet          string
	// Encoding is that of a CSV file with no byte order mark, if it is not UTF-8.
	Encoding       encoding.Encoding
	Where          []Condition
	NegativeAsZero bool
	// SumDuplicates adds up the rows of a SKU.
	SumDuplicates bool
	// LiteralSKUs takes a cell that looks like a list of SKUs for one SKU.
	LiteralSKUs bool
	DecimalMark DecimalMark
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
	Filtered, Empty, NotStocked, Negative, Summed int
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
	r := reader{table: t, options: options, filter: filter, rows: map[string]*Row{}}
	return r.read(ctx)
}

// reader is the state of one Read.
type reader struct {
	*table
	options  *Options
	filter   filter
	file     File
	problems []Problem

	rows                map[string]*Row // by SKU
	catalogLine         int             // the first that gives the catalog's rules
	disagreed           [fieldCount]bool
	splits              splitFinder
	hasSKU, hasQuantity bool // in some row that was taken
}

func (r *reader) read(ctx context.Context) (*File, []Problem) {
	if len(r.uncalculated) > 0 {
		return nil, []Problem{uncalculatedAt(r.line, r.uncalculated[0])}
	}
	for rec, err := range r.records {
		if ctx.Err() != nil {
			return nil, []Problem{{rec.line, ctx.Err()}}
		}
		if r.options.Progress != nil {
			r.options.Progress()
		}
		if i := slices.IndexFunc(rec.uncalculated, r.needs); i >= 0 {
			return nil, []Problem{uncalculatedAt(rec.line, rec.uncalculated[i])}
		}
		if err != nil {
			r.refuse(rec.line, err)
		} else if r.takes(rec) {
			r.add(rec)
		}
	}
	if err := r.checkBlankColumns(); err != nil {
		return nil, []Problem{{r.line, err}}
	}
	r.settleNegatives()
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

// needs says whether a column's values matter to the import.
func (r *reader) needs(column int) bool { return r.reads(column) || r.filter[column] != nil }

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
	case quantity == "" && !r.namesSKU(rec):
		r.file.Empty++
	case strings.EqualFold(quantity, "not stocked"):
		r.file.NotStocked++
	default:
		return true
	}
	return false
}

// namesSKU is false for a row with no SKU. Where the SKU is joined, it is also false for a row with only
// the first part, such as Shopify's row for a product's picture.
func (r *reader) namesSKU(rec record) bool {
	if len(r.skuSuffixes) == 0 {
		return r.cell(rec, skuField) != ""
	}
	return slices.ContainsFunc(r.skuSuffixes, func(column int) bool { return rec.cell(column) != "" })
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
	r.hasSKU = r.hasSKU || r.cell(rec, skuField) != ""
	r.hasQuantity = r.hasQuantity || r.cell(rec, quantityField) != "" || r.cell(rec, seatRowsField) != ""
	if err := r.checkMerges(rec); err != nil {
		r.refuse(rec.line, err)
		return
	}
	p := parser{header: r.header, options: r.options, numbers: numberFormat{r.options.DecimalMark, r.sheet != ""}, rec: rec}
	row := p.row()
	if first := r.rows[row.SKU]; first == nil || row.SKU == "" {
		r.rows[row.SKU], r.file.Rows = row, append(r.file.Rows, row)
	} else if err := r.addUp(first, row, rec); err != nil {
		p.refuse("sku %q is also on line %d; %w", row.SKU, first.Line, err)
	}
	switch rules := p.rules(catalogLimitField); {
	case !r.givesCatalogRules(rec):
	case r.file.CatalogRules == nil:
		r.file.CatalogRules, r.catalogLine = new(rules), rec.line
	case rules != *r.file.CatalogRules:
		p.refuse("the catalog's rules differ from those on line %d; make them the same on every row, or blank", r.catalogLine)
	}
	r.splits.see(r.table, rec)
	r.refuse(rec.line, p.causes...)
}

// addUp adds a row to the first one of its SKU, or says why it cannot.
func (r *reader) addUp(first, row *Row, rec record) error {
	switch sum := first.Quantity + row.Quantity; {
	case first.SeatRows != nil || row.SeatRows != nil:
		return errors.New("put all its seats on one row")
	case first.Rules != row.Rules || !first.Counted.Equal(row.Counted) || !slices.Equal(first.Pools, row.Pools):
		if r.options.SumDuplicates {
			return errors.New("rows that are added up must have the same rules, pools and count_time")
		}
	case max(sum, -sum) > inventory.MaxQuantity:
		return fmt.Errorf("its rows add up to more than %d", int64(inventory.MaxQuantity))
	case r.options.SumDuplicates:
		first.Quantity = sum
		r.file.Summed++
		return nil
	}
	return errors.New(r.remedyForRepeats(rec))
}

// settleNegatives comes after the adding up, so that a negative lot is taken off the others.
func (r *reader) settleNegatives() {
	for _, row := range r.file.Rows {
		switch {
		case row.Quantity >= 0:
		case r.options.NegativeAsZero:
			row.Quantity = 0
			r.file.Negative++
		default:
			r.refuse(row.Line, fmt.Errorf(`quantity "%d" is negative; --negative-as-zero reads it as 0`, row.Quantity))
		}
	}
}

func (r *reader) givesCatalogRules(rec record) bool {
	for f := catalogLimitField; f <= catalogPausedField; f++ {
		if r.cell(rec, f) != "" {
			return true
		}
	}
	return false
}

// checkBlankColumns finds a required column that is blank in every row, for which leaving out the
// blank rows would be no remedy.
func (r *reader) checkBlankColumns() error {
	if r.hasSKU == r.hasQuantity {
		return nil
	}
	f := skuField
	if r.hasSKU {
		f = quantityField
	}
	return fmt.Errorf("column %q is blank in every row; fill it in, or %s", r.titles[r.first(f)], r.otherColumns(f))
}

// checkWhole finds the problems that show only in the file as a whole.
func (r *reader) checkWhole() error {
	switch {
	case len(r.file.Rows) == 0 && r.file.Filtered > 0:
		return errors.New("--where leaves no rows to import")
	case len(r.file.Rows) == 0:
		return errors.New("there are no rows below the header")
	case r.mayBeFlags() && !slices.ContainsFunc(r.file.Rows, func(row *Row) bool { return row.Quantity > 1 }):
		return fmt.Errorf("column %q has only 0 and 1, which may mean no and yes; if they are units, say so with %s",
			r.titles[r.first(quantityField)], r.choices(quantityField, r.first(quantityField)))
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
		Measure:            measureOf(r.keys[r.first(quantityField)]),
		RuleColumns:        r.ruleColumns(limitField),
		CatalogRuleColumns: r.ruleColumns(catalogLimitField),
		HasPools:           r.has(poolsField),
		HasSeatRows:        r.has(seatRowsField),
	}
	l.Used, l.Ignored = r.describe()
	l.Ignored = slices.DeleteFunc(l.Ignored, func(title string) bool { return r.filter[slices.Index(r.titles, title)] != nil })
	return l
}
