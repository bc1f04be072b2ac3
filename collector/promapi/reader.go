package promapi

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/metric"
)

// A reader is the storage that the engine sees during one query.
type reader struct {
	storage.LabelQuerier // Nil: the engine looks up no labels.

	query  *query.Querier
	health *history
	plan   plan
	known  map[*labels.Matcher]*seriesSet // Selectors, by their first matcher, that stand for a result.
	budget int                            // The samples that may still be read.
}

func (a *API) newReader() *reader {
	return &reader{query: a.query, health: &a.health, budget: a.options.MaxSamples}
}

func (r *reader) Querier(int64, int64) (storage.Querier, error) { return r, nil }

func (r *reader) Close() error { return nil }

func (r *reader) spend(samples int) error {
	if r.budget -= samples; r.budget < 0 {
		return promql.ErrTooManySamples("reading")
	}
	return nil
}

func (r *reader) Select(ctx context.Context, _ bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	if set := r.known[matchers[0]]; set != nil {
		return set
	}
	set := &seriesSet{}
	u := r.plan[matchers[0]]
	for _, f := range metric.Families {
		if matchesName(matchers, f.DeltaName()) {
			if err := r.readDeltas(ctx, selection{f, matchers, u}, hints, set); err != nil {
				return storage.ErrSeriesSet(err)
			}
		} else if only(matchers, model.MetricNameLabel) == f.Name() {
			set.notices.Add(fmt.Errorf("%s is only on /metrics; here, use sum_over_time(%s[$__interval])", f.Name(), f.DeltaName()))
		}
	}
	deploys, err := r.deploys(ctx, query.Range{From: time.UnixMilli(hints.Start), To: time.UnixMilli(hints.End)}, matchers)
	for _, s := range slices.Concat(deploys, r.health.find(hints.Start, hints.End, matchers)) {
		set.series = append(set.series, s)
		if err == nil {
			err = r.spend(len(s.Floats))
		}
	}
	if err != nil {
		return storage.ErrSeriesSet(err)
	}
	slices.SortFunc(set.series, func(a, b promql.Series) int { return labels.Compare(a.Metric, b.Metric) })
	return set
}

// deploys returns the series named [metric.Deploys].
func (r *reader) deploys(ctx context.Context, during query.Range, matchers []*labels.Matcher) ([]promql.Series, error) {
	if !matchesName(matchers, metric.Deploys) {
		return nil, nil
	}
	deploys, err := r.query.Deploys(ctx, scopeOf(matchers, query.Range{From: during.From, To: during.To.Add(time.Millisecond)}))
	var found []promql.Series
	positions := map[[3]string]int{}
	for _, d := range deploys {
		set := labels.FromStrings(model.MetricNameLabel, metric.Deploys, metric.Service, d.Service, metric.Environment, d.Environment, metric.Version, d.Version)
		if !matches(matchers, set) {
			continue
		}
		id := [3]string{d.Service, d.Environment, d.Version}
		if _, known := positions[id]; !known {
			positions[id], found = len(found), append(found, promql.Series{Metric: set})
		}
		s := &found[positions[id]]
		s.Floats = append(s.Floats, promql.FPoint{T: d.At.UnixMilli(), F: 1})
	}
	return found, err
}

// A seriesSet is the answer to one selector.
type seriesSet struct {
	series  []promql.Series
	read    int
	notices annotations.Annotations
}

func (s *seriesSet) Next() bool                        { s.read++; return s.read <= len(s.series) }
func (s *seriesSet) At() storage.Series                { return promql.NewStorageSeries(s.series[s.read-1]) }
func (s *seriesSet) Err() error                        { return nil }
func (s *seriesSet) Warnings() annotations.Annotations { return s.notices }
