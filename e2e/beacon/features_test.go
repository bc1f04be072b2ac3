package beacon_test

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// The test ends the script's ten seconds of quiet by hand. The one with the collector waits them out.
func untouchedLCPWaitsForCalls(s *site) {
	answer := make(chan struct{})
	s.mux.HandleFunc("GET /result", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-answer:
		case <-r.Context().Done():
		}
	})
	s.open("/report", `<script>
		var endQuiet, plainTimeout = setTimeout;
		setTimeout = (run, delay) => (delay === 10000 ? void (endQuiet = run) : plainTimeout(run, delay));
	</script>`+tag+`<p>Loading</p><h1 id=result style="font-size: 90px"></h1>`)
	s.run(`await entry("largest-contentful-paint");
		window.painted = new Promise((resolve) => new PerformanceObserver(resolve).observe({ type: "largest-contentful-paint" }));
		fetch("/result").then(() => (result.textContent = "The result"));
		endQuiet();`)
	close(answer)
	s.run(`await painted; endQuiet()`)
	s.await(key("GET /report", "lcp", "element", "h1#result"), 1)
	s.leave()
	s.await(key("GET /report", "cls"), 1)
	s.wantCount(key("GET /report", "lcp"), 1)
}

func resourcesByHost(s *site) {
	code := strings.Repeat("// Ten kB.\n", 1000)[:10_000]
	assets := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		w.Header().Set("Cache-Control", "max-age=600")
		if r.URL.Path != "/private.js" {
			w.Header().Set("Timing-Allow-Origin", "*")
			w.Header().Set("Access-Control-Allow-Origin", "*")
		}
		if r.URL.Path != "/packed.js" {
			fmt.Fprint(w, code)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, code)
		packed.Close()
	})
	cdn, thirdParty := serve(s.T, assets), serve(s.T, assets)
	s.open("/shop", tag+fmt.Sprintf(`<script crossorigin src="%s/plain.js"></script><script crossorigin src="%[1]s/packed.js"></script>
		<script src="%s/private.js"></script>`, cdn.URL, thirdParty.URL))
	s.visit(s.URL + "/shop?again")

	fromCDN := timing.Key{Kind: timing.Resource, Name: "GET /shop", Detail: cdn.Listener.Addr().String()}
	s.await(fromCDN, 4)
	tallies := s.series(fromCDN).Tallies
	if bytes := tallies.Get(pagemetric.Bytes); bytes < 10_000 || bytes > 11_000 || tallies.Get(pagemetric.Cached) != 2 ||
		tallies.Get(pagemetric.Uncompressed) != 1 || tallies.Get(pagemetric.UncompressedBytes) != 10_000 || tallies.Get(pagemetric.Opaque) != 0 {
		s.Errorf("two loads of a plain and a gzipped script gave %v", tallies)
	}
	opaque := timing.Key{Kind: timing.Resource, Name: "GET /shop", Detail: thirdParty.Listener.Addr().String()}
	s.await(opaque, 2)
	if got := fmt.Sprint(s.series(opaque).Tallies); got != "[{opaque 2}]" {
		s.Errorf("a host that hides sizes gave %s", got)
	}
}

func callsJoinRoutes(s *site) {
	s.mux.HandleFunc("POST /api/send", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusBadGateway) })
	s.open("/compose", tag)
	s.run(`await (await fetch("/slow/150")).text();
		await new Promise((resolve) => { const request = new XMLHttpRequest(); request.open("POST", "/api/send"); request.onloadend = resolve; request.send(); });
		performance.measure("editor ready", { start: 10, duration: 123.5 });
		await sleep(100);`)
	s.leave()

	slow := timing.Key{Kind: timing.Fetch, Name: "GET /compose", Detail: "GET /slow/{ms}"}
	took := s.wantAtLeast(slow, 150)
	if server := float64(s.series(slow).Tallies.Get(pagemetric.ServerNanos)) / 1e6; server < 150 || server > took+s.clockStep() {
		s.Errorf("the server took %.1f ms of a call of %.1f", server, took)
	}
	send := timing.Key{Kind: timing.Fetch, Name: "GET /compose", Detail: "POST /api/send"}
	if s.await(send, 1); s.series(send).Errors != 1 {
		s.Error("the XHR's 502 did not count as an error")
	}
	s.wantNear("timer", s.await(key("GET /compose", "timer:editor ready"), 1), 123.5, 0)
	s.wantCount(timing.Key{Kind: timing.Fetch, Name: "GET /compose", Detail: "POST /beacon"}, 0)
}

// The call outlasts the quiet that ends a route change, so the script must know that it is under way.
func routeChanges(prelude string) func(*site) {
	return func(s *site) {
		s.open("/app", prelude+tag+`<a id=next href=/mail/7>Next</a><main id=main></main><script>
			var took;
			next.onclick = async (event) => {
				event.preventDefault();
				block(150);
				history.pushState(null, "", "/mail/7?folder=inbox");
				main.innerHTML = "<p>Loading</p>";
				await fetch("/slow/600");
				block(100);
				main.innerHTML = "<p>Hello</p>";
				took = performance.now() - event.timeStamp;
			};
		</script>`)
		s.run(`await entry("largest-contentful-paint"); history.replaceState(null, "", "?tab=2"); history.pushState(null, "", "#top")`)
		s.click("#next")
		transition := s.wantAtLeast(key("/mail/{id}", "transition", "navigation", "soft"), 850)
		s.wantNear("the route change, against the app's own clock", transition, eval[float64](s, "took"), 100)
		s.await(timing.Key{Kind: timing.Fetch, Name: "/mail/{id}", Detail: "GET /slow/{ms}"}, 1)

		// The first view keeps what is its own, the slow click included.
		s.wantAtLeast(key("GET /app", "inp", "element", "a#next"), 144)
		s.wantCount(key("GET /app", "lcp"), 1)
		s.run(`history.back()`)
		s.await(key("/app", "transition"), 1)
		s.leave()
		s.await(key("/app", "cls"), 1)
		for _, metric := range []string{"load", "lcp", "inp"} {
			s.wantCount(key("/mail/{id}", metric), 0)
		}
	}
}

func appNamesPagesAndEnd(s *site) {
	s.mux.Handle("GET /index.html", html(`<script defer src="/beacon.js" data-page="Home" data-version="web-7" data-hash-routes></script>`))
	s.visit(s.URL + "/index.html")
	s.await(key("Home", "server", "route", "GET /index.html"), 1)
	if !strings.Contains(s.sent(), "\tweb-7\t") {
		s.Errorf("the tag's version was not sent:\n%s", s.sent())
	}
	s.run(`location.hash = "#/users/ann?tab=2";
		fetch("/slow/60000").catch(() => {}); // A long poll, so the page never falls quiet.
		performance.mark("timetrack:page", { detail: "/users/:name" });
		await sleep(400);
		performance.mark("timetrack:ready");`)
	s.wantAtLeast(key("/users/:name", "transition"), 390)
	s.run(`location.hash = "#/orders/17"; fetch("/slow/60001").catch(() => {}); await sleep(200)`)
	s.leave()
	s.wantAtLeast(key("/orders/{id}", "abandoned", "navigation", "soft"), 190)
	s.wantCount(key("/orders/{id}", "transition"), 0)
}

func samplingAndDoubleTag(s *site) {
	sampled := func(random string) string {
		return `<script>Math.random = () => ` + random + `</script>` + strings.Repeat(`<script defer src="/beacon.js" data-sample="0.25"></script>`, 2)
	}
	s.mux.Handle("GET /out", html(sampled("0.25")))
	s.visit(s.URL + "/out")
	s.open("/in", sampled("0.24")+"<h1>In</h1>")
	s.run(`await entry("paint")`)
	s.leave()
	s.await(key("GET /in", "cls"), 1)
	s.wantCount(key("GET /in", "load"), 1)
	s.wantCount(key("GET /out", "load"), 0)
	s.wantNear("the share sampled", pagemetric.SampleShare(s.series(key("GET /in", "load"))), 0.25, 0)

	// A rate left empty by a template, or written with a decimal comma, must not lose the views.
	for path, rate := range map[string]string{"/blank": " ", "/comma": "0,1"} {
		s.open(path, `<script defer src="/beacon.js" data-sample="`+rate+`"></script>`)
		s.wantNear("the share sampled", pagemetric.SampleShare(s.series(key("GET "+path, "load"))), 1, 0)
	}
}

func neverThrows(s *site) {
	for i, sabotage := range []string{
		`window.PerformanceObserver = undefined`,
		`PerformanceObserver.prototype.observe = PerformanceObserver.prototype.takeRecords = () => { throw new Error("observer") }`,
		`performance.getEntriesByType = () => { throw new Error("entries") }`,
		`window.fetch = () => { throw new Error("fetch") }`,
		`window.fetch = () => Promise.reject(new Error("offline"))`,
		`window.navigation = undefined; Object.freeze(history); window.MutationObserver = undefined`,
	} {
		path := fmt.Sprint("/broken", i)
		s.mux.Handle("GET "+path, html("<script>"+sabotage+"</script>"+tag+"<button>Go</button>"))
		s.visit(s.URL + path)
		s.click("button")
		s.run(`history.pushState(null, "", "/next"); performance.measure("x"); dispatchEvent(new Event("pagehide")); await sleep(50)`)
		s.leave()
	}
	s.await(key("GET /broken0", "load"), 1) // Without observers, the phases still count.

	// Nor does it swallow the page's own errors.
	s.open("/own", tag)
	s.run(`document.head.append(Object.assign(document.createElement("script"), { text: 'fetch("/", { signal: AbortSignal.abort("own") })' }))`)
	s.until("the page hears of its own rejection", func() bool { return eval[string](s, "errors.join()") == "unhandled: own" })
}
