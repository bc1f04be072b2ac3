package barrel

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
)

// A journal makes small blocks durable. Writers that wait together share one flush of one file,
// whichever buckets they wrote to. It holds copies only, and is read only after a crash.
//
// Its two files are filled in turn. While one fills, the other is retired: its buckets are synced,
// and it is marked empty. The older file is always retired first, so what is left to replay is
// every write since some moment, in order.
type journal struct {
	dir    string
	volume volume
	limit  int64 // A file is full at this size.

	mu        sync.Mutex
	gathering *batch // Nil if no writer waits for its turn to flush.

	flushing   sync.Mutex // Guards the rest.
	generation uint64     // Of the file that is being filled. It starts at random, so leftovers never match.
	files      [2]journalFile
	retiring   sync.WaitGroup // Owns the file that is not being filled.
}

type journalFile struct {
	file      file // Nil until it is needed.
	used      int64
	allocated int64
	unsynced  map[bucketID]bool // Empty once the file is retired.
	failure   error             // Of a sync. The system may have dropped the pages, so only a replay can make up for it.
}

type bucketID struct {
	group uint32
	class int
}

// A batch is the blocks that one flush makes durable.
type batch struct {
	raw     []byte
	buckets []bucketID
	flushed sync.WaitGroup
	err     error
}

const (
	journalLimit = 8 << 20
	// A file grows in steps, because a flush that changes its size costs several that do not.
	journalStep = 256 << 10
	// Larger blocks are synced in their bucket: writing them twice would cost more than a flush.
	maxJournaledClass = 6
)

func newJournal(dir string, volume volume) *journal {
	return &journal{dir: dir, volume: volume, limit: journalLimit, generation: rand.Uint64() >> 1}
}

func (j *journal) path(number uint64) string {
	return filepath.Join(j.dir, fmt.Sprint("journal.", number%2))
}

// add returns once the copy of a block, which is already in its bucket, is on disk.
// The first writer of a batch flushes it, as soon as the batch before is done.
func (j *journal) add(bucket bucketID, block uint32, content []byte) error {
	j.mu.Lock()
	b, first := j.gathering, j.gathering == nil
	var buffer *[]byte
	if first {
		buffer = buffers.Get().(*[]byte)
		b = &batch{raw: append((*buffer)[:0], make([]byte, batchHeaderSize)...)}
		b.flushed.Add(1)
		j.gathering = b
	}
	b.raw, b.buckets = append(le.AppendUint32(b.raw, block), content...), append(b.buckets, bucket)
	j.mu.Unlock()
	if !first {
		b.flushed.Wait()
		return b.err
	}

	defer b.flushed.Done()
	j.flushing.Lock()
	defer j.flushing.Unlock()
	j.mu.Lock()
	j.gathering = nil
	j.mu.Unlock()
	b.err = j.flush(b)
	*buffer = b.raw
	recycle(buffer)
	return b.err
}

// flush leaves a batch that failed to be overwritten by the next.
func (j *journal) flush(b *batch) error {
	if j.current().used >= j.limit {
		if err := j.turn(); err != nil {
			return err
		}
	}
	f := j.current()
	if err := j.create(f); err != nil {
		return err
	}
	sealBatch(b.raw, j.generation)
	raw, end := b.raw, f.used+int64(len(b.raw))
	if end > f.allocated {
		raw = append(raw, make([]byte, min(journalStep, j.limit))...)
	}
	for _, bucket := range b.buckets {
		f.unsynced[bucket] = true
	}
	if err := f.write(raw, f.used); err != nil {
		// Keep a replay from bringing out the refused values, if the disk still lets us.
		_ = writeAt(f.file, make([]byte, batchHeaderSize), f.used)
		return err
	}
	f.used, f.allocated = end, max(f.allocated, f.used+int64(len(raw)))
	return nil
}

func (f *journalFile) write(raw []byte, offset int64) error {
	if err := writeAt(f.file, raw, offset); err != nil {
		return err
	}
	return f.file.Sync()
}

func (j *journal) current() *journalFile  { return &j.files[j.generation%2] }
func (j *journal) previous() *journalFile { return &j.files[(j.generation+1)%2] }

func (j *journal) create(f *journalFile) error {
	if f.file != nil {
		return nil
	}
	created, err := j.volume.open(j.path(j.generation), true)
	if err != nil {
		return err
	}
	info, err := created.Stat()
	if err = errors.Join(err, j.volume.syncDir(j.dir)); err != nil {
		return errors.Join(err, created.Close())
	}
	*f = journalFile{file: created, allocated: info.Size(), unsynced: map[bucketID]bool{}}
	return nil
}

// turn goes on to the other file, and retires the full one in the background.
func (j *journal) turn() error {
	j.retiring.Wait()
	if err := j.retire(j.previous()); err != nil {
		return err
	}
	full := j.current()
	j.generation++
	j.retiring.Go(func() { _ = j.retire(full) }) // The next turn tries again, and reports the error.
	return nil
}

func (j *journal) retire(f *journalFile) error {
	if len(f.unsynced) == 0 || f.failure != nil {
		return f.failure
	}
	for id := range f.unsynced {
		bucket, err := j.openBucket(id)
		if err != nil {
			return err
		}
		if bucket == nil {
			continue
		}
		if err := errors.Join(bucket.Sync(), bucket.Close()); err != nil {
			f.failure = fmt.Errorf("writes are refused until the store is opened again: %w", err)
			return f.failure
		}
	}
	if err := f.write(make([]byte, batchHeaderSize), 0); err != nil {
		return err
	}
	f.used = 0
	clear(f.unsynced)
	return nil
}

// openBucket does not use the group's own file, since the group may have been closed.
// A bucket that somebody removed is nil; reading its values reports the damage.
func (j *journal) openBucket(id bucketID) (file, error) {
	return j.volume.open(filepath.Join(groupDir(j.dir, id.group), bucketName(id.class)), false)
}

// close must be the only call under way. After an error, the next replay makes up for it.
func (j *journal) close() error {
	j.retiring.Wait()
	err := j.retire(j.previous())
	if err == nil {
		err = j.retire(j.current())
	}
	return errors.Join(err, j.closeFiles())
}

func (j *journal) closeFiles() (err error) {
	for _, f := range j.files {
		if f.file != nil {
			err = errors.Join(err, f.file.Close())
		}
	}
	j.files = [2]journalFile{}
	return err
}
