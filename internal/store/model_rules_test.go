package store_test

import (
	"slices"
	"strings"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the model's changes of rules.

func updateRules(rules, from *pb.Rules, paths []string) {
	for _, path := range paths {
		switch path {
		case "rules.per_buyer_limit":
			rules.PerBuyerLimit = from.GetPerBuyerLimit()
		case "rules.open_time":
			rules.OpenTime = from.GetOpenTime()
		case "rules.close_time":
			rules.CloseTime = from.GetCloseTime()
		case "rules.paused":
			rules.Paused = from.GetPaused()
		case "rules.min_per_order":
			rules.MinPerOrder = from.GetMinPerOrder()
		case "rules.max_per_order":
			rules.MaxPerOrder = from.GetMaxPerOrder()
		}
	}
}

func (m *model) setRules(req *pb.SetRulesRequest) (*pb.SetRulesResponse, pb.ErrorReason) {
	skus := slices.Compact(slices.Sorted(slices.Values(req.GetSkus())))
	if req.GetSku() != "" {
		skus = []string{req.GetSku()}
	}
	for sku := range m.skus {
		if req.Prefix != nil && strings.HasPrefix(sku, req.GetPrefix()) {
			skus = append(skus, sku)
		}
	}
	if !m.exists || slices.ContainsFunc(skus, func(sku string) bool { return m.skus[sku] == nil }) {
		return nil, m.missing(noSKU)
	}
	for _, sku := range skus {
		updateRules(m.skus[sku].rules, req.GetRules(), req.GetUpdateMask().GetPaths())
	}
	stock, _ := m.stock(req.GetSku())
	return &pb.SetRulesResponse{Stock: stock, Matched: int64(len(skus))}, 0
}
