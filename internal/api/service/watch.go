package service

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/watch"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// WatchStock streams the counts of some SKUs, or of all that have a prefix.
func (s *Service) WatchStock(req *pb.WatchStockRequest, stream pb.InventoryService_WatchStockServer) error {
	skus, err := parseSKUs(req.GetSkus(), inventory.MaxWatchedSKUs)
	if req.Prefix != nil {
		err = inventory.CheckPrefix(req.GetPrefix())
		if len(req.GetSkus()) > 0 {
			err = inventory.Invalidf("give skus or prefix, not both")
		}
	}
	catalog, err := parseCatalog(req.GetCatalog(), err)
	if err != nil {
		return status.Of(err)
	}
	return s.stream(stream.Context(), func(ctx context.Context) error {
		if req.Prefix != nil {
			return s.store.Watches.Prefix(ctx, catalog, req.GetPrefix(), func(u *watch.Update) error {
				return stream.Send(&pb.WatchStockResponse{Stocks: each(u.Stocks, stockProto), Deleted: u.Deleted, Restart: u.Restart, More: u.More})
			})
		}
		return s.store.Watches.SKUs(ctx, catalog, skus, func(stocks []inventory.Stock) error {
			return stream.Send(&pb.WatchStockResponse{Stocks: each(stocks, stockProto)})
		})
	})
}

// WatchSeats streams a seat map.
func (s *Service) WatchSeats(req *pb.WatchSeatsRequest, stream pb.InventoryService_WatchSeatsServer) error {
	catalog, err := parseCatalog(req.GetCatalog(), checkSKU(req.GetSku()))
	if err != nil {
		return status.Of(err)
	}
	return s.stream(stream.Context(), func(ctx context.Context) error {
		return s.store.Watches.Seats(ctx, catalog, req.GetSku(), func(seats *inventory.SeatMap) error {
			return stream.Send(&pb.WatchSeatsResponse{Rows: each(seats.Rows, rowProto), Stock: stockProto(&seats.Stock)})
		})
	})
}
