package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/indexsvc"
	"github.com/timetrack/timetrack/tracker/timing"
)

const inboxRoute = "GET /inbox"

func (d *demo) printWelcome() {
	plan := fmt.Sprintf("At %s a slower version of the webmail ships, and an alert and a report follow.", clock(d.ShipAfter))
	if d.For < d.ShipAfter+mailsAfter {
		plan = fmt.Sprintf("To see TimeTrack find a regression and mail it, run the demo for at least %.0fs.", (d.ShipAfter + mailsAfter).Seconds())
	}
	if d.run > 1 {
		plan = fmt.Sprintf("%s holds an earlier run. Version %s has no previews, so an alert from that run will end.\n%s", d.Data, d.goodVersion(), plan)
	}
	d.say(`TimeTrack is measuring a small mail system. The users and their mail are made up; every timing is real.

  Dashboards  %s
  Webmail     http://%s/login?address=%s  (password %q; your browser's timings appear under Pages)
  Mailbox     %s  (alerts and reports arrive here)

%s
The demo ends at %s, or on Ctrl-C, and then prints the call report.
`, d.suite.Server.URL(), d.mail.Address(indexsvc.Edge), demoUser, demoPassword, d.mailbox.URL, plan, clock(d.For))
}

// printInbox waits for some requests, and shows the page that the regression hits as the collector sees it.
func (d *demo) printInbox(ctx context.Context, version string) error {
	if !sleep(ctx, figuresAfter) {
		return nil
	}
	report, err := d.suite.Query.Report(ctx, query.Scope{Service: string(indexsvc.Web), Version: version, From: d.began, To: time.Now()})
	if err != nil {
		return err
	}
	for _, route := range report.Routes {
		if route.Route == inboxRoute {
			d.note("%s on version %s: %d requests so far, median %v, p95 %v.", inboxRoute, version, route.Count, timing.Nanos(route.P50*1e9), timing.Nanos(route.P95*1e9))
		}
	}
	return nil
}

// printReport leaves out most of the twelve services, whose report is several screens long.
// The heaviest tree comes last, where it stays on the screen.
func (d *demo) printReport(ctx context.Context) error {
	report, err := d.suite.Query.Report(ctx, query.Scope{From: d.began, To: time.Now()})
	if err != nil {
		return err
	}
	const web, index = string(indexsvc.Web), string(indexsvc.IndexServer)
	report.Functions = slices.DeleteFunc(report.Functions, func(row timing.FlatRow) bool { return row.Service != web && row.Service != index })
	report.Routes = slices.DeleteFunc(report.Routes, func(route timing.RouteReport) bool { return route.Service != web })
	slices.Reverse(report.Routes)
	d.say("")
	if err := report.WriteText(d.term.Out); err != nil {
		return err
	}
	if d.isTemporary {
		d.say("\nThis report covers Web and IndexServer. To keep the timings of every service, run the demo with --data DIR.")
	} else {
		d.say("\nThis report covers Web and IndexServer. To browse every service: timetrack serve --data %s", d.Data)
	}
	return nil
}

func (d *demo) say(format string, args ...any) {
	d.saying.Lock()
	defer d.saying.Unlock()
	fmt.Fprintf(d.term.Out, format+"\n", args...)
}

// note says something after the time since the start.
func (d *demo) note(format string, args ...any) {
	d.say("%5s  %s", clock(time.Since(d.began)), fmt.Sprintf(format, args...))
}

func clock(elapsed time.Duration) string {
	return fmt.Sprintf("%d:%02d", elapsed/time.Minute, elapsed%time.Minute/time.Second)
}
