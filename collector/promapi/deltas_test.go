package promapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/timetrack/timetrack/collector/promapi"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// simulate makes a Window for two services at each age, oldest first, in which some of three routes have requests.
func simulate(random *rand.Rand, ages []time.Duration) (windows []*timing.Window) {
	for i, age := range ages {
		for _, service := range []string{"a", "b"} {
			w := window(service, fmt.Sprint("v", 3*i/len(ages)), age)
			for range random.IntN(12) {
				s := w.At(route(fmt.Sprint("r", random.IntN(3))))
				s.Observe(time.Duration(math.Exp(random.NormFloat64()+17)) * time.Duration(min(random.IntN(20), 1)))
				s.Errors += uint64(random.IntN(5) / 4)
			}
			windows = append(windows, w)
		}
	}
	return windows
}

// plainStorage holds every Window as its own sample, as a Prometheus would.
type plainStorage struct {
	storage.LabelQuerier
	series []promql.Series
	read   int
}

func newPlainStorage(windows []*timing.Window) *plainStorage {
	p := new(plainStorage)
	at := func(name string, w *timing.Window, key timing.Key) *promql.Series {
		set := labels.FromStrings("__name__", name, "service", w.Service, "environment", "production", "version", w.Version, "route", key.Name)
		i := slices.IndexFunc(p.series, func(s promql.Series) bool { return labels.Equal(s.Metric, set) })
		if i < 0 {
			i, p.series = len(p.series), append(p.series, promql.Series{Metric: set})
		}
		return &p.series[i]
	}
	for _, w := range windows {
		for key, s := range w.Series {
			h := &histogram.FloatHistogram{
				CounterResetHint: histogram.GaugeType, Schema: 4, Count: float64(s.Count), Sum: s.Sum.Seconds(), ZeroCount: float64(s.Histogram.Zero),
				PositiveSpans: []histogram.Span{{Offset: int32(s.Histogram.First), Length: uint32(len(s.Histogram.Counts))}},
			}
			for _, n := range s.Histogram.Counts {
				h.PositiveBuckets = append(h.PositiveBuckets, float64(n))
			}
			durations := at("timetrack_route_seconds:delta", w, key)
			durations.Histograms = append(durations.Histograms, promql.HPoint{T: w.End.UnixMilli(), H: h.Compact(0)})
			failures := at("timetrack_route_errors:delta", w, key)
			failures.Floats = append(failures.Floats, promql.FPoint{T: w.End.UnixMilli(), F: float64(s.Errors)})
		}
	}
	return p
}

func (p *plainStorage) Querier(int64, int64) (storage.Querier, error) { return p, nil }
func (p *plainStorage) Close() error                                  { return nil }
func (p *plainStorage) Next() bool                                    { p.read++; return p.read <= len(p.series) }

func (p *plainStorage) At() storage.Series                { return promql.NewStorageSeries(p.series[p.read-1]) }
func (p *plainStorage) Err() error                        { return nil }
func (p *plainStorage) Warnings() annotations.Annotations { return nil }

func (p *plainStorage) Select(_ context.Context, _ bool, _ *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	return &plainStorage{series: slices.DeleteFunc(slices.Clone(p.series), func(s promql.Series) bool {
		return slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches(s.Metric.Get(m.Name)) })
	})}
}

func near(a, b float64) bool {
	return math.Abs(a-b) <= 1e-9*math.Abs(b) || a == b || math.IsNaN(a) && math.IsNaN(b)
}

// Whatever the store merges or computes ahead of the engine, the result is that of the engine alone on raw samples.
func TestShortcutsDoNotChangeResults(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var ages []time.Duration
	for age := 35 * time.Minute; age >= 0; age -= 10 * time.Second {
		ages = append(ages, age)
	}
	windows := simulate(random, ages)
	api, plain := promapi.New(newQuerier(t, windows...), promapi.Options{}), newPlainStorage(windows)
	engine := promql.NewEngine(promql.EngineOpts{
		Parser: parser.NewParser(parser.Options{}), Timeout: time.Minute, MaxSamples: 1e8, EnableAtModifier: true, EnableNegativeOffset: true,
	})
	for _, pattern := range []string{
		`histogram_quantile(0.95, sum by (route) (sum_over_time(H[W])))`,
		`histogram_quantile(0.02, (sum((sum_over_time(H{service="a"}[W] offset 95s)))))`,
		`histogram_quantile(0.5, sum_over_time(H{version=~".*", route!="r1"}[W]))`,
		`histogram_quantile(scalar(vector(0.9)), sum without (route, version) (sum_over_time(H[W] offset -1m)))`,
		`histogram_avg(sum by (version) (sum_over_time(H{route=~"r0"}[W])))`,
		`histogram_count(sum(sum_over_time(H[W]))) + histogram_sum(sum(sum_over_time(H{version="v2"}[10m] @ NOW)))`,
		`histogram_fraction(0, 0.03, sum by (service) (sum_over_time(H[W])))`,
		`sum by (route) (sum_over_time(E[W])) / histogram_count(sum by (route) (sum_over_time(H[W])))`,
		`max by (version) (sum_over_time(E[W]))`,
		`sum(count_over_time(E[W])) + sum(max_over_time(E{version="v1"}[W]))`,
		`max_over_time(histogram_count(sum by (route) (sum_over_time(H[W])))[7m:45s])`,
		`sum by (version) (E)`,
		`(histogram_quantile(0.95, sum by (service, route) (sum_over_time(H[W]))) >= 0) and on (service, route) topk(2, histogram_sum(sum by (service, route) (sum_over_time(H[30m] @ end()))))`,
		`sum by (route) (sum_over_time(E[W])) / on () group_left () sum(sum_over_time(E[W])) and on (route) topk(1, sum by (route) (sum_over_time(E[30m] @ end())))`,
		`sum(sum_over_time(E[W])) / scalar(sum(sum_over_time(E[W]))) and on (route) sum(sum_over_time(E[30m] @ end()))`,
		`topk(2, histogram_sum(sum by (route) (sum_over_time(H[W])))) and on (route) bottomk(1, histogram_sum(sum by (route) (sum_over_time(H[10m] @ end()))))`,
	} {
		for range 5 {
			lengths := []time.Duration{10 * time.Second, 15 * time.Second, time.Minute, 90 * time.Second, 7 * time.Minute, 15 * time.Minute}
			length, step := lengths[random.IntN(len(lengths))], lengths[1+random.IntN(len(lengths)-1)]
			start := now.Add(-30*time.Minute - time.Duration(random.IntN(3)*random.IntN(60_000))*time.Millisecond)
			expr := strings.NewReplacer("NOW", unix(now), "H", "timetrack_route_seconds:delta", "E", "timetrack_route_errors:delta", "W", length.String()).Replace(pattern)

			got, _ := graph(t, api, expr, start, now, step)
			q, err := engine.NewRangeQuery(t.Context(), plain, nil, expr, start, now, step)
			if err != nil {
				t.Fatal(err)
			}
			result := q.Exec(t.Context())
			var want model.Matrix
			if text, err := json.Marshal(result.Value); err != nil || json.Unmarshal(text, &want) != nil || len(want) == 0 {
				t.Fatalf("%s: the plain engine gave %v", expr, result)
			}
			if !slices.EqualFunc(got, want, func(a, b *model.SampleStream) bool {
				return a.Metric.Equal(b.Metric) && slices.EqualFunc(a.Values, b.Values, func(a, b model.SamplePair) bool {
					return a.Timestamp == b.Timestamp && near(float64(a.Value), float64(b.Value))
				})
			}) {
				t.Fatalf("%s from %v by %v\n got %.600v\nwant %.600v", expr, start, step, got, want)
			}
		}
	}
}

func TestCountsAndSumsEqualTheQueryLayersInEveryTier(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var ages []time.Duration
	for age := 390 * day; age > time.Second; age = age * 96 / 100 {
		ages = append(ages, age)
	}
	q := newQuerier(t, simulate(random, ages)...)
	api := promapi.New(q, promapi.Options{})
	totals := func(from, to time.Time) (sum timing.Stats) {
		answer, err := q.Totals(t.Context(), query.Select{Scope: query.Scope{From: from, To: to}, Kind: timing.Route})
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range answer.Rows {
			sum.Merge(&row.Stats)
		}
		return sum
	}

	for range 40 {
		i := random.IntN(len(ages) - 30)
		to := now.Add(-ages[i+15+random.IntN(15)]).Truncate(time.Millisecond)
		length := to.Sub(now.Add(-ages[i])).Truncate(time.Second)
		want := totals(to.Add(-length), to)
		got, _ := instant(t, api, fmt.Sprintf("sum(sum_over_time(timetrack_route_seconds:delta[%.0fs]))", length.Seconds()), to)
		if len(got) != 1 || uint64(got[0].Histogram.Count) != want.Count || !near(float64(got[0].Histogram.Sum), want.Sum.Seconds()) {
			t.Fatalf("%v up to %v: got %v, want %d requests in %v", length, to, got, want.Count, want.Sum)
		}
	}

	for step, length := range map[time.Duration]time.Duration{10 * time.Second: time.Hour, 2 * time.Minute: 2 * day, time.Hour: 40 * day, 2 * day: 380 * day} {
		end := now.Truncate(day)
		if step < day {
			end = now
		}
		lines, a := graph(t, api, "sum(sum_over_time(timetrack_route_requests:delta["+step.String()+"]))", end.Add(step-length), end, step)
		var got uint64
		for _, point := range lines[0].Values {
			got += uint64(point.Value)
		}
		if want := totals(end.Add(-length), end).Count; got != want || len(a.Warnings)+len(a.Infos) > 0 {
			t.Errorf("steps of %v add up to %d, want %d; notices %q %q", step, got, want, a.Warnings, a.Infos)
		}
	}
}

func TestWindowThatDoesNotFitItsTierGetsAWarning(t *testing.T) {
	w := window("a", "", 20*day+5*time.Minute)
	w.At(route("r")).Observe(time.Second)
	api := promapi.New(newQuerier(t, w), promapi.Options{})
	const expr = "sum(sum_over_time(timetrack_route_requests:delta[%s]))"
	then := now.Add(-20 * day)

	lines, a := graph(t, api, fmt.Sprintf(expr, "1m"), then.Add(-time.Hour), then, time.Minute)
	if len(lines[0].Values) != 1 || !strings.Contains(fmt.Sprint(a.Warnings), "intervals of 15m") {
		t.Errorf("got %v with warnings %q, want the request once, and a warning", lines, a.Warnings)
	}
	if _, a := instant(t, api, fmt.Sprintf(expr, "10m"), then); !strings.Contains(fmt.Sprint(a.Warnings), "covers 2027-02-18T11:45:00Z to 2027-02-18T12:00:00Z") {
		t.Errorf("warnings are %q", a.Warnings)
	}
	if _, a := instant(t, api, fmt.Sprintf(expr, "30d"), now.Add(-time.Second)); len(a.Warnings) > 0 || len(a.Infos) != 1 {
		t.Errorf("a slight misfit gave warnings %q and notes %q, want one note", a.Warnings, a.Infos)
	}
	if v, _ := instant(t, api, "count_over_time(timetrack_route_requests:delta[30d])", now); len(v) > 0 {
		t.Errorf("count_over_time was fed from a coarse tier: %v", v)
	}
}

func TestManyRoutesOverWeeksAreGraphedByTheDay(t *testing.T) {
	for routes, want := range map[int]string{10: `["6h"]`, 1000: `["1d"]`} {
		w := window("a", "", day)
		for i := range routes {
			w.At(route(fmt.Sprint(i))).Observe(time.Second)
		}
		api := promapi.New(newQuerier(t, w), promapi.Options{})
		got := request(api, http.MethodGet, "label/step/values", form("match[]", promapi.StepInfo, "start", unix(now.Add(-30*day)), "end", unix(now)))
		if !strings.Contains(got.Body.String(), want) {
			t.Errorf("%d routes: %s, want %s", routes, got.Body, want)
		}
	}
}

func TestMemoryIsBoundedAndQuantilesNeedLittle(t *testing.T) {
	var windows []*timing.Window
	for minute := range 50 {
		w := window("a", "", time.Duration(minute)*time.Minute)
		for i := range 100 {
			w.At(route("r")).Observe(time.Duration(i*i+1) * time.Millisecond)
		}
		windows = append(windows, w)
	}
	api := promapi.New(newQuerier(t, windows...), promapi.Options{MaxSamples: 500})
	const sums = "sum by (route) (sum_over_time(timetrack_route_seconds:delta[1m]))"
	w := request(api, http.MethodPost, "query_range", form("query", sums, "start", unix(now.Add(-time.Hour)), "end", unix(now), "step", "60"))
	if w.Code != http.StatusUnprocessableEntity || !strings.Contains(w.Body.String(), "too many samples") {
		t.Errorf("got %d %.200s", w.Code, w.Body)
	}
	if lines, _ := graph(t, api, "histogram_quantile(0.95, "+sums+")", now.Add(-time.Hour), now, time.Minute); len(lines[0].Values) != 50 {
		t.Errorf("got %v", lines)
	}
}
