package dashboards

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/internal/chart"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	// vouchedShare is the part of the requests that must be shown to be no worse, for a verdict of fine.
	vouchedShare = 0.9
	// explained is how many of the routes that got worse have their change explained.
	explained = 5
)

// A comparison sets two periods, or two versions, side by side.
type comparison struct {
	Service string         `json:"service"`
	Verdict change.Verdict `json:"verdict"` // Worse, fine or undecided.
	Reason  string         `json:"reason"`
	Basis   string         `json:"basis"` // Which times were compared, and why those.
	Before  side           `json:"before"`
	After   side           `json:"after"`
	Routes  []routeChange  `json:"routes"` // The worst first.
	Focus   *focus         `json:"focus,omitempty"`
	Address string         `json:"address"` // Of this comparison's page.

	ofVersions bool
	versions   []string // Those to choose from.
}

// A side is one of the two things compared.
type side struct {
	Version string      `json:"version,omitempty"`
	Covered query.Range `json:"covered"`
	figures
	routes map[query.ID]query.Row
}

type routeChange struct {
	origin
	Route string `json:"route"`
	change.Comparison
	Then figures `json:"before"`
	Now  figures `json:"after"`
	// SecondsLost is what the change in mean time cost all the later requests together.
	SecondsLost float64 `json:"seconds_lost"`
	Explanation string  `json:"explanation,omitempty"`

	trees *[2]*timing.Call // Once they have been read.
}

func loadComparison(r *request) (answer, error) {
	c := &comparison{Service: r.scope.Service, Verdict: change.Undecided, Routes: []routeChange{}}
	c.ofVersions = r.param("by") == "versions" || r.param("candidate") != "" || r.param("base") != ""
	compare := c.comparePeriods
	if c.ofVersions {
		compare = c.compareVersions
	}
	err := inTurn(compare, c.explain, c.loadFocus)(r)
	c.Address = c.lastingAddress(r)
	return c, err
}

// lastingAddress names what was compared, so that it shows the same after the next deploy.
func (c *comparison) lastingAddress(r *request) string {
	view := r.view.In(c.Service)
	view.Base = r.PublicURL
	if c.ofVersions {
		return view.Address("compare", "by", "versions", "base", c.Before.Version, "candidate", c.After.Version, "warmup", r.param("warmup"))
	}
	view.From, view.To = c.After.Covered.From, c.After.Covered.To
	return view.ComparePeriods("", c.Before.Covered.From, c.Before.Covered.To)
}

func (c *comparison) comparePeriods(r *request) error {
	after := r.query.Grid(r.selecting(timing.Route, "")).Snap(query.Range{From: r.scope.From, To: r.scope.To})
	before, err := r.basePeriod(after)
	if err != nil {
		return err
	}
	c.Before.Version, c.After.Version = r.scope.Version, r.scope.Version
	c.Basis = "The chosen range is set against an earlier one."
	if err := c.judge(r, before, after); err != nil {
		return err
	}
	if c.Before.Covered.To.After(c.After.Covered.From) && c.Before.Covered.From.Before(c.After.Covered.To) && c.Verdict == change.Fine {
		c.Verdict, c.Reason = change.Undecided, "The two periods overlap at the resolution that is still kept, so some requests count in both."
	}
	return nil
}

// basePeriod is base_from to base_to, or the range as long ago as shift, or the one just before it.
func (r *request) basePeriod(after query.Range) (query.Range, error) {
	if from, to := r.param("base_from"), r.param("base_to"); from != "" || to != "" {
		if from == "" || to == "" {
			return query.Range{}, badRequest("give both base_from and base_to")
		}
		base, err := parseScope(url.Values{"from": {from}, "to": {to}}, r.now)
		if err != nil {
			return query.Range{}, badRequest("base_%w", err)
		}
		return query.Range{From: base.From, To: base.To}, nil
	}
	shift, err := r.duration("shift", after.Duration())
	return query.Range{From: after.From.Add(-shift), To: after.To.Add(-shift)}, err
}

func (r *request) duration(name string, otherwise time.Duration) (time.Duration, error) {
	switch text := r.param(name); text {
	case "":
		return otherwise, nil
	case "0", "0s":
		return 0, nil
	default:
		length, err := query.ParseDuration(text)
		if err != nil {
			return 0, badRequest("%s: %w", name, err)
		}
		return length, nil
	}
}

func (c *comparison) scopeOf(r *request, s *side) query.Scope {
	return query.Scope{Service: c.Service, Environment: r.scope.Environment, Version: s.Version, From: s.Covered.From, To: s.Covered.To}
}

// onBothSides reads the side before, as number 0, and the side after at once.
func (c *comparison) onBothSides(read func(number int, s *side) error) task {
	return atOnce(func(*request) error { return read(0, &c.Before) }, func(*request) error { return read(1, &c.After) })
}

func (c *comparison) loadSide(r *request, s *side) error {
	totals, err := r.query.Totals(r.ctx, query.Select{
		Scope: c.scopeOf(r, s), Kind: timing.Route, Match: isRequest,
		Rename: func(id query.ID) query.ID {
			return query.ID{Service: id.Service, Environment: id.Environment, Key: id.Key}
		},
	})
	s.Covered, s.figures, s.routes = totals.Covered, figures{}, map[query.ID]query.Row{}
	for _, row := range totals.Rows {
		s.routes[row.ID] = row
	}
	for _, all := range regroup(totals.Rows, together) {
		s.figures = figuresOf(all)
	}
	return err
}

// judge compares route with route, so that a shift in the mix of traffic is no change.
func (c *comparison) judge(r *request, before, after query.Range) error {
	c.Before.Covered, c.After.Covered = before, after
	if err := c.onBothSides(func(_ int, s *side) error { return c.loadSide(r, s) })(r); err != nil {
		return err
	}
	test := change.Test{Among: len(c.After.routes) + 1}
	var rest struct{ then, now timing.Stats } // The routes that have too few requests to be judged alone.
	c.Routes = c.Routes[:0]
	for id, now := range c.After.routes {
		then, existed := c.Before.routes[id]
		if !existed {
			then.Series = new(timing.Series)
		}
		row := routeChange{origin: originOf(id), Route: id.Name, Then: figuresOf(then), Now: figuresOf(now)}
		row.Comparison = change.Compare(&then.Stats, &now.Stats, test)
		if max(then.Sampling, now.Sampling) == timing.TailSampled {
			row.Comparison = change.Comparison{Verdict: change.Undecided}
		} else if row.Verdict == change.Undecided {
			rest.then.Merge(&then.Stats)
			rest.now.Merge(&now.Stats)
		}
		if then.Timed() > 0 {
			row.SecondsLost = (row.Now.Mean - row.Then.Mean) * float64(now.Timed())
		}
		c.Routes = append(c.Routes, row)
	}
	slices.SortFunc(c.Routes, func(a, b routeChange) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.SecondsLost, a.SecondsLost), cmp.Compare(a.Route, b.Route), cmp.Compare(a.Service, b.Service))
	})
	c.conclude(&rest.then, &rest.now, test)
	return nil
}

func (row routeChange) rank() int {
	return slices.Index([]change.Verdict{change.Worse, change.Better, change.Fine, change.Undecided}, row.Verdict)
}

// conclude gives the verdict on the whole, from those of the routes and from the undecided routes pooled.
// The pool can show errors and vouch for its routes, but a slower pool may be only another mix of them.
func (c *comparison) conclude(restThen, restNow *timing.Stats, test change.Test) {
	var worse int
	var vouched uint64
	for _, row := range c.Routes {
		if row.Verdict == change.Worse {
			worse++
		} else if row.Verdict != change.Undecided {
			vouched += row.Now.Count
		}
	}
	rest := change.Compare(restThen, restNow, test)
	if rest.Verdict == change.Fine || rest.Verdict == change.Better {
		vouched += restNow.Count
	}
	failing := test.MoreErrors(change.Rate{Events: float64(c.Before.Errors), Count: float64(c.Before.Count)}, change.Rate{Events: float64(c.After.Errors), Count: float64(c.After.Count)})
	share := chart.Ratio.Format(ratio(vouched, c.After.Count))
	c.Verdict = change.Undecided
	switch {
	case worse > 0:
		c.Verdict, c.Reason = change.Worse, c.Routes[0].describe()+"."
		if worse > 1 {
			c.Reason += fmt.Sprintf(" In all, %d of %d routes got worse.", worse, len(c.Routes))
		}
	case c.Before.Count == 0 || c.After.Count == 0:
		c.Reason = fmt.Sprintf("There are %d requests before and %d after.", c.Before.Count, c.After.Count)
	case timing.Sampling(max(c.Before.Sampling, c.After.Sampling)) == timing.TailSampled:
		c.Reason = "Tail-sampled traces are chosen by outcome, so their rates and times cannot be compared."
	case failing:
		c.Verdict = change.Worse
		c.Reason = "Errors rose from " + chart.Ratio.Format(ratio(c.Before.Errors, c.Before.Count)) + " to " + chart.Ratio.Format(ratio(c.After.Errors, c.After.Count)) + " of all requests."
	case ratio(vouched, c.After.Count) >= vouchedShare:
		c.Verdict, c.Reason = change.Fine, "No route got worse, and those with "+share+" of the requests had enough of them to tell."
	default:
		c.Reason = "No route is clearly worse, but only those with " + share + " of the requests had enough of them to tell."
	}
}

// describe says how a route got worse.
func (row routeChange) describe() string {
	if row.Slower {
		measure := string(row.Measure)
		if row.Measure == change.Typical {
			measure = "typical time"
		}
		return row.Route + " got slower: its " + measure + " went from " + change.Time(row.Before) + " to " + change.Time(row.After)
	}
	return row.Route + " fails more often: " + chart.Ratio.Format(ratio(row.Now.Errors, row.Now.Count)) + " of requests, up from " +
		chart.Ratio.Format(ratio(row.Then.Errors, row.Then.Count))
}

// trees gives a route's call tree on both sides. Either may be nil.
func (c *comparison) trees(r *request, row *routeChange) (before, after *timing.Call, err error) {
	if row.trees == nil {
		row.trees = new([2]*timing.Call)
		err = c.onBothSides(func(number int, s *side) error {
			scope := c.scopeOf(r, s)
			scope.Service, scope.Environment = row.Service, row.Environment
			sum, _, err := r.sum(treeSelection(scope, row.Route, timing.AllRequests))
			row.trees[number] = sum.Tree
			return err
		})(r)
	}
	return row.trees[0], row.trees[1], err
}

func (c *comparison) explain(r *request) error {
	for i, row := range c.Routes[:min(len(c.Routes), explained)] {
		if row.Verdict != change.Worse {
			break
		}
		before, after, err := c.trees(r, &c.Routes[i])
		if err != nil {
			return err
		}
		if explanation := change.Explain(before, after); row.Slower && len(explanation.Parts) > 0 {
			c.Routes[i].Explanation = explanation.String()
		} else if call := change.FailingCall(before, after); call != nil {
			c.Routes[i].Explanation = "the new errors arise in " + call.Label()
		}
	}
	return nil
}
