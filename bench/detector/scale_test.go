package detector

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

// BenchmarkScale times reports and live rules on the real store. Each line's ms/op is a figure of the docs.
func BenchmarkScale(b *testing.B) {
	for _, size := range []struct{ routes, days int }{{500, 60}, {5000, 365}} {
		b.Run(fmt.Sprint(size.routes), func(b *testing.B) {
			timings := openHistory(b, size.routes, size.days)
			source := query.New(timings)
			for _, period := range []string{"day", "week", "month"} {
				b.Run(period, func(b *testing.B) { mail(b, timings, period) })
			}
			b.Run("today", func(b *testing.B) { // As the overview asks for it, at 18:00.
				reader := findings.Reader{Source: source, Environment: timing.Production, Location: time.UTC}
				for b.Loop() {
					if _, err := reader.Analyse(b.Context(), findings.Period{Range: query.Range{From: end.Add(-day), To: end.Add(-day / 4)}}, change.Size{}); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/op")
			})
			b.Run("evaluate", func(b *testing.B) { evaluate(b, source, live.Options{}, end.Add(-outage), false) })
			b.Run("evaluate-rules", func(b *testing.B) { evaluate(b, source, ownRules(b), end.Add(-outage), false) })
			b.Run("evaluate-outage", func(b *testing.B) { evaluate(b, source, live.Options{}, end, true) })
			b.Run("replay-hour", func(b *testing.B) {
				for b.Loop() {
					hour := query.Range{From: end.Add(-outage - time.Hour), To: end.Add(-outage)}
					if _, err := live.Replay(b.Context(), live.Options{}, setting(source), hour, nil); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/op")
			})
		})
	}
}

// mail asks for the last period's mail, while pushes arrive.
func mail(b *testing.B, timings *store.Store, period string) {
	debug.FreeOSMemory()
	building, done := context.WithCancel(b.Context())
	var pusher sync.WaitGroup
	var wait, peak float64
	pusher.Go(func() { wait, peak = ingest(building, b, timings) })
	for b.Loop() {
		service, err := alerting.New(b.Context(), alerting.Options{Location: time.UTC}, query.New(timings), new(state.Memory))
		if err != nil {
			b.Error(err)
			continue
		}
		answer := httptest.NewRecorder()
		service.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, alerting.MailPath+"?date=2026-12-31&period="+period, nil))
		if !strings.Contains(answer.Body.String(), "service0-db.Get") {
			b.Errorf("the mail does not name the slow database: %.300s", answer.Body)
		}
	}
	done()
	pusher.Wait()
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/op")
	b.ReportMetric(wait, "worst-push-ms")
	b.ReportMetric(peak, "peak-MB")
}

// ingest pushes a Window of 20 routes every 10 ms until ctx ends. It returns the longest
// wait for an acknowledgement, and the most memory that the process held.
func ingest(ctx context.Context, b *testing.B, timings *store.Store) (worstMilliseconds, peakMB float64) {
	window := simfleet.Random(*firstSeed, 20).Windows(end.Add(-time.Minute), time.Minute)[0]
	window.Environment = "staging" // Out of the reports' sight.
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	var longest time.Duration
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		began := time.Now()
		if err := timings.Push(b.Context(), &timing.Push{SentAt: end, Windows: []*timing.Window{window.Clone()}}); err != nil {
			b.Error(err)
		}
		longest = max(longest, time.Since(began))
		metrics.Read(memory)
		peakMB = max(peakMB, float64(memory[0].Value.Uint64()-memory[1].Value.Uint64())/1e6)
	}
	return longest.Seconds() * 1000, peakMB
}

func setting(source *query.Querier) live.Setting {
	return live.Setting{
		Source: source, Store: new(state.Memory), Environments: []string{timing.Production}, Location: time.UTC,
		Notify: func(context.Context, []live.Alert) error { return nil },
	}
}

// ownRules adds a threshold and an objective, each for every route, to the built-in rules.
func ownRules(b *testing.B) live.Options {
	rule := live.Rule{Target: live.Target{Route: "GET /*/segment*"}}
	if err := rule.When.UnmarshalText([]byte("p95 > 60s")); err != nil {
		b.Fatal(err)
	}
	return live.Options{Rules: []live.Rule{rule}, Objectives: []live.Objective{{Target: rule.Target, Good: 0.9, Within: 20 * time.Second}}}
}

// evaluate starts an Engine, and times its evaluations in the two minutes before some time.
func evaluate(b *testing.B, source *query.Querier, options live.Options, until time.Time, wantAlerts bool) {
	var took []float64
	for b.Loop() {
		engine, err := live.Open(b.Context(), options, setting(source))
		for at := until.Add(-2 * time.Minute); err == nil && !at.After(until); at = at.Add(10 * time.Second) {
			began := time.Now()
			err = engine.Evaluate(b.Context(), at)
			took = append(took, time.Since(began).Seconds()*1000)
		}
		if err != nil {
			b.Fatal(err)
		}
		if alerts := engine.Alerts(until); len(alerts) > 0 != wantAlerts {
			b.Fatalf("%d alerts", len(alerts))
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(len(took)), "ms/op")
	b.ReportMetric(slices.Max(took), "worst-ms")
}
