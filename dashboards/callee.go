package dashboards

import (
	"cmp"
	"maps"
	"slices"

	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/internal/links"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A calleeDetail is the page of a function, a backend, or one operation of a backend.
type calleeDetail struct {
	Service   string `json:"service"`
	Function  string `json:"function,omitempty"`
	Backend   string `json:"backend,omitempty"`
	Operation string `json:"operation,omitempty"`
	profile
	Payers     []payer      `json:"routes"`
	Callers    []neighbour  `json:"callers"`
	Callees    []neighbour  `json:"callees"`
	Operations []backendRow `json:"operations,omitempty"`
}

// A payer is a route that spends time in the callee.
type payer struct {
	origin
	Route    string   `json:"route"`
	Requests uint64   `json:"requests"`
	Calls    uint64   `json:"calls"`
	Seconds  float64  `json:"share_seconds"` // In the callee and all below it.
	Of       float64  `json:"route_seconds"`
	Sampling sampling `json:"sampling"`
}

func (p payer) name() string                { return p.Route }
func (p payer) page(view links.View) string { return view.Route(p.Route) }
func (p payer) badges() []ui.Badge          { return p.Sampling.badges() }

// A neighbour sums the calls between the callee and something directly above or below it in the trees.
type neighbour struct {
	neighbourKey
	Calls   uint64  `json:"calls"`
	Seconds float64 `json:"total_seconds"`
}

type neighbourKey struct {
	origin
	Name    string `json:"name"`
	Backend string `json:"backend,omitempty"`
	IsRoute bool   `json:"is_route,omitempty"`
}

func (n neighbour) name() string { return timing.Label(n.Backend, n.Name) }

func (n neighbour) page(view links.View) string {
	if n.IsRoute {
		return view.Route(n.Name)
	}
	return callLink(view, n.Backend, n.Name)
}

func loadFunction(r *request) (answer, error) {
	name, err := r.required("function")
	if err != nil {
		return nil, err
	}
	d := &calleeDetail{Service: r.scope.Service, Function: name}
	return d, d.load(r, r.selecting(timing.Function, name), "calls", d.loadPayers)
}

func loadBackend(r *request) (answer, error) {
	name, err := r.required("backend")
	if err != nil {
		return nil, err
	}
	d := &calleeDetail{Service: r.scope.Service, Backend: name, Operation: r.param("operation")}
	sel := r.selecting(timing.Backend, name)
	sel.Detail = d.Operation
	return d, d.load(r, sel, "calls", d.loadPayers, d.loadOperations)
}

func (d *calleeDetail) loadOperations(r *request) error {
	if d.Operation != "" {
		return nil
	}
	totals, err := r.query.Totals(r.ctx, r.selecting(timing.Backend, d.Backend))
	d.Operations = rowsByTime(totals.Rows, backendRowOf)
	return err
}

func (d *calleeDetail) is(call *timing.Call) bool {
	if d.Backend == "" {
		return call.Backend == "" && call.Name == d.Function
	}
	return call.Backend == d.Backend && (d.Operation == "" || call.Name == d.Operation)
}

func (d *calleeDetail) loadPayers(r *request) error {
	trees, err := r.query.Totals(r.ctx, treeSelection(r.scope, "", timing.AllRequests))
	callers, callees := neighbours{}, neighbours{}
	d.Payers = []payer{}
	for _, row := range trees.Rows {
		if row.Tree == nil {
			continue
		}
		route := payer{origin: originOf(row.ID), Route: row.Name, Requests: row.Tree.Calls, Sampling: sampling(row.Sampling)}
		// inside keeps a recursive call's time from counting twice.
		var visit func(parent *timing.Call, inside bool)
		visit = func(parent *timing.Call, inside bool) {
			for _, call := range parent.Children {
				if parent != row.Tree && d.is(parent) {
					callees.add(neighbourKey{route.origin, call.Name, call.Backend, false}, call)
				}
				if d.is(call) {
					callers.add(neighbourKey{route.origin, parent.Name, parent.Backend, parent == row.Tree}, call)
					route.Calls += call.Calls
				}
				if inside || d.is(call) {
					route.Seconds += call.Share.Seconds()
				}
				visit(call, inside || d.is(call))
			}
		}
		if visit(row.Tree, false); route.Calls > 0 {
			route.Of = row.Tree.TreeShare().Seconds()
			d.Payers = append(d.Payers, route)
		}
	}
	slices.SortStableFunc(d.Payers, func(a, b payer) int { return cmp.Compare(b.Seconds, a.Seconds) })
	d.Callers, d.Callees = callers.sorted(), callees.sorted()
	return err
}

type neighbours map[neighbourKey]neighbour

func (n neighbours) add(key neighbourKey, call *timing.Call) {
	n[key] = neighbour{key, n[key].Calls + call.Calls, n[key].Seconds + call.Total.Seconds()}
}

func (n neighbours) sorted() []neighbour {
	list := slices.AppendSeq([]neighbour{}, maps.Values(n))
	slices.SortFunc(list, func(a, b neighbour) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Service, b.Service))
	})
	return list
}

func (d *calleeDetail) layout(r *request) *ui.Page {
	p := d.page(timing.Label(d.Backend, cmp.Or(d.Function, d.Operation)), "Calls")
	p.Trail = r.trail("functions", "Functions")
	if d.Backend != "" {
		p.Trail = r.trail("backends", "Backends")
	}
	if d.Operation != "" {
		p.Trail = append(p.Trail, ui.Link{Text: d.Backend, Href: r.view.Backend(d.Backend, "")})
	}
	if d.Count == 0 && len(d.Payers) == 0 {
		return r.unmeasured(p)
	}
	if r.reports(d.Backend) {
		p.Actions = []ui.Link{{Text: "Inside this service", Href: r.view.In(d.Backend).Overview()}}
	}
	p.Cards = []ui.Card{
		{ID: "latency", Title: "Latency", Hint: "percentiles over time", Width: ui.Third, Chart: d.Percentiles},
		{ID: "traffic", Title: "Calls", Hint: perStep(d.Traffic), Width: ui.Third, Chart: d.Traffic},
		{ID: "distribution", Title: "Distribution", Width: ui.Third, Chart: d.Distribution},
		{ID: "routes", Title: "Routes that pay for it", Table: d.payerTable(r)},
	}
	if len(d.Operations) > 0 {
		p.Cards = append(p.Cards, ui.Card{ID: "operations", Title: "Operations", Table: seriesTable(r, "Operation", "Calls", d.Operations, 15)})
	}
	callers := ui.Card{ID: "callers", Title: "Called from", Table: neighbourTable(r, "Caller", d.Callers)}
	if len(d.Callees) == 0 {
		p.Cards = append(p.Cards, callers)
		return p
	}
	callers.Width = ui.Half
	p.Cards = append(p.Cards, callers, ui.Card{ID: "callees", Title: "Calls in turn", Width: ui.Half, Table: neighbourTable(r, "Callee", d.Callees)})
	return p
}

func (d *calleeDetail) payerTable(r *request) ui.Tabular {
	return &ui.Table[payer]{Rows: d.Payers, Sort: "-total", Limit: 15, Columns: listColumns(r, "Route", []ui.Column[payer]{
		{Key: "total", Title: "Time spent", Unit: chart.Seconds, Meter: true, Value: func(p payer) float64 { return p.Seconds }},
		{Key: "share", Title: "Of its time", Hint: "The part of the route's time", Unit: chart.Ratio, Value: func(p payer) float64 { return ratio(p.Seconds, p.Of) }},
		{Key: "each", Title: "Per request", Unit: chart.Seconds, Minor: true, Value: func(p payer) float64 { return ratio(p.Seconds, float64(p.Requests)) }},
		{Key: "calls", Title: "Calls per request", Unit: chart.Count, Minor: true, Value: func(p payer) float64 { return ratio(p.Calls, p.Requests) }},
		{Key: "requests", Title: "Requests", Unit: chart.Count, Minor: true, Value: func(p payer) float64 { return float64(p.Requests) }},
	}...)}
}

func neighbourTable(r *request, title string, rows []neighbour) ui.Tabular {
	return &ui.Table[neighbour]{Rows: rows, Sort: "-total", Limit: 10, Columns: listColumns(r, title, []ui.Column[neighbour]{
		{Key: "total", Title: "Time spent", Unit: chart.Seconds, Meter: true, Value: func(n neighbour) float64 { return n.Seconds }},
		{Key: "calls", Title: "Calls", Unit: chart.Count, Value: func(n neighbour) float64 { return float64(n.Calls) }},
		{Key: "each", Title: "Each call", Unit: chart.Seconds, Minor: true, Value: func(n neighbour) float64 { return ratio(n.Seconds, float64(n.Calls)) }},
	}...)}
}
