// Package timer times a request of nested calls under TimeTrack and under its peers.
// It holds the bare clocks, whose cost no timer can go below.
package timer

import "time"

var origin = time.Now()

// Monotonic reads the monotonic clock.
func Monotonic() uint64 { return uint64(time.Since(origin)) }
