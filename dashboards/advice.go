package dashboards

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	// mostOfIt is the share of the time from which a blind spot hides what is slow.
	mostOfIt = 0.8
	// worthTiming is the time per request below which nobody is asked for more timers.
	worthTiming = 5 * time.Millisecond
)

// isCatchAll reports whether a route is a method and a pattern that matches every path.
func isCatchAll(route string) bool {
	_, pattern, _ := strings.Cut(route, " ")
	rest, rooted := strings.CutPrefix(pattern, "/")
	return rooted && !strings.Contains(rest, "/") && (rest == "" || rest[0] == '*' || strings.HasSuffix(rest, "...}"))
}

// catchAllNotes points out the first service whose time lies mostly under a catch-all, as when a whole application is
// mounted under "/". The routes are all those of their services.
func catchAllNotes(routes []routeRow) []ui.Note {
	caught, all := map[origin]float64{}, map[origin]float64{}
	for _, row := range routes {
		if row.Route != timing.Background {
			all[row.origin] += row.Total
		}
		if isCatchAll(row.Route) {
			caught[row.origin] += row.Total
		}
	}
	for _, row := range routes {
		if notes := catchAllNote(row.Service, row.figures, ratio(caught[row.origin], all[row.origin])); notes != nil {
			return notes
		}
	}
	return nil
}

func (d *routeDetail) catchAllNotes() []ui.Note {
	if !isCatchAll(d.Route) || d.Service == "" || d.instancesCover.From.After(d.Covered.From) {
		return nil
	}
	var everyRoute float64
	for _, host := range d.Instances {
		everyRoute += host.Total
	}
	return catchAllNote(d.Service, d.figures, min(ratio(d.Total, everyRoute), 1))
}

func catchAllNote(service string, f figures, share float64) []ui.Note {
	if !(share >= mostOfIt) {
		return nil
	}
	note := ui.Note{Tone: ui.Quiet, Lead: "Is this many routes in one?", Text: fmt.Sprintf(
		"%s of the time in %s is under a pattern that matches every path, and paths are not kept, as they may hold personal data. ",
		chart.Ratio.Format(share), service)}
	if timing.Sampling(f.Sampling) != timing.Complete {
		note.Text += "Have the innermost router set this attribute on the server's span:"
		note.Code = "http.route"
	} else {
		note.Text += "If a router lies behind that pattern, have it call tracker.SetRoute, or if it is a ServeMux, wrap it too:"
		note.Code = `mux.Handle("/", middleware(t.Handler(inner)))`
	}
	return []ui.Note{note}
}

// untimedNotes says what to do when the tree cannot tell where a route's time goes.
func (d *routeDetail) untimedNotes() []ui.Note {
	if timing.Sampling(d.Sampling) != timing.Complete || d.Tree.Requests == timing.StreamRequests {
		return nil // The advice is for trackers, and a stream's time is mostly waiting.
	}
	t := d.calls
	share := ratio(t.root.Share, t.root.within)
	if !(share >= mostOfIt) || t.perRequest(t.root.Share.Seconds()) < worthTiming.Seconds() {
		return nil
	}
	return []ui.Note{{
		Tone: ui.Quiet, Lead: chart.Ratio.Format(share) + " of the time is in code with no timer.",
		Text: "To see where it goes, time SQL with sqltrack and HTTP calls with tracker.Transport, and begin the handler's functions with:",
		Code: "defer tracker.TimeTrack(&ctx).End()",
	}}
}

// unmeasured empties the page of something that has no figures in this range, and offers a longer one.
func (r *request) unmeasured(p *ui.Page) *ui.Page {
	note := ui.Note{Tone: ui.Quiet, Lead: "Not measured in this range."}
	if i := slices.IndexFunc(ranges, func(p preset) bool { return p.length >= 4*r.now.Sub(r.scope.From) }); i >= 0 {
		note.Link = ui.Link{Text: "Look at the " + strings.ToLower(ranges[i].title), Href: r.over(ranges[i])}
	}
	return &ui.Page{Title: p.Title, Trail: p.Trail, From: p.From, To: p.To, Notes: []ui.Note{note}}
}
