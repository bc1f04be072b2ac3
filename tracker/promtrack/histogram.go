package promtrack

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/timetrack/timetrack/tracker/metric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// The classic buckets end at the powers of two from 2^-13 s (122 µs) to 2^6 s. Those are also bounds of
// the native buckets, so their counts are exact.
const lowestPower, highestPower = -13, 6

var classicBounds = func() (bounds [highestPower - lowestPower + 1]float64) {
	for i := range bounds {
		bounds[i] = timing.UpperBound((i + lowestPower) * timing.BucketsPerDoubling)
	}
	return bounds
}()

// A dualHistogram is a native histogram that also has classic buckets, for scrapers that read only those.
// client_golang's constant histograms have one kind or the other.
type dualHistogram struct {
	desc   *prometheus.Desc
	sample metric.Sample
}

func newHistogram(desc *prometheus.Desc, s metric.Sample) (prometheus.Metric, error) {
	return &dualHistogram{desc, s}, nil
}

func (d *dualHistogram) Desc() *prometheus.Desc { return d.desc }

func (d *dualHistogram) Write(out *dto.Metric) error {
	h := &d.sample.Stats.Histogram
	spans, deltas := nativeBuckets(h)
	out.Label = prometheus.MakeLabelPairs(d.desc, d.sample.Values)
	out.Histogram = &dto.Histogram{
		SampleCount: new(h.Count()), SampleSum: new(d.sample.Stats.Sum.Seconds()), CreatedTimestamp: timestamppb.New(d.sample.Created),
		Schema: new(int32(timing.Schema)), ZeroThreshold: new(0.0), ZeroCount: new(h.Zero),
		PositiveSpan: spans, PositiveDelta: deltas, Bucket: classicBuckets(h),
	}
	return nil
}

// nativeBuckets gives each run of buckets in use a span. An empty histogram gets an empty one, which marks it as native.
func nativeBuckets(h *timing.Histogram) (spans []*dto.BucketSpan, deltas []int64) {
	const longestGap = 2 // Empty buckets within a span, which cost less than another span.
	deltas = make([]int64, 0, len(h.Counts))
	next, previous := 0, int64(0)
	for bucket, n := range h.Buckets() {
		if len(spans) == 0 || bucket-next > longestGap {
			spans, next = append(spans, &dto.BucketSpan{Offset: new(int32(bucket - next)), Length: new(uint32(0))}), bucket
		}
		*spans[len(spans)-1].Length += uint32(bucket - next + 1)
		for ; next < bucket; next++ {
			deltas, previous = append(deltas, -previous), 0
		}
		deltas, previous, next = append(deltas, int64(n)-previous), int64(n), bucket+1
	}
	if len(spans) == 0 {
		spans = append(spans, &dto.BucketSpan{Offset: new(int32(0)), Length: new(uint32(0))})
	}
	return spans, deltas
}

func classicBuckets(h *timing.Histogram) []*dto.Bucket {
	// One allocation holds all that the buckets point to.
	all := new(struct {
		list    [len(classicBounds)]*dto.Bucket
		buckets [len(classicBounds)]dto.Bucket
		counts  [len(classicBounds)]uint64
	})
	for bucket, n := range h.Buckets() {
		if power := metric.Coarsen(bucket, 0); power <= highestPower {
			all.counts[max(power-lowestPower, 0)] += n
		}
	}
	below := h.Zero
	for i := range all.list {
		below += all.counts[i]
		all.counts[i], all.list[i] = below, &all.buckets[i]
		all.buckets[i].UpperBound, all.buckets[i].CumulativeCount = &classicBounds[i], &all.counts[i]
	}
	return all.list[:]
}
