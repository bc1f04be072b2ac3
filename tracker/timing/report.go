package timing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Report is the call report: a flat list of where time went, each route's tree, and on request the callers and
// callees of one function. Times are in seconds, as in its JSON.
type Report struct {
	From      time.Time     `json:"from"`
	To        time.Time     `json:"to"`
	Functions []FlatRow     `json:"functions"` // By falling self time.
	Routes    []RouteReport `json:"routes"`    // By falling total time.
	Focus     *Focus        `json:"focus,omitempty"`
	Stuck     []StuckRow    `json:"stuck,omitempty"`
	Losses    []LossRow     `json:"losses,omitempty"`
}

// Latency is the JSON form of Stats.
type Latency struct {
	Mean float64 `json:"mean_seconds"`
	P50  float64 `json:"p50_seconds"`
	P95  float64 `json:"p95_seconds"`
	P99  float64 `json:"p99_seconds"`
	Max  float64 `json:"max_seconds"`
}

// Latency returns the mean, the usual percentiles and the maximum.
func (s *Stats) Latency() Latency {
	return Latency{
		Mean: s.Mean().Seconds(), Max: s.Max.Seconds(),
		P50: s.Quantile(0.5).Seconds(), P95: s.Quantile(0.95).Seconds(), P99: s.Quantile(0.99).Seconds(),
	}
}

// A FlatRow sums one function, backend operation or route over every path that reaches it.
type FlatRow struct {
	Service string  `json:"service"`
	Name    string  `json:"name"`
	Kind    string  `json:"kind"` // "route", "function" or "backend".
	Calls   uint64  `json:"calls"`
	Errors  uint64  `json:"errors"`
	Self    float64 `json:"self_seconds"`
	Total   float64 `json:"total_seconds"` // Self and descendants. Recursion counts once.
	Percent float64 `json:"percent"`       // Its share of all its service's request time. A service's rows add up to 100.
	Latency
}

// A RouteReport is one route with its call tree.
type RouteReport struct {
	Service  string `json:"service"`
	Route    string `json:"route"`
	Sampling string `json:"sampling"`
	Count    uint64 `json:"count"`
	Errors   uint64 `json:"errors"`
	Latency
	Tree       *Call `json:"tree"`
	StreamTree *Call `json:"stream_tree,omitempty"` // The calls of the route's streams.
}

// A StuckRow is a request that was seen hanging.
type StuckRow struct {
	Service string  `json:"service"`
	Route   string  `json:"route"`
	Age     float64 `json:"age_seconds"`
	Waiting string  `json:"waiting_in"`
}

// A LossRow counts what was dropped or capped for one reason.
type LossRow struct {
	Service string `json:"service"`
	Reason  string `json:"reason"`
	Count   uint64 `json:"count"`
}

// NewReport builds the report of any number of Windows, of one service or several. It does not change them.
func NewReport(windows ...*Window) *Report {
	all, services := Window{}, map[string]*Window{}
	for _, w := range windows {
		if services[w.Service] == nil {
			services[w.Service] = &Window{Source: w.Source}
		}
		services[w.Service].Merge(w)
		all.Merge(&Window{Start: w.Start, End: w.End})
	}
	r := &Report{From: all.Start, To: all.End, Functions: []FlatRow{}, Routes: []RouteReport{}}
	for _, w := range services {
		r.addRoutes(w)
		r.addFlatRows(w)
		for _, example := range w.Examples {
			if example.Reason == Stuck {
				r.Stuck = append(r.Stuck, StuckRow{w.Service, example.Route, example.Duration.Seconds(), example.Waiting})
			}
		}
	}
	slices.SortFunc(r.Functions, func(a, b FlatRow) int {
		return cmp.Or(cmp.Compare(b.Self, a.Self), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(r.Routes, func(a, b RouteReport) int {
		return cmp.Or(cmp.Compare(b.Tree.Total, a.Tree.Total), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Route, b.Route))
	})
	slices.SortFunc(r.Stuck, func(a, b StuckRow) int { return cmp.Compare(b.Age, a.Age) })
	slices.SortStableFunc(r.Losses, func(a, b LossRow) int { return cmp.Compare(a.Service, b.Service) })
	return r
}

func (r *Report) addRoutes(w *Window) {
	seen := map[string]bool{}
	for _, key := range w.Keys() {
		if key.Kind == Loss {
			r.Losses = append(r.Losses, LossRow{w.Service, key.Name, w.Series[key].Count})
		}
		// A route with no count was only seen under way, perhaps under a name that an inner router then replaced.
		hasTimings := key.Kind == Tree || key.Kind == Route && w.Series[key].Count > 0
		if !hasTimings || seen[key.Name] {
			continue
		}
		seen[key.Name] = true
		stats := w.At(Key{Kind: Route, Name: key.Name})
		route := RouteReport{
			Service: w.Service, Route: key.Name, Sampling: w.Sampling.String(), Count: stats.Count, Errors: stats.Errors,
			Latency: stats.Latency(), Tree: w.At(Key{Kind: Tree, Name: key.Name}).Tree,
		}
		if streams := w.Series[Key{Kind: Tree, Name: key.Name, Detail: StreamRequests}]; streams != nil {
			route.StreamTree = streams.Tree
			route.StreamTree.Sort()
		}
		route.Tree.Sort()
		r.Routes = append(r.Routes, route)
	}
}

func (r *Report) addFlatRows(w *Window) {
	sums := map[Key]*Call{}
	var requestTime Nanos
	for key, series := range w.Series {
		if key.Kind != Tree || key.Detail == SlowRequests {
			continue
		}
		for path := range series.Tree.Walk() {
			call, callKey := *path[len(path)-1], Key{Kind: Route, Name: key.Name}
			if len(path) > 1 {
				callKey = call.Key()
			} else if key.Detail == StreamRequests {
				continue // The idle life of a stream would bury everything else.
			}
			if key.Detail == StreamRequests {
				call.Share = 0
			}
			if isRecursive(path) {
				call.Total = 0
			}
			if sums[callKey] == nil {
				sums[callKey] = &Call{Name: call.Name, Backend: call.Backend}
			}
			sums[callKey].add(&call)
			requestTime += call.Share
		}
	}
	for key, sum := range sums {
		if sum.Calls == 0 && sum.Total == 0 {
			continue
		}
		row := FlatRow{
			Service: w.Service, Name: sum.Label(), Kind: key.Kind.String(), Calls: sum.Calls, Errors: sum.Errors,
			Self: sum.Self.Seconds(), Total: sum.Total.Seconds(), Percent: percent(sum.Share, requestTime),
		}
		if series := w.Series[key]; series != nil {
			row.Latency = series.Latency()
		}
		r.Functions = append(r.Functions, row)
	}
}

// isRecursive reports whether the last call of a path also stands above itself, below the root.
func isRecursive(path []*Call) bool {
	last := path[len(path)-1]
	return len(path) > 2 && slices.ContainsFunc(path[1:len(path)-1], func(above *Call) bool {
		return above.Name == last.Name && above.Backend == last.Backend
	})
}

func percent(part, whole Nanos) float64 {
	if whole == 0 {
		return 0
	}
	return float64(100 * part / whole)
}

// A Focus shows who calls one function, and what it calls.
type Focus struct {
	Name    string `json:"name"`
	Callers []Edge `json:"callers"`
	Callees []Edge `json:"callees"`
}

// An Edge sums the calls between the function in focus and one neighbour.
type Edge struct {
	Service string  `json:"service"`
	Name    string  `json:"name"`
	Calls   uint64  `json:"calls"`
	Total   float64 `json:"total_seconds"`
}

// FocusOn sets r.Focus to the function, backend operation or route with that label. The end of a label is enough,
// such as "readMail", when only one ends so.
func (r *Report) FocusOn(name string) error {
	name, err := r.resolve(name)
	if err != nil {
		return err
	}
	callers, callees := edges{}, edges{}
	for _, route := range r.Routes {
		for _, tree := range route.Trees() {
			for path := range tree.Walk() {
				if len(path) == 1 {
					continue
				}
				caller, callee := path[len(path)-2], path[len(path)-1]
				if callee.Label() == name {
					callers.add(route.Service, caller.Label(), callee)
				}
				if caller.Label() == name {
					callees.add(route.Service, callee.Label(), callee)
				}
			}
		}
	}
	r.Focus = &Focus{Name: name, Callers: callers.sorted(), Callees: callees.sorted()}
	return nil
}

// Trees returns Tree, and StreamTree if there is one.
func (r *RouteReport) Trees() []*Call {
	if r.StreamTree == nil {
		return []*Call{r.Tree}
	}
	return []*Call{r.Tree, r.StreamTree}
}

func (r *Report) resolve(name string) (string, error) {
	var matches []string
	for _, row := range r.Functions {
		if row.Name == name {
			return name, nil
		}
		if strings.HasSuffix(row.Name, "."+name) && !slices.Contains(matches, row.Name) {
			matches = append(matches, row.Name)
		}
	}
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("no function, backend operation or route named %q was timed in this range", name)
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("%q could mean any of %q; give the whole name", name, matches)
}

type edges map[[2]string]Edge

func (e edges) add(service, name string, call *Call) {
	sum := e[[2]string{service, name}]
	e[[2]string{service, name}] = Edge{service, name, sum.Calls + call.Calls, sum.Total + call.Total.Seconds()}
}

func (e edges) sorted() []Edge {
	list := make([]Edge, 0, len(e))
	for _, edge := range e {
		list = append(list, edge)
	}
	slices.SortFunc(list, func(a, b Edge) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Name, b.Name))
	})
	return list
}
