package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/mailer"
	"github.com/timetrack/timetrack/internal/progress"
)

type digestCommand struct {
	historyFlags
	Date        string   `placeholder:"2027-01-31" help:"The date to report on, or today (default: yesterday, or on the first day, today)."`
	Period      string   `enum:"day,week,month" default:"day" help:"Report on the day, week or month that holds the date."`
	Environment string   `placeholder:"NAME" help:"The environment (default: production)."`
	Service     []string `placeholder:"NAME" sep:"none" help:"Only this service. May be repeated."`
	Format      string   `enum:"text,html,json" default:"text" help:"How to print it: text, html or json."`
	Send        bool     `help:"Mail it to the recipients in the config file instead."`
	To          []string `placeholder:"ADDRESS" sep:"none" help:"Mail it to this address instead. May be repeated."`
}

func (c digestCommand) Run(ctx context.Context, term *console) error {
	cfg, err := c.load()
	if err != nil {
		return err
	}
	if !c.Send && len(c.To) == 0 {
		report, err := c.report(ctx, cfg, term, c.Format, c.Service)
		if err == nil {
			_, err = term.Out.Write(report)
		}
		return err
	}
	if cfg.Alerting.SMTP.Server == "" {
		return errors.New("sending needs a config file with alerting.smtp; name it with --config")
	}
	recipients := cfg.Alerting.Readers(c.Environment, c.Service)
	if len(c.To) > 0 {
		recipients = nil
		for _, address := range c.To {
			recipients = append(recipients, alerting.Recipient{Address: address, Interest: alerting.Interest{Services: c.Service}})
		}
	}
	if len(recipients) == 0 {
		return errors.New("no recipient in the config file gets this report; name one with --to")
	}
	var errs []error
	for _, recipient := range recipients {
		if err := c.send(ctx, cfg, term, recipient); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", recipient.Address, err))
		} else {
			fmt.Fprintln(term.Out, "sent to", recipient.Address)
		}
	}
	return errors.Join(errs...)
}

func (c digestCommand) report(ctx context.Context, cfg *config, term *console, format string, services []string) ([]byte, error) {
	defer progress.Start(term.Err, "comparing the "+c.Period+" with its history", 0).Done()
	var answer bytes.Buffer
	parameters := url.Values{"date": {c.Date}, "period": {c.Period}, "environment": {c.Environment}, "service": services, "format": {format}}
	err := c.ask(ctx, cfg, alerting.MailPath, parameters, &answer)
	return answer.Bytes(), err
}

func (c digestCommand) send(ctx context.Context, cfg *config, term *console, to alerting.Recipient) error {
	answer, err := c.report(ctx, cfg, term, "message", to.Services)
	if err != nil {
		return err
	}
	var message mailer.Message
	if err := json.Unmarshal(answer, &message); err != nil {
		return fmt.Errorf("the collector's answer is no mail: %w", err)
	}
	return cfg.Alerting.Mail(ctx, to.Address, message)
}
