package format

import (
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// A head starts with "seq,live,due,clock,epoch,frozen,pruned,retention TAB rules", as in format 1. Three more parts follow, each
// after a tab: the totals, the summary of the waiting list, and the later settings. docs/storage.md describes each value.
const (
	noRules    = ",,,"
	headSince1 = "\t0,0,0,0\t\t0,,,"
	noHead     = "0,,,,0,,0,0\t" + noRules + headSince1
	// seq, live, due, the first settings, holds, available, held, sold, the waiting list, the other settings
	headPattern     = "^(%d+),([^,]*),(%d*),([^\t]*\t[^\t]*)\t([^,]+),(%d+),(%d+),(%d+)\t([^\t]*)\t(.*)$"
	settingsPattern = "^(%d*),(%d+),(%d*),(%d+),(%d+)\t([%d,]+)\t(%d+),(%d*),(%d*),(%d*),?(%d*)$"
)

// Position orders the states of a catalog. A thaw starts a new epoch.
type Position struct{ Epoch, Sequence int64 }

// Before reports whether p is an earlier state than q.
func (p Position) Before(q Position) bool {
	return p.Epoch < q.Epoch || p.Epoch == q.Epoch && p.Sequence < q.Sequence
}

// Written identifies an entry of the ledger, by its last sequence and its time.
type Written struct {
	Position
	Time inventory.Time
}

// Head is the summary of a catalog after a script call. Every catalog's answers start with one.
type Head struct {
	Position
	Now            inventory.Time
	Exists, Frozen bool
	// Repairing is set while a frozen catalog's counts are being recomputed.
	Repairing bool
	// Sealed is set while a frozen catalog refuses changes of stock and rules too.
	Sealed bool
	// Live is how many reservations are held, sold or waiting.
	Live int64
	// Logged is set if the call wrote an entry, which then has this sequence and time.
	Logged bool
	// Due is no later than the next time at which the script has an expiry or an opening to handle. It is zero if there is none.
	Due                      inventory.Time
	Pruned                   int64 // This is the last sequence that has been pruned.
	Origin                   int64 // This is the last sequence before the catalog was created.
	Retention, SaleRetention time.Duration
	Rules                    inventory.Rules
	Totals                   inventory.Totals
	// Slowest is the sequence of the slowest reader, or -1 if there is none.
	Slowest int64
	// Unindexed is set if format 1 left orders that the buyers' records do not list.
	Unindexed bool
	// Backfilling is set while some SKUs of format 1 have yet to be added to Totals.
	Backfilling bool
}

func (s *scanner) millis(separator byte) time.Duration {
	return time.Duration(s.number(separator)) * time.Millisecond
}

func (s *scanner) settings(into *inventory.Catalog) {
	into.Retention, into.Rules, into.SaleRetention = s.millis('\t'), s.rules(), s.millis('\t')
}

// DecodeSettings decodes a catalog's rules and retentions.
func DecodeSettings(raw string, into *inventory.Catalog) error {
	s := scanner{rest: raw}
	s.settings(into)
	return s.check("catalog", raw)
}

// SaleRetentionText formats a sale retention as it appears in a head.
func SaleRetentionText(d time.Duration) *string { return new(digits(d.Milliseconds())) }

func (h *Head) dueBy(t int64) {
	if t != 0 && (h.Due == 0 || inventory.Time(t) < h.Due) {
		h.Due = inventory.Time(t)
	}
}

// DecodeHead decodes a catalog's first answer. That is either a failure, or a flag for whether the call logged events, the time and
// the head.
func DecodeHead(catalog, raw string) (*Head, error) {
	if IsFailure(raw) {
		return nil, decodeFailure(catalog, raw[1:])
	}
	rest, logged := strings.CutPrefix(raw, string(codeDone))
	s := scanner{rest: rest}
	h := &Head{Now: s.time(), Logged: logged, Slowest: -1}
	h.Sequence = s.number(',')
	live := s.until(',')
	h.Exists, h.Live = live != "", s.parse(live, 10)
	h.dueBy(s.number(','))
	s.until(',') // clock
	h.Epoch = s.number(',')
	frozen := s.until(',')
	h.Frozen, h.Repairing, h.Sealed, h.Pruned = frozen != NotFrozen, frozen == Repairing, frozen == Sealed, s.number(',')
	h.Retention, h.Rules = s.millis('\t'), s.rules()

	s.until(',') // holds
	h.Totals = inventory.Totals{Available: s.number(','), Held: s.number(','), Sold: s.number('\t')}
	list := scanner{rest: s.until('\t')}
	h.Totals.Waiting = list.number(',')
	h.dueBy(list.number(','))
	h.dueBy(list.number(','))
	if h.Frozen {
		h.Due = 0
	}

	h.Origin = s.number(',')
	if slowest := s.until(','); slowest != "" {
		h.Slowest = s.parse(slowest, 10)
	}
	if h.Unindexed, h.Backfilling = s.until(',') != "", s.until(',') != ""; h.Backfilling {
		h.dueBy(int64(h.Now))
	}
	h.SaleRetention = s.millis(',')
	s.bad = s.bad || list.bad
	return h, s.check("catalog head", raw)
}

// FrozenText returns the head's frozen setting.
func (h *Head) FrozenText() string {
	switch {
	case h.Sealed:
		return Sealed
	case h.Repairing:
		return Repairing
	case h.Frozen:
		return Frozen
	}
	return NotFrozen
}

// Overdue returns the time up to which holds and waits have ended. None ends in a frozen catalog.
func (h *Head) Overdue() inventory.Time {
	if h.Frozen {
		return 0
	}
	return h.Now
}

// DeletedAfter returns the last sequence before the catalog's name was last deleted, or zero. A deletion skips one sequence.
func (h *Head) DeletedAfter() int64 {
	if h.Exists {
		return max(0, h.Origin-1)
	}
	return max(0, h.Pruned-1)
}

// Catalog returns the settings in the head.
func (h *Head) Catalog(name string) inventory.Catalog {
	return inventory.Catalog{Name: name, Rules: h.Rules, Retention: h.Retention, SaleRetention: h.SaleRetention, Frozen: h.Frozen, Sequence: h.Sequence}
}
