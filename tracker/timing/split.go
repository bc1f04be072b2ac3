package timing

import (
	"math"
	"math/bits"
	"slices"
	"sync"
)

// A sweptSpan is a span's state during a sweep, and its result.
type sweptSpan struct {
	from, to    int64
	self, share int64

	parent int32
	// It takes part in the sweep, because its children overlap or it lies below such a span.
	// Any other span has its time to itself, apart from its children's.
	tangled      bool
	open         bool
	openChildren int32
	busyChildren int32 // Children that are open, or have anything open below them.
	childrenEnd  int64
	gain         float64 // Its share, before rounding.
}

// A sweep splits time among spans that overlap in any way, by passing over their starts and ends in order.
type sweep struct {
	spans  []sweptSpan
	events []uint64 // Each is a time above a span's index.

	now       int64
	innermost int     // Open spans with nothing open below them.
	level     float64 // What a span would have gained by now, had it been innermost all along.
}

var idleSweeps = sync.Pool{New: func() any { return new(sweep) }}

// split returns the total, self and share of each of r's spans. It is valid until the next call.
func (s *sweep) split(r *Request) []sweptSpan {
	s.listEvents(s.listSpans(r))
	spans, root := s.spans, &s.spans[0]
	indexMask := uint64(1)<<bits.Len(uint(len(spans))) - 1
	s.innermost, s.level, s.now = 0, 0, math.MinInt64
	for _, event := range s.events {
		span := &spans[event&indexMask]
		at := span.from
		if span.open {
			at = span.to
		}
		if at > s.now {
			if s.innermost > 0 && (root.open || !root.tangled) {
				s.level += float64(at-s.now) / float64(s.innermost)
			}
			s.now = at
		}
		s.toggle(span)
	}
	// Whole nanoseconds keep later sums exact. The entry point takes what rounding leaves over.
	rest := root.to - root.from
	for i := 1; i < len(spans); i++ {
		span := &spans[i]
		if span.share = span.self; span.tangled {
			span.share = max(int64(span.gain+1e-3), 0)
		}
		span.share = min(span.share, rest)
		rest -= span.share
	}
	root.share = rest
	return spans
}

// listSpans fills in the spans' intervals, marks those whose children overlap, and returns the bounds of all.
func (s *sweep) listSpans(r *Request) (first, last int64) {
	spans := slices.Grow(s.spans[:0], len(r.Spans))[:len(r.Spans)]
	clear(spans)
	s.spans, spans[0].tangled = spans, r.Spans[0].State >= Untimed
	first, last = math.MaxInt64, math.MinInt64
	for i := range spans {
		span, swept := &r.Spans[i], &spans[i]
		if swept.parent = span.Parent; i == 0 {
			swept.parent = -1
		} else if r.Spans[span.Parent].State >= Untimed {
			swept.parent = spans[span.Parent].parent
		}
		if span.State >= Untimed {
			continue
		}
		from := span.Start
		if r.Continued {
			from = max(from, r.From)
		}
		to := max(r.end(span), from)
		swept.from, swept.to, swept.self, swept.childrenEnd = from, to, to-from, from
		first, last = min(first, from), max(last, to)
		if swept.parent < 0 {
			continue
		}
		parent := &spans[swept.parent]
		if from < parent.from || to > parent.to {
			spans[0].tangled = true // Outside its parent, it may overlap any span.
		} else if from < parent.childrenEnd {
			parent.tangled = true
		}
		parent.self, parent.childrenEnd = parent.self-(to-from), to
	}
	return first, last
}

// listEvents marks all that lies below a tangled span, and lists the starts and ends of all those in time order.
func (s *sweep) listEvents(first, last int64) {
	spans, events := s.spans, s.events[:0]
	indexBits := bits.Len(uint(len(spans)))
	coarsen := max(bits.Len64(uint64(last-first))+indexBits-64, 0) // Above zero only for requests that last months.
	event := func(at int64, i int) uint64 { return uint64(at-first)>>(coarsen&63)<<(indexBits&63) | uint64(i) }
	for i := range spans {
		span := &spans[i]
		if spans[max(span.parent, 0)].tangled {
			span.tangled = true
		} else {
			span.parent = -1
		}
		if span.tangled {
			if span.self = 0; span.to > span.from {
				events = append(events, event(span.from, i), event(span.to, i))
			}
		}
	}
	slices.Sort(events)
	s.events = events
}

// toggle opens or closes a span, and tells its ancestors.
func (s *sweep) toggle(span *sweptSpan) {
	step := int32(1)
	if span.open {
		step = -1
	}
	span.open = !span.open
	if span.openChildren == 0 {
		span.self -= int64(step) * s.now
	}
	if span.parent >= 0 {
		parent := &s.spans[span.parent]
		if crossesZero(&parent.openChildren, step) && parent.open {
			parent.self += int64(step) * s.now
		}
	}
	if span.busyChildren > 0 {
		return
	}
	s.setInnermost(span, step)
	for span.parent >= 0 {
		span = &s.spans[span.parent]
		if !crossesZero(&span.busyChildren, step) {
			return
		}
		if span.open {
			s.setInnermost(span, -step)
			return
		}
	}
}

// setInnermost starts (step 1) or stops (step -1) a span's gain of share.
func (s *sweep) setInnermost(span *sweptSpan, step int32) {
	s.innermost += int(step)
	span.gain -= float64(step) * s.level
}

// crossesZero adds step to a count, and reports whether that took it from or to zero.
func crossesZero(count *int32, step int32) bool {
	*count += step
	return *count == 0 || *count == step
}
