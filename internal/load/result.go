package load

// Result is the outcome of a sale, and the output of `inventoryctl load --json`.
type Result struct {
	// Passed is set when every check holds.
	Passed bool    `json:"passed"`
	Checks []Check `json:"checks"`
	// Interrupted is set when the sale was stopped early. It has then not passed.
	Interrupted bool `json:"interrupted"`

	Catalog     string `json:"catalog"`
	Kept        bool   `json:"kept"`
	SKU         string `json:"sku"` // the most popular
	SKUs        int    `json:"skus"`
	Mode        Mode   `json:"mode"`
	Concurrency int    `json:"concurrency"`
	Seed        int64  `json:"seed"`
	Holds       bool   `json:"holds"`

	Seconds float64 `json:"seconds"`
	// Rate is the checkouts answered in a second. OfferedRate is what an open loop
	// scheduled, on average.
	Rate        float64 `json:"rate"`
	OfferedRate float64 `json:"offered_rate,omitempty"`
	Latency     Latency `json:"latency_ms"`

	Counts   Counts           `json:"counts"`
	Refusals map[string]int64 `json:"refusals"`
	Errors   []ErrorCount     `json:"errors"`
	Units    Units            `json:"units"`
	// Pools is Units for the pools, where there are any.
	Pools    *Units    `json:"pools,omitempty"`
	Replicas []Replica `json:"replicas"`

	Timeline     []Point    `json:"timeline"`
	Distribution []Quantile `json:"distribution"`
	// Stock sums the counts of the TrackedSKUs most popular SKUs.
	Stock       []StockPoint `json:"stock,omitempty"`
	TrackedSKUs int          `json:"tracked_skus,omitempty"`
}

// Check is one part of the verdict.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
	// Threshold is set for a check of speed or errors, and unset for one of correctness.
	Threshold bool `json:"threshold"`
}

// Counts are checkouts by what became of them.
type Counts struct {
	Checkouts int64 `json:"checkouts"`
	Wins      int64 `json:"wins"`
	Refusals  int64 `json:"refusals"`
	// Waiters were put on the waiting list, and Offers is how many of them then got a hold.
	Waiters int64 `json:"waiters"`
	Offers  int64 `json:"offers"`
	// Errors are calls that are known to have done nothing.
	Errors int64 `json:"errors"`
	// Unknown are calls that had no clear answer. Those that were settled afterwards
	// also count under their answer; the others are Unsettled.
	Unknown   int64 `json:"unknown"`
	Unsettled int64 `json:"unsettled"`
	// Unsent are checkouts of an open loop that no worker had reached by the end.
	Unsent int64 `json:"unsent"`

	// These count the wins and offers by how they ended. A sale without a hold counts as paid. Expired
	// holds ran out before their Confirm arrived.
	Paid      int64 `json:"paid"`
	Released  int64 `json:"released"`
	Abandoned int64 `json:"abandoned"`
	Expired   int64 `json:"expired"`
}

// ErrorCount is the failures with one gRPC code.
type ErrorCount struct {
	Code    string `json:"code"`
	Count   int64  `json:"count"`
	Example string `json:"example"`
}

// Units compares what buyers were told with the server's counts, summed over the SKUs that are not
// pools.
type Units struct {
	Stock int64 `json:"stock"`
	// Bought is what buyers were told is theirs.
	Bought int64 `json:"bought"`
	// Sold, Held and Available are the server's counts at the end.
	Sold      int64 `json:"sold"`
	Held      int64 `json:"held"`
	Available int64 `json:"available"`

	// Oversold units were given out beyond the stock.
	Oversold int64 `json:"oversold"`
	// Undersold units were there while a buyer was told "sold out", or ended up
	// neither sold nor available.
	Undersold int64 `json:"undersold"`
	// Lost units were bought but are not counted as sold; Unclaimed is the reverse.
	Lost      int64 `json:"lost"`
	Unclaimed int64 `json:"unclaimed"`
}

// Latency is the time of Reserve, in milliseconds.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// Replica is how many Reserve requests one server answered.
type Replica struct {
	Name     string `json:"name"`
	Requests int64  `json:"requests"`
}

// Point covers the time since the point before. Its counts are per second.
type Point struct {
	Seconds  float64 `json:"seconds"`
	Offered  float64 `json:"offered,omitempty"`
	Wins     float64 `json:"wins"`
	Refusals float64 `json:"refusals"`
	Waiters  float64 `json:"waiters,omitempty"`
	Failures float64 `json:"failures"` // errors and unknown outcomes
	Latency  Latency `json:"latency_ms"`
}

// StockPoint is the server's counts at one time.
type StockPoint struct {
	Seconds   float64 `json:"seconds"`
	Available int64   `json:"available"`
	Held      int64   `json:"held"`
	Sold      int64   `json:"sold"`
}

// Quantile is a point of the latency distribution.
type Quantile struct {
	Percentile   float64 `json:"percentile"`
	Milliseconds float64 `json:"ms"`
}

// Progress is the state of a running sale.
type Progress struct {
	Stage   Stage
	Catalog string
	Done    float64 // of the selling, from 0 to 1
	Counts  Counts
}

// Stage is a part of a run.
type Stage string

// The stages, in order. A run skips those that it does not need.
const (
	Stocking Stage = "stocking"
	Selling  Stage = "selling"
	Settling Stage = "settling unknown outcomes"
	Offering Stage = "taking the waiting list's offers"
	Expiring Stage = "waiting for abandoned holds to expire"
	Counting Stage = "counting"
	Auditing Stage = "auditing"
)
