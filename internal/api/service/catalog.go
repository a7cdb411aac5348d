package service

import (
	"cmp"
	"context"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// UpdateCatalog sets the rules and retention of a whole catalog.
func (s *Service) UpdateCatalog(ctx context.Context, req *pb.UpdateCatalogRequest) (*pb.UpdateCatalogResponse, error) {
	rules, badRules := parseRules(req.GetRules())
	retention, badRetention := parseRetention("retention", req.GetRetention())
	saleRetention, badSaleRetention := parseRetention("sale_retention", req.GetSaleRetention())
	want := &inventory.Catalog{Rules: rules, Retention: retention, SaleRetention: saleRetention}
	set, badMask := parseMask(req.GetUpdateMask(), inventory.FieldRules|inventory.FieldRetentions, want)
	if set == 0 && badMask == nil && (req.GetRules() != nil || req.GetRetention() != nil || req.GetSaleRetention() != nil) {
		badMask = errMaskRequired
	}
	var err error
	if want.Name, err = parseCatalog(req.GetCatalog(), badRules, badRetention, badSaleRetention, badMask, inventory.CheckReason(req.GetReason())); err != nil {
		return nil, status.Of(err)
	}
	if set&inventory.FieldRetentions != 0 && !s.config.IsAdmin(ctx) {
		return nil, status.OfCall(ctx, inventory.Errorf(inventory.ReasonPermissionDenied, "setting a retention needs a token with the role admin"))
	}
	catalog, err := s.store.UpdateCatalog(ctx, want, set, req.GetMustExist(), s.note(ctx, req.GetReason()))
	return respond(&pb.UpdateCatalogResponse{Catalog: catalogProto(&catalog)}, status.OfCall(ctx, err))
}

// ListCatalogs lists the catalogs that the caller may see.
func (s *Service) ListCatalogs(ctx context.Context, req *pb.ListCatalogsRequest) (*pb.ListCatalogsResponse, error) {
	page, err := parsePage(req.GetPageSize(), req.GetPageToken())
	if err := cmp.Or(err, inventory.CheckCatalogPrefix(req.GetPrefix())); err != nil {
		return nil, status.Of(err)
	}
	catalogs, next, err := s.store.ListCatalogs(ctx, req.GetPrefix(), page, func(name string) bool { return s.config.Allows(ctx, name) })
	return respond(&pb.ListCatalogsResponse{Catalogs: each(catalogs, catalogProto), NextPageToken: next}, status.OfCall(ctx, err))
}

// DeleteCatalog removes a catalog.
func (s *Service) DeleteCatalog(ctx context.Context, req *pb.DeleteCatalogRequest) (*pb.DeleteCatalogResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), inventory.CheckReason(req.GetReason()))
	if err == nil {
		err = s.store.DeleteCatalog(ctx, catalog, req.GetForce(), s.note(ctx, req.GetReason()))
	}
	return respond(&pb.DeleteCatalogResponse{}, status.OfCall(ctx, err))
}

// GetMemory says how much memory Redis uses.
func (s *Service) GetMemory(ctx context.Context, _ *pb.GetMemoryRequest) (*pb.GetMemoryResponse, error) {
	used, limit, err := s.store.Memory(ctx)
	return respond(&pb.GetMemoryResponse{UsedBytes: used, LimitBytes: limit}, status.OfCall(ctx, err))
}
