package live_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/alerting/state"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	slot = 10 * time.Second
	day  = 24 * time.Hour
)

var noon = time.Date(2027, time.March, 10, 12, 0, 0, 0, time.UTC)

func route(service, name string, calls ...simfleet.Call) simfleet.Route {
	return simfleet.Route{Source: timing.Source{Service: service, Version: "old", Host: "host1"}, Name: name, PerDay: 200_000, Calls: calls}
}

var inbox = route("mail", "GET /inbox", simfleet.Call{Name: "render", Times: 1, Seconds: 0.02}, simfleet.Call{Backend: "db", Name: "Get", Times: 2, Seconds: 0.005})

func slowDatabase(r *simfleet.Route) { r.Calls[1].Seconds *= 12 }

// A rig runs an Engine on a real store, ten simulated seconds at a time.
type rig struct {
	t       *testing.T
	store   *simfleet.Store
	fleet   *simfleet.Fleet
	options live.Options
	engine  *live.Engine
	now     time.Time
	pushes  uint64

	edit      func(*timing.Push) bool // May change a push, or withhold it.
	away      query.Range             // When the collector was not running.
	notifyErr error
	sent      []live.Alert
}

// newRig starts at noon, after ten healthy minutes.
func newRig(t *testing.T, options live.Options, routes ...simfleet.Route) *rig {
	t.Parallel()
	r := &rig{t: t, store: simfleet.OpenStore(t, noon.Add(-3*day)), fleet: simfleet.New(1, routes...), options: options, now: noon}
	r.history(noon.Add(-10*time.Minute), 10*time.Minute, nil)
	r.restart()
	return r
}

func (r *rig) alter(alter func(*simfleet.Route)) {
	r.fleet.Alter = func(_ time.Time, route *simfleet.Route) {
		if alter != nil {
			alter(route)
		}
	}
}

func (r *rig) history(from time.Time, length time.Duration, alter func(*simfleet.Route)) {
	r.alter(alter)
	r.store.Fill(r.now, r.fleet.Span(from, from.Add(length), time.Minute))
}

type withDowntime struct {
	*query.Querier
	away *query.Range
}

func (s withDowntime) Uptime(ctx context.Context, period query.Range) ([]query.Range, error) {
	if s.away.To.IsZero() {
		return s.Querier.Uptime(ctx, period)
	}
	return []query.Range{{From: noon.Add(-day), To: s.away.From}, {From: s.away.To, To: period.To}}, nil
}

func (r *rig) setting() live.Setting {
	return live.Setting{
		Source: withDowntime{r.store.Query, &r.away}, Store: state.In(r.store.State()), Environments: []string{timing.Production}, Location: time.UTC,
		Notify: func(_ context.Context, alerts []live.Alert) error {
			if r.notifyErr == nil {
				r.sent = append(r.sent, alerts...)
			}
			return r.notifyErr
		},
	}
}

func (r *rig) restart() {
	var err error
	if r.engine, err = live.Open(r.t.Context(), r.options, r.setting()); err != nil {
		r.t.Fatal(err)
	}
}

// run lets some time pass, and checks the beginnings and ends that were sent in it. Each wanted text is part of one.
func (r *rig) run(length time.Duration, alter func(*simfleet.Route), want ...string) []live.Alert {
	r.t.Helper()
	r.alter(alter)
	r.sent = nil
	for end := r.now.Add(length); r.now.Before(end); {
		r.pushes++
		push := &timing.Push{Sender: timing.SenderID{1}, Sequence: r.pushes, SentAt: r.now.Add(slot), Windows: r.fleet.Windows(r.now, slot)}
		if len(push.Windows) == 0 { // A heartbeat.
			push.Windows = []*timing.Window{{Source: inbox.Source, Start: r.now, End: r.now.Add(slot)}}
		}
		r.now = r.now.Add(slot)
		r.store.SetNow(r.now)
		if r.edit == nil || r.edit(push) {
			if err := r.store.Push(r.t.Context(), push); err != nil {
				r.t.Fatal(err)
			}
		}
		if err := r.engine.Evaluate(r.t.Context(), r.now); !errors.Is(err, r.notifyErr) && err != nil {
			r.t.Fatal(err)
		}
	}
	var got []string
	for _, a := range r.sent {
		f := a.Finding
		got = append(got, fmt.Sprintf("%s %s: %s; %s %s %s", map[bool]string{true: "began", false: "ended"}[a.Open()], a.Rule, f.Cause, f.Headline, f.Details, a.Outcome))
	}
	if !slices.EqualFunc(got, want, strings.Contains) {
		r.t.Fatalf("by %s, sent %q, want %q", r.now.Format(time.TimeOnly), got, want)
	}
	return r.sent
}

func TestIncidentIsSentOnceAndEndsAcrossRestarts(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	r.run(time.Minute, nil)
	deploy := func(route *simfleet.Route) { slowDatabase(route); route.Version = "new" }
	f := r.run(2*time.Minute, deploy, "began latency: db.Get")[0].Finding
	if f.Version != "new" || f.Explanation == nil || f.Chart == nil {
		t.Errorf("got %+v, want the version, an explanation and a chart", f)
	}
	r.restart()
	r.run(3*time.Minute, deploy)
	r.run(4*time.Minute, nil, "Back to normal")
	r.restart()
	r.run(time.Minute, nil)
	if alerts := r.engine.Alerts(r.now); len(alerts) != 1 || alerts[0].Open() {
		t.Errorf("listed %+v, want the one that ended", alerts)
	}
}

func TestAlertAfterADeployIsAboutTheNewVersionAlone(t *testing.T) {
	t.Run("while the old one still serves", func(t *testing.T) {
		other := inbox
		other.Host = "host2"
		r := newRig(t, live.Options{}, inbox, other)
		f := r.run(2*time.Minute, func(route *simfleet.Route) {
			if route.Host == other.Host {
				route.Version, route.Calls[1].Times = "new", 100
			}
		}, "began latency: db.Get")[0].Finding
		if part := f.Explanation.Parts[0]; part.Before != 2 || part.After != 100 {
			t.Errorf("got %q, want 2 calls before and 100 after", f.Explanation)
		}
	})
	t.Run("so late that the baseline holds it", func(t *testing.T) {
		r := newRig(t, live.Options{}, inbox)
		deploy := func(route *simfleet.Route) {
			route.Version, route.Calls = "new", append(route.Calls, simfleet.Call{Name: "previews", Times: 1, Seconds: 0.3})
		}
		r.now = noon.Add(2 * time.Minute)
		r.history(noon, 2*time.Minute, deploy)
		r.run(time.Minute, deploy, "from previews, which is new")
	})
	t.Run("errors", func(t *testing.T) {
		r := newRig(t, live.Options{}, inbox)
		r.run(2*time.Minute, func(route *simfleet.Route) { route.Version, route.Failing = "new", 100 }, "fails 100% of the time")
	})
}

func TestWhatBecameNormalIsNoNewIncident(t *testing.T) {
	const step = 20 * time.Minute
	r := newRig(t, live.Options{Every: step, Window: step, Baseline: 20 * time.Hour}, inbox)
	r.history(noon.Add(-2*time.Hour), 110*time.Minute, nil)
	r.alter(slowDatabase)
	end := noon.Add(day + 8*step)
	r.store.Fill(end, r.fleet.Span(noon, end, 15*time.Minute))
	for at := noon.Add(step); at.Before(end); at = at.Add(step) {
		if err := r.engine.Evaluate(t.Context(), at); err != nil {
			t.Fatal(err)
		}
	}
	if len(r.sent) != 2 || !strings.Contains(r.sent[1].Outcome, "counts as normal") {
		t.Errorf("sent %+v, want one alert and its end", r.sent)
	}
}

func TestBlipIsNoIncident(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	r.run(slot, func(route *simfleet.Route) { route.Calls[1].Seconds, route.Failing = 5, 1 })
	r.run(2*time.Minute, nil)
}

func TestBackendAloneIsNoIncident(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	r.edit = func(push *timing.Push) bool {
		push.Windows[0].At(timing.Key{Kind: timing.Backend, Name: "db", Detail: "Get"}).ObserveN(time.Second, 200)
		return true
	}
	r.run(2*time.Minute, nil)
}

func TestNightlyJobIsNoIncident(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	r.history(noon.Add(-day+3*time.Minute), 3*time.Minute, slowDatabase)
	r.history(noon.Add(-2*day-2*time.Minute), 3*time.Minute, slowDatabase)
	r.run(3*time.Minute, slowDatabase)
}

func TestChainOfServicesIsOneAlert(t *testing.T) {
	r := newRig(t, live.Options{}, inbox, route("db", "Get", simfleet.Call{Name: "parse", Times: 1, Seconds: 0.001}, simfleet.Call{Name: "scan", Times: 1, Seconds: 0.004}))
	if f := r.run(3*time.Minute, slowDatabase, "began latency: scan")[0].Finding; len(f.Services) != 2 {
		t.Errorf("it concerns %v, want both services", f.Services)
	}
}

func TestRepeatedCallIsNoSymptomOfAnotherAlert(t *testing.T) {
	search := route("mail", "GET /search", simfleet.Call{Backend: "index", Name: "Find", Times: 1, Seconds: 0.02})
	slowSearch := func(route *simfleet.Route) {
		if route.Name == search.Name {
			route.Calls[0].Seconds = 1
		}
	}
	r := newRig(t, live.Options{}, inbox, search)
	r.run(2*time.Minute, slowSearch, "began latency: index.Find")
	r.run(2*time.Minute, func(route *simfleet.Route) {
		if slowSearch(route); route.Name == inbox.Name {
			route.Calls[1].Times = 30
		}
	}, "began latency: db.Get")
}

func TestErrorsNameTheFailingCall(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	r.run(2*time.Minute, func(route *simfleet.Route) { route.Failing = 0.3 }, "began errors: db.Get")
	r.run(4*time.Minute, nil, "ended errors")
}

func TestMutedAlertIsSentOnlyIfItOutlastsTheMute(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	if err := r.engine.Mute(t.Context(), live.Mute{Service: "mail", Until: noon.Add(150 * time.Second)}); err != nil {
		t.Fatal(err)
	}
	r.restart()
	r.run(2*time.Minute, slowDatabase)
	if alerts := r.engine.Alerts(r.now); len(alerts) != 1 || alerts[0].MutedUntil.IsZero() {
		t.Fatalf("listed %+v, want one muted alert", alerts)
	}
	r.run(time.Minute, slowDatabase, "began latency")
	if mutes := r.engine.Mutes(); len(mutes) != 0 {
		t.Errorf("%+v outlived its time", mutes)
	}
}

func TestAlertThatCouldNotBeQueuedIsOfferedAgain(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	r.notifyErr = errors.New("disk full")
	r.run(2*time.Minute, slowDatabase)
	r.notifyErr = nil
	r.restart()
	r.run(slot, slowDatabase, "began latency")
}

func TestStuckRequestNamesWhatItWaitsFor(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	r.edit = func(push *timing.Push) bool {
		w, age := push.Windows[0], r.now.Sub(noon)
		for _, name := range []string{"GET /inbox", "worker loop"} {
			w.At(timing.Key{Kind: timing.Route, Name: name}).Peaks.Raise(timing.OldestAge, uint64(age))
		}
		w.Examples = []timing.Example{{
			Route: "GET /inbox", Reason: timing.Stuck, Start: noon, Duration: age, Waiting: "db.Lock",
			Spans: []timing.ExampleSpan{{Name: "GET /inbox", Parent: -1, Duration: age, Open: true}},
		}}
		return true
	}
	if f := r.run(90*time.Second, nil, "GET /inbox is stuck in db.Lock")[0].Finding; len(f.Routes) != 1 {
		t.Errorf("stuck routes are %v, want no worker among them", f.Routes)
	}
	r.edit = nil
	r.run(4*time.Minute, nil, "ended stuck")
}

func TestRequestStuckBeforeItsRouterNamedIt(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	r.edit = func(push *timing.Push) bool {
		push.Windows[0].At(timing.Key{Kind: timing.Route, Name: timing.Unrouted}).Peaks.Raise(timing.OldestAge, uint64(time.Minute))
		return true
	}
	r.run(slot, nil, "began stuck")
}

func TestSilence(t *testing.T) {
	idle := func(route *simfleet.Route) { route.PerDay = 0 }
	withhold := func(*timing.Push) bool { return false }
	t.Run("crash", func(t *testing.T) {
		r := newRig(t, live.Options{}, inbox)
		r.run(time.Minute, nil)
		r.edit = withhold
		r.run(2*time.Minute, nil, "mail has gone silent")
		r.edit = nil
		r.run(slot, idle, "reporting again")
	})
	t.Run("quiet night", func(t *testing.T) {
		r := newRig(t, live.Options{}, inbox)
		r.history(noon.Add(-day), 4*time.Minute, nil) // Yesterday's traffic ended soon after, too.
		r.run(time.Minute, nil)
		r.run(4*time.Minute, idle)
	})
	t.Run("requests stop at a busy time", func(t *testing.T) {
		r := newRig(t, live.Options{}, inbox)
		r.history(noon.Add(-day), 36*time.Minute, nil)
		r.run(time.Minute, nil)
		r.run(2*time.Minute, idle, "Yesterday at this time")
	})
	t.Run("finished job", func(t *testing.T) {
		r := newRig(t, live.Options{}, inbox)
		r.run(time.Minute, nil)
		r.edit = func(push *timing.Push) bool { push.Goodbye, r.edit = true, withhold; return true }
		r.run(4*time.Minute, nil)
	})
	t.Run("collector's downtime", func(t *testing.T) {
		r := newRig(t, live.Options{}, inbox)
		r.run(time.Minute, nil)
		r.now, r.edit = r.now.Add(time.Hour), withhold
		r.run(time.Minute, nil) // The sender has yet to retry.
		r.edit = nil
		r.run(time.Minute, nil)
	})
}

func when(t testing.TB, text string) (c live.Condition) {
	if err := c.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return c
}

var allBuiltIn = []string{"latency", "errors", "stuck", "silence"}

func TestThresholds(t *testing.T) {
	r := newRig(t, live.Options{Off: allBuiltIn, Rules: []live.Rule{
		{Name: "inbox", Target: live.Target{Route: "get /in*"}, When: when(t, "p95 > 250ms"), Over: time.Minute},
		{Name: "database", Target: live.Target{Backend: "db"}, When: when(t, "mean > 20 ms"), Over: time.Minute, For: 2 * time.Minute},
		{Name: "traffic", Target: live.Target{Service: "mail"}, When: when(t, "requests < 1"), Over: time.Minute},
		{Name: "typo", Target: live.Target{Service: "mali"}, When: when(t, "requests < 1")},
	}}, inbox)
	r.run(time.Minute, nil)
	r.run(time.Minute, slowDatabase, "began inbox: db.Get")
	r.run(2*time.Minute, slowDatabase, "began database")
	r.run(200*time.Second, func(route *simfleet.Route) { route.PerDay = 0 }, "began traffic", "ended inbox", "ended database")
	if got, err := r.options.Unmatched(t.Context(), r.store.Query, r.now); err != nil || len(got.Sentences()) != 1 || !strings.Contains(got.Sentences()[0], `"typo"`) {
		t.Errorf("unmatched rules: %q, %v; want only the typo", got.Sentences(), err)
	}
	r.options.Rules = nil
	r.restart()
	r.run(slot, nil, "Its rule was removed")
}

func TestLackOfRequestsStaysOneAlertAcrossDowntime(t *testing.T) {
	r := newRig(t, live.Options{Off: allBuiltIn, Window: slot, Rules: []live.Rule{{Name: "traffic", When: when(t, "requests < 1"), Over: time.Minute}}}, inbox)
	idle := func(route *simfleet.Route) { route.PerDay = 0 }
	r.run(80*time.Second, idle, "began traffic")
	r.away = query.Range{From: r.now, To: r.now.Add(time.Minute)}
	r.now = r.away.To
	r.restart()
	r.run(80*time.Second, idle)
	r.run(40*time.Second, nil, "ended traffic")
}

func TestObjectiveFiresOnAFastBurnOnly(t *testing.T) {
	r := newRig(t, live.Options{Off: allBuiltIn, Objectives: []live.Objective{{Name: "up", Good: 0.99}}}, inbox)
	r.run(time.Minute, func(route *simfleet.Route) { route.Failing = 0.008 })
	r.run(4*time.Minute, func(route *simfleet.Route) { route.Failing = 0.9 }, "the budget of 99% without error is burning")
	if goals, err := r.options.Goals(t.Context(), r.store.Query, timing.Production, r.now); err != nil || len(goals) != 1 || goals[0].Met {
		t.Errorf("goals: %+v, %v; want one that is missed", goals, err)
	}
}

func TestReplayFindsWhatWouldHaveFired(t *testing.T) {
	r := newRig(t, live.Options{}, inbox)
	r.now = noon.Add(15 * time.Minute)
	r.history(noon, 5*time.Minute, slowDatabase)
	r.history(noon.Add(5*time.Minute), 10*time.Minute, nil)
	alerts, err := live.Replay(t.Context(), r.options, r.setting(), query.Range{From: noon.Add(-5 * time.Minute), To: r.now}, nil)
	if err != nil || len(alerts) != 1 || alerts[0].Open() || alerts[0].Finding.Cause != "db.Get" {
		t.Fatalf("got %+v, %v; want one alert that ended", alerts, err)
	}
	if r.restart(); len(r.sent)+len(r.engine.Alerts(r.now)) != 0 {
		t.Error("a replay sent or stored an alert")
	}
}

func TestMistakesAreNamed(t *testing.T) {
	p95 := when(t, "p95 > 1s")
	for want, options := range map[string]live.Options{
		"when is missing":    {Rules: []live.Rule{{}}},
		"needs a unit":       {Rules: []live.Rule{{When: when(t, "p95 > 300")}}},
		"only one of":        {Rules: []live.Rule{{Target: live.Target{Route: "a", Page: "b"}, When: p95}}},
		"two rules":          {Rules: []live.Rule{{When: p95}, {When: p95}}},
		"share below 100%":   {Objectives: []live.Objective{{Good: 1}}},
		"is not latency":     {Off: []string{"slow"}},
		"no longer than the": {Window: 2 * time.Hour},
	} {
		if err := options.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := new(live.Share).UnmarshalText([]byte("0.5")); err == nil {
		t.Error("a share without its sign was accepted")
	}
}

func FuzzRulesSurviveJSON(f *testing.F) {
	f.Add("P99.9 above 1.5 s", "99,95 %", "GET /*")
	f.Add("errors>2%", "5%", "(")
	f.Add("requests < 100", "0.001%", "")
	f.Fuzz(func(t *testing.T, condition, share, route string) {
		sent := live.Options{Rules: []live.Rule{{Target: live.Target{Route: strings.ToValidUTF8(route, "")}}}}
		if sent.Rules[0].When.UnmarshalText([]byte(condition)) != nil || sent.Failing.UnmarshalText([]byte(share)) != nil || sent.Validate() != nil {
			return
		}
		var got live.Options
		encoded, err := json.Marshal(sent)
		if err = errors.Join(err, json.Unmarshal(encoded, &got)); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("%s came back as %+v, %v", encoded, got, err)
		}
	})
}
