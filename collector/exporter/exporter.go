// Package exporter serves the collector's /metrics: the running totals of every service that reports to it,
// under the same names as promtrack and vmtrack give them, and the collector's own health.
package exporter

import (
	"fmt"
	"net/http"

	"github.com/VictoriaMetrics/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/promtrack"
	"github.com/timetrack/timetrack/tracker/vmtrack"
)

// maxScrapes bounds memory, since each scrape holds a copy of every series.
const maxScrapes = 4

// An Exporter is the handler for /metrics. With ?buckets=vmrange it writes VictoriaMetrics' kind of histogram.
type Exporter struct {
	health   *prometheus.Registry
	standard http.Handler
	vmrange  *metrics.Set
	scrapes  chan struct{}
}

// New returns an Exporter for a store. health is the store's Health, or in a fleet the engine's.
func New(s *store.Store, health func() store.Health) *Exporter {
	e := &Exporter{health: prometheus.NewRegistry(), vmrange: metrics.NewSet(), scrapes: make(chan struct{}, maxScrapes)}
	e.health.MustRegister(healthCollector{s, health}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	all := prometheus.NewRegistry()
	all.MustRegister(e.health, promtrack.NewCollectorFunc(s.Cumulative))
	// One bad series must not cost the rest of a scrape.
	e.standard = promhttp.HandlerFor(all, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	vmtrack.RegisterFunc(e.vmrange, s.Cumulative)
	return e
}

// Health returns the metrics of the collector itself.
func (e *Exporter) Health() prometheus.Gatherer { return e.health }

func (e *Exporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case e.scrapes <- struct{}{}:
		defer func() { <-e.scrapes }()
	default:
		w.Header().Set("Retry-After", "2")
		http.Error(w, fmt.Sprintf("%d scrapes are under way; try again shortly", maxScrapes), http.StatusServiceUnavailable)
		return
	}
	switch r.URL.Query().Get("buckets") {
	case "":
		e.standard.ServeHTTP(w, r)
	case "vmrange":
		e.serveVMRange(w)
	default:
		http.Error(w, "buckets must be vmrange, or be left out", http.StatusBadRequest)
	}
}

func (e *Exporter) serveVMRange(w http.ResponseWriter) {
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	families, _ := e.health.Gather() // As above, what could be read is served.
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return
		}
	}
	e.vmrange.WritePrometheus(w)
}
