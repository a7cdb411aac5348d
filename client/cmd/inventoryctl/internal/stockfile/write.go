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
	SeatRows map[string][]Part
}

// section is some columns of the file.
type section struct {
	titles string
	cells  func(*client.Stock) string
}

// sections leaves out the columns that the sale has no use for.
func (sale *Sale) sections() []section {
	const ruleTitles = "per_buyer_limit,open_time,close_time,paused"
	all := []section{
		{"sku", func(s *client.Stock) string { return TextCell(s.GetSku()) }},
		{"total,available,held,sold,shortfall", countCells},
		{ruleTitles, func(s *client.Stock) string { return ruleCells(RulesOf(s.GetRules())) }},
	}
	if slices.ContainsFunc(sale.Stocks, func(s *client.Stock) bool { return len(s.GetDrawsFrom()) > 0 }) {
		all = append(all, section{poolsField.String(), func(s *client.Stock) string { return partsCell(PoolsOf(s)) }})
	}
	if len(sale.SeatRows) > 0 {
		all = append(all, section{seatRowsField.String(), func(s *client.Stock) string { return partsCell(sale.SeatRows[s.GetSku()]) }})
	}
	// The catalog's rules are repeated on every row, so that sorting and filtering cannot lose them.
	if cells := ruleCells(sale.Rules); sale.Rules != (Rules{}) {
		all = append(all, section{"catalog_" + strings.ReplaceAll(ruleTitles, ",", ",catalog_"), func(*client.Stock) string { return cells }})
	}
	return all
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

func partsCell(parts []Part) string {
	if len(parts) == 0 {
		return ""
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = fmt.Sprintf("%s=%d", part.Name, part.Count)
		if strings.ContainsAny(part.Name, `"`+string(partSeparator)) {
			texts[i] = quoted(texts[i])
		}
	}
	return TextCell(strings.Join(texts, string(partSeparator)))
}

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
