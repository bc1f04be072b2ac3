package live

import (
	"context"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// longWindows is how many windows make the longer view, in which quiet series gather enough requests.
const longWindows = 10

var watchedKinds = []timing.Kind{timing.Route, timing.Backend, timing.Page}

// A norm is how a series did before.
type norm struct {
	*timing.Stats
	period query.Range
}

// A view is an environment's series over one length of recent time, beside their baseline.
type view struct {
	span             time.Duration
	period, baseline query.Range
	now              map[findings.Subject]query.Row
	usual            map[findings.Subject]norm
	stale            bool // It is to be read again, however recent it is.
}

// A watch is what the built-in rules know about one environment.
type watch struct {
	findings.Reader
	short, long view
	// routine holds the series whose present jump happens every day or week, and until when that is assumed.
	routine map[findings.Subject]time.Time
}

// last returns the range that ends now and begins on a stored boundary, so that no slot is also in the baseline.
func (e *Engine) last(span time.Duration) query.Range {
	return query.Range{From: e.now.Add(-span).Truncate(slot), To: e.now}
}

func (e *Engine) refresh(ctx context.Context, w *watch, v *view) (err error) {
	if !v.stale && v.now != nil && e.now.Sub(v.period.To) < v.span/longWindows && v == &w.long {
		return nil
	}
	period := e.last(v.span)
	if v.now, err = w.Sums(ctx, period, findings.Waited, watchedKinds...); err != nil {
		return err
	}
	v.period = period
	// A baseline changes slowly once it has its full length.
	if !v.stale && v.usual != nil && period.From.Sub(v.baseline.To) < min(e.options.Baseline, e.now.Sub(e.awake))/12 {
		return nil
	}
	baseline := query.Range{From: period.From.Add(-e.options.Baseline), To: period.From}
	rows, err := w.Sums(ctx, baseline, findings.Waited, watchedKinds...)
	if err != nil {
		return err
	}
	usual := make(map[findings.Subject]norm, len(rows))
	for subject, row := range rows {
		usual[subject] = norm{&row.Stats, baseline}
	}
	// An incident must not become its own baseline, nor hide its return.
	for _, r := range e.records {
		if r.Finding.Environment == w.Environment && !r.Accepted && (r.Open() || r.Ended.After(baseline.From)) {
			for _, member := range r.Members {
				if kept, ok := v.usual[member.Subject]; ok {
					usual[member.Subject] = kept
				}
			}
		}
	}
	v.usual, v.baseline, v.stale = usual, baseline, false
	return nil
}

func (v *view) shift(subject findings.Subject, kind findings.Kind, usual norm, c change.Comparison) *findings.Shift {
	s := &findings.Shift{
		Subject: subject, Kind: kind, Before: findings.Summarise(usual.Stats), After: findings.Summarise(&v.now[subject].Stats),
		Baseline: []query.Range{usual.period}, Period: v.period, Since: v.period.From, Sample: pagemetric.SampleLabel(v.now[subject].Series),
	}
	if kind == findings.Slower {
		s.Measure, s.From, s.To = c.Measure, c.Before, c.After
	}
	return s
}
