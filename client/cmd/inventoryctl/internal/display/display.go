// Package display lays out text for a terminal. It escapes control characters, so that no text can
// send commands to the terminal.
package display

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/rivo/uniseg"
)

// Safe spells out the characters that a terminal would obey or hide, such as
// escapes, line ends and changes of direction.
func Safe(text string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// SafeJSON is Safe for one line of JSON, which keeps its meaning. JSON itself
// escapes only the controls of ASCII.
func SafeJSON(line string) string {
	var safe strings.Builder
	safe.Grow(len(line))
	for _, r := range line {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

// Shorten fits text into a width by leaving out its middle, since SKUs tend to
// differ at their ends.
func Shorten(text string, width int) string {
	short, runes := text, []rune(text)
	for keep := len(runes) / 2; keep >= 0 && uniseg.StringWidth(short) > width; keep-- {
		short = string(runes[:keep]) + "…" + string(runes[len(runes)-keep:])
	}
	return short
}

// Cut fits a line into a width by leaving out its end. A terminal would overwrite the last column
// with the line's last character, and so could show a wrong number.
func Cut(line string, width int) string {
	if uniseg.StringWidth(line) <= width {
		return line
	}
	characters := uniseg.NewGraphemes(line)
	for used := 0; characters.Next() && used+characters.Width() < width; {
		used += characters.Width()
	}
	end, _ := characters.Positions()
	return line[:end] + "…"
}

// Column is a table's heading.
type Column struct {
	Title string
	// Number aligns the column to the right.
	Number bool
}

// heldRows is how many rows a table measures before it writes any, which bounds
// its memory. Later rows can only widen a column.
const heldRows = 1000

// Table aligns rows by their width on screen. text/tabwriter counts runes, which
// is wrong for Chinese and for emoji.
type Table struct {
	out     *bufio.Writer
	columns []Column
	widths  []int
	held    [][]string
	headed  bool
}

// NewTable returns a table that writes nothing until it has a row.
func NewTable(out *bufio.Writer, columns ...Column) *Table {
	return &Table{out: out, columns: columns, widths: make([]int, len(columns))}
}

// Row adds one cell for each column.
func (t *Table) Row(cells ...string) {
	if !t.headed {
		t.headed = true
		titles := make([]string, len(t.columns))
		for i, column := range t.columns {
			titles[i] = column.Title
		}
		t.Row(titles...)
	}
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = Safe(cell)
		t.widths[i] = max(t.widths[i], uniseg.StringWidth(row[i]))
	}
	if t.held = append(t.held, row); len(t.held) >= heldRows {
		t.Flush()
	}
}

// Flush passes the rows so far to the writer, which keeps any error for its own Flush.
func (t *Table) Flush() {
	for _, row := range t.held {
		for i, cell := range row {
			padding := strings.Repeat(" ", t.widths[i]-uniseg.StringWidth(cell))
			if t.columns[i].Number {
				row[i] = padding + cell
			} else {
				row[i] = cell + padding
			}
		}
		_, _ = t.out.WriteString(strings.TrimRight(strings.Join(row, "  "), " ") + "\n")
	}
	t.held = t.held[:0]
}
