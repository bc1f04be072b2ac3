package query_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/prompb"

	"github.com/timetrack/timetrack/bench/store/history"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/e2e/prometheus"
	"github.com/timetrack/timetrack/internal/progress"
	"github.com/timetrack/timetrack/tracker/metric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// peerShift moves the data into the past, since Prometheus refuses the future.
const peerShift = -365 * history.Day

// startPeer returns a Prometheus that holds the store's last 24 hours at one native histogram a minute, both as
// running totals and as deltas. Filling it takes minutes, so its data is kept in the user's cache folder.
func startPeer(b *testing.B, q *query.Querier) prometheus.Server {
	cache, err := os.UserCacheDir()
	must(b, err)
	dir := filepath.Join(cache, "timetrack", "prometheus-day")
	complete := filepath.Join(dir, "complete")
	if _, err := os.Stat(complete); err == nil {
		return prometheus.StartPrometheus(b, dir, "")
	}
	must(b, os.RemoveAll(dir))
	peer := prometheus.StartPrometheus(b, dir, "", "--web.enable-remote-write-receiver")
	copyDay(b, q, peer)
	awaitCompaction(b, peer)
	must(b, os.WriteFile(complete, nil, 0o600))
	return peer
}

func copyDay(b *testing.B, q *query.Querier, peer prometheus.Server) {
	var bounds []time.Time
	for at := history.End.Add(-history.Day).Truncate(time.Minute); at.Before(history.End); at = at.Add(time.Minute) {
		bounds = append(bounds, at)
	}
	bounds = append(bounds, history.End)

	task := progress.Start(os.Stderr, "filling minutes of Prometheus", 0)
	defer task.Done()
	totals := map[string]*timing.Stats{}
	var batch prompb.WriteRequest
	must(b, q.Stream(b.Context(), query.Select{Kind: timing.Route}, bounds, func(step int, row query.Row) error {
		add := func(name string, stats *timing.Stats, hint histogram.CounterResetHint) {
			batch.Timeseries = append(batch.Timeseries, prompb.TimeSeries{
				Labels: []prompb.Label{
					{Name: "__name__", Value: name},
					{Name: "environment", Value: row.Environment},
					{Name: "route", Value: row.Name},
					{Name: "service", Value: row.Service},
				},
				Histograms: []prompb.Histogram{prompb.FromIntHistogram(bounds[step+1].Add(peerShift).UnixMilli(), native(stats, hint))},
			})
		}
		if totals[row.Name] == nil {
			totals[row.Name] = new(timing.Stats)
		}
		totals[row.Name].Merge(&row.Stats)
		add(metric.RouteSeconds.Name(), totals[row.Name], histogram.UnknownCounterReset)
		add(metric.RouteSeconds.DeltaName(), &row.Stats, histogram.GaugeType)
		if len(batch.Timeseries) < 4000 {
			return nil
		}
		task.Set(int64(step), int64(len(bounds)))
		return remoteWrite(peer, &batch)
	}))
	must(b, remoteWrite(peer, &batch))
}

func native(stats *timing.Stats, hint histogram.CounterResetHint) *histogram.Histogram {
	h := &histogram.Histogram{
		CounterResetHint: hint, Schema: timing.Schema, Count: stats.Timed(), Sum: stats.Sum.Seconds(), ZeroCount: stats.Histogram.Zero,
		PositiveSpans: []histogram.Span{{Offset: int32(stats.Histogram.First), Length: uint32(len(stats.Histogram.Counts))}},
	}
	var previous int64
	for _, n := range stats.Histogram.Counts {
		h.PositiveBuckets, previous = append(h.PositiveBuckets, int64(n)-previous), int64(n)
	}
	return h.Compact(2) // As client_golang does.
}

// remoteWrite sends a batch and empties it.
func remoteWrite(peer prometheus.Server, batch *prompb.WriteRequest) error {
	body, err := batch.Marshal()
	if err != nil {
		return err
	}
	batch.Timeseries = batch.Timeseries[:0]
	response, err := http.Post(peer.URL+"/api/v1/write", "application/x-protobuf", bytes.NewReader(snappy.Encode(nil, body)))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("remote write: %s: %s", response.Status, text)
	}
	return nil
}

// awaitCompaction waits until the head has its usual three hours at most, so that no compaction runs beside a query.
func awaitCompaction(b *testing.B, peer prometheus.Server) {
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(time.Second) {
		answer, err := peer.Get("status/tsdb", nil)
		must(b, err)
		var status struct {
			HeadStats struct{ MinTime, MaxTime int64 }
		}
		must(b, json.Unmarshal(answer.Data, &status))
		if status.HeadStats.MaxTime-status.HeadStats.MinTime <= (3 * time.Hour).Milliseconds() {
			return
		}
	}
	b.Fatal("Prometheus did not compact its head")
}

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}
