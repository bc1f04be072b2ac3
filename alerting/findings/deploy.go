package findings

import (
	"context"
	"math"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// narrow tells a finding by the stretch since its deploy. Old requests in its period understate the change, and new
// ones in its baseline hide that a function is new. The step is one that the store can tell apart there.
func (r Reader) narrow(ctx context.Context, f *Finding, stretch query.Range, step time.Duration) error {
	s, needed := *f.lead, f.lead.Measure.MinCount()
	s.Baseline = nil
	switch lead := f.lead; {
	case lead.Period.Duration() <= time.Hour: // Both versions may be serving still, so only the new one counts.
		s.version = f.Version
		for _, period := range lead.Baseline {
			if until := stretch.From.Truncate(step); until.Before(period.To) {
				period.To = until
			}
			if period.Duration() > 0 {
				s.Baseline = append(s.Baseline, period)
			}
		}
	case lead.shape != nil && stretch.From.After(lead.Period.From): // A day's hours are compared with the same hours.
		s.Period, needed = stretch, max(needed, change.Mean.MinCount())
		for _, day := range lead.Baseline {
			s.Baseline = append(s.Baseline, Earlier(stretch, int(math.Round(lead.Period.From.Sub(day.From).Hours()/24)), r.Location))
		}
	default:
		return nil
	}
	var before, after timing.Stats
	for _, need := range r.needsOf([]*Shift{&s}, subjectOf) {
		sum := &before
		if need.isAfter(&s) {
			sum = &after
		}
		totals, err := r.Totals(ctx, need.Select)
		if err != nil {
			return err
		}
		for _, row := range totals.Rows {
			sum.Merge(&row.Stats)
		}
	}
	s.Before, s.After = Summarise(&before), Summarise(&after)
	if s.Kind == Errors {
		needed = 1
	} else {
		s.From, s.To = s.Measure.Of(&before).Seconds(), s.Measure.Of(&after).Seconds()
	}
	// The deploy may be a coincidence, and then the new version alone shows less than all did together.
	if min(s.Before.Timed, s.After.Timed) < needed || s.lost()/f.lead.lost() < 0.5 {
		return nil
	}
	if err := r.explain(ctx, []*Shift{&s}); err != nil {
		return err
	}
	if keyOf(&s) != keyOf(f.lead) {
		f.Cause = s.cause.label()
	}
	f.tell(&s)
	return nil
}
