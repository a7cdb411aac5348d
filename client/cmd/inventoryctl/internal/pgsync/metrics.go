package pgsync

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"
)

var (
	workingMetric = prometheus.NewDesc("inventory_sync_working", "Whether sync reaches both PostgreSQL and the service.", nil, nil)
	writtenMetric = prometheus.NewDesc("inventory_sync_written_events_total", "Events that this process has written.", nil, nil)
	behindMetric  = prometheus.NewDesc("inventory_sync_behind_events", "Events that are yet to be written.", nil, nil)
	asideMetric   = prometheus.NewDesc("inventory_sync_set_aside",
		"One for each catalog whose tables or backup cannot go on.", []string{"catalog", "part"}, nil)
	unprotectedMetric = prometheus.NewDesc("inventory_sync_unprotected_catalogs", "Catalogs that have no backup which follows their changes.", nil, nil)
	missedMetric      = prometheus.NewDesc("inventory_sync_missed_events",
		"Events that the tables lack of a catalog whose deletion was found within the last day.", []string{"catalog"}, nil)
)

// Describe is part of prometheus.Collector.
func (s *Sync) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{workingMetric, writtenMetric, behindMetric, asideMetric, unprotectedMetric, missedMetric} {
		to <- desc
	}
}

// Collect is part of prometheus.Collector.
func (s *Sync) Collect(to chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	var working int64
	if s.working.Load() {
		working = 1
	}
	gauge(workingMetric, working)
	written, behind := s.Progress()
	to <- prometheus.MustNewConstMetric(writtenMetric, prometheus.CounterValue, float64(written))
	gauge(behindMetric, behind)
	gauge(unprotectedMetric, s.unprotected.Load())
	for j := range s.troubles.all() {
		if j != (job{}) {
			gauge(asideMetric, 1, j.catalog, j.kind)
		}
	}
	for catalog, events := range *s.missed.Load() {
		gauge(missedMetric, events, catalog)
	}
}

// readMissed reads the missed events from PostgreSQL, so that a restart does not silence their alert.
func (s *Sync) readMissed(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	missed := map[string]int64{}
	var catalog string
	var events int64
	// The rows report any error.
	rows, _ := s.pool.Query(ctx, `SELECT catalog, missed_events FROM inventory.catalogs
		WHERE missed_events > 0 AND archive_time > now() - interval '1 day' AND `+isSelected, s.Catalogs)
	_, err := pgx.ForEachRow(rows, []any{&catalog, &events}, func() error {
		missed[catalog] = events
		return nil
	})
	if err == nil {
		s.missed.Store(&missed)
	}
	return err
}
