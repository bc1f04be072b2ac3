package findings

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// tabulate reads what a digest lists whether or not it changed.
func (a *Analysis) tabulate(ctx context.Context) error {
	r, usual := a.reader, a.usualDays()
	before := map[Subject]Summary{}
	for _, t := range a.history.tracks {
		before[t.Subject] = t.sum(usual)
	}
	for _, kind := range testedKinds {
		rows, err := r.Sums(ctx, a.period.Range, nil, kind)
		if err != nil {
			return err
		}
		for subject, row := range rows {
			if row.Sampling == timing.TailSampled {
				a.sampled = appendNew(a.sampled, subject.Service)
			}
			if row.Count > 0 && subject.Name != timing.Background && (kind != timing.Page || row.Detail == pagemetric.Load || row.Detail == pagemetric.Transition) {
				a.rows = append(a.rows, a.row(subject, row.Series, before[subject]))
			}
		}
		switch kind {
		case timing.Page:
			a.goals = pageGoals(rows)
		case timing.Route:
			maps.DeleteFunc(rows, func(s Subject, _ query.Row) bool { return s.Name == timing.Background })
			a.tabulateServices(rows, before)
			if err := a.findSlowest(ctx, rows); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(a.rows, byTimeSpent)
	slices.Sort(a.sampled)
	if len(usual) == 0 {
		var err error
		if a.loops, err = r.listLoops(ctx, a.history.services(), a.period.Range); err != nil {
			return err
		}
	}
	listened, err := r.Listened(ctx, a.period.Range)
	a.deaf = a.period.Duration() - listened
	return err
}

func byTimeSpent(a, b Row) int {
	return cmp.Or(cmp.Compare(b.Mean*float64(b.Count), a.Mean*float64(a.Count)), a.Subject.compare(b.Subject))
}

func (a *Analysis) oneDay() bool { return a.first == a.history.today() }

// daysWithData returns those before some day of the history.
func (a *Analysis) daysWithData(before int) (days []int) {
	for day := range before {
		if slices.ContainsFunc(a.history.tracks, func(t *track) bool { return t.samples[day].Errors.Count > 0 }) {
			days = append(days, day)
		}
	}
	return days
}

// usualDays returns the last few like days, or for a week or a month, the one before.
func (a *Analysis) usualDays() []int {
	days := a.daysWithData(a.first)
	if a.oneDay() {
		return a.history.alike(days, baselineDays)
	}
	return days[max(len(days)-(len(a.history.days)-a.first), 0):]
}

func (a *Analysis) row(subject Subject, stats *timing.Series, before Summary) Row {
	row := Row{
		Subject: subject, Count: stats.Count, Errors: stats.Errors, Sample: pagemetric.SampleLabel(stats),
		Mean: stats.Mean().Seconds(), P95: stats.Quantile(0.95).Seconds(), UsualMean: before.Mean(),
	}
	if s := a.statuses[subject]; s != nil {
		row.Visible = s.visible
		if a.oneDay() {
			row.UsualMean, row.Changed = s.usual.Mean(), s.changed
		}
	}
	return row
}

func (a *Analysis) tabulateServices(routes map[Subject]query.Row, before map[Subject]Summary) {
	then, now := map[string]map[string]*timing.Stats{}, map[string]map[string]*timing.Stats{}
	for subject, row := range routes {
		if now[subject.Service] == nil {
			then[subject.Service], now[subject.Service] = map[string]*timing.Stats{}, map[string]*timing.Stats{}
		}
		now[subject.Service][subject.Name] = &row.Stats
	}
	for subject, sum := range before {
		if subject.Kind == timing.Route && then[subject.Service] != nil {
			then[subject.Service][subject.Name] = &timing.Stats{Count: uint64(sum.Timed), Sum: timing.Nanos(sum.Seconds * 1e9)}
		}
	}
	for service, byRoute := range now {
		var all timing.Series
		for _, stats := range byRoute {
			all.Stats.Merge(stats)
		}
		row := a.row(Subject{Service: service}, &all, Summary{})
		// Requests that were not tested have no baseline, and would pass for a change of mix.
		maps.DeleteFunc(byRoute, func(route string, _ *timing.Stats) bool {
			return !Testable(routes[Subject{Service: service, Kind: timing.Route, Name: route}])
		})
		if e := change.ExplainService(then[service], byRoute); e.Before > 0 && e.After > 0 {
			row.UsualMean = row.Mean * e.Before / e.After
			if all.Timed() >= 1000 && a.size.Matters(change.Typical, math.Log(e.After/e.Before), e.Seconds()) { // With fewer, it would explain chance.
				row.Explanation = &e
			}
		}
		a.services = append(a.services, row)
	}
	slices.SortFunc(a.services, byTimeSpent)
}

func (a *Analysis) findSlowest(ctx context.Context, routes map[Subject]query.Row) error {
	examples, err := a.reader.Examples(ctx, a.reader.Scope("", a.period.Range), "")
	if err != nil {
		return err
	}
	for subject, row := range routes {
		if row.Timed() == 0 {
			continue
		}
		request := Request{Subject: subject, Seconds: row.Max.Seconds()}
		if i := slices.IndexFunc(examples, func(e query.Example) bool {
			return e.Service == subject.Service && e.Route == subject.Name && (e.Duration-row.Max.Duration()).Abs() < time.Microsecond
		}); i >= 0 {
			request.At, request.MostlyIn = examples[i].Start.In(a.reader.Location), mostlyIn(examples[i].Spans)
		}
		a.slowest = append(a.slowest, request)
	}
	slices.SortFunc(a.slowest, func(a, b Request) int { return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), a.Subject.compare(b.Subject)) })
	return nil
}

// mostlyIn names the call with the most time of its own, unless that is the request itself.
func mostlyIn(spans []timing.ExampleSpan) (label string) {
	own := map[string]time.Duration{}
	labelOf := func(i int) string {
		if i <= 0 {
			return ""
		}
		return spans[i].Label()
	}
	for i, span := range spans {
		if own[labelOf(i)] += span.Duration; i > 0 {
			own[labelOf(span.Parent)] -= span.Duration
		}
	}
	for i := range spans {
		if own[labelOf(i)] > own[label] {
			label = labelOf(i)
		}
	}
	return label
}
