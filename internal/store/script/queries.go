package script

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// Catalog reads and changes the stored texts of one catalog.
type Catalog struct {
	Caller Caller
	Name   string
	Route  Route
}

// Call runs a step on the catalog.
func (c Catalog) Call(ctx context.Context, op *Operation, args format.Values, weight int) (format.Reply, error) {
	return c.Caller.Call(ctx, c.Name, Step{Op: op, Args: args, Weight: weight, Route: c.Route})
}

// Head reads the catalog's head. If the script reports a failure, the head is still returned.
func (c Catalog) Head(ctx context.Context) (*format.Head, error) {
	reply, err := c.Call(ctx, head, nil, 1)
	return reply.Head, err
}

// ScanCount is how many fields one page of a scan asks for.
const ScanCount = 500

// Fields returns the values of a hash's fields, with an empty text for a missing one. It reads one page, so it may return only the
// first few, but always at least one.
func (c Catalog) Fields(ctx context.Context, hash format.Key, names []string) ([]string, *format.Head, error) {
	size := inventory.MaxPageSize
	if c.Route != Queued {
		size *= 5
	}
	names = names[:min(len(names), size)]
	return c.fields(ctx, fields, hash, names)
}

// Records is Fields for reservations that an order needs. It is part of a sale, so it is not paced as a scan.
func (c Catalog) Records(ctx context.Context, ids []string) ([]string, *format.Head, error) {
	return c.fields(ctx, records, format.KeyReservations, ids)
}

func (c Catalog) fields(ctx context.Context, op *Operation, hash format.Key, names []string) ([]string, *format.Head, error) {
	reply, err := c.Call(ctx, op, format.Values{}.Number(int64(hash)).Texts(names), len(names))
	values := reply.List()
	return values[:min(len(values), len(names))], reply.Head, err
}

// AllFields is Fields for as many pages as it takes.
func (c Catalog) AllFields(ctx context.Context, hash format.Key, names []string) (values []string, _ error) {
	for len(values) < len(names) {
		page, _, err := c.Fields(ctx, hash, names[len(values):])
		if err != nil {
			return nil, err
		}
		values = append(values, page...)
	}
	return values, nil
}

// HashPage is one page of a scan of a hash.
type HashPage struct {
	*format.Head
	Next  uint64   // This is zero at the end.
	pairs []string // Fields and values alternate.
}

// All yields the page's fields with their values. It leaves out the blank member that every hash has.
func (p HashPage) All() iter.Seq2[string, string] {
	return func(yield func(field, value string) bool) {
		for pair := range slices.Chunk(p.pairs, 2) {
			if pair[0] != "" && !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// Scan returns one page of an HSCAN.
func (c Catalog) Scan(ctx context.Context, hash format.Key, cursor uint64, count int) (HashPage, error) {
	args := format.Values{}.Number(int64(hash)).Text(strconv.FormatUint(cursor, 10)).Number(int64(count))
	reply, err := c.Call(ctx, scanHash, args, 2*count)
	if err != nil {
		return HashPage{}, err
	}
	found := reply.List()
	next, err := strconv.ParseUint(found[0], 10, 64)
	if err != nil || len(found)%2 == 0 {
		return HashPage{}, format.Corrupt("scan", reply.Text)
	}
	return HashPage{Head: reply.Head, Next: next, pairs: found[1:]}, nil
}

// ScanAll calls visit with each page of a hash.
func (c Catalog) ScanAll(ctx context.Context, hash format.Key, visit func(HashPage) error) error {
	for cursor := uint64(0); ; {
		page, err := c.Scan(ctx, hash, cursor, 2*ScanCount)
		if err != nil {
			return err
		}
		if err := visit(page); err != nil || page.Next == 0 {
			return err
		}
		cursor = page.Next
	}
}

// Members returns up to count of a sorted set's members that have a prefix, in byte order, after one if it is given.
func (c Catalog) Members(ctx context.Context, set format.Key, prefix, after string, count int) ([]string, error) {
	reply, err := c.Call(ctx, members, format.Values{}.Number(int64(set)).Text(prefix).Text(after).Number(int64(count)), count/4)
	return reply.Items(), err
}

// Indexed is Members for the index. It takes and returns what follows the prefix.
func (c Catalog) Indexed(ctx context.Context, prefix, after string, count int) ([]string, error) {
	found, err := c.Members(ctx, format.KeyIndex, prefix, prefix+after, count)
	for i, member := range found {
		found[i] = strings.TrimPrefix(member, prefix)
	}
	return found, err
}

// StockPage is some SKUs and their records, as of one head. A record is empty if its SKU is unknown.
type StockPage struct {
	*format.Head
	SKUs, Records []string
}

// Stock returns at most a page of SKUs by name.
func (c Catalog) Stock(ctx context.Context, skus []string) (StockPage, error) {
	reply, err := c.Call(ctx, getStock, format.Values{}.Texts(skus), 1+len(skus))
	if err == nil && reply.Count() != len(skus) {
		err = format.Corrupt("list of SKU records", reply.Text)
	}
	return StockPage{Head: reply.Head, SKUs: skus, Records: reply.List()}, err
}

// StockAfter returns up to count of the SKUs that have a prefix, in byte order.
func (c Catalog) StockAfter(ctx context.Context, prefix, after string, count int) (StockPage, error) {
	reply, err := c.Call(ctx, listStock, format.Values{}.Text(prefix).Text(after).Number(int64(count)), count)
	found := reply.Items()
	return StockPage{Head: reply.Head, SKUs: found[:len(found)/2], Records: found[len(found)/2:]}, err
}

// Decode returns the page's stocks.
func (p StockPage) Decode(catalog string) (stocks []inventory.Stock, err error) {
	stocks = make([]inventory.Stock, len(p.SKUs))
	for i, sku := range p.SKUs {
		if stocks[i], err = format.DecodeStock(catalog, sku, p.Records[i]); err != nil {
			return nil, err
		}
	}
	return stocks, nil
}

// Seats returns a SKU's seat map, and the head as of which it holds.
func (c Catalog) Seats(ctx context.Context, sku string) (*inventory.SeatMap, *format.Head, error) {
	reply, err := c.Call(ctx, seats, format.Values{}.Text(sku), ScanCount)
	if err != nil {
		return nil, nil, err
	}
	seatMap, err := format.DecodeSeatMap(c.Name, sku, reply.List())
	return seatMap, reply.Head, err
}

// Sizes are how many members a catalog's keys have at one sequence.
type Sizes struct {
	*format.Head
	Counters, Listed, Records, Checkpoint, Buyers, Waiters int64
}

// Sizes reads the sizes of the catalog's keys.
func (c Catalog) Sizes(ctx context.Context) (Sizes, error) {
	reply, err := c.Call(ctx, sizes, nil, 1)
	s, values := Sizes{Head: reply.Head}, reply.List()
	for i, size := range []*int64{&s.Counters, &s.Listed, &s.Records, &s.Checkpoint, &s.Buyers, &s.Waiters} {
		if err == nil {
			*size, err = strconv.ParseInt(values[min(i, len(values)-1)], 10, 64)
		}
	}
	return s, err
}

// Notes reads a catalog's head and notes, even if it does not exist.
func (c Catalog) Notes(ctx context.Context) (*format.Notes, error) {
	reply, err := c.Call(ctx, notes, nil, 1)
	if err != nil {
		return nil, err
	}
	return format.DecodeNotes(reply)
}

// Stamp returns the stamp of the ledger entry that has a sequence. It is zero if that has been pruned, or is yet to come.
func (c Catalog) Stamp(ctx context.Context, sequence int64) (format.Stamp, error) {
	reply, err := c.Call(ctx, Stamps, format.Values{}.Open().Number(sequence).Close(), StepWeight)
	if err != nil || sequence <= reply.Pruned {
		return format.Stamp{}, err
	}
	return format.DecodeStamp(reply.Text)
}
