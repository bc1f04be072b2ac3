// Package store keeps a collector's timings, examples and state in one SQLite file.
//
// A push is appended to a journal, merged into the head in memory, and then acknowledged. Every half minute the
// head is flushed: one transaction adds it to the compressed blocks of every tier and empties the journal. Readers
// see a snapshot of the blocks together with the heads that it lacks. Package query is the way to read timings.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// maxReadAttempts is far more than a reader needs: it starts over only if a flush ends within microseconds of it.
const maxReadAttempts = 10

// A Store is an open data directory. It is safe for concurrent use.
type Store struct {
	options  Options
	lock     *flock.Flock
	db       *database
	calendar calendar
	started  time.Time
	monitor  monitor
	pacer    pacer

	submissions chan *submission
	flushWanted chan struct{}
	stopping    context.Context
	stop        context.CancelFunc
	loops       sync.WaitGroup
	closeOnce   sync.Once

	// The locks are taken in the order in which they stand here.

	flushMu    sync.Mutex // Held by whatever changes blocks, which lets it prepare them outside a transaction.
	lastTidied time.Time
	expiry     expiryClock

	cumulative cumulative

	mu      sync.RWMutex  // Never held for I/O.
	live    *head         // Takes the pushes.
	frozen  *head         // Is being flushed and no longer changes, or is nil.
	flushed chan struct{} // Closed and replaced when frozen is.
	gate    gate
	cuts    cuts
}

// Open opens the store in dir, creating it if need be, and replays its journal.
func Open(dir string, options Options) (*Store, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	options = options.withDefaults()
	lock, err := lockDirectory(dir)
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(filepath.Join(dir, FileName))
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	s := newStore(db, options)
	s.lock = lock
	if err := db.view(context.Background(), s.load); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", db.path, err), db.close(), lock.Unlock())
	}
	s.loops.Go(s.commitLoop)
	s.loops.Go(s.flushLoop)
	s.loops.Go(s.verifyLoop)
	return s, nil
}

func newStore(db *database, options Options) *Store {
	s := &Store{
		options: options, db: db, started: options.Now(),
		calendar:    calendar{zone: options.Location},
		monitor:     monitor{logger: options.Logger},
		gate:        newGate(options),
		submissions: make(chan *submission), flushWanted: make(chan struct{}, 1), flushed: make(chan struct{}),
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	return s
}

func lockDirectory(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockName))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%s: %w; stop that one, or give this one a directory of its own", dir, ErrLocked)
	}
	return lock, err
}

// load reads what the store keeps in memory. None of it grows with the amount of history.
func (s *Store) load(tx *sql.Tx) (err error) {
	if err := s.verifyAtOpen(tx); err != nil {
		return err
	}
	var day interval
	err = eachRow(tx, "SELECT since, until FROM days ORDER BY until", nil, []any{&day.start, &day.end}, func() error {
		if s.calendar.localDayAfter(day.start) != day {
			s.calendar.foreign = append(s.calendar.foreign, day)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if s.cuts, err = readCuts(tx); err != nil {
		return err
	}
	if err := s.expiry.load(tx, s.started); err != nil {
		return err
	}
	s.readClock()
	generation, err := readGeneration(tx)
	if err != nil {
		return err
	}
	s.live = newHead(generation + 1)
	return s.replay(tx)
}

// Close flushes and closes the store. If the flush fails, the journal still holds every acknowledged push.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		s.stop()
		s.loops.Wait()
		s.flushMu.Lock()
		defer s.flushMu.Unlock()
		err = errors.Join(s.flushHeads(context.Background()), s.db.close(), s.lock.Unlock())
	})
	return err
}

// Now returns the time by the store's clock.
func (s *Store) Now() time.Time { return s.options.Now() }

// Grid returns the slots that can be read now.
func (s *Store) Grid() Grid { return s.gridAt(s.Now(), 0) }

// gridAt returns the grid of a moment, with each tier kept for some extra time.
func (s *Store) gridAt(now time.Time, extra time.Duration) Grid {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return newGrid(s.calendar, s.options.Retention.byTier(), extra, s.cuts.at(now.Unix()).until, now)
}

// read shows each acknowledged push exactly once: to inMemory, which is called for each head, oldest first,
// or to onDisk, which is called last. inMemory must copy what it keeps.
func (s *Store) read(ctx context.Context, inMemory func(*head), onDisk func(*sql.Tx) error) error {
	if err := s.monitor.problem(verifying); err != nil {
		return err // An answer might lack data without any sign of it.
	}
	for range maxReadAttempts {
		current := false
		err := s.db.view(ctx, func(tx *sql.Tx) error {
			generation, err := readGeneration(tx)
			if err != nil {
				return err
			}
			if current = s.headsAfter(generation, inMemory); !current {
				return nil
			}
			return onDisk(tx)
		})
		if errors.Is(err, ErrDamaged) {
			s.monitor.report(reading, err)
		}
		if err != nil || current {
			return err
		}
	}
	return fmt.Errorf("%w: flushes keep overtaking the query", ErrUnavailable)
}

// headsAfter visits the heads that a snapshot lacks. It reports false if one has left memory since.
func (s *Store) headsAfter(generation int64, visit func(*head)) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	heads := s.heads()
	if heads[0].generation > generation+1 {
		return false
	}
	for _, h := range heads {
		if h.generation > generation {
			visit(h)
		}
	}
	return true
}

func (s *Store) heads() []*head {
	if s.frozen != nil {
		return []*head{s.frozen, s.live}
	}
	return []*head{s.live}
}

func readGeneration(tx *sql.Tx) (generation int64, err error) {
	err = tx.QueryRow("SELECT generation FROM progress").Scan(&generation)
	return generation, err
}
