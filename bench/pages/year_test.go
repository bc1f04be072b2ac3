package pages

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/fleettest"
	"github.com/timetrack/timetrack/internal/progress"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	day         = 24 * time.Hour
	deployEvery = day / 20
	// Before the last hour, in which every route is requested every minute, route n is requested busiest/n times a minute.
	busiest  = 5
	deepRank = 2000
	// One route in pageEvery is also a web page.
	pageEvery = 50
)

// end is where the store's clock stands. It lies on no bound of a coarse tier, as the present seldom does, and in the
// past, as daily reports go by the real clock.
var end = time.Date(2026, 12, 15, 14, 37, 0, 0, time.UTC)

var lastDeploy = end.Add(-30 * time.Minute)

// long is a name of 250 bytes.
func long(prefix string, n int) string {
	return fmt.Sprintf("%s%05d/%s", prefix, n, strings.Repeat("x", 244-len(prefix)))
}

// deepRoute has a tree of the greatest depth, and nearly the greatest size.
func deepRoute() fleettest.Step {
	var below []fleettest.Step
	for depth := range timing.MaxDepth - 1 {
		for i := range 30 {
			below = append(below, fleettest.Step{Backend: "db", Name: long("SELECT ", 30*depth+i), Own: time.Millisecond})
		}
		below = []fleettest.Step{{Name: long("level", depth), Own: time.Millisecond, Steps: below}}
	}
	return fleettest.Step{Name: long("GET /deep", 0), Steps: below}
}

func ordinaryRoute(n int) fleettest.Step {
	return fleettest.Step{Name: long("GET /", n), Own: time.Millisecond, Steps: []fleettest.Step{
		{Name: long("handle", n%500), Own: time.Millisecond, Steps: []fleettest.Step{{Backend: "db", Name: long("SELECT ", n%100), Own: 3 * time.Millisecond}}},
		{Name: "render", Own: 2 * time.Millisecond},
	}}
}

// A route takes turns among a few simulated Windows of its own, since simulating every request would take an hour.
type route struct {
	rank  float64
	draws []*timing.Window
}

func newRoute(step fleettest.Step, rank, requests int, views []*timing.Window) route {
	service := fleettest.Service{Spread: 0.7, Seed: uint64(rank), Routes: []fleettest.Route{{Step: step, PerMinute: requests, Failing: 0.005}}}
	r := route{float64(rank), service.Windows(end, end.Add(4*time.Minute))}
	for i, w := range r.draws[:min(len(r.draws), len(views))] {
		for key, series := range views[i].Series {
			if key.By == "" || key.Detail == pagemetric.Load {
				key.Name = step.Name
				w.At(key).Merge(series)
			}
		}
	}
	return r
}

func newRoutes(count int) []route {
	views := slices.DeleteFunc(fleettest.Shop(end), func(w *timing.Window) bool { return w.Host != "" })
	routes := []route{newRoute(deepRoute(), deepRank, 1, nil)}
	for n := 1; n < count; n++ {
		if n%pageEvery == 1 {
			routes = append(routes, newRoute(ordinaryRoute(n), n, 10, views))
		} else {
			routes = append(routes, newRoute(ordinaryRoute(n), n, 10, nil))
		}
	}
	return routes
}

// sourceAt has the version that served just before t.
func sourceAt(t time.Time) timing.Source {
	age := uint32(lastDeploy.Add(deployEvery).Sub(t) / deployEvery)
	return timing.Source{Service: "big", Host: "a", Version: fmt.Sprintf("%07x", (age+1)*2654435761>>4)}
}

// window stands for the length of time before at.
func window(routes []route, at time.Time, length time.Duration) *timing.Window {
	random := rand.New(rand.NewPCG(1, uint64(at.Unix())))
	w := &timing.Window{Source: sourceAt(at), Start: at.Add(-time.Minute), End: at}
	for _, r := range routes {
		if end.Sub(at) >= time.Hour && random.Float64() > length.Minutes()*busiest/r.rank {
			continue
		}
		draw := r.draws[random.IntN(len(r.draws))]
		for key, series := range draw.Series {
			w.At(key).Merge(series)
		}
		if r.rank == 1 || r.rank == deepRank { // Pages read examples by route, and storing them all would take most of the time.
			example := draw.Examples[0]
			example.Start = w.Start
			w.Examples = append(w.Examples, example)
		}
	}
	w.SumInstance()
	return w
}

// heartbeats keep each version in service through a length of time, whose timings all go to the last.
func heartbeats(from, to time.Time) (windows []*timing.Window) {
	for from.Before(to) {
		next := from.Add((lastDeploy.Add(deployEvery).Sub(from)-1)%deployEvery + 1)
		if next.After(to) {
			next = to
		}
		windows, from = append(windows, &timing.Window{Source: sourceAt(next), Start: from, End: next}), next
	}
	return windows
}

// fill writes a Window for each minute of the last hour, each quarter hour of the last month, and each day before that.
func fill(b *testing.B, s *store.Store, count int) {
	start := end.Add(-366 * day).Truncate(day)
	task := progress.Start(os.Stderr, fmt.Sprintf("filling a year of %d routes", count), 0)
	defer task.Done()
	filled, err := s.Runs(b.Context(), store.Filter{})
	must(b, err)
	for _, run := range filled { // An earlier fill was interrupted.
		if run.To.After(start) {
			start = run.To.UTC()
		}
	}
	routes := newRoutes(count)
	var batch []*timing.Window
	size := 0
	for at := start; at.Before(end); {
		length := day
		if left := end.Sub(at); left < 75*time.Minute {
			length = time.Minute
		} else if left < 31*day {
			length = 15 * time.Minute
		}
		batch, at = append(batch, heartbeats(at, at.Add(length))...), at.Add(length)
		w := window(routes, at, length)
		task.Add(1)
		if batch, size = append(batch, w), size+len(w.Series); size > 90_000 || !at.Before(end) {
			must(b, s.Import(b.Context(), batch...))
			batch, size = nil, 0
		}
	}
}

// year opens a store with a year of so many routes. Filling it takes minutes, so it is kept in the user's cache folder.
func year(b *testing.B, routes int) *store.Store {
	cache, err := os.UserCacheDir()
	must(b, err)
	dir := filepath.Join(cache, "timetrack", fmt.Sprint("pages-", routes))
	open := func(dir string) *store.Store {
		s, err := store.Open(dir, store.Options{Location: time.UTC, Now: func() time.Time { return end }})
		if err != nil {
			b.Fatalf("%v; delete %s to fill it again", err, dir)
		}
		return s
	}
	if _, err := os.Stat(dir); err != nil {
		partial := dir + ".partial"
		s := open(partial)
		fill(b, s, routes)
		must(b, s.Close())
		must(b, os.Rename(partial, dir))
	}
	s := open(dir)
	b.Cleanup(func() { must(b, s.Close()) })
	return s
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
