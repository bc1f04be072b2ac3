package otlp

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// Run stores call trees as their traces become complete, until ctx ends. Call Flush after the last request.
func (r *Receiver) Run(ctx context.Context) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case now := <-tick.C:
			_ = r.storeTrees(context.WithoutCancel(ctx), now) // The store logs its failures, and the next tick tries again.
		case <-ctx.Done():
			return
		}
	}
}

// Flush stores the call trees of all waiting spans, without waiting for the rest of their traces.
func (r *Receiver) Flush(ctx context.Context) {
	if err := r.storeTrees(ctx, time.Now().Add(2*orphanAfter)); err != nil {
		r.options.Logger.Warn("the last call trees from OTLP could not be stored; their counts are", "error", err)
	}
}

// maxPushItems is the most trees and examples in one push. Batches wait while the store merges it.
const maxPushItems = 2000

// An outbox holds trees until the store has them. It takes no more meanwhile, so it never holds more than one cut.
type outbox struct {
	mu     sync.Mutex
	pushes [][]*timing.Window
}

func (r *Receiver) storeTrees(ctx context.Context, due time.Time) error {
	r.unsaved.mu.Lock()
	defer r.unsaved.mu.Unlock()
	if err := r.drainOutbox(ctx); err != nil {
		return err
	}
	if windows := r.traces.cut(due); len(windows) > 0 {
		r.unsaved.pushes = append(r.unsaved.pushes, windows)
	}
	return r.drainOutbox(ctx)
}

func (r *Receiver) drainOutbox(ctx context.Context) error {
	o := &r.unsaved
	for len(o.pushes) > 0 {
		windows := o.pushes[0]
		err, items := timing.ErrTooLarge, 0
		for _, w := range windows {
			items += len(w.Series) + len(w.Examples)
		}
		if items <= maxPushItems {
			err = r.store.Push(ctx, &timing.Push{SentAt: time.Now(), Windows: windows})
		}
		isTooLarge := errors.Is(err, timing.ErrTooLarge)
		switch {
		case isTooLarge && items > 1:
			o.pushes = append(o.pushes, halve(windows)...)
		case isTooLarge || errors.Is(err, timing.ErrDamaged): // No retry would mend it.
			r.options.Logger.Warn("call trees from OTLP were refused; their counts are stored", "error", err)
		case err != nil:
			return err
		}
		o.pushes[0], o.pushes = nil, o.pushes[1:]
	}
	return nil
}

// halve divides a push in two.
func halve(windows []*timing.Window) [][]*timing.Window {
	if half := len(windows) / 2; half > 0 {
		return [][]*timing.Window{windows[:half], windows[half:]}
	}
	pieces := windows[0].Split(2)
	return [][]*timing.Window{pieces[:1], pieces[1:]}
}
