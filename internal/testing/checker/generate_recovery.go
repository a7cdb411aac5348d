package checker

import "slices"

// This file generates the steps that freeze, copy and restore.

// addRecovery gives them about one step in five, in a game of any profile.
func (g *generator) addRecovery() {
	steps := pick(g,
		[]string{doFreeze, doFreeze, doJump, doCopy, doRestore},
		[]string{doCopy, doCopy, doCopy, doBackup, doRestore},
		[]string{doCopy, doBackup, doBackup, doRestore, doRestore},
	)
	g.weightedKinds = slices.Concat(slices.Repeat(g.weightedKinds, 4*len(steps)), slices.Repeat(steps, len(g.weightedKinds)))
	if g.chance(30) {
		g.spans = append(slices.Clip(g.spans), 100_000) // Such a hold is longer than its time after a thaw.
	}
}

// copying reads N responses.
func (g *generator) copying() Step { return Step{N: 1 + g.Int64N(8)} }

func (g *generator) backup() Step { return Step{Close: g.chance(50)} }

func (g *generator) restore() Step {
	return Step{To: pick(g, elsewhere, inPlace, inPlace, inPlace, deleted, moved), N: pick[int64](g, 0, 1, 1, 2, 3), PartBytes: pick(g, 0, 500+g.IntN(3000))}
}
