package service

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// InitStock creates a SKU.
func (s *Service) InitStock(ctx context.Context, req *pb.InitStockRequest) (*pb.InitStockResponse, error) {
	want, err := parseNewStock(req)
	catalog, err := parseCatalog(req.GetCatalog(), err)
	if err != nil {
		return nil, status.Of(err)
	}
	stock, replayed, err := s.store.InitStock(ctx, catalog, want, s.note(ctx, ""))
	return respond(&pb.InitStockResponse{Stock: stockProto(&stock), Created: !replayed}, status.OfCall(ctx, err))
}

// GetSold returns a SKU's counts.
func (s *Service) GetSold(ctx context.Context, req *pb.GetSoldRequest) (*pb.GetSoldResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), checkSKU(req.GetSku()))
	if err != nil {
		return nil, status.Of(err)
	}
	stock, err := s.store.GetStock(ctx, catalog, req.GetSku())
	return respond(&pb.GetSoldResponse{
		Sold: stock.Sold, Held: stock.Held, Available: stock.Available, Total: stock.Total, Shortfall: stock.Shortfall(),
		Waiting: stock.Waiting, Shipped: stock.Shipped, OnHand: stock.OnHand(),
	}, status.OfCall(ctx, err))
}

// AdjustStock adds or removes units.
func (s *Service) AdjustStock(ctx context.Context, req *pb.AdjustStockRequest) (*pb.AdjustStockResponse, error) {
	delta := inventory.Delta{SKU: req.GetSku(), Units: req.GetDelta()}
	a, invalid := &inventory.Adjustment{Deltas: []inventory.Delta{delta}, Expected: req.ExpectedAvailable}, delta.Check()
	if earlier := req.GetRevertTo(); earlier != nil {
		at, badTime := parseShelfTime("revert_to.time", earlier.GetTime())
		a.RevertTo, invalid = &inventory.EarlierCount{Time: at, OfShelf: earlier.GetShelfCount()}, cmp.Or(delta.CheckAllowingZero(), badTime)
	}
	stocks, replayed, err := s.adjust(ctx, req, a, invalid)
	if err != nil {
		return nil, err
	}
	return &pb.AdjustStockResponse{Stock: stocks[0], Replayed: replayed}, nil
}

// BatchAdjustStock adjusts several SKUs, all or none.
func (s *Service) BatchAdjustStock(ctx context.Context, req *pb.BatchAdjustStockRequest) (*pb.BatchAdjustStockResponse, error) {
	deltas := make([]inventory.Delta, len(req.GetAdjustments()))
	for i, line := range req.GetAdjustments() {
		deltas[i] = inventory.Delta{SKU: line.GetSku(), Units: line.GetDelta()}
	}
	deltas, err := inventory.MergeDeltas(deltas)
	stocks, replayed, err := s.adjust(ctx, req, &inventory.Adjustment{Deltas: deltas}, err)
	return respond(&pb.BatchAdjustStockResponse{Stocks: stocks, Replayed: replayed}, err)
}

type adjustmentRequest interface {
	GetCatalog() string
	GetRequestId() string
	GetReason() string
	GetEffectiveTime() *timestamppb.Timestamp
	GetAllowShortfall() bool
}

// adjust fills in the rest of an adjustment from its request, and makes it if that and its lines are valid.
func (s *Service) adjust(ctx context.Context, req adjustmentRequest, a *inventory.Adjustment, badLines error) (_ []*pb.Stock, replayed bool, _ error) {
	var badTime error
	a.RequestID, a.AllowShortfall, a.Note = req.GetRequestId(), req.GetAllowShortfall(), s.note(ctx, req.GetReason())
	a.Effective, badTime = parseShelfTime("effective_time", req.GetEffectiveTime())
	catalog, err := parseCatalog(req.GetCatalog(), badLines, a.Check(), badTime)
	if err != nil {
		return nil, false, status.Of(err)
	}
	stocks, replayed, err := s.store.AdjustStock(ctx, catalog, a)
	return each(stocks, stockProto), replayed, status.OfCall(ctx, err)
}

// SetTotal sets a SKU's total from a system of record.
func (s *Service) SetTotal(ctx context.Context, req *pb.SetTotalRequest) (*pb.SetTotalResponse, error) {
	recount, err := parseRecount(req)
	catalog, err := parseCatalog(req.GetCatalog(), err, inventory.CheckReason(req.GetReason()))
	if err != nil {
		return nil, status.Of(err)
	}
	stock, late, err := s.store.SetTotal(ctx, catalog, recount, s.note(ctx, req.GetReason()))
	return respond(&pb.SetTotalResponse{Stock: stockProto(&stock), Applied: !late}, status.OfCall(ctx, err))
}

// AddRows appends rows to a seated SKU.
func (s *Service) AddRows(ctx context.Context, req *pb.AddRowsRequest) (*pb.AddRowsResponse, error) {
	rows := newRows(req.GetRows())
	seats, err := inventory.NormalizeRows(rows)
	catalog, err := parseCatalog(req.GetCatalog(), checkSKU(req.GetSku()), err)
	if err != nil {
		return nil, status.Of(err)
	}
	stock, replayed, err := s.store.AddRows(ctx, catalog, req.GetSku(), rows, seats, s.note(ctx, ""))
	return respond(&pb.AddRowsResponse{Stock: stockProto(&stock), Added: !replayed}, status.OfCall(ctx, err))
}

// SetRules changes the rules of one SKU or many.
func (s *Service) SetRules(ctx context.Context, req *pb.SetRulesRequest) (*pb.SetRulesResponse, error) {
	rules, badRules := parseRules(req.GetRules())
	set, badMask := parseMask(req.GetUpdateMask(), inventory.FieldRules, &inventory.Catalog{Rules: rules})
	if set == 0 {
		badMask = cmp.Or(badMask, errMaskRequired)
	}
	skus, badSKUs := parseRuleTargets(req)
	catalog, err := parseCatalog(req.GetCatalog(), badSKUs, badRules, badMask, inventory.CheckReason(req.GetReason()))
	if err != nil {
		return nil, status.Of(err)
	}
	change := store.RuleChange{Rules: rules, Set: set, Note: s.note(ctx, req.GetReason())}
	if req.Prefix != nil {
		matched, err := s.store.SetRulesByPrefix(ctx, catalog, req.GetPrefix(), change)
		return respond(&pb.SetRulesResponse{Matched: matched}, status.OfCall(ctx, err))
	}
	stock, err := s.store.SetRules(ctx, catalog, skus, change)
	response := &pb.SetRulesResponse{Matched: int64(len(skus))}
	if req.GetSku() != "" {
		response.Stock = stockProto(&stock)
	}
	return respond(response, status.OfCall(ctx, err))
}

// parseRuleTargets returns the SKUs that a SetRules names. For a prefix it returns none.
func parseRuleTargets(req *pb.SetRulesRequest) ([]string, error) {
	one, many, prefix := req.GetSku() != "", len(req.GetSkus()) > 0, req.Prefix != nil
	switch {
	case one && many, one && prefix, many && prefix:
		return nil, inventory.Invalidf("give only one of sku, skus and prefix")
	case prefix:
		return nil, inventory.CheckPrefix(req.GetPrefix())
	case many:
		return parseSKUs(req.GetSkus(), inventory.MaxRuledSKUs)
	}
	return []string{req.GetSku()}, checkSKU(req.GetSku())
}

// ListStock lists a catalog's SKUs.
func (s *Service) ListStock(ctx context.Context, req *pb.ListStockRequest) (*pb.ListStockResponse, error) {
	if len(req.GetSkus()) > 0 {
		return s.listNamed(ctx, req)
	}
	page, err := parsePage(req.GetPageSize(), req.GetPageToken())
	catalog, err := parseCatalog(req.GetCatalog(), err, inventory.CheckPrefix(req.GetPrefix()))
	if err != nil {
		return nil, status.Of(err)
	}
	stocks, next, err := s.store.ListStock(ctx, catalog, req.GetPrefix(), page)
	return respond(&pb.ListStockResponse{Stocks: each(stocks, stockProto), NextPageToken: next}, status.OfCall(ctx, err))
}

func (s *Service) listNamed(ctx context.Context, req *pb.ListStockRequest) (*pb.ListStockResponse, error) {
	skus, err := parseSKUs(req.GetSkus(), inventory.MaxPageSize)
	if req.GetPrefix() != "" || req.GetPageToken() != "" {
		err = inventory.Invalidf("skus cannot go with prefix or page_token: the named SKUs come in one page")
	}
	catalog, err := parseCatalog(req.GetCatalog(), err)
	if err != nil {
		return nil, status.Of(err)
	}
	stocks, err := s.store.GetStocks(ctx, catalog, skus)
	return respond(&pb.ListStockResponse{Stocks: each(stocks, stockProto)}, status.OfCall(ctx, err))
}

// DeleteStock removes a SKU that nothing needs.
func (s *Service) DeleteStock(ctx context.Context, req *pb.DeleteStockRequest) (*pb.DeleteStockResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), checkSKU(req.GetSku()))
	if err == nil {
		err = s.store.DeleteStock(ctx, catalog, req.GetSku(), s.note(ctx, ""))
	}
	return respond(&pb.DeleteStockResponse{}, status.OfCall(ctx, err))
}
