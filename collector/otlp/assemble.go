package otlp

import (
	"sync"
	"time"
	"unsafe"

	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	// settleAfter is how long a trace must be quiet before its requests are folded.
	settleAfter = 3 * time.Second
	// orphanAfter is how long a span waits for its parent, and a folded trace for late children.
	orphanAfter = 2 * time.Minute
	// maxTraceSpans is the size at which a trace is folded as it stands.
	maxTraceSpans = 20000
	// maxFolders bounds the sources and intervals whose trees gather between two cuts.
	maxFolders = 5000

	lossOrphan = "OTLP spans whose parent did not come in time, in the tree of (other)"
	lossTree   = "OTLP spans left out of call trees"
)

// An assembler holds spans until their traces are whole, and folds them into call trees.
type assembler struct {
	mu     sync.Mutex
	traces traceTable // Made on first use.
	// Each trace is in one queue: it has new spans, or spans that lack a parent, or only folded ones.
	settling, incomplete, done traceQueue
	bytes, limit               int64
	trees                      treeBuilder
}

func newAssembler(limit int64) assembler {
	return assembler{limit: limit, trees: treeBuilder{paths: timing.NewPaths()}}
}

func (a *assembler) add(spans []tracedSpan, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.traces == nil {
		a.traces = newTraceTable(a.limit)
	}
	a.traces.warm(spans)
	for len(spans) > 0 {
		key, run := traceKey{spans[0].trace, spans[0].operation.origin.service}, 1
		for run < min(len(spans), maxTraceSpans) && spans[run].trace == key.id && spans[run].operation.origin.service == key.service {
			run++
		}
		t := a.traces.find(key)
		if t == nil {
			t = a.traces.add(key, run)
			a.grow(t, traceOverhead)
		}
		var bytes int64
		for i := range spans[:run] {
			t.spans = append(t.spans, spans[i].span)
			bytes += spans[i].bytes()
		}
		a.grow(t, bytes)
		spans, t.lastSpan = spans[run:], now
		if t.moveTo(&a.settling); len(t.spans) >= maxTraceSpans {
			a.remove(t, now)
		}
		for a.bytes > a.limit {
			a.makeRoom(now)
		}
	}
}

// bytes is roughly the memory that s keeps alive.
func (s *span) bytes() int64 {
	size := int(unsafe.Sizeof(*s)) * 5 / 4 // Slices have spare room.
	if o := s.operation; !o.isCharged {
		o.isCharged = true
		size += int(unsafe.Sizeof(*o)) + len(o.backend) + len(o.name)
		if from := o.origin; !from.isCharged {
			from.isCharged = true
			size += int(unsafe.Sizeof(*from)) + len(from.Service) + len(from.Environment) + len(from.Version) + len(from.Host)
		}
	}
	if s.notes != nil {
		size += 64 + len(s.notes.message)
		for _, attribute := range s.notes.attributes {
			size += 32 + len(attribute.Name) + len(attribute.Value)
		}
	}
	return int64(size)
}

func (a *assembler) grow(t *trace, bytes int64) {
	t.bytes += bytes
	a.bytes += bytes
}

// makeRoom takes the step that loses the least. Folding a trace early harms only if more of it is still to come.
func (a *assembler) makeRoom(now time.Time) {
	switch settling, incomplete := a.settling.first, a.incomplete.first; {
	case a.done.first != nil:
		a.remove(a.done.first, now)
	case settling == nil || incomplete != nil && now.Sub(incomplete.lastSpan) > 2*settleAfter:
		a.remove(incomplete, now)
	default:
		a.settle(settling, now)
	}
}

func (a *assembler) settle(t *trace, now time.Time) {
	if a.trees.fold(t, now, false); t.folded < len(t.spans) {
		t.moveTo(&a.incomplete)
	} else {
		t.moveTo(&a.done)
	}
}

func (a *assembler) remove(t *trace, now time.Time) {
	if t.folded < len(t.spans) {
		a.trees.fold(t, now, true)
	}
	a.bytes -= t.bytes
	t.discard()
}

// cut folds what is due by a time, and returns all trees folded since the last cut.
func (a *assembler) cut(due time.Time) []*timing.Window {
	now := time.Now()
	// In steps, so that batches need not wait for it all.
	for more := true; more; {
		a.mu.Lock()
		for range 256 {
			if more = a.step(due, now); !more {
				break
			}
		}
		a.mu.Unlock()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.trees.cut(now)
}

func (a *assembler) step(due, now time.Time) bool {
	if t := a.settling.first; t != nil && due.Sub(t.lastSpan) >= settleAfter {
		a.settle(t, now)
		return true
	}
	for _, t := range [...]*trace{a.incomplete.first, a.done.first} {
		if t != nil && due.Sub(t.lastSpan) >= orphanAfter {
			a.remove(t, now)
			return true
		}
	}
	return false
}
