package checker

import "slices"

// knownFaults has, for each fault that is not yet fixed, a predicate for the steps that would trigger it.
// Such steps are generated like any other but not sent, so deleting an entry brings them into every game.
var knownFaults = map[string]func(*player, Step) bool{
	"an exchange forgets shipments": func(p *player, s Step) bool {
		shipping := slices.ContainsFunc(p.group, func(other Step) bool { return other.Do == doShip && other.ID == s.Exchange })
		return s.Exchange != "" && (shipping || len(p.state.orders[s.Exchange].GetShipped()) > 0)
	},
	"retention prunes a sale that has yet to ship": func(p *player, s Step) bool {
		for _, o := range p.state.orders {
			if s.Do == doPrune && p.awaitsShipment(o) && p.prunable(o) {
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

// allowed drops the steps and batch entries that would trigger a known fault, or ship units that are not on the shelf.
func (p *player) allowed(steps []Step) (kept []Step) {
	for _, s := range steps {
		skip := s.Do == doShip && p.mayBeMissing(s)
		for _, triggers := range knownFaults {
			skip = skip || triggers(p, s)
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
