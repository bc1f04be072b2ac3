package dashboards_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/internal/fleettest"
	"github.com/timetrack/timetrack/tracker/timing"
)

// exact serves 10 requests a minute of 1 + 2 + 3×5 = 18 ms each.
func exact(environment string) fleettest.Service {
	return fleettest.Service{Source: timing.Source{Service: "mail", Environment: environment, Host: "a"}, Routes: []fleettest.Route{
		{PerMinute: 10, Step: fleettest.Step{Name: "GET /inbox", Own: ms, Steps: []fleettest.Step{
			{Name: "list", Own: 2 * ms, Steps: []fleettest.Step{{Backend: "Index", Name: "Get", Own: 5 * ms, Times: 3}}},
		}}},
	}}
}

func TestTheFixedEndpointsGiveExactFigures(t *testing.T) {
	s := siteOf(t, exact("").Windows(ago(90), now), exact("staging").Windows(ago(5), now))

	route := s.json("/api/routes").find("routes", object{"service": "mail", "route": "GET /inbox"})
	for field, want := range map[string]float64{
		"count": 600, "errors": 0, "mean_seconds": 0.018, "p50_seconds": 0.018, "p95_seconds": 0.018, "p99_seconds": 0.018, "max_seconds": 0.018,
	} {
		near(t, field, route.number(field), want)
	}
	near(t, "count in staging", s.json("/api/routes?environment=staging").list("routes")[0].number("count"), 50)

	tree := s.json("/api/tree?since=10m&route=GET+/inbox")
	list := tree.find("children", object{"name": "list"})
	near(t, "root calls", tree.number("calls"), 100)
	near(t, "total", list.number("total_seconds"), 1.7)
	near(t, "self", list.number("self_seconds"), 0.2)
	near(t, "share", list.find("children", object{"name": "Index.Get"}).number("share_seconds"), 1.5)
	near(t, "slow requests", s.json("/api/tree?since=10m&route=GET+/inbox&requests=slow").number("calls"), 10)

	backend := s.json("/api/backends?since=2h").find("backends", object{"service": "mail", "backend": "Index", "operation": "Get"})
	near(t, "backend calls", backend.number("count"), 2700)

	payer := s.json("/api/function?function=list").list("routes")[0]
	near(t, "time that the route pays", payer.number("share_seconds"), 600*0.017)
	near(t, "repeats", s.json("/api/route?route=GET+/inbox").find("repeated_calls", object{"caller": "list"}).number("calls"), 3)
}

func TestSampledPagesAreMarked(t *testing.T) {
	w := &timing.Window{Source: timing.Source{Service: "site"}, Start: ago(2), End: ago(1)}
	for page, unsampled := range map[string]uint64{"/whole": 0, "/tenth": 900_000} {
		load := w.At(timing.Key{Kind: timing.Page, Name: page, Detail: pagemetric.Load})
		load.ObserveN(time.Second, 4)
		load.Tallies.Add(pagemetric.Unsampled, 4*unsampled)
	}
	s := siteOf(t, []*timing.Window{w})
	near(t, "sample", s.json("/api/pages").find("pages", object{"page": "/tenth"}).number("sample"), 0.1)
	s.shows("/page?service=site&page=/tenth", ">10% sample<", "10% sample, 0 abandoned")
	if strings.Contains(s.text("/page?service=site&page=/whole"), "data-sample") {
		t.Error("a page that is not sampled is marked")
	}
}

func TestAnswersStateTheRangeThatTheyCover(t *testing.T) {
	s := siteOf(t, exact("").Windows(ago(10), now))
	stamp := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	asked := "?route=GET+/inbox&from=" + stamp(ago(5).Add(3*time.Second)) + "&to=" + stamp(ago(1).Add(-3*time.Second))
	for _, page := range []string{"overview", "routes", "route", "tree", "backends", "functions", "pages", "health"} {
		covered := s.json("/api/" + page + asked).object("covered")
		for end, want := range map[string]time.Time{"from": ago(5), "to": ago(1)} {
			if got, err := time.Parse(time.RFC3339, covered[end].(string)); err != nil || !got.Equal(want) {
				t.Errorf("%s covers %s %v, want %v", page, end, covered[end], want)
			}
		}
		s.shows("/"+page+asked, `datetime="`+stamp(ago(5))+`" data-to="`+stamp(ago(1))+`"`)
	}
}

func TestTrafficIsComparedOnlyWithAWholePeriod(t *testing.T) {
	s := siteOf(t, exact("").Windows(ago(6), now))
	for since, comparisons := range map[string]int{"2m": 5, "4m": 4, "10m": 0} {
		if got := strings.Count(s.text("/route?route=GET+/inbox&since="+since), "on the period before"); got != comparisons {
			t.Errorf("over %s, %d figures are compared, want %d", since, got, comparisons)
		}
	}
}

func TestRecursionIsPaidForOnce(t *testing.T) {
	walk := fleettest.Step{Name: "walk", Own: ms}
	walk.Steps = []fleettest.Step{walk}
	service := fleettest.Service{Source: timing.Source{Service: "s"}, Routes: []fleettest.Route{
		{PerMinute: 1, Step: fleettest.Step{Name: "r", Own: 2 * ms, Steps: []fleettest.Step{walk}}},
	}}
	payer := siteOf(t, service.Windows(ago(1), now)).json("/api/function?function=walk").list("routes")[0]
	near(t, "time in walk", payer.number("share_seconds"), 0.002)
	near(t, "calls", payer.number("calls"), 2)
}

func TestTheDigestNamesYesterdaysCause(t *testing.T) {
	yesterday := now.UTC().Truncate(24*time.Hour).AddDate(0, 0, -1)
	var windows [][]*timing.Window
	for day, took := range []time.Duration{90 * ms, 30 * ms, 31 * ms, 29 * ms} {
		for hour := 0; hour < 24; hour += 2 {
			at := yesterday.AddDate(0, 0, -day).Add(time.Duration(hour) * time.Hour)
			windows = append(windows, simple("1", took, 80).Windows(at, at.Add(time.Minute)))
		}
	}
	s, date := siteOf(t, windows...), yesterday.Format(time.DateOnly)
	finding := s.json("/api/digest?date="+date).find("findings", object{"kind": "slower", "cause": "work"})
	if finding == nil || finding.number("seconds_lost") < 40 || finding["routes"].([]any)[0] != "GET /" {
		t.Fatalf("the finding is %v; want about 60 s lost in work, on GET /", finding)
	}
	s.shows("/digest?date="+date, "Finding 1", "data-chart", "ms from work going from")
	s.shows("/digest?period=month&date="+date, "period=month")
	eventually(t, "the overview has findings", func() bool { return len(s.json("/api/overview?since=3d").list("findings")) > 0 })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * ms) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestBadInputIsRefusedByName(t *testing.T) {
	s := siteOf(t, exact("").Windows(ago(2), now))
	for _, c := range []struct {
		address string
		status  int
		says    string
	}{
		{"routes?since=soon", 400, "since"},
		{"routes?from=yesterday", 400, "RFC 3339"},
		{"tree", 400, "parameter route"},
		{"tree?route=nowhere", 404, "nowhere"},
		{"route?route=x&requests=fast", 400, "all, slow or stream"},
		{"digest?period=year", 400, "day, week or month"},
		{"digest?date=31.1.2027", 400, "is not a date"},
		{"compare?base_from=2027-01-01T00:00:00Z", 400, "base_to"},
		{"compare?by=versions&warmup=-1m", 400, "warmup"},
	} {
		for _, prefix := range []string{"/", "/api/"} {
			if got := s.try(prefix + c.address); got.Code != c.status || !strings.Contains(got.Body.String(), c.says) {
				t.Errorf("%s%s: status %d, want %d and the words %q", prefix, c.address, got.Code, c.status, c.says)
			}
		}
	}
	if got := s.try("/routes?csv=nothing"); got.Code != http.StatusNotFound {
		t.Errorf("an unknown table gives status %d", got.Code)
	}
}

var everyPage = []string{
	"overview", "routes", "route", "tree", "backends", "backend", "functions", "function", "pages", "page", "compare", "alerts", "reports", "digest", "health",
}

func FuzzNoAddressFails(f *testing.F) {
	handler := siteOf(f, slices.DeleteFunc(fleettest.Shop(now), func(w *timing.Window) bool { return w.End.Before(ago(3)) })).Handler
	for page := range everyPage {
		f.Add(uint8(page), cart+"&backend=postgres&function=cart.load&page=GET+/cart&heat=slow&requests=slow&calls.rows=-1&calls.sort=-&focus=x&since=3m")
		f.Add(uint8(page), "route=x&backend=x&function=x&page=x&service=x&environment=*&heat=x&by=%ff&since=9m&example=x&shift=0")
	}
	f.Add(uint8(0), "from=9999-01-01T00:00:00Z&to=9999-12-31T23:59:59Z")
	f.Add(uint8(1), "from=1970-01-01T00:00:00Z&to=9999-12-31T23:59:59Z&version=v1")
	f.Fuzz(func(t *testing.T, page uint8, parameters string) {
		values, _ := url.ParseQuery(parameters)
		address := everyPage[int(page)%len(everyPage)] + "?" + values.Encode()
		for _, prefix := range []string{"/", "/api/"} {
			if got := (site{t, handler}).try(prefix + address); got.Code >= 500 {
				t.Errorf("%s%s: status %d: %.300s", prefix, address, got.Code, got.Body)
			}
		}
	})
}
