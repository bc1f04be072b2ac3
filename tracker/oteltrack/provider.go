// Package oteltrack is an OpenTelemetry TracerProvider on top of a Tracker. Libraries that are instrumented with
// OpenTelemetry then appear in its call trees: server and consumer spans as routes, client and producer spans as
// backends, and all others as functions.
package oteltrack

import (
	"context"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"

	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/naming"
	"github.com/timetrack/timetrack/tracker/naming/semconv"
)

// NewTracerProvider returns a provider that times every span with t.
//
// With next, the provider that you had, spans also go there, and its ids, sampling and export stay as they were.
// With nil, spans get no ids of their own, and an incoming trace context is passed on unchanged.
func NewTracerProvider(t *tracker.Tracker, next trace.TracerProvider) trace.TracerProvider {
	return &provider{tracker: t, next: next}
}

type provider struct {
	embedded.TracerProvider
	embedded.Span // For its spans, which embed it and so are two words smaller.
	tracker       *tracker.Tracker
	next          trace.TracerProvider
	guesses       naming.Guesses
}

func (p *provider) Tracer(name string, options ...trace.TracerOption) trace.Tracer {
	t := &tracer{provider: p}
	if p.next != nil {
		t.next = p.next.Tracer(name, options...)
	}
	return t
}

type tracer struct {
	embedded.Tracer
	provider *provider
	next     trace.Tracer
}

func (t *tracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	if ctx == nil {
		ctx = context.Background()
	}
	// Standing on the Tracker's own context, rather than on the span around it, keeps to the Tracker's fast path.
	parent, _ := ctx.(*span)
	var above trace.Span
	if parent != nil {
		ctx, above = parent.Context, parent.next
	} else if above = trace.SpanFromContext(ctx); t.next != nil {
		if ours, ok := above.(*span); ok {
			ctx = trace.ContextWithSpan(ctx, ours.next)
		}
	}

	s := &span{provider: t.provider, next: above}
	isNewRoot := false
	if len(options) > 0 {
		config := trace.NewSpanStartConfig(options...)
		s.kind, isNewRoot = config.SpanKind(), config.NewRoot()
		if s.kind > trace.SpanKindInternal || !config.Timestamp().IsZero() {
			s.details = &details{name: name, start: config.Timestamp()}
			s.details.note(config.Attributes())
		}
	}
	if t.next != nil {
		ctx, s.next = t.next.Start(ctx, name, options...)
	} else if ours, ok := above.(*span); isNewRoot {
		s.next = trace.SpanFromContext(context.Background())
	} else if ok {
		s.next = ours.next
	}
	if s.begin(ctx, name); s.isEntry() {
		s.joinTrace(above.SpanContext())
	}
	return s, s
}

// begin starts the Tracker's span. Routes and backends get their real names at the end, since many libraries set
// attributes late.
func (s *span) begin(ctx context.Context, name string) {
	switch s.kind {
	case trace.SpanKindServer:
		// The path alone may be a scanner's, which only the status will tell.
		s.details.isRenamed = true
		s.Context, s.timer = s.tracker.Serve(ctx, s.details.facts.Route(name, nil))
	case trace.SpanKindConsumer:
		s.Context, s.timer = s.tracker.Entry(ctx, semconv.Function(name))
	case trace.SpanKindClient, trace.SpanKindProducer:
		if s.Context = ctx; !tracker.InBackend(ctx) {
			backend, operation := s.details.facts.Backend(name)
			s.Context, s.timer = tracker.Backend(ctx, backend, operation)
		}
	default:
		s.Context, s.timer = tracker.Start(ctx, semconv.Function(name))
	}
}

// joinTrace gives the request its trace id. Only what came from outside is passed on, since the flags of the wrapped
// provider's own span would change what other services sample.
func (s *span) joinTrace(above trace.SpanContext) {
	own := s.next.SpanContext()
	if above.IsRemote() && above.IsValid() && above.TraceID() == own.TraceID() {
		traceparent := "00-" + above.TraceID().String() + "-" + above.SpanID().String() + "-" + above.TraceFlags().String()
		tracker.SetTrace(s.Context, traceparent, above.TraceState().String())
	} else if own.IsValid() {
		tracker.SetTraceID(s.Context, own.TraceID().String())
	}
}
