package pagemetric

import (
	"strconv"

	"github.com/timetrack/timetrack/tracker/timing"
)

// Sampled views are marked and not scaled up: a weight that a browser states would let one client outweigh all others,
// and scaled counts would make a few views look like strong evidence of a change.

const (
	// Unsampled is a tally of a page's metrics, and of their breakdowns but for elements and routes. For each value,
	// it adds the share of loads that the tag's data-sample leaves out, in parts of a Million.
	Unsampled = "unsampled"
	// Million is the whole, in the unit of Unsampled.
	Million = 1_000_000
)

// SampleShare returns the mean data-sample behind the values of a series, which is 1 if no tag sampled them.
func SampleShare(series *timing.Series) float64 {
	whole := max(series.Count, 1) * Million
	return float64(whole-min(series.Tallies.Get(Unsampled), whole)) / float64(whole)
}

// SampleLabel returns the words to show beside a count of the series' values, such as "10% sample", or "" if they
// were not sampled. A stray sampled view among many others earns no label.
func SampleLabel(series *timing.Series) string {
	share := SampleShare(series)
	if share > 0.99 {
		return ""
	}
	return strconv.FormatFloat(100*share, 'g', 2, 64) + "% sample"
}
