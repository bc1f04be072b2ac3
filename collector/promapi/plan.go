package promapi

import (
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/timetrack/timetrack/tracker/metric"
)

// A use is what a query does with one selector. It lets the store merge in integers, and from its coarse
// tiers, what the engine would otherwise add up sample by sample, with the same result.
type use struct {
	function   string // That the selector is the direct argument of, if it has a range.
	inSubquery bool
	sum        *parser.AggregateExpr // Set in sum(sum_over_time(selector)).
	byVersion  bool                  // The query names the version label somewhere.
	// reduce, if set, has taken the place of a histogram function, and is applied as each window is read.
	reduce    func(*histogram.FloatHistogram) float64
	noBuckets bool // It needs only the count and the sum.
}

// summed reports whether only the sum over each window matters.
func (u use) summed() bool { return u.function == "sum_over_time" }

// keeps reports whether series that differ in that label must stay apart.
func (u use) keeps(label string) bool {
	if label == metric.Version && !u.byVersion {
		return false
	}
	return u.sum == nil || slices.Contains(u.sum.Grouping, label) != u.sum.Without
}

// A plan finds a selector's use by its first matcher, which the engine hands to the storage unchanged.
type plan map[*labels.Matcher]use

func newPlan(statement *parser.EvalStmt) (plan, error) {
	p := plan{}
	var (
		byVersion bool
		added     labelText
		refused   error
	)
	parser.Inspect(statement.Expr, func(node parser.Node, path []parser.Node) error {
		byVersion = byVersion || namesVersion(node)
		switch n := node.(type) {
		case *parser.VectorSelector:
			p[n.LabelMatchers[0]] = useOf(n, path, statement.Interval)
		case *parser.SubqueryExpr:
			refused = checkSubquery(n, path, statement.End.Sub(statement.Start))
		case *parser.Call, *parser.AggregateExpr:
			refused = added.check(n, path)
		}
		return refused
	})
	for key, u := range p {
		u.byVersion = byVersion
		p[key] = u
	}
	return p, refused
}

func useOf(selector *parser.VectorSelector, path []parser.Node, step time.Duration) use {
	var (
		u       use
		outward []parser.Node
	)
	for _, node := range slices.Backward(path) {
		switch node.(type) {
		case *parser.ParenExpr, *parser.StepInvariantExpr:
			continue
		case *parser.SubqueryExpr:
			u.inSubquery = true
		}
		outward = append(outward, node)
	}
	outward = append(outward, nil, nil, nil, nil)
	matrix, ranged := outward[0].(*parser.MatrixSelector)
	if call, ok := outward[1].(*parser.Call); ok && ranged {
		u.function = call.Func.Name
	}
	// Series of several metrics, once merged and rid of their names, would have the same labels.
	name := only(selector.LabelMatchers, model.MetricNameLabel)
	if !u.summed() || name == "" {
		return u
	}
	outward = outward[2:]
	if sum, ok := outward[0].(*parser.AggregateExpr); ok && sum.Op == parser.SUM {
		u.sum, outward = sum, outward[1:]
	}
	isHistogram := slices.ContainsFunc(metric.Families, func(f *metric.Family) bool { return f.IsHistogram() && f.DeltaName() == name })
	windowsOverlap := u.inSubquery || step > 0 && matrix.Range > step && selector.Timestamp == nil
	if call, ok := outward[0].(*parser.Call); ok && isHistogram && !windowsOverlap {
		u.noBuckets = slices.Contains([]string{"histogram_count", "histogram_sum", "histogram_avg"}, call.Func.Name)
		u.reduce = takeOver(call)
	}
	return u
}

// takeOver returns what a histogram function computes, if it is a known one, and leaves a function that changes
// nothing in its place. The store gives such a call one sample for each series and window, so the sums between
// them have nothing to add, and the engine can hold a float where it would have held a hundred buckets.
func takeOver(call *parser.Call) (reduce func(*histogram.FloatHistogram) float64) {
	switch call.Func.Name {
	case "histogram_count":
		reduce = func(h *histogram.FloatHistogram) float64 { return h.Count }
	case "histogram_sum":
		reduce = func(h *histogram.FloatHistogram) float64 { return h.Sum }
	case "histogram_avg":
		reduce = func(h *histogram.FloatHistogram) float64 { return h.Sum / h.Count }
	case "histogram_quantile":
		q, ok := call.Args[0].(*parser.NumberLiteral)
		if !ok || !(q.Val >= 0 && q.Val <= 1) {
			return nil
		}
		reduce = func(h *histogram.FloatHistogram) float64 {
			value, _ := promql.HistogramQuantile(q.Val, h, "", q.PosRange) // Its notices are all about NaN sums.
			return value
		}
	default:
		return nil
	}
	call.Func, call.Args = parser.Functions["abs"], call.Args[len(call.Args)-1:]
	return reduce
}

func namesVersion(node parser.Node) bool {
	switch n := node.(type) {
	case *parser.VectorSelector:
		return slices.ContainsFunc(n.LabelMatchers, func(m *labels.Matcher) bool { return m.Name == metric.Version })
	case *parser.AggregateExpr:
		return slices.Contains(n.Grouping, metric.Version)
	case *parser.BinaryExpr:
		m := n.VectorMatching
		return m != nil && (slices.Contains(m.MatchingLabels, metric.Version) || slices.Contains(m.Include, metric.Version))
	case *parser.StringLiteral:
		return n.Val == metric.Version
	}
	return false
}
