package dashboards

import (
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A profile is the headline and the charts of one route, backend or function.
type profile struct {
	Covered query.Range `json:"covered"`
	figures
	Earlier      figures   `json:"earlier"` // Of the equally long period before.
	Percentiles  *ui.Chart `json:"percentiles"`
	Traffic      *ui.Chart `json:"traffic"`
	Distribution *ui.Chart `json:"distribution"`

	series *timing.Series
	axis   timeAxis
	steps  history
}

// load fills the profile, and meanwhile runs the page's other tasks, which may use its axis.
func (p *profile) load(r *request, sel query.Select, noun string, meanwhile ...task) (err error) {
	if p.axis, err = r.axisFor(sel); err != nil {
		return err
	}
	totals := func(r *request) error { return p.loadTotals(r, sel, noun) }
	charts := func(r *request) (err error) {
		p.steps, err = r.history(sel, p.axis)
		p.Percentiles, p.Traffic = p.steps.latencyChart(p.axis), p.steps.trafficChart(p.axis)
		return err
	}
	return atOnce(append(meanwhile, totals, charts)...)(r)
}

func (p *profile) loadTotals(r *request, sel query.Select, noun string) error {
	total, covered, err := r.sum(sel)
	if err != nil {
		return err
	}
	p.Covered, p.figures, p.series = covered, figuresOf(total), total.Series
	p.Distribution = distribution(&total.Stats, noun, p50, p95, p99)

	before := query.Range{From: covered.From.Add(-covered.Duration()), To: covered.From}
	before = r.query.Grid(sel).Snap(before)
	// A coarser tier may widen the period before, even into the range itself, and the oldest may cut it short.
	if before.To.After(covered.From) || (before.Duration()-covered.Duration()).Abs() > covered.Duration()/25 {
		return nil
	}
	sel.From, sel.To = before.From, before.To
	earlier, _, err := r.sum(sel)
	p.Earlier = figuresOf(earlier)
	return err
}

// page starts the layout of a page about the profile's subject.
func (p profile) page(title, noun string) *ui.Page {
	if p.axis.firstReport.After(p.Covered.From.Add(-p.Covered.Duration())) {
		p.Earlier.Count = 0 // That of only a part of the period is nothing to compare with.
	}
	return &ui.Page{Title: title, From: p.Covered.From, To: p.Covered.To, Badges: p.badges(), Tiles: p.tiles(noun, p.Earlier, p.steps)}
}
