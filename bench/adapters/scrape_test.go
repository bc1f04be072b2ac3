package adapters

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"

	"github.com/timetrack/timetrack/tracker/promtrack"
	"github.com/timetrack/timetrack/tracker/timing"
	"github.com/timetrack/timetrack/tracker/trackertest"
	"github.com/timetrack/timetrack/tracker/vmtrack"
)

// BenchmarkScrape scrapes a Tracker with simulated functions of 1,000 lognormal timings each. The peers are each library's
// own metrics, with the same timings and labels: a histogram and two counters for each function.
func BenchmarkScrape(b *testing.B) {
	for _, functions := range []int{200, 2000, 5000} {
		t := trackertest.New(b)
		ourRegistry, peerRegistry, ourSet, peerSet := prometheus.NewRegistry(), prometheus.NewRegistry(), metrics.NewSet(), metrics.NewSet()
		ourRegistry.MustRegister(promtrack.NewCollector(t))
		vmtrack.Register(ourSet, t)
		t.Merge(observeFunctions(functions, peerRegistry, peerSet))

		for _, scrape := range []struct {
			name    string
			handler http.Handler
			format  expfmt.FormatType
		}{
			{"text/promtrack", promhttp.HandlerFor(ourRegistry, promhttp.HandlerOpts{}), expfmt.TypeTextPlain},
			{"text/client_golang", promhttp.HandlerFor(peerRegistry, promhttp.HandlerOpts{}), expfmt.TypeTextPlain},
			{"native/promtrack", promhttp.HandlerFor(ourRegistry, promhttp.HandlerOpts{}), expfmt.TypeProtoDelim},
			{"native/client_golang", promhttp.HandlerFor(peerRegistry, promhttp.HandlerOpts{}), expfmt.TypeProtoDelim},
			{"vmrange/vmtrack", setHandler(ourSet), expfmt.TypeTextPlain},
			{"vmrange/metrics", setHandler(peerSet), expfmt.TypeTextPlain},
		} {
			b.Run(fmt.Sprint(functions, "/", scrape.name), func(b *testing.B) {
				request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
				request.Header.Set("Accept", string(expfmt.NewFormat(scrape.format)))
				response := httptest.NewRecorder()
				b.ReportAllocs()
				for b.Loop() {
					response.Body.Reset()
					scrape.handler.ServeHTTP(response, request)
				}
				if response.Code != http.StatusOK || response.Body.Len() < 500*functions {
					b.Fatalf("status %d with %d bytes", response.Code, response.Body.Len())
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/scrape")
				b.ReportMetric(float64(response.Body.Len())/1e6, "MB/scrape")
			})
		}
	}
}

func setHandler(set *metrics.Set) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { set.WritePrometheus(w) })
}

// observeFunctions gives the same timings to both peers, and returns them as a Window.
func observeFunctions(functions int, registry *prometheus.Registry, set *metrics.Set) *timing.Window {
	labels := []string{"service", "environment", "version", "function"}
	seconds := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "timetrack_function_seconds", Buckets: prometheus.ExponentialBuckets(1.0/8192, 2, 20), NativeHistogramBucketFactor: 1.05,
	}, labels)
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "timetrack_function_calls_total"}, labels)
	failures := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "timetrack_function_errors_total"}, labels)
	registry.MustRegister(seconds, calls, failures)

	const timings = 1000
	random, window := rand.New(rand.NewPCG(1, 2)), new(timing.Window)
	for range functions {
		name := "mail.(*Server).read_" + letters(random.Uint64())
		values := []string{"test", "production", "", name}
		text := fmt.Sprintf(`{service="test",environment="production",version="",function=%q}`, name)
		calls.WithLabelValues(values...).Add(timings)
		failures.WithLabelValues(values...)
		set.NewCounter("timetrack_function_calls_total" + text).Add(timings)
		set.NewCounter("timetrack_function_errors_total" + text)

		ours, theirs, victoria := window.At(timing.Key{Kind: timing.Function, Name: name}), seconds.WithLabelValues(values...), set.NewHistogram("timetrack_function_seconds"+text)
		for range timings {
			took := time.Duration(5e6 * math.Exp(random.NormFloat64()))
			ours.Observe(took)
			theirs.Observe(took.Seconds())
			victoria.Update(took.Seconds())
		}
	}
	return window
}
