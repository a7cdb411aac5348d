package format

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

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

	withdrawn := scanner{rest: s.until(extraMark)}
	shelf := scanner{rest: withdrawn.until(';')}
	r.Shelf.Withdrawn = withdrawn.micros()
	counted, _, _ := strings.Cut(shelf.rest, ",")
	r.Shelf.OfShelf = len(counted) > microsDigits
	r.Shelf.Counted, r.Shelf.Moved, r.Shelf.Changed = shelf.micros(), shelf.number(','), shelf.micros()
	r.Available = r.Free()
	if s.rest != "" {
		r.Available = s.number(extraMark)
	}
	s.bad = s.bad || basic.bad || optional.bad || shelf.bad || withdrawn.bad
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
	for i := range min(len(stock.Pools), len(r.Pools)) {
		stock.Pools[i].Seated = r.Pools[i].Seated // A request does not say that.
	}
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
