package checker

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the calls about SKUs and rules, and what their answers claim.

// These are the values of Step.Rule.
const (
	buyerLimit    = "per_buyer_limit"
	openTime      = "open_time"
	closeTime     = "close_time"
	paused        = "paused"
	retention     = "retention"
	saleRetention = "sale_retention"
)

// showsStock returns an answer that claims that some SKUs had these counts and rules, all at one moment.
func showsStock(stocks ...*pb.Stock) answer {
	return answer{text: func() string { return fmt.Sprint(stocks) }, check: func(snap *snapshot) error {
		for _, s := range stocks {
			if err := snap.agreesWith(s); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (p *player) initStock(s Step) []answer {
	request, total := &pb.InitStockRequest{Catalog: p.catalog, Sku: s.SKU, DrawsFrom: itemsOf(s.Lines)}, s.N
	for i, seats := range s.Rows {
		request.Rows, total = append(request.Rows, &pb.Row{Name: fmt.Sprint(i + 1), Seats: seats}), total+int64(seats)
	}
	request.Quantity = &total
	response, err := p.api(s).InitStock(p.ctx, request)
	if err != nil {
		return rejection(err)
	}
	a := showsStock(response.GetStock())
	if response.GetCreated() {
		s.at = p.warehouse.now
		a.step, a.mustLog = s, []eventTest{func(e *pb.Event) bool {
			return about(pb.EventKind_EVENT_KIND_STOCK_CREATED, s.SKU)(e) && e.GetDelta() == total && sameUnits(e.GetStock().GetDrawsFrom(), request.GetDrawsFrom())
		}}
	}
	return []answer{a}
}

func (p *player) deleteStock(s Step) []answer {
	if _, err := p.api(s).DeleteStock(p.ctx, &pb.DeleteStockRequest{Catalog: p.catalog, Sku: s.SKU}); err != nil {
		return rejection(err)
	}
	return []answer{{text: func() string { return "deleted" }, mustLog: []eventTest{about(pb.EventKind_EVENT_KIND_STOCK_DELETED, s.SKU)}}}
}

// rules sets every rule to the step's value. The mask from maskOf selects the one that applies.
func (p *player) rules(s Step) *pb.Rules {
	rules := &pb.Rules{PerBuyerLimit: s.N, Paused: s.N > 0}
	if s.Ms != 0 {
		rules.OpenTime = timestamppb.New(p.now.Add(s.Ms.duration()))
		rules.CloseTime = rules.GetOpenTime()
	}
	return rules
}

func maskOf(s Step) *fieldmaskpb.FieldMask {
	if s.Rule == retention || s.Rule == saleRetention {
		return &fieldmaskpb.FieldMask{Paths: []string{s.Rule}}
	}
	return &fieldmaskpb.FieldMask{Paths: []string{"rules." + s.Rule}}
}

func (p *player) setRules(s Step) []answer {
	response, err := p.api(s).SetRules(p.ctx, &pb.SetRulesRequest{Catalog: p.catalog, Sku: s.SKU, Rules: p.rules(s), UpdateMask: maskOf(s)})
	if err != nil {
		return rejection(err)
	}
	a := showsStock(response.GetStock())
	a.mayLog = about(pb.EventKind_EVENT_KIND_RULES_SET, s.SKU)
	return []answer{a}
}

func (p *player) updateCatalog(s Step) []answer {
	_, err := p.api(s).UpdateCatalog(p.ctx, &pb.UpdateCatalogRequest{
		Catalog: p.catalog, Rules: p.rules(s), Retention: s.Ms.orNil(), SaleRetention: s.Ms.orNil(), UpdateMask: maskOf(s),
	})
	if err != nil {
		return []answer{{failed: err}}
	}
	return []answer{{mayLog: about(pb.EventKind_EVENT_KIND_CATALOG_UPDATED, "")}}
}

func (p *player) listStock(s Step) []answer {
	response, err := p.api(s).ListStock(p.ctx, &pb.ListStockRequest{Catalog: p.catalog, Skus: s.SKUs})
	if err != nil {
		return []answer{{failed: err}}
	}
	var answers []answer
	var listed []string
	for _, stock := range response.GetStocks() {
		listed = append(listed, stock.GetSku())
		answers = append(answers, answer{text: textOf(stock), check: func(snap *snapshot) error {
			if err := snap.checkSwept(); err != nil {
				return err
			}
			return snap.agreesWith(stock)
		}})
	}
	if len(p.group) > 1 {
		return answers // A listing is not atomic, so other calls may create or delete SKUs during it.
	}
	return append(answers, answer{check: func(snap *snapshot) error {
		skus := slices.DeleteFunc(slices.Sorted(maps.Keys(snap.stocks)), func(sku string) bool { return len(s.SKUs) > 0 && !slices.Contains(s.SKUs, sku) })
		if !slices.Equal(listed, skus) {
			return fmt.Errorf("ListStock has %v, and the ledger has %v", listed, skus)
		}
		return nil
	}})
}
