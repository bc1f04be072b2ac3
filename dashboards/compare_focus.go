package dashboards

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/internal/links"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A focus is one route of a comparison in depth: the one in the address, or else the worst.
type focus struct {
	origin
	Route        string             `json:"route"`
	Explanation  change.Explanation `json:"explanation"`
	Tree         *difference        `json:"tree"`
	OverTime     *ui.Chart          `json:"mean_over_time"`
	Distribution *ui.Chart          `json:"distribution"`

	row routeChange
}

func (c *comparison) loadFocus(r *request) error {
	place := slices.IndexFunc(c.Routes, func(row routeChange) bool { return r.param("route") == "" || row.Route == r.param("route") })
	if place < 0 {
		return nil
	}
	row := c.Routes[place]
	before, after, err := c.trees(r, &c.Routes[place])
	if err != nil {
		return err
	}
	f := &focus{origin: row.origin, Route: row.Route, Explanation: change.Explain(before, after), row: row}
	c.Focus = f
	if before != nil && after != nil && before.Calls > 0 && after.Calls > 0 {
		f.Tree = differenceOf(before, after)
	}
	id := query.ID{Service: row.Service, Environment: row.Environment, Key: timing.Key{Kind: timing.Route, Name: row.Route}}
	if then, now := c.Before.routes[id], c.After.routes[id]; row.Then.Timed > 0 && row.Now.Timed > 0 {
		if b := binsFor(&then.Stats, &now.Stats); b.count > 0 {
			f.Distribution = c.overlay(b.chart(ui.Lines, chart.Ratio), b.fill(&then.Stats, 1/float64(then.Timed())), b.fill(&now.Stats, 1/float64(now.Timed())))
		}
	}
	return c.loadOverTime(r)
}

func (c *comparison) overlay(on *ui.Chart, before, after chart.Values) *ui.Chart {
	names := c.names()
	on.Add(names[0], ui.Quiet, before)
	on.Add(names[1], ui.Palette[0], after)
	on.Lines[0].Baseline = !c.ofVersions || on.Bins != nil
	return on
}

func (c *comparison) names() [2]string {
	if c.ofVersions {
		return [2]string{c.Before.Version, c.After.Version}
	}
	return [2]string{"before", "after"}
}

// loadOverTime draws versions at their own times, and lays an earlier period over the later one.
func (c *comparison) loadOverTime(r *request) error {
	var sides [2]query.Select
	for i, s := range []*side{&c.Before, &c.After} {
		sides[i] = query.Select{Scope: c.scopeOf(r, s), Kind: timing.Route, Name: c.Focus.Route}
		sides[i].Service, sides[i].Environment = c.Focus.Service, c.Focus.Environment
	}
	if c.ofVersions {
		sides[1].From, sides[1].To = earliest(sides[0].From, sides[1].From), latest(sides[0].To, sides[1].To)
	}
	axis, err := r.exactAxis(sides[1])
	if err != nil {
		return err
	}
	axes := [2]timeAxis{axis, axis}
	if !c.ofVersions {
		shift := sides[0].From.Sub(sides[1].From)
		if axis.step >= day { // Other bounds would have the store add up every quarter hour.
			shift = shift.Round(day)
		}
		axes[0].bounds = nil
		for _, bound := range axis.bounds {
			axes[0].bounds = append(axes[0].bounds, earliest(bound.Add(shift), sides[0].To))
		}
	}
	means := [2]chart.Values{chart.Gaps(axis.steps()), chart.Gaps(axis.steps())}
	err = c.onBothSides(func(i int, _ *side) error {
		steps, err := r.history(sides[i], axes[i])
		copy(means[i], steps.times(mean))
		return err
	})(r)
	c.Focus.OverTime = c.overlay(axis.chart(ui.Lines, chart.Seconds), means[0], means[1])
	return err
}

// A difference is one call path in two trees. Its figures are per request.
type difference struct {
	Name     string        `json:"name"`
	Backend  string        `json:"backend,omitempty"`
	Before   usage         `json:"before"`
	After    usage         `json:"after"`
	Children []*difference `json:"children"`

	id     uint64  // Zero at the root.
	weight float64 // The largest change at or below it, so that changes which cancel out stay in view.
}

type usage struct {
	Calls   float64 `json:"calls"`
	Own     float64 `json:"share_seconds"`
	Seconds float64 `json:"tree_share_seconds"` // With all below it.
}

func (d *difference) change() float64 { return d.After.Seconds - d.Before.Seconds }

func differenceOf(before, after *timing.Call) *difference {
	root := &difference{Name: after.Name}
	paths := map[uint64]*difference{}
	var add func(d *difference, n *node, requests float64, side func(*difference) *usage)
	add = func(d *difference, n *node, requests float64, side func(*difference) *usage) {
		*side(d) = usage{float64(n.Calls) / requests, n.Share.Seconds() / requests, n.within.Seconds() / requests}
		for _, child := range n.children {
			if paths[child.id] == nil {
				paths[child.id] = &difference{Name: child.Name, Backend: child.Backend, id: child.id}
				d.Children = append(d.Children, paths[child.id])
			}
			add(paths[child.id], child, requests, side)
		}
	}
	add(root, newNode(before, nil), float64(before.Calls), func(d *difference) *usage { return &d.Before })
	add(root, newNode(after, nil), float64(after.Calls), func(d *difference) *usage { return &d.After })
	root.weigh()
	return root
}

func (d *difference) weigh() {
	d.weight = math.Abs(d.change())
	for _, child := range d.Children {
		child.weigh()
		d.weight = max(d.weight, child.weight)
	}
	slices.SortStableFunc(d.Children, func(a, b *difference) int { return cmp.Compare(b.change(), a.change()) })
}

// changeTone leaves a change of less than a fiftieth of the whole uncoloured.
func changeTone(seconds, whole float64) ui.Tone {
	switch {
	case !(math.Abs(seconds) > whole/50):
		return ui.Quiet
	case seconds > 0:
		return ui.Bad
	}
	return ui.Good
}

func (d *difference) table(view links.View) ui.Tabular {
	if d == nil {
		return nil
	}
	whole := max(d.Before.Seconds, d.After.Seconds)
	own := func(n *difference) float64 { return n.After.Own - n.Before.Own }
	return &ui.Table[*difference]{
		Rows: []*difference{d}, Sort: "-change", Limit: 30,
		Children: func(n *difference) []*difference { return n.Children },
		Weight:   func(n *difference) float64 { return n.weight },
		Key:      func(n *difference) string { return strconv.FormatUint(n.id, 36) },
		Columns: []ui.Column[*difference]{
			{Key: "call", Title: "Call", Text: func(n *difference) string { return timing.Label(n.Backend, n.Name) }, Dress: func(n *difference, cell *ui.Cell) {
				if cell.Href = callLink(view, n.Backend, n.Name); n == d {
					cell.Href = view.Route(n.Name)
				}
				if n.Before.Calls == 0 {
					cell.Badges = []ui.Badge{{Text: "new", Tone: ui.Warn}}
				} else if n.After.Calls == 0 {
					cell.Badges = []ui.Badge{{Text: "gone", Tone: ui.Quiet}}
				}
			}},
			{
				Key: "change", Title: "Change", Hint: "In the call and all below it", Unit: chart.Seconds, Signed: true, Meter: true, Value: (*difference).change,
				Dress: func(n *difference, cell *ui.Cell) { cell.Tone = changeTone(n.change(), whole) },
			},
			{
				Key: "own", Title: "Own part", Hint: "In the call itself. These add up to the route's change.", Unit: chart.Seconds, Signed: true, Value: own,
				Dress: func(n *difference, cell *ui.Cell) { cell.Tone = changeTone(own(n), whole) },
			},
			{Key: "before", Title: "Before", Unit: chart.Seconds, Minor: true, Value: func(n *difference) float64 { return n.Before.Seconds }},
			{Key: "after", Title: "After", Unit: chart.Seconds, Minor: true, Value: func(n *difference) float64 { return n.After.Seconds }},
			{Key: "calls_before", Title: "Calls before", Unit: chart.Count, Minor: true, Value: func(n *difference) float64 { return n.Before.Calls }},
			{Key: "calls_after", Title: "Calls after", Unit: chart.Count, Minor: true, Value: func(n *difference) float64 { return n.After.Calls }},
		},
	}
}
