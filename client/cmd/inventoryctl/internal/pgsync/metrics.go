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
	lostMetric = prometheus.NewDesc("inventory_sync_lost_events",
		"Events in an archive of the last day that its catalog has gone on without.", []string{"catalog"}, nil)
)

// Describe is part of prometheus.Collector.
func (s *Sync) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{workingMetric, writtenMetric, behindMetric, asideMetric, unprotectedMetric, missedMetric, lostMetric} {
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
	for _, archive := range *s.recent.Load() {
		for desc, events := range map[*prometheus.Desc]int64{missedMetric: archive.Missed, lostMetric: archive.Lost} {
			if events > 0 {
				gauge(desc, events, archive.Catalog)
			}
		}
	}
}

// recentArchive has the events that only a deleted catalog had, and those that only the archive has.
type recentArchive struct {
	Catalog      string
	Missed, Lost int64
}

// readRecentArchives reads them from PostgreSQL, so that a restart does not silence their alerts.
func (s *Sync) readRecentArchives(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	// The rows report any error.
	rows, _ := s.pool.Query(ctx, `SELECT catalog, missed_events, lost_events FROM inventory.catalogs
		WHERE missed_events + lost_events > 0 AND archive_time > now() - interval '1 day' AND `+isSelected, s.Catalogs)
	recent, err := pgx.CollectRows(rows, pgx.RowToStructByPos[recentArchive])
	if err == nil {
		s.recent.Store(&recent)
	}
	return err
}
