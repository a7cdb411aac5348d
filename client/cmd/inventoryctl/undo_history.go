package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// importHistory follows the ledger from just before an import. It knows what the import changed,
// what has happened to that since, and how much of it has been undone. An undo keeps no other
// state, and so can stop anywhere and run again.
type importHistory struct {
	id      importID
	catalog *client.Catalog
	cursor  string

	skus         map[string]*skuHistory
	catalogRules ruleHistory
	// movedAt is the effective time of the latest shipment or return, whose corrections follow it.
	movedAt *timestamppb.Timestamp
}

// skuHistory is about a SKU that the import changed, or was about to.
type skuHistory struct {
	sku   string
	rules ruleHistory
	// count is nil unless the import counted or created the SKU.
	count *countHistory
	// toCreate is the first total that the import was about to give it, until it has been created.
	toCreate *int64
	created  bool
	// adopted says that somebody has counted or set the rules of a SKU that the import created.
	adopted bool
	deleted bool
	// stock is the SKU as it was last listed.
	stock *client.Stock
}

func newImportHistory(id importID, catalog *client.Catalog, entries []journalEntry) *importHistory {
	h := &importHistory{id: id, catalog: catalog, cursor: id.cursor, skus: map[string]*skuHistory{}}
	for _, entry := range entries {
		rules := ruleHistory{original: entry.From, imported: entry.To}
		if entry.SKU == "" {
			h.catalogRules = rules
		} else {
			h.skus[entry.SKU] = &skuHistory{sku: entry.SKU, rules: rules, toCreate: entry.Created}
		}
	}
	return h
}

// catchUp reads the events since the last call.
func (h *importHistory) catchUp(ctx context.Context) error {
	err := h.read(ctx, h.cursor, math.MaxInt64, func(event *client.Event) error {
		h.see(event)
		h.cursor = event.GetCursor()
		return h.seeWriteOffs(ctx, event)
	})
	if failure, _ := errors.AsType[*client.Error](err); failure != nil && failure.Reason == inventoryv1.ErrorReason_ERROR_REASON_CURSOR_OUT_OF_RANGE {
		return withExit(exitRefused, fmt.Errorf(
			"the ledger of catalog %q no longer reaches back to the import, so it cannot be undone; import the right counts instead", h.catalog.Name()))
	} else if err != nil {
		return err
	}
	return h.findEarlierCounts(ctx)
}

// read passes on the events after a cursor and before the sequence end.
func (h *importHistory) read(ctx context.Context, cursor string, end int64, see func(*client.Event) error) error {
	events := progress.Count("Reading the ledger", "events", 0)
	defer events.Stop()
	for event, err := range h.catalog.ReadEvents(ctx, cursor) {
		if err != nil || event.GetSequence() >= end {
			return err
		}
		if err := see(event); err != nil {
			return err
		}
		events.Add()
	}
	return nil
}

func (h *importHistory) see(event *client.Event) {
	switch kind, sku := event.GetKind(), event.GetStock().GetSku(); {
	case kind == inventoryv1.EventKind_EVENT_KIND_CATALOG_UPDATED:
		h.catalogRules.see(stockfile.RulesOf(event.GetCatalog().GetRules()))
	case kind == inventoryv1.EventKind_EVENT_KIND_SHIPPED, kind == inventoryv1.EventKind_EVENT_KIND_RETURNED:
		h.movedAt = event.GetEffectiveTime()
	case kind == inventoryv1.EventKind_EVENT_KIND_TOTAL_SET && event.GetReason() == h.id.reason():
		h.skus[sku] = cmp.Or(h.skus[sku], &skuHistory{sku: sku})
		h.skus[sku].count = newCountHistory(event)
	case h.skus[sku] != nil && !h.skus[sku].deleted:
		h.seeChange(h.skus[sku], event)
	}
}

func (h *importHistory) seeChange(s *skuHistory, event *client.Event) {
	switch event.GetKind() {
	case inventoryv1.EventKind_EVENT_KIND_STOCK_CREATED:
		if s.created = s.toCreate != nil && *s.toCreate == event.GetDelta(); s.created {
			s.count = newCountHistory(event)
		}
		s.toCreate = nil
	case inventoryv1.EventKind_EVENT_KIND_STOCK_DELETED:
		s.deleted = s.toCreate == nil
	case inventoryv1.EventKind_EVENT_KIND_RULES_SET:
		s.adopted = s.created
		s.rules.see(stockfile.RulesOf(event.GetStock().GetRules()))
	case inventoryv1.EventKind_EVENT_KIND_TOTAL_SET:
		if s.adopted = s.created; s.count != nil {
			s.count.superseded = true
		}
	case inventoryv1.EventKind_EVENT_KIND_STOCK_ADJUSTED:
		switch {
		case s.count == nil || s.count.superseded:
		case event.GetRequestId() == s.count.requestID(h.id):
			s.count.seeUndo(event)
		case event.GetRequestId() == "":
			s.count.correct(event.GetDelta(), h.movedAt)
		default:
			s.count.correct(event.GetDelta()-cmp.Or(event.GetRequestedDelta(), event.GetDelta()), event.GetEffectiveTime())
		}
	}
}

// seeWriteOffs notes the totals that fell by less than was written off, those of pools included.
func (h *importHistory) seeWriteOffs(ctx context.Context, event *client.Event) error {
	if !slices.ContainsFunc(event.GetWrittenOff(), func(fell *inventoryv1.Item) bool { return h.countOf(fell.GetSku()) != nil }) {
		return nil
	}
	returned := map[string]int64{}
	for _, item := range event.GetReturned() {
		returned[item.GetSku()] = item.GetQuantity()
	}
	asked := maps.Clone(returned)
	for stock, err := range h.catalog.ListSKUs(ctx, slices.Collect(maps.Keys(returned))...) {
		if err != nil {
			return err
		}
		for _, pool := range stock.GetDrawsFrom() {
			asked[pool.GetSku()] += pool.GetQuantity() * returned[stock.GetSku()]
		}
	}
	for _, fell := range event.GetWrittenOff() {
		if count := h.countOf(fell.GetSku()); count != nil {
			count.correct(max(0, asked[fell.GetSku()]-fell.GetQuantity()), event.GetEffectiveTime())
		}
	}
	return nil
}

// countOf returns the import's count of a SKU, or nil.
func (h *importHistory) countOf(sku string) *countHistory {
	if s := h.skus[sku]; s != nil {
		return s.count
	}
	return nil
}

// findEarlierCounts finds the count before the import's, for each SKU that has late movements. It
// has to read the ledger from its start. A count that has been pruned is taken to be older than they are.
func (h *importHistory) findEarlierCounts(ctx context.Context) error {
	wanted, end := map[string]*countHistory{}, int64(0)
	for sku, s := range h.skus {
		if s.count != nil && len(s.count.late) > 0 && !s.count.searched && !s.count.superseded {
			wanted[sku], end, s.count.searched = s.count, max(end, s.count.sequence), true
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	return h.read(ctx, "", end, func(event *client.Event) error {
		counts := event.GetKind() == inventoryv1.EventKind_EVENT_KIND_TOTAL_SET || event.GetKind() == inventoryv1.EventKind_EVENT_KIND_STOCK_CREATED
		if count := wanted[event.GetStock().GetSku()]; counts && count != nil && event.GetSequence() < count.sequence {
			count.earlier = countTime(event)
		}
		return nil
	})
}

// countTime returns the time up to which movements are in a count or a creation.
func countTime(event *client.Event) time.Time {
	if at := event.GetEffectiveTime(); at != nil {
		return at.AsTime()
	}
	return lastMicrosecond(event)
}

// lastMicrosecond returns the latest time at which an event may have happened. The ledger keeps
// milliseconds, and shelves keep microseconds.
func lastMicrosecond(event *client.Event) time.Time {
	return event.GetTime().AsTime().Add(time.Millisecond - time.Microsecond)
}

// ruleHistory is about the rules of a SKU or a catalog.
type ruleHistory struct {
	// original and imported differ in the rules that are still to be restored.
	original, imported stockfile.Rules
	// now is the rules as the latest event left them.
	now      stockfile.Rules
	applied  bool
	restored bool
	// changedSince says that somebody has given one of those rules a third value.
	changedSince bool
}

// see takes the rules as an event left them.
func (r *ruleHistory) see(now stockfile.Rules) {
	r.now = now
	pending := r.original.Differences(r.imported)
	changed := pending.Overlay(r.imported, now).Differences(r.imported)
	switch {
	case changed == stockfile.RuleColumns{}:
		r.applied = true
	case !r.applied: // This came between the import's look at the rules and its change.
		r.original = pending.Overlay(r.original, now)
	default:
		back := changed.Overlay(r.original, now) == r.original
		r.restored, r.changedSince = r.restored || back, r.changedSince || !back
		r.original = changed.Overlay(r.original, r.imported)
	}
}

// undoing returns the change that is still to be made.
func (r *ruleHistory) undoing() ruleChange {
	if !r.applied {
		return ruleChange{}
	}
	return ruleChange{r.now, r.original.Differences(r.imported).Overlay(r.now, r.original)}
}
