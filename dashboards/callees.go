package dashboards

import (
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/links"
	"github.com/timetrack/timetrack/tracker/timing"
)

type backendRow struct {
	origin
	Backend   string `json:"backend"`
	Operation string `json:"operation"`
	figures
}

func (row backendRow) name() string { return timing.Label(row.Backend, row.Operation) }

func (row backendRow) page(view links.View) string { return view.Backend(row.Backend, row.Operation) }

func backendRowOf(row query.Row) backendRow {
	return backendRow{originOf(row.ID), row.Name, row.Detail, figuresOf(row)}
}

type backendList struct {
	Covered  query.Range  `json:"covered"`
	Backends []backendRow `json:"backends"` // One for each operation.
	Totals   []backendRow `json:"totals"`   // One for each backend of each service.
}

func loadBackends(r *request) (answer, error) {
	totals, err := r.query.Totals(r.ctx, r.selecting(timing.Backend, r.param("backend")))
	sums := regroup(totals.Rows, func(id query.ID) query.ID {
		id.Detail = ""
		return id
	})
	return backendList{totals.Covered, rowsByTime(totals.Rows, backendRowOf), rowsByTime(sums, backendRowOf)}, err
}

func (l backendList) layout(r *request) *ui.Page {
	return &ui.Page{Title: "Backends", From: l.Covered.From, To: l.Covered.To, Cards: []ui.Card{
		{
			ID: "backends", Title: "Backends", Hint: "as their callers timed them", Table: seriesTable(r, "Backend", "Calls", l.Totals, 10),
			Empty: "No call to a backend was timed in this range. Time one with tracker.Backend, tracker.Transport, sqltrack or grpctrack.",
		},
		{ID: "operations", Title: "Operations", Table: seriesTable(r, "Operation", "Calls", l.Backends, listRows)},
	}}
}

type functionRow struct {
	origin
	Function string `json:"function"`
	figures
}

func (row functionRow) name() string                { return row.Function }
func (row functionRow) page(view links.View) string { return view.Function(row.Function) }

type functionList struct {
	Covered   query.Range   `json:"covered"`
	Functions []functionRow `json:"functions"`
}

func loadFunctions(r *request) (answer, error) {
	totals, err := r.query.Totals(r.ctx, r.selecting(timing.Function, ""))
	return functionList{totals.Covered, rowsByTime(totals.Rows, func(row query.Row) functionRow {
		return functionRow{originOf(row.ID), row.Name, figuresOf(row)}
	})}, err
}

func (l functionList) layout(r *request) *ui.Page {
	return &ui.Page{Title: "Functions", From: l.Covered.From, To: l.Covered.To, Cards: []ui.Card{{
		ID: "functions", Title: "Functions", Hint: "each with all that it calls",
		Empty: "No function was timed in this range. Begin one with: defer tracker.TimeTrack(&ctx).End()",
		Table: seriesTable(r, "Function", "Calls", l.Functions, listRows),
	}}}
}
