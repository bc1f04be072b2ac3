package barrel

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// TestPowerFailureWhileTheJournalTurns has writers share flushes of a journal that holds a few values only.
// Their blocks are used again all the time, so a replay out of order, or of half a file, would show.
func TestPowerFailureWhileTheJournalTurns(t *testing.T) {
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 5))
		s, disk := openSimulated(t, t.TempDir(), Options{})
		s.journal.limit = 3000
		firstGeneration := s.journal.generation
		var mu sync.Mutex
		var acknowledged [writers]int
		var crashes []string
		var wants [][writers]int
		disk.before = func() error {
			mu.Lock()
			defer mu.Unlock()
			if random.IntN(8) == 0 {
				crashes, wants = append(crashes, disk.afterPowerFailure(t, random)), append(wants, acknowledged)
			}
			return nil
		}
		var running sync.WaitGroup
		for writer := range uint32(writers) {
			running.Go(func() {
				for version := 1; version <= 12; version++ {
					if err := s.Put(t.Context(), writer*4000, 0, versionOf(writer*4000, version)); err != nil {
						t.Error(err)
					}
					mu.Lock()
					acknowledged[writer] = version
					mu.Unlock()
				}
			})
		}
		running.Wait()
		must(t, s.Close())
		if turns := s.journal.generation - firstGeneration; turns < 4 {
			t.Fatalf("the journal turned %d times", turns)
		}
		for i, dir := range crashes {
			recovered := open(t, dir, Options{NoSync: true})
			for writer, want := range wants[i] {
				if got := storedVersion(t, recovered, uint32(writer)*4000); got < want {
					t.Fatalf("seed %d: writer %d has version %d, but %d was acknowledged", seed, writer, got, want)
				}
			}
			_, err := recovered.Check(t.Context(), nil)
			must(t, errors.Join(err, recovered.Close()))
		}
	}
}

// With both files in use, the newer one must be replayed last, whichever of the two it is.
func TestReplayKeepsTheOrderOfWrites(t *testing.T) {
	for generation := range uint64(2) {
		s, disk := openSimulated(t, t.TempDir(), Options{})
		s.journal.generation = 10 + generation
		want := model{}
		want.put(t, s, key{1, 0}, valueOf(1, 100))
		want.put(t, s, key{1, 0}, valueOf(2, 100))
		s.journal.generation++                     // A turn whose retiring has not begun.
		want.put(t, s, key{2, 0}, valueOf(3, 100)) // It takes the first value's block.
		for seed := range uint64(4) {
			want.verify(t, open(t, disk.afterPowerFailure(t, rand.New(rand.NewPCG(seed, 6))), Options{NoSync: true}))
		}
	}
}

// A file that is used again still holds its old batches behind the new ones.
func TestReplayStopsAtAnEarlierTurn(t *testing.T) {
	s, disk := openSimulated(t, t.TempDir(), Options{})
	want := model{}
	for step := range uint64(4) {
		want.put(t, s, key{1, 0}, valueOf(step, 100)) // Two blocks are used in turn.
	}
	must(t, errors.Join(s.journal.turn(), s.journal.turn()))
	s.journal.retiring.Wait()
	want.put(t, s, key{1, 0}, valueOf(9, 100))
	disk.files[filepath.Join(groupDir(s.dir, 0), bucketName(0))].pending = nil
	want.verify(t, open(t, disk.afterPowerFailure(t, rand.New(rand.NewPCG(1, 8))), Options{NoSync: true}))
}

func TestLargeValuesAreDurableWithoutTheJournal(t *testing.T) {
	s, disk := openSimulated(t, t.TempDir(), Options{})
	want := model{}
	want.put(t, s, key{1, 0}, valueOf(1, 1024<<maxJournaledClass))
	if journals, _ := filepath.Glob(filepath.Join(s.dir, "journal.*")); len(journals) > 0 {
		t.Errorf("the value was written twice: %v", journals)
	}
	for _, content := range disk.files {
		content.pending = nil
	}
	want.verify(t, open(t, disk.afterPowerFailure(t, nil), Options{NoSync: true}))
}

// After a failed sync the system may drop the pages and report success the next time.
func TestAFailedSyncKeepsTheJournal(t *testing.T) {
	s, disk := openSimulated(t, t.TempDir(), Options{})
	want := model{}
	want.put(t, s, key{1, 0}, valueOf(1, 100))
	disk.before = func() error { return syscall.EIO }
	must(t, s.journal.turn())
	s.journal.retiring.Wait()
	disk.before = func() error { return nil }
	disk.files[filepath.Join(groupDir(s.dir, 0), bucketName(0))].pending = nil

	s.journal.limit = 1
	want.put(t, s, key{2, 0}, valueOf(2, 100))
	if err := s.Put(t.Context(), 3, 0, nil); !errors.Is(err, syscall.EIO) {
		t.Errorf("with both files full: %v", err)
	}
	if err := s.Close(); !errors.Is(err, syscall.EIO) {
		t.Errorf("Close: %v", err)
	}
	want.verify(t, open(t, disk.afterPowerFailure(t, rand.New(rand.NewPCG(1, 7))), Options{NoSync: true}))
}

// FuzzJournal overwrites any stretch of a journal that a killed process left. The buckets hold every value,
// and the replay must leave them so.
func FuzzJournal(f *testing.F) {
	f.Add(uint16(batchHeaderSize+2), []byte{1})
	f.Add(uint16(400), []byte{0xff})
	f.Fuzz(func(t *testing.T, offset uint16, garbage []byte) {
		s, _ := openSimulated(t, t.TempDir(), Options{})
		want := model{}
		for step := range uint32(6) {
			want.put(t, s, key{step % 3, 0}, valueOf(uint64(step), 100))
		}
		path := s.journal.path(s.journal.generation)
		kill(t, s)
		raw, err := os.ReadFile(path)
		must(t, err)
		copy(raw[offset%1000:], garbage)
		must(t, os.WriteFile(path, raw, 0o600))
		recovered := open(t, s.dir, Options{NoSync: true})
		for k, data := range want {
			if got, err := recovered.Get(t.Context(), k.uin, k.kind); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%+v = %.12q, %v", k, got, err)
			}
		}
	})
}
