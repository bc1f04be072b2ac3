package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A Progress is told now and then how many bytes of a long task are done, and of how many. It may be nil.
type Progress func(done, total int64)

// Backup writes a consistent copy of a data directory to a new file, whether or not a collector is running on it.
// The copy holds every push that was acknowledged before the call. Pushes and queries go on meanwhile.
func Backup(ctx context.Context, dir, path string, progress Progress) error {
	db, err := openForReading(dir)
	if err != nil {
		return err
	}
	return errors.Join(copyDatabase(ctx, db.reader, path, progress), db.reader.Close())
}

// Restore checks a backup and makes it the database of dir, which must not have one yet. Progress is about the
// copy, which follows the check.
func Restore(ctx context.Context, path, dir string, progress Progress) (err error) {
	db, err := openChecked(path)
	if errors.Is(err, ErrDamaged) { // Its advice, to restore a backup, is no help here.
		return fmt.Errorf("%s is not a TimeTrack backup, or %w", path, ErrDamaged)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := transact(ctx, db, func(tx *sql.Tx) error {
		return cmp.Or(verifySchema(tx), verifyStructure(ctx, tx), verifyBlocks(ctx, tx))
	}); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	lock, err := lockDirectory(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	target := filepath.Join(dir, FileName)
	// SQLite would apply the log of the old database to the new one.
	if err := requireAbsent(target + "-wal"); err != nil {
		return err
	}
	return copyDatabase(ctx, db, target, progress)
}

func copyDatabase(ctx context.Context, db *sql.DB, path string, progress Progress) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err := requireAbsent(path); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("the folder must exist: %w", err)
	}
	var size int64
	err = db.QueryRowContext(ctx, "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size").Scan(&size)
	if err != nil {
		return explain(err)
	}
	return replaceFile(path, func(temporary string) error {
		if progress != nil {
			defer watchGrowth(temporary, size, progress)()
		}
		_, err := db.ExecContext(ctx, "VACUUM INTO ?", temporary)
		return explain(err)
	})
}

// watchGrowth reports the size of a file until stop returns, since SQLite does not tell how far it has come.
func watchGrowth(path string, total int64, progress Progress) (stop func()) {
	stopped := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for last := false; !last; {
			select {
			case <-stopped:
				last = true
			case <-time.After(100 * time.Millisecond):
			}
			if info, err := os.Stat(path); err == nil {
				progress(min(info.Size(), total), total)
			}
		}
	})
	return func() {
		close(stopped)
		watching.Wait()
	}
}

func requireAbsent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s: %w; move it away first", path, fs.ErrExist)
	}
	return nil
}
