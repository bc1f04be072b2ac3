package timer_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/timing"
)

type discardResponse struct{ header http.Header }

func (d discardResponse) Header() http.Header       { return d.header }
func (discardResponse) WriteHeader(int)             {}
func (discardResponse) Write(p []byte) (int, error) { return len(p), nil }
func (discardResponse) Flush()                      {}

// BenchmarkHandler times one request through a ServeMux. A wrapper's added cost is its time less that of "bare".
// "copy" only gives the request another context, as any wrapper must that lets callees find their span.
func BenchmarkHandler(b *testing.B) {
	body := []byte("ok")
	mux := http.NewServeMux()
	mux.HandleFunc("GET /mail/{id}", func(w http.ResponseWriter, _ *http.Request) { w.Write(body) })
	through := func(name string, handler http.Handler) contender {
		r := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/mail/42", nil)
		r.Header.Set("Accept", "text/html")
		var w http.ResponseWriter = discardResponse{http.Header{}}
		return contender{name, func() { handler.ServeHTTP(w, r) }}
	}
	vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "request_seconds"}, []string{"route", "method", "code"})
	takeTurns(b, 1, 1,
		through("bare", mux),
		through("copy", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { mux.ServeHTTP(w, r.WithContext(r.Context())) })),
		through("timetrack", newTracker(b).Handler(mux)),
		through("promhttp", promhttp.InstrumentHandlerDuration(vector.MustCurryWith(prometheus.Labels{"route": "/mail/{id}"}), mux)),
		through("otelhttp", otelhttp.NewHandler(mux, "server", otelhttp.WithTracerProvider(sdkProvider(b)))),
	)
}

// BenchmarkMemory measures a Tracker's heap at 2,000 series: 200 routes and 1,800 functions. Its totals hold
// simulated lognormal timings with sigma 1, so that histograms are as wide as after a long run, and an interval is under way.
func BenchmarkMemory(b *testing.B) {
	heap := func() float64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	const routes, functionsPerRoute = 200, 9
	for b.Loop() {
		before, t, random := heap(), newTracker(b), rand.New(rand.NewPCG(1, 2))
		for range 2 {
			for i := range routes * 50 {
				ctx, entry := t.Entry(context.Background(), fmt.Sprint("GET /route/", i%routes))
				for j := range functionsPerRoute {
					_, span := tracker.Start(ctx, fmt.Sprint("mail.Server.function", i%routes*functionsPerRoute+j))
					span.End()
				}
				entry.End()
			}
			if history := t.Totals(); len(history.Series) < 2000 {
				b.Fatalf("only %d series", len(history.Series))
			} else {
				for key, series := range history.Series {
					for i := 0; i < 5000 && key.Kind != timing.Tree; i++ {
						series.Observe(time.Duration(1e3 * math.Exp(random.NormFloat64())))
					}
				}
				t.Merge(history)
			}
		}
		b.ReportMetric(heap()-before, "MB")
		t.Close()
	}
}
