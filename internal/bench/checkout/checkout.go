// Package checkout runs the sale that a shop runs: every buyer is different, there
// are six sizes and a buyer limit, units are held for ten minutes, and payments come
// back later and in another order than the holds. It also runs an ordinary day, on
// which the orders are spread over many SKUs or many catalogs.
package checkout

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/client"
)

const (
	buyerLimit = 4
	holdFor    = 10 * time.Minute
)

// Sizes are the SKUs that buyers ask for, each as often as any other.
var Sizes = []string{"shoe-40", "shoe-41", "shoe-42", "shoe-43", "shoe-44", "shoe-45"}

// Config describes a sale.
type Config struct {
	// Unary makes plain calls in place of the SDK's.
	Unary   bool
	Callers int
	// Stock is the units of each size.
	Stock int64
	// Unpaid is how many holds are made before the timing starts. Each later hold
	// joins them and one of them, picked at random, is paid.
	Unpaid int
	Day
	Variant
}

// Day spreads the orders over more SKUs, catalogs or lines. Its zero value is a flash sale: every
// buyer is different, and asks for one of the six sizes in one catalog.
type Day struct {
	// Catalogs is the number of catalogs, which all have the same SKUs. SKUs, if set, is the number of
	// SKUs that replace the Sizes.
	Catalogs, SKUs int
	// MaxLines is the most lines in a cart. The least is one.
	MaxLines int
	// Buyers, if set, is the number of buyers, who then order repeatedly. Their limit is set too high
	// to be reached.
	Buyers int
}

func (d Day) limit() int64 {
	if d.Buyers > 0 {
		return 1_000_000
	}
	return buyerLimit
}

func (d Day) skus() []string {
	if d.SKUs == 0 {
		return Sizes
	}
	skus := make([]string, d.SKUs)
	for i := range skus {
		skus[i] = "sku-" + strconv.Itoa(i)
	}
	return skus
}

// Variant changes what is sold or asked for. Its zero value is the plain checkout.
type Variant struct {
	// Create makes the Sizes and whatever else the variant needs, given Config.Stock.
	Create func(ctx context.Context, catalog *client.Catalog, stock int64) error
	// Change edits an order for one unit of a size before it is sent. It needs the SDK.
	Change func(order *client.Order)
	// Orders, if set, ends the sale early once there have been about that many.
	Orders int
}

// Sale is a run in steps, so that the selling can be measured alone. Call Sell and
// then Verify, once each.
type Sale struct {
	config  Config
	skus    []string
	shops   []*shop
	callers []*caller
	elapsed time.Duration
}

// Result is the figures of a sale that was right. A checkout is a refusal, or a
// hold together with a payment.
type Result struct {
	Checkouts, Refusals int64
	// Rate is in checkouts a second.
	Rate float64
	// P50 and P99 are the time of Reserve.
	P50, P99 time.Duration
}

// Open creates the catalogs with their stock and their limit, and makes the first unpaid holds.
func Open(ctx context.Context, c *client.Client, config Config) (*Sale, error) {
	if config.Unary && config.Change != nil {
		return nil, errors.New("only the SDK sends a variant's orders")
	}
	s, name := &Sale{config: config, skus: config.skus()}, "checkout-"+client.NewID()[:6]+"-"
	for i := range max(1, config.Catalogs) {
		own := &shop{catalog: c.Catalog(name + strconv.Itoa(i))}
		if own.calls = (sdkCalls{own.catalog}); config.Unary {
			own.calls = unaryCalls{c.API(), own.catalog.Name()}
		}
		s.shops = append(s.shops, own)
	}
	if err := s.stock(ctx); err != nil {
		return nil, err
	}
	for i := range config.Callers {
		s.callers = append(s.callers, newCaller(s, i))
	}
	each := (config.Unpaid + config.Callers - 1) / config.Callers
	return s, s.together(ctx, 0, func(ctx context.Context, c *caller) error { return c.prepare(ctx, each) })
}

// atOnce is how many calls run concurrently to create the stock and to verify it.
const atOnce = 200

func (s *Sale) stock(ctx context.Context) error {
	var making, limiting errgroup.Group
	making.SetLimit(atOnce)
	limiting.SetLimit(atOnce)
	for _, own := range s.shops {
		if s.config.Create != nil {
			making.Go(func() error { return own.stockVariant(ctx, s.config) })
			continue
		}
		for _, sku := range s.skus {
			making.Go(func() error {
				_, _, err := own.catalog.InitStock(ctx, sku, s.config.Stock)
				return err
			})
		}
	}
	if err := making.Wait(); err != nil {
		return err
	}
	for _, own := range s.shops {
		limiting.Go(func() error {
			_, err := own.catalog.Update(ctx, client.PerBuyerLimit(s.config.limit()))
			return err
		})
	}
	return limiting.Wait()
}

// Sell keeps every caller busy for a time. Any failed call fails the sale.
func (s *Sale) Sell(ctx context.Context, d time.Duration) error {
	start := time.Now()
	err := s.together(ctx, d, func(ctx context.Context, c *caller) error { return c.sell(ctx, start.Add(d)) })
	s.elapsed = time.Since(start)
	return err
}

// together runs work that should take about d on all callers at once.
func (s *Sale) together(ctx context.Context, d time.Duration, work func(context.Context, *caller) error) error {
	// A deadline would be sent with each call, and cost the server a timer for it.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer time.AfterFunc(d+time.Minute, giveUp).Stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range s.callers {
		group.Go(func() error {
			own, cancel := context.WithCancel(ctx) // Otherwise all calls would contend for one context's lock.
			defer cancel()
			return work(own, c)
		})
	}
	return group.Wait()
}

func (s *Sale) figures() Result {
	var r Result
	var latencies []time.Duration
	for _, c := range s.callers {
		latencies, r.Refusals = append(latencies, c.latencies...), r.Refusals+c.refusals
	}
	slices.Sort(latencies)
	r.Checkouts = int64(len(latencies))
	r.Rate = float64(r.Checkouts) / s.elapsed.Seconds()
	r.P50, r.P99 = latencies[len(latencies)/2], latencies[len(latencies)*99/100]
	return r
}
