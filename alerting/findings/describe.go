package findings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

func (r Reader) describe(g *group) *Finding {
	lead := g.lead()
	f := r.NewFinding(lead.Kind, lead.Subject, lead.cause.label())
	f.SecondsLost, f.StillOpen, f.Shifts, f.lead = g.lost(), g.stillOpen(), slices.Concat(g.tiers...), lead
	var operations []string
	for _, s := range f.Shifts {
		f.Services = appendNew(f.Services, s.Service)
		if s.cause.service == "" && s.cause.backend == lead.cause.backend {
			operations = appendNew(operations, s.cause.name)
		}
		if s.Subject.Kind == timing.Backend {
			continue
		}
		f.Routes = appendNew(f.Routes, s.Name)
		if s.Service != lead.Service {
			f.others = append(f.others, s.Label()+" in "+s.Service)
		} else if s != lead {
			f.others = append(f.others, s.Label())
		}
	}
	if len(operations) > 1 && lead.cause.service == "" {
		f.Cause = lead.cause.backend
	}
	f.tell(lead)
	return f
}

// tell words a finding by one shift.
func (f *Finding) tell(s *Shift) {
	f.Headline, f.Details = s.headline(f.Cause, len(f.others)), s.details()
	if len(s.explanation.Parts) > 0 {
		f.Explanation = &s.explanation
	}
	if len(f.others) > 0 {
		f.Details = append(f.Details, "Also affected: "+List(f.others, 5)+".")
	}
}

func (s *Shift) headline(cause string, others int) string {
	text := s.Label()
	switch {
	case s.Kind == Errors:
		text += " fails " + chart.Ratio.Format(s.After.Errors.Share()) + " of the time"
	case s.Measure == change.P95 || s.Measure == change.P99 || (s.After.Mean()-s.Before.Mean())*(s.To-s.From) <= 0:
		text += fmt.Sprintf(" %s %s (%s)", s.Measure, change.SignedTime(s.To-s.From), change.Percent(s.To/s.From-1))
	default:
		text += fmt.Sprintf(" %s (%s)", change.SignedTime(s.After.Mean()-s.Before.Mean()), change.Percent(s.After.Mean()/s.Before.Mean()-1))
	}
	if s.Kind == Drift {
		text += " over weeks"
	}
	if others > 0 {
		text += fmt.Sprintf(" and %d more", others)
	}
	switch {
	case cause == s.Label() || s.Subject.Kind == timing.Backend:
		return text
	case s.cause.isNew:
		return text + ", from " + cause + ", which is new"
	case s.cause.calls && s.Kind == Faster:
		return text + ", from fewer calls to " + cause
	case s.cause.calls && s.explanation.Parts[0].Caller != "":
		return text + ", from " + s.explanation.Parts[0].Caller + " calling " + cause
	case s.cause.calls:
		return text + ", from more calls to " + cause
	}
	return text + ", from " + cause
}

func (s *Shift) details() []string {
	over := ""
	if s.version != "" {
		over = " of the new version"
	} else if s.pooledDays > 1 {
		over = fmt.Sprintf(" of the last %.0f days", s.Period.Duration().Hours()/24)
	}
	if s.Kind == Errors {
		usual := "none"
		if s.Before.Errors.Events > 0 {
			usual = chart.Ratio.Format(s.Before.Errors.Share())
		}
		return []string{fmt.Sprintf("%s of %s failed; usually %s do.", Count(s.After.Errors.Events), Plural(s.After.Errors.Count, s.unit())+over, usual)}
	}
	figures := fmt.Sprintf("Mean %s → %s", change.Time(s.Before.Mean()), change.Time(s.After.Mean()))
	if s.Measure != change.Mean {
		figures += fmt.Sprintf(", %s %s → %s", s.Measure, change.Time(s.From), change.Time(s.To))
	}
	details := []string{figures + ", over " + Plural(s.After.Timed, s.unit()) + over + "."}
	if s.Sample != "" {
		details = append(details, "The views and the time lost are those of a "+s.Sample+".")
	}
	return details
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func (s Subject) unit() string {
	switch s.Kind {
	case timing.Backend:
		return "call"
	case timing.Page:
		return "view"
	default:
		return "request"
	}
}

// Count writes a number of things briefly, such as "12.3k".
func Count(n float64) string { return chart.Count.Format(n) }

// Plural writes a number with its noun, such as "3 routes".
func Plural[N int | uint64 | float64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(float64(n)) + " " + noun
}

// List joins the first few names, and counts the others.
func List(names []string, limit int) string {
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}

// Span writes a length of time for people, such as "5 min".
func Span(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d == time.Hour:
		return "1 h"
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return change.Calls(d.Hours()) + " h"
	}
	return change.Calls(d.Hours()/24) + " days"
}

// Clock writes a time, with its date unless that is the date of the period's end.
func (r Reader) Clock(t, end time.Time) string {
	if t = t.In(r.Location); t.Before(Midnight(end.Add(-time.Second).In(r.Location), 0)) {
		return t.Format("Mon 2 Jan 15:04")
	}
	return t.Format("15:04")
}

func appendNew(list []string, name string) []string {
	if slices.Contains(list, name) {
		return list
	}
	return append(list, name)
}
