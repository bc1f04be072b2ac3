package index

import (
	"sync"
	"time"
)

const (
	cacheLifetime = 30 * time.Minute
	cacheShards   = 16
	// entryOverhead is what an entry and its place in the map take, beside the value.
	entryOverhead = 128
)

// CacheStats describes the cache. Hits and misses count since the start.
type CacheStats struct {
	Hits    int64   `json:"hits"`
	Misses  int64   `json:"misses"`
	HitRate float64 `json:"hit_rate"`
	Entries int     `json:"entries"`
	Bytes   int64   `json:"bytes"`
}

type key struct {
	uin  uint32
	kind uint8
}

// A cache keeps values until 30 minutes after their last use. Past its limit, the least recently used go first.
type cache struct {
	shards [cacheShards]cacheShard
	epoch  time.Time
}

// A cacheShard links its entries by number. The garbage collector would follow a chain of pointers
// one cache miss at a time, and hold up requests for milliseconds.
type cacheShard struct {
	mu     sync.Mutex
	places map[uint64]int32
	// entries[0] closes the ring: its next is the most recently used, its previous the least.
	entries      []cacheEntry
	vacant       []int32
	bytes, limit int64
	hits, misses int64
}

type cacheEntry struct {
	id             uint64
	value          []byte
	used           time.Duration
	previous, next int32
}

func newCache(limit int64) *cache {
	c := &cache{epoch: time.Now()}
	for i := range c.shards {
		c.shards[i] = cacheShard{places: map[uint64]int32{}, entries: make([]cacheEntry, 1), limit: limit / cacheShards}
	}
	return c
}

func (k key) id() uint64 { return uint64(k.uin)<<8 | uint64(k.kind) }

// lock returns a key's shard, locked and rid of what has expired.
func (c *cache) lock(k key) (s *cacheShard, now time.Duration) {
	s, now = &c.shards[k.uin%cacheShards], time.Since(c.epoch)
	s.mu.Lock()
	for s.oldest() != 0 && now-s.entries[s.oldest()].used >= cacheLifetime {
		s.remove(s.oldest())
	}
	return s, now
}

func (c *cache) get(k key) ([]byte, bool) {
	s, now := c.lock(k)
	defer s.mu.Unlock()
	place, ok := s.places[k.id()]
	if !ok {
		s.misses++
		return nil, false
	}
	s.hits++
	s.unlink(place)
	s.pushFront(place, now)
	return s.entries[place].value, true
}

func (c *cache) put(k key, value []byte) {
	s, now := c.lock(k)
	defer s.mu.Unlock()
	if place, ok := s.places[k.id()]; ok {
		s.remove(place)
	}
	size := int64(cap(value)) + entryOverhead
	if size > s.limit {
		return
	}
	for s.bytes+size > s.limit {
		s.remove(s.oldest())
	}
	place := int32(len(s.entries))
	if last := len(s.vacant) - 1; last >= 0 {
		place, s.vacant = s.vacant[last], s.vacant[:last]
	} else {
		s.entries = append(s.entries, cacheEntry{})
	}
	s.entries[place], s.places[k.id()] = cacheEntry{id: k.id(), value: value}, place
	s.bytes += size
	s.pushFront(place, now)
}

func (c *cache) stats() (stats CacheStats) {
	for i := range uint32(cacheShards) {
		s, _ := c.lock(key{uin: i})
		stats.Hits += s.hits
		stats.Misses += s.misses
		stats.Entries += len(s.places)
		stats.Bytes += s.bytes
		s.mu.Unlock()
	}
	if stats.Hits > 0 {
		stats.HitRate = float64(stats.Hits) / float64(stats.Hits+stats.Misses)
	}
	return stats
}

func (s *cacheShard) oldest() int32 { return s.entries[0].previous }

func (s *cacheShard) pushFront(place int32, now time.Duration) {
	e := &s.entries[place]
	e.used, e.previous, e.next = now, 0, s.entries[0].next
	s.entries[0].next, s.entries[e.next].previous = place, place
}

func (s *cacheShard) unlink(place int32) {
	e := &s.entries[place]
	s.entries[e.previous].next, s.entries[e.next].previous = e.next, e.previous
}

func (s *cacheShard) remove(place int32) {
	s.unlink(place)
	e := &s.entries[place]
	delete(s.places, e.id)
	s.bytes -= int64(cap(e.value)) + entryOverhead
	e.value, s.vacant = nil, append(s.vacant, place)
}
