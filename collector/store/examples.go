package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// An Example is one real request, and where it ran.
type Example struct {
	timing.Source
	timing.Example

	filed    int64 // The end of its Window's slot.
	fromOTLP bool
}

// An exampleKey names a place for one example: the longest of the whole fleet.
type exampleKey struct {
	route  string
	reason timing.Reason
	minute int64
}

// thinning says, for examples of at least an age, in what period one is kept for each route and reason.
var thinning = []struct{ age, period time.Duration }{{time.Hour, time.Hour}, {2 * day, day}}

func (e *Example) key() exampleKey { return exampleKey{e.Route, e.Reason, (e.filed - 1) / 60} }

func (s *streamHead) offerExample(e Example) {
	if kept := s.examples[e.key()]; kept == nil || e.Duration > kept.Duration {
		kept := e
		kept.Spans, kept.Attributes = slices.Clone(e.Spans), slices.Clone(e.Attributes)
		s.examples[e.key()] = &kept
	}
}

func writeExamples(tx *sql.Tx, stream int64, examples map[exampleKey]*Example) (err error) {
	if len(examples) == 0 {
		return nil
	}
	upsert, err := tx.Prepare(`INSERT INTO examples (stream, route, reason, minute, filed, duration_ns, version, host, trace, size, data)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
		ON CONFLICT DO UPDATE SET (filed, duration_ns, version, host, trace, size, data) = (?5, ?6, ?7, ?8, ?9, ?10, ?11) WHERE duration_ns < ?6`)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, upsert.Close()) }()
	for key, e := range examples {
		data := e.Append(nil)
		// The size includes the other columns and the indexes.
		size := len(data) + 2*len(e.Route) + 2*len(e.TraceID) + len(e.Version) + len(e.Host) + 110
		if _, err := upsert.Exec(stream, key.route, key.reason, key.minute, e.filed, int64(e.Duration), e.Version, e.Host, e.TraceID, size, data); err != nil {
			return err
		}
	}
	return nil
}

// An ExampleFilter says which examples to read.
type ExampleFilter struct {
	Filter
	Range
	TraceID string          // Empty for any.
	Reasons []timing.Reason // Empty for all.
	Limit   int             // The most examples for each reason. The longest come first.
}

// Examples returns example requests, the longest first.
func (s *Store) Examples(ctx context.Context, f ExampleFilter) ([]Example, error) {
	during := interval{f.From.Unix(), slotEnd(ceilSecond(f.To))}
	if len(f.Reasons) == 0 {
		f.Reasons = []timing.Reason{timing.Slowest, timing.Failure, timing.Stuck}
	}
	type place struct {
		streamKey
		exampleKey
	}
	found := map[place]Example{}
	offer := func(e Example) {
		at := place{streamKey{e.Service, e.Environment}, e.key()}
		if kept, ok := found[at]; !ok || e.Duration > kept.Duration {
			found[at] = e
		}
	}
	err := s.read(ctx, func(h *head) {
		for key, stream := range h.streams {
			if !f.matchesStream(key) {
				continue
			}
			for _, e := range stream.examples {
				if during.start < e.filed && e.filed <= during.end && f.matchesVersion(e.Version) && slices.Contains(f.Reasons, e.Reason) &&
					(f.Name == "" || f.Name == e.Route) && (f.TraceID == "" || f.TraceID == e.TraceID) {
					offer(*e)
				}
			}
		}
	}, func(tx *sql.Tx) error { return readExamples(tx, f, during, offer) })
	return LongestExamples(slices.Collect(maps.Values(found)), f.Limit), err
}

// LongestExamples sorts examples, the longest first, and keeps up to limit for each reason.
func LongestExamples(examples []Example, limit int) []Example {
	slices.SortFunc(examples, func(a, b Example) int {
		return cmp.Or(cmp.Compare(b.Duration, a.Duration), b.Start.Compare(a.Start), cmp.Compare(a.Route, b.Route), cmp.Compare(a.Reason, b.Reason))
	})
	counts := map[timing.Reason]int{}
	return slices.DeleteFunc(examples, func(e Example) bool {
		counts[e.Reason]++
		return counts[e.Reason] > limit
	})
}

func readExamples(tx *sql.Tx, f ExampleFilter, during interval, visit func(Example)) error {
	// Only the comparisons that apply are made, so that an index alone can rank the examples of a whole service.
	from, narrow := "streams s CROSS JOIN examples e INDEXED BY examples_by_reason", ""
	if f.Version != "" {
		narrow += " AND version = ?3"
	}
	if f.Name != "" {
		from, narrow = "streams s CROSS JOIN examples e INDEXED BY sqlite_autoindex_examples_1", narrow+" AND route = ?6"
	}
	if f.TraceID != "" {
		from, narrow = "examples e INDEXED BY examples_by_trace CROSS JOIN streams s", narrow+" AND trace = ?7 AND trace != ''"
	}
	query := `SELECT service, environment, version, host, filed, data FROM (
		SELECT e.id FROM ` + from + ` ON e.stream = s.id
		WHERE ?1 IN ('', service) AND ?2 IN ('', environment) AND reason = ?8
		AND minute BETWEEN ?4 / 60 AND ?5 / 60 AND filed > ?4 AND filed <= ?5` + narrow + `
		ORDER BY duration_ns DESC LIMIT ?9
	) longest CROSS JOIN examples e ON e.id = longest.id CROSS JOIN streams s ON s.id = e.stream`
	var e Example
	var data sql.RawBytes
	for _, reason := range f.Reasons {
		args := []any{f.Service, f.Environment, f.Version, during.start, during.end, f.Name, f.TraceID, reason, max(f.Limit, 0)}
		err := eachRow(tx, query, args, []any{&e.Service, &e.Environment, &e.Version, &e.Host, &e.filed, &data}, func() (err error) {
			if e.Example, err = timing.DecodeExample(data); err != nil {
				return fmt.Errorf("%w: an example of %s: %w", ErrDamaged, e.Service, err)
			}
			visit(e)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// thinExamples keeps fewer examples as they age, and none past the quarter-hour tier.
func (s *Store) thinExamples(ctx context.Context, now time.Time) error {
	const streamExamples = "FROM streams s CROSS JOIN examples e ON e.stream = s.id"
	if err := s.deleteInBatches(ctx, "examples", "SELECT e.id "+streamExamples+" WHERE minute < ?", s.cuts.until[QuarterTier]/60); err != nil {
		return err
	}
	for _, rule := range thinning {
		period := int64(rule.period / time.Minute)
		until := floorTo(now.Add(-rule.age).Unix()/60, period)
		since := floorTo(s.lastTidied.Add(-rule.age).Unix()/60, period)
		// The ranking reads many rows, so it runs where it keeps no push waiting.
		var ids string
		err := s.db.view(ctx, func(tx *sql.Tx) error {
			return tx.QueryRow(`SELECT json_group_array(id) FROM (
				SELECT e.id, row_number() OVER (PARTITION BY stream, route, reason, minute / ?3 ORDER BY duration_ns DESC) AS rank
				`+streamExamples+` WHERE minute >= ?1 AND minute < ?2) WHERE rank > 1`, since, until, period).Scan(&ids)
		})
		if err == nil && ids != "[]" {
			err = s.deleteInBatches(ctx, "examples", "SELECT e.id FROM json_each(?) j CROSS JOIN examples e ON e.id = j.value", ids)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// capExamples takes the oldest examples from the service that has the most, until all fit their budget.
func (s *Store) capExamples(ctx context.Context) error {
	for {
		var stream, excess int64
		err := s.db.view(ctx, func(tx *sql.Tx) error {
			return tx.QueryRow("SELECT id, sum(example_bytes) OVER () - ? FROM streams ORDER BY example_bytes DESC LIMIT 1",
				s.options.MaxExamplesMiB*mib).Scan(&stream, &excess)
		})
		if err != nil || excess <= 0 {
			return err
		}
		// A tenth at a time, so that services of equal size lose equally.
		err = s.db.update(ctx, func(tx *sql.Tx) error {
			result, err := tx.Exec(`DELETE FROM examples WHERE id IN (
				SELECT id FROM (
					SELECT id, sum(size) OVER (ORDER BY minute, id) - size AS before
					FROM (SELECT id, minute, size FROM examples WHERE stream = ?1 ORDER BY minute LIMIT ?3)
				) WHERE before <= min(?2, (SELECT example_bytes / 10 FROM streams WHERE id = ?1)))`, stream, excess, deleteBatch)
			if err != nil {
				return err
			}
			if deleted, err := result.RowsAffected(); err != nil || deleted > 0 {
				return err
			}
			return fmt.Errorf("%w: it counts examples that it does not have", ErrDamaged)
		})
		if err != nil {
			return err
		}
	}
}
