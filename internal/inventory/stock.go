// Package inventory is the domain: its types, limits and errors. It knows
// neither gRPC nor Redis.
package inventory

import (
	"slices"
	"time"
)

// DefaultCatalog is what an empty catalog name means.
const DefaultCatalog = "default"

// Time is an instant of Redis's clock, in milliseconds since 1970. Zero is unset.
type Time int64

// Add returns t plus d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Rules gate Reserve, for a SKU or a catalog. The zero value allows everything.
type Rules struct {
	PerBuyerLimit int64
	Open, Close   Time
	Paused        bool
}

// Fields is a set of settings to change.
type Fields uint8

// The settings. The retentions belong to catalogs only.
const (
	FieldPerBuyerLimit Fields = 1 << iota
	FieldOpen
	FieldClose
	FieldPaused
	FieldRetention
	FieldSaleRetention

	FieldRules      = FieldPerBuyerLimit | FieldOpen | FieldClose | FieldPaused
	FieldRetentions = FieldRetention | FieldSaleRetention
)

// Counts are a SKU's counters, or a change of them.
type Counts struct {
	Total, Held, Sold, Shipped, Waiting int64
}

// Add adds a change.
func (c *Counts) Add(change Counts) {
	c.Total += change.Total
	c.Held += change.Held
	c.Sold += change.Sold
	c.Shipped += change.Shipped
	c.Waiting += change.Waiting
}

// Free is how many units the SKU itself has left.
func (c Counts) Free() int64 { return max(0, c.Total-c.Held-c.Sold) }

// Shortfall is how many units are promised beyond the total, after a recount.
func (c Counts) Shortfall() int64 { return max(0, c.Held+c.Sold-c.Total) }

// OnHand is how many units are on the shelf.
func (c Counts) OnHand() int64 { return max(0, c.Total-c.Shipped) }

// Stock is the state of one SKU.
type Stock struct {
	SKU string
	Counts
	// Available is how many units can be reserved, pools considered.
	Available int64
	Rules     Rules
	Pools     []Item
	Seated    bool
}

// NewStock is a SKU to create.
type NewStock struct {
	SKU   string
	Total int64
	Rules Rules
	Pools []Item
	Rows  []Row
}

// Normalize checks a new SKU's pools and rows, sorts the pools, and adds the rows up as its total.
func (n *NewStock) Normalize() (err error) {
	if n.Pools, err = MergeUnits("draws_from", n.Pools, false); err != nil {
		return err
	}
	switch {
	case len(n.Pools) > MaxPools:
		return Invalidf("draws_from must have at most %d pools, not %d", MaxPools, len(n.Pools))
	case slices.ContainsFunc(n.Pools, func(pool Item) bool { return pool.SKU == n.SKU }):
		return Invalidf("draws_from must not name the SKU itself")
	case len(n.Rows) > MaxRows:
		return Invalidf("rows must have at most %d entries, not %d", MaxRows, len(n.Rows))
	case len(n.Rows) == 0:
		return nil
	}
	named := make(map[string]bool, len(n.Rows))
	n.Total = 0
	for i, row := range n.Rows {
		switch err := CheckText("name", row.Name); {
		case err != nil:
			return Invalidf("rows[%d].%v", i, err)
		case row.Seats < 1 || row.Seats > MaxRowSeats:
			return Invalidf("rows[%d].seats must be 1 to %d, not %d", i, MaxRowSeats, row.Seats)
		case named[row.Name]:
			return Invalidf("rows must not have the name %q twice", row.Name)
		}
		named[row.Name], n.Total = true, n.Total+int64(row.Seats)
	}
	if n.Total > MaxSeats {
		return Invalidf("rows must have at most %d seats in all, not %d", MaxSeats, n.Total)
	}
	return nil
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

// Recount is a count that sets a SKU's total.
type Recount struct {
	SKU string
	// Units is the total, or with Counted the units that were on the shelf at that time.
	Units   int64
	Counted time.Time
	Version int64 // Zero means no version.
	// If Expected is set, the total must equal it.
	Expected *int64
}

// Catalog is the settings of one catalog.
type Catalog struct {
	Name                     string
	Rules                    Rules
	Retention, SaleRetention time.Duration
	Frozen                   bool
	Sequence                 int64

	// These are set only by ListCatalogs.
	Totals    *Totals
	ReaderLag *int64
	Err       error
}

// Totals are the sums over a catalog.
type Totals struct {
	Available, Held, Sold, Waiting int64
}

// Page asks for part of a list.
type Page struct {
	Size  int
	Token string
}
