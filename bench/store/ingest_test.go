//go:build unix

package store_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/timetrack/timetrack/bench/store/history"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/tracker/timing"
)

// pusher stands for instances that each push the same 500 series.
type pusher struct {
	window    timing.EncodedWindow
	instances uint64
	sent      atomic.Uint64
}

func newPusher(instances uint64) *pusher {
	return &pusher{window: history.NewFleet(500).Window(history.End, 10*time.Second).Encode(), instances: instances}
}

// push does what the collector does with a request's body.
func (p *pusher) push(b *testing.B, s *store.Store) {
	n := p.sent.Add(1)
	push := timing.Push{Sequence: n/p.instances + 1, SentAt: history.End}
	binary.LittleEndian.PutUint64(push.Sender[:], n%p.instances+1)
	decoded, err := timing.DecodePush(push.Append(nil, p.window))
	if err == nil {
		err = s.Push(context.Background(), decoded)
	}
	if err != nil {
		b.Error(err)
	}
}

// flood sends n pushes over several connections.
func (p *pusher) flood(b *testing.B, s *store.Store, n, connections int) {
	until := p.sent.Load() + uint64(n)
	var group sync.WaitGroup
	for range connections {
		group.Go(func() {
			for p.sent.Load() < until && !b.Failed() {
				p.push(b, s)
			}
		})
	}
	group.Wait()
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkIngest decodes and stores pushes as fast as it can, flushes included. "cores" is the CPU that the
// instances need when each pushes every 10 seconds. With one connection, no push shares its commit.
func BenchmarkIngest(b *testing.B) {
	for _, c := range []struct{ instances, connections int }{{1000, 1}, {1000, 16}, {10000, 16}} {
		b.Run(fmt.Sprintf("instances=%d/connections=%d", c.instances, c.connections), func(b *testing.B) {
			s, p := history.Open(b, b.TempDir()), newPusher(uint64(c.instances))
			before := cpuTime(b)
			b.ResetTimer()
			p.flood(b, s, b.N, c.connections)
			if err := s.Flush(b.Context()); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()/float64(p.sent.Load())*float64(c.instances)/10, "cores")
		})
	}
}

// BenchmarkReplay opens a store whose journal is nearly as long as it gets.
func BenchmarkReplay(b *testing.B) {
	source := b.TempDir()
	s, p := history.Open(b, source), newPusher(1000)
	time.Sleep(2 * time.Second) // The first flush comes after a second, and the next after thirty.
	p.flood(b, s, 30<<20/len(p.window.Body), 16)
	journal := s.Health().JournalBytes
	for b.Loop() {
		b.StopTimer()
		dir := b.TempDir()
		if err := store.Backup(b.Context(), source, filepath.Join(dir, store.FileName), nil); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
		history.Open(b, dir)
	}
	b.ReportMetric(float64(journal)/(1<<20), "journal-MiB")
}
