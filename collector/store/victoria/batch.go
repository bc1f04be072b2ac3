package victoria

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

// maxBatchSamples bounds the memory of a batch of several slots.
const maxBatchSamples = 1_000_000

var errLargeBatch = errors.New("the batch is too large to be sent at once")

// batchLines is the samples of a batch of parts that the engine is not known to have.
type batchLines map[subject]map[field]*line[labels]

// add appends a series in a slot that is later than those before, and returns how many samples that made.
func (b batchLines) add(name labels, end int64, series *timing.Series) (samples int) {
	lines := b[name.subject]
	if lines == nil {
		lines = map[field]*line[labels]{}
		b[name.subject] = lines
	}
	for f, figures := range fields(series) {
		l := lines[f]
		if l == nil {
			name.field = f
			l = &line[labels]{Metric: name}
			lines[f] = l
		}
		if size := len(l.Values) + len(figures); size > cap(l.Values) { // append would grow in far smaller steps.
			l.Values, l.Timestamps = slices.Grow(l.Values, 2*size), slices.Grow(l.Timestamps, 2*size)
		}
		for _, f := range figures {
			l.Values, l.Timestamps = append(l.Values, f.value), append(l.Timestamps, end*1000-int64(f.position))
		}
		samples += len(figures)
	}
	return samples
}

// strike takes out the samples that the engine has, at no less than their value.
func (b batchLines) strike(stored *line[labels]) {
	l := b[stored.Metric.subject][stored.Metric.field]
	if l == nil {
		return
	}
	const precision = 1e-12 // What the engine promises. It rounds sums of more than a year.
	next, left := 0, 0
	for i, stamp := range l.Timestamps {
		for next < len(stored.Timestamps) && stored.Timestamps[next] < stamp {
			next++
		}
		value := l.Values[i]
		if next == len(stored.Timestamps) || stored.Timestamps[next] > stamp || stored.Values[next] < value-precision*math.Abs(value) {
			l.Timestamps[left], l.Values[left], left = stamp, value, left+1
		}
	}
	l.Timestamps, l.Values = l.Timestamps[:left], l.Values[:left]
}

// A localSink turns a batch from the store into lines, slot by slot.
type localSink struct {
	name    labels // Those that all lines share.
	slots   []store.Slot
	lines   batchLines
	samples int

	handles  map[subject]int
	subjects []subject
	slot     int
	inSlot   map[int]*timing.Series // By handle.
}

func (s *localSink) Want(label store.Label) int {
	label, kept := label.InTier(s.slots[0].Tier) // What is still in memory has yet to lose its version.
	if !kept {
		return -1
	}
	of := subjectOf(label)
	handle, known := s.handles[of]
	if !known {
		handle = len(s.subjects)
		s.handles[of], s.subjects = handle, append(s.subjects, of)
	}
	return handle
}

func (s *localSink) Step(slot int) int { return slot }

func (s *localSink) Target(handle, slot int) (*timing.Series, error) {
	if slot != s.slot {
		s.endSlot()
		if s.slot = slot; s.samples > maxBatchSamples {
			return nil, errLargeBatch
		}
	}
	if s.inSlot[handle] == nil {
		s.inSlot[handle] = new(timing.Series)
	}
	return s.inSlot[handle], nil
}

func (s *localSink) endSlot() {
	for handle, series := range s.inSlot {
		s.name.subject = s.subjects[handle]
		s.samples += s.lines.add(s.name, s.slots[s.slot].End, series)
	}
	clear(s.inSlot)
}

// readLocal returns the lines of as many parts from the start of a batch as fit in memory, and those parts.
func (e *Engine) readLocal(ctx context.Context, batch []store.Part) (batchLines, []store.Part, error) {
	sink := &localSink{
		name:  labels{Collector: e.id, Tier: e.tierNames[batch[0].Tier]},
		lines: batchLines{}, handles: map[subject]int{}, inSlot: map[int]*timing.Series{},
	}
	for _, part := range batch {
		sink.slots = append(sink.slots, part.Slot)
	}
	err := e.Store.Scan(ctx, store.Filter{Service: batch[0].Service, Environment: batch[0].Environment}, sink.slots, sink)
	if errors.Is(err, errLargeBatch) {
		return sink.lines, batch[:sink.slot], nil
	}
	sink.endSlot()
	return sink.lines, batch, err
}

// strikeStored reads parts back, and takes out of missing what the engine has.
func (e *Engine) strikeStored(ctx context.Context, parts []store.Part, missing batchLines) error {
	if len(parts) == 0 {
		return nil
	}
	first, last := parts[0], parts[len(parts)-1]
	sel := e.tierSelector(first.Tier, store.Filter{Service: first.Service, Environment: first.Environment}).with("collector", "=", e.id)
	return e.client.export(ctx, sel.String(), first.Start, last.End, func(stored *line[labels]) error {
		missing.strike(stored)
		return nil
	})
}

// writeMissing returns the ends of the slots in which it had something to write.
func (e *Engine) writeMissing(ctx context.Context, missing batchLines) (map[int64]bool, error) {
	var lines []*line[labels]
	ends := map[int64]bool{}
	for _, ofSubject := range missing {
		for _, l := range ofSubject {
			var previous int64
			for _, stamp := range l.Timestamps {
				if end, _ := splitStamp(stamp); end != previous {
					ends[end], previous = true, end
				}
			}
			if len(l.Timestamps) > 0 {
				lines = append(lines, l)
			}
		}
	}
	if len(lines) == 0 {
		return nil, nil
	}
	return ends, write(ctx, e.client, lines)
}
