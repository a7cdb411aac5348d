package telemetry

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

var (
	availableUnits = unitsGauge("available", "A catalog's units that are neither held nor sold.")
	heldUnits      = unitsGauge("held", "A catalog's units in live holds.")
	soldUnits      = unitsGauge("sold", "A catalog's units that are sold and not returned.")
)

func unitsGauge(state, help string) *prometheus.Desc {
	return prometheus.NewDesc("inventory_"+state+"_units", help, []string{"catalog"}, nil)
}

// units is the gauges of some catalogs' totals. They are replaced together, so a scrape sees counts that add up.
type units struct {
	catalogs atomic.Pointer[[]inventory.Catalog]
}

// Units reports the totals of these catalogs, and of no others from now on.
func (m *Metrics) Units(catalogs []inventory.Catalog) { m.units.catalogs.Store(&catalogs) }

func (u *units) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- availableUnits
	descriptions <- heldUnits
	descriptions <- soldUnits
}

func (u *units) Collect(metrics chan<- prometheus.Metric) {
	catalogs := u.catalogs.Load()
	if catalogs == nil {
		return
	}
	for _, c := range *catalogs {
		if c.Totals == nil { // It could not be read.
			continue
		}
		metrics <- prometheus.MustNewConstMetric(availableUnits, prometheus.GaugeValue, float64(c.Totals.Available), c.Name)
		metrics <- prometheus.MustNewConstMetric(heldUnits, prometheus.GaugeValue, float64(c.Totals.Held), c.Name)
		metrics <- prometheus.MustNewConstMetric(soldUnits, prometheus.GaugeValue, float64(c.Totals.Sold), c.Name)
	}
}
