package letter

import (
	"slices"
	"strings"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/alerting/mailer"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/internal/links"
)

// Digest writes a report, with its verdict as the subject.
func (w Writer) Digest(d *findings.Digest) (mailer.Message, error) {
	view := links.View{Base: w.PublicURL, Environment: d.Environment, From: d.From, To: d.To}
	var cards []card
	for _, f := range d.Findings {
		cards = append(cards, newCard(f, view))
	}
	lists := tables(d, view)
	return compose(tag(d.Environment)+d.Verdict, func(b budget) page {
		p := page{Kicker: d.Period + " · " + clip(d.Environment, 80), Title: title(d), Tone: neutral}
		if len(cards) > 0 {
			p.Tone = cards[0].Tone
		}
		p.place(cards, b)
		for _, t := range lists {
			if t.Rows = t.Rows[:min(len(t.Rows), b.rows)]; len(t.Rows) > 0 {
				p.Tables = append(p.Tables, t)
			}
		}
		for _, note := range d.Notes[:min(len(d.Notes), 5+b.rows)] {
			p.Notes = append(p.Notes, clip(note, 600))
		}
		if d.Baseline != "" {
			p.Notes = append(p.Notes, "Compared with "+d.Baseline+". Times are in "+d.To.Format("MST")+".")
		}
		p.Links = []link{{"The full report", view.DigestOver(d.Length, d.Date)}, {"Overview", view.Overview()}}
		return p
	})
}

// title counts the findings, since the first card repeats the verdict's headline.
func title(d *findings.Digest) string {
	var news, open, faster int
	for _, f := range d.Findings {
		switch {
		case f.IsNews():
			news++
		case f.StillOpen:
			open++
		default:
			faster++
		}
	}
	if len(d.Findings) == 0 {
		return d.Verdict
	}
	terms := []string{"Nothing new"}
	if news > 0 {
		terms[0] = findings.Plural(news, "new finding")
	}
	if open > 0 {
		terms = append(terms, findings.Count(float64(open))+" still open")
	}
	if faster > 0 {
		terms = append(terms, findings.Plural(faster, "improvement"))
	}
	return strings.Join(terms, ", ")
}

func tables(d *findings.Digest, view links.View) []table {
	name := func(s findings.Subject) tableRow {
		row := tableRow{link: link{clip(s.Label(), 90), s.Link(view)}}
		if len(d.Services) > 1 && s.Name != "" {
			row.Aside = clip(s.Service, 60)
		}
		return row
	}
	timings := func(title, counted string, rows []findings.Row) table {
		t := table{Title: title, Columns: []string{counted, "mean", "vs usual", "p95"}}
		for _, r := range rows {
			row := name(r.Subject)
			row.Cells = []cell{{Text: findings.Count(float64(r.Count))}, {Text: change.Time(r.Mean)}, againstUsual(r), {Text: change.Time(r.P95)}}
			row.Aside = strings.TrimSpace(row.Aside + " " + r.Sample)
			if r.Explanation != nil {
				row.Below = clip(r.Explanation.String(), 300)
			}
			t.Rows = append(t.Rows, row)
		}
		return t
	}
	goals := table{Title: "Goals", Columns: []string{""}}
	missedFirst := slices.Concat(
		slices.DeleteFunc(slices.Clone(d.Goals), func(g findings.Goal) bool { return g.Met }),
		slices.DeleteFunc(slices.Clone(d.Goals), func(g findings.Goal) bool { return !g.Met }))
	for _, goal := range missedFirst {
		outcome := cell{"missed", &bad}
		if goal.Met {
			outcome = cell{"met", &good}
		}
		goals.Rows = append(goals.Rows, tableRow{link{clip(goal.Subject.Service+": "+goal.Goal, 120), goal.Subject.Link(view)}, clip(goal.Result, 200), []cell{outcome}, ""})
	}
	failing := table{Title: "Errors", Columns: []string{"failed", "share"}}
	for _, r := range d.Failing {
		row := name(r.Subject)
		row.Cells = []cell{{Text: findings.Count(float64(r.Errors))}, {Text: chart.Ratio.Format(float64(r.Errors) / float64(r.Count))}}
		failing.Rows = append(failing.Rows, row)
	}
	slowest := table{Title: "Slowest requests", Columns: []string{"took"}}
	for _, r := range d.Slowest {
		row := name(r.Subject)
		row.Cells = []cell{{Text: change.Time(r.Seconds)}}
		if !r.At.IsZero() {
			row.Aside = strings.TrimSpace(row.Aside + " at " + r.At.Format("Mon 15:04"))
		}
		if r.MostlyIn != "" {
			row.Aside += ", mostly in " + clip(r.MostlyIn, 90)
		}
		slowest.Rows = append(slowest.Rows, row)
	}
	return []table{
		goals, timings("Services", "requests", d.Services), timings("Top routes", "requests", d.Routes),
		timings("Top backends", "calls", d.Backends), timings("Top pages", "views", d.Pages), failing, slowest,
	}
}

// againstUsual colours only what was found to be more than chance.
func againstUsual(r findings.Row) cell {
	if r.UsualMean == 0 || r.Mean == 0 {
		return cell{Text: "–"}
	}
	return cell{change.Percent(r.Mean/r.UsualMean - 1), map[findings.Kind]*tone{findings.Slower: &bad, findings.Faster: &good}[r.Changed]}
}
