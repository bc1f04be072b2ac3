package otlp

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/timetrack/timetrack/tracker/naming/semconv"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	slotLength      = int64(10 * time.Second) // Spans are filed by their end, to the store's finest resolution.
	longestSpan     = int64(30 * 24 * time.Hour)
	maxBatchWindows = 2000
	maxBatchSeries  = 20000 // Further names count as Other.
)

// The reasons under which a service's faulty spans are counted.
const (
	lossBadID    = "OTLP spans without valid ids"
	lossDuration = "OTLP spans with impossible durations"
	lossFuture   = "OTLP spans from the future, filed on arrival"
)

// OTLP's span kinds, status codes and flags.
const (
	kindServer   = 2
	kindClient   = 3
	kindProducer = 4
	kindConsumer = 5
	statusError  = 2
	remoteParent = 0x200
)

type traceID [2]uint64

// A rawSpan is a span as a decoder read it. Its strings may point into the request's body.
type rawSpan struct {
	trace, id, parent []byte
	name, traceState  string
	kind              uint64
	flags             uint32
	start, end        uint64
	failed            bool
	message           string
	facts             semconv.Facts
	attributes        []timing.Attribute
}

// An origin is one resource of a batch.
type origin struct {
	timing.Source
	service   *service
	sampling  Sampling
	isCharged bool // The memory of waiting spans counts it.
}

// An operation is what some of an origin's spans have in common: a route, a function or a backend's operation.
type operation struct {
	origin        *origin
	kind          timing.Kind
	backend, name string
	sampling      timing.Sampling
	hasRoute      bool // The server's router named it.
	isCharged     bool // The memory of waiting spans counts it.

	// Where its last span was counted, while its batch is being counted.
	slot   int64
	series *timing.Series
}

// A span is all that is kept of a rawSpan.
type span struct {
	id, parent uint64
	start, end int64
	operation  *operation
	notes      *notes
	weight     uint32
	outcome    timing.Outcome
	state      timing.SpanState
	isStream   bool
	mayBeInner bool  // It is a server span whose parent may be in the same process.
	routeDepth uint8 // How far within it the server span lies whose route it took.
}

// notes are what was asked to be kept for examples.
type notes struct {
	message    string
	attributes []timing.Attribute
}

type tracedSpan struct {
	trace traceID
	span
}

// A batch gathers the spans of one request.
type batch struct {
	receiver *Receiver
	now      time.Time
	origin   *origin // Of the spans that are being read.
	raw      rawSpan

	spans      []tracedSpan
	origins    map[timing.Source]*origin
	operations map[string]*operation // Of the current origin, by signature.
	signature  []byte
	named      map[operation]*operation

	windows      map[windowKey]*timing.Window
	latestKey    windowKey
	latest       *timing.Window
	places       []*timing.Series // Where each span counts.
	series       spares[timing.Series]
	spareWindows spares[timing.Window]

	rejected, untimed int64
}

type windowKey struct {
	source timing.Source
	slot   int64
}

var idleBatches = sync.Pool{New: func() any { return &batch{operations: map[string]*operation{}, named: map[operation]*operation{}} }}

func newBatch(r *Receiver, now time.Time) *batch {
	b := idleBatches.Get().(*batch)
	b.receiver, b.now, b.origins, b.windows = r, now, map[timing.Source]*origin{}, map[windowKey]*timing.Window{}
	return b
}

func (b *batch) release() {
	if cap(b.spans) <= 1<<14 {
		clear(b.spans)
		clear(b.operations)
		clear(b.named)
		clear(b.places)
		*b = batch{
			spans: b.spans[:0], operations: b.operations, signature: b.signature[:0], named: b.named,
			places: b.places[:0], series: b.series.handOn(), spareWindows: b.spareWindows.handOn(),
		}
		idleBatches.Put(b)
	}
}

// beginResource says where the following spans come from.
func (b *batch) beginResource(r *resource) error {
	source := r.source()
	if b.origins[source] == nil {
		if len(b.origins) >= maxBatchWindows {
			return errTooVaried
		}
		b.origins[source] = &origin{
			Source: source, service: b.receiver.services.get(source, b.now), sampling: b.receiver.options.Sampling[source.Service],
		}
	}
	if b.origin != b.origins[source] {
		b.origin = b.origins[source]
		clear(b.operations)
	}
	return nil
}

var errTooVaried = fmt.Errorf("%w: a batch may cover at most %d pairs of a resource and a 10-second interval", timing.ErrTooLarge, maxBatchWindows)

// wantsAttribute reports whether an attribute that is no part of a name is to be kept.
func (b *batch) wantsAttribute(key string) bool {
	return len(b.raw.attributes) < timing.MaxFigures && slices.Contains(b.receiver.options.Attributes, key)
}

func (b *batch) setAttribute(field semconv.Field, key, value string) {
	if field != semconv.Unused {
		b.raw.facts[field] = value
	}
	if b.wantsAttribute(key) {
		b.raw.attributes = append(b.raw.attributes, timing.Attribute{Name: ownName(key), Value: ownName(field.Normalise(value))})
	}
}

// addSpan takes b.raw, and clears it for the next.
func (b *batch) addSpan() {
	raw := &b.raw
	defer func() { *raw = rawSpan{} }()
	var s tracedSpan
	if len(raw.trace) == 16 && len(raw.id) == 8 && (len(raw.parent) == 0 || len(raw.parent) == 8) {
		s.trace, s.id = traceID{binary.BigEndian.Uint64(raw.trace), binary.BigEndian.Uint64(raw.trace[8:])}, binary.BigEndian.Uint64(raw.id)
		if len(raw.parent) > 0 {
			s.parent = binary.BigEndian.Uint64(raw.parent)
		}
	}
	if s.id == 0 || s.trace == (traceID{}) {
		b.rejected++
		b.countLoss(lossBadID)
		return
	}

	s.start, s.end = int64(raw.start), int64(raw.end)
	if s.start <= 0 || s.end < s.start || s.end-s.start > longestSpan {
		b.untimed++
		b.countLoss(lossDuration)
		s.start, s.end, s.state = b.now.UnixNano(), b.now.UnixNano(), timing.Untimed
	}
	weight, sampling := b.origin.sampling.weigh(raw.traceState, s.trace)
	s.operation, s.weight, s.outcome = b.operation(sampling), uint32(weight), raw.facts.Outcome(raw.failed)
	if raw.kind == kindServer {
		s.isStream, s.mayBeInner = raw.facts.IsStream(), s.parent != 0 && raw.flags&remoteParent == 0
	}
	if !b.receiver.options.ErrorText || !raw.failed {
		raw.message = ""
	}
	if raw.message != "" || raw.attributes != nil {
		s.notes = &notes{ownName(raw.message), raw.attributes}
	}
	if s.end > b.now.Add(timing.MaxClockError).UnixNano() {
		b.countLoss(lossFuture)
	}
	b.spans = append(b.spans, s)
}

// operation names b.raw. Most spans repeat an earlier one's name and attributes, and are spared the work.
func (b *batch) operation(sampling timing.Sampling) *operation {
	raw := &b.raw
	kind, isFunction := raw.kind, raw.kind < kindServer || raw.kind > kindConsumer
	if isFunction {
		kind = 0
	}
	b.signature = append(append(b.signature[:0], byte(kind), byte(sampling)), raw.name...)
	if !isFunction {
		b.signature = raw.facts.AppendSignature(b.signature, kind == kindServer || kind == kindConsumer)
	}
	if known := b.operations[string(b.signature)]; known != nil {
		return known
	}
	o := &operation{origin: b.origin, sampling: sampling}
	switch kind {
	case kindServer, kindConsumer:
		o.kind, o.name, o.hasRoute = timing.Route, raw.facts.Route(raw.name, &b.origin.service.guesses), raw.facts.HasRoute(raw.name)
	case kindClient, kindProducer:
		o.kind = timing.Backend
		o.backend, o.name = raw.facts.Backend(raw.name)
	default:
		o.kind, o.name = timing.Function, semconv.Function(raw.name)
	}
	o.backend, o.name = ownName(o.backend), ownName(o.name)
	if !isFunction || o.name != raw.name { // Statements that differ only in their literals share one operation too.
		if known := b.named[*o]; known != nil {
			o = known
		} else {
			b.named[*o] = o
		}
	}
	if len(b.operations) < maxBatchSeries && len(b.signature) <= 4096 {
		b.operations[string(b.signature)] = o
	}
	return o
}

func (b *batch) countLoss(reason string) {
	b.window(b.origin, b.now.UnixNano()).CountLoss(reason, 1)
}

func (b *batch) result() partialSuccess {
	var problems []string
	if b.rejected > 0 {
		problems = append(problems, fmt.Sprintf("%d spans lack a valid trace id (16 bytes) or span id (8 bytes)", b.rejected))
	}
	if b.untimed > 0 {
		problems = append(problems, fmt.Sprintf("%d spans have impossible times, and are counted without a duration", b.untimed))
	}
	return partialSuccess{b.rejected, strings.Join(problems, "; ")}
}
