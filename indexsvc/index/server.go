package index

import (
	"context"
	"errors"
	"slices"

	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/tracker"
)

// A Server reads and changes rows in a Storage.
type Server struct {
	Storage *Storage
	Table   *Table
}

// Get returns a user's rows of one kind, oldest first.
func (s *Server) Get(ctx context.Context, uin uint32, kindName string) (rows []Row, err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	k, r, err := s.read(ctx, uin, kindName)
	if err != nil {
		return nil, err
	}
	return k.decodeRows(ctx, r.rows)
}

// Row returns one row.
func (s *Server) Row(ctx context.Context, uin uint32, kindName string, id int64) (Row, error) {
	defer tracker.TimeTrack(&ctx).End() // A missing row is no failure, and Storage counts its own.
	k, r, err := s.read(ctx, uin, kindName)
	if err != nil {
		return nil, err
	}
	row := r.find(id)
	if row == nil {
		return nil, rpc.ErrNotFound
	}
	return k.decode(*row)
}

func (s *Server) read(ctx context.Context, uin uint32, kindName string) (*kind, record, error) {
	k, err := s.kind(kindName)
	if err != nil {
		return nil, record{}, err
	}
	value, err := s.Storage.Get(ctx, uin, k.number)
	if err != nil {
		return nil, record{}, err
	}
	r, err := parseRecord(value)
	return k, r, err
}

func (k *kind) decodeRows(ctx context.Context, stored []storedRow) (rows []Row, err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	rows = make([]Row, len(stored))
	for i := 0; err == nil && i < len(rows); i++ {
		rows[i], err = k.decode(stored[i])
	}
	return rows, err
}

// Add appends a row and returns its id.
func (s *Server) Add(ctx context.Context, uin uint32, kindName string, row Row) (id int64, err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	err = s.update(ctx, uin, kindName, func(k *kind, r *record) error {
		fields, err := k.merge(nil, row)
		r.lastID++
		r.rows, id = append(r.rows, storedRow{r.lastID, fields}), int64(r.lastID)
		return err
	})
	return id, err
}

// Set changes the given fields of a row and keeps its others.
func (s *Server) Set(ctx context.Context, uin uint32, kindName string, id int64, changes Row) (err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	return s.update(ctx, uin, kindName, func(k *kind, r *record) (err error) {
		row := r.find(id)
		if row == nil {
			return rpc.ErrNotFound
		}
		row.fields, err = k.merge(row.fields, changes)
		return err
	})
}

// Remove deletes those of the rows that exist.
func (s *Server) Remove(ctx context.Context, uin uint32, kindName string, ids ...int64) (err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	ids = slices.Sorted(slices.Values(ids))
	return s.update(ctx, uin, kindName, func(_ *kind, r *record) error {
		r.rows = slices.DeleteFunc(r.rows, func(row storedRow) bool {
			_, found := slices.BinarySearch(ids, int64(row.id))
			return found
		})
		return nil
	})
}

func (s *Server) update(ctx context.Context, uin uint32, kindName string, change func(*kind, *record) error) error {
	k, err := s.kind(kindName)
	if err != nil {
		return err
	}
	err = s.Storage.Update(ctx, uin, k.number, func(value []byte) ([]byte, error) {
		r, err := parseRecord(value)
		if err == nil {
			err = change(k, &r)
		}
		if err != nil {
			return nil, err
		}
		return r.encode(), nil
	})
	if errors.Is(err, barrel.ErrTooLarge) {
		return rpc.Refuse("one user's %s can hold at most 16 MiB; remove some first", k.name)
	}
	return err
}

func (s *Server) kind(name string) (*kind, error) {
	if k := s.Table.kinds[name]; k != nil {
		return k, nil
	}
	return nil, rpc.Refuse("the field table has no kind %q", name)
}
