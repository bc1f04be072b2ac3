package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/progress"
	"github.com/timetrack/timetrack/tracker/timing"
)

// The shape of the service in Year.
const (
	YearRoutes = 5000
	YearDays   = 399 // The oldest of the 400 that are kept is about to expire.
	deepRoutes = 10  // The busiest ones. Each has a tree of 320 calls in 64 levels; the others have 6 calls.
	functions  = 500
	backends   = 100
	pages      = 100
)

// YearRoute returns the name of a route in Year, which is 200 bytes long. Route i is requested 20/(i+1) times a
// second, and all but the deep ones only on every other day.
func YearRoute(i int) string {
	name := fmt.Sprintf("GET /api/v2/%x/", uint64(i+1)*0x9e3779b97f4a7c15)
	return name + strings.Repeat("organizations/{organization}/", 7)[:200-len(name)]
}

// Year returns a data directory that is awkward in every way, and the time at which it ends: yesterday, so that the
// real binary can read it. It has 400 days of 5,000 sparse routes with long names, call trees and examples, and a
// deploy each day. Its Windows last a day, in the last two days 15 minutes, and in the last hour 10 seconds.
func Year(tb testing.TB) (dir string, end time.Time) {
	tb.Helper()
	end = time.Now().UTC().Truncate(Day).Add(End.Sub(End.Truncate(Day)) - Day)
	name := "year-" + end.Format(time.DateOnly)
	older, _ := filepath.Glob(cachePath(tb, "year-*")) // The pattern is well formed.
	for _, dir := range older {
		if !strings.HasPrefix(filepath.Base(dir), name) {
			must(tb, os.RemoveAll(dir))
		}
	}
	return Cached(tb, name, end, func(s *store.Store) {
		y := year{random: rand.New(rand.NewPCG(3, 4)), timings: map[[2]int]*timing.Series{}, trees: map[[2]int]*timing.Series{}}
		start := end.Add(-YearDays * Day).Truncate(Day)
		task := progress.Start(os.Stderr, "filling days of the year", YearDays)
		defer task.Done()
		batch := importer{tb: tb, store: s}
		for at := resumeAt(tb, s, start); at.Before(end); {
			step := 10 * time.Second
			if left := end.Sub(at); left > 2*Day {
				step = Day
			} else if left > time.Hour+15*time.Minute {
				step = 15 * time.Minute
			}
			at = at.Add(step)
			batch.add(y.window(at, step))
			task.Set(int64(at.Sub(start)/Day), YearDays)
		}
		batch.flush()
	}), end
}

// A year makes Windows. It shares series among them, since drawing each afresh would take an hour.
type year struct {
	random         *rand.Rand
	timings, trees map[[2]int]*timing.Series
}

func (y year) window(end time.Time, length time.Duration) *timing.Window {
	w := &timing.Window{
		Source: timing.Source{Service: "shop", Version: end.Add(-1).Format("2006.01.02")},
		Start:  end.Add(-length), End: end, Series: map[timing.Key]*timing.Series{},
	}
	add := func(key timing.Key, i int) (requests int) {
		if requests = int(20*length.Seconds()/float64(i+1) + y.random.Float64()); requests > 0 {
			w.Series[key] = y.timing(requests)
		}
		return requests
	}
	for i := range YearRoutes {
		if i >= deepRoutes && (i+int(end.Add(-1).Unix()/86400))%2 == 0 {
			continue
		}
		name := YearRoute(i)
		if add(timing.Key{Kind: timing.Route, Name: name}, i) == 0 {
			continue
		}
		w.Series[timing.Key{Kind: timing.Tree, Name: name}] = y.tree(i)
		if length < time.Minute {
			w.Examples = append(w.Examples, timing.Example{
				Route: name, Reason: timing.Slowest, Start: w.Start, Duration: time.Duration(y.random.Int64N(1e9)),
				Spans: []timing.ExampleSpan{{Name: name, Parent: -1}},
			})
		}
	}
	for i := range functions {
		add(timing.Key{Kind: timing.Function, Name: functionName(i)}, i)
	}
	for i := range backends {
		add(timing.Key{Kind: timing.Backend, Name: "postgres", Detail: statement(i)}, i)
	}
	for i := range pages {
		for _, metric := range []string{"load", "download", "render"} {
			add(timing.Key{Kind: timing.Page, Name: fmt.Sprint("/products/", i), Detail: metric}, i)
		}
	}
	return w
}

func functionName(i int) string {
	return fmt.Sprintf("example.com/shop/internal/service%d.(*Handler).step%d", i%40, i)
}

func statement(i int) string {
	return fmt.Sprintf("SELECT id, name, price FROM table_%d WHERE organization = ? ORDER BY name", i)
}

// timing returns lognormal timings of about a number of requests.
func (y year) timing(requests int) *timing.Series {
	size := int(4 * math.Log2(float64(requests)))
	key := [2]int{size, y.random.IntN(256)}
	if y.timings[key] == nil {
		y.timings[key] = new(timing.Series)
		drawn, median := min(requests, 2000), 1e7*(1+y.random.Float64())
		for range drawn {
			y.timings[key].ObserveN(time.Duration(median*math.Exp(y.random.NormFloat64())), uint64(requests/drawn))
		}
	}
	return y.timings[key]
}

func (y year) tree(route int) *timing.Series {
	key := [2]int{route, y.random.IntN(2)}
	if y.trees[key] != nil {
		return y.trees[key]
	}
	levels := 1
	if route < deepRoutes {
		levels = timing.MaxDepth
	}
	root := &timing.Call{Name: YearRoute(route)}
	for level, caller := 0, root; level < levels; level++ {
		caller.Child("postgres", statement((route+level)%backends))
		for i := range 4 {
			caller.Child("", functionName((7*route+4*level+i)%functions))
		}
		caller = caller.Children[4]
	}
	y.time(root)
	y.trees[key] = &timing.Series{Tree: root}
	return y.trees[key]
}

func (y year) time(c *timing.Call) {
	c.Calls, c.Self = 1+y.random.Uint64N(9), timing.Nanos(y.random.Int64N(1e7))
	c.Total, c.Share = c.Self, c.Self
	for _, child := range c.Children {
		y.time(child)
		c.Total += child.Total
	}
	c.Max = c.Total
}
