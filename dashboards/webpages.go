package dashboards

import (
	"cmp"
	"slices"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

// An experience is how the views of one page, or of all pages, went.
type experience struct {
	Covered  query.Range `json:"covered"`
	Overall  []metricRow `json:"overall"`
	Phases   *ui.Chart   `json:"phases"`
	Vitals   *ui.Chart   `json:"vitals"`
	Networks networks    `json:"networks"`

	totals []query.Row // Of each metric of each page.
}

func isTotal(id query.ID) bool { return id.By == "" }

func byMetric(id query.ID) query.ID { return query.ID{Key: timing.Key{Detail: id.Detail}} }

// phaseTones set download and render, the two that a team can do most about, apart from the network's phases.
var phaseTones = map[string]ui.Tone{
	pagemetric.Redirect: ui.Quiet, pagemetric.DNS: ui.Palette[7], pagemetric.Connect: ui.Palette[5], pagemetric.TLS: ui.Palette[6],
	pagemetric.Wait: ui.Palette[4], pagemetric.Download: ui.Palette[1], pagemetric.Render: ui.Palette[0],
}

// load fills the experience of one page, or of all if that is empty, and meanwhile runs other tasks.
func (e *experience) load(r *request, page string, meanwhile ...task) error {
	sel := r.selecting(timing.Page, page)
	totals := func(r *request) error { return e.loadTotals(r, sel) }
	charts := func(r *request) error { return e.loadCharts(r, sel) }
	return atOnce(append(meanwhile, totals, charts)...)(r)
}

// loadTotals reads the networks in the same scan, as they lie in the same blocks.
func (e *experience) loadTotals(r *request, sel query.Select) error {
	heat := r.heatMetric()
	sel.Match = func(id query.ID) bool { return isTotal(id) || id.By == pagemetric.ByNetwork && id.Detail == heat }
	sel.Rename = func(id query.ID) query.ID {
		if !isTotal(id) {
			id = query.ID{Key: timing.Key{Detail: id.Detail, By: id.By, Group: id.Group}}
		}
		return id
	}
	totals, err := r.query.Totals(r.ctx, sel)
	e.Covered, e.Networks = totals.Covered, networks{Metric: heat, Cells: []networkCell{}}
	for _, row := range totals.Rows {
		if isTotal(row.ID) {
			e.totals = append(e.totals, row)
		} else {
			e.Networks.add(row)
		}
	}
	e.Overall = metricRows(regroup(e.totals, byMetric))
	return err
}

func (e *experience) loadCharts(r *request, sel query.Select) error {
	paints := []string{pagemetric.TTFB, pagemetric.FCP, pagemetric.LCP, pagemetric.INP}
	sel.Rename = byMetric
	sel.Match = func(id query.ID) bool {
		return isTotal(id) && (phaseTones[id.Detail] != "" || slices.Contains(paints, id.Detail))
	}
	axis, err := r.axisFor(sel)
	if err != nil {
		return err
	}
	histories, err := r.histories(sel, axis)
	draw := func(form ui.Style, metrics []string, of func(*timing.Stats) float64, tone func(i int) ui.Tone) *ui.Chart {
		c := axis.chart(form, chart.Seconds)
		for i, metric := range metrics {
			if h := histories[query.ID{Key: timing.Key{Detail: metric}}]; h != nil {
				c.Add(metricTitle(metric), tone(i), h.times(of))
			}
		}
		if len(c.Lines) == 0 {
			return nil
		}
		return c
	}
	e.Phases = draw(ui.Columns, pagemetric.Phases, mean, func(i int) ui.Tone { return phaseTones[pagemetric.Phases[i]] })
	e.Vitals = draw(ui.Lines, paints, p75.of, func(i int) ui.Tone { return ui.Palette[[]int{4, 2, 0, 3}[i]] })
	return err
}

func (e experience) overall() metricSet {
	if sets := setsOf(e.Overall, func(metricRow) string { return "" }); len(sets) > 0 {
		return sets[0]
	}
	return metricSet{}
}

func (e experience) page(title string) *ui.Page {
	all := e.overall()
	p := &ui.Page{Title: title, From: e.Covered.From, To: e.Covered.To, Badges: all.badges(), Tiles: []ui.Tile{{
		Label: "Views", Value: chart.Count.Format(all.views()),
		Detail: chart.Count.Format(float64(all.metrics[pagemetric.Abandoned].Count)) + " abandoned",
	}}}
	if label := all.sampleLabel(); label != "" {
		p.Tiles[0].Detail = label + ", " + p.Tiles[0].Detail
	}
	for _, metric := range []string{pagemetric.Load, pagemetric.FCP, pagemetric.LCP, pagemetric.INP, pagemetric.CLS} {
		m := all.metrics[metric]
		verdict := map[ui.Tone]string{ui.Good: ", goal met", ui.Bad: ", goal missed"}[m.tone()]
		p.Tiles = append(p.Tiles, ui.Tile{
			Label: metricTitle(metric), Value: metricUnit(metric).Format(m.headline()), Detail: headlineName(metric) + verdict, Tone: m.tone(),
		})
	}
	p.Cards = []ui.Card{
		{ID: "phases", Title: "Download against render", Hint: "mean of each phase of a load", Width: ui.Half, Chart: e.Phases},
		{ID: "vitals", Title: "Web vitals", Hint: "p75", Width: ui.Half, Chart: e.Vitals},
	}
	return p
}

type webPageList struct {
	Pages []metricRow `json:"pages"`
	experience
}

func loadWebPages(r *request) (answer, error) {
	var e experience
	err := e.load(r, r.param("page"))
	return webPageList{metricRows(e.totals), e}, err
}

func (l webPageList) layout(r *request) *ui.Page {
	if len(l.Pages) == 0 {
		return &ui.Page{Title: "Pages", From: l.Covered.From, To: l.Covered.To, Cards: []ui.Card{
			{ID: "pages", Title: "No browser reported in this range", Steps: []ui.Step{beaconStep(r.PublicURL)}},
		}}
	}
	name := ui.Column[metricSet]{Key: "page", Title: "Page", Text: func(s metricSet) string { return s.name }, Dress: func(s metricSet, cell *ui.Cell) {
		cell.Href = r.viewOf(s.origin).Page(s.name)
		for _, m := range s.metrics {
			if m.tone() == ui.Bad {
				cell.Badges = []ui.Badge{{Text: "misses a goal", Tone: ui.Bad}}
			}
		}
		cell.Badges = append(cell.Badges, s.badges()...)
	}}
	p := l.page(cmp.Or(r.param("page"), "Pages"))
	p.Cards = append(p.Cards, ui.Card{ID: "pages", Title: "Pages", Hint: "means of the load and its phases, and p75 of the vitals", Table: &ui.Table[metricSet]{
		Rows: setsOf(l.Pages, func(m metricRow) string { return m.Page }), Sort: "-views",
		Columns: slices.Concat([]ui.Column[metricSet]{name}, originColumns[metricSet](r), metricColumns()),
	}}, l.Networks.card(r))
	return p
}
