package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// A query notices damage to the blocks that it needs. To find the rest, the whole file is read through: at Open if
// that takes no time, otherwise soon after, and then daily.
const (
	maxQuickVerifyBytes  = 8 << 20
	minLoggedVerifyBytes = 256 << 20 // A smaller file takes about a second.
	firstVerifyDelay     = 5 * time.Minute
)

func (s *Store) verifyAtOpen(tx *sql.Tx) error {
	if err := verifySchema(tx); err != nil {
		return err
	}
	info, err := os.Stat(s.db.path)
	if err != nil {
		return err
	}
	if info.Size() > maxQuickVerifyBytes {
		return checkIntegrity(context.Background(), tx, "streams") // It is small, and a lost row would hide a service.
	}
	err = verifyStructure(context.Background(), tx)
	if err == nil {
		s.monitor.report(reading, verifyBlocks(context.Background(), tx))
	}
	return err
}

func (s *Store) verifyLoop() {
	for delay := firstVerifyDelay; ; delay = day {
		select {
		case <-s.stopping.Done():
			return
		case <-time.After(delay):
		}
		s.verify()
	}
}

func (s *Store) verify() {
	began, log := time.Now(), s.options.Logger
	if size := s.Health().DiskBytes; size >= minLoggedVerifyBytes {
		log.Info("checking the database for damage", "mib", size/mib)
		defer func() { log.Info("the check of the database has ended", "took", time.Since(began).Round(time.Second)) }()
	}
	for job, verify := range map[int]func(context.Context, *sql.Tx) error{verifying: verifyStructure, reading: verifyBlocks} {
		if err := s.db.view(s.stopping, func(tx *sql.Tx) error { return verify(s.stopping, tx) }); err == nil || errors.Is(err, ErrDamaged) {
			s.monitor.report(job, err)
		}
	}
}

func verifySchema(tx *sql.Tx) error {
	var statement string
	missing := strings.Count(schema, "\nCREATE ")
	err := eachRow(tx, "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL", nil, []any{&statement}, func() error {
		if strings.Contains(schema, statement+";") {
			missing--
		}
		return nil
	})
	if err == nil && missing != 0 {
		return fmt.Errorf("%w: its tables are not those of format %d; %s", ErrDamaged, FormatVersion, damageAdvice)
	}
	return err
}

func verifyStructure(ctx context.Context, tx *sql.Tx) error { return checkIntegrity(ctx, tx, "1") }

// checkIntegrity takes what SQLite's pragma does: one table, or after how many faults in the whole file to stop.
func checkIntegrity(ctx context.Context, tx *sql.Tx, scope string) error {
	var verdict string
	if err := tx.QueryRowContext(ctx, "PRAGMA integrity_check("+scope+")").Scan(&verdict); err != nil || verdict == "ok" {
		return err
	}
	return fmt.Errorf("%w: %s; %s", ErrDamaged, strings.Join(strings.Fields(verdict), " "), damageAdvice)
}

func verifyBlocks(ctx context.Context, tx *sql.Tx) error {
	var id blockID
	var data sql.RawBytes
	return eachRow(tx, "SELECT id, data FROM blocks", nil, []any{&id, &data}, func() error {
		_, err := checkBlock(id, data)
		return errors.Join(err, ctx.Err())
	})
}
