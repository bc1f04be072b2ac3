package alerting

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/mailer"
	"github.com/timetrack/timetrack/alerting/outbox"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

var noon = time.Date(2027, time.March, 10, 12, 0, 0, 0, time.UTC)

// slowed stores the services mail, shop and blog around noon. Each has a backend, which is slow in the range given.
func slowed(t *testing.T, backendOf func(service string) string, slow map[string][2]time.Duration) *query.Querier {
	var routes []simfleet.Route
	for _, service := range []string{"mail", "shop", "blog"} {
		routes = append(routes, simfleet.Route{
			Source: timing.Source{Service: service}, Name: "GET /", PerDay: 200_000,
			Calls: []simfleet.Call{{Backend: backendOf(service), Name: "Get", Times: 1, Seconds: 0.02}},
		})
	}
	fleet := simfleet.New(1, routes...)
	fleet.Alter = func(at time.Time, r *simfleet.Route) {
		if since := at.Sub(noon); since >= slow[r.Service][0] && since < slow[r.Service][1] {
			r.Calls[0].Seconds *= 12
		}
	}
	timings := simfleet.OpenStore(t, noon.Add(-time.Hour))
	timings.Fill(noon.Add(9*time.Minute), fleet.Span(noon.Add(-5*time.Minute), noon.Add(9*time.Minute), 30*time.Second))
	return timings.Query
}

// queued returns each queued mail's recipient, and the word of its subject that says whether an alert began or ended.
func queued(t *testing.T, kept state.Store) (mails []string) {
	items, err := state.All[outbox.Item](t.Context(), kept, "outbox")
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range items {
		mails = append(mails, item.To+" "+strings.Fields(item.Subject)[2])
		if strings.Contains(item.Subject, "more)") {
			mails[len(mails)-1] += " and more"
		}
	}
	slices.Sort(mails)
	return mails
}

func TestTeamsThatAnIncidentReachesLaterAreToldOnce(t *testing.T) {
	source := slowed(t, func(string) string { return "db" }, map[string][2]time.Duration{"mail": {0, 5 * time.Minute}, "shop": {2 * time.Minute, 5 * time.Minute}})
	options := Options{SMTP: mailer.Options{Server: "smtp.invalid"}, To: []Recipient{{Address: "all@x"}}}
	for _, service := range []string{"mail", "shop", "blog"} {
		options.To = append(options.To, Recipient{Address: service + "@x", Interest: Interest{Services: []string{service}}})
	}
	kept := new(state.Memory)
	s, err := New(t.Context(), options, source, kept)
	for at := noon; err == nil && at.Sub(noon) <= 9*time.Minute; at = at.Add(30 * time.Second) {
		err = s.engine.Evaluate(t.Context(), at)
	}
	if got, want := queued(t, kept), []string{"all@x Alert:", "all@x Ended:", "mail@x Alert:", "mail@x Ended:", "shop@x Alert:", "shop@x Ended:"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("queued %q, %v; want %q", got, err, want)
	}
}

// A dying store takes some writes and then no more, as if its process had been killed.
type dying struct {
	state.Store
	writes *int
}

var errKilled = errors.New("killed")

func (d dying) Put(ctx context.Context, bucket, key string, value []byte) error {
	if *d.writes--; *d.writes < 0 {
		return errKilled
	}
	return d.Store.Put(ctx, bucket, key, value)
}

func (d dying) Delete(ctx context.Context, bucket, key string) error {
	if *d.writes--; *d.writes < 0 {
		return errKilled
	}
	return d.Store.Delete(ctx, bucket, key)
}

// The second alert begins just after the restart, when it could share a mail with the first.
func TestACrashAtAnyWriteRepeatsNoAlert(t *testing.T) {
	source := slowed(t, func(service string) string { return service + "-db" }, map[string][2]time.Duration{"mail": {0, time.Hour}, "shop": {time.Minute, time.Hour}})
	options := Options{SMTP: mailer.Options{Server: "smtp.invalid"}, To: []Recipient{{Address: "a@x"}, {Address: "b@x"}}}
	options.Live = live.Options{Off: []string{live.LatencyRule}, Rules: []live.Rule{{Over: time.Minute}}}
	if err := options.Live.Rules[0].When.UnmarshalText([]byte("mean > 100ms")); err != nil {
		t.Fatal(err)
	}
	for writes, crashed := 0, true; crashed; writes++ {
		kept, left := new(state.Memory), writes
		for i, store := range []state.Store{dying{kept, &left}, kept} {
			s, err := New(t.Context(), options, source, store)
			if err == nil {
				err = s.engine.Evaluate(t.Context(), noon.Add(time.Duration(i+1)*time.Minute))
			}
			if err != nil && !errors.Is(err, errKilled) {
				t.Fatal(err)
			}
		}
		crashed = left < 0
		got := queued(t, kept)
		if !slices.Equal(got, []string{"a@x Alert:", "a@x Alert:", "b@x Alert:", "b@x Alert:"}) && !slices.Equal(got, []string{"a@x Alert: and more", "b@x Alert: and more"}) {
			t.Errorf("after a crash at write %d, queued %q; want each reader told once of each alert", writes, got)
		}
	}
}
