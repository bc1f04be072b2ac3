package indexsvc

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/internal/progress"
)

// A stopwatch reports each step of a benchmark that runs once, whatever b.N is, as a metric of its own.
type stopwatch struct{ *testing.B }

// once runs a sub-benchmark whose set-up is too long to repeat.
func once(b *testing.B, name string, run func(stopwatch)) {
	b.Run(name, func(b *testing.B) {
		task := progress.Start(os.Stderr, b.Name(), 0)
		defer task.Done()
		second := time.After(time.Second) // Package testing repeats what ends sooner.
		run(stopwatch{b})
		b.ReportMetric(0, "ns/op")
		<-second
	})
}

// time reports the mean of some rounds, in milliseconds.
func (w stopwatch) time(step string, rounds int, do func() error) {
	w.Helper()
	began := time.Now()
	for range rounds {
		must(w.B, do())
	}
	w.ReportMetric(time.Since(began).Seconds()*1000/float64(rounds), step+"-ms")
}

// BenchmarkMaintenance times what the commands check, backup and restore do, and opening a store, with sync on.
// Sparse users are spread evenly over 900 million UINs, so each has a group, and files, of its own.
func BenchmarkMaintenance(b *testing.B) {
	for _, size := range []struct {
		name         string
		users, apart uint32
	}{{"dense", 20_000, 1}, {"dense", 200_000, 1}, {"sparse", 300, 3_000_000}, {"sparse", 3000, 300_000}} {
		once(b, fmt.Sprint(size.name, "-", size.users), func(w stopwatch) {
			ctx, dir, random := w.Context(), w.TempDir(), rand.New(rand.NewPCG(4, 4))
			s, err := barrel.Open(filepath.Join(dir, "store"), barrel.Options{NoSync: true})
			must(w.B, err)
			for user := range size.users {
				must(w.B, s.Put(ctx, user*size.apart, 0, fixed.valueOf(user)))
			}
			must(w.B, s.Close())
			syscall.Sync()

			open := func(name string) (err error) {
				if s, err = barrel.Open(filepath.Join(dir, name), barrel.Options{}); err == nil {
					_, err = s.Get(ctx, 0, 0)
				}
				return err
			}
			w.time("open-and-get", 1, func() error { return open("store") })
			w.time("check", 1, func() error { _, err := s.Check(ctx, nil); return err })
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			w.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
			backup, err := os.Create(filepath.Join(dir, "backup"))
			must(w.B, err)
			defer backup.Close()
			w.time("backup", 1, func() error {
				if _, err := s.Backup(ctx, backup, nil); err != nil {
					return err
				}
				return backup.Sync()
			})
			_, err = backup.Seek(0, 0)
			must(w.B, err)
			w.time("restore", 1, func() error { _, err := barrel.Restore(ctx, filepath.Join(dir, "restored"), backup); return err })
			w.time("get", 1000, func() error { _, err := s.Get(ctx, random.Uint32N(size.users)*size.apart, 0); return err })
			w.time("put", 1000, func() error { return s.Put(ctx, random.Uint32N(size.users)*size.apart, 0, fixed.valueOf(0)) })

			if size.apart == 1 { // A copy of an open store is what a crash leaves. These writes all but fill a journal file.
				var writers sync.WaitGroup
				for writer := range uint32(16) {
					writers.Go(func() {
						for i := range uint32(190) {
							if err := s.Put(ctx, (writer*190+i)*61%size.users, 0, fixed.valueOf(i)); err != nil {
								w.Error(err)
							}
						}
					})
				}
				writers.Wait()
				must(w.B, os.CopyFS(filepath.Join(dir, "crashed"), os.DirFS(filepath.Join(dir, "store"))))
				must(w.B, s.Close())
				syscall.Sync()
				w.time("open-and-get-after-crash", 1, func() error { return open("crashed") })
			}
			must(w.B, s.Close())
		})
	}
}
