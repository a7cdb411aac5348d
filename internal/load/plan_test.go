package load

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestScheduleRampsUpAndInverts(t *testing.T) {
	s := newSchedule(Pace{Rate: 1000, Ramp: 4 * time.Second, Duration: 10 * time.Second}, 0)
	for number, want := range map[int64]time.Duration{0: 0, 500: 2 * time.Second, 2000: 4 * time.Second, 3000: 5 * time.Second} {
		if got := s.due(number); got != want {
			t.Errorf("checkout %d is due at %v, want %v", number, got, want)
		}
	}
	if s.total != 8000 {
		t.Errorf("the sale has %d checkouts, want 8000", s.total)
	}
	for number := range s.total {
		if got := s.dueBy(s.due(number) + time.Microsecond); got != number+1 {
			t.Fatalf("%d are due by the time of checkout %d", got, number)
		}
	}
}

func testPlanner(config Config) *planner {
	shop := &shop{
		catalogs: []string{"shop"}, skus: numbered("item", config.SKUs), onSale: config.SKUs,
		popularity: zipfWeights(config.SKUs, config.Zipf),
	}
	return newPlanner(shop, &config.Workload)
}

func TestSeedAndNumberDecideACheckout(t *testing.T) {
	describe := func(seed int64, numbers ...int64) string {
		config := Checkout()
		config.Seed = seed
		p, c := testPlanner(config), new(checkout)
		for _, number := range numbers {
			p.plan(c, number, "id")
		}
		return fmt.Sprint(&c.request, c.action)
	}
	if alone, later := describe(1, 7), describe(1, 3, 9, 7); alone != later {
		t.Errorf("checkout 7 is %s by itself and %s after others", alone, later)
	}
	if describe(1, 7) == describe(2, 7) || describe(1, 7) == describe(1, 8) {
		t.Error("another seed or number gave the same checkout")
	}
}

func TestWorkloadHasItsShares(t *testing.T) {
	const n = 20_000
	p, c := testPlanner(Checkout()), new(checkout)
	actions, firstLines := map[action]float64{}, map[int]float64{}
	for number := range int64(n) {
		p.plan(c, number, "id")
		actions[c.action] += 1.0 / n
		firstLines[c.counters[0]] += 1.0 / n
		if distinct := slices.Compact(slices.Sorted(slices.Values(c.counters))); len(distinct) != len(c.request.Items) {
			t.Fatalf("cart %d repeats a SKU: %v", number, c.request.Items)
		}
	}
	const harmonic100 = 5.187
	for name, share := range map[string]struct{ got, want float64 }{
		"paid": {actions[pay], 0.7}, "released": {actions[release], 0.15}, "abandoned": {actions[abandon], 0.15},
		"first SKU": {firstLines[0], 1 / harmonic100}, "fourth SKU": {firstLines[3], 0.25 / harmonic100},
	} {
		if math.Abs(share.got-share.want) > 0.01 {
			t.Errorf("%s: %.3f, want %.3f", name, share.got, share.want)
		}
	}
}

func TestIDSourceHasEnoughForEveryLength(t *testing.T) {
	for length := minIDBytes; length <= 128; length++ {
		source := newIDSource(length)
		if first, second := source.next(), source.next(); len(first) < length || first[:length] == second[:length] {
			t.Errorf("length %d: %q, then %q", length, first, second)
		}
	}
}

func TestCheckNamesTheFlag(t *testing.T) {
	for flag, spoil := range map[string]func(*Config){
		"--stock":        func(c *Config) { c.Stock = -1 },
		"--skus":         func(c *Config) { c.SKUs = 0 },
		"--sku must":     func(c *Config) { c.SKU = "a\x1b[2J" },
		"--rate":         func(c *Config) { c.Rate = math.NaN() },
		"--ramp is part": func(c *Config) { c.Rate, c.Ramp, c.Duration = 1, time.Minute, time.Second },
		"--ramp":         func(c *Config) { c.Ramp = time.Second },
		"--concurrency":  func(c *Config) { c.Concurrency = 0 },
		"--duration":     func(c *Config) { c.Buyers = 0 },
		"--hold":         func(c *Config) { c.Pay = 0.5 },
		"--release":      func(c *Config) { c.Hold, c.Release = time.Second, 0.5 },
		"--accounts":     func(c *Config) { c.Limit = 1 },
		"--catalog":      func(c *Config) { c.Existing = true },
		"--pool":         func(c *Config) { c.Existing, c.Catalog, c.Pool = true, "shop", 1 },
		"--alternatives": func(c *Config) { c.Alternatives = 1 },
		"--pick":         func(c *Config) { c.Pick = 0.5 },
		"--row-seats":    func(c *Config) { c.RowSeats, c.Stock = 1, 10_001 },
		"--quantity":     func(c *Config) { c.RowSeats, c.MaxQuantity = 10, 1001 },
		"--wait needs":   func(c *Config) { c.Wait = time.Second },
		"--draw":         func(c *Config) { c.Draw = time.Second },
		"--batch-size":   func(c *Config) { c.BatchSize = 5001 },
	} {
		config := Default()
		spoil(&config)
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}
