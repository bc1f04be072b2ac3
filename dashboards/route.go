package dashboards

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

const otherBackends = "other backends"

type routeDetail struct {
	Service string `json:"service"`
	Route   string `json:"route"`
	profile
	ByBackend *ui.Chart     `json:"time_by_backend"`
	Tree      routeTree     `json:"tree"`
	Costs     []cost        `json:"costs"`
	Repeats   []cost        `json:"repeated_calls"`
	Instances []instanceRow `json:"instances"`
	examples
	Downstream *downstream `json:"downstream,omitempty"`
	// PageService is the service whose browsers measured the page of the same name, if any did.
	PageService string `json:"page_service,omitempty"`

	calls          treeView
	shares         []map[string]timing.Nanos // Of the mean request in each step, by backend.
	instancesCover query.Range               // Hosts are kept for less long than routes.
}

type instanceRow struct {
	origin
	Host string `json:"host"`
	figures
}

func loadRoute(r *request) (answer, error) {
	route, err := r.required("route")
	if err != nil {
		return nil, err
	}
	d := &routeDetail{Service: r.scope.Service, Route: route}
	err = d.load(r, r.selecting(timing.Route, route), "requests", inTurn(d.loadCalls, d.findDownstream), d.loadShares, inTurn(d.loadExamples, d.loadInstances, d.findPage))
	if err == nil {
		d.stackShares()
	}
	return d, err
}

func (d *routeDetail) loadExamples(r *request) (err error) {
	d.examples, err = r.examplesOf(d.Route)
	return err
}

func (d *routeDetail) loadCalls(r *request) (err error) {
	if d.Tree, _, err = r.treeOf(d.Route); err != nil {
		return err
	}
	d.calls = d.Tree.view(r)
	d.Costs, d.Repeats = d.calls.costs(), d.calls.repeats()
	return nil
}

func (d *routeDetail) loadShares(r *request) error {
	requests, err := r.chosenRequests()
	if err != nil {
		return err
	}
	sel := treeSelection(r.scope, d.Route, requests)
	sel.Rename = together
	d.shares = make([]map[string]timing.Nanos, d.axis.steps())
	return r.query.Stream(r.ctx, sel, d.axis.bounds, func(step int, row query.Row) error {
		if row.Tree != nil && row.Tree.Calls > 0 {
			d.shares[step] = addShares(map[string]timing.Nanos{}, row.Tree)
			for backend := range d.shares[step] {
				d.shares[step][backend] /= timing.Nanos(row.Tree.Calls)
			}
		}
		return nil
	})
}

// stackShares draws columns that are each as high as the mean request of their step.
func (d *routeDetail) stackShares() {
	if d.Tree.root.Calls == 0 {
		return
	}
	d.ByBackend = d.axis.chart(ui.Columns, chart.Seconds)
	layers, rest := map[string]chart.Values{}, make(chart.Values, len(d.shares))
	for _, backend := range slices.Sorted(maps.Keys(d.calls.colours)) {
		layers[backend] = make(chart.Values, len(d.shares))
		d.ByBackend.Add(cmp.Or(backend, ownCode), d.calls.colours[backend], layers[backend])
	}
	for step, shares := range d.shares {
		for backend, share := range shares {
			layer, coloured := layers[backend]
			if !coloured {
				layer = rest
			}
			layer[step] += share.Seconds()
		}
	}
	if slices.ContainsFunc(rest, func(seconds float64) bool { return seconds > 0 }) {
		d.ByBackend.Add(otherBackends, ui.Quiet, rest)
	}
}

func (d *routeDetail) loadInstances(r *request) error {
	totals, err := r.query.Totals(r.ctx, r.selecting(timing.Instance, ""))
	d.instancesCover = totals.Covered
	d.Instances = rowsByTime(totals.Rows, func(row query.Row) instanceRow { return instanceRow{originOf(row.ID), row.Name, figuresOf(row)} })
	return err
}

func (d *routeDetail) findPage(r *request) error {
	sel := r.selecting(timing.Page, d.Route)
	sel.Service, sel.Version, sel.Detail = "", "", pagemetric.Load
	pages, err := r.query.IDs(r.ctx, sel)
	for _, page := range pages {
		if d.PageService == "" || page.Service == d.Service {
			d.PageService = page.Service
		}
	}
	return err
}

func (d *routeDetail) layout(r *request) *ui.Page {
	p := d.page(d.Route, "Requests")
	p.Trail = r.trail("routes", "Routes")
	if d.Count == 0 && len(d.Tree.root.Children) == 0 && len(d.Examples) == 0 && r.param("example") == "" {
		return r.unmeasured(p)
	}
	p.Tiles[1].Detail += d.otherOutcomes()
	if d.PageService != "" {
		p.Actions = append(p.Actions, ui.Link{Text: "In the browser", Href: r.view.In(d.PageService).Page(d.Route)})
	}
	compare := ui.Link{Text: "Compare", Href: r.view.Address("compare", "route", d.Route)}
	if d.axis.lastDeploy != "" && d.Service != "" { // The latest deploy in view is the first suspect.
		compare.Href = r.view.CompareVersions(d.Route, "", d.axis.lastDeploy)
	}
	p.Actions = append(p.Actions, compare)
	p.Notes = append(stuckNotes(r, d.Examples), d.advice(r)...)

	trees := d.Tree.cards(r, d.calls, 30)
	trees[1].More = ui.Link{Text: "Full page", Href: r.view.Address("tree", "route", d.Route, "requests", r.param("requests"))}
	p.Cards = slices.Concat([]ui.Card{
		{ID: "latency", Title: "Latency", Hint: "percentiles over time", Width: ui.Half, Chart: d.Percentiles},
		{ID: "stack", Title: "Time per request", Hint: "by backend and own code, of " + d.Tree.describe(), Width: ui.Half, Chart: d.ByBackend},
		{ID: "costs", Title: "Where the time goes", Width: ui.Half, Table: d.calls.costTable(d.Costs)},
		{ID: "distribution", Title: "Distribution", Hint: "how many requests took how long", Width: ui.Half, Chart: d.Distribution},
	}, trees, []ui.Card{
		{
			ID: "repeats", Title: "Repeated calls", Width: ui.Half, Table: d.calls.repeatTable(d.Repeats),
			Empty: "No function makes the same call three times or more.",
		},
		d.instanceCard(r),
		d.listCard(r, d.Covered),
		{ID: "traffic", Title: "Requests", Hint: perStep(d.Traffic), Width: ui.Half, Chart: d.Traffic},
	}, d.detailCards(r, d.calls.colours))
	return p
}

// advice gives the one next step that is most likely to lead to the cause, if there is any.
func (d *routeDetail) advice(r *request) []ui.Note {
	for _, notes := range [][]ui.Note{d.calls.repeatNotes(d.Repeats), d.Downstream.notes(r), d.catchAllNotes(), d.untimedNotes()} {
		if notes != nil {
			return notes
		}
	}
	return nil
}

func (d *routeDetail) otherOutcomes() string {
	var text strings.Builder
	for _, outcome := range []struct{ tally, words string }{{timing.Panics, "panicked"}, {timing.HangUps, "hung up"}} {
		if n := d.series.Tallies.Get(outcome.tally); n > 0 {
			text.WriteString(", " + chart.Count.Format(float64(n)) + " " + outcome.words)
		}
	}
	return text.String()
}

func (d *routeDetail) instanceCard(r *request) ui.Card {
	hint := "over all their routes"
	if d.instancesCover.From.After(d.Covered.From) {
		hint += ", and only the last " + chart.Seconds.Format(r.now.Sub(d.instancesCover.From).Truncate(time.Hour).Seconds())
	}
	host := ui.Column[instanceRow]{Key: "host", Title: "Host", Text: func(row instanceRow) string { return row.Host }}
	columns := without(figureColumns[instanceRow]("Requests"), "total", "p50", "p99", "max")
	columns[len(columns)-1].Meter = true
	return ui.Card{ID: "instances", Title: "Instances", Hint: hint, Width: ui.Half, Table: &ui.Table[instanceRow]{
		Rows: d.Instances, Sort: "-p95", Limit: 6,
		Columns: slices.Concat([]ui.Column[instanceRow]{host}, originColumns[instanceRow](r), columns),
	}}
}
