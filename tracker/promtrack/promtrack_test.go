package promtrack_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	dto "github.com/prometheus/client_model/go"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/metric"
	"github.com/timetrack/timetrack/tracker/promtrack"
	"github.com/timetrack/timetrack/tracker/timing"
)

func gather(t *testing.T, w *timing.Window) []*dto.MetricFamily {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(promtrack.NewCollectorFunc(func() []*timing.Window { return []*timing.Window{w} }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	return families
}

func TestEveryMetricPassesPrometheusLinter(t *testing.T) {
	w := new(timing.Window)
	for kind := timing.Route; kind.Valid(); kind++ {
		w.At(timing.Key{Kind: kind, Name: "n"}).Observe(time.Second)
	}
	w.At(timing.Key{Kind: timing.Tree, Name: "n"}).Tree.Child("", "f").Child("db", "get")
	w.At(timing.Key{Kind: timing.Page, Name: "n", Detail: "load"}).Tallies.Add(pagemetric.Unsampled, 1)
	w.At(timing.Key{Kind: timing.Page, Name: "n", Detail: "cls"}).Tallies.Add("over:p75:0.1", 1)
	w.At(timing.Key{Kind: timing.Page, Name: "n", Detail: "load", By: "device", Group: "tv"}).Tallies.Add("within:mean:8", 1)

	families := gather(t, w)
	if want := len(metric.Families) + 1; len(families) != want {
		t.Errorf("%d metrics were linted, want all %d", len(families), want)
	}
	if problems, err := promlint.NewWithMetricFamilies(families).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("linter: %v %v", problems, err)
	}
}

func TestBucketsHoldExactlyTheDurationsWithinTheirBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	durations := []time.Duration{0, 1, time.Second, time.Second + 1, 64 * time.Second, time.Hour}
	for range 2000 {
		durations = append(durations, time.Duration(math.Exp(random.NormFloat64()*3+16)))
	}
	w := new(timing.Window)
	route := w.At(timing.Key{Kind: timing.Route, Name: "r"})
	route.Count, route.Untimed = 5, 5 // Streams are in no bucket.
	for _, d := range durations {
		route.Observe(d)
	}
	upTo := func(bound float64) (n uint64) {
		for _, d := range durations {
			if d.Seconds() <= bound {
				n++
			}
		}
		return n
	}

	var h *dto.Histogram
	for _, f := range gather(t, w) {
		if f.GetName() == "timetrack_route_seconds" {
			h = f.Metric[0].Histogram
		}
	}
	if h.GetSampleCount() != uint64(len(durations)) || len(h.Bucket) != 20 || h.GetSchema() != 4 {
		t.Fatalf("got %d durations, %d classic buckets, schema %d", h.GetSampleCount(), len(h.Bucket), h.GetSchema())
	}
	for _, b := range h.Bucket {
		if want := upTo(b.GetUpperBound()); b.GetCumulativeCount() != want {
			t.Errorf("le=%v holds %d, want %d", b.GetUpperBound(), b.GetCumulativeCount(), want)
		}
	}
	index, inBucket, seen, deltas := int32(0), int64(0), h.GetZeroCount(), h.PositiveDelta
	for _, span := range h.PositiveSpan {
		index += span.GetOffset()
		for range span.GetLength() {
			inBucket, deltas = inBucket+deltas[0], deltas[1:]
			seen += uint64(inBucket)
			if want := upTo(math.Exp2(float64(index) / 16)); seen != want {
				t.Fatalf("native buckets up to %d hold %d, want %d", index, seen, want)
			}
			index++
		}
	}
	if seen != uint64(len(durations)) {
		t.Errorf("native buckets hold %d of %d", seen, len(durations))
	}
}
