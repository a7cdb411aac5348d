package load

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// These limits keep the generator's memory modest.
const (
	maxCounters      = 10_000_000
	maxSeats         = 10_000_000
	maxAccounts      = 100_000_000
	maxConcurrency   = 100_000
	maxLinesInFlight = 5_000_000
	maxRate          = 100_000_000
	minIDBytes       = 16 // 96 random bits never collide
)

// Check returns the first thing that is wrong with a Config.
func (c *Config) Check() error {
	if err := cmp.Or(
		inventory.CheckCatalog(c.Catalog),
		inventory.CheckOptionalText("--sku", c.SKU),
		inventory.CheckCount("--stock", c.Stock, 0),
		inventory.CheckCount("--quantity", c.MaxQuantity, 1),
		inventory.CheckCount("--limit", c.Limit, 0),
		between("--skus", c.SKUs, 1, maxCounters),
		between("the number of catalogs", c.Catalogs, 1, maxCounters/max(c.SKUs, 1)),
		between("--lines", c.MaxLines, max(c.MinLines, 1), inventory.MaxCartLines),
		inventory.CheckCount("--pool", c.Pool, 0),
		between("--alternatives", c.Alternatives, 0, inventory.MaxAlternatives),
		between("--row-seats", c.RowSeats, 0, inventory.MaxRowSeats),
		between("--pick", c.Pick, 0, 1),
		between("--wait", c.Wait, 0, inventory.MaxHold),
		between("--draw", c.Draw, 0, inventory.MaxHold),
		between("--zipf", c.Zipf, 0, 10),
		between("--accounts", c.Accounts, 0, maxAccounts),
		between("--hold", c.Hold, 0, inventory.MaxHold),
		between("--pay", c.Pay, 0, 1),
		between("--release", c.Release, 0, 1),
		between("--buyers", c.Buyers, 0, math.MaxInt64/2),
		between("--duration", c.Duration, 0, 365*24*time.Hour),
		between("--concurrency", c.Concurrency, 1, maxConcurrency),
		between("--rate", c.Rate, 0, maxRate),
		between("--ramp", c.Ramp, 0, 365*24*time.Hour),
		between("--batch-size", c.BatchSize, 1, inventory.MaxBatchRequests),
		between("the length of an id", c.IDBytes, minIDBytes, inventory.MaxTextBytes),
		between("--timeout", c.Timeout, time.Millisecond, time.Hour),
		between("--max-p99", c.MaxP99, 0, time.Hour),
		between("--min-rate", c.MinRate, 0, maxRate),
		between("--max-errors", c.MaxErrors, 0, 1),
		between("--max-unknown", c.MaxUnknown, 0, 1),
	); err != nil {
		return err
	}
	return cmp.Or(c.checkCombination(), c.checkChoices(), c.checkWaiting())
}

func (c *Config) checkCombination() error {
	const rounding = 1e-9
	switch {
	case c.Mode != Unary && c.Mode != SDK && c.Mode != Batch:
		return fmt.Errorf("--mode must be unary, sdk or batch, not %q", c.Mode)
	case c.Buyers == 0 && c.Duration == 0:
		return errors.New("the sale would never end: give --buyers or --duration")
	case c.Concurrency*c.cartWeight() > maxLinesInFlight:
		return fmt.Errorf("--concurrency times --lines, alternatives and named seats included, must be at most %d", maxLinesInFlight)
	case c.Ramp > 0 && c.Rate == 0:
		return errors.New("--ramp needs --rate")
	case c.Duration > 0 && c.Ramp > c.Duration:
		return errors.New("--ramp is part of --duration, so the sale would end before it reached --rate")
	case c.Hold > 0 && c.Hold < time.Millisecond:
		return errors.New("--hold must be at least 1ms")
	case c.Pay+c.Release > 1+rounding:
		return errors.New("--pay and --release are shares of the holds, so together they are at most 1")
	case c.Hold == 0 && c.Pay < 1:
		return errors.New("--pay and --release need --hold")
	case c.Limit > 0 && c.Accounts == 0:
		return errors.New("--limit needs --accounts, the number of buyer ids")
	case c.Existing && c.Catalog == "":
		return errors.New("--existing needs --catalog")
	case c.Existing && c.Limit > 0:
		return errors.New("--limit would change the rules of an existing catalog; leave it out")
	case c.Catalogs > 1 && (c.Existing || c.Hold > 0 && c.Mode == Batch):
		return errors.New("existing stock and batches of holds take one catalog")
	}
	return nil
}

func (c *Config) checkChoices() error {
	seated := c.RowSeats > 0
	switch {
	case c.Existing && (c.Pool > 0 || seated):
		return errors.New("--existing sells what the catalog has, so it takes no --pool or --row-seats")
	case !c.Existing && c.Alternatives >= c.SKUs:
		return errors.New("--alternatives must be fewer than --skus")
	case c.MaxLines*(1+c.Alternatives) > inventory.MaxCartSKUs:
		return fmt.Errorf("--lines with their --alternatives must name at most %d SKUs", inventory.MaxCartSKUs)
	case c.Pick > 0 && !seated && !c.Existing:
		return errors.New("--pick needs --row-seats")
	case (seated || c.Pick > 0) && int64(c.MaxLines)*c.MaxQuantity > inventory.MaxCartSeats:
		return fmt.Errorf("--lines times --quantity must be at most %d seats", inventory.MaxCartSeats)
	case seated:
		most := min(inventory.MaxSeats, inventory.MaxRows*c.RowSeats, maxSeats/(c.SKUs*c.Catalogs))
		return between("--stock, with these --row-seats and --skus,", c.Stock, 1, int64(most))
	}
	return nil
}

func (c *Config) checkWaiting() error {
	switch {
	case c.Draw > 0 && c.Wait <= c.Draw:
		return errors.New("--draw needs a --wait that is longer")
	case c.Wait == 0:
		return nil
	case c.Wait < time.Millisecond:
		return errors.New("--wait must be at least 1ms")
	case c.Hold == 0:
		return errors.New("--wait needs --hold, the time that a waiter has to take an offer")
	case c.Existing || c.Catalogs > 1:
		return errors.New("--wait needs one new catalog, so that its ledger has every waiter")
	}
	return nil
}

func between[T int | int64 | float64 | time.Duration](name string, value, least, most T) error {
	if value >= least && value <= most { // false for NaN
		return nil
	}
	return fmt.Errorf("%s must be %v to %v, not %v", name, least, most, value)
}
