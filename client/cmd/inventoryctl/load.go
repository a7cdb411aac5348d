package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/load"
	"github.com/inventoryd/inventoryd/internal/load/report"
)

// loadCmd is the load command. A flag is a pointer if its default depends on other flags.
type loadCmd struct {
	Stock    *int64 `group:"Stock" placeholder:"UNITS" help:"Units of each SKU (default 10000)."`
	SKU      string `group:"Stock" placeholder:"NAME" help:"The SKU's name; several are numbered after it (default \"item\")."`
	SKUs     *int64 `group:"Stock" name:"skus" placeholder:"N" help:"How many SKUs (default 1)."`
	Pool     int64  `group:"Stock" placeholder:"UNITS" help:"Every SKU also draws from one pool of this many units."`
	RowSeats int64  `group:"Stock" placeholder:"N" help:"The units are numbered seats, in rows of this many."`
	Keep     bool   `group:"Stock" help:"Leave the catalog for a look afterwards."`
	Existing bool   `group:"Stock" help:"Sell the stock that --catalog has, for real: all SKUs, or --sku."`
	consent  `group:"Stock"`

	Buyers      *int64        `group:"Pace" placeholder:"N" help:"How many checkouts (default 100000; no bound with --duration)."`
	Duration    time.Duration `group:"Pace" placeholder:"TIME" help:"Stop after this long (default with --rate: 10s after the ramp)."`
	Concurrency int64         `group:"Pace" default:"1000" help:"The most checkouts in flight; that many start at one instant."`
	Rate        float64       `group:"Pace" placeholder:"N" help:"Send this many checkouts a second, whatever the answers do."`
	Ramp        time.Duration `group:"Pace" placeholder:"TIME" help:"Climb from zero to --rate over this long."`
	Mode        load.Mode     `group:"Pace" default:"sdk" enum:"unary,sdk,batch" help:"The calls to make: unary, sdk or batch."`
	BatchSize   int64         `group:"Pace" default:"500" help:"Checkouts in a call, for --mode batch."`

	Checkout bool           `group:"Buyers" help:"A realistic shop: --skus 100 --stock 500 --zipf 1 --lines 3 --quantity 2 --hold 2s --pay 0.7 --release 0.15 --limit 6."`
	Zipf     *float64       `group:"Buyers" placeholder:"S" help:"The skew of the SKUs' popularity (default 0: all alike)."`
	Lines    *int64         `group:"Buyers" placeholder:"N" help:"A cart has 1 to this many lines (default 1)."`
	Quantity *int64         `group:"Buyers" placeholder:"UNITS" help:"A line has 1 to this many units (default 1)."`
	Hold     *time.Duration `group:"Buyers" placeholder:"TIME" help:"Hold the units first, for this long."`
	Pay      *float64       `group:"Buyers" placeholder:"SHARE" help:"The share of holds that is confirmed (default: all not released)."`
	Release  *float64       `group:"Buyers" placeholder:"SHARE" help:"The share that is released. The rest is abandoned."`
	Limit    *int64         `group:"Buyers" placeholder:"UNITS" help:"The catalog's per-buyer limit."`
	Accounts *int64         `group:"Buyers" placeholder:"N" help:"How many buyer ids there are (default: none, or 50000 with a limit or --existing)."`
	Seed     *int64         `group:"Buyers" placeholder:"N" help:"Repeat the carts and choices of an earlier run (default: random)."`

	Alternatives int64         `group:"Choice and waiting" placeholder:"N" help:"A line also accepts this many of the SKUs that follow its own."`
	Split        bool          `group:"Choice and waiting" help:"A line may be filled from several SKUs, and with scattered seats."`
	Pick         float64       `group:"Choice and waiting" placeholder:"SHARE" help:"The share of buyers who name their seats."`
	Wait         time.Duration `group:"Choice and waiting" placeholder:"TIME" help:"A buyer who finds no stock waits this long for an offer. It needs --hold."`
	Draw         time.Duration `group:"Choice and waiting" placeholder:"TIME" help:"The sale opens after this long, with a draw among those who wait."`

	MaxP99     time.Duration `group:"Verdict" name:"max-p99" placeholder:"TIME" help:"Fail if the 99th percentile of latency is above this."`
	MinRate    float64       `group:"Verdict" placeholder:"N" help:"Fail below this many checkouts a second."`
	MaxErrors  float64       `group:"Verdict" placeholder:"SHARE" help:"The share of checkouts that may fail (default 0)."`
	MaxUnknown float64       `group:"Verdict" default:"1" placeholder:"SHARE" help:"The share whose outcome may be unknown until it is settled (default 1)."`
	Audit      bool          `group:"Verdict" default:"true" negatable:"" help:"End with an audit of the ledger."`
	Report     string        `group:"Verdict" type:"path" predictor:"file" placeholder:"FILE" help:"Write an HTML page with charts."`
}

func (loadCmd) Help() string {
	return `The sale runs in a new catalog, which is deleted afterwards; --catalog gives it a name. The exit code is 5 if a unit was oversold, undersold or miscounted, a waiter was passed over, or a threshold was missed.

Examples:

	inventoryctl load
	inventoryctl load --buyers 1000 --stock 5 --mode unary --addr host1:50051,host2:50051
	inventoryctl load --checkout --rate 5000 --ramp 5s --duration 20s --max-p99 50ms --report sale.html
	inventoryctl load --stock 20000 --row-seats 40 --quantity 6 --pick 0.2 --buyers 10000
	inventoryctl load --stock 1000 --hold 1s --pay 0.8 --wait 1m --draw 5s`
}

func (c *loadCmd) Run(ctx context.Context, s *console) error {
	config, err := c.config(s)
	if err != nil {
		return withExit(exitUsage, err)
	}
	var replicas load.ReplicaCounter
	connection, err := s.connect(ctx, client.WithDialOptions(replicas.DialOption()))
	if err != nil {
		return err
	}
	if c.Existing {
		if err := c.ask(ctx, "sell the real stock of catalog "+config.Catalog); err != nil {
			return err
		}
	}
	load.ReduceGC()
	progress := newLoadProgress()
	config.Progress = progress.show
	result, err := load.Run(ctx, connection, config)
	progress.clear()
	if result == nil {
		return loadFailure(err)
	}
	result.Replicas = replicas.Replicas()
	err = loadFailure(errors.Join(err, printLoad(s, result), c.writeReport(result)))
	switch {
	case result.Interrupted:
		return cmp.Or(err, ctx.Err())
	case !result.Passed:
		return withExit(exitCheckFailed, loadFailure(errors.Join(errors.New("the sale failed a check"), err)))
	default:
		return err
	}
}

// loadFailure keeps "interrupted" from hiding that a catalog was left behind.
func loadFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, load.ErrLeftBehind):
		return withExit(exitFailed, oneLineError{err})
	default:
		return oneLineError{err}
	}
}

// oneLineError puts joined errors on one line.
type oneLineError struct{ error }

func (e oneLineError) Error() string { return strings.ReplaceAll(e.error.Error(), "\n", "; ") }
func (e oneLineError) Unwrap() error { return e.error }

func (c *loadCmd) config(s *console) (load.Config, error) {
	config := load.Default()
	if c.Checkout {
		config = load.Checkout()
	}
	if c.Existing {
		if c.Stock != nil || c.SKUs != nil {
			return config, errors.New("--existing sells what the catalog has, so it takes no --stock or --skus")
		}
		config.Limit = 0
	}
	config.Duration = c.Duration
	if c.Rate > 0 && c.Duration == 0 && c.Buyers == nil {
		config.Duration = c.Ramp + 10*time.Second
	}
	if config.Duration != 0 {
		config.Buyers = 0
	}
	config.SKU, config.Keep, config.Existing = c.SKU, c.Keep, c.Existing
	config.Pool, config.RowSeats, config.Draw = c.Pool, int(c.RowSeats), c.Draw
	config.Concurrency, config.Rate, config.Ramp = int(c.Concurrency), c.Rate, c.Ramp
	config.Mode, config.BatchSize, config.Timeout = c.Mode, int(c.BatchSize), s.Timeout
	config.Thresholds = load.Thresholds{MaxP99: c.MaxP99, MinRate: c.MinRate, MaxErrors: c.MaxErrors, MaxUnknown: c.MaxUnknown}
	config.RetryFor, config.Audit, config.TrackStock = s.Timeout, c.Audit, c.Report != ""
	config.Catalog = given(s.Catalog, "")
	config.Stock, config.SKUs = given(c.Stock, config.Stock), int(given(c.SKUs, int64(config.SKUs)))
	config.Buyers = given(c.Buyers, config.Buyers)
	c.applyWorkloadFlags(&config.Workload)
	return config, cmp.Or(config.Check(), c.checkReport())
}

func (c *loadCmd) applyWorkloadFlags(workload *load.Workload) {
	workload.Seed = given(c.Seed, rand.Int64N(1_000_000_000))
	workload.Zipf, workload.MaxQuantity = given(c.Zipf, workload.Zipf), given(c.Quantity, workload.MaxQuantity)
	workload.Alternatives, workload.Split, workload.Pick, workload.Wait = int(c.Alternatives), c.Split, c.Pick, c.Wait
	workload.MaxLines = int(given(c.Lines, int64(workload.MaxLines)))
	if workload.Hold = given(c.Hold, workload.Hold); workload.Hold == 0 {
		workload.Pay, workload.Release = 1, 0
	}
	// A share that is given takes precedence over the other's default.
	workload.Release = given(c.Release, max(0, min(workload.Release, 1-given(c.Pay, 0))))
	workload.Pay = given(c.Pay, max(0, min(workload.Pay, 1-workload.Release)))
	if workload.Limit = given(c.Limit, workload.Limit); workload.Limit > 0 || c.Existing {
		workload.Accounts = load.Checkout().Accounts
	}
	workload.Accounts = int(given(c.Accounts, int64(workload.Accounts)))
}

func given[T any](flag *T, otherwise T) T {
	if flag == nil {
		return otherwise
	}
	return *flag
}

// checkReport finds out before the sale whether the page can be written, and
// leaves an earlier page as it is.
func (c *loadCmd) checkReport() error {
	if c.Report == "" {
		return nil
	}
	_, missing := os.Lstat(c.Report)
	file, err := os.OpenFile(c.Report, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	err = file.Close()
	if missing != nil {
		return errors.Join(err, os.Remove(c.Report))
	}
	return err
}

func (c *loadCmd) writeReport(result *load.Result) error {
	if c.Report == "" {
		return nil
	}
	file, err := os.Create(c.Report)
	if err != nil {
		return err
	}
	return errors.Join(report.HTML(file, result), file.Close())
}

func printLoad(s *console, result *load.Result) error {
	if s.JSON {
		return s.printJSON(result)
	}
	for _, line := range report.Lines(result) {
		if err := s.printf("%s", line); err != nil {
			return err
		}
	}
	return nil
}
