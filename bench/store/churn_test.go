//go:build unix

package store_test

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/timetrack/timetrack/bench/store/history"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/internal/progress"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	churnRoutes = 200
	pods        = 25
	deployEvery = history.Day / 20 // With 25 pods each, that is 500 new pods a day.
	rollout     = 5 * time.Minute  // For this long, two versions serve.
)

// deployment turns a Window of the fleet into one for each version that served in it, with its pods.
func deployment(churn bool) func(*timing.Window) []*timing.Window {
	return func(w *timing.Window) (windows []*timing.Window) {
		var first, final int64
		if churn {
			first, final = w.Start.Add(-rollout).UnixNano()/int64(deployEvery), w.End.UnixNano()/int64(deployEvery)
		}
		for version := first; version <= final; version++ {
			part := w.Clone()
			part.Version = fmt.Sprintf("%07x", version*7919)
			for pod := range pods {
				instance := timing.Key{Kind: timing.Instance, Name: fmt.Sprintf("mail-%s-%d", part.Version, pod)}
				part.At(instance).Merge(w.Series[timing.Key{Kind: timing.Route, Name: "GET /api/v1/mail/{id}/mail-0"}])
			}
			windows = append(windows, part)
		}
		return windows
	}
}

func heapBytes() float64 {
	runtime.GC()
	runtime.GC() // The second one empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkChurn compares a month of 20 deploys and 500 new pods a day with one in which nothing changes.
func BenchmarkChurn(b *testing.B) {
	for _, name := range []string{"steady", "churning"} {
		b.Run(name, func(b *testing.B) {
			fleet, edit := history.NewFleet(churnRoutes), deployment(name == "churning")
			dir := history.Cached(b, "month-"+name, history.End, func(s *store.Store) { fleet.Fill(b, s, 30*history.Day, edit) })
			q := query.New(history.Open(b, dir))
			for _, days := range []int{1, 30} {
				b.Run(fmt.Sprintf("%dd", days), func(b *testing.B) {
					before := cpuTime(b)
					for b.Loop() {
						// A route that fell into "(other)" would add a row.
						totals, err := q.Totals(b.Context(), last(time.Duration(days)*history.Day, timing.Route))
						if err != nil || len(totals.Rows) != churnRoutes {
							b.Fatalf("%d rows, error %v", len(totals.Rows), err)
						}
					}
					b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
				})
			}
			if losses, err := q.Totals(b.Context(), last(30*history.Day, timing.Loss)); err != nil || len(losses.Rows) > 0 {
				b.Fatalf("something was capped: %v, error %v", losses.Rows, err)
			}
			var mean, most float64
			b.Run("memory", func(b *testing.B) {
				if most == 0 {
					mean, most = heldMemory(b, history.NewFleet(churnRoutes), edit)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(mean/1024, "mean-KiB")
				b.ReportMetric(most/1024, "max-KiB")
			})
		})
	}
}

// heldMemory pushes a month, and samples the heap that the store holds during its last day.
func heldMemory(b *testing.B, fleet *history.Fleet, edit func(*timing.Window) []*timing.Window) (mean, most float64) {
	const step = 15 * time.Minute
	var now atomic.Int64
	now.Store(history.End.Add(-30 * history.Day).Unix())
	warm := history.Open(b, b.TempDir()) // The compressors allocate at their first use, once for the whole process.
	fleet.Fill(b, warm, time.Minute, nil)
	if err := warm.Close(); err != nil {
		b.Fatal(err)
	}
	for range 200 { // The fleet draws its timings as they are first needed, and they are not the store's.
		fleet.Window(history.End, step)
	}
	task := progress.Start(os.Stderr, "pushing quarter hours", int64(30*history.Day/step))
	defer task.Done()
	before := heapBytes()
	s, err := store.Open(b.TempDir(), store.Options{Now: func() time.Time { return time.Unix(now.Load(), 0) }})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	for s.Now().Before(history.End) {
		now.Add(int64(step / time.Second))
		task.Add(1)
		if err := s.Push(b.Context(), &timing.Push{Windows: edit(fleet.Window(s.Now(), step))}); err != nil {
			b.Fatal(err)
		}
		if err := s.Flush(b.Context()); err != nil {
			b.Fatal(err)
		}
		if history.End.Sub(s.Now()) < history.Day {
			held := heapBytes() - before
			mean, most = mean+held/float64(history.Day/step), max(most, held)
		}
	}
	runtime.KeepAlive(fleet)
	return mean, most
}
