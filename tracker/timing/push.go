package timing

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"math"
	"time"
)

const (
	// FormatVersion is the version of the encoding that this package writes, and the newest that it reads.
	FormatVersion = 1
	// PushPath is where a collector takes pushes, by POST.
	PushPath = "/v1/push"
	// PushContentType is the media type of an encoded Push.
	PushContentType = "application/vnd.timetrack.push"
	// ServiceHeader names the sender's service, path-escaped, so that a busy collector can be fair before it reads.
	ServiceHeader = "Timetrack-Service"
	// MaxPushBytes is the largest encoded Push.
	MaxPushBytes = 8 << 20
	// MaxClockError is how far a sender's clock may be off before its Windows are filed by their age instead.
	MaxClockError = 5 * time.Second

	maxDecodedBytes = 96 << 20
	pushMagic       = "TTPU"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A SenderID tells apart the Trackers that push, even on one host. It is random.
type SenderID [16]byte

// String returns id in hex.
func (id SenderID) String() string { return hex.EncodeToString(id[:]) }

// A Push is one delivery of Windows to a collector. A heartbeat is a Push whose Window has no series.
type Push struct {
	Sender SenderID
	// Sequence rises with each new Push of a sender. A Push keeps its number until it is answered. A collector may see
	// gaps, and numbers out of order, when the sender has several addresses.
	Sequence uint64
	SentAt   time.Time // By the sender's clock, anew for each attempt.
	Goodbye  bool      // The sender is ending on purpose.
	Windows  []*Window

	// Encoded is the data that DecodePush read, for a journal to keep as it is. Append ignores it.
	Encoded []byte

	arena *arena
}

// Release lets a later DecodePush reuse the memory of p's Windows, of which the caller may keep only strings.
// Calling it is optional.
func (p *Push) Release() {
	if p.arena != nil {
		p.arena.release()
	}
	p.arena, p.Windows = nil, nil
}

// An EncodedWindow is a Window packed for sending, at a tenth of the memory. Its times stay outside the bytes,
// so that each attempt states their age anew by the monotonic clock.
type EncodedWindow struct {
	Start, End time.Time
	Body       []byte
}

// Encode packs w.
func (w *Window) Encode() EncodedWindow {
	return EncodedWindow{Start: w.Start, End: w.End, Body: bytes.Clone(w.appendBody(nil, inKeyOrder))}
}

// Decode unpacks what [Window.Encode] made.
func (e EncodedWindow) Decode() (*Window, error) {
	d := decoder{data: e.Body, budget: math.MaxInt, arena: new(arena)}
	w := d.windowBody()
	w.Start, w.End = e.Start, e.End
	return w, d.err
}

// An order lists a Window's series.
type order func(*Window) iter.Seq2[Key, *Series]

func inAnyOrder(w *Window) iter.Seq2[Key, *Series] { return maps.All(w.Series) }

func inKeyOrder(w *Window) iter.Seq2[Key, *Series] {
	return func(yield func(Key, *Series) bool) {
		for _, key := range w.Keys() {
			if !yield(key, w.Series[key]) {
				return
			}
		}
	}
}

func (w *Window) appendBody(b []byte, list order) []byte {
	for _, name := range [...]string{w.Service, w.Environment, w.Version, w.Host} {
		b = appendName(b, name)
	}
	b = appendUints(b, uint64(w.Sampling), uint64(len(w.Series)))
	for key, series := range list(w) {
		b = series.Append(key.Append(b))
	}
	b = appendUints(b, uint64(len(w.Examples)))
	for i := range w.Examples {
		b = w.Examples[i].Append(b)
	}
	return b
}

func (d *decoder) windowBody() *Window {
	w := &d.arena.windows.take(1, 8)[0]
	*w = Window{
		Source:   Source{Service: d.name(), Environment: d.name(), Version: d.name(), Host: d.name()},
		Sampling: Sampling(d.upTo(uint64(TailSampled), "the sampling")),
	}
	if w.Environment == "" {
		w.Environment = Production
	}
	count := d.length(math.MaxInt32, "the number of series")
	if d.spend(256 + 320*count); d.err != nil {
		return w
	}
	w.Series = d.arena.seriesMap(count)
	for range count {
		key := d.key()
		series := w.Series[key] // Two names may be the same once they are cleaned.
		if series == nil {
			series = w.add(key, &d.arena.series.take(1, 128)[0])
		}
		if d.mergeSeries(series); key.Kind != Tree && series.Tree != nil {
			d.fail(ErrDamaged, "a %v series holds a call tree", key.Kind)
		}
		if d.err != nil {
			return w
		}
	}
	for n := d.length(math.MaxInt32, "the number of examples"); n > 0 && d.err == nil; n-- {
		w.Examples = append(w.Examples, d.example())
	}
	return w
}

// Append appends the encoding of p to b, with p.Windows followed by any that are already encoded.
func (p *Push) Append(b []byte, encoded ...EncodedWindow) []byte {
	return p.append(b, inKeyOrder, encoded)
}

// AppendUnsorted is Append at half the cost, for a caller that does not need the same bytes each time.
func (p *Push) AppendUnsorted(b []byte) []byte { return p.append(b, inAnyOrder, nil) }

func (p *Push) append(b []byte, list order, encoded []EncodedWindow) []byte {
	begin := len(b)
	b = append(appendUints(append(b, pushMagic...), FormatVersion), p.Sender[:]...)
	b = binary.AppendVarint(appendUints(b, p.Sequence), p.SentAt.UnixNano())
	b = appendUints(append(b, flag(p.Goodbye, 1)), uint64(len(p.Windows)+len(encoded)))
	for _, w := range p.Windows {
		b = w.appendBody(p.appendInterval(b, w.Start, w.End), list)
	}
	for _, w := range encoded {
		b = append(p.appendInterval(b, w.Start, w.End), w.Body...)
	}
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b[begin:], castagnoli))
}

// appendInterval writes an age and a length, which time.Time takes from the monotonic clock where it can.
func (p *Push) appendInterval(b []byte, start, end time.Time) []byte {
	if start.IsZero() {
		start = end
	}
	return appendUints(binary.AppendVarint(b, int64(p.SentAt.Sub(end))), uint64(max(end.Sub(start), 0)))
}

// DecodePush reads and checks an encoded Push. Its errors wrap ErrDamaged, ErrTooLarge or ErrNewerFormat.
// A Window that names no environment gets Production.
func DecodePush(data []byte) (*Push, error) {
	if len(data) > MaxPushBytes {
		return nil, fmt.Errorf("%w: a push may be at most %d MiB", ErrTooLarge, MaxPushBytes>>20)
	}
	if len(data) < len(pushMagic)+1+crc32.Size || string(data[:len(pushMagic)]) != pushMagic {
		return nil, fmt.Errorf("%w: this is not a TimeTrack push", ErrDamaged)
	}
	body, checksum := data[:len(data)-crc32.Size], data[len(data)-crc32.Size:]
	d := decoder{data: body[len(pushMagic):], budget: maxDecodedBytes}
	version := d.uint()
	if version > FormatVersion {
		return nil, fmt.Errorf("%w: the push has format version %d, and this collector reads up to version %d; upgrade the collector",
			ErrNewerFormat, version, FormatVersion)
	}
	if version == 0 || crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(checksum) {
		return nil, fmt.Errorf("%w: the checksum does not match", ErrDamaged)
	}
	p := &Push{
		Sender: SenderID(d.bytes(len(SenderID{}))), Sequence: d.upTo(math.MaxInt64, "the sequence number"),
		SentAt: time.Unix(0, d.int()), Goodbye: d.upTo(1, "the flags") == 1, Encoded: data,
	}
	d.arena = idleArenas.Get().(*arena)
	for n := d.length(math.MaxInt32, "the number of windows"); n > 0 && d.err == nil; n-- {
		end := p.SentAt.Add(-time.Duration(d.int()))
		start := end.Add(-d.duration())
		w := d.windowBody()
		if w.Start, w.End = start, end; w.Service == "" {
			d.fail(ErrDamaged, "a window names no service")
		}
		p.Windows = append(p.Windows, w)
	}
	if len(d.data) > 0 {
		d.fail(ErrDamaged, "%d bytes follow the last window", len(d.data))
	}
	if d.err != nil {
		return nil, d.err
	}
	if maxDecodedBytes-d.budget <= maxKeptBytes {
		p.arena = d.arena
	}
	return p, nil
}

// ClockCorrection returns what to add to every time in p so that each Window is filed at arrival less its age.
// It is zero while the sender's clock is within MaxClockError.
func (p *Push) ClockCorrection(arrival time.Time) time.Duration {
	if shift := arrival.Round(0).Sub(p.SentAt); shift.Abs() > MaxClockError {
		return shift
	}
	return 0
}
