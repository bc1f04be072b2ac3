package store

import (
	"context"
	"database/sql"
	"errors"
)

// State is a small durable key-value store, for alert state, the mail outbox and the like.
// It belongs to one collector, and is part of its backups.
type State struct{ db *database }

// State returns the store's key-value part.
func (s *Store) State() *State { return &State{s.db} }

// Update runs do in a transaction, which is durable once Update returns nil, and undone if do fails.
// Pushes wait meanwhile, so do must be brief, and must use the store through tx alone.
func (s *State) Update(ctx context.Context, do func(tx *Tx) error) error {
	return s.db.update(ctx, func(tx *sql.Tx) error { return do(&Tx{tx: tx, writable: true}) })
}

// View runs do on a snapshot that it cannot change.
func (s *State) View(ctx context.Context, do func(tx *Tx) error) error {
	return s.db.view(ctx, func(tx *sql.Tx) error { return do(&Tx{tx: tx}) })
}

// A Tx reads and writes State. It is valid until the function that received it returns.
type Tx struct {
	tx       *sql.Tx
	writable bool
}

// Get returns the value of a key, or nil if there is none.
func (t *Tx) Get(bucket, key string) ([]byte, error) {
	var value []byte
	err := t.tx.QueryRow("SELECT value FROM state WHERE bucket = ? AND key = ?", bucket, key).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return append([]byte{}, value...), err
}

// Each calls visit for the keys of a bucket that begin with prefix, in order. To change keys, collect them first.
func (t *Tx) Each(bucket, prefix string, visit func(key string, value []byte) error) error {
	var key string
	var value []byte
	return eachRow(t.tx, "SELECT key, value FROM state WHERE bucket = ? AND key >= ? AND key < ? ORDER BY key",
		[]any{bucket, prefix, prefix + "\xff"}, []any{&key, &value}, func() error { return visit(key, value) })
}

// Put sets the value of a key.
func (t *Tx) Put(bucket, key string, value []byte) error {
	return t.exec("INSERT OR REPLACE INTO state VALUES (?, ?, coalesce(?, x''))", bucket, key, value)
}

// Delete removes a key, if it exists.
func (t *Tx) Delete(bucket, key string) error {
	return t.exec("DELETE FROM state WHERE bucket = ? AND key = ?", bucket, key)
}

func (t *Tx) exec(statement string, args ...any) error {
	if !t.writable {
		return errors.New("state cannot be changed inside View")
	}
	_, err := t.tx.Exec(statement, args...)
	return err
}
