package collector

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/timetrack/timetrack/bench/store/history"
	"github.com/timetrack/timetrack/e2e/process"
)

// BenchmarkRestart times the way from `kill -9` back to a collector that answers.
func BenchmarkRestart(b *testing.B) {
	b.Setenv("TZ", "UTC") // The zone of the month's days.
	for _, c := range []struct {
		name string
		dir  func(*testing.B) string
	}{{"empty", (*testing.B).TempDir}, {"month", copyOfMonth}} {
		b.Run(c.name, func(b *testing.B) {
			dir := c.dir(b)
			b.Run("no journal", func(b *testing.B) { restart(b, dir, nil) })
			// The journal is flushed at 32 MiB, and these pushes stay just below that.
			b.Run("full journal", func(b *testing.B) { restart(b, dir, simulateFleet(330, 0, 500/seriesPerRoute)) })
		})
	}
}

func restart(b *testing.B, dir string, fleet []*instance) {
	const restarts = 3
	var total time.Duration
	var resident float64
	c := process.Serve(b, dir)
	for b.Loop() {
		for range restarts {
			if fleet != nil {
				time.Sleep(2 * time.Second) // Lets the flush that follows a start go by.
			}
			for _, in := range fleet {
				in.push.Sequence++
				if status, err := in.send(c.URL); status != http.StatusNoContent {
					b.Fatal(status, err)
				}
			}
			c.Kill()
			began := time.Now()
			c = process.Serve(b, dir)
			if status, body := c.Get("/healthz"); status != http.StatusOK {
				b.Fatal(status, body)
			}
			total += time.Since(began)
			resident = c.Usage().Resident
		}
	}
	b.ReportMetric(total.Seconds()*1e3/float64(restarts*b.N), "ms/restart")
	b.ReportMetric(resident, "resident-MB")
	if err := c.Stop(os.Interrupt); err != nil {
		b.Fatal(err)
	}
}

// copyOfMonth gives a data directory with 30 days of 2,000 routes. The binary runs on the real clock, and would
// expire parts of the original.
func copyOfMonth(b *testing.B) string {
	dir := b.TempDir()
	if err := os.CopyFS(dir, os.DirFS(history.Month(b))); err != nil {
		b.Fatal(err)
	}
	syscall.Sync()
	return dir
}

// BenchmarkStartAndStop times `timetrack serve` up to its first answer, with a config file that has a line for each
// route, and then from SIGTERM to its end, with an interval of those routes still to flush.
func BenchmarkStartAndStop(b *testing.B) {
	for _, size := range sizes {
		b.Run(fmt.Sprint("routes=", size), func(b *testing.B) {
			config, path := []byte("otlp:\n  sampling:\n"), filepath.Join(b.TempDir(), "timetrack.yaml")
			for i := range size {
				config = fmt.Appendf(config, "    service-%d: {rate: 0.1}\n", i)
			}
			if err := os.WriteFile(path, config, 0o600); err != nil {
				b.Fatal(err)
			}
			process.Binary(b, "timetrack")
			var starting, stopping time.Duration
			for b.Loop() {
				began := time.Now()
				c := process.Serve(b, b.TempDir(), "--config", path)
				if status, body := c.Get("/healthz"); status != http.StatusOK {
					b.Fatal(status, body)
				}
				starting += time.Since(began)
				pushRoutes(b, c, size)
				began = time.Now()
				if err := c.Stop(syscall.SIGTERM); err != nil {
					b.Fatal(err)
				}
				stopping += time.Since(began)
			}
			b.ReportMetric(starting.Seconds()*1e3/float64(b.N), "start-ms")
			b.ReportMetric(stopping.Seconds()*1e3/float64(b.N), "stop-ms")
		})
	}
}
