package service

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file turns the parts of requests into checked domain values.

// parseCatalog returns a catalog's name, or the first error among its own and those of the other fields.
func parseCatalog(name string, others ...error) (string, error) {
	return cmp.Or(name, inventory.DefaultCatalog), cmp.Or(inventory.CheckCatalog(name), cmp.Or(others...))
}

func checkSKU(sku string) error { return inventory.CheckText("sku", sku) }

func checkID(id string) error { return inventory.CheckText("reservation_id", id) }

func checkTotal(field string, total *int64) error {
	if total == nil {
		return inventory.Invalidf("%s is required; zero is a valid value", field)
	}
	return inventory.CheckCount(field, *total, 0)
}

func parseTime(field string, t *timestamppb.Timestamp) (inventory.Time, error) {
	if t == nil {
		return 0, nil
	}
	if !t.IsValid() || t.AsTime().UnixMilli() <= 0 {
		return 0, inventory.Invalidf("%s must be after 1970-01-01 and before the year 10000", field)
	}
	return inventory.Time(t.AsTime().UnixMilli()), nil
}

// parseShelfTime returns the time of a count or a movement, to the microsecond. It is zero if t is unset.
func parseShelfTime(field string, t *timestamppb.Timestamp) (time.Time, error) {
	if _, err := parseTime(field, t); t == nil || err != nil {
		return time.Time{}, err
	}
	return t.AsTime().Truncate(time.Microsecond), nil
}

// parseDuration returns d rounded up to milliseconds, if it is from 1 ms to most.
func parseDuration(d *durationpb.Duration, most time.Duration) (time.Duration, bool) {
	exact := d.AsDuration()
	return (exact + time.Millisecond - 1).Truncate(time.Millisecond), d.IsValid() && exact >= time.Millisecond && exact <= most
}

func parseRetention(field string, d *durationpb.Duration) (time.Duration, error) {
	retention, ok := parseDuration(d, inventory.MaxRetention)
	if !ok && (d.GetSeconds() != 0 || d.GetNanos() != 0) {
		return 0, inventory.Invalidf("%s must be 1 ms to 100 years, or zero for none", field)
	}
	return retention, nil
}

func parseRules(r *pb.Rules) (inventory.Rules, error) {
	opens, badOpen := parseTime("rules.open_time", r.GetOpenTime())
	closes, badClose := parseTime("rules.close_time", r.GetCloseTime())
	rules := inventory.Rules{
		PerBuyerLimit: r.GetPerBuyerLimit(), Open: opens, Close: closes, Paused: r.GetPaused(),
		MinPerOrder: r.GetMinPerOrder(), MaxPerOrder: r.GetMaxPerOrder(),
	}
	return rules, cmp.Or(rules.Check(), badOpen, badClose)
}

var maskPaths = map[string]inventory.Fields{
	"per_buyer_limit": inventory.FieldPerBuyerLimit,
	"open_time":       inventory.FieldOpen,
	"close_time":      inventory.FieldClose,
	"paused":          inventory.FieldPaused,
	"min_per_order":   inventory.FieldMinPerOrder,
	"max_per_order":   inventory.FieldMaxPerOrder,
}

// errMaskRequired answers an update that would silently do nothing, such as paused: false alone.
var errMaskRequired = inventory.Invalidf("update_mask is required to clear a setting: name it there, such as paused")

// parseMask returns the fields that an update sets: those of its mask, or else those that are not zero.
func parseMask(mask *fieldmaskpb.FieldMask, all inventory.Fields, values *inventory.Catalog) (inventory.Fields, error) {
	var set inventory.Fields
	if len(mask.GetPaths()) == 0 {
		rules := values.Rules
		for i, given := range []bool{ // These are in the order of inventory.Fields.
			rules.PerBuyerLimit != 0, rules.Open != 0, rules.Close != 0, rules.Paused, rules.MinPerOrder != 0, rules.MaxPerOrder != 0,
			values.Retention != 0, values.SaleRetention != 0,
		} {
			if given {
				set |= 1 << i
			}
		}
	}
	for _, path := range mask.GetPaths() {
		fields := maskPaths[strings.TrimPrefix(path, "rules.")]
		switch path {
		case "*":
			fields = all
		case "rules":
			fields = inventory.FieldRules
		case "retention":
			fields = all & inventory.FieldRetention
		case "sale_retention":
			fields = all & inventory.FieldSaleRetention
		}
		if fields == 0 {
			return 0, inventory.Invalidf("update_mask has the unknown path %.64q; the rules are %s",
				path, strings.Join(slices.Sorted(maps.Keys(maskPaths)), ", "))
		}
		set |= fields
	}
	return set, nil
}

func parsePage(size int32, token string) (inventory.Page, error) {
	if size < 0 {
		return inventory.Page{}, inventory.Invalidf("page_size must not be negative")
	}
	return inventory.Page{Size: min(cmp.Or(int(size), inventory.DefaultPageSize), inventory.MaxPageSize), Token: token}, nil
}

// parseItems copies lines into room, which must be long enough.
func parseItems(items []*pb.Item, room []inventory.Item) []inventory.Item {
	for i, item := range items {
		line := &room[i]
		line.SKU, line.Quantity, line.Alternatives, line.Split = item.GetSku(), item.GetQuantity(), item.GetAlternatives(), item.GetSplit()
		for _, seat := range item.GetSeats() {
			line.Seats = append(line.Seats, inventory.Seat{Row: seat.GetRow(), Number: seat.GetNumber(), Label: seat.GetLabel()})
		}
	}
	return room[:len(items):len(items)]
}

func newItems(items []*pb.Item) []inventory.Item {
	return parseItems(items, make([]inventory.Item, len(items)))
}

func newRows(all []*pb.Row) (rows []inventory.Row) {
	for _, row := range all {
		rows = append(rows, inventory.Row{Name: row.GetName(), Seats: row.GetSeats(), Labels: row.GetLabels(), Aisles: row.GetAisles()})
	}
	return rows
}

// parseOrder overwrites an order, whose lines go into room, and returns its catalog.
func parseOrder(req *pb.ReserveRequest, retry bool, room []inventory.Item, order *inventory.Order) (string, error) {
	*order = inventory.Order{
		ID: req.GetReservationId(), Items: parseItems(req.GetItems(), room), Buyer: req.GetBuyerId(),
		Replaces: req.GetReplaces(), Metadata: req.GetMetadata(), Retry: retry || req.GetIsRetry(),
		FromHold: req.GetFromHold(), Override: req.GetOverride(),
	}
	var ok bool
	if req.GetHold() != nil {
		if order.Hold, ok = parseDuration(req.GetHold(), inventory.MaxHold); !ok {
			return "", inventory.Invalidf("hold must be 1 ms to 365 days; leave it unset for a sale at once")
		}
	}
	if req.GetWait() != nil {
		if order.Wait, ok = parseDuration(req.GetWait(), inventory.MaxHold); !ok {
			return "", inventory.Invalidf("wait must be 1 ms to 365 days; leave it unset for an answer at once")
		}
	}
	if exchange := req.GetExchange(); exchange != nil {
		effective, err := parseShelfTime("exchange.effective_time", exchange.GetEffectiveTime())
		if err != nil {
			return "", err
		}
		order.Exchange = &inventory.Exchange{ID: exchange.GetReservationId(), Items: newItems(exchange.GetItems()), Shipped: exchange.GetShipped(), Effective: effective}
	}
	return parseCatalog(req.GetCatalog(), order.Normalize())
}

func parseNewStock(req *pb.InitStockRequest) (*inventory.NewStock, error) {
	rules, badRules := parseRules(req.GetRules())
	stock := &inventory.NewStock{SKU: req.GetSku(), Total: req.GetQuantity(), Rules: rules, Pools: newItems(req.GetDrawsFrom()), Rows: newRows(req.GetRows())}
	err := cmp.Or(checkSKU(stock.SKU), badRules, stock.Normalize())
	switch {
	case len(stock.Rows) == 0:
		return stock, cmp.Or(err, checkTotal("quantity", req.Quantity))
	case err == nil && req.Quantity != nil && req.GetQuantity() != stock.Total:
		return nil, inventory.Invalidf("quantity must be the sum of the rows, %d, or be left out", stock.Total)
	}
	return stock, err
}

func parseRecount(req *pb.SetTotalRequest) (*inventory.Recount, error) {
	recount := &inventory.Recount{SKU: req.GetSku(), Units: req.GetTotal(), Version: req.GetVersion(), Expected: req.ExpectedTotal}
	switch {
	case req.ExpectedTotal != nil && (req.GetVersion() != 0 || req.OnHand != nil || req.GetExpectedTotal() < 0):
		return nil, inventory.Invalidf("expected_total must not be negative, and goes with total in place of version")
	case req.GetVersion() < 0 || req.GetVersion() == 0 && req.Total != nil && req.OnHand == nil && req.ExpectedTotal == nil:
		return nil, inventory.Invalidf("version must be at least 1, not %d", req.GetVersion())
	case req.OnHand == nil && req.GetCountTime() != nil:
		return nil, inventory.Invalidf("count_time goes with on_hand, not with total")
	case req.OnHand == nil:
		return recount, cmp.Or(checkSKU(recount.SKU), checkTotal("total", req.Total))
	case req.Total != nil:
		return nil, inventory.Invalidf("give total or on_hand, not both")
	case req.GetCountTime() == nil:
		return nil, inventory.Invalidf("on_hand needs count_time, or units shipped since the count would be offered again")
	}
	counted, badTime := parseShelfTime("count_time", req.GetCountTime())
	recount.Units, recount.Counted = req.GetOnHand(), counted
	return recount, cmp.Or(checkSKU(recount.SKU), checkTotal("on_hand", req.OnHand), badTime)
}

// parseSKUs returns the distinct SKUs of a list, in the order given.
func parseSKUs(all []string, most int) ([]string, error) {
	if len(all) == 0 || len(all) > most {
		return nil, inventory.Invalidf("skus must have 1 to %d entries, not %d", most, len(all))
	}
	var skus []string
	seen := map[string]bool{}
	for _, sku := range all {
		if err := inventory.CheckText("each of skus", sku); err != nil {
			return nil, err
		}
		if !seen[sku] {
			skus, seen[sku] = append(skus, sku), true
		}
	}
	return skus, nil
}
