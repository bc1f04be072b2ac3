package dashboards

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/timetrack/timetrack/collector"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/links"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A request is one visit to a page or its JSON twin.
type request struct {
	*site
	ctx      context.Context
	name     string
	at       ui.Address
	now      time.Time
	scope    query.Scope
	view     links.View // Builds links that keep the scope.
	loggedIn bool

	// everyService lists the services of every environment that reported in the range.
	everyService func() ([]query.Service, error)
}

// newRequest returns a request even with an error, as the error is shown within the usual frame.
func (s *site) newRequest(name string, httpRequest *http.Request) (*request, error) {
	values := httpRequest.URL.Query()
	r := &request{site: s, ctx: httpRequest.Context(), name: name, at: ui.Address{Page: name, Query: values}, now: s.query.Now()}
	if name == overviewPage {
		r.at.Page = ""
	}
	r.loggedIn = len(httpRequest.CookiesNamed("timetrack_session")) > 0
	r.everyService = sync.OnceValues(func() ([]query.Service, error) {
		return r.servicesDuring(r.scope.From, r.scope.To)
	})
	var err error
	if r.scope, err = parseScope(values, r.now); err != nil {
		r.scope = query.Scope{From: r.now.Add(-time.Hour), To: r.now}
		return r, badRequest("%w", err)
	}
	r.view = links.View{Service: r.scope.Service, Environment: r.scope.Environment, Version: r.scope.Version, Since: values.Get("since")}
	if values.Get("from") != "" || values.Get("to") != "" {
		r.view.From = r.scope.From
	}
	if values.Get("to") != "" {
		r.view.To = r.scope.To
	}
	return r, nil
}

// parseScope ends a range no more than a year from now, which keeps every time that follows from it writable.
func parseScope(values url.Values, now time.Time) (query.Scope, error) {
	scope, err := query.ParseScope(values, now)
	if scope.To = earliest(scope.To, now.AddDate(1, 0, 0)); err == nil && !scope.From.Before(scope.To) {
		err = errors.New("from: the range begins over a year from now")
	}
	return scope, err
}

func (r *request) param(name string) string { return r.at.Query.Get(name) }

// required returns a parameter that names the page's subject.
func (r *request) required(name string) (string, error) {
	if r.param(name) == "" {
		return "", badRequest("give the parameter %s", name)
	}
	return r.param(name), nil
}

func (r *request) environment() string { return cmp.Or(r.scope.Environment, timing.Production) }

// servicesDuring leaves out the name under which the collector counts its own refusals.
func (r *request) servicesDuring(from, to time.Time) ([]query.Service, error) {
	services, err := r.query.Services(r.ctx, query.Scope{Environment: query.AllEnvironments, From: from, To: to})
	return slices.DeleteFunc(services, func(s query.Service) bool { return s.Name == collector.OwnService }), err
}

// services lists the services in the scope that reported in its range.
func (r *request) services() ([]query.Service, error) {
	all, err := r.everyService()
	var services []query.Service
	for _, service := range all {
		if r.inEnvironment(service.Environment) && (r.scope.Service == "" || service.Name == r.scope.Service) {
			services = append(services, service)
		}
	}
	return services, err
}

func (r *request) inEnvironment(environment string) bool {
	return r.environment() == environment || r.environment() == query.AllEnvironments
}

// An origin is the service that a row belongs to.
type origin struct {
	Service     string `json:"service"`
	Environment string `json:"environment"`
}

func originOf(id query.ID) origin { return origin{id.Service, id.Environment} }

// viewOf builds links to the pages of one service.
func (r *request) viewOf(o origin) links.View {
	view := r.view.In(o.Service)
	if o.Environment != r.environment() {
		view.Environment = o.Environment
	}
	return view
}
