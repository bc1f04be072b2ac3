package promapi

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
)

// maxRanked is the longest ranking that is worth turning into matchers.
const maxRanked = 100

// rankFirst speeds up the usual way to graph the top few of many series:
//
//	graph and on (route) topk(10, total @ end())
//
// The engine would draw the graph for every route, and then drop all but ten. Here the ranking, which is the same at
// every step, is evaluated first, and the graph's selectors are narrowed to what it names.
func (r *reader) rankFirst(ctx context.Context, engine *promql.Engine, statement *parser.EvalStmt) error {
	and, ok := statement.Expr.(*parser.BinaryExpr)
	if !ok || and.Op != parser.LAND || !and.VectorMatching.On {
		return nil
	}
	ranking, ok := and.RHS.(*parser.StepInvariantExpr)
	if !ok {
		return nil
	}
	// The ranking is already planned, so it takes the place of another query's expression rather than be parsed anew.
	q, err := engine.NewRangeQuery(ctx, r, nil, "vector(0)", statement.Start, statement.Start, time.Second)
	if err != nil {
		return err
	}
	defer q.Close()
	q.Statement().(*parser.EvalStmt).Expr = ranking
	result := q.Exec(ctx)
	ranked, err := result.Matrix()
	if err != nil {
		return err
	}

	// Only the labels of the right side count in "and".
	set := &seriesSet{notices: result.Warnings}
	for _, series := range ranked {
		set.series = append(set.series, promql.Series{Metric: series.Metric, Floats: []promql.FPoint{{T: statement.Start.UnixMilli()}}})
	}
	key := labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, "ranking")
	r.known = map[*labels.Matcher]*seriesSet{key: set}
	and.RHS = &parser.StepInvariantExpr{Expr: &parser.VectorSelector{LabelMatchers: []*labels.Matcher{key}}}

	for _, label := range and.VectorMatching.MatchingLabels {
		if len(ranked) > maxRanked || label == model.MetricNameLabel || label == model.BucketLabel {
			continue
		}
		var values []string
		for _, series := range ranked {
			values = append(values, regexp.QuoteMeta(series.Metric.Get(label)))
		}
		slices.Sort(values)
		// Labels that no pattern can spell are not worth an error.
		if among, err := labels.NewMatcher(labels.MatchRegexp, label, strings.Join(slices.Compact(values), "|")); err == nil {
			narrow(and.LHS, among)
		}
	}
	return nil
}

// narrow adds a matcher to those selectors of an expression whose series keep that label to the end, and meet only
// series with the same value on their way.
func narrow(expr parser.Expr, m *labels.Matcher) {
	switch n := expr.(type) {
	case *parser.VectorSelector:
		n.LabelMatchers = append(n.LabelMatchers, m)
	case *parser.MatrixSelector:
		narrow(n.VectorSelector, m)
	case *parser.ParenExpr:
		narrow(n.Expr, m)
	case *parser.AggregateExpr:
		if n.Op == parser.SUM && slices.Contains(n.Grouping, m.Name) != n.Without {
			narrow(n.Expr, m)
		}
	case *parser.Call:
		if name := n.Func.Name; name == "sum_over_time" || name == "abs" || name == "histogram_quantile" {
			narrow(n.Args[len(n.Args)-1], m)
		}
	case *parser.BinaryExpr:
		if matching := n.VectorMatching; matching == nil || slices.Contains(matching.MatchingLabels, m.Name) == matching.On {
			narrow(n.LHS, m)
			narrow(n.RHS, m)
		}
	}
}
