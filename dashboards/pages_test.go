package dashboards_test

import (
	"html"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/timetrack/timetrack/alerting/live"
	"github.com/timetrack/timetrack/internal/fleettest"
	"github.com/timetrack/timetrack/tracker/timing"
)

var (
	reference = regexp.MustCompile(`\s(?:href|src|action)="([^"]+)`)
	inline    = regexp.MustCompile(`<style|<script>|<[a-z][^<>]*\s(?:style|on[a-z]+)=|ZgotmplZ|NaN`)
)

// crawl follows one link of each shape from the first page, under a sub-path, and returns the pages that it saw.
func crawl(t *testing.T, s site) map[string]bool {
	s.Handler = http.StripPrefix("/sub", s.Handler)
	seen, shapes, queue := map[string]bool{}, map[string]bool{}, []*url.URL{{Path: "/sub/", RawQuery: "since=5m"}}
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if at.Query().Has("csv") {
			if len(s.csv(at.String())) < 2 {
				t.Errorf("%s has no rows", at)
			}
			continue
		}
		body := s.text(at.String())
		if strings.HasPrefix(at.Path, "/sub/static/") {
			continue
		}
		if found := inline.FindString(body); found != "" {
			t.Errorf("%s holds %q", at, found)
		}
		if name := strings.Replace(path.Base(at.Path), "sub", "overview", 1); !seen[name] {
			seen[name] = true
			s.json("/sub/api/" + name + "?" + at.RawQuery)
		}
		for _, match := range reference.FindAllStringSubmatch(body, -1) {
			next, err := at.Parse(html.UnescapeString(match[1]))
			if err != nil || next.Host != "" || !strings.HasPrefix(next.Path, "/sub/") {
				t.Fatalf("%s links to %s, outside the sub-path", at, match[1])
			}
			next.Fragment = ""
			shape := next.Path + next.Query().Get("csv")
			for _, name := range []string{"operation", "example", "focus", "requests", "heat", "by", "period"} {
				if next.Query().Has(name) && !next.Query().Has("csv") {
					shape = next.Path + name
				}
			}
			if !shapes[shape] && !strings.HasPrefix(next.Path, "/sub/api/") { // Package alerting serves the mail.
				shapes[shape], queue = true, append(queue, next)
			}
		}
	}
	return seen
}

func TestTheShop(t *testing.T) {
	shop := siteOf(t, fleettest.Shop(now)).Handler
	run := func(name string, test func(*testing.T, site)) {
		t.Run(name, func(t *testing.T) { test(t, site{t, shop}) })
	}

	run("every page is reached under a sub-path, has a JSON twin, and needs nothing inline", func(t *testing.T, s site) {
		if seen := crawl(t, s); len(seen) != len(everyPage) {
			t.Errorf("reached only %v", slices.Sorted(maps.Keys(seen)))
		}
	})
	run("figures from OTLP are marked", func(t *testing.T, s site) {
		routes := s.json("/api/routes")
		if routes.find("routes", object{"route": fleettest.Charge, "sampling": "as received"}) == nil ||
			routes.find("routes", object{"route": fleettest.Cart, "sampling": "complete"}) == nil {
			t.Errorf("routes = %v", routes)
		}
		for _, address := range []string{"/", "/routes", "/backends", "/backend?backend=bank", "/route?service=payments&route=POST+/charge", "/compare"} {
			s.shows(address, ">as received<")
		}
		if strings.Contains(s.text("/?service=shop"), "as received") {
			t.Error("a service with a tracker is marked")
		}
	})
	run("a stuck request is shown with what it waits in", func(_ *testing.T, s site) {
		s.shows("/", "Stuck:", "had run for 45 s, waiting in cart.lock")
		s.shows("/route?service=shop&route=POST+/checkout", "Stuck:", `<rect class="open"`)
	})
	run("an example links to its trace in another service", func(t *testing.T, s site) {
		address := "route?service=shop&route=POST+/checkout"
		address += "&example=" + s.json("/api/"+address).find("examples", object{"reason": "failed"})["id"].(string)
		link := regexp.MustCompile(`href="\.([^"]+)#example">payments: POST /charge`).FindStringSubmatch(s.text("/" + address))
		if link == nil {
			t.Fatal("no link")
		}
		if other := s.json("/api" + html.UnescapeString(link[1])).object("example"); other["service"] != "payments" || other["trace_id"] != fleettest.TraceID {
			t.Errorf("the link leads to %v", other)
		}
	})
	run("every chart over time marks the deploy", func(t *testing.T, s site) {
		for address, charts := range map[string][]string{
			"overview?service=shop":                 {"percentiles", "traffic", "error_rate"},
			"route?" + cart:                         {"percentiles", "traffic", "time_by_backend"},
			"backend?service=shop&backend=postgres": {"percentiles", "traffic"},
			"pages?service=shop":                    {"phases", "vitals"},
		} {
			answer := s.json("/api/" + address)
			for _, name := range charts {
				if answer.object(name).find("marks", object{"label": "v2"}) == nil {
					t.Errorf("%s of %s has no mark", name, address)
				}
			}
		}
	})
	run("browser timings", func(t *testing.T, s site) {
		pages := s.json("/api/pages")
		for metric, p75 := range map[string]float64{"render": 0.61, "lcp": 1.35, "cls": 0.11} {
			row := pages.find("pages", object{"service": "shop", "page": fleettest.Cart, "metric": metric})
			if row.number("count") != 360 || row.number("mean") == 0 || row.number("p75") < 0.9*p75 || row.number("p75") > 1.1*p75 {
				t.Errorf("%s = %v; want 360 views and a p75 near %v", metric, row, p75)
			}
		}
		page := "/page?service=shop&page=GET+/cart"
		s.shows(page, `href="./route?route=GET&#43;%2Fcart&amp;service=shop">On the server`, "static.example.com", ">missed<")
		if hot := strings.Count(s.text(page), "heat5"); hot != 1 {
			t.Errorf("%d networks are hottest, want one", hot)
		}
		heat := s.csv(page + "&csv=networks&networks.filter=south")
		if load, _ := strconv.ParseFloat(heat[1][slices.Index(heat[0], "Beta (seconds)")], 64); load < 4 {
			t.Errorf("the slow network's row is %v", heat)
		}
	})
	run("readers can share an answer", func(t *testing.T, s site) {
		for _, page := range everyPage {
			address := "/" + page + "?since=2m&backend=postgres&function=cart.load&page=GET+/cart&" + cart
			s.text(address)
			var readers sync.WaitGroup
			for range 2 {
				readers.Go(func() {
					if got := s.try(address + "&calls.sort=self"); got.Code != http.StatusOK {
						t.Errorf("%s: status %d", page, got.Code)
					}
				})
			}
			readers.Wait()
		}
	})
	run("a repeated call leads to its caller", func(_ *testing.T, s site) {
		s.shows("/route?"+cart, `href="./function?function=cart.total&amp;service=shop">See the caller`)
	})
	run("health lists what was capped", func(_ *testing.T, s site) { s.shows("/health", "spans past the cap") })
	run("a fixed range does not refresh", func(_ *testing.T, s site) {
		s.shows("/routes", `data-refresh="10"`)
		s.shows("/routes?to="+url.QueryEscape(ago(1).Format("2006-01-02T15:04:05Z07:00")), `data-refresh="0"`)
	})
}

func TestWithNoDataTheFirstPageShowsTheLinesToPaste(t *testing.T) {
	s := siteOf(t)
	s.shows("/", "tracker.New(", "http://127.0.0.1:7440/beacon.js", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	for _, list := range []string{"routes", "backends", "pages"} {
		s.shows("/api/"+list, `"`+list+`":[]`)
	}
	s.shows("/api/digest", `"findings":[]`)
	crawl(t, s)

	siteOf(t, exact("staging").Windows(ago(200), ago(199))).shows("/", "The latest figures are from mail, in staging")
}

func TestNamesStayText(t *testing.T) {
	const name = `=1+1"'><img src=x>&amp;{{.}}`
	step := fleettest.Step{Name: name, Own: ms, Times: 3}
	service := fleettest.Service{Source: timing.Source{Service: name, Host: name}, Routes: []fleettest.Route{
		{PerMinute: 1, Step: fleettest.Step{Name: name, Steps: []fleettest.Step{step, {Backend: name, Name: name, Own: ms}}}},
	}}
	s, q := siteOf(t, service.Windows(ago(2), now)), url.QueryEscape(name)
	for _, page := range everyPage {
		if body := s.text("/" + page + "?service=" + q + "&route=" + q + "&function=" + q + "&backend=" + q + "&page=" + q + "&routes.filter=" + q); strings.Contains(body, "<img src=x") {
			t.Errorf("the name became markup on %s", page)
		}
	}
	if row := s.csv("/routes?csv=routes")[1]; row[0] != "'"+name || row[1] != "'"+name {
		t.Errorf("a spreadsheet would run %q", row[:2])
	}
}

func randomSteps(random *rand.Rand, depth int) (steps []fleettest.Step) {
	for range random.IntN(depth + 1) {
		step := fleettest.Step{Name: "f" + strconv.Itoa(random.IntN(9)), Own: ms << random.IntN(5), Times: random.IntN(3), Steps: randomSteps(random, depth-1)}
		if random.IntN(2) == 0 {
			step.Backend = "b" + strconv.Itoa(random.IntN(12))
		}
		steps = append(steps, step)
	}
	return steps
}

func TestThePartsOfAnyTreeAddUp(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	version := func(name string) fleettest.Service {
		service := fleettest.Service{Source: timing.Source{Service: "s", Version: name}, Spread: 0.4}
		for i := range 12 {
			service.Routes = append(service.Routes, fleettest.Route{PerMinute: 2, Step: fleettest.Step{Name: strconv.Itoa(i), Own: ms, Steps: randomSteps(random, 4)}})
		}
		return service
	}
	s := siteOf(t, version("a").Windows(ago(2), ago(1)), version("b").Windows(ago(1), now))
	for i := range 12 {
		route := s.json("/api/route?version=b&route=" + strconv.Itoa(i))
		var costs, stacked, own float64
		for _, cost := range route.list("costs") {
			costs += cost.number("seconds_per_request")
		}
		for _, layer := range route.object("time_by_backend").list("lines") {
			for _, value := range layer["values"].([]any) {
				stacked += value.(float64)
			}
		}
		near(t, "the costs", costs, route.number("mean_seconds"))
		near(t, "the stack", stacked, route.number("mean_seconds"))

		address := "compare?by=versions&warmup=0&route=" + strconv.Itoa(i)
		tree := s.csv("/" + address + "&csv=tree")
		for _, row := range tree[1:] {
			part, _ := strconv.ParseFloat(row[slices.Index(tree[0], "Own part (seconds)")], 64)
			own += part
		}
		both := s.json("/api/"+address).find("routes", object{"route": strconv.Itoa(i)})
		near(t, "the differential tree", own, both.object("after").number("mean_seconds")-both.object("before").number("mean_seconds"))
	}
}

func TestAnAlertIsShownMutedAndUnmuted(t *testing.T) {
	rule := live.Rule{Target: live.Target{Service: "mail"}, Over: now.Sub(ago(30))}
	if err := rule.When.UnmarshalText([]byte("p95 > 10ms")); err != nil {
		t.Fatal(err)
	}
	s := site{t, fleettest.Pages(t, fleettest.Store(t, now, exact("").Windows(ago(10), now)), rule)}
	eventually(t, "the rule fires", func() bool { return len(s.json("/api/alerts").list("alerts")) > 0 })
	s.shows("/", "p95 is 18 ms")
	key := s.json("/api/alerts").list("alerts")[0]["key"].(string)
	s.shows("/alerts", `name="key" value="`+key+`"`)

	post := func(form string) *httptest.ResponseRecorder {
		request := httptest.NewRequest(http.MethodPost, "/alerts?service=mail", strings.NewReader(form))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		return s.do(request)
	}
	for _, form := range []string{"choice=1h", "choice=forever&key=" + key, "choice=400d&key=" + key, "choice=1h&key=" + strings.Repeat("k", 9000)} {
		if got := post(form); got.Code != http.StatusBadRequest {
			t.Errorf("%.40s gives status %d", form, got.Code)
		}
	}
	if got := post("choice=1h&key=" + key); got.Header().Get("Location") != "./alerts?service=mail" {
		t.Errorf("muting gives status %d and leads to %q", got.Code, got.Header().Get("Location"))
	}
	s.shows("/alerts", "Muted until", "Unmute")
	post("choice=unmute&key=" + key)
	if mutes := s.json("/api/alerts").list("mutes"); len(mutes) != 0 {
		t.Errorf("mutes = %v", mutes)
	}
}
