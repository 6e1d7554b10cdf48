package daemon

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics are what /metrics serves. No label has a value that a job chooses, such as a stack's name, so the number of time series
// stays bounded.
type metrics struct {
	handler           http.Handler
	active            prometheus.Gauge
	runs, unstored    prometheus.Counter
	changes, refusals *prometheus.CounterVec
}

func newMetrics(version string) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	with.NewGauge(prometheus.GaugeOpts{
		Name: "plunged_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	return &metrics{
		handler:  promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		active:   with.NewGauge(prometheus.GaugeOpts{Name: "plunged_runs_active", Help: "Commands that are being served."}),
		runs:     with.NewCounter(prometheus.CounterOpts{Name: "plunged_runs_total", Help: "Commands that have ended."}),
		unstored: with.NewCounter(prometheus.CounterOpts{Name: "plunged_unstored_runs_total", Help: "Commands whose state was not stored whole."}),
		changes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "plunged_changes_total", Help: "Steps on resources, and commands on whole stacks.",
		}, []string{"operation", "result"}),
		refusals: with.NewCounterVec(prometheus.CounterOpts{Name: "plunged_refusals_total", Help: "Refusals, by name."}, []string{"name"}),
	}
}
