package dashboards

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/internal/links"
)

type reportList struct {
	Reports []alerting.Report `json:"reports"` // Newest first.
}

func loadReports(r *request) (answer, error) {
	reports, err := r.alerting.Reports(r.ctx, r.environment())
	return reportList{append([]alerting.Report{}, reports...)}, err
}

func (l reportList) layout(r *request) *ui.Page {
	return &ui.Page{
		Title:   "Daily reports",
		Actions: []ui.Link{{Text: "Yesterday", Href: r.view.Digest("yesterday")}, {Text: "Today so far", Href: r.view.Digest("today")}},
		Cards: []ui.Card{{
			ID: "reports", Title: "Past reports", Empty: "The first report is written after the first midnight, with or without a mail server.",
			Table: &ui.Table[alerting.Report]{Rows: l.Reports, Sort: "-date", Limit: 31, Columns: []ui.Column[alerting.Report]{
				{Key: "verdict", Title: "Verdict", Text: func(p alerting.Report) string { return p.Verdict }, Dress: func(p alerting.Report, cell *ui.Cell) {
					cell.Href = r.viewOf(origin{r.scope.Service, p.Environment}).Digest(p.Date)
				}},
				{Key: "findings", Title: "Findings", Unit: chart.Count, Minor: true, Value: func(p alerting.Report) float64 { return float64(p.Findings) }},
				{Key: "date", Title: "Date", Text: func(p alerting.Report) string { return p.Date }},
			}},
		}},
	}
}

// A digest is the report about one date.
type digest struct {
	*findings.Digest
	sampling map[string]sampling // By service.
}

func loadDigest(r *request) (answer, error) {
	d, err := r.alerting.DigestOver(r.ctx, r.scope.Environment, r.scope.Service, r.param("period"), r.param("date"))
	if err != nil {
		return nil, err
	}
	services, err := r.servicesDuring(d.From, d.To)
	samplings := map[string]sampling{}
	for _, service := range services {
		if service.Environment == d.Environment {
			samplings[service.Name] = sampling(service.Sampling)
		}
	}
	return digest{d, samplings}, err
}

func findingItem(f *findings.Finding, view links.View) ui.Item {
	badge := ui.Badge{Text: string(f.Kind), Tone: ui.Bad}
	if f.Kind == findings.Faster {
		badge.Tone = ui.Good
	} else if f.StillOpen {
		badge = ui.Badge{Text: "still open", Tone: ui.Warn}
	}
	item := ui.Item{Badge: badge, Title: ui.Link{Text: f.Headline, Href: f.Link(view)}, Details: slices.Clone(f.Details)}
	if f.Explanation != nil {
		item.Details = append(item.Details, "The mean's "+f.Explanation.String()+".")
	}
	if !f.Began.IsZero() { // The sentence about it is on the collector's clock, and pages show the reader's.
		item.Details = slices.DeleteFunc(item.Details, func(sentence string) bool { return strings.HasPrefix(sentence, "Began ") })
		item.Times = []ui.Moment{{Label: "Began around", At: f.Began}}
		if f.Version != "" {
			item.Times[0].Label = "Began with version " + f.Version + " around"
		}
	}
	return item
}

func findingChart(f *findings.Finding) *ui.Chart {
	c := &ui.Chart{Chart: *f.Chart, Form: ui.Lines}
	for i, line := range c.Lines {
		c.Colours = append(c.Colours, ui.Palette[i%len(ui.Palette)])
		if line.Baseline {
			c.Colours[i] = ui.Quiet
		}
	}
	return c
}

func (d digest) layout(r *request) *ui.Page {
	view := links.View{Environment: r.scope.Environment, From: d.From, To: d.To}
	p := &ui.Page{
		Title: d.Period, From: d.From, To: d.To, Trail: []ui.Link{{Text: "Reports", Href: r.view.Address("reports")}},
		Notes: []ui.Note{{Lead: d.Verdict}}, Actions: d.actions(r),
	}
	if slices.ContainsFunc(d.Findings, (*findings.Finding).IsNews) {
		p.Notes[0].Tone = ui.Bad
	}
	for _, note := range d.Notes {
		p.Notes = append(p.Notes, ui.Note{Tone: ui.Quiet, Text: note})
	}
	var plain []ui.Item
	for i, f := range d.Findings[:min(len(d.Findings), listedEvents)] {
		if f.Chart == nil || len(f.Chart.Lines) == 0 {
			plain = append(plain, findingItem(f, view))
			continue
		}
		id := "finding" + strconv.Itoa(i+1)
		p.Cards = append(p.Cards,
			ui.Card{ID: id, Title: "Finding " + strconv.Itoa(i+1), Hint: f.Service, Width: ui.Half, Feed: []ui.Item{findingItem(f, view)}},
			ui.Card{ID: id + "-course", Title: f.Subject.Label(), Width: ui.Half, Chart: findingChart(f), Zoom: f.Link(view)})
	}
	if len(plain) > 0 {
		p.Cards = append(p.Cards, ui.Card{ID: "findings", Title: "Findings", Feed: plain})
	}
	for _, list := range []struct {
		id   string
		rows []findings.Row
	}{{"services", d.Services}, {"routes", d.Routes}, {"backends", d.Backends}, {"pages", d.Pages}, {"failing", d.Failing}} {
		if len(list.rows) > 0 {
			p.Cards = append(p.Cards, ui.Card{ID: list.id, Title: capitalised(list.id), Hint: d.against(), Table: d.table(list.rows, view, list.id != "services")})
		}
	}
	slowest := d.slowestCard(view)
	if len(d.Goals) > 0 {
		slowest.Width, p.Cards = ui.Half, append(p.Cards, d.goalCard(view))
	}
	p.Cards = append(p.Cards, slowest)
	return p
}

func (d digest) against() string {
	if d.Baseline == "" {
		return ""
	}
	return "against " + d.Baseline
}

func (d digest) actions(r *request) []ui.Link {
	view := links.View{Service: r.scope.Service, Environment: r.scope.Environment}
	mail := ui.Link{Text: "As mail", Href: view.Address(alerting.MailPath[1:], "date", d.Date, "period", d.Length)}
	if d.Length != "" {
		return []ui.Link{mail}
	}
	date, _ := time.Parse(time.DateOnly, d.Date) // It is the digest's own.
	actions := []ui.Link{{Text: "← Day before", Href: r.view.Digest(date.AddDate(0, 0, -1).Format(time.DateOnly))}}
	if r.now.Sub(d.To) > 2*time.Minute {
		actions = append(actions, ui.Link{Text: "Day after →", Href: r.view.Digest(date.AddDate(0, 0, 1).Format(time.DateOnly))})
	}
	return append(actions, ui.Link{Text: "Week", Href: r.view.DigestOver("week", d.Date)}, ui.Link{Text: "Month", Href: r.view.DigestOver("month", d.Date)}, mail)
}

func subjectColumns[T any](d digest, view links.View, of func(T) findings.Subject) []ui.Column[T] {
	return []ui.Column[T]{
		{Key: "name", Title: "Name", Text: func(row T) string { return of(row).Label() }, Dress: func(row T, cell *ui.Cell) {
			cell.Href, cell.Badges = of(row).Link(view), d.sampling[of(row).Service].badges()
		}},
		{Key: "service", Title: "Service", Minor: true, Text: func(row T) string { return of(row).Service }},
	}
}

func (d digest) table(rows []findings.Row, view links.View, nameService bool) ui.Tabular {
	type row = findings.Row
	columns := subjectColumns(d, view, func(r row) findings.Subject { return r.Subject })
	if !nameService {
		columns = without(columns, "service")
	}
	usual := func(r row) float64 { return cmp.Or(r.UsualMean, math.NaN()) }
	return &ui.Table[row]{Rows: rows, Limit: 10, Columns: append(columns, []ui.Column[row]{
		{Key: "count", Title: "Count", Unit: chart.Count, Minor: true, Value: func(r row) float64 { return float64(r.Count) }},
		errorColumn(func(r row) (uint64, uint64) { return r.Errors, r.Count }),
		{Key: "p95", Title: "p95", Unit: chart.Seconds, Minor: true, Value: func(r row) float64 { return r.P95 }},
		{Key: "mean", Title: "Mean", Unit: chart.Seconds, Value: func(r row) float64 { return r.Mean }},
		{Key: "usual", Title: "Usual mean", Unit: chart.Seconds, Minor: true, Value: usual},
		{
			Key: "change", Title: "Change", Unit: chart.Ratio, Signed: true, Value: func(r row) float64 { return r.Mean/usual(r) - 1 },
			Dress: func(r row, cell *ui.Cell) {
				cell.Tone = cmp.Or(map[findings.Kind]ui.Tone{findings.Slower: ui.Bad, findings.Faster: ui.Good}[r.Changed], ui.Quiet)
			},
		},
	}...)}
}

func (d digest) goalCard(view links.View) ui.Card {
	card := ui.Card{ID: "goals", Title: "Goals", Width: ui.Half}
	for _, g := range d.Goals[:min(len(d.Goals), listedEvents)] {
		card.Feed = append(card.Feed, ui.Item{
			Badge: goalBadge(g.Met), Title: ui.Link{Text: g.Subject.Service + ": " + g.Goal, Href: g.Subject.Link(view)}, Details: []string{g.Result},
		})
	}
	return card
}

func (d digest) slowestCard(view links.View) ui.Card {
	type row = findings.Request
	return ui.Card{ID: "slowest", Title: "Slowest requests", Table: &ui.Table[row]{
		Rows: d.Slowest, Sort: "-time", Columns: append(subjectColumns(d, view, func(r row) findings.Subject { return r.Subject }),
			ui.Column[row]{Key: "in", Title: "Mostly in", Minor: true, Text: func(r row) string { return r.MostlyIn }},
			ui.Column[row]{Key: "time", Title: "Duration", Unit: chart.Seconds, Value: func(r row) float64 { return r.Seconds }}),
	}}
}
