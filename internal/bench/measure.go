package bench

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/inventoryd/inventoryd/internal/bench/checkout"
	"github.com/inventoryd/inventoryd/internal/load"
)

// sample is one round of one candidate. CPU is in microseconds for each checkout.
type sample struct {
	rate, p50, p99                    float64
	serverCPU, redisCPU, generatorCPU float64
	bytesPerSale                      float64
}

// hotSKU returns a sale of one SKU that never sells out.
func hotSKU(mode load.Mode, concurrency int) load.Config {
	c := load.Default()
	c.Mode, c.Concurrency, c.Stock, c.Buyers = mode, concurrency, 1_000_000_000, 0
	c.Timeout, c.MaxUnknown = time.Minute, 0
	// The deployment is thrown away afterwards, and the rivals can neither delete nor audit.
	c.Keep, c.Audit = true, false
	return c
}

// run runs a sale and returns its result, whether or not the checks passed.
func (dep *deployment) run(ctx context.Context, s *scope, config load.Config) *load.Result {
	result, err := load.Run(ctx, dep.client, config)
	s.check(err)
	s.check(ctx.Err())
	return result
}

// warmUp opens the connections and grows the heaps and stacks.
func (dep *deployment) warmUp(ctx context.Context, s *scope, config load.Config) {
	config.Catalog, config.Existing, config.Catalogs, config.SKUs = "", false, 1, config.MaxLines
	config.Duration /= 10
	dep.run(ctx, s, config)
}

// measure times a sale of the load generator.
func (dep *deployment) measure(ctx context.Context, s *scope, config load.Config, profile string) (sample, *load.Result) {
	dep.warmUp(ctx, s, config)
	sale, err := load.Open(ctx, dep.client, config)
	s.check(err)
	used := dep.observe(s, profile, config.Duration, func() { sale.Sell(ctx) })
	result, err := sale.Verify(ctx)
	s.check(err)
	s.check(ctx.Err())

	measured := used.per(result.Counts.Checkouts)
	measured.rate, measured.p50, measured.p99 = result.Rate, result.Latency.P50, result.Latency.P99
	// In a preloaded catalog, one step in the growth of a hash table outweighs a round.
	if result.Counts.Refusals > 0 || config.Existing {
		measured.bytesPerSale = math.NaN()
	}
	return measured, result
}

// measureCheckout times a real checkout, and fails unless it was correct. The holds that are made
// before the timing starts also serve as the warm-up.
func (dep *deployment) measureCheckout(ctx context.Context, s *scope, config checkout.Config, d time.Duration, profile string) sample {
	sale, err := checkout.Open(ctx, dep.client, config)
	s.check(err)
	used := dep.observe(s, profile, d, func() { err = sale.Sell(ctx, d) })
	s.check(err)
	result, err := sale.Verify(ctx)
	s.check(err)

	measured := used.per(result.Checkouts)
	measured.rate, measured.p50, measured.p99 = result.Rate, result.P50.Seconds()*1000, result.P99.Seconds()*1000
	if result.Refusals > 0 {
		measured.bytesPerSale = math.NaN()
	}
	return measured
}

// observe returns what a sale of length d consumed. With a profile prefix it also
// writes CPU profiles.
func (dep *deployment) observe(s *scope, profile string, d time.Duration, sell func()) usage {
	runtime.GC()
	defer dep.profile(s, profile, d)()
	before := dep.usage(s)
	sell()
	after := dep.usage(s)
	return usage{
		after.serverCPU - before.serverCPU, after.redisCPU - before.redisCPU,
		after.generatorCPU - before.generatorCPU, after.redisMemory - before.redisMemory,
	}
}

func (u usage) per(checkouts int64) sample {
	n := float64(checkouts)
	return sample{
		serverCPU: u.serverCPU * 1e6 / n, redisCPU: u.redisCPU * 1e6 / n,
		generatorCPU: u.generatorCPU * 1e6 / n, bytesPerSale: u.redisMemory / n,
	}
}

// validate fails unless a sale was right and had no errors.
func validate(s *scope, result *load.Result) {
	for _, check := range result.Checks {
		if !check.Passed {
			s.Fatalf("the sale failed the check %q: %s; errors: %v", check.Name, check.Detail, result.Errors)
		}
	}
}

// profile starts CPU profiles of this process and, if it serves pprof, the server.
func (dep *deployment) profile(s *scope, prefix string, d time.Duration) (finish func()) {
	if prefix == "" {
		return func() {}
	}
	own, err := os.Create(prefix + "-generator.pprof")
	s.check(err)
	s.check(pprof.StartCPUProfile(own))
	downloaded := make(chan error, 1)
	if dep.metrics == "" {
		close(downloaded)
	} else {
		url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", dep.metrics, max(1, d/time.Second))
		go func() { downloaded <- download(url, prefix+"-server.pprof") }()
	}
	return func() {
		pprof.StopCPUProfile()
		s.check(own.Close())
		s.check(<-downloaded)
	}
}

func download(url, path string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
