package client

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Setting is a value for [Catalog.Update]: any [Rule], [Retention], [SaleRetention] or [MustExist].
type Setting interface {
	apply(change *inventoryv1.UpdateCatalogRequest)
}

// Rule is a value for one of the rules of a SKU or a catalog.
type Rule struct {
	path string
	set  func(*Rules)
}

func (r Rule) apply(change *inventoryv1.UpdateCatalogRequest) {
	if change.Rules == nil {
		change.Rules = new(Rules)
	}
	r.set(change.GetRules())
	mask(change, r.path)
}

// PerBuyerLimit bounds a buyer's held and sold units across all orders. Zero lifts the limit.
func PerBuyerLimit(units int64) Rule {
	return Rule{"rules.per_buyer_limit", func(r *Rules) { r.PerBuyerLimit = units }}
}

// OpenAt sets when selling starts. The zero time means at once.
func OpenAt(t time.Time) Rule {
	return Rule{"rules.open_time", func(r *Rules) { r.OpenTime = timestampOrNil(t) }}
}

// CloseAt sets when selling ends. The zero time means never.
func CloseAt(t time.Time) Rule {
	return Rule{"rules.close_time", func(r *Rules) { r.CloseTime = timestampOrNil(t) }}
}

// Paused stops or resumes selling. Holds can be confirmed during a pause.
func Paused(paused bool) Rule {
	return Rule{"rules.paused", func(r *Rules) { r.Paused = paused }}
}

type retention time.Duration

// Retention sets how long a catalog keeps finished reservations and ledger events. Zero keeps them
// for ever.
func Retention(d time.Duration) Setting { return retention(d) }

func (r retention) apply(change *inventoryv1.UpdateCatalogRequest) {
	change.Retention = durationpb.New(time.Duration(r))
	mask(change, "retention")
}

type saleRetention time.Duration

// SaleRetention keeps sales for this long after their last change, while ledger events and ended
// holds go after the [Retention]. Zero leaves sales to the retention. Without a retention, nothing
// is pruned.
func SaleRetention(d time.Duration) Setting { return saleRetention(d) }

func (r saleRetention) apply(change *inventoryv1.UpdateCatalogRequest) {
	change.SaleRetention = durationpb.New(time.Duration(r))
	mask(change, "sale_retention")
}

type mustExist struct{}

// MustExist makes [Catalog.Update] fail with [ErrNotFound] rather than create the catalog. Without
// it, pausing a mistyped name would succeed while the real sale goes on.
func MustExist() Setting { return mustExist{} }

func (mustExist) apply(change *inventoryv1.UpdateCatalogRequest) { change.MustExist = true }

// collect builds a request with the settings' values and an update mask that names them.
func collect[S Setting](settings []S) *inventoryv1.UpdateCatalogRequest {
	change := new(inventoryv1.UpdateCatalogRequest)
	for _, setting := range settings {
		setting.apply(change)
	}
	return change
}

func mask(change *inventoryv1.UpdateCatalogRequest, path string) {
	change.UpdateMask = &fieldmaskpb.FieldMask{Paths: append(change.GetUpdateMask().GetPaths(), path)}
}

func timestampOrNil(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
