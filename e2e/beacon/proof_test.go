package beacon_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/e2e/process"
	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/timing"
)

// Each phase must hold its own delay, and all together no more than the load. So no delay is counted in two.
func delaysLandInTheirPhases(s *site) {
	const page = "GET /mail/{id}"
	s.mux.HandleFunc(page, func(w http.ResponseWriter, r *http.Request) {
		_, span := tracker.Backend(r.Context(), "IndexServer", "Get")
		time.Sleep(300 * time.Millisecond)
		span.End()
		html(tag+"<p>"+strings.Repeat("Dear reader, ", 200))(w, r)
		w.(http.Flusher).Flush()
		time.Sleep(700 * time.Millisecond)
		fmt.Fprint(w, `<script>addEventListener("DOMContentLoaded", () => block(1100))</script>`)
	})
	s.visit(serveSecurely(s.T, s.Config.Handler).URL + "/mail/42")

	// The browser may see the headers a little after they left, which moves that much from download to wait.
	wait := s.wantAtLeast(key(page, "wait"), 300)
	download := s.wantAtLeast(key(page, "download"), 600)
	render := s.wantAtLeast(key(page, "render"), 1100)
	server := s.wantAtLeast(key(page, "server", "route", page), 300)
	s.wantAtLeast(key(page, "tls"), 0.1)
	s.Logf("delays of 300, 700 and 1100 ms gave wait %.1f (server %.1f), download %.1f, render %.1f", wait, server, download, render)
	var sum float64
	for _, phase := range pagemetric.Phases {
		sum += s.await(key(page, phase), 1)
	}
	if load := s.await(key(page, "load"), 1); sum > load+1 || server > wait+s.clockStep() {
		s.Errorf("the phases add up to %.1f ms of a load of %.1f, and the server took %.1f of a wait of %.1f", sum, load, server, wait)
	}
	s.wantCount(timing.Key{Kind: timing.Route, Name: page}, 1)
	if seen := eval[string](s, `JSON.stringify(performance.getEntriesByType("navigation")[0].serverTiming)`); strings.Contains(seen, "IndexServer") {
		s.Errorf("the browser was told of a backend: %s", seen)
	}
}

func loginIncludesRedirects(s *site) {
	signOn := serve(s.T, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(200 * time.Millisecond)
		http.Redirect(w, r, s.URL+"/welcome", http.StatusFound)
	}))
	s.mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(300 * time.Millisecond)
		http.Redirect(w, r, r.FormValue("next"), http.StatusSeeOther)
	})
	s.mux.Handle("GET /inbox", html(tag))
	s.mux.Handle("GET /welcome", html(tag))
	s.mux.Handle("GET /login", html(`<form method=post><button id=own name=next value=/inbox>In</button>
		<button id=sso name=next value="`+signOn.URL+`">Sign on</button></form>`))

	s.visit(s.URL + "/login")
	s.click("#own")
	s.wantAtLeast(key("GET /inbox", "redirect"), 300)
	s.wantAtLeast(key("GET /inbox", "load", "navigation", "redirected"), 300)
	s.visit(s.URL + "/login")
	s.click("#sso")
	s.wantAtLeast(key("GET /welcome", "redirect"), 500)
	s.wantAtLeast(key("GET /welcome", "load"), 500)
}

func vitalsEqualWebVitals(s *site) {
	library, err := os.ReadFile("../../node_modules/web-vitals/dist/web-vitals.iife.js")
	if err != nil && os.Getenv("CI") == "" {
		s.Skip("web-vitals is not installed; run npm ci")
	} else if err != nil {
		s.Fatal(err)
	}
	s.open("/article", tag+"<script>"+string(library)+`</script><script>
			var theirs = {};
			for (const name of ["TTFB", "FCP", "LCP", "INP", "CLS"]) webVitals["on" + name]((metric) => (theirs[name.toLowerCase()] = metric.value));
		</script>
		<div id=banner></div><p class="teaser small">Teaser</p><h1 id=headline style="font-size: 90px"></h1>
		<button id=slow style="position: fixed; bottom: 0" onclick="block(250)">Slow</button>
		<button id=quick style="position: fixed; bottom: 0; right: 0" onclick="block(60)">Quick</button>`)
	// A late headline, then two bursts of shifts, of which the second is the worse.
	s.run(`await entry("largest-contentful-paint");
		headline.textContent = "The headline comes late"; await frames2();
		banner.style.height = "40px"; await frames2(); await sleep(1100);
		banner.style.height = "200px"; await frames2();
		banner.style.height = "400px"; await frames2();`)
	for _, button := range []string{"#quick", "#slow", "#quick"} {
		s.click(button)
		s.run(`await frames2(); await sleep(100)`)
	}
	s.hide()
	theirs := eval[map[string]float64](s, "theirs")
	s.leave()

	theirs["cls"] *= 1000
	for _, vital := range pagemetric.Vitals {
		if theirs[vital] == 0 && s.inThisBrowser(key("", vital), 1) > 0 {
			s.Errorf("the page gave web-vitals no %s", vital)
		}
		// The script rounds to a hundredth.
		s.wantNear(vital, s.await(key("GET /article", vital), 1), theirs[vital], 0.0051)
	}
	s.wantCount(key("GET /article", "lcp", "element", "h1#headline"), 1)
	s.wantCount(key("GET /article", "cls", "element", "h1#headline"), 1)
	s.wantAtLeast(key("GET /article", "inp", "element", "button#slow"), 240)
}

// The collector runs as a process with no config, and the site is on another origin, with no Tracker.
func reportsToTheCollector(s *site) {
	collector := process.Serve(s.T, s.TempDir())
	shop := serve(s.T, html(`<meta name=referrer content=no-referrer><h1>Shop</h1>
		<script defer src="`+collector.URL+`/beacon.js" data-service="shop" data-version="v7"></script>`))
	counted := func(metric string) func() bool {
		return func() bool {
			var answer struct {
				Pages []struct {
					Service, Page, Metric string
					Count                 int
				}
			}
			_, body := collector.Get("/api/pages?service=shop")
			_ = json.Unmarshal([]byte(body), &answer)
			return strings.Contains(fmt.Sprint(answer.Pages), "{shop /item/{id} "+metric+" 1}")
		}
	}
	s.visit(strings.Replace(shop.URL, "127.0.0.1", "localhost", 1) + "/item/42")
	loaded := time.Now()
	s.until("the open tab's load is in the collector", counted("load"))
	s.Logf("the load showed after %v", time.Since(loaded))
	s.until("the untouched tab's LCP is in the collector", counted("lcp"))
	s.Logf("LCP showed after %v", time.Since(loaded))
	s.leave()
	if s.hasCLS {
		s.until("CLS is in the collector", counted("cls"))
	}
}
