// Package fleettest simulates the timings of small services, for tests and benchmarks of the pages.
package fleettest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/simfleet"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A Step is a function, or a backend operation, and the steps that it runs one after another.
type Step struct {
	Name, Backend string
	Own           time.Duration // Its median own time.
	Times         int           // Zero means once.
	Steps         []Step
}

// A Route is a Step that requests enter by.
type Route struct {
	Step
	PerMinute int
	Failing   float64 // The share of requests that fail.
}

// A Service simulates one instance.
type Service struct {
	timing.Source
	Sampling timing.Sampling
	Routes   []Route
	Spread   float64 // The sigma of each step's lognormal time. With zero, every time is exact.
	Seed     uint64
}

// Windows returns one Window for each minute of a range. Each holds every route's slowest request as an example.
// The draws do not depend on when the range lies, so a test gets the same ones at any time.
func (s Service) Windows(from, to time.Time) []*timing.Window {
	run := simulation{spread: s.Spread, random: rand.New(rand.NewPCG(s.Seed, uint64(to.Sub(from))))}
	var windows []*timing.Window
	for start := from; start.Before(to); start = start.Add(time.Minute) {
		run.window = &timing.Window{Source: s.Source, Sampling: s.Sampling, Start: start, End: start.Add(time.Minute)}
		for _, route := range s.Routes {
			run.serve(route)
		}
		run.window.SumInstance()
		windows = append(windows, run.window)
	}
	return windows
}

type simulation struct {
	window *timing.Window
	random *rand.Rand
	spread float64
	spans  []timing.ExampleSpan
}

func (s *simulation) serve(route Route) {
	stats := s.window.At(timing.Key{Kind: timing.Route, Name: route.Name})
	slowest, slowestTree := timing.Example{}, (*timing.Call)(nil)
	for range route.PerMinute {
		s.spans = s.spans[:0]
		tree := &timing.Call{Name: route.Name}
		took := s.run(route.Step, tree, -1, 0)
		stats.Observe(took)
		if s.random.Float64() < route.Failing {
			stats.Errors++
			tree.Errors++
		}
		s.window.At(timing.Key{Kind: timing.Tree, Name: route.Name}).Tree.Merge(tree)
		if took > slowest.Duration {
			spans := slices.Clone(s.spans[:min(len(s.spans), timing.MaxExampleSpans)])
			slowest = timing.Example{Route: route.Name, Reason: timing.Slowest, Start: s.window.Start.Add(time.Second), Duration: took, Spans: spans}
			slowestTree = tree
		}
	}
	if slowestTree != nil {
		slow := s.window.At(timing.Key{Kind: timing.Tree, Name: route.Name, Detail: timing.SlowRequests})
		slow.Tree.Merge(slowestTree)
		slow.Peaks.Raise(timing.SlowThreshold, uint64(slowest.Duration))
		s.window.Examples = append(s.window.Examples, slowest)
	}
}

func (s *simulation) run(step Step, call *timing.Call, parent int, offset time.Duration) time.Duration {
	index := len(s.spans)
	s.spans = append(s.spans, timing.ExampleSpan{Name: step.Name, Backend: step.Backend, Parent: parent, Offset: offset})
	own := time.Duration(float64(step.Own) * math.Exp(s.spread*s.random.NormFloat64()))
	took := own
	for _, below := range step.Steps {
		for range max(below.Times, 1) {
			took += s.run(below, call.Child(below.Backend, below.Name), index, offset+took)
		}
	}
	s.spans[index].Duration = took
	call.Merge(&timing.Call{Calls: 1, Total: timing.Nanos(took), Self: timing.Nanos(own), Share: timing.Nanos(own), Max: timing.Nanos(took)})
	if parent >= 0 {
		s.window.At(call.Key()).Observe(took)
	}
	return took
}

// Store returns a store that holds the windows, and whose clock stands at now. It closes when the test ends.
func Store(tb testing.TB, now time.Time, windows ...[]*timing.Window) *store.Store {
	tb.Helper()
	s := simfleet.OpenStore(tb, now.UTC())
	s.Fill(now, slices.Concat(windows...))
	return s.Store
}
