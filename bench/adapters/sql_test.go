package adapters

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/XSAM/otelsql"

	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/sqltrack"
)

// instant is a database that answers at once, with no rows, so that only the wrappers' time shows.
type instant struct{ driver.Conn }

func (d instant) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (instant) Driver() driver.Driver                          { return nil }
func (instant) Close() error                                   { return nil }
func (instant) Columns() []string                              { return nil }
func (instant) Next([]driver.Value) error                      { return io.EOF }

func (d instant) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return d, nil
}

func (instant) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, nil
}

func compareSQL(b *testing.B, use func(context.Context, *sql.DB) error) {
	on := func(db *sql.DB) call {
		b.Cleanup(func() { check(b, db.Close()) })
		return func(ctx context.Context) error { return use(ctx, db) }
	}
	compare(b, on(sql.OpenDB(instant{})),
		func(*tracker.Tracker) call { return on(sql.OpenDB(sqltrack.Connector(instant{}, sqltrack.Options{}))) },
		func(t telemetry) call {
			// One span for each statement, where its defaults would make three.
			spans := otelsql.WithSpanOptions(otelsql.SpanOptions{OmitConnResetSession: true, OmitRows: true})
			return on(otelsql.OpenDB(instant{}, spans, otelsql.WithTracerProvider(t.traces), otelsql.WithMeterProvider(t.metrics)))
		})
}

const inboxQuery = "SELECT id, sender, subject FROM mail WHERE owner = %s AND folder = 'inbox' ORDER BY received DESC LIMIT 50"

// BenchmarkSQL goes from a statement that always has the same text to one that must be scanned every time.
// The peer sends each on as it is, literals included.
func BenchmarkSQL(b *testing.B) {
	b.Run("query", func(b *testing.B) {
		query := fmt.Sprintf(inboxQuery, "$1")
		compareSQL(b, func(ctx context.Context, db *sql.DB) error {
			if err := db.QueryRowContext(ctx, query, 7).Scan(); !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			return nil
		})
	})
	b.Run("exec", func(b *testing.B) {
		compareSQL(b, func(ctx context.Context, db *sql.DB) error {
			_, err := db.ExecContext(ctx, "UPDATE mail SET seen = true WHERE id = $1", 7)
			return err
		})
	})
	for _, varying := range []struct {
		name  string
		owner func(n uint64) string
	}{
		{"new-literals", func(n uint64) string { return fmt.Sprint(n) }},
		{"new-numbered-name", func(n uint64) string { return fmt.Sprint("owner_", 10_000+n) }},
		{"new-letters", func(n uint64) string { return "owner_2027_" + letters(n) }},
	} {
		b.Run(varying.name, func(b *testing.B) {
			var n uint64
			compareSQL(b, func(ctx context.Context, db *sql.DB) error {
				n++
				_, err := db.ExecContext(ctx, fmt.Sprintf(inboxQuery, varying.owner(n)))
				return err
			})
		})
	}
}
