package dashboards_test

import (
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/internal/fleettest"
	"github.com/timetrack/timetrack/tracker/timing"
)

// serving has a route of each name, which takes the given time in its handler alone.
func serving(service string, routes map[string]time.Duration) fleettest.Service {
	s := fleettest.Service{Source: timing.Source{Service: service, Host: "a"}}
	for name, took := range routes {
		s.Routes = append(s.Routes, fleettest.Route{PerMinute: 1, Step: fleettest.Step{Name: name, Own: took}})
	}
	return s
}

func TestBlindSpotsComeWithAdvice(t *testing.T) {
	const (
		wrap    = "middleware(t.Handler(inner))"
		untimed = "in code with no timer"
		widen   = "Not measured in this range"
	)
	traced := serving("traced", map[string]time.Duration{"GET /*": 50 * ms})
	traced.Sampling = timing.AsReceived
	s := siteOf(t, traced.Windows(ago(2), now), simple("", 50*ms, 1).Windows(ago(2), now),
		serving("mounted", map[string]time.Duration{"GET /": 90 * ms, "POST /": 5 * ms, "GET /healthz": ms}).Windows(ago(2), now),
		serving("routed", map[string]time.Duration{"GET /": 2 * ms, "GET /{$}": 50 * ms, "GET /files/{path...}": 900 * ms}).Windows(ago(2), now))
	for address, want := range map[string]string{
		"/?service=mounted":                    wrap,
		"/routes?service=mounted":              wrap,
		"/route?service=mounted&route=GET+/":   wrap,
		"/?service=traced":                     "http.route",
		"/?service=routed":                     "",
		"/routes?service=routed&route=GET+/":   "",
		"/route?service=routed&route=GET+/":    "",
		"/route?service=routed&route=GET+/{$}": untimed,
		"/route?route=GET+/&service=nobody":    widen,
		"/function?function=work":              "",
		"/function?function=rest":              widen,
		"/page?page=/":                         widen,
	} {
		page := s.text(address)
		for _, advice := range []string{wrap, "http.route", untimed, widen} {
			if shown := strings.Contains(page, advice); shown != (advice == want) {
				t.Errorf("%s shows %q: %v", address, advice, shown)
			}
		}
	}
	s.shows("/function?function=rest", `since=6h">Look at the last 6 hours`)
}

func TestARouteLeadsIntoTheServiceThatTakesItsTime(t *testing.T) {
	calling := func(route, backend, operation string) fleettest.Route {
		return fleettest.Route{PerMinute: 1, Step: fleettest.Step{Name: route, Own: ms, Steps: []fleettest.Step{{Backend: backend, Name: operation, Own: 9 * ms}}}}
	}
	edge := fleettest.Service{Source: timing.Source{Service: "edge"}, Routes: []fleettest.Route{
		calling("inbox", "web", "Proxy"), calling("login", "web", "check"), calling("other", "web", "Proxy"), calling("stored", "postgres", "check"),
	}}
	s := siteOf(t, edge.Windows(ago(1), now), serving("web", map[string]time.Duration{"inbox": ms, "login": ms, "check": ms}).Windows(ago(1), now))
	for route, link := range map[string]string{"inbox": "./route?route=inbox&amp;service=web", "login": "./route?route=check&amp;service=web", "other": "./?service=web"} {
		s.shows("/route?service=edge&route="+route, "90% of the time is in the service web.", `href="`+link+`">See `)
	}
	if strings.Contains(s.text("/route?service=edge&route=stored"), "is in the service") {
		t.Error("a backend that does not report is taken for a service")
	}
}
