package timer_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spacemonkeygo/monkit/v3"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/timetrack/timetrack/bench/timer"
	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/oteltrack"
)

var monotonic = flag.Bool("monotonic", false, "keep TimeTrack off the cycle counter")

func newTracker(b *testing.B) *tracker.Tracker {
	t, err := tracker.New(tracker.Options{Service: "bench", MonotonicClock: *monotonic})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { t.Close() })
	time.Sleep(50 * time.Millisecond) // The cycle counter is calibrated in the background.
	return t
}

// A request has one entry point, which makes groups of five calls: a parent with four leaves.
// So 21 spans are four groups. Spans that are left over are leaves of the entry point.
func fill(ctx context.Context, spans int, group, leaf func(context.Context)) {
	for range (spans - 1) / 5 {
		group(ctx)
	}
	for range (spans - 1) % 5 {
		leaf(ctx)
	}
}

func fourTimes(ctx context.Context, leaf func(context.Context)) {
	for range 4 {
		leaf(ctx)
	}
}

func trackedLeaf(ctx context.Context) { defer tracker.TimeTrack(&ctx).End() }

func trackedGroup(ctx context.Context) {
	defer tracker.TimeTrack(&ctx).End()
	fourTimes(ctx, trackedLeaf)
}

type request func(ctx context.Context, spans int)

// Each peer has its handles looked up beforehand, which is its fastest use.
var timers = []struct {
	name  string
	setUp func(*testing.B) request
}{
	{"clock", func(*testing.B) request {
		read := timer.Cycles
		if *monotonic {
			read = timer.Monotonic
		}
		return clockRequest(read)
	}},
	{"timetrack", func(b *testing.B) request {
		t := newTracker(b)
		return func(ctx context.Context, spans int) {
			ctx, span := t.Entry(ctx, "request")
			defer span.End()
			fill(ctx, spans, trackedGroup, trackedLeaf)
		}
	}},
	{"named", func(b *testing.B) request {
		t := newTracker(b)
		leaf := func(ctx context.Context) {
			_, span := tracker.Backend(ctx, "IndexServer", "Get")
			defer span.End()
		}
		group := func(ctx context.Context) {
			ctx, span := tracker.Start(ctx, "group")
			defer span.End()
			fourTimes(ctx, leaf)
		}
		return func(ctx context.Context, spans int) {
			ctx, span := t.Entry(ctx, "request")
			defer span.End()
			fill(ctx, spans, group, leaf)
		}
	}},
	{"client_golang", func(*testing.B) request {
		vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "call_seconds"}, []string{"name"})
		root, parent, child := vector.WithLabelValues("request"), vector.WithLabelValues("group"), vector.WithLabelValues("leaf")
		leaf := func(context.Context) { defer prometheus.NewTimer(child).ObserveDuration() }
		group := func(ctx context.Context) {
			defer prometheus.NewTimer(parent).ObserveDuration()
			fourTimes(ctx, leaf)
		}
		return func(ctx context.Context, spans int) {
			defer prometheus.NewTimer(root).ObserveDuration()
			fill(ctx, spans, group, leaf)
		}
	}},
	{"victoriametrics", func(*testing.B) request {
		set := metrics.NewSet()
		root, parent, child := set.NewHistogram("request"), set.NewHistogram("group"), set.NewHistogram("leaf")
		leaf := func(context.Context) { defer child.UpdateDuration(time.Now()) }
		group := func(ctx context.Context) {
			defer parent.UpdateDuration(time.Now())
			fourTimes(ctx, leaf)
		}
		return func(ctx context.Context, spans int) {
			defer root.UpdateDuration(time.Now())
			fill(ctx, spans, group, leaf)
		}
	}},
	{"monkit", func(*testing.B) request {
		scope := monkit.NewRegistry().ScopeNamed("bench")
		root, parent, child := scope.TaskNamed("request"), scope.TaskNamed("group"), scope.TaskNamed("leaf")
		leaf := func(ctx context.Context) { defer child(&ctx)(nil) }
		group := func(ctx context.Context) {
			defer parent(&ctx)(nil)
			fourTimes(ctx, leaf)
		}
		return func(ctx context.Context, spans int) {
			defer root(&ctx)(nil)
			fill(ctx, spans, group, leaf)
		}
	}},
	{"oteltrack", func(b *testing.B) request { return otelRequest(oteltrack.NewTracerProvider(newTracker(b), nil)) }},
	{"otel-sdk", func(b *testing.B) request { return otelRequest(sdkProvider(b)) }},
}

// clockRequest reads a clock twice in each call, and keeps nothing.
func clockRequest(read func() uint64) request {
	leaf := func(context.Context) { read(); read() }
	group := func(ctx context.Context) { read(); fourTimes(ctx, leaf); read() }
	return func(ctx context.Context, spans int) { read(); fill(ctx, spans, group, leaf); read() }
}

// sdkProvider batches every span to an exporter that does nothing.
func sdkProvider(b *testing.B) *sdktrace.TracerProvider {
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(discardSpans{}))
	b.Cleanup(func() {
		if err := provider.Shutdown(context.Background()); err != nil {
			b.Error(err)
		}
	})
	return provider
}

type discardSpans struct{}

func (discardSpans) ExportSpans(context.Context, []sdktrace.ReadOnlySpan) error { return nil }
func (discardSpans) Shutdown(context.Context) error                             { return nil }

func otelRequest(provider trace.TracerProvider) request {
	tracer := provider.Tracer("bench")
	server := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}
	leaf := func(ctx context.Context) {
		_, span := tracer.Start(ctx, "leaf")
		defer span.End()
	}
	group := func(ctx context.Context) {
		ctx, span := tracer.Start(ctx, "group")
		defer span.End()
		fourTimes(ctx, leaf)
	}
	return func(ctx context.Context, spans int) {
		ctx, span := tracer.Start(ctx, "request", server...)
		defer span.End()
		fill(ctx, spans, group, leaf)
	}
}

func compareTimers(b *testing.B, goroutines, spans int) {
	var contenders []contender
	for _, timer := range timers {
		run := timer.setUp(b)
		contenders = append(contenders, contender{timer.name, func() { run(context.Background(), spans) }})
	}
	takeTurns(b, goroutines, spans, contenders...)
}

// BenchmarkSpan gives the time per span. With every core on one route, that is wall time.
func BenchmarkSpan(b *testing.B) {
	for _, spans := range []int{5, 21, 500} {
		b.Run(fmt.Sprint(spans), func(b *testing.B) { compareTimers(b, 1, spans) })
	}
	b.Run("every-core", func(b *testing.B) { compareTimers(b, runtime.GOMAXPROCS(0), 21) })
}

// BenchmarkOff is a timer outside any entry point, in a process that has a Tracker.
func BenchmarkOff(b *testing.B) {
	newTracker(b)
	for b.Loop() {
		trackedLeaf(context.Background())
	}
}
