package findings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/tracker/timing"
)

// blind is the least visible slowdown from which a digest says that it could not see much.
const blind = 0.5

// Digest returns what concerns some services, or all when none is named. A finding
// whose cause lies in another service is included when one of these suffers from it.
func (a *Analysis) Digest(services ...string) *Digest {
	wanted := func(service string) bool { return len(services) == 0 || slices.Contains(services, service) }
	rows := func(kind timing.Kind) []Row {
		return pick(a.rows, len(a.rows), func(r Row) bool { return r.Subject.Kind == kind && wanted(r.Subject.Service) })
	}
	routes, backends, pages := rows(timing.Route), rows(timing.Backend), rows(timing.Page)
	failing := pick(routes, len(routes), func(r Row) bool { return r.Errors > 0 })
	slices.SortStableFunc(failing, func(a, b Row) int { return cmp.Compare(b.Errors, a.Errors) })
	d := &Digest{
		Environment: a.reader.Environment, From: a.period.From, To: a.period.To, Length: a.period.Length,
		Date:     a.period.To.Add(-time.Second).Format(time.DateOnly),
		Findings: pick(a.findings, len(a.findings), func(f *Finding) bool { return slices.ContainsFunc(f.Services, wanted) }),
		Goals:    pick(a.goals, len(a.goals), func(g Goal) bool { return wanted(g.Subject.Service) }),
		Services: pick(a.services, 10, func(r Row) bool { return wanted(r.Subject.Service) }),
		Slowest:  pick(a.slowest, 5, func(r Request) bool { return wanted(r.Subject.Service) }),
		Routes:   routes[:min(len(routes), 10)], Backends: backends[:min(len(backends), 5)],
		Pages: pages[:min(len(pages), 5)], Failing: failing[:min(len(failing), 10)],
	}
	d.Period, d.Baseline = a.periodNames()
	tested := slices.Concat(routes, pages)
	d.Verdict = verdict(d, tested)
	d.Notes = a.notes(d, tested, wanted)
	return d
}

func pick[T any](list []T, limit int, keep func(T) bool) []T {
	picked := []T{}
	for _, element := range list {
		if len(picked) < limit && keep(element) {
			picked = append(picked, element)
		}
	}
	return picked
}

func (a *Analysis) periodNames() (period, baseline string) {
	const date, clock = "Mon 2 Jan 2006", "15:04:05"
	p, days := a.period, len(a.daysWithData(a.first))
	period, baseline = p.From.Format(date), "the "+Plural(days, "day")+" before"
	if days == 1 {
		baseline = "the day before"
	}
	switch against := p.Against; {
	case !against.To.IsZero():
		period += ", " + p.From.Format(clock) + " to " + p.To.Format(clock)
		baseline = against.From.In(p.From.Location()).Format("2 Jan "+clock) + " to " + against.To.In(p.From.Location()).Format(clock)
	case !a.oneDay():
		period = p.From.Format("2 Jan") + " to " + p.To.Add(-time.Second).Format("2 Jan 2006")
		days = len(a.daysWithData(a.history.today()))
		baseline = "the weeks before each day"
	case p.To.Before(Day(p.From).To):
		period, baseline = period+" until "+p.To.Format("15:04"), "the same hours of "+baseline
	}
	if days == 0 {
		baseline = ""
	}
	return period, baseline
}

// verdict never says that all is fine, only what was not found.
func verdict(d *Digest, tested []Row) string {
	news := pick(d.Findings, len(d.Findings), (*Finding).IsNews)
	open := pick(d.Findings, len(d.Findings), func(f *Finding) bool { return f.StillOpen })
	var requests, errors uint64
	for _, row := range tested {
		requests, errors = requests+row.Count, errors+row.Errors
	}
	counts := Plural(requests, "request")
	if errors > 0 {
		counts += ", " + Count(float64(errors)) + " failed"
	}
	visible := medianVisible(tested)
	switch {
	case len(news) == 1:
		return news[0].Headline
	case len(news) > 1:
		return fmt.Sprintf("%d findings, the worst: %s", len(news), news[0].Headline)
	case len(open) > 0:
		return fmt.Sprintf("Nothing new; %d still open: %s", len(open), open[0].Headline)
	case len(d.Findings) > 0:
		return "Faster: " + d.Findings[0].Headline
	case requests == 0:
		return "No timings arrived"
	case d.Baseline == "":
		return "Nothing to compare with yet (" + counts + ")"
	case visible == 0:
		return "Too little data to see a slowdown (" + counts + ")"
	case visible > blind/2:
		return fmt.Sprintf("No slowdown found, but under %s would not show (%s)", change.Percent(visible), counts)
	}
	return "No slowdown found (" + counts + ")"
}

// medianVisible returns the smallest slowdown that would have shown for half of the requests, or zero for none.
func medianVisible(rows []Row) float64 {
	var half float64
	for _, row := range rows {
		half += float64(row.Count) / 2
	}
	rows = pick(rows, len(rows), func(r Row) bool { return r.Visible > 0 || r.Changed != "" })
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Visible, b.Visible) })
	for _, row := range rows {
		if half -= float64(row.Count); half <= 0 {
			return row.Visible
		}
	}
	return 0
}

func (a *Analysis) notes(d *Digest, tested []Row, wanted func(service string) bool) []string {
	notes := []string{}
	for _, l := range pick(a.loops, 3, func(l loop) bool { return wanted(l.service) }) {
		notes = append(notes, l.text)
	}
	var recovered, sparse []string
	for _, row := range tested {
		name := row.Subject.Label()
		if len(d.Services) > 1 {
			name += " in " + row.Subject.Service
		}
		switch s := a.statuses[row.Subject]; {
		case s == nil || s.changed != "":
		case s.recovered:
			recovered = append(recovered, name)
		case row.Visible == 0:
			sparse = append(sparse, name+" (none)")
		case row.Visible > blind:
			sparse = append(sparse, name+" ("+change.Percent(row.Visible)+")")
		}
	}
	if len(recovered) > 0 {
		notes = append(notes, "Back to normal: "+List(recovered, 5)+".")
	}
	if visible := medianVisible(tested); visible > 0 {
		notes = append(notes, "For half of all requests, a slowdown of "+change.Percent(visible)+" would have shown.")
	}
	if len(sparse) > 0 && d.Baseline != "" {
		notes = append(notes, "Too little data, with the smallest slowdown that would have shown: "+List(sparse, 5)+".")
	}
	if sampled := pick(a.sampled, len(a.sampled), wanted); len(sampled) > 0 {
		notes = append(notes, "Not tested, because tail sampling biases their figures: "+List(sampled, 5)+".")
	}
	if a.deaf > max(5*time.Minute, a.period.Duration()/100) && a.deaf < a.period.Duration() {
		notes = append(notes, "The collector was not running for "+Span(a.deaf)+" of this period, so timings may be missing.")
	}
	return notes
}
