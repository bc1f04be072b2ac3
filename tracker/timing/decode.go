package timing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
)

// Errors of decoding, for callers that answer each differently.
var (
	ErrDamaged     = errors.New("damaged data")
	ErrTooLarge    = errors.New("too large")
	ErrNewerFormat = errors.New("newer format")
)

// maxCount keeps counts exact as floats, and far from overflow when they are added.
const maxCount = 1 << 53

// A decoder reads one encoded value. After the first error it reads only zeros, so callers check once, at the end.
type decoder struct {
	data   []byte
	err    error
	budget int // Bytes of memory that decoding may still ask for: a few encoded bytes can stand for many.

	arena *arena // Set while whole Windows are decoded, into series that are empty.
}

// carve returns n items from a stock, which it refills with at least a number of them.
func carve[T any](stock *[]T, n, refill int) []T {
	if len(*stock) < n {
		*stock = make([]T, max(n, refill))
	}
	taken := (*stock)[:n:n]
	*stock = (*stock)[n:]
	return taken
}

func (d *decoder) fail(cause error, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: %s", cause, fmt.Sprintf(format, args...))
	}
	d.data = nil
}

func (d *decoder) spend(bytes int) {
	if d.budget -= bytes; d.budget < 0 {
		d.fail(ErrTooLarge, "it would take over %d MiB of memory", maxDecodedBytes>>20)
	}
}

func (d *decoder) uint() uint64 {
	if len(d.data) > 0 && d.data[0] < 0x80 {
		value := d.data[0]
		d.data = d.data[1:]
		return uint64(value)
	}
	value, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.fail(ErrDamaged, "it ends early or holds a malformed number")
		return 0
	}
	d.data = d.data[size:]
	return value
}

func (d *decoder) int() int64 {
	zigzag := d.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// upTo reads a number that may be at most limit.
func (d *decoder) upTo(limit uint64, what string) uint64 {
	value := d.uint()
	if value > limit {
		d.fail(ErrDamaged, "%s is %d, and may be at most %d", what, value, limit)
		return 0
	}
	return value
}

// length reads the length of a list, each item of which takes at least a byte.
func (d *decoder) length(limit int, what string) int {
	return int(d.upTo(uint64(min(limit, len(d.data))), what))
}

func (d *decoder) bytes(n int) []byte {
	if n > len(d.data) {
		d.fail(ErrDamaged, "it ends early")
		return make([]byte, n)
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) name() string { return d.nameLike("") }

// nameLike reads a name, and spares the allocation when it is the expected one.
func (d *decoder) nameLike(expected string) string {
	raw := d.bytes(int(d.upTo(MaxNameBytes, "the length of a name")))
	if string(raw) == expected {
		return expected
	}
	if d.arena != nil {
		return d.arena.name(raw)
	}
	return CleanName(string(raw))
}

func (d *decoder) nanos() Nanos {
	if value := d.upTo(largeNanos, "a time"); value < largeNanos {
		return Nanos(value)
	}
	large := math.Float64frombits(d.uint())
	if !(large >= largeNanos && large <= maxCount*math.MaxInt64) {
		d.fail(ErrDamaged, "a time is %v", large)
		return 0
	}
	return Nanos(large)
}

func (d *decoder) duration() time.Duration {
	return time.Duration(d.upTo(math.MaxInt64, "a duration"))
}

func (d *decoder) key() Key {
	key := Key{Kind: Kind(d.uint()), Name: d.name(), Detail: d.name(), By: d.name(), Group: d.name()}
	if !key.Kind.Valid() {
		d.fail(ErrDamaged, "a series is of unknown kind %d", key.Kind)
	}
	return key
}

// DecodeKey reads a key from the start of data, and returns what follows it.
func DecodeKey(data []byte) (key Key, rest []byte, err error) {
	d := decoder{data: data}
	key = d.key()
	return key, d.data, d.err
}

// MergeEncoded adds the series encoded at the start of data to s, and returns what follows it. It allocates only
// where s must grow. After an error, s is of no use.
func (s *Series) MergeEncoded(data []byte) (rest []byte, err error) {
	d := decoder{data: data, budget: maxDecodedBytes}
	d.mergeSeries(s)
	return d.data, d.err
}

func (d *decoder) mergeSeries(s *Series) {
	parts := d.upTo(allParts, "the parts of a series")
	var count, failed, untimed, timed uint64
	if parts&hasCounts != 0 {
		count = d.upTo(maxCount, "a count")
		failed, untimed = d.upTo(count, "a count of errors"), d.upTo(count, "a count of untimed calls")
	}
	if parts&hasTimes != 0 {
		sum, low, high := d.nanos(), d.nanos(), d.nanos()
		if timed = d.mergeHistogram(&s.Histogram); low > high || timed == 0 {
			d.fail(ErrDamaged, "a series has %d durations from %v to %v", timed, low, high)
		}
		s.widen(low, high)
		s.Sum += sum
	}
	if timed != count-untimed {
		d.fail(ErrDamaged, "a histogram holds %d durations for %d timed calls", timed, count-untimed)
	}
	s.Count, s.Errors, s.Untimed = s.Count+count, s.Errors+failed, s.Untimed+untimed
	if parts&hasTallies != 0 {
		d.figures(s.Tallies.Add)
	}
	if parts&hasPeaks != 0 {
		d.figures(s.Peaks.Raise)
	}
	if parts&hasTree != 0 {
		if s.Tree == nil {
			s.Tree = &Call{Name: d.name()}
		} else {
			d.nameLike(s.Tree.Name)
		}
		d.mergeCall(s.Tree, 0)
	}
}

func (d *decoder) figures(take func(name string, value uint64)) {
	for range d.length(MaxFigures, "the number of figures") {
		d.spend(48)
		take(d.name(), d.upTo(math.MaxInt64, "a figure"))
	}
}

func (d *decoder) mergeHistogram(h *Histogram) (total uint64) {
	total = d.upTo(maxCount, "a count")
	h.Zero += total
	width := int(d.upTo(MaxBucket-MinBucket+1, "the width of a histogram"))
	if width == 0 {
		return total
	}
	first := d.int()
	if first < MinBucket || first > MaxBucket+1-int64(width) {
		d.fail(ErrDamaged, "a histogram's buckets are out of range")
	}
	if d.spend(8 * width); d.err != nil {
		return 0
	}
	if d.arena != nil && len(h.Counts) == 0 {
		h.First, h.Counts = int(first), d.arena.buckets.take(width, 4096)
	}
	h.widen(int(first), int(first)+width-1)
	counts := h.Counts[int(first)-h.First:][:width]
	data, at := d.data, 0
	for i := 0; i < width; i++ {
		// Nearly all numbers here take one byte, and this loop is most of what a collector does.
		var n uint64
		if at+1 < len(data) && data[at]|data[at+1] < 0x80 {
			if n, at = uint64(data[at]), at+1; n == 0 {
				i, at = i+int(data[at]), at+1
				continue
			}
		} else {
			d.data = data[at:]
			skip := 0
			if n = d.upTo(maxCount, "a count"); n == 0 {
				skip = int(d.upTo(uint64(width), "a run of empty buckets"))
			}
			if data, at = d.data, 0; n == 0 {
				i += skip
				continue
			}
		}
		counts[i] += n
		total += n
	}
	d.data = data[at:]
	return total
}

func (d *decoder) mergeCall(c *Call, depth int) {
	d.spend(128)
	c.add(&Call{
		Calls: d.upTo(maxCount, "a count"), Errors: d.upTo(maxCount, "a count"),
		Total: d.nanos(), Self: d.nanos(), Share: d.nanos(), Max: d.nanos(),
	})
	children := childFinder{parent: c}
	count := d.length(math.MaxInt32, "the number of children")
	if d.arena != nil && c.Children == nil && count > 0 && count <= 64 {
		c.Children, children.spare = d.arena.children.take(count, 1024)[:0], d.arena.calls.take(count, 256)
	}
	for i := range count {
		if depth == MaxDepth {
			d.fail(ErrTooLarge, "a call tree is over %d levels deep", MaxDepth)
		}
		if d.err != nil {
			return
		}
		var backend, name string
		if i < len(c.Children) {
			backend, name = c.Children[i].Backend, c.Children[i].Name
		}
		d.mergeCall(children.child(i, d.nameLike(backend), d.nameLike(name)), depth+1)
	}
}

// DecodeExample reads what [Example.Append] wrote.
func DecodeExample(data []byte) (Example, error) {
	d := decoder{data: data, budget: maxDecodedBytes}
	example := d.example()
	return example, d.err
}

func (d *decoder) example() Example {
	e := Example{
		Reason: Reason(d.upTo(uint64(Stuck), "the reason for an example")),
		Route:  d.name(), TraceID: d.name(), Error: d.name(), Waiting: d.name(),
		Start: time.UnixMicro(d.int()), Duration: d.duration(), Omitted: d.uint(),
	}
	for range d.length(MaxFigures, "the number of attributes") {
		e.Attributes = append(e.Attributes, Attribute{d.name(), d.name()})
	}
	if count := d.length(MaxExampleSpans, "the number of spans in an example"); d.arena != nil && count > 0 {
		e.Spans = d.arena.spans.take(count, 256)
	} else {
		e.Spans = make([]ExampleSpan, count)
	}
	d.spend(192 + 32*len(e.Attributes) + 64*len(e.Spans))
	for i := range e.Spans {
		span := &e.Spans[i]
		span.Backend, span.Name = d.name(), d.name()
		span.Parent = int(d.upTo(uint64(i), "the parent of a span")) - 1
		span.Offset, span.Duration = d.duration(), d.duration()
		flags := d.uint()
		span.Failed, span.Open = flags&spanFailed != 0, flags&spanOpen != 0
	}
	return e
}
