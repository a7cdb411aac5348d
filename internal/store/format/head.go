package format

import (
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// A head is "seq,live,due,clock,epoch,frozen,pruned,retention TAB rules" as in format 1,
// then, each after a tab: "holds,available,held,sold"; "waiters,lapse,turn,..."
// if anyone waits; and "origin,slowest,unindexed,adopting".
const (
	noRules    = ",,,"
	headSince1 = "\t0,0,0,0\t\t0,,,"
	noHead     = "0,,,,0,,0,0\t" + noRules + headSince1
	// seq, live, due, the first settings, holds, available, held, sold, the waiting list, the other settings
	headPattern     = "^(%d+),([^,]*),(%d*),([^\t]*\t[^\t]*)\t([^,]+),(%d+),(%d+),(%d+)\t([^\t]*)\t(.*)$"
	settingsPattern = "^(%d*),(%d+),(%d*),(%d+),(%d+)\t([%d,]+)\t(%d+),(%d*),(%d*),(%d*)$"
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

// Head is a catalog as a script call left it.
type Head struct {
	Position
	Now            inventory.Time
	Exists, Frozen bool
	// Recounting is set while a frozen catalog's counts are being recomputed.
	Recounting bool
	// Live is how many reservations are held, sold or waiting.
	Live int64
	// Logged is set if the call wrote an entry, which then has this sequence and time.
	Logged bool
	// Due is at or before the first time at which the script has something to do unasked, or zero.
	Due       inventory.Time
	Pruned    int64 // the last sequence that has left the ledger
	Origin    int64 // the last sequence before the catalog was made
	Retention time.Duration
	Rules     inventory.Rules
	Totals    inventory.Totals
	// Slowest is the sequence of the slowest reader, or -1 if there is none.
	Slowest int64
	// Unindexed is set if format 1 left orders that the buyers' records do not list.
	Unindexed bool
	// Adopting is set while Totals lacks some SKUs of format 1.
	Adopting bool
}

func (s *scanner) settings() (time.Duration, inventory.Rules) {
	return time.Duration(s.number('\t')) * time.Millisecond, s.rules()
}

// DecodeSettings decodes a catalog's retention and rules.
func DecodeSettings(raw string) (time.Duration, inventory.Rules, error) {
	s := scanner{rest: raw}
	retention, rules := s.settings()
	return retention, rules, s.check("catalog", raw)
}

func (h *Head) dueBy(t int64) {
	if t != 0 && (h.Due == 0 || inventory.Time(t) < h.Due) {
		h.Due = inventory.Time(t)
	}
}

// DecodeHead decodes the first answer of a catalog: whether it logged, the time and its head; or its failure.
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
	h.Frozen, h.Recounting, h.Pruned = frozen != NotFrozen, frozen == Recounting, s.number(',')
	h.Retention, h.Rules = s.settings()

	s.until(',') // holds
	h.Totals = inventory.Totals{Available: s.number(','), Held: s.number(','), Sold: s.number('\t')}
	list := scanner{rest: s.until('\t')}
	h.Totals.Waiting = list.number(',')
	h.dueBy(list.number(','))
	if turn := list.number(','); !h.Frozen {
		h.dueBy(turn)
	}

	h.Origin = s.number(',')
	if slowest := s.until(','); slowest != "" {
		h.Slowest = s.parse(slowest, 10)
	}
	if h.Unindexed, h.Adopting = s.until(',') != "", s.rest != ""; h.Adopting {
		h.dueBy(int64(h.Now))
	}
	s.bad = s.bad || list.bad
	return h, s.check("catalog head", raw)
}

// Catalog returns the settings in the head.
func (h *Head) Catalog(name string) inventory.Catalog {
	return inventory.Catalog{Name: name, Rules: h.Rules, Retention: h.Retention, Frozen: h.Frozen, Sequence: h.Sequence}
}
