package pages

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/timetrack/timetrack/collector"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/e2e/browser"
	"github.com/timetrack/timetrack/e2e/process"
	"github.com/timetrack/timetrack/internal/fleettest"
)

// A choice is one column of the results: its name, and the parameter that asks for it.
type choice struct{ name, parameter string }

var (
	ranges  = []choice{{"hour", "since=1h"}, {"day", "since=24h"}, {"month", "since=30d"}, {"year", "since=365d"}}
	periods = []choice{{"day", "period=day"}, {"week", "period=week"}}

	ordinary = url.QueryEscape(long("GET /", 1))
	deep     = url.QueryEscape(long("GET /deep", 0))

	pages = []struct {
		name, address string
		choices       []choice
	}{
		{"overview", "/overview?", ranges},
		{"routes", "/routes?", ranges},
		{"route", "/route?service=big&route=" + ordinary + "&", ranges},
		{"deep-route", "/route?service=big&route=" + deep + "&", ranges},
		{"deep-tree", "/tree?service=big&route=" + deep + "&", ranges},
		{"backends", "/backends?", ranges},
		{"backend", "/backend?service=big&backend=db&", ranges},
		{"functions", "/functions?", ranges},
		{"function", "/function?service=big&function=render&", ranges},
		{"pages", "/pages?", ranges},
		{"page", "/page?service=big&page=" + ordinary + "&", ranges},
		{"periods", "/compare?service=big&route=" + ordinary + "&", ranges},
		{"versions", "/compare?service=big&by=versions&route=" + deep + "&", ranges},
		{"health", "/health?", ranges},
		{"digest", "/digest?date=2026-12-10&", periods},
		{"reports", "/reports?", ranges[:1]},
		{"alerts", "/alerts?", ranges[:1]},
	}

	csvLink = regexp.MustCompile(`csv=\w+`)
)

// A sheet sums named figures over the rounds of a benchmark, and reports their means.
type sheet map[string]float64

func (s sheet) time(name string, work func()) {
	began := time.Now()
	work()
	s[name+"-ms"] += time.Since(began).Seconds() * 1000
}

func measure(b *testing.B, name string, round func(*testing.B, sheet)) {
	b.Run(name, func(b *testing.B) {
		sums := sheet{}
		for b.Loop() {
			round(b, sums)
		}
		b.ReportMetric(0, "ns/op")
		for name, sum := range sums {
			b.ReportMetric(sum/float64(b.N), name)
		}
	})
}

// get asks over loopback as a browser would, and returns the body as it was sent.
func get(b *testing.B, address, encodings string) []byte {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, address, nil)
	must(b, err)
	request.Header.Set("Accept-Encoding", encodings)
	response, err := http.DefaultClient.Do(request)
	must(b, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		b.Fatalf("%.60s: %s, error %v", address, response.Status, err)
	}
	return body
}

// BenchmarkPages reports each page's time over each range. Over the last, it then sorts the page and downloads all its
// tables, as a reader would. The JSON twin is over the first.
func BenchmarkPages(b *testing.B) {
	for _, routes := range []int{50, 5000} {
		b.Run(fmt.Sprint(routes), func(b *testing.B) {
			store := year(b, routes)
			server := httptest.NewServer(fleettest.Pages(b, store))
			defer server.Close()
			for _, page := range pages {
				measure(b, page.name, func(b *testing.B, s sheet) {
					var address string
					for _, c := range page.choices {
						address = server.URL + page.address + c.parameter
						s.time(c.name, func() { get(b, address, "gzip") })
					}
					var html []byte
					s.time("sorted", func() { html = get(b, address+"&any.sort=name", "identity") })
					s["unpacked-kB"] += float64(len(html)) / 1000
					s.time("csvs", func() {
						for _, link := range csvLink.FindAll(html, -1) {
							get(b, address+"&"+string(link), "gzip")
						}
					})
					s.time("json", func() { get(b, server.URL+"/api"+page.address+page.choices[0].parameter, "gzip") })
				})
			}
			measure(b, "report", func(b *testing.B, s sheet) { exportReports(b, s, query.New(store)) })
			b.Run("compare-command", func(b *testing.B) { compareCommand(b, server.URL) })
			b.Run("chromium", func(b *testing.B) { paint(b, server.URL) })
		})
	}
}

func exportReports(b *testing.B, s sheet, from *query.Querier) {
	for _, format := range []string{"text", "json", "csv", "folded", "pprof"} {
		s.time(format, func() {
			must(b, collector.WriteReport(b.Context(), new(bytes.Buffer), from, url.Values{"format": {format}, "since": {"24h"}}))
		})
	}
}

func compareCommand(b *testing.B, collector string) {
	process.Binary(b, "timetrack")
	for b.Loop() {
		// The exit code follows the verdict, which may be any.
		if output, err := process.Run(b, "compare", "--collector", collector, "--service", "big"); !strings.Contains(output, "VERDICT") {
			b.Fatalf("%v: %.300s", err, output)
		}
	}
}

// paint times pages until Chromium has painted them, the server's time included.
func paint(b *testing.B, server string) {
	tab := browser.Tab(b, browser.Start(b))
	measure(b, "painted", func(b *testing.B, s sheet) {
		for _, page := range pages[:4] {
			s.time(page.name, func() {
				browser.Do(b, tab, chromedp.Navigate(server+page.address))
				browser.Eval[bool](b, tab, `new Promise((painted) => requestAnimationFrame(() => setTimeout(() => painted(true))))`)
			})
		}
	})
}

// BenchmarkGrafana times the commands, whose work does not depend on the data. The server agrees to everything at once.
func BenchmarkGrafana(b *testing.B) {
	grafana := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			fmt.Fprint(w, "{}")
		}
	}))
	defer grafana.Close()
	process.Binary(b, "timetrack")
	dir := b.TempDir()
	measure(b, "commands", func(b *testing.B, s sheet) {
		for _, args := range [][]string{{"grafana", "export", dir}, {"grafana", "push", "--grafana", grafana.URL}} {
			s.time(args[1], func() {
				if output, err := process.Run(b, args...); err != nil {
					b.Fatalf("%v: %s", err, output)
				}
			})
		}
	})
}
