package alerting

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/mailer"
	"github.com/timetrack/timetrack/alerting/outbox"
	"github.com/timetrack/timetrack/alerting/webhook"
)

// Alerts returns the open alerts and then those that ended in the last week, newest first.
func (s *Service) Alerts() []live.Alert { return s.engine.Alerts(time.Now()) }

// Mutes returns the mutes in force.
func (s *Service) Mutes() []live.Mute { return s.engine.Mutes() }

// Mute keeps matching alerts from being sent until some time. A zero Until lifts the mute.
func (s *Service) Mute(ctx context.Context, mute live.Mute) error {
	if !s.options.isOwner() {
		return fmt.Errorf("%w: alerts are muted on the collector that owns them", ErrBadRequest)
	}
	return s.engine.Mute(ctx, mute)
}

func (s *Service) evaluate(ctx context.Context) error {
	// Without its monotonic reading, the time shows a suspended machine as the gap that it is.
	if err := s.engine.Evaluate(ctx, time.Now().Round(0)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.evaluated = time.Now()
	return nil
}

func (s *Service) checkRules(ctx context.Context) error {
	unmatched, err := s.options.Live.Unmatched(ctx, s.source, time.Now())
	if sentences := unmatched.Sentences(); len(sentences) > 0 {
		return errors.New(strings.Join(sentences, " "))
	}
	return err
}

// newPinger returns a job that pings once a minute, but only while the rules run: a collector that cannot alert is not alive.
func (s *Service) newPinger(watchdog *webhook.Endpoint) func(context.Context) error {
	var pinged time.Time
	return func(ctx context.Context) error {
		s.mu.Lock()
		evaluated := s.evaluated
		s.mu.Unlock()
		if !evaluated.After(pinged) || time.Since(pinged) < 55*time.Second {
			return nil
		}
		err := watchdog.Ping(ctx)
		if err == nil {
			pinged = time.Now()
		}
		return err
	}
}

// notify queues alerts that began, spread or ended. Each recipient gets one mail for all that happened together.
func (s *Service) notify(ctx context.Context, alerts []live.Alert) error {
	for _, a := range alerts {
		s.log.Info("alert", "rule", a.Rule, "service", a.Finding.Service, "open", a.Open(), "what", a.Finding.Headline)
	}
	for _, recipient := range s.options.To {
		wanted := slices.DeleteFunc(slices.Clone(alerts), func(a live.Alert) bool { return !recipient.isDue(a) })
		if len(wanted) == 0 || recipient.Alerts != nil && !*recipient.Alerts {
			continue
		}
		message, err := s.writer.Alerts(wanted)
		if err != nil {
			return err
		}
		if err := s.queueMail(ctx, "alerts", event(wanted...), recipient.Address, message); err != nil {
			return err
		}
	}
	for _, h := range s.hooks {
		for _, a := range alerts {
			if !h.isDue(a) {
				continue
			}
			notice := s.writer.Notice(a)
			body, err := h.format(notice)
			if err != nil {
				return err
			}
			envelope := outbox.Envelope{Topic: "alerts", Event: event(a), Channel: h.channel(), To: h.channel(), Subject: notice.Title}
			if err := s.outbox.Add(ctx, envelope, body); err != nil {
				return err
			}
		}
	}
	return nil
}

// event is the same whenever the same news is told, so that the outbox takes it once.
func event(alerts ...live.Alert) string {
	sum := sha256.New()
	for _, a := range alerts {
		fmt.Fprintln(sum, a.ID, a.Open())
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

func (s *Service) queueMail(ctx context.Context, topic, event, to string, message mailer.Message) error {
	wire, err := s.mailer.Encode(to, message)
	if err != nil {
		return err
	}
	return s.outbox.Add(ctx, outbox.Envelope{Topic: topic, Event: event, Channel: mailChannel, To: to, Subject: message.Subject}, wire)
}

// remindAlertmanagers posts the open alerts again, or an Alertmanager would end them by itself.
func (s *Service) remindAlertmanagers(ctx context.Context) error {
	var errs []error
	for _, h := range s.hooks {
		for _, a := range s.Alerts() {
			if h.kind != alertmanager || !a.Open() || !a.MutedUntil.IsZero() || !h.wasTold(a) {
				continue
			}
			body, err := h.format(s.writer.Notice(a))
			if err == nil {
				err = h.Deliver(ctx, "", body)
			}
			if err != nil {
				errs = append(errs, err)
				break
			}
		}
	}
	return errors.Join(errs...)
}
