// Package dashboards serves the collector's built-in pages, which lead from "it is slow" to the function or
// backend to blame.
//
// Each page has a loader that gathers its figures into one value. /api/<page> gives that value as JSON, and
// /<page> lays the same value out as HTML. The pages load nothing from elsewhere and link only relatively, so the
// handler works under any sub-path. It checks neither credentials nor origins: package collector does.
package dashboards

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/http"

	"github.com/klauspost/compress/gzhttp"

	"github.com/timetrack/timetrack/alerting"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Options connects the pages to the rest of a collector. Every field may be left unset.
type Options struct {
	PublicURL string              // The collector's address, for the lines to paste. Empty means http://127.0.0.1:7440.
	Store     func() store.Health // Nil leaves the store off the health page.
	Beacon    func() error        // What is wrong with the beacon's set-up, for the health page.
	Logger    *slog.Logger        // Nil means stay silent.
}

// An answer is what a loader found. Its exported fields are the page's JSON twin.
type answer interface {
	layout(r *request) *ui.Page
}

// A page is one address, under both / and /api/.
type page struct {
	load    func(*request) (answer, error)
	section string // The page that it lies under in the navigation.
	scope   scopeControls
}

var pages = map[string]page{
	overviewPage: {loadOverview, overviewPage, pickService | pickRange},
	"routes":     {loadRoutes, "routes", pickService | pickRange},
	"route":      {loadRoute, "routes", pickRange},
	"tree":       {loadTree, "routes", pickRange},
	"backends":   {loadBackends, "backends", pickService | pickRange},
	"backend":    {loadBackend, "backends", pickService | pickRange},
	"functions":  {loadFunctions, "functions", pickService | pickRange},
	"function":   {loadFunction, "functions", pickRange},
	"pages":      {loadWebPages, "pages", pickService | pickRange},
	"page":       {loadWebPage, "pages", pickRange},
	"compare":    {loadComparison, "compare", pickService | pickRange},
	"alerts":     {loadAlerts, "alerts", pickService},
	"reports":    {loadReports, "reports", 0},
	"digest":     {loadDigest, "reports", pickService},
	"health":     {loadHealth, "health", pickRange},
}

const overviewPage = "overview"

type site struct {
	Options
	query    *query.Querier
	alerting *alerting.Service
	latest   *latestDigests
	recent   *recentAnswers
}

// A Handler serves every page, its JSON twin, and their styles and scripts.
type Handler struct {
	pages  http.Handler
	latest *latestDigests
}

// New returns a Handler. Mount it at "/", and close it before the store.
func New(q *query.Querier, alerts *alerting.Service, options Options) *Handler {
	options.PublicURL = cmp.Or(options.PublicURL, "http://127.0.0.1:7440")
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	s := &site{options, q, alerts, newLatestDigests(alerts.Digest), new(recentAnswers)}
	mux := http.NewServeMux()
	mux.Handle("GET /static/", ui.Static())
	mux.HandleFunc("GET /{$}", s.servePage(overviewPage))
	mux.HandleFunc("POST /alerts", s.serveMute)
	for name := range pages {
		mux.HandleFunc("GET /"+name, s.servePage(name))
		mux.HandleFunc("GET /api/"+name, s.serveJSON(name))
	}
	return &Handler{gzhttp.GzipHandler(mux), s.latest}
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	h.pages.ServeHTTP(w, r)
}

// Close ends the search for findings that a visit to the overview may have left running, and waits for it.
func (h *Handler) Close() error {
	h.latest.close()
	return nil
}

func (r *request) load() (answer, error) { return pages[r.name].load(r) }

func (s *site) answer(name string, httpRequest *http.Request, load func(*request) (answer, error)) (*request, answer, error) {
	r, err := s.newRequest(name, httpRequest)
	if err != nil {
		return r, nil, err
	}
	found, err := load(r)
	return r, found, err
}

func (s *site) serveJSON(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		_, found, err := s.answer(name, httpRequest, (*request).load)
		var body []byte
		if err == nil {
			body, err = json.Marshal(found)
		}
		if err != nil {
			http.Error(w, err.Error(), s.statusOf(name, err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Write(append(body, '\n'))
	}
}

func (s *site) servePage(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		r, found, err := s.answer(name, httpRequest, s.recent.load)
		status, laidOut := http.StatusOK, &ui.Page{Title: "Nothing to show"}
		if err == nil {
			laidOut = found.layout(r)
		} else {
			status = s.statusOf(name, err)
			laidOut.Notes = []ui.Note{{Tone: ui.Warn, Lead: http.StatusText(status) + ":", Text: err.Error() + "."}}
		}
		var body bytes.Buffer
		if id := r.param("csv"); id == "" {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			r.frame(laidOut)
			err = laidOut.WriteHTML(&body, r.at)
		} else if table := laidOut.Table(id); table != nil {
			w.Header().Set("Content-Type", "text/csv; charset=utf-8")
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": "timetrack-" + id + ".csv"}))
			body.WriteString("\uFEFF") // Without it, Excel does not read UTF-8.
			err = table.WriteCSV(&body, id, r.at)
		} else if err == nil {
			err = notFound("this page has no table %.64q", id)
		}
		if err != nil {
			http.Error(w, err.Error(), s.statusOf(name, err))
			return
		}
		w.WriteHeader(status)
		w.Write(body.Bytes())
	}
}

// A refusal is an error that the client caused.
type refusal struct {
	error
	status int
}

func badRequest(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), http.StatusBadRequest}
}

func notFound(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), http.StatusNotFound}
}

// statusOf also logs the errors that are the collector's own.
func (s *site) statusOf(name string, err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	switch {
	case errors.Is(err, alerting.ErrBadRequest):
		return http.StatusBadRequest
	case errors.Is(err, query.ErrTooLarge):
		return http.StatusUnprocessableEntity
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	}
	s.Logger.Error("a page failed", "page", name, "error", err)
	return http.StatusInternalServerError
}
