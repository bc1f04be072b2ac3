package barrel

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/timetrack/timetrack/indexsvc/internal/disk"
	"github.com/timetrack/timetrack/tracker"
)

// A backup is backupMagic, each value as in its block, and a last header with sequence zero
// whose UIN and data checksum fields hold the low and high half of the number of values.
const backupMagic = "BRLK\x01\x00\x00\x00"

func backupEnd(values int) blockHeader {
	return blockHeader{key: key{uin: uint32(values)}, dataSum: uint32(uint64(values) >> 32)}
}

// Backup writes every value to w while the store is in use. Each group is copied under its lock, so it
// is consistent in itself and its users wait for w meanwhile: give it a local file.
//
// Damaged values are left out. The backup is then still whole, the Report lists them,
// and the error is [ErrCorrupt].
func (s *Store) Backup(ctx context.Context, w io.Writer, progress Progress) (Report, error) {
	defer tracker.TimeTrack(&ctx).End()
	out := bufio.NewWriterSize(w, 256<<10)
	_, _ = out.WriteString(backupMagic) // The writer keeps its first error for Flush.
	report, err := s.walk(ctx, progress, func(block []byte) error {
		_, err := out.Write(block)
		return err
	})
	if err != nil && !errors.Is(err, ErrCorrupt) {
		return report, err
	}
	_, _ = out.Write(backupEnd(report.Values).append(nil))
	if err := out.Flush(); err != nil {
		return report, fmt.Errorf("barrel: %w", err)
	}
	return report, err
}

// Restore makes a new store in dir, which must be missing or empty, from what [Store.Backup] wrote.
// The store appears only once it is whole and on disk.
func Restore(ctx context.Context, dir string, backup io.Reader) (report Report, err error) {
	dir = filepath.Clean(dir)
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return report, fmt.Errorf("barrel: %s is not empty; move it aside first", dir)
	}
	parent := filepath.Dir(dir)
	if err := disk.MakeDir(parent, true); err != nil {
		return report, err
	}
	staging, err := os.MkdirTemp(parent, ".restoring-*")
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	s, err := Open(staging, Options{NoSync: true})
	if err != nil {
		return report, err
	}
	report, err = s.fill(ctx, bufio.NewReaderSize(backup, 256<<10))
	if err = errors.Join(err, s.Close()); err != nil {
		return report, err
	}
	if err := filepath.WalkDir(staging, syncEntry); err != nil {
		return report, err
	}
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		_ = os.Remove(dir) // Rename says so if the folder is still in the way.
	}
	if err := os.Rename(staging, dir); err != nil {
		return report, err
	}
	return report, disk.SyncDir(parent)
}

func (s *Store) fill(ctx context.Context, backup io.Reader) (report Report, err error) {
	raw := make([]byte, blockHeaderSize)
	if _, err := io.ReadFull(backup, raw[:len(backupMagic)]); err != nil || string(raw[:len(backupMagic)]) != backupMagic {
		return report, errors.Join(errors.New("barrel: this is not a backup, or is one in a newer format"), err)
	}
	damaged := func(cause any) error {
		return fmt.Errorf("barrel: the backup, after %d values: %w: %v", report.Values, ErrCorrupt, cause)
	}
	groups := map[uint32]bool{}
	var data []byte
	for {
		if _, err := io.ReadFull(backup, raw); err != nil {
			return report, damaged(err)
		}
		header, ok := parseBlockHeader(raw)
		if ok && header == backupEnd(report.Values) {
			report.Groups = len(groups)
			return report, nil
		}
		if !ok || header.sequence == 0 {
			return report, damaged("a header is wrong")
		}
		data = slices.Grow(data[:0], int(header.size))[:header.size]
		if _, err := io.ReadFull(backup, data); err != nil {
			return report, damaged(err)
		}
		if checksum(data) != header.dataSum {
			return report, damaged("a value fails its checksum")
		}
		if err := s.Put(ctx, header.uin, header.kind, data); err != nil {
			return report, err
		}
		groups[header.uin/GroupSize] = true
		report.Values++
		report.Bytes += int64(len(data))
	}
}

func syncEntry(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	if entry.IsDir() {
		return disk.SyncDir(path)
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
