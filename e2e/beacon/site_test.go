// Package beacon_test runs the beacon in real Chromium, and on request in real Firefox.
package beacon_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/timetrack/timetrack/beacon"
	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	tag = `<script defer src="/beacon.js"></script>`
	// helpers is in every page. Its errors list lets each test check that the script threw nothing.
	helpers = `<script>
		var errors = [];
		addEventListener("error", (event) => errors.push(event.message));
		addEventListener("unhandledrejection", (event) => errors.push("unhandled: " + event.reason));
		var block = (ms) => { for (const end = performance.now() + ms; performance.now() < end; ); };
		var sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
		var frames2 = () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
		var entry = (type) => new Promise((resolve) =>
			new PerformanceObserver((list) => resolve(list.getEntries()[0].startTime)).observe({ type, buffered: true }));
	</script>`
	patience = 30 * time.Second
)

// A site is an application with a Tracker and the beacon mounted, and one tab to visit it in.
type site struct {
	*testing.T
	*httptest.Server
	mux     *http.ServeMux
	tracker *tracker.Tracker
	beacon  *beacon.Handler
	tab
	hasCLS bool

	mu      sync.Mutex
	reports []posted
}

// A tab is what the tests need of any browser.
type tab interface {
	visit(address string)
	click(selector string)
	// evaluate returns the value of an expression, which is awaited if it is a promise.
	evaluate(expression string) json.RawMessage
	// cover hides the tab, and returns the function that shows it again.
	cover() (uncover func())
	close()
	// clockStep is by how many milliseconds the browser's rounding can shorten a time.
	clockStep() float64
}

type posted struct {
	header http.Header
	body   string
}

func newSite(t *testing.T, openTab func(*testing.T) tab) *site {
	s := &site{T: t, mux: http.NewServeMux()}
	var err error
	if s.tracker, err = tracker.New(tracker.Options{Service: "site", ServerTiming: true}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.tracker.Close() })
	if s.beacon, err = beacon.New(beacon.Options{}, s.tracker.Merge); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.beacon.Close)
	s.mux.Handle("GET /beacon.js", s.beacon)
	s.mux.HandleFunc("POST /beacon", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reports = append(s.reports, posted{r.Header, string(body)})
		s.beacon.ServeHTTP(w, r)
	})
	s.mux.HandleFunc("GET /favicon.ico", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	s.mux.HandleFunc("GET /slow/{ms}", func(w http.ResponseWriter, r *http.Request) {
		delay, _ := time.ParseDuration(r.PathValue("ms") + "ms")
		select {
		case <-time.After(delay):
		case <-r.Context().Done():
		}
	})
	s.mux.Handle("GET /elsewhere", html("Elsewhere"))
	s.Server = serve(t, s.tracker.Handler(s.mux))
	s.tab = openTab(t)
	s.hasCLS = eval[bool](s, `PerformanceObserver.supportedEntryTypes.includes("layout-shift")`)
	return s
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func serveSecurely(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // The browser tries a handshake before it ignores the certificate.
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func html(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, "<!doctype html>", helpers, body)
	}
}

// open serves a page at a pattern, loads it, and waits until its load is counted.
func (s *site) open(path, body string) {
	s.Helper()
	s.mux.Handle("GET "+path, html(body))
	s.visit(s.URL + path)
	s.await(key("GET "+path, "load"), 1)
}

func eval[T any](s *site, expression string) (value T) {
	s.Helper()
	if err := json.Unmarshal(s.evaluate(expression), &value); err != nil {
		s.Fatal(err)
	}
	return value
}

// run runs statements in the page, which may await.
func (s *site) run(statements string) {
	s.Helper()
	s.evaluate("(async () => {" + statements + "\nreturn true })()")
}

// leave goes to a page without the beacon, after checking that the present one saw no error.
func (s *site) leave() {
	s.Helper()
	if errors := eval[[]string](s, "errors"); len(errors) > 0 {
		s.Errorf("the page saw errors: %q", errors)
	}
	s.visit(s.URL + "/elsewhere")
}

// hide hides the site's tab, and returns the function that brings it back.
func (s *site) hide() (show func()) {
	s.Helper()
	uncover := s.cover()
	s.until("the tab is hidden", func() bool { return eval[bool](s, "document.hidden") })
	return func() {
		uncover()
		s.until("the tab is shown", func() bool { return !eval[bool](s, "document.hidden") })
	}
}

func (s *site) posted() []posted {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.reports)
}

// sent returns the bodies of all reports so far.
func (s *site) sent() string {
	var all strings.Builder
	for _, report := range s.posted() {
		all.WriteString(report.body + "\n")
	}
	return all.String()
}

func key(page, metric string, breakdown ...string) timing.Key {
	k := timing.Key{Kind: timing.Page, Name: page, Detail: metric}
	if len(breakdown) > 0 {
		k.By, k.Group = breakdown[0], breakdown[1]
	}
	return k
}

func (s *site) series(k timing.Key) *timing.Series {
	s.beacon.Flush()
	return s.tracker.Totals().At(k)
}

func (s *site) until(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s; the reports were:\n%s", what, s.sent())
		}
	}
}

// inThisBrowser returns the count to expect. A browser that cannot see layout shifts must not report a perfect score.
func (s *site) inThisBrowser(k timing.Key, count uint64) uint64 {
	if k.Detail == "cls" && !s.hasCLS {
		return 0
	}
	return count
}

// await waits until a series has a count, which it must not exceed, and returns its mean in milliseconds.
func (s *site) await(k timing.Key, count uint64) float64 {
	s.Helper()
	count = s.inThisBrowser(k, count)
	s.until(fmt.Sprint(k, " has ", count), func() bool { return s.series(k).Count >= count })
	s.wantCount(k, count)
	return float64(s.series(k).Mean()) / 1e6
}

func (s *site) wantCount(k timing.Key, count uint64) {
	s.Helper()
	count = s.inThisBrowser(k, count)
	if got := s.series(k).Count; got != count {
		s.Errorf("%v has %d values, want %d; the reports were:\n%s", k, got, count, s.sent())
	}
}

// wantAtLeast checks a delay that was put in. A busy machine can add to any time, so there is no upper bound.
func (s *site) wantAtLeast(k timing.Key, ms float64) float64 {
	s.Helper()
	got := s.await(k, 1)
	if got < ms {
		s.Errorf("%v = %.1f ms, want at least %v", k, got, ms)
	}
	return got
}

func (s *site) wantNear(what string, got, want, tolerance float64) {
	s.Helper()
	s.Logf("%s: %.2f, against %.2f", what, got, want)
	if got < want-tolerance || got > want+tolerance {
		s.Errorf("%s = %.3f, want %.3f ± %v", what, got, want, tolerance)
	}
}

// A scenario is a test that needs a site and a tab.
type scenario struct {
	name string
	run  func(*site)
}

var scenarios = []scenario{
	{"each delay lands in its own phase", delaysLandInTheirPhases},
	{"a login includes its redirects", loginIncludesRedirects},
	{"vitals equal those of web-vitals", vitalsEqualWebVitals},
	{"an untouched page's LCP waits for its calls", untouchedLCPWaitsForCalls},
	{"resources by host", resourcesByHost},
	{"calls join their routes", callsJoinRoutes},
	{"route changes", routeChanges("")},
	{"route changes without the Navigation API", routeChanges(`<script>window.navigation = undefined</script>`)},
	{"an app names its pages and its end", appNamesPagesAndEnd},
	{"a hidden tab gives no paint times", hiddenTabGivesNoPaints(tag, "")},
	{"a late script knows that its tab was hidden", hiddenTabGivesNoPaints("", addTag)},
	{"a prerendered page counts from activation", prerenderCountsFromActivation},
	{"a restore is a view of its own", restoreIsANewView},
	{"an impossible first byte is left out", impossibleFirstByte},
	{"a download is timed where its end is misreported", lastByteGivenAsFirst},
	{"past entries count if they are delivered at once", pastEntriesDeliveredAtOnce},
	{"an abandoned load has no load time", abandonedLoad},
	{"a tab that returns counts once", returningTabCountsOnce},
	{"closing the tab sends the final values", closingSendsFinalValues},
	{"a full keepalive quota loses nothing", fullQuotaLosesNothing},
	{"nothing personal leaves the browser", nothingPersonalLeaves},
	{"a cached page has no server time", cachedPageHasNoServerTime},
	{"early hints are not the answer", earlyHintsAreNotTheAnswer},
	{"a strict CSP", strictCSP},
	{"sampling, and a tag that stands twice", samplingAndDoubleTag},
	{"never throws into the page", neverThrows},
	{"another site reports to the collector", reportsToTheCollector},
}
