package dashboards

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/timetrack/timetrack/dashboards/internal/ui"
)

const (
	keptAnswers = 4
	longestKept = time.Minute
)

// recentAnswers lets a reader sort, filter, zoom and download what a page has just loaded, with no new scan for each
// key that is typed. Several requests may then lay out one answer at once, so a layout must not change it.
type recentAnswers struct {
	mu      sync.Mutex
	answers []recentAnswer // The newest first.
	count   uint64
}

type recentAnswer struct {
	answer
	address string
	number  uint64
}

// load reuses an answer only for an address that rearranges it, and for less long than the page takes to refresh.
func (a *recentAnswers) load(r *request) (answer, error) {
	subject := ui.Address{Page: r.name, Query: maps.Clone(r.at.Query)}
	maps.DeleteFunc(subject.Query, func(name string, _ []string) bool { return ui.IsTableState(name) || name == "csv" || name == "focus" })
	if kept := a.find(subject.With()); kept != nil && len(subject.Query) < len(r.at.Query) {
		return kept, nil
	}
	found, err := r.load()
	if o, ok := found.(*overview); err == nil && (!ok || o.without != analysing) {
		a.keep(subject.With(), found, min(refreshFor(r.scope.To.Sub(r.scope.From))/2, longestKept))
	}
	return found, err
}

func (a *recentAnswers) find(address string) answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.answers, func(kept recentAnswer) bool { return kept.address == address }); i >= 0 {
		return a.answers[i].answer
	}
	return nil
}

func (a *recentAnswers) keep(address string, found answer, length time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count++
	number, others := a.count, slices.DeleteFunc(a.answers, func(kept recentAnswer) bool { return kept.address == address })
	a.answers = append([]recentAnswer{{found, address, number}}, others[:min(len(others), keptAnswers-1)]...)
	time.AfterFunc(length, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.answers = slices.DeleteFunc(a.answers, func(kept recentAnswer) bool { return kept.number == number })
	})
}
