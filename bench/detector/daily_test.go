package detector

import (
	"flag"
	"iter"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/internal/progress"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

var firstSeed = flag.Uint64("seed", 3000, "the seed of the first fleet")

// seeds yields the seed of each of some fleets.
func seeds(b *testing.B, fleets int64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for b.Loop() {
			task := progress.Start(os.Stderr, "simulating fleets", fleets)
			for n := int64(0); n < fleets && yield(*firstSeed+uint64(n)); n++ {
				task.Add(1)
			}
			task.Done()
		}
	}
}

const (
	routes           = 200
	routesPerService = 20
	historyDays      = 14
	judgedDays       = 28 // Whole weeks, so that weekends have their share.
	day              = 24 * time.Hour
)

var epoch = time.Date(2027, time.February, 1, 0, 0, 0, 0, time.UTC)

// A step slows one route for one day, through one of its calls.
type step struct {
	route, call int
	moreCalls   bool
}

func (s step) apply(route *simfleet.Route, size float64) {
	call := &route.Calls[s.call]
	growth := 1 + size*route.Mean()/(call.Times*call.Seconds)
	if s.moreCalls {
		call.Times *= growth
	} else {
		call.Seconds *= growth
	}
}

// A target is a kind of step, and how the detector has fared with it.
type target struct {
	name                              string
	size, perDay                      float64
	steps, found, named, foundByFixed float64
}

func (t *target) judge(s step, route simfleet.Route, d *findings.Digest, fixedRule []string) {
	if t.steps++; slices.Contains(fixedRule, route.Name) {
		t.foundByFixed++
	}
	i := slices.IndexFunc(d.Findings, func(f *findings.Finding) bool {
		return f.Kind == findings.Slower && f.IsNews() && slices.Contains(f.Routes, route.Name)
	})
	if i < 0 {
		return
	}
	f, call := d.Findings[i], route.Calls[s.call]
	if t.found++; f.Cause == timing.Label(call.Backend, call.Name) && (f.Explanation.Parts[0].Reason == change.CallCount) == s.moreCalls {
		t.named++
	}
}

// simulateDay draws a day by the hour, in place of any earlier drawing of it.
func simulateDay(source *memory, fleet *simfleet.Fleet, date time.Time) {
	for at := date; at.Before(date.Add(day)); at = at.Add(time.Hour) {
		for _, tier := range source.slots {
			delete(tier, at.Add(time.Hour).Unix())
		}
		source.add(at.Add(time.Hour), fleet.Windows(at, time.Hour))
	}
}

// nextMorning returns a day's digest, and the routes that the fixed rule, "p95 up 20% on yesterday", would report.
func nextMorning(b *testing.B, source *memory, date time.Time) (d *findings.Digest, fixedRule []string) {
	reader := findings.Reader{Source: source, Environment: timing.Production, Location: time.UTC}
	source.oldest = date.Add(-historyDays * day)
	analysis, err := reader.Analyse(b.Context(), findings.Period{Range: findings.Day(date)}, change.Size{})
	if err != nil {
		b.Fatal(err)
	}
	today, _ := reader.Sums(b.Context(), findings.Day(date), nil, timing.Route)
	yesterday, _ := reader.Sums(b.Context(), findings.Day(date.Add(-day)), nil, timing.Route)
	for subject, row := range today {
		if row.Quantile(0.95) >= 1.2*yesterday[subject].Quantile(0.95) {
			fixedRule = append(fixedRule, subject.Name)
		}
	}
	return analysis.Digest(), fixedRule
}

// BenchmarkFindings draws each day twice: with a step in one route of each service, and healthy.
// The healthy day joins the history, and every finding about it, of any kind, counts as false.
func BenchmarkFindings(b *testing.B) {
	targets := []*target{{name: "30%@1000", size: 0.3, perDay: 1000}, {name: "20%@10000", size: 0.2, perDay: 10_000}}
	var days, falseFindings, falseByFixed float64
	for seed := range seeds(b, 20) {
		source, fleet, random := newMemory(time.Hour, day), simfleet.Random(seed, routes), rand.New(rand.NewPCG(seed, 1))
		for first := 0; first < routes; first += routesPerService {
			for i, t := range targets {
				fleet.Routes[first+i].PerDay = t.perDay
			}
		}
		for n := range historyDays + judgedDays {
			date := epoch.Add(time.Duration(n) * day)
			if n < historyDays {
				simulateDay(source, fleet, date)
				continue
			}
			steps := map[string]step{}
			for service := range routes / routesPerService {
				s := step{route: service*routesPerService + (service+n)%len(targets), call: random.IntN(4)}
				s.moreCalls = s.call >= 2 && random.IntN(2) == 0
				steps[fleet.Routes[s.route].Name] = s
			}
			fleet.Alter = func(_ time.Time, route *simfleet.Route) {
				if s, ok := steps[route.Name]; ok {
					s.apply(route, targets[s.route%routesPerService].size)
				}
			}
			simulateDay(source, fleet, date)
			d, fixedRule := nextMorning(b, source, date)
			for _, s := range steps {
				targets[s.route%routesPerService].judge(s, fleet.Routes[s.route], d, fixedRule)
			}
			fleet.Alter = nil
			simulateDay(source, fleet, date)
			d, fixedRule = nextMorning(b, source, date)
			days, falseFindings, falseByFixed = days+1, falseFindings+float64(len(d.Findings)), falseByFixed+float64(len(fixedRule))
		}
	}
	for _, t := range targets {
		b.ReportMetric(100*t.found/t.steps, "%found:"+t.name)
		b.ReportMetric(100*t.named/t.found, "%true-cause:"+t.name)
		b.ReportMetric(100*t.foundByFixed/t.steps, "%found-by-fixed-rule:"+t.name)
	}
	b.ReportMetric(days, "days")
	b.ReportMetric(falseFindings/days*30, "false/30days")
	b.ReportMetric(falseByFixed/days*30, "false-by-fixed-rule/30days")
}
