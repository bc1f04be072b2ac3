package store_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/timetrack/timetrack/bench/store/history"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

func last(length time.Duration, kind timing.Kind) query.Select {
	return query.Select{Scope: query.Scope{From: history.End.Add(-length), To: history.End}, Kind: kind}
}

// BenchmarkMonth reads 30 days of 2,000 routes, and reports the disk that they take. "alone" is a store that
// has only the one route.
func BenchmarkMonth(b *testing.B) {
	dir := history.Month(b)
	q := query.New(history.Open(b, dir))
	alone := query.New(history.Open(b, history.Cached(b, "month-of-one-route", history.End, func(s *store.Store) {
		history.NewFleet(1).Fill(b, s, 30*history.Day, nil)
	})))
	for _, span := range []struct {
		name   string
		length time.Duration
	}{{"1h", time.Hour}, {"24h", history.Day}, {"30d", 30 * history.Day}} {
		b.Run("p95/"+span.name, func(b *testing.B) {
			for b.Loop() {
				totals, err := q.Totals(b.Context(), last(span.length, timing.Route))
				if err != nil || len(totals.Rows) != 2000 {
					b.Fatalf("%d rows, error %v", len(totals.Rows), err)
				}
				for _, row := range totals.Rows {
					if row.Quantile(0.95) == 0 {
						b.Fatalf("%s has no p95", row.Name)
					}
				}
			}
		})
		b.Run("one-route-chart/"+span.name, func(b *testing.B) { chart(b, q, span.length) })
		b.Run("one-route-chart-alone/"+span.name, func(b *testing.B) { chart(b, alone, span.length) })
	}
	b.Run("disk", func(b *testing.B) {
		info, err := os.Stat(filepath.Join(dir, store.FileName))
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(info.Size())/1e9, "GB")
	})
}

// chart reads one route in 120 steps.
func chart(b *testing.B, q *query.Querier, length time.Duration) {
	sel := last(length, timing.Route)
	sel.Name = "GET /api/v1/mail/{id}/mail-0"
	for b.Loop() {
		if timeline, err := q.Timeline(b.Context(), sel, length/120); err != nil || len(timeline.Lines) != 1 {
			b.Fatalf("%d lines, error %v", len(timeline.Lines), err)
		}
	}
}

// BenchmarkRestart times Open and a first answer. BenchmarkReplay adds what a crash leaves to do.
func BenchmarkRestart(b *testing.B) {
	for _, c := range []struct{ name, dir string }{{"empty", b.TempDir()}, {"month", history.Month(b)}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				s, err := store.Open(c.dir, store.Options{Location: time.UTC, Now: func() time.Time { return history.End }})
				if err != nil {
					b.Fatal(err)
				}
				if _, err := s.Runs(context.Background(), store.Filter{}); err != nil {
					b.Fatal(err)
				}
				b.StopTimer()
				if err := s.Close(); err != nil {
					b.Fatal(err)
				}
				b.StartTimer()
			}
		})
	}
}
