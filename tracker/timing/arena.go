package timing

import (
	"hash/maphash"
	"sync"
)

// An arena is the memory of one decoded Push. A collector decodes, merges and drops pushes all day, and with fresh
// memory for each, allocation and garbage collection would be a third of its work.
type arena struct {
	windows  stock[Window]
	series   stock[Series]
	buckets  stock[uint64]
	calls    stock[Call]
	children stock[*Call]
	spans    stock[ExampleSpan]

	maps     []seriesMap
	mapsUsed int
	// names holds clean names by their hash. They repeat within a push, and from one push to the next.
	names [4096]string
}

type seriesMap struct {
	series map[Key]*Series
	room   int
}

// maxKeptBytes keeps an unusually large push from leaving its memory behind.
const maxKeptBytes = 16 << 20

var (
	idleArenas = sync.Pool{New: func() any { return new(arena) }}
	nameSeed   = maphash.MakeSeed()
)

func (a *arena) release() {
	a.windows.reset()
	a.series.reset()
	a.buckets.reset()
	a.calls.reset()
	a.children.reset()
	a.spans.reset()
	for _, m := range a.maps[:a.mapsUsed] {
		clear(m.series)
	}
	clear(a.maps[a.mapsUsed:])
	a.maps, a.mapsUsed = a.maps[:a.mapsUsed], 0
	idleArenas.Put(a)
}

func (a *arena) seriesMap(count int) map[Key]*Series {
	if a.mapsUsed == len(a.maps) {
		a.maps = append(a.maps, seriesMap{})
	}
	m := &a.maps[a.mapsUsed]
	a.mapsUsed++
	if m.series == nil || count < m.room/4 { // A map costs by its room, however little it holds.
		*m = seriesMap{series: make(map[Key]*Series, count)}
	}
	m.room = max(m.room, count)
	return m.series
}

func (a *arena) name(raw []byte) string {
	known := &a.names[maphash.Bytes(nameSeed, raw)%uint64(len(a.names))]
	if *known != string(raw) {
		*known = CleanName(string(raw))
	}
	return *known
}

// A stock hands out zeroed items from a few large allocations.
type stock[T any] struct {
	chunks [][]T
	opened int // How many chunks are in use.
	rest   []T // Of the last of those.
}

// take returns n items. The size of a chunk must be the same in every call.
func (s *stock[T]) take(n, chunk int) []T {
	if n > chunk/4 {
		return make([]T, n)
	}
	if len(s.rest) < n {
		if s.opened == len(s.chunks) {
			s.chunks = append(s.chunks, make([]T, chunk))
		}
		s.rest = s.chunks[s.opened]
		s.opened++
	}
	return carve(&s.rest, n, 0)
}

func (s *stock[T]) reset() {
	for i, chunk := range s.chunks[:s.opened] {
		if i == s.opened-1 {
			chunk = chunk[:len(chunk)-len(s.rest)]
		}
		clear(chunk)
	}
	s.opened, s.rest = 0, nil
}
