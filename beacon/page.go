package beacon

import (
	"slices"
	"strings"
	"time"

	"github.com/timetrack/timetrack/beacon/geo"
	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A page gathers one page's values in the current interval.
type page struct {
	recorder *recorder
	window   *timing.Window
	id       pageID
	name     string

	thresholds [metricCount][]threshold
	brokenDown metricSet

	log          valueLog
	audiences    []audience
	networks     map[geo.Place]int32
	networkNames []string // The first is timing.Other.
	details      map[detailKey]detail
}

// A detail is a series whose name comes from the browser: a host, called route, timer, element or serving route.
type detail struct {
	series     *timing.Series
	thresholds []threshold
}

type detailKey struct {
	kind   timing.Kind
	metric metric // The one whose element or route is named, or noMetric.
	name   string
}

const noMetric = metricCount

func newPage(r *recorder, window *timing.Window, id pageID, name string) *page {
	p := &page{
		recorder: r, window: window, id: id, name: name, brokenDown: brokenDown,
		networks: map[geo.Place]int32{}, networkNames: []string{timing.Other},
		details: map[detailKey]detail{},
	}
	for m, metricName := range metricNames {
		if p.thresholds[m] = r.goals.thresholds(name, metricName); p.thresholds[m] != nil {
			p.brokenDown |= 1 << m
		}
	}
	if p.thresholds[abandoned] == nil {
		p.thresholds[abandoned] = p.thresholds[load]
	}
	return p
}

func (p *page) add(v *visit, r *report) {
	if r.present != 0 {
		view := loggedView{metrics: r.present, audience: p.audience(v), unsampled: v.unsampled}
		if r.present&p.brokenDown != 0 {
			view.network = p.network(v)
		}
		p.log.views = append(p.log.views, view)
		for m := range r.present.all {
			p.log.values = append(p.log.values, r.values[m])
		}
	}
	for m := range (r.present & withElement).all {
		if r.elements[m] != "" {
			p.addDetail(v, detailKey{timing.Page, m, r.elements[m]}, r.values[m])
		}
	}
	if r.present.has(server) && r.route != "" {
		p.addDetail(v, detailKey{timing.Page, server, r.route}, r.values[server])
	}
	for _, host := range r.hosts {
		series := p.addDetail(v, detailKey{timing.Resource, noMetric, host.name}, r.durations[host.from:host.to]...)
		for i, count := range host.tallies {
			if count > 0 {
				series.Tallies.Add(hostTallies[i], count)
			}
		}
	}
	for _, call := range r.calls {
		series := p.addDetail(v, detailKey{timing.Fetch, noMetric, call.route}, call.duration)
		if call.failed {
			series.Errors++
		}
		if call.hasServer {
			series.Tallies.Add(pagemetric.ServerCalls, 1)
			series.Tallies.Add(pagemetric.ServerNanos, uint64(call.server))
		}
	}
	for _, timer := range r.timers {
		p.addDetail(v, detailKey{timing.Page, noMetric, timer.metric}, timer.duration)
	}
	for _, reason := range r.losses {
		p.window.CountLoss(reason, 1)
	}
	if len(p.log.values) >= maxLoggedValues {
		p.fold()
	}
}

func (p *page) addDetail(v *visit, key detailKey, values ...time.Duration) *timing.Series {
	d := p.detail(v, key)
	for _, value := range values {
		observe(d.series, value, d.thresholds)
	}
	return d.series
}

func (p *page) audience(v *visit) int32 {
	index := slices.Index(p.audiences, v.audience)
	if index < 0 {
		index, p.audiences = len(p.audiences), append(p.audiences, v.audience)
	}
	return int32(index)
}

func (p *page) network(v *visit) int32 {
	index, known := p.networks[v.place]
	if known || !admitOnPage(p, p.recorder.networks, v.place, v.client) {
		return index
	}
	p.networks[v.place] = int32(len(p.networkNames))
	p.networkNames = append(p.networkNames, timing.CleanName(pagemetric.Network(v.place.Region, v.place.Carrier)))
	return p.networks[v.place]
}

func (p *page) detail(v *visit, key detailKey) detail {
	if d, known := p.details[key]; known {
		return d
	}
	isTimer := key.kind == timing.Page && key.metric == noMetric
	if !admitOnPage(p, p.recorder.details, key, v.client) {
		key.name = timing.Other
		if isTimer {
			key.name = pagemetric.TimerPrefix + timing.Other
		}
		if d, known := p.details[key]; known {
			return d
		}
	}
	key.name = strings.Clone(key.name)
	d := detail{series: p.window.At(key.seriesKey(p.name))}
	if isTimer {
		d.thresholds = p.recorder.goals.thresholds(p.name, key.name)
	}
	p.details[key] = d
	return d
}

func (k detailKey) seriesKey(page string) timing.Key {
	switch k.metric {
	case noMetric:
		return timing.Key{Kind: k.kind, Name: page, Detail: k.name}
	case server:
		return timing.Key{Kind: k.kind, Name: page, Detail: pagemetric.Server, By: pagemetric.ByRoute, Group: k.name}
	}
	return timing.Key{Kind: k.kind, Name: page, Detail: metricNames[k.metric], By: pagemetric.ByElement, Group: k.name}
}

// admitOnPage reports whether a name fits its cap, and counts the loss if not.
func admitOnPage[Name comparable](p *page, names *nameSet, name Name, client clientID) bool {
	type onPage struct {
		page pageID
		name Name
	}
	if admit(names, onPage{p.id, name}, client, p.recorder.start) && p.recorder.roomForGroup() {
		return true
	}
	p.window.CountLoss(lostName, 1)
	return false
}
