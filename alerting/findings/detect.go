package findings

import (
	"math"
	"slices"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// dailyChance is the accepted probability that a healthy fleet, of any size, gives a false finding on one day.
const dailyChance = 0.019

// A status is how one series stands on the last day of a history.
type status struct {
	usual     Summary
	visible   float64 // Relative.
	changed   Kind
	recovered bool
}

// detect judges the last day of every series.
func (h *history) detect(size change.Size) (shifts []*Shift, statuses map[Subject]*status) {
	var weights float64
	for _, t := range h.tracks {
		weights += h.weight(t)
	}
	testOf := func(weight float64) change.Test {
		// A small site should not spend the whole chance on one route.
		return change.Test{Size: size, Chance: dailyChance, Among: max(int(weights/weight), 10)}
	}
	var models [len(change.Measures)]model
	for measure := range models {
		models[measure] = h.fit(measure, testOf(1))
	}
	statuses = map[Subject]*status{}
	for _, t := range h.tracks {
		if h.weight(t) == 0 {
			continue
		}
		test := testOf(h.weight(t))
		var courses [len(models)]course
		for measure := range models {
			courses[measure] = h.curve(t, measure, models[measure]).walk(t, test, h.today())
		}
		statuses[t.Subject] = h.status(t, courses[0])
		if failures := t.failures(test); failures.open != nil {
			shifts = append(shifts, h.shift(t, failures, Errors))
		}
		if shift := h.latencyShift(t, courses[:]); shift != nil {
			shifts = append(shifts, shift)
		}
	}
	return shifts, statuses
}

// weight returns a series' part of the accepted chance. Most goes to busy routes and pages: little
// user time is at stake on the others, and a backend that matters shows in its routes.
func (h *history) weight(t *track) float64 {
	switch requests := t.samples[h.today()].Errors.Count; {
	case requests == 0:
		return 0
	case requests < 400 || t.Kind == timing.Backend:
		return 0.2
	default:
		return 1
	}
}

func (h *history) status(t *track, typical course) *status {
	before := slices.DeleteFunc(slices.Clone(typical.ordinary), func(day int) bool { return day == h.today() })
	return &status{
		usual:     t.sum(h.alike(before, baselineDays)),
		visible:   math.Expm1(min(typical.visible, 10)),
		recovered: typical.closed != nil && typical.closed.first > 0 && typical.open == nil,
	}
}

// latencyShift picks the one episode that speaks for a series: bad news first, and then the steadiest measure.
func (h *history) latencyShift(t *track, courses []course) *Shift {
	current := func(c course) bool { return c.open != nil && c.open.days[len(c.open.days)-1] == h.today() }
	slower := func(c course) bool { return current(c) && c.open.first > 0 && c.open.gap.shift > 0 }
	kind, measure := Slower, slices.IndexFunc(courses, slower)
	if measure < 0 {
		kind, measure = Faster, slices.IndexFunc(courses, func(c course) bool { return current(c) && c.open.first < 0 })
	}
	if measure < 0 {
		return nil
	}
	e := courses[measure].open
	if e.drift {
		kind = Drift
	}
	shift := h.shift(t, courses[measure], kind)
	shift.Measure, shift.From, shift.To = change.Measures[measure], math.Exp(e.gap.expected), math.Exp(e.gap.expected+e.gap.shift)
	shift.StillOpen = shift.StillOpen || !e.worsened && slices.ContainsFunc(courses, func(c course) bool {
		return c.open != nil && c.open.first*e.first > 0 && c.open.noticed < h.today()
	})
	if kind == Faster && (shift.StillOpen || change.ErrorsMayHaveRisen(shift.Before.Errors, shift.After.Errors)) {
		return nil
	}
	return shift
}

// baselineDays is how many days an explanation compares with.
const baselineDays = 5

func (h *history) shift(t *track, c course, kind Kind) *Shift {
	e := c.open
	before, recent := h.alike(c.ordinary, baselineDays), e.recent
	switch {
	case kind == Drift: // The latest ordinary days have drifted too.
		before = h.alike(c.ordinary[:(len(c.ordinary)+1)/2], baselineDays)
	case len(recent) > 1:
		before = c.ordinary
	}
	return &Shift{
		Subject: t.Subject, Kind: kind, Before: t.sum(before), After: t.sum(recent),
		Baseline: h.ranges(before), Period: query.Range{From: h.days[recent[0]].From, To: h.days[h.today()].To},
		Since: h.days[e.days[0]].From, StillOpen: e.noticed < h.today(), Sample: t.sampleLabel, pooledDays: len(recent),
	}
}
