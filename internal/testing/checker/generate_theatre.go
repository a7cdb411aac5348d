package checker

import (
	"maps"
	"slices"
)

// This file generates the steps of a theatre.

const hall = "hall"

var (
	theatres = [][]string{{hall}, {hall, "adult"}, {hall, "adult", "child"}, {hall, "adult", "child"}, {"a", hall, "adult", "dinner"}}
	// A hall starts with the first two rows, and AddRows has the others. The last has the name of another.
	hallRows = []Row{
		{Name: 1, Seats: 6, Aisles: []int32{2}, Labelled: true},
		{Name: 2, Seats: 3},
		{Name: 3, Seats: 4, Aisles: []int32{1, 3}},
		{Name: 4, Seats: 2, Labelled: true},
		{Name: 4, Seats: 3},
	}
)

func hasSeats(sku string) bool {
	return sku == hall || slices.ContainsFunc(pools[sku], func(pool Line) bool { return pool.SKU == hall })
}

// favourBlocks makes a game that starts with a block, and in which many orders take from holds.
func (g *generator) favourBlocks() {
	if g.chance(60) {
		g.skus = pick(g, theatres...)
	}
	g.maxStock, g.ids, g.buyers, g.firstBlock = pick[int64](g, 6, 12), pick(g, 6, 1000, 1000), pick(g, 1, 2, 4), true
	g.blocks, g.holds, g.waits, g.late = pick(g, 50, 80), pick(g, 70, 90), pick(g, 0, 60), 0
	g.spans = g.spans[:pick(g, 2, 4)]
	g.weightedKinds = slices.Concat(
		slices.Repeat([]string{doReserve, doReserve, doBatchReserve, doRelease, doJump}, 3),
		[]string{doConfirm, doConfirm, doConfirm, doBatchConfirm, doExtend, pick(g, doExtend, doJump), doReturn, doSetRules, doPrune},
		[]string{pick(g, doSetRules, doUpdateCatalog, doAddRows), pick(g, doAudit, doListStock, doGet, doAdjust, doSweep)},
	)
}

// block returns a large hold by staff, of one SKU or two.
func (g *generator) block() Step {
	s := Step{Do: doReserve, ID: "o0", Override: true, Hold: pick[Millis](g, 4, 30) * g.span(), Buyer: pick(g, "", "u0")}
	for _, sku := range []string{g.skus[0], g.sku()}[:1+g.IntN(2)] {
		s.Lines = append(s.Lines, Line{SKU: sku, N: 2 + g.Int64N(3), Split: true})
	}
	g.recent = append(g.recent, s.ID)
	return s
}

// nameSeats makes a line name its seats. They are seldom in a row that has yet to be added, or have a label that the row lacks.
func (g *generator) nameSeats(line *Line) {
	row := hallRows[pick(g, 0, 0, 0, 0, 1, 1, 1, 2, 3)]
	line.Row, line.N, line.ByLabel = row.Name, min(line.N, 2), row.Labelled && g.chance(50) || g.chance(2)
	line.Seat = 1 + g.Int32N(row.Seats-int32(line.N)+1)
}

func (g *generator) moreRows() Step {
	first := 2 + g.IntN(3)
	return Step{SKU: pick(g, hall, hall, hall, g.sku()), Rows: hallRows[first:max(first+1, pick(g, 3, 4))]}
}

// pickOrder returns the id of the Nth oldest order that suits, counting in a circle. It is empty if none does.
func (p *player) pickOrder(n int64, suits func(order) bool) string {
	all := slices.DeleteFunc(slices.SortedFunc(maps.Values(p.state.orders), byAge), func(o order) bool { return !suits(o) })
	if len(all) == 0 {
		return ""
	}
	return all[int(n)%len(all)].GetReservationId()
}

// pickExpired includes the holds that are overdue, and have yet to be swept.
func (p *player) pickExpired(s Step) (_ Step, send bool) {
	if s.ID == someExpired {
		s.ID = p.pickOrder(s.N, func(o order) bool {
			return o.hadUnits && o.in(held, expired) && !o.GetExpireTime().AsTime().After(p.now)
		})
	}
	return s, s.ID != ""
}

func (p *player) pickBlock(s Step) Step {
	if s.FromHold == someHold {
		s.FromHold = p.pickOrder(s.N, func(o order) bool {
			return o.in(held) && o.GetReservationId() != s.ID && o.GetReservationId() != s.Replaces
		})
	}
	return s
}

func (p *player) pickBlocks(s Step) (_ Step, send bool) {
	s.Batch = slices.Clone(s.Batch)
	for i, entry := range s.Batch {
		s.Batch[i] = p.pickBlock(entry)
	}
	return s, true
}
