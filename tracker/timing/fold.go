package timing

import (
	"math/bits"
	"strings"
	"time"
)

// The caps of a Folder, which hold per Window. What exceeds one counts as [Other].
const (
	MaxRoutes      = 5000
	MaxFunctions   = 5000  // Functions and backend operations together.
	MaxWindowCalls = 50000 // Nodes in all of a Window's trees.
)

// A Folder folds requests into call trees and statistics. The zero value is ready to use.
type Folder struct {
	// Recent supplies each route's p95, from which requests join the slow tree. Without it, or for a route that it
	// does not know, the threshold follows the requests of this Window.
	Recent *Recent
	// Room, if not zero, is the number of series from which Add refuses routes that it does not hold yet.
	Room int
	// TreesOnly leaves out Function and Backend series, for a source that has counted them already.
	TreesOnly bool

	window       Window
	routes       map[[2]string]*route // By method and route, as requests give them.
	latest       *route
	functions    int
	calls        int
	exampleSpans int
	nodes        int
}

// A route is what a Folder holds for one route.
type route struct {
	method, pattern   string
	name              string
	series            *Series
	all, slow, stream tree
	slowFrom          int64
	learning          bool // slowFrom rests on too few requests.
	slowest, failure  sample
}

// Add folds r in, and keeps no reference to r or its Spans. It reports false only as Room says.
func (f *Folder) Add(r *Request) bool {
	route := f.latest
	if route == nil || route.pattern != r.Route || route.method != r.Method {
		if route = f.route(r.Method, r.Route); route == nil {
			return false
		}
		f.latest = route
	}
	if f.nodes > 2*MaxWindowCalls {
		f.settleNodes()
	}
	root := &r.Spans[0]
	slow := false
	if root.State == Ended || root.State == Untimed {
		slow = f.countRequest(route, r)
	} else if root.State == Running && r.Route != "" {
		slow = r.end(root)-root.Start >= route.slowFrom
	}

	if r.Sequential && r.Weight <= 1 {
		f.addToTrees(route, r, nil, slow)
	} else {
		sweep := idleSweeps.Get().(*sweep)
		f.addToTrees(route, r, sweep.split(r), slow)
		idleSweeps.Put(sweep)
	}
	return true
}

func (f *Folder) addToTrees(route *route, r *Request, swept []sweptSpan, slow bool) {
	if r.Stream {
		f.addSpans(f.tree(route, &route.stream, StreamRequests), r, swept)
		return
	}
	f.addSpans(f.tree(route, &route.all, AllRequests), r, swept)
	if slow {
		f.addSpans(f.tree(route, &route.slow, SlowRequests), r, swept)
	}
}

// AddEarlier takes in the first part of a request that was too long to keep whole, and that another Folder folded
// while its route was unknown. Call it just before Add takes the rest.
func (f *Folder) AddEarlier(r *Request, earlier *Window) bool {
	route := f.route(r.Method, r.Route)
	if route == nil {
		return false
	}
	details := []string{AllRequests}
	if root := &r.Spans[0]; r.Stream {
		details[0] = StreamRequests
	} else if root.State < Untimed && r.end(root)-root.Start >= route.slowFrom {
		details = append(details, SlowRequests)
	}
	for key, series := range earlier.Series {
		switch key.Kind {
		case Function, Backend:
			f.function(key).Merge(&series.Stats)
		case Tree:
			for _, detail := range details {
				into := f.window.At(Key{Kind: Tree, Name: route.name, Detail: detail}).Tree
				before := into.Size()
				if into.Merge(series.Tree); into.Size() > MaxTreeCalls {
					f.settleNodes() // They point at calls that may go.
					into.Prune(MaxTreeCalls)
				}
				f.calls += into.Size() - before
			}
		}
	}
	return true
}

func (f *Folder) route(method, pattern string) *route {
	if len(pattern) > MaxNameBytes {
		pattern = CleanName(pattern)
	}
	if known := f.routes[[2]string{method, pattern}]; known != nil {
		return known
	}
	if f.Room > 0 && len(f.window.Series) >= f.Room {
		return nil
	}
	if len(f.routes) >= MaxRoutes && (method != "" || pattern != Other) {
		return f.route("", Other)
	}
	added := &route{method: method, pattern: strings.Clone(pattern)}
	added.name = (&Request{Method: method, Route: added.pattern}).Name()
	added.series = f.window.At(Key{Kind: Route, Name: added.name})
	usual, count := f.Recent.Quantile(added.name, 0.95)
	added.slowFrom, added.learning = int64(usual), count < 20
	if f.routes == nil {
		f.routes = map[[2]string]*route{}
	}
	f.routes[[2]string{method, added.pattern}] = added
	return added
}

// countRequest counts a request that has ended, and reports whether it was slow.
func (f *Folder) countRequest(route *route, r *Request) (slow bool) {
	root, series, weight := &r.Spans[0], route.series, max(r.Weight, 1)
	if root.Outcome != OK {
		f.countOutcome(route, r, weight)
	}
	if r.Stream || root.State == Untimed {
		series.Count += weight
		series.Untimed += weight
		if r.Stream {
			series.Tallies.Add(Streams, weight)
		}
		return false
	}
	took := root.End - root.Start
	if Nanos(took) > series.Max || route.slowest.Spans == nil {
		f.keep(&route.slowest, r)
	}
	slow = took >= route.slowFrom
	series.ObserveN(time.Duration(took), weight)
	if route.learning && bits.OnesCount64(series.Timed()/weight) == 1 {
		route.slowFrom = int64(series.Quantile(0.95))
	}
	return slow
}

func (f *Folder) countOutcome(route *route, r *Request, weight uint64) {
	outcome := r.Spans[0].Outcome
	if outcome == HungUp {
		route.series.Tallies.Add(HangUps, weight)
		return
	}
	if outcome == Panicked {
		route.series.Tallies.Add(Panics, weight)
	}
	route.series.Errors += weight
	if route.failure.Spans == nil {
		f.keep(&route.failure, r)
	}
}

// addSpans adds a request's spans to one tree. Without swept, the request is sequential.
func (f *Folder) addSpans(t *tree, r *Request, swept []sweptSpan) {
	if swept != nil {
		f.addSwept(t, r, swept)
		return
	}
	root, spans := &r.Spans[0], r.Spans[1:]
	t.root.add(root.End-root.Start, root.Outcome)
	for len(spans) > 0 {
		if spans = t.addKnown(spans); len(spans) == 0 {
			break
		}
		span, n := &spans[0], f.node(t, spans[0].Path)
		if n.add(span.End-span.Start, span.Outcome); n.stats != nil {
			n.stats.Histogram.Add(time.Duration(span.End-span.Start), 1)
		}
		spans = spans[1:]
	}
}

// addKnown adds spans up to the first that needs a new node or bucket, and returns the rest.
// It runs once per span and calls nothing, so that all it needs stays in registers.
func (t *tree) addKnown(spans []Span) []Span {
	nodes := t.nodes
	for i := range spans {
		span := &spans[i]
		n := *nodes.slot(span.Path)
		if n == nil {
			return spans[i:]
		}
		took := span.End - span.Start
		if n.stats != nil {
			h := &n.stats.Histogram
			slot := uint(Bucket(time.Duration(took)) - h.First)
			if slot >= uint(len(h.Counts)) || took == 0 {
				return spans[i:]
			}
			h.Counts[slot]++
		}
		n.add(took, span.Outcome)
	}
	return nil
}

func (f *Folder) addSwept(t *tree, r *Request, swept []sweptSpan) {
	weight := max(r.Weight, 1)
	for i := range r.Spans {
		span := &r.Spans[i]
		if span.State == Omitted {
			continue
		}
		at := *t.nodes.slot(span.Path)
		if at == nil {
			at = f.node(t, span.Path)
		}
		if !at.nested {
			at.call.Total += Nanos(swept[i].to-swept[i].from) * Nanos(weight)
		}
		at.call.Self += Nanos(swept[i].self) * Nanos(weight)
		at.call.Share += Nanos(swept[i].share) * Nanos(weight)
		if span.State == Running {
			continue
		}
		var failed uint64
		if span.Outcome.IsError() {
			failed = weight
		}
		at.call.Calls += weight
		at.call.Errors += failed
		took := r.end(span) - span.Start
		if span.State == Ended && Nanos(took) > at.call.Max {
			at.call.Max = Nanos(took)
		}
		if at.stats == nil {
			continue
		}
		if at.stats.Errors += failed; span.State == Ended {
			at.stats.ObserveN(time.Duration(took), weight)
		} else {
			at.stats.Merge(&Stats{Count: weight, Untimed: weight})
		}
	}
}

// Cut returns all that was folded since the last Cut, as a Window with no Source or interval, and empties f.
// The epoch is the wall time at which the spans' clock read zero.
func (f *Folder) Cut(epoch time.Time) *Window {
	f.settleNodes()
	w := f.window
	for _, route := range f.routes {
		if slow := w.Series[Key{Kind: Tree, Name: route.name, Detail: SlowRequests}]; slow != nil {
			slow.Peaks.Raise(SlowThreshold, uint64(route.slowFrom))
		}
		if route.slowest.Spans != nil {
			w.Examples = append(w.Examples, route.slowest.example(route.name, Slowest, epoch))
		}
		if route.failure.Spans != nil {
			w.Examples = append(w.Examples, route.failure.example(route.name, Failure, epoch))
		}
	}
	for key, series := range w.Series {
		if series.Count == 0 && series.Tree == nil {
			delete(w.Series, key)
		}
	}
	*f = Folder{Recent: f.Recent, Room: f.Room, TreesOnly: f.TreesOnly}
	return &w
}
