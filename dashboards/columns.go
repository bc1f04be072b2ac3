package dashboards

import (
	"slices"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/internal/links"
	"github.com/timetrack/timetrack/tracker/timing"
)

func errorColumn[T any](counts func(T) (errors, count uint64)) ui.Column[T] {
	return ui.Column[T]{
		Key: "errors", Title: "Errors", Unit: chart.Ratio, Minor: true,
		Value: func(row T) float64 { return ratio(counts(row)) },
		Dress: func(row T, cell *ui.Cell) {
			if errors, count := counts(row); errors > 0 {
				cell.Tone, cell.Hint = errorTone(errors, count), chart.Count.Format(float64(errors))+" failed"
			}
		},
	}
}

type measured interface{ measured() figures }

// figureColumns are the columns of any list of series. noun says what is counted.
func figureColumns[T measured](noun string) []ui.Column[T] {
	latency := func(key, title string, minor bool, of func(timing.Latency) float64) ui.Column[T] {
		return ui.Column[T]{Key: key, Title: title, Unit: chart.Seconds, Minor: minor, Value: func(row T) float64 {
			f := row.measured()
			return f.timed(of(f.Latency))
		}}
	}
	errors := errorColumn(func(row T) (uint64, uint64) { return row.measured().Errors, row.measured().Count })
	errors.Minor = false
	return []ui.Column[T]{
		{Key: "total", Title: "Time spent", Hint: "The sum of all their times", Unit: chart.Seconds, Meter: true, Value: func(row T) float64 { return row.measured().Total }},
		{Key: "count", Title: noun, Unit: chart.Count, Minor: true, Value: func(row T) float64 { return float64(row.measured().Count) }},
		errors,
		latency("mean", "Mean", true, func(l timing.Latency) float64 { return l.Mean }),
		latency("p50", "p50", true, func(l timing.Latency) float64 { return l.P50 }),
		latency("p95", "p95", false, func(l timing.Latency) float64 { return l.P95 }),
		latency("p99", "p99", true, func(l timing.Latency) float64 { return l.P99 }),
		latency("max", "Max", true, func(l timing.Latency) float64 { return l.Max }),
	}
}

// without leaves columns out, for a narrow card.
func without[T any](columns []ui.Column[T], keys ...string) []ui.Column[T] {
	return slices.DeleteFunc(columns, func(c ui.Column[T]) bool { return slices.Contains(keys, c.Key) })
}

type located interface{ where() origin }

func (o origin) where() origin { return o }

// originColumns tell rows apart where the scope does not.
func originColumns[T located](r *request) (columns []ui.Column[T]) {
	if r.scope.Service == "" {
		columns = append(columns, ui.Column[T]{Key: "service", Title: "Service", Minor: true, Text: func(row T) string { return row.where().Service }})
	}
	if r.scope.Environment == query.AllEnvironments {
		columns = append(columns, ui.Column[T]{Key: "environment", Title: "Environment", Text: func(row T) string { return row.where().Environment }})
	}
	return columns
}

// A listed row is about something that has a page of its own.
type listed interface {
	located
	name() string
	page(links.View) string
}

// listColumns begins with the name, which leads to the row's page and bears its badges if it has any, and the origin.
func listColumns[T listed](r *request, title string, rest ...ui.Column[T]) []ui.Column[T] {
	first := ui.Column[T]{Key: "name", Title: title, Text: T.name, Dress: func(row T, cell *ui.Cell) {
		cell.Href = row.page(r.viewOf(row.where()))
		if r.scope.Service == "" {
			cell.Aside = row.where().Service
		}
		if marked, ok := any(row).(interface{ badges() []ui.Badge }); ok {
			cell.Badges = marked.badges()
		}
	}}
	return slices.Concat([]ui.Column[T]{first}, originColumns[T](r), rest)
}

// seriesTable lists routes, backends or functions, those with the most time first. noun says what is counted.
func seriesTable[T interface {
	listed
	measured
}](r *request, title, noun string, rows []T, limit int) ui.Tabular {
	return &ui.Table[T]{Rows: rows, Sort: "-total", Limit: limit, Columns: listColumns(r, title, figureColumns[T](noun)...)}
}
