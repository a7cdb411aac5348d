package checker

import "slices"

// This file generates the steps of the warehouse.

// favourWarehouse makes a game in which sales are shipped, exchanged and returned while the warehouse's messages lag.
func (g *generator) favourWarehouse() {
	g.holds, g.waits, g.swaps, g.late = pick(g, 0, 0, 30), pick(g, 0, 0, 30), pick(g, 0, 30, 60), pick(g, 0, 50, 80, 100)
	g.ids, g.maxStock, g.firstSales = 1000, pick[int64](g, 1, 1, 3, 6), 1+g.IntN(4)
	if g.chance(50) {
		g.skus = shops[0]
	}
	g.weightedKinds = slices.Concat(
		slices.Repeat([]string{doReserve, pick(g, doReserve, doAdjust), doShip, doReturn, doAdjust, pick(g, doCount, doCount, doSetTotal)}, 3),
		slices.Repeat([]string{doSend}, min(g.late, 2+g.IntN(8))),
		[]string{doBatchAdjust, doBatchAdjust, doJump, doPrune, pick(g, doSetTotal, doCount, doAudit)},
	)
}

// firstSale delivers the units of a cart and sells them, so that the warehouse has work even if stock is scarce.
func (g *generator) firstSale(id string) Game {
	line := Line{SKU: g.sku(), N: 1 + g.Int64N(2)}
	delivery := Step{Do: doBatchAdjust, Request: id, Lines: []Line{line}}
	for _, pool := range pools[line.SKU] {
		delivery.Lines = append(delivery.Lines, Line{SKU: pool.SKU, N: pool.N * line.N})
	}
	g.recent = append(g.recent, id)
	return Game{delivery, {Do: doReserve, ID: id, Buyer: "u0", Lines: []Line{line}}}
}

func (g *generator) part() []Line {
	if g.chance(30) {
		return []Line{{SKU: g.sku(), N: 1}}
	}
	return nil
}

// saleID returns the id of a recent order, or more often leaves the choice to the player, who knows which orders were sold.
func (g *generator) saleID() string { return pick(g, g.oldID(), someSale, someSale) }

func (g *generator) shipment() Step {
	return Step{ID: g.saleID(), N: g.Int64N(4), Request: g.request(), Lines: g.part(), Late: g.chance(g.late)}
}

func (g *generator) giveBack() Step {
	s := g.shipment()
	s.WriteOff, s.Shipped = g.chance(35), g.chance(50)
	return s
}

func (g *generator) delta() int64 { return pick(g, 1, 1, 2, g.maxStock, g.maxStock, -1, -1, -1, -2) }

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

// sending passes on a message. If it has a cart and the message is a return, it may go as an exchange.
func (g *generator) sending() Step {
	s := Step{N: g.Int64N(6), Retry: g.chance(15)}
	if g.chance(g.swaps) {
		s.ID, s.Buyer, s.Lines = "x"+g.request(), "u0", []Line{{SKU: g.sku(), N: 1}}
	}
	return s
}
