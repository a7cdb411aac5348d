package stockfile

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// table is a header and the records below it, from a CSV file or a sheet.
type table struct {
	*header
	records   iter.Seq2[record, error]
	separator rune   // of a CSV file
	sheet     string // of a workbook
}

// record is one row of a table, with its cells trimmed.
type record struct {
	line  int
	cells []string
	// shown is the cells of a sheet as their formats show them.
	shown []string
	// merges are the merged cells that reach into the row, and uncalculated the columns whose formula has no result.
	merges       []cellRange
	uncalculated []int
	strayQuote   bool
}

func (r record) cell(column int) string { return cellAt(r.cells, column) }

// cellAt is blank for a column that a short row leaves out.
func cellAt(cells []string, column int) string {
	if column < len(cells) {
		return cells[column]
	}
	return ""
}

func trim(cells []string) {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}

// checkShape catches a separator or a quote that has moved cells to other columns.
func (t *table) checkShape(rec record) error {
	long := t.separator != 0 && len(rec.cells) > len(t.titles)
	switch {
	case long && t.separator == ',' && ambiguousCount.MatchString(t.rejoined(rec)):
		return t.splitQuantity(rec)
	case long && !isBlank(rec.cells[len(t.titles):]):
		return fmt.Errorf("the row has %d cells but the header has %d; put quotes around a cell with %q in it", len(rec.cells), len(t.titles), t.separator)
	case rec.strayQuote && len(rec.cells) < len(t.titles):
		return errors.New("a quote is not closed")
	default:
		return nil
	}
}

// rejoined returns the quantity joined with the next cell, as if their comma were part of one
// number.
func (t *table) rejoined(rec record) string {
	at := t.first(quantityField)
	return rec.cell(at) + "," + rec.cell(at+1)
}

func (t *table) splitQuantity(rec record) error {
	return fmt.Errorf("quantity may be %s, which its comma has split in two; write it without a separator, or use semicolons between cells", t.rejoined(rec))
}

var (
	threeDigits = regexp.MustCompile(`^\d{3}$`)
	paddedTail  = regexp.MustCompile(`^[1-9]\d{0,2},0\d\d$`)
)

// splitFinder detects a quantity such as 1,000 whose comma has split it over two columns, in a row
// that is still no longer than the header. Nobody writes an amount as 000 or 050, so such a cell
// is the rest of the quantity, unless the whole column holds three-digit codes.
type splitFinder struct {
	suspects           []Problem
	hasCode, hasOthers bool
}

func (s *splitFinder) see(t *table, rec record) {
	next := rec.cell(t.first(quantityField) + 1)
	switch {
	case t.separator != ',' || next == "":
	case !threeDigits.MatchString(next):
		s.hasOthers = true
	default:
		s.hasCode = s.hasCode || next != "000"
		if paddedTail.MatchString(t.rejoined(rec)) {
			s.suspects = append(s.suspects, Problem{rec.line, t.splitQuantity(rec)})
		}
	}
}

func (s *splitFinder) problems(t *table) []Problem {
	if s.hasCode && !s.hasOthers && !amountTitle.MatchString(cellAt(t.keys, t.first(quantityField)+1)) {
		return nil
	}
	return s.suspects
}
