package fleet

import (
	"errors"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/timetrack/timetrack/bench/store/history"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/collector/store/victoria"
	"github.com/timetrack/timetrack/e2e/prometheus"
	"github.com/timetrack/timetrack/internal/progress"
	"github.com/timetrack/timetrack/tracker/timing"
)

// BenchmarkFleet has one collector send its history of simulated routes, and another read it.
func BenchmarkFleet(b *testing.B) {
	for _, c := range []struct {
		name   string
		routes int
		length time.Duration
	}{{"200-routes-1h", 200, time.Hour}, {"2000-routes-1h", 2000, time.Hour}, {"200-routes-24h", 200, history.Day}} {
		b.Run(c.name, func(b *testing.B) {
			url := prometheus.StartVictoriaMetrics(b, b.TempDir(), "").URL
			now := time.Now().Truncate(time.Hour).Add(-23*time.Minute + 20*time.Second)
			storage := store.Options{Location: time.UTC, Now: func() time.Time { return now }}
			writer, reader := join(b, storage, url), join(b, storage, url)
			history.NewFleet(c.routes).Fill(b, writer.Store, c.length, nil)
			sending := send(b, writer, url)
			must(b, reader.Sync(b.Context()))
			b.Run("send-and-read-back", func(b *testing.B) {
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(sending.Seconds(), "s")
			})

			all := query.Select{Scope: query.Scope{From: now.Add(-c.length)}, Kind: timing.Route}
			one := all
			one.Name = "GET /api/v1/mail/{id}/mail-0"
			b.Run("one-route", func(b *testing.B) { ask(b, reader, writer.Store, one) })
			b.Run("all-routes", func(b *testing.B) { ask(b, reader, writer.Store, all) })
		})
	}
}

// send returns how long it takes until the engine has confirmed every closed slot.
func send(b *testing.B, writer *victoria.Engine, url string) time.Duration {
	task := progress.Start(os.Stderr, "sending", 0)
	defer task.Done()
	began := time.Now()
	for unsent := true; unsent; {
		must(b, writer.Sync(b.Context()))
		response, err := http.Get(url + "/internal/force_flush")
		must(b, err)
		must(b, response.Body.Close())
		unsent = false
		for tier := range writer.Grid().Tiers() {
			parts, err := writer.Unsent(b.Context(), tier, store.Range{To: writer.Now()}, 1)
			must(b, err)
			unsent = unsent || len(parts) > 0
		}
	}
	return time.Since(began)
}

// ask times a query, and checks its answer against that of the store from which the timings came.
func ask(b *testing.B, reader, source query.Engine, sel query.Select) {
	want, err := query.New(source).Totals(b.Context(), sel)
	must(b, err)
	for b.Loop() {
		got, err := query.New(reader).Totals(b.Context(), sel)
		if must(b, err); len(got.Rows) == 0 || !slices.EqualFunc(got.Rows, want.Rows, func(a, b query.Row) bool { return a.Count == b.Count }) {
			b.Fatal("the counts differ from those in the collector that sent them")
		}
	}
}

// join starts a collector that exchanges when told to, and believes what it reads back at once.
func join(b *testing.B, storage store.Options, url string) *victoria.Engine {
	local, err := store.Open(b.TempDir(), storage)
	must(b, err)
	engine, err := victoria.Join(b.Context(), local, victoria.Options{URL: url, Interval: time.Minute, ReadBackAfter: time.Nanosecond})
	must(b, err)
	b.Cleanup(func() { must(b, errors.Join(engine.Close(), local.Close())) })
	return engine
}

func must(b *testing.B, err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}
