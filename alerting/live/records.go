package live

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/alerting/state"
)

const (
	alertBucket = "alerts"
	muteBucket  = "mutes"
	// newsBucket holds under newsKey what Notify is being given, until the records say that it was.
	newsBucket, newsKey = "alert-news", "pending"

	keepEnded = 7 * day
	maxEnded  = 500
)

// A record is an alert, and what it takes to go on with it after a restart.
type record struct {
	Alert
	Members  []member `json:"members,omitempty"`
	LossRate float64  `json:"loss_rate,omitempty"` // User seconds lost per second, when it fired.
	Traced   string   `json:"traced,omitempty"`    // The cause as it looked before a deploy's versions were told apart.
	Unheard  bool     `json:"unheard,omitempty"`   // It is about heartbeats, not requests.
	Accepted bool     `json:"accepted,omitempty"`  // It ended by becoming normal.
	Closed   bool     `json:"closed,omitempty"`    // Its end was sent.

	unsaved bool
}

func (e *Engine) load(ctx context.Context) (err error) {
	if e.records, err = state.All[record](ctx, e.setting.Store, alertBucket); err != nil {
		return err
	}
	slices.SortStableFunc(e.records, func(a, b *record) int { return a.Fired.Compare(b.Fired) })
	if news, err := state.Load[[]Alert](ctx, e.setting.Store, newsBucket, newsKey); err != nil {
		return err
	} else if news != nil {
		e.news = *news
	}
	mutes, err := state.All[Mute](ctx, e.setting.Store, muteBucket)
	for _, mute := range mutes {
		e.mutes = append(e.mutes, *mute)
	}
	e.publish()
	return err
}

func (e *Engine) open(rule, environment string) (open []*record) {
	for _, r := range e.records {
		if r.Open() && r.Rule == rule && r.Finding.Environment == environment {
			open = append(open, r)
		}
	}
	return open
}

func (e *Engine) raise(rule string, f *findings.Finding, about string) *record {
	key := fingerprint(rule, f.Environment, f.Service, about)
	r := &record{Alert: Alert{ID: fingerprint(key, e.now.String()), Key: key, Rule: rule, Finding: f, Fired: e.now}, unsaved: true}
	e.records = append(e.records, r)
	return r
}

// calm ends an alert once it has been called for it in every evaluation for some time, so that an alert does not flap.
func (e *Engine) calm(r *record, needed time.Duration, outcome string) {
	if lasted := e.lasted(streak{what: outcome, where: r.ID}); lasted >= needed {
		e.end(r, e.now.Add(-lasted), outcome)
	}
}

func (e *Engine) end(r *record, at time.Time, outcome string) {
	r.Ended, r.Outcome, r.unsaved = at, outcome, true
}

// commit stores and announces what has changed. The news is stored before it is announced, so that after a crash
// the very same news is announced again, which the outbox knows, whatever has happened to the alerts since.
func (e *Engine) commit(ctx context.Context) error {
	defer e.publish()
	if err := e.save(ctx); err != nil {
		return err
	}
	if err := e.announce(ctx); err != nil {
		return err
	}
	var news []Alert
	for _, r := range e.records {
		if r.Open() && len(r.Told) < len(r.Finding.Services) && e.mutedUntil(&r.Alert, e.now).IsZero() || !r.Open() && r.Announced && !r.Closed {
			news = append(news, r.Alert)
		}
	}
	if len(news) > 0 {
		if err := state.Save(ctx, e.setting.Store, newsBucket, newsKey, news); err != nil {
			return err
		}
		e.news = news
	}
	if err := e.announce(ctx); err != nil {
		return err
	}
	return e.forget(ctx)
}

// announce passes the stored news to Notify, if there is any, and records that it was told.
func (e *Engine) announce(ctx context.Context) error {
	if len(e.news) == 0 {
		return nil
	}
	if err := e.setting.Notify(ctx, slices.Clone(e.news)); err != nil {
		return err
	}
	for _, r := range e.records {
		if i := slices.IndexFunc(e.news, func(a Alert) bool { return a.ID == r.ID }); i >= 0 {
			r.Announced, r.Told, r.Closed, r.unsaved = true, e.news[i].Finding.Services, !e.news[i].Open(), true
		}
	}
	if err := e.save(ctx); err != nil {
		return err
	}
	if err := e.setting.Store.Delete(ctx, newsBucket, newsKey); err != nil {
		return err
	}
	e.news = nil
	return nil
}

func (e *Engine) save(ctx context.Context) error {
	for _, r := range e.records {
		if r.unsaved {
			if err := state.Save(ctx, e.setting.Store, alertBucket, r.ID, r); err != nil {
				return err
			}
			r.unsaved = false
		}
	}
	return nil
}

// forget drops old alerts and mutes.
func (e *Engine) forget(ctx context.Context) error {
	ended := 0
	for i, r := range slices.Backward(e.records) {
		if r.Open() {
			continue
		}
		if ended++; ended > maxEnded || e.now.Sub(r.Ended) > keepEnded {
			if err := e.setting.Store.Delete(ctx, alertBucket, r.ID); err != nil {
				return err
			}
			e.records = slices.Delete(e.records, i, i+1)
		}
	}
	for _, mute := range e.Mutes() {
		if mute.Until.Before(e.now) {
			mute.Until = time.Time{}
			if err := e.Mute(ctx, mute); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Engine) publish() {
	listed := make([]Alert, len(e.records))
	for i, r := range e.records {
		listed[i] = r.Alert
	}
	ended := func(a Alert) int64 { return cmp.Or(max(a.Ended.Unix(), 0), 1<<62) }
	slices.SortStableFunc(listed, func(a, b Alert) int { return cmp.Or(cmp.Compare(ended(b), ended(a)), b.Fired.Compare(a.Fired)) })
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listed = listed
}

// Alerts returns the open alerts and then those that ended in the last week, newest first.
func (e *Engine) Alerts(now time.Time) []Alert {
	e.mu.Lock()
	alerts := slices.Clone(e.listed)
	e.mu.Unlock()
	for i := range alerts {
		alerts[i].MutedUntil = e.mutedUntil(&alerts[i], now)
	}
	return alerts
}

func (e *Engine) mutedUntil(a *Alert, now time.Time) (until time.Time) {
	for _, mute := range e.Mutes() {
		if mute.Covers(a) && mute.Until.After(now) && mute.Until.After(until) {
			until = mute.Until
		}
	}
	return until
}

// Mutes returns the mutes in force.
func (e *Engine) Mutes() []Mute {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.mutes)
}

// Mute sets a mute, in place of any that matches the same alerts. A zero Until removes it.
func (e *Engine) Mute(ctx context.Context, mute Mute) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	mutes := slices.DeleteFunc(slices.Clone(e.mutes), func(m Mute) bool { return m.id() == mute.id() })
	if mute.Until.IsZero() {
		err = e.setting.Store.Delete(ctx, muteBucket, mute.id())
	} else {
		mutes, err = append(mutes, mute), state.Save(ctx, e.setting.Store, muteBucket, mute.id(), mute)
	}
	if err == nil {
		e.mutes = mutes
	}
	return err
}
