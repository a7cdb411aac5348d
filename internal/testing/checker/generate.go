package checker

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

var (
	// A shop's pools come before the SKUs that draw from them.
	shops = [][]string{{"a"}, {"a", "b"}, {"a", "b"}, {"a", "b", "c"}, {"a", "early", "late"}, {"a", "b", "early", "twin"}, {"a", hall}, {"a", hall, "late"}}
	pools = map[string][]Line{
		"early":  {{SKU: "a", N: 1}},
		"late":   {{SKU: "a", N: 1}},
		"twin":   {{SKU: "a", N: 2}, {SKU: "b", N: 1}},
		"adult":  {{SKU: hall, N: 1}},
		"child":  {{SKU: hall, N: 1}},
		"dinner": {{SKU: "a", N: 1}, {SKU: hall, N: 1}},
	}
)

// generator generates one game. Each game has its own profile, which leaves out some features
// and favours others, since a rare fault shows only when a few features are combined many times.
type generator struct {
	*rand.Rand
	skus []string
	// weightedKinds lists each kind of step as many times as its weight in this game.
	weightedKinds []string
	// ids and buyers are how many reservation ids and buyers the orders choose from.
	ids, buyers int
	// requests counts the request ids so far, and recent lists the ids of the orders so far.
	requests int
	recent   []string
	maxStock int64
	// spans are the lengths of holds, waits and rules.
	spans []Millis
	// firstSales is how many sales the game starts with.
	firstSales int
	// prunesSales keeps the rules to buyer limits, and makes those and a sale retention likely from the start.
	prunesSales bool
	// firstBlock starts the game with a block, and sizes lets it have order sizes.
	firstBlock, sizes bool
	// These are percentages.
	holds, waits, swaps, choices, together, late, blocks, overrides int
}

// Generate returns the game of a seed.
func Generate(seed uint64) Game {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.chooseProfile()
	game, frozen := g.setUp(), false
	for range 40 + g.IntN(60) {
		do := pick(g, g.weightedKinds...)
		s := kinds[do].generate(g)
		s.Do = do
		if do != doJump {
			s.Replica, s.Together = g.IntN(2), !kinds[do].alone && g.chance(g.together)
		}
		game = append(game, s)
		// Either may leave the catalog frozen, and then little else can happen.
		if frozen = frozen || do == doFreeze || do == doRestore; frozen && g.chance(30) {
			game, frozen = append(game, Step{Do: doThaw, Replica: g.IntN(2), Together: g.chance(g.together)}), false
		}
	}
	return game
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) chooseProfile() {
	g.skus, g.maxStock = pick(g, shops...), pick[int64](g, 1, 2, 3, 6)
	g.ids, g.buyers = pick(g, 2, 3, 5, 1000, 1000), pick(g, 2, 4, 20)
	g.holds, g.waits, g.swaps = pick(g, 30, 70, 100), pick(g, 0, 0, 40, 90), pick(g, 0, 10, 30)
	g.choices, g.together = pick(g, 0, 30, 60), pick(g, 0, 0, 20, 60)
	g.late, g.spans = pick(g, 0, 30, 80), []Millis{1000, 2000, 4000, 8000, 16_000}
	g.blocks, g.overrides, g.sizes = pick(g, 0, 0, 20), pick(g, 0, 0, 20), g.chance(40)
	if g.chance(25) {
		g.skus = pick(g, theatres...)
	}
	for _, do := range slices.Sorted(maps.Keys(kinds)) {
		factor := pick(g, 0, 1, 1, 3)
		if do == doReserve || do == doJump {
			factor = max(factor, 1)
		}
		g.weightedKinds = append(g.weightedKinds, slices.Repeat([]string{do}, factor*kinds[do].weight)...)
	}
	switch profile := g.IntN(100); {
	case profile < 15:
		g.favourReusedIDs()
	case profile < 40:
		g.favourWarehouse()
	case profile < 50:
		g.favourPrunedSales()
	case profile < 55:
		g.favourEditedCarts()
	case profile < 75:
		g.favourBlocks()
	}
	if g.chance(30) {
		g.addRecovery()
	}
}

// favourPrunedSales makes a game in which a few buyers come back after their sales were pruned, while limits and retentions change.
func (g *generator) favourPrunedSales() {
	g.maxStock, g.ids, g.buyers, g.prunesSales = 50, 9, 2, true
	g.holds, g.waits, g.swaps, g.late, g.together = 10, 0, 5, 0, pick(g, 0, 80)
	g.weightedKinds = slices.Concat(
		slices.Repeat([]string{doReserve, doReserve, doPrune, doJump}, 3),
		[]string{doSetRules, doUpdateCatalog, doReturn, doAudit, doAdvanceReader, pick(g, doShip, doConfirm, doConfirm)},
	)
}

// favourEditedCarts makes a game in which holds are replaced and paid for, often after they have expired.
func (g *generator) favourEditedCarts() {
	g.maxStock, g.ids, g.holds, g.waits, g.swaps, g.spans = 20, 1000, 100, 0, 50, g.spans[:2]
	g.weightedKinds = []string{doReserve, doReserve, doReserve, doConfirm, doConfirm, doJump, doJump, doJump, doPrune}
}

// favourReusedIDs makes a game in which a few ids are held, ended and pruned again and again.
func (g *generator) favourReusedIDs() {
	g.skus, g.maxStock, g.ids, g.holds, g.swaps = shops[0], 6, pick(g, 2, 3), 100, 0
	g.weightedKinds = []string{doReserve, doBatchReserve, doBatchReserve, doRelease, doRelease, doExtend, doPrune, doPrune, doJump, doJump, doJump}
}

// setUp stocks the shop, and adds the settings that matter only if they are there from the start.
func (g *generator) setUp() (game Game) {
	for _, sku := range g.skus {
		game = append(game, g.stock(sku))
	}
	for i := range g.firstSales {
		game = append(game, g.firstSale(fmt.Sprint("s", i))...)
	}
	if g.firstBlock {
		game = append(game, g.block())
	}
	if g.sizes {
		game = append(game, Step{Do: doSetRules, SKU: g.sku(), Rule: pick(g, minPerOrder, maxPerOrder), N: 2})
	}
	if g.ids < 10 || g.chance(40) {
		game = append(game, Step{Do: doUpdateCatalog, Rule: retention, Ms: pick[Millis](g, 1, 500, 1000)})
	}
	if g.chance(30) || g.prunesSales && g.chance(50) {
		game = append(game, Step{Do: doUpdateCatalog, Rule: saleRetention, Ms: g.saleRetention()})
	}
	if g.chance(30) {
		game = append(game, Step{Do: doCreateReader, ID: "r1"})
	}
	if g.waits > 0 && g.chance(60) {
		game = append(game, Step{Do: doSetRules, SKU: g.skus[len(g.skus)-1], Rule: openTime, Ms: pick[Millis](g, 2000, 8000, 30_000)})
	}
	if g.chance(25) || g.prunesSales && g.chance(50) {
		game = append(game, Step{Do: doSetRules, SKU: g.sku(), Rule: buyerLimit, N: 1 + g.Int64N(3)})
	}
	return game
}

func (g *generator) sku() string { return pick(g, g.skus...) }

func (g *generator) anySKU() Step { return Step{SKU: g.sku()} }

func (g *generator) anyStock() Step { return g.stock(g.sku()) }

func (g *generator) stock(sku string) Step {
	s := Step{Do: doInit, SKU: sku, N: g.Int64N(g.maxStock + 1), Lines: pools[sku]}
	if len(s.Lines) > 0 {
		s.N += 2
	}
	if sku == hall {
		if s.N, s.Rows = 0, hallRows[:2]; g.chance(30) && !slices.Contains(g.skus, "adult") {
			s.Lines = pools["early"]
		}
	}
	return s
}

// oldID returns the id of a recent order.
func (g *generator) oldID() string {
	if len(g.recent) == 0 {
		return "o0"
	}
	return pick(g, g.recent[max(0, len(g.recent)-5):]...)
}

func (g *generator) oldOrder() Step { return Step{ID: g.oldID()} }

// request returns a new request id, or now and then the previous one.
func (g *generator) request() string {
	if !g.chance(10) {
		g.requests++
	}
	return fmt.Sprint("q", g.requests)
}

func (g *generator) span() Millis { return pick(g, g.spans...) }

func (g *generator) line() Line {
	line := Line{SKU: g.sku(), N: pick[int64](g, 1, 1, 1, 1, 2, 3)}
	switch {
	case hasSeats(line.SKU) && g.chance(30):
		g.nameSeats(&line)
	case g.chance(g.choices):
		for range 2 {
			if sku := g.sku(); sku != line.SKU && !slices.Contains(line.Or, sku) {
				line.Or = append(line.Or, sku)
			}
		}
		line.Split = g.chance(25)
	}
	return line
}

func (g *generator) order() Step {
	s := Step{ID: fmt.Sprint("o", g.IntN(g.ids)), Lines: []Line{g.line()}, Retry: g.chance(8)}
	if g.chance(5) {
		s.ID = g.oldID()
	}
	for len(s.Lines) < 3 && (g.chance(15) || hasSeats(s.Lines[0].SKU) && g.chance(20)) {
		s.Lines = append(s.Lines, g.line())
	}
	if g.chance(g.holds) {
		s.Hold = g.span()
	}
	if s.Override = g.chance(g.overrides); g.chance(g.blocks) {
		s.FromHold, s.N = pick(g, g.oldID(), someHold, someHold, someHold), pick[int64](g, 0, 0, 0, 1, 2, 3)
	}
	switch other := g.oldID(); {
	case other != s.ID && g.chance(g.swaps):
		s.Replaces, g.recent = other, append(g.recent, other)
		if sale := g.saleID(); sale != s.ID && g.chance(100-g.holds/2) {
			s.Replaces, s.Exchange, s.Hold, s.Back, s.Shipped = "", sale, 0, g.part(), g.chance(40)
		}
	case g.chance(g.waits) && s.FromHold == "" && !s.Override:
		s.Hold, s.Wait = g.span(), 2*g.span()
	}
	if s.Wait > 0 || g.chance(80) {
		s.Buyer = fmt.Sprint("u", g.IntN(g.buyers))
	}
	g.recent = append(g.recent, s.ID)
	return s
}

// orders returns a batch. Its orders are often identical, as in a rush. Sometimes one has no lines, and only that one may fail.
func (g *generator) orders() Step {
	batch := []Step{g.order()}
	for range 1 + g.IntN(3) {
		next := g.order()
		if same := batch[0]; g.chance(70) {
			same.ID = next.ID
			if same.Buyer != "" && next.Buyer != "" {
				same.Buyer = next.Buyer
			}
			next = same
		}
		batch = append(batch, next)
	}
	if g.chance(15) {
		invalid := g.order()
		invalid.Lines = nil
		batch = slices.Insert(batch, g.IntN(len(batch)), invalid)
	}
	return Step{Batch: batch}
}

func (g *generator) payment() Step { return Step{ID: g.oldID(), Reacquire: g.chance(60)} }

// singlePayment often leaves it to the player to find a hold that has expired.
func (g *generator) singlePayment() Step {
	if g.chance(40) {
		return Step{ID: someExpired, N: g.Int64N(4), Reacquire: true}
	}
	return g.payment()
}

func (g *generator) payments() Step {
	return Step{Batch: []Step{g.payment(), g.payment(), g.payment()}}
}

func (g *generator) extension() Step { return Step{ID: g.oldID(), Ms: g.span()} }

// listing asks for every SKU, or for some by name.
func (g *generator) listing() Step {
	if g.chance(50) {
		return Step{}
	}
	return Step{SKUs: []string{g.sku(), pick(g, g.sku(), "unknown"), g.sku()}}
}

// rule sets a rule, or clears it with a zero.
func (g *generator) rule() Step {
	rule := pick(g, buyerLimit, buyerLimit, openTime, openTime, openTime, closeTime, paused)
	if g.prunesSales {
		rule = buyerLimit
	} else if g.sizes && g.chance(40) {
		rule = pick(g, minPerOrder, maxPerOrder)
	}
	switch rule {
	case buyerLimit, minPerOrder, maxPerOrder:
		return Step{Rule: rule, N: g.Int64N(4)}
	case paused:
		return Step{Rule: rule, N: pick[int64](g, 0, 0, 1)}
	default:
		return Step{Rule: rule, Ms: pick(g, 0, g.span(), g.span())}
	}
}

func (g *generator) stockRule() Step {
	s := g.rule()
	s.SKU = g.sku()
	return s
}

func (g *generator) saleRetention() Millis { return pick[Millis](g, 0, 1, 1000, 1000, 2000, 4000) }

func (g *generator) catalogRule() Step {
	if g.chance(20) {
		return Step{Rule: saleRetention, Ms: g.saleRetention()}
	}
	if g.chance(30) {
		return Step{Rule: retention, Ms: pick[Millis](g, 0, 1, 1000, 4000)}
	}
	return g.rule()
}

func (g *generator) reader() Step { return Step{ID: pick(g, "r1", "r1", "r2")} }

// progress advances a reader. N is how many events it stays behind.
func (g *generator) progress() Step {
	s := g.reader()
	s.N = pick[int64](g, 0, 1, 3, 8)
	return s
}

func (g *generator) jump() Step {
	return Step{Ms: pick[Millis](g, 1, 500, 999, 1000, 1000, 2000, 4000)}
}
