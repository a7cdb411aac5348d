package stockfile

import (
	"fmt"
	"slices"
)

// mergedCell is a range of a sheet that shows the value of its first cell.
type mergedCell struct {
	cellRange
	value, shown string
}

// merger gives each row of a sheet the merged cells that reach into it. It must see the rows in order.
type merger struct {
	coming []cellRange
	open   []mergedCell
}

// fill repeats the value of a merged cell in the rows below its first.
func (m *merger) fill(rec *record) {
	m.open = slices.DeleteFunc(m.open, func(cell mergedCell) bool { return cell.bottom < rec.line })
	for ; len(m.coming) > 0 && m.coming[0].top <= rec.line; m.coming = m.coming[1:] {
		// A range that starts on a line that was not seen belongs to the header.
		if next := m.coming[0]; next.top == rec.line && rec.cell(next.left) != "" {
			m.open = append(m.open, mergedCell{next, rec.cell(next.left), cellAt(rec.shown, next.left)})
		}
	}
	for _, cell := range m.open {
		rec.cells, rec.shown = withCell(rec.cells, cell.left, cell.value), withCell(rec.shown, cell.left, cell.shown)
		rec.merges = append(rec.merges, cell.cellRange)
	}
}

func withCell(cells []string, column int, value string) []string {
	cells = append(cells, make([]string, max(0, column+1-len(cells)))...)
	cells[column] = value
	return cells
}

// checkMerges refuses a quantity that rows share, since it may be their sum or that of each, and a
// field that is covered by the cell of another column.
func (h *header) checkMerges(rec record) error {
	for _, merge := range rec.merges {
		for f := range fieldCount {
			switch column := h.first(f); {
			case column < merge.left || column > merge.right:
			case column > merge.left:
				return fmt.Errorf("%s is merged with a cell to its left; unmerge them", f)
			case f == quantityField && merge.bottom > merge.top:
				return fmt.Errorf("quantity is merged over lines %d to %d; unmerge it, and give each row its own", merge.top, merge.bottom)
			}
		}
	}
	return nil
}
