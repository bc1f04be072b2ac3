package dashboards_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/timetrack/timetrack/internal/fleettest"
	"github.com/timetrack/timetrack/tracker/timing"
)

const day = 24 * time.Hour

func TestAYearOfVersions(t *testing.T) {
	var windows []*timing.Window
	for days := 398; days >= 0; days -= 2 {
		at := ago(1).Add(-time.Duration(days) * day)
		windows = append(windows, simple("v"+strconv.Itoa(days), 50*ms, 1).Windows(at, at.Add(time.Minute))...)
	}
	s, route := siteOf(t, windows), "route?service=api&route=GET+/&since="
	year := s.json("/api/" + route + "365d")
	if earlier := year.object("earlier").number("count"); earlier != 0 {
		t.Errorf("a year is set against the %v requests of the five weeks that are kept before it", earlier)
	}
	near(t, "the requests of the 100 days before", s.json("/api/"+route+"100d").object("earlier").number("count"), 50)

	marks := year.object("percentiles").list("marks")
	if len(marks) < 90 || len(marks) > 100 || !strings.HasSuffix(marks[10]["label"].(string), " and 1 before it") {
		t.Errorf("182 deploys in steps of four days are marked as %v", marks)
	}
	page := s.text("/" + route + "365d")
	if versions := strings.Count(page, `<option value="v`); versions != 100 {
		t.Errorf("%d versions are offered, want 100", versions)
	}
	s.shows("/"+route+"365d", `All</option><option value="v0">`, "candidate=v0&", `data-refresh="900"`)
}

func TestTheOverviewDrawsEveryRequestOfManyRoutes(t *testing.T) {
	routes := map[string]time.Duration{timing.Background: time.Second}
	for i := range 120 {
		routes[strconv.Itoa(i)] = 10 * ms
	}
	named, nameless := serving("named", routes), serving("nameless", routes)
	nameless.Host = ""
	s := siteOf(t, named.Windows(ago(3), now), nameless.Windows(ago(3), now))
	for service, want := range map[string]float64{"named": 360, "nameless": 360, "": 720} {
		var drawn float64
		for _, count := range s.json("/api/overview?service=" + service).object("traffic").list("lines")[0]["values"].([]any) {
			drawn += count.(float64)
		}
		near(t, "requests drawn for "+service, drawn, want)
	}
}

func TestTheFlameGraphKeepsTheTimeOfNarrowCalls(t *testing.T) {
	service := simple("", 100*ms, 1)
	service.Spread = 0
	for i := range 400 {
		service.Routes[0].Steps = append(service.Routes[0].Steps, fleettest.Step{Backend: "db", Name: strconv.Itoa(i), Own: ms})
	}
	siteOf(t, service.Windows(ago(1), now)).shows("/tree?route=GET+/", "400 shorter calls", `x="20.00%" y="24" width="80.00%"`)
}

func TestPagesAreCompressed(t *testing.T) {
	s, request := siteOf(t), httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set("Accept-Encoding", "gzip")
	unpacked, err := gzip.NewReader(s.do(request).Body)
	if err != nil {
		t.Fatal(err)
	}
	if page, err := io.ReadAll(unpacked); err != nil || string(page) != s.text("/") {
		t.Errorf("the page unpacks to %.100q, error %v", page, err)
	}
}

func TestSortingReusesWhatThePageJustLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := fleettest.Store(t, now, simple("", 50*ms, 1).Windows(ago(2), ago(1)))
		s := site{t, fleettest.Pages(t, store)}
		more := func() {
			if err := store.Import(t.Context(), simple("", 50*ms, 1).Windows(ago(1), now)...); err != nil {
				t.Fatal(err)
			}
		}
		requests := func(when, parameters, want string) {
			t.Helper()
			if table := s.csv("/routes?csv=routes&routes.sort=p95" + parameters); table[1][slices.Index(table[0], "Requests")] != want {
				t.Errorf("%s the table is %v, want %s requests", when, table, want)
			}
		}
		s.text("/routes")
		more()
		requests("just after the page", "", "1")
		requests("over another range", "&since=5m", "2")
		near(t, "the JSON's count", s.json("/api/routes?routes.sort=p95").list("routes")[0].number("count"), 2)
		s.text("/routes")
		requests("after a new visit", "", "2")
		more()
		time.Sleep(10 * time.Second)
		requests("at the next refresh", "", "3")
	})
}

func TestASmallCatchAllGetsNoAdviceOverAYear(t *testing.T) {
	var windows []*timing.Window
	for days := 360; days >= 0; days -= 10 {
		at := ago(1).Add(-time.Duration(days) * day)
		windows = append(windows, serving("api", map[string]time.Duration{"GET /": 20 * ms, "GET /inbox": 80 * ms}).Windows(at, at.Add(time.Minute))...)
	}
	if page := siteOf(t, windows).text("/route?service=api&route=GET+/&since=365d"); strings.Contains(page, "many routes in one") {
		t.Error("a route with a fifth of the time is said to have most of it")
	}
}

func TestEveryEnvironmentOffersItsVersions(t *testing.T) {
	production, staging := simple("v1", 50*ms, 1), simple("v2", 50*ms, 1)
	staging.Environment = "staging"
	s := siteOf(t, production.Windows(ago(1), now), staging.Windows(ago(1), now))
	s.shows("/routes?service=api&environment=*", `<option value="v1"`, `<option value="v2"`)
}
