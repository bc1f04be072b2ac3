package store

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	// FormatVersion is the version of the database that this release reads and writes.
	FormatVersion = 1
	// FileName is the name of the database in the data directory.
	FileName = "timetrack.db"

	lockName      = "timetrack.lock"
	applicationID = 0x5454524b // "TTRK"
	pageBytes     = 4 << 10    // Blocks span several, so little of each is wasted.
	maxReaders    = 16
	busyTimeout   = "busy_timeout(5000)"
	maxDrain      = 2 * time.Second
)

//go:embed schema.sql
var schema string

// A database is one SQLite file, with one connection that writes and several that read.
type database struct {
	path           string
	writer, reader *sql.DB
	snapshot       *sql.Tx      // If set, it serves every read, and there is no writer.
	draining       sync.RWMutex // Held briefly to keep new readers out. Readers only pass through it.
}

func openDatabase(path string) (*database, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createDatabase(path); err != nil {
			return nil, err
		}
	}
	reader, err := openChecked(path)
	if err != nil {
		return nil, err
	}
	reader.SetMaxOpenConns(maxReaders)
	writer, err := connect(path, "journal_mode(WAL)", "synchronous(FULL)", "journal_size_limit(33554432)")
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	writer.SetMaxOpenConns(1)
	db := &database{path: path, writer: writer, reader: reader}
	if err := writer.Ping(); err != nil {
		return nil, errors.Join(explain(err), db.close())
	}
	return db, nil
}

// openForReading opens the database of a data directory without a writer, and without taking its lock.
func openForReading(dir string) (*database, error) {
	path := filepath.Join(dir, FileName)
	reader, err := openChecked(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a collector's data directory: %w", dir, err)
	}
	return &database{path: path, reader: reader}, err
}

// createDatabase builds the file under another name, so that an empty one is always a sign of damage.
func createDatabase(path string) error {
	return replaceFile(path, func(temporary string) error {
		db, err := connect(temporary, fmt.Sprintf("page_size(%d)", pageBytes))
		if err != nil {
			return err
		}
		_, err = db.Exec(fmt.Sprintf("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT",
			applicationID, FormatVersion, schema))
		return errors.Join(explain(err), db.Close())
	})
}

// replaceFile has write fill an empty private file, and gives it its name once it is durable.
func replaceFile(path string, write func(temporary string) error) (err error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.Remove(file.Name()))
		}
	}()
	if err := errors.Join(write(file.Name()), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// openChecked opens a database for reading, and refuses one that this release cannot read.
func openChecked(path string) (*sql.DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	db, err := connect(path)
	if err != nil {
		return nil, err
	}
	var application, version int
	err = explain(db.QueryRow("SELECT * FROM pragma_application_id, pragma_user_version").Scan(&application, &version))
	switch {
	case err != nil:
	case application != applicationID || version < 1:
		err = fmt.Errorf("%w, or was not written by TimeTrack; %s", ErrDamaged, damageAdvice)
	case version > FormatVersion:
		err = fmt.Errorf("%w: it is format %d, and this release reads format %d; upgrade TimeTrack", ErrNewerFormat, version, FormatVersion)
	default:
		return db, nil
	}
	return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
}

func connect(path string, pragmas ...string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"mode": {"rw"}, "_pragma": append(pragmas, busyTimeout, "cell_size_check(ON)", "temp_store(MEMORY)")}.Encode(),
	}
	return sql.Open("sqlite", address.String())
}

func (db *database) close() error { return errors.Join(db.reader.Close(), db.writer.Close()) }

// update runs do in a transaction that is durable when it returns nil.
func (db *database) update(ctx context.Context, do func(*sql.Tx) error) error {
	if db.snapshot != nil {
		return errors.New("a snapshot of the store cannot be changed")
	}
	return transact(ctx, db.writer, do)
}

// view runs do on one snapshot of the database.
func (db *database) view(ctx context.Context, do func(*sql.Tx) error) error {
	if db.snapshot != nil {
		return explain(do(db.snapshot))
	}
	db.draining.RLock()
	db.draining.RUnlock() //nolint:staticcheck // Holding it would make a reader within a reader wait for ever.
	return transact(ctx, db.reader, do)
}

// trimLog empties the write-ahead log once it is over a size. SQLite does that by itself only at moments with no
// reader, which a busy collector may never have.
func (db *database) trimLog(ctx context.Context, limit int64) error {
	if info, err := os.Stat(db.path + "-wal"); err != nil || info.Size() <= limit || db.snapshot != nil {
		return nil
	}
	db.draining.Lock()
	defer db.draining.Unlock()
	for deadline := time.Now().Add(maxDrain); db.reader.Stats().InUse > 0; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return nil // A long query is under way.
		}
	}
	conn, err := db.writer.Conn(ctx)
	if err != nil {
		return explain(err)
	}
	// Any reader that is left is in another process, such as a backup. Waiting for it would hold up every push.
	_, err = conn.ExecContext(ctx, "PRAGMA busy_timeout(0); PRAGMA wal_checkpoint(TRUNCATE)")
	_, restoreErr := conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA "+busyTimeout)
	return errors.Join(explain(err), explain(restoreErr), conn.Close())
}

func transact(ctx context.Context, db *sql.DB, do func(*sql.Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return explain(err)
	}
	defer conn.Close() //nolint:errcheck // It only returns the connection to the pool.
	// Cancelling must not end the transaction from another goroutine while do still reads its rows.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return explain(err)
	}
	defer tx.Rollback() //nolint:errcheck // It has nothing to do after a commit, or after SQLite's own rollback.
	if err := do(tx); err != nil {
		return explain(err)
	}
	return explain(tx.Commit())
}

// eachRow runs a query, and calls visit after scanning each row into columns.
func eachRow(tx *sql.Tx, query string, args, columns []any, visit func() error) error {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}
