package store

import (
	"context"
	"database/sql"
	"time"
)

// cuts says where each tier begins, whether retention or the disk cap cut it there.
//
// A clock that is set back can come to stand before a cut. The coarser tiers then answer, since they alone have what
// was stored for that time before. Where they have nothing, the cut is suspended until the clock gets to something.
type cuts struct {
	until     [tierCount]int64    // A tier has no data up to and including this time.
	suspended [tierCount]interval // From its start on, the tier is cut at its end again. Zero for none.
}

// at returns the cuts that are in force at a time.
func (c cuts) at(now int64) cuts {
	for tier, s := range c.suspended {
		if s.start <= now+tierSeconds[FinestTier] { // Queries read that far ahead.
			c.until[tier], c.suspended[tier] = max(c.until[tier], s.end), interval{}
		}
	}
	return c
}

func readCuts(tx *sql.Tx) (c cuts, err error) {
	var tier int
	var until int64
	var suspended interval
	err = eachRow(tx, "SELECT tier, until, suspended_since, suspended_until FROM cuts WHERE tier BETWEEN 0 AND ?",
		[]any{DayTier}, []any{&tier, &until, &suspended.start, &suspended.end}, func() error {
			c.until[tier], c.suspended[tier] = until, suspended
			return nil
		})
	return c, err
}

func (c cuts) write(tx *sql.Tx) error {
	var args []any
	for tier, until := range c.until {
		args = append(args, until, c.suspended[tier].start, c.suspended[tier].end)
	}
	_, err := tx.Exec("REPLACE INTO cuts VALUES (0, ?, ?, ?), (1, ?, ?, ?), (2, ?, ?, ?), (3, ?, ?, ?)", args...)
	return err
}

// setCuts comes before the same change on disk, so that new queries already plan around it.
func (s *Store) setCuts(c cuts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cuts = c
}

// reviewCuts brings the cuts in line with the clock. The caller holds s.flushMu.
func (s *Store) reviewCuts(ctx context.Context, now time.Time) error {
	c, grid := s.cuts.at(now.Unix()), Grid{calendar: s.calendar}
	if c.until[DayTier] > now.Unix() { // No other tier could answer, so it starts again.
		c.until[DayTier] = grid.SlotAfter(DayTier, now.Add(-expiryLag).Unix()).Start
	}
	for tier := QuarterTier; tier >= FinestTier; tier-- {
		current := grid.SlotAfter(tier+1, now.Unix()-1)
		if c.until[tier] <= current.End || c.until[tier+1] > current.Start {
			continue
		}
		var next blockID
		if err := s.db.view(ctx, func(tx *sql.Tx) error {
			return tx.QueryRow("SELECT coalesce(min(id), 0) FROM blocks WHERE id >= ? AND id < ?",
				slotID(tier+1, current.End), slotID(tier+1, c.until[tier]+tierSeconds[FinestTier])).Scan(&next)
		}); err != nil {
			return err
		}
		if next.end() == current.End {
			continue
		}
		if next != 0 {
			lacking := interval{grid.SlotAfter(tier+1, next.end()-1).Start, c.until[tier]}
			if earlier := c.suspended[tier]; earlier != (interval{}) {
				lacking = interval{min(lacking.start, earlier.start), max(lacking.end, earlier.end)}
			}
			c.suspended[tier] = lacking
		}
		c.until[tier] = current.Start
	}
	s.setCuts(c)
	return nil
}
