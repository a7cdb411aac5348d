package format

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

func (s *scanner) rules() inventory.Rules {
	return inventory.Rules{
		PerBuyerLimit: s.number(','),
		Open:          inventory.Time(s.number(',')),
		Close:         inventory.Time(s.number(',')),
		Paused:        s.until('\t') != "",
	}
}

// StockRecord is all that is stored of a SKU.
type StockRecord struct {
	inventory.Stock
	// Shelf has no time of a count if format 1 wrote the record.
	Shelf inventory.Shelf
	// Dependents is how many SKUs draw from it.
	Dependents int64
	origin     origin
}

// stock reads a SKU's record, whose layout is in docs/storage.md.
func (s *scanner) stock(sku string) (r StockRecord) {
	optional := scanner{rest: s.until(extraMark)}
	basic := scanner{rest: optional.until(partMark)}
	basic.bad = basic.rest == ""
	r.SKU, r.Held, r.Sold = sku, basic.number(','), basic.number(',')
	r.origin.first = basic.rest
	r.Total, r.Rules, r.Shelf.Version = basic.number('\t'), basic.rules(), basic.number('\t')
	r.origin.first = cmp.Or(basic.rest, r.origin.first)

	r.Waiting, r.Shipped, r.Dependents = optional.number(','), optional.number(','), optional.number(',')
	r.origin.layout = optional.rest
	r.Seated, r.Pools = optional.until(nameMark) != "", optional.pools()

	shelf := scanner{rest: s.until(extraMark)}
	counted, _, _ := strings.Cut(shelf.rest, ",")
	r.Shelf.OfShelf = len(counted) > microsDigits
	r.Shelf.Counted, r.Shelf.Moved, r.Shelf.Changed = shelf.micros(), shelf.number(','), shelf.micros()
	if r.Available = r.Free(); s.rest != "" {
		r.Available = s.number(extraMark)
	}
	s.bad = s.bad || basic.bad || optional.bad || shelf.bad
	return r
}

func (s *scanner) micros() time.Time {
	if s.rest == "" {
		return time.Time{}
	}
	return time.UnixMicro(s.parse(s.until(','), 16))
}

// DecodeStockRecord decodes a SKU's record. An empty record gives the error for an unknown SKU.
func DecodeStockRecord(catalog, sku, raw string) (StockRecord, error) {
	if raw == "" {
		return StockRecord{}, errNoSKU(catalog, sku)
	}
	s := scanner{rest: raw}
	r := s.stock(sku)
	return r, s.check("SKU record", raw)
}

// DecodeStock is DecodeStockRecord for what callers see of a SKU.
func DecodeStock(catalog, sku, raw string) (inventory.Stock, error) {
	r, err := DecodeStockRecord(catalog, sku, raw)
	return r.Stock, err
}

// CheckRepeat returns nil if stock is identical to what this SKU was created with, and otherwise a rejection.
func (r *StockRecord) CheckRepeat(stock *inventory.NewStock) *inventory.Rejection {
	if r.origin == originOf(stock) {
		return nil
	}
	return &inventory.Rejection{Cause: inventory.CauseSKUExists, Detail: r.origin.first}
}

// WithCounts returns a SKU's record with its held, sold and waiting counts replaced.
func WithCounts(raw string, c inventory.Counts) string {
	s := scanner{rest: raw}
	s.until(',')
	s.until(',')
	terms, shelf, hasShelf := strings.Cut(s.rest, string(extraMark))
	terms, optional, _ := strings.Cut(terms, string(partMark))
	if _, others, _ := strings.Cut(optional, ","); optional != "" || c.Waiting > 0 {
		terms += fmt.Sprintf("%c%d,%s", partMark, c.Waiting, cmp.Or(others, "0,0,"))
	}
	if hasShelf {
		terms += string(extraMark) + shelf
	}
	return fmt.Sprintf("%d,%d,%s", c.Held, c.Sold, terms)
}

// ShelfPrefix starts the members of the index that record a SKU's movements. It is followed by a time from MicrosHex.
func ShelfPrefix(sku string) string { return indexShelf + sku + "\t" }

// MicrosHex formats a time in microseconds, as the index stores it.
func MicrosHex(t time.Time) string { return fmt.Sprintf("%0*x", microsDigits, t.UnixMicro()) }

const microsDigits = 14

// Micros returns a time as the script takes it, which is zero if it is unset.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// DecodeSeatMap decodes a SKU's record followed by the pages of its seat map. A page is
// JSON: a list of rows, each its name, its size, and the first and last number of every free run.
func DecodeSeatMap(catalog, sku string, values []string) (*inventory.SeatMap, error) {
	if len(values) < 2 {
		return nil, Corrupt("seat map", strings.Join(values, " "))
	}
	stock, err := DecodeStock(catalog, sku, values[0])
	seats := &inventory.SeatMap{Stock: stock}
	for _, page := range values[1:] {
		var rows []storedRow
		if json.Unmarshal([]byte(page), &rows) != nil {
			return nil, Corrupt("seat map", page)
		}
		for _, row := range rows {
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
	number := func(i int) int32 {
		n := s.parse(string(parts[i]), 10)
		s.bad = s.bad || n < 1 || n > inventory.MaxRowSeats
		return int32(max(1, min(n, inventory.MaxRowSeats)))
	}
	r.Seats = number(1)
	r.Free = make([]byte, (r.Seats+7)/8)
	for i := 2; i+1 < len(parts); i += 2 {
		for bit, end := number(i)-1, min(number(i+1), r.Seats); bit < end; bit++ {
			r.Free[bit/8] |= 1 << (bit % 8)
		}
	}
	return s.check("row", string(data))
}
