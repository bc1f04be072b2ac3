//go:build !amd64

package timer

// Cycles reads the monotonic clock, where TimeTrack does not use the cycle counter.
func Cycles() uint64 { return Monotonic() }
