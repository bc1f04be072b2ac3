package beacon

import (
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/naming"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A report is text, one record to a line, with tabs between the fields. Times are in milliseconds, and CLS in
// thousandths. Each line stands alone, so a bad one costs only itself, and unknown ones are skipped.
//
//	view    id  sequence  navigation  flags  page-age    (first; flags: f final, a automated, t touch screen)
//	site    service  environment  version  sample        (the share of loads that report, in millionths)
//	page    path  name  route
//	METRIC  value  element  again                        (the last two for lcp, inp and cls)
//	server  value  answered-at  waited
//	host    name  bytes  cached  uncompressed  uncompressed-bytes  opaque  duration...
//	fetch   address  route  duration  status  server  answered-at  waited
//	timer   name  duration
//	flood                                                (the script left entries out)

const (
	// longestPossible tells a slow page from a laptop that slept.
	longestPossible = time.Hour
	// timerSlack allows for browsers that round their clocks, some to 100 ms.
	timerSlack = 200 * time.Millisecond
	// clockSlack allows for the clocks of a server and of the collector, and for a report's way here.
	clockSlack       = 10 * time.Second
	maxResourceBytes = 1 << 30
)

var navigations = []string{"navigate", "redirected", "reload", "back-forward", "prerender", "restore", "soft"}

// hashSeed makes hashes of addresses and view ids useless outside this process.
var hashSeed = maphash.MakeSeed()

// A viewID is the hash of the random id of one stay on one page.
type viewID uint64

type site struct{ service, environment, version string }

// A report is one beacon, checked, with its names already free of personal data. Its strings may point into the body.
type report struct {
	view                    viewID
	sequence                uint32
	navigation              string
	final, automated, touch bool
	age                     time.Duration // Of the document, by the browser's monotonic clock.
	received                time.Time

	site        site
	page, route string
	unsampled   uint32 // See [pagemetric.Unsampled].

	present, revised metricSet
	values           [metricCount]time.Duration
	elements         [metricCount]string

	hosts     []hostLoad
	durations []time.Duration // Of the hosts' resources.
	calls     []call
	timers    []timer
	losses    []string
}

var hostTallies = [...]string{pagemetric.Bytes, pagemetric.Cached, pagemetric.Uncompressed, pagemetric.UncompressedBytes, pagemetric.Opaque}

type hostLoad struct {
	name     string
	tallies  [len(hostTallies)]uint64
	from, to int // In report.durations.
}

type call struct {
	route             string
	duration, server  time.Duration
	failed, hasServer bool
}

type timer struct {
	metric   string
	duration time.Duration
}

// parse replaces r by the report in body, and returns whether there is one.
func (r *report) parse(body string, received time.Time) bool {
	*r = report{received: received, hosts: r.hosts[:0], durations: r.durations[:0], calls: r.calls[:0], timers: r.timers[:0], losses: r.losses[:0]}
	first, body, _ := strings.Cut(body, "\n")
	if !r.parseView(fields{first}) {
		return false
	}
	for body != "" {
		var line fields
		line.rest, body, _ = strings.Cut(body, "\n")
		switch kind := line.next(); kind {
		case "site":
			r.site = site{timing.CleanName(line.next()), timing.CleanName(line.next()), timing.CleanName(line.next())}
			if share, ok := parseCount(line.next()); ok && share > 0 && share < pagemetric.Million {
				r.unsampled = uint32(pagemetric.Million - share)
			}
		case "page":
			path, name := line.next(), line.next()
			r.route = givenName(line.next())
			r.page = pageName(path, name, r.route)
		case pagemetric.Server:
			if took, ok := r.serverTime(&line); ok {
				r.present |= 1 << server
				r.values[server] = took
			}
		case "host":
			r.parseHost(&line)
		case "fetch":
			r.parseCall(&line)
		case "timer":
			name := line.next()
			if took, ok := r.duration(&line, longestPossible); ok {
				r.timers = append(r.timers, timer{timerMetric(name), took})
			}
		case "flood":
			r.losses = append(r.losses, lostDetails)
		default:
			if m, ok := metricsByName[kind]; ok {
				r.parseMetric(m, &line)
			}
		}
	}
	return r.page != ""
}

func (r *report) parseView(line fields) bool {
	kind, id := line.next(), line.next()
	sequence, err := strconv.ParseUint(line.next(), 10, 32)
	if kind != "view" || id == "" || err != nil {
		return false
	}
	r.view, r.sequence = viewID(maphash.String(hashSeed, id)), uint32(sequence)
	r.navigation = pagemetric.Unknown
	if i := slices.Index(navigations, line.next()); i >= 0 {
		r.navigation = navigations[i]
	}
	flags := line.next()
	r.final, r.automated, r.touch = strings.Contains(flags, "f"), strings.Contains(flags, "a"), strings.Contains(flags, "t")
	var ok bool
	if r.age, ok = line.milliseconds(); !ok {
		r.age = longestPossible
	}
	return true
}

func (r *report) parseMetric(m metric, line *fields) {
	limit := min(r.age+timerSlack, longestPossible) // Nothing in a page has taken longer than the page has lived.
	if m == cls {
		limit = pagemetric.Longest
	}
	value, ok := r.duration(line, limit)
	if !ok {
		return
	}
	// Some browsers give zero for a first byte that they did not time. Only a prerendered page has it at once.
	if value == 0 && (m == ttfb || m == load) && r.navigation != "prerender" {
		r.losses = append(r.losses, lostImpossible)
		return
	}
	r.present |= 1 << m
	r.values[m] = value
	if withElement.has(m) {
		r.elements[m] = elementName(line.next())
		if revisable.has(m) && line.next() == "again" {
			r.revised |= 1 << m
		}
	}
}

// serverTime reads the server's time, unless it belongs to an earlier response that a cache has replayed.
func (r *report) serverTime(line *fields) (time.Duration, bool) {
	took, ok := r.duration(line, longestPossible)
	if !ok {
		return 0, false
	}
	stale := false
	if at, ok := parseCount(line.next()); ok {
		stale = int64(at) < r.received.Add(-r.age-clockSlack).UnixMilli()
	}
	// The two clocks that timed this are rounded differently, by a millisecond at most in nearly all browsers.
	if waited, ok := line.milliseconds(); stale || ok && took > waited+2*time.Millisecond {
		r.losses = append(r.losses, lostCached)
		return 0, false
	}
	return took, true
}

func (r *report) parseHost(line *fields) {
	host := hostLoad{name: naming.Host(line.next()), from: len(r.durations)}
	var tallies [len(hostTallies)]string
	for i := range tallies {
		tallies[i] = line.next()
	}
	for line.rest != "" {
		if took, ok := r.duration(line, longestPossible); ok {
			r.durations = append(r.durations, took)
		}
	}
	host.to = len(r.durations)
	if host.to == host.from {
		return
	}
	for i, name := range hostTallies {
		limit := uint64(host.to - host.from)
		if name == pagemetric.Bytes || name == pagemetric.UncompressedBytes {
			limit = maxResourceBytes
		}
		if count, ok := parseCount(tallies[i]); ok && count <= limit {
			host.tallies[i] = count
		} else {
			r.losses = append(r.losses, lostImpossible)
		}
	}
	r.hosts = append(r.hosts, host)
}

func (r *report) parseCall(line *fields) {
	c := call{route: callName(line.next(), line.next())}
	var ok bool
	if c.duration, ok = r.duration(line, longestPossible); !ok {
		return
	}
	status, _ := parseCount(line.next())
	c.failed = status >= 500
	if line.rest != "" {
		c.server, c.hasServer = r.serverTime(line)
	}
	r.calls = append(r.calls, c)
}

// duration reads a time. One that is missing, negative or over limit is left out, since a zero would flatter the rest.
func (r *report) duration(line *fields, limit time.Duration) (time.Duration, bool) {
	value, ok := line.milliseconds()
	if !ok || value > limit {
		r.losses = append(r.losses, lostImpossible)
		return 0, false
	}
	if value > pagemetric.Longest {
		r.losses = append(r.losses, lostClamped)
		return pagemetric.Longest, true
	}
	return value, true
}
