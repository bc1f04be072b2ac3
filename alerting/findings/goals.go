package findings

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

// pageGoals returns one line per service and goal, about the page that fares worst.
func pageGoals(pages map[Subject]query.Row) []Goal {
	type key struct{ service, goal string }
	type tally struct {
		worst         pagemetric.Result
		subject       Subject
		pages, missed int
	}
	tallies := map[key]*tally{}
	for _, subject := range slices.SortedFunc(maps.Keys(pages), Subject.compare) {
		for _, result := range goalResults(pages[subject]) {
			k := key{subject.Service, result.String()}
			t := cmp.Or(tallies[k], new(tally))
			tallies[k] = t
			if t.pages++; !result.Met {
				t.missed++
			}
			if t.pages == 1 || !result.Met && (t.worst.Met || result.Over > t.worst.Over) || t.worst.Met && result.Value > t.worst.Value {
				t.worst, t.subject = result, subject
			}
		}
	}
	var goals []Goal
	for k, t := range tallies {
		result := t.subject.Name + ": " + goalResult(t.worst, pages[t.subject].Series)
		if t.pages > 1 && t.missed > 0 {
			result = fmt.Sprintf("%d of %d pages miss it. %s", t.missed, t.pages, result)
		} else if t.pages > 1 {
			result = fmt.Sprintf("Worst of %d pages: %s", t.pages, result)
		}
		goals = append(goals, Goal{t.subject, k.goal, result, t.missed == 0})
	}
	slices.SortFunc(goals, func(a, b Goal) int {
		return cmp.Or(cmp.Compare(a.Subject.Service, b.Subject.Service), cmp.Compare(a.Goal, b.Goal))
	})
	return goals
}

func goalResults(row query.Row) []pagemetric.Result {
	if row.Detail == pagemetric.Abandoned { // It is counted against the goals of loads, and has none of its own.
		return nil
	}
	return pagemetric.Results(row.Key, row.Series)
}

func goalResult(result pagemetric.Result, views *timing.Series) string {
	unit := chart.Seconds
	if result.Metric == pagemetric.CLS {
		unit = chart.Number
	}
	return fmt.Sprintf("%s, with %s of %s over the limit", unit.Format(result.Value), chart.Ratio.Format(result.ShareOver()), Plural(result.Judged, "view")+inBrackets(pagemetric.SampleLabel(views)))
}

// A miss is a network's failure to meet a goal that the page's other users fare clearly better on.
type miss struct {
	query.Row
	result pagemetric.Result
	lost   float64
}

// addNetworks finds the regions and carriers that miss a page's goal, one finding for each.
func (r Reader) addNetworks(ctx context.Context, h *history, found []*Finding) ([]*Finding, error) {
	misses, err := r.misses(ctx, h.days[h.today()], 3.7)
	if err != nil || len(misses) == 0 {
		return found, err
	}
	earlier, err := r.misses(ctx, h.days[h.today()-1], 2)
	if err != nil {
		return nil, err
	}
	type key struct{ service, network string }
	byNetwork := map[key]*Finding{}
	for _, m := range misses {
		f := byNetwork[key{m.Service, m.Group}]
		if f == nil {
			region, carrier := pagemetric.SplitNetwork(m.Group)
			f = r.NewFinding(MissedGoal, SubjectOf(m.ID), region+", "+carrier)
			f.Headline = fmt.Sprintf("%s misses its goal for users in %s on %s", m.Name, region, carrier)
			f.Details = []string{fmt.Sprintf("The goal is %s. They get %s.", m.result.Goal, goalResult(m.result, m.Series))}
			f.StillOpen = slices.ContainsFunc(earlier, func(e miss) bool { return e.Service == m.Service && e.Group == m.Group })
			byNetwork[key{m.Service, m.Group}], found = f, append(found, f)
		}
		if !slices.Contains(f.Routes, m.Name) { // A page's metrics overlap, so only its worst counts.
			f.Routes, f.SecondsLost = append(f.Routes, m.Name), f.SecondsLost+m.lost
		}
	}
	for _, f := range byNetwork {
		if len(f.Routes) > 1 {
			f.Details = append(f.Details, "Also affected: "+List(f.Routes[1:], 5)+".")
		}
	}
	return found, nil
}

// misses returns those that reach a normal score, the costliest first.
func (r Reader) misses(ctx context.Context, period query.Range, score float64) ([]miss, error) {
	totals, err := r.Totals(ctx, query.Select{Scope: r.Scope("", period), Kind: timing.Page, Match: func(id query.ID) bool {
		return (id.By == "" || id.By == pagemetric.ByNetwork && id.Group != timing.Other) && id.Detail != pagemetric.CLS
	}})
	if err != nil {
		return nil, err
	}
	var misses []miss
	var page query.Row
	for _, row := range totals.Rows { // In key order, a page's whole comes just before its networks.
		if row.By == "" {
			page = row
		}
		if row.By == "" || SubjectOf(page.ID) != SubjectOf(row.ID) || page.Timed() <= row.Timed() {
			continue
		}
		others := (page.Sum - row.Sum).Seconds() / float64(page.Timed()-row.Timed())
		for _, result := range goalResults(row) {
			if !result.Met && result.Judged >= 20 && missScore(page, row, result, others) >= score {
				misses = append(misses, miss{row, result, max(row.Sum.Seconds()-others*float64(row.Timed()), 0)})
			}
		}
	}
	slices.SortStableFunc(misses, func(a, b miss) int { return cmp.Compare(b.lost, a.lost) })
	return misses, nil
}

// missScore returns the weaker of two scores: that the network is beyond the limit, and that it is worse than the others.
func missScore(page, network query.Row, result pagemetric.Result, othersMean float64) float64 {
	percentile, _ := result.Percentile() // Results returns only goals that parse.
	if percentile == 0 {
		level := change.Mean.Of(&network.Stats)
		return (level.Log - math.Log(max(float64(result.Limit), 1.2*othersMean))) / math.Sqrt(max(level.Spread, 0.1)/level.Count)
	}
	within, over := result.Tallies()
	own := change.Rate{Events: float64(result.Over), Count: float64(result.Judged)}
	others := change.Rate{Events: float64(page.Tallies.Get(over)) - own.Events}
	others.Count = float64(page.Tallies.Get(over)+page.Tallies.Get(within)) - own.Count
	const certain = 1e9 // The goal's own share is exact.
	return min(own.Exceeds(change.Rate{Events: certain * (1 - percentile/100), Count: certain}, 1), own.Exceeds(others, 1.5))
}
