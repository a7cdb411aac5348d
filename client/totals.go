package client

import (
	"context"
	"time"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Adjustment adds or removes units.
type Adjustment struct {
	SKU string
	// Delta is the units to add, or to remove if negative.
	Delta int64
	// RequestID is the retry key. If it is empty the SDK makes one.
	RequestID string
	// ExpectedAvailable, if set, must be the number available for the change to apply.
	ExpectedAvailable *int64
	// Reason is a note for the ledger.
	Reason string
	// EffectiveTime is when the units reached or left the shelf. The zero time means now. If the SKU
	// was created, counted or given a total since, the call succeeds and changes no count.
	EffectiveTime time.Time
	// AllowShortfall records a loss although fewer units are free.
	AllowShortfall bool
	// RevertTo withdraws the SKU's last count, whose difference Delta takes back. Movements that are
	// reported afterwards are judged by this earlier count. Delta may then be zero.
	RevertTo *EarlierCount
}

// EarlierCount is the count, total or creation of a SKU before its last one.
type EarlierCount struct {
	// Time is zero if it was before any movement.
	Time time.Time
	// OfShelf says that it was a count of the shelf.
	OfShelf bool
}

// AdjustStock applies an adjustment once for each request id. It returns the SKU
// as the first such request left it, and whether this was a repeat.
func (c *Catalog) AdjustStock(ctx context.Context, a Adjustment) (_ *Stock, replayed bool, _ error) {
	request := &inventoryv1.AdjustStockRequest{
		Catalog:           c.name,
		Sku:               a.SKU,
		RequestId:         orNewID(a.RequestID),
		Delta:             a.Delta,
		ExpectedAvailable: a.ExpectedAvailable,
		Reason:            a.Reason,
		EffectiveTime:     timestampOrNil(a.EffectiveTime),
		AllowShortfall:    a.AllowShortfall,
	}
	if earlier := a.RevertTo; earlier != nil {
		request.RevertTo = &inventoryv1.EarlierCount{Time: timestampOrNil(earlier.Time), ShelfCount: earlier.OfShelf}
	}
	response, err := call(ctx, c.client, idempotent, request.GetRequestId(), c.client.api.AdjustStock, request)
	return response.GetStock(), response.GetReplayed(), err
}

// BatchAdjustment adds or removes units of several SKUs in one step. Its other fields mean what
// they do in [Adjustment].
type BatchAdjustment struct {
	// Lines are 1 to 1,000 changes. Those of one SKU are added up.
	Lines          []AdjustmentLine
	RequestID      string
	Reason         string
	EffectiveTime  time.Time
	AllowShortfall bool
}

// AdjustmentLine is one change in a [BatchAdjustment].
type AdjustmentLine struct {
	SKU string
	// Delta is the units to add, or to remove if negative.
	Delta int64
}

// BatchAdjustStock applies every line or none, once for each request id. It returns the SKUs as the
// first such request left them, in the order in which the lines first name them, and whether this
// was a repeat. Unlike [Catalog.BatchReserve], it never splits a batch that is too large.
func (c *Catalog) BatchAdjustStock(ctx context.Context, b BatchAdjustment) (_ []*Stock, replayed bool, _ error) {
	request := &inventoryv1.BatchAdjustStockRequest{
		Catalog:        c.name,
		RequestId:      orNewID(b.RequestID),
		Reason:         b.Reason,
		EffectiveTime:  timestampOrNil(b.EffectiveTime),
		AllowShortfall: b.AllowShortfall,
	}
	for _, line := range b.Lines {
		request.Adjustments = append(request.Adjustments, &inventoryv1.Adjustment{Sku: line.SKU, Delta: line.Delta})
	}
	response, err := call(ctx, c.client, idempotent, request.GetRequestId(), c.client.api.BatchAdjustStock, request)
	return response.GetStocks(), response.GetReplayed(), err
}

// SetTotal sets a SKU's total, including shipped units, from a system of record. It applies only
// if version is higher than the last one that the SKU got.
func (c *Catalog) SetTotal(ctx context.Context, sku string, total, version int64) (_ *Stock, applied bool, _ error) {
	return c.SetTotalWith(ctx, NewTotal{SKU: sku, Total: total, Version: version})
}

// NewTotal is what a system of record knows of a SKU.
type NewTotal struct {
	SKU string
	// Total is the units on hand plus the units shipped.
	Total int64
	// Version must be higher than the last one that the SKU got.
	Version int64
	// Expected, in place of Version, makes it apply only while the total is this.
	Expected *int64
	// Reason is a note for the ledger.
	Reason string
}

// SetTotalWith is [Catalog.SetTotal] with more options.
func (c *Catalog) SetTotalWith(ctx context.Context, t NewTotal) (_ *Stock, applied bool, _ error) {
	request := &inventoryv1.SetTotalRequest{Catalog: c.name, Sku: t.SKU, Total: &t.Total, Version: t.Version, ExpectedTotal: t.Expected, Reason: t.Reason}
	response, err := call(ctx, c.client, idempotent, "", c.client.api.SetTotal, request)
	return response.GetStock(), response.GetApplied(), err
}

// ShelfCount is what a warehouse system knows of a SKU.
type ShelfCount struct {
	SKU string
	// OnHand is the units on the shelf at Time, including those that are held or sold but not shipped.
	OnHand int64
	Time   time.Time
	// Version, if set, must be higher than the last one that the SKU got. Without it, Time decides
	// which count is newer.
	Version int64
	// Reason is a note for the ledger.
	Reason string
}

// SetOnHand sets a SKU's total from a count of its shelf, corrected for the units that have left
// or reached the shelf since. A count that is outdated or repeated is not applied.
func (c *Catalog) SetOnHand(ctx context.Context, count ShelfCount) (_ *Stock, applied bool, _ error) {
	request := &inventoryv1.SetTotalRequest{
		Catalog: c.name, Sku: count.SKU, OnHand: &count.OnHand, CountTime: timestampOrNil(count.Time), Version: count.Version, Reason: count.Reason,
	}
	response, err := call(ctx, c.client, idempotent, "", c.client.api.SetTotal, request)
	return response.GetStock(), response.GetApplied(), err
}
