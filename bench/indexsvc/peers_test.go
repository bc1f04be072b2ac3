package indexsvc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	bolt "go.etcd.io/bbolt"

	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/index"
)

// cacheBytes is for IndexServer and for Pebble. It holds a sixth of the data.
const cacheBytes = 64 << 20

type store interface {
	Put(ctx context.Context, uin uint32, kind uint8, data []byte) error
	Get(ctx context.Context, uin uint32, kind uint8) ([]byte, error)
	Close() error
}

var openers = map[string]func(dir string, sync bool) (store, error){
	"barrel": func(dir string, sync bool) (store, error) { return barrel.Open(dir, barrel.Options{NoSync: !sync}) },
	"indexserver": func(dir string, sync bool) (store, error) {
		storage, err := index.Open(dir, index.Options{Options: barrel.Options{NoSync: !sync}, CacheBytes: cacheBytes})
		return indexStore{storage}, err
	},
	"bbolt": func(dir string, sync bool) (store, error) {
		db, err := bolt.Open(filepath.Join(dir, "db"), 0o600, &bolt.Options{NoSync: !sync, NoGrowSync: !sync, NoFreelistSync: true, FreelistType: bolt.FreelistMapType})
		return boltStore{db}, err
	},
	"pebble": func(dir string, sync bool) (store, error) {
		options := &pebble.Options{CacheSize: cacheBytes, MemTableSize: 32 << 20, Logger: silent{pebble.DefaultLogger}}
		options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
		db, err := pebble.Open(dir, options)
		return pebbleStore{db, &pebble.WriteOptions{Sync: sync}}, err
	},
	"files-in-place":   func(dir string, sync bool) (store, error) { return fileStore{dir, sync}, nil },
	"files-crash-safe": func(dir string, sync bool) (store, error) { return safeFileStore{fileStore{dir, sync}}, nil },
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func keyOf(uin uint32, kind uint8) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uin), kind)
}

// An indexStore pays for a copy of each value, since Storage keeps the one that it is given.
type indexStore struct{ *index.Storage }

func (s indexStore) Put(ctx context.Context, uin uint32, kind uint8, data []byte) error {
	return s.Storage.Put(ctx, uin, kind, bytes.Clone(data))
}

type boltStore struct{ *bolt.DB }

func (s boltStore) Put(_ context.Context, uin uint32, kind uint8, data []byte) error {
	return s.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte("v"))
		if err != nil {
			return err
		}
		return bucket.Put(keyOf(uin, kind), data)
	})
}

func (s boltStore) Get(_ context.Context, uin uint32, kind uint8) (data []byte, err error) {
	err = s.View(func(tx *bolt.Tx) error {
		data = bytes.Clone(tx.Bucket([]byte("v")).Get(keyOf(uin, kind)))
		return nil
	})
	return data, err
}

// fillFrom takes a thousand values per transaction, only to make the set-up quick.
func (s boltStore) fillFrom(first uint32, valueOf func(uint32) []byte) error {
	if first%1000 != 0 {
		return nil
	}
	return s.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte("v"))
		for uin := first; uin < first+1000 && err == nil; uin++ {
			err = bucket.Put(keyOf(uin, 0), valueOf(uin))
		}
		return err
	})
}

type pebbleStore struct {
	*pebble.DB
	write *pebble.WriteOptions
}

type silent struct{ pebble.Logger }

func (silent) Infof(string, ...any) {}

func (s pebbleStore) Put(_ context.Context, uin uint32, kind uint8, data []byte) error {
	return s.Set(keyOf(uin, kind), data, s.write)
}

func (s pebbleStore) Get(_ context.Context, uin uint32, kind uint8) ([]byte, error) {
	data, closer, err := s.DB.Get(keyOf(uin, kind))
	if err != nil {
		return nil, err
	}
	return bytes.Clone(data), closer.Close()
}

// A fileStore keeps one file per user and kind. It overwrites in place, which is its fastest way to
// write, though a crash in the middle would tear a value.
type fileStore struct {
	dir  string
	sync bool
}

func (s fileStore) path(uin uint32, kind uint8) string {
	return fmt.Sprintf("%s/%d/%d.%d", s.dir, uin/barrel.GroupSize, uin, kind)
}

func (s fileStore) Put(_ context.Context, uin uint32, kind uint8, data []byte) error {
	path := s.path(uin, kind)
	if uin%barrel.GroupSize == 0 {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Truncate(int64(len(data)))); err == nil && s.sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (s fileStore) Get(_ context.Context, uin uint32, kind uint8) ([]byte, error) {
	return os.ReadFile(s.path(uin, kind))
}

func (fileStore) Close() error { return nil }

// A safeFileStore makes the block store's promise with files: a crash leaves the old value or the new,
// and an acknowledged write is never lost. That takes a new file, a rename, and a sync of each.
type safeFileStore struct{ fileStore }

func (s safeFileStore) Put(_ context.Context, uin uint32, kind uint8, data []byte) error {
	path := s.path(uin, kind)
	draft, err := os.CreateTemp(filepath.Dir(path), "draft")
	if err != nil {
		return err
	}
	if _, err = draft.Write(data); err == nil && s.sync {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil || !s.sync {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
