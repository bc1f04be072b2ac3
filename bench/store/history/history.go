// Package history fills stores with simulated timings for benchmarks.
package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/progress"
	"github.com/timetrack/timetrack/tracker/timing"
)

// End is where the simulated month ends. It lies on no bound of a coarse tier, as the present seldom does.
var End = time.Date(2027, 1, 31, 14, 37, 20, 0, time.UTC)

const (
	// Day is 24 hours.
	Day = 24 * time.Hour
	// draws is how many different histograms each route takes its turns from. Drawing each afresh would take hours,
	// and the store's compression cannot exploit the repeats: it sees one slot at a time.
	draws = 16
)

// A Fleet is one service whose routes each have 20 to 320 lognormal timings a minute, with sigma 1.
type Fleet struct {
	keys   []timing.Key
	random *rand.Rand
	routes []route
	drawn  map[time.Duration][][draws]*timing.Series
}

type route struct{ perMinute, median float64 }

// NewFleet returns the same fleet for the same number of routes.
func NewFleet(routes int) *Fleet {
	f := &Fleet{random: rand.New(rand.NewPCG(1, 2)), drawn: map[time.Duration][][draws]*timing.Series{}}
	nouns := []string{"mail", "folders", "contacts", "accounts", "filters", "attachments", "calendar", "search"}
	for i := range routes {
		name := fmt.Sprintf("GET /api/v1/%s/{id}/%s-%d", nouns[i%8], nouns[i/8%8], i)
		f.keys = append(f.keys, timing.Key{Kind: timing.Route, Name: name})
		f.routes = append(f.routes, route{20 + 300*f.random.Float64(), 1e6 * math.Pow(500, f.random.Float64())})
	}
	return f
}

// Window returns the fleet's timings for an interval. Its series are shared, and must not be changed.
func (f *Fleet) Window(end time.Time, length time.Duration) *timing.Window {
	if f.drawn[length] == nil {
		f.drawn[length] = make([][draws]*timing.Series, len(f.routes))
	}
	w := &timing.Window{Source: timing.Source{Service: "mail", Version: "9f3c1a7"}, Start: end.Add(-length), End: end}
	w.Series = make(map[timing.Key]*timing.Series, len(f.keys))
	for i, key := range f.keys {
		series := &f.drawn[length][i][f.random.IntN(draws)]
		if *series == nil {
			*series = new(timing.Series)
			for range int(f.routes[i].perMinute*length.Minutes() + f.random.Float64()) {
				(*series).Observe(time.Duration(f.routes[i].median * math.Exp(f.random.NormFloat64())))
			}
		}
		w.Series[key] = *series
	}
	return w
}

// Fill imports a length of history up to the store's present. Each Window is as long as the finest tier that keeps its time,
// and edit may change it, or add more.
func (f *Fleet) Fill(tb testing.TB, s *store.Store, length time.Duration, edit func(*timing.Window) []*timing.Window) {
	tb.Helper()
	grid, end := s.Grid(), s.Now()
	start := grid.Floor(end.Add(-length))
	task := progress.Start(os.Stderr, "filling hours of history", 0)
	defer task.Done()
	batch := importer{tb: tb, store: s}
	for at := resumeAt(tb, s, start); at.Before(end); {
		step := grid.Resolution(at)
		at = at.Add(step)
		if w := f.Window(at, step); edit == nil {
			batch.add(w)
		} else {
			batch.add(edit(w)...)
		}
		task.Set(int64(at.Sub(start)/time.Hour), int64(length/time.Hour))
	}
	batch.flush()
}

// resumeAt returns where a fill that was interrupted has to go on.
func resumeAt(tb testing.TB, s *store.Store, start time.Time) time.Time {
	runs, err := s.Runs(tb.Context(), store.Filter{})
	must(tb, err)
	for _, run := range runs {
		if run.To.After(start) {
			start = run.To
		}
	}
	return start
}

// An importer gathers Windows into batches.
type importer struct {
	tb      testing.TB
	store   *store.Store
	windows []*timing.Window
	series  int
}

func (b *importer) add(windows ...*timing.Window) {
	for _, w := range windows {
		b.windows, b.series = append(b.windows, w), b.series+len(w.Series)
	}
	if b.series >= 90_000 {
		b.flush()
	}
}

func (b *importer) flush() {
	must(b.tb, b.store.Import(b.tb.Context(), b.windows...))
	b.windows, b.series = nil, 0
}

// Open opens a store whose clock stands at End, and closes it when the benchmark ends.
func Open(tb testing.TB, dir string) *store.Store { return OpenAt(tb, dir, End) }

// OpenAt is Open with the clock at another time.
func OpenAt(tb testing.TB, dir string, now time.Time) *store.Store {
	tb.Helper()
	s, err := store.Open(dir, store.Options{Location: time.UTC, Now: func() time.Time { return now }})
	must(tb, err)
	tb.Cleanup(func() { must(tb, s.Close()) })
	return s
}

// Month returns a data directory with 30 days of 2,000 routes, up to End.
func Month(tb testing.TB) string {
	tb.Helper()
	return Cached(tb, "month", End, func(s *store.Store) { NewFleet(2000).Fill(tb, s, 30*Day, nil) })
}

// Cached keeps a store in the user's cache folder, since filling it takes minutes. A fill that is interrupted goes on
// at the next run. Delete the store there after a change to the format.
func Cached(tb testing.TB, name string, now time.Time, fill func(*store.Store)) string {
	dir := cachePath(tb, name)
	if _, err := os.Stat(dir); err != nil {
		s := OpenAt(tb, dir+".partial", now)
		fill(s)
		must(tb, s.Close())
		must(tb, os.Rename(dir+".partial", dir))
	}
	return dir
}

func cachePath(tb testing.TB, name string) string {
	cache, err := os.UserCacheDir()
	must(tb, err)
	return filepath.Join(cache, "timetrack", name)
}

func must(tb testing.TB, err error) {
	if tb.Helper(); err != nil {
		tb.Fatal(err)
	}
}
