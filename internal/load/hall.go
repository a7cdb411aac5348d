package load

import (
	"slices"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// hall says which seats of a SKU are free.
type hall struct {
	rows   []row
	byName map[string]int
	// byBlock counts the rows by their longest block, so that a search reads no row.
	byBlock [inventory.MaxRowSeats + 1]int
}

type row struct {
	name  string
	free  []bool
	block int // the most free seats side by side
}

func emptyHall(rows []*inventoryv1.Row) *hall {
	h := &hall{byName: map[string]int{}}
	for _, r := range rows {
		h.addRow(r.Name, slices.Repeat([]bool{true}, int(r.Seats)))
	}
	return h
}

func mappedHall(rows []*inventoryv1.RowMap) *hall {
	h := &hall{byName: map[string]int{}}
	for _, r := range rows {
		free := make([]bool, r.Seats)
		for i := range free {
			free[i] = client.RowMap{Free: r.Free}.IsFree(int32(i + 1))
		}
		h.addRow(r.Name, free)
	}
	return h
}

func (h *hall) addRow(name string, free []bool) {
	block := longestBlock(free)
	h.byName[name], h.rows = len(h.rows), append(h.rows, row{name, free, block})
	h.byBlock[block]++
}

func longestBlock(free []bool) (longest int) {
	length := 0
	for _, isFree := range free {
		length++
		if !isFree {
			length = 0
		}
		longest = max(longest, length)
	}
	return longest
}

// cloneHalls returns halls that can be marked.
func cloneHalls(halls map[int]*hall) map[int]*hall {
	clones := map[int]*hall{}
	for shelf, h := range halls {
		clone := *h
		clone.rows = slices.Clone(h.rows)
		for i := range clone.rows {
			clone.rows[i].free = slices.Clone(clone.rows[i].free)
		}
		clones[shelf] = &clone
	}
	return clones
}

// rowOf returns nil for a seat that the hall does not have.
func (h *hall) rowOf(seat *inventoryv1.Seat) *row {
	i, found := h.byName[seat.Row]
	if !found || seat.Number < 1 || int(seat.Number) > len(h.rows[i].free) {
		return nil
	}
	return &h.rows[i]
}

func (h *hall) mark(seats []*inventoryv1.Seat, free bool) {
	for _, seat := range seats {
		if r := h.rowOf(seat); r != nil {
			h.byBlock[r.block]--
			r.free[seat.Number-1] = free
			r.block = longestBlock(r.free)
			h.byBlock[r.block]++
		}
	}
}

func (h *hall) areFree(seats []*inventoryv1.Seat) bool {
	return !slices.ContainsFunc(seats, func(seat *inventoryv1.Seat) bool { return !h.rowOf(seat).free[seat.Number-1] })
}

// hasBlock reports whether a party could sit side by side.
func (h *hall) hasBlock(party int64) bool {
	return party <= inventory.MaxRowSeats && slices.ContainsFunc(h.byBlock[party:], func(rows int) bool { return rows > 0 })
}
