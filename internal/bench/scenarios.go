package bench

import (
	"slices"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/bench/checkout"
	"github.com/inventoryd/inventoryd/internal/load"
)

// side is one of the two things that a scenario compares.
type side struct {
	label string
	// baseline is set for the usual design, and unset for inventoryd.
	baseline bool
	setup    setup
	// A side runs a real checkout or a sale of the load generator.
	checkout checkout.Config
	sale     load.Config
	// preload, if set, is a sale that runs once to fill the store. Every round then uses its catalog.
	preload *load.Config
}

func (s side) isCheckout() bool { return s.checkout.Callers > 0 }

// scenario is a subject and the reference that its figures are divided by.
type scenario struct {
	name, title        string
	subject, reference side
	rows               []row
}

// row is a figure to compare.
type row struct {
	title  string // if empty, the scenario's
	metric metric
}

type metric struct {
	of   func(sample) float64
	unit string
}

var (
	rate         = metric{func(s sample) float64 { return s.rate }, "/s"}
	p50          = metric{func(s sample) float64 { return s.p50 }, " ms"}
	p99          = metric{func(s sample) float64 { return s.p99 }, " ms"}
	serverCPU    = metric{func(s sample) float64 { return s.serverCPU }, " µs"}
	redisCPU     = metric{func(s sample) float64 { return s.redisCPU }, " µs"}
	generatorCPU = metric{func(s sample) float64 { return s.generatorCPU }, " µs"}
	memory       = metric{func(s sample) float64 { return s.bytesPerSale }, " B"}
)

// against returns a scenario that compares rates, and then any other figures.
func against(name, title string, subject, reference side, more ...row) scenario {
	return scenario{name, title, subject, reference, append([]row{{metric: rate}}, more...)}
}

// realCheckout returns the real checkout through the SDK and in unary calls.
func realCheckout(scale float64) (viaSDK, viaUnary side) {
	config := checkout.Config{Callers: 1_000, Stock: 1_000_000_000, Unpaid: int(10_000 * scale)}
	viaSDK = side{label: sdk.label, checkout: config}
	config.Unary, config.Callers = true, 256
	return viaSDK, side{label: unary.label, checkout: config}
}

var (
	unary = side{label: "unary, 256 callers", sale: hotSKU(load.Unary, 256)}
	lone  = side{label: "unary, 1 caller", sale: hotSKU(load.Unary, 1)}
	sdk   = side{label: "SDK, 1,000 callers", sale: hotSKU(load.SDK, 1_000)}
	batch = side{label: "batches, 8,000 in flight", sale: hotSKU(load.Batch, 8_000)}
)

// onBaseline returns the same side, served by the baseline.
func (s side) onBaseline() side {
	s.baseline = true
	return s
}

func (s side) with(label string, change func(*side)) side {
	if label != "" {
		s.label += ", " + label
	}
	change(&s)
	return s
}

func soldOut(s *side)      { s.sale.Stock = 100 }
func manySKUs(s *side)     { s.sale.SKUs = 10_000 }
func manyCatalogs(s *side) { s.sale.Catalogs = 1_000 }
func noRewrite(s *side)    { s.setup.noRewrite = true }
func longIDs(s *side)      { s.sale.IDBytes = 128 }
func secured(s *side)      { s.setup.secured = true }
func overHTTP(s *side)     { s.setup.overHTTP = true }
func twoReplicas(s *side)  { s.setup.replicas = 2 }
func replicated(s *side)   { s.setup.redisReplicas = 2 }
func bigCarts(s *side)     { s.sale.SKUs, s.sale.MinLines, s.sale.MaxLines = 1_000, 100, 100 }

// scarce leaves 500 units for the crowd that comes after the first thousand holds.
func scarce(s *side) { s.checkout.Stock, s.checkout.Unpaid = 250, 1_000 }

func shopsDay(s *side)      { s.checkout.Day = checkout.Day{SKUs: 20_000, MaxLines: 5, Buyers: 10_000} }
func thousandShops(s *side) { s.checkout.Catalogs = 1_000 }

// ordinaryDay returns the real checkout away from a crowd. Each baseline gets the same orders.
func ordinaryDay(scale float64) []scenario {
	viaSDK, viaUnary := realCheckout(scale)
	few := viaUnary
	few.label, few.checkout.Callers, few.checkout.Unpaid = "unary, 8 callers", 8, viaUnary.checkout.Unpaid/10
	day, shops := viaUnary.with("20,000 SKUs", shopsDay), viaUnary.with("1,000 catalogs", thousandShops)
	return []scenario{
		against("day-sdk", "20,000 SKUs, carts of 1–5 lines, 10,000 buyers who come again: SDK", viaSDK.with("20,000 SKUs", shopsDay), day.onBaseline()),
		against("day-unary", "The same, unary", day, day.onBaseline()),
		against("shops-sdk", "Real checkout over 1,000 catalogs: SDK", viaSDK.with("1,000 catalogs", thousandShops), shops.onBaseline()),
		against("shops-unary", "The same, unary", shops, shops.onBaseline()),
		against("few-callers", "Real checkout, unary, 8 callers", few, few.onBaseline()),
	}
}

// withVariant turns the real checkout into a variant, to be compared with the plain one.
func withVariant(v checkout.Variant) func(*side) { return func(s *side) { s.checkout.Variant = v } }

// withSecondSize adds the first size to every cart, or the second if it has the first.
func withSecondSize(order *client.Order) {
	size := checkout.Sizes[0]
	if order.Items[0].SKU == size {
		size = checkout.Sizes[1]
	}
	order.Items = append(order.Items, client.Item{SKU: size, Quantity: 1})
}

// preloaded makes that many sales before the first round. It turns AOF rewrites off, so that Redis
// does not rewrite them during a later round.
func preloaded(sales int64) func(*side) {
	return func(s *side) {
		preload := s.sale
		preload.Buyers = max(sales, 1)
		s.preload, s.setup.noRewrite = &preload, true
	}
}

// headline returns the real checkout, the ordinary day, and then the plain sales that show the limits of each way to call.
func headline(scale float64) []scenario {
	stored := int64(10_000_000 * scale)
	checkoutSDK, checkoutUnary := realCheckout(scale)
	usualCheckout := checkoutUnary.onBaseline()
	perSale := row{"Its Redis memory per sale", memory}
	return slices.Concat([]scenario{
		against("checkout-sdk", "Real checkout, SDK, 1,000 callers", checkoutSDK, usualCheckout,
			row{"Its Redis CPU for a paid checkout", redisCPU}, row{"Its Redis memory for a paid checkout", memory}),
		against("checkout-unary", "Real checkout, unary, 256 callers", checkoutUnary, usualCheckout, row{"Its p99", p99}),
		against("checkout-http", "Real checkout, JSON over HTTP, 256 callers", checkoutUnary.with("HTTP", overHTTP), checkoutUnary,
			row{"Its p99", p99}, row{"Its server CPU for a paid checkout", serverCPU}),
		against("checkout-losers", "Different buyers who nearly all lose, SDK", checkoutSDK.with("scarce", scarce), usualCheckout.with("scarce", scarce)),
	}, ordinaryDay(scale), []scenario{
		against("checkout-pools", "Real checkout with a pool and three alternatives", checkoutSDK.with("pools", withVariant(warehouses)), checkoutSDK),
		against("checkout-seats", "Real checkout of the best seats in empty halls", checkoutSDK.with("seats", withVariant(halls(false))), checkoutSDK),
		against("checkout-full-hall", "The same in halls that are nearly full", checkoutSDK.with("nearly full", withVariant(halls(true))), checkoutSDK),
	}, theatre(scale), []scenario{
		against("checkout-metadata", "Real checkout with 100 bytes of metadata", checkoutSDK.with("metadata", withVariant(priced)), checkoutSDK),
		against("unary", "Unary `Reserve`, 256 callers, one SKU", unary, unary.onBaseline(),
			row{"Its p99", p99}, row{"Its Redis CPU per reservation", redisCPU}, perSale),
		against("soldout", "The same once sold out", unary.with("sold out", soldOut), unary.onBaseline().with("sold out", soldOut)),
		against("sdk", "Go SDK, 1,000 goroutines", sdk, unary.onBaseline()),
		against("batch", "`BatchReserve`, 8,000 in flight, one SKU", batch, unary.onBaseline(), perSale),
		against("skus", "The same over 10,000 SKUs", batch.with("10,000 SKUs", manySKUs), unary.onBaseline().with("10,000 SKUs", manySKUs)),
		against("pipelined", "`BatchReserve` against a baseline that pipelines", batch, batch.onBaseline()),
		against("catalogs", "Unary over 1,000 catalogs", unary.with("1,000 catalogs", manyCatalogs), unary.onBaseline().with("1,000 catalogs", manyCatalogs)),
		{"lone", "One caller alone, median latency", lone, lone.onBaseline(), []row{{metric: p50}}},
		against("stored", english.Sprintf("`BatchReserve` with %d reservations stored", stored),
			batch.with("full store", preloaded(stored)), batch.with("empty store", noRewrite)),
	})
}

// wide returns the scenarios with other settings and inputs than inventoryd was tuned for.
func wide(scale float64) []scenario {
	million := max(1, int(1_000_000*scale))
	checkoutSDK, checkoutUnary := realCheckout(scale)
	return append([]scenario{
		against("variant-two-lines", "Real checkout with two sizes in each cart",
			checkoutSDK.with("two lines", withVariant(checkout.Variant{Change: withSecondSize})), checkoutSDK),
		against("haproxy-sdk", "Real checkout through HAProxy: SDK", checkoutSDK.with("HAProxy", through(haproxy)), checkoutSDK),
		against("haproxy-unary", "Real checkout through HAProxy: unary", checkoutUnary.with("HAProxy", through(haproxy)), checkoutUnary),
		against("secure-unary", "Tokens, TLS and metrics: unary", unary.with("secured", secured), unary),
		against("secure-sdk", "Tokens, TLS and metrics: SDK", sdk.with("secured", secured), sdk),
		against("replicated-unary", "Redis with two replicas: unary", unary.with("replicated", replicated), unary),
		against("replicated-sdk", "Redis with two replicas: SDK", sdk.with("replicated", replicated), sdk),
		against("two-replicas", "Two replicas: unary", unary.with("2 replicas", twoReplicas), unary.onBaseline().with("2 replicas", twoReplicas)),
		against("carts", "100-line carts over 1,000 SKUs", unary.with("100 lines", bigCarts), unary.onBaseline().with("100 lines", bigCarts)),
		against("long-ids", "128-byte ids", batch.with("128-byte ids", longIDs), batch),
		against("million-buyers", english.Sprintf("%d buyers under a limit", million), batch.with("many buyers", func(s *side) {
			s.sale.Accounts, s.sale.Limit = million, 1_000_000
			preloaded(3 * int64(million))(s) // 95% of the buyers have bought
		}), batch.with("", noRewrite)),
		against("million-skus", english.Sprintf("%d SKUs", million), batch.with("many SKUs", func(s *side) {
			s.sale.SKUs = million
			preloaded(1)(s)
		}), batch.with("", noRewrite)),
	}, throughEnvoy(scale)...)
}
