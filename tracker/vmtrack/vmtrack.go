// Package vmtrack adds a Tracker's timings to a VictoriaMetrics/metrics set, to be scraped or pushed with
// the rest of it. It needs no TimeTrack collector.
package vmtrack

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/VictoriaMetrics/metrics"

	"github.com/timetrack/timetrack/tracker/metric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// schema gives four buckets to a doubling. Each bucket in use is a series to VictoriaMetrics, and
// this keeps their number near that of its own histograms.
const schema = 2

// Register makes set write the timings of one or more Trackers. Call it once for a set.
// For the library's global set, pass [metrics.GetDefaultSet].
func Register(set *metrics.Set, trackers ...metric.Totaler) {
	RegisterFunc(set, metric.TotalsOf(trackers...))
}

// RegisterFunc makes set write the running totals that a function returns.
func RegisterFunc(set *metrics.Set, totals func() []*timing.Window) {
	var scraper metric.Scraper
	set.RegisterMetricsWriter(func(w io.Writer) {
		out := bufio.NewWriterSize(w, 64<<10)
		write(out, scraper.Scrape(totals))
		_ = out.Flush() // A set has no way to report that its reader went away.
	})
}

func write(w *bufio.Writer, scrape metric.Scrape) {
	metrics.WriteMetadataIfNeeded(w, metric.VersionInfo, "gauge")
	out := lineWriter{Writer: w}
	for _, values := range scrape.Versions {
		out.setLabels(metric.VersionInfoLabels(), values)
		out.line(metric.VersionInfo, "", "", 1)
	}
	for _, f := range metric.Families {
		samples, name, labels := scrape.Samples[f], f.Name(), f.Labels()
		// Histograms get no type: one without "le" buckets would break strict readers.
		if len(samples) > 0 && !f.IsHistogram() {
			metrics.WriteMetadataIfNeeded(w, name, "counter")
		}
		for _, s := range samples {
			if out.setLabels(labels, s.Values); f.IsHistogram() {
				out.histogram(name, s.Stats)
			} else {
				out.line(name, "", "", s.Value)
			}
		}
	}
}

// A lineWriter writes the lines of one sample after another.
type lineWriter struct {
	*bufio.Writer
	labels, text []byte
	coarse       timing.Histogram
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (w *lineWriter) setLabels(names, values []string) {
	text, separator := w.labels[:0], "{"
	for i, name := range names {
		text = append(appendAll(text, separator, name, `="`, escaper.Replace(values[i])), '"')
		separator = ","
	}
	w.labels = text
}

func (w *lineWriter) line(name, suffix, lastLabel string, value float64) {
	text := appendAll(append(appendAll(w.text[:0], name, suffix), w.labels...), lastLabel, "} ")
	if whole := uint64(value); float64(whole) == value {
		text = strconv.AppendUint(text, whole, 10)
	} else {
		text = strconv.AppendFloat(text, value, 'f', -1, 64)
	}
	w.text = append(text, '\n')
	_, _ = w.Write(w.text) // The error stays in the Writer.
}

func appendAll(text []byte, parts ...string) []byte {
	for _, part := range parts {
		text = append(text, part...)
	}
	return text
}

func (w *lineWriter) histogram(name string, stats *timing.Stats) {
	if stats.Histogram.Zero > 0 {
		w.line(name, "_bucket", `,vmrange="0...0"`, float64(stats.Histogram.Zero))
	}
	w.coarse.Reset()
	for bucket, n := range stats.Histogram.Buckets() {
		w.coarse.AddBucket(metric.Coarsen(bucket, schema), n)
	}
	for bucket, n := range w.coarse.Buckets() {
		w.line(name, "_bucket", rangeLabels()[bucket-firstBucket], float64(n))
	}
	w.line(name, "_sum", "", stats.Sum.Seconds())
	w.line(name, "_count", "", float64(stats.Histogram.Count()))
}

var firstBucket = metric.Coarsen(timing.MinBucket, schema)

// rangeLabels returns the vmrange label of each bucket from firstBucket on.
var rangeLabels = sync.OnceValue(func() (labels []string) {
	const width = 1 << (timing.Schema - schema)
	for i := firstBucket; i <= metric.Coarsen(timing.MaxBucket, schema); i++ {
		labels = append(labels, fmt.Sprintf(`,vmrange="%.3e...%.3e"`, timing.UpperBound((i-1)*width), timing.UpperBound(i*width)))
	}
	return labels
})
