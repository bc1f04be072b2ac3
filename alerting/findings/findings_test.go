package findings_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

const day = 24 * time.Hour

// today is the Wednesday that is reported on.
var today = time.Date(2027, time.March, 10, 0, 0, 0, 0, time.UTC)

func route(service, name string, perDay float64, calls ...simfleet.Call) simfleet.Route {
	return simfleet.Route{Source: timing.Source{Service: service, Version: "old"}, Name: name, PerDay: perDay, Calls: calls}
}

func function(name string, ms float64) simfleet.Call {
	return simfleet.Call{Name: name, Times: 1, Seconds: ms / 1000}
}

func backend(name string, times, ms float64) simfleet.Call {
	return simfleet.Call{Backend: name, Name: "Get", Times: times, Seconds: ms / 1000}
}

func inbox(perDay float64) simfleet.Route {
	return route("mail", "GET /inbox", perDay, function("render", 20), backend("IndexServer", 3, 3))
}

// A world is a fleet's history up to the end of today, in a real store.
type world struct {
	t      *testing.T
	reader findings.Reader
}

// simulate draws today by the hour, and the days before it at two hours of each, which keeps the tests quick.
func simulate(t *testing.T, days int, alter func(time.Time, *simfleet.Route), routes ...simfleet.Route) world {
	t.Parallel()
	return load(t, days, draw(days, alter, routes...))
}

func draw(days int, alter func(time.Time, *simfleet.Route), routes ...simfleet.Route) (windows []*timing.Window) {
	fleet := simfleet.New(1, routes...)
	fleet.Alter = alter
	for at := today.Add(-time.Duration(days) * day); at.Before(today.Add(day)); at = at.Add(time.Hour) {
		if at.Hour()%12 == 10 || !at.Before(today) {
			windows = append(windows, fleet.Windows(at, time.Hour)...)
		}
	}
	return windows
}

func load(t *testing.T, days int, windows []*timing.Window) world {
	s := simfleet.OpenStore(t, today.Add(-time.Duration(days)*day))
	s.Fill(today.Add(9*day), windows) // By then the finer tiers are gone, and cost nothing to fill.
	return world{t, findings.Reader{Source: s.Query, Environment: timing.Production, Location: time.UTC}}
}

func (w world) analyse(period query.Range) *findings.Analysis {
	w.t.Helper()
	a, err := w.reader.Analyse(w.t.Context(), findings.Period{Range: period}, change.Size{})
	if err != nil {
		w.t.Fatal(err)
	}
	return a
}

// want checks the findings of some days ago, each as its kind and cause.
func (w world) want(daysAgo int, want ...string) *findings.Digest {
	w.t.Helper()
	d := w.analyse(findings.Day(findings.Midnight(today, -daysAgo))).Digest()
	var got, headlines []string
	for _, f := range d.Findings {
		got = append(got, fmt.Sprint(f.Kind, " ", f.Cause, map[bool]string{true: " (open)"}[f.StillOpen]))
		headlines = append(headlines, f.Headline)
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("%d days ago: found %q, want %q\n%s", daysAgo, got, want, strings.Join(headlines, "\n"))
	}
	return d
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func from(start time.Time, alter func(*simfleet.Route)) func(time.Time, *simfleet.Route) {
	return func(at time.Time, r *simfleet.Route) {
		if !at.Before(start) {
			alter(r)
		}
	}
}

func TestRegressionIsExplainedAndTiedToItsVersion(t *testing.T) {
	w := simulate(t, 8, from(today.Add(14*time.Hour), func(r *simfleet.Route) { r.Version, r.Calls[1].Times = "9f3c", 14 }), inbox(20_000))
	d := w.want(0, "slower IndexServer.Get")
	f := d.Findings[0]
	contains(t, d.Verdict, "GET /inbox +", "more calls to IndexServer.Get")
	contains(t, f.Details[0], "Began 14:00, with version 9f3c")
	contains(t, f.Explanation.String(), "IndexServer.Get going from 3 to 14 calls")
	if want := (d.Routes[0].Mean - d.Routes[0].UsualMean) * float64(d.Routes[0].Count); math.Abs(f.SecondsLost/want-1) > 1e-6 || f.Chart == nil || d.Routes[0].Changed != findings.Slower {
		t.Errorf("lost %v s, want %v and a chart and a marked row: %+v", f.SecondsLost, want, f)
	}
}

func TestEndOfTheDaysRequestsIsNoEndOfTheRegression(t *testing.T) {
	w := simulate(t, 2, func(at time.Time, r *simfleet.Route) {
		if at.Sub(today) >= 10*time.Hour {
			r.Calls[0].Seconds *= 5
		}
		if at.Hour() >= 17 {
			r.PerDay = 0
		}
	}, inbox(20_000))
	if began := w.want(0, "slower render").Findings[0].Details[0]; !strings.HasPrefix(began, "Began around") || strings.Contains(began, "ended") {
		t.Errorf("got %q, want a beginning and no end", began)
	}
}

func TestUsefulFromTheSecondDay(t *testing.T) {
	w := simulate(t, 1, from(today, func(r *simfleet.Route) { r.Calls[0].Seconds *= 2.5 }), inbox(20_000))
	contains(t, w.want(1).Verdict, "Nothing to compare with yet")
	w.want(0, "slower render")
}

func TestFirstReportTellsOfLoopsThatWereAlwaysThere(t *testing.T) {
	w := simulate(t, 1, nil, inbox(5000), route("mail", "GET /list", 5000, backend("db", 30, 2)))
	if first, second := w.want(1).Notes, w.want(0).Notes; len(first) != 1 || strings.Contains(fmt.Sprint(second), "calls") {
		t.Fatalf("the notes are %q and then %q, want the one loop, once", first, second)
	}
	contains(t, w.want(1).Notes[0], "GET /list calls db.Get 30 times per request")
}

func TestLastingRegressionIsNewsOnce(t *testing.T) {
	w := simulate(t, 14, func(at time.Time, r *simfleet.Route) {
		if !at.Before(today.Add(-4*day)) && at.Before(today) {
			r.Calls[0].Seconds *= 2
		}
		if !at.Before(today.Add(-day)) && at.Before(today) {
			r.Calls[0].Seconds *= 3
		}
	}, inbox(50_000))
	contains(t, w.want(5).Verdict, "No slowdown found")
	w.want(4, "slower render")
	contains(t, w.want(2, "slower render (open)").Verdict, "Nothing new")
	w.want(1, "slower render") // It got worse again.
	contains(t, w.want(0).Notes[0], "Back to normal: GET /inbox")
	week := w.analyse(query.Range{From: today.Add(-6 * day), To: today.Add(day)}).Digest()
	if len(week.Findings) != 1 || week.Findings[0].StillOpen {
		t.Fatalf("the week has %+v, want one new finding", week.Findings)
	}
	contains(t, strings.Join(week.Findings[0].Details, " "), "Found on Sat 6 Mar, and last on Tue 9 Mar")
}

func TestOneBackendUnderThirtyRoutesIsOneFinding(t *testing.T) {
	var routes []simfleet.Route
	for i := range 30 {
		routes = append(routes, route(fmt.Sprint("service", i%2), fmt.Sprint("GET /", i), 5000, function("own", 10), backend("db", 2, 10)))
	}
	w := simulate(t, 2, from(today, func(r *simfleet.Route) { r.Calls[1].Seconds *= 4 }), routes...)
	if f := w.want(0, "slower db.Get").Findings[0]; len(f.Routes) != 30 || len(f.Services) != 2 {
		t.Errorf("it lists %d routes of %v, want 30 of two services", len(f.Routes), f.Services)
	}
}

func TestChainIsReportedAtItsDeepestCause(t *testing.T) {
	w := simulate(t, 3, from(today, func(r *simfleet.Route) { r.Calls[len(r.Calls)-1].Seconds += 0.05 }),
		route("edge", "GET /", 20_000, function("proxy", 1), backend("web.internal:8080", 1, 30)),
		route("web", "GET /home", 20_000, function("render", 10), backend("IndexServer", 1, 20)),
		route("index-server", "Get", 20_000, function("decode", 19)))
	f := w.want(0, "slower decode").Findings[0]
	if lost := 0.05 * 20_000; f.Service != "index-server" || len(f.Routes) != 3 || f.SecondsLost > 1.6*lost {
		t.Errorf("got %+v, want index-server's, over three routes, counting about %v s once", f, lost)
	}
	if d := w.analyse(findings.Day(today)).Digest("edge"); len(d.Findings) != 1 || len(d.Routes) != 1 {
		t.Errorf("edge's own digest has %d findings and %d routes, want the cause and its one route", len(d.Findings), len(d.Routes))
	}
}

func TestWhatIsNoFinding(t *testing.T) {
	for name, alter := range map[string]func(time.Time, *simfleet.Route){
		"time moved between functions": from(today, func(r *simfleet.Route) { r.Calls[0].Name = "renderV2" }),
		"time moved into the backend":  from(today, func(r *simfleet.Route) { r.Calls[0].Seconds, r.Calls[1].Seconds = 0.005, 0.008 }),
		"calls batched":                from(today, func(r *simfleet.Route) { r.Calls[1].Times, r.Calls[1].Seconds = 1, 0.009 }),
		"a weekly job": func(at time.Time, r *simfleet.Route) {
			if at.Weekday() == today.Weekday() {
				r.Calls[0].Seconds *= 2
			}
		},
		"traffic moved to the slow hours": func(at time.Time, r *simfleet.Route) {
			if at.Hour() == 22 {
				r.Calls[0].Seconds *= 5
			}
			if !at.Before(today) && at.Hour() == 22 {
				r.PerDay *= 200
			}
		},
		"large but under 2 ms": func(at time.Time, r *simfleet.Route) {
			r.Calls = []simfleet.Call{function("render", 0.2+max(at.Sub(today).Hours(), 0)/20)}
		},
	} {
		t.Run(name, func(t *testing.T) { simulate(t, 16, alter, inbox(50_000)).want(0) })
	}
}

func TestNeverFasterWhileFailuresRise(t *testing.T) {
	for want, failing := range map[string]float64{"faster render": 0, "errors IndexServer.Get": 0.2} {
		t.Run(want, func(t *testing.T) {
			simulate(t, 8, from(today, func(r *simfleet.Route) { r.Calls[0].Seconds, r.Failing = 0.002, failing }), inbox(20_000)).want(0, want)
		})
	}
}

func TestTailAlone(t *testing.T) {
	t.Parallel()
	windows := draw(8, nil, inbox(200_000))
	for _, w := range windows {
		if stats := w.At(timing.Key{Kind: timing.Route, Name: "GET /inbox"}); w.End.After(today) {
			stats.ObserveN(400*time.Millisecond, stats.Count/70)
		}
	}
	contains(t, load(t, 8, windows).want(0, "slower GET /inbox").Verdict, "p99")
}

func TestDriftOverWeeks(t *testing.T) {
	w := simulate(t, 27, func(at time.Time, r *simfleet.Route) {
		r.Calls[0].Seconds *= math.Pow(1.02, at.Sub(today).Hours()/24+27)
	}, inbox(100_000))
	d := w.analyse(findings.Day(today)).Digest()
	if len(d.Findings) != 1 || d.Findings[0].Kind != findings.Drift || d.Findings[0].Cause != "render" {
		t.Errorf("got %q of %d findings, want a drift of render", d.Verdict, len(d.Findings))
	}
}

func TestSmallSite(t *testing.T) {
	t.Parallel()
	rare := route("mail", "POST /export", 4, function("zip", 200))
	fleet := simfleet.New(1, inbox(296), rare)
	fleet.Routes[0].Failing = 0.02
	fleet.Alter = from(today.Add(-6*day), func(r *simfleet.Route) {
		if r.Name == rare.Name {
			r.Calls[0].Seconds *= 3.5
		}
	})
	w := load(t, 27, fleet.Span(today.Add(-27*day), today.Add(day), time.Hour))
	d := w.want(8)
	contains(t, d.Verdict, "would not show")
	if len(d.Failing) != 1 || len(d.Slowest) != 2 || strings.Contains(strings.ToLower(d.Verdict), "fine") {
		t.Errorf("a quiet day lists %+v and %+v, want its errors and slowest requests", d.Failing, d.Slowest)
	}
	// No single day of four requests could show this.
	d = w.analyse(findings.Day(today)).Digest()
	if len(d.Findings) != 1 || d.Findings[0].Cause != "zip" {
		t.Fatalf("got %q, want the export found by pooling", d.Verdict)
	}
	contains(t, strings.Join(d.Findings[0].Details, " "), "of the last")
}

func TestNewLoopBeforeItHurts(t *testing.T) {
	w := simulate(t, 2, from(today, func(r *simfleet.Route) { r.Calls[1].Times = 12 }),
		route("mail", "GET /inbox", 5000, function("render", 100), backend("cache", 1, 0.1)))
	contains(t, w.want(0, "repeats cache.Get").Verdict, "12 times per request")
}

func TestSlowHosts(t *testing.T) {
	var routes []simfleet.Route
	for _, host := range []string{"a", "b", "c"} {
		r := inbox(20_000)
		r.Host = host
		routes = append(routes, r)
	}
	t.Run("one host", func(t *testing.T) {
		simulate(t, 8, from(today, func(r *simfleet.Route) {
			if r.Host == "b" {
				r.Calls[0].Seconds *= 4
			}
		}), routes...).want(0, "instance b")
	})
	t.Run("new hosts of a slower version", func(t *testing.T) {
		simulate(t, 8, from(today.Add(12*time.Hour), func(r *simfleet.Route) { r.Host, r.Calls[0].Seconds = r.Host+"2", 0.08 }), routes...).want(0, "slower render")
	})
}

func TestSilence(t *testing.T) {
	other := route("other", "GET /", 5000, function("own", 10))
	stop := func(r *simfleet.Route) {
		if r.Service == "mail" {
			r.PerDay = 0
		}
	}
	t.Run("for days", func(t *testing.T) {
		w := simulate(t, 12, from(today.Add(-day), stop), inbox(5000), other)
		w.want(1, "silent mail")
		w.want(0, "silent mail (open)")
	})
	t.Run("since the afternoon", func(t *testing.T) {
		simulate(t, 8, from(today.Add(15*time.Hour), stop), inbox(5000), other).want(0, "silent mail")
	})
	t.Run("as on every weekend", func(t *testing.T) {
		simulate(t, 14, func(at time.Time, r *simfleet.Route) {
			if at.Weekday()%6 == 0 {
				stop(r)
			}
		}, inbox(5000), other).want(4)
	})
}

func TestTailSampledServicesAreNotTested(t *testing.T) {
	t.Parallel()
	windows := draw(3, from(today, func(r *simfleet.Route) { r.Calls[0].Seconds, r.Failing = 1, 0.5 }), inbox(20_000))
	for _, w := range windows {
		w.Sampling = timing.TailSampled
	}
	contains(t, strings.Join(load(t, 3, windows).want(0).Notes, " "), "tail sampling")
}

// views returns a day of page loads, from each network with its own time of rendering.
func views(date time.Time, fleet *simfleet.Fleet, render map[string]float64) *timing.Window {
	w := &timing.Window{Source: timing.Source{Service: "site"}, Start: date, End: date.Add(time.Hour)}
	goal := pagemetric.Goal{Metric: pagemetric.Load, At: "mean", Limit: 8}
	within, over := goal.Tallies()
	for _, network := range []string{"North | FastNet", "South | SlowNet"} {
		var loads timing.Series
		fleet.Draw(&loads.Stats, map[bool]float64{true: 5000, false: 150}[network[0] == 'N'], 0.5+render[network])
		loads.Tallies.Add(over, loads.Histogram.CountAbove(8*time.Second))
		loads.Tallies.Add(within, loads.Count-loads.Tallies.Get(over))
		loads.Tallies.Add(pagemetric.Unsampled, 900_000*loads.Count)
		key := timing.Key{Kind: timing.Page, Name: "/home", Detail: pagemetric.Load}
		w.At(key).Merge(&loads)
		key.By, key.Group = pagemetric.ByNetwork, network
		w.At(key).Merge(&loads)
		w.At(timing.Key{Kind: timing.Page, Name: "/home", Detail: pagemetric.Wait}).ObserveN(time.Second/2, loads.Count)
		w.At(timing.Key{Kind: timing.Page, Name: "/home", Detail: pagemetric.Render}).ObserveN(loads.Mean().Duration()-time.Second/2, loads.Count)
	}
	return w
}

func TestPages(t *testing.T) {
	t.Parallel()
	var windows []*timing.Window
	fleet := simfleet.New(1)
	for back := 8; back >= 0; back-- {
		render := map[string]float64{"North | FastNet": 1, "South | SlowNet": 15}
		if back > 6 {
			render["South | SlowNet"] = 7
		}
		if back == 0 {
			render["North | FastNet"] = 3
		}
		windows = append(windows, views(findings.Midnight(today, -back), fleet, render))
	}
	w := load(t, 8, windows)
	contains(t, w.want(6, "goal South, SlowNet").Verdict, "/home misses its goal for users in South on SlowNet")
	d := w.want(0, "slower the render phase", "goal South, SlowNet (open)")
	if len(d.Goals) != 1 || !d.Goals[0].Met || len(d.Pages) != 1 {
		t.Fatalf("goals %+v and pages %+v, want the page's one goal met overall", d.Goals, d.Pages)
	}
	for _, counted := range []any{d.Pages[0].Sample, d.Goals[0].Result, d.Findings[0].Details, d.Findings[1].Details} {
		contains(t, fmt.Sprint(counted), "10% sample")
	}
}

func TestDaysAcrossClockChanges(t *testing.T) {
	for _, c := range []struct {
		zone, date string
		hours      float64
	}{{"Europe/Berlin", "2027-03-28", 23}, {"America/New_York", "2027-11-07", 25}, {"America/Sao_Paulo", "2018-11-04", 23}, {"America/Sao_Paulo", "2018-11-03", 24}} {
		zone, _ := time.LoadLocation(c.zone)
		noon, _ := time.ParseInLocation(time.DateTime, c.date+" 12:00:00", zone)
		d := findings.Day(noon)
		if d.Duration().Hours() != c.hours || d.From.Format(time.DateOnly) != c.date || !findings.Earlier(d, 1, zone).To.Equal(d.From) {
			t.Errorf("%s in %s is %v, want %v hours that follow the day before", c.date, c.zone, d, c.hours)
		}
	}
}
