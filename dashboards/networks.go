package dashboards

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	// heatColumns is how many carriers get a column of their own.
	heatColumns = 8
	// heatFrom is the number of views from which a cell is coloured.
	heatFrom = 5
	// slowLoads is the choice of the share of loads that are over the page's longest limit.
	slowLoads = "slow"
)

// heatLevels are the multiples of the overall figure at which a cell gets warmer.
var heatLevels = []float64{0.85, 1.15, 1.5, 2.25}

var heatChoices = []string{
	"Load", "", "Slow loads", slowLoads, "Download", pagemetric.Download, "Render", pagemetric.Render,
	"TTFB", pagemetric.TTFB, "LCP", pagemetric.LCP, "INP", pagemetric.INP,
}

// networks is one metric by region and carrier.
type networks struct {
	Metric string        `json:"metric"`
	Cells  []networkCell `json:"cells"`
	series []query.Row
}

type networkCell struct {
	Region  string `json:"region"`
	Carrier string `json:"carrier"`
	metricRow
}

func (r *request) heatMetric() string {
	if metric := r.param("heat"); metric != "" && metric != slowLoads {
		return metric
	}
	return pagemetric.Load
}

func (n *networks) add(row query.Row) {
	region, carrier := pagemetric.SplitNetwork(row.Group)
	n.series, n.Cells = append(n.series, row), append(n.Cells, networkCell{region, carrier, metricRowOf(row)})
}

// carriers lists the columns: the carriers with the most views, and "(other)" for the rest.
func (n networks) carriers() []string {
	views := map[string]uint64{}
	for _, cell := range n.Cells {
		views[cell.Carrier] += cell.Count
	}
	carriers := slices.SortedFunc(maps.Keys(views), func(a, b string) int { return cmp.Or(cmp.Compare(views[b], views[a]), cmp.Compare(a, b)) })
	if len(carriers) > heatColumns {
		carriers = slices.DeleteFunc(carriers, func(name string) bool { return name == timing.Other })
		carriers = append(carriers[:heatColumns], timing.Other)
	}
	return carriers
}

// overLimit is the share of views over the longest limit among a metric's goals.
func overLimit(m metricRow) float64 {
	if len(m.Goals) == 0 {
		return math.NaN()
	}
	longest := m.Goals[len(m.Goals)-1]
	return ratio(longest.Over, longest.Judged)
}

func (n networks) card(r *request) ui.Card {
	card := ui.Card{ID: "networks", Title: "Region by carrier", Tabs: r.at.Tabs("heat", heatChoices...)}
	if len(n.series) == 0 {
		return card
	}
	overall := metricRowOf(regroup(n.series, byMetric)[0])
	value, unit, what := metricRow.headline, metricUnit(n.Metric), headlineName(n.Metric)
	if r.param("heat") == slowLoads && len(overall.Goals) > 0 {
		value, unit, what = overLimit, chart.Ratio, "share over "+chart.Seconds.Format(overall.Goals[len(overall.Goals)-1].Limit)
	}
	card.Hint = what + ", coloured against " + unit.Format(value(overall)) + " overall"

	carriers := n.carriers()
	cells, views := map[[2]string]metricRow{}, map[string]float64{}
	for _, row := range regroup(n.series, func(id query.ID) query.ID {
		region, carrier := pagemetric.SplitNetwork(id.Group)
		if !slices.Contains(carriers, carrier) {
			carrier = timing.Other
		}
		return query.ID{Key: timing.Key{Detail: id.Detail, Name: region, Group: carrier}}
	}) {
		cells[[2]string{row.Name, row.Group}] = metricRowOf(row)
		views[row.Name] += float64(row.Count)
	}
	table := &ui.Table[string]{Rows: slices.Sorted(maps.Keys(views)), Sort: "-views", Limit: 15, Matrix: true, Columns: []ui.Column[string]{
		{Key: "region", Title: "Region", Text: func(region string) string { return region }},
		{Key: "views", Title: "Views", Unit: chart.Count, Minor: true, Value: func(region string) float64 { return views[region] }},
	}}
	for i, carrier := range carriers {
		table.Columns = append(table.Columns, ui.Column[string]{
			Key: "carrier" + strconv.Itoa(i), Title: carrier, Hint: carrier, Unit: unit,
			Value: func(region string) float64 { return value(cells[[2]string{region, carrier}]) },
			Dress: func(region string, cell *ui.Cell) {
				m := cells[[2]string{region, carrier}]
				if cell.Hint, cell.Tone = chart.Count.Format(float64(m.Count))+" views", ui.Quiet; m.Count >= heatFrom {
					level, _ := slices.BinarySearch(heatLevels, value(m)/value(overall)) // NaN, of 0/0, sorts first.
					cell.Heat = level + 1
				}
			},
		})
	}
	card.Table = table
	return card
}
