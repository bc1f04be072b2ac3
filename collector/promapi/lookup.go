package promapi

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/metric"
	"github.com/timetrack/timetrack/tracker/timing"
)

func (a *API) series(ctx context.Context, p *params) (reply, error) {
	if len(p.Values["match[]"]) == 0 {
		return reply{}, badData("no match[] parameter provided")
	}
	found := map[string]labels.Labels{}
	limit, err := a.lookUp(ctx, p, func(matchers []*labels.Matcher) use {
		return use{byVersion: constrains(matchers, metric.Version)}
	}, func(set labels.Labels) { found[set.String()] = set })
	var r reply
	list := truncate(&r, slices.SortedFunc(maps.Values(found), labels.Compare), limit)
	r.Data = list
	return r, err
}

func (a *API) labelNames(ctx context.Context, p *params) (reply, error) {
	found := map[string]bool{}
	limit, err := a.lookUp(ctx, p, keeping(), func(set labels.Labels) {
		set.Range(func(l labels.Label) { found[l.Name] = true })
		for _, f := range metric.Families {
			if f.DeltaName() == set.Get(model.MetricNameLabel) {
				for _, name := range f.Labels() {
					found[name] = true
				}
			}
		}
	})
	return sortedList(found, limit), err
}

func (a *API) labelValues(ctx context.Context, p *params) (reply, error) {
	name := p.label
	if strings.HasPrefix(name, "U__") {
		name = model.UnescapeName(name, model.ValueEncodingEscaping)
	}
	found := map[string]bool{}
	limit, err := a.lookUp(ctx, p, keeping(name), func(set labels.Labels) { found[set.Get(name)] = true })
	delete(found, "")
	return sortedList(found, limit), err
}

func sortedList(found map[string]bool, limit int) (r reply) {
	list := truncate(&r, slices.Sorted(maps.Keys(found)), limit)
	r.Data = list
	return r
}

// keeping is the use of a lookup that cares about some labels only.
func keeping(names ...string) func([]*labels.Matcher) use {
	return func([]*labels.Matcher) use { return use{byVersion: true, sum: &parser.AggregateExpr{Grouping: names}} }
}

// lookUp visits the series that a request's match[], start and end select, and returns its limit.
func (a *API) lookUp(ctx context.Context, p *params, useOf func([]*labels.Matcher) use, visit func(labels.Labels)) (int, error) {
	during, limit := a.rangeOf(p), p.limit()
	if p.err != nil {
		return 0, p.err
	}
	selectors, err := a.parser.ParseMetricSelectors(p.Values["match[]"])
	if err != nil {
		return 0, badData(`invalid parameter "match[]": %v`, err)
	}
	for _, matchers := range selectors {
		if matches(matchers, labels.EmptyLabels()) {
			return 0, badData(`invalid parameter "match[]": it must contain at least one non-empty matcher`)
		}
	}
	if len(selectors) == 0 {
		selectors = [][]*labels.Matcher{nil}
	}
	r := a.newReader()
	for _, matchers := range selectors {
		if err := r.lookUp(ctx, during, matchers, useOf(matchers), visit); err != nil {
			return 0, err
		}
	}
	return limit, nil
}

// rangeOf reads an optional start and end, and keeps them near the time for which there can be data.
func (a *API) rangeOf(p *params) query.Range {
	start, end := p.span(time.Unix(-maxSeconds, 0), time.Unix(maxSeconds, 0))
	latest := a.query.Now().Add(24 * time.Hour).UnixMilli()
	clamp := func(t time.Time) time.Time { return time.UnixMilli(min(max(t.UnixMilli(), 0), latest)) }
	return query.Range{From: clamp(start), To: clamp(end)}
}

func (r *reader) lookUp(ctx context.Context, during query.Range, matchers []*labels.Matcher, u use, visit func(labels.Labels)) error {
	if only(matchers, model.MetricNameLabel) == StepInfo {
		step, err := r.stepFor(ctx, during)
		visit(labels.FromStrings(model.MetricNameLabel, StepInfo, "step", step.String()))
		return err
	}
	for _, f := range metric.Families {
		if matchesName(matchers, f.DeltaName()) {
			if err := r.lookUpFamily(ctx, during, selection{f, matchers, u}, visit); err != nil {
				return err
			}
		}
	}
	deploys, err := r.deploys(ctx, during, matchers)
	for _, s := range slices.Concat(deploys, r.health.find(during.From.UnixMilli(), during.To.UnixMilli(), matchers)) {
		visit(s.Metric)
	}
	return err
}

func (r *reader) lookUpFamily(ctx context.Context, during query.Range, s selection, visit func(labels.Labels)) error {
	sel := s.toSelect(during)
	found := map[seriesKey]bool{}
	if part := s.family.PartLabel(); part != "" && (s.keeps(part) || constrains(s.matchers, part)) {
		// Parts are not in a series' name, so its figures have to be read.
		totals, err := r.query.Totals(ctx, sel)
		if err != nil {
			return err
		}
		for _, row := range totals.Rows {
			s.readParts(row.Series, func(part string, _ float64) { found[seriesKey{row.ID, part}] = true })
		}
	} else {
		ids, err := r.findIDs(ctx, s, sel)
		if err != nil {
			return err
		}
		for _, id := range ids {
			found[seriesKey{ID: id}] = true
		}
	}
	if err := r.spend(seriesCost * len(found)); err != nil {
		return err
	}
	for key := range found {
		visit(s.labelsOf(key.ID, key.part))
	}
	return nil
}

// findIDs is Querier.IDs. Most lookups ask only which metrics or services exist, and for that one series of each will do.
func (r *reader) findIDs(ctx context.Context, s selection, sel query.Select) ([]query.ID, error) {
	kept := slices.DeleteFunc(s.idLabels(), func(name string) bool { return !s.keeps(name) })
	if len(kept) == 0 {
		return r.query.AnyID(ctx, sel)
	}
	// Services does not list one that has only losses.
	if sel.Kind == timing.Loss || slices.ContainsFunc(kept, func(name string) bool { return name != metric.Service && name != metric.Environment }) {
		return r.query.IDs(ctx, sel)
	}
	// IDs looks up to a day beyond the range.
	around := sel.Scope
	around.From, around.To = around.From.Add(-25*time.Hour), around.To.Add(25*time.Hour)
	services, err := r.query.Services(ctx, around)
	if err != nil {
		return nil, err
	}
	var ids []query.ID
	for _, service := range services {
		if !matchesLabel(s.matchers, metric.Service, service.Name) || !matchesLabel(s.matchers, metric.Environment, service.Environment) {
			continue
		}
		sel.Service, sel.Environment = service.Name, service.Environment
		found, err := r.query.AnyID(ctx, sel)
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	return ids, nil
}
