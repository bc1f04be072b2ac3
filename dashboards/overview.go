package dashboards

import (
	"cmp"
	"slices"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	overviewRoutes = 10
	// Stuck requests are looked for on the routes whose requests were seen running longest, from this age.
	stuckRoutes = 20
	stuckFrom   = time.Second
	// manyRoutes is the number from which a service likely has fewer hosts than routes at any moment.
	manyRoutes = 100
)

type overview struct {
	Covered query.Range `json:"covered"`
	figures
	Percentiles *ui.Chart    `json:"percentiles"`
	Traffic     *ui.Chart    `json:"traffic"`
	Failures    *ui.Chart    `json:"error_rate"`
	Services    []serviceRow `json:"services"`
	Routes      []routeRow   `json:"routes"`
	Stuck       []example    `json:"stuck"`
	news
	// Elsewhere is the service that reported last, when none did in the scope.
	Elsewhere *serviceRow `json:"elsewhere,omitempty"`

	histories map[query.ID]history // By service.
	steps     history
}

type serviceRow struct {
	origin
	figures
	Version   string    `json:"version"` // The newest in the range.
	LastHeard time.Time `json:"last_heard"`
	Server    bool      `json:"from_servers"`
	Browser   bool      `json:"from_browsers"`
	history   history
}

func serviceRowOf(s query.Service) serviceRow {
	row := serviceRow{origin: origin{s.Name, s.Environment}, LastHeard: s.Last, Server: s.Server, Browser: s.Browser}
	row.Sampling = sampling(s.Sampling)
	if len(s.Versions) > 0 {
		row.Version = s.Versions[len(s.Versions)-1]
	}
	return row
}

func byService(id query.ID) query.ID {
	return query.ID{Service: id.Service, Environment: id.Environment}
}

// isRequest leaves out what was timed outside any entry point, on which no user waits.
func isRequest(id query.ID) bool { return id.Name != timing.Background }

func loadOverview(r *request) (answer, error) {
	o := &overview{Services: []serviceRow{}, Stuck: []example{}}
	axis, err := r.axisFor(r.selecting(timing.Route, ""))
	if err != nil {
		return nil, err
	}
	totals := inTurn(o.loadTotals, o.loadStuck, o.lookElsewhere)
	load := atOnce(totals, func(r *request) error { return o.loadHistories(r, axis, timing.Route) })
	if axis.step < day { // Hosts are not kept by the day.
		load = inTurn(totals, func(r *request) error { return o.loadHistories(r, axis, o.cheapestKind(r)) })
	}
	if err := atOnce(load, o.loadNews)(r); err != nil {
		return nil, err
	}
	o.draw(axis)
	return o, nil
}

func (o *overview) loadTotals(r *request) error {
	totals, err := r.query.Totals(r.ctx, r.selecting(timing.Route, ""))
	if err != nil {
		return err
	}
	o.Covered, o.Routes = totals.Covered, rowsByTime(totals.Rows, routeRowOf)
	sums := regroup(slices.DeleteFunc(totals.Rows, func(row query.Row) bool { return !isRequest(row.ID) }), byService)
	for _, all := range regroup(sums, together) {
		o.figures = figuresOf(all)
	}
	services, err := r.services()
	for _, service := range services {
		row := serviceRowOf(service)
		if i := slices.IndexFunc(sums, func(sum query.Row) bool { return originOf(sum.ID) == row.origin }); i >= 0 {
			row.figures = figuresOf(sums[i])
		}
		o.Services = append(o.Services, row)
	}
	return err
}

// cheapestKind picks the series to draw from. A host's sums its routes, but a source need not name its host,
// so hosts stand in for routes only if they account for every request.
func (o *overview) cheapestKind(r *request) timing.Kind {
	if len(o.Routes) >= manyRoutes {
		if hosts, _, err := r.sum(r.selecting(timing.Instance, "")); err == nil && hosts.Count >= o.Count {
			return timing.Instance
		}
	}
	return timing.Route
}

func (o *overview) loadHistories(r *request, axis timeAxis, kind timing.Kind) (err error) {
	sel := r.selecting(kind, "")
	sel.Match, sel.Rename = isRequest, byService
	o.histories, err = r.histories(sel, axis)
	return err
}

func (o *overview) draw(axis timeAxis) {
	if len(o.histories) == 0 {
		return
	}
	all := make(history, axis.steps())
	for _, steps := range o.histories {
		for i := range steps {
			all[i].Merge(&steps[i])
		}
	}
	for i, service := range o.Services {
		o.Services[i].history = o.histories[query.ID{Service: service.Service, Environment: service.Environment}]
	}
	o.Percentiles, o.Traffic, o.Failures = all.latencyChart(axis), all.trafficChart(axis), axis.chart(ui.Lines, chart.Ratio)
	o.Failures.Add("failed", ui.Bad, all.errorRates())
	o.steps = all
}

// loadStuck asks route by route, which is far cheaper than reading every route's examples.
func (o *overview) loadStuck(r *request) error {
	suspects := slices.DeleteFunc(slices.Clone(o.Routes), func(row routeRow) bool { return row.Oldest < stuckFrom.Seconds() })
	slices.SortStableFunc(suspects, func(a, b routeRow) int { return cmp.Compare(b.Oldest, a.Oldest) })
	for _, route := range suspects[:min(len(suspects), stuckRoutes)] {
		scope := r.scope
		scope.Service, scope.Environment = route.Service, route.Environment
		examples, err := r.listExamples(scope, route.Route)
		if err != nil {
			return err
		}
		o.Stuck = append(o.Stuck, slices.DeleteFunc(examples, func(e example) bool { return !e.isStuck() })...)
	}
	slices.SortStableFunc(o.Stuck, func(a, b example) int { return b.lastSeen().Compare(a.lastSeen()) })
	return nil
}

func (o *overview) lookElsewhere(r *request) error {
	if len(o.Services) > 0 {
		return nil
	}
	ever, err := r.servicesDuring(time.Unix(0, 0), r.now)
	if len(ever) > 0 {
		last := serviceRowOf(slices.MaxFunc(ever, func(a, b query.Service) int { return a.Last.Compare(b.Last) }))
		o.Elsewhere = &last
	}
	return err
}

func (o *overview) layout(r *request) *ui.Page {
	if len(o.Services) == 0 && len(o.Routes) == 0 && o.Elsewhere == nil {
		return welcome(r.PublicURL)
	}
	p := &ui.Page{
		Title: cmp.Or(r.scope.Service, "Overview"), From: o.Covered.From, To: o.Covered.To,
		Badges: o.Sampling.badges(), Tiles: o.tiles("Requests", figures{}, o.steps), Notes: append(stuckNotes(r, o.Stuck), catchAllNotes(o.Routes)...),
	}
	if len(p.Badges) > 0 && slices.ContainsFunc(o.Routes, func(row routeRow) bool { return row.Sampling != o.Sampling }) {
		p.Badges[0].Text = "partly " + p.Badges[0].Text
	}
	if o.without == analysing {
		p.Refresh = 3 * time.Second
	}
	if last := o.Elsewhere; last != nil {
		view := r.viewOf(last.origin)
		view.From, view.To = last.LastHeard.Add(-time.Hour), last.LastHeard
		p.Notes = append(p.Notes, ui.Note{
			Lead: "Nothing reported here.", Text: "The latest figures are from " + last.Service + ", in " + last.Environment + ".",
			Link: ui.Link{Text: "Show them", Href: view.Overview()},
		})
	}
	p.Cards = append(p.Cards,
		ui.Card{ID: "traffic", Title: "Requests", Hint: perStep(o.Traffic), Width: ui.Third, Chart: o.Traffic},
		ui.Card{ID: "latency", Title: "Latency", Width: ui.Third, Chart: o.Percentiles},
		ui.Card{ID: "failures", Title: "Errors", Hint: "as a share of requests", Width: ui.Third, Chart: o.Failures},
		routeCard(r, o.Routes, overviewRoutes), o.serviceCard(r))
	// News leads when there is any, and otherwise gives way to the routes.
	place := len(p.Cards)
	if len(o.Alerts)+len(o.Findings) > 0 {
		place = 0
	}
	p.Cards = slices.Insert(p.Cards, place, o.newsCards(r)...)
	if len(o.Stuck) > 0 {
		p.Cards = append(p.Cards, o.stuckCard(r))
	}
	return p
}

func (o *overview) serviceCard(r *request) ui.Card {
	columns := without(figureColumns[serviceRow]("Requests"), "total", "p50", "p99", "max")
	spark := func(key string, tone ui.Tone, values func(history) chart.Values) {
		columns[slices.IndexFunc(columns, func(c ui.Column[serviceRow]) bool { return c.Key == key })].Dress = func(row serviceRow, cell *ui.Cell) {
			cell.Spark, cell.Key = sparkline(values(row.history)), tone
		}
	}
	spark("count", ui.Palette[4], func(h history) chart.Values { return h.counts(count) })
	spark("p95", ui.Palette[0], func(h history) chart.Values { return h.times(p95.of) })
	return ui.Card{ID: "services", Title: "Services", Table: &ui.Table[serviceRow]{
		Rows: o.Services, Sort: "-count", Limit: 15, Columns: slices.Concat([]ui.Column[serviceRow]{
			{Key: "service", Title: "Service", Text: func(row serviceRow) string { return row.Service }, Dress: func(row serviceRow, cell *ui.Cell) {
				cell.Href, cell.Badges = r.viewOf(row.origin).Overview(), row.Sampling.badges()
				if !row.Server {
					cell.Href, cell.Badges = r.viewOf(row.origin).Address("pages"), []ui.Badge{{Text: "browsers only", Tone: ui.Quiet}}
				}
			}},
			{Key: "version", Title: "Version", Minor: true, Text: func(row serviceRow) string { return row.Version }},
		}, without(originColumns[serviceRow](r), "service"), columns, []ui.Column[serviceRow]{
			{Key: "heard", Title: "Last heard", Minor: true, Time: func(row serviceRow) time.Time { return row.LastHeard }},
		}),
	}}
}

func (o *overview) stuckCard(r *request) ui.Card {
	return ui.Card{ID: "stuck", Title: "Stuck requests", Hint: "seen running long past their route's usual time", Table: &ui.Table[example]{
		Rows: o.Stuck, Sort: "-seen", Limit: 5, Columns: slices.Concat([]ui.Column[example]{
			{Key: "route", Title: "Route", Text: func(e example) string { return e.Route }, Dress: func(e example, cell *ui.Cell) { cell.Href = e.link(r, o.Covered) }},
		}, originColumns[example](r), []ui.Column[example]{
			{Key: "waiting", Title: "Waiting in", Text: func(e example) string { return e.Waiting }},
			{Key: "host", Title: "Host", Minor: true, Text: func(e example) string { return e.Host }},
			{Key: "age", Title: "Age", Unit: chart.Seconds, Value: func(e example) float64 { return e.Seconds }},
			{Key: "seen", Title: "Last seen", Minor: true, Time: example.lastSeen},
		}),
	}}
}
