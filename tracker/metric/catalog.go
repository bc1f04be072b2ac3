package metric

import (
	"cmp"
	"strings"

	"github.com/timetrack/timetrack/tracker/timing"
)

// OwnCode is the backend label of the time that a route spends in no backend.
const OwnCode = "(own code)"

// Deploys is the name under which the PromQL API gives a 1 at the moment that a new version first reported.
const Deploys = "timetrack_deploys:delta"

// The metrics of entry points.
var (
	RouteSeconds  = routes.histogram("route_seconds", "How long requests took, streams apart.")
	RouteRequests = routes.counter("route_requests", "Requests that ended, whatever their outcome.", count)
	RouteErrors   = routes.alarm("route_errors", "Requests that failed or panicked.", failures)
	RouteOutcomes = routes.parts("route_outcomes", "Requests that panicked, were hung up on, or were streams.", "outcome", outcomes)

	InstanceSeconds  = instances.histogram("instance_seconds", "How long requests took on each host.")
	InstanceRequests = instances.counter("instance_requests", "Requests that ended on each host.", count)
	InstanceErrors   = instances.alarm("instance_errors", "Requests that failed or panicked on each host.", failures)
)

// The metrics that are read from call trees.
var (
	RouteBackendSeconds = trees.parts("route_backend_seconds",
		"The share of a route's time that each backend, and its own code, took. The shares add up to the route's time.", "backend", backendShares)
	RouteBackendCalls    = trees.parts("route_backend_calls", "Calls from a route to each backend.", "backend", backendCalls)
	RouteFunctionSeconds = trees.parts("route_function_seconds",
		"The share of a route's time that each function took itself, without its timed callees.", "function", functionShares)
)

// The metrics of functions and backends.
var (
	FunctionSeconds = functions.histogram("function_seconds", "How long calls of a function took, with its callees.")
	FunctionCalls   = functions.counter("function_calls", "Calls of a function that ended.", count)
	FunctionErrors  = functions.alarm("function_errors", "Calls of a function that failed or panicked.", failures)

	BackendSeconds = backends.histogram("backend_seconds", "How long calls to a backend took.")
	BackendCalls   = backends.counter("backend_calls", "Calls to a backend that ended.", count)
	BackendErrors  = backends.alarm("backend_errors", "Calls to a backend that failed.", failures)
)

// The metrics of browsers.
var (
	PageSeconds     = pageTimes.histogram("page_seconds", "Load phases, vitals and timers, as browsers measured them.")
	PageLayoutShift = layoutShifts.histogram("page_layout_shift", "Cumulative Layout Shift scores.")
	PageGoalViews   = pages.parts("page_goal_views", "Views that were judged against a goal.", "goal", goalViews)
	PageGoalMisses  = pages.parts("page_goal_misses", "Views that were over a goal's limit.", "goal", goalMisses)
	PageUnsampled   = pages.parts("page_unsampled",
		"For each value, the share of loads that data-sample left out. Divided by the count of values, it is their mean share.", "", unsampled)

	GroupSeconds    = groups.histogram("page_group_seconds", "Page loads by device, by browser, and by region and carrier. Never sum across breakdowns.")
	GroupGoalViews  = groups.parts("page_group_goal_views", "Page loads of one group that were judged against a goal.", "goal", goalViews)
	GroupGoalMisses = groups.parts("page_group_goal_misses", "Page loads of one group that were over a goal's limit.", "goal", goalMisses)

	ResourceRequests  = resources.counter("resource_requests", "Static resources that pages loaded.", count)
	ResourceCacheHits = resources.counter("resource_cache_hits", "Static resources that came from the browser's cache.", tally("cached"))
	ResourceBytes     = resources.counter("resource_bytes", "Bytes of static resources that crossed the network.", tally("bytes"))
	ResourceSeconds   = resources.counter("resource_seconds", "Time spent loading static resources.", timeTaken)

	FetchSeconds = fetches.histogram("fetch_seconds", "How long fetch and XHR calls took, as browsers saw them.")
)

// Lost counts everything that was dropped, capped or refused.
var Lost = losses.alarm("lost", "Things that were dropped, capped or refused, by reason.", count)

// Families lists every metric.
var Families = []*Family{
	RouteSeconds, RouteRequests, RouteErrors, RouteOutcomes, InstanceSeconds, InstanceRequests, InstanceErrors,
	RouteBackendSeconds, RouteBackendCalls, RouteFunctionSeconds,
	FunctionSeconds, FunctionCalls, FunctionErrors, BackendSeconds, BackendCalls, BackendErrors,
	PageSeconds, PageLayoutShift, PageGoalViews, PageGoalMisses, PageUnsampled, GroupSeconds, GroupGoalViews, GroupGoalMisses,
	ResourceRequests, ResourceCacheHits, ResourceBytes, ResourceSeconds, FetchSeconds, Lost,
}

// A subject is a set of series, from which several metrics may be read.
type subject struct {
	kind    timing.Kind
	labels  []string
	accepts func(timing.Key) bool
}

var (
	routes    = subject{timing.Route, []string{"route"}, func(k timing.Key) bool { return k.Name != timing.Background }}
	trees     = subject{timing.Tree, []string{"route"}, func(k timing.Key) bool { return k.Detail == timing.AllRequests }}
	instances = subject{timing.Instance, []string{"host"}, nil}
	functions = subject{timing.Function, []string{"function"}, nil}
	backends  = subject{timing.Backend, []string{"backend", "operation"}, nil}
	resources = subject{timing.Resource, []string{"page", "host"}, nil}
	fetches   = subject{timing.Fetch, []string{"page", "route"}, nil}
	losses    = subject{timing.Loss, []string{"reason"}, nil}

	pages        = subject{timing.Page, []string{"page", "metric"}, func(k timing.Key) bool { return k.By == "" }}
	pageTimes    = subject{timing.Page, []string{"page", "metric"}, func(k timing.Key) bool { return k.By == "" && k.Detail != "cls" }}
	layoutShifts = subject{timing.Page, []string{"page"}, func(k timing.Key) bool { return k.By == "" && k.Detail == "cls" }}
	// Pages times groups is many series, so only the load time is broken down.
	groups = subject{timing.Page, []string{"page", "metric", "breakdown", "group"}, func(k timing.Key) bool {
		return k.Detail == "load" && (k.By == "device" || k.By == "browser" || k.By == "network")
	}}
)

func (s subject) parts(stem, help, partLabel string, read reader) *Family {
	return &Family{Help: help, Kind: s.kind, stem: "timetrack_" + stem, keyLabels: s.labels, partLabel: partLabel, accepts: s.accepts, read: read}
}

func (s subject) histogram(stem, help string) *Family { return s.parts(stem, help, "", nil) }

func (s subject) counter(stem, help string, value func(*timing.Series) float64) *Family {
	return s.parts(stem, help, "", func(series *timing.Series, add func(string, float64)) { add("", value(series)) })
}

func (s subject) alarm(stem, help string, value func(*timing.Series) float64) *Family {
	f := s.counter(stem, help, value)
	f.alarm = true
	return f
}

func count(s *timing.Series) float64     { return float64(s.Count) }
func failures(s *timing.Series) float64  { return float64(s.Errors) }
func timeTaken(s *timing.Series) float64 { return s.Sum.Seconds() }

func tally(name string) func(*timing.Series) float64 {
	return func(s *timing.Series) float64 { return float64(s.Tallies.Get(name)) }
}

func outcomes(s *timing.Series, add func(string, float64)) {
	add("panic", float64(s.Tallies.Get(timing.Panics)))
	add("hangup", float64(s.Tallies.Get(timing.HangUps)))
	add("stream", float64(s.Tallies.Get(timing.Streams)))
}

func backendShares(s *timing.Series, add func(string, float64)) {
	if s.Tree != nil {
		add(OwnCode, s.Tree.Share.Seconds())
	}
	eachCallee(s.Tree, func(c *timing.Call) { add(cmp.Or(c.Backend, OwnCode), c.Share.Seconds()) })
}

func backendCalls(s *timing.Series, add func(string, float64)) {
	eachCallee(s.Tree, func(c *timing.Call) {
		if c.Backend != "" {
			add(c.Backend, float64(c.Calls))
		}
	})
}

func functionShares(s *timing.Series, add func(string, float64)) {
	eachCallee(s.Tree, func(c *timing.Call) {
		if c.Backend == "" {
			add(c.Name, c.Share.Seconds())
		}
	})
}

func eachCallee(caller *timing.Call, visit func(*timing.Call)) {
	if caller == nil {
		return
	}
	for _, callee := range caller.Children {
		visit(callee)
		eachCallee(callee, visit)
	}
}

// The beacon tallies this in millionths. Pages that are not sampled get no series.
func unsampled(s *timing.Series, add func(string, float64)) {
	if millionths := s.Tallies.Get("unsampled"); millionths > 0 {
		add("", float64(millionths)/1e6)
	}
}

// The beacon counts each goal in two tallies, such as "within:p75:2.5" and "over:p75:2.5".
func goalViews(s *timing.Series, add func(string, float64)) {
	for _, t := range s.Tallies {
		if side, goal, _ := strings.Cut(t.Name, ":"); side == "within" || side == "over" {
			add(goal, float64(t.Value))
		}
	}
}

func goalMisses(s *timing.Series, add func(string, float64)) {
	for _, t := range s.Tallies {
		switch side, goal, _ := strings.Cut(t.Name, ":"); side {
		case "within":
			add(goal, 0)
		case "over":
			add(goal, float64(t.Value))
		}
	}
}
