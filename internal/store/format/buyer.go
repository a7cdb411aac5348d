package format

import (
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// TallyField names the field that holds a buyer's units of a SKU when they do not fit in the buyer's own record.
func TallyField(buyer, sku string) string { return buyer + "\t" + sku }

// DecodeTallies calls visit with each tally in a field of the buyers' hash. The SKU is empty for a buyer's total.
func DecodeTallies(field, raw string, visit func(buyer, sku string, units int64)) error {
	buyer, sku, _ := strings.Cut(field, "\t")
	tallies, _, _ := strings.Cut(raw, "\r")
	s := scanner{rest: tallies}
	for units := s.number('\t'); !s.bad; units, sku = s.number('\t'), s.until('\t') {
		visit(buyer, sku, units)
		if s.rest == "" {
			break
		}
	}
	return s.check("buyer's record", raw)
}

// WithTallies rewrites a field of the buyers hash, replacing each tally with what replace returns for it.
func WithTallies(field, raw string, replace func(buyer, sku string, units int64) int64) (string, error) {
	var parts []string
	err := DecodeTallies(field, raw, func(buyer, sku string, units int64) {
		if parts = append(parts, strconv.FormatInt(replace(buyer, sku, units), 10)); len(parts) > 1 {
			parts = append(parts, sku)
		}
	})
	if at := strings.IndexByte(raw, '\r'); at >= 0 {
		return strings.Join(parts, "\t") + raw[at:], err
	}
	return strings.Join(parts, "\t"), err
}

// Buyer is a buyer's own record.
type Buyer struct {
	// Units is the buyer's total, and Counters has the tallies that fit in the record.
	Units    int64
	Counters []inventory.Item
	// First is the id of the first order, which may have been pruned.
	First string
	// Waits is set if format 2 lists a waiter's queues in the record.
	Waits bool
}

// DecodeBuyer decodes a buyer's own record, which may be missing.
func DecodeBuyer(id, raw string) (Buyer, error) {
	s := scanner{rest: raw}
	s.until('\r')
	b := Buyer{First: s.until('\r'), Waits: s.rest != ""}
	err := DecodeTallies(id, raw, func(_, sku string, units int64) {
		if sku == "" {
			b.Units = units
		} else {
			b.Counters = append(b.Counters, inventory.Item{SKU: sku, Quantity: units})
		}
	})
	return b, err
}

// Add adds units to the total, or to a counter if the record has it.
func (b *Buyer) Add(sku string, units int64) {
	if sku == "" {
		b.Units += units
	} else if at := slices.IndexFunc(b.Counters, func(counter inventory.Item) bool { return counter.SKU == sku }); at >= 0 {
		b.Counters[at].Quantity += units
	}
}

// DropZeros removes the counters that have no units. It leaves one, because the script takes a record with none for a new buyer's.
func (b *Buyer) DropZeros() {
	first := slices.Clone(b.Counters[:min(1, len(b.Counters))])
	if b.Counters = slices.DeleteFunc(b.Counters, func(counter inventory.Item) bool { return counter.Quantity == 0 }); len(b.Counters) == 0 {
		b.Counters = first
	}
}

// String encodes the record as script/lua/tallies.lua writes it.
func (b *Buyer) String() string {
	text := strconv.AppendInt(nil, b.Units, 10)
	for _, counter := range b.Counters {
		text = append(append(strconv.AppendInt(append(text, '\t'), counter.Quantity, 10), '\t'), counter.SKU...)
	}
	return string(text) + "\r" + b.First
}
