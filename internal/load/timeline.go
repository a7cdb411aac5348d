package load

import (
	"context"
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/inventoryd/inventoryd/internal/batch"
)

const (
	progressEvery = 100 * time.Millisecond
	// trackedSKUs limits the SKUs that are polled, so that polling does not slow the sale.
	trackedSKUs = 200
)

// pointEvery returns the time between points of the timeline. It grows as the sale goes on, so
// that a sale of one second still has many points and a sale of a day has only about a thousand.
func pointEvery(elapsed time.Duration) time.Duration { return max(50*time.Millisecond, elapsed/100) }

// timeline samples the recorder at intervals. Only one goroutine at a time may use it.
type timeline struct {
	recorder *recorder
	points   []Point
	whole    *hdrhistogram.Histogram
	spare    *hdrhistogram.Histogram
	last     time.Duration
	counts   Counts
}

// addPoint adds a point for the time since the last one.
func (t *timeline) addPoint() {
	var counts Counts
	var now time.Duration
	latencies := t.spare
	t.recorder.with(func() {
		counts, now = t.recorder.counts, t.recorder.schedule.now()
		latencies, t.recorder.recent = t.recorder.recent, latencies
	})
	perSecond := func(n int64) float64 { return float64(n) / max(now-t.last, 1).Seconds() }
	point := Point{
		Seconds:  now.Seconds(),
		Wins:     perSecond(counts.Wins - t.counts.Wins),
		Refusals: perSecond(counts.Refusals - t.counts.Refusals),
		Waiters:  perSecond(counts.Waiters - t.counts.Waiters),
		Failures: perSecond(counts.Errors + counts.Unknown - t.counts.Errors - t.counts.Unknown),
		Latency:  summarize(latencies),
	}
	if s := t.recorder.schedule; s.openLoop() {
		point.Offered = perSecond(min(s.dueBy(now), s.total) - min(s.dueBy(t.last), s.total))
	}
	t.points = append(t.points, point)
	t.whole.Merge(latencies)
	latencies.Reset()
	t.spare, t.last, t.counts = latencies, now, counts
}

func milliseconds(microseconds int64) float64 { return float64(microseconds) / 1000 }

func summarize(h *hdrhistogram.Histogram) Latency {
	if h.TotalCount() == 0 {
		return Latency{}
	}
	at := h.ValueAtPercentilesSlice([]float64{50, 90, 99, 99.9, 100})
	return Latency{milliseconds(at[0]), milliseconds(at[1]), milliseconds(at[2]), milliseconds(at[3]), milliseconds(at[4])}
}

// QuantilesPerNine is how many points Result.Distribution has from 0 to 90%, from 90% to 99%, and
// so on for as far as there are samples.
const QuantilesPerNine = 10

func distribution(h *hdrhistogram.Histogram) []Quantile {
	quantiles := []Quantile{}
	for step := 0.0; math.Pow(10, step/QuantilesPerNine) <= float64(h.TotalCount()); step++ {
		percentile := 100 * (1 - math.Pow(10, -step/QuantilesPerNine))
		quantiles = append(quantiles, Quantile{percentile, milliseconds(h.ValueAtPercentile(percentile))})
	}
	return quantiles
}

func (s *Sale) tracked() []string { return s.shop.skus[:min(s.shop.onSale, trackedSKUs)] }

// trackStock polls the first catalog until ctx ends. A poll that fails leaves a gap.
func (s *Sale) trackStock(ctx context.Context) {
	polled := make([]counts, len(s.tracked()))
	for batch.Pause(ctx, pointEvery(s.schedule.now())) == nil {
		if s.shop.read(ctx, s.shop.once, s.shop.catalogs[0], s.tracked(), polled) == nil {
			s.noteStock(s.schedule.now(), polled)
		}
	}
}

func (s *Sale) noteStock(at time.Duration, polled []counts) {
	if !s.config.TrackStock {
		return
	}
	point := StockPoint{Seconds: at.Seconds()}
	for _, n := range polled[:len(s.tracked())] {
		add(&point.Available, n.available)
		add(&point.Held, n.held)
		add(&point.Sold, n.sold)
	}
	s.stock = append(s.stock, point)
}
