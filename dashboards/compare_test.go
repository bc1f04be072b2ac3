package dashboards_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/internal/fleettest"
	"github.com/timetrack/timetrack/tracker/timing"
)

func TestVerdicts(t *testing.T) {
	type windows = [][]*timing.Window
	old := simple("old", 50*ms, 50).Windows(ago(16), ago(10))
	with := func(service fleettest.Service, change func(*fleettest.Service)) fleettest.Service {
		change(&service)
		return service
	}
	mix := func(version string, quick, slow int) fleettest.Service {
		return with(simple(version, 10*ms, quick), func(s *fleettest.Service) {
			s.Routes = append(s.Routes, fleettest.Route{PerMinute: slow, Step: fleettest.Step{Name: "GET /slow", Own: 200 * ms}})
		})
	}
	sparse := func(version string, failing float64) fleettest.Service {
		return with(simple(version, 0, 0), func(s *fleettest.Service) {
			s.Routes = nil
			for i := range 60 {
				s.Routes = append(s.Routes, fleettest.Route{PerMinute: 1, Failing: failing, Step: fleettest.Step{Name: strconv.Itoa(i), Own: 50 * ms}})
			}
		})
	}
	coldStart := windows{old, simple("new", 400*ms, 30).Windows(ago(10), ago(8)), simple("new", 50*ms, 30).Windows(ago(8), now)}

	for _, c := range []struct {
		name, parameters string
		windows          windows
		verdict, says    string
	}{
		{"slower", "", windows{old, simple("new", 80*ms, 30).Windows(ago(10), now)}, "worse", "from work going from"},
		{"the same", "", windows{old, simple("new", 51*ms, 30).Windows(ago(10), now)}, "fine", "100% of the requests"},
		{"faster", "", windows{old, simple("new", 20*ms, 30).Windows(ago(10), now)}, "fine", `"verdict":"better"`},
		{"too few requests", "", windows{old, simple("new", 55*ms, 1).Windows(ago(10), now)}, "undecided", "enough of them"},
		{"a cold start is skipped", "", coldStart, "fine", "warm-up of 2 min"},
		{"a cold start counts on request", "&warmup=0", coldStart, "worse", ""},
		{"still warming up", "", windows{old, simple("new", 50*ms, 30).Windows(ago(1), now)}, "undecided", "past its warm-up"},
		{"figures during the warm-up", "", windows{old, simple("new", 400*ms, 30).Windows(ago(1), now)}, "undecided", "from work going from"},
		{"an unknown candidate", "&candidate=next", windows{old}, "undecided", "next has not reported"},
		{"an unknown base", "&candidate=old&base=older", windows{old}, "undecided", "older has not reported"},
		{"the first version", "&candidate=old", windows{old}, "undecided", "No version is known before"},
		{
			"a canary in an hour that is slow for both", "",
			windows{old, simple("old", 100*ms, 30).Windows(ago(10), now), simple("new", 101*ms, 30).Windows(ago(10), now)},
			"fine", "ran at once",
		},
		{
			"an overlap too short to tell", "",
			windows{old, simple("old", 50*ms, 1).Windows(ago(10), ago(7)), simple("new", 80*ms, 30).Windows(ago(10), now)},
			"worse", "The last of old",
		},
		{
			"a release that was rolled back", "&candidate=new",
			windows{old, simple("new", 80*ms, 30).Windows(ago(10), ago(4)), simple("old", 50*ms, 30).Windows(ago(4), now)},
			"worse", "",
		},
		{"only the mix of traffic", "", windows{mix("old", 60, 15).Windows(ago(20), ago(10)), mix("new", 15, 60).Windows(ago(10), now)}, "fine", ""},
		{
			"quick failures", "",
			windows{old, with(simple("new", 20*ms, 30), func(s *fleettest.Service) { s.Routes[0].Failing = 0.2 }).Windows(ago(10), now)},
			"worse", "fails more often",
		},
		{"many quiet routes", "", windows{sparse("old", 0).Windows(ago(12), ago(6)), sparse("new", 0).Windows(ago(6), now)}, "fine", ""},
		{"failures spread over quiet routes", "", windows{sparse("old", 0).Windows(ago(12), ago(6)), sparse("new", 0.2).Windows(ago(6), now)}, "worse", "Errors rose"},
		{
			"tail-sampled", "",
			windows{old, with(simple("new", 80*ms, 30), func(s *fleettest.Service) { s.Sampling = timing.TailSampled }).Windows(ago(10), now)},
			"undecided", "Tail-sampled",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, address := siteOf(t, c.windows...), "compare?service=api&by=versions"+c.parameters
			if got := s.json("/api/" + address); got["verdict"] != c.verdict {
				t.Errorf("verdict = %v (%v), want %s", got["verdict"], got["reason"], c.verdict)
			}
			s.shows("/api/"+address, c.says)
			s.shows("/"+address, strings.ToUpper(c.verdict[:1])+c.verdict[1:]+".")
		})
	}
}

func TestPeriods(t *testing.T) {
	s := siteOf(t, simple("", 50*ms, 30).Windows(ago(30), ago(20)), simple("", 90*ms, 30).Windows(ago(20), now))
	stamp := func(minutes int) string { return ago(minutes).UTC().Format(time.RFC3339) }
	for parameters, want := range map[string]string{
		"since=10m":           "fine",
		"since=10m&shift=20m": "worse",
		"since=10m&shift=1m":  "undecided", // The periods overlap.
		"since=10m&shift=1d":  "undecided",
		"since=10m&base_from=" + stamp(30) + "&base_to=" + stamp(25): "worse",
	} {
		if got := s.json("/api/compare?" + parameters); got["verdict"] != want {
			t.Errorf("%s: verdict = %v (%v), want %s", parameters, got["verdict"], got["reason"], want)
		}
	}
}
