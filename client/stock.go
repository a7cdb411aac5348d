package client

import (
	"context"
	"iter"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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

// ListSKUs is [Catalog.ListStock] for the named SKUs. It yields each once, in byte order, and leaves
// out those that are unknown. It makes one call for every 1,000.
func (c *Catalog) ListSKUs(ctx context.Context, skus ...string) iter.Seq2[*Stock, error] {
	skus = slices.Compact(slices.Sorted(slices.Values(skus)))
	return func(yield func(*Stock, error) bool) {
		for names := range slices.Chunk(skus, inventory.MaxPageSize) {
			request := &inventoryv1.ListStockRequest{Catalog: c.name, Skus: names, PageSize: 1}
			response, err := call(ctx, c.client, readOnly, "", c.client.listNamed, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, stock := range response.GetStocks() {
				if !yield(stock, nil) {
					return
				}
			}
		}
	}
}

// listNamed makes one attempt of a ListStock that names its SKUs. A replica of the previous release
// ignores the names and sends the catalog's first page, which a page size of one keeps cheap. That
// answer becomes an error that is retried, so that another replica can be asked.
func (c *Client) listNamed(ctx context.Context, request *inventoryv1.ListStockRequest, options ...grpc.CallOption) (*inventoryv1.ListStockResponse, error) {
	response, err := c.api.ListStock(ctx, request, options...)
	stocks := response.GetStocks()
	if response.GetNextPageToken() != "" || len(stocks) > 0 && !slices.Contains(request.GetSkus(), stocks[0].GetSku()) {
		return nil, status.Error(codes.Unavailable, "the replica is too old to list SKUs by name")
	}
	return response, err
}
