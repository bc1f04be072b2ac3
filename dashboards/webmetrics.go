package dashboards

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
)

// A metricRow is one metric of one page. Its values are seconds, but for CLS.
type metricRow struct {
	origin
	Page   string  `json:"page"`
	Metric string  `json:"metric"`
	By     string  `json:"by,omitempty"`
	Group  string  `json:"group,omitempty"`
	Count  uint64  `json:"count"`
	Mean   float64 `json:"mean"`
	P50    float64 `json:"p50"`
	P75    float64 `json:"p75"`
	P95    float64 `json:"p95"`
	Sample float64 `json:"sample,omitempty"` // The share of loads that report, if tags set data-sample.
	Goals  []goal  `json:"goals,omitempty"`

	sampleLabel string
}

type goal struct {
	Metric string  `json:"metric"`
	At     string  `json:"at"`
	Limit  float64 `json:"limit"`
	Value  float64 `json:"value"`
	Judged uint64  `json:"judged"`
	Over   uint64  `json:"over"`
	Met    bool    `json:"met"`
}

func goalBadge(met bool) ui.Badge {
	if met {
		return ui.Badge{Text: "met", Tone: ui.Good}
	}
	return ui.Badge{Text: "missed", Tone: ui.Bad}
}

func metricRowOf(row query.Row) metricRow {
	m := metricRow{
		origin: originOf(row.ID), Page: row.Name, Metric: row.Detail, By: row.By, Group: row.Group,
		Count: row.Count, Mean: mean(&row.Stats), P50: p50.of(&row.Stats), P75: p75.of(&row.Stats), P95: p95.of(&row.Stats),
	}
	if share := pagemetric.SampleShare(row.Series); share < 1 {
		m.Sample, m.sampleLabel = share, pagemetric.SampleLabel(row.Series)
	}
	if row.Detail != pagemetric.Abandoned { // Those are counted against the load's goals, but have none of their own.
		for _, result := range pagemetric.Results(row.Key, row.Series) {
			m.Goals = append(m.Goals, goal{row.Detail, result.At, float64(result.Limit), result.Value, result.Judged, result.Over, result.Met})
		}
	}
	return m
}

func metricRows(series []query.Row) []metricRow {
	rows := make([]metricRow, len(series))
	for i, row := range series {
		rows[i] = metricRowOf(row)
	}
	return rows
}

// tone is good or bad by the metric's goals, and neither without any.
func (m metricRow) tone() ui.Tone {
	switch {
	case len(m.Goals) == 0:
		return ""
	case slices.ContainsFunc(m.Goals, func(g goal) bool { return !g.Met }):
		return ui.Bad
	}
	return ui.Good
}

// headline is the mean of a load and its phases, which add up, and the p75 of a vital, by which those are judged.
func (m metricRow) headline() float64 {
	switch {
	case m.Count == 0:
		return math.NaN()
	case slices.Contains(pagemetric.Vitals, m.Metric):
		return m.P75
	}
	return m.Mean
}

func headlineName(metric string) string {
	if slices.Contains(pagemetric.Vitals, metric) {
		return p75.name
	}
	return "mean"
}

func metricUnit(metric string) chart.Unit {
	if metric == pagemetric.CLS {
		return chart.Number
	}
	return chart.Seconds
}

func metricTitle(metric string) string {
	if slices.Contains(pagemetric.Vitals, metric) || metric == pagemetric.DNS || metric == pagemetric.TLS {
		return strings.ToUpper(metric)
	}
	if timer, ok := strings.CutPrefix(metric, pagemetric.TimerPrefix); ok {
		return timer
	}
	return capitalised(metric)
}

func capitalised(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// A metricSet is all the metrics of one page, or of one group of its views.
type metricSet struct {
	origin
	name    string
	metrics map[string]metricRow
}

// setsOf gathers rows by a name within each service.
func setsOf(rows []metricRow, name func(metricRow) string) []metricSet {
	var sets []metricSet
	places := map[[3]string]int{}
	for _, row := range rows {
		key := [3]string{row.Service, row.Environment, name(row)}
		if _, known := places[key]; !known {
			places[key], sets = len(sets), append(sets, metricSet{row.origin, key[2], map[string]metricRow{}})
		}
		sets[places[key]].metrics[row.Metric] = row
	}
	return sets
}

// views counts loads, abandoned ones, single-page transitions and restores.
func (s metricSet) views() float64 {
	m := s.metrics
	return float64(m[pagemetric.Load].Count + m[pagemetric.Abandoned].Count + m[pagemetric.Transition].Count + m[pagemetric.Restore].Count)
}

// sampleLabel is empty unless data-sample has thinned the counts.
func (s metricSet) sampleLabel() string {
	return cmp.Or(s.metrics[pagemetric.Load].sampleLabel, s.metrics[pagemetric.Transition].sampleLabel)
}

func (s metricSet) badges() []ui.Badge {
	if s.sampleLabel() == "" {
		return nil
	}
	return []ui.Badge{{Text: s.sampleLabel(), Tone: ui.Quiet, Hint: "With data-sample, only this share of loads report, on average. Counts are of those, and are not scaled up."}}
}

func metricColumns() []ui.Column[metricSet] {
	columns := []ui.Column[metricSet]{{Key: "views", Title: "Views", Unit: chart.Count, Meter: true, Value: metricSet.views}}
	for _, metric := range []string{pagemetric.Load, pagemetric.Download, pagemetric.Render, pagemetric.TTFB, pagemetric.LCP, pagemetric.INP, pagemetric.CLS} {
		columns = append(columns, ui.Column[metricSet]{
			Key: metric, Title: metricTitle(metric), Hint: headlineName(metric), Unit: metricUnit(metric),
			Minor: metric != pagemetric.Load && metric != pagemetric.LCP,
			Value: func(s metricSet) float64 { return s.metrics[metric].headline() },
			Dress: func(s metricSet, cell *ui.Cell) {
				if s.metrics[metric].tone() == ui.Bad {
					cell.Tone, cell.Hint = ui.Bad, "Misses its goal"
				}
			},
		})
	}
	return columns
}
