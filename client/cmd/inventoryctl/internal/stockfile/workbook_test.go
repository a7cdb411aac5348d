package stockfile

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
)

// formatted is a cell's value with a number format.
type formatted struct {
	value  float64
	format string
}

type sheet struct {
	name   string
	hidden bool
	rows   [][]any
}

func workbookOf(t *testing.T, sheets ...sheet) string {
	t.Helper()
	book := excelize.NewFile()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, s := range sheets {
		_, err := book.NewSheet(s.name)
		must(err)
		must(book.SetSheetVisible(s.name, !s.hidden))
		for y, row := range s.rows {
			for x, value := range row {
				cell, err := excelize.CoordinatesToCellName(x+1, y+1)
				must(err)
				if f, ok := value.(formatted); ok {
					style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &f.format})
					must(cmp.Or(err, book.SetCellStyle(s.name, cell, cell, style)))
					value = f.value
				}
				must(book.SetCellValue(s.name, cell, value))
			}
		}
	}
	data, err := book.WriteToBuffer()
	must(err)
	return data.String()
}

func TestCellsOfAWorkbook(t *testing.T) {
	for _, c := range []struct {
		sku, quantity any
		want          string
	}{
		{"lamp", 3, "3:lamp=3"},
		{"1E5", " 12 ", "3:1E5=12"},
		{"123456789012345678", 0, "3:123456789012345678=0"},
		{5901234123457, formatted{2500, "#,##0"}, "3:5901234123457=2500"},
		{formatted{5901234123457, "0.00E+00"}, formatted{0, `#,##0;-#,##0;"-"`}, "3:5901234123457=0"},
		{formatted{7, "00000"}, formatted{6, `0 "pcs"`}, "3:00007=6"},
		{"lamp", 3.0000000000000004, "3:lamp=3"},
		{"lamp", formatted{4.6, "0"}, `3: quantity "4.6" is not a whole number`},
		{"lamp", formatted{1, "0%"}, `3: quantity "100%" is not a whole number`},
		{"lamp", true, `3: quantity "TRUE" is not a whole number`},
		{"lamp", formatted{46082, "d-mmm"}, `3: quantity "2026-03-01 00:00:00" is not a whole number`},
		{formatted{46082, "mmm-d"}, 1, `3: sku is shown as "Mar-1" but stored as`},
		{formatted{7, `"L-"000`}, 1, `3: sku is shown as "L-007" but stored as "7"`},
		{formatted{1.23456789012345e17, "0.00E+00"}, 1, `3: sku "1.23456789012345E+17" looks like a number that a spreadsheet rounded`},
	} {
		book := workbookOf(t, sheet{name: "Stock", rows: [][]any{nil, {nil, "SKU", "Qty"}, {nil, c.sku, c.quantity}}})
		if got := summary(book, Options{}); !strings.HasPrefix(got, c.want) {
			t.Errorf("%v, %v: got %s, want %s", c.sku, c.quantity, got, c.want)
		}
	}
}

func TestATimeCellNeedsAZone(t *testing.T) {
	book := workbookOf(t, sheet{name: "Stock", rows: [][]any{{"sku", "qty", "opens"}, {"lamp", 1, time.Date(2030, 6, 1, 10, 0, 0, 0, time.UTC)}}})
	if got := summary(book, Options{}); !strings.Contains(got, "--time-zone") {
		t.Error(got)
	}
	file, problems := Read(t.Context(), []byte(book), Options{Zone: time.FixedZone("", 2*60*60)})
	if problems != nil || timeCell(file.Rows[0].Rules.Open) != "2030-06-01T08:00:00Z" {
		t.Errorf("got %+v, %v", file, problems)
	}
}

func TestSheetsOfAWorkbook(t *testing.T) {
	stock := func(name string, hidden bool) sheet {
		return sheet{name, hidden, [][]any{{"sku", "qty"}, {name, 1}}}
	}
	notes := sheet{name: "Notes", rows: [][]any{{"Counted in May"}}}
	for _, c := range []struct {
		sheets       []sheet
		chosen, want string
	}{
		{[]sheet{notes, stock("old", true), stock("new", false)}, "", "2:new=1"},
		{[]sheet{stock("old", true), stock("new", false)}, "OLD", "2:old=1"},
		{[]sheet{stock("a", false), stock("b", false)}, "", `1: several sheets have stock; choose with --sheet a or --sheet b`},
		{[]sheet{stock("a", false)}, "b", `1: sheet "b" is missing or empty`},
		{[]sheet{notes}, "", "1: found no header"},
	} {
		if got := summary(workbookOf(t, c.sheets...), Options{Sheet: c.chosen}); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

// largeWorkbook lowers largePart, and returns a workbook with more text than that.
// Its quantities are text too, so that losing it would leave blank rows.
func largeWorkbook(t *testing.T) (book, want string) {
	usual := largePart
	largePart = 256 << 10
	t.Cleanup(func() { largePart = usual })
	note := strings.Repeat("x", 30_000)
	rows, summaries := [][]any{{"sku", "qty", "note"}}, []string{}
	for i := range int(largePart)/len(note) + 1 {
		rows = append(rows, []any{fmt.Sprint("sku", i), fmt.Sprint(i), fmt.Sprint(i, note)})
		summaries = append(summaries, fmt.Sprintf("%d:sku%d=%[2]d", i+2, i))
	}
	return workbookOf(t, sheet{name: "Stock", rows: rows}), strings.Join(summaries, " ")
}

func TestALargeWorkbook(t *testing.T) {
	book, want := largeWorkbook(t)
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	wantAll := func(t *testing.T) {
		if got := summary(book, Options{}); got != want {
			t.Errorf("got %d bytes of rows, want %d: %.200s", len(got), len(want), got)
		}
	}
	t.Run("is read through a temporary folder", wantAll)
	t.Run("is read without one", func(t *testing.T) {
		t.Setenv("TMPDIR", filepath.Join(temp, "missing"))
		wantAll(t)
	})
	t.Run("is read with too little room in it", func(t *testing.T) {
		limitFileSize(t, uint64(largePart/2))
		wantAll(t)
	})
	t.Run("can be interrupted", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		var unzipped []string
		_, problems := Read(ctx, []byte(book), Options{Progress: func() {
			unzipped, _ = filepath.Glob(filepath.Join(temp, "*", "*"))
			interrupt()
		}})
		if len(unzipped) == 0 || len(problems) != 1 || !errors.Is(problems[0].Cause, context.Canceled) {
			t.Errorf("got %v with the files %q", problems, unzipped)
		}
	})
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

// limitFileSize stands in for a full disk.
func limitFileSize(t *testing.T, bytes uint64) {
	var before syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before)
	if err := cmp.Or(err, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: before.Max})); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before); err != nil {
			t.Error(err)
		}
	})
}

func TestADamagedWorkbookIsNotReadInPart(t *testing.T) {
	rows := [][]any{{"sku", "qty"}}
	for i := range 300 {
		rows = append(rows, []any{1000 + i, i})
	}
	book := workbookOf(t, sheet{name: "Stock", rows: rows})
	want := summary(book, Options{})
	for at := len(zipMagic); at < len(book); at += 101 {
		damaged := []byte(book)
		damaged[at] ^= 0x10
		if got := summary(string(damaged), Options{}); got != want && !strings.HasPrefix(got, "1: ") {
			t.Fatalf("with byte %d changed, it ends in %q", at, got[max(0, len(got)-60):])
		}
	}
}

func TestAWorkbookWithMalformedXMLIsNotReadInPart(t *testing.T) {
	book := workbookOf(t, sheet{name: "Stock", rows: [][]any{{"sku", "qty"}, {"mug", 1}, {"salt", 22}, {"pot", 3}}})
	for _, change := range []*strings.Replacer{
		strings.NewReplacer(">22<", ">2&2<"), strings.NewReplacer(">salt<", ">salt & pepper<"), strings.NewReplacer(`<row r="3"`, `<row r=3`),
	} {
		if got := summary(rezipped(t, book, change), Options{}); !strings.HasPrefix(got, "1: ") || !strings.Contains(got, "damaged") {
			t.Errorf("got %q", got)
		}
	}
}

// rezipped returns a workbook with changed parts and checksums to match, as a careless exporter writes it.
func rezipped(t *testing.T, book string, change *strings.Replacer) string {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	from, err := zip.NewReader(strings.NewReader(book), int64(len(book)))
	check(err)
	var changed strings.Builder
	to := zip.NewWriter(&changed)
	for _, file := range from.File {
		content, err := fs.ReadFile(from, file.Name)
		check(err)
		part, err := to.Create(file.Name)
		check(err)
		_, err = change.WriteString(part, string(content))
		check(err)
	}
	check(to.Close())
	return changed.String()
}
