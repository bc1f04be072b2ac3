package beacon

import (
	"sync"
	"time"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A view belongs to some fifty histograms, of thousands, and one at a time nearly each would miss the processor's
// cache. So its values are first appended to their page's log, and then folded page by page.

// maxLoggedValues is the size at which a log is folded before its interval ends.
const maxLoggedValues = 1 << 15

type valueLog struct {
	views  []loggedView
	values []time.Duration // Of the views' metrics, in order.
}

type loggedView struct {
	metrics           metricSet
	network, audience int32 // In page.networkNames and page.audiences.
	unsampled         uint32
}

// An audience is the part of each breakdown that a view falls in, but for its network. A page has a handful, so values
// are counted by audience, and the breakdowns and the total are summed from those.
type audience struct{ device, browser, navigation string }

// A group holds the metrics of one network or audience while a log is folded.
type group [metricCount]timing.Series

// groupPool keeps groups, so that they stay in the cache and their histograms seldom grow.
var groupPool = sync.Pool{New: func() any { return new([]group) }}

// fold empties p's log into its Window.
func (p *page) fold() {
	groups := groupPool.Get().(*[]group)
	defer groupPool.Put(groups)
	if missing := len(p.networkNames) + len(p.audiences) - len(*groups); missing > 0 {
		*groups = append(*groups, make([]group, missing)...)
	}
	networks, audiences := (*groups)[:len(p.networkNames)], (*groups)[len(p.networkNames):][:len(p.audiences)]

	values := p.log.values
	for _, view := range p.log.views {
		for m := range view.metrics.all {
			p.observe(&audiences[view.audience], m, values[0], view.unsampled)
			if p.brokenDown.has(m) {
				p.observe(&networks[view.network], m, values[0], view.unsampled)
			}
			values = values[1:]
		}
	}
	p.log = valueLog{p.log.views[:0], p.log.values[:0]}

	for i, name := range p.networkNames {
		for m, series := range networks[i].drain {
			p.series(m, pagemetric.ByNetwork, name).Merge(series)
		}
	}
	for i, a := range p.audiences {
		for m, series := range audiences[i].drain {
			if p.series(m, "", "").Merge(series); p.brokenDown.has(m) {
				p.series(m, pagemetric.ByDevice, a.device).Merge(series)
				p.series(m, pagemetric.ByBrowser, a.browser).Merge(series)
				p.series(m, pagemetric.ByNavigation, a.navigation).Merge(series)
			}
		}
	}
}

func (p *page) observe(g *group, m metric, value time.Duration, unsampled uint32) {
	if observe(&g[m], value, p.thresholds[m]); unsampled > 0 {
		g[m].Tallies.Add(pagemetric.Unsampled, uint64(unsampled))
	}
}

func (p *page) series(m metric, by, group string) *timing.Series {
	return p.window.At(timing.Key{Kind: timing.Page, Name: p.name, Detail: metricNames[m], By: by, Group: group})
}

// drain yields the series that hold values, and then empties them.
func (g *group) drain(yield func(metric, *timing.Series) bool) {
	for m := range metricCount {
		if g[m].Count > 0 {
			if !yield(m, &g[m]) {
				return
			}
			g[m].Reset()
		}
	}
}
