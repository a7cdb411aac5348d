package checker

import "slices"

// This file generates the steps of the warehouse.

// favourWarehouse makes a game in which sales are shipped, exchanged and returned while the warehouse's messages lag.
func (g *generator) favourWarehouse() {
	g.holds, g.waits, g.swaps, g.late = pick(g, 0, 0, 30), pick(g, 0, 0, 30), pick(g, 0, 30, 60), pick(g, 0, 50, 80, 100)
	g.ids, g.maxStock = 1000, pick[int64](g, 3, 6, 12)
	if g.chance(50) {
		g.skus = shops[0]
	}
	g.weightedKinds = slices.Concat(
		slices.Repeat([]string{doReserve, doReserve, doShip, doReturn, doAdjust, pick(g, doCount, doCount, doSetTotal)}, 3),
		slices.Repeat([]string{doSend}, min(g.late, 2+g.IntN(8))),
		[]string{doBatchAdjust, doBatchAdjust, doJump, doPrune, pick(g, doSetTotal, doCount, doAudit)},
	)
}

func (g *generator) part() []Line {
	if g.chance(30) {
		return []Line{{SKU: g.sku(), N: 1}}
	}
	return nil
}

func (g *generator) partOfSale(id string) Step {
	return Step{ID: id, Request: g.request(), Lines: g.part(), Late: g.chance(g.late)}
}

func (g *generator) shipment() Step {
	g.lastShipped = g.oldID()
	return g.partOfSale(g.lastShipped)
}

// saleID returns the id of a recent order, and often that of the latest shipment.
func (g *generator) saleID() string {
	if g.lastShipped != "" && g.chance(50) {
		return g.lastShipped
	}
	return g.oldID()
}

func (g *generator) giveBack() Step {
	s := g.partOfSale(g.saleID())
	s.WriteOff, s.Shipped = g.chance(40), g.chance(15) || s.Late && g.chance(50)
	return s
}

func (g *generator) delta() int64 { return pick(g, 1, 1, 2, g.maxStock, g.maxStock, -1, -1, -2) }

// adjustment returns a delivery or a loss. A loss that is not late may be mistaken, and take more than the shelf has.
func (g *generator) adjustment() Step {
	return Step{SKU: g.sku(), Request: g.request(), N: g.delta(), Late: g.chance(g.late), AllowShortfall: g.chance(30)}
}

// transfer moves units between two SKUs, which may be the same one. Sometimes it has a third adjustment.
func (g *generator) transfer() Step {
	s, units := g.adjustment(), 1+g.Int64N(2)
	if s.Lines = []Line{{SKU: g.sku(), N: -units}, {SKU: g.sku(), N: units}}; g.chance(30) {
		s.Lines = append(s.Lines, Line{SKU: s.SKU, N: s.N})
	}
	s.SKU, s.N = "", 0
	return s
}

// count returns a count of the shelf. N is how many units turn out to be missing, which may be all.
func (g *generator) count() Step {
	return Step{SKU: g.sku(), N: pick[int64](g, 0, 0, 0, 0, 0, 1, 2, 20), Late: g.chance(g.late)}
}

func (g *generator) sending() Step { return Step{N: g.Int64N(6), Retry: g.chance(15)} }
