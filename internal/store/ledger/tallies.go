package ledger

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// tallies is the part of an audit that checks buyers. To save memory it keeps only a hash of each tally's name, and reads the names
// again if any tally differs.
//
// Any units that the ledger does not explain must come from pruned sales. Those are known only by their digest, and not at all if
// format 1 pruned them.
type tallies struct {
	all []tally // These are sorted by hash.
	// start is a sequence before the scan. A tally that the scan did not find was zero then.
	start   int64
	missing map[tallyKey]int64

	pruned      format.Digest
	prunedKnown bool
}

type tally struct {
	hash uint64
	// sequence is when the tally was read. unexplained is the stored units minus those of the events up to that sequence.
	unexplained, sequence int64
}

func byHash(t tally, hash uint64) int { return cmp.Compare(t.hash, hash) }

// scanTallies calls visit with every tally that is stored, and the sequence at which it was read.
func (a *audit) scanTallies(ctx context.Context, malformed func(field, raw string), visit func(buyer, sku string, units, sequence int64)) error {
	return a.scan(ctx, format.KeyBuyers, func(page script.HashPage) error {
		each := func(buyer, sku string, units int64) { visit(buyer, sku, units, page.Sequence) }
		for field, raw := range page.All() {
			if format.DecodeTallies(field, raw, each) != nil {
				malformed(field, raw)
			}
		}
		return nil
	})
}

func (a *audit) readTallies(ctx context.Context) error {
	t := &a.tallies
	t.start, t.missing = a.first.Sequence, map[tallyKey]int64{}
	err := a.scanTallies(ctx, func(field, raw string) {
		a.differ(inventory.Difference{Buyer: field, Field: "tally", Ledger: "a record", Stored: describeMalformed(raw)})
	}, func(buyer, sku string, units, sequence int64) {
		t.all = append(t.all, tally{hash: format.Hash(buyer, sku), unexplained: units, sequence: sequence})
	})
	// A scan may return a field twice. A tally may also appear both in a buyer's record and in an old field of its own that is zero.
	slices.SortFunc(t.all, func(a, b tally) int { return cmp.Or(byHash(a, b.hash), cmp.Compare(b.unexplained, a.unexplained)) })
	t.all = slices.CompactFunc(t.all, func(a, b tally) bool { return a.hash == b.hash })
	return err
}

func (t *tallies) find(buyer, sku string) *tally {
	if at, found := slices.BinarySearchFunc(t.all, format.Hash(buyer, sku), byHash); found {
		return &t.all[at]
	}
	return nil
}

func (t *tallies) add(e *inventory.Event) {
	eachTally(e, func(buyer, sku string, units int64) {
		switch found := t.find(buyer, sku); {
		case found != nil && e.Sequence <= found.sequence:
			found.unexplained -= units
		case found == nil && e.Sequence <= t.start:
			key := tallyKey{buyer, sku}
			sum := t.missing[key] + units
			delete(t.missing, key)
			if sum != 0 {
				t.missing[tallyKey{strings.Clone(buyer), strings.Clone(sku)}] = sum // The copies let the page be freed.
			}
		}
	})
}

func (a *audit) compareTallies(ctx context.Context) error {
	t := &a.tallies
	// Pruned sales can only add to what the ledger explains.
	exact := t.prunedKnown && t.pruned == 0
	wrong := func(unexplained int64) bool { return unexplained < 0 || exact && unexplained > 0 }
	differ := func(buyer, sku string, ledger, stored int64) {
		a.differ(inventory.Difference{Buyer: buyer, SKU: sku, Field: "tally", Ledger: strconv.FormatInt(ledger, 10), Stored: strconv.FormatInt(stored, 10)})
	}

	var unexplained format.Digest
	anyWrong, before := false, a.result.DifferenceCount
	for _, each := range t.all {
		unexplained.Add(each.hash, each.unexplained)
		anyWrong = anyWrong || wrong(each.unexplained)
	}
	for key, units := range t.missing {
		unexplained.Add(format.Hash(key.buyer, key.sku), -units)
		if wrong(-units) {
			differ(key.buyer, key.sku, units, 0)
		}
	}
	if anyWrong {
		return a.scanTallies(ctx, func(string, string) {}, func(buyer, sku string, units, _ int64) {
			if found := t.find(buyer, sku); found != nil && wrong(found.unexplained) {
				differ(buyer, sku, units-found.unexplained, units)
				found.unexplained = 0
			}
		})
	}
	if t.prunedKnown && unexplained != t.pruned && a.result.DifferenceCount == before {
		a.differ(inventory.Difference{Field: "tallies", Ledger: "what was pruned and what is kept", Stored: "something else for some buyer"})
	}
	return nil
}
