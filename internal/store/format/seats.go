package format

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// DecodeSeatMap decodes a SKU's record followed by each page of its seat map and that page's labels. A page is a JSON list of rows,
// as script/lua/rows.lua describes them.
func DecodeSeatMap(catalog, sku string, values []string) (*inventory.SeatMap, error) {
	if len(values) < 3 || len(values)%2 == 0 {
		return nil, Corrupt("seat map", strings.Join(values, " "))
	}
	stock, err := DecodeStock(catalog, sku, values[0])
	seats := &inventory.SeatMap{Stock: stock}
	for page := range slices.Chunk(values[1:], 2) {
		var rows []storedRow
		if json.Unmarshal([]byte(page[0]), &rows) != nil {
			return nil, Corrupt("seat map", page[0])
		}
		labels := scanner{rest: page[1]}
		for _, row := range rows {
			if line := labels.until('\n'); line != "" {
				row.Labels = strings.Split(line[1:], string(labelMark))
			}
			row.Index = int32(len(seats.Rows))
			seats.Rows = append(seats.Rows, row.RowMap)
		}
	}
	return seats, err
}

type storedRow struct{ inventory.RowMap }

func (r *storedRow) UnmarshalJSON(data []byte) error {
	var parts []json.RawMessage
	if err := json.Unmarshal(data, &parts); err != nil || len(parts) < 2 || json.Unmarshal(parts[0], &r.Name) != nil {
		return Corrupt("row", string(data))
	}
	var s scanner
	number := func(text json.RawMessage) int32 {
		n := s.parse(string(text), 10)
		s.bad = s.bad || n < 1 || n > inventory.MaxRowSeats
		return int32(max(1, min(n, inventory.MaxRowSeats)))
	}
	shape := parts[1:2]
	if parts[1][0] == '[' {
		if shape = nil; json.Unmarshal(parts[1], &shape) != nil || len(shape) < 2 {
			return Corrupt("row", string(data))
		}
		for _, aisle := range shape[2:] {
			r.Aisles = append(r.Aisles, number(aisle))
		}
	}
	r.Seats = number(shape[0])
	r.Free = make([]byte, (r.Seats+7)/8)
	for i := 2; i+1 < len(parts); i += 2 {
		for bit, end := number(parts[i])-1, min(number(parts[i+1]), r.Seats); bit < end; bit++ {
			r.Free[bit/8] |= 1 << (bit % 8)
		}
	}
	return s.check("row", string(data))
}
