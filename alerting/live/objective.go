package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

// An Objective is a share of requests that must be good over a period. The rest is its budget,
// and it fires when the budget is being spent much faster than the period allows.
type Objective struct {
	Name   string `yaml:"name"` // Empty means one made from the target and the share.
	Target `yaml:",inline"`
	Good   Share `yaml:"good"`
	// Within is how soon a good request ends. Zero means that a good request is one that does not fail.
	Within time.Duration `yaml:"within"`
	// Period is what the budget is for. Zero means 30 days.
	Period time.Duration `yaml:"period"`
}

const day = 24 * time.Hour

// burns lists how much of the budget may go in how long. The last twelfth of that time must
// be as bad, so that an alert ends soon after its cause.
var burns = []struct {
	budget float64
	span   time.Duration
}{{0.02, time.Hour}, {0.05, 6 * time.Hour}, {0.1, 3 * day}}

// minBad keeps a handful of requests on a quiet route from waking anyone.
const minBad = 5

// Validate reports the first mistake in o.
func (o Objective) Validate() error {
	switch {
	case o.Good <= 0 || o.Good >= 1:
		return errors.New("good must be a share below 100%, such as 99.9%")
	case o.Within < 0 || o.period() < 7*day || o.period() > 366*day:
		return errors.New("period must be between 7d and 366d, and within cannot be negative")
	}
	return o.validate()
}

func (o Objective) period() time.Duration { return cmp.Or(o.Period, 30*day) }
func (o Objective) title() string         { return cmp.Or(o.Name, o.label()+": "+o.promise()) }
func (Objective) hold() time.Duration     { return 0 }

func (o Objective) promise() string {
	if o.Within > 0 {
		return o.Good.String() + " within " + change.Time(o.Within.Seconds())
	}
	return o.Good.String() + " without error"
}

func (o Objective) bad(s *timing.Stats) change.Rate {
	if o.Within > 0 {
		return change.Rate{Events: float64(s.Histogram.CountAbove(o.Within)), Count: float64(s.Timed())}
	}
	return change.ErrorRate(s)
}

// burnRate returns how many times faster than allowed s spends the budget.
func (o Objective) burnRate(s *timing.Stats) float64 { return o.bad(s).Share() / float64(1-o.Good) }

func (o Objective) breaches(ctx context.Context, e *Engine) ([]breach, error) {
	kind := findings.Errors
	if o.Within > 0 {
		kind = findings.Slower
	}
	var breaches []breach
	breached := map[query.ID]bool{}
	for _, burn := range burns {
		// The upper bound lets a loose objective fire at all: 90% can burn no faster than tenfold.
		limit := min(max(burn.budget*float64(o.period())/float64(burn.span), 1), 0.9/float64(1-o.Good))
		lately, err := e.recent(ctx, o.Target, burn.span/12)
		if err != nil {
			return nil, err
		}
		burning := map[query.ID]query.Row{}
		for _, row := range lately {
			if o.burnRate(&row.Stats) >= limit && row.Sampling != timing.TailSampled && !breached[row.ID] {
				burning[row.ID] = row
			}
		}
		if len(burning) == 0 {
			continue
		}
		wholes, err := e.recent(ctx, o.Target, burn.span)
		if err != nil {
			return nil, err
		}
		for _, whole := range wholes {
			if row, ok := burning[whole.ID]; ok && o.burnRate(&whole.Stats) >= limit && o.bad(&whole.Stats).Events >= minBad {
				rate := o.burnRate(&whole.Stats)
				text := fmt.Sprintf("the budget of %s is burning %s times too fast over the last %s", o.promise(), change.Calls(rate), findings.Span(burn.span))
				breaches, breached[row.ID] = append(breaches, breach{row, burn.span / 12, rate, text, kind}), true
			}
		}
	}
	return breaches, nil
}

// Goals returns how the objectives of an environment stand at some time, by each service's worst series.
func (o Options) Goals(ctx context.Context, source findings.Source, environment string, at time.Time) ([]findings.Goal, error) {
	var goals []findings.Goal
	for _, objective := range o.Objectives {
		if objective.environment() != environment {
			continue
		}
		rows, err := objective.read(ctx, source, query.Range{From: at.Add(-objective.period()), To: at})
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(rows, func(a, b query.Row) int {
			return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(objective.burnRate(&b.Stats), objective.burnRate(&a.Stats)))
		})
		for _, row := range slices.CompactFunc(rows, func(a, b query.Row) bool { return a.Service == b.Service }) {
			spent, subject := objective.burnRate(&row.Stats), findings.SubjectOf(row.ID)
			goals = append(goals, findings.Goal{
				Subject: subject, Goal: cmp.Or(objective.Name, objective.promise()), Met: spent <= 1,
				Result: fmt.Sprintf("%s: %.5g%% good over %s, %s of the budget spent",
					subject.Label(), 100*(1-objective.bad(&row.Stats).Share()), findings.Span(objective.period()), chart.Ratio.Format(spent)),
			})
		}
	}
	return goals, nil
}
