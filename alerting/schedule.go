package alerting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	scheduleBucket = "report-schedule" // By environment, the last date that was reported.
	reportBucket   = "reports/"        // And the environment. By date.

	// grace lets the timings of a day's last minutes arrive.
	grace = 5 * time.Minute
	// maxCatchUp is how many missed dates are reported after downtime.
	maxCatchUp  = 7
	keepReports = 400
)

// A Report records that the daily report about a date was made.
type Report struct {
	Date        string `json:"date"`
	Environment string `json:"environment"`
	Verdict     string `json:"verdict"`
	Findings    int    `json:"findings"`
}

// Reports lists an environment's past daily reports, newest first. They are made whether or not mail is set up.
func (s *Service) Reports(ctx context.Context, environment string) ([]Report, error) {
	stored, err := state.All[Report](ctx, s.store, reportBucket+cmp.Or(environment, timing.Production))
	reports := make([]Report, 0, len(stored))
	for _, report := range slices.Backward(stored) {
		reports = append(reports, *report)
	}
	return reports, err
}

// A schedule makes one report per local date. It compares dates and not instants, so no change of the clocks can skip or repeat one.
type schedule struct {
	*Service
	clock   time.Duration
	failure error
	retryAt time.Time
	made    map[[2]string]bool // By environment and date, the reports made while an earlier one fails.
}

func (s *Service) newSchedule() *schedule {
	clock, _ := s.options.reportClock() // Validate has passed.
	return &schedule{Service: s, clock: max(clock, grace), made: map[[2]string]bool{}}
}

func (s *schedule) run(ctx context.Context) error {
	now := time.Now().In(s.options.Location)
	if now.Before(s.retryAt) {
		return s.failure
	}
	latest := -1 // In days from today.
	if now.Before(findings.AtClock(now, 0, s.clock)) {
		latest--
	}
	s.failure = nil
	for _, environment := range s.options.environments() {
		if err := s.catchUp(ctx, environment, now, latest); err != nil {
			s.failure, s.retryAt = err, now.Add(5*time.Minute)
		}
	}
	if s.failure == nil {
		clear(s.made)
	}
	return s.failure
}

// catchUp makes the reports that are owed. A date that fails stays owed, and holds up no later one.
func (s *schedule) catchUp(ctx context.Context, environment string, now time.Time, latest int) error {
	date := func(days int) string { return findings.Midnight(now, days).Format(time.DateOnly) }
	last, err := state.Load[string](ctx, s.store, scheduleBucket, environment)
	if err != nil {
		return err
	}
	// The first start owes no report, and a date far ahead was written while the clock was wrong.
	if last == nil || *last > date(2) {
		return state.Save(ctx, s.store, scheduleBucket, environment, date(latest))
	}
	var errs []error
	for days := latest - maxCatchUp + 1; days <= latest; days++ {
		key := [2]string{environment, date(days)}
		if date(days) <= *last {
			continue
		}
		if !s.made[key] {
			if err := s.report(ctx, environment, findings.Midnight(now, days)); err != nil {
				errs = append(errs, fmt.Errorf("%s, %s: %w", environment, date(days), err))
				continue
			}
		}
		if s.made[key] = true; len(errs) > 0 {
			continue
		}
		// A crash just before this repeats the work, but the outbox takes each mail once.
		if err := state.Save(ctx, s.store, scheduleBucket, environment, date(days)); err != nil {
			return err
		}
	}
	return errors.Join(errs...)
}

// report makes a day's report, and that of the week or month that it ends.
func (s *schedule) report(ctx context.Context, environment string, day time.Time) error {
	date, next := day.Format(time.DateOnly), findings.Midnight(day, 1)
	a, err := s.analyseDate(ctx, environment, "day", date)
	if err != nil {
		return err
	}
	if err := s.mailReport(ctx, a, "day "+date, "daily", "findings"); err != nil {
		return err
	}
	d := a.digest(nil)
	if err := state.Save(ctx, s.store, reportBucket+environment, date, Report{date, environment, d.Verdict, len(d.Findings)}); err != nil {
		return err
	}
	for length, ended := range map[string]bool{"week": next.Weekday() == time.Monday, "month": next.Day() == 1} {
		if !ended || !slices.ContainsFunc(s.options.To, func(r Recipient) bool { return r.reports() == length+"ly" }) {
			continue
		}
		if a, err = s.analyseDate(ctx, environment, length, date); err != nil {
			return err
		}
		if err := s.mailReport(ctx, a, length+" "+date, length+"ly"); err != nil {
			return err
		}
	}
	return s.store.Delete(ctx, reportBucket+environment, findings.Midnight(day, -keepReports).Format(time.DateOnly))
}

// mailReport queues a report for the recipients who chose one of some cadences.
func (s *Service) mailReport(ctx context.Context, a analysis, name string, cadences ...string) error {
	for _, recipient := range s.options.Readers(a.environment, nil) {
		d := a.digest(recipient.Services)
		if !slices.Contains(cadences, recipient.reports()) || recipient.reports() == "findings" && !slices.ContainsFunc(d.Findings, (*findings.Finding).IsNews) {
			continue
		}
		message, err := s.writer.Digest(d)
		if err != nil {
			return err
		}
		// One address may be listed twice, for different services.
		if err := s.queueMail(ctx, d.Environment+" "+name, fmt.Sprintf("%q", recipient.Services), recipient.Address, message); err != nil {
			return err
		}
	}
	return nil
}
