package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// A head is flushed when it reaches any of these, which bounds both memory and the replay after a crash.
const (
	flushInterval   = 30 * time.Second
	maxJournalBytes = 32 << 20
	maxHeadSeries   = 100_000
	maxHeadSenders  = 20_000

	maxLogBytes = 64 << 20
	flushRetry  = time.Second
)

// headLoad returns how many times over the live head has reached one of its limits.
func (s *Store) headLoad() int {
	return max(s.live.journalBytes/int(min(maxJournalBytes, s.options.MaxDiskMiB*mib/8)), s.live.series/maxHeadSeries, len(s.live.senders)/maxHeadSenders)
}

func (s *Store) requestFlush() {
	select {
	case s.flushWanted <- struct{}{}:
	default:
	}
}

func (s *Store) flushLoop() {
	timer := time.NewTimer(flushRetry)
	defer timer.Stop()
	for {
		wanted := s.flushWanted
		if s.monitor.problem(flushing) != nil {
			wanted = nil // Wait out the pause between attempts.
		}
		select {
		case <-s.stopping.Done():
			return
		case <-timer.C:
		case <-wanted:
		}
		if s.Flush(s.stopping) != nil {
			timer.Reset(flushRetry)
		} else {
			timer.Reset(flushInterval)
		}
	}
}

// Flush moves the journal into blocks, and applies retention and the caps on disk use. The store does this by
// itself, and no answer depends on it; it is for tests and simulations that move the clock.
func (s *Store) Flush(ctx context.Context) error {
	s.flushMu.Lock()
	defer s.flushMu.Unlock()
	flushErr := s.flushHeads(ctx)
	// Expiry goes ahead after a failure, since it may free the space that the flush lacked.
	tidyErr := errors.Join(s.tidy(ctx), s.db.trimLog(ctx, min(maxLogBytes, s.options.MaxDiskMiB*mib/4)))
	if ctx.Err() == nil {
		s.monitor.report(flushing, flushErr)
		if flushErr == nil { // A load balancer may have stopped the pushes that would show the recovery.
			s.monitor.report(journaling, nil)
		}
		s.monitor.report(tidying, tidyErr)
	}
	return errors.Join(flushErr, tidyErr)
}

func (s *Store) flushHeads(ctx context.Context) error {
	if s.frozen != nil { // Left by a failed flush, or by the replay.
		if err := s.flushFrozen(ctx); err != nil {
			return err
		}
	}
	s.freeze()
	return s.flushFrozen(ctx)
}

func (s *Store) freeze() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen, s.live = s.live, newHead(s.live.generation+1)
	select {
	case <-s.flushWanted: // It was about the head that is now frozen.
	default:
	}
}

func (s *Store) flushFrozen(ctx context.Context) error {
	h := s.frozen
	err := s.write(ctx, h, func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM journal WHERE id <= ?1; UPDATE progress SET generation = ?2", h.journalEnd, h.generation)
		if err != nil {
			return err
		}
		if err := writeSenders(tx, h.senders); err != nil {
			return err
		}
		return s.writeUptime(tx, h.earlierRun)
	})
	if err != nil {
		return err
	}
	s.cumulative.mu.Lock()
	defer s.cumulative.mu.Unlock()
	s.cumulative.add(h, s.Now().Unix())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen = nil
	close(s.flushed)
	s.flushed = make(chan struct{})
	return nil
}

// Import adds history in bulk, without the journal. It is durable when Import returns. The Windows are filed under
// their own times and within the caps, and do not count in Cumulative. Pass many at once: an hour or more.
func (s *Store) Import(ctx context.Context, windows ...*timing.Window) error {
	for _, w := range windows {
		if w.Service == "" || w.End.IsZero() {
			return fmt.Errorf("a window to import needs a service and an end, and has %q and %v", w.Service, w.End)
		}
	}
	s.flushMu.Lock()
	defer s.flushMu.Unlock()
	for len(windows) > 0 {
		h := newHead(0)
		for ; len(windows) > 0 && h.series < 2*maxHeadSeries; windows = windows[1:] {
			s.mu.Lock()
			s.file(h, windows[0], arrival{at: windows[0].End})
			s.mu.Unlock()
		}
		if err := s.write(ctx, h, func(*sql.Tx) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// write adds a head to the database, in one transaction with whatever also does. The caller holds s.flushMu.
func (s *Store) write(ctx context.Context, h *head, also func(*sql.Tx) error) error {
	ids, err := s.streamIDs(ctx, h)
	if err != nil {
		return err
	}
	now := s.readClock()
	if err := s.reviewCuts(ctx, now); err != nil {
		return err
	}
	grid := s.gridAt(now.Add(-expiryLag), s.expiry.lag())
	var groups []blockGroup
	if err := s.db.view(ctx, func(tx *sql.Tx) (err error) {
		groups, err = s.rollUp(ctx, tx, h, ids, grid)
		return err
	}); err != nil {
		return err
	}
	s.setCuts(cuts{grid.oldest, s.cuts.suspended})
	return s.db.update(ctx, func(tx *sql.Tx) error {
		// The journal goes first, so that on a full disk the blocks can have its pages.
		if err := also(tx); err != nil {
			return err
		}
		if err := writeBlocks(tx, groups); err != nil {
			return err
		}
		for key, stream := range h.streams {
			id := ids[key]
			if err := widenStream(tx, id, stream.slotEnds); err != nil {
				return err
			}
			if err := writeVersions(tx, id, stream.versions); err != nil {
				return err
			}
			if err := writeExamples(tx, id, stream.examples); err != nil {
				return err
			}
		}
		if err := s.expiry.save(tx); err != nil {
			return err
		}
		return s.cuts.write(tx)
	})
}
