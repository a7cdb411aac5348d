package inventory

import (
	"cmp"
	"slices"
	"strings"
)

// Seat is one numbered seat. A request may give its label in place of its number.
type Seat struct {
	Row    string
	Number int32
	Label  string
}

func (s Seat) check() error {
	if err := CheckText("seats.row", s.Row); err != nil {
		return err
	}
	if s.Number < 0 || s.Number == 0 && s.Label == "" || s.Number > MaxRowSeats {
		return Invalidf("seats.number must be 1 to %d, not %d", MaxRowSeats, s.Number)
	}
	return CheckOptionalText("seats.label", s.Label)
}

// SortSeats puts seats in order of row name, then number.
func SortSeats(seats []Seat) {
	slices.SortFunc(seats, func(a, b Seat) int {
		return cmp.Or(strings.Compare(a.Row, b.Row), cmp.Compare(a.Number, b.Number), strings.Compare(a.Label, b.Label))
	})
}

// Row is a line of seats. They are side by side, except across an aisle.
type Row struct {
	Name  string
	Seats int32
	// Labels is empty, or has what is printed on each seat. Aisles has the seats that an aisle follows.
	Labels []string
	Aisles []int32
}

// Equal reports whether two normalized rows are the same.
func (r *Row) Equal(other *Row) bool {
	return r.Name == other.Name && r.Seats == other.Seats && slices.Equal(r.Labels, other.Labels) && slices.Equal(r.Aisles, other.Aisles)
}

func (r *Row) normalize() error {
	r.Seats = cmp.Or(r.Seats, int32(min(len(r.Labels), MaxSeats)))
	r.Aisles = slices.Compact(slices.Sorted(slices.Values(r.Aisles)))
	switch err := CheckText("name", r.Name); {
	case err != nil:
		return err
	case r.Seats < 1 || r.Seats > MaxRowSeats:
		return Invalidf("seats must be 1 to %d, not %d", MaxRowSeats, r.Seats)
	case len(r.Labels) > 0 && len(r.Labels) != int(r.Seats):
		return Invalidf("labels must have one entry for each of the %d seats, not %d", r.Seats, len(r.Labels))
	case len(r.Aisles) > 0 && (r.Aisles[0] < 1 || r.Aisles[len(r.Aisles)-1] >= r.Seats):
		return Invalidf("aisles must lie between two seats, so each must be 1 to %d", r.Seats-1)
	}
	used := make(map[string]bool, len(r.Labels))
	for _, label := range r.Labels {
		switch err := CheckText("labels", label); {
		case len(label) == 0 || len(label) > MaxLabelBytes:
			return Invalidf("labels must each be 1 to %d bytes, not %d", MaxLabelBytes, len(label))
		case err != nil:
			return err
		case used[label]:
			return Invalidf("labels must not have %q twice", label)
		}
		used[label] = true
	}
	return nil
}

// NormalizeRows checks some rows, sorts their aisles, and returns how many seats they have.
func NormalizeRows(rows []Row) (seats int64, _ error) {
	if len(rows) == 0 || len(rows) > MaxRows {
		return 0, Invalidf("rows must have 1 to %d entries, not %d", MaxRows, len(rows))
	}
	named := make(map[string]bool, len(rows))
	for i := range rows {
		row := &rows[i]
		if err := row.normalize(); err != nil {
			return 0, Invalidf("rows[%d].%v", i, err)
		}
		if named[row.Name] {
			return 0, Invalidf("rows must not have the name %q twice", row.Name)
		}
		named[row.Name], seats = true, seats+int64(row.Seats)
	}
	if seats > MaxSeats {
		return 0, Invalidf("rows must have at most %d seats in all, not %d", MaxSeats, seats)
	}
	return seats, nil
}

// SeatMap is a seated SKU at one moment.
type SeatMap struct {
	Stock Stock
	Rows  []RowMap
}

// RowMap is a row with a bit for each seat, set if it is free.
type RowMap struct {
	Row
	Index int32
	Free  []byte
}

// IsFree reports whether the seat with a number is free.
func (r *RowMap) IsFree(number int32) bool { return r.Free[(number-1)/8]>>((number-1)%8)&1 == 1 }

// Has reports whether the hall has all of some rows already. It returns a rejection if it has only some, or others with their names.
func (m *SeatMap) Has(rows []Row) (bool, *Rejection) {
	existing := make(map[string]*Row, len(m.Rows))
	for i := range m.Rows {
		existing[m.Rows[i].Name] = &m.Rows[i].Row
	}
	known := slices.IndexFunc(rows, func(row Row) bool { return existing[row.Name] != nil })
	if known >= 0 && slices.ContainsFunc(rows, func(row Row) bool { return existing[row.Name] == nil || !row.Equal(existing[row.Name]) }) {
		return false, &Rejection{CauseRowExists, rows[known].Name}
	}
	return known >= 0, nil
}
