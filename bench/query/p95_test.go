package query_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/bench/store/history"
	"github.com/timetrack/timetrack/collector/exporter"
	"github.com/timetrack/timetrack/collector/promapi"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/dashboards"
	"github.com/timetrack/timetrack/e2e/prometheus"
	"github.com/timetrack/timetrack/tracker/timing"
)

const routes = 2000

func serve(b *testing.B, s *store.Store) string {
	alerts, err := alerting.New(b.Context(), alerting.Options{}, query.New(s), new(state.Memory))
	must(b, err)
	mux := http.NewServeMux()
	mux.Handle("/", dashboards.New(query.New(s), alerts, dashboards.Options{}))
	mux.Handle(promapi.Prefix, promapi.New(query.New(s), promapi.Options{}))
	mux.Handle("/metrics", exporter.New(s, s.Health))
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)
	return server.URL
}

func get(address string) ([]byte, error) {
	response, err := http.Get(address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %.300s", address, response.Status, body)
	}
	return body, err
}

// measure times a request, and returns the last answer.
func measure(b *testing.B, address string) (body []byte) {
	for b.Loop() {
		var err error
		body, err = get(address)
		must(b, err)
	}
	return body
}

func instantQuery(base, expr string, at time.Time) string {
	return base + "/api/v1/query?" + url.Values{"query": {expr}, "time": {fmt.Sprint(at.Unix())}}.Encode()
}

func fromPromQL(b *testing.B, body []byte) map[string]float64 {
	var answer prometheus.Answer
	must(b, json.Unmarshal(body, &answer))
	series, err := answer.Series()
	must(b, err)
	p95 := map[string]float64{}
	for _, s := range series {
		p95[string(s.Metric["route"])] = float64(s.Values[0].Value)
	}
	return p95
}

func fromJSON(b *testing.B, body []byte) map[string]float64 {
	var answer struct {
		Routes []struct {
			Route string
			P95   float64 `json:"p95_seconds"`
		}
	}
	must(b, json.Unmarshal(body, &answer))
	p95 := map[string]float64{}
	for _, row := range answer.Routes {
		p95[row.Route] = row.P95
	}
	return p95
}

// BenchmarkP95 asks over HTTP for the p95 of each of 2,000 routes, and checks that every way gives the same answer.
func BenchmarkP95(b *testing.B) {
	s := history.Open(b, history.Month(b))
	q, base := query.New(s), serve(b, s)
	agree := func(b *testing.B, got map[string]float64, length time.Duration) {
		totals, err := q.Totals(b.Context(), query.Select{Scope: query.Scope{From: history.End.Add(-length)}, Kind: timing.Route})
		if err != nil || len(got) != routes || len(totals.Rows) != routes {
			b.Fatalf("%d routes answered, %d stored, error %v", len(got), len(totals.Rows), err)
		}
		for _, row := range totals.Rows {
			// A rank that falls exactly between two buckets may go to either, and there may be empty ones between them.
			low, high := row.Quantile(0.95-1e-9).Seconds(), row.Quantile(0.95+1e-9).Seconds()
			if p95 := got[row.Name]; !(p95 >= low*0.955 && p95 <= high*1.045) {
				b.Fatalf("p95 of %s is %v, which is over a bucket away from %v", row.Name, p95, low)
			}
		}
	}
	const ofDeltas = "histogram_quantile(0.95, sum_over_time(timetrack_route_seconds:delta[%s]))"

	for _, span := range []string{"1h", "24h", "30d"} {
		length, err := query.ParseDuration(span)
		must(b, err)
		b.Run(span+"/json", func(b *testing.B) { agree(b, fromJSON(b, measure(b, base+"/api/routes?since="+span)), length) })
		b.Run(span+"/promql", func(b *testing.B) {
			agree(b, fromPromQL(b, measure(b, instantQuery(base+"/prometheus", fmt.Sprintf(ofDeltas, span), history.End))), length)
		})
	}
	b.Run("24h/prometheus", func(b *testing.B) {
		peer := startPeer(b, q)
		for _, c := range []struct {
			name, expr string
			covers     time.Duration
		}{
			// rate begins at the first sample in its window.
			{"totals", "histogram_quantile(0.95, rate(timetrack_route_seconds[24h]))", history.Day - time.Minute + time.Duration(history.End.Second())*time.Second},
			{"deltas", fmt.Sprintf(ofDeltas, "24h"), history.Day},
		} {
			b.Run(c.name, func(b *testing.B) {
				agree(b, fromPromQL(b, measure(b, instantQuery(peer.URL, c.expr, history.End.Add(peerShift)))), c.covers)
			})
		}
	})
}

// topTen is the panel "p95 of the ten routes with the most time".
func topTen(length string, step time.Duration) string {
	return fmt.Sprintf(`(histogram_quantile(0.95, sum by (service, route) (sum_over_time(%[1]s[%[2]s]))) >= 0) and on (service, route) `+
		`topk(10, histogram_sum(sum by (service, route) (sum_over_time(%[1]s[%[3]s] @ end()))))`, "timetrack_route_seconds:delta", step, length)
}

// BenchmarkPanel times the heaviest queries of the Grafana overview, on 2,000 routes at the step that it would use.
func BenchmarkPanel(b *testing.B) {
	base := serve(b, history.Open(b, history.Month(b)))
	for _, span := range []struct {
		name         string
		length, step time.Duration
	}{{"1h", time.Hour, 30 * time.Second}, {"24h", history.Day, 15 * time.Minute}, {"30d", 30 * history.Day, history.Day}} {
		deltas, end := "sum_over_time(timetrack_route_seconds:delta["+span.step.String()+"])", history.End.Truncate(span.step)
		for _, panel := range []struct{ name, expr string }{
			{"heatmap", "sum(" + deltas + ")"},
			{"top-ten", topTen(span.name, span.step)},
		} {
			b.Run(span.name+"/"+panel.name, func(b *testing.B) {
				measure(b, base+"/prometheus/api/v1/query_range?"+url.Values{
					"query": {panel.expr}, "start": {fmt.Sprint(end.Add(-span.length).Unix())}, "end": {fmt.Sprint(end.Unix())}, "step": {span.step.String()},
				}.Encode())
			})
		}
	}
}

// BenchmarkScrape reads /metrics as text, with 2,000 routes.
func BenchmarkScrape(b *testing.B) {
	s := history.Open(b, b.TempDir())
	must(b, s.Push(b.Context(), &timing.Push{Windows: []*timing.Window{history.NewFleet(routes).Window(history.End, time.Minute)}}))
	base := serve(b, s)
	b.Run("le", func(b *testing.B) { measure(b, base+"/metrics") })
	b.Run("vmrange", func(b *testing.B) { measure(b, base+"/metrics?buckets=vmrange") })
}
