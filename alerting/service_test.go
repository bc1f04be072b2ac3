package alerting_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/alerting/internal/smtptest"
	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/mailer"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

func ExampleService_Digest() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "timetrack")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is a temporary folder.
	timings, err := store.Open(dir, store.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer timings.Close()
	year, month, today := time.Now().Date()
	for daysAgo, took := range map[int]time.Duration{3: 40 * time.Millisecond, 2: 40 * time.Millisecond, 1: 90 * time.Millisecond} {
		w := &timing.Window{Source: timing.Source{Service: "mail"}, End: time.Date(year, month, today-daysAgo, 12, 0, 0, 0, time.Local)}
		w.At(timing.Key{Kind: timing.Route, Name: "GET /inbox"}).ObserveN(took, 1000)
		if err := timings.Import(ctx, w); err != nil {
			log.Fatal(err)
		}
	}

	service, err := alerting.New(ctx, alerting.Options{}, query.New(timings), state.In(timings.State()))
	if err != nil {
		log.Fatal(err)
	}
	yesterday, err := service.Digest(ctx, "", "", "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(yesterday.Verdict)
	// Output: GET /inbox +50 ms (+125%)
}

// startIncident runs a Service on a store in which the database of the service "mail" became slow just now.
func startIncident(t *testing.T, options alerting.Options) *alerting.Service {
	now := time.Now().Truncate(10 * time.Second)
	fleet := simfleet.New(1, simfleet.Route{
		Source: timing.Source{Service: "mail"}, Name: "GET /inbox", PerDay: 5e6,
		Calls: []simfleet.Call{{Name: "render", Times: 1, Seconds: 0.02}, {Backend: "db", Name: "Get", Times: 1, Seconds: 0.01}},
	})
	fleet.Alter = func(at time.Time, route *simfleet.Route) {
		if route.Version = "v1"; !at.Before(now.Add(-10 * time.Second)) {
			route.Version, route.Calls[1].Seconds = "v2", 0.3
		}
	}
	// The store's clock is ahead, so that the incident's next minute is there however slowly the test runs.
	timings := simfleet.OpenStore(t, now.Add(-time.Hour))
	timings.Fill(now.Add(2*time.Minute), fleet.Span(now.Add(-5*time.Minute), now.Add(2*time.Minute), 10*time.Second))
	var slow live.Condition
	if err := slow.UnmarshalText([]byte("max > 1s")); err != nil {
		t.Fatal(err)
	}
	options.Live = live.Options{Off: []string{"latency"}, Every: 100 * time.Millisecond, Rules: []live.Rule{
		{Name: "slow", When: slow, Over: 10 * time.Second}, {Name: "typo", Target: live.Target{Route: "GET /inbx"}, When: slow},
	}}
	service, err := alerting.New(t.Context(), options, timings.Query, state.In(timings.State()))
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = service.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return service
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for " + what)
		}
	}
}

func TestAlertReachesThoseItConcernsAndFailuresShow(t *testing.T) {
	smtp := smtptest.Start(t, smtptest.Behaviour{Replies: map[string]string{"RCPT TO:<gone@": "550 no such user"}})
	var bodies sync.Map
	hooks := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies.Store(r.URL.Path, string(body))
	}))
	t.Cleanup(hooks.Close)
	service := startIncident(t, alerting.Options{
		SMTP: mailer.Options{Server: smtp.Addr}, PublicURL: "https://timetrack.example.com", Ping: hooks.URL + "/ping",
		To: []alerting.Recipient{
			{Address: "gone@example.com"},
			{Address: "ops@example.com"},
			{Address: "manager@example.com", Alerts: new(false)},
			{Address: "shop@example.com", Interest: alerting.Interest{Services: []string{"shop"}}},
			{Address: "testers@example.com", Interest: alerting.Interest{Environments: []string{"staging"}}},
		},
		Webhooks: []alerting.Webhook{{Slack: hooks.URL + "/slack"}, {Teams: hooks.URL + "/teams"}, {Alertmanager: hooks.URL + "/am/"}},
	})
	eventually(t, "delivery", func() bool {
		_, pinged := bodies.Load("/ping")
		health := service.Health()
		return pinged && health.Delivery.Delivered == 4 && health.Delivery.Waiting == 0 && len(health.Problems) > 0
	})
	if len(smtp.Mails()) != 1 {
		t.Fatalf("%d mails were sent, want one to ops", len(smtp.Mails()))
	}
	mail := smtptest.Parse(t, smtp.Mails()[0])
	if !strings.HasPrefix(mail.Subject, "[TimeTrack mail] Alert: ") || !strings.Contains(mail.Text, "db.Get going from") || len(mail.Images) != 1 {
		t.Errorf("got %q with %d charts:\n%s", mail.Subject, len(mail.Images), mail.Text)
	}
	for path, mark := range map[string]string{"/slack": `"blocks"`, "/teams": "AdaptiveCard", "/am/api/v2/alerts": `"alertname":"slow"`} {
		if body, _ := bodies.Load(path); !strings.Contains(fmt.Sprint(body), mark) || !strings.Contains(fmt.Sprint(body), "db.Get going from") {
			t.Errorf("%s got %v, want %s and the explanation", path, body, mark)
		}
	}
	health := service.Health()
	if problems := health.Delivery.Problems; len(problems) != 1 || !strings.Contains(problems[0].LastError, "no such user") || !strings.Contains(health.Problems[0], `"typo"`) {
		t.Errorf("health = %+v, want the refused address and the rule that matches nothing", health)
	}
}

func TestAReportWithoutABaselineTellsOfAlertsAndDeploys(t *testing.T) {
	noon := time.FixedZone("noon", (12-time.Now().UTC().Hour())*3600) // So that the incident lies within one day.
	service := startIncident(t, alerting.Options{Location: noon})
	eventually(t, "the alert", func() bool { return len(service.Alerts()) == 1 })
	d, err := service.Digest(t.Context(), "", "mail", "") // There is no yesterday, so this is today's.
	if err != nil {
		t.Fatal(err)
	}
	notes := strings.Join(d.Notes, "\n")
	if !strings.HasPrefix(d.Verdict, "1 alert and 1 deploy. Nothing to compare") || !strings.Contains(notes, service.Alerts()[0].Finding.Headline) || !strings.Contains(notes, "mail v2 at ") {
		t.Errorf("got %q and the notes:\n%s", d.Verdict, notes)
	}
	if d, err = service.Digest(t.Context(), "", "shop", "today"); err != nil || strings.Contains(d.Verdict+fmt.Sprint(d.Notes), "mail") || d.Verdict != "No timings arrived" {
		t.Errorf("another service's report is %+v, %v", d, err)
	}
}

func TestRetrySendsTheSameMail(t *testing.T) {
	smtp := smtptest.Start(t, smtptest.Behaviour{Replies: map[string]string{".": "451 try later"}})
	options := alerting.Options{SMTP: mailer.Options{Server: smtp.Addr}, To: []alerting.Recipient{{Address: "ops@example.com"}}}
	timings := simfleet.OpenStore(t, time.Now())
	for run := 1; run <= 2; run++ {
		service, err := alerting.New(t.Context(), options, timings.Query, state.In(timings.State()))
		if now := time.Now(); err == nil && run == 1 {
			err = service.SendComparison(t.Context(), alerting.Comparison{BeforeFrom: now.Add(-time.Hour), BeforeTo: now.Add(-time.Minute), From: now.Add(-time.Minute), To: now})
		}
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { _ = service.Run(ctx) })
		eventually(t, "an attempt", func() bool { return len(smtp.Mails()) >= run })
		stop()
		running.Wait()
	}
	if mails := smtp.Mails(); !slices.Equal(mails[0], mails[1]) || smtptest.Parse(t, mails[1]).Header.Get("Message-Id") == "" {
		t.Errorf("the retry after a restart differs from the first attempt:\n%s\n%s", mails[0], mails[1])
	}
}

func TestOnlyTheOwnerInAFleetAlerts(t *testing.T) {
	other := startIncident(t, alerting.Options{InFleet: true})
	owner := startIncident(t, alerting.Options{InFleet: true, Owner: new(true)})
	eventually(t, "the owner's alert", func() bool { return len(owner.Alerts()) == 1 })
	if health := other.Health(); len(other.Alerts()) != 0 || health.Owner || len(health.Problems) != 1 {
		t.Errorf("the other collector has %d alerts and %+v, want none and a reminder to choose an owner", len(other.Alerts()), health)
	}
	if err := other.Mute(t.Context(), live.Mute{Until: time.Now().Add(time.Hour)}); !errors.Is(err, alerting.ErrBadRequest) {
		t.Errorf("a mute that would do nothing gave %v", err)
	}
}

func TestBadQuestionsAreRefused(t *testing.T) {
	service, err := alerting.New(t.Context(), alerting.Options{}, simfleet.OpenStore(t, time.Now()).Query, new(state.Memory))
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range []string{
		alerting.MailPath + "?date=31.1.2027", alerting.MailPath + "?date=9999-01-01", alerting.MailPath + "?period=year",
		alerting.MailPath + "?format=pdf", alerting.MailPath + "?environment=*",
		alerting.ReplayPath + "?since=30d", alerting.ReplayPath + "?since=1h&rules=%7B%22Window%22:1%7D",
	} {
		answer := httptest.NewRecorder()
		if service.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, target, nil)); answer.Code != http.StatusBadRequest {
			t.Errorf("%s: status %d, want 400", target, answer.Code)
		}
	}
}

func TestAReportNamesOnlyItsReadersUnmatchedRules(t *testing.T) {
	var slow live.Condition
	if err := slow.UnmarshalText([]byte("max > 1s")); err != nil {
		t.Fatal(err)
	}
	options := alerting.Options{Live: live.Options{Rules: []live.Rule{
		{Name: "of-mail", Target: live.Target{Service: "mail*"}, When: slow},
		{Name: "of-shop", Target: live.Target{Service: "shop"}, When: slow},
		{Name: "of-nobody", Target: live.Target{Route: "GET /payroll"}, When: slow},
	}}}
	service, err := alerting.New(t.Context(), options, simfleet.OpenStore(t, time.Now()).Query, new(state.Memory))
	if err != nil {
		t.Fatal(err)
	}
	for reader, want := range map[string][]string{"": {"of-mail", "of-shop", "of-nobody"}, "mail-web": {"of-mail"}, "search": nil} {
		d, err := service.Digest(t.Context(), "", reader, "")
		if err != nil {
			t.Fatal(err)
		}
		for _, rule := range options.Live.Rules {
			if strings.Contains(fmt.Sprint(d.Notes), rule.Name) != slices.Contains(want, rule.Name) {
				t.Errorf("the notes for %q are %q, want the rules %q", reader, d.Notes, want)
			}
		}
	}
}

func TestAMailLinksToTheReportOfItsWholePeriod(t *testing.T) {
	options := alerting.Options{PublicURL: "https://timetrack.example.com", Location: time.UTC}
	service, err := alerting.New(t.Context(), options, simfleet.OpenStore(t, time.Now()).Query, new(state.Memory))
	if err != nil {
		t.Fatal(err)
	}
	for period, want := range map[string]string{
		"day":   "/digest?date=2024-05-15&environment=production",
		"week":  "/digest?date=2024-05-19&environment=production&period=week",
		"month": "/digest?date=2024-05-31&environment=production&period=month",
	} {
		answer := httptest.NewRecorder()
		service.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, alerting.MailPath+"?format=text&date=2024-05-15&period="+period, nil))
		if !slices.Contains(strings.Fields(answer.Body.String()), options.PublicURL+want) {
			t.Errorf("no link to %s in:\n%s", want, answer.Body)
		}
	}
}
