// Package barrel stores one value per user number (UIN) and kind, in few files.
//
// Ten thousand consecutive UINs form a group: one lock, one block index, and up to 15 bucket files
// for blocks of 1 KiB to 16 MiB. A read is one system call. A write is two, and a share in one flush of
// the store's journal.
//
// A value is never overwritten in place, and each block names its owner and carries checksums. So an
// acknowledged write survives a crash at any point, and damage is reported as [ErrCorrupt] rather than
// returned as data. docs/barrel-format.md describes the files.
package barrel

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/timetrack/timetrack/indexsvc/internal/disk"
	"github.com/timetrack/timetrack/tracker"
)

const (
	// GroupSize is the number of consecutive UINs that share a lock and a set of files.
	GroupSize = 10_000
	// MaxSize is the size of the largest value, in bytes.
	MaxSize = 16 << 20
)

// Errors that callers can test for with [errors.Is].
var (
	ErrNotFound = errors.New("no value is stored")
	ErrTooLarge = errors.New("a value can hold at most 16 MiB")
	ErrCorrupt  = errors.New("stored data is damaged")
	ErrVersion  = errors.New("written in a format that this program does not know")
	ErrClosed   = errors.New("the store is closed")
	ErrLocked   = disk.ErrLocked
)

// Options tunes a Store. Every field may be left unset.
type Options struct {
	// NoSync acknowledges writes before they reach the disk. They still survive the end of the
	// process, but not a power failure. It is meant for benchmarks.
	NoSync bool
	// MaxOpenGroups bounds open files, at 16 per group, and memory. Zero means 128.
	MaxOpenGroups int
}

// A Store is a folder of groups. It is safe for concurrent use.
type Store struct {
	dir     string
	volume  volume
	journal *journal // Nil with NoSync.
	lock    io.Closer
	maxOpen int

	mu      sync.Mutex // Never held during I/O, except by Close.
	changed sync.Cond  // Signalled when a group becomes idle or leaves groups.
	groups  map[uint32]*openGroup
	recent  list.List // Of *openGroup, the most recently used first.
	closed  bool
}

// An openGroup is a group and its place in the Store. Store.mu guards all but the group itself.
type openGroup struct {
	group
	users   int
	closing bool
	place   *list.Element
}

// Open opens or creates the store in dir, which only one Store can use at a time.
// After a crash it replays the journal. Groups are read, and recovered, when they are first used.
func Open(dir string, options Options) (*Store, error) {
	return openOn(osVolume{noSync: options.NoSync}, dir, options)
}

func openOn(volume volume, dir string, options Options) (*Store, error) {
	if options.MaxOpenGroups < 0 {
		return nil, fmt.Errorf("barrel: MaxOpenGroups is %d, but cannot be negative", options.MaxOpenGroups)
	}
	if err := disk.MakeDir(dir, !options.NoSync); err != nil {
		return nil, fmt.Errorf("barrel: %w", err)
	}
	lock, err := disk.Lock(dir)
	if err != nil {
		return nil, fmt.Errorf("barrel: %w", err)
	}
	if err := replay(dir, volume); err != nil {
		return nil, errors.Join(fmt.Errorf("barrel: %w", err), lock.Close())
	}
	s := &Store{dir: dir, volume: volume, lock: lock, maxOpen: cmp.Or(options.MaxOpenGroups, 128), groups: map[uint32]*openGroup{}}
	if !options.NoSync {
		s.journal = newJournal(dir, volume)
	}
	s.changed.L = &s.mu
	return s, nil
}

// Put replaces the value of one user and kind. It does not keep data.
// After an error the old value stays, though a crash may still bring out the new one.
func (s *Store) Put(ctx context.Context, uin uint32, kind uint8, data []byte) (err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	k := key{uin, kind}
	if len(data) > MaxSize {
		return k.wrap(fmt.Errorf("%d bytes: %w", len(data), ErrTooLarge))
	}
	g, err := s.use(ctx, uin/GroupSize)
	if err != nil {
		return k.wrap(err)
	}
	defer s.release(g)
	return k.wrap(g.put(k, data))
}

// Get returns a copy of the value of one user and kind, or [ErrNotFound].
func (s *Store) Get(ctx context.Context, uin uint32, kind uint8) ([]byte, error) {
	defer tracker.TimeTrack(&ctx).End()
	k := key{uin, kind}
	g, err := s.use(ctx, uin/GroupSize)
	if err != nil {
		return nil, k.wrap(err)
	}
	defer s.release(g)
	data, found, err := g.get(k)
	if err == nil && !found {
		return nil, ErrNotFound
	}
	return data, k.wrap(err)
}

// Close waits for calls under way and closes every file. An error loses no acknowledged write:
// the group is recovered when it is next used.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.changed.Broadcast()
	var errs []error
	for len(s.groups) > 0 {
		if g := s.leastRecentIdle(); g != nil {
			errs = append(errs, g.close())
			s.forget(g)
		} else {
			s.changed.Wait()
		}
	}
	if s.journal != nil {
		errs = append(errs, s.journal.close())
	}
	return errors.Join(append(errs, s.lock.Close())...)
}

// use keeps a group open until release. At the limit it closes an idle group, or waits for one.
func (s *Store) use(ctx context.Context, number uint32) (*openGroup, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed {
		g := s.groups[number]
		switch {
		case g != nil && !g.closing:
			g.users++
			s.recent.MoveToFront(g.place)
			return g, nil
		case g == nil && len(s.groups) < s.maxOpen:
			g = &openGroup{group: group{number: number, dir: groupDir(s.dir, number), volume: s.volume, journal: s.journal}}
			g.place = s.recent.PushFront(g)
			s.groups[number] = g
		case g != nil || !s.evict():
			s.changed.Wait()
		}
	}
	return nil, ErrClosed
}

func (s *Store) release(g *openGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g.users--; g.users == 0 {
		s.changed.Broadcast()
	}
}

// evict closes one idle group, if there is one. It lets go of s.mu meanwhile.
func (s *Store) evict() bool {
	g := s.leastRecentIdle()
	if g == nil {
		return false
	}
	g.closing = true
	s.mu.Unlock()
	_ = g.close() // A group that fails to close is recovered on its next use; the caller wants another one.
	s.mu.Lock()
	s.forget(g)
	return true
}

func (s *Store) leastRecentIdle() *openGroup {
	for place := s.recent.Back(); place != nil; place = place.Prev() {
		if g := place.Value.(*openGroup); g.users == 0 && !g.closing {
			return g
		}
	}
	return nil
}

func (s *Store) forget(g *openGroup) {
	delete(s.groups, g.number)
	s.recent.Remove(g.place)
	s.changed.Broadcast()
}
