// Package victoria joins collectors into a fleet through VictoriaMetrics.
//
// Each collector keeps its own store, as it does alone, and copies its closed slots to VictoriaMetrics under a label
// of its own until it has read them back. It answers for the fleet by adding the other collectors' copies to what it
// has itself. See docs/fleet.md.
package victoria

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/timetrack/timetrack/collector/store"
)

const (
	joinTimeout  = 10 * time.Second
	leaveTimeout = 3 * time.Second
	// recheckInterval is how often the engine's settings and all its facts are read anew, in case it was replaced.
	recheckInterval = time.Hour
	// catchUp is how long after an outage of the engine other collectors may still be writing what they held.
	catchUp = 30 * time.Second
)

// An Engine is a store that answers for the whole fleet. It is a query.Engine.
type Engine struct {
	*store.Store
	options   Options
	client    client
	id        string // This collector's label. It lives and dies with the data directory.
	layout    string // What all collectors must agree on.
	tierNames []string
	catalog   catalog

	stop     context.CancelFunc
	loop     sync.WaitGroup
	stopOnce sync.Once

	exchanging    sync.Mutex // Held for an exchange, and guards the rest of this group.
	deliveries    map[partKey]delivery
	checked       time.Time
	backlogLogged time.Time // Zero unless history is on its way.

	mu                           sync.Mutex
	settings                     settings
	exchangeProblem, peerProblem error
	outages                      []store.Range
}

// Join makes a store part of a fleet, and begins to send its history. If VictoriaMetrics is down it succeeds, so
// that pushes are still taken; if it is set up wrongly, the error wraps ErrSettings. Close the Engine before the store.
func Join(ctx context.Context, local *store.Store, options Options) (*Engine, error) {
	if err := options.Validate(); err != nil || options.URL == "" {
		return nil, cmp.Or(err, errors.New("url is missing"))
	}
	options = options.withDefaults()
	id, err := collectorID(ctx, local.State())
	if err != nil {
		return nil, err
	}
	e := &Engine{Store: local, options: options, client: newClient(options), id: id, layout: layoutOf(local.Grid(), local.Now()), catalog: catalog{self: id}}
	for _, tier := range local.Grid().Tiers() {
		e.tierNames = append(e.tierNames, tier.Name)
	}
	joining, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	err = e.learn(joining, e.Now())
	if status, ok := errors.AsType[*statusError](err); ok && (status.code == http.StatusUnauthorized || status.code == http.StatusForbidden) {
		err = fmt.Errorf("%w: check username and password, or bearer_token: %w", ErrSettings, status)
	}
	if errors.Is(err, ErrSettings) {
		return nil, err
	}
	e.report(&e.exchangeProblem, err)
	running, stop := context.WithCancel(context.Background())
	e.stop = stop
	e.loop.Go(func() { e.run(running) })
	return e, nil
}

func collectorID(ctx context.Context, state *store.State) (id string, err error) {
	err = state.Update(ctx, func(tx *store.Tx) error {
		stored, err := tx.Get("fleet", "collector")
		if id = string(stored); err != nil || id != "" {
			return err
		}
		id = strings.ToLower(rand.Text()[:12])
		return tx.Put("fleet", "collector", []byte(id))
	})
	return id, err
}

// layoutOf describes a collector's time zone, in winter and summer, and its retention.
func layoutOf(grid store.Grid, now time.Time) string {
	var parts []string
	for _, month := range []time.Month{time.January, time.July} {
		parts = append(parts, time.Date(now.Year(), month, 1, 0, 0, 0, 0, grid.Location()).Format("-07:00"))
	}
	for _, tier := range grid.Tiers() {
		parts = append(parts, fmt.Sprintf("%gh", tier.Keep.Hours()))
	}
	return strings.Join(parts, " ")
}

func (e *Engine) run(ctx context.Context) {
	ticker := time.NewTicker(e.options.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = e.exchange(ctx, false) // It is logged, and tried again.
		}
	}
}

// Sync exchanges with VictoriaMetrics now, and writes even the slot that is still open.
func (e *Engine) Sync(ctx context.Context) error { return e.exchange(ctx, true) }

// Close stops the exchanges after a last one, for which it waits three seconds. What that cannot send stays in the
// store, which it leaves open.
func (e *Engine) Close() error {
	e.stopOnce.Do(func() {
		e.stop()
		e.loop.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		if err := e.Sync(ctx); err != nil {
			e.options.Logger.Warn("the last timings will reach VictoriaMetrics at the next start", "error", err)
		}
	})
	return nil
}

func (e *Engine) exchange(ctx context.Context, everything bool) (err error) {
	e.exchanging.Lock()
	defer e.exchanging.Unlock()
	defer func() {
		if ctx.Err() == nil {
			e.report(&e.exchangeProblem, err)
		}
	}()
	now := e.Now()
	if err := e.learn(ctx, now); err != nil {
		return err
	}
	_ = e.Flush(ctx) // The store reports its own failures, and what it has flushed before can still be sent.
	shipErr := e.ship(ctx, now, everything)
	closed := now.Add(-closingDelay)
	if everything {
		closed = now
	}
	own, _ := e.catalog.own()
	sealed, err := e.sealedUntil(ctx, own.sealed, closed)
	if err == nil {
		err = e.publish(ctx, now, sealed)
	}
	return cmp.Or(shipErr, err, e.droppedParts(), e.disagreement(now))
}

// learn reads the engine's facts. At the start, after a failure and once in a while, it also checks the engine's
// settings, and that it is still the engine that has this collector's history.
func (e *Engine) learn(ctx context.Context, now time.Time) (err error) {
	defer func() {
		if err != nil {
			e.checked = time.Time{}
			e.noteOutage(now)
		}
	}()
	recheck := time.Since(e.checked) > recheckInterval
	if recheck {
		found, err := e.client.checkSettings(ctx)
		if err != nil {
			return err
		}
		e.adopt(found)
	}
	if err := e.catalog.refresh(ctx, e.client, now, e.oldest(), recheck); err != nil {
		return err
	}
	if _, known := e.catalog.own(); recheck && !known {
		if err := e.MarkAllUnsent(ctx); err != nil {
			return err
		}
	}
	if recheck {
		e.checked = time.Now()
	}
	senders, err := e.catalog.senders()
	e.ExpectTrackers(senders)
	return err
}

func (e *Engine) adopt(found settings) {
	e.mu.Lock()
	before := e.settings
	e.settings = found
	e.mu.Unlock()
	if keep := e.Store.Grid().Tiers()[store.DayTier].Keep; found == before {
		return
	} else if !found.known {
		e.options.Logger.Warn("the settings of VictoriaMetrics were not checked, since its /metrics cannot be read")
	} else if found.retention > 0 && found.retention < keep {
		e.options.Logger.Warn("the fleet's history is only as long as the -retentionPeriod of VictoriaMetrics", "days", int(found.retention/day), "wanted", int(keep/day))
	}
}

func (e *Engine) readBackAfter() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return cmp.Or(e.options.ReadBackAfter, e.settings.flush+10*time.Second)
}

// Grid is the store's, cut to the slots in which VictoriaMetrics can have every collector's timings.
func (e *Engine) Grid() store.Grid { return e.catalog.cut(e.keptGrid(), e.tierNames) }

// keptGrid is the store's, cut to what VictoriaMetrics keeps.
func (e *Engine) keptGrid() store.Grid {
	e.mu.Lock()
	retention := e.settings.retention
	e.mu.Unlock()
	if retention == 0 {
		return e.Store.Grid()
	}
	return e.Store.Grid().Since(e.Now().Add(time.Hour - retention))
}

func (e *Engine) oldest() time.Time { return e.keptGrid().Tiers()[store.DayTier].Oldest }

// Runs returns the runs that any collector has seen. Those of one version may overlap.
func (e *Engine) Runs(ctx context.Context, filter store.Filter) ([]store.Run, error) {
	own, ownErr := e.Store.Runs(ctx, filter)
	others, err := e.catalog.runs(filter)
	return append(own, others...), errors.Join(ownErr, err)
}

// Senders lists the Trackers that any collector heard in the last 24 hours. Skew is known only for this one's.
func (e *Engine) Senders(ctx context.Context) ([]store.Sender, error) {
	own, ownErr := e.Store.Senders(ctx)
	others, err := e.catalog.senders()
	return joinSenders(slices.Concat(own, others)), errors.Join(ownErr, err)
}
