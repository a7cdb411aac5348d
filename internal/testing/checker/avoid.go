package checker

import "slices"

// knownFaults has a test for the steps that would meet each fault that is yet to be fixed.
// Such steps are drawn like any other and then not sent, so deleting an entry brings them into every game.
var knownFaults = map[string]func(*player, Step) bool{
	"an exchange forgets shipments": func(p *player, s Step) bool {
		shipping := slices.ContainsFunc(p.group, func(other Step) bool { return other.Do == doShip && other.ID == s.Exchange })
		return s.Exchange != "" && (shipping || len(p.books.orders[s.Exchange].GetShipped()) > 0)
	},
	"retention prunes a sale that has yet to ship": func(p *player, s Step) bool {
		for _, o := range p.books.orders {
			if s.Do == doPrune && p.awaitsParcel(o) && p.prunable(o) {
				return true
			}
		}
		return false
	},
	"a late message of the warehouse counts twice": func(_ *player, s Step) bool { return s.Late > 0 },
	"a write-off takes the total below what was shipped": func(p *player, s Step) bool {
		return s.WriteOff && p.mayBeMissing(s)
	},
}

// allowed leaves out the steps and the entries of batches that meet a known fault, and parcels of units that are not there.
func (p *player) allowed(steps []Step) (kept []Step) {
	for _, s := range steps {
		skip := s.Do == doShip && p.mayBeMissing(s)
		for _, meets := range knownFaults {
			skip = skip || meets(p, s)
		}
		if s.Batch != nil {
			s.Batch = p.allowed(s.Batch)
			skip = skip || len(s.Batch) == 0
		}
		if !skip {
			kept = append(kept, s)
		}
	}
	return kept
}
