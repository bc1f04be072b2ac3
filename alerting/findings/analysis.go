package findings

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// maxLocated is how many findings of a day get an onset and a chart, which cost a few queries each.
const maxLocated = 24

// A Period is what to report on.
type Period struct {
	// Range is one or more whole local dates, or the first part of one. With Against it may be any range.
	query.Range
	// Against, when set, is the one range to compare with, in place of the weeks before.
	Against query.Range
	// Length is "week" or "month" when the range is one, or the first part of one.
	Length string
}

// An Analysis holds all that was found in one environment. [Analysis.Digest] gives each reader their part.
type Analysis struct {
	reader   Reader
	period   Period
	size     change.Size
	history  *history
	first    int // The period's first day in the history.
	findings []*Finding
	statuses map[Subject]*status

	rows     []Row
	services []Row
	goals    []Goal
	slowest  []Request
	loops    []loop   // Only when there is no earlier day.
	sampled  []string // The services that are tail-sampled.
	deaf     time.Duration
}

// Analyse reads a period and its history, and finds what changed by at least size.
func (r Reader) Analyse(ctx context.Context, period Period, size change.Size) (*Analysis, error) {
	period.From, period.To = period.From.In(r.Location), period.To.In(r.Location)
	days, first := period.days(r.Location)
	h, err := r.history(ctx, days)
	if err != nil {
		return nil, err
	}
	a := &Analysis{reader: r, period: period, size: size, history: h, first: first}
	if !period.Against.To.IsZero() {
		clear(h.weekend)
	}
	var daily [][]*Finding
	for day := first; day < len(days); day++ {
		found, err := a.find(ctx, h.upTo(day))
		if err != nil {
			return nil, err
		}
		daily = append(daily, found)
	}
	a.findings = mergeDays(daily, days[first:])
	if err := a.locate(ctx); err != nil {
		return nil, err
	}
	return a, a.tabulate(ctx)
}

// days returns the ranges to read, and where the period's own begin among them.
func (p Period) days(zone *time.Location) (days []query.Range, first int) {
	if !p.Against.To.IsZero() {
		return []query.Range{p.Against, p.Range}, 1
	}
	day, history := Day(p.From), historyDays
	if p.To.Before(day.To) {
		day, history = p.Range, historyDays/2 // Parts of days cannot be read from the cheap day tier.
	}
	for back := history; back >= 0; back-- {
		days = append(days, Earlier(day, back, zone))
	}
	for next := Day(Midnight(p.From, 1)); !next.To.After(p.To); next = Day(next.To) {
		days = append(days, next)
	}
	return days, history
}

// find returns the findings of a history's last day.
func (a *Analysis) find(ctx context.Context, h *history) ([]*Finding, error) {
	r := a.reader
	shifts, statuses := h.detect(a.size)
	a.statuses = statuses
	var err error
	if a.period.Against.To.IsZero() {
		if shifts, err = r.confirmByHour(ctx, shifts, a.size); err != nil {
			return nil, err
		}
	}
	// What got quicker while it, or what it calls, fails more is no improvement.
	shifts = slices.DeleteFunc(slices.Clone(shifts), func(s *Shift) bool {
		return s.Kind == Faster && slices.ContainsFunc(shifts, func(e *Shift) bool { return e.Kind == Errors && e.Service == s.Service })
	})
	for _, s := range shifts {
		if s.Kind != Errors {
			statuses[s.Subject].changed = s.family()
		}
	}
	found, err := r.Attribute(ctx, shifts)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, h.onlyMoved)
	for _, more := range []func(context.Context, *history, []*Finding) ([]*Finding, error){r.addInstances, r.addRepeats, r.addNetworks, r.addSilences} {
		if found, err = more(ctx, h, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// onlyMoved reports whether a finding is about a backend alone, whose service spends no more time on it than before
// or whose requests are no slower for it: calls were batched, say, or work went from the service into the query.
func (h *history) onlyMoved(f *Finding) bool {
	if f.Subject.Kind != timing.Backend || f.Kind == Errors || len(f.Routes) > 0 {
		return false
	}
	s := f.lead
	var added, spent, requestsBefore, requestsAfter float64
	for _, t := range h.tracks {
		if t.Service != s.Service || t.Kind != timing.Route {
			continue
		}
		var before, after Summary
		for day, period := range h.days {
			if slices.Contains(s.Baseline, period) {
				before = before.plus(t.samples[day].Summary)
			} else if !period.From.Before(s.Period.From) {
				after = after.plus(t.samples[day].Summary)
			}
		}
		if before.Timed > 0 {
			added, spent = added+(after.Mean()-before.Mean())*after.Timed, spent+after.Seconds
			requestsBefore, requestsAfter = requestsBefore+before.Timed, requestsAfter+after.Timed
		}
	}
	lost := s.lost() * float64(max(s.pooledDays, 1))
	if requestsBefore > 0 && (s.After.Seconds-s.Before.Seconds*requestsAfter/requestsBefore)/lost < 0.25 {
		return true
	}
	// A backend that is a small part of the service's time is lost in its noise, and gets the benefit of the doubt.
	return max(lost, -lost) > spent/8 && added/lost < 0.5
}

// mergeDays makes one finding of each cause that was found on several days of a week or month.
func mergeDays(daily [][]*Finding, days []query.Range) []*Finding {
	if len(daily) == 1 {
		rank(daily[0])
		return daily[0]
	}
	type key struct {
		kind           Kind
		service, cause string
	}
	firsts, seen := map[key]*Finding{}, map[key][]time.Time{}
	for day, found := range daily {
		for _, f := range found {
			k := key{f.Kind, f.Service, f.Cause}
			if firsts[k] == nil {
				firsts[k] = f
			} else {
				firsts[k].SecondsLost += f.SecondsLost
			}
			seen[k] = append(seen[k], days[day].From)
		}
	}
	for k, f := range firsts {
		dates := seen[k]
		sentence := "Found on " + dates[0].Format("Mon 2 Jan")
		if last := dates[len(dates)-1]; len(dates) > 1 {
			sentence += ", and last on " + last.Format("Mon 2 Jan")
		}
		f.Details = append(f.Details, sentence+".")
	}
	merged := slices.Collect(maps.Values(firsts))
	rank(merged)
	return merged
}

// locate takes each service's worst finding first, so that no reader's mail is left without a chart.
func (a *Analysis) locate(ctx context.Context) error {
	var leading, others []*Finding
	for _, f := range a.findings {
		if slices.ContainsFunc(leading, func(l *Finding) bool { return l.Service == f.Service }) {
			others = append(others, f)
		} else {
			leading = append(leading, f)
		}
	}
	for _, f := range slices.Concat(leading, others)[:min(len(a.findings), maxLocated)] {
		if err := a.reader.Locate(ctx, f, a.period.To); err != nil {
			return fmt.Errorf("find when %q began: %w", f.Headline, err)
		}
	}
	return nil
}
