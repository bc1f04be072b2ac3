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
