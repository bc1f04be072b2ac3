package live

import (
	"math"
	"slices"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/alerting/findings"
	"github.com/timetrack/timetrack/collector/query"
)

// A member is one series of a latency or errors alert, with what it must return to.
type member struct {
	Subject findings.Subject
	Measure change.Measure // Empty for errors.
	// Usual and Peak are seconds, or shares of errors.
	Usual, Peak float64
}

func memberOf(s *findings.Shift) member {
	if s.Kind == findings.Errors {
		return member{Subject: s.Subject, Usual: s.Before.Errors.Share(), Peak: s.After.Errors.Share()}
	}
	return member{s.Subject, s.Measure, s.From, s.To}
}

type standing int

const (
	unknown standing = iota
	troubled
	recovered
)

// state judges a member by the first of some ever longer readings that holds enough requests to tell.
func (m member) state(readings ...query.Row) standing {
	for _, row := range readings {
		if row.Series == nil {
			continue
		}
		if m.Measure == "" {
			if float64(row.Count)*m.Peak < minBad-1 {
				continue
			}
			if change.ErrorRate(&row.Stats).Share() > m.Usual+min((m.Peak-m.Usual)/4, max(m.Usual, 0.025)) {
				return troubled
			}
			return recovered
		}
		level := m.Measure.Of(&row.Stats)
		if level.Count < m.Measure.MinCount() {
			continue
		}
		// Recovered is nearer to the usual than to the peak, and within chance of one and a half times the usual.
		if level.Log-math.Log(m.Usual) > min(math.Log(m.Peak/m.Usual)/2, math.Log(1.5)+2*math.Sqrt(level.Spread/level.Count)) {
			return troubled
		}
		return recovered
	}
	return unknown
}

// admit makes a finding's series part of the alert, which is sent again only for the services that are new to it.
func (r *record) admit(f *findings.Finding) {
	grown := *r.Finding // Readers may hold the old one.
	var members []member
	for _, s := range f.Shifts {
		members = append(members, memberOf(s))
	}
	name := func(name string) string { return name }
	r.Members = union(r.Members, members, func(m member) findings.Subject { return m.Subject })
	grown.Routes, grown.Services, grown.Shifts = union(grown.Routes, f.Routes, name), union(grown.Services, f.Services, name), nil
	r.Finding, r.unsaved = &grown, true
}

// union returns a new list, with those of more whose key is not yet in it.
func union[T any, K comparable](list, more []T, key func(T) K) []T {
	seen := map[K]bool{}
	return slices.DeleteFunc(append(append([]T{}, list...), more...), func(element T) bool {
		repeated := seen[key(element)]
		seen[key(element)] = true
		return repeated
	})
}

// checkRecovery ends a latency or errors alert when its series are back to normal, or no longer tell.
func (e *Engine) checkRecovery(w *watch, r *record) {
	states := map[standing]int{}
	for _, m := range r.Members {
		states[m.state(w.short.now[m.Subject], w.long.now[m.Subject])]++
	}
	// Among many members, chance alone keeps one or two looking troubled. The first is the worst.
	lead := r.Members[0]
	calm := states[troubled] <= len(r.Members)/10 && lead.state(w.short.now[lead.Subject], w.long.now[lead.Subject]) != troubled
	switch {
	case e.now.Sub(r.Fired) > day:
		// Against the baseline that was kept for it, it would be a new incident at once.
		r.Accepted, w.short.stale, w.long.stale = true, true, true
		e.end(r, e.now, "It has lasted a day, and now counts as normal here. The daily report keeps it open.")
	case !calm:
	case states[recovered] > 0:
		e.calm(r, 2*e.options.Window, "Back to normal.")
	default:
		e.calm(r, e.options.Baseline/2, "Too few requests are left to tell whether it goes on.")
	}
}
