package checker

import (
	"context"
	"slices"
)

// maxReplays bounds the search for a smaller game.
const maxReplays = 3000

// Shrink returns the smallest game that it finds to break the same promise, and that game's failure.
// A failure that depends on the order of simultaneous calls may not shrink far.
func (t *Table) Shrink(ctx context.Context, game Game, failure *Failure) (Game, *Failure) {
	replays := 0
	try := func(smaller Game) bool {
		if replays++; replays > maxReplays {
			return false
		}
		again := t.Play(ctx, smaller)
		if again == nil || again.Promise != failure.Promise {
			return false
		}
		game, failure = smaller, again
		return true
	}
	for shrunk := true; shrunk; {
		shrunk = false
		for size := max(1, len(game)/2); size > 0; size /= 2 {
			for end := len(game); end >= size; {
				if try(slices.Concat(game[:end-size], game[end:])) {
					shrunk = true
				}
				end -= size
			}
		}
		for i := range game {
			for slices.ContainsFunc(simpler(game[i]), func(s Step) bool { return try(slices.Concat(game[:i], Game{s}, game[i+1:])) }) {
				shrunk = true
			}
		}
	}
	return game, failure
}

// simpler returns the variants of a step that each leave out one of its parts.
func simpler(s Step) (all []Step) {
	edit := func(applies bool, change func(*Step)) {
		if less := s; applies {
			change(&less)
			all = append(all, less)
		}
	}
	edit(s.Together, func(s *Step) { s.Together = false })
	edit(s.Replica != 0, func(s *Step) { s.Replica = 0 })
	edit(s.Retry, func(s *Step) { s.Retry = false })
	edit(s.Override, func(s *Step) { s.Override = false })
	edit(s.FromHold != "", func(s *Step) { s.FromHold = "" })
	edit(s.Late, func(s *Step) { s.Late = false })
	edit(s.AllowShortfall, func(s *Step) { s.AllowShortfall = false })
	edit(len(s.Back) > 0, func(s *Step) { s.Back = nil })
	edit(s.PartBytes != 0, func(s *Step) { s.PartBytes = 0 })
	edit(s.Wait != 0, func(s *Step) { s.Wait = 0 })
	edit(s.Buyer != "", func(s *Step) { s.Buyer = "" })
	for i, line := range s.Lines {
		edit(len(s.Lines) > 1, func(s *Step) { s.Lines = slices.Concat(s.Lines[:i], s.Lines[i+1:]) })
		edit(len(line.Or) > 0 || line.Split, func(s *Step) {
			s.Lines = slices.Concat(s.Lines[:i], []Line{{SKU: line.SKU, N: line.N}}, s.Lines[i+1:])
		})
	}
	for i, entry := range s.Batch {
		edit(len(s.Batch) > 1, func(s *Step) { s.Batch = slices.Concat(s.Batch[:i], s.Batch[i+1:]) })
		for _, less := range simpler(entry) {
			edit(true, func(s *Step) { s.Batch = slices.Concat(s.Batch[:i], []Step{less}, s.Batch[i+1:]) })
		}
	}
	return all
}
