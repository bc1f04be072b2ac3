package timer_test

import (
	"flag"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

var only = flag.String("only", "", "run only the contenders whose names match this, as for a profile")

// A contender serves one request with each call of run.
type contender struct {
	name string
	run  func()
}

// takeTurns runs the contenders in turn, many times over, on some goroutines each, so that a machine whose speed
// varies treats them alike. It reports each one's median wall time for a request, divided by units.
// A turn is long enough to hold several garbage collections, and starts from a collected heap.
func takeTurns(b *testing.B, goroutines, units int, contenders ...contender) {
	const rounds, turn = 11, 40 * time.Millisecond
	contenders = slices.DeleteFunc(contenders, func(c contender) bool { return !regexp.MustCompile(*only).MatchString(c.name) })
	requests, times := make([]int, len(contenders)), make([][]float64, len(contenders))
	take := func(i int) time.Duration {
		runtime.GC()
		var group sync.WaitGroup
		began := time.Now()
		for range goroutines {
			group.Go(func() {
				for range requests[i] {
					contenders[i].run()
				}
			})
		}
		group.Wait()
		return time.Since(began)
	}
	for i := range contenders {
		for requests[i] = 1; take(i) < turn*2/3; {
			requests[i] *= 2
		}
	}
	for b.Loop() {
		for range rounds {
			for i := range contenders {
				times[i] = append(times[i], float64(take(i))/float64(goroutines*requests[i]*units))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, c := range contenders {
		slices.Sort(times[i])
		b.ReportMetric(times[i][len(times[i])/2], c.name+"-ns")
	}
}
