package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/indexsvc"
	"github.com/timetrack/timetrack/indexsvc/load"
)

const (
	slot         = 10 * time.Second // The finest that the store keeps.
	figuresAfter = 5 * time.Second  // From the start of the load, and of the new version.
	earliestShip = 20 * time.Second // From the start of the demo.
	// From the regression. The report needs a whole slot of the new version, and the alert a window of two.
	reportAfter = 22 * time.Second
	mailsAfter  = 35 * time.Second
)

// play runs the load and ships the regression, until time is up or ctx ends.
func (d *demo) play(ctx context.Context) error {
	d.printWelcome()
	// With a deadline, a connection could time out just before the context ends, and pass for a failure.
	playing, stop := context.WithCancel(ctx)
	defer stop()
	end := time.AfterFunc(d.For-time.Since(d.began), stop)
	defer end.Stop()
	tasks, running := errgroup.WithContext(playing)
	tasks.Go(func() error {
		generator, err := d.prepareUsers(running)
		if err != nil {
			return err
		}
		d.note("%d users are at work on version %s, at %v operations a second.", demoLoad.Users, d.goodVersion(), demoLoad.Rate)
		tasks.Go(func() error { return d.shipRegression(running) })
		d.note("The load has ended: %v.", generator.Run(running, d.For))
		return nil
	})
	select {
	case <-running.Done():
	case <-d.suite.Failed(): // Closing the suite gives the reason.
		stop()
	}
	// Only the first cause counts, so that whatever the end of the demo interrupts is no failure.
	_ = tasks.Wait()
	if cause := context.Cause(running); !errors.Is(cause, context.Cause(playing)) {
		return cause
	}
	return nil
}

func (d *demo) prepareUsers(ctx context.Context) (*load.Generator, error) {
	_, err := d.mail.Session(ctx, demoUser)
	isNew := errors.Is(err, indexsvc.ErrNoUser)
	if isNew {
		_, err = d.mail.AddUser(ctx, demoUser, demoPassword)
	}
	if err != nil {
		return nil, err
	}
	generator, err := load.New(ctx, d.mail.Client, demoLoad)
	if err == nil && isNew {
		err = generator.SendMails(ctx, demoUser+"@"+d.mail.Domain(), demoLoad.Mails)
	}
	return generator, err
}

// shipRegression starts with the load. It shows each version's figures, and mails a report on the change.
func (d *demo) shipRegression(ctx context.Context) error {
	loaded := time.Now()
	if err := d.printInbox(ctx, d.goodVersion()); err != nil || !sleep(ctx, d.ShipAfter-time.Since(d.began)) {
		return err
	}
	shipped := time.Now()
	if err := d.mail.DeployWeb(d.slowVersion(), true); err != nil {
		return err
	}
	d.note("Version %s has shipped. It adds previews to the inbox.", d.slowVersion())
	if err := d.printInbox(ctx, d.slowVersion()); err != nil || !sleep(ctx, reportAfter-time.Since(shipped)) {
		return err
	}
	// If there is another, leave out the slot that holds the set-up, and perhaps the end of an earlier run.
	if next := loaded.Truncate(slot).Add(slot); shipped.Sub(next) >= slot {
		loaded = next
	} else {
		loaded = shipped.Add(-slot).Truncate(slot)
	}
	return d.suite.Alerting.SendComparison(ctx, alerting.Comparison{BeforeFrom: loaded, BeforeTo: shipped, From: shipped, To: time.Now()})
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
