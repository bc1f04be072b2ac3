package store

import (
	"context"
	"database/sql"
	"time"
)

// A Part is what one service in one environment has in one slot. It is the unit in which a fleet's engine copies
// timings elsewhere. A Part is unsent from when a flush changes it until MarkSent.
type Part struct {
	Slot
	Service, Environment string
	Revision             int64 // Changes with each flush that adds to the Part.

	id blockID
}

func partID(id blockID) blockID { return id >> streamShift << streamShift }

// Unsent lists up to limit unsent parts of a tier whose slots end in a range, oldest first.
func (s *Store) Unsent(ctx context.Context, tier int, ends Range, limit int) (parts []Part, err error) {
	grid, step := s.Grid(), tierSeconds[FinestTier]
	var part Part
	err = s.db.view(ctx, func(tx *sql.Tx) error {
		return eachRow(tx, `SELECT u.id, revision, service, environment FROM unsent u CROSS JOIN streams s ON s.id = (u.id >> ?1) & ?2
			WHERE u.id >= ?3 AND u.id < ?4 ORDER BY u.id LIMIT ?5`,
			[]any{streamShift, maxStreamID, slotID(tier, max(ends.From.Unix(), grid.oldest[tier])+step), slotID(tier, ends.To.Unix()+step), limit},
			[]any{&part.id, &part.Revision, &part.Service, &part.Environment}, func() error {
				part.Slot = grid.SlotAfter(tier, part.id.end()-1)
				parts = append(parts, part)
				return nil
			})
	})
	return parts, err
}

// CountUnsent returns how many parts are unsent, those of open slots included.
func (s *Store) CountUnsent(ctx context.Context) (n int, err error) {
	err = s.db.view(ctx, func(tx *sql.Tx) error { return tx.QueryRow("SELECT count(*) FROM unsent").Scan(&n) })
	return n, err
}

// MarkSent takes parts off the list, except those that have changed since Unsent returned them.
func (s *Store) MarkSent(ctx context.Context, parts []Part) error {
	return s.db.update(ctx, func(tx *sql.Tx) error {
		for _, part := range parts {
			if _, err := tx.Exec("DELETE FROM unsent WHERE id = ? AND revision = ?", part.id, part.Revision); err != nil {
				return err
			}
		}
		return nil
	})
}

// MarkAllUnsent puts all history back on the list.
func (s *Store) MarkAllUnsent(ctx context.Context) error {
	// What the disk cap has taken since it was sent cannot be sent again.
	err := s.db.update(ctx, func(tx *sql.Tx) error {
		for tier, keep := range s.options.Retention.byTier() {
			if _, err := tx.Exec("REPLACE INTO withheld SELECT tier, until FROM cuts WHERE tier = ? AND until > ?", tier, s.Now().Add(-keep).Unix()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for after, more := blockID(-1), true; more; {
		err := s.db.update(ctx, func(tx *sql.Tx) error {
			var last sql.Null[blockID]
			if err := tx.QueryRow("SELECT max(id) FROM (SELECT id FROM blocks WHERE id > ? ORDER BY id LIMIT ?)", after, deleteBatch).Scan(&last); err != nil {
				return err
			}
			_, err := tx.Exec("INSERT OR IGNORE INTO unsent SELECT id >> ?1 << ?1, 0 FROM blocks WHERE id > ?2 AND id <= ?3", streamShift, after, last.V)
			after, more = last.V, last.Valid
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func markUnsent(tx *sql.Tx, part blockID) error {
	_, err := tx.Exec("INSERT INTO unsent VALUES (?, 0) ON CONFLICT DO UPDATE SET revision = revision + 1", part)
	return err
}

// Withheld returns, by tier, the time up to which slots were deleted that had not been sent. A copy of that tier is
// incomplete until then.
func (s *Store) Withheld(ctx context.Context) (map[int]time.Time, error) {
	withheld := map[int]time.Time{}
	var tier int
	var until int64
	return withheld, s.db.view(ctx, func(tx *sql.Tx) error {
		return eachRow(tx, "SELECT tier, until FROM withheld", nil, []any{&tier, &until}, func() error {
			withheld[tier] = unixTime(until)
			return nil
		})
	})
}

// noteWithheld comes before the disk cap cuts the tiers, and records those in which it takes unsent parts.
func noteWithheld(tx *sql.Tx, cuts [tierCount]int64) error {
	for tier, until := range cuts {
		_, err := tx.Exec("REPLACE INTO withheld SELECT ?, ? WHERE EXISTS (SELECT 1 FROM unsent WHERE id >= ? AND id < ?)",
			tier, until, slotID(tier, 0), slotID(tier, until+tierSeconds[FinestTier]))
		if err != nil {
			return err
		}
	}
	return nil
}
