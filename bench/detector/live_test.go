package detector

import (
	"context"
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

var liveFleets = flag.Int64("live-fleets", 1, "how many fleets are watched for false alerts, two days each")

// watch simulates a fleet ten seconds at a time, and evaluates the default rules as often.
func watch(b *testing.B, fleet *simfleet.Fleet, from time.Time, length time.Duration) (alerts []live.Alert) {
	const every = 10 * time.Second
	source := newMemory(every, time.Minute, 15*time.Minute)
	engine, err := live.Open(b.Context(), live.Options{}, live.Setting{
		Source: source, Store: new(state.Memory), Environments: []string{timing.Production}, Location: time.UTC,
		Notify: func(_ context.Context, changed []live.Alert) error {
			alerts = append(alerts, slices.DeleteFunc(changed, func(a live.Alert) bool { return !a.Open() || a.Announced })...)
			return nil
		},
	})
	for at := from; err == nil && at.Before(from.Add(length)); at = at.Add(every) {
		source.add(at.Add(every), fleet.Windows(at, every))
		for tier, keep := range []time.Duration{2 * time.Hour, day + time.Hour, 9 * day} {
			delete(source.slots[tier], at.Add(-keep).Unix())
		}
		err = engine.Evaluate(b.Context(), at.Add(every))
	}
	if err != nil {
		b.Fatal(err)
	}
	return alerts
}

func BenchmarkFalseAlerts(b *testing.B) {
	var days, alerts float64
	for seed := range seeds(b, *liveFleets) {
		start := epoch.Add(time.Duration(seed%7) * day)
		for _, a := range watch(b, simfleet.Random(seed, routes), start, 2*day) {
			alerts++
			b.Log(seed, a.Fired, a.Finding.Headline, a.Finding.Details)
		}
		days += 2
	}
	b.ReportMetric(days, "days")
	b.ReportMetric(alerts/days*30, "false/30days")
}

// BenchmarkTimeToAlert breaks a route that has about two requests a second.
func BenchmarkTimeToAlert(b *testing.B) {
	for name, harm := range map[string]func(*simfleet.Route){
		"three_times_slower": func(r *simfleet.Route) { step{call: 2}.apply(r, 2) },
		"a_fifth_failing":    func(r *simfleet.Route) { r.Failing = 0.2 },
	} {
		b.Run(name, func(b *testing.B) {
			var delays []float64
			noon := epoch.Add(12 * time.Hour)
			for seed := range seeds(b, 15) {
				fleet := simfleet.Random(seed, routes)
				fleet.Routes[0].PerDay = 100_000
				fleet.Alter = func(at time.Time, route *simfleet.Route) {
					if route.Name == fleet.Routes[0].Name && !at.Before(noon) {
						harm(route)
					}
				}
				alerts := watch(b, fleet, noon.Add(-80*time.Minute), 100*time.Minute)
				if len(alerts) != 1 {
					b.Fatalf("seed %d gave %d alerts, want 1", seed, len(alerts))
				}
				delays = append(delays, alerts[0].Fired.Sub(noon).Seconds())
			}
			slices.Sort(delays)
			b.ReportMetric(delays[len(delays)/2], "median-s")
			b.ReportMetric(delays[len(delays)-1], "worst-s")
		})
	}
}
