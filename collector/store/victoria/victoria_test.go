package victoria

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// The engine as a whole is tested against the real VictoriaMetrics, in e2e/fleet.

func TestValidate(t *testing.T) {
	for want, options := range map[string]Options{
		"url is missing":      {Peers: []string{"http://a"}},
		"take addresses":      {URL: "victoria:8428"},
		"cannot hold":         {URL: "http://me:hunter2@victoria"},
		"must end before":     {URL: "http://victoria/api/v1/write"},
		"select_url is":       {URL: "http://vminsert/insert/0/prometheus"},
		"either username":     {URL: "http://victoria", Password: "hunter2", BearerToken: "hunter2"},
		"interval must be at": {URL: "http://victoria", Interval: time.Hour},
	} {
		if err := options.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v gave %v, want %q", options, err, want)
		}
	}
}

func TestJudgeFlags(t *testing.T) {
	for text, want := range map[string]time.Duration{"1": 31 * day, "1.5M": 1116 * time.Hour, "2y": 730 * day, "400d": 400 * day, "odd": 0} {
		if got, err := judgeFlags(map[string]string{"retentionPeriod": text}); err != nil || got.retention != want {
			t.Errorf("a retention of %s reads as %v; error %v", text, got.retention, err)
		}
	}
	for name, value := range map[string]string{
		"retentionPeriod": "1d", "maxBackfillAge": "2d", "maxLabelValueLen": "100", "downsampling.period": "30d:5m",
		"dedup.minScrapeInterval": "1s", "precisionBits": "32",
	} {
		if _, err := judgeFlags(map[string]string{name: value}); !errors.Is(err, ErrSettings) || !strings.Contains(err.Error(), "-"+name) {
			t.Errorf("-%s=%s gave %v", name, value, err)
		}
	}
}

func TestReadBackNoticesAnyMissingFigure(t *testing.T) {
	var w timing.Window
	series := w.At(timing.Key{Kind: timing.Tree, Name: "GET /"})
	for _, d := range []time.Duration{0, 1, time.Millisecond, time.Second, math.MaxInt64} {
		series.Observe(d)
	}
	series.Peaks.Raise("peak", 0)
	series.Tree.Child("db", "get").Child("", "parse").Total = 5
	newBatch := func() batchLines {
		lines := batchLines{}
		lines.add(labels{}, 10, series)
		lines.add(labels{}, 20, series)
		return lines
	}
	for f, whole := range newBatch()[subject{}] {
		name := whole.Metric
		for i, stamp := range whole.Timestamps {
			lacking := &line[labels]{name, slices.Delete(slices.Clone(whole.Values), i, i+1), slices.Delete(slices.Clone(whole.Timestamps), i, i+1)}
			stale := &line[labels]{name, slices.Clone(whole.Values), whole.Timestamps}
			stale.Values[i] = min(stale.Values[i]-1, stale.Values[i]/2)
			for _, stored := range []*line[labels]{lacking, stale} {
				lines := newBatch()
				if lines.strike(stored); !slices.Equal(lines[subject{}][f].Timestamps, []int64{stamp}) {
					t.Errorf("of %+v without the sample at %d, %v are missing", f, stamp, lines[subject{}][f].Timestamps)
				}
			}
		}
	}
}

func FuzzExport(f *testing.F) {
	f.Add([]byte(`{"metric":{"__name__":"timetrack_stored_histogram"},"values":[1,3,2.5e3],"timestamps":[9500,9500,20000]}
{"metric":{"__name__":"timetrack_stored_call","path":"a","parent":"root"},"values":[1],"timestamps":[10000]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		c := cell{key: timing.Key{Kind: timing.Tree}}
		_ = readLines(bytes.NewReader(data), func(l *line[labels]) bool { // Errors are expected.
			for i, value := range l.Values {
				_, position := splitStamp(l.Timestamps[i])
				c.add(&l.Metric.field, position, value)
			}
			return true
		})
		if s := c.finish(false); s.Timed() != s.Histogram.Count() || s.Tree.Size() > len(c.calls) {
			t.Errorf("the series is %+v", s)
		}
	})
}
