package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/mailer"
	"github.com/timetrack/timetrack/collector"
	"github.com/timetrack/timetrack/indexsvc"
	"github.com/timetrack/timetrack/indexsvc/load"
	"github.com/timetrack/timetrack/indexsvc/mailbox"
	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	demoUser, demoPassword = "demo", "demo"
	runsFile               = "demo-runs" // It gains a line with each run on a data folder.
)

// demoLoad fills each inbox's first page, and leaves most of two cores idle even after the regression.
var demoLoad = load.Options{Users: 12, Mails: 50, Rate: 15}

type demoCommand struct {
	For       time.Duration `default:"1h" help:"End after this long."`
	Data      string        `placeholder:"DIR" help:"Keep the timings and the mail here (default: a temporary folder, removed at the end)."`
	Listen    string        `placeholder:"ADDR" help:"The collector's host and port (default: 127.0.0.1:7440, or a free port if that is taken). With this, all else takes free loopback ports."`
	ShipAfter time.Duration `placeholder:"1m" help:"When to ship the version with the regression (default: after a minute, or sooner to fit --for)."`
}

// A demo is the collector, the reference workload and a mailbox, in one process.
type demo struct {
	demoCommand
	term        *console
	log         *slog.Logger
	began       time.Time
	suite       *suite
	mail        *indexsvc.System
	mailbox     *mailbox.Mailbox
	saying      sync.Mutex
	run         int  // Counts the runs on this Data, from 1.
	isTemporary bool // Data is removed at the end.
}

func (c demoCommand) Run(ctx context.Context, term *console) (err error) {
	run := 1
	if c.Data != "" {
		earlier, _ := os.ReadFile(filepath.Join(c.Data, runsFile)) // Without it, this is the first.
		run += bytes.Count(earlier, []byte("\n"))
	}
	if c.ShipAfter == 0 {
		usual := time.Minute
		if run > 1 {
			usual = 90 * time.Second // An alert from the earlier run takes a minute to end.
		}
		c.ShipAfter = max(earliestShip, min(usual, c.For-mailsAfter))
	}
	if c.For <= 0 {
		return errors.New("--for must be above zero")
	}
	if c.ShipAfter < earliestShip {
		return fmt.Errorf("--ship-after must be at least %v, to measure the first version", earliestShip)
	}
	d := &demo{demoCommand: c, term: term, began: time.Now(), run: run}
	if d.isTemporary = d.Data == ""; d.isTemporary {
		if d.Data, err = os.MkdirTemp("", "timetrack-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(d.Data)) }()
	}
	d.log = slog.New(slog.NewTextHandler(term.Err, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if err := d.onPort("127.0.0.1:7441", d.startMailbox); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.mailbox.Close()) }()
	if err := d.onPort(collector.DefaultListen, d.startCollector); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.suite.Close()) }()
	if err := d.onPort("127.0.0.1:7450", d.startWorkload); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(d.Data, runsFile), bytes.Repeat([]byte("run\n"), run), 0o600); err != nil {
		return errors.Join(err, d.mail.Close())
	}
	if err := errors.Join(d.play(ctx), d.mail.Close()); err != nil {
		return err
	}
	return d.printReport(context.WithoutCancel(ctx))
}

// Each run has versions of its own, since only a version that is new counts as a deploy.
func (d *demo) goodVersion() string { return fmt.Sprint(d.run, ".0") }
func (d *demo) slowVersion() string { return fmt.Sprint(d.run, ".1") }

// onPort starts a part at its usual address. If that is taken, or the user chose the collector's, it takes a free port.
func (d *demo) onPort(usual string, start func(address string) error) error {
	if d.Listen == "" {
		if err := start(usual); !cannotListen(err) {
			return err
		}
	}
	return start("127.0.0.1:0")
}

func cannotListen(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "listen"
}

func (d *demo) startMailbox(address string) (err error) {
	d.mailbox, err = mailbox.Start(mailbox.Options{
		WebPort: int(netip.MustParseAddrPort(address).Port()),
		OnMail:  func(mail mailbox.Mail, url string) { d.note("Mail: %s\n       %s", mail.Subject, url) },
	})
	return err
}

func (d *demo) startCollector(address string) error {
	ambient, err := configFlags{}.load()
	if err != nil {
		return err
	}
	// The environment may describe a real installation, whose fleet must not get made-up services. Only its tokens apply.
	cfg := &config{Data: d.Data, TimeZone: ambient.TimeZone}
	cfg.Server.Listen, cfg.Server.Access = cmp.Or(d.Listen, address), ambient.Server.Access
	cfg.Alerting = alerting.Options{
		SMTP: mailer.Options{Server: d.mailbox.SMTPAddress, From: "TimeTrack <timetrack@demo.test>"},
		To:   []alerting.Recipient{{Address: "team@demo.test"}},
		// The usual rules, over spans of time that fit a demo, and for pages that take a millisecond.
		Live: live.Options{Every: 2 * time.Second, Window: 20 * time.Second, Baseline: 10 * time.Minute, Added: 10 * time.Millisecond},
	}
	if live := &cfg.Alerting.Live; d.run > 1 { // The earlier run's slow version must not pass for the usual.
		live.Baseline = max(live.Window, min(live.Baseline, d.ShipAfter-slot))
	}
	d.suite, err = startSuite(cfg, d.log)
	return err
}

func (d *demo) startWorkload(address string) (err error) {
	options := indexsvc.Options{
		Dir: filepath.Join(d.Data, "workload"), FreePorts: true, Relay: d.mailbox.SMTPAddress, Logger: d.log,
		Addresses: map[indexsvc.Part]string{indexsvc.Edge: address},
		NoSync:    true, // The mail is made up, and a slow disk would hold up the start.
		Tracker:   tracker.Options{Collector: d.suite.Server.URL(), Environment: timing.Production, Version: d.goodVersion(), Interval: time.Second},
	}
	if tokens := d.suite.Config.Server.Access.WriteTokens; len(tokens) > 0 {
		options.Tracker.Token = tokens[0]
	}
	d.mail, err = indexsvc.Start(options)
	return err
}
