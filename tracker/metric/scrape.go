package metric

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// VersionInfo is the name of a gauge that is 1 for each service, environment and version that is reporting.
const (
	VersionInfo     = "timetrack_version_info"
	VersionInfoHelp = "Always 1, for each version of a service that is reporting, with how far its counts can be trusted."
)

// VersionInfoLabels returns the names of the labels of [VersionInfo].
func VersionInfoLabels() []string { return append(SourceLabels(), "sampling") }

// A Totaler keeps running totals. A *tracker.Tracker is one.
type Totaler interface{ Totals() *timing.Window }

// TotalsOf returns a function that reads all of them.
func TotalsOf(totalers ...Totaler) func() []*timing.Window {
	return func() []*timing.Window {
		windows := make([]*timing.Window, len(totalers))
		for i, t := range totalers {
			windows[i] = t.Totals()
		}
		return windows
	}
}

// A Sample is the running total of one labelled metric.
type Sample struct {
	Values  []string      // Of the family's labels.
	Value   float64       // Of a counter.
	Stats   *timing.Stats // Of a histogram.
	Created time.Time     // A moment at which it was still zero.
}

// A Scrape is every metric at one instant.
type Scrape struct {
	Samples  map[*Family][]Sample
	Versions [][]string // The label values of each VersionInfo.
}

// A Scraper turns running totals into samples. It remembers which series the last scrape held, because
// rate and increase cannot see the value with which a series first appears. A new series therefore
// carries the last scrape's time as its start, and its error and loss counters read zero for one scrape.
// The zero value is ready to use, and safe for concurrent use.
type Scraper struct {
	mu      sync.Mutex
	last    time.Time
	created map[seriesID]time.Time
}

type seriesID struct {
	timing.Source
	timing.Key
}

// Scrape reads totals, and returns them as samples in a fixed order. Windows that differ only in host are summed.
func (s *Scraper) Scrape(totals func() []*timing.Window) Scrape {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now() // Before reading: whatever is missing from this reading was zero at this moment.
	scrape := Scrape{Samples: map[*Family][]Sample{}}
	created := make(map[seriesID]time.Time, len(s.created))
	for _, w := range sumHosts(totals()) {
		scrape.Versions = append(scrape.Versions, []string{w.Service, w.Environment, w.Version, w.Sampling.String()})
		for _, key := range w.Keys() {
			id := seriesID{w.Source, key}
			since, known := s.created[id]
			isNew := !known && !s.last.IsZero()
			if isNew {
				since = s.last
			} else if !known {
				since = w.Start
			}
			created[id] = since
			scrape.add(id, w.Series[key], since, isNew)
		}
	}
	s.last, s.created = now, created
	return scrape
}

func (s Scrape) add(id seriesID, series *timing.Series, created time.Time, isNew bool) {
	for _, f := range Families {
		if !f.Holds(id.Key) {
			continue
		}
		if f.IsHistogram() {
			s.Samples[f] = append(s.Samples[f], Sample{Values: f.Values(id.Source, id.Key, ""), Stats: &series.Stats, Created: created})
			continue
		}
		add := func(part string, value float64) {
			if isNew && f.alarm {
				value = 0
			}
			s.Samples[f] = append(s.Samples[f], Sample{Values: f.Values(id.Source, id.Key, part), Value: value, Created: created})
		}
		if f.partLabel == "" {
			f.Read(series, add)
			continue
		}
		parts := map[string]float64{}
		f.Read(series, func(part string, value float64) { parts[part] += value })
		for _, part := range slices.Sorted(maps.Keys(parts)) {
			add(part, parts[part])
		}
	}
}

// sumHosts returns one Window for each service, environment and version, since two would repeat a label set.
func sumHosts(windows []*timing.Window) []*timing.Window {
	var sums []*timing.Window
	positions := map[timing.Source]int{}
	for _, w := range windows {
		sum := *w
		sum.Host, sum.Limit = "", 0
		if sum.Environment == "" {
			sum.Environment = timing.Production
		}
		if i, ok := positions[sum.Source]; ok {
			sums[i] = sums[i].Clone()
			sums[i].Merge(w)
			continue
		}
		positions[sum.Source] = len(sums)
		sums = append(sums, &sum)
	}
	return sums
}
