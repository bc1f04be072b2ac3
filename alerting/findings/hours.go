package findings

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
)

// A dayShape is the typical time of a series in each hour of the day.
type dayShape [24]struct{ count, logSum float64 }

func (d *dayShape) overall() (log, count float64) {
	for _, hour := range d {
		log, count = log+hour.logSum, count+hour.count
	}
	return log / max(count, 1), count
}

// lift returns by how much an hour's typical time lies above the day's, on the log scale. Sparse hours count for less.
func (d *dayShape) lift(hour int) float64 {
	if d == nil {
		return 0
	}
	log, _ := d.overall()
	return (d[hour].logSum - log*d[hour].count) / (d[hour].count + 100)
}

// hourEffect returns the part of the change from usual that comes only from requests arriving at other hours.
func hourEffect(usual, now *dayShape) float64 {
	var shift, compared float64
	for hour, then := range usual {
		if then.count >= 3 {
			shift += now[hour].logSum - now[hour].count*then.logSum/then.count
			compared += now[hour].count
		}
	}
	if compared < change.Mean.MinCount() {
		return 0
	}
	before, _ := usual.overall()
	after, _ := now.overall()
	return after - before - shift/compared
}

// confirmByHour drops the shifts that vanish when each hour is compared with the same hour of the baseline.
// Only the few series that stood out by the day are read by the hour.
func (r Reader) confirmByHour(ctx context.Context, shifts []*Shift, size change.Size) ([]*Shift, error) {
	daily := slices.DeleteFunc(slices.Clone(shifts), func(s *Shift) bool { return s.Kind == Errors || s.pooledDays > 1 })
	spurious := map[*Shift]bool{}
	for batch := range batches(daily, 500) {
		now := map[*Shift]*dayShape{}
		for _, s := range batch {
			s.shape, now[s] = new(dayShape), new(dayShape)
		}
		for _, need := range r.needsOf(batch, subjectOf) {
			timeline, err := r.Timeline(ctx, need.Select, time.Hour)
			if err != nil {
				return nil, err
			}
			for _, line := range timeline.Lines {
				for _, s := range need.shifts[SubjectOf(line.ID)] {
					shape := s.shape
					if need.isAfter(s) {
						shape = now[s]
					}
					r.addHours(shape, line, timeline.Step)
				}
			}
		}
		for _, s := range batch {
			shift := math.Log(s.To / s.From)
			left := (shift - hourEffect(s.shape, now[s])) * math.Copysign(1, shift)
			spurious[s] = left < math.Abs(shift)/2 || !s.StillOpen && left < size.Log(s.Measure)*0.9
		}
	}
	return slices.DeleteFunc(shifts, func(s *Shift) bool { return spurious[s] }), nil
}

func (r Reader) addHours(shape *dayShape, line query.Line, step time.Duration) {
	for _, point := range line.Points {
		level, hour := change.Typical.Of(&point.Stats), r.hourOf(point, step)
		shape[hour].count += level.Count
		shape[hour].logSum += level.Count * level.Log
	}
}

func (r Reader) hourOf(point query.Point, step time.Duration) int {
	return point.End.Add(-step / 2).In(r.Location).Hour()
}
