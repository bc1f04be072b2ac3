package victoria

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

const factMetric = "timetrack_fleet_seconds"

// What a fact says of its collector. The value of each is a time that only moves forward.
const (
	sealedFact = "sealed" // Its coarse slots that end by then are in the engine. Later ones are read from finer slots.
	latestFact = "latest" // It has no data after then.
	cutFact    = "cut"    // Its disk cap took slots of a tier up to then before they were sent.
	runFact    = "run"    // A store.Run lasted until then.
	senderFact = "sender" // A store.Sender was last heard then.
)

// A fact is something other than timings that a collector tells the fleet, as the labels of a series.
type fact struct {
	Metric    string `json:"__name__"`
	Fact      string `json:"fact"`
	Collector string `json:"collector"`

	Layout      string `json:"layout,omitempty"`
	Tier        string `json:"tier,omitempty"`
	Service     string `json:"service,omitempty"`
	Environment string `json:"environment,omitempty"`
	Version     string `json:"version,omitempty"`
	Host        string `json:"host,omitempty"`
	Sender      string `json:"sender,omitempty"`
	Sampling    string `json:"sampling,omitempty"`
	Since       string `json:"since,omitempty"`
	Browser     string `json:"browser,omitempty"`
	Goodbye     string `json:"goodbye,omitempty"`
}

// A member is another collector, alive or not.
type member struct {
	sealed, latest int64
	layout         string
}

// A catalog is this collector's copy of the facts in the engine.
type catalog struct {
	self string

	mu        sync.Mutex
	facts     map[fact]int64
	members   map[string]member // Replaced, never changed.
	cuts      map[string]int64  // The latest cutFact of the others, by tier.
	refreshed time.Time         // Zero until the facts have been loaded.
	failure   error             // Of the last refresh.
}

// refresh takes in what was written since the last time, or in the whole of kept history.
func (c *catalog) refresh(ctx context.Context, from client, now, oldest time.Time, whole bool) (err error) {
	const overlap = 2 * time.Minute // For other clocks, and for samples that showed late.
	since := c.refreshed.Add(-overlap)
	if whole = whole || c.refreshed.IsZero() || now.Before(c.refreshed); whole {
		since = oldest
	}
	found := map[fact]int64{}
	sel := selector{}.with("__name__", "=", factMetric)
	// In slices, to stay within the engine's limits on one query. Senders matter for a day only.
	for until, length := now.Add(overlap), day+overlap; until.After(since) && err == nil; until, length = until.Add(-length), 30*day {
		var slice map[fact]int64
		slice, err = from.largest(ctx, sel.String(), until, min(length, until.Sub(since)+time.Second))
		for f, value := range slice {
			found[f] = max(found[f], value)
		}
		sel = selector{}.with("__name__", "=", factMetric).with("fact", "!=", senderFact)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure = err; err != nil {
		return err
	}
	if c.refreshed = now; whole {
		c.facts = map[fact]int64{}
	}
	for f, value := range found {
		c.facts[f] = max(c.facts[f], value)
	}
	maps.DeleteFunc(c.facts, func(f fact, value int64) bool {
		return f.Fact == senderFact && value < now.Add(-day).Unix() || f.Fact == runFact && value < oldest.Unix()
	})
	c.members, c.cuts = map[string]member{}, map[string]int64{}
	for f, value := range c.facts {
		if f.Fact == cutFact && f.Collector != c.self {
			c.cuts[f.Tier] = max(c.cuts[f.Tier], value)
		}
		if m := c.members[f.Collector]; f.Fact == sealedFact {
			c.members[f.Collector] = member{max(m.sealed, value), m.latest, m.layout}
		} else if f.Fact == latestFact && value > m.latest {
			c.members[f.Collector] = member{m.sealed, value, f.Layout}
		}
	}
	return nil
}

// own returns what the engine says of this collector.
func (c *catalog) own() (m member, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m, known = c.members[c.self]
	return m, known
}

func (c *catalog) others() (map[string]member, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	others := maps.Clone(c.members)
	delete(others, c.self)
	return others, c.staleness()
}

// cut takes out of a grid the slots that another collector could not send.
func (c *catalog) cut(grid store.Grid, tierNames []string) store.Grid {
	c.mu.Lock()
	defer c.mu.Unlock()
	for tier, name := range tierNames {
		if until, ok := c.cuts[name]; ok {
			grid = grid.Cut(tier, time.Unix(until, 0))
		}
	}
	return grid
}

func (c *catalog) staleness() error {
	if c.failure == nil && c.refreshed.IsZero() {
		return fmt.Errorf("%w: VictoriaMetrics has not been reached yet", store.ErrUnavailable)
	}
	return c.failure
}

// each visits the other collectors' facts of one sort.
func (c *catalog) each(sort string, visit func(f fact, since, value time.Time)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for f, value := range c.facts {
		if f.Fact == sort && f.Collector != c.self {
			since, _ := strconv.ParseInt(f.Since, 10, 64)
			visit(f, time.Unix(since, 0).UTC(), time.Unix(value, 0).UTC())
		}
	}
	return c.staleness()
}

func (c *catalog) runs(filter store.Filter) (runs []store.Run, err error) {
	err = c.each(runFact, func(f fact, since, until time.Time) {
		if (filter.Service == "" || filter.Service == f.Service) && (filter.Environment == "" || filter.Environment == f.Environment) {
			runs = append(runs, store.Run{
				Service: f.Service, Environment: f.Environment, Version: f.Version, Sampling: parseSampling(f.Sampling),
				Browser: f.Browser == "true", Range: store.Range{From: since, To: until},
			})
		}
	})
	return runs, err
}

func (c *catalog) senders() (senders []store.Sender, err error) {
	err = c.each(senderFact, func(f fact, first, last time.Time) {
		sender := store.Sender{
			Source: timing.Source{Service: f.Service, Environment: f.Environment, Version: f.Version, Host: f.Host},
			First:  first, Last: last, Goodbye: f.Goodbye == "true",
		}
		id, _ := hex.DecodeString(f.Sender)
		copy(sender.ID[:], id)
		senders = append(senders, sender)
	})
	return joinSenders(senders), err
}

// publish writes those of this collector's facts that the engine is not known to have.
func (e *Engine) publish(ctx context.Context, now time.Time, sealed int64) error {
	runs, err := e.Store.Runs(ctx, store.Filter{})
	if err != nil {
		return err
	}
	senders, err := e.Store.Senders(ctx)
	if err != nil {
		return err
	}
	withheld, err := e.Withheld(ctx)
	if err != nil {
		return err
	}
	var lines []*line[fact]
	state := func(f fact, value int64) {
		if f.Metric, f.Collector = factMetric, e.id; e.catalog.facts[f] < value { // Only this goroutine changes them.
			lines = append(lines, &line[fact]{f, []float64{float64(value)}, []int64{now.UnixMilli()}})
		}
	}
	state(fact{Fact: sealedFact}, sealed)
	state(fact{Fact: latestFact, Layout: e.layout}, now.Truncate(time.Minute).Add(5*time.Minute).Unix())
	for tier, until := range withheld {
		if !until.After(now) { // A time from a clock that was ahead would hide what is still to come.
			state(fact{Fact: cutFact, Tier: e.tierNames[tier]}, until.Unix())
		}
	}
	oldest := e.oldest()
	for _, r := range runs {
		if r.To.After(oldest) {
			state(fact{
				Fact: runFact, Service: r.Service, Environment: r.Environment, Version: r.Version, Sampling: r.Sampling.String(),
				Browser: strconv.FormatBool(r.Browser), Since: strconv.FormatInt(r.From.Unix(), 10),
			}, r.To.Unix())
		}
	}
	for _, s := range senders {
		state(fact{
			Fact: senderFact, Sender: s.ID.String(), Service: s.Service, Environment: s.Environment, Version: s.Version, Host: s.Host,
			Goodbye: strconv.FormatBool(s.Goodbye), Since: strconv.FormatInt(s.First.Unix(), 10),
		}, s.Last.Unix())
	}
	if len(lines) == 0 {
		return nil
	}
	return write(ctx, e.client, lines)
}
