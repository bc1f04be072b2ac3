package barrel

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

var seeds = flag.Uint64("seeds", 2, "how many random histories each crash test goes through")

func randomKey(random *rand.Rand) key {
	return key{random.Uint32N(2)*GroupSize + random.Uint32N(3), uint8(random.IntN(2))}
}

// TestPowerFailureAtEveryStep cuts the power before each write and sync of a history that
// also has evictions, clean restarts and killed processes.
func TestPowerFailureAtEveryStep(t *testing.T) {
	for seed := range *seeds {
		random, acknowledged := rand.New(rand.NewPCG(seed, 2)), model{}
		options := Options{MaxOpenGroups: 1 + int(seed%2)}
		s, disk := openSimulated(t, t.TempDir(), options)
		var pendingKey key
		var pending []byte
		cutPower := func() error {
			recovered, want := open(t, disk.afterPowerFailure(t, random), Options{NoSync: true}), maps.Clone(acknowledged)
			if got, err := recovered.Get(t.Context(), pendingKey.uin, pendingKey.kind); err == nil && bytes.Equal(got, pending) {
				want[pendingKey] = pending
			}
			want.put(t, recovered, key{5, 0}, valueOf(5, 700)) // It must not land on a block in use.
			want.verify(t, recovered)
			must(t, recovered.Close())
			return os.RemoveAll(recovered.dir)
		}
		disk.before = cutPower
		for step := range uint64(16) {
			pendingKey, pending = randomKey(random), valueOf(step, 10+random.IntN(1500))
			acknowledged.put(t, s, pendingKey, pending)
			switch random.IntN(10) {
			case 0:
				must(t, s.Close())
				s = disk.openStore(t, options)
			case 1:
				kill(t, s)
				s = disk.openStore(t, options)
			}
		}
		must(t, s.Close())
		must(t, cutPower())
	}
}

// kill leaves a store's files as the end of its process would.
func kill(t *testing.T, s *Store) {
	for _, g := range s.groups {
		g.unsaved = false
	}
	if s.journal != nil {
		s.journal.retiring.Wait()
		must(t, s.journal.closeFiles())
	}
	must(t, s.Close())
}

// A process is killed with a block written but not synced. The next one adopts that block and reuses
// the old one, so the power failure that follows must not take the adopted block away.
func TestPowerFailureAfterRecovery(t *testing.T) {
	s, disk := openSimulated(t, t.TempDir(), Options{})
	want, k := model{}, key{1, 0}
	want.put(t, s, key{2, 0}, valueOf(1, 1500))
	want.put(t, s, k, valueOf(2, 100))
	g := &s.groups[0].group
	want[k] = valueOf(3, 1500)
	e, err := g.reserve(1500)
	must(t, err)
	must(t, writeAt(g.buckets[1].file, append(blockHeader{k, e.sequence, e.size, checksum(want[k])}.append(nil), want[k]...), g.buckets[1].offset(e.block)))
	kill(t, s)

	want.put(t, disk.openStore(t, Options{}), key{3, 0}, valueOf(4, 100))
	for seed := range uint64(8) {
		want.verify(t, open(t, disk.afterPowerFailure(t, rand.New(rand.NewPCG(seed, 3))), Options{NoSync: true}))
	}
}

// A clean header has reached the disk, so it must be withdrawn durably before the next write counts.
func TestPowerFailureAfterACleanRestart(t *testing.T) {
	s, disk := openSimulated(t, t.TempDir(), Options{})
	want := model{}
	want.put(t, s, key{1, 0}, valueOf(1, 100))
	must(t, s.Close())
	for _, content := range disk.files {
		content.synced, content.pending = append(content.synced, content.pending...), nil
	}
	want.put(t, disk.openStore(t, Options{}), key{1, 0}, valueOf(2, 100))
	for _, content := range disk.files {
		content.pending = nil
	}
	want.verify(t, open(t, disk.afterPowerFailure(t, nil), Options{NoSync: true}))
}

func TestFullDisk(t *testing.T) {
	for seed := range *seeds {
		random, want := rand.New(rand.NewPCG(seed, 4)), model{}
		s, disk := openSimulated(t, t.TempDir(), Options{})
		room, refused := 0, 0
		for step := range uint64(150) {
			room = random.IntN(8)
			disk.before = func() error {
				if room--; room < 0 {
					return errDiskFull
				}
				return nil
			}
			k, data := randomKey(random), valueOf(step, 10+random.IntN(5000))
			switch err := s.Put(t.Context(), k.uin, k.kind, data); {
			case err == nil:
				want[k] = data
			case errors.Is(err, syscall.ENOSPC):
				refused++
				want.verify(t, s) // Reading needs no room.
			default:
				t.Fatal(err)
			}
			if step%30 == 29 {
				_ = s.Close() // It may find no room either.
				disk.before = func() error { return nil }
				s = disk.openStore(t, Options{})
				want.verify(t, s)
			}
		}
		if refused == 0 || len(want) == 0 {
			t.Fatalf("%d writes were refused and %d values stored", refused, len(want))
		}
	}
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	raw, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(raw), 0o600))
}

// twiceWritten returns a folder in which old versions of the values still lie in free blocks.
func twiceWritten(t *testing.T, end func(*testing.T, *Store)) (string, model) {
	dir, want := t.TempDir(), model{}
	s := open(t, dir, Options{NoSync: true})
	for round, size := range []int{900, 1900} {
		for uin := range uint32(4) {
			want.put(t, s, key{uin, 0}, valueOf(uint64(round)*10+uint64(uin), size))
		}
	}
	end(t, s)
	return dir, want
}

var endings = map[string]func(*testing.T, *Store){"closed": func(t *testing.T, s *Store) { must(t, s.Close()) }, "killed": kill}

func flip(offset int) func([]byte) []byte {
	return func(raw []byte) []byte { raw[offset] ^= 0x10; return raw }
}

func TestDamagedValuesAreNeverReturned(t *testing.T) {
	const last = blocksOffset + 3*2048
	for ending, end := range endings {
		for name, damage := range map[string]func([]byte) []byte{
			"data":        flip(last + 1000),
			"header":      flip(last + 13),
			"truncated":   func(raw []byte) []byte { return raw[:last+100] },
			"zeroed":      func(raw []byte) []byte { clear(raw[last:]); return raw },
			"misdirected": func(raw []byte) []byte { copy(raw[last:], raw[blocksOffset:]); return raw },
		} {
			t.Run(ending+"/"+name, func(t *testing.T) {
				dir, want := twiceWritten(t, end)
				edit(t, filepath.Join(groupDir(dir, 0), bucketName(1)), damage)
				s := open(t, dir, Options{NoSync: true})
				want.put(t, s, key{9, 0}, valueOf(9, 1900))
				if got, err := s.Get(t.Context(), 3, 0); !errors.Is(err, ErrCorrupt) || got != nil {
					t.Fatalf("Get = %.12q, %v", got, err)
				}
				var backup bytes.Buffer
				if report, err := s.Backup(t.Context(), &backup, nil); !errors.Is(err, ErrCorrupt) || report.Faults != 1 || report.Values != 4 {
					t.Errorf("Backup = %+v, %v", report, err)
				}
				if report, err := Restore(t.Context(), t.TempDir(), &backup); err != nil || report.Values != 4 {
					t.Errorf("Restore = %+v, %v", report, err)
				}
				want.put(t, s, key{3, 0}, valueOf(30, 1900))
				want.put(t, s, key{10, 0}, valueOf(31, 1900))
				want.verify(t, s)
			})
		}
	}
}

func TestDamagedIndexAndBitmapAreRebuilt(t *testing.T) {
	for ending, end := range endings {
		for name, c := range map[string]struct {
			file   string
			damage func([]byte) []byte
		}{
			"header":       {indexName, flip(13)},
			"entry":        {indexName, flip(tablesOffset + entrySize + 4)},
			"zeroed table": {indexName, func(raw []byte) []byte { clear(raw[tablesOffset:]); return raw }},
			"empty index":  {indexName, func([]byte) []byte { return nil }},
			"bitmap":       {bucketName(1), func(raw []byte) []byte { raw[bitmapOffset] = 2; return raw }},
		} {
			t.Run(ending+"/"+name, func(t *testing.T) {
				dir, want := twiceWritten(t, end)
				edit(t, filepath.Join(groupDir(dir, 0), c.file), c.damage)
				for round := range uint32(2) {
					s := open(t, dir, Options{NoSync: true})
					want.put(t, s, key{8 + round, 0}, valueOf(8, 1900))
					want.verify(t, s)
					must(t, s.Close())
				}
			})
		}
	}
}

const (
	writerDirVariable = "BARREL_TEST_WRITER_DIR"
	writers           = 4
)

func versionOf(uin uint32, version int) []byte {
	return fmt.Appendf(nil, "%d %s", version, valueOf(uint64(uin), version*397%9000))
}

func storedVersion(t *testing.T, s *Store, uin uint32) (version int) {
	data, err := s.Get(t.Context(), uin, 0)
	if errors.Is(err, ErrNotFound) {
		return 0
	}
	if _, _ = fmt.Sscan(string(data), &version); err != nil || !bytes.Equal(data, versionOf(uin, version)) {
		t.Errorf("UIN %d holds %.20q, %v", uin, data, err)
	}
	return version
}

// TestKillNine runs itself as a process that writes and reports each acknowledgement, until it is killed.
func TestKillNine(t *testing.T) {
	if dir := os.Getenv(writerDirVariable); dir != "" {
		s := open(t, dir, Options{MaxOpenGroups: 2})
		var running sync.WaitGroup
		for writer := range uint32(writers) {
			running.Go(func() {
				uin := writer * 7000
				for version := storedVersion(t, s, uin) + 1; version < 100_000 && s.Put(t.Context(), uin, 0, versionOf(uin, version)) == nil; version++ {
					fmt.Println(uin, version)
				}
			})
		}
		running.Wait()
		return
	}

	dir, acknowledged := t.TempDir(), map[uint32]int{}
	for round := range int(*seeds) * 4 {
		child := exec.Command(os.Args[0], "-test.run=^TestKillNine$")
		child.Env = append(os.Environ(), writerDirVariable+"="+dir)
		out, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		lines := 0
		for scanner := bufio.NewScanner(out); scanner.Scan(); lines++ {
			var uin uint32
			var version int
			if _, err := fmt.Sscan(scanner.Text(), &uin, &version); err != nil {
				t.Errorf("the writer said %q", scanner.Text())
			}
			if acknowledged[uin] = version; lines == round*7%40 {
				must(t, child.Process.Kill())
			}
		}
		if err := child.Wait(); err == nil || lines == 0 {
			t.Fatalf("the writer ended by itself after %d writes: %v", lines, err)
		}
		if round%2 == 0 {
			continue // Let the next writer do the recovery.
		}
		s := open(t, dir, Options{})
		for uin, want := range acknowledged {
			if got := storedVersion(t, s, uin); got < want {
				t.Errorf("UIN %d has version %d, but %d was acknowledged", uin, got, want)
			}
		}
		_, err = s.Check(t.Context(), nil)
		must(t, errors.Join(err, s.Close()))
	}
}
