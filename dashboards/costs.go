package dashboards

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

// repeatedFrom is the number of calls per call of the caller from which they count as repeated.
const repeatedFrom = 3

// A cost is what the mean request of a route spends on one function or backend operation.
type cost struct {
	Name    string  `json:"name"`              // The function or operation. Empty for the handler's own code.
	Backend string  `json:"backend,omitempty"` // Set for an operation.
	Caller  string  `json:"caller,omitempty"`  // Set for a repeated call.
	Calls   float64 `json:"calls"`             // Per request, or for a repeated call, per call of its caller.
	Seconds float64 `json:"seconds_per_request"`

	callerPage string // Empty if the caller is the route.
}

func (c cost) label() string { return cmp.Or(timing.Label(c.Backend, c.Name), "(the handler itself)") }

func sortCosts(costs []cost) []cost {
	slices.SortFunc(costs, func(a, b cost) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.label(), b.label()))
	})
	return costs
}

// costs splits the mean request among functions and operations, by whichever path. The parts add up to it.
func (t treeView) costs() []cost {
	costs := []cost{}
	if t.root.Share > 0 {
		costs = append(costs, cost{Calls: 1, Seconds: t.perRequest(t.root.Share.Seconds())})
	}
	places := map[timing.Key]int{}
	for _, n := range t.root.all()[1:] {
		if _, seen := places[n.Key()]; !seen {
			places[n.Key()] = len(costs)
			costs = append(costs, cost{Name: n.Name, Backend: n.Backend})
		}
		sum := &costs[places[n.Key()]]
		sum.Calls += t.perRequest(float64(n.Calls))
		sum.Seconds += t.perRequest(n.Share.Seconds())
	}
	return sortCosts(costs)
}

// repeats lists the calls that one caller makes again and again, as a query in a loop does.
func (t treeView) repeats() []cost {
	repeats := []cost{}
	for _, n := range t.root.all()[1:] {
		if times := ratio(n.Calls, n.parent.Calls); times >= repeatedFrom && n.Name != timing.Other {
			repeats = append(repeats, cost{n.Name, n.Backend, n.parent.Label(), times, t.perRequest(n.within.Seconds()), t.page(n.parent)})
		}
	}
	return sortCosts(repeats)
}

// repeatNotes points out a backend operation whose repeats take a quarter of the time or more.
func (t treeView) repeatNotes(repeats []cost) []ui.Note {
	for _, c := range repeats {
		if share := ratio(c.Seconds, t.perRequest(t.root.within.Seconds())); c.Backend != "" && share >= 0.25 {
			return []ui.Note{{
				Tone: ui.Warn, Lead: "Repeated call:", Link: ui.Link{Text: "See the caller", Href: c.callerPage},
				Text: fmt.Sprintf("%s calls %s %s times on average, which takes %s of the route's time.",
					c.Caller, c.label(), chart.Count.Format(c.Calls), chart.Ratio.Format(share)),
			}}
		}
	}
	return nil
}

func (t treeView) costColumn() ui.Column[cost] {
	return ui.Column[cost]{Key: "call", Title: "Call", Text: cost.label, Dress: func(c cost, cell *ui.Cell) {
		cell.Key = t.colours.of(c.Backend)
		if c.Name != "" || c.Backend != "" {
			cell.Href = callLink(t.view, c.Backend, c.Name)
		}
	}}
}

func (t treeView) costTable(costs []cost) ui.Tabular {
	return &ui.Table[cost]{Rows: costs, Sort: "-time", Limit: 5, Columns: []ui.Column[cost]{
		t.costColumn(),
		{Key: "calls", Title: "Calls", Hint: "Per request", Unit: chart.Count, Minor: true, Value: func(c cost) float64 { return c.Calls }},
		{
			Key: "time", Title: "Per request", Hint: "Own time, without the timed calls below it", Unit: chart.Seconds, Meter: true,
			Value: func(c cost) float64 { return c.Seconds },
			Dress: func(c cost, cell *ui.Cell) { cell.Tone = t.colours.of(c.Backend) },
		},
		{Key: "share", Title: "Share", Unit: chart.Ratio, Value: func(c cost) float64 { return ratio(c.Seconds, t.perRequest(t.root.within.Seconds())) }},
	}}
}

func (t treeView) repeatTable(repeats []cost) ui.Tabular {
	return &ui.Table[cost]{Rows: repeats, Sort: "-time", Limit: 5, Columns: []ui.Column[cost]{
		t.costColumn(),
		{Key: "caller", Title: "From", Text: func(c cost) string { return c.Caller }, Dress: func(c cost, cell *ui.Cell) { cell.Href = c.callerPage }},
		{Key: "times", Title: "Times", Hint: "Calls for each call of the caller", Unit: chart.Count, Value: func(c cost) float64 { return c.Calls }},
		{Key: "time", Title: "Per request", Unit: chart.Seconds, Value: func(c cost) float64 { return c.Seconds }},
	}}
}
