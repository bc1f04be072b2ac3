package beacon_test

// Ways in which browser timing is known to go wrong, as the script meets them. The beacon package tests the handler's side.

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/timetrack/timetrack/tracker/timing"
)

const addTag = `document.head.append(Object.assign(document.createElement("script"), { src: "/beacon.js" }));`

// A script that comes late has nothing but history to tell it that the tab was hidden.
func hiddenTabGivesNoPaints(early, late string) func(*site) {
	return func(s *site) {
		s.mux.Handle("GET /later", html("<h1>Read me later</h1>"+early))
		show := s.hide()
		s.visit(s.URL + "/later")
		show()
		s.run(`await entry("paint");` + late)
		s.await(key("GET /later", "load"), 1)
		s.run(`performance.measure("last")`)
		s.leave()
		s.await(key("GET /later", "timer:last"), 1)
		for _, metric := range []string{"fcp", "lcp", "cls"} {
			s.wantCount(key("GET /later", metric), 0)
		}
	}
}

func prerenderCountsFromActivation(s *site) {
	prerendered := make(chan struct{})
	s.mux.HandleFunc("GET /ready", func(http.ResponseWriter, *http.Request) {
		if s.sent() != "" {
			s.Errorf("a page that nobody has seen sent:\n%s", s.sent())
		}
		close(prerendered)
	})
	s.mux.HandleFunc("GET /once-ready", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-prerendered:
		case <-r.Context().Done():
		}
	})
	s.mux.Handle("GET /next", html(tag+`<h1>Next</h1><script>
		onload = () => setTimeout(() => fetch("/ready"), 500);
		entry("largest-contentful-paint").then((at) => {
			const { activationStart } = performance.getEntriesByType("navigation")[0];
			performance.measure("activation", { start: 0, end: activationStart });
			performance.measure("paint", { start: 0, end: at });
			location = "/elsewhere";
		})</script>`))
	s.mux.Handle("GET /first", html(`<script type=speculationrules>{"prerender": [{"urls": ["/next"]}]}</script>
		<script>fetch("/once-ready").then(() => (location = "/next"))</script>`))
	// Chromium does not prerender for a tab that a test is attached to, so these pages drive themselves.
	chromium := s.tab.(chromiumTab)
	opened, err := chromedp.CallBrowser(chromium.browser, target.CreateTarget, target.CreateTargetParams{URL: s.URL + "/first"})
	if err != nil {
		s.Fatal(err)
	}
	defer chromium.closeTarget(opened.TargetID)

	activation := s.wantAtLeast(key("GET /next", "timer:activation"), 500)
	paint := s.await(key("GET /next", "timer:paint"), 1)
	s.wantNear("lcp", s.await(key("GET /next", "lcp", "navigation", "prerender"), 1), paint-activation, 0.02)
	s.wantNear("load", s.await(key("GET /next", "load"), 1), 0, 0)
}

// That the page comes back at all shows that the script does not keep it out of the back/forward cache.
func restoreIsANewView(s *site) {
	s.open("/list", tag+`<button onclick="block(150)">Slow</button>`)
	s.run(`await entry("paint")`)
	s.click("button")
	s.run(`await entry("first-input")`)
	s.leave()
	s.await(key("GET /list", "inp"), 1)
	s.run(`history.back()`)
	s.await(key("GET /list", "restore"), 1)
	s.leave()

	s.await(key("GET /list", "cls", "navigation", "restore"), 1)
	s.wantCount(key("GET /list", "cls"), 2)
	for _, metric := range []string{"load", "server", "ttfb", "lcp", "inp"} {
		s.wantCount(key("GET /list", metric), 1)
	}
}

// Chromium has no such fault, so the page fakes what other browsers have reported.
func impossibleFirstByte(s *site) {
	for path, value := range map[string]string{"/negative": "-12", "/zero": "0", "/future": "1e7"} {
		s.open(path, `<script>Object.defineProperty(PerformanceNavigationTiming.prototype, "responseStart", { value: `+value+` })</script>`+tag)
		s.wantCount(key("GET "+path, "render"), 1)
	}
	if strings.Contains(s.sent(), "ttfb") {
		s.Errorf("an impossible first byte was sent:\n%s", s.sent())
	}
}

// Firefox has this fault, so in Chromium the page fakes it.
func lastByteGivenAsFirst(s *site) {
	s.mux.HandleFunc("GET /long", func(w http.ResponseWriter, r *http.Request) {
		html(`<script>Object.defineProperty(PerformanceNavigationTiming.prototype, "responseEnd", { get() { return this.responseStart } });
			fetch("/begun")</script>`+tag+strings.Repeat(" ", 2000))(w, r)
		w.(http.Flusher).Flush()
		for s.series(timing.Key{Kind: timing.Route, Name: "GET /begun"}).Count == 0 && r.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond)
	})
	s.mux.Handle("GET /begun", html(""))
	s.visit(s.URL + "/long")
	s.wantAtLeast(key("GET /long", "download"), 98)
}

// WebKit does this, so in Chromium the page fakes it.
func pastEntriesDeliveredAtOnce(s *site) {
	s.open("/early", `<script>
		PerformanceObserver = class extends PerformanceObserver {
			constructor(callback) { super(callback); this.callback = callback; }
			observe(options) { super.observe(options); const past = this.takeRecords(); this.callback({ getEntries: () => past }); }
		};
		performance.measure("before the script");
	</script>`+tag)
	s.await(key("GET /early", "timer:before the script"), 1)
}

func abandonedLoad(s *site) {
	s.mux.Handle("GET /heavy", html(tag+`<h1>Heavy</h1><img src="/slow/60000"><script>
		addEventListener("DOMContentLoaded", () => setTimeout(() => (location = "/elsewhere"), 300))</script>`))
	s.visit(s.URL + "/elsewhere")
	s.run(`location = "/heavy"`)
	s.wantAtLeast(key("GET /heavy", "abandoned"), 300)
	s.await(key("GET /heavy", "download"), 1)
	s.wantCount(key("GET /heavy", "load"), 0)
	s.wantCount(key("GET /heavy", "render"), 0)
	s.wantCount(timing.Key{Kind: timing.Loss, Name: "beacon: impossible value"}, 0)
}

func returningTabCountsOnce(s *site) {
	s.open("/edit", tag+`<button id=first onclick="block(60)">First</button><button id=second onclick="block(600)">Second</button>`)
	for i, button := range []string{"#first", "#second"} {
		s.click(button)
		s.run(`await frames2(); await sleep(150)`)
		show := s.hide()
		s.until("the hidden tab reports INP", func() bool { return strings.Count(s.sent(), "\ninp\t") > i })
		show()
	}
	s.leave()
	s.wantAtLeast(key("GET /edit", "inp"), 592)
}

func closingSendsFinalValues(s *site) {
	// No observer calls back for the last timer, so only draining as the page goes can put it in the report.
	s.open("/last", tag+`<h1>Last</h1><script>addEventListener("pagehide", () => performance.measure("at the very end"), true)</script>`)
	s.run(`await entry("largest-contentful-paint")`)
	s.close()
	for _, metric := range []string{"timer:at the very end", "lcp", "cls"} {
		s.await(key("GET /last", metric), 1)
	}
}

func fullQuotaLosesNothing(s *site) {
	s.mux.HandleFunc("POST /other-library", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-s.Context().Done():
		case <-r.Context().Done():
		}
	})
	s.open("/busy", `<script>
		var queued = [navigator.sendBeacon("/other-library", "x".repeat(65500)), navigator.sendBeacon("/other-library", "x".repeat(100))];
		for (let i = 0; i < 300; i++) performance.measure("編集".repeat(10));
	</script>`+tag)
	if queued := eval[string](s, "queued.join()"); queued != "true,false" {
		s.Fatalf("the quota is not full: %s", queued)
	}
	s.await(key("GET /busy", "timer:"+strings.Repeat("編集", 10)), 300)
	for _, report := range s.posted() {
		if len(report.body) > 10_000 {
			s.Errorf("a report has %d bytes", len(report.body))
		}
	}
}

func nothingPersonalLeaves(s *site) {
	s.mux.Handle("GET /reset", html(tag+`<h1>Hello, secret</h1><img src="/slow/1?key=secret">`))
	s.visit(s.URL + "/reset?email=secret#secret")
	s.run(`await entry("largest-contentful-paint"); await fetch("/slow/1?key=secret"); await fetch("http://localhost:1/a?key=secret").catch(() => {})`)
	if kept := eval[string](s, `document.cookie + localStorage.length + sessionStorage.length`); kept != "00" {
		s.Errorf("the script keeps something in the browser: %q", kept)
	}
	s.leave()
	s.await(key("GET /reset", "lcp"), 1)
	for _, report := range s.posted() {
		if strings.Contains(fmt.Sprint(report), "secret") {
			s.Errorf("a report gives away the query or the page's text: %v", report)
		}
		// Any other type would need a preflight on another origin.
		if got := report.header.Get("Content-Type"); !strings.HasPrefix(got, "text/plain") {
			s.Errorf("Content-Type = %q", got)
		}
	}
}

func cachedPageHasNoServerTime(s *site) {
	s.mux.HandleFunc("GET /news", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		html(tag)(w, r)
	})
	for visit := range uint64(2) {
		s.visit(s.URL + "/news")
		s.await(key("GET /news", "load"), visit+1)
		s.leave()
	}
	s.wantCount(timing.Key{Kind: timing.Route, Name: "GET /news"}, 1)
	s.wantCount(key("GET /news", "server"), 1)
}

// Chromium takes early hints over HTTP/2 only.
func earlyHintsAreNotTheAnswer(s *site) {
	s.mux.HandleFunc("GET /hinted", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "</beacon.js>; rel=preload; as=script")
		w.WriteHeader(http.StatusEarlyHints)
		time.Sleep(400 * time.Millisecond)
		html(tag)(w, r)
	})
	s.visit(serveSecurely(s.T, s.Config.Handler).URL + "/hinted")
	if !eval[bool](s, `performance.getEntriesByType("navigation")[0].firstInterimResponseStart > 0`) {
		s.Fatal("the browser saw no early hints")
	}
	s.wantAtLeast(key("GET /hinted", "wait"), 400)
	s.wantAtLeast(key("GET /hinted", "server"), 400)
}

func strictCSP(s *site) {
	s.mux.HandleFunc("GET /strict", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src 'self'; script-src 'self'; connect-src 'self'; require-trusted-types-for 'script'")
		fmt.Fprint(w, `<!doctype html><script src="/count.js"></script>`+tag+"<h1>Strict</h1>")
	})
	s.mux.HandleFunc("GET /count.js", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `var broken = []; addEventListener("securitypolicyviolation", (event) => broken.push(event.effectiveDirective))`)
	})
	s.visit(s.URL + "/strict")
	s.await(key("GET /strict", "load"), 1)
	s.run(`document.body.setAttribute("style", "color: red")`) // One on purpose, to show that they are heard.
	s.until("the violation is heard", func() bool { return eval[bool](s, `broken.includes("style-src-attr")`) })
	if broken := eval[[]string](s, "broken"); len(broken) != 1 {
		s.Errorf("the policy was broken in %q", broken)
	}
}
