package beacon

import (
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

const maxBodyBytes = 16 << 10

// ServeHTTP serves the script to a GET of a path that ends in ".js", and takes a POST as a report.
// The script posts to its own address less ".js", so the handler works under any prefix.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodPost:
		h.serveReport(w, r)
	case (r.Method == http.MethodGet || r.Method == http.MethodHead) && strings.HasSuffix(r.URL.Path, ".js"):
		serveScript(w, r)
	default:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "this address takes reports by POST; the script is at the same address with .js added", http.StatusMethodNotAllowed)
	}
}

// scratch is the memory that one request needs.
type scratch struct {
	body   [maxBodyBytes + 1]byte
	report report
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func (h *Handler) serveReport(w http.ResponseWriter, r *http.Request) {
	if firstValue(r.Header, "Sec-Fetch-Site") != "same-origin" {
		// The answer tells nothing, and a script that cannot read it would send the report again.
		w.Header()["Access-Control-Allow-Origin"] = []string{"*"}
	}
	memory := scratchPool.Get().(*scratch)
	refused := h.receive(r, memory)
	scratchPool.Put(memory)

	if refused != nil {
		h.mu.Lock()
		h.recorder.lose(site{}, refused.reason, 1)
		h.mu.Unlock()
	}
	if refused == nil || refused.status == http.StatusNoContent {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	http.Error(w, refused.reason, refused.status)
}

// receive checks a request, the cheapest checks first, and counts its report.
func (h *Handler) receive(r *http.Request, memory *scratch) *refusal {
	origin := firstValue(r.Header, "Origin")
	if !isSameOrigin(r, origin) && !h.origins.allow(origin) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.advice.refusedOrigin = origin
		return refusedOrigin
	}
	addr, unlisted := h.proxies.Client(r)
	client := clientOf(addr)
	h.mu.Lock()
	h.advice.noteSender(addr, unlisted)
	tooFast := h.clients.tooFast(client)
	h.mu.Unlock()
	if tooFast {
		return refusedRate
	}

	body, refused := readBody(r, memory.body[:])
	if refused != nil {
		return refused
	}
	now := time.Now()
	report := &memory.report
	if !report.parse(body, now) {
		return refusedUnreadable
	}
	agent := h.agents.classify(firstValue(r.Header, "User-Agent"))
	if !h.counts(agent, report.automated, origin, addr, unlisted) {
		return refusedBot
	}
	if !h.resolveSite(&report.site, origin) {
		return refusedService
	}
	visit := visit{
		client: client, site: report.site, page: report.page, unsampled: report.unsampled,
		audience: audience{agent.deviceWith(report.touch), agent.browser, report.navigation},
	}
	if !unlisted { // A proxy's place is not its visitors'.
		visit.place = h.locator.Lookup(addr)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	return h.count(&visit, report, now)
}

func readBody(r *http.Request, buffer []byte) (string, *refusal) {
	if r.ContentLength > maxBodyBytes {
		return "", refusedSize
	}
	// Unlike io.ReadFull, this tells a body that ended from one that was cut off.
	for size := 0; size <= maxBodyBytes; {
		n, err := r.Body.Read(buffer[size:])
		size += n
		if err == io.EOF && size <= maxBodyBytes {
			return string(buffer[:size]), nil
		}
		if err != nil && err != io.EOF {
			return "", refusedUnreadable
		}
	}
	return "", refusedSize
}

// counts reports whether a visitor is one whose timings are wanted. An automated browser on loopback is, since that
// is how a first try, a test or a CI job looks.
func (h *Handler) counts(agent agent, webdriver bool, origin string, addr netip.Addr, unlisted bool) bool {
	switch {
	case h.countBots:
		return true
	case agent.crawler:
		return false
	case agent.headless || webdriver:
		return isLoopbackOrigin(origin) || addr.IsLoopback() && !unlisted
	}
	return true
}

// resolveSite keeps what the tag may say of its site, and reports whether its service is allowed.
func (h *Handler) resolveSite(s *site, origin string) bool {
	if len(h.services) == 0 {
		s.service, s.environment = "", ""
		return true
	}
	if s.service == "" {
		s.service = timing.CleanName(originHost(origin))
	}
	if s.environment == "" {
		s.environment = timing.Production
	}
	return slices.Contains(h.services, "*") || slices.Contains(h.services, s.service)
}

// count adds a report to the current interval. h.mu must be held.
func (h *Handler) count(visit *visit, report *report, now time.Time) *refusal {
	seen := h.seen.view(report.view)
	if seen.isRepeat(report.sequence) {
		return refusedRepeat
	}
	page := h.recorder.page(visit)
	if page == nil {
		return refusedServices
	}
	if !h.clients.spend(visit.client, page.id, report) {
		return refusedShare
	}
	// A view's last two reports leave together, and arrive in either order.
	seen.ended = seen.ended || report.final
	h.held.take(h.recorder, visit, report, seen.ended, now)
	page.add(visit, report)
	return nil
}

// firstValue is Header.Get for a name that is already canonical.
func firstValue(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
