package dashboards

import (
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/links"
	"github.com/timetrack/timetrack/tracker/timing"
)

// listRows is how many rows a page that is only a list shows at first.
const listRows = 50

type routeRow struct {
	origin
	Route string `json:"route"`
	figures
	Panics  uint64  `json:"panics"`
	HangUps uint64  `json:"hangups"`
	Streams uint64  `json:"streams"`
	Oldest  float64 `json:"oldest_in_flight_seconds"` // The greatest age at which a request was seen still running.
}

func (row routeRow) name() string                { return row.Route }
func (row routeRow) page(view links.View) string { return view.Route(row.Route) }

func routeRowOf(row query.Row) routeRow {
	return routeRow{
		originOf(row.ID), row.Name, figuresOf(row),
		row.Tallies.Get(timing.Panics), row.Tallies.Get(timing.HangUps), row.Tallies.Get(timing.Streams),
		timing.Nanos(row.Peaks.Get(timing.OldestAge)).Seconds(),
	}
}

type routeList struct {
	Covered query.Range `json:"covered"`
	Routes  []routeRow  `json:"routes"`
}

func loadRoutes(r *request) (answer, error) {
	totals, err := r.query.Totals(r.ctx, r.selecting(timing.Route, r.param("route")))
	return routeList{totals.Covered, rowsByTime(totals.Rows, routeRowOf)}, err
}

func (l routeList) layout(r *request) *ui.Page {
	p := &ui.Page{Title: "Routes", From: l.Covered.From, To: l.Covered.To, Cards: []ui.Card{routeCard(r, l.Routes, listRows)}}
	if r.param("route") == "" {
		p.Notes = catchAllNotes(l.Routes)
	}
	return p
}

func routeCard(r *request, routes []routeRow, limit int) ui.Card {
	return ui.Card{ID: "routes", Title: "Routes", Hint: "by the time that users spend waiting on them", Table: seriesTable(r, "Route", "Requests", routes, limit)}
}
