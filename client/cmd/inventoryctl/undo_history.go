package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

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
	movements    movementReader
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
	// adopted says that somebody has set the rules of a SKU that the import created.
	adopted bool
	deleted bool
	// toAdd is the rows that the import was about to add. added says that the SKU has got rows since
	// the import began: that many seats, or any if the import created it.
	toAdd addedRows
	added bool
	// deletionRefused says that the server has kept it as being in use.
	deletionRefused bool
	// changed says that this run of the undo has changed it.
	changed bool
	// stock is the SKU as it was last listed.
	stock *client.Stock
}

func newImportHistory(id importID, catalog *client.Catalog, entries []journalEntry) *importHistory {
	h := &importHistory{id: id, catalog: catalog, cursor: id.cursor, skus: map[string]*skuHistory{}, movements: movementReader{catalog: catalog}}
	for _, entry := range entries {
		rules := ruleHistory{original: entry.From, imported: entry.To}
		if entry.SKU == "" {
			h.catalogRules = rules
		} else {
			h.skus[entry.SKU] = &skuHistory{sku: entry.SKU, rules: rules, toCreate: entry.Created, toAdd: entry.Added}
		}
	}
	return h
}

// catchUp reads the events since the last call.
func (h *importHistory) catchUp(ctx context.Context) error {
	err := h.read(ctx, client.EventQuery{Cursor: h.cursor}, math.MaxInt64, func(event *client.Event) error {
		h.see(event)
		h.cursor = event.GetCursor()
		return h.seeMovements(ctx, event)
	})
	if failure, _ := errors.AsType[*client.Error](err); failure != nil && failure.Reason == inventoryv1.ErrorReason_ERROR_REASON_CURSOR_OUT_OF_RANGE {
		return withExit(exitRefused, fmt.Errorf(
			"the ledger of catalog %q no longer reaches back to the import, so it cannot be undone; import the right counts instead", h.catalog.Name()))
	} else if err != nil {
		return err
	}
	return h.findEarlierCounts(ctx)
}

// read passes on the events of a query that are before the sequence end.
func (h *importHistory) read(ctx context.Context, query client.EventQuery, end int64, see func(*client.Event) error) error {
	events := progress.Count("Reading the ledger", "events", 0)
	defer events.Stop()
	for page, err := range h.catalog.ReadPagesWith(ctx, query) {
		if err != nil {
			return err
		}
		for _, event := range page.Events {
			if event.GetSequence() >= end {
				return nil
			}
			if err := see(event); err != nil {
				return err
			}
			events.Add()
		}
	}
	return nil
}

func (h *importHistory) see(event *client.Event) {
	switch kind, sku := event.GetKind(), event.GetStock().GetSku(); {
	case kind == inventoryv1.EventKind_EVENT_KIND_CATALOG_UPDATED:
		h.catalogRules.see(stockfile.RulesOf(event.GetCatalog().GetRules()))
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
		if s.count != nil {
			s.count.seeLaterCount(event)
		}
	case inventoryv1.EventKind_EVENT_KIND_STOCK_ADJUSTED:
		switch {
		case event.GetStock().GetSeated():
			s.added = s.added || s.created || event.GetDelta() == s.toAdd.Seats
		case s.count == nil:
		case event.GetRequestId() == s.count.requestID(h.id):
			s.count.seeUndo(event)
		case undoneBy(event) != "":
			s.count.seeOtherUndo(event)
		case event.GetRequestId() == "": // This corrects the total for the shipment or return before it.
			s.count.see(movement{}, event.GetDelta())
		default:
			s.count.see(movement{at: event.GetEffectiveTime(), shelf: cmp.Or(event.GetRequestedDelta(), event.GetDelta())}, event.GetDelta())
		}
	}
}

// seeMovements passes a shipment or a return on to the counts of its SKUs and their pools.
func (h *importHistory) seeMovements(ctx context.Context, event *client.Event) error {
	moves, err := h.movements.read(ctx, event)
	writtenOff := bySKU(event.GetWrittenOff())
	for sku, m := range moves {
		if s := h.skus[sku]; s != nil && s.count != nil && !s.deleted {
			s.count.see(m, -writtenOff[sku].Quantity)
		}
	}
	return err
}

// findEarlierCounts finds each SKU's count before the import's. It has to search the ledger from its
// start. A count that has been pruned is taken to be older than any late message, and one that has
// been undone is passed over.
func (h *importHistory) findEarlierCounts(ctx context.Context) error {
	wanted, end := map[string]*countHistory{}, int64(0)
	for sku, s := range h.skus {
		if s.count != nil && !s.created && !s.count.searched && !s.count.superseded() {
			wanted[sku], end, s.count.searched = s.count, max(end, s.count.sequence), true
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	type undoable struct {
		reason string
		before stockCount
	}
	standing := map[*countHistory][]undoable{}
	query := client.EventQuery{Kinds: []client.EventKind{
		inventoryv1.EventKind_EVENT_KIND_STOCK_CREATED, inventoryv1.EventKind_EVENT_KIND_TOTAL_SET, inventoryv1.EventKind_EVENT_KIND_STOCK_ADJUSTED,
	}}
	return h.read(ctx, query, end, func(event *client.Event) error {
		count := wanted[event.GetStock().GetSku()]
		switch counts, last := standing[count], len(standing[count])-1; {
		case count == nil || event.GetSequence() >= count.sequence:
		case event.GetKind() != inventoryv1.EventKind_EVENT_KIND_STOCK_ADJUSTED:
			counts = counts[max(0, len(counts)-mostUndoneInARow):]
			standing[count], count.earlier = append(counts, undoable{event.GetReason(), count.earlier}), stockCountOf(event)
		case last >= 0 && undoneBy(event) != "" && undoneBy(event) == counts[last].reason:
			standing[count], count.earlier = counts[:last], counts[last].before
		}
		return nil
	})
}

// mostUndoneInARow bounds the memory of that search, which may meet a year of nightly feeds.
const mostUndoneInARow = 8

// undoPrefix, before the reason of a count, is the reason of the adjustments that undo it.
const undoPrefix = "undo of "

// undoneBy returns the reason of the import that an adjustment undoes, or "". People write such
// reasons too, so the request id must also be that of an undo.
func undoneBy(event *client.Event) string {
	tag, isUndo := strings.CutPrefix(event.GetReason(), undoPrefix+importID{}.reason())
	if id := (importID{tag: tag}); isUndo && strings.HasPrefix(event.GetRequestId(), undoRequestPrefix(id)) {
		return id.reason()
	}
	return ""
}

func undoRequestPrefix(id importID) string { return "undo-" + id.tag + "-" }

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
	// An order size cannot be restored if the other has since been moved past it.
	if r.undoing().to.SizesClash() {
		r.original, r.changedSince = stockfile.RuleColumns{Min: true, Max: true}.Overlay(r.original, r.imported), true
	}
}

// undoing returns the change that is still to be made.
func (r *ruleHistory) undoing() ruleChange {
	if !r.applied {
		return ruleChange{}
	}
	return ruleChange{r.now, r.original.Differences(r.imported).Overlay(r.now, r.original)}
}
