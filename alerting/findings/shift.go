package findings

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A Shift is a change in one route, backend or page. [Reader.Attribute] turns shifts into findings.
type Shift struct {
	Subject
	Kind Kind // Slower, Faster, Drift or Errors.
	// Measure went From one value To another, in seconds. They are not set for Errors.
	Measure  change.Measure
	From, To float64
	// Before sums the Baseline, and After the Period.
	Before, After Summary
	Baseline      []query.Range
	Period        query.Range
	// Since is where the change is first seen, give or take the length of one Period.
	Since     time.Time
	StillOpen bool
	Sample    string // Such as "10% sample", for a page of which only some views are reported.

	pooledDays  int
	version     string    // When set, the Period counts only this version's requests.
	shape       *dayShape // Of the baseline, when it was read by the hour.
	explanation change.Explanation
	cause       cause
}

// lost returns the user time that the shift cost, per day when days were pooled.
func (s *Shift) lost() float64 {
	lost := (s.After.Mean() - s.Before.Mean()) * s.After.Timed
	switch {
	case s.Kind == Errors:
		lost = (s.After.Errors.Share() - s.Before.Errors.Share()) * s.After.Errors.Count * FailureSeconds
	case lost*(s.To-s.From) <= 0: // The mean of a few requests may even go the other way.
		lost = (s.To - s.From) * s.After.Timed
	}
	return lost / float64(max(s.pooledDays, 1))
}

func byLoss(a, b *Shift) int {
	return cmp.Or(cmp.Compare(math.Abs(b.lost()), math.Abs(a.lost())), a.compare(b.Subject))
}

// A need is one query that several shifts of a service share.
type need struct {
	query.Select
	shifts map[Subject][]*Shift // By the series wanted.
}

func (n need) isAfter(s *Shift) bool { return n.To.Equal(s.Period.To) && n.From.Equal(s.Period.From) }

// needsOf plans the queries that read one series per shift, over its period and its baseline.
// A page that is wanted without a Detail is read with all its metrics.
func (r Reader) needsOf(shifts []*Shift, series func(*Shift) Subject) (needs []*need) {
	type needKey struct {
		service, version string
		kind             timing.Kind
		from, to         int64
	}
	byKey := map[needKey]*need{}
	for _, s := range shifts {
		subject := series(s)
		for i, period := range append([]query.Range{s.Period}, s.Baseline...) {
			key := needKey{subject.Service, "", subject.Kind, period.From.UnixNano(), period.To.UnixNano()}
			if i == 0 {
				key.version = s.version
			}
			n := byKey[key]
			if n == nil {
				n = &need{shifts: map[Subject][]*Shift{}}
				n.Select = r.selection(period, func(s Subject) bool {
					return n.shifts[s] != nil || s.Kind == timing.Page && n.shifts[Subject{s.Service, s.Kind, s.Name, ""}] != nil
				}, key.kind)
				n.Service, n.Version, n.Name = key.service, key.version, subject.Name
				byKey[key], needs = n, append(needs, n)
			}
			if n.shifts[subject] = append(n.shifts[subject], s); n.Name != subject.Name {
				n.Name = ""
			}
		}
	}
	slices.SortStableFunc(needs, func(a, b *need) int { return a.From.Compare(b.From) })
	return needs
}

// batches yields some shifts at a time, which bounds memory. Those of a service stay together, to share their queries.
func batches(shifts []*Shift, size int) iter.Seq[[]*Shift] {
	return slices.Chunk(slices.SortedFunc(slices.Values(shifts), func(a, b *Shift) int { return a.compare(b.Subject) }), size)
}

func subjectOf(s *Shift) Subject { return s.Subject }

// explain finds the cause of each shift: a route's from its call trees, and a page's from its phases.
func (r Reader) explain(ctx context.Context, shifts []*Shift) error {
	for batch := range batches(shifts, 250) {
		before, after, err := r.trees(ctx, batch)
		if err != nil {
			return err
		}
		for _, s := range batch {
			s.blame(before[s], after[s])
		}
	}
	return nil
}

func (r Reader) trees(ctx context.Context, shifts []*Shift) (before, after map[*Shift]*timing.Call, err error) {
	before, after = map[*Shift]*timing.Call{}, map[*Shift]*timing.Call{}
	// A route's tree is one series. A load's is made from all the series of its page.
	whole := func(s Subject) Subject {
		if s.Kind == timing.Page {
			return Subject{Service: s.Service, Kind: timing.Page, Name: s.Name}
		}
		return Subject{Service: s.Service, Kind: timing.Tree, Name: s.Name, Detail: s.Detail}
	}
	shifts = slices.DeleteFunc(slices.Clone(shifts), func(s *Shift) bool { return s.Subject.Kind != timing.Route && s.Detail != pagemetric.Load })
	for _, need := range r.needsOf(shifts, func(s *Shift) Subject { return whole(s.Subject) }) {
		rows, err := r.sums(ctx, need.Select)
		if err != nil {
			return nil, nil, err
		}
		for subject, wanting := range need.shifts {
			tree := treeOf(subject, rows)
			for _, s := range wanting {
				into := before
				if need.isAfter(s) {
					into = after
				}
				if into[s] = cmp.Or(into[s], &timing.Call{Name: s.Name}); tree != nil {
					into[s].Merge(tree)
				}
			}
		}
	}
	return before, after, nil
}

// The names of a load's parts, in explanations.
const (
	serverPhase  = "the server"
	networkPhase = "the network"
)

func treeOf(subject Subject, rows map[Subject]query.Row) *timing.Call {
	series := func(detail string) *timing.Series {
		subject.Detail = detail
		return cmp.Or(rows[subject].Series, new(timing.Series))
	}
	if subject.Kind == timing.Tree {
		return series(timing.AllRequests).Tree
	}
	load := series(pagemetric.Load)
	root, rest := &timing.Call{Calls: load.Timed()}, load.Sum
	add := func(name string, sum timing.Nanos) {
		root.Children = append(root.Children, &timing.Call{Name: name, Calls: root.Calls, Share: sum, Total: sum})
		rest -= sum
	}
	for _, phase := range pagemetric.Phases {
		if server := series(pagemetric.Server).Sum; phase == pagemetric.Wait && server > 0 {
			add(serverPhase, server)
			add(networkPhase, series(phase).Sum-server)
		} else {
			add("the "+phase+" phase", series(phase).Sum)
		}
	}
	add("the browser's pauses", rest)
	return root
}
