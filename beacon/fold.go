package beacon

import (
	"slices"
	"sync"
	"time"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A report touches some fifty histograms, of thousands, and one at a time nearly each would miss the processor's
// cache. So values are first appended to their page's log, and then folded page by page.

// maxLoggedValues is the size at which a log is folded before its interval ends.
const maxLoggedValues = 1 << 15

type valueLog struct {
	views   []loggedView
	values  []time.Duration // Of the views' metrics, in order.
	details []loggedDetail
}

type loggedView struct {
	device, browser, navigation string
	metrics                     metricSet
	network                     int32 // In page.networkNames.
	unsampled                   uint64
}

type loggedDetail struct {
	detail int32 // In page.details.
	value  time.Duration
}

var logPool = sync.Pool{New: func() any { return new(valueLog) }}

// A folder holds series to fold into. They are reused, so they stay in the cache and their histograms seldom grow.
type folder struct {
	groups []*group // The total, then the page's networks, then the other breakdowns as they turn up.
	used   int
}

// A group is one part of a breakdown.
type group struct {
	by, name string
	series   [metricCount]timing.Series
}

var folderPool = sync.Pool{New: func() any { return new(folder) }}

func (f *folder) add(by, name string) *group {
	if f.used == len(f.groups) {
		f.groups = append(f.groups, new(group))
	}
	g := f.groups[f.used]
	f.used++
	g.by, g.name = by, name
	return g
}

// find returns a group that is not a network, of which there are a handful from the index first on.
func (f *folder) find(first int, by, name string) *group {
	if i := slices.IndexFunc(f.groups[first:f.used], func(g *group) bool { return g.name == name && g.by == by }); i >= 0 {
		return f.groups[first+i]
	}
	return f.add(by, name)
}

// fold empties p's log into its Window.
func (p *page) fold() {
	f := folderPool.Get().(*folder)
	defer folderPool.Put(f)
	f.used = 0
	total := f.add("", "")
	for _, name := range p.networkNames {
		f.add(pagemetric.ByNetwork, name)
	}
	networks, others := f.groups[1:f.used], f.used

	values := p.log.values
	for _, view := range p.log.views {
		parts := [5]*group{total}
		if view.metrics&p.brokenDown != 0 {
			parts = [...]*group{
				total,
				networks[view.network],
				f.find(others, pagemetric.ByDevice, view.device),
				f.find(others, pagemetric.ByBrowser, view.browser),
				f.find(others, pagemetric.ByNavigation, view.navigation),
			}
		}
		for m := range view.metrics.all {
			into := parts[:1]
			if p.brokenDown.has(m) {
				into = parts[:]
			}
			for _, part := range into {
				observe(&part.series[m], values[0], p.thresholds[m])
				if view.unsampled > 0 {
					part.series[m].Tallies.Add(pagemetric.Unsampled, view.unsampled)
				}
			}
			values = values[1:]
		}
	}
	for _, g := range f.groups[:f.used] {
		for m := range g.series {
			if series := &g.series[m]; series.Count > 0 {
				p.window.At(timing.Key{Kind: timing.Page, Name: p.name, Detail: metricNames[m], By: g.by, Group: g.name}).Merge(series)
				series.Reset()
			}
		}
	}
	for _, logged := range p.log.details {
		detail := &p.details[logged.detail]
		observe(detail.series, logged.value, detail.thresholds)
	}
	*p.log = valueLog{p.log.views[:0], p.log.values[:0], p.log.details[:0]}
}
