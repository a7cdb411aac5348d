package stockfile

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/inventoryd/inventoryd/client"
)

// Sale is the part of a catalog that a file stores.
type Sale struct {
	Rules  Rules
	Stocks []*client.Stock
	// SeatRows has the rows of each seated SKU.
	SeatRows map[string][]client.Row
}

// section is some columns of the file.
type section struct {
	titles string
	cells  func(*client.Stock) string
}

// sections leaves out the columns that the sale has no use for.
func (sale *Sale) sections() []section {
	const ruleTitles, sizeTitles = "per_buyer_limit,open_time,close_time,paused", "min_per_order,max_per_order"
	all := []section{
		{"sku", func(s *client.Stock) string { return TextCell(s.GetSku()) }},
		{"total,available,held,sold,shortfall", countCells},
		{ruleTitles, func(s *client.Stock) string { return ruleCells(RulesOf(s.GetRules())) }},
	}
	if slices.ContainsFunc(sale.Stocks, func(s *client.Stock) bool { return hasSizes(RulesOf(s.GetRules())) }) {
		all = append(all, section{sizeTitles, func(s *client.Stock) string { return sizeCells(RulesOf(s.GetRules())) }})
	}
	if slices.ContainsFunc(sale.Stocks, func(s *client.Stock) bool { return len(s.GetDrawsFrom()) > 0 }) {
		all = append(all, section{poolsField.String(), func(s *client.Stock) string { return listCell(PoolsOf(s), Part.text) }})
	}
	if len(sale.SeatRows) > 0 {
		all = append(all, section{seatRowsField.String(), func(s *client.Stock) string { return listCell(sale.SeatRows[s.GetSku()], rowText) }})
	}
	if sale.Rules != (Rules{}) {
		all = append(all, catalogSection(ruleTitles, ruleCells(sale.Rules)))
	}
	if hasSizes(sale.Rules) {
		all = append(all, catalogSection(sizeTitles, sizeCells(sale.Rules)))
	}
	return all
}

// catalogSection repeats some of the catalog's rules on every row, so that sorting and filtering
// cannot lose them.
func catalogSection(titles, cells string) section {
	return section{"catalog_" + strings.ReplaceAll(titles, ",", ",catalog_"), func(*client.Stock) string { return cells }}
}

// Write writes a sale as CSV that a spreadsheet shows as it is and that Read reads back.
func Write(w io.Writer, sale *Sale) error {
	var text bytes.Buffer
	sections := sale.sections()
	line := func(cells func(section) string) {
		for _, s := range sections {
			text.WriteString(cells(s) + ",")
		}
		text.Bytes()[text.Len()-1] = '\n'
	}
	line(func(s section) string { return s.titles })
	for _, stock := range sale.Stocks {
		line(func(s section) string { return s.cells(stock) })
	}
	// Without a byte order mark, Excel reads the file in a legacy encoding.
	var mark string
	if bytes.ContainsFunc(text.Bytes(), func(r rune) bool { return r > unicode.MaxASCII }) {
		mark = "\uFEFF"
	}
	_, err := io.Copy(w, io.MultiReader(strings.NewReader(mark), &text))
	return err
}

// OwnAvailable returns a SKU's available units without regard to its pools, which have rows of their own.
func OwnAvailable(s *client.Stock) int64 { return max(0, s.GetTotal()-s.GetHeld()-s.GetSold()) }

func countCells(s *client.Stock) string {
	return fmt.Sprintf("%d,%d,%d,%d,%d", s.GetTotal(), OwnAvailable(s), s.GetHeld(), s.GetSold(), s.GetShortfall())
}

func ruleCells(r Rules) string {
	return fmt.Sprintf("%d,%s,%s,%t", r.Limit, timeCell(r.Open), timeCell(r.Close), r.Paused)
}

func hasSizes(r Rules) bool { return r.Min > 0 || r.Max > 0 }

func sizeCells(r Rules) string { return fmt.Sprintf("%d,%d", r.Min, r.Max) }

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

// TextCell returns text as a CSV cell that no spreadsheet runs or rewrites.
// It always quotes, which csv.Writer cannot do: a spreadsheet that splits at
// semicolons would find a formula in a bare `a;=1+1`.
func TextCell(text string) string { return quoted(escape(text)) }

func quoted(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

var (
	formulaOrBool = regexp.MustCompile(`(?i)^[=+\-@＝＋－＠]|^(true|false)$`)
	// numberOrDate has no letters but those of an exponent, a time or a month.
	numberOrDate = regexp.MustCompile(`(?i)^(\PL|\d[et][+-]?\d|\d ?[ap]m?$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})+$`)
)

// needsEscape reports whether a spreadsheet would run or rewrite a SKU, or Read would reject it as
// suspicious. Leading apostrophes are ignored, which makes escape reversible.
func needsEscape(sku string) bool {
	sku = strings.TrimLeft(sku, "'")
	return formulaOrBool.MatchString(sku) || suspicion(sku) != "" ||
		strings.ContainsFunc(sku, unicode.IsDigit) && numberOrDate.MatchString(sku)
}

// escape puts an apostrophe, which marks text in a spreadsheet, before a SKU that needs it.
func escape(sku string) string {
	if needsEscape(sku) {
		return "'" + sku
	}
	return sku
}

func unescape(cell string) string {
	if sku, marked := strings.CutPrefix(cell, "'"); marked && needsEscape(sku) {
		return sku
	}
	return cell
}
