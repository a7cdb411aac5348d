package server

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

const (
	unitsEvery   = 5 * time.Second
	unitsTimeout = 30 * time.Second
	// maxGaugedCatalogs bounds the series, and the reads, that a wide prefix can cause.
	maxGaugedCatalogs = 1000
)

// gaugeUnits keeps the gauges of Config.MetricsCatalogs fresh. It reads on a clock of its own, so that
// scrapes neither wait for Redis nor add to its work. Counts that cannot be read are absent, not stale.
func (s *Server) gaugeUnits(ctx context.Context) {
	tooMany := rate.Sometimes{Interval: time.Hour}
	refresh := func() {
		catalogs := s.readGauged(ctx)
		if len(catalogs) > maxGaugedCatalogs {
			catalogs = catalogs[:maxGaugedCatalogs]
			tooMany.Do(func() {
				s.logger.Warn("--metrics-catalogs names too many catalogs, so only the first by name have gauges", "limit", maxGaugedCatalogs)
			})
		}
		s.metrics.Units(catalogs)
	}
	refresh()
	every(ctx, unitsEvery, refresh)
}

// readGauged stops one catalog past the limit.
func (s *Server) readGauged(ctx context.Context) (all []inventory.Catalog) {
	ctx, cancel := context.WithTimeout(ctx, unitsTimeout)
	defer cancel()
	for _, prefix := range s.gauged.Prefixes() {
		if len(all) > maxGaugedCatalogs {
			break
		}
		found, _, err := s.store.ListCatalogs(ctx, prefix, inventory.Page{Size: maxGaugedCatalogs + 1 - len(all)}, s.gauged.Has)
		if err != nil {
			s.logger.Debug("cannot read the catalogs of --metrics-catalogs", "prefix", prefix, "error", err)
		}
		all = append(all, found...)
	}
	return all
}
