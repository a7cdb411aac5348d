// Package inventory is the domain: its types, limits and errors. It knows
// neither gRPC nor Redis.
package inventory

import (
	"cmp"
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
	// These bound the units that one cart takes.
	MinPerOrder, MaxPerOrder int64
}

// Check checks the numbers of some rules.
func (r Rules) Check() error {
	if r.MaxPerOrder > 0 && r.MinPerOrder > r.MaxPerOrder {
		return Invalidf("rules.min_per_order must not be above rules.max_per_order, or no cart could pass")
	}
	return cmp.Or(
		CheckCount("rules.per_buyer_limit", r.PerBuyerLimit, 0),
		CheckCount("rules.min_per_order", r.MinPerOrder, 0),
		CheckCount("rules.max_per_order", r.MaxPerOrder, 0),
	)
}

// Fields is a set of settings to change.
type Fields uint16

// The settings. The retentions belong to catalogs only.
const (
	FieldPerBuyerLimit Fields = 1 << iota
	FieldOpen
	FieldClose
	FieldPaused
	FieldMinPerOrder
	FieldMaxPerOrder
	FieldRetention
	FieldSaleRetention

	FieldRules      = FieldPerBuyerLimit | FieldOpen | FieldClose | FieldPaused | FieldMinPerOrder | FieldMaxPerOrder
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
	case len(n.Rows) == 0:
		return nil
	}
	n.Total, err = NormalizeRows(n.Rows)
	return err
}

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
	Freeze       *Freeze
	CopyPosition int64
	Totals       *Totals
	ReaderLag    *int64
	Err          error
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
