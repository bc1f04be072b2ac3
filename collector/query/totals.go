package query

import (
	"context"
	"maps"
	"slices"

	"github.com/timetrack/timetrack/tracker/timing"
)

// Totals is each selected series, merged over a range.
type Totals struct {
	Covered Range
	Rows    []Row // In the order of their IDs. The caller owns them.
}

// Totals merges each selected series over the scope's range.
func (q *Querier) Totals(ctx context.Context, sel Select) (Totals, error) {
	grid := q.Grid(sel)
	covered := grid.Snap(q.rangeOf(sel.Scope))
	set := newRowSet(sel)
	if err := q.engine.Scan(ctx, sel.filter(), grid.Cover(nil, covered), set); err != nil {
		return Totals{}, err
	}
	slices.SortFunc(set.rows, func(a, b Row) int { return a.Compare(b.ID) })
	return Totals{covered, set.rows}, nil
}

// Report builds the call report of a scope. Its From and To are what it covers.
func (q *Querier) Report(ctx context.Context, scope Scope) (*timing.Report, error) {
	totals, err := q.Totals(ctx, Select{Scope: scope, Kinds: []timing.Kind{timing.Route, timing.Tree, timing.Function, timing.Backend, timing.Loss}})
	if err != nil {
		return nil, err
	}
	stuck := q.exampleFilter(scope)
	stuck.Reasons = []timing.Reason{timing.Stuck}
	examples, err := q.engine.Examples(ctx, stuck)
	if err != nil {
		return nil, err
	}
	windows := map[string]*timing.Window{}
	window := func(service, environment string) *timing.Window {
		if scope.Environment == AllEnvironments { // The report knows only services.
			service += " (" + environment + ")"
		}
		if windows[service] == nil {
			windows[service] = &timing.Window{Source: timing.Source{Service: service}, Series: map[timing.Key]*timing.Series{}}
		}
		return windows[service]
	}
	for _, row := range totals.Rows {
		w := window(row.Service, row.Environment)
		w.Series[row.Key], w.Sampling = row.Series, max(w.Sampling, row.Sampling)
	}
	for _, example := range examples {
		w := window(example.Service, example.Environment)
		w.Examples = append(w.Examples, example.Example)
	}
	report := timing.NewReport(slices.Collect(maps.Values(windows))...)
	report.From, report.To = totals.Covered.From, totals.Covered.To
	return report, nil
}
