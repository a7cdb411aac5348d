// Package telemetry is what a replica tells its operator: metrics, traces and logs of calls.
package telemetry

import (
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/version"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Metrics is one replica's Prometheus metrics. It is a store.Observer. No label
// holds a SKU, a buyer or an id, so the number of series does not grow with a sale.
type Metrics struct {
	// RPC has the interceptors that count and time calls.
	RPC *grpcprom.ServerMetrics

	registry  *prometheus.Registry
	outcomes  map[inventoryv1.Outcome]prometheus.Counter
	errors    map[inventoryv1.ErrorReason]prometheus.Counter
	batchSize prometheus.Histogram
	queueWait prometheus.Histogram
	redisTime prometheus.Histogram
	frozen    *prometheus.GaugeVec
	waiting   *prometheus.GaugeVec
	lagEvents *prometheus.GaugeVec
	lagTime   *prometheus.GaugeVec
	problems  *prometheus.GaugeVec
	units     units

	mu      sync.Mutex
	readers map[string][]string // the names that each catalog has series for
}

// NewMetrics returns metrics in a registry of their own.
func NewMetrics(healthy func() bool) *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(prometheus.WrapRegistererWithPrefix("inventory_", registry))
	seconds := prometheus.ExponentialBuckets(0.000125, 2, 17)
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		RPC:       grpcprom.NewServerMetrics(grpcprom.WithServerHandlingTimeHistogram(grpcprom.WithHistogramBuckets(seconds))),
		registry:  registry,
		readers:   map[string][]string{},
		outcomes:  map[inventoryv1.Outcome]prometheus.Counter{},
		batchSize: histogram("batch_requests", "Requests of one catalog in one script call.", prometheus.ExponentialBuckets(1, 2, 12)),
		queueWait: histogram("queue_wait_seconds", "How long the oldest request of a catalog's batch waited to be sent.", seconds),
		redisTime: histogram("redis_seconds", "One round trip to Redis, with its fsync and replication wait.", seconds),
		errors:    map[inventoryv1.ErrorReason]prometheus.Counter{},
		frozen:    gauge("catalog_frozen", "1 while a catalog is frozen after lost data.", "catalog"),
		waiting:   gauge("waiters", "Carts on a catalog's waiting list.", "catalog"),
		lagEvents: gauge("reader_lag_events", "Events that a named reader has yet to pass.", "catalog", "reader"),
		lagTime:   gauge("reader_lag_seconds", "The age of the first event that a named reader has yet to pass.", "catalog", "reader"),
		problems:  gauge("access_file_problems", "Bad lines in the tokens file, or 1 for files that cannot be used at all.", "files"),
	}
	registry.MustRegister(m.RPC, &m.units, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	// Every series starts at zero, so that a rate shows the first event too.
	m.AccessProblems(TokensFile, 0)
	m.AccessProblems(TLSFiles, 0)
	outcomes := with.NewCounterVec(prometheus.CounterOpts{Name: "reserve_outcomes_total", Help: "Answers to Reserve, alone or in a batch."}, []string{"outcome"})
	for outcome := inventoryv1.Outcome(1); int(outcome) < len(inventoryv1.Outcome_name); outcome++ {
		m.outcomes[outcome] = outcomes.WithLabelValues(strings.ToLower(strings.TrimPrefix(outcome.String(), "OUTCOME_")))
	}
	errors := with.NewCounterVec(prometheus.CounterOpts{Name: "errors_total", Help: "Failed calls and batch entries."}, []string{"reason"})
	for reason := inventoryv1.ErrorReason(1); int(reason) < len(inventoryv1.ErrorReason_name); reason++ {
		m.errors[reason] = errors.WithLabelValues(strings.ToLower(strings.TrimPrefix(reason.String(), "ERROR_REASON_")))
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "healthy", Help: "1 while the replica reports SERVING."}, func() float64 {
		if healthy() {
			return 1
		}
		return 0
	})
	return m
}

// Outcomes counts answers to Reserve.
func (m *Metrics) Outcomes(outcome inventoryv1.Outcome, n int) {
	if counter := m.outcomes[outcome]; counter != nil {
		counter.Add(float64(n))
	}
}

// Errors counts failures.
func (m *Metrics) Errors(reason inventoryv1.ErrorReason, n int) {
	if counter := m.errors[reason]; counter != nil {
		counter.Add(float64(n))
	}
}

// The files that AccessProblems is about.
const (
	TokensFile = "tokens"
	TLSFiles   = "tls"
)

// AccessProblems reports how much is wrong with some files.
func (m *Metrics) AccessProblems(files string, n int) {
	m.problems.WithLabelValues(files).Set(float64(n))
}

func (m *Metrics) RoundTrip(redisTime time.Duration) { m.redisTime.Observe(redisTime.Seconds()) }

func (m *Metrics) Batch(requests int, queueWait time.Duration) {
	m.batchSize.Observe(float64(requests))
	m.queueWait.Observe(queueWait.Seconds())
}

func (m *Metrics) Frozen(catalog string, frozen bool) {
	if frozen {
		m.frozen.WithLabelValues(catalog).Set(1)
	} else {
		m.frozen.DeleteLabelValues(catalog)
	}
}

func (m *Metrics) Waiting(catalog string, waiters int64) {
	if waiters > 0 {
		m.waiting.WithLabelValues(catalog).Set(float64(waiters))
	} else {
		m.waiting.DeleteLabelValues(catalog)
	}
}

// Readers removes only the series of readers that are gone, since a gap would restart an alert's wait.
func (m *Metrics) Readers(catalog string, readers []inventory.Reader) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, old := range m.readers[catalog] {
		if !slices.ContainsFunc(readers, func(r inventory.Reader) bool { return r.Name == old }) {
			m.lagEvents.DeleteLabelValues(catalog, old)
			m.lagTime.DeleteLabelValues(catalog, old)
		}
	}
	delete(m.readers, catalog)
	for _, r := range readers {
		m.readers[catalog] = append(m.readers[catalog], r.Name)
		m.lagEvents.WithLabelValues(catalog, r.Name).Set(float64(r.Lag))
		m.lagTime.WithLabelValues(catalog, r.Name).Set(r.LagTime.Seconds())
	}
}

// Mux serves /metrics and /debug/pprof/. It leaves out pprof's cmdline, because
// the command line may hold the Redis password.
func (m *Metrics) Mux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return mux
}
