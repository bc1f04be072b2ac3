package indexsvc

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/load"
	"github.com/timetrack/timetrack/internal/progress"
)

const users = 200_000

var noise = func() []byte {
	raw := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(raw)
	return raw
}()

// A sizing gives the value for a number.
type sizing struct {
	name    string
	valueOf func(n uint32) []byte
}

var (
	fixed  = sizing{"1900B", func(n uint32) []byte { return noise[n%500_000:][:1900] }}
	varied = sizing{"100B-25kB", func(n uint32) []byte { return noise[n%500_000:][:variedSizes[n%1024]] }}

	// variedSizes are lognormal, with a median of 1,200 bytes.
	variedSizes = func() (sizes [1024]int) {
		random := rand.New(rand.NewPCG(1, 1))
		for i := range sizes {
			sizes[i] = min(max(int(1200*math.Exp(random.NormFloat64())), 100), 25_000)
		}
		return sizes
	}()
)

type step struct {
	operation load.Operation
	uin       uint32
}

// A script is a cycle of steps, drawn in advance, and the place reached in it.
type script struct {
	steps []step
	done  atomic.Uint32
}

func newScript(draw func() (load.Operation, int)) *script {
	s := &script{steps: make([]step, 1<<22)}
	for i := range s.steps {
		operation, user := draw()
		s.steps[i] = step{operation, uint32(user)}
	}
	return s
}

func (s *script) next() (step, uint32) {
	n := s.done.Add(1)
	return s.steps[int(n)%len(s.steps)], n
}

// uniform is 80% reads, with every user as likely as any other.
func uniform() *script {
	random := rand.New(rand.NewPCG(2, 2))
	return newScript(func() (load.Operation, int) {
		if random.IntN(5) == 0 {
			return load.Write, random.IntN(users)
		}
		return load.Read, random.IntN(users)
	})
}

// daily is the original's day without its checks: 80% reads, of which 76% are for recent users.
func daily() *script {
	mix := load.NewMix(users, 2)
	return newScript(func() (load.Operation, int) {
		for {
			if operation, user := mix.Next(); operation != load.Check {
				return operation, user
			}
		}
	})
}

func (s *script) runOne(b *testing.B, on store, sizes sizing) {
	var err error
	if step, n := s.next(); step.operation == load.Write {
		err = on.Put(b.Context(), step.uin, 0, sizes.valueOf(n))
	} else if data, getErr := on.Get(b.Context(), step.uin, 0); len(data) == 0 {
		err = fmt.Errorf("UIN %d has no value: %w", step.uin, getErr)
	}
	if err != nil {
		b.Error(err)
	}
}

// filled returns a folder in which every user has a value, and which is in the page cache.
// The folders, 4 GB in all, are kept in the user's cache folder for the next run.
func filled(b *testing.B, name string, sizes sizing) string {
	if strings.HasPrefix(name, "files") {
		name = "files-in-place" // Both kinds of writing leave the same files.
	}
	cache, err := os.UserCacheDir()
	must(b, err)
	dir := filepath.Join(cache, "timetrack", "bench", "indexsvc", name+"-"+sizes.name)
	if _, err := os.Stat(dir); err != nil {
		must(b, os.RemoveAll(dir+".filling"))
		must(b, os.MkdirAll(dir+".filling", 0o700))
		forEachUser(b, "filling", name, dir+".filling", func(s store, uin uint32) error {
			if bolt, ok := s.(boltStore); ok {
				return bolt.fillFrom(uin, sizes.valueOf)
			}
			return s.Put(b.Context(), uin, 0, sizes.valueOf(uin))
		})
		must(b, os.Rename(dir+".filling", dir))
	}
	if !warm[dir] {
		forEachUser(b, "reading", name, dir, func(s store, uin uint32) error {
			_, err := s.Get(b.Context(), uin, 0)
			return err
		})
		warm[dir] = true
	}
	return dir
}

var warm = map[string]bool{}

func forEachUser(b *testing.B, doing, name, dir string, do func(store, uint32) error) {
	task := progress.Start(os.Stderr, doing+" "+name, users)
	defer task.Done()
	s, err := openers[name](dir, false)
	must(b, err)
	for uin := range uint32(users) {
		must(b, do(s, uin))
		task.Add(1)
	}
	must(b, s.Close())
}

func reopen(b *testing.B, name, dir string, durable bool) store {
	s, err := openers[name](dir, durable)
	must(b, err)
	b.Cleanup(func() { must(b, s.Close()) })
	return s
}

// A contender does one operation.
type contender struct {
	name   string
	runOne func()
}

// takeTurns reports the time per operation of each contender, and that of the others as a multiple of the first's.
// It ignores b.N. Taking turns evens out a machine whose speed drifts, and a turn is long enough
// to include work that stores put off, such as compacting, or retiring a journal.
func takeTurns(b *testing.B, clients int, contenders ...contender) {
	const rounds, turn = 2, 1500 * time.Millisecond
	spent, done := make([]time.Duration, len(contenders)), make([]atomic.Int64, len(contenders))
	for range rounds {
		for i, c := range contenders {
			syscall.Sync() // One's writes must not be charged to the next.
			var stopped atomic.Bool
			var running sync.WaitGroup
			began := time.Now()
			time.AfterFunc(turn, func() { stopped.Store(true) })
			for range clients {
				running.Go(func() {
					for ; !stopped.Load() && !b.Failed(); done[i].Add(1) {
						c.runOne()
					}
				})
			}
			running.Wait()
			spent[i] += time.Since(began)
		}
	}
	each := func(i int) float64 { return spent[i].Seconds() * 1e6 / float64(done[i].Load()) }
	for i, c := range contenders {
		if b.ReportMetric(each(i), c.name+"-µs"); i > 0 {
			b.ReportMetric(each(i)/each(0), "gain-on-"+c.name)
		}
	}
	b.ReportMetric(0, "ns/op")
}

type setting struct {
	name    string
	sizes   sizing
	durable bool
	clients int
}

var settings = []setting{{"nosync", fixed, false, 1}, {"sync", fixed, true, 1}, {"sync-16-clients", fixed, true, 16}}

func compare(b *testing.B, steps *script, settings []setting, names ...string) {
	for _, with := range settings {
		b.Run(with.name, func(b *testing.B) {
			var contenders []contender
			for _, name := range names {
				dir := filled(b, name, with.sizes)
				s := reopen(b, name, dir, with.durable)
				contenders = append(contenders, contender{name, func() { steps.runOne(b, s, with.sizes) }})
				if cached, ok := s.(indexStore); ok {
					defer func() { b.ReportMetric(100*cached.CacheStats().HitRate, "hit-%") }()
				}
				if name == "barrel" {
					files, err := filepath.Glob(filepath.Join(dir, "*", "*", "*"))
					must(b, err)
					b.ReportMetric(float64(len(files))/(users/barrel.GroupSize), "files/group")
				}
			}
			takeTurns(b, with.clients, contenders...)
		})
	}
}

func BenchmarkBlockStore(b *testing.B) {
	all := append([]setting{{"varied-nosync", varied, false, 1}, {"varied-sync-16-clients", varied, true, 16}}, settings...)
	compare(b, uniform(), all, "barrel", "bbolt", "pebble")
}

// BenchmarkFlush is the least that a durable write can cost on this disk. One operation in five is a write,
// so with one client no store can be quicker than a fifth of it.
func BenchmarkFlush(b *testing.B) {
	const room = 2000
	file, err := os.OpenFile(filepath.Join(b.TempDir(), "log"), os.O_WRONLY|os.O_CREATE|syscall.O_DSYNC, 0o600)
	must(b, err)
	defer file.Close()
	_, err = file.Write(make([]byte, room*2048))
	must(b, err)
	for n := uint32(0); b.Loop(); n++ {
		_, err := file.WriteAt(fixed.valueOf(n), int64(n%room)*2048)
		must(b, err)
	}
}

func BenchmarkIndexStorage(b *testing.B) {
	steps := daily()
	compare(b, steps, settings[:1], "indexserver", "files-in-place")
	compare(b, steps, settings[1:], "indexserver", "files-crash-safe", "files-in-place")
}

// BenchmarkLatencyUnderLoad paces one client at rising rates; the original averaged 900 a second.
// "p99" is the time that an operation takes. "p99-from-due" adds its wait behind earlier ones.
func BenchmarkLatencyUnderLoad(b *testing.B) {
	const span = 1500 * time.Millisecond
	steps := daily()
	for _, name := range []string{"indexserver", "files-in-place"} {
		b.Run(name, func(b *testing.B) {
			s := reopen(b, name, filled(b, name, fixed), false)
			for range users { // Fills the cache.
				steps.runOne(b, s, fixed)
			}
			syscall.Sync() // Earlier writes must not be charged to this run.
			overloaded := false
			for _, rate := range []int{2000, 20_000, 50_000, 100_000, 200_000, 300_000, 400_000} {
				if overloaded {
					break
				}
				b.Run(fmt.Sprint(rate, "-a-second"), func(b *testing.B) {
					count := int(float64(rate) * span.Seconds())
					took, late := make([]time.Duration, count), make([]time.Duration, count)
					start := time.Now()
					for i := range count {
						due, began := time.Duration(i)*time.Second/time.Duration(rate), time.Since(start)
						for began < due { // Sleeping is too coarse.
							began = time.Since(start)
						}
						steps.runOne(b, s, fixed)
						ended := time.Since(start)
						took[i], late[i] = ended-began, ended-due
					}
					overloaded = late[count-1] > span/10
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(p99Microseconds(took), "p99-µs")
					b.ReportMetric(p99Microseconds(late), "p99-from-due-µs")
				})
			}
		})
	}
}

func p99Microseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)*99/100]) / float64(time.Microsecond)
}
