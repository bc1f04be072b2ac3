package timer_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/timetrack/timetrack/tracker"
)

// A step is one call of a made-up request.
type step struct {
	name     string
	children []*step
	wrapped  bool // Its caller wraps the context first, as with a value or a deadline.
	together bool // Its children, which have none of their own, all start before any ends.
	observer prometheus.Observer
}

func call(name string, children ...*step) *step { return &step{name: name, children: children} }

func calls(count int, each func(i int) *step) []*step {
	steps := make([]*step, count)
	for i := range steps {
		steps[i] = each(i)
	}
	return steps
}

// groups returns count times a parent with four leaves. Steps with the same prefix share their names.
func groups(prefix string, count int) []*step {
	return calls(count, func(i int) *step {
		return call(fmt.Sprint(prefix, "group", i%4), calls(4, func(j int) *step { return call(fmt.Sprint(prefix, "leaf", j)) })...)
	})
}

func routes(count int) []*step {
	return calls(count, func(i int) *step {
		return call(fmt.Sprint("GET /route/", i), groups(fmt.Sprint("package", i%500, "."), 1)...)
	})
}

func (s *step) each(visit func(*step)) *step {
	visit(s)
	for _, child := range s.children {
		child.each(visit)
	}
	return s
}

var shapes = []struct {
	name     string
	requests func() []*step // Each has as many spans as the others.
}{
	{"usual", func() []*step { return []*step{call("request", groups("", 4)...)} }},
	{"200-deep", func() []*step {
		deepest := call("leaf")
		for i := range 199 {
			deepest = call(fmt.Sprint("level", i%7), deepest)
		}
		return []*step{deepest}
	}},
	{"10000-spans", func() []*step { return []*step{call("request", groups("", 2000)...)} }},
	{"long-names", func() []*step { return []*step{call("request", groups(strings.Repeat("long.", 48), 4)...)} }},
	{"wrapped", func() []*step {
		return []*step{call("request", groups("", 4)...).each(func(s *step) { s.wrapped = true })}
	}},
	{"overlapping", func() []*step {
		return []*step{call("request", groups("", 4)...).each(func(s *step) { s.together = len(s.children) > 0 && s.name != "request" })}
	}},
	{"500-routes", func() []*step { return routes(500) }},
	{"5000-routes", func() []*step { return routes(5000) }},
}

type wrapKey struct{}

func (s *step) wrap(ctx context.Context) context.Context {
	if s.wrapped {
		return context.WithValue(ctx, wrapKey{}, s)
	}
	return ctx
}

func (s *step) runBare(ctx context.Context) {
	for _, child := range s.children {
		child.runBare(child.wrap(ctx))
	}
}

func (s *step) runTracked(ctx context.Context, span tracker.Span) {
	defer span.End()
	var open [4]tracker.Span
	for i, child := range s.children {
		if s.together {
			_, open[i] = tracker.Start(ctx, child.name)
		} else {
			child.runTracked(tracker.Start(child.wrap(ctx), child.name))
		}
	}
	for i := 0; s.together && i < len(open); i++ {
		open[i].End()
	}
}

func (s *step) runObserved(ctx context.Context) {
	defer prometheus.NewTimer(s.observer).ObserveDuration()
	for _, child := range s.children {
		child.runObserved(child.wrap(ctx))
	}
}

// BenchmarkShape times requests of unusual shapes, in random order. A library's cost is its time less that of "bare".
// TimeTrack finds each span by its name, while the peer has its handles looked up beforehand.
func BenchmarkShape(b *testing.B) {
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			t, requests, spans := newTracker(b), shape.requests(), 0
			vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "call_seconds"}, []string{"name"})
			for _, request := range requests {
				request.each(func(s *step) { s.observer, spans = vector.WithLabelValues(s.name), spans+1 })
			}
			random := rand.New(rand.NewPCG(1, 2))
			next := func() *step { return requests[random.IntN(len(requests))] }
			takeTurns(b, 1, spans/len(requests),
				contender{"bare", func() { next().runBare(context.Background()) }},
				contender{"timetrack", func() { s := next(); s.runTracked(t.Entry(context.Background(), s.name)) }},
				contender{"client_golang", func() { next().runObserved(context.Background()) }},
			)
		})
	}
}

// BenchmarkInterval times what a Tracker does apart from its timers, with one request to each route beforehand.
// That request is the first of its interval, which builds the route's tree, and it is part of the time.
func BenchmarkInterval(b *testing.B) {
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusNoContent)
	}))
	defer collector.Close()
	report := func(format string) func(*tracker.Tracker) error {
		return func(t *tracker.Tracker) error {
			t.DebugHandler().ServeHTTP(discardResponse{http.Header{}}, httptest.NewRequest(http.MethodGet, "/?format="+format, nil))
			return nil
		}
	}
	for _, use := range []struct {
		name string
		run  func(*tracker.Tracker) error
	}{
		{"push", func(t *tracker.Tracker) error { return t.Flush(b.Context()) }},
		{"totals", func(t *tracker.Tracker) error { t.Totals(); return nil }},
		{"text", report("text")},
		{"json", report("json")},
		{"csv", report("csv")},
		{"folded", report("folded")},
	} {
		for _, count := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/%d-routes", use.name, count), func(b *testing.B) {
				t, err := tracker.New(tracker.Options{Service: "bench", Collector: collector.URL})
				if err != nil {
					b.Fatal(err)
				}
				defer t.Close()
				requests := routes(count)
				for b.Loop() {
					for _, s := range requests {
						s.runTracked(t.Entry(context.Background(), s.name))
					}
					if err := use.run(t); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N), "ms")
			})
		}
	}
}
