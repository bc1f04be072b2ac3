package bg

import (
	"context"
	"sync"
)

// A lane lists the envelopes that are due for one server, by the names of their files.
// Each lane is worked apart, so that a silent relay holds up no local mail.
type lane struct {
	suffix string // Of its files' names.
	wake   chan struct{}

	mu  sync.Mutex
	due []attempt
}

type attempt struct {
	name     string
	failures int
}

func newLane(suffix string) *lane { return &lane{suffix: suffix, wake: make(chan struct{}, 1)} }

func (l *lane) add(a attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due = append(l.due, a)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// take waits until some are due, or ctx ends.
func (l *lane) take(ctx context.Context) (due []attempt) {
	select {
	case <-ctx.Done():
	case <-l.wake:
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	due, l.due = l.due, nil
	return due
}
