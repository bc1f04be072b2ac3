package detector

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/progress"
	"github.com/timetrack/timetrack/internal/simfleet"
)

// end is when a stored history ends: after a Thursday that is the last of its month.
var end = time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)

// outage is for how long before the end every route is ten times slower.
const outage = 2 * time.Minute

// awkwardFleet has ten services, which get a new version each noon. Route names are 200 bytes long, every other
// route is sparse, and one in a hundred makes 60 calls. One service is older than 60 days, and from the last noon its
// databases are slow.
func awkwardFleet(routes int) *simfleet.Fleet {
	fleet := simfleet.Random(*firstSeed, routes)
	for i := range fleet.Routes {
		route := &fleet.Routes[i]
		route.Service = fmt.Sprint("service", i*10/routes)
		route.Name = (route.Name + strings.Repeat("/segment", 25))[:200]
		if i%2 == 1 {
			route.PerDay /= 500
		}
		for j := 0; i%100 == 0 && len(route.Calls) < 60; j++ {
			route.Calls = append(route.Calls, simfleet.Call{Name: fmt.Sprint("helper", j), Times: 1, Seconds: 1e-4})
		}
	}
	fleet.Alter = func(at time.Time, route *simfleet.Route) {
		route.Version = at.Add(day / 2).Format("0102")
		if end.Sub(at) <= day/2 && route.Service == "service0" {
			route.Calls[2].Seconds *= 5
		}
		if end.Sub(at) > 60*day && route.Service != "service0" {
			route.PerDay = 0
		}
		if end.Sub(at) <= outage {
			step{call: 2}.apply(route, 9)
		}
	}
	return fleet
}

// openHistory returns the real store with some days of an awkwardFleet, which the first run leaves in the user's
// cache folder. Windows are as long as those of the finest tier that is read: a day, a quarter hour in the last
// week, a minute in the last 90, and ten seconds in the last five. A day's Window is drawn at midnight's pace, so
// the last week is a seventh slower than the days before it, and gives a report hundreds of findings to explain.
func openHistory(b *testing.B, routes, days int) *store.Store {
	cache, err := os.UserCacheDir()
	if err != nil {
		b.Fatal(err)
	}
	dir := filepath.Join(cache, "timetrack", "bench", fmt.Sprintf("detector-%d-%d-%d", routes, days, *firstSeed))
	options := store.Options{
		Location: time.UTC, Now: func() time.Time { return end },
		Retention: store.Retention{Finest: 10 * time.Minute, Minutes: 90 * time.Minute},
	}
	timings, err := store.Open(dir, options)
	if _, unfinished := os.Stat(filepath.Join(dir, "filled")); err != nil || unfinished != nil {
		if err == nil {
			_ = timings.Close() // It is about to be removed.
		}
		if err = errors.Join(os.RemoveAll(dir), fill(b, dir, options, routes, days)); err == nil {
			timings, err = store.Open(dir, options)
		}
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = timings.Close() })
	return timings
}

func fill(b *testing.B, dir string, options store.Options, routes, days int) error {
	timings, err := store.Open(dir, options)
	if err != nil {
		return err
	}
	task := progress.Start(os.Stderr, fmt.Sprintf("filling days of %d routes", routes), int64(days))
	defer task.Done()
	fleet, at := awkwardFleet(routes), end.AddDate(0, 0, -days)
	for _, part := range []struct{ step, left time.Duration }{
		{day, 7 * day}, {15 * time.Minute, 90 * time.Minute}, {time.Minute, 5 * time.Minute}, {10 * time.Second, 0},
	} {
		for err == nil && end.Sub(at) > part.left {
			until := at.Add(min(8*part.step, end.Sub(at)-part.left))
			err, at = timings.Import(b.Context(), fleet.Span(at, until, part.step)...), until
			task.Set(int64(days)-int64(end.Sub(at)/day), int64(days))
		}
	}
	if err := errors.Join(err, timings.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "filled"), nil, 0o666)
}
