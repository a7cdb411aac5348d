package store

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// RuleChange is new values for some rules.
type RuleChange struct {
	Rules inventory.Rules
	Set   inventory.Fields
	Note  inventory.Note
}

// setRules returns the record of the last SKU. With mayBeMissing, a SKU that does not exist is skipped instead of being an error.
func (s *Store) setRules(ctx context.Context, catalog string, skus []string, rules RuleChange, mayBeMissing bool) (format.Reply, error) {
	c := s.catalog(catalog)
	change := &format.Change{After: format.AfterClosings, Head: format.Existing(), IfFull: format.Rationed}
	edit := format.StockEdit{Rules: format.RuleUpdate(rules.Rules, rules.Set), Event: format.Event(inventory.EventRulesSet), Note: format.Note(rules.Note)}
	for _, edit.SKU = range skus {
		change.Stocks = append(change.Stocks, edit)
		if !mayBeMissing {
			change.Bounds = append(change.Bounds, format.Bound{SKU: edit.SKU, Count: format.CountKind, Least: format.KindPlain, Most: format.KindSeatedPooled})
		}
	}
	return c.Decide(ctx, change, func() (script.Decision, error) {
		page, err := c.Stock(ctx, skus)
		if err == nil && !mayBeMissing {
			_, err = page.Decode(catalog)
		}
		return script.Decision{Change: change}, err
	})
}

// SetRules changes the rules of some SKUs atomically, and returns the last of them.
func (s *Store) SetRules(ctx context.Context, catalog string, skus []string, change RuleChange) (inventory.Stock, error) {
	reply, err := s.setRules(ctx, catalog, skus, change, false)
	stock, _, err := stockOf(catalog, skus[len(skus)-1], reply, err)
	return stock, err
}

// SetRulesByPrefix changes the rules of the SKUs that have a prefix, a page at a time, and returns how many there were.
func (s *Store) SetRulesByPrefix(ctx context.Context, catalog, prefix string, change RuleChange) (matched int64, _ error) {
	for after := ""; ; {
		skus, err := s.catalog(catalog).Members(ctx, format.KeySKUs, prefix, after, inventory.MaxRuledSKUs)
		if err == nil && len(skus) > 0 {
			after = skus[len(skus)-1]
			_, err = s.setRules(ctx, catalog, skus, change, true)
		}
		if err != nil && matched > 0 {
			return matched, inventory.Errorf(inventory.ReasonStoreUnavailable, "the rules are set on %d SKUs, and then: %v; send the call again", matched, err)
		}
		matched += int64(len(skus))
		if err != nil || len(skus) < inventory.MaxRuledSKUs {
			return matched, err
		}
	}
}
