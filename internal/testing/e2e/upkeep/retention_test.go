package upkeep_test

import (
	"context"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/bench/checkout"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// sellUnderRetention runs a sale under a short retention. Its whole ledger must then be pruned, and the audit must pass.
func (s *shop) sellUnderRetention(catalog *client.Catalog, sell func(d time.Duration)) {
	t := s.t
	retention, d := proctest.Sized(t, 50*time.Millisecond, time.Second), proctest.Sized(t, 300*time.Millisecond, 12*time.Second)
	must(catalog.Update(t.Context(), client.Retention(retention)))
	if _, soaking := proctest.Soak(t); soaking {
		wantPrunedInTime(t, catalog, retention, func() { sell(d) })
	} else {
		sell(d)
	}
	s.replica.WaitUntil("an empty ledger", func() bool { return s.redis.Do("XLEN", format.KeyLedger.Of(catalog.Name())) == int64(0) })
	audit := s.wantConsistent(catalog.Name())
	t.Logf("%.0f events a second, and %.0f MiB of Redis at the peak", float64(audit.GetSequence())/d.Seconds(), s.redisFigure("used_memory_peak")/(1<<20))
}

// wantPrunedInTime samples the age of the ledger's oldest event during a sale.
func wantPrunedInTime(t *testing.T, catalog *client.Catalog, retention time.Duration, sell func()) {
	var overdue time.Duration
	stop := repeat(t, 1, func(ctx context.Context, _ int) error {
		time.Sleep(1200 * time.Millisecond)
		for oldest, err := range catalog.ReadEvents(ctx, "") {
			if err == nil {
				overdue = max(overdue, time.Since(oldest.GetTime().AsTime())-retention)
			}
			return err
		}
		return nil
	})
	sell()
	stop()
	atMost(t, "seconds that an event outstayed the retention", overdue.Seconds(), 2.5)
}

func TestRetentionUnderPlainBatches(t *testing.T) {
	for name, replicas := range map[string]int{"one replica": 1, "three": 3} {
		t.Run(name, func(t *testing.T) {
			shops := []*shop{openShop(t)}
			for len(shops) < replicas {
				shops = append(shops, shops[0].another())
			}
			crowd.Stock(t, shops[0], "", plenty)
			shops[0].sellUnderRetention(crowd.Catalog(t, []string{shops[0].replica.Addr()}), func(d time.Duration) {
				stop := repeat(t, proctest.Sized(t, 2, 16)*replicas, func(ctx context.Context, i int) error { return shops[i%replicas].sellBatch(ctx, false) })
				time.Sleep(d)
				stop()
			})
		})
	}
}

func TestRetentionUnderTheRealCheckout(t *testing.T) {
	s := openShop(t)
	sdk := must(client.New([]string{s.replica.Addr()}))
	defer sdk.Close()
	var catalog *client.Catalog
	config := checkout.Config{Callers: proctest.Sized(t, 20, 1000), Stock: plenty, Unpaid: proctest.Sized(t, 100, 10_000)}
	config.Create = func(ctx context.Context, made *client.Catalog, stock int64) error {
		catalog = made
		for _, size := range checkout.Sizes {
			if _, _, err := made.InitStock(ctx, size, stock); err != nil {
				return err
			}
		}
		return nil
	}
	sale := must(checkout.Open(t.Context(), sdk, config))
	s.sellUnderRetention(catalog, func(d time.Duration) { must(0, sale.Sell(t.Context(), d)) })
	must(sale.Verify(t.Context()))
}
