package victoria

import (
	"maps"
	"slices"

	"github.com/timetrack/timetrack/tracker/timing"
)

// A cell puts a series together again from samples, of any number of slots and collectors and in any order.
type cell struct {
	series timing.Series
	hasMin bool
	key    timing.Key
	calls  map[string]*callCell
}

type callCell struct {
	timing.Call
	parent string
}

func (c *cell) add(f *field, position int, value float64) {
	s, n, nanos := &c.series, uint64(max(value, 0)), timing.Nanos(max(value, 0))
	switch f.Metric {
	case histogramMetric:
		if position == zerosPosition {
			s.Histogram.Zero += n
		} else if position >= 0 && position < zerosPosition {
			s.Histogram.AddBucket(timing.MaxBucket-position, n)
		}
	case countMetric:
		s.Count += n
	case errorsMetric:
		s.Errors += n
	case untimedMetric:
		s.Untimed += n
	case sumMetric:
		s.Sum += nanos
	case minMetric:
		if low := timing.Nanos(max(-value, 0)); !c.hasMin || low < s.Min {
			s.Min, c.hasMin = low, true
		}
	case maxMetric:
		s.Max = max(s.Max, nanos)
	case tallyMetric:
		s.Tallies.Add(f.Item, n)
	case peakMetric:
		s.Peaks.Raise(f.Item, n)
	case callMetric:
		switch call := c.call(f); position {
		case callCount:
			call.Calls += n
		case callErrors:
			call.Errors += n
		case callTotal:
			call.Total += nanos
		case callSelf:
			call.Self += nanos
		case callShare:
			call.Share += nanos
		case callMax:
			call.Max = max(call.Max, nanos)
		}
	}
}

func (c *cell) call(f *field) *callCell {
	if c.calls == nil {
		c.calls = map[string]*callCell{}
	}
	call := c.calls[f.Path]
	if call == nil {
		call = &callCell{timing.Call{Name: f.Item, Backend: f.Backend}, f.Parent}
		c.calls[f.Path] = call
	}
	return call
}

// finish returns the series. The engine shows a write piece by piece, so the count is taken from the buckets, which
// keeps a series that is only partly there in step with its histogram. If no buckets were fetched, all count as zeros.
func (c *cell) finish(noHistograms bool) *timing.Series {
	s := &c.series
	if noHistograms {
		s.Histogram.Zero = s.Count - min(s.Untimed, s.Count)
	}
	s.Count = s.Histogram.Count() + s.Untimed
	s.Errors, s.Max = min(s.Errors, s.Count), max(s.Max, s.Min)
	if c.key.Kind != timing.Tree {
		return s
	}
	s.Tree = &c.call(&field{Path: rootPath}).Call
	s.Tree.Name = c.key.Name
	for _, path := range slices.Sorted(maps.Keys(c.calls)) {
		if parent := c.calls[c.calls[path].parent]; parent != nil && path != rootPath {
			parent.Children = append(parent.Children, &c.calls[path].Call)
		}
	}
	return s
}
