package collector

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/timetrack/timetrack/e2e/process"
)

var (
	rounds  = flag.Int("rounds", 3, "for how many 10-second intervals BenchmarkIngest pushes")
	profile = flag.String("collector-profile", "", "a file for the collector's CPU profile during BenchmarkIngest")
)

// BenchmarkIngest has every instance push 500 series every 10 seconds, in real time, and checks the stored count.
func BenchmarkIngest(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("instances=", size), func(b *testing.B) {
			fleet := simulateFleet(size, 0, 500/seriesPerRoute)
			for b.Loop() {
				c := process.Serve(b, b.TempDir())
				before, began := c.Usage(), time.Now()
				var profiling sync.WaitGroup
				if *profile != "" {
					profiling.Go(func() { saveProfile(b, c, *rounds*10-1) })
				}
				load := runFleet(b, c.URL, fleet, *rounds)
				profiling.Wait()
				after, took := c.Usage(), time.Since(began)
				if stored := c.Requests("mail", "since=1h"); stored != load.requests {
					b.Fatalf("%d requests were sent and %d stored", load.requests, stored)
				}
				cpu := after.CPU - before.CPU
				b.ReportMetric(cpu.Seconds()/took.Seconds(), "cores")
				b.ReportMetric(float64(cpu.Microseconds())/float64(len(load.waits)), "CPU-µs/push")
				b.ReportMetric(after.Peak, "peak-MB")
				b.ReportMetric(float64(len(load.waits))/took.Seconds(), "pushes/s")
				b.ReportMetric(load.waits[len(load.waits)*99/100].Seconds()*1e3, "p99-ack-ms")
				b.ReportMetric(float64(load.refused), "refused")
				b.ReportMetric(float64(len(fleet[0].body)), "B/push")
				c.Kill()
			}
		})
	}
}

func saveProfile(b *testing.B, c *process.Collector, seconds int) {
	_, data := c.Get(fmt.Sprint("/debug/pprof/profile?seconds=", seconds))
	if err := os.WriteFile(*profile, []byte(data), 0o600); err != nil {
		b.Error(err)
	}
}

type load struct {
	requests uint64
	refused  int             // Answers of 429 or 503. A Tracker would fold those windows into a later push.
	waits    []time.Duration // From each push to its acknowledgement, sorted.
}

// runFleet spreads the instances evenly over the interval. On a machine too small for the load it falls behind
// instead of piling pushes up, so that the cost per push still shows; pushes/s then says how far it came.
func runFleet(b *testing.B, collector string, fleet []*instance, rounds int) (total load) {
	var mu sync.Mutex
	var all sync.WaitGroup
	var failure error
	underWay := make(chan struct{}, 64)
	began := time.Now()
	for i, in := range fleet {
		all.Go(func() {
			for round := range rounds {
				time.Sleep(time.Until(began.Add(interval*time.Duration(round) + interval*time.Duration(i)/time.Duration(len(fleet)))))
				underWay <- struct{}{}
				sent := time.Now()
				in.push.Sequence++
				status, err := in.send(collector)
				<-underWay
				mu.Lock()
				switch status {
				case http.StatusNoContent:
					total.requests, total.waits = total.requests+in.requests, append(total.waits, time.Since(sent))
				case http.StatusTooManyRequests, http.StatusServiceUnavailable:
					total.refused++
				default:
					failure = fmt.Errorf("a push was answered %d: %w", status, err)
				}
				mu.Unlock()
			}
		})
	}
	all.Wait()
	for _, in := range fleet {
		in.client.CloseIdleConnections()
	}
	if failure != nil {
		b.Fatal(failure)
	}
	slices.Sort(total.waits)
	return total
}

// BenchmarkIdle gives the cost of a collector with every part mounted, and nothing to do.
func BenchmarkIdle(b *testing.B) {
	for b.Loop() {
		c := process.Serve(b, b.TempDir())
		before := c.Usage()
		time.Sleep(interval)
		after := c.Usage()
		b.ReportMetric(after.Peak, "peak-MB")
		b.ReportMetric(float64(after.CPU-before.CPU)/float64(interval), "cores")
		c.Kill()
	}
}
