// Package load is the load generator. It runs a sale against the API, records what each buyer was
// told, and checks that against the server's counts and ledger.
//
// It often shares a machine with the server, so its request path allocates little and starts no
// goroutine, timer or context for a call.
package load

import (
	"cmp"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Mode is the way in which checkouts reach the server.
type Mode string

// The modes.
const (
	Unary Mode = "unary" // one call for each checkout
	SDK   Mode = "sdk"   // one SDK call for each checkout, which the SDK gathers into batches
	Batch Mode = "batch" // BatchReserve and BatchConfirm
)

// Config describes a sale. Start from Default. The errors of Check name the
// flags of `inventoryctl load`.
type Config struct {
	// Catalog is the catalog to create. Empty means one with a random name.
	Catalog string
	// Catalogs above one spreads the sale evenly over that many numbered catalogs.
	Catalogs int
	// Existing sells the stock that Catalog already has, and deletes nothing.
	Existing bool
	// Keep leaves the catalogs that the sale created.
	Keep bool

	// SKU names the SKU; several are numbered after it. With Existing it picks
	// one SKU, and empty means all.
	SKU   string
	SKUs  int
	Stock int64 // of each SKU
	// Pool above zero makes every SKU draw from one pool of that many units.
	Pool int64
	// RowSeats above zero makes the units seats, in rows of that many.
	RowSeats int
	// Draw above zero opens the sale that long after the stock is made.
	Draw time.Duration

	Workload
	Pace
	Thresholds

	Mode      Mode
	BatchSize int
	IDBytes   int
	// Timeout is how long a call may take before its outcome counts as unknown.
	Timeout time.Duration
	// RetryFor is how long each stage of a run continues while all its calls fail.
	RetryFor time.Duration

	Audit bool
	// TrackStock polls the server's counts during the sale, for Result.Stock.
	TrackStock bool
	// Progress, if set, is called a few times a second, from one goroutine at a time.
	Progress func(Progress)
}

// Workload describes what the buyers ask for and what they do next.
type Workload struct {
	Seed               int64
	MinLines, MaxLines int
	MaxQuantity        int64
	// Alternatives is how many of the SKUs that follow its own a line accepts.
	Alternatives int
	Split        bool
	// Pick is the share of the buyers who name their seats.
	Pick float64
	// Zipf is the exponent of the SKUs' popularity; zero makes them all alike.
	Zipf float64
	// Accounts is how many buyer ids there are. If it is zero, each waiter gets an id of its own.
	Accounts int
	// Limit is the catalog's per-buyer limit; zero sets none.
	Limit int64
	// Hold makes each checkout a hold. Pay and Release are the shares that are
	// confirmed and released; the rest are left to expire.
	Hold         time.Duration
	Pay, Release float64
	// Wait above zero makes a buyer who finds no stock join the waiting list.
	Wait time.Duration
}

// Pace is when checkouts are sent. The sale ends at whichever of Buyers and
// Duration comes first; zero sets no bound.
type Pace struct {
	Buyers   int64
	Duration time.Duration
	// Concurrency is the most checkouts in flight.
	Concurrency int
	// Rate above zero sends that many checkouts a second, without waiting for answers. The rate rises
	// from zero during Ramp.
	Rate float64
	Ramp time.Duration
}

// Thresholds fail a sale that was correct, but too slow or unreliable. Zero turns off MaxP99 and
// MinRate.
type Thresholds struct {
	MaxP99  time.Duration
	MinRate float64
	// MaxErrors is the share of checkouts that may fail or stay unsent.
	MaxErrors float64
	// MaxUnknown is the share that may have had no clear answer at first.
	MaxUnknown float64
}

// Default returns the sale of one SKU to ten times as many buyers as it has units.
func Default() Config {
	return Config{
		Catalogs: 1, SKUs: 1, Stock: 10_000,
		Workload: Workload{MinLines: 1, MaxLines: 1, MaxQuantity: 1, Pay: 1},
		Pace:     Pace{Buyers: 100_000, Concurrency: 1_000},
		Mode:     SDK, BatchSize: 500, IDBytes: 20,
		Timeout: 10 * time.Second, RetryFor: 30 * time.Second,
		Thresholds: Thresholds{MaxUnknown: 1}, Audit: true,
	}
}

// Checkout returns a sale as a shop sees it: carts of more and less popular SKUs,
// holds that are paid, released or abandoned, and buyers who come back.
func Checkout() Config {
	c := Default()
	c.SKUs, c.Stock = 100, 500
	c.Workload = Workload{
		MinLines: 1, MaxLines: 3, MaxQuantity: 2, Zipf: 1, Accounts: 50_000, Limit: 6,
		Hold: 2 * time.Second, Pay: 0.7, Release: 0.15,
	}
	return c
}

// cartWeight returns the most that one cart can count towards a batch's limit on lines.
func (c *Config) cartWeight() int {
	extra := c.Alternatives
	if c.Pick > 0 {
		extra = max(extra, int(min(c.MaxQuantity, inventory.MaxRowSeats)))
	}
	return c.MaxLines * (1 + extra)
}

// callers splits Concurrency into workers and the checkouts that each has in flight.
func (c *Config) callers() (workers, batchSize int) {
	inFlight := c.Concurrency
	if c.Buyers > 0 {
		inFlight = int(min(c.Buyers, int64(inFlight)))
	}
	if c.Mode != Batch {
		return inFlight, 1
	}
	batchSize = min(c.BatchSize, inFlight, inventory.MaxBatchLines/c.cartWeight())
	return inFlight / batchSize, batchSize
}

func (c *Config) skuName() string { return cmp.Or(c.SKU, "item") }
