package barrel

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// A simulatedDisk works on real files, and keeps apart what a power failure could not take away.
type simulatedDisk struct {
	root string
	// before runs ahead of each write and sync, and may make it fail. A write that fails is done by half.
	before func() error

	mu                sync.Mutex
	files             map[string]*simulatedContent
	durableNames      map[string]bool
	nowOpen, mostOpen int
}

type simulatedContent struct{ synced, pending []write }

type write struct {
	offset int64
	data   []byte
}

type simulatedFile struct {
	file
	*simulatedContent
	disk *simulatedDisk
}

func openSimulated(t *testing.T, dir string, options Options) (*Store, *simulatedDisk) {
	disk := &simulatedDisk{root: dir, before: func() error { return nil }, files: map[string]*simulatedContent{}, durableNames: map[string]bool{}}
	return disk.openStore(t, options), disk
}

func (d *simulatedDisk) openStore(t *testing.T, options Options) *Store {
	s, err := openOn(d, d.root, options)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func (d *simulatedDisk) open(path string, create bool) (file, error) {
	f, err := osVolume{noSync: true}.open(path, create)
	if f == nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nowOpen++
	d.mostOpen = max(d.mostOpen, d.nowOpen)
	if d.files[path] == nil {
		d.files[path] = new(simulatedContent)
	}
	return simulatedFile{f, d.files[path], d}, nil
}

func (d *simulatedDisk) syncDir(dir string) error {
	if err := d.before(); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, entry := range entries {
		d.durableNames[filepath.Join(dir, entry.Name())] = true
	}
	return err
}

func (f simulatedFile) WriteAt(data []byte, offset int64) (int, error) {
	failure := f.disk.before()
	if failure != nil {
		data = data[:len(data)/2]
	}
	f.disk.mu.Lock()
	f.pending = append(f.pending, write{offset, slices.Clone(data)})
	f.disk.mu.Unlock()
	n, err := f.file.WriteAt(data, offset)
	if err != nil {
		return n, err
	}
	return n, failure
}

func (f simulatedFile) Sync() error {
	if err := f.disk.before(); err != nil {
		return err
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.synced, f.pending = append(f.synced, f.pending...), nil
	return nil
}

func (f simulatedFile) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.disk.nowOpen--
	return f.file.Close()
}

// afterPowerFailure returns a folder with what might be left. A name that was not synced is gone,
// and each write that was not synced is kept, lost, or torn at any byte.
func (d *simulatedDisk) afterPowerFailure(t *testing.T, random *rand.Rand) string {
	dir := t.TempDir()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(d.files)) {
		if !d.reachable(path) {
			continue
		}
		writes := slices.Clone(d.files[path].synced)
		for _, w := range d.files[path].pending {
			switch cut := random.IntN(len(w.data) + 1); random.IntN(4) {
			case 0:
				writes = append(writes, w)
			case 1:
				writes = append(writes, write{w.offset, w.data[:cut]})
			case 2:
				writes = append(writes, write{w.offset + int64(cut), w.data[cut:]})
			}
		}
		f, err := osVolume{}.open(filepath.Join(dir, path[len(d.root):]), true)
		must(t, err)
		for _, w := range writes {
			must(t, writeAt(f, w.data, w.offset))
		}
		must(t, f.Close())
	}
	return dir
}

func (d *simulatedDisk) reachable(path string) bool {
	return path == d.root || d.durableNames[path] && d.reachable(filepath.Dir(path))
}

var errDiskFull = &os.PathError{Op: "write", Path: "simulated", Err: syscall.ENOSPC}
