package load

import (
	"bytes"
	"slices"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// seatMap is the seats of one SKU as they were before the sale. It never changes.
type seatMap struct {
	rows   []client.RowMap
	byName map[string]client.Row
}

func newSeatMap(rows []client.RowMap) *seatMap {
	m := &seatMap{rows: rows, byName: map[string]client.Row{}}
	for _, row := range rows {
		m.byName[row.Name] = row.Row
	}
	return m
}

func emptySeatMap(layout []*inventoryv1.Row) *seatMap {
	rows := make([]client.RowMap, len(layout))
	for i, row := range layout {
		rows[i] = client.RowMap{Row: client.Row{Name: row.Name, Seats: row.Seats}, Free: bytes.Repeat([]byte{0xff}, int(row.Seats+7)/8)}
	}
	return newSeatMap(rows)
}

func (m *seatMap) lacks(seat *inventoryv1.Seat) bool {
	return seat.Number < 1 || seat.Number > m.byName[seat.Row].Seats
}

// longestBlock returns the most seats side by side that were free before the sale and were not taken.
func (m *seatMap) longestBlock(taken func(row string, number int32) bool) (longest int64) {
	for _, row := range m.rows {
		var length int64
		for number := int32(1); number <= row.Seats; number++ {
			length++
			if !row.IsFree(number) || taken(row.Name, number) {
				length = 0
			}
			longest = max(longest, length)
			if slices.Contains(row.Aisles, number) {
				length = 0
			}
		}
	}
	return longest
}

// areTogether reports whether some seats are side by side, in order and with no aisle between them.
func (m *seatMap) areTogether(seats []*inventoryv1.Seat) bool {
	first, last := seats[0], seats[len(seats)-1]
	return areBlock(seats, first) &&
		!slices.ContainsFunc(m.byName[first.Row].Aisles, func(after int32) bool { return first.Number <= after && after < last.Number })
}

// areBlock reports whether the seats are in one row and have the numbers from first's on.
func areBlock(seats []*inventoryv1.Seat, first *inventoryv1.Seat) bool {
	for i, seat := range seats {
		if seat.Row != first.Row || seat.Number != first.Number+int32(i) {
			return false
		}
	}
	return true
}
