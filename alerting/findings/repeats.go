package findings

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// manyCalls is from how many calls per request a backend operation counts as repeated.
const manyCalls = 5

// addRepeats finds backends that a route newly calls many times per request. Such a loop is cheap while
// its data is small, so it is worth knowing about before the route is slower.
func (r Reader) addRepeats(ctx context.Context, h *history, found []*Finding) ([]*Finding, error) {
	for _, service := range h.services() {
		today, err := r.treesOf(ctx, service, h.days[h.today()], nil)
		if err != nil {
			return nil, err
		}
		if maps.DeleteFunc(today, func(_ string, tree *timing.Call) bool { return len(loopsOf(tree)) == 0 }); len(today) == 0 {
			continue
		}
		yesterday, err := r.treesOf(ctx, service, h.days[h.today()-1], today)
		if err != nil {
			return nil, err
		}
		lastWeek, err := r.treesOf(ctx, service, h.days[max(h.today()-7, 0)], today)
		if err != nil {
			return nil, err
		}
		found = append(found, r.repeats(service, today, yesterday, lastWeek, found)...)
	}
	return found, nil
}

// treesOf returns, by route, a service's call trees that hold enough requests: of all routes, or of those in only.
func (r Reader) treesOf(ctx context.Context, service string, period query.Range, only map[string]*timing.Call) (map[string]*timing.Call, error) {
	totals, err := r.Totals(ctx, query.Select{Scope: r.Scope(service, period), Kind: timing.Tree, Match: func(id query.ID) bool {
		return id.Detail == timing.AllRequests && (only == nil || only[id.Name] != nil)
	}})
	trees := map[string]*timing.Call{}
	for _, row := range totals.Rows {
		if Testable(row) && row.Tree != nil && row.Tree.Calls >= 20 {
			trees[row.Name] = row.Tree
		}
	}
	return trees, err
}

// loopsOf returns the backend operations that a route calls many times per request, each as the sum of its calls.
func loopsOf(tree *timing.Call) []*timing.Call {
	var operations timing.Call
	for path := range tree.Walk() {
		if call := path[len(path)-1]; call.Backend != "" {
			sum := operations.Child(call.Backend, call.Name)
			sum.Calls, sum.Share = sum.Calls+call.Calls, sum.Share+call.Share
		}
	}
	return slices.DeleteFunc(operations.Children, func(sum *timing.Call) bool { return sum.Calls < manyCalls*tree.Calls })
}

// A loop is a repeated call of a route, in words.
type loop struct {
	service, text string
	seconds       float64
}

// listLoops returns every repeated call, the costliest first. With no earlier day none of them is new, and
// later none will be, so the first report is the one that can tell of them.
func (r Reader) listLoops(ctx context.Context, services []string, period query.Range) (loops []loop, err error) {
	for _, service := range services {
		trees, err := r.treesOf(ctx, service, period, nil)
		if err != nil {
			return nil, err
		}
		for route, tree := range trees {
			for _, sum := range loopsOf(tree) {
				text := fmt.Sprintf("%s calls %s %s times per request, for %s.", route, sum.Label(),
					change.Calls(float64(sum.Calls)/float64(tree.Calls)), change.Time(sum.Share.Seconds()/float64(tree.Calls)))
				loops = append(loops, loop{service, text, sum.Share.Seconds()})
			}
		}
	}
	slices.SortFunc(loops, func(a, b loop) int { return cmp.Or(cmp.Compare(b.seconds, a.seconds), cmp.Compare(a.text, b.text)) })
	return loops, nil
}

func (r Reader) repeats(service string, today, yesterday, lastWeek map[string]*timing.Call, known []*Finding) []*Finding {
	byCause := map[string]*Finding{}
	busiestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(today[b].Calls, today[a].Calls), cmp.Compare(a, b)) }
	for _, route := range slices.SortedFunc(maps.Keys(today), busiestFirst) {
		for _, part := range newLoops(cmp.Or(yesterday[route], lastWeek[route]), today[route]) {
			isPart := func(other change.Part) bool { return other.Label() == part.Label() }
			if lastWeek[route] != nil && !slices.ContainsFunc(newLoops(lastWeek[route], today[route]), isPart) ||
				slices.ContainsFunc(known, func(f *Finding) bool {
					return (f.Kind == Slower || f.Kind == Drift) && f.Service == service && slices.Contains(f.Routes, route)
				}) {
				continue
			}
			f := byCause[part.Label()]
			if f == nil {
				f = r.NewFinding(Repeats, Subject{Service: service, Kind: timing.Route, Name: route}, part.Label())
				f.Headline = fmt.Sprintf("%s now calls %s %s times per request", route, part.Label(), change.Calls(part.After))
				f.Details = []string{change.SignedTime(part.Seconds) + " from " + part.Describe() + "."}
				byCause[part.Label()] = f
			}
			f.Routes = appendNew(f.Routes, route)
			f.SecondsLost += part.Seconds * float64(today[route].Calls)
		}
	}
	for _, f := range byCause {
		if len(f.Routes) > 1 {
			f.Details = append(f.Details, "Also affected: "+List(f.Routes[1:], 5)+".")
		}
	}
	return slices.Collect(maps.Values(byCause))
}

func newLoops(before, after *timing.Call) []change.Part {
	return slices.DeleteFunc(change.Explain(before, after).Parts, func(p change.Part) bool {
		return p.Reason != change.CallCount || p.Backend == "" || p.After < max(manyCalls, 3*p.Before)
	})
}
