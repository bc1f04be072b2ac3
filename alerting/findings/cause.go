package findings

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A cause is what one shift is blamed on.
type cause struct {
	service       string // Empty when a backend itself is at fault, as several services may share it.
	backend, name string
	calls         bool // It is called more or less often, which is its caller's doing.
	isNew         bool // It is a function that was not called before.
}

func (c cause) label() string { return timing.Label(c.backend, c.name) }

func (s *Shift) blame(before, after *timing.Call) {
	s.cause = cause{service: s.Service, name: s.Label()}
	switch {
	case s.Subject.Kind == timing.Backend:
		s.cause = cause{backend: s.Name, name: s.Detail}
	case s.Kind == Errors:
		if call := change.FailingCall(before, after); call != nil {
			s.cause.backend, s.cause.name = call.Backend, call.Name
		}
	default:
		s.explanation = change.Explain(before, after)
		// The parts are ordered by the mean's direction, which few requests can turn around.
		if len(s.explanation.Parts) > 0 && s.explanation.Seconds()*(s.To-s.From) > 0 {
			s.blamePart()
		}
	}
	if s.cause.backend != "" && !s.cause.calls {
		s.cause.service = ""
	}
}

// blamePart blames the first part, unless a new function accounts for more with all that it calls.
func (s *Shift) blamePart() {
	first := s.explanation.Parts[0]
	if first.Name != "" || first.Backend != "" {
		s.cause = cause{service: s.Service, backend: first.Backend, name: first.Name, calls: first.Reason == change.CallCount}
	}
	added, most := map[string]float64{}, math.Abs(first.Seconds)
	for _, part := range s.explanation.Parts {
		name := part.Caller
		if !part.NewCaller && (part.Reason != change.CallCount || part.Before > 0 || part.Backend != "") {
			continue
		} else if !part.NewCaller {
			name = part.Name
		}
		if added[name] += part.Seconds; added[name] >= most && s.To > s.From {
			s.cause, most = cause{service: s.Service, name: name, calls: true, isNew: true}, added[name]
		}
	}
}

// family groups the kinds that one cause can bring about.
func (s *Shift) family() Kind {
	if s.Kind == Drift {
		return Slower
	}
	return s.Kind
}

// A group is the shifts of one cause. The first tier holds those that show the cause itself,
// and each further tier the callers that wait for the one before.
type group struct {
	tiers [][]*Shift
}

type groupKey struct {
	family Kind
	cause  cause
}

func keyOf(s *Shift) groupKey {
	key := groupKey{s.family(), s.cause}
	if key.cause.service == "" {
		key.cause.name = "" // When a database slows, all its statements do.
	}
	return key
}

// Attribute explains shifts, and returns one finding per cause, the costliest first.
func (r Reader) Attribute(ctx context.Context, shifts []*Shift) ([]*Finding, error) {
	shifts = slices.SortedFunc(slices.Values(shifts), byLoss)
	if err := r.explain(ctx, shifts); err != nil {
		return nil, err
	}
	chains, groups := newChains(shifts), map[groupKey]*group{}
	for _, s := range shifts {
		root, depth := chains.root(s)
		if groups[keyOf(root)] == nil {
			groups[keyOf(root)] = new(group)
		}
		g := groups[keyOf(root)]
		for len(g.tiers) <= depth {
			g.tiers = append(g.tiers, nil)
		}
		g.tiers[depth] = append(g.tiers[depth], s)
	}
	var found []*Finding
	for g := range maps.Values(groups) {
		found = append(found, r.describe(g))
	}
	rank(found)
	return found, nil
}

// lost counts each second once: a backend's is within its routes', and theirs within their callers'.
func (g *group) lost() (most float64) {
	for _, tier := range g.tiers {
		byKind := map[timing.Kind]float64{}
		for _, s := range tier {
			byKind[s.Subject.Kind] += s.lost()
		}
		for _, lost := range byKind {
			if math.Abs(lost) > math.Abs(most) {
				most = lost
			}
		}
	}
	return most
}

// lead returns the shift that shows the cause best: the worst route, if any changed.
func (g *group) lead() *Shift {
	first := g.tiers[0]
	return first[max(slices.IndexFunc(first, func(s *Shift) bool { return s.Subject.Kind == timing.Route }), 0)]
}

// stillOpen reports whether most of the loss was reported before, so that one more route joining in is no news.
func (g *group) stillOpen() bool {
	var balance float64
	for _, s := range slices.Concat(g.tiers...) {
		if s.StillOpen {
			balance += math.Abs(s.lost())
		} else {
			balance -= math.Abs(s.lost())
		}
	}
	return balance > 0
}
