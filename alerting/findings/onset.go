package findings

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

// Locate adds to a finding of [Reader.Attribute] when it began, with which version, and its chart.
// Times on another date than asOf are written with theirs.
func (r Reader) Locate(ctx context.Context, f *Finding, asOf time.Time) error {
	s := f.lead
	if s == nil {
		return nil
	}
	shown := query.Range{From: s.Since.Add(-max(s.Period.Duration(), 3*time.Minute)), To: s.Period.To}
	if s.Kind == Drift || len(s.Baseline) == 1 && s.Baseline[0].From.After(shown.From) {
		shown.From = s.Baseline[0].From
	}
	points, step, err := r.points(ctx, s.Subject, shown)
	if err != nil || len(points) == 0 {
		return err
	}
	f.Chart = r.chart(s, points, step)
	if s.Kind == Drift {
		return nil
	}
	first, last := r.stretch(s, points, step)
	if first == 0 {
		return nil // Nothing ordinary precedes it, so its start is not in sight.
	}
	began, doubt := points[first].End.Add(-step), step+timeOfRequests(points, step, first, s.requestsToTell())
	if f.Began, err = r.refine(ctx, s, began, step); err != nil {
		return err
	}
	deploys, err := r.Deploys(ctx, r.Scope(s.Service, query.Range{From: points[first-1].End.Add(-doubt), To: began.Add(doubt)}))
	if err != nil {
		return err
	}
	sentence, mark := "Began around "+r.Clock(f.Began, asOf), "began"
	if len(deploys) > 0 {
		deploy := slices.MinFunc(deploys, func(a, b query.Deploy) int { return int(a.At.Sub(began).Abs() - b.At.Sub(began).Abs()) })
		f.Began, f.Version = deploy.At, deploy.Version
		sentence, mark = "Began "+r.Clock(f.Began, asOf)+", with version "+f.Version, f.Version
	}
	stretch := query.Range{From: f.Began, To: shown.To}
	if ended := points[last].End; shown.To.Sub(ended) > 2*doubt && requestsIn(points[last+1:]) >= 2*s.requestsToTell() {
		sentence += ", and ended around " + r.Clock(ended, asOf)
		stretch.To = ended
	}
	// Without a deploy the stretch was picked for being slow, and its own figures would overstate the change.
	if f.Version != "" && stretch.Duration() > 0 {
		if err := r.narrow(ctx, f, stretch, step); err != nil {
			return err
		}
	}
	f.Details = slices.Insert(f.Details, 0, sentence+".")
	f.Chart.Marks = []chart.Mark{{At: f.Began, Label: mark}}
	return nil
}

// points reads one series at the finest step that gives a few hundred points at most.
func (r Reader) points(ctx context.Context, subject Subject, period query.Range) ([]query.Point, time.Duration, error) {
	step := 24 * time.Hour
	for _, finer := range []time.Duration{3 * time.Hour, time.Hour, 15 * time.Minute, time.Minute, 10 * time.Second} {
		if period.Duration()/finer <= 300 {
			step = finer
		}
	}
	timeline, err := r.Timeline(ctx, r.Only(subject, period), step)
	if err != nil || len(timeline.Lines) == 0 {
		return nil, 0, err
	}
	return timeline.Lines[0].Points, timeline.Step, nil
}

// refine looks at the steps around an onset more closely.
func (r Reader) refine(ctx context.Context, s *Shift, began time.Time, step time.Duration) (time.Time, error) {
	points, fine, err := r.points(ctx, s.Subject, query.Range{From: began.Add(-2 * step), To: began.Add(2 * step)})
	if err != nil || len(points) == 0 || fine >= step {
		return began, err
	}
	if first, _ := r.stretch(s, points, fine); first > 0 {
		return points[first].End.Add(-fine), nil
	}
	return began, nil
}

// requestsToTell returns about how many requests it takes to tell the new level from the old.
func (s *Shift) requestsToTell() float64 {
	if s.Kind == Errors {
		return 4 / s.After.Errors.Share()
	}
	return 16 / math.Pow(min(math.Abs(math.Log(s.To/s.From)), 2), 2)
}

func requestsIn(points []query.Point) (requests float64) {
	for _, point := range points {
		requests += float64(point.Count)
	}
	return requests
}

// timeOfRequests returns how long it took, from one point on, for some requests to arrive.
func timeOfRequests(points []query.Point, step time.Duration, from int, requests float64) time.Duration {
	for _, point := range points[from:] {
		if requests -= float64(point.Count); requests <= 0 {
			return point.End.Sub(points[from].End) + step
		}
	}
	return time.Duration(len(points)-from+1) * step * 2
}

// excess returns how far a point lies from the baseline in the direction of the shift, and its weight.
func (r Reader) excess(s *Shift, point query.Point, step time.Duration) (excess, weight float64) {
	lift := s.shape.lift(r.hourOf(point, step))
	share := func(events uint64, usual float64) (float64, float64) {
		return float64(events)/float64(max(point.Count, 1)) - usual, float64(point.Count)
	}
	threshold := timing.Nanos(s.From * math.Exp(lift) * 1e9).Duration()
	switch s.Measure {
	case "":
		return share(point.Errors, s.Before.Errors.Share())
	case change.P95:
		excess, weight = share(point.Histogram.CountAbove(threshold), 0.05)
	case change.P99:
		excess, weight = share(point.Histogram.CountAbove(threshold), 0.01)
	default:
		level := s.Measure.Of(&point.Stats)
		excess, weight = level.Log-lift-math.Log(s.From), level.Count
	}
	return excess * math.Copysign(1, s.To-s.From), weight
}

// stretch returns the run of points that most likely holds the shift: the one with the greatest sum
// above half its own size. That size is not known, so the search is repeated with each result's.
func (r Reader) stretch(s *Shift, points []query.Point, step time.Duration) (first, last int) {
	excesses, weights := make([]float64, len(points)), make([]float64, len(points))
	for i, point := range points {
		excesses[i], weights[i] = r.excess(s, point, step)
	}
	half := 0.0
	for range 4 {
		best, sum, start := math.Inf(-1), 0.0, 0
		for i := range points {
			if sum <= 0 {
				sum, start = 0, i
			}
			if sum += weights[i] * (excesses[i] - half); sum > best {
				best, first, last = sum, start, i
			}
		}
		var total, weight float64
		for i := first; i <= last; i++ {
			total, weight = total+weights[i]*excesses[i], weight+weights[i]
		}
		half = total / max(weight, 1) / 2
	}
	return first, last
}

// chart draws the series beside its usual value, merging points until they hold enough requests to be read.
func (r Reader) chart(s *Shift, points []query.Point, step time.Duration) *chart.Chart {
	start := points[0].End.Add(-step)
	steps := int(points[len(points)-1].End.Sub(start) / step)
	merged := max(1, steps/int(min(max(requestsIn(points)/150, 12), 48)))
	c := &chart.Chart{Start: start.In(r.Location), Step: step * time.Duration(merged), Unit: chart.Seconds}
	slots := make([]timing.Stats, steps/merged+1)
	for _, point := range points {
		slots[max(point.End.Sub(start)-1, 0)/c.Step].Merge(&point.Stats)
	}
	slots = slots[:(steps-1)/merged+1]
	name, usual, value := "mean", s.Before.Mean(), func(slot *timing.Stats) float64 { return slot.Mean().Seconds() }
	switch s.Measure {
	case "":
		c.Unit = chart.Ratio
		name, usual, value = "errors", s.Before.Errors.Share(), func(slot *timing.Stats) float64 { return change.ErrorRate(slot).Share() }
	case change.P95, change.P99:
		name, usual, value = string(s.Measure), s.From, func(slot *timing.Stats) float64 { return s.Measure.Of(slot).Seconds() }
	}
	c.Lines = []chart.Line{{Name: name, Values: chart.Gaps(len(slots))}, {Name: "usual", Values: chart.Gaps(len(slots)), Baseline: true}}
	for i := range slots {
		if slots[i].Timed() > 0 {
			c.Lines[0].Values[i] = value(&slots[i])
		}
		c.Lines[1].Values[i] = usual
		if c.Step <= 3*time.Hour {
			c.Lines[1].Values[i] *= math.Exp(s.shape.lift(c.Start.Add(c.Step*time.Duration(i) + c.Step/2).Hour()))
		}
	}
	return c
}
