package dashboards

import (
	"cmp"
	"slices"
	"strings"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

// routeReach is how much of the end of a range is searched for the routes that a page names.
const routeReach = 30 * day

type webPageDetail struct {
	Service string `json:"service"`
	Page    string `json:"page"`
	experience
	Distribution *ui.Chart     `json:"distribution"` // Of loads.
	Breakdowns   []metricRow   `json:"breakdowns"`
	Resources    []resourceRow `json:"resources"`
	Fetches      []fetchRow    `json:"fetches"`
	Routes       []serverRoute `json:"server_routes"` // Those that served the page.
}

type resourceRow struct {
	Host string `json:"host"`
	figures
	Bytes        uint64 `json:"bytes"`
	Cached       uint64 `json:"cached"`
	Uncompressed uint64 `json:"uncompressed_bytes"`
	Opaque       uint64 `json:"opaque"`
}

type fetchRow struct {
	serverRoute
	figures
	ServerCalls   uint64  `json:"server_calls"`
	ServerSeconds float64 `json:"server_seconds"`
}

// A serverRoute is a route that a browser saw. Service is empty unless a service reports it too.
type serverRoute struct {
	Service string `json:"service,omitempty"`
	Route   string `json:"route"`
}

func loadWebPage(r *request) (answer, error) {
	page, err := r.required("page")
	if err != nil {
		return nil, err
	}
	d := &webPageDetail{Service: r.scope.Service, Page: page, Breakdowns: []metricRow{}, Resources: []resourceRow{}, Fetches: []fetchRow{}, Routes: []serverRoute{}}
	if err := d.load(r, page, inTurn(d.loadParts, d.findServices)); err != nil {
		return nil, err
	}
	for _, row := range regroup(d.totals, byMetric) {
		if row.Detail == pagemetric.Load {
			d.Distribution = distribution(&row.Stats, "loads", p50, p75, p95)
		}
	}
	return d, nil
}

func (d *webPageDetail) loadParts(r *request) error {
	totals, err := r.query.Totals(r.ctx, query.Select{
		Scope: r.scope, Kinds: []timing.Kind{timing.Page, timing.Resource, timing.Fetch}, Name: d.Page, Rename: anyService,
		Match: func(id query.ID) bool { return id.Kind != timing.Page || id.By != "" && id.By != pagemetric.ByNetwork },
	})
	for _, row := range totals.Rows {
		tally := row.Tallies.Get
		switch {
		case row.Kind == timing.Resource:
			d.Resources = append(d.Resources, resourceRow{
				row.Detail, figuresOf(row), tally(pagemetric.Bytes), tally(pagemetric.Cached), tally(pagemetric.UncompressedBytes), tally(pagemetric.Opaque),
			})
		case row.Kind == timing.Fetch:
			d.Fetches = append(d.Fetches, fetchRow{
				serverRoute{Route: row.Detail}, figuresOf(row), tally(pagemetric.ServerCalls), timing.Nanos(tally(pagemetric.ServerNanos)).Seconds(),
			})
		case row.By == pagemetric.ByRoute:
			d.Routes = append(d.Routes, serverRoute{Route: row.Group})
		default:
			d.Breakdowns = append(d.Breakdowns, metricRowOf(row))
		}
	}
	return err
}

// findServices names the service of each route that browsers saw, and keeps of the page's own those that have one.
func (d *webPageDetail) findServices(r *request) error {
	sel := query.Select{Scope: query.Scope{Environment: r.scope.Environment, From: r.scope.From, To: r.scope.To}, Kind: timing.Route}
	sel.From = latest(sel.From, earliest(sel.To, r.now).Add(-routeReach))
	routes, err := r.query.IDs(r.ctx, sel)
	services := map[string]string{}
	for _, id := range routes {
		if services[id.Name] == "" || id.Service == d.Service {
			services[id.Name] = id.Service
		}
	}
	for i, fetch := range d.Fetches {
		d.Fetches[i].Service = services[fetch.Route]
	}
	seen := slices.Insert(d.Routes, 0, serverRoute{Route: d.Page})
	d.Routes = []serverRoute{}
	for _, route := range seen {
		if route.Service = services[route.Route]; route.Service != "" && !slices.Contains(d.Routes, route) {
			d.Routes = append(d.Routes, route)
		}
	}
	return err
}

func (d *webPageDetail) layout(r *request) *ui.Page {
	p := d.page(d.Page)
	p.Trail = r.trail("pages", "Pages")
	if len(d.Overall) == 0 {
		return r.unmeasured(p)
	}
	for _, route := range d.Routes[:min(len(d.Routes), 3)] {
		link := ui.Link{Text: "On the server", Href: r.view.In(route.Service).Route(route.Route)}
		if len(d.Routes) > 1 {
			link.Text = route.Route
		}
		p.Actions = append(p.Actions, link)
	}
	p.Cards = slices.Concat([]ui.Card{
		{ID: "load", Title: "The mean load", Hint: "from the network through the server to the browser", Split: d.split()},
	}, p.Cards, []ui.Card{
		{ID: "goals", Title: "Goals", Width: ui.Half, Table: d.goalTable()},
		{ID: "distribution", Title: "Distribution", Hint: "how many loads took how long", Width: ui.Half, Chart: d.Distribution},
		d.Networks.card(r),
		d.groupCard(r),
		{ID: "resources", Title: "Static resources", Hint: "by host", Table: d.resourceTable()},
		{ID: "fetches", Title: "Fetch and XHR calls", Table: d.fetchTable(r), Empty: "The page made none in this range."},
		{ID: "elements", Title: "Elements behind the vitals", Width: ui.Half, Table: d.elementTable()},
		{ID: "timings", Title: "Other timings", Width: ui.Half, Table: d.timingTable(), Empty: "No transitions, restores, abandoned loads or timers."},
	})
	return p
}

// split lays the phases side by side, with the handler's part of the wait on its own.
func (d *webPageDetail) split() []ui.Slice {
	var parts []ui.Slice
	var total float64
	add := func(name string, tone ui.Tone, seconds float64) {
		if seconds > 0 {
			parts = append(parts, ui.Slice{Name: name, Tone: tone, Value: chart.Seconds.Format(seconds), X: total, Width: seconds})
			total += seconds
		}
	}
	metrics := d.overall().metrics
	for _, phase := range pagemetric.Phases {
		if server := min(metrics[pagemetric.Server].Mean, metrics[phase].Mean); phase == pagemetric.Wait && server > 0 {
			add("Wait for the network", phaseTones[phase], metrics[phase].Mean-server)
			add("Server", ui.Palette[2], server)
		} else {
			add(metricTitle(phase), phaseTones[phase], metrics[phase].Mean)
		}
	}
	for i := range parts {
		parts[i].X, parts[i].Width = parts[i].X/total, parts[i].Width/total
	}
	return parts
}

func (d *webPageDetail) goalTable() ui.Tabular {
	var goals []goal
	for _, m := range d.Overall {
		goals = append(goals, m.Goals...)
	}
	return &ui.Table[goal]{Rows: goals, Columns: []ui.Column[goal]{
		{
			Key: "goal", Title: "Goal",
			Text: func(g goal) string {
				return metricTitle(g.Metric) + " " + g.At + " within " + metricUnit(g.Metric).Format(g.Limit)
			},
			Dress: func(g goal, cell *ui.Cell) { cell.Badges = []ui.Badge{goalBadge(g.Met)} },
		},
		{
			Key: "value", Title: "Measured", Unit: chart.Number, Value: func(g goal) float64 { return g.Value },
			Dress: func(g goal, cell *ui.Cell) { cell.Text = metricUnit(g.Metric).Format(g.Value) },
		},
		{Key: "over", Title: "Views over", Unit: chart.Count, Minor: true, Value: func(g goal) float64 { return float64(g.Over) }},
		{Key: "share", Title: "Share over", Unit: chart.Ratio, Value: func(g goal) float64 { return ratio(g.Over, g.Judged) }},
	}}
}

func (d *webPageDetail) breakdown(by string) []metricRow {
	return slices.DeleteFunc(slices.Clone(d.Breakdowns), func(m metricRow) bool { return m.By != by })
}

func (d *webPageDetail) groupCard(r *request) ui.Card {
	by := cmp.Or(r.param("by"), pagemetric.ByDevice)
	name := ui.Column[metricSet]{Key: "group", Title: metricTitle(by), Text: func(s metricSet) string { return s.name }}
	return ui.Card{
		ID: "groups", Title: "For whom", Tabs: r.at.Tabs("by", "Device", "", "Browser", pagemetric.ByBrowser, "Navigation", pagemetric.ByNavigation),
		Table: &ui.Table[metricSet]{
			Rows: setsOf(d.breakdown(by), func(m metricRow) string { return m.Group }), Sort: "-views", Limit: 10,
			Columns: append([]ui.Column[metricSet]{name}, metricColumns()...),
		},
	}
}

func (d *webPageDetail) resourceTable() ui.Tabular {
	views := d.overall().views()
	return &ui.Table[resourceRow]{Rows: d.Resources, Sort: "-total", Limit: 10, Columns: slices.Concat([]ui.Column[resourceRow]{{
		Key: "host", Title: "Host", Text: func(row resourceRow) string { return row.Host },
		Dress: func(row resourceRow, cell *ui.Cell) {
			if row.Uncompressed > 0 {
				cell.Badges = append(cell.Badges, ui.Badge{Text: "uncompressed text", Tone: ui.Warn})
			}
			if row.Opaque > 0 {
				cell.Badges = append(cell.Badges, ui.Badge{Text: "sizes hidden", Hint: "The host sends no Timing-Allow-Origin header.", Tone: ui.Quiet})
			}
		},
	}}, without(figureColumns[resourceRow]("Files"), "errors", "p50", "p99", "max"), []ui.Column[resourceRow]{
		{Key: "bytes", Title: "Per view", Unit: chart.Bytes, Minor: true, Value: func(row resourceRow) float64 { return ratio(float64(row.Bytes), views) }},
		{Key: "plain", Title: "Uncompressed", Hint: "Per view", Unit: chart.Bytes, Minor: true, Value: func(row resourceRow) float64 { return ratio(float64(row.Uncompressed), views) }},
		{Key: "cached", Title: "From cache", Unit: chart.Ratio, Minor: true, Value: func(row resourceRow) float64 { return ratio(row.Cached, row.Count-min(row.Opaque, row.Count)) }},
	})}
}

func (d *webPageDetail) fetchTable(r *request) ui.Tabular {
	return &ui.Table[fetchRow]{Rows: d.Fetches, Sort: "-total", Limit: 10, Columns: slices.Concat([]ui.Column[fetchRow]{{
		Key: "route", Title: "Route", Text: func(row fetchRow) string { return row.Route },
		Dress: func(row fetchRow, cell *ui.Cell) {
			if row.Service != "" {
				cell.Href = r.view.In(row.Service).Route(row.Route)
			}
		},
	}}, without(figureColumns[fetchRow]("Calls"), "p50", "p99", "max"), []ui.Column[fetchRow]{
		{Key: "server", Title: "In the server", Hint: "Mean", Unit: chart.Seconds, Minor: true, Value: func(row fetchRow) float64 { return ratio(row.ServerSeconds, float64(row.ServerCalls)) }},
	})}
}

func countAndP75() []ui.Column[metricRow] {
	return []ui.Column[metricRow]{
		{Key: "count", Title: "Views", Unit: chart.Count, Value: func(m metricRow) float64 { return float64(m.Count) }},
		{
			Key: "p75", Title: "p75", Unit: chart.Number, Value: func(m metricRow) float64 { return m.P75 },
			Dress: func(m metricRow, cell *ui.Cell) { cell.Text = metricUnit(m.Metric).Format(m.P75) },
		},
	}
}

func (d *webPageDetail) elementTable() ui.Tabular {
	return &ui.Table[metricRow]{Rows: d.breakdown(pagemetric.ByElement), Sort: "-count", Limit: 8, Columns: append([]ui.Column[metricRow]{
		{Key: "element", Title: "Element", Text: func(m metricRow) string { return m.Group }},
		{Key: "vital", Title: "Vital", Text: func(m metricRow) string { return metricTitle(m.Metric) }},
	}, countAndP75()...)}
}

func (d *webPageDetail) timingTable() ui.Tabular {
	rows := slices.DeleteFunc(slices.Clone(d.Overall), func(m metricRow) bool {
		return !strings.HasPrefix(m.Metric, pagemetric.TimerPrefix) &&
			!slices.Contains([]string{pagemetric.Transition, pagemetric.Restore, pagemetric.Abandoned}, m.Metric)
	})
	return &ui.Table[metricRow]{Rows: rows, Sort: "-count", Limit: 8, Columns: append([]ui.Column[metricRow]{
		{Key: "timing", Title: "Timing", Text: func(m metricRow) string { return metricTitle(m.Metric) }},
	}, countAndP75()...)}
}
