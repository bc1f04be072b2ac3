package findings

import (
	"context"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A Source answers questions about stored timings. A [query.Querier] is one.
type Source interface {
	Totals(ctx context.Context, selection query.Select) (query.Totals, error)
	Timeline(ctx context.Context, selection query.Select, step time.Duration) (query.Timeline, error)
	Deploys(ctx context.Context, scope query.Scope) ([]query.Deploy, error)
	Examples(ctx context.Context, scope query.Scope, route string) ([]query.Example, error)
	Senders(ctx context.Context) ([]query.Sender, error)
	Uptime(ctx context.Context, period query.Range) ([]query.Range, error)
}

// A Reader asks a Source about one environment.
type Reader struct {
	Source
	Environment string
	Location    *time.Location // The zone of dates and of times in sentences.
}

// Scope returns the scope of a query about one service, or about all when that is empty.
func (r Reader) Scope(service string, period query.Range) query.Scope {
	return query.Scope{Service: service, Environment: r.Environment, From: period.From, To: period.To}
}

// Sums returns the totals of the series of some kinds that keep accepts, without breakdowns. A nil keep accepts all.
func (r Reader) Sums(ctx context.Context, period query.Range, keep func(Subject) bool, kinds ...timing.Kind) (map[Subject]query.Row, error) {
	return r.sums(ctx, r.selection(period, keep, kinds...))
}

func (r Reader) sums(ctx context.Context, selection query.Select) (map[Subject]query.Row, error) {
	totals, err := r.Totals(ctx, selection)
	if err != nil {
		return nil, err
	}
	rows := make(map[Subject]query.Row, len(totals.Rows))
	for _, row := range totals.Rows {
		rows[SubjectOf(row.ID)] = row
	}
	return rows, nil
}

func (r Reader) selection(period query.Range, keep func(Subject) bool, kinds ...timing.Kind) query.Select {
	return query.Select{Scope: r.Scope("", period), Kinds: kinds, Match: func(id query.ID) bool {
		return id.By == "" && (keep == nil || keep(SubjectOf(id)))
	}}
}

// Only returns the selection of one subject's series.
func (r Reader) Only(subject Subject, period query.Range) query.Select {
	selection := r.selection(period, func(s Subject) bool { return s == subject }, subject.Kind)
	selection.Service, selection.Name = subject.Service, subject.Name
	return selection
}

// LastSender returns the sender of a service that was heard last, or nil if it has only beacons or OTLP.
func (r Reader) LastSender(senders []query.Sender, service string) (last *query.Sender) {
	for i, sender := range senders {
		if sender.Service == service && sender.Environment == r.Environment && (last == nil || sender.Last.After(last.Last)) {
			last = &senders[i]
		}
	}
	return last
}

// Listened returns for how much of a period the collector was running.
func (r Reader) Listened(ctx context.Context, period query.Range) (time.Duration, error) {
	runs, err := r.Uptime(ctx, period)
	var sum time.Duration
	for _, run := range runs {
		sum += max(0, min(run.To.Sub(period.From), period.Duration())-max(run.From.Sub(period.From), 0))
	}
	return sum, err
}

// SubjectOf returns the subject of a series.
func SubjectOf(id query.ID) Subject {
	return Subject{Service: id.Service, Kind: id.Kind, Name: id.Name, Detail: id.Detail}
}

// Testable reports whether a series is one thing, whose figures are not biased by sampling.
func Testable(row query.Row) bool {
	name := row.Name
	return row.Sampling != timing.TailSampled && name != timing.Other && name != timing.Background && name != timing.Unmatched
}
