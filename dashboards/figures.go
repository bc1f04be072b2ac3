package dashboards

import (
	"math"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

// figures is the summary of a series that every list and headline shows.
type figures struct {
	Count  uint64  `json:"count"`
	Errors uint64  `json:"errors"`
	Timed  uint64  `json:"timed"` // The part of Count that the times describe.
	Total  float64 `json:"total_seconds"`
	timing.Latency
	Sampling sampling `json:"sampling"`
}

func figuresOf(row query.Row) figures {
	return figures{row.Count, row.Errors, row.Timed(), row.Sum.Seconds(), row.Latency(), sampling(row.Sampling)}
}

// measured gives the figures of any row that embeds them.
func (f figures) measured() figures { return f }

func (f figures) badges() []ui.Badge { return f.Sampling.badges() }

// timed returns one of f's times, or NaN if there are none.
func (f figures) timed(seconds float64) float64 {
	if f.Timed == 0 {
		return math.NaN()
	}
	return seconds
}

// ratio is NaN when whole is zero.
func ratio[N ~uint64 | ~float64](part, whole N) float64 {
	if whole == 0 {
		return math.NaN()
	}
	return float64(part) / float64(whole)
}

// sampling says how far figures can be trusted. In JSON it is a word.
type sampling timing.Sampling

func (s sampling) MarshalText() ([]byte, error) { return []byte(timing.Sampling(s).String()), nil }

func (s sampling) badges() []ui.Badge {
	badge := ui.Badge{Text: timing.Sampling(s).String(), Tone: ui.Warn}
	switch timing.Sampling(s) {
	case timing.Complete:
		return nil
	case timing.Scaled:
		badge.Tone, badge.Hint = ui.Quiet, "From sampled OTLP traces. Counts are scaled up by the known sampling rate."
	case timing.AsReceived:
		badge.Hint = "From OTLP traces whose sampling is unknown. Counts may be only a part of the traffic."
	case timing.TailSampled:
		badge.Hint = "From OTLP traces that were chosen by outcome. Rates and percentiles are biased."
	}
	return []ui.Badge{badge}
}

func errorTone(errors, count uint64) ui.Tone {
	switch {
	case errors == 0:
		return ""
	case ratio(errors, count) < 0.01:
		return ui.Warn
	}
	return ui.Bad
}

// tiles are the headline of a series, each set against the period before if that has figures.
func (f figures) tiles(noun string, earlier figures, steps history) []ui.Tile {
	against := func(now, then float64) string {
		if then == 0 || f.Timed == 0 {
			return ""
		}
		return change.Percent(now/then-1) + " on the period before"
	}
	latency := func(label string, now, then float64, of func(*timing.Stats) float64) ui.Tile {
		return ui.Tile{Label: label, Value: chart.Seconds.Format(f.timed(now)), Detail: against(now, then), Spark: sparkline(steps.times(of))}
	}
	return []ui.Tile{
		{
			Label: noun, Value: chart.Count.Format(float64(f.Count)),
			Detail: against(float64(f.Count), float64(earlier.Count)), Spark: sparkline(steps.counts(count)),
		},
		{
			Label: "Errors", Value: chart.Ratio.Format(ratio(f.Errors, f.Count)), Tone: errorTone(f.Errors, f.Count),
			Detail: chart.Count.Format(float64(f.Errors)) + " failed", Spark: sparkline(steps.errorRates()),
		},
		latency("Mean", f.Mean, earlier.Mean, mean),
		latency("p50", f.P50, earlier.P50, p50.of),
		latency("p95", f.P95, earlier.P95, p95.of),
		latency("p99", f.P99, earlier.P99, p99.of),
	}
}
