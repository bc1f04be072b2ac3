package beacon

import (
	"hash/maphash"
	"strings"
	"time"

	"github.com/timetrack/timetrack/beacon/geo"
	"github.com/timetrack/timetrack/tracker/timing"
)

// The caps on names that were used in the last hour.
const (
	maxServices = 100  // Each environment counts anew.
	maxVersions = 200  // Of all services together.
	maxPages    = 1000 // Likewise.
	maxNetworks = 2000 // Pairs of a page and a network.
	maxDetails  = 5000 // Pairs of a page and a host, called route, timer or element.
	// maxGroups bounds one interval, whatever combinations of those names are reported.
	maxGroups = 20_000
)

// A visit says who saw which page.
type visit struct {
	client    clientID
	site      site
	page      string
	audience  audience
	place     geo.Place
	unsampled uint32
}

// clone returns a copy that does not keep a report's body in memory.
func (v *visit) clone() visit {
	c := *v
	c.site, c.page = v.site.clone(), strings.Clone(v.page)
	return c
}

func (s site) clone() site {
	return site{strings.Clone(s.service), strings.Clone(s.environment), strings.Clone(s.version)}
}

type pageKey struct {
	site
	name string
}

// A pageID is the hash of a page's key, less the version.
type pageID uint64

// A recorder builds the Windows of the current interval. Names are checked against the caps when they first appear in
// an interval; from then on, a report costs only map look-ups.
type recorder struct {
	goals                                        goals
	services, versions, names, networks, details *nameSet
	forgotAt                                     time.Time

	interval
	groups int
}

func newRecorder(goals goals, now time.Time) *recorder {
	return &recorder{
		goals: goals, interval: newInterval(now), forgotAt: now,
		services: newNameSet(maxServices), versions: newNameSet(maxVersions), names: newNameSet(maxPages),
		networks: newNameSet(maxNetworks), details: newNameSet(maxDetails),
	}
}

// page returns where a visit is counted, or nil if its service is one too many.
func (r *recorder) page(v *visit) *page {
	key := pageKey{v.site, v.page}
	if known := r.pages[key]; known != nil {
		return known
	}
	anyVersion := site{service: key.service, environment: key.environment}
	if !admit(r.services, anyVersion, v.client, r.start) {
		return nil
	}
	if key.version != "" && !admit(r.versions, key.site, v.client, r.start) {
		key.version = timing.Other
	}
	if !admit(r.names, pageKey{anyVersion, key.name}, v.client, r.start) || !r.roomForGroup() {
		key.name = timing.Other
	}
	if key != (pageKey{v.site, v.page}) {
		r.lose(key.site, lostName, 1)
		if known := r.pages[key]; known != nil {
			return known
		}
	}
	key = pageKey{key.clone(), strings.Clone(key.name)}
	id := pageID(maphash.Comparable(hashSeed, pageKey{anyVersion, key.name}))
	r.pages[key] = newPage(r, r.window(key.site), id, key.name)
	return r.pages[key]
}

func (r *recorder) roomForGroup() bool {
	r.groups++
	return r.groups <= maxGroups
}

func (r *recorder) window(s site) *timing.Window {
	window := r.windows[s]
	if window == nil {
		s = s.clone()
		window = &timing.Window{Source: timing.Source{Service: s.service, Environment: s.environment, Version: s.version}}
		r.windows[s] = window
	}
	return window
}

func (r *recorder) lose(s site, reason string, n uint64) {
	if n > 0 {
		r.window(s).CountLoss(reason, n)
	}
}

// An interval is what a recorder has gathered between two times.
type interval struct {
	start, end time.Time
	windows    map[site]*timing.Window
	pages      map[pageKey]*page
}

// fold returns the Windows of an interval that has ended. They are stamped by this machine's clock, never by a browser's.
func (i interval) fold() []*timing.Window {
	for _, page := range i.pages {
		page.fold()
	}
	var windows []*timing.Window
	for _, window := range i.windows {
		if len(window.Series) > 0 {
			window.Start, window.End = i.start, i.end
			windows = append(windows, window)
		}
	}
	return windows
}

func newInterval(start time.Time) interval {
	return interval{start: start, windows: map[site]*timing.Window{}, pages: map[pageKey]*page{}}
}

// cut ends the current interval and returns it.
func (r *recorder) cut(now time.Time) interval {
	ended := r.interval
	ended.end = now
	r.interval, r.groups = newInterval(now), 0
	if now.Sub(r.forgotAt) >= time.Minute {
		r.forgotAt = now
		for _, names := range []*nameSet{r.services, r.versions, r.names, r.networks, r.details} {
			names.forgetIdle(now)
		}
	}
	return ended
}
