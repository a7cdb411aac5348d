package client

import (
	"context"
	"iter"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// InitStock creates a SKU, and its catalog if need be. It never resets a sale: a
// repeat with the SKU's first quantity and rules changes nothing, and anything
// else is [ErrAlreadyExists].
func (c *Catalog) InitStock(ctx context.Context, sku string, quantity int64, rules ...Rule) (_ *Stock, created bool, _ error) {
	return c.InitStockWith(ctx, NewStock{SKU: sku, Quantity: quantity, Rules: rules})
}

// NewStock describes a SKU to create.
type NewStock struct {
	SKU string
	// Quantity is the initial total. With Rows it is their number of seats, and may be left out.
	Quantity int64
	// DrawsFrom are the pools, with the units that one unit of this SKU takes from each.
	DrawsFrom []Item
	// Rows makes the units numbered seats. List the best row first.
	Rows  []Row
	Rules []Rule
}

// InitStockWith is [Catalog.InitStock] for a SKU that has pools or seats.
func (c *Catalog) InitStockWith(ctx context.Context, s NewStock) (_ *Stock, created bool, _ error) {
	request := &inventoryv1.InitStockRequest{
		Catalog: c.name, Sku: s.SKU, Rules: collect(s.Rules).GetRules(), DrawsFrom: itemMessages(s.DrawsFrom),
	}
	if s.Quantity != 0 || len(s.Rows) == 0 {
		request.Quantity = &s.Quantity
	}
	for _, row := range s.Rows {
		request.Rows = append(request.Rows, &inventoryv1.Row{Name: row.Name, Seats: row.Seats})
	}
	response, err := call(ctx, c.client, idempotent, "", c.client.api.InitStock, request)
	return response.GetStock(), response.GetCreated(), err
}

// GetSold returns a SKU's counts as of the call.
func (c *Catalog) GetSold(ctx context.Context, sku string) (*Counts, error) {
	return call(ctx, c.client, readOnly, "", c.client.api.GetSold, &inventoryv1.GetSoldRequest{Catalog: c.name, Sku: sku})
}

// Adjustment adds or removes available units.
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
	}
	response, err := call(ctx, c.client, idempotent, request.GetRequestId(), c.client.api.AdjustStock, request)
	return response.GetStock(), response.GetReplayed(), err
}

// SetTotal sets a SKU's total, including shipped units, from a system of record. It applies only
// if version is higher than the last one that the SKU got.
func (c *Catalog) SetTotal(ctx context.Context, sku string, total, version int64) (_ *Stock, applied bool, _ error) {
	request := &inventoryv1.SetTotalRequest{Catalog: c.name, Sku: sku, Total: &total, Version: version}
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
}

// SetOnHand sets a SKU's total from a count of its shelf, corrected for the units that have left
// or reached the shelf since. A count that is outdated or repeated is not applied.
func (c *Catalog) SetOnHand(ctx context.Context, count ShelfCount) (_ *Stock, applied bool, _ error) {
	request := &inventoryv1.SetTotalRequest{
		Catalog: c.name, Sku: count.SKU, OnHand: &count.OnHand, CountTime: timestampOrNil(count.Time), Version: count.Version,
	}
	response, err := call(ctx, c.client, idempotent, "", c.client.api.SetTotal, request)
	return response.GetStock(), response.GetApplied(), err
}

// SetRules changes the given rules of a SKU and leaves the others. It is never sent twice.
func (c *Catalog) SetRules(ctx context.Context, sku string, rules ...Rule) (*Stock, error) {
	request := c.rulesRequest(rules)
	request.Sku = sku
	response, err := call(ctx, c.client, notIdempotent, "", c.client.api.SetRules, request)
	return response.GetStock(), err
}

// SetRulesOnSKUs is [Catalog.SetRules] for up to 1,000 SKUs, in one atomic step. It returns the
// number of SKUs.
func (c *Catalog) SetRulesOnSKUs(ctx context.Context, skus []string, rules ...Rule) (matched int64, _ error) {
	request := c.rulesRequest(rules)
	request.Skus = skus
	response, err := call(ctx, c.client, notIdempotent, "", c.client.api.SetRules, request)
	return response.GetMatched(), err
}

// SetRulesOnPrefix is [Catalog.SetRules] for every SKU that starts with prefix, in steps of 1,000.
// It returns the number of SKUs. The empty prefix matches all.
func (c *Catalog) SetRulesOnPrefix(ctx context.Context, prefix string, rules ...Rule) (matched int64, _ error) {
	request := c.rulesRequest(rules)
	request.Prefix = &prefix
	response, err := callUntimed(ctx, c.client, notIdempotent, "", c.client.api.SetRules, request)
	return response.GetMatched(), err
}

func (c *Catalog) rulesRequest(rules []Rule) *inventoryv1.SetRulesRequest {
	change := collect(rules)
	return &inventoryv1.SetRulesRequest{Catalog: c.name, Rules: change.GetRules(), UpdateMask: change.GetUpdateMask()}
}

// DeleteStock removes a SKU. The SKU must have no held or sold units and no waiters, and must not
// be the pool of another. It is never sent twice.
func (c *Catalog) DeleteStock(ctx context.Context, sku string) error {
	_, err := call(ctx, c.client, notIdempotent, "", c.client.api.DeleteStock, &inventoryv1.DeleteStockRequest{Catalog: c.name, Sku: sku})
	return err
}

// ListStock yields every SKU in byte order, fetching pages as it goes.
func (c *Catalog) ListStock(ctx context.Context) iter.Seq2[*Stock, error] {
	return c.ListPrefix(ctx, "")
}

// ListPrefix is [Catalog.ListStock] for the SKUs that start with prefix.
func (c *Catalog) ListPrefix(ctx context.Context, prefix string) iter.Seq2[*Stock, error] {
	return pages(func(token string) ([]*Stock, string, error) {
		request := &inventoryv1.ListStockRequest{Catalog: c.name, Prefix: prefix, PageSize: inventory.MaxPageSize, PageToken: token}
		response, err := call(ctx, c.client, readOnly, "", c.client.api.ListStock, request)
		return response.GetStocks(), response.GetNextPageToken(), err
	})
}
