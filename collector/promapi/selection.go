package promapi

import (
	"cmp"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/metric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A selection is one selector applied to one metric. It translates between labels and the store's IDs.
type selection struct {
	family   *metric.Family
	matchers []*labels.Matcher
	use
}

// fields lists the parts of an ID in the order of a family's labels.
func fields(id *query.ID) [7]*string {
	return [...]*string{&id.Service, &id.Environment, &id.Version, &id.Name, &id.Detail, &id.By, &id.Group}
}

// idLabels are the labels that come from a series' ID, which are all but the part label.
func (s selection) idLabels() []string {
	return slices.DeleteFunc(s.family.Labels(), func(name string) bool { return name == s.family.PartLabel() })
}

// toSelect asks the store for the matching series, merged as far as the query allows.
func (s selection) toSelect(during query.Range) query.Select {
	names, all := s.idLabels(), s.family.Labels()
	hasForeignLabel := slices.ContainsFunc(s.matchers, func(m *labels.Matcher) bool {
		return m.Name != model.MetricNameLabel && !slices.Contains(all, m.Name) && !m.Matches("")
	})
	return query.Select{
		Scope:        scopeOf(s.matchers, during),
		Kind:         s.family.Kind,
		Name:         only(s.matchers, names[len(metric.SourceLabels())]),
		ByVersion:    s.keeps(metric.Version) || constrains(s.matchers, metric.Version),
		NoHistograms: !s.family.IsHistogram() || s.noBuckets,
		Match: func(id query.ID) bool {
			if hasForeignLabel || !s.family.Holds(id.Key) {
				return false
			}
			values := fields(&id)
			for i, name := range names {
				if !matchesLabel(s.matchers, name, *values[i]) {
					return false
				}
			}
			return true
		},
		Rename: func(id query.ID) query.ID {
			for i, value := range fields(&id) {
				if i >= len(names) || !s.keeps(names[i]) {
					*value = ""
				}
			}
			return id
		},
	}
}

// readParts is [metric.Family.Read] for the matching parts, under the names that the query tells apart.
func (s selection) readParts(series *timing.Series, add func(part string, value float64)) {
	label := s.family.PartLabel()
	if label == "" {
		s.family.Read(series, add)
		return
	}
	kept := s.keeps(label)
	s.family.Read(series, func(part string, value float64) {
		if !matchesLabel(s.matchers, label, part) {
			return
		}
		if !kept {
			part = ""
		}
		add(part, value)
	})
}

func (s selection) labelsOf(id query.ID, part string) labels.Labels {
	values := s.family.Values(timing.Source{Service: id.Service, Environment: id.Environment, Version: id.Version}, id.Key, part)
	builder := labels.NewScratchBuilder(len(values) + 1)
	builder.Add(model.MetricNameLabel, s.family.DeltaName())
	for i, name := range s.family.Labels() {
		if values[i] != "" {
			builder.Add(name, values[i])
		}
	}
	builder.Sort()
	return builder.Labels()
}

func scopeOf(matchers []*labels.Matcher, during query.Range) query.Scope {
	return query.Scope{
		Service:     only(matchers, metric.Service),
		Environment: cmp.Or(only(matchers, metric.Environment), query.AllEnvironments),
		From:        during.From, To: during.To,
	}
}

// only returns the one value that matchers allow a label, or "" if they may allow several.
func only(matchers []*labels.Matcher, name string) string {
	for _, m := range matchers {
		if m.Name == name && m.Type == labels.MatchEqual {
			return m.Value
		}
		if m.Name == name && m.Type == labels.MatchRegexp && len(m.SetMatches()) == 1 {
			return m.SetMatches()[0]
		}
	}
	return ""
}

func constrains(matchers []*labels.Matcher, name string) bool {
	return slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return m.Name == name })
}

func matchesLabel(matchers []*labels.Matcher, name, value string) bool {
	return !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return m.Name == name && !m.Matches(value) })
}

func matchesName(matchers []*labels.Matcher, name string) bool {
	return matchesLabel(matchers, model.MetricNameLabel, name)
}

func matches(matchers []*labels.Matcher, set labels.Labels) bool {
	return !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches(set.Get(m.Name)) })
}
