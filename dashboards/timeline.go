package dashboards

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	mostSteps     = 100
	shortestChart = 2 * time.Minute
	day           = 24 * time.Hour
	// byTheDayFrom is the range from which steps are whole days, of which the store reads a hundredth as many slots.
	byTheDayFrom = 21 * day
)

// steps are whole multiples of the store's tiers, so that a coarse tier can serve them.
var steps = []time.Duration{
	10 * time.Second, 20 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour, day, 2 * day, 4 * day, 7 * day,
}

// A timeAxis is the steps and deploy marks that the charts of one page share.
type timeAxis struct {
	bounds      []time.Time
	step        time.Duration
	marks       []chart.Mark
	lastDeploy  string // The version of the last mark.
	firstReport time.Time
}

// axisFor cuts a selection's range into steps. It reaches only from the first report until now, so that
// a service that is minutes old fills its charts.
func (r *request) axisFor(sel query.Select) (timeAxis, error) {
	services, err := r.services()
	if err != nil {
		return timeAxis{}, err
	}
	if sel.From.Before(r.now) {
		sel.To = earliest(sel.To, r.now)
	}
	var first time.Time
	if len(services) > 0 {
		first = slices.MinFunc(services, func(a, b query.Service) int { return a.First.Compare(b.First) }).First
	}
	sel.From = latest(sel.From, earliest(first, sel.To.Add(-shortestChart)))
	axis, err := r.exactAxis(sel)
	axis.firstReport = first
	return axis, err
}

func (r *request) exactAxis(sel query.Select) (timeAxis, error) {
	step := steps[len(steps)-1]
	if i := slices.IndexFunc(steps, func(step time.Duration) bool { return sel.To.Sub(sel.From) <= mostSteps*step }); i >= 0 {
		step = steps[i]
	}
	if sel.To.Sub(sel.From) >= byTheDayFrom {
		step = max(step, day)
	}
	var axis timeAxis
	axis.bounds, axis.step = r.query.Steps(sel, step)
	sel.Version = ""
	deploys, err := r.query.Deploys(r.ctx, sel.Scope)
	if len(deploys) > 0 {
		axis.marks, axis.lastDeploy = axis.marksOf(deploys, sel.Service == ""), deploys[len(deploys)-1].Version
	}
	return axis, err
}

// marksOf marks each deploy or, where there are more than a chart could tell apart, the last of each step.
func (a timeAxis) marksOf(deploys []query.Deploy, nameService bool) (marks []chart.Mark) {
	stepOf := func(d query.Deploy) int {
		step, _ := slices.BinarySearchFunc(a.bounds, d.At.Add(1), time.Time.Compare)
		return step
	}
	skipped := 0
	for i, deploy := range deploys {
		if len(deploys) > mostSteps && i+1 < len(deploys) && stepOf(deploys[i+1]) == stepOf(deploy) {
			skipped++
			continue
		}
		mark := chart.Mark{At: deploy.At, Label: deploy.Version}
		if nameService {
			mark.Label = deploy.Service + " " + mark.Label
		}
		if skipped > 0 {
			mark.Label += fmt.Sprintf(" and %d before it", skipped)
		}
		marks, skipped = append(marks, mark), 0
	}
	return marks
}

func latest(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func earliest(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func (a timeAxis) steps() int { return max(len(a.bounds)-1, 0) }

// chart returns a chart with no lines yet.
func (a timeAxis) chart(form ui.Style, unit chart.Unit) *ui.Chart {
	return &ui.Chart{Form: form, Chart: chart.Chart{Start: a.bounds[0], Step: a.step, Unit: unit, Marks: a.marks}}
}

// perStep says what the columns of a chart of counts stand for.
func perStep(c *ui.Chart) string {
	if c == nil {
		return ""
	}
	words := map[time.Duration]string{time.Minute: "minute", time.Hour: "hour", day: "day", 2 * day: "2 days", 4 * day: "4 days", 7 * day: "week"}
	return "per " + cmp.Or(words[c.Step], chart.Seconds.Format(c.Step.Seconds()))
}

// A history is one series, step by step.
type history []timing.Stats

// histories reads each selected series along an axis.
func (r *request) histories(sel query.Select, axis timeAxis) (map[query.ID]history, error) {
	all := map[query.ID]history{}
	return all, r.query.Stream(r.ctx, sel, axis.bounds, func(step int, row query.Row) error {
		if all[row.ID] == nil {
			all[row.ID] = make(history, axis.steps())
		}
		all[row.ID][step].Merge(&row.Stats)
		return nil
	})
}

// history reads the sum of the selected series. It is nil if they have no data.
func (r *request) history(sel query.Select, axis timeAxis) (history, error) {
	sel.Rename = together
	all, err := r.histories(sel, axis)
	return all[query.ID{}], err
}

// times returns a figure of each step, with gaps where nothing was timed.
func (h history) times(of func(*timing.Stats) float64) chart.Values {
	values := chart.Gaps(len(h))
	for i := range h {
		if h[i].Timed() > 0 {
			values[i] = of(&h[i])
		}
	}
	return values
}

func (h history) counts(of func(*timing.Stats) uint64) chart.Values {
	values := make(chart.Values, len(h))
	for i := range h {
		values[i] = float64(of(&h[i]))
	}
	return values
}

func (h history) errorRates() chart.Values {
	rates := make(chart.Values, len(h))
	for i := range h {
		rates[i] = ratio(h[i].Errors, h[i].Count)
	}
	return rates
}

// sparkline leaves out the last step, which may still be filling.
func sparkline(values chart.Values) string { return ui.Sparkline(values[:max(len(values)-1, 0)]) }

type percentile struct {
	name     string
	quantile float64
}

var p50, p75, p95, p99 = percentile{"p50", 0.5}, percentile{"p75", 0.75}, percentile{"p95", 0.95}, percentile{"p99", 0.99}

func (p percentile) of(s *timing.Stats) float64 { return s.Quantile(p.quantile).Seconds() }

func count(s *timing.Stats) uint64 { return s.Count }

func mean(s *timing.Stats) float64 { return s.Mean().Seconds() }

func (h history) latencyChart(axis timeAxis) *ui.Chart {
	if h == nil {
		return nil
	}
	c := axis.chart(ui.Lines, chart.Seconds)
	c.Add(p50.name, ui.Palette[2], h.times(p50.of))
	c.Add(p95.name, ui.Palette[0], h.times(p95.of))
	c.Add(p99.name, ui.Palette[3], h.times(p99.of))
	return c
}

func (h history) trafficChart(axis timeAxis) *ui.Chart {
	if h == nil {
		return nil
	}
	c := axis.chart(ui.Columns, chart.Count)
	c.Add("succeeded", ui.Palette[4], h.counts(func(s *timing.Stats) uint64 { return s.Count - min(s.Errors, s.Count) }))
	c.Add("failed", ui.Bad, h.counts(func(s *timing.Stats) uint64 { return s.Errors }))
	return c
}
