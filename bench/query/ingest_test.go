package query_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/timetrack/timetrack/bench/store/history"
	"github.com/timetrack/timetrack/collector/store"
	"github.com/timetrack/timetrack/e2e/process"
	"github.com/timetrack/timetrack/tracker/timing"
)

// BenchmarkIngestWhileRead floods a real collector with pushes of 500 series, alone and then beside people who open
// pages about an hour of 2,000 routes. Ten of them who each open a page every ten seconds make one page a second.
func BenchmarkIngestWhileRead(b *testing.B) {
	collector := process.Serve(b, recentHour(b))
	f := &flood{address: collector.URL + "/v1/push", fleet: history.NewFleet(500)}
	pages := []string{"/", "/route?service=mail&route=" + url.QueryEscape("GET /api/v1/mail/{id}/mail-0"), "/routes"}
	const rounds, period = 4, 2 * time.Second
	f.run(b, period) // Past the first flush.

	for _, c := range []struct {
		name  string
		every time.Duration
	}{{"page-each-second", time.Second}, {"pages-without-pause", time.Nanosecond}} {
		b.Run(c.name, func(b *testing.B) {
			var alone, beside, reads float64
			for range rounds {
				alone += f.run(b, period)
				ctx, stop := context.WithCancel(b.Context())
				var reader sync.WaitGroup
				reader.Go(func() {
					for ticks := time.Tick(c.every); ctx.Err() == nil; reads++ {
						if _, err := get(collector.URL + pages[int(reads)%len(pages)]); err != nil {
							b.Error(err)
						}
						select {
						case <-ticks:
						case <-ctx.Done():
						}
					}
				})
				beside += f.run(b, period)
				stop()
				reader.Wait()
			}
			seconds := rounds * period.Seconds()
			b.ReportMetric(100*beside/alone, "%-of-rate-alone")
			b.ReportMetric(alone/seconds, "pushes/s-alone")
			b.ReportMetric(reads/seconds, "pages/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func recentHour(b *testing.B) (dir string) {
	dir = b.TempDir()
	s, err := store.Open(dir, store.Options{})
	must(b, err)
	fleet := history.NewFleet(routes)
	var windows []*timing.Window
	for age := time.Hour; age > 0; age -= 10 * time.Second {
		windows = append(windows, fleet.Window(time.Now().Add(-age), 10*time.Second))
	}
	must(b, s.Import(b.Context(), windows...))
	must(b, s.Close())
	return dir
}

// A flood stands for 1,000 instances that push as fast as they are answered, over 16 connections.
type flood struct {
	address string
	fleet   *history.Fleet
	sent    atomic.Uint64
}

// run returns how many pushes were stored in a period.
func (f *flood) run(b *testing.B, period time.Duration) float64 {
	const instances, connections = 1000, 16
	window, before, until := f.fleet.Window(time.Now(), 10*time.Second).Encode(), f.sent.Load(), time.Now().Add(period)
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	defer client.CloseIdleConnections()
	var senders sync.WaitGroup
	for range connections {
		senders.Go(func() {
			for time.Now().Before(until) && !b.Failed() {
				n := f.sent.Add(1)
				push := timing.Push{Sequence: n/instances + 1, SentAt: time.Now()}
				binary.LittleEndian.PutUint64(push.Sender[:], n%instances+1)
				response, err := client.Post(f.address, timing.PushContentType, bytes.NewReader(push.Append(nil, window)))
				if err != nil {
					b.Error(err)
					return
				}
				if response.Body.Close(); response.StatusCode/100 != 2 {
					b.Errorf("push: %s", response.Status)
				}
			}
		})
	}
	senders.Wait()
	return float64(f.sent.Load() - before)
}
