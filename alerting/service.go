// Package alerting tells people what got slower and why: a daily report, and live alerts.
//
// A [Service] joins the parts: findings and live decide what to say, letter writes it,
// and outbox delivers it through mailer and webhook. Package change holds the statistics that they share.
package alerting

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/alerting/letter"
	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/mailer"
	"github.com/timetrack/timetrack/alerting/outbox"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/alerting/webhook"
)

// ErrBadRequest marks an error that the caller's arguments caused.
var ErrBadRequest = errors.New("bad request")

const mailChannel = "mail"

// A Service answers for reports and alerts, and sends them while it runs. It is safe for concurrent use.
type Service struct {
	options Options
	source  findings.Source
	store   state.Store
	log     *slog.Logger
	writer  letter.Writer
	mailer  *mailer.Mailer // Nil without an SMTP server.
	hooks   []hook
	outbox  *outbox.Outbox
	engine  *live.Engine

	// analysing admits one analysis at a time, which bounds memory, and guards kept.
	analysing chan struct{}
	kept      map[analysisKey]keptAnalysis

	mu        sync.Mutex
	problems  map[string]string // By job.
	evaluated time.Time         // When the rules last ran without an error.
}

// New loads the state that an earlier process left. Nothing is evaluated or sent until Run.
func New(ctx context.Context, options Options, source findings.Source, store state.Store) (s *Service, err error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	options.Location = cmp.Or(options.Location, time.Local)
	s = &Service{
		options: options, source: source, store: store, log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		writer:    letter.Writer{PublicURL: options.PublicURL, Location: options.Location},
		analysing: make(chan struct{}, 1), kept: map[analysisKey]keptAnalysis{}, problems: map[string]string{},
	}
	channels := map[string]outbox.Channel{}
	if options.SMTP.Server != "" {
		if s.mailer, err = mailer.New(options.SMTP); err != nil {
			return nil, err
		}
		channels[mailChannel] = s.mailer
	}
	for _, w := range options.Webhooks {
		h, _ := w.hook() // Validate has passed.
		s.hooks, channels[h.channel()] = append(s.hooks, h), h.Endpoint
	}
	if s.outbox, err = outbox.Open(ctx, store, channels, s.log); err != nil {
		return nil, err
	}
	s.engine, err = live.Open(ctx, options.Live, s.setting())
	return s, err
}

func (s *Service) setting() live.Setting {
	return live.Setting{Source: s.source, Store: s.store, Environments: s.options.environments(), Location: s.options.Location, Notify: s.notify}
}

// Run evaluates rules, sends reports and delivers until ctx ends. A collector that is not the owner does none of it.
func (s *Service) Run(ctx context.Context) error {
	if !s.options.isOwner() {
		s.log.Info("alerts and mail are left to the collector that sets alerting.owner")
		<-ctx.Done()
		return nil
	}
	var jobs sync.WaitGroup
	every := func(interval time.Duration, name string, job func(context.Context) error) {
		jobs.Go(func() { s.repeat(ctx, interval, name, job) })
	}
	jobs.Go(func() { s.outbox.Run(ctx) })
	every(s.options.Live.Interval(), "Live alerts", s.evaluate)
	every(15*time.Second, "The daily report", s.newSchedule().run)
	every(time.Minute, "Alertmanager", s.remindAlertmanagers)
	every(time.Minute, "Rules", s.checkRules)
	if watchdog, err := webhook.Parse(s.options.Ping); err == nil {
		every(s.options.Live.Interval(), "The ping", s.newPinger(watchdog))
	}
	jobs.Wait()
	return nil
}

// repeat runs a job until ctx ends, and keeps its latest error for Health.
func (s *Service) repeat(ctx context.Context, interval time.Duration, name string, job func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if err := job(ctx); ctx.Err() == nil {
			s.noteProblem(name, err)
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (s *Service) noteProblem(job string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		delete(s.problems, job)
	} else if problem := job + ": " + err.Error(); s.problems[job] != problem {
		s.problems[job] = problem
		s.log.Warn(problem)
	}
}

// Health is the state of alerting itself.
type Health struct {
	Owner          bool          `json:"owner"`
	MailConfigured bool          `json:"mail_configured"`
	Delivery       outbox.Health `json:"delivery"`
	// Problems names the rules that match nothing, and the jobs that are failing.
	Problems []string `json:"problems"`
}

// Health reports what keeps reports and alerts from reaching people.
func (s *Service) Health() Health {
	health := Health{Owner: s.options.isOwner(), MailConfigured: s.mailer != nil, Delivery: s.outbox.Health(), Problems: []string{}}
	if s.options.Owner == nil && !health.Owner {
		health.Problems = append(health.Problems, "This collector is part of a fleet, and sends no alerts or mail. Set alerting.owner to true on one collector and to false on the others.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	health.Problems = append(health.Problems, slices.Sorted(maps.Values(s.problems))...)
	return health
}
