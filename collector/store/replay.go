package store

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/timetrack/timetrack/tracker/timing"
)

// replay rebuilds the head that an earlier process left in the journal.
func (s *Store) replay(tx *sql.Tx) error {
	var stopped, arrived int64
	if err := tx.QueryRow("SELECT coalesce(max(until), 0) FROM uptime").Scan(&stopped); err != nil {
		return err
	}
	if err := s.recallTrackers(tx, stopped); err != nil {
		return err
	}
	var sub submission
	var data sql.RawBytes
	err := eachRow(tx, "SELECT id, arrived_ns, push FROM journal ORDER BY id", nil, []any{&sub.journalID, &arrived, &data}, func() (err error) {
		sub.arrived = time.Unix(0, arrived)
		if sub.push, err = unpackPush(data); errors.Is(err, timing.ErrNewerFormat) {
			return fmt.Errorf("%w: in its journal: %w", ErrNewerFormat, err)
		} else if err != nil {
			s.monitor.discard(fmt.Errorf("push %d in the journal: %w", sub.journalID, err))
			s.live.journalEnd = sub.journalID
			return nil
		}
		defer sub.push.Release()
		state, err := s.senderState(tx, sub.push.Sender)
		if err != nil {
			return err
		}
		sub.sender = state.after(sub.push, sub.arrived)
		s.apply(&sub)
		return nil
	})
	if s.live.journalEnd != 0 {
		s.live.earlierRun = sub.arrived
		stopped = max(stopped, sub.arrived.Unix())
		s.freeze()
	}
	for _, stream := range s.gate.streams {
		stream.seen = s.started.Unix()
		stream.tracking.resume(stopped, s.started.Unix())
	}
	return err
}

func unpackPush(packed []byte) (*timing.Push, error) {
	if size, err := s2.DecodedLen(packed); err != nil || size > timing.MaxPushBytes {
		return nil, timing.ErrDamaged
	}
	data, err := s2.Decode(nil, packed)
	if err != nil {
		return nil, err
	}
	return timing.DecodePush(data)
}
