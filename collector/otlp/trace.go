package otlp

import (
	"math/bits"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"
	"unsafe"
)

// A trace is the spans that one service has sent of one trace.
type trace struct {
	key      traceKey
	sameSlot *trace  // The next one in its slot of the traceTable.
	heldBy   **trace // The slot, or the sameSlot, that points at it.

	spans    []span
	folded   int // spans[:folded] are in a tree already, and stay only as parents.
	bytes    int64
	lastSpan time.Time

	queue          *traceQueue
	earlier, later *trace
}

type traceKey struct {
	id      traceID
	service *service
}

// traceOverhead is roughly a trace's memory without its spans, its place in the table included.
const traceOverhead = int64(unsafe.Sizeof(trace{})) + 32

// idleTraces spares the garbage collector, whose every cycle has all waiting spans to look at.
var idleTraces = sync.Pool{New: func() any { return new(trace) }}

// A traceTable finds traces by key. Waiting traces far exceed the processor's caches, so what counts is how often
// memory is read: about once for a trace here, and four times in a map. Its length is a power of two.
type traceTable []*trace

// newTraceTable returns a table for the traces that fit a number of bytes.
func newTraceTable(bytes int64) traceTable {
	return make(traceTable, 1<<min(bits.Len64(uint64(bytes/512)), 24))
}

// idSeeds keep a sender from choosing ids that all collide.
var idSeeds = [2]uint64{rand.Uint64(), rand.Uint64()}

// slot is the same for all services of one trace.
func (table traceTable) slot(id traceID) **trace {
	high, low := bits.Mul64(id[0]^idSeeds[0], id[1]^idSeeds[1])
	return &table[(high^low)&uint64(len(table)-1)]
}

// warm reads the slots of a batch's traces. Nothing here waits for a read, so the processor makes many at once.
func (table traceTable) warm(spans []tracedSpan) {
	var last traceID
	for i := range spans {
		if id := spans[i].trace; id != last {
			runtime.KeepAlive(*table.slot(id))
			last = id
		}
	}
}

func (table traceTable) find(key traceKey) *trace {
	t := *table.slot(key.id)
	for t != nil && t.key != key {
		t = t.sameSlot
	}
	return t
}

// add returns a new trace, with room for a number of spans.
func (table traceTable) add(key traceKey, spans int) *trace {
	t, slot := idleTraces.Get().(*trace), table.slot(key.id)
	if room := cap(t.spans); room < spans || room > spans*5/4 {
		t.spans = make([]span, 0, spans)
	}
	if t.key, t.sameSlot, t.heldBy, *slot = key, *slot, slot, t; t.sameSlot != nil {
		t.sameSlot.heldBy = &t.sameSlot
	}
	return t
}

// discard takes t out of its table and its queue. It must not be used again.
func (t *trace) discard() {
	if *t.heldBy = t.sameSlot; t.sameSlot != nil {
		t.sameSlot.heldBy = t.heldBy
	}
	t.moveTo(nil)
	clear(t.spans)
	*t = trace{spans: t.spans[:0]}
	idleTraces.Put(t)
}

// A traceQueue is a list of traces, oldest first. Its links are in the traces, so it allocates nothing.
type traceQueue struct{ first, last *trace }

// moveTo takes t out of its queue, and puts it at the end of another, or of none.
func (t *trace) moveTo(q *traceQueue) {
	if t.queue != nil {
		before, after := &t.queue.first, &t.queue.last
		if t.earlier != nil {
			before = &t.earlier.later
		}
		if t.later != nil {
			after = &t.later.earlier
		}
		*before, *after = t.later, t.earlier
	}
	if t.queue, t.earlier, t.later = q, nil, nil; q == nil {
		return
	}
	if t.earlier = q.last; q.last != nil {
		q.last.later = t
	} else {
		q.first = t
	}
	q.last = t
}
