package victoria

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A series of the store becomes one sample for each of its figures. Every figure is a whole number, which the engine
// keeps exactly, and can only grow as late data arrives. So the largest sample at a time is the latest, however
// often a slot is written.
//
// What the engine charges for is series, far more than samples. So the buckets of a histogram share one series, as
// do the figures of a call, and each is told by its position: how many milliseconds before the end of its slot it is
// stamped. Other figures are stamped at the end itself.
const (
	metricPrefix = "timetrack_stored_"

	countMetric     = metricPrefix + "count" // Always written, so that it lists the series.
	errorsMetric    = metricPrefix + "errors"
	untimedMetric   = metricPrefix + "untimed"
	sumMetric       = metricPrefix + "sum_nanoseconds"
	minMetric       = metricPrefix + "negated_min_nanoseconds"
	maxMetric       = metricPrefix + "max_nanoseconds"
	histogramMetric = metricPrefix + "histogram" // A bucket's position is timing.MaxBucket less its index.
	tallyMetric     = metricPrefix + "tally"
	peakMetric      = metricPrefix + "peak"
	callMetric      = metricPrefix + "call"

	zerosPosition = timing.MaxBucket - timing.MinBucket + 1
	// Every slot ends on a multiple of this, which is more than any position.
	slotMillis = 10_000

	rootPath  = "root"
	maxLabels = 16
)

// The positions of a call's figures.
const (
	callCount = iota // Always written, so that it gives the tree's shape.
	callErrors
	callTotal
	callSelf
	callShare
	callMax
)

// splitStamp returns the end of a sample's slot, in seconds, and its position.
func splitStamp(stamp int64) (end int64, position int) {
	endMillis := (stamp + slotMillis - 1) / slotMillis * slotMillis
	return endMillis / 1000, int(endMillis - stamp)
}

// labels are those of one series in the engine.
type labels struct {
	field
	Collector string `json:"collector"`
	Tier      string `json:"tier"`
	subject
}

// A subject is a store.Label in text.
type subject struct {
	Service     string `json:"service"`
	Environment string `json:"environment"`
	Version     string `json:"version,omitempty"`
	Sampling    string `json:"sampling"`
	Kind        string `json:"kind"`
	Name        string `json:"name,omitempty"`
	Detail      string `json:"detail,omitempty"`
	By          string `json:"by,omitempty"`
	Group       string `json:"group,omitempty"`
}

// A field names the figures of a series that share one series in the engine.
type field struct {
	Metric string `json:"__name__"`
	Item   string `json:"item,omitempty"` // The name of a tally, peak or call.
	// A call's path can be longer than a label, so it is hashed.
	Backend string `json:"backend,omitempty"`
	Path    string `json:"path,omitempty"`
	Parent  string `json:"parent,omitempty"`
}

func subjectOf(l store.Label) subject {
	return subject{l.Service, l.Environment, l.Version, l.Sampling.String(), l.Kind.String(), l.Name, l.Detail, l.By, l.Group}
}

// label reports false for a kind that only a later release knows.
func (s subject) label() (store.Label, bool) {
	key := timing.Key{Kind: timing.Route, Name: s.Name, Detail: s.Detail, By: s.By, Group: s.Group}
	for key.Kind.Valid() && key.Kind.String() != s.Kind {
		key.Kind++
	}
	return store.Label{Service: s.Service, Environment: s.Environment, Version: s.Version, Sampling: parseSampling(s.Sampling), Key: key}, key.Kind.Valid()
}

func parseSampling(text string) (sampling timing.Sampling) {
	for sampling < timing.TailSampled && sampling.String() != text {
		sampling++
	}
	return sampling
}

// A figure is one number of a series.
type figure struct {
	position int
	value    float64
}

// fields yields the figures of a series, by falling position within each field. Those that are zero are left out,
// unless their presence says something. Each slice is valid until the next.
func fields(s *timing.Series) iter.Seq2[field, []figure] {
	return func(yield func(field, []figure) bool) {
		figures, more := make([]figure, 0, len(s.Histogram.Counts)+callMax+1), true
		add := func(position int, value float64, always bool) {
			if value != 0 || always {
				figures = append(figures, figure{position, value})
			}
		}
		end := func(f field) {
			more, figures = more && (len(figures) == 0 || yield(f, figures)), figures[:0]
		}
		alone := func(f field, value float64, always bool) {
			add(0, value, always)
			end(f)
		}
		alone(field{Metric: countMetric}, float64(s.Count), true)
		alone(field{Metric: errorsMetric}, float64(s.Errors), false)
		alone(field{Metric: untimedMetric}, float64(s.Untimed), false)
		alone(field{Metric: sumMetric}, float64(s.Sum), false)
		alone(field{Metric: minMetric}, 0-float64(s.Min), s.Timed() > 0)
		alone(field{Metric: maxMetric}, float64(s.Max), false)
		add(zerosPosition, float64(s.Histogram.Zero), false)
		for bucket, n := range s.Histogram.Buckets() {
			add(timing.MaxBucket-bucket, float64(n), true)
		}
		end(field{Metric: histogramMetric})
		for _, tally := range s.Tallies {
			alone(field{Metric: tallyMetric, Item: tally.Name}, float64(tally.Value), true)
		}
		for _, peak := range s.Peaks {
			alone(field{Metric: peakMetric, Item: peak.Name}, float64(peak.Value), true)
		}
		if s.Tree != nil {
			eachCall(s.Tree, field{Metric: callMetric, Path: rootPath}, func(f field, c *timing.Call) {
				add(callMax, float64(c.Max), false)
				add(callShare, float64(c.Share), false)
				add(callSelf, float64(c.Self), false)
				add(callTotal, float64(c.Total), false)
				add(callErrors, float64(c.Errors), false)
				add(callCount, float64(c.Calls), true)
				end(f)
			})
		}
	}
}

func eachCall(c *timing.Call, at field, visit func(field, *timing.Call)) {
	visit(at, c)
	for _, child := range c.Children {
		hash := sha256.Sum256([]byte(at.Path + "\x00" + child.Backend + "\x00" + child.Name))
		eachCall(child, field{Metric: callMetric, Item: child.Name, Backend: child.Backend, Path: hex.EncodeToString(hash[:8]), Parent: at.Path}, visit)
	}
}
