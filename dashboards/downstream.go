package dashboards

import (
	"slices"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A downstream is another service that takes most of a route's time, and so knows better where it goes.
type downstream struct {
	Service string  `json:"service"`
	Route   string  `json:"route,omitempty"` // Its route that has the name of the call or, as behind a proxy, of this route.
	Share   float64 `json:"share"`
}

// reports says whether a backend is a service that has pages of its own here.
func (r *request) reports(backend string) bool {
	services, _ := r.everyService() // The charts have already needed them.
	return slices.ContainsFunc(services, func(s query.Service) bool { return s.Name == backend && s.Server && r.inEnvironment(s.Environment) })
}

func (d *routeDetail) findDownstream(r *request) error {
	if len(d.Costs) == 0 {
		return nil
	}
	top := d.Costs[0]
	share := ratio(top.Seconds, d.calls.perRequest(d.calls.root.within.Seconds()))
	if !(share > 0.5) || top.Backend == d.Service || !r.reports(top.Backend) {
		return nil
	}
	d.Downstream = &downstream{Service: top.Backend, Share: share}
	for _, route := range []string{top.Name, d.Route} {
		sel := r.selecting(timing.Route, route)
		sel.Service, sel.Version = top.Backend, ""
		if found, err := r.query.IDs(r.ctx, sel); err != nil || route != "" && len(found) > 0 {
			d.Downstream.Route = route
			return err
		}
	}
	return nil
}

func (d *downstream) notes(r *request) []ui.Note {
	if d == nil {
		return nil
	}
	view := r.view.In(d.Service)
	link := ui.Link{Text: "See its routes", Href: view.Overview()}
	if d.Route != "" {
		link = ui.Link{Text: "See " + d.Route + " there", Href: view.Route(d.Route)}
	}
	return []ui.Note{{Lead: chart.Ratio.Format(d.Share) + " of the time is in the service " + d.Service + ".", Link: link}}
}
