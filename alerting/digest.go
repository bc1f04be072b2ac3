package alerting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// Digest returns the report about a date such as "2027-01-31": yesterday's when that is empty,
// or today's so far if there is nothing earlier. An empty environment means production, and an empty service all.
func (s *Service) Digest(ctx context.Context, environment, service, date string) (*findings.Digest, error) {
	return s.DigestOver(ctx, environment, service, "day", date)
}

// DigestOver is like Digest, for the "day", "week" or "month" that holds the date.
func (s *Service) DigestOver(ctx context.Context, environment, service, length, date string) (*findings.Digest, error) {
	if service == "" {
		return s.digest(ctx, environment, length, date, nil)
	}
	return s.digest(ctx, environment, length, date, []string{service})
}

// period returns the day, week or month that holds a date, as far as it has passed.
func (s *Service) period(length, date string) (findings.Period, error) {
	now := time.Now().In(s.options.Location)
	at := findings.Midnight(now, -1)
	switch parsed, err := time.Parse(time.DateOnly, date); {
	case date == "today":
		at = now
	case date == "" || date == "yesterday":
	case err != nil || parsed.Year() < 1971:
		return findings.Period{}, fmt.Errorf("%w: %.32q is not a date such as 2027-01-31, today or yesterday", ErrBadRequest, date)
	default:
		at = time.Date(parsed.Year(), parsed.Month(), parsed.Day(), 12, 0, 0, 0, now.Location())
	}
	period := findings.Period{Range: findings.Day(at)}
	if !period.From.Before(now) {
		return period, fmt.Errorf("%w: %s has not begun in %s", ErrBadRequest, date, now.Location())
	}
	switch length {
	case "", "day":
	case "week": // From Monday.
		period.Length = length
		period.From = findings.Midnight(at, -(int(at.Weekday())+6)%7)
		period.To = findings.Midnight(period.From, 7)
	case "month":
		period.Length = length
		period.From = findings.Midnight(at, 1-at.Day())
		period.To = findings.Midnight(time.Date(at.Year(), at.Month()+1, 1, 12, 0, 0, 0, at.Location()), 0)
	default:
		return period, fmt.Errorf("%w: the period %.32q is not day, week or month", ErrBadRequest, length)
	}
	if today := findings.Midnight(now, 0); period.To.After(now) && period.From.Before(today) {
		period.To = today
	} else if period.To.After(now) {
		period.To = now
	}
	return period, nil
}

func (s *Service) digest(ctx context.Context, environment, length, date string, services []string) (*findings.Digest, error) {
	a, err := s.analyseDate(ctx, cmp.Or(environment, timing.Production), length, date)
	if err != nil {
		return nil, err
	}
	d := a.digest(services)
	if date == "" && d.IsBlank() { // Whoever began today has no yesterday.
		if today, err := s.digest(ctx, environment, length, "today", services); err != nil || !today.IsBlank() {
			return today, err
		}
	}
	return d, nil
}

func (s *Service) analyseDate(ctx context.Context, environment, length, date string) (analysis, error) {
	period, err := s.period(length, date)
	if err != nil {
		return analysis{}, err
	}
	return s.analyse(ctx, environment, period)
}

// An analysis adds to the findings what only the configuration knows.
type analysis struct {
	*findings.Analysis
	environment string
	objectives  []findings.Goal
	unmatched   live.UnmatchedRules
	events      events
}

func (a analysis) digest(services []string) *findings.Digest {
	d := a.Digest(services...)
	for _, goal := range a.objectives {
		if len(services) == 0 || slices.Contains(services, goal.Subject.Service) {
			d.Goals = append(d.Goals, goal)
		}
	}
	if d.Baseline == "" {
		a.events.addTo(d, services)
	}
	d.Notes = append(d.Notes, a.unmatched.Sentences(services...)...)
	return d
}

type analysisKey struct {
	environment, length string
	from, to, against   int64
}

type keptAnalysis struct {
	analysis
	until time.Time
}

// analyse reuses only results that were slow to make, and for so long that repeating them costs a sixtieth of a processor.
func (s *Service) analyse(ctx context.Context, environment string, period findings.Period) (analysis, error) {
	if environment == query.AllEnvironments {
		return analysis{}, fmt.Errorf("%w: a report is about one environment", ErrBadRequest)
	}
	select {
	case s.analysing <- struct{}{}:
		defer func() { <-s.analysing }()
	case <-ctx.Done():
		return analysis{}, ctx.Err()
	}
	began := time.Now()
	maps.DeleteFunc(s.kept, func(_ analysisKey, kept keptAnalysis) bool { return kept.until.Before(began) || len(s.kept) > 3 })
	key := analysisKey{environment, period.Length, period.From.Unix(), period.To.Unix() / 60, period.Against.From.Unix()}
	if kept, ok := s.kept[key]; ok {
		return kept.analysis, nil
	}
	a, err := s.analyseAnew(ctx, environment, period)
	if took := time.Since(began); err == nil && took > time.Second/2 {
		s.kept[key] = keptAnalysis{a, time.Now().Add(min(60*took, 5*time.Minute))}
	}
	return a, err
}

func (s *Service) analyseAnew(ctx context.Context, environment string, period findings.Period) (a analysis, err error) {
	a.environment = environment
	reader := findings.Reader{Source: s.source, Environment: environment, Location: s.options.Location}
	size := change.Size{Relative: float64(s.options.Findings.SlowerBy), Absolute: s.options.Findings.Added}
	if a.Analysis, err = reader.Analyse(ctx, period, size); err != nil {
		return a, err
	}
	if a.objectives, err = s.options.Live.Goals(ctx, s.source, environment, period.To); err != nil {
		return a, err
	}
	if a.events, err = s.readEvents(ctx, reader, period.Range); err != nil {
		return a, err
	}
	a.unmatched, err = s.options.Live.Unmatched(ctx, s.source, time.Now())
	return a, err
}

// A Comparison asks for a report of one period against another, such as the minutes after a deploy against those before.
type Comparison struct {
	Environment          string // Empty means production.
	BeforeFrom, BeforeTo time.Time
	From, To             time.Time
}

// SendComparison queues such a report for every recipient of that environment's reports.
func (s *Service) SendComparison(ctx context.Context, c Comparison) error {
	// The store keeps ten-second slots. The one that holds the change belongs to neither side.
	const slot = 10 * time.Second
	period := findings.Period{
		Range:   query.Range{From: c.From.Add(slot - 1).Truncate(slot), To: c.To},
		Against: query.Range{From: c.BeforeFrom, To: c.BeforeTo.Truncate(slot)},
	}
	if period.Duration() <= 0 || period.Against.Duration() <= 0 {
		return fmt.Errorf("%w: both periods must reach over a whole ten seconds of the clock", ErrBadRequest)
	}
	if s.mailer == nil || !s.options.isOwner() {
		return errors.New("this collector sends no mail")
	}
	environment := cmp.Or(c.Environment, timing.Production)
	a, err := s.analyse(ctx, environment, period)
	if err != nil {
		return err
	}
	return s.mailReport(ctx, a, "comparison "+c.To.Format(time.RFC3339), "daily", "findings", "weekly", "monthly")
}
