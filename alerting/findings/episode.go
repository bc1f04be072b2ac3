package findings

import (
	"cmp"
	"math"
	"slices"

	"github.com/timetrack/timetrack/alerting/change"
)

// lastingDays is how long a change stays open before it is the new normal.
const lastingDays = 14

// An episode is a run of days that differ from the ordinary ones before them.
type episode struct {
	days     []int
	recent   []int // The latest of the days, which hold enough requests to describe it.
	noticed  int   // The day whose digest reports it as news.
	pooled   int   // How many days it takes to see it.
	worsened bool  // It began during another episode.
	drift    bool
	first    float64 // The shift when it was noticed.
	gap      gap     // As of the last day that had data.
}

// A course is the outcome of judging each day of a curve against the ordinary days before it.
// Days of an episode stay out of the baseline, so a lasting regression neither hides nor is news twice.
type course struct {
	ordinary []int
	open     *episode
	closed   *episode // The episode that the last day ended, if any.
	// visible is the smallest shift that the last day, or its pool, would have shown. Zero means none.
	visible float64
}

func (c *curve) walk(t *track, test change.Test, last int) course {
	w := walker{curve: c, track: t, test: test, leastShift: test.Log(c.measure), leastScore: test.Threshold(c.measure)}
	for day := 0; day <= last; day++ {
		w.closed, w.isLast = nil, day == last
		switch {
		case c.levels[day].Count == 0:
		case w.open != nil && w.continues(day):
		default:
			w.judge(day)
		}
	}
	return w.course
}

type walker struct {
	course
	*curve
	track *track
	test  change.Test
	// What falls short of these passes none of the tests.
	leastShift, leastScore float64
	isLast                 bool // The day being judged.
	// known holds the latest baseline of each number of days, since every day and pool asks for much the same ones.
	known [historyDays + 2]struct {
		days uint64 // One bit each.
		baseline
	}
}

// baseline returns a result that is valid until the next call.
func (w *walker) baseline(days []int) *baseline {
	var set uint64
	for _, day := range days {
		set |= 1 << day
	}
	known := &w.known[len(days)]
	if known.curve == nil || known.days != set {
		known.days, known.baseline = set, w.curve.baseline(days)
	}
	return &known.baseline
}

// judge opens an episode if the day differs, alone or pooled with those before it.
func (w *walker) judge(day int) {
	days := append(w.ordinary, day)
	w.ordinary = days
	for _, span := range []int{1, 3, 7, 14} {
		cut, _ := slices.BinarySearch(days, day-span+1)
		before, recent := days[:cut:cut], days[cut:]
		if span > 1 && (w.measure != change.Typical || len(before) < 3) || len(before) == 0 {
			return
		}
		if e := w.differs(before, recent, span); e != nil {
			if span == 1 && w.weekly(day, e.first) {
				w.ordinary = before
				return
			}
			e.drift = e.first > 0 && w.baseline(before).drifts(days)
			w.ordinary, w.open = before, e
			return
		}
	}
}

func (w *walker) differs(before, recent []int, span int) *episode {
	base := w.baseline(before)
	g := base.gap(recent...)
	if min(g.requests, base.all.requests) < w.measure.MinCount() {
		return nil
	}
	// One slower day is what matters most, so the other tests get little of the accepted chance.
	test := w.test
	if span > 1 {
		test.Among *= 40
	}
	if w.isLast {
		visible := max(g.visible(test.Threshold(w.measure)), w.leastShift)
		w.visible = min(cmp.Or(w.visible, visible), visible)
	}
	if g.shift < 0 {
		test.Among *= 40
	}
	if math.Abs(g.shift) < max(w.leastShift, w.leastScore*g.standardError) || math.Abs(g.score()) < test.Threshold(w.measure) {
		return nil
	}
	then, now := w.track.sum(before), w.track.sum(recent)
	meanChange := now.Mean() - then.Mean()
	if w.measure == change.Typical && meanChange*g.shift > 0 {
		// The mean of skewed times is noisy, and that of a weekend may differ as well.
		meanChange = math.Copysign(max(math.Abs(meanChange), math.Abs(now.Mean()*math.Expm1(-g.shift))), g.shift)
	}
	switch {
	case !test.Matters(w.measure, g.shift, meanChange):
		return nil
	case span > 1 && base.gap(recent[len(recent)/2:]...).shift/g.shift < 0.5: // It is over already.
		return nil
	}
	return &episode{days: slices.Clone(recent), recent: slices.Clone(recent), noticed: recent[len(recent)-1], pooled: span, first: g.shift, gap: g}
}

// weekly reports whether the same weekday has always been like this one, as it is with a weekly job.
func (w *walker) weekly(day int, shift float64) bool {
	weeks := 0
	for earlier := day - 7; earlier >= 0; earlier -= 7 {
		if w.levels[earlier].Count == 0 {
			continue
		}
		if (w.levels[day].Log-w.levels[earlier].Log)/shift > 0.4 {
			return false
		}
		weeks++
	}
	return weeks >= 2
}

// continues adds a day to the open episode, or ends the episode.
func (w *walker) continues(day int) bool {
	e := w.open
	if day-e.noticed >= min(lastingDays, 2+2*len(w.ordinary)) {
		w.ordinary, w.open = e.days, nil
		return false
	}
	if worse := w.differs(e.days, []int{day}, 1); worse != nil && worse.first > 0 && e.first > 0 && !w.weekly(day, worse.first) {
		worse.worsened, worse.drift = true, e.drift
		if e.drift {
			worse.noticed = e.noticed
		}
		worse.gap = w.baseline(w.ordinary).gap(day)
		worse.first = worse.gap.shift
		w.open = worse
		return true
	}
	days := append(e.days, day)
	cut, _ := slices.BinarySearch(days, day-e.pooled+1)
	for cut > 0 && w.track.sum(days[cut:]).Timed < change.Mean.MinCount() {
		cut--
	}
	g := w.baseline(w.ordinary).gap(days[cut:]...)
	// A day with few requests ends nothing, unless it clearly lies below what was seen.
	direction := math.Copysign(1, e.first)
	if g.shift*direction < min(e.first*direction/2, 2*w.test.Log(w.measure)) && (e.first-g.shift)*direction > 2*g.standardError {
		w.open, w.closed = nil, e
		return false
	}
	e.days, e.recent, e.gap = days, days[cut:], g
	return true
}

// failures is walk for the error rate. The episode's gap is not set.
func (t *track) failures(test change.Test) (c course) {
	for day, s := range t.samples {
		if s.Errors.Count == 0 {
			continue
		}
		if c.open != nil && day-c.open.noticed >= lastingDays {
			c.ordinary, c.open = c.open.days, nil
		}
		usual := t.sum(c.ordinary).Errors
		switch e := c.open; {
		case e != nil && s.Errors.Share() > 2*usual.Share() && s.Errors.Share() >= t.sum(e.days).Errors.Share()/4 && !test.MoreErrors(t.sum(e.days).Errors, s.Errors):
			e.days, e.recent = append(e.days, day), []int{day}
		case test.MoreErrors(usual, s.Errors):
			c.open = &episode{days: []int{day}, recent: []int{day}, noticed: day, pooled: 1}
		default:
			c.ordinary, c.open = append(c.ordinary, day), nil
		}
	}
	return c
}
