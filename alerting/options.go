package alerting

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/mailer"
	"github.com/timetrack/timetrack/alerting/webhook"
	"github.com/timetrack/timetrack/tracker/timing"
)

// Options configures a Service. With the zero value, findings and alerts show on the pages and nothing is sent.
type Options struct {
	SMTP mailer.Options `yaml:"smtp"`
	To   []Recipient    `yaml:"to"`
	// ReportAt is the local time of day of the report about the day before. Empty means "07:00".
	ReportAt string `yaml:"report_at"`
	// Findings sets how large a change must be for a report to mention it.
	Findings Sensitivity  `yaml:"findings"`
	Live     live.Options `yaml:"live"`
	Webhooks []Webhook    `yaml:"webhooks"`
	// Ping is an address that is requested every minute while alerts are being evaluated.
	Ping string `yaml:"ping"`
	// Owner says whether this collector runs alerts and sends mail. Nil means that it does, unless it is InFleet.
	Owner *bool `yaml:"owner"`

	InFleet   bool           `yaml:"-"` // Other collectors answer for the same timings.
	PublicURL string         `yaml:"-"` // Where links lead.
	Location  *time.Location `yaml:"-"` // Must be the store's. Nil means time.Local.
	Logger    *slog.Logger   `yaml:"-"` // Nil means stay silent.
}

// Sensitivity is the least change that a report mentions. It must be both.
type Sensitivity struct {
	SlowerBy live.Share    `yaml:"slower_by"` // Zero means 10%.
	Added    time.Duration `yaml:"added"`     // To the mean request. Zero means 2 ms.
}

// An Interest limits what a recipient or a webhook is sent.
type Interest struct {
	Services []string `yaml:"services"` // Empty means all.
	// Environments that are named anywhere are watched. Empty means production, and the user's own rules in any.
	Environments []string `yaml:"environments"`
}

func (i Interest) environments() []string {
	if len(i.Environments) == 0 {
		return []string{timing.Production}
	}
	return i.Environments
}

// covers reports whether an alert is of interest by way of some of its services.
func (i Interest) covers(a live.Alert, services []string) bool {
	inEnvironment := slices.Contains(i.environments(), a.Finding.Environment) || len(i.Environments) == 0 && !a.BuiltIn()
	return inEnvironment && slices.ContainsFunc(services, func(s string) bool { return len(i.Services) == 0 || slices.Contains(i.Services, s) })
}

func (i Interest) wasTold(a live.Alert) bool { return i.covers(a, a.Told) }

// isDue reports whether an alert is to be sent: once when it becomes of interest, and then when it ends.
func (i Interest) isDue(a live.Alert) bool {
	if a.Open() {
		return i.covers(a, a.Finding.Services) && !i.wasTold(a)
	}
	return i.wasTold(a)
}

// A Recipient gets reports and alerts by mail. In a config file, a bare address stands for one.
type Recipient struct {
	Address  string `yaml:"address"`
	Interest `yaml:",inline"`
	// Reports is "daily", "weekly", "monthly", "findings" (daily, when there is a new one) or "never". Empty means daily.
	Reports string `yaml:"reports"`
	// Alerts says whether live alerts are mailed too. Nil means that they are.
	Alerts *bool `yaml:"alerts"`
}

// UnmarshalText reads a bare address.
func (r *Recipient) UnmarshalText(text []byte) error {
	*r = Recipient{Address: strings.TrimSpace(string(text))}
	return r.Validate()
}

// Validate reports the first mistake in r.
func (r Recipient) Validate() error {
	if !slices.Contains([]string{"daily", "weekly", "monthly", "findings", "never"}, r.reports()) {
		return fmt.Errorf("reports: %q is not daily, weekly, monthly, findings or never", r.Reports)
	}
	_, err := mailer.ParseAddress(r.Address)
	return err
}

func (r Recipient) reports() string { return cmp.Or(strings.ToLower(r.Reports), "daily") }

// A Webhook gets live alerts. Exactly one of its addresses is set.
type Webhook struct {
	Slack string `yaml:"slack"`
	Teams string `yaml:"teams"`
	// Alertmanager is its base address, such as http://alertmanager:9093.
	Alertmanager string `yaml:"alertmanager"`
	Interest     `yaml:",inline"`
}

// Validate reports the first mistake in w.
func (w Webhook) Validate() error {
	_, err := w.hook()
	return err
}

// A hook is a Webhook that is ready for use.
type hook struct {
	Interest
	*webhook.Endpoint
	kind   string
	format func(webhook.Notice) ([]byte, error)
}

const alertmanager = "alertmanager"

func (w Webhook) hook() (h hook, err error) {
	address := w.Slack + w.Teams + w.Alertmanager
	switch h.Interest = w.Interest; {
	case address != "" && address == w.Slack:
		h.kind, h.format = "slack", webhook.Slack
	case address != "" && address == w.Teams:
		h.kind, h.format = "teams", webhook.Teams
	case address != "" && address == w.Alertmanager:
		const path = "/api/v2/alerts"
		h.kind, h.format, address = alertmanager, webhook.Alertmanager, strings.TrimSuffix(strings.TrimRight(address, "/"), path)+path
	default:
		return h, errors.New("give exactly one of slack, teams and alertmanager")
	}
	if h.Endpoint, err = webhook.Parse(address); err != nil {
		return h, fmt.Errorf("%s: %w", h.kind, err)
	}
	return h, nil
}

func (h hook) channel() string { return h.kind + " " + h.String() }

// Validate reports the mistakes in o.
func (o Options) Validate() error {
	_, err := o.reportClock()
	errs := []error{err, o.Live.Validate()}
	switch {
	case len(o.To) > 0 && o.SMTP.Server == "":
		errs = append(errs, errors.New("to names recipients, but smtp names no server"))
	case len(o.To) == 0 && o.SMTP != mailer.Options{}:
		errs = append(errs, errors.New("smtp names a server, but to names no recipient"))
	case o.Findings.Added < 0 || o.Findings.SlowerBy < 0:
		errs = append(errs, errors.New("findings: no limit may be negative"))
	}
	if _, err := webhook.Parse(o.Ping); o.Ping != "" && err != nil {
		errs = append(errs, fmt.Errorf("ping: %w", err))
	}
	for _, recipient := range o.To {
		errs = append(errs, recipient.Validate())
	}
	for _, w := range o.Webhooks {
		errs = append(errs, w.Validate())
	}
	return errors.Join(errs...)
}

func (o Options) reportClock() (time.Duration, error) {
	written := strings.ToLower(strings.ReplaceAll(cmp.Or(o.ReportAt, "07:00"), " ", ""))
	for _, layout := range []string{"15:04", "15:04:05", "15.04", "3:04pm", "3pm"} {
		if t, err := time.Parse(layout, written); err == nil {
			return t.Sub(t.Truncate(24 * time.Hour)), nil
		}
	}
	return 0, fmt.Errorf("report_at: %q is not a time of day, such as 07:30", o.ReportAt)
}

// isOwner reports whether a collector with these options runs alerts and sends mail.
func (o Options) isOwner() bool {
	if o.Owner != nil {
		return *o.Owner
	}
	return !o.InFleet
}

// environments returns those that are watched and reported on.
func (o Options) environments() []string {
	all := []string{timing.Production}
	for _, recipient := range o.To {
		all = append(all, recipient.Environments...)
	}
	for _, w := range o.Webhooks {
		all = append(all, w.Environments...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Readers returns the recipients of reports about an environment. Naming services narrows each to those.
func (o Options) Readers(environment string, services []string) (readers []Recipient) {
	for _, r := range o.To {
		if len(r.Services) == 0 {
			r.Services = services
		} else if len(services) > 0 {
			if r.Services = slices.DeleteFunc(slices.Clone(services), func(s string) bool { return !slices.Contains(r.Services, s) }); len(r.Services) == 0 {
				continue
			}
		}
		if r.reports() != "never" && slices.Contains(r.environments(), cmp.Or(environment, timing.Production)) {
			readers = append(readers, r)
		}
	}
	return readers
}
