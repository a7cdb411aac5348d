package client

import (
	"context"
	"iter"
	"slices"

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

// SeatMap is a snapshot of a SKU's seats. The SDK never modifies one that it has yielded.
type SeatMap struct {
	Stock *Stock
	// Rows are all of the rows, best first.
	Rows []RowMap
}

// RowMap says which seats of a row are free.
type RowMap struct {
	Row
	// Free has a bit for each seat, as in the API's RowMap.
	Free []byte
}

// IsFree reports whether the row has this seat, and it is neither held nor sold.
func (r RowMap) IsFree(number int32) bool {
	bit := int(number) - 1
	return bit >= 0 && bit/8 < len(r.Free) && r.Free[bit/8]>>(bit%8)&1 == 1
}

// WatchSeats yields the whole map of a seated SKU, and again whenever it changes,
// until ctx ends. Only the rows that change cross the network. A slow reader skips
// states, and a stream that breaks resumes on any replica.
func (c *Catalog) WatchSeats(ctx context.Context, sku string) iter.Seq2[*SeatMap, error] {
	return func(yield func(*SeatMap, error) bool) {
		var rows []RowMap
		open := func(ctx context.Context) (grpc.ServerStreamingClient[inventoryv1.WatchSeatsResponse], error) {
			rows = nil // The SKU may have been made anew, with fewer rows.
			return c.client.api.WatchSeats(ctx, &inventoryv1.WatchSeatsRequest{Catalog: c.name, Sku: sku})
		}
		relay(ctx, c.client, true, open, func(changes *inventoryv1.WatchSeatsResponse) *SeatMap {
			if rows = slices.Clone(rows); rows == nil {
				rows = make([]RowMap, len(changes.GetRows()))
			}
			for _, row := range changes.GetRows() {
				rows[row.GetIndex()] = RowMap{Row{row.GetName(), row.GetSeats()}, row.GetFree()}
			}
			return &SeatMap{Stock: changes.GetStock(), Rows: rows}
		}, yield)
	}
}
