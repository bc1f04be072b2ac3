package dashboards

import (
	"cmp"
	"slices"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// selecting picks the series of one kind and name in the scope. An empty name picks all.
func (r *request) selecting(kind timing.Kind, name string) query.Select {
	return query.Select{Scope: r.scope, Kind: kind, Name: name}
}

// anyService merges the series that have the same key.
func anyService(id query.ID) query.ID { return query.ID{Key: id.Key} }

// together merges all series into one.
func together(query.ID) query.ID { return query.ID{} }

// sum merges all that a selection picks into one row, which is empty if it picks nothing.
func (r *request) sum(sel query.Select) (query.Row, query.Range, error) {
	sel.Rename = together
	totals, err := r.query.Totals(r.ctx, sel)
	if len(totals.Rows) == 0 {
		return query.Row{Series: new(timing.Series)}, totals.Covered, err
	}
	return totals.Rows[0], totals.Covered, err
}

// regroup merges the rows that have the same new ID, keeping the order in which they first appear.
func regroup(rows []query.Row, rename func(query.ID) query.ID) []query.Row {
	var groups []query.Row
	places := map[query.ID]int{}
	for _, row := range rows {
		id := rename(row.ID)
		place, known := places[id]
		if !known {
			place, places[id] = len(groups), len(groups)
			groups = append(groups, query.Row{ID: id, Series: new(timing.Series)})
		}
		groups[place].Merge(row.Series)
		groups[place].Sampling = max(groups[place].Sampling, row.Sampling)
	}
	return groups
}

// rowsByTime converts series to rows, those with the most time first.
func rowsByTime[T any](series []query.Row, convert func(query.Row) T) []T {
	slices.SortStableFunc(series, func(a, b query.Row) int { return cmp.Compare(b.Sum, a.Sum) })
	rows := make([]T, len(series))
	for i, row := range series {
		rows[i] = convert(row)
	}
	return rows
}
