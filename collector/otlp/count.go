package otlp

import (
	"slices"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// maxNestedServers ends the search for the outermost server span, since parents may form a circle.
const maxNestedServers = 8

// finish counts the batch's routes, functions and backends, and returns their Windows.
func (b *batch) finish() ([]*timing.Window, error) {
	b.unwrapInnerServers()
	for i := range b.spans {
		if b.places = append(b.places, b.place(&b.spans[i].span)); len(b.windows) > maxBatchWindows {
			return nil, errTooVaried
		}
	}
	for i, into := range b.places {
		s := &b.spans[i].span
		// Waiting spans keep their operations, which must not keep these Windows.
		if s.operation.series = nil; into != nil {
			s.countIn(into)
		}
	}
	windows := make([]*timing.Window, 0, len(b.windows))
	for _, w := range b.windows {
		w.SumInstance()
		windows = append(windows, w)
	}
	return windows, nil
}

// unwrapInnerServers finds server spans directly within another of the same process, as when two libraries both
// instrument one request. The outer one counts the request, and takes the inner one's route if that is better.
func (b *batch) unwrapInnerServers() {
	type identity struct {
		origin *origin
		trace  traceID
		id     uint64
	}
	if !slices.ContainsFunc(b.spans, func(s tracedSpan) bool { return s.mayBeInner }) {
		return
	}
	routes := map[identity]*span{}
	for i := range b.spans {
		if s := &b.spans[i]; s.operation.kind == timing.Route {
			routes[identity{s.operation.origin, s.trace, s.id}] = &s.span
		}
	}
	for i := range b.spans {
		inner := &b.spans[i]
		outer, depth := &inner.span, 0
		for ; outer.mayBeInner && depth < maxNestedServers; depth++ {
			parent := routes[identity{inner.operation.origin, inner.trace, outer.parent}]
			if parent == nil {
				break
			}
			outer = parent
		}
		if depth == 0 || depth == maxNestedServers {
			continue
		}
		// Of several routes, the innermost wins.
		if inner.state = timing.Omitted; inner.operation.hasRoute && depth > int(outer.routeDepth) {
			outer.operation, outer.routeDepth = inner.operation, uint8(depth)
		}
	}
}

// place returns the series that counts a span, or nil. It notes the range of the series' durations above zero in Min
// and Max, so that its histogram can be given its final size at once.
func (b *batch) place(s *span) *timing.Series {
	if s.state == timing.Omitted {
		return nil
	}
	o, slot := s.operation, slotOf(filingTime(s.end, b.now))
	if o.series == nil || o.slot != slot {
		o.slot, o.series = slot, b.seriesOf(o, slot)
	}
	if took := timing.Nanos(s.end - s.start); took > 0 && !s.isStream {
		if took < o.series.Min || o.series.Max == 0 {
			o.series.Min = took
		}
		if took > o.series.Max {
			o.series.Max = took
		}
	}
	return o.series
}

func (b *batch) seriesOf(o *operation, slot int64) *timing.Series {
	key := timing.Key{Kind: o.kind, Name: o.name}
	if o.kind == timing.Backend {
		key.Name, key.Detail = o.backend, o.name
	}
	w := b.window(o.origin, slot)
	w.Sampling = max(w.Sampling, o.sampling)
	if b.series.used >= maxBatchSeries && w.Series[key] == nil {
		key = key.Overflow()
	}
	series := w.Series[key]
	if series == nil {
		series = b.series.next()
		series.Reset()
		w.Series[key] = series
	}
	return series
}

func (s *span) countIn(into *timing.Series) {
	if h := &into.Histogram; len(h.Counts) == 0 && into.Max > 0 {
		h.First = timing.Bucket(time.Duration(into.Min))
		h.Counts = append(h.Counts, make([]uint64, timing.Bucket(time.Duration(into.Max))-h.First+1)...)
	}
	weight := uint64(s.weight)
	if s.outcome.IsError() {
		into.Errors += weight
	}
	if s.isStream {
		into.Tallies.Add(timing.Streams, weight)
	}
	if s.isStream || s.state == timing.Untimed {
		into.Count, into.Untimed = into.Count+weight, into.Untimed+weight
	} else {
		into.ObserveN(time.Duration(s.end-s.start), weight)
	}
}

func (b *batch) window(o *origin, end int64) *timing.Window {
	key := windowKey{o.Source, slotOf(end)}
	if b.latest != nil && key == b.latestKey {
		return b.latest
	}
	w := b.windows[key]
	if w == nil {
		if w = b.spareWindows.next(); w.Series == nil {
			w.Series = map[timing.Key]*timing.Series{}
		}
		clear(w.Series)
		w.Sampling = timing.Scaled
		key.stamp(w, b.now)
		b.windows[key] = w
	}
	b.latestKey, b.latest = key, w
	return w
}

// spares are values that outlive a batch, for the next one to fill.
type spares[T any] struct {
	all  []*T
	used int
}

// next returns a value as an earlier batch left it, or a new one.
func (s *spares[T]) next() *T {
	if s.used == len(s.all) {
		s.all = append(s.all, new(T))
	}
	s.used++
	return s.all[s.used-1]
}

// handOn gives up the values that went unused, so that an unusual batch leaves nothing behind for long.
func (s *spares[T]) handOn() spares[T] {
	keep := min(2*s.used, len(s.all))
	clear(s.all[keep:])
	return spares[T]{all: s.all[:keep]}
}

// filingTime returns a span's end, or now if the sender's clock runs ahead.
func filingTime(end int64, now time.Time) int64 { return min(end, now.UnixNano()) }

// slotOf returns the end of the interval that holds a time.
func slotOf(at int64) int64 { return (at + slotLength - 1) / slotLength * slotLength }

// stamp gives w the key's source and interval, which does not reach into the future.
func (k windowKey) stamp(w *timing.Window, now time.Time) {
	w.Source, w.Start, w.End = k.source, time.Unix(0, k.slot-slotLength), time.Unix(0, filingTime(k.slot, now))
}
