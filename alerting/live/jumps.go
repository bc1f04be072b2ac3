package live

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// test is strict, because it is made of every series many times a minute.
func (e *Engine) test(series int) change.Test {
	size := change.Size{Relative: float64(e.options.SlowerBy), Absolute: e.options.Added}
	return change.Test{Size: size, Noise: 0.1, Chance: 1e-6, Among: series}
}

// slowdowns returns the series that are much slower than their baseline.
func (e *Engine) slowdowns(w *watch) []*findings.Shift {
	shifts := map[findings.Subject]*findings.Shift{}
	for _, v := range []*view{&w.long, &w.short} {
		test := e.test(len(v.now))
		for subject, row := range v.now {
			usual, ok := v.usual[subject]
			if !ok || !findings.Testable(row) || (row.Mean()-usual.Mean()).Duration() < e.options.Added {
				continue
			}
			if c := change.Compare(usual.Stats, &row.Stats, test); c.Slower {
				shifts[subject] = v.shift(subject, findings.Slower, usual, c)
			}
		}
	}
	return slices.Collect(maps.Values(shifts))
}

// failures returns the routes that fail much more than their baseline, alone or together with their service's others.
func (e *Engine) failures(w *watch) []*findings.Shift {
	shifts := map[findings.Subject]*findings.Shift{}
	for _, v := range []*view{&w.long, &w.short} {
		test := e.test(len(v.now))
		jumped := func(before, after change.Rate) bool {
			if before.Count == 0 {
				before = change.Rate{Events: 10, Count: 1000} // What fails from its first minute has no baseline.
			}
			return after.Events >= minBad && after.Share() >= float64(e.options.Failing) && test.MoreErrors(before, after)
		}
		then, now := map[string]change.Rate{}, map[string]change.Rate{}
		for subject, usual := range v.usual {
			if subject.Kind == timing.Route {
				then[subject.Service] = then[subject.Service].Plus(change.ErrorRate(usual.Stats))
			}
		}
		for subject, row := range v.now {
			if subject.Kind == timing.Route && findings.Testable(row) {
				now[subject.Service] = now[subject.Service].Plus(change.ErrorRate(&row.Stats))
			}
		}
		for subject, row := range v.now {
			if subject.Kind != timing.Route || row.Errors == 0 || !findings.Testable(row) {
				continue
			}
			usual, ok := v.usual[subject]
			if !ok {
				usual = norm{new(timing.Stats), v.baseline}
			}
			before, after := change.ErrorRate(usual.Stats), change.ErrorRate(&row.Stats)
			if jumped(before, after) || after.Share() > 2*before.Share() && jumped(then[subject.Service], now[subject.Service]) {
				shifts[subject] = v.shift(subject, findings.Errors, usual, change.Comparison{})
			}
		}
	}
	return slices.Collect(maps.Values(shifts))
}

// watchJumps runs the latency or the errors rule. A jump is an incident once it has lasted half a window and still goes on.
func (e *Engine) watchJumps(ctx context.Context, w *watch, rule string, shifts []*findings.Shift) error {
	holders := map[findings.Subject]*record{} // The open alert that each series belongs to.
	hold := func(r *record) {
		for _, m := range r.Members {
			holders[m.Subject] = cmp.Or(holders[m.Subject], r)
		}
	}
	for _, r := range e.open(rule, w.Environment) {
		if e.checkRecovery(w, r); r.Open() {
			hold(r)
		}
	}
	shifts = slices.DeleteFunc(shifts, func(s *findings.Shift) bool { return s.Kind == findings.Slower && w.routine[s.Subject].After(e.now) })
	var due []*findings.Shift
	for _, s := range shifts {
		if holders[s.Subject] == nil && e.lasted(streak{rule, w.Environment, s.Subject}) >= e.options.Window/2 {
			due = append(due, s)
		}
	}
	confirmed, err := e.confirm(ctx, w, due)
	if err != nil || len(confirmed) == 0 {
		return err
	}
	// Those not yet due still help to trace a chain of services to its end.
	found, err := w.Attribute(ctx, shifts)
	if err != nil {
		return err
	}
	for _, f := range found {
		if !slices.ContainsFunc(f.Shifts, func(s *findings.Shift) bool { return confirmed[s] }) || !e.felt(w, f) {
			continue
		}
		r := e.incidentOf(f, e.open(rule, w.Environment), holders)
		if r == nil {
			traced := f.Cause
			if err := w.Locate(ctx, f, e.now); err != nil {
				return err
			}
			r = e.raise(rule, f, f.Cause)
			r.LossRate, r.Traced = lossRate(f), traced
		}
		r.admit(f)
		hold(r)
	}
	return nil
}

func lossRate(f *findings.Finding) float64 {
	return f.SecondsLost / f.Shifts[0].Period.Duration().Seconds()
}

// felt reports whether users notice. A backend's calls come in bursts from single requests, and so look more
// telling than they are: when no one route shows it, its service's requests must be slower as a whole.
func (e *Engine) felt(w *watch, f *findings.Finding) bool {
	if len(f.Routes) > 0 {
		return true
	}
	test := e.test(1)
	test.Relative /= 2
	return slices.ContainsFunc([]*view{&w.short, &w.long}, func(v *view) bool {
		var before, after timing.Stats
		for subject, row := range v.now {
			if usual, ok := v.usual[subject]; ok && subject.Kind == timing.Route && subject.Service == f.Service {
				before.Merge(usual.Stats)
				after.Merge(&row.Stats)
			}
		}
		return change.Compare(&before, &after, test).Slower
	})
}

// incidentOf returns the open alert of which a finding is a further symptom, if there is one.
func (e *Engine) incidentOf(f *findings.Finding, open []*record, holders map[findings.Subject]*record) *record {
	for _, s := range f.Shifts {
		if r := holders[s.Subject]; r != nil {
			return r
		}
	}
	for _, r := range open {
		// Trouble spreads within a service by more ways than calls, such as locks and processors.
		spreading := e.now.Sub(r.Fired) < longWindows*e.options.Window && lossRate(f) < r.LossRate && !makesMoreCalls(f)
		related := slices.ContainsFunc(f.Services, func(service string) bool { return slices.Contains(r.Finding.Services, service) })
		if related && (spreading || f.Cause == r.Traced || f.Cause == r.Finding.Cause) {
			return r
		}
	}
	return nil
}

// makesMoreCalls reports whether a finding is mainly of calls that were not made before, which no lock or busy
// processor brings about.
func makesMoreCalls(f *findings.Finding) bool {
	if f.Explanation == nil || len(f.Explanation.Parts) == 0 {
		return false
	}
	main := f.Explanation.Parts[0]
	return main.Reason == change.CallCount && main.After >= 2*main.Before
}

// confirm keeps the shifts that the latest part of their period shows too, and that are no routine.
func (e *Engine) confirm(ctx context.Context, w *watch, shifts []*findings.Shift) (map[*findings.Shift]bool, error) {
	if len(shifts) == 0 {
		return nil, nil
	}
	latest, err := w.Sums(ctx, e.last(e.options.Window/3), findings.Waited, watchedKinds...)
	if err != nil {
		return nil, err
	}
	confirmed := map[*findings.Shift]bool{}
	for _, s := range shifts {
		if m := memberOf(s); m.state(latest[s.Subject], w.short.now[s.Subject], w.long.now[s.Subject]) != troubled {
			continue
		}
		// Each check costs queries, and so many jumps at once are an incident whatever some of them are.
		if s.Kind == findings.Slower && len(confirmed) < 5 {
			routine, err := e.isRoutine(ctx, w, s)
			if err != nil {
				return nil, err
			}
			if routine {
				w.routine[s.Subject] = e.now.Add(longWindows * e.options.Window)
				continue
			}
		}
		confirmed[s] = true
	}
	return confirmed, nil
}

// isRoutine reports whether a series was about as slow at this time on both of the last two days, or weeks.
func (e *Engine) isRoutine(ctx context.Context, w *watch, s *findings.Shift) (bool, error) {
	margin := longWindows * e.options.Window
	around := query.Range{From: s.Period.From.Add(-margin), To: s.Period.To.Add(margin)}
	for _, days := range []int{1, 7} {
		times := 0
		for times < 2 {
			timeline, err := w.Timeline(ctx, w.Only(s.Subject, findings.Earlier(around, days*(times+1), w.Location)), s.Period.Duration().Truncate(time.Minute))
			if err != nil {
				return false, err
			}
			if len(timeline.Lines) == 0 || !slices.ContainsFunc(timeline.Lines[0].Points, func(point query.Point) bool {
				level := s.Measure.Of(&point.Stats)
				return level.Count >= s.Measure.MinCount() && level.Seconds() >= (s.From+s.To)/2
			}) {
				break
			}
			times++
		}
		if times == 2 {
			return true, nil
		}
	}
	return false, nil
}
