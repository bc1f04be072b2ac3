package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// ReadSnapshot lets read query a data directory as it is now, whether or not a collector is running on it. Nothing
// is copied or changed, and the Store refuses whatever would write. It is valid until read returns.
func ReadSnapshot(ctx context.Context, dir string, options Options, read func(*Store) error) (err error) {
	if err := options.Validate(); err != nil {
		return err
	}
	db, err := openForReading(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.reader.Close()) }()
	return db.view(ctx, func(tx *sql.Tx) error {
		db.snapshot = tx
		s := newStore(db, options.withDefaults())
		s.closeOnce.Do(s.stop)
		if err := s.load(tx); err != nil {
			return fmt.Errorf("%s: %w", db.path, err)
		}
		return read(s)
	})
}
