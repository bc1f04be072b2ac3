package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

const (
	// expiryLag keeps data a little past its retention, for the queries that were planned just before.
	expiryLag    = 10 * time.Minute
	tidyInterval = 5 * time.Minute
	// deleteBatch keeps each transaction short, since pushes wait for it.
	deleteBatch = 1000
)

// protected is the part of each tier that the disk cap leaves alone, because live alerts and the daily mail read it.
var protected = [tierCount]time.Duration{15 * time.Minute, 2 * time.Hour, 2 * day, 2 * day}

// tidy removes what has expired, and what exceeds the caps on disk use. The caller holds s.flushMu.
func (s *Store) tidy(ctx context.Context) error {
	wall := s.readClock()
	now := wall.Add(-s.expiry.lag())
	s.mu.Lock()
	s.gate.sweep(wall.Unix())
	s.mu.Unlock()
	if now.Sub(s.lastTidied).Abs() >= tidyInterval {
		if err := s.deleteCut(ctx); err != nil {
			return err
		}
		if err := s.db.update(ctx, func(tx *sql.Tx) error { return s.expireRecords(tx, now) }); err != nil {
			return err
		}
		if err := s.thinExamples(ctx, now); err != nil {
			return err
		}
		s.lastTidied = now
	}
	if err := s.capExamples(ctx); err != nil {
		return err
	}
	return s.capDisk(ctx, wall)
}

func (s *Store) deleteCut(ctx context.Context) error {
	for tier, until := range s.cuts.until {
		for _, table := range []string{"unsent", "blocks"} {
			err := s.deleteInBatches(ctx, table, "SELECT id FROM "+table+" WHERE id >= ? AND id < ?", slotID(tier, 0), slotID(tier, until+tierSeconds[FinestTier]))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteInBatches deletes the rows of a table whose ids a query selects.
func (s *Store) deleteInBatches(ctx context.Context, table, selectIDs string, args ...any) error {
	for deleted := int64(deleteBatch); deleted == deleteBatch; {
		err := s.db.update(ctx, func(tx *sql.Tx) error {
			if err := s.cuts.write(tx); err != nil {
				return err
			}
			result, err := tx.Exec(fmt.Sprintf("DELETE FROM %s WHERE id IN (%s LIMIT %d)", table, selectIDs, deleteBatch), args...)
			if err == nil {
				deleted, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) expireRecords(tx *sql.Tx, now time.Time) error {
	_, err := tx.Exec(`
		DELETE FROM fingerprints WHERE arrived < ?4;
		DELETE FROM days WHERE until <= ?1;
		DELETE FROM uptime WHERE until <= ?1;
		DELETE FROM versions WHERE until <= ?1;
		DELETE FROM examples WHERE stream IN (SELECT id FROM streams WHERE until <= ?1);
		DELETE FROM streams WHERE id > 0 AND until <= ?1;
		DELETE FROM senders WHERE last_ns < ?2 AND (goodbye OR last_ns < ?3)`,
		s.cuts.until[DayTier], now.Add(-goodbyeKeep).UnixNano(), now.Add(-senderKeep).UnixNano(), now.Add(-FingerprintKeep).Unix())
	return err
}

// capDisk gives up the oldest data of the finest tier that has any to spare, until the database fits.
func (s *Store) capDisk(ctx context.Context, now time.Time) error {
	limit := s.options.MaxDiskMiB * mib / pageBytes
	for tier := FinestTier; ; {
		var pages, free int64
		var first blockID
		err := s.db.view(ctx, func(tx *sql.Tx) error {
			return tx.QueryRow("SELECT *, (SELECT coalesce(min(id), -1) FROM blocks WHERE id >= ?) FROM pragma_page_count, pragma_freelist_count",
				slotID(min(tier, DayTier), 0)).Scan(&pages, &free, &first)
		})
		if err != nil {
			return err
		}
		if pages-free <= limit {
			return s.shrinkFile(ctx, pages-limit)
		}
		if tier == tierCount {
			return errors.New("the database exceeds max_disk_mib with only the latest data left; raise it")
		}
		until := s.Grid().SlotAfter(min(tier+1, DayTier), first.end()-1).End
		if first < 0 || first.tier() != tier || until > now.Add(-protected[tier]).Unix() {
			tier++
			continue
		}
		cut := s.cuts
		for finer := range tier + 1 {
			cut.until[finer] = max(cut.until[finer], until)
		}
		if err := s.db.update(ctx, func(tx *sql.Tx) error { return noteWithheld(tx, cut.until) }); err != nil {
			return err
		}
		s.setCuts(cut)
		s.monitor.slotsCut.Add(1)
		if err := s.deleteCut(ctx); err != nil {
			return err
		}
	}
}

// shrinkFile hands free pages back to the file system.
func (s *Store) shrinkFile(ctx context.Context, pages int64) error {
	for ; pages > 0; pages -= deleteBatch {
		err := s.db.update(ctx, func(tx *sql.Tx) error {
			// The pragma frees one page for each row that is read from it.
			return eachRow(tx, fmt.Sprintf("PRAGMA incremental_vacuum(%d)", min(pages, deleteBatch)), nil, nil, func() error { return nil })
		})
		if err != nil {
			return err
		}
	}
	return nil
}
