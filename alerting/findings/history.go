package findings

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// historyDays is how far a baseline reaches back.
const historyDays = 28

// minCover is by how much a range may grow when it snaps to the stored intervals.
const minCover = 30 * time.Minute

// A Summary is what is left of a series without its histogram.
type Summary struct {
	Errors         change.Rate
	Timed, Seconds float64
}

// Summarise reduces s.
func Summarise(s *timing.Stats) Summary {
	return Summary{change.ErrorRate(s), float64(s.Timed()), s.Sum.Seconds()}
}

func (s Summary) plus(other Summary) Summary {
	return Summary{s.Errors.Plus(other.Errors), s.Timed + other.Timed, s.Seconds + other.Seconds}
}

// Mean returns the mean time in seconds.
func (s Summary) Mean() float64 { return s.Seconds / max(s.Timed, 1) }

// A sample is one day of one series. Keeping only this bounds memory, whatever the histograms hold.
type sample struct {
	Summary
	levels [len(change.Measures)]change.Level
}

// A track is one series, day by day.
type track struct {
	Subject
	samples     []sample
	sampleLabel string // Of a page, on its latest day.
}

func (t *track) sum(days []int) (sum Summary) {
	for _, day := range days {
		sum = sum.plus(t.samples[day].Summary)
	}
	return sum
}

// A history is every tested series over consecutive days, or over the same hours of each.
type history struct {
	days    []query.Range // In the report's zone.
	weekend []bool
	tracks  []*track
}

var testedKinds = []timing.Kind{timing.Route, timing.Backend, timing.Page}

// Waited reports whether a series is time that a user waits for, and not a phase of it or a score.
func Waited(s Subject) bool {
	return s.Kind != timing.Page || slices.Contains([]string{pagemetric.Load, pagemetric.Transition, pagemetric.LCP, pagemetric.INP}, s.Detail)
}

func (r Reader) history(ctx context.Context, days []query.Range) (*history, error) {
	h := &history{days: days}
	tracks := map[Subject]*track{}
	for i, day := range days {
		h.weekend = append(h.weekend, isWeekend(day.From))
		for _, kind := range testedKinds {
			totals, err := r.Totals(ctx, r.selection(day, Waited, kind))
			if err != nil {
				return nil, err
			}
			if totals.Covered.Duration() > day.Duration()*3/2+minCover {
				continue // Only a coarser tier is left, which would mix in other hours.
			}
			for _, row := range totals.Rows {
				if !Testable(row) {
					continue
				}
				subject := SubjectOf(row.ID)
				if tracks[subject] == nil {
					tracks[subject] = &track{Subject: subject, samples: make([]sample, len(days))}
				}
				tracks[subject].samples[i], tracks[subject].sampleLabel = sampleOf(&row.Stats), pagemetric.SampleLabel(row.Series)
			}
		}
	}
	h.tracks = slices.SortedFunc(maps.Values(tracks), func(a, b *track) int { return a.compare(b.Subject) })
	return h, nil
}

func sampleOf(stats *timing.Stats) sample {
	s := sample{Summary: Summarise(stats)}
	for i, measure := range change.Measures {
		// Sparse days have a typical time still, as they are pooled.
		if measure == change.Typical || s.Timed >= measure.MinCount() {
			s.levels[i] = measure.Of(stats)
		}
	}
	return s
}

// upTo returns the history as it stood at the end of a day.
func (h *history) upTo(day int) *history {
	from := max(day-historyDays, 0)
	past := &history{days: h.days[from : day+1], weekend: h.weekend[from : day+1]}
	for _, t := range h.tracks {
		past.tracks = append(past.tracks, &track{t.Subject, t.samples[from : day+1], t.sampleLabel})
	}
	return past
}

func (h *history) today() int { return len(h.days) - 1 }

// alike returns the last few of some days, preferring those that are weekends when today is one.
func (h *history) alike(days []int, limit int) []int {
	like := slices.DeleteFunc(slices.Clone(days), func(day int) bool { return h.weekend[day] != h.weekend[h.today()] })
	if len(like) == 0 {
		like = days
	}
	return like[max(len(like)-limit, 0):]
}

func (h *history) ranges(days []int) (ranges []query.Range) {
	for _, day := range days {
		ranges = append(ranges, h.days[day])
	}
	return ranges
}
