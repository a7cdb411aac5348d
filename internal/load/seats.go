package load

import (
	"bytes"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// seatMap is the seats of one SKU as they were before the sale. It never changes.
type seatMap struct {
	rows  []client.RowMap
	sizes map[string]int32 // by row name
}

func newSeatMap(rows []client.RowMap) *seatMap {
	m := &seatMap{rows: rows, sizes: map[string]int32{}}
	for _, row := range rows {
		m.sizes[row.Name] = row.Seats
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
	return seat.Number < 1 || seat.Number > m.sizes[seat.Row]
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
		}
	}
	return longest
}

// areBlock reports whether the seats are side by side, starting at first.
func areBlock(seats []*inventoryv1.Seat, first *inventoryv1.Seat) bool {
	for i, seat := range seats {
		if seat.Row != first.Row || seat.Number != first.Number+int32(i) {
			return false
		}
	}
	return true
}
