package otlp

import (
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// A treeBuilder turns a trace's spans into requests, and folds those.
type treeBuilder struct {
	paths   *timing.Paths
	folders map[windowKey]*folder
	spill   map[timing.Source]uint64 // Spans that found no folder.

	// Scratch space for one trace.
	links   []link
	byID    []int32 // Open addressing; an index plus one.
	request timing.Request
	queue   []int32
	ready   []span
}

type folder struct {
	timing.Folder
	sampling timing.Sampling
	orphans  uint64
}

// A link places a span among the others of its trace. Its fields are indexes, or none.
type link struct {
	parent, firstChild, nextSibling int32
	isPlaced                        bool
}

const none = -1

// fold folds each of t's new spans that leads up to an entry point. When final, it folds the others too.
func (b *treeBuilder) fold(t *trace, now time.Time, final bool) {
	b.link(t.spans)
	for i := range t.spans {
		switch s := &t.spans[i]; {
		case s.isEntry():
			b.foldRequest(t, int32(i), s.operation.name, now)
		case s.parent == 0:
			b.foldRequest(t, int32(i), timing.Background, now)
		}
	}
	// Tops first. What remains after those hangs in a circle of parents.
	for _, onlyTops := range [...]bool{true, false} {
		for i := 0; final && i < len(t.spans); i++ {
			if link := b.links[i]; !link.isPlaced && (link.parent == none || !onlyTops) {
				b.foldRequest(t, int32(i), timing.Other, now)
			}
		}
	}
	// Those that still wait go to the end.
	b.ready, t.folded = b.ready[:0], 0
	for i := range t.spans {
		if b.links[i].isPlaced {
			t.spans[t.folded] = t.spans[i]
			t.folded++
		} else {
			b.ready = append(b.ready, t.spans[i])
		}
	}
	copy(t.spans[t.folded:], b.ready)
}

func (s *span) isEntry() bool { return s.operation.kind == timing.Route && s.state != timing.Omitted }

// link finds each span's parent and children. An entry point begins a tree of its own.
func (b *treeBuilder) link(spans []span) {
	size := 4
	for size < 2*len(spans) {
		size *= 2
	}
	b.byID, b.links = slices.Grow(b.byID[:0], size)[:size], b.links[:0]
	clear(b.byID)
	slot := func(id uint64) *int32 {
		for i := (id ^ idSeeds[0]) * 0x9e3779b97f4a7c15 >> 32; ; i++ {
			if slot := &b.byID[i&uint64(size-1)]; *slot == 0 || spans[*slot-1].id == id {
				return slot
			}
		}
	}
	for i := range spans {
		*slot(spans[i].id) = int32(i + 1)
		b.links = append(b.links, link{none, none, none, false})
	}
	for i := int32(len(spans)) - 1; i >= 0; i-- {
		if s := &spans[i]; s.parent != 0 && !s.isEntry() {
			if parent := *slot(s.parent) - 1; parent != none {
				b.links[i].parent, b.links[i].nextSibling, b.links[parent].firstChild = parent, b.links[parent].firstChild, i
			}
		}
	}
}

// foldRequest folds the spans from top down as one request of a route. Those folded before only lend their places.
func (b *treeBuilder) foldRequest(t *trace, top int32, route string, now time.Time) {
	first, r := &t.spans[top], &b.request
	*r = timing.Request{Route: route, Spans: r.Spans[:0], Stream: first.isStream, Weight: uint64(first.weight)}
	r.Spans = append(r.Spans, timing.Span{Path: timing.RootPath, Start: first.start, End: first.end, Outcome: first.outcome, State: first.state})
	if int(top) < t.folded || route == timing.Other && !first.isEntry() {
		r.Spans[0].State = timing.Omitted
	}
	// queue[i] is the span behind r.Spans[i].
	b.queue = append(b.queue[:0], top)
	added, next := uint64(0), 0
	place := func(i int32, parent int) {
		s, above := &t.spans[i], &r.Spans[parent]
		record := timing.Span{Path: above.Path, Start: s.start, End: s.end, Parent: int32(parent), Outcome: s.outcome, State: s.state}
		if s.state != timing.Omitted {
			record.Path = b.paths.Named(above.Path, s.operation.backend, s.operation.name)
		}
		if int(i) < t.folded {
			record.State = timing.Omitted
		} else {
			added++
		}
		if s.notes != nil && r.Error == "" {
			r.Error = s.notes.message
		}
		r.Spans, b.queue, b.links[i].isPlaced = append(r.Spans, record), append(b.queue, i), true
	}
	if !first.isEntry() {
		place(top, 0)
		next = 1
	} else if b.links[top].isPlaced = true; int(top) >= t.folded {
		added++
		if first.notes != nil {
			r.Error, r.Attributes = first.notes.message, first.notes.attributes
		}
	}
	for ; next < len(b.queue); next++ {
		for child := b.links[b.queue[next]].firstChild; child != none; child = b.links[child].nextSibling {
			if !b.links[child].isPlaced {
				place(child, next)
			}
		}
	}
	if added > 0 {
		b.add(t, first, added, now)
	}
}

func (b *treeBuilder) add(t *trace, first *span, spans uint64, now time.Time) {
	r, origin := &b.request, first.operation.origin
	key := windowKey{origin.Source, slotOf(filingTime(first.end, now))}
	f := b.folders[key]
	if f == nil {
		if b.folders == nil {
			b.folders, b.spill = map[windowKey]*folder{}, map[timing.Source]uint64{}
		}
		if len(b.folders) >= maxFolders {
			b.spill[timing.Source{Service: origin.Service, Environment: origin.Environment}] += spans
			return
		}
		f = &folder{Folder: timing.Folder{Recent: &origin.service.recent, TreesOnly: true}}
		b.folders[key] = f
	}
	if f.sampling = max(f.sampling, first.operation.sampling); r.Route == timing.Other && !first.isEntry() {
		f.orphans += spans
	}
	r.TraceID, r.Sequential = t.key.id.String(), b.isSequential()
	f.Add(r)
}

// isSequential reports whether the request's spans, which list siblings together, follow one another.
func (b *treeBuilder) isSequential() bool {
	spans := b.request.Spans
	for i := 1; i < len(spans); i++ {
		s, parent := &spans[i], &spans[spans[i].Parent]
		earliest := parent.Start
		if elder := &spans[i-1]; i > 1 && elder.Parent == s.Parent {
			earliest = elder.End
		}
		if s.State != timing.Ended || s.Start < earliest || s.End > parent.End {
			return false
		}
	}
	return spans[0].State == timing.Ended
}

func (id traceID) String() string {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], id[0])
	binary.BigEndian.PutUint64(raw[8:], id[1])
	return hex.EncodeToString(raw[:])
}

// cut returns the trees and examples. All else that the folders counted was stored when the spans arrived.
func (b *treeBuilder) cut(now time.Time) (windows []*timing.Window) {
	for key, f := range b.folders {
		w := f.Cut(time.Unix(0, 0))
		f.Recent.Learn(w, now)
		maps.DeleteFunc(w.Series, func(key timing.Key, _ *timing.Series) bool {
			return key.Kind != timing.Tree && key != timing.Key{Kind: timing.Route, Name: timing.Background}
		})
		w.CountLoss(lossOrphan, f.orphans)
		w.Sampling = f.sampling
		key.stamp(w, now)
		windows = append(windows, w)
	}
	for source, spans := range b.spill {
		w := &timing.Window{Source: source, Start: now, End: now, Sampling: timing.Scaled}
		w.CountLoss(lossTree, spans)
		windows = append(windows, w)
	}
	b.folders, b.spill = nil, nil
	return windows
}
