package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/alerting/state"
)

// A Setting is what an Engine works with.
type Setting struct {
	Source findings.Source
	Store  state.Store
	// Environments are those that the built-in rules watch.
	Environments []string
	Location     *time.Location
	// Notify is given the alerts that have just begun, reached further services, or ended.
	// After an error or a crash it is given exactly the same again, before any later news.
	Notify func(ctx context.Context, alerts []Alert) error
}

// An Engine evaluates rules and keeps their alerts. Evaluate must not overlap with itself; the other methods may.
type Engine struct {
	options Options
	setting Setting
	source  findings.Source

	now      time.Time
	awake    time.Time // Since when evaluations have followed each other without a gap.
	watches  []*watch
	records  []*record
	news     []Alert // Stored, and not yet known to be announced.
	readings map[readingKey]reading
	// since holds when each streak began. What an evaluation does not find again drops out.
	since, sinceBefore map[streak]time.Time

	mu     sync.Mutex
	listed []Alert
	mutes  []Mute
}

// Open loads the alerts and mutes that an earlier process left.
func Open(ctx context.Context, options Options, setting Setting) (*Engine, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	e := &Engine{options: options.withDefaults(), setting: setting, source: setting.Source, readings: map[readingKey]reading{}}
	for _, environment := range setting.Environments {
		e.watches = append(e.watches, &watch{
			Reader: e.reader(environment), routine: map[findings.Subject]time.Time{},
			short: view{span: e.options.Window}, long: view{span: longWindows * e.options.Window},
		})
	}
	return e, e.load(ctx)
}

func (e *Engine) reader(environment string) findings.Reader {
	return findings.Reader{Source: e.source, Environment: environment, Location: e.setting.Location}
}

// Evaluate judges the time up to now, stores what changed, and passes it to Notify. A rule that fails keeps no other from running.
func (e *Engine) Evaluate(ctx context.Context, now time.Time) error {
	if gap := now.Sub(e.now); gap < 0 || gap > max(3*e.options.Every, e.options.Window) {
		e.awake, e.since = now, nil
		clear(e.readings)
		for _, w := range e.watches {
			w.long.now, w.long.usual, w.short.usual = nil, nil, nil
		}
	}
	e.now, e.sinceBefore, e.since = now, e.since, map[streak]time.Time{}
	var errs []error
	for _, w := range e.watches {
		errs = append(errs, e.watchBuiltIn(ctx, w))
	}
	for _, rule := range e.options.userRules() {
		if err := e.watchRule(ctx, rule); err != nil {
			errs = append(errs, fmt.Errorf("rule %q: %w", rule.title(), err))
		}
	}
	e.endOrphans()
	return errors.Join(append(errs, e.commit(ctx))...)
}

func (e *Engine) watchBuiltIn(ctx context.Context, w *watch) error {
	if err := errors.Join(e.refresh(ctx, w, &w.short), e.refresh(ctx, w, &w.long)); err != nil {
		return err
	}
	maps.DeleteFunc(w.routine, func(_ findings.Subject, until time.Time) bool { return until.Before(e.now) })
	var errs []error
	if e.options.on(ErrorsRule) {
		errs = append(errs, e.watchJumps(ctx, w, ErrorsRule, e.failures(w)))
	}
	if e.options.on(LatencyRule) {
		errs = append(errs, e.watchJumps(ctx, w, LatencyRule, e.slowdowns(w)))
	}
	if e.options.on(StuckRule) {
		errs = append(errs, e.watchStuck(ctx, w))
	}
	if e.options.on(SilenceRule) {
		errs = append(errs, e.watchSilence(ctx, w))
	}
	return errors.Join(errs...)
}

// A streak is something that may go on from one evaluation to the next: a rule's breach in an environment, or an alert's calm.
type streak struct {
	what, where string
	subject     findings.Subject
}

// lasted notes that a streak goes on, and returns for how long it has.
func (e *Engine) lasted(key streak) time.Duration {
	since, ok := e.sinceBefore[key]
	if !ok {
		since = e.now
	}
	e.since[key] = since
	return e.now.Sub(since)
}

// A signal says that a rule's condition holds for a service.
type signal struct {
	service  string
	describe func() (*findings.Finding, error) // Returns a finding even with an error.
}

// follow opens and ends a rule's alerts, one per service, as signals come and go.
func (e *Engine) follow(rule, environment string, hold time.Duration, signals []signal) error {
	open := e.open(rule, environment)
	for _, r := range open {
		if !slices.ContainsFunc(signals, func(s signal) bool { return s.service == r.Finding.Service }) {
			e.calm(r, 2*e.options.Window, "The condition no longer holds.")
		}
	}
	var errs []error
	for _, s := range signals {
		if !slices.ContainsFunc(open, func(r *record) bool { return r.Finding.Service == s.service }) &&
			e.lasted(streak{rule, environment, findings.Subject{Service: s.service}}) >= hold {
			f, err := s.describe()
			e.raise(rule, f, "")
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// endOrphans ends the alerts that nothing watches any more, after a change of configuration.
func (e *Engine) endOrphans() {
	for _, r := range e.records {
		environment := r.Finding.Environment
		watched := r.BuiltIn() && e.options.on(r.Rule) && slices.Contains(e.setting.Environments, environment) ||
			slices.ContainsFunc(e.options.userRules(), func(rule userRule) bool {
				return rule.title() == r.Rule && rule.target().environment() == environment
			})
		if r.Open() && !watched {
			e.end(r, e.now, "Its rule was removed.")
		}
	}
}
