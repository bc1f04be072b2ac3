package dashboards

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"sync"
)

// A task is one part of a loader.
type task func(*request) error

// inTurn runs tasks one after another, until one fails.
func inTurn(tasks ...task) task {
	return func(r *request) error {
		for _, task := range tasks {
			if err := task(r); err != nil {
				return err
			}
		}
		return nil
	}
}

// atOnce runs tasks side by side, so that a page takes as long as its longest scan. None may write what another uses.
func atOnce(tasks ...task) task {
	return func(r *request) error {
		var running sync.WaitGroup
		failures := make([]error, len(tasks))
		for i, task := range tasks {
			running.Go(func() {
				defer func() { // Out of net/http's reach, a panic would end the collector.
					if cause := recover(); cause != nil {
						r.Logger.Error("a page panicked", "page", r.name, "stack", string(debug.Stack()))
						failures[i] = fmt.Errorf("panic: %v", cause)
					}
				}()
				failures[i] = task(r)
			})
		}
		running.Wait()
		return cmp.Or(failures...)
	}
}
