package timer

// Cycles reads the processor's cycle counter.
func Cycles() uint64
