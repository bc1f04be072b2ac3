package dashboards

import (
	"cmp"
	"slices"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/internal/links"
)

var verdictTones = map[change.Verdict]ui.Tone{change.Worse: ui.Bad, change.Better: ui.Good, change.Fine: ui.Good, change.Undecided: ui.Quiet}

func (c *comparison) layout(r *request) *ui.Page {
	p := &ui.Page{
		Title: "Compare periods", From: c.After.Covered.From, To: c.After.Covered.To, BaseFrom: c.Before.Covered.From, BaseTo: c.Before.Covered.To,
		Badges: max(c.Before.Sampling, c.After.Sampling).badges(),
		Notes:  []ui.Note{{Tone: verdictTones[c.Verdict], Lead: capitalised(string(c.Verdict)) + ".", Text: c.Reason}},
	}
	if c.ofVersions && c.Verdict == change.Undecided && c.Before.Version != "" && r.param("warmup") == "" {
		p.Notes[0].Link = ui.Link{Text: "Judge with the warm-up", Href: r.at.With("warmup", "0")}
	}
	c.addControls(r, p)
	if c.Focus != nil {
		c.addFocus(r, p)
	} else if r.param("route") != "" && len(c.Routes) > 0 {
		p.Notes = append(p.Notes, ui.Note{Tone: ui.Quiet, Text: r.param("route") + " has no requests on the later side."})
	}
	p.Cards = append(p.Cards, ui.Card{ID: "routes", Title: "All routes", Hint: c.Basis, Table: c.routeTable(r), Empty: "There is nothing to compare."})
	return p
}

func (c *comparison) addControls(r *request, p *ui.Page) {
	if c.ofVersions {
		p.Title = "Compare versions"
		if c.Service != "" {
			p.Title += " of " + c.Service
		}
		p.Actions = []ui.Link{{Text: "Compare periods", Href: r.at.With("by", "", "base", "", "candidate", "")}}
		if len(c.versions) > 0 {
			p.Pickers = []ui.Picker{
				{Label: "Base", Name: "base", Value: c.Before.Version, Any: "The one before", Options: c.versions},
				{Label: "Candidate", Name: "candidate", Value: c.After.Version, Any: "The latest", Options: c.versions, Resets: "base"},
			}
		}
		return
	}
	p.Actions = []ui.Link{{Text: "Compare versions", Href: r.at.With("by", "versions", "version", "", "shift", "", "base_from", "", "base_to", "")}}
	menu := ui.Period{Label: "Against a chosen range", Prefix: "base_", From: c.Before.Covered.From, To: c.Before.Covered.To}
	for _, preset := range [][2]string{{"just before", ""}, {"a day earlier", "1d"}, {"a week earlier", "7d"}, {"4 weeks earlier", "28d"}} {
		current := r.param("base_from") == "" && r.param("shift") == preset[1]
		if current {
			menu.Label = "Against " + preset[0]
		}
		menu.Presets = append(menu.Presets, ui.Link{Text: capitalised(preset[0]), Href: r.at.With("shift", preset[1], "base_from", "", "base_to", ""), Current: current})
	}
	p.Periods = []ui.Period{menu}
}

func (c *comparison) addFocus(r *request, p *ui.Page) {
	f, view := c.Focus, r.viewOf(c.Focus.origin)
	if c.ofVersions {
		view.From, view.To = earliest(c.Before.Covered.From, c.After.Covered.From), latest(c.Before.Covered.To, c.After.Covered.To)
	}
	before := f.row.Then.tiles("Requests", figures{}, nil)
	p.Subject = ui.Link{Text: f.Route, Href: view.Route(f.Route)}
	p.Tiles = f.row.Now.tiles("Requests", figures{}, nil)
	for i := range p.Tiles {
		p.Tiles[i].Detail = "was " + before[i].Value
	}
	p.Cards = []ui.Card{
		{ID: "mean", Title: "Mean time", Width: ui.Half, Chart: f.OverTime},
		{ID: "distribution", Title: "Distribution", Hint: "the share of requests that took how long", Width: ui.Half, Chart: f.Distribution},
		{
			ID: "parts", Title: "What changed", Hint: "parts that add up to " + change.SignedTime(f.Explanation.Seconds()) + " on the mean request",
			Table: partTable(view, f.Explanation), Empty: "No difference to explain.",
		},
		{ID: "tree", Title: "Differential tree", Hint: "per request", Table: f.Tree.table(view), Empty: "The route needs requests on both sides."},
	}
}

func partTable(view links.View, explanation change.Explanation) ui.Tabular {
	reasons := map[change.Reason]string{change.CallCount: "number of calls", change.CallTime: "time per call", change.OwnTime: "own time"}
	return &ui.Table[change.Part]{Rows: explanation.Parts, Limit: 5, Columns: []ui.Column[change.Part]{
		{Key: "part", Title: "Part", Text: change.Part.Describe, Dress: func(part change.Part, cell *ui.Cell) {
			if part.Name != "" || part.Backend != "" {
				cell.Href = callLink(view, part.Backend, part.Name)
			}
		}},
		{Key: "reason", Title: "In", Minor: true, Text: func(part change.Part) string { return reasons[part.Reason] }},
		{
			Key: "change", Title: "Change", Unit: chart.Seconds, Signed: true, Meter: true, Value: func(part change.Part) float64 { return part.Seconds },
			Dress: func(part change.Part, cell *ui.Cell) {
				cell.Tone = changeTone(part.Seconds, max(explanation.Before, explanation.After))
			},
		},
	}}
}

func (c *comparison) routeTable(r *request) ui.Tabular {
	type column = ui.Column[routeChange]
	judged := func(row routeChange, cell *ui.Cell) {
		if cell.Tone = verdictTones[row.Verdict]; row.Verdict == change.Fine {
			cell.Tone = ui.Quiet
		}
	}
	return &ui.Table[routeChange]{Rows: c.Routes, Columns: slices.Concat([]column{
		{Key: "route", Title: "Route", Text: func(row routeChange) string { return row.Route }, Dress: func(row routeChange, cell *ui.Cell) {
			cell.Href, cell.Hint = r.at.With("service", row.Service, "route", row.Route), row.Explanation
			cell.Badges = row.Now.Sampling.badges()
		}},
	}, originColumns[routeChange](r), []column{
		{Key: "verdict", Title: "Verdict", Text: func(row routeChange) string { return string(row.Verdict) }, Dress: func(row routeChange, cell *ui.Cell) {
			hint := "Too few requests to show any slowdown."
			if row.Visible > 0 {
				hint = "A slowdown of " + change.Percent(row.Visible) + " would most likely have shown."
			}
			cell.Badges = []ui.Badge{{Text: string(row.Verdict), Tone: verdictTones[row.Verdict], Hint: cmp.Or(row.Explanation, hint)}}
		}},
		{Key: "lost", Title: "Time lost", Hint: "By all the later requests together", Unit: chart.Seconds, Signed: true, Meter: true, Dress: judged, Value: func(row routeChange) float64 { return row.SecondsLost }},
		{Key: "mean_before", Title: "Mean before", Unit: chart.Seconds, Minor: true, Value: func(row routeChange) float64 { return row.Then.timed(row.Then.Mean) }},
		{Key: "mean_after", Title: "Mean after", Unit: chart.Seconds, Minor: true, Value: func(row routeChange) float64 { return row.Now.timed(row.Now.Mean) }},
		{Key: "p95_before", Title: "p95 before", Unit: chart.Seconds, Minor: true, Value: func(row routeChange) float64 { return row.Then.timed(row.Then.P95) }},
		{Key: "p95_after", Title: "p95 after", Unit: chart.Seconds, Minor: true, Value: func(row routeChange) float64 { return row.Now.timed(row.Now.P95) }},
		errorColumn(func(row routeChange) (uint64, uint64) { return row.Now.Errors, row.Now.Count }),
		{Key: "count", Title: "Requests", Unit: chart.Count, Minor: true, Value: func(row routeChange) float64 { return float64(row.Now.Count) }},
	})}
}
