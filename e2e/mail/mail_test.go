package mail

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/e2e/browser"
	"github.com/timetrack/timetrack/e2e/process"
	"github.com/timetrack/timetrack/e2e/tools"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

var screenshots = flag.String("screenshots", "", "a folder in which to save the rendered mail")

// history fills a data directory with four simulated days. On the last, a version makes the inbox slow, and sending fails.
func history(t *testing.T) (dir, lastDate string) {
	route := func(service, name string, perDay float64, calls ...simfleet.Call) simfleet.Route {
		return simfleet.Route{Source: timing.Source{Service: service, Version: "41ab"}, Name: name, PerDay: perDay, Calls: calls}
	}
	index := simfleet.Call{Backend: "IndexServer", Name: "Get", Times: 3, Seconds: 0.003}
	fleet := simfleet.New(1,
		route("mail", "GET /inbox", 60_000, simfleet.Call{Name: "render", Times: 1, Seconds: 0.018}, index),
		route("mail", "GET /mail/{id}/attachments/{attachment}/preview_of_the_first_page", 9000, simfleet.Call{Name: "thumbnail", Times: 1, Seconds: 0.12}),
		route("mail", "POST /send", 4000, index, simfleet.Call{Backend: "relay", Name: "Send", Times: 1, Seconds: 0.08}),
		route("accounts", "POST /login", 30, simfleet.Call{Name: "hash", Times: 1, Seconds: 0.2}))
	// They end on a Thursday, since a first weekend has no like days to be compared with, and shows only large changes.
	last := time.Now().UTC().Truncate(24 * time.Hour).Add(-24 * time.Hour)
	for last.Weekday() != time.Thursday {
		last = last.AddDate(0, 0, -1)
	}
	fleet.Alter = func(at time.Time, r *simfleet.Route) {
		if at.Sub(last) < 14*time.Hour || r.Service != "mail" {
			return
		}
		switch r.Version = "9f3c"; r.Name {
		case "GET /inbox":
			r.Calls[0].Seconds, r.Calls[1].Times = 0.027, 14
		case "POST /send":
			r.Failing = 0.02
		}
	}
	dir = t.TempDir()
	timings, err := store.Open(dir, store.Options{Location: time.UTC})
	if err != nil {
		t.Fatal(err)
	}
	defer timings.Close()
	windows, now := fleet.Span(last.AddDate(0, 0, -3), last.AddDate(0, 0, 1), 15*time.Minute), time.Now().UTC()
	windows = append(windows, fleet.Span(now.Add(-20*time.Minute), now.Add(-time.Minute), time.Minute)...) // For a replay.
	if err := timings.Import(t.Context(), windows...); err != nil {
		t.Fatal(err)
	}
	return dir, last.Format(time.DateOnly)
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func getJSON(address string, into any) error {
	response, err := http.Get(address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(into)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// start runs a server until the test ends, and waits until an address of it answers.
func start(t *testing.T, ready string, server *exec.Cmd) {
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	eventually(t, server.Path, func() bool { return getJSON(ready, new(any)) == nil })
}

func startMailpit(t *testing.T) (smtp, web string) {
	smtp, web = freeAddress(t), freeAddress(t)
	start(t, "http://"+web+"/api/v1/messages", exec.CommandContext(t.Context(), tools.Find(t, "mailpit"), "--smtp", smtp, "--listen", web,
		"--database", filepath.Join(t.TempDir(), "mail.db"), "--disable-version-check", "--smtp-disable-rdns"))
	return smtp, "http://" + web
}

func writeConfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "timetrack.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func succeed(t *testing.T, args ...string) string {
	t.Helper()
	output, err := process.Run(t, args...)
	if err != nil {
		t.Fatalf("timetrack %s: %v\n%s", args, err, output)
	}
	return output
}

func TestReport(t *testing.T) {
	smtp, mailpit := startMailpit(t)
	dir, date := history(t)
	config := writeConfig(t, fmt.Sprintf(`time_zone: UTC
alerting:
  smtp:
    server: %s
  to: Jörg <ops@example.com>
  live:
    rules:
      - {route: GET /inbox, when: mean > 40ms, over: 30m}
      - {name: typo, route: GET /inbx, when: errors > 1%%}
`, smtp))
	offline := succeed(t, "digest", "--config", config, "--data", dir, "--date", date)
	contains(t, offline, "IndexServer.Get going from 3 to", "with version 9f3c", "relay.Send", `"typo" cannot fire`)

	collector := process.Serve(t, dir, "--config", config)
	succeed(t, "digest", "--config", config, "--collector", collector.URL, "--date", date, "--send")
	var mail struct {
		Subject, Text, HTML string
		To                  []struct{ Name string }
		Inline              []struct{ ContentType string }
	}
	var digest struct {
		Findings []struct{ Kind, Cause, Headline string }
	}
	if err := getJSON(mailpit+"/api/v1/message/latest", &mail); err != nil {
		t.Fatal(err)
	}
	if err := getJSON(collector.URL+"/api/digest?date="+date, &digest); err != nil || len(digest.Findings) < 2 {
		t.Fatalf("/api/digest gave %+v, %v; want the two planted findings", digest, err)
	}
	contains(t, mail.Subject, " findings, the worst: ", digest.Findings[0].Headline)
	for _, f := range digest.Findings {
		contains(t, mail.Text, f.Headline)
		contains(t, mail.HTML, f.Cause)
	}
	if len(mail.Inline) < 2 || mail.Inline[0].ContentType != "image/png" || mail.To[0].Name != "Jörg" {
		t.Errorf("Mailpit read %+v to %+v, want two PNG charts to Jörg", mail.Inline, mail.To)
	}

	t.Run("rendered", func(t *testing.T) {
		chromium := browser.Start(t)
		for name, width := range map[string]int64{"phone": 360, "desktop": 1000} {
			tab := browser.Tab(t, chromium)
			browser.Do(t, tab, chromedp.EmulateViewport(width, 800), chromedp.Navigate(mailpit+"/view/latest.html"))
			if got := browser.Eval[string](t, tab, `[document.documentElement.scrollWidth <= innerWidth, ...[...document.images].slice(0, 2).map(i => i.naturalWidth > 0)].join()`); got != "true,true,true" {
				t.Errorf("%s: fits and shows both charts = %s", name, got)
			}
			if *screenshots != "" {
				if err := os.WriteFile(filepath.Join(*screenshots, "mail-"+name+".png"), browser.Get(t, tab, chromedp.FullScreenshot(100)), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		}
	})

	t.Run("check", func(t *testing.T) {
		output := succeed(t, "check", "--config", config, "--collector", collector.URL, "--replay", "15m")
		contains(t, output, "ok      mail to Jörg", `"typo" cannot fire`, "GET /inbox: mean > 40 ms: 1 alert", "typo: 0 alerts")
		if err := getJSON(mailpit+"/api/v1/message/latest", &mail); err != nil || !strings.Contains(mail.Subject, "Test message") {
			t.Errorf("the latest mail is %q, %v; want the test message", mail.Subject, err)
		}
	})
}

func TestCheckFailsAndSaysWhy(t *testing.T) {
	for config, want := range map[string]string{
		"alerting:\n  smtp: {server: h}\n  to: a@example.com, b@example.com\n":            "timetrack.yaml:3: ",
		"alerting:\n  live:\n    rules:\n      - route: GET /\n        when: p95 > 300\n": "timetrack.yaml:4: ",
		"alerting:\n  smtp:\n    server: h\n    pasword: x\n":                             "timetrack.yaml:4: ",
		"alerting:\n  to: a@example.com\n  smtp:\n    server: " + freeAddress(t) + "\n":   "FAILED  mail to a@example.com",
	} {
		output, err := process.Run(t, "check", "--config", writeConfig(t, config), "--data", t.TempDir())
		if contains(t, output, want); err == nil {
			t.Errorf("check passed for:\n%s", config)
		}
	}
}
