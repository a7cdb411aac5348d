package client

import (
	"context"
	"iter"

	"google.golang.org/grpc"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// WatchStock yields the counts of up to 1,000 SKUs, then the latest counts of those
// that change, until ctx ends. A slow reader skips states. When the stream breaks
// it resumes on any replica and yields all of the SKUs again.
func (c *Catalog) WatchStock(ctx context.Context, skus ...string) iter.Seq2[[]*Stock, error] {
	return func(yield func([]*Stock, error) bool) {
		open := c.stockOpener(&inventoryv1.WatchStockRequest{Catalog: c.name, Skus: skus})
		relay(ctx, c.client, true, open, (*StockChanges).GetStocks, yield)
	}
}

// WatchPrefix is [Catalog.WatchStock] for every SKU that starts with prefix, including those
// created later. The empty prefix means the whole catalog.
//
// To keep a local copy, do this for each update: empty the copy if Restart is set, store Stocks,
// and remove Deleted. The copy is complete after each update that does not have More set.
func (c *Catalog) WatchPrefix(ctx context.Context, prefix string) iter.Seq2[*StockChanges, error] {
	return func(yield func(*StockChanges, error) bool) {
		open := c.stockOpener(&inventoryv1.WatchStockRequest{Catalog: c.name, Prefix: &prefix})
		relay(ctx, c.client, true, open, func(changes *StockChanges) *StockChanges { return changes }, yield)
	}
}

func (c *Catalog) stockOpener(request *inventoryv1.WatchStockRequest) opener[StockChanges] {
	return func(ctx context.Context) (grpc.ServerStreamingClient[StockChanges], error) {
		return c.client.api.WatchStock(ctx, request)
	}
}
