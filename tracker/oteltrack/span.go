package oteltrack

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/naming/semconv"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A span is also the context that holds it, which saves an allocation.
type span struct {
	context.Context
	*provider
	timer tracker.Span
	// The span of the wrapped provider. Without one, the span that ours inherits its trace context from.
	next trace.Span
	kind trace.SpanKind

	mu      sync.Mutex
	details *details // Nil for a function that has had no news.
	ended   bool
}

// details is what a span has been told.
type details struct {
	facts       semconv.Facts
	name        string
	isRenamed   bool // Since it began, by name or attribute.
	status      codes.Code
	description string
	start       time.Time
}

func (d *details) note(attributes []attribute.KeyValue) (changed bool) {
	for _, pair := range attributes {
		if field := semconv.FieldOf(string(pair.Key)); field != semconv.Unused {
			d.facts[field], changed = pair.Value.String(), true
		}
	}
	return changed
}

// spanKey is OpenTelemetry's private context key, learnt by watching it look a span up.
var spanKey = func() any {
	spy := &keySpy{Context: context.Background()}
	trace.SpanFromContext(spy)
	return spy.key
}()

type keySpy struct {
	context.Context
	key any
}

func (k *keySpy) Value(key any) any {
	k.key = key
	return nil
}

func (s *span) Value(key any) any {
	if key == spanKey {
		return s
	}
	return s.Context.Value(key)
}

// wrapped returns the span that also hears all that s is told.
func (s *span) wrapped() trace.Span {
	if s.provider.next == nil {
		return noop.Span{}
	}
	return s.next
}

func (s *span) isEntry() bool {
	return s.kind == trace.SpanKindServer || s.kind == trace.SpanKindConsumer
}

func (s *span) update(change func(*details)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	if s.details == nil {
		s.details = new(details)
	}
	change(s.details)
}

func (s *span) SetName(name string) {
	s.wrapped().SetName(name)
	s.update(func(d *details) { d.name, d.isRenamed = name, true })
}

func (s *span) SetAttributes(attributes ...attribute.KeyValue) {
	if s.wrapped().SetAttributes(attributes...); s.kind > trace.SpanKindInternal {
		s.update(func(d *details) { d.isRenamed = d.note(attributes) || d.isRenamed })
	}
}

func (s *span) SetStatus(code codes.Code, description string) {
	if s.wrapped().SetStatus(code, description); code != codes.Unset {
		s.update(func(d *details) {
			if code >= d.status { // Ok is final.
				d.status, d.description = code, description
			}
		})
	}
}

// End, when it is deferred, counts a panic and lets it go on. Each look at a panic lengthens its stack trace, so only
// entry points look, and spans whose wrapped one would.
func (s *span) End(options ...trace.SpanEndOption) {
	var thrown any
	if s.isEntry() || s.provider.next != nil && s.next.IsRecording() {
		thrown = recover()
	}
	s.mu.Lock()
	d, again := s.details, s.ended
	s.ended = true
	s.mu.Unlock()
	if !again && d == nil && len(options) == 0 && thrown == nil {
		s.timer.End()
	} else if !again {
		s.endTimer(d, options, thrown)
	}
	if thrown != nil {
		s.endInPanic(thrown, options)
	} else if s.provider.next != nil {
		s.next.End(options...)
	}
}

// endInPanic defers the wrapped span's End, which only so can record the panic.
func (s *span) endInPanic(thrown any, options []trace.SpanEndOption) {
	defer s.wrapped().End(options...)
	panic(thrown)
}

func (s *span) endTimer(d *details, options []trace.SpanEndOption, thrown any) {
	if d == nil {
		d = &details{}
	}
	config := trace.NewSpanEndConfig(options...)
	ending := tracker.Ending{Outcome: d.facts.Outcome(d.status == codes.Error), Error: d.description, Start: d.start, End: config.Timestamp()}
	if err, ok := thrown.(error); ok && errors.Is(err, http.ErrAbortHandler) {
		ending.Outcome = timing.HungUp
	} else if thrown != nil {
		ending.Outcome = timing.Panicked
	}
	if s.kind == trace.SpanKindServer && d.facts.IsStream() {
		tracker.MarkStream(s.Context)
	}
	switch {
	case !d.isRenamed:
	case s.kind == trace.SpanKindServer:
		ending.Name = d.facts.Route(d.name, &s.guesses)
		if s.timer == (tracker.Span{}) && d.facts.HasRoute(d.name) {
			tracker.SetRoute(s.Context, ending.Name) // For the outer wrapper that counts this request.
		}
	case s.kind == trace.SpanKindClient || s.kind == trace.SpanKindProducer:
		ending.Backend, ending.Name = d.facts.Backend(d.name)
	default:
		ending.Name = semconv.Function(d.name)
	}
	s.timer.EndWith(ending)
}

// IsRecording is true even for spans that the wrapped provider does not sample, or libraries would leave out the
// attributes that name them.
func (s *span) IsRecording() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.ended
}

func (s *span) SpanContext() trace.SpanContext       { return s.next.SpanContext() }
func (s *span) TracerProvider() trace.TracerProvider { return s.provider }
func (s *span) AddLink(link trace.Link)              { s.wrapped().AddLink(link) }

func (s *span) AddEvent(name string, options ...trace.EventOption) {
	s.wrapped().AddEvent(name, options...)
}

func (s *span) RecordError(err error, options ...trace.EventOption) {
	s.wrapped().RecordError(err, options...)
}
