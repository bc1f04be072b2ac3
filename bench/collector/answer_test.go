package collector

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/timetrack/timetrack/e2e/process"
)

// sizes are the routes of a usual service, of one ten times that, and of one at the cap.
var sizes = []int{50, 500, 5000}

// BenchmarkAnswer times the call report and /metrics in each format.
func BenchmarkAnswer(b *testing.B) {
	const requests = 3
	for _, routes := range sizes {
		b.Run(fmt.Sprint("routes=", routes), func(b *testing.B) {
			c := process.Serve(b, b.TempDir())
			pushRoutes(b, c, routes)
			for b.Loop() {
				for name, path := range map[string]string{
					"text": "/api/report?format=text", "json": "/api/report?format=json", "csv": "/api/report?format=csv",
					"folded": "/api/report?format=folded", "pprof": "/api/report?format=pprof",
					"metrics": "/metrics", "vmrange": "/metrics?buckets=vmrange",
				} {
					began := time.Now()
					for range requests {
						if status, body := c.Get(path); status != http.StatusOK {
							b.Fatal(status, body)
						}
					}
					b.ReportMetric(time.Since(began).Seconds()*1e3/requests, name+"-ms")
				}
			}
			b.ReportMetric(c.Usage().Peak, "peak-MB")
		})
	}
}

// pushRoutes sends one interval of a service, in as many pushes as it takes.
func pushRoutes(b *testing.B, c *process.Collector, routes int) {
	const perPush = 500
	for first := 0; first < routes; first += perPush {
		in := simulateFleet(1, first, min(routes-first, perPush))[0]
		in.push.Sequence = uint64(time.Now().UnixNano())
		if status, err := in.send(c.URL); status != http.StatusNoContent {
			b.Fatal(status, err)
		}
	}
}
