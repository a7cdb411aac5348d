package stockfile

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/xuri/excelize/v2"
)

// records yields a sheet's rows below a line. It reads each row twice, because it needs both the
// stored value and the displayed one: 7 may be displayed as 007, 4.6 as 5 and 46082 as a date.
//
// The two readings run concurrently. The one of stored values must stay ahead, because excelize
// indexes the workbook's shared strings when it meets the first, and holds no lock meanwhile.
func (b workbook) records(sheet string, below int) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		storedRows, stop := b.storedRows(sheet)
		defer stop()
		shownRows, err := b.Rows(sheet)
		if err != nil {
			yield(record{line: 1}, err)
			return
		}
		defer shownRows.Close()
		var line int
		marks := cmp.Or(b.markup[sheet], new(markup))
		merges := merger{coming: marks.merges}
		for stored := range storedRows {
			line++
			shownRows.Next() // It ends where the stored rows do.
			shown, err := shownRows.Columns()
			if err := cmp.Or(stored.err, err); err != nil {
				yield(record{line: line}, err)
				return
			}
			trim(shown)
			for i, cell := range stored.cells {
				stored.cells[i] = b.value(cell, cellAt(shown, i))
			}
			if line <= below {
				continue
			}
			rec := record{line: line, cells: stored.cells, shown: shown, uncalculated: marks.uncalculated[line]}
			if below > 0 { // A banner or a group's title above the header is not repeated into it.
				merges.fill(&rec)
			}
			if !yield(rec, nil) {
				return
			}
		}
	}
}

type storedRow struct {
	cells []string
	err   error
}

// storedRows sends a sheet's rows from a goroutine, which has ended once stop returns.
func (b workbook) storedRows(sheet string) (_ <-chan storedRow, stop func()) {
	const ahead = 1000
	out, done := make(chan storedRow, ahead), make(chan struct{})
	send := func(cells []string, err error) bool {
		trim(cells)
		select {
		case out <- storedRow{cells, err}:
			return err == nil
		case <-done:
			return false
		}
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		defer close(out)
		rows, err := b.Rows(sheet)
		if err == nil {
			for rows.Next() && send(rows.Columns(excelize.Options{RawCellValue: true})) {
			}
			err = cmp.Or(rows.Error(), rows.Close())
		}
		if err != nil {
			send(nil, err)
		}
	})
	return out, func() {
		close(done)
		sending.Wait()
	}
}

var (
	shownAsDate    = regexp.MustCompile(`(?i)\d[-/:年月]\d|\d\. ?\d+\. ?\d|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`)
	shownAsPadded  = regexp.MustCompile(`^0\d+$`)
	shownAsRounded = regexp.MustCompile(`^\d(\.\d+)?E\+\d+$`)
)

// value chooses between a cell's stored and displayed value, and returns the text that a CSV file
// would have.
func (b workbook) value(stored, shown string) string {
	if stored == shown {
		return stored
	}
	number, err := strconv.ParseFloat(stored, 64)
	if err != nil {
		return stored
	}
	// A spreadsheet keeps 15 digits. Any more are the noise of a formula, or were lost.
	rounded := strconv.FormatFloat(number, 'E', 14, 64)
	number, _ = strconv.ParseFloat(rounded, 64)
	plain := strconv.FormatFloat(number, 'f', -1, 64)
	switch {
	case shown == "TRUE", shown == "FALSE", strings.HasSuffix(shown, "%"):
		return shown
	case shownAsPadded.MatchString(shown) && strings.HasSuffix(shown, plain):
		return shown
	case shownAsDate.MatchString(shown):
		if t, err := excelize.ExcelDateToTime(number, b.from1904); err == nil {
			return t.Round(time.Second).Format(time.DateTime)
		}
	case math.Abs(number) >= 1e15:
		return rounded
	}
	return plain
}

// checkShown refuses a name that a sheet stores as one thing and shows as another.
func (r record) checkShown(column int) error {
	if shown := cellAt(r.shown, column); r.shown != nil && shown != r.cell(column) && !shownAsRounded.MatchString(shown) {
		return fmt.Errorf("is shown as %.40q but stored as %.40q; format the column as text and type it again", shown, r.cell(column))
	}
	return nil
}
