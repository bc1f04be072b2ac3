// Package beacon measures what real browsers feel: how long pages take to download and to render, and for whom.
//
// A [Handler] serves the script at /beacon.js and takes its reports at /beacon. It turns them into Windows, which it
// hands to a Tracker when it is mounted in an application, or to the store when it is mounted in the collector.
// A page needs one tag:
//
//	<script defer src="/beacon.js"></script>
//
// The handler is meant to be open to the internet. It keeps no address, query string or user id, it caps what each
// client can add, and it counts by reason what it refuses. Package [pagemetric] names what it records.
package beacon

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/timetrack/timetrack/beacon/geo"
	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// Options tunes a Handler. Every field may be left unset.
type Options struct {
	// Origins lists the other sites whose pages may report, as "https://example.com", "https://*.example.com" or "*".
	// Empty means any on loopback. Pages of the handler's own origin always may.
	Origins []string `yaml:"origins"`
	// Services lists the names that a tag may give in data-service, with "*" for any. Empty means that the tag's
	// service and environment are ignored, and left for the sink to fill in.
	Services []string `yaml:"services"`

	// TrustedProxies lists the addresses or ranges of the reverse proxies in front of the handler.
	TrustedProxies []string `yaml:"trusted_proxies"`
	// ForwardedHeader is the header in which they name the client. Empty means X-Forwarded-For.
	ForwardedHeader string `yaml:"forwarded_header"`
	// Geo names the files that give an address's region and carrier.
	Geo geo.Options `yaml:"geo"`

	// Goals add to [pagemetric.DefaultGoals], and replace those with the same Metric and At.
	Goals []pagemetric.Goal `yaml:"goals"`
	// NoDefaultGoals leaves only Goals.
	NoDefaultGoals bool `yaml:"no_default_goals"`

	// CountBots counts crawlers and automated browsers as visitors. Without it, only automated browsers on loopback are.
	CountBots bool `yaml:"count_bots"`
	// ViewsPerClient is how many views of one page an address may report in ten minutes; zero means 100.
	// Its other allowances grow with it. Raise it when many users share an address, as in an office.
	ViewsPerClient int `yaml:"views_per_client"`

	// Hold is how long the INP and CLS of a hidden tab wait for its user to return and change them. Zero means a minute.
	Hold time.Duration `yaml:"hold"`
	// Interval is how often the sink is given Windows. Zero means two seconds.
	Interval time.Duration `yaml:"interval"`
	// Logger hears of what an operator should fix. Nil means slog.Default().
	Logger *slog.Logger `yaml:"-"`
}

// Validate reports what is wrong with o, short of reading the files that it names.
func (o Options) Validate() error {
	_, _, _, err := o.parse()
	return err
}

func (o Options) parse() (origins, *geo.Proxies, goals, error) {
	if o.ViewsPerClient < 0 || o.Hold < 0 || o.Interval < 0 {
		return nil, nil, nil, errors.New("views_per_client, hold and interval cannot be negative")
	}
	origins, originsErr := parseOrigins(o.Origins)
	proxies, proxiesErr := geo.NewProxies(o.TrustedProxies, o.ForwardedHeader)
	goals, goalsErr := newGoals(o.Goals, !o.NoDefaultGoals)
	return origins, proxies, goals, errors.Join(originsErr, proxiesErr, goalsErr)
}

// A Handler serves the script and takes its reports. It is safe for concurrent use.
type Handler struct {
	origins   origins
	services  []string
	countBots bool
	proxies   *geo.Proxies
	locator   *geo.Locator
	agents    agentCache

	// mu is held to count a report, but never while reading, parsing or calling the sink.
	mu       sync.Mutex
	clients  *clients
	seen     seenViews
	held     heldViews
	recorder *recorder
	advice   advice

	sink     func(*timing.Window)
	flushing sync.Mutex // Keeps calls of the sink in order, and one at a time.
	stop     func()
	running  sync.WaitGroup
}

// New starts a Handler. Until Close, it gives sink one Window per interval for each service and version that was
// heard from; sink may keep it. In an application, sink is the Tracker's Merge method.
func New(options Options, sink func(*timing.Window)) (*Handler, error) {
	origins, proxies, goals, err := options.parse()
	if err != nil {
		return nil, fmt.Errorf("beacon: %w", err)
	}
	if sink == nil {
		return nil, errors.New("beacon: the sink is nil; pass a Tracker's Merge method")
	}
	logger := cmp.Or(options.Logger, slog.Default())
	options.Geo.Logger = cmp.Or(options.Geo.Logger, logger)
	locator, err := geo.Open(options.Geo)
	if err != nil {
		return nil, fmt.Errorf("beacon: %w", err)
	}

	now := time.Now()
	stopped := make(chan struct{})
	h := &Handler{
		origins:   origins,
		services:  options.Services,
		countBots: options.CountBots,
		proxies:   proxies,
		locator:   locator,
		clients:   newClients(cmp.Or(options.ViewsPerClient, 100), now),
		held:      heldViews{hold: cmp.Or(options.Hold, time.Minute), views: map[viewID]*heldView{}},
		recorder:  newRecorder(goals, now),
		advice:    advice{logger: logger, since: now},
		sink:      sink,
		stop:      sync.OnceFunc(func() { close(stopped) }),
	}
	h.running.Go(func() { h.flushEvery(cmp.Or(options.Interval, 2*time.Second), stopped) })
	return h, nil
}

func (h *Handler) flushEvery(interval time.Duration, stopped <-chan struct{}) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-stopped:
			return
		case <-ticker.C:
			h.Flush()
		}
	}
}

// Flush gives the sink what has been counted so far. Values that are still held stay behind; see [Options.Hold].
func (h *Handler) Flush() { h.flush(false) }

func (h *Handler) flush(closing bool) {
	h.flushing.Lock()
	defer h.flushing.Unlock()

	h.mu.Lock()
	now := time.Now()
	h.held.release(h.recorder, now, closing)
	h.clients.age(now)
	warn := h.advice.review(h.recorder, now)
	ended := h.recorder.cut(now)
	h.mu.Unlock()

	warn()
	for _, window := range ended.fold() {
		h.sink(window)
	}
}

// Health returns what an operator should fix now: an address file that is bad, or a proxy that is not listed.
func (h *Handler) Health() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return errors.Join(h.locator.Err(), h.advice.proxyErr)
}

// Close gives the sink all that is left. Call it after the HTTP server has stopped, and before the sink's owner closes.
func (h *Handler) Close() {
	h.stop()
	h.running.Wait()
	h.locator.Close()
	h.flush(true)
}
