package barrel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func open(t *testing.T, dir string, options Options) *Store {
	t.Helper()
	s, err := Open(dir, options)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// valueOf returns bytes that differ for every seed.
func valueOf(seed uint64, size int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%x,", seed), size/2+1)[:size:size]
}

// A model is what a store should hold.
type model map[key][]byte

func (m model) put(t *testing.T, s *Store, k key, data []byte) {
	t.Helper()
	must(t, s.Put(t.Context(), k.uin, k.kind, data))
	m[k] = data
}

func (m model) verify(t *testing.T, s *Store) {
	t.Helper()
	for k, want := range m {
		if got, err := s.Get(t.Context(), k.uin, k.kind); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%+v = %.12q (%d bytes), %v; want %.12q (%d bytes)", k, got, len(got), err, want, len(want))
		}
	}
	if report, err := s.Check(t.Context(), nil); err != nil || report.Values != len(m) {
		t.Fatalf("Check = %+v, %v; want %d values", report, err, len(m))
	}
}

func fileSizes(t *testing.T, dir string) map[string]int64 {
	t.Helper()
	sizes := map[string]int64{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "lock" {
			return err
		}
		info, err := entry.Info()
		sizes[path] = info.Size()
		return err
	}))
	return sizes
}

func TestBehavesLikeAMap(t *testing.T) {
	for seed := range *seeds {
		random, dir, want := rand.New(rand.NewPCG(seed, 1)), t.TempDir(), model{}
		options := Options{NoSync: true, MaxOpenGroups: 4}
		s := open(t, dir, options)
		uins := []uint32{0, 1, 9_999, 10_000, 10_001, 899_999_999, math.MaxUint32}
		for step := range uint64(500) {
			k := key{uins[random.IntN(len(uins))], []uint8{0, 1, 5, 255}[random.IntN(4)]}
			switch draw := random.IntN(200); {
			case draw == 0:
				must(t, s.Close())
				options.MaxOpenGroups = 3 + random.IntN(8)
				s = open(t, dir, options)
			case draw < 100:
				// Sizes cluster where a value just fits its block, or just does not.
				want.put(t, s, k, valueOf(step, (1024<<random.IntN(5)-blockHeaderSize)*min(1, random.IntN(10))+random.IntN(2)))
			default:
				got, err := s.Get(t.Context(), k.uin, k.kind)
				if data, stored := want[k]; stored && (err != nil || !bytes.Equal(got, data)) || !stored && !errors.Is(err, ErrNotFound) {
					t.Fatalf("seed %d, step %d: %+v gives %d bytes, %v", seed, step, k, len(got), err)
				}
			}
		}
		want.verify(t, s)
	}
}

func TestAGroupHasSixteenFilesAndValuesUpTo16MiB(t *testing.T) {
	dir, want := t.TempDir(), model{}
	s := open(t, dir, Options{NoSync: true})
	for class := range classes {
		want.put(t, s, key{uint32(class), 0}, valueOf(uint64(class), 512<<class))
	}
	want.put(t, s, key{20, 0}, valueOf(20, MaxSize))
	want.put(t, s, key{21, 0}, valueOf(21, 8<<20))
	if err := s.Put(t.Context(), 20, 0, make([]byte, MaxSize+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a byte too many: %v", err)
	}
	want.verify(t, s)
	if files := fileSizes(t, dir); len(files) != 16 {
		t.Errorf("%d files: %v", len(files), files)
	}
}

func TestFreedBlocksAreUsedAgain(t *testing.T) {
	dir, want := t.TempDir(), model{}
	for round := range uint64(6) {
		s := open(t, dir, Options{NoSync: true})
		for uin := range uint32(50) {
			want.put(t, s, key{uin, 0}, valueOf(round, 900<<(round/2%2)))
		}
		want.verify(t, s)
		must(t, s.Close())
	}
	for class := range 2 {
		if size := fileSizes(t, dir)[filepath.Join(groupDir(dir, 0), bucketName(class))]; size == 0 || size > blocksOffset+51*blockSize(class) {
			t.Errorf("%s is %d bytes long for 50 values", bucketName(class), size)
		}
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	s, disk := openSimulated(t, t.TempDir(), Options{MaxOpenGroups: 3})
	var writers sync.WaitGroup
	for writer := range uint32(8) {
		writers.Go(func() {
			for i := range uint32(20) {
				uin := (i*8+writer)/2*11_250_000 + writer
				err := s.Put(t.Context(), uin, 0, valueOf(uint64(uin), 10))
				if got, getErr := s.Get(t.Context(), uin, 0); err != nil || !bytes.Equal(got, valueOf(uint64(uin), 10)) {
					t.Errorf("UIN %d: %q, %v, %v", uin, got, err, getErr)
				}
			}
		})
	}
	writers.Wait()
	must(t, s.Close())
	if disk.mostOpen > 3*2+1 || disk.nowOpen != 0 { // An index and a bucket for each group, and the journal.
		t.Errorf("%d files were open at once, and %d after Close", disk.mostOpen, disk.nowOpen)
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	if _, err := s.Get(t.Context(), 123_456, 1); !errors.Is(err, ErrNotFound) {
		t.Error(err)
	}
	must(t, s.Close())
	if entries, _ := os.ReadDir(dir); len(entries) != 0 {
		t.Errorf("created %v", entries)
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrLocked) {
		t.Errorf("second Open: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Put(cancelled, 1, 1, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled Put: %v", err)
	}
	must(t, s.Put(t.Context(), 1, 1, nil))
	must(t, s.Close())
	if _, err := s.Get(t.Context(), 1, 1); !errors.Is(err, ErrClosed) {
		t.Errorf("Get after Close: %v", err)
	}

	edit(t, filepath.Join(groupDir(dir, 0), indexName), func(raw []byte) []byte {
		raw[4]++
		le.PutUint32(raw[indexHeaderSize-4:], checksum(raw[:indexHeaderSize-4]))
		return raw
	})
	if err := open(t, dir, Options{}).Put(t.Context(), 1, 1, nil); !errors.Is(err, ErrVersion) {
		t.Errorf("newer format: %v", err)
	}
}

func TestBackupWhileWriting(t *testing.T) {
	s, want := open(t, t.TempDir(), Options{NoSync: true}), model{}
	for i := range uint32(60) {
		want.put(t, s, key{100 + i*700, uint8(i % 3)}, valueOf(uint64(i), int(i)*100))
	}
	// Writers and readers share one key. Whatever is read must be one writer's whole value.
	busy := key{7, 0}
	whole := func(data []byte) bool { return bytes.Equal(data, valueOf(uint64(len(data)), len(data))) }
	want.put(t, s, busy, nil)
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for writer := range 3 {
		writers.Go(func() {
			for size := writer; ctx.Err() == nil; size = (size + 301) % 3000 {
				err := s.Put(t.Context(), busy.uin, busy.kind, valueOf(uint64(size), size))
				if got, getErr := s.Get(t.Context(), busy.uin, busy.kind); err != nil || getErr != nil || !whole(got) {
					t.Errorf("%.20q, %v, %v", got, err, getErr)
				}
			}
		})
	}
	var backup bytes.Buffer
	for range 5 {
		backup.Reset()
		if report, err := s.Backup(t.Context(), &backup, nil); err != nil || report.Groups != 5 {
			t.Errorf("Backup = %+v, %v", report, err)
		}
	}
	stop()
	writers.Wait()

	dir := t.TempDir()
	for _, cut := range []int{0, 5, backup.Len() / 2, backup.Len() - blockHeaderSize, backup.Len() - 1} {
		if _, err := Restore(t.Context(), dir, bytes.NewReader(backup.Bytes()[:cut])); err == nil || len(fileSizes(t, filepath.Dir(dir))) != len(fileSizes(t, s.dir)) {
			t.Fatalf("a backup cut to %d bytes was restored, or left files: %v", cut, err)
		}
	}
	_, err := Restore(t.Context(), dir, bytes.NewReader(backup.Bytes()))
	must(t, err)
	if _, err := Restore(t.Context(), dir, &backup); err == nil {
		t.Error("Restore replaced a store")
	}
	restored := open(t, dir, Options{})
	if want[busy], err = restored.Get(t.Context(), busy.uin, busy.kind); err != nil || !whole(want[busy]) {
		t.Errorf("the busy value was restored as %.20q, %v", want[busy], err)
	}
	want.verify(t, restored)
}
