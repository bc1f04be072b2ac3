package query_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/timetrack/timetrack/bench/store/history"
	"github.com/timetrack/timetrack/e2e/process"
)

// once times one run of something that gives a number of bytes. Most of these take too long to repeat.
func once(b *testing.B, name string, run func() (bytes int64, err error)) {
	var took time.Duration
	var size int64
	b.Run(name, func(b *testing.B) {
		if took == 0 {
			began := time.Now()
			var err error
			size, err = run()
			must(b, err)
			took = time.Since(began)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(took.Seconds()*1000, "ms")
		b.ReportMetric(float64(size)/1000, "kB")
	})
}

var yearSpans = []struct {
	name         string
	length, step time.Duration
}{{"1h", time.Hour, 30 * time.Second}, {"40d", 40 * history.Day, history.Day}, {"400d", 400 * history.Day, 7 * history.Day}}

// BenchmarkYearHTTP asks each endpoint about history.Year.
func BenchmarkYearHTTP(b *testing.B) {
	dir, end := history.Year(b)
	base := serve(b, history.OpenAt(b, dir, end))
	const routeSeconds = "timetrack_route_seconds:delta"
	for _, span := range yearSpans {
		api := func(path string, pairs ...string) string {
			values := url.Values{"since": {span.name}}
			for i := 0; i < len(pairs); i += 2 {
				values.Set(pairs[i], pairs[i+1])
			}
			return base + "/api/" + path + "?" + values.Encode()
		}
		prom := func(path, key, value string) string {
			last := end
			if path == "query_range" { // As Grafana does.
				last = end.Truncate(span.step)
			}
			values := url.Values{"start": {fmt.Sprint(last.Add(-span.length).Truncate(span.step).Unix())}, "end": {fmt.Sprint(last.Unix())}, "step": {span.step.String()}}
			if key != "" {
				values.Set(key, value)
			}
			return base + "/prometheus/api/v1/" + path + "?" + values.Encode()
		}
		for _, c := range []struct{ name, address string }{
			{"routes", api("routes")},
			{"backends", api("backends")},
			{"pages", api("pages")},
			{"deep-tree", api("tree", "route", history.YearRoute(0))},
			{"p95-of-each", prom("query", "query", fmt.Sprintf("histogram_quantile(0.95, sum_over_time(%s[%s]))", routeSeconds, span.name))},
			{"top-ten", prom("query_range", "query", topTen(span.name, span.step))},
			{"labels", prom("labels", "", "")},
			{"metric-names", prom("label/__name__/values", "", "")},
			{"service-values", prom("label/service/values", "match[]", routeSeconds)},
			{"route-values", prom("label/route/values", "match[]", routeSeconds)},
			{"series", prom("series", "match[]", routeSeconds)},
			{"exemplars", prom("query_exemplars", "query", routeSeconds)},
		} {
			once(b, span.name+"/"+c.name, func() (int64, error) {
				body, err := get(c.address)
				return int64(len(body)), err
			})
		}
	}
}

// BenchmarkYearCommands runs the real binary on the data directory of history.Year.
func BenchmarkYearCommands(b *testing.B) {
	dir, end := history.Year(b)
	process.Binary(b, "timetrack")
	scratch := b.TempDir()
	command := func(name, result string, args ...string) {
		once(b, name, func() (int64, error) {
			if output, err := process.Run(b, args...); err != nil {
				return 0, fmt.Errorf("%w: %s", err, output)
			}
			info, err := os.Stat(result)
			if err != nil {
				return 0, err
			}
			return info.Size(), nil
		})
	}
	report := filepath.Join(scratch, "report")
	for _, span := range yearSpans {
		for _, format := range []string{"text", "json", "csv", "folded", "pprof"} {
			command("report/"+span.name+"/"+format, report,
				"report", "--data", dir, "--since", span.name, "--to", end.Format(time.RFC3339), "--format", format, "--output", report)
		}
	}
	backup := filepath.Join(scratch, "backup.db")
	command("backup", backup, "backup", "--data", dir, backup)
	command("restore", backup, "restore", "--data", filepath.Join(scratch, "restored"), backup)
}
